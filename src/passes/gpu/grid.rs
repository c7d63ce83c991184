//! Gives the iterations of a parallel loop to the threads of a grid.
//!
//! Neighbouring threads take neighbouring iterations, so that their accesses coalesce, and each goes on a whole grid
//! at a time. A reduction is combined in each thread, then each subgroup, then each block, ahead of one atomic.
//!
//! Invariant: the task is right on a grid of any size, so the host never needs to know the loop's bounds.

use qdc_bundle::abi::BLOCK_THREADS;
use rustc_hash::FxHashMap;

use super::Gpu;
use crate::ir::ScalarOp::{Add, Clz, Div, Eq, Le, Lt, Mul, Or, Shl, Shr, Xor};
use crate::ir::{Builder, Function, FunctionKind, Inst, Op, Query, Rewrite, Scalar, ScalarOp, Type, Value, Values};
use crate::passes::counting::{COUNT, advance, digits, lengths, product};
use crate::passes::totals::{Total, Totals};

pub fn run(task: &mut Function, gpu: Gpu) {
    if task.kind == FunctionKind::Task {
        Grid { gpu, totals: Totals::default(), shared: FxHashMap::default() }.run(task);
    }
}

struct Grid {
    gpu: Gpu,
    totals: Totals,
    /// Room for one number from each subgroup.
    shared: FxHashMap<Scalar, Value>,
}

impl Rewrite for Grid {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Parallel => {
                self.stride_loop(b, inst);
                std::mem::take(&mut self.totals).collect(b).into_iter().for_each(|total| self.publish(b, total));
            }
            Op::Accumulate(op) => self.totals.add(b, op, inst.operands[0], inst.operands[1], None),
            _ => self.keep(b, inst),
        }
    }
}

pub(super) fn query(b: &mut Builder, query: Query) -> Value {
    b.value(Op::Grid(query), &[], Type::INDEX)
}

pub(super) fn count_of(b: &mut Builder, what: Query) -> Value {
    let answer = query(b, what);
    let unsigned = b.cast(answer, Scalar::U32);
    b.cast(unsigned, COUNT.scalar())
}

impl Grid {
    fn stride_loop(&mut self, b: &mut Builder, mut parallel: Inst) {
        let lengths = lengths(b, &parallel.operands);
        let iterations = product(b, &lengths);
        let [thread, threads, block, blocks] =
            [Query::Thread, Query::Threads, Query::Block, Query::Blocks].map(|what| count_of(b, what));
        let (before, stride) = (b.scalar(Mul, &[block, threads]), b.scalar(Mul, &[blocks, threads]));
        let first = b.scalar(Add, &[before, thread]);
        let has_work = b.scalar(Lt, &[first, iterations]);
        b.when(has_work, |b| {
            let body = b.region(&[COUNT], |b, iteration| {
                let body = parallel.regions.remove(0);
                let offsets = offsets(b, iteration[0], iterations, &lengths);
                for ((&index, bounds), offset) in body.params.iter().zip(parallel.operands.chunks(2)).zip(offsets) {
                    let position = advance(b, bounds[0], offset);
                    b.replace(index, position);
                }
                self.splice(b, body);
                let next = b.scalar(Add, &[iteration[0], stride]);
                [b.scalar(Lt, &[next, iterations]), next].into_iter().collect()
            });
            b.do_while(&[first], body);
        });
    }

