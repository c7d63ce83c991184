"""`qd.root`: layout trees.

Invariant: a tree of dense nodes decides only a field's shape, and which axis is outermost. Its blocks and the fields
that it interleaves are laid out as plain arrays, since no kernel can tell.
"""

import _qdc

from ._arrays import for_each_axis
from ._refusals import refuse_name

__all__ = [
    "FieldsBuilder", "SNode", "axes", "root", "i", "j", "k", "l", "ij", "ik", "il", "jk", "jl", "kl", "ijk", "ijl",
    "ikl", "jkl", "ijkl",
]  # fmt: skip


def axes(*positions: int) -> tuple:
    return positions


i, j, k, l = axes(0), axes(1), axes(2), axes(3)  # noqa: E741
ij, ik, il, jk, jl, kl = i + j, i + k, i + l, j + k, j + l, k + l
ijk, ijl, ikl, jkl, ijkl = ij + k, ij + l, ik + l, jk + l, ij + kl


def _refused(kind: str, storage: str):
    """Such a node can be made, so that the error waits until one of its fields is used."""
    return lambda self, *arguments, **options: self._child(self._extents, f"{storage} storage (`{kind}`)")


class SNode:
    def __init__(self, extents: dict, refusal: str | None) -> None:
        """`extents` has the axes from the outermost in, by where each is last divided."""
        self._extents, self._refusal = extents, refusal
        self._children, self._fields = [], []

    def _child(self, extents: dict, refusal: str | None) -> "SNode":
        self._children.append(SNode(extents, refusal))
        return self._children[-1]

    @property
    def shape(self) -> tuple:
        return tuple([self._extents[axis] for axis in sorted(self._extents)])

    def dense(self, axes, dimensions) -> "SNode":
        lengths = for_each_axis(dimensions)
        lengths = lengths * len(axes) if len(lengths) == 1 else lengths
        if len(lengths) != len(axes):
            raise ValueError(f"this node has {len(axes)} axes, but is given {len(lengths)} lengths")
        extents = dict(self._extents)
        for axis, length in zip(axes, lengths, strict=True):
            extents[axis] = extents.pop(axis, 1) * length
        return self._child(extents, self._refusal)

    pointer, bitmasked, dynamic = (
        _refused("pointer", "sparse"),
        _refused("bitmasked", "sparse"),
        _refused("dynamic", "sparse"),
    )
    quant_array = _refused("quant_array", "quantised")

    def place(self, *fields, offset=None) -> "SNode":
        order = [sorted(self._extents).index(axis) for axis in self._extents]
        for field in fields:
            if isinstance(field, (list, tuple)) or hasattr(field, "_element_class"):
                self.place(*(field if isinstance(field, (list, tuple)) else field._members()), offset=offset)
            elif self._refusal is None:
                _qdc.place(field, self.shape, order, for_each_axis(offset))
                self._fields.append(field)
            else:
                _qdc.refuse_placement(field, self._refusal)
        return self

    def lazy_grad(self) -> None:
        self._add_shadows("grad")

    def lazy_dual(self) -> None:
        self._add_shadows("dual")

    def _add_shadows(self, kind: str) -> None:
        for field in self._fields:
            if getattr(field, kind) is not None:
                _qdc.add_shadow(field, kind)
        for child in self._children:
            child._add_shadows(kind)

    def __getattr__(self, name: str):
        refuse_name(name, f".{name}")


class FieldsBuilder(SNode):
    def __init__(self) -> None:
        super().__init__({}, None)

    def finalize(self, raise_warning: bool = True) -> None:
        """The loader allocates every field when it loads a bundle."""


root = FieldsBuilder()
