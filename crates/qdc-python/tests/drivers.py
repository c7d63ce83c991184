"""Stand-ins for the CUDA and HIP libraries, in which streams are independent.

The loader's own tests have stand-ins with one queue, which hold it to each API's rules. These are for the order of work
between libraries. A stream does nothing until it is waited for, so a missing wait leaves old numbers behind. Every
launch is taken to be `add` of drivers.qd.py.
"""

import ctypes
import subprocess
from collections import defaultdict, deque
from ctypes import c_int, c_int64, c_uint64

import numpy as np

NOT_READY = 600
# Device memory is host memory, at an address that would fault if the host used it.
DEVICE_BIT = 1 << 62
# What the driver calls the stream that the loader makes.
CREATED_STREAM = 0x100

FUNCTIONS = {}


def exported(symbols):
    """Every argument of these functions is an integer or an address, and so comes as a 64-bit word."""
    return lambda method: FUNCTIONS.update(dict.fromkeys(symbols.split(), method)) or method


def store(kind, address, value):
    kind.from_address(address).value = value


def ints_at(address, count):
    """Device memory as it is now, whatever is queued."""
    assert address & DEVICE_BIT
    return np.ctypeslib.as_array((ctypes.c_int32 * count).from_address(address ^ DEVICE_BIT))


class Driver:
    def __init__(self):
        self.queues, self.memory, self.reached = defaultdict(deque), {}, []
        self.transfers = 0

    def install(self, folder):
        """The libraries only point back at the methods. Once they are loaded, a search for their names finds them."""
        self._callbacks = {symbol: self._callback(method) for symbol, method in FUNCTIONS.items()}
        source = "".join(
            f"static void *find_{symbol}(void) {{ return (void *){ctypes.cast(callback, ctypes.c_void_p).value}UL; }}\n"
            f'void {symbol}(void) __attribute__((ifunc("find_{symbol}")));\n'
            for symbol, callback in self._callbacks.items()
        )
        for name in "libcuda.so", "libamdhip64.so":
            command = ["cc", "-shared", "-fPIC", "-w", f"-Wl,-soname,{name}", "-o", folder / name, "-x", "c", "-"]
            subprocess.run(command, input=source, text=True, check=True)
            ctypes.CDLL(folder / name)

    def _callback(self, method):
        prototype = ctypes.CFUNCTYPE(c_int, *[c_uint64] * (method.__code__.co_argcount - 1))
        return prototype(lambda *words: method(self, *words) or 0)

    def allocate(self, size):
        block = np.full(size, 0xA5, np.uint8)
        self.memory[block.ctypes.data | DEVICE_BIT] = block
        return block.ctypes.data | DEVICE_BIT

    def enqueue(self, stream, work):
        self.queues[stream].append(work)

    def order(self, first, then):
        """What is queued on `then` from now on waits for what is on `first` now."""
        done = []
        self.enqueue(first, lambda: done.append(True))

        def wait():
            while not done:
                self.queues[first].popleft()()

        self.enqueue(then, wait)

    @exported("cuStreamSynchronize hipStreamSynchronize")
    def finish(self, stream):
        while self.queues[stream]:
            self.queues[stream].popleft()()

    @exported("cuCtxSynchronize hipDeviceSynchronize")
    def finish_all(self):
        for stream in list(self.queues):
            self.finish(stream)

    @exported("""
        cuInit hipInit cuDeviceGetName hipDeviceGetName cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2
        cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 hipSetDevice cuStreamDestroy_v2 hipStreamDestroy cuEventDestroy_v2
        hipEventDestroy cuModuleLoadData hipModuleLoadData cuModuleUnload hipModuleUnload cuModuleGetFunction
        hipModuleGetFunction
    """)
    def succeed(self):
        pass

    @exported("cuDeviceGet hipDeviceGet cuCtxGetDevice hipGetDevice")
    def device(self, device):
        store(c_int, device, 0)

    @exported("cuDeviceGetCount hipGetDeviceCount")
    def device_count(self, count):
        store(c_int, count, 1)

    @exported("cuDriverGetVersion")
    def cuda_version(self, version):
        store(c_int, version, 12_040)

    @exported("hipRuntimeGetVersion")
    def hip_version(self, version):
        store(c_int, version, 60_443_482)

    @exported("cuDeviceGetAttribute hipDeviceGetAttribute")
    def attribute(self, value, which):
        major_capability, wave = 75, 87
        store(c_int, value, {major_capability: 8, wave: 32}.get(c_int(which).value, 0))

    @exported("hipGetDevicePropertiesR0600")
    def properties(self, properties):
        ctypes.memmove(properties + 1160, b"gfx1100\0", 8)

    @exported("cuStreamCreate hipStreamCreateWithFlags")
    def create_stream(self, stream):
        store(c_int64, stream, CREATED_STREAM)

    @exported("cuEventCreate hipEventCreateWithFlags")
    def create_event(self, event):
        store(c_int64, event, len(self.reached))
        self.reached.append(False)

    @exported("cuEventRecord hipEventRecord")
    def record(self, event, stream):
        self.enqueue(stream, lambda: self.reached.__setitem__(event, True))

    @exported("cuEventQuery hipEventQuery")
    def query(self, event):
        return 0 if self.reached[event] else NOT_READY

    @exported("cuMemAlloc_v2 hipMalloc")
    def allocate_at(self, address, size):
        store(c_int64, address, self.allocate(size))

    @exported("cuMemFree_v2 hipFree")
    def free(self, address):
        del self.memory[address]

    @exported("cuMemcpyDtoDAsync_v2 hipMemcpyDtoDAsync")
    def copy(self, target, source, size, stream):
        self.enqueue(stream, lambda: ctypes.memmove(target & ~DEVICE_BIT, source & ~DEVICE_BIT, size))

    @exported("cuMemcpyHtoDAsync_v2 hipMemcpyHtoDAsync cuMemcpyDtoHAsync_v2 hipMemcpyDtoHAsync")
    def transfer(self, target, source, size, stream):
        self.transfers += 1
        self.copy(target, source, size, stream)

    @exported("cuMemsetD8Async hipMemsetD8Async")
    def set_bytes(self, target, byte, size, stream):
        self.enqueue(stream, lambda: ctypes.memset(target ^ DEVICE_BIT, byte & 0xFF, size))

    @exported("cuLaunchKernel hipModuleLaunchKernel")
    def launch(self, _function, _x, _y, _z, _threads_x, _threads_y, _threads_z, _shared, stream, _params, extra):
        _, block, _, size, _ = (c_uint64 * 5).from_address(extra)
        slots = list((c_uint64 * (c_uint64.from_address(size).value // 8)).from_address(block))
        x, y = (slot for slot in slots if slot & DEVICE_BIT)
        self.enqueue(stream, lambda: np.add(ints_at(x, 3), ints_at(y, 3), out=ints_at(y, 3)))
