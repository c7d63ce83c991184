"""Cuts the items into chunks, each of which one block walks along. So a scan is two loops, however long it is.

On a GPU a block is wide and the chunks are many. On a CPU a block is one vector, which needs no barrier.

Invariant: there is at most one chunk for each 256 items, and at least one in all.
"""

from _qdc import apply, bit_cast, dtype_of, is_for_cpu, static, subgroup_size, thread_index
from quadrants._decorators import func
from quadrants._loops import loop_config
from quadrants.lang.simt import _team
from quadrants.lang.simt._monoids import bits_of
from quadrants.types import Template, i32

# The most threads that every GPU allows in a block.
GPU_THREADS = 128


class Chunks:
    """`n` items, in at most `most` chunks whose length is a multiple of `grain`, for blocks of `threads`."""

    def __init__(self, n, threads: int, grain: int, most: int) -> None:
        self.n, self.threads = apply("max", i32(n), i32(0)), threads
        self.length = _to_cover(self.n, grain * most) * i32(grain)
        self.count = _to_cover(self.n, self.length)

    @classmethod
    def to_scan(cls, n) -> "Chunks":
        return cls(n, subgroup_size(), 4096, 256) if is_for_cpu() else cls(n, GPU_THREADS, 512, 1024)

    def extent(self, chunk) -> tuple:
        """Its first item, and how many it has."""
        start = chunk * self.length
        return start, apply("min", self.n - start, self.length)

    def steps(self, size):
        return (size + i32(self.threads - 1)) // i32(self.threads)


def _to_cover(n, length):
    return apply("max", n - i32(1), i32(0)) // i32(length) + i32(1)


class Series:
    """The numbers that `item` gives for the indices below `n`, and how to combine them."""

    def __init__(self, n, item, op, dtype, scratch) -> None:
        if bits_of(dtype_of(scratch)) != bits_of(dtype):
            raise TypeError(f"this needs scratch of type `u{bits_of(dtype)}`, but is given `{dtype_of(scratch)}`")
        self.chunks, self.item, self.op, self.dtype, self.scratch = Chunks.to_scan(n), item, op, dtype, scratch

    def total_of_chunk(self, chunk):
        return bit_cast(self.scratch[chunk], self.dtype)

    @func
    def total(self: Template, item: Template, start, size):
        """Has a block combine `size` numbers."""
        own = self.op.identity(self.dtype)
        for step in range(self.chunks.steps(size)):
            offset = step * self.chunks.threads + thread_index()
            if offset < size:
                own = self.op(own, self.dtype(item(start + offset)))
        return _team.reduce(own, self.op)

    @func
    def total_each_chunk(self: Template):
        loop_config(block_dim=self.chunks.threads)
        for thread in range(self.chunks.count * self.chunks.threads):
            chunk = thread // self.chunks.threads
            total = self.total(self.item, *self.chunks.extent(chunk))
            if thread_index() == 0:
                self.scratch[chunk] = bit_cast(total, dtype_of(self.scratch))

    @func
    def store_total(self: Template, out: Template):
        loop_config(block_dim=self.chunks.threads)
        for _ in range(self.chunks.threads):
            total = self.total(self.total_of_chunk, i32(0), self.chunks.count)
            if thread_index() == 0:
                out[0] = total

    @func
    def scan(self: Template, visit: Template, count: Template = None):
        """Has all threads call `visit(index, is_item, prefix, number)` together. `count` takes the total."""
        loop_config(block_dim=self.chunks.threads)
        for thread in range(self.chunks.count * self.chunks.threads):
            chunk = thread // self.chunks.threads
            start, size = self.chunks.extent(chunk)
            identity = self.op.identity(self.dtype)
            before = self.total(self.total_of_chunk, i32(0), chunk)
            for step in range(self.chunks.steps(size)):
                offset = step * self.chunks.threads + thread_index()
                number = self.dtype(self.item(start + offset)) if offset < size else identity
                prefix, total = _team.scan(number, self.op, identity)
                visit(start + offset, offset < size, self.op(before, prefix), number)
                before = self.op(before, total)
            if static(count is not None):
                if chunk == self.chunks.count - 1 and thread_index() == 0:
                    count[0] = before
