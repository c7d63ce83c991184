"""What `resume` computes on its way to a checkpoint, where qdc departs from Quadrants."""

import numpy as np
import pytest
import qdc

SOURCE = """
import quadrants as qd

@qd.kernel(graph=True, checkpoints=True)
def staged(x: qd.types.NDArray[qd.i32, 1], out: qd.types.NDArray[qd.i32, 1], flag: qd.types.NDArray[qd.i32, 0]):
    chosen, beside_write, summed = x[0] if x.shape[0] > 0 else 1, 0, 0
    if x[1] > 0:
        x[2] += 100
        beside_write = qd.atomic_add(x[1], 1)
        print("passing")
    while summed < 10:
        summed += x[0]
    while x[3] > 0:
        x[3] -= 1
    with qd.checkpoint(5, yield_on=flag):
        out[0], out[1], out[2] = chosen, beside_write, summed
    x[0] = -1
"""


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoints") / "staged.qd.py"
    path.write_text(SOURCE)
    return path


@pytest.mark.parametrize("flags", [(), ("--debug",)])
def test_variables_are_computed_and_no_array_is_written(device, source, flags):
    staged, x, out = device.load(source, *flags).staged, np.array([7, 2, 3, 4], "i4"), np.zeros(3, "i4")
    status = staged.resume(x, out, np.ones((), "i4"), from_checkpoint=5)
    assert (status.checkpoint, out.tolist(), x.tolist()) == (5, [7, 2, 14], [7, 2, 3, 4])
    assert staged(x, out, np.zeros((), "i4")).checkpoint is None
    assert x.tolist() == [-1, 3, 103, 0]
    with pytest.raises(qdc.KernelError, match=r"must be one of those of `staged`: \[5\]"):
        staged.resume(x, out, np.ones((), "i4"), from_checkpoint=0)
