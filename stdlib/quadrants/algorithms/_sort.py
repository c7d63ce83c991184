"""A stable radix sort, from the lowest byte up.

For each byte, every chunk counts its digits, the counts are summed along the chunks, and every chunk moves its keys to
the places that those sums give. On a CPU a chunk has one thread, which ranks a key with one increment.
"""

from _qdc import bit_cast, dtype_of, is_for_cpu, scalar_type, select, static, sync_block, thread_index
from quadrants._decorators import func
from quadrants._loops import loop_config
from quadrants.lang.simt import _team
from quadrants.lang.simt._monoids import ADD, bits_of
from quadrants.lang.simt.block import SharedArray
from quadrants.types import Template, i32, is_real, is_signed, u32, u64

from ._chunks import GPU_THREADS, Chunks

DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@func(requires_top_level=True)
def sort(
    keys: Template, tmp_keys: Template, values: Template, tmp_values: Template, scratch: Template, n: Template,
    key_dtype: Template, has_values: Template, end_bit: Template, log256_max_n: Template,
):  # fmt: skip
    _sort(
        [keys, values][: 1 + has_values], [tmp_keys, tmp_values][: 1 + has_values], scratch, n[()], key_dtype, end_bit
    )


def _sort(arrays: list, spares: list, scratch, n, dtype, end_bit: int) -> None:
    """The first of `arrays` has the keys."""
    if bits_of(dtype) < 32 or scalar_type(dtype) != dtype_of(arrays[0]):
        raise TypeError("`key_dtype` must be the type of the keys, and have 32 or 64 bits")
    if end_bit not in range(2 * DIGIT_BITS, bits_of(dtype) + 1, 2 * DIGIT_BITS):
        raise ValueError(f"`end_bit` must be a multiple of {2 * DIGIT_BITS}, up to the {bits_of(dtype)} bits of a key")
    if dtype_of(scratch) != u32:
        raise TypeError(f"this needs scratch of type `u32`, but is given `{dtype_of(scratch)}`")
    chunks = Chunks(n, 1, 16384, 64) if is_for_cpu() else Chunks(n, GPU_THREADS, 1024, 512)
    for shift in range(0, end_bit, DIGIT_BITS):
        _count(chunks, arrays[0], shift, scratch)
        _sum_along_chunks(chunks, scratch)
        _move(chunks, arrays, spares, shift, scratch)
        arrays, spares = spares, arrays


def _digit(key, shift: int):
    """Of an unsigned number that sorts as `key` does, with every NaN last."""
    bits = bits_of(dtype_of(key))
    word = u32 if bits == 32 else u64
    ordered, sign = bit_cast(key, word), word(2 ** (bits - 1))
    if is_real(dtype_of(key)):
        is_nan = (ordered & ~sign) > bit_cast(dtype_of(key)(float("inf")), word)
        ordered = select(is_nan, ~word(0), select(ordered >= sign, ~ordered, ordered ^ sign))
    elif is_signed(dtype_of(key)):
        ordered = ordered ^ sign
    return i32(ordered >> shift) & i32(DIGITS - 1)


@func
def _count(chunks: Template, keys: Template, shift: Template, counts: Template):
    loop_config(block_dim=chunks.threads)
    for thread in range(_blocks(chunks) * chunks.threads):
        chunk, counters = thread // chunks.threads, SharedArray(DIGITS, i32)
        start, size = chunks.extent(chunk)
        for step in range(DIGITS // chunks.threads):
            counters[step * chunks.threads + thread_index()] = 0
        sync_block()
        for step in range(chunks.steps(size)):
            offset = step * chunks.threads + thread_index()
            if offset < size:
                counters[_digit(keys[start + offset], shift)] += 1
        sync_block()
        for step in range(DIGITS // chunks.threads):
            digit = step * chunks.threads + thread_index()
            counts[chunk * DIGITS + digit] = counters[digit]


def _blocks(chunks: Chunks):
    """With no keys there may be no room for a chunk's counts."""
    return select(chunks.n > 0, chunks.count, i32(0))


@func
def _sum_along_chunks(chunks: Template, counts: Template):
    for digit in range(DIGITS):
        total = u32(0)
        for chunk in range(_blocks(chunks)):
            total += counts[chunk * DIGITS + digit]
            counts[chunk * DIGITS + digit] = total


@func
def _move(chunks: Template, sources: Template, targets: Template, shift: Template, sums: Template):
    loop_config(block_dim=chunks.threads)
    for thread in range(_blocks(chunks) * chunks.threads):
        chunk, places = thread // chunks.threads, SharedArray(DIGITS, i32)
        start, size = chunks.extent(chunk)
        lesser = i32(0)
        for step in range(DIGITS // chunks.threads):
            digit = step * chunks.threads + thread_index()
            prefix, total = _team.scan(i32(sums[(chunks.count - 1) * DIGITS + digit]), ADD, i32(0))
            places[digit] = lesser + prefix + (i32(sums[(chunk - 1) * DIGITS + digit]) if chunk > 0 else i32(0))
            lesser += total
        sync_block()
        for step in range(chunks.steps(size)):
            offset = step * chunks.threads + thread_index()
            digit = _digit(sources[0][start + offset], shift) if offset < size else i32(0)
            place = _team.take_place(digit, offset < size, DIGIT_BITS, places)
            if offset < size:
                for array in static(range(len(sources))):
                    targets[array][place] = sources[array][start + offset]
