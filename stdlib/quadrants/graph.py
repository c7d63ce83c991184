"""What gives a kernel's parallel loops a structure: device loops, sections and checkpoints."""

import _qdc

from ._arrays import Tensor
from ._decorators import func
from .types import Template


class _Flag:
    def __init__(self, array, role: str) -> None:
        if not isinstance(array, Tensor) or array.shape or array.element_shape:
            raise TypeError(f"{role} must be an array of one scalar, with no axes")
        self.array = array

    @func
    def is_set(self: Template):
        return self.array[()] != 0


class do_while(_Flag):
    """As the test of a `while`: runs the body, and again for as long as it leaves `condition` other than zero."""

    def __init__(self, condition) -> None:
        super().__init__(condition, "the condition of `qd.graph.do_while`")

    def _goes_round_again(self):
        return self.is_set()

    def __bool__(self) -> bool:
        raise TypeError("`qd.graph.do_while` can only be the whole test of a `while` in a kernel")


class parallel:
    """Says that some loops are independent of others. The loader sees that for itself, from their arrays."""

    _encloses_loops = True

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception) -> None:
        pass


parallel_context = parallel


class checkpoint(_Flag):
    """Ends the launch after its block, if that leaves `yield_on` other than zero."""

    _encloses_loops = True

    def __init__(self, cp_id: int, yield_on) -> None:
        super().__init__(yield_on, "`yield_on`")
        self.label = _qdc.plain(cp_id)

    def __enter__(self) -> None:
        _qdc.enter_checkpoint(self.label)

    def __exit__(self, *exception) -> None:
        _qdc.leave_checkpoint(self.label, self.is_set())


class GraphStatus:
    """What a kernel with checkpoints returns."""

    _is_plain_data = True

    def __init__(self, yielded, checkpoint) -> None:
        self.yielded, self._label = yielded, checkpoint

    @property
    def checkpoint(self):
        _qdc.demand(self.yielded, "ValueError", "this kernel has not yielded, so its status has no `checkpoint`")
        return self._label
