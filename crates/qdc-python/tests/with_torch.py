"""Real torch, on the CPU. `make test` names this file to a Python that has it."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import qdc
import torch


def floats(count=4):
    return torch.arange(count, dtype=torch.float32)


@pytest.mark.parametrize("count", [0, 1, 100_003])
def test_a_tensor_is_written_in_place(m, count):
    y = floats(count)
    m.saxpy(2, floats(count), y)
    assert torch.equal(y, 3 * floats(count))


def test_slices_shared_memory_and_bools(m):
    whole, truths = torch.ones(3, 2, 2, 3).share_memory_(), torch.tensor([True, False])
    m.scale_points(whole[1], torch.tensor([1, 2, 3]))
    m.negate(truths)
    assert whole.sum((1, 2)).tolist() == [[4, 4, 4], [4, 8, 12], [4, 4, 4]]
    assert truths.tolist() == [False, True]


def negated():
    """It shows -1 and stores 1. With one element it is contiguous."""
    return torch.tensor([1j]).conj().imag


REFUSED = {
    "strided": (lambda: floats(8)[::2], "not C-contiguous"),
    "broadcast": (lambda: torch.ones(1).expand(4), "not C-contiguous"),
    "negated": (negated, "lazily negated"),
    "conjugated": (lambda: torch.ones(4, dtype=torch.complex64).conj(), "conjugate"),
    "complex": (lambda: torch.ones(4, dtype=torch.complex64), "complex64"),
    "bfloat16": (lambda: floats().bfloat16(), "bfloat16"),
    "double": (lambda: floats().double(), "has dtype f64"),
    "misaligned": (lambda: torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1), "not aligned"),
    "gradient": (lambda: floats().requires_grad_(), "requires a gradient"),
    "sparse": (lambda: floats().to_sparse(), "layout"),
    "meta": (lambda: floats().to("meta"), "meta"),
    "unallocated": (lambda: torch._efficientzerotensor(4), "no memory"),
}


@pytest.mark.parametrize(("make", "reason"), REFUSED.values(), ids=REFUSED)
def test_an_unsuitable_tensor_is_refused_by_name(m, make, reason):
    x = make()
    with pytest.raises(TypeError, match=f"argument `x` of `saxpy` .*{reason}"):
        m.saxpy(1, x, floats(len(x)))


def test_a_transposed_tensor_is_not_misread(m):
    with pytest.raises(TypeError, match="`cloud` .* not C-contiguous"):
        m.scale_points(torch.ones(2, 2, 3).transpose(0, 1), (1, 1, 1))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_parameter_is_taken_where_no_gradient_is_recorded(m, mode):
    weights = torch.nn.Parameter(floats())
    with mode():
        y = floats()
        m.saxpy(1, weights, y)
        m.saxpy(1, y, weights)
    assert torch.equal(weights, 3 * floats())


def test_a_kernel_can_be_an_autograd_function(m):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            y = torch.zeros_like(x)
            m.saxpy(3, x, y)
            return y

        @staticmethod
        def backward(context, gradient):
            return Triple.forward(context, gradient.contiguous())

    x = floats().requires_grad_()
    Triple.apply(x).square().sum().backward()
    assert torch.equal(x.grad, 18 * floats())


def test_autograd_notices_a_write_to_what_it_saved_and_not_a_read(m):
    weights, x = floats().requires_grad_(), floats()
    loss = (weights * x).sum()
    m.saxpy(1, x, floats())
    loss.backward(retain_graph=True)
    m.saxpy(1, floats(), x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


VIEWS = {
    "to_torch": lambda field: field.to_torch(copy=False),
    "if possible": lambda field: field.to_torch("cpu", copy=None),
    "from_dlpack": torch.from_dlpack,
    "capsule": lambda field: torch.from_dlpack(field.to_dlpack()),
}


@pytest.mark.parametrize("view_of", VIEWS.values(), ids=VIEWS)
def test_a_view_shares_a_field_and_outlives_its_module(bundle, view_of):
    m = qdc.load(bundle)
    points = view_of(m.points)
    points[2] = 7
    m.advance()
    m.scale_points(points[None], (1, 2, 1))
    del m
    gc.collect()
    assert (points[2].tolist(), points.shape) == ([9, 15, 7], (5, 3))


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_every_dtype_crosses_both_ways(m, dtype):
    tensor = torch.from_numpy(np.arange(6).reshape(2, 3).astype(dtype))
    for copy in True, False:
        back = m.array(tensor).to_torch(copy=copy)
        assert (back.dtype, back.tolist()) == (tensor.dtype, tensor.tolist())


def test_to_torch_copies_unless_told_not_to(m):
    m.grid.to_torch().fill_(1)
    m.bodies.to_torch(copy=False)["tag"].fill_(4)
    assert (m.grid.to_numpy().any(), m.bodies[0].tag) == (False, 4)
    with pytest.raises(ValueError, match="field `grid` is on cpu, so only a copy can be on meta"):
        m.grid.to_torch("meta", copy=False)


def test_from_torch_copies_the_numbers_that_a_tensor_shows(m):
    columns = floats(15).reshape(3, 5)
    for source in columns, columns.bfloat16(), columns.clone().requires_grad_(), (columns * -1j).conj().imag:
        m.points.fill(0)
        m.points.from_torch(source.T)
        assert torch.equal(m.points.to_torch(), columns.T)


def test_vulkan_exchanges_copies(vulkan_bundle):
    m, y = qdc.load(vulkan_bundle, "vulkan"), floats()
    m.saxpy(2, floats(), y)
    m.grid.from_torch(torch.full((3, 4), 5))
    assert torch.equal(y, 3 * floats()) and m.grid.to_torch(copy=None).sum() == 60
    with pytest.raises(ValueError, match="field `grid` is on vulkan:0, whose memory can only be copied"):
        m.grid.to_torch(copy=False)


def test_qdc_does_not_import_torch_and_a_view_may_last_until_exit(bundle):
    script = (
        "import sys, qdc; m = qdc.load(sys.argv[1]); assert 'torch' not in sys.modules; v = m.grid.to_torch(copy=False)"
    )
    subprocess.run([sys.executable, "-c", script, bundle], check=True)
