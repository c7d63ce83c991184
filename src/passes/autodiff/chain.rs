//! The chain rule for pure ops. Both modes apply the same linear map, one forwards and one transposed.
//!
//! Invariant: a derivative of zero gives zero, whatever it is multiplied by. So an infinity or a NaN on a path that is
//! not taken stays out of the result, however the optimiser has turned branches into selections.

use crate::ir::{Builder, Const, Inst, Op, ScalarOp, Term, Type, Value, Values};

/// A derivative to which nothing has been added. Adding to it folds away.
pub fn nothing(b: &mut Builder, ty: Type) -> Value {
    b.constant(Const::float(ty.scalar(), -0.0))
}

/// The values of `inst` that its derivatives by the operands that are `wanted` are made of.
pub fn reads(inst: &Inst, wanted: impl Fn(Value) -> bool) -> Values {
    match inst.op {
        Op::Select => inst.operands[..1].into(),
        Op::Scalar(op) => {
            let partials = op.partials().into_iter().zip(&inst.operands).filter(|&(_, &operand)| wanted(operand));
            let variables = [&inst.operands[..], &inst.results].concat();
            partials.flat_map(|(partial, _)| partial.variables()).map(|position| variables[position]).collect()
        }
        _ => Values::new(),
    }
}

/// Adds to `total` the product of `slope` and the derivative of `op` by its operand at `position`. `variables` are the
/// operands and the result.
pub fn add_product(b: &mut Builder, total: Value, slope: Value, op: Op, position: usize, variables: &[Value]) -> Value {
    match (op, position) {
        (Op::Scalar(op), _) => add_term(b, total, slope, &op.partials()[position], variables),
        (Op::Surrogate, 0) => total,
        (Op::Select, _) => {
            let sum = b.scalar(ScalarOp::Add, &[total, slope]);
            if position == 1 { b.select(variables[0], sum, total) } else { b.select(variables[0], total, sum) }
        }
        _ => {
            let slope = b.cast(slope, b.ty(total).scalar());
            b.scalar(ScalarOp::Add, &[total, slope])
        }
    }
}

fn add_term(b: &mut Builder, total: Value, slope: Value, partial: &Term, variables: &[Value]) -> Value {
    match partial {
        Term::Number(0.0) => total,
        Term::Number(-1.0) => {
            let opposite = b.scalar(ScalarOp::Neg, &[slope]);
            b.scalar(ScalarOp::Add, &[total, opposite])
        }
        Term::Choose(parts) => {
            let condition = parts[0].emit(b, variables);
            let [then, otherwise] = [1, 2].map(|arm| add_term(b, total, slope, &parts[arm], variables));
            b.select(condition, then, otherwise)
        }
        _ => {
            let factor = partial.emit(b, variables);
            let product = b.scalar(ScalarOp::Mul, &[slope, factor]);
            let sum = b.scalar(ScalarOp::Add, &[total, product]);
            if b.as_const(factor).is_some_and(|factor| factor.as_float().is_finite()) {
                return sum;
            }
            let is_zero = b.scalar_with(ScalarOp::Eq, slope, 0);
            b.select(is_zero, total, sum)
        }
    }
}
