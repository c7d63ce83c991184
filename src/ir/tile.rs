//! Tiles: square matrices that the threads of a [cooperative loop](super::Block) hold between them, a row each.
//!
//! A tile of `n` rows belongs to `n` aligned threads of a block. They reach its ops together, but for `tile` and
//! `entry`, which concern only a thread's own row.
//!
//! Invariant: no region yields a tile and no memory holds one. Its entries stand in for it there.

use serde::{Deserialize, Serialize};

use super::Type;

/// Sums of products are taken in order of their columns. What depends on a row whose thread does not exist is
/// unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TileOp {
    /// `one number for each column.. -> tile`
    FromRows,
    /// `tile -> number` in that column of the thread's row.
    Entry(u8),
    /// `tile, a, b -> tile`, less the outer product of two vectors that have one entry in each thread.
    SubOuter,
    /// `tile, least -> tile`, with its Cholesky factor in place of its lower triangle. The square of a pivot is at least
    /// the `least` of its row's thread.
    Cholesky(Unrolling),
    /// `triangle, tile -> x`, such that `x` times the transpose of the lower triangle is `tile`.
    Solve(Unrolling),
}

/// How to emit the loops over a tile's columns. It changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unrolling {
    /// A row is indexed only by constants, so it can stay in registers.
    Whole,
    /// For a tile that outgrows the registers anyway, and whose unrolled code would take LLVM many seconds.
    None,
}

impl TileOp {
    pub fn is_collective(self) -> bool {
        !matches!(self, Self::FromRows | Self::Entry(_))
    }

    pub fn is_well_typed(self, operands: &[Type], result: Type) -> bool {
        let tile = if self == Self::FromRows { Some(&result) } else { operands.first() };
        let Some(&tile @ Type::Tile { scalar, size }) = tile else { return false };
        let number = Type::of(scalar);
        let fits = match self {
            Self::FromRows => operands == vec![number; size.into()],
            Self::Entry(column) => return column < size && operands == [tile] && result == number,
            Self::SubOuter => operands == [tile, number, number],
            Self::Cholesky(_) => operands == [tile, number],
            Self::Solve(_) => operands == [tile, tile],
        };
        fits && result == tile && scalar.is_float() && size.is_power_of_two() && size > 1
    }
}