    /// Every thread of the block gets here, as the barriers need.
    fn publish(&mut self, b: &mut Builder, mut total: Total) {
        let (op, scalar) = (total.op, b.ty(total.value).scalar());
        let (thread, threads, zero) = (query(b, Query::Thread), query(b, Query::Threads), b.index(0));
        let (lane, lanes, subgroup) = match self.gpu.subgroup {
            Some(_) => (query(b, Query::Lane), query(b, Query::Lanes), query(b, Query::Subgroup)),
            None => (zero, b.index(1), thread),
        };
        let room = Type::cell(scalar, BLOCK_THREADS / self.gpu.subgroup.unwrap_or(1));
        let shared = *self.shared.entry(scalar).or_insert_with(|| b.value(Op::Shared, &[], room));

        let part = over_subgroup(b, op, total.value, lanes);
        let leads_subgroup = b.scalar(Eq, &[lane, zero]);
        b.when(leads_subgroup, |b| {
            let slot = b.element(shared, &[], subgroup);
            b.store(slot, &[part]);
        });
        b.effect(Op::Barrier, &[]);
        let leads_block = b.scalar(Eq, &[thread, zero]);
        b.when(leads_block, |b| {
            let part_of = |b: &mut Builder, subgroup| {
                let slot = b.element(shared, &[], subgroup);
                b.load(slot, 1)[0]
            };
            let body = b.region(&[Type::INDEX, Type::of(scalar)], |b, state| {
                let part = part_of(b, state[0]);
                [b.scalar(op, &[state[1], part])].into_iter().collect()
            });
            let (one, subgroups, first) = (b.index(1), b.scalar(Div, &[threads, lanes]), part_of(b, zero));
            total.value = b.for_loop(one, subgroups, &[first], body)[0];
            total.publish(b);
        });
        // The next total uses the same room.
        b.effect(Op::Barrier, &[]);
    }
}

/// How far along each axis an iteration is. Dividing in 64 bits is several times slower, and seldom needed.
fn offsets(b: &mut Builder, iteration: Value, iterations: Value, lengths: &[Value]) -> Values {
    let in_type = |b: &mut Builder, scalar| {
        let lengths: Values = lengths.iter().map(|&length| b.cast(length, scalar)).collect();
        let iteration = b.cast(iteration, scalar);
        digits(b, iteration, &lengths).into_iter().map(|digit| b.cast(digit, Type::INDEX.scalar())).collect()
    };
    if lengths.len() == 1 {
        return in_type(b, Scalar::U32);
    }
    let is_short = b.scalar_with(Le, iterations, u32::MAX.into());
    let [short, long] = [Scalar::U32, Scalar::U64].map(|scalar| b.region(&[], |b, _| in_type(b, scalar)));
    b.if_else(is_short, short, long)
}

/// Combines `value` over a subgroup, whose size is a power of two, by exchanging at each distance in turn.
fn over_subgroup(b: &mut Builder, op: ScalarOp, value: Value, lanes: Value) -> Value {
    let leading = b.scalar(Clz, &[lanes]);
    let (zero, one, rounds) = (b.index(0), b.index(1), b.scalar_with(Xor, leading, 31));
    let body = b.region(&[Type::INDEX, b.ty(value)], |b, state| {
        let distance = b.scalar(Shl, &[one, state[0]]);
        let theirs = by_words(b, state[1], |b, word| b.value(Op::ShuffleXor, &[word, distance], b.ty(word)));
        [b.scalar(op, &[state[1], theirs])].into_iter().collect()
    });
    b.for_loop(zero, rounds, &[value], body)[0]
}

/// Moves a number of any type, a word at a time.
pub(super) fn by_words(b: &mut Builder, value: Value, shuffle: impl Fn(&mut Builder, Value) -> Value) -> Value {
    let word = |b: &mut Builder, bits| {
        let word = b.cast(bits, Scalar::U32);
        shuffle(b, word)
    };
    let (scalar, bits) = (b.ty(value).scalar(), b.bits(value));
    let (low, bits_type) = (word(b, bits), b.ty(bits).scalar());
    let mut moved = b.cast(low, bits_type);
    if scalar.bits() == 64 {
        let high = b.scalar_with(Shr, bits, 32);
        let high = word(b, high);
        let high = b.cast(high, bits_type);
        let high = b.scalar_with(Shl, high, 32);
        moved = b.scalar(Or, &[moved, high]);
    }
    b.bitcast(moved, scalar)
}
