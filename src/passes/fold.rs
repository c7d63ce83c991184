//! Folds constants, and applies identities to pure ops.
//!
//! Invariant: every rule is exact, for NaN, infinities and signed zeros too. Those that round are in `relax`.

use itertools::Itertools;
use smallvec::SmallVec;

use crate::ir::{Builder, Const, Op, Scalar, ScalarOp, TileOp, Type, Value};

/// A simpler value equal to `op` on `operands`, where a commutative op has any constant on the right.
pub fn fold(b: &mut Builder, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    if let Some(constants) = operands.iter().map(|&operand| b.as_const(operand)).collect::<Option<SmallVec<[_; 3]>>>()
        && !constants.is_empty()
        && let Some(result) = op.evaluate(&constants, ty.scalar())
    {
        return Some(b.repeated(result, ty.lanes()));
    }
    match (op, operands) {
        (Op::Select, &[condition, if_true, if_false]) => select(b, condition, if_true, if_false),
        (Op::Cast, &[value]) => cast(b, value, ty.scalar()),
        (Op::Bitcast, &[value]) if let Some((Op::Bitcast, &[original])) = b.definition(value) => {
            Some(b.bitcast(original, ty.scalar()))
        }
        (Op::Extent(axis), &[buffer]) if let Some((Op::View, [_, extents @ ..])) = b.definition(buffer) => {
            Some(extents[usize::from(axis)])
        }
        (Op::Tile(TileOp::Entry(column)), &[tile]) => match b.definition(tile)? {
            (Op::Tile(TileOp::FromRows), row) => Some(row[usize::from(column)]),
            _ => None,
        },
        (Op::Tile(TileOp::FromRows), row) => {
            let tiles = row.iter().zip(0..).map(|(&entry, at)| operand_of(b, Op::Tile(TileOp::Entry(at)), entry));
            tiles.dedup().exactly_one().ok()?.filter(|&tile| b.ty(tile) == ty)
        }
        (Op::Scalar(ScalarOp::Neg | ScalarOp::Not), &[value]) => operand_of(b, op, value),
        (Op::Scalar(op), &[x, y]) if let Some(known) = b.as_const(y) => with_constant(b, op, x, known),
        (Op::Scalar(op), &[x, y]) if x == y => with_itself(b, op, x),
        _ => None,
    }
}

/// `base` to a positive power, by squaring.
pub fn power(b: &mut Builder, base: Value, exponent: u64) -> Value {
    (0..exponent.ilog2()).rev().fold(base, |power, bit| {
        let square = b.scalar(ScalarOp::Mul, &[power, power]);
        if exponent >> bit & 1 == 1 { b.scalar(ScalarOp::Mul, &[square, base]) } else { square }
    })
}

/// What the unary `op` was applied to, if that is how `value` came about.
fn operand_of(b: &Builder, op: Op, value: Value) -> Option<Value> {
    b.definition(value).filter(|&(defining, _)| defining == op).map(|(_, operands)| operands[0])
}

fn select(b: &mut Builder, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
    if let Some(known) = b.as_const(condition) {
        return Some(if known.is_true() { if_true } else { if_false });
    }
    if if_true == if_false {
        return Some(if_true);
    }
    if let Some(opposite) = operand_of(b, Op::Scalar(ScalarOp::Not), condition) {
        return Some(b.select(opposite, if_false, if_true));
    }
    if b.ty(if_true).scalar() != Scalar::U1 {
        return None;
    }
    let truth = |value| b.as_const(value).map(Const::is_true);
    let (op, is_negated, other) = match (truth(if_true), truth(if_false)) {
        (Some(true), Some(false)) => return Some(condition),
        (Some(true), _) => (ScalarOp::Or, false, if_false),
        (Some(false), _) => (ScalarOp::And, true, if_false),
        (_, Some(false)) => (ScalarOp::And, false, if_true),
        (_, Some(true)) => (ScalarOp::Or, true, if_true),
        (None, None) => return None,
    };
    let condition = if is_negated { b.scalar(ScalarOp::Not, &[condition]) } else { condition };
    Some(b.scalar(op, &[condition, other]))
}

