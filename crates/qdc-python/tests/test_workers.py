"""Threads, and the workers of `multiprocessing`. A timeout here only turns a hang into a failure."""

import multiprocessing
import sys
import threading
from functools import partial

import numpy as np
import pytest
import qdc

PATIENCE = 120
# Long enough to be shared among threads.
MANY = 1_000_000


@pytest.fixture
def lets_others_run(request):
    """Whether `work` gives up the GIL. Until the test ends, a thread loses it in no other way."""
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1000)

    def observe(work):
        go, other_has_run = threading.Event(), threading.Event()
        other = threading.Thread(target=lambda: go.wait() and other_has_run.set())
        other.start()
        go.set()
        has_run = any((work(), other_has_run.is_set())[1] for _ in range(20_000))
        other.join()
        return has_run

    return observe


def test_only_a_long_launch_releases_the_gil(m, lets_others_run):
    few, many = np.ones(4, np.float32), np.ones(MANY, np.float32)
    assert not lets_others_run(lambda: m.saxpy(0.0, few, few))
    assert lets_others_run(lambda: m.saxpy(0.0, many, many))


def test_copies_release_the_gil(m, lets_others_run):
    array, contents = m.zeros(MANY, np.float32), np.ones(MANY, np.float32)
    assert lets_others_run(lambda: array.from_numpy(contents))
    assert lets_others_run(lambda: array.fill(1))
    assert lets_others_run(lambda: array.__dlpack__(copy=True))


def simulate(m, scale):
    y = np.ones(MANY, np.float32)
    m.saxpy(scale, y, y)
    return set(y.tolist()), m.count_calls(), m.retag({"spin": {"axis": [0, 0], "rate": scale}, "tag": 0})


def load_and_simulate(bundle, scale):
    return simulate(qdc.load(bundle, threads=2), scale)


def load_error(bundle, arch):
    try:
        qdc.load(bundle, arch)
    except (qdc.BundleError, qdc.DeviceError) as error:
        return error


def in_fork(work):
    """What `work` returns in a forked child, which inherits it and so needs no pickling."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(PATIENCE)
    result = receiver.recv()
    child.join()
    return result


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_each_worker_loads_a_module_and_sends_back_results_and_errors(bundle, method):
    parents = qdc.load(bundle, threads=2)
    simulate(parents, 1)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(partial(load_and_simulate, bundle), range(4)).get(PATIENCE)
        error = pool.apply_async(load_error, (__file__, "cpu")).get(PATIENCE)
    assert [(y, calls, body.spin.rate) for y, calls, body in results] == [({n + 1}, 1, n) for n in range(4)]
    assert isinstance(error, qdc.BundleError) and "not a qdc bundle" in str(error)


def test_a_forked_child_goes_on_with_a_copy_of_its_parents_module(bundle):
    m = qdc.load(bundle, threads=2)
    simulate(m, 1)
    assert in_fork(lambda: simulate(m, 2)[:2]) == ({3}, 2)
    assert simulate(m, 3)[:2] == ({4}, 2)


def test_only_a_spawned_worker_can_use_a_gpu_after_its_parent(vulkan_bundle):
    m = qdc.load(vulkan_bundle, "vulkan")

    def in_child():
        for use in m.count_calls, m.grid.to_numpy, m.sync, qdc.devices, partial(qdc.load, vulkan_bundle, "vulkan"):
            with pytest.raises(qdc.DeviceError, match='forked .* "spawn"'):
                use()
        return qdc.load(vulkan_bundle).count_calls()

    assert in_fork(in_child) == 1
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(load_error, (vulkan_bundle, "vulkan")).get(PATIENCE) is None
    assert m.count_calls() == 1
