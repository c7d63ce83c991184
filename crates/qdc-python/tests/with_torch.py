"""Real torch, on the CPU. `make test` names this file to a Python that has it."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import qdc
import qdc.autograd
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


def doubles(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


def blank(*shape):
    return torch.zeros(shape, dtype=torch.float64)


def test_a_tape_gives_tensors_their_gradients_as_quadrants_does(g):
    w, x, y, loss = doubles(3, 2), doubles(2), blank(3).requires_grad_(), doubles()
    with qdc.Tape(loss):
        g.layer(w, x, y, 0.5)
        g.total(y, loss)
    expected = (w @ x + 0.5).square().sum()
    torch.testing.assert_close((loss, w.grad, x.grad), (expected, *torch.autograd.grad(expected, (w, x))))


def test_an_adjoint_is_called_by_hand_on_tensors(g):
    x, y = doubles(3), blank(3).requires_grad_()
    g.filtered(x, y)
    y.grad.fill_(1)
    g.filtered.grad(x, y)
    torch.testing.assert_close(x.grad, 4 * x**3)


def test_a_tape_refuses_a_tensor_whose_gradient_would_stop_there(g):
    with pytest.raises(TypeError, match="`x` of `total` .*qdc.autograd.function"), qdc.Tape(g.loss):
        g.total(2 * doubles(3), g.loss)


def test_a_tape_refuses_a_tensor_whose_memory_has_moved(g):
    x = blank(3)
    with pytest.raises(TypeError, match="`x` of `total` has been resized or moved"), qdc.Tape(g.loss):
        g.total(x, g.loss)
        x.resize_(1 << 20)


def test_a_tape_refuses_a_tensor_whose_gradient_was_replaced(g):
    x = doubles(3)
    with pytest.raises(qdc.GradientError, match="`x` of `total` has been given another `grad`"), qdc.Tape(g.loss):
        g.total(x, g.loss)
        x.grad = None


def pulled(m):
    pull = qdc.autograd.function(m.pull)
    return lambda length, energy: pull({"spring": {"length": length, "energy": energy}, "stiffness": 2})


def rolled_out(m):
    rollout = qdc.autograd.function(m.rollout, inputs=[m.start, m.thrust], outputs=[m.loss])
    return lambda start, thrust: rollout(start, thrust, steps=3)[0] * rollout(2 * start, thrust)[0]


def filtered_twice(m):
    filtered = qdc.autograd.function(m.filtered)
    return lambda x: filtered(filtered(x, blank(3)), blank(3))


MASK = torch.tensor([0, 1, 2], dtype=torch.int32)
FUNCTIONS = {
    "output": (lambda m: qdc.autograd.function(m.layer), lambda: (doubles(2, 3).T, doubles(2), doubles(3), 0.5)),
    "in place": (lambda m: qdc.autograd.function(m.stretch), lambda: (doubles(3), doubles(3), MASK)),
    "one tensor twice": (lambda m: lambda x: qdc.autograd.function(m.stretch)(x, x, MASK), lambda: (doubles(3),)),
    "members": (pulled, lambda: (doubles(2), doubles(2))),
    "fields": (rolled_out, lambda: (doubles(3), doubles(8))),
    "private field": (filtered_twice, lambda: (doubles(3),)),
}


@pytest.mark.parametrize(("make", "arguments"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_passes_gradcheck(g, make, arguments):
    assert torch.autograd.gradcheck(make(g), arguments())


def test_a_function_changes_no_argument_and_backward_no_field(g):
    x, by = doubles(3), doubles(3)
    stretched = qdc.autograd.function(g.stretch)(x, by, MASK)
    torch.testing.assert_close(stretched, torch.stack([3 * x[0] + by[0] ** 2, x[1] + by[1] ** 3, x[2]]))
    assert torch.equal(x, doubles(3))

    loss, launches = qdc.autograd.function(g.rollout, inputs=[g.start, g.thrust], outputs=[g.loss])(x, doubles(8), 1)
    g.thrust.fill(7)
    loss.backward()
    torch.testing.assert_close(x.grad, 2 * x * doubles(8)[0] ** 2)
    assert (launches, g.thrust[0]) == (3, 7)


def test_autograd_notices_a_change_to_what_a_function_needs(g):
    w = blank(3, 2)
    y = qdc.autograd.function(g.layer)(w, doubles(2), blank(3), 1)
    w += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_function_refuses_what_would_lose_a_gradient(gradient_bundle):
    m, other = qdc.load(gradient_bundle()), qdc.load(gradient_bundle())
    layer = qdc.autograd.function(m.layer)
    with pytest.raises(qdc.GradientError, match="`square_in_place` has no gradient"):
        qdc.autograd.function(m.square_in_place)
    with pytest.raises(TypeError, match="Field start.* is not a field of the module that has `begin`"):
        qdc.autograd.function(m.begin, inputs=[other.start])
    with pytest.raises(TypeError, match="argument `bias` of `layer` requires a gradient"):
        layer(blank(1, 1), blank(1), blank(1), doubles())
    with pytest.raises(TypeError, match="argument `x` of `layer` must be a tensor, but has type ndarray"):
        layer(blank(1, 1), np.zeros(1), blank(1), 0)
    with pytest.raises(qdc.GradientError, match="autograd cannot be used in the block of a tape"), qdc.Tape(m.loss):
        layer(blank(1, 1), blank(1), blank(1), 0)
