"""Device memory and streams, against the stand-ins of drivers.py.

A process can never unload those, so `make test` names this file to one of its own.
"""

import gc
from pathlib import Path

import compiler
import numpy as np
import pytest
import qdc
import tensors
from drivers import CREATED_STREAM, Driver, ints_at

KINDS = {"cuda": tensors.CUDA, "amdgpu": tensors.ROCM}
# The stream that the other library works on.
THEIRS = 0x200
DRIVER = Driver()


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    DRIVER.install(folder)
    source = Path(__file__).with_name("drivers.qd.py")
    return compiler.build(source, folder, "--target", "cuda", "--target", "amdgpu:gfx1100")


@pytest.fixture(params=KINDS)
def arch(request):
    yield request.param
    gc.collect()
    DRIVER.finish_all()


class Tensor(tensors.Producer):
    """Its library has only queued the work that fills it, and keeps the protocol's promise about that."""

    def __init__(self, arch, values, dtype=tensors.INT32, **options):
        self.address = DRIVER.allocate(12)
        super().__init__(self.address, [3], dtype, **{"device": (KINDS[arch], 0)} | options)
        DRIVER.enqueue(THEIRS, lambda: np.copyto(ints_at(self.address, 3), values))

    def __dlpack__(self, *, stream=None, **options):
        if stream != THEIRS:
            DRIVER.order(THEIRS, then=stream if stream > 1 else 0)
        return super().__dlpack__(stream=stream, **options)


def read_on(stream, address):
    """What work that is now queued on `stream` finds."""
    DRIVER.finish(stream)
    return ints_at(address, 3).tolist()


def test_a_launch_comes_between_the_other_librarys_work_and_copies_nothing(bundle, arch):
    m, transfers = qdc.load(bundle, arch), DRIVER.transfers
    x, y = Tensor(arch, [1, 2, 3]), Tensor(arch, [10, 20, 30])
    m.add(x, y)
    assert read_on(THEIRS, y.address) == [11, 22, 33]
    assert (y.streams, x.loans, y.loans, DRIVER.transfers) == ([CREATED_STREAM], 0, 0, transfers)


def test_on_a_shared_stream_nothing_waits_and_tensors_are_kept_until_they_have_been_used(bundle, arch):
    m = qdc.load(bundle, arch, stream=THEIRS)
    x, y = Tensor(arch, [1, 2, 3]), Tensor(arch, [10, 20, 30])
    m.add(x, y)
    m.add(x, y)
    assert DRIVER.queues[THEIRS] and (x.loans, y.loans) == (2, 2)
    assert read_on(THEIRS, y.address) == [12, 24, 36]
    m.add(x, m.counts)
    assert (x.loans, y.loans) == (1, 0)
    m.sync()
    assert x.loans == 0


def test_a_module_that_goes_finishes_with_its_tensors_first(bundle, arch):
    m, y, when_given_back = qdc.load(bundle, arch, stream=THEIRS), Tensor(arch, [1, 1, 1]), []
    y.give_back = lambda: when_given_back.append(ints_at(y.address, 3).tolist())
    m.add(Tensor(arch, [1, 2, 3]), y)
    del m
    assert when_given_back == [[2, 3, 4]]


def test_the_default_stream_has_each_vendors_number(bundle, arch):
    m, x = qdc.load(bundle, arch, stream=0), Tensor(arch, [1, 2, 3])
    m.add(x, m.counts)
    assert (x.streams, m.counts.to_numpy().tolist()) == ([{"cuda": 1, "amdgpu": 0}[arch]], [1, 2, 3])
    m.sync()


def test_host_tensors_mix_with_the_devices(bundle, arch):
    host = np.ones(3, np.int32)
    y = tensors.Producer(host.ctypes.data, [3], tensors.INT32)
    qdc.load(bundle, arch).add(Tensor(arch, [1, 2, 3]), y)
    assert (host.tolist(), y.streams) == ([2, 3, 4], [None])


def test_managed_memory_is_taken_by_cuda(bundle):
    m = qdc.load(bundle, "cuda")
    m.add(Tensor("cuda", [1, 2, 3], device=(tensors.CUDA_MANAGED, 0)), m.counts)
    assert m.counts.to_numpy().tolist() == [1, 2, 3]


def test_an_unsuitable_tensor_is_refused_by_name(bundle, arch):
    m, other = qdc.load(bundle, arch), next(it for it in KINDS if it != arch)
    for y, reason in [
        (Tensor(arch, 0, device=(KINDS[arch], 1)), f"is on {arch}:1, but the module is on {arch}:0"),
        (Tensor(other, 0), f"is on {other}:0, but the module is on {arch}:0"),
        (Tensor(arch, 0, strides=[0]), "is not C-contiguous"),
        (Tensor(arch, 0, offset=2), "is not aligned"),
        (Tensor(arch, 0, flags=tensors.READ_ONLY), "is read-only"),
    ]:
        with pytest.raises(TypeError, match=f"argument `y` of `add` .*{reason}"):
            m.add(m.counts, y)
        assert y.loans == 0


def test_a_field_copies_in_a_tensor_on_the_device(bundle, arch):
    m, source, transfers = qdc.load(bundle, arch), Tensor(arch, [1, 2, 3]), DRIVER.transfers
    m.counts.from_torch(source)
    assert (source.loans, DRIVER.transfers) == (0, transfers)
    assert m.counts.to_numpy().tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="field `counts` must have dtype i32 if it is on the GPU"):
        m.counts.from_torch(Tensor(arch, 0, tensors.FLOAT32))


@pytest.mark.parametrize(("stream", "waits"), [(THEIRS, True), (None, True), (CREATED_STREAM, False), (-1, False)])
def test_an_export_is_ready_on_the_consumers_stream(bundle, arch, stream, waits):
    m = qdc.load(bundle, arch)
    m.add(m.array([1, 2, 3], np.int32), m.counts)
    capsule = m.counts.__dlpack__(stream=stream, max_version=(1, 0))
    header = tensors.peek(capsule).header
    assert (header.device_type, header.device_id) == m.counts.__dlpack_device__() == (KINDS[arch], 0)
    assert read_on(THEIRS, header.data) == ([1, 2, 3] if waits else [0, 0, 0])
    assert read_on(CREATED_STREAM, header.data) == [1, 2, 3]


def test_exported_memory_is_not_reused_while_the_consumer_has_work_queued_on_it(bundle, arch):
    m = qdc.load(bundle, arch)
    capsule = m.zeros(3, np.int32).__dlpack__(stream=THEIRS, max_version=(1, 0))
    address = tensors.peek(capsule).header.data
    DRIVER.enqueue(THEIRS, lambda: ints_at(address, 3).fill(9))
    del capsule
    capsule = m.array([1, 2, 3], np.int32).__dlpack__(stream=THEIRS, max_version=(1, 0))
    assert tensors.peek(capsule).header.data == address
    assert read_on(THEIRS, address) == [1, 2, 3]


def test_numpy_gets_a_copy_or_an_error(bundle, arch):
    counts = qdc.load(bundle, arch).counts
    counts.fill(4)
    assert np.from_dlpack(counts, device="cpu").tolist() == np.asarray(counts).tolist() == [4, 4, 4]
    with pytest.raises(ValueError, match=f"field `counts` is on {arch}:0, so NumPy can only have a copy"):
        counts.to_numpy(copy=False)
