"""`qdc run` reads whatever `numpy.save` writes for a kernel's types, and says what is wrong with any other file."""

import io
import subprocess

import numpy as np
import pytest
from check import QDC

TYPES = {"u1": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "u8": "u1", "u16": "u2", "u32": "u4"}
TYPES |= {"u64": "u8", "f16": "f2", "f32": "f4", "f64": "f8"}
CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.fixture
def copy(tmp_path):
    """Gives what a kernel leaves in an array that it copies to itself, or else the error."""

    def copy(file, scalar="f32", rank=3):
        index = ", ".join("ijk"[:rank])
        body = f"for {index} in x: x[{index}] = x[{index}]" if rank else "x[()] = x[()]"
        kernel = (
            f"@qd.kernel\ndef copy(x: qd.types.NDArray[qd.{scalar}, {rank}], zero: qd.{scalar}):\n    {body} + zero"
        )
        (tmp_path / "copy.py").write_text(f"import quadrants as qd\n{kernel}\n")
        (tmp_path / "in.npy").write_bytes(file)
        command = [QDC, "run", "copy.py", "copy", "x=in.npy", "zero=0", "--arch", "interp", "--out", "."]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode in (0, 1) and "internal" not in done.stderr
        return done.stderr if done.returncode else np.load(tmp_path / "x.npy")

    return copy


@pytest.mark.parametrize("scalar", TYPES)
def test_each_type_is_read_in_the_other_order_of_bytes_and_of_axes(copy, scalar):
    array = (CUBE % 5 * CUBE).astype(TYPES[scalar])
    file = saved(np.asfortranarray(array.astype(array.dtype.newbyteorder())))
    np.testing.assert_array_equal(copy(file, scalar), array, strict=True)


@pytest.mark.parametrize("array", [np.array(2.5, "f4"), CUBE[:0], CUBE[:, :0].T, CUBE[0, 0, :0]], ids=np.shape)
def test_an_array_may_have_no_axes_or_no_elements(copy, array):
    np.testing.assert_array_equal(copy(saved(array), rank=array.ndim), array, strict=True)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_versions_are_read(copy, version):
    np.testing.assert_array_equal(copy(saved(CUBE, version)), CUBE, strict=True)


def test_any_byte_but_zero_is_true(copy):
    assert copy(saved(np.uint8([0, 2, 255]).view(bool)), "u1", 1).view("u1").tolist() == [0, 1, 1]


def archive():
    file = io.BytesIO()
    np.savez(file, x=CUBE)
    return file.getvalue()


WRONG = {
    "empty": (b"", "does not start as"),
    "text": (b"1,2,3\n", "does not start as"),
    "archive": (archive(), "an .npz archive"),
    "objects": (saved(np.array([None])), "Python objects"),
    "records": (saved(np.zeros(2, "f4,i4")), "holds records"),
    "complex": (saved(CUBE.astype("c8")), "no kernel takes its dtype, '<c8'"),
    "short data": (saved(CUBE)[:-1], "shorter than its header says"),
    "short header": (saved(CUBE)[:40], "shorter than its header says"),
    "huge header": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "shorter than its header says"),
    "nested header": (b"\x93NUMPY\1\0\x60\0" + b"{" * 0x60, "header is damaged"),
    "newer": (b"\x93NUMPY\4" + saved(CUBE)[7:], "format version"),
}


@pytest.mark.parametrize("name", WRONG)
def test_what_is_wrong_is_named(copy, name):
    file, words = WRONG[name]
    error = copy(file)
    assert "`x`" in error and "in.npy" in error and words in error
