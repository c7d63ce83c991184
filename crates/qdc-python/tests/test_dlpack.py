"""Memory that is shared with other libraries, in both directions."""

import gc
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import qdc
import tensors
from numpy.testing import assert_array_equal
from tensors import Producer

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


class Foreign:
    """A NumPy array that shows only its DLPack methods."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Unversioned(Foreign):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


def floats(count=4):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("library", [Foreign, Unversioned])
@pytest.mark.parametrize("count", [0, 1, 100_003])
def test_a_producer_is_written_in_place_and_given_back(m, library, count):
    x, y = floats(count), floats(count)
    references = sys.getrefcount(y)
    m.saxpy(2, library(x), library(y))
    assert_array_equal(y, 3 * x)
    assert sys.getrefcount(y) == references


def test_an_offset_is_followed_and_a_stride_that_is_never_taken_is_not(m):
    memory = np.ones(10, np.float32)
    cloud = Producer(memory.ctypes.data, [1, 2, 3], strides=[-99, 3, 1], offset=8)
    m.scale_points(cloud, (2, 3, 4))
    assert memory.tolist() == [1, 1, 2, 3, 4, 2, 3, 4, 1, 1]
    assert (cloud.loans, cloud.streams) == (0, [None])


@pytest.mark.parametrize(
    "options",
    [{"flags": tensors.READ_ONLY}, {"flags": tensors.IS_COPIED}, {"device": (tensors.CUDA_PINNED, 0)}],
    ids=["read-only", "copied", "pinned"],
)
def test_what_a_kernel_may_read(m, options):
    x, y = floats(), floats()
    m.saxpy(1, Producer(x.ctypes.data, [4], **options), y)
    assert_array_equal(y, 2 * x)


REFUSED = [
    ("not C-contiguous", {"strides": [2]}),
    ("not C-contiguous", {"strides": [-1], "offset": 12}),
    ("not C-contiguous", {"strides": [0]}),
    ("read-only", {"flags": tensors.READ_ONLY}),
    ("lends only a copy", {"flags": tensors.IS_COPIED}),
    ("not aligned", {"offset": 1}),
    ("has dtype i32", {"dtype": tensors.INT32}),
    ("has dtype bfloat16", {"dtype": tensors.BFLOAT16}),
    ("lanes 4", {"dtype": (2, 32, 4)}),
    ("rank 1", {"shape": [2, 2]}),
    ("no array can have", {"shape": [-4]}),
    ("no axis may be longer", {"shape": [2**31]}),
    ("has no memory", {"address": None}),
    ("version 2 of DLPack", {"major": 2}),
    ("is on cuda:1, but the module is on the CPU", {"device": (tensors.CUDA, 1)}),
    ("says it is on the CPU, but is on amdgpu:0", {"device": (tensors.ROCM, 0), "claims": (tensors.CPU, 0)}),
]


@pytest.mark.parametrize(("reason", "options"), REFUSED, ids=[str(options) for _, options in REFUSED])
def test_an_unsuitable_tensor_is_refused_by_name_and_given_back(m, reason, options):
    memory = floats(16)
    x, y = Producer(memory.ctypes.data, [4]), Producer(**{"address": memory.ctypes.data, "shape": [4]} | options)
    with pytest.raises(TypeError, match=f"argument `y` of `saxpy` .*{reason}"):
        m.saxpy(1, x, y)
    assert (x.loans, y.loans) == (0, 0)
    assert_array_equal(memory, floats(16))


def test_a_producer_that_will_not_lend_gives_its_reason(m):
    with pytest.raises(TypeError, match="`x` of `saxpy` cannot be borrowed: .*byte order") as raised:
        m.saxpy(1, Foreign(floats().astype(np.dtype("f4").newbyteorder())), floats())
    assert isinstance(raised.value.__cause__, BufferError)


def test_a_capsule_is_taken_only_once(m):
    x = Foreign(floats())
    capsule = x.__dlpack__()
    x.__dlpack__ = lambda **_: capsule
    with pytest.raises(TypeError, match="`y` .* no unused DLPack capsule"):
        m.saxpy(1, x, x)


def test_a_field_copies_in_any_producer_and_even_a_view_of_itself(m):
    m.points.from_numpy(Foreign(np.arange(15).reshape(3, 5).T))
    m.points.from_numpy(m.points.to_numpy(copy=False))
    m.points.from_numpy(m.points.to_numpy(copy=False)[::-1])
    assert_array_equal(m.points.to_numpy(), np.arange(15).reshape(3, 5).T[::-1])


VIEWS = {
    "to_numpy": lambda array: array.to_numpy(copy=False),
    "if possible": lambda array: array.to_numpy(copy=None),
    "asarray": np.asarray,
    "from_dlpack": np.from_dlpack,
}


@pytest.mark.parametrize("view_of", VIEWS.values(), ids=VIEWS)
def test_a_view_shares_a_field_and_outlives_its_module(bundle, view_of):
    m = qdc.load(bundle)
    points, total = view_of(m.points), view_of(m.total)
    points[2] = 7
    view_of(m.grid)[...] = 2
    m.advance()
    del m
    gc.collect()
    assert (points[2].tolist(), points.shape, total.shape, total[()]) == ([9, 7.5, 7], (5, 3), (), 24)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 3), (), (2, 0)], ids=str)
def test_every_dtype_and_shape_is_exported(m, dtype, shape):
    contents = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    array = m.array(contents)
    for exported in np.from_dlpack(array), np.from_dlpack(Unversioned(array)), array.to_numpy(copy=False):
        assert_array_equal(exported, contents, strict=True)


def test_the_memory_is_freed_with_its_last_view(m):
    def is_mapped(address):
        spans = (line.split()[0].split("-") for line in Path("/proc/self/maps").read_text().splitlines())
        return any(int(start, 16) <= address < int(end, 16) for start, end in spans)

    array = m.zeros(1 << 30, np.uint8)
    views = [array.to_numpy(copy=False), np.from_dlpack(array), array.__dlpack__(), array.to_dlpack(versioned=True)]
    middle = views[0].ctypes.data + (1 << 29)
    del array
    while views:
        assert is_mapped(middle)
        views.pop(0)
    assert not is_mapped(middle)


def test_the_members_of_a_field_of_structs_are_views(m):
    m.bodies.to_numpy(copy=False)["spin"]["rate"][0] = 2.5
    assert m.bodies[-1].spin.rate == 2.5


def test_a_copy_is_made_only_when_it_is_allowed(m):
    m.grid.fill(3)
    capsule = m.grid.__dlpack__(max_version=(1, 0), copy=True)
    assert tensors.peek(capsule).flags == tensors.IS_COPIED
    for copy in np.from_dlpack(m.grid, copy=True), np.array(m.grid), m.grid.to_numpy(np.int64, copy=None):
        assert copy.sum() == 36 and not np.shares_memory(copy, np.asarray(m.grid))
    with pytest.raises(ValueError, match="field `grid` has dtype int32, so only a copy can have int64"):
        m.grid.to_numpy(np.int64, copy=False)
    with pytest.raises(BufferError, match="field `grid` is on the CPU, so only a copy can be on cuda:0"):
        m.grid.__dlpack__(dl_device=(tensors.CUDA, 0), copy=False)
    with pytest.raises(ValueError, match="`stream` must be None"):
        m.grid.__dlpack__(stream=1)


def test_what_belongs_to_a_process_is_not_pickled(m):
    for private, advice in [(m, "qdc.load"), (m.saxpy, "qdc.load"), (m.grid, "to_numpy")]:
        with pytest.raises(TypeError, match=f"cannot be pickled; .*{advice}"):
            pickle.dumps(private)


def test_vulkan_copies_host_tensors_and_refuses_views(vulkan_bundle):
    m, y = qdc.load(vulkan_bundle, "vulkan"), floats()
    m.saxpy(2, Foreign(floats()), Foreign(y))
    assert_array_equal(y, 3 * floats())
    m.grid.fill(5)
    for copy in np.asarray(m.grid), np.from_dlpack(m.grid, device="cpu"):
        assert_array_equal(copy, np.full((3, 4), 5))
    with pytest.raises(ValueError, match="field `grid` is on vulkan:0, so NumPy can only have a copy"):
        m.grid.to_numpy(copy=False)
    with pytest.raises(BufferError, match="field `grid` is on vulkan:0, whose memory can only be copied"):
        m.grid.__dlpack__()
    with pytest.raises(TypeError, match="`x` .* is on vulkan:0, where libraries cannot share memory"):
        m.saxpy(1, Producer(256, [4], device=(tensors.VULKAN, 0)), y)
