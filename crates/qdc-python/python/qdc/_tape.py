"""`qdc.Tape`, which stands in for `qd.ad.Tape`."""

import math
from typing import Any

from qdc._interop import gradient_of
from qdc._native import Array, GradientError, Recording


class Tape:
    """Records the calls that this thread makes in its block, and at the end runs their adjoints, last first.

    `loss` is a field, an array or a tensor that holds one number and has a `grad`. The block starts with it at zero,
    and the adjoints with its gradient at one. With no `loss`, set the gradients of the outputs and then call `grad`.

    `clear_gradients` zeroes the gradients of a module's fields: at the start for the module that made `loss`, and for
    any other at its first call. `validation` refuses an entry that was not built with `--debug`. With those, every tape
    raises `KernelError` if a value that an adjoint needs has been overwritten.
    """

    def __init__(self, loss: Any = None, clear_gradients: bool = True, validation: bool = False) -> None:
        if loss is not None:
            if gradient_of(loss) is None or not getattr(loss, "is_leaf", True):
                raise GradientError(
                    "the loss of a tape needs a `grad`: declare it with `needs_grad=True`, "
                    "or pass a leaf tensor that has `requires_grad`"
                )
            shape = (*loss.shape, *getattr(loss, "element_shape", ()))
            if math.prod(shape) != 1:
                raise GradientError(f"the loss of a tape must be one number, but has shape {shape}")
        self.loss = loss
        self._recording = Recording(clear_gradients, validation)
        self._is_entered = self._is_ready = False

    def __enter__(self) -> "Tape":
        if self._is_entered:
            raise GradientError("a tape can be entered only once")
        self._recording.open(self.loss)
        self._is_entered = True
        try:
            if self.loss is not None:
                _fill(self.loss, 0)
        except BaseException:
            self._recording.close()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._recording.close()
        self._is_ready = kind is None
        if self._is_ready and self.loss is not None:
            self.grad()

    def grad(self) -> None:
        """Run the adjoints of a tape that has no `loss`."""
        if not self._is_ready:
            raise GradientError("a tape can be run only once, after its block has ended with no exception")
        self._is_ready = False
        if self.loss is not None:
            _fill(gradient_of(self.loss), 1)
        self._recording.backward()


def _fill(array: Any, value: float) -> None:
    if isinstance(array, Array):
        array.fill(value)
    else:
        (array.detach() if hasattr(array, "detach") else array)[...] = value
