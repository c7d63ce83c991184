"""Fields: the host's copies in and out, and what kernels make of them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_a_field_describes_itself_and_starts_as_zeros(m):
    assert (m.points.shape, m.points.element_shape, m.points.dtype) == ((5,), (3,), np.float32)
    assert (m.total.shape, m.total.element_shape, m.total.dtype) == ((), (), np.int64)
    assert_array_equal(m.points.to_numpy(), np.zeros((5, 3), np.float32), strict=True)
    assert_array_equal(m.grid.to_numpy(np.float64), np.zeros((3, 4)), strict=True)


def test_kernels_and_the_host_see_the_same_elements(m):
    m.grid.fill(2)
    m.grid[2, 1] = 100
    m.total[None] = 2**40
    m.points.fill([1, 2, 3])
    m.points[4] = np.array([0, 0, -1])
    m.flags.from_numpy([True, False, False])
    m.advance()
    assert m.total[None] == m.total[()] == 2**40 + 122
    assert (m.points[1].tolist(), m.points[4].tolist()) == ([2, 2.5, 3], [4, 0.5, -1])
    assert m.flags.to_numpy().tolist() == [False, True, True] and m.flags[0] is False


def test_from_numpy_takes_any_layout_and_dtype(m):
    columns = np.arange(12, dtype=">f8").reshape(4, 3)
    m.grid.from_numpy(columns.T)
    assert_array_equal(m.grid.to_numpy(), columns.T)
    assert m.grid[np.array([2, 1])] == columns[1, 2]
    with pytest.raises(ValueError, match=r"`grid` needs shape \[3, 4\]"):
        m.grid.from_numpy(columns)


def test_a_number_fills_every_scalar_of_a_vector_field(m):
    m.points.fill(1.5)
    assert_array_equal(m.points.to_numpy(), np.full((5, 3), 1.5))


def test_what_is_read_is_a_copy(m):
    m.grid.to_numpy().fill(1)
    assert not m.grid.to_numpy().any()
    with pytest.raises(ValueError, match="read-only"):
        m.points[0][1] = 1.0


@pytest.mark.parametrize("key", [(3, 0), (0, 4), (-1, 0), 0, (0, 0, 0), None, (0.0, 0), slice(None), "ab"], ids=repr)
def test_a_key_that_names_no_element_is_refused(m, key):
    with pytest.raises(IndexError, match="`grid`"):
        m.grid[key]
    with pytest.raises(IndexError, match="`grid`"):
        m.grid[key] = 1


def test_an_unsuitable_value_is_refused_by_name(m):
    with pytest.raises(TypeError, match="`grid`.*an integer"):
        m.grid.fill(0.5)
    with pytest.raises(OverflowError, match="`grid`"):
        m.grid[0, 0] = 2**31
    with pytest.raises(TypeError, match="`points`"):
        m.points[0] = [1.0, 2.0]
    with pytest.raises(TypeError, match="`points` cannot be copied: .*string"):
        m.points.from_numpy("abc")


def test_a_field_of_structs_has_a_field_for_each_member(m):
    m.bodies[-1] = {"spin": {"axis": [1, 2], "rate": 0.1}, "tag": 7}
    m.bodies[0] = m.bodies[-1]
    m.bodies.tag[0] = 9
    saved = m.bodies.to_numpy()
    assert (m.bodies.shape, saved["tag"].tolist(), saved["spin"]["rate"].tolist()) == ((2,), [7, 9], [0.1, 0.1])
    m.bodies.fill(0)
    m.bodies.from_numpy(saved)
    body = m.retag(m.bodies[0])
    assert (body.spin.axis.tolist(), body.spin.rate, body.tag) == ([1, 2], 0.1, 7)


def test_a_struct_is_never_half_given_or_changed_in_vain(m):
    with pytest.raises(AttributeError, match="is a copy"):
        m.bodies[0].tag = 1
    with pytest.raises(ValueError, match="the members are"):
        m.bodies[0] = {"tag": 1}
    with pytest.raises(TypeError, match=r"body\.spin\.rate"):
        m.retag({"spin": {"axis": [1, 2]}})
    with pytest.raises(IndexError):
        m.bodies[1]