/// Skips an intermediate integer type that holds every value of the original one.
fn cast(b: &mut Builder, value: Value, to: Scalar) -> Option<Value> {
    let through = b.ty(value).scalar();
    if through == to {
        return Some(value);
    }
    let original = operand_of(b, Op::Cast, value)?;
    let from = b.ty(original).scalar();
    let ((low, high), (through_low, through_high)) = (Const::int_range(from), Const::int_range(through));
    let is_lossless = !from.is_float() && !through.is_float() && through_low <= low && high <= through_high;
    is_lossless.then(|| b.cast(original, to))
}

fn with_itself(b: &mut Builder, op: ScalarOp, x: Value) -> Option<Value> {
    let ty = b.ty(x);
    match op {
        ScalarOp::And | ScalarOp::Or | ScalarOp::Min | ScalarOp::Max => Some(x),
        _ if ty.scalar().is_float() => None,
        ScalarOp::Sub | ScalarOp::Xor | ScalarOp::Ne | ScalarOp::Lt => {
            Some(b.number(ty.with_scalar(op.result(ty.scalar())), 0))
        }
        ScalarOp::Eq | ScalarOp::Le => Some(b.number(ty.with_scalar(Scalar::U1), 1)),
        _ => None,
    }
}

fn with_constant(b: &mut Builder, op: ScalarOp, x: Value, y: Const) -> Option<Value> {
    if op.identity(y.scalar()) == Some(y) {
        Some(x)
    } else if y.scalar().is_float() {
        float_with_constant(b, op, x, y)
    } else {
        int_with_constant(b, op, x, y)
    }
}

fn float_with_constant(b: &mut Builder, op: ScalarOp, x: Value, y: Const) -> Option<Value> {
    let (ty, value) = (b.ty(x), y.as_float());
    match op {
        ScalarOp::Pow if value == 0.0 => Some(b.number(ty, 1)),
        ScalarOp::Pow if value == 1.0 || value == 2.0 => Some(power(b, x, value as u64)),
        ScalarOp::Div if has_exact_reciprocal(y) => {
            let reciprocal = b.repeated(Const::float(y.scalar(), 1.0 / value), ty.lanes());
            Some(b.scalar(ScalarOp::Mul, &[x, reciprocal]))
        }
        _ => None,
    }
}

/// Only a power of two has, and only one of moderate size: a GPU may flush a subnormal to zero.
fn has_exact_reciprocal(float: Const) -> bool {
    let (fraction, exponent) = libm::frexp(float.as_float());
    fraction.abs() == 0.5 && exponent.abs() < if float.scalar() == Scalar::F16 { 14 } else { 100 }
}

fn int_with_constant(b: &mut Builder, op: ScalarOp, x: Value, y: Const) -> Option<Value> {
    use ScalarOp::*;

    let (ty, value) = (b.ty(x), y.as_int());
    let is_power_of_two = value > 0 && value.count_ones() == 1;
    Some(match op {
        Sub | Shl | Shr if value == 0 => x,
        Div | FloorDiv if value == 1 => x,
        Mul | And if value == 0 => b.number(ty, 0),
        Or if y == Const::int(y.scalar(), -1) => b.repeated(y, ty.lanes()),
        Sub => b.scalar_with(Add, x, -value),
        FloorDiv if is_power_of_two => b.scalar_with(Shr, x, value.ilog2().into()),
        FloorMod if is_power_of_two => b.scalar_with(And, x, value - 1),
        Pow if value == 0 => b.number(ty, 1),
        Pow if value > 0 => power(b, x, value as u64),
        Ne if value == 0 => operand_of(b, Op::Cast, x).filter(|&truth| b.ty(truth).scalar() == Scalar::U1)?,
        _ if op.identity(y.scalar()).is_some() => {
            let (Op::Scalar(inner), &[x, first]) = b.definition(x)? else { return None };
            let first = b.as_const(first).filter(|_| inner == op)?;
            b.scalar_with(op, x, op.evaluate(&[first, y]).as_int())
        }
        _ => return None,
    })
}
