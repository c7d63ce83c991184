"""NumPy's scalars and small arrays."""

import numpy as np

GRID = np.arange(6).reshape(2, -1)


def check_scalars() -> None:
    tenth = np.float32(0.1)
    assert float(tenth) == 0.10000000149011612 and tenth == 0.1 and tenth != np.float64(0.1)
    assert float(tenth * 3) == 0.30000001192092896 and type(tenth * np.sqrt(4.0)) is np.float64
    assert (str(tenth), repr(np.int8(3)), f"{tenth:.3f}") == ("0.1", "np.int8(3)", "0.100")
    assert np.int32(2.9) == 2 and np.int32(300).astype(np.uint8) == 44 and type(np.uint8(1) + np.int8(1)) is np.int16
    assert isinstance(np.cos(0), float) and not isinstance(tenth, float) and [0] * np.int64(2) == [0, 0]
    assert {3: "a"}[np.int64(3)] == "a" and np.bool_(True) + np.bool_(True) == 1 and round(np.float64(2.5)) == 2


def check_limits() -> None:
    single = np.finfo(np.float32)
    assert float(single.eps) == 2.0**-23 and float(single.max) == 3.4028234663852886e38 and np.finfo(float).tiny > 0
    assert (np.iinfo(np.int16).min, np.iinfo("uint64").max) == (-32768, 2**64 - 1)
    assert float(np.nextafter(np.float32(1), np.float32(0))) == 1 - 2.0**-24 and np.nextafter(1, 2) == 1 + 2.0**-52
    assert np.nextafter(np.float32(0), 1) == single.smallest_subnormal and np.isnan(np.maximum(np.nan, np.inf))


def check_creation() -> None:
    assert np.array([[1, 2.5], [True, 0]]).dtype == np.float64 and np.zeros((2, 0, 3), "f4").shape == (2, 0, 3)
    assert np.eye(2, 3, 1, int).tolist() == [[0, 1, 0], [0, 0, 1]] and np.full(2, 7).dtype == np.int64
    assert np.arange(1, 1.35, 0.1).tolist() == [1.0, 1.1, 1.2000000000000002, 1.3000000000000003]
    assert np.linspace(0, 1, 4).tolist() == [0, 1 / 3, 2 / 3, 1] and np.linspace(0, 1, 2, False)[1] == 0.5
    assert np.array([0.1], np.float32).tolist() == [0.10000000149011612] and np.float32([1, 2]).shape == (2,)


def check_indices() -> None:
    assert GRID[1, -1] == 5 and GRID[:, ::2].tolist() == [[0, 2], [3, 5]] and GRID.T[2].tolist() == [2, 5]
    assert GRID[..., None].shape == (2, 3, 1) and [row.sum() for row in GRID] == [3, 12] and 4 in GRID


def check_views_alias() -> None:
    whole = GRID.copy()
    column, flat = whole[:, 1], whole.ravel()
    column *= 10
    flat[0] = 7.9
    whole[1, ::-1] = whole[1]
    assert whole.tolist() == [[7, 10, 2], [5, 40, 3]] and np.asarray(whole) is whole and GRID[0, 1] == 1


def check_a_reshaped_view_is_a_view_if_strides_allow() -> None:
    whole = np.arange(10).reshape(2, 5)
    split, joined, spaced = whole[:, :4].reshape(2, 2, 2), whole[:, :4].reshape(-1), whole[::-1, ::2].reshape(2, 1, 3)
    turned = whole.T.reshape(2, 5)
    whole[1, 0] = -1
    assert split.tolist() == [[[0, 1], [2, 3]], [[-1, 6], [7, 8]]] and spaced[0, 0].tolist() == [-1, 7, 9]
    assert joined.tolist() == [0, 1, 2, 3, 5, 6, 7, 8] and turned[0].tolist() == [0, 5, 1, 6, 2]
    assert whole[:, :0].reshape(0, 3).shape == (0, 3)


def check_a_table_of_some_thousands() -> None:
    assert np.arange(6000).reshape(-1, 2).astype(np.float32)[-1].tolist() == [5998, 5999]


def check_arithmetic() -> None:
    assert (GRID / 2 + [[1], [2]]).tolist() == [[1, 1.5, 2], [3.5, 4, 4.5]] and (2 < GRID).sum() == 3
    assert (GRID @ GRID.T).tolist() == [[5, 14], [14, 50]] and ([1, 1] @ GRID).tolist() == [3, 5, 7]
    assert np.cross([1, 2, 3], [4, 5, 6]).tolist() == [-3, 6, -3] and np.dot([1, 2], [3, 4]) == 11
    assert GRID.max(axis=0).tolist() == [3, 4, 5] and GRID.mean() == 2.5 and np.min(-GRID) == -5
    assert np.linalg.norm([3, 4]) == 5 and np.sqrt(np.float32([2])).dtype == np.float32
    assert (np.array([200], np.uint8) * 2).tolist() == [144] and np.floor([-0.5]).tolist() == [-1]
