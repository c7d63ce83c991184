//! What all targets share in taking a [cooperative loop](crate::ir::Block) apart.
//!
//! Invariant: unless the loop is known to fill its last block, the body is emitted twice, so that the blocks that are
//! full pay nothing for the one that is not.

pub mod check;
pub mod indices;
mod phases;

use rustc_hash::FxHashMap;

use self::phases::Phases;
use super::counting::{COUNT, lengths, product};
use crate::analysis::{Definer, Definitions, Uniformity};
use crate::ir::ScalarOp::{Add, Div, Lt, Mul, Sub};
use crate::ir::{Block, Builder, Function, Inst, Op, Position, Region, Type, Value, Values};

type Copies = FxHashMap<Value, Value>;

/// A task that ends with a cooperative loop, which no longer uses its indices.
pub struct Cooperative<'a> {
    pub task: &'a Function,
    pub parallel: &'a Inst,
    pub block: Block,
    position: Position,
    definitions: Definitions<'a>,
}

/// What runs the threads of a block.
#[derive(Clone, Copy)]
pub enum Crew {
    /// The `width` lanes of a vector, which take the threads in turns. `lane` counts them.
    Lanes { lane: Value, width: u32 },
    /// At least as many of a GPU's own threads. `thread` counts them.
    Threads { thread: Value, count: u32 },
}

impl<'a> Cooperative<'a> {
    pub fn of(task: &'a Function) -> Option<Self> {
        let parallel = task.body.insts.last()?;
        let (block, position) = parallel.cooperation()?;
        Some(Self { task, parallel, block, position, definitions: Definitions::of(task) })
    }

    pub fn body(&self) -> &'a Region {
        &self.parallel.regions[0]
    }

    /// How many blocks there are. `bounds` are copies of the loop's.
    pub fn count(&self, b: &mut Builder, bounds: &[Value]) -> Value {
        let iterations = iterations(b, bounds);
        let padded = b.scalar_with(Add, iterations, i128::from(self.block.threads) - 1);
        b.scalar_with(Div, padded, self.block.threads.into())
    }

    /// Emits the block at `index`. `copies` has all that stands ahead of the loop.
    pub fn emit_block(&self, b: &mut Builder, mut copies: Copies, index: Value, crew: Crew) {
        copies.insert(self.position.block, index);
        for shared in self.body().insts.iter().filter(|inst| inst.op == Op::Shared) {
            let copy = b.import(self.task, shared, &mut copies);
            b.push(copy);
        }
        let shapes = match crew {
            Crew::Lanes { width, .. } => Some(Uniformity::aligned(self.task, self.body(), self.position.thread, width)),
            Crew::Threads { .. } => None,
        };
        let emit = |b: &mut Builder, short| Phases::emit(b, self, shapes.as_ref(), copies.clone(), crew, short);
        if self.fills_every_block() {
            return emit(b, None);
        }
        let iterations = iterations(b, &self.parallel.operands.iter().map(|bound| copies[bound]).collect::<Values>());
        let before = b.scalar_with(Mul, index, self.block.threads.into());
        let left = b.scalar(Sub, &[iterations, before]);
        let is_short = b.scalar_with(Lt, left, self.block.threads.into());
        let [short, full] = [Some(b.cast(left, Type::INDEX.scalar())), None].map(|short| {
            b.open(&[]);
            emit(b, short);
            b.close(&[])
        });
        b.if_else(is_short, short, full);
    }

    fn fills_every_block(&self) -> bool {
        let factor = |bounds: &[Value]| self.definitions.common_factor(bounds, self.block.threads.into());
        let factors = self.parallel.operands.chunks(2).map(factor);
        factors.fold(1, |all, factor| all * factor % u64::from(self.block.threads)) == 0 || self.block.threads == 1
    }

    /// The most shared memory that a block takes on a GPU whose scalars there have at least `narrowest` bytes.
    pub fn shared_bytes(&self, narrowest: usize) -> u64 {
        let shared = self.body().insts.iter().filter(|inst| inst.op == Op::Shared);
        let sizes = shared.filter_map(|inst| self.task.types[inst.results[0]].as_buffer());
        let sizes = sizes.map(|it| (u64::from(it.width) * it.scalar.bytes().max(narrowest) as u64).next_multiple_of(8));
        let is_steered = |inst: &Inst| inst.op != Op::Barrier && inst.holds(|op| op == Op::Barrier);
        let has_mailbox = !self.fills_every_block() && self.body().insts.iter().any(is_steered);
        sizes.chain(has_mailbox.then_some(COUNT.scalar().bytes() as u64)).sum()
    }
}

fn iterations(b: &mut Builder, bounds: &[Value]) -> Value {
    let lengths = lengths(b, bounds);
    product(b, &lengths)
}
