"""Each of `qd.algorithms`, on scratch that the caller supplies."""

import quadrants as qd
from quadrants import algorithms

DEPTH = 3
Ints, Words = qd.types.NDArray[qd.i32, 1], qd.types.NDArray[qd.u32, 1]
Reals, Longs = qd.types.NDArray[qd.f32, 1], qd.types.NDArray[qd.i64, 1]
Count = qd.types.NDArray[qd.i32, 0]


@qd.kernel
def slots(n: qd.i32) -> tuple[qd.i32, qd.i32, qd.i32, qd.i32]:
    return (
        algorithms.reduce_scratch_slots(n, DEPTH),
        algorithms.select_scratch_slots(n),
        algorithms.reduce_by_key_scratch_slots(n),
        algorithms.sort_scratch_slots(n, DEPTH),
    )


@qd.kernel
def total_and_peaks(a: Longs, total: Longs, peaks: Longs, scratch: qd.types.NDArray[qd.u64, 1], n: qd.i32):
    algorithms.reduce_add(a, total, scratch, n, qd.i64, DEPTH)
    algorithms.exclusive_scan_max(a, peaks, scratch, n, qd.i64, DEPTH)


@qd.kernel
def select(a: qd.types.NDArray[qd.math.vec2, 1], flags: Ints, out: qd.types.NDArray[qd.math.vec2, 1], kept: Ints,
           scratch: Words, n: qd.i32):  # fmt: skip
    algorithms.select(a, flags, out, kept, scratch, n, DEPTH)


@qd.kernel
def sum_runs(keys: Ints, values: Reals, run_keys: Ints, sums: Reals, runs: Ints, scratch: Words, n: qd.i32):
    algorithms.reduce_by_key_add(keys, values, run_keys, sums, runs, scratch, n, qd.f32, DEPTH)


@qd.kernel
def sort_reals(keys: Reals, spare_keys: Reals, values: Longs, spare_values: Longs, scratch: Words, n: Count):
    algorithms.sort(keys, spare_keys, values, spare_values, scratch, n, qd.f32, True, 32, DEPTH)


@qd.kernel
def sort_low_bits(keys: qd.types.NDArray[qd.u64, 1], spare: qd.types.NDArray[qd.u64, 1], scratch: Words, n: Count):
    algorithms.sort(keys, spare, keys, spare, scratch, n, qd.u64, False, 16, DEPTH)
