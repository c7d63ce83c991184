"""Another library's side of DLPack, written from `dlpack.h`, with every choice open to a test."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

CPU, CUDA, CUDA_PINNED, VULKAN, ROCM, CUDA_MANAGED = 1, 2, 3, 7, 10, 13
READ_ONLY, IS_COPIED = 1, 2
INT32, FLOAT32, BFLOAT16 = (0, 32, 1), (2, 32, 1), (4, 16, 1)

Deleter = CFUNCTYPE(None, c_void_p)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Header(Structure):
    _fields_ = [
        ("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16),
        ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64),
    ]  # fmt: skip


class Versioned(Structure):
    _fields_ = [
        ("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", Deleter),
        ("flags", c_uint64), ("header", Header),
    ]  # fmt: skip


def _numbers(values):
    return None if values is None else (c_int64 * len(values))(*values)


class Producer:
    """Lends the memory at `address`. `loans` counts the tensors that have not been given back."""

    def __init__(
        self, address, shape, dtype=FLOAT32, *, device=(CPU, 0), claims=None, strides=None, offset=0, flags=0, major=1
    ):
        header = Header(address, *device, len(shape), *dtype, _numbers(shape), _numbers(strides), offset)
        self._tensor = Versioned(major, 0, None, Deleter(lambda _: self.give_back()), flags, header)
        self._claims, self.loans, self.streams = claims or device, 0, []

    def give_back(self):
        self.loans -= 1

    def __dlpack_device__(self):
        return self._claims

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.loans += 1
        self.streams.append(stream)
        return _new_capsule(ctypes.addressof(self._tensor), b"dltensor_versioned", None)


def peek(capsule):
    """The tensor in a capsule, which is valid while that lives."""
    return Versioned.from_address(_pointer_in(capsule, b"dltensor_versioned"))
