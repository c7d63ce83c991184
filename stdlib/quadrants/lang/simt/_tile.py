"""Square matrices in registers, one row to a thread.

A tile is a struct whose one member is the thread's own row. Each aligned 32 threads of a block have a tile between
them, on every target, and those past its last row are idle. What they do together is an op of the IR.

Invariant: on a GPU a row is indexed only by constants, so it never leaves its registers.
"""

from _qdc import (
    block_size,
    cast,
    cholesky,
    dtype_of,
    is_for_cpu,
    numeric,
    remember,
    scalar_type,
    solve,
    static,
    sub_outer,
    thread_index,
)
from quadrants._decorators import func
from quadrants._structs import dataclass
from quadrants.types import Template, f32, f64, i32, vector

from ._slices import Column, Patch

THREADS = 32


def _own_row():
    return thread_index() & i32(THREADS - 1)


class Outer:
    """`a` times the transpose of `b`. Each is a column of an array, or has one entry in each thread."""

    def __init__(self, a, b) -> None:
        self.a, self.b, self.is_square = a, b, isinstance(b, Column) and b is a

    def right(self, left, size: int, dtype):
        """This thread's entry of `b`, where `left` is that of `a`."""
        return left if self.is_square else _own_entry(self.b, size, dtype)


class _Load:
    """What `tile[:]` gives."""

    def __init__(self, load) -> None:
        self.load = load

    def _assign(self, source) -> None:
        if not isinstance(source, Patch):
            raise TypeError("`tile[:]` takes a slice of an array, such as `a[r0:r1, c0:c1]`")
        self.load(source)


class _Tile:
    @func
    def __getitem__(self: Template, index: Template):
        _require_all(index)
        return _Load(self._load)

    @func
    def _load(self: Template, patch: Template):
        """What lies outside the slice or the array stays as it was."""
        row = _own_row()
        if row < patch.rows.length and row < self.SIZE:
            # With no test between them, the loads of a row can be merged.
            if patch.columns.length >= self.SIZE:
                for column in static(range(self.SIZE)):
                    self.r[column] = patch.array[patch.index(row, column)]
            elif static(is_for_cpu()):
                # A branch for each column, with a whole tile live across it, would take LLVM many seconds.
                in_memory = self.r
                for column in range(patch.columns.length):
                    in_memory[column] = patch.array[patch.index(row, column)]
                self.r = in_memory
            else:
                for column in static(range(self.SIZE - 1)):
                    if column < patch.columns.length:
                        self.r[column] = patch.array[patch.index(row, column)]

    @func
    def _store(self: Template, patch: Template):
        row = _own_row()
        if row < patch.rows.length and row < self.SIZE:
            if patch.columns.length >= self.SIZE:
                for column in static(range(self.SIZE)):
                    patch.array[patch.index(row, column)] = self.r[column]
            elif static(is_for_cpu()):
                in_memory = self.r
                for column in range(patch.columns.length):
                    patch.array[patch.index(row, column)] = in_memory[column]
            else:
                for column in static(range(self.SIZE - 1)):
                    if column < patch.columns.length:
                        patch.array[patch.index(row, column)] = self.r[column]

    @func
    def eye_(self: Template):
        for column in static(range(self.SIZE)):
            self.r[column] = _own_row() == column

    @func
    def _update(self: Template, op: Template, product: Template):
        _require_outer(op, product)
        dtype = static(dtype_of(self.r))
        a = _own_entry(product.a, self.SIZE, dtype)
        if static(is_for_cpu() and isinstance(product.b, Column)):
            # A CPU's multiplications can take their factors straight from memory.
            if product.b.has_rows(self.SIZE):
                self.r -= a * cast(numeric(product.b.entries(self.SIZE)), dtype)
            else:
                self.r = sub_outer(self.r, a, product.right(a, self.SIZE, dtype))
        else:
            self.r = sub_outer(self.r, a, product.right(a, self.SIZE, dtype))

    @func
    def cholesky_(self: Template, eps):
        """Puts the factor in the lower triangle. A pivot's square is at least the `eps` of its row's thread."""
        self.r = cholesky(self.r, eps)

    @func
    def solve_triangular_(self: Template, B: Template, lower: Template = True):
        """Puts `X` in place of `B`, where `X` times the transpose of this tile's lower triangle is `B`."""
        _require_solvable(self, B, lower)
        B.r = solve(self.r, B.r)


def _require_all(index) -> None:
    if not isinstance(index, slice) or any([part is not None for part in (index.start, index.stop, index.step)]):
        raise IndexError("a tile can be indexed only as `tile[:]`, to load it")


def _require_solvable(tile, other, lower) -> None:
    if lower is not True:
        raise ValueError("`solve_triangular_` takes only a lower triangle")
    if type(other) is not type(tile):
        raise TypeError(f"`solve_triangular_` takes another tile of {tile.SIZE} rows of `{dtype_of(tile.r)}`")


def _require_outer(op: str, product) -> None:
    if op != "sub" or not isinstance(product, Outer):
        raise TypeError("a tile can be updated only as `tile -= qd.outer(a, b)`")


def _own_entry(vector, size: int, dtype):
    return vector.entry(_own_row(), size, dtype) if isinstance(vector, Column) else cast(vector, dtype)


class _Size:
    """The tiles of one size."""

    def __init__(self, size: int) -> None:
        self.SIZE, self._types = size, {}

    def zeros(self, *, dtype=None):
        dtype = scalar_type(float if dtype is None else dtype)
        if dtype not in (f32, f64):
            raise TypeError(f"a tile holds `f32` or `f64`, and not `{dtype}`")
        if block_size() % self.SIZE:
            raise ValueError(f"this tile needs a `block_dim` that is a multiple of {self.SIZE}, not {block_size()}")
        if dtype not in self._types:
            members = {"SIZE": self.SIZE, "__annotations__": {"r": vector(self.SIZE, dtype)}}
            remember(self._types, dtype, dataclass(type(f"Tile{self.SIZE}x{self.SIZE}", (_Tile,), members)))
        return self._types[dtype]()

    def eye(self, *, dtype=None):
        return _as_identity(self.zeros(dtype=dtype))


@func
def _as_identity(tile):
    tile.eye_()
    return tile


Tile16x16, Tile32x32 = _Size(16), _Size(32)
