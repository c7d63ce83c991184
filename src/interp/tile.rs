//! What the threads of a tile compute together, as whole matrices.

use super::{Data, Datum};
use crate::ir::ScalarOp::{Div, Max, Mul, Sqrt, Sub};
use crate::ir::{Const, TileOp};

type Matrix = Vec<Vec<Const>>;

/// The row of the result for each of `threads`, which are the operands of those that exist.
pub fn evaluate(op: TileOp, size: usize, threads: &[&Data]) -> impl Iterator<Item = Datum> {
    let of_each = |operand: usize| (0..size).map(move |row| &threads.get(row).unwrap_or(&threads[0])[operand]);
    let vector = |operand| of_each(operand).map(Datum::number).collect::<Vec<_>>();
    let matrix = |operand| of_each(operand).map(|row| (0..size).map(|at| row.lane(at).number()).collect()).collect();
    let result = match op {
        TileOp::SubOuter => sub_outer(matrix(0), &vector(1), &vector(2)),
        TileOp::Cholesky(_) => cholesky(matrix(0), &vector(1)),
        TileOp::Solve(_) => solve(&matrix(0), matrix(1)),
        TileOp::FromRows | TileOp::Entry(_) => unreachable!("they need no other thread"),
    };
    result.into_iter().map(|row| Datum::from_lanes(row.into_iter().map(Datum::Number)))
}

fn less_products(total: Const, factors: &[Const], others: &[Const]) -> Const {
    factors.iter().zip(others).fold(total, |total, (&a, &b)| Sub.evaluate(&[total, Mul.evaluate(&[a, b])]))
}

fn sub_outer(mut tile: Matrix, a: &[Const], b: &[Const]) -> Matrix {
    for (row, &a) in tile.iter_mut().zip(a) {
        row.iter_mut().zip(b).for_each(|(entry, &b)| *entry = less_products(*entry, &[a], &[b]));
    }
    tile
}

fn cholesky(mut tile: Matrix, least: &[Const]) -> Matrix {
    for (row, &least) in least.iter().enumerate() {
        for column in 0..=row {
            let rest = less_products(tile[row][column], &tile[row][..column], &tile[column]);
            tile[row][column] = match column == row {
                true => Sqrt.evaluate(&[Max.evaluate(&[rest, least])]),
                false => Div.evaluate(&[rest, tile[column][column]]),
            };
        }
    }
    tile
}

fn solve(triangle: &Matrix, mut tile: Matrix) -> Matrix {
    for row in &mut tile {
        for (column, theirs) in triangle.iter().enumerate() {
            row[column] = Div.evaluate(&[less_products(row[column], &row[..column], theirs), theirs[column]]);
        }
    }
    tile
}
