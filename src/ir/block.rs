//! Cooperative loops: parallel loops whose iterations work together, as the threads of blocks.
//!
//! The iterations are numbered with the last axis fastest, and cut into blocks, and each block into subgroups.
//!
//! Invariant: a thread past the end of the loop does not exist. So the last block, and its last subgroup, may be short.

use serde::{Deserialize, Serialize};

use super::{Function, Inst, Op, Region, Scalar, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block {
    pub threads: u16,
    /// How many lanes the device's subgroups must have, if that matters. It is a power of two.
    pub subgroup: Option<u8>,
}

/// The results of [`Op::Cooperate`].
#[derive(Clone, Copy)]
pub struct Position {
    /// How many blocks come before this one.
    pub block: Value,
    /// How many threads of the block come before this one.
    pub thread: Value,
    /// How many threads exist in this block.
    pub threads: Value,
    /// How many exist in this subgroup.
    pub lanes: Value,
}

impl Position {
    pub const TYPES: [Type; 4] = [Type::of(Scalar::I64), Type::INDEX, Type::INDEX, Type::INDEX];

    pub fn new(values: &[Value]) -> Option<Self> {
        let &[block, thread, threads, lanes] = values else { return None };
        Some(Self { block, thread, threads, lanes })
    }
}

/// The threads that a fence orders accesses for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    Block,
    Grid,
}

impl Op {
    /// How many consecutive lanes must reach it together, if it is an op of a subgroup.
    pub fn group(self) -> Option<u8> {
        if let Self::Shuffle(width) | Self::Vote(width) | Self::SyncLanes(width) = self { Some(width) } else { None }
    }

    /// Whether other threads must reach it too.
    pub fn is_collective(self) -> bool {
        self == Self::Barrier || self.group().is_some() || matches!(self, Self::Tile(op) if op.is_collective())
    }
}

impl Inst {
    /// Whether `test` holds for its op, or for that of an instruction inside it.
    pub fn holds(&self, test: impl Fn(Op) -> bool) -> bool {
        test(self.op) || self.regions.iter().any(|region| region.any(&mut |inst| test(inst.op)))
    }

    /// If it is a cooperative loop: the shape of its blocks, and where an iteration is.
    pub fn cooperation(&self) -> Option<(Block, Position)> {
        let (block, results) = self.regions.first().filter(|_| self.op == Op::Parallel)?.cooperation()?;
        Some((block, Position::new(results)?))
    }
}

impl Region {
    fn cooperation(&self) -> Option<(Block, &[Value])> {
        self.insts.iter().find_map(|inst| match inst.op {
            Op::Cooperate(block) => Some((block, inst.results.as_slice())),
            _ => None,
        })
    }
}

impl Function {
    /// If it is a task that has been mapped to a grid from a cooperative loop: the shape of the blocks that run it.
    pub fn grid_block(&self) -> Option<Block> {
        self.body.cooperation().map(|(block, _)| block)
    }
}
