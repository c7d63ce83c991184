//! Arithmetic, entry by entry, on scalars, vectors and matrices.
//!
//! Invariant: an op on known operands gives a known result, by Python's rules. With a formula among them it gives
//! a formula. Any other op is emitted, on operands that have been cast to one type.

use itertools::Itertools;
use smallvec::SmallVec;

use super::number::promote;
use super::{Number, Shape};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{Const, Scalar, ScalarOp, Values};

impl Interpreter<'_> {
    /// Runs `scalar` on the matching entries of the operands. A scalar matches every entry.
    pub fn broadcast(
        &mut self,
        operands: &[Value],
        mut scalar: impl FnMut(&mut Self, &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        if operands.iter().all(Value::is_scalar) {
            return scalar(self, operands);
        }
        let operands: Vec<_> = operands.iter().map(|operand| self.numeric(operand)).try_collect()?;
        let shape = self.common_shape(&operands)?;
        self.spend(shape.width())?;
        let entries = (0..shape.width()).map(|position| {
            let matching: SmallVec<[Value; 3]> =
                operands.iter().map(|operand| operand.entry(position).clone()).collect();
            scalar(self, &matching)
        });
        let entries = entries.try_collect()?;
        self.uniform(shape, entries)
    }

    pub fn common_shape(&self, operands: &[Value]) -> Result<Shape> {
        match operands.iter().map(Value::shape).filter(|&shape| shape != Shape::Scalar).all_equal_value() {
            Ok(shape) => Ok(shape),
            Err(None) => Ok(Shape::Scalar),
            Err(Some((a, b))) => self.fail("shape", format!("the shapes differ: {a} and {b}")),
        }
    }

    /// `op` on as many operands as it takes.
    pub fn apply(&mut self, op: ScalarOp, operands: &[Value]) -> Result<Value> {
        self.broadcast(operands, |this, scalars| this.apply_to_scalars(op, scalars))
    }

    /// Python's `/`, which gives a real even for integers.
    pub fn divide(&mut self, left: Value, right: Value) -> Result<Value> {
        self.broadcast(&[left, right], |this, scalars| {
            let dividend = match scalars {
                [known, divisor] if !known.is_emitted() && !divisor.is_emitted() => this.real(known)?,
                [dividend, divisor] if this.scalar_of(divisor)?.is_float() => dividend.clone(),
                _ => this.real(&scalars[0])?,
            };
            this.apply_to_scalars(ScalarOp::Div, &[dividend, scalars[1].clone()])
        })
    }

    fn real(&mut self, value: &Value) -> Result<Value> {
        match value.as_float() {
            Some(real) => Ok(Value::Float(real)),
            None if self.scalar_of(value)?.is_float() => Ok(value.clone()),
            None if let &Value::Formula(formula) = value => {
                self.convert_formula(formula, Scalar::F64).map(Value::Formula)
            }
            None => self.cast(value, self.scalar_of(&Value::Float(0.0))?),
        }
    }

    fn apply_to_scalars(&mut self, op: ScalarOp, operands: &[Value]) -> Result<Value> {
        use ScalarOp::*;

        if !operands.iter().any(Value::is_run_time) {
            return self.fold(op, operands);
        }
        if self.stage.is_routine() {
            return self.routine_arithmetic(op, operands);
        }
        if !operands.iter().any(Value::is_emitted)
            && let Some(formula) = self.defer(op, operands)?
        {
            return Ok(formula);
        }
        let numbers: SmallVec<[Number; 3]> = operands.iter().map(|operand| self.operand(operand)).try_collect()?;
        let (first, common) = (numbers[0].scalar, numbers.iter().map(|number| number.scalar).fold(Scalar::U1, promote));
        let (op, scalar) = match (op, common) {
            _ if common.is_float() && !op.accepts(common) => return self.needs_integers(op, common.name()),
            (Shl | Shr, _) if first != Scalar::U1 => (op, first),
            _ if op.accepts(common) => (op, common),
            (Min, _) => (And, common),
            (Max, _) => (Or, common),
            // Truth values count as 0 and 1, as they do in Python.
            _ if op.accepts(Scalar::I32) => (op, self.default_int()?),
            _ => (op, self.default_float()?),
        };
        let values: Values = numbers.iter().map(|number| self.b().cast(number.value, scalar)).collect();
        self.check_divisor(op, &values)?;
        let mut result = self.b().scalar(op, &values);
        if op == Pow && !scalar.is_float() && first != Scalar::U1 {
            result = self.b().cast(result, first);
        }
        Ok(Value::Number(self.number(result)))
    }

    pub fn needs_integers<T>(&self, op: ScalarOp, found: &str) -> Result<T> {
        let symbol = match op {
            ScalarOp::And => "&",
            ScalarOp::Or => "|",
            ScalarOp::Xor => "^",
            ScalarOp::Not => "~",
            ScalarOp::Shl => "<<",
            ScalarOp::Shr => ">>",
            _ => op.name(),
        };
        let help =
            "convert it with `qd.cast`, or take its bits with `qd.bit_cast`; `/` always gives a real, `//` does not";
        self.fail_with("type", format!("`{symbol}` works on integers, but an operand is of type `{found}`"), help)
    }

    /// `qd.cast`: in a kernel, a literal takes its default type first.
    pub fn cast(&mut self, value: &Value, to: Scalar) -> Result<Value> {
        self.broadcast(std::slice::from_ref(value), |this, scalars| {
            if !this.stage.is_emitting() && !scalars[0].is_emitted() {
                return this.convert(&scalars[0], to);
            }
            let cast = this.operand_as(&scalars[0], to)?;
            Ok(Value::Number(this.number(cast)))
        })
    }

    /// `qd.f64(value)`: a literal goes straight to the type.
    pub fn convert(&mut self, value: &Value, to: Scalar) -> Result<Value> {
        self.broadcast(std::slice::from_ref(value), |this, scalars| match &scalars[0] {
            number @ Value::Number(_) => this.cast(number, to),
            &Value::Formula(it) if this.stage.is_emitting() => this.emit_formula(it, to).map(Value::Number),
            &Value::Formula(it) => this.convert_formula(it, to).map(Value::Formula),
            known => this.literal(known, to).and_then(|constant| this.constant_value(constant)),
        })
    }

    pub fn bit_cast(&mut self, value: &Value, to: Scalar) -> Result<Value> {
        self.broadcast(std::slice::from_ref(value), |this, scalars| {
            if this.stage.is_routine() {
                return this
                    .fail("misplaced-call", "a routine's numbers are Python's, so only a kernel can take their bits");
            }
            let number = this.operand(&scalars[0])?;
            if number.scalar.bits() != to.bits() {
                return this.fail("type", format!("`{}` and `{to}` have different numbers of bits", number.scalar));
            }
            let cast = this.b().bitcast(number.value, to);
            Ok(Value::Number(this.number(cast)))
        })
    }

    /// `qd.select`, whose operands have all been evaluated.
    pub fn select(&mut self, operands: &[Value; 3]) -> Result<Value> {
        self.broadcast(operands, |this, scalars| {
            if !this.stage.is_emitting() && !scalars.iter().any(Value::is_run_time) {
                return Ok(scalars[if this.truth(&scalars[0])? { 1 } else { 2 }].clone());
            }
            let scalar = promote(this.scalar_of(&scalars[1])?, this.scalar_of(&scalars[2])?);
            let condition = this.condition(&scalars[0])?;
            let (if_true, if_false) = (this.operand_as(&scalars[1], scalar)?, this.operand_as(&scalars[2], scalar)?);
            let chosen = this.b().select(condition, if_true, if_false);
            Ok(Value::Number(this.number(chosen)))
        })
    }

    pub fn logical_not(&mut self, value: Value) -> Result<Value> {
        let truth = self.convert(&value, Scalar::U1)?;
        self.apply(ScalarOp::Xor, &[truth, Value::Bool(true)])
    }

    /// A run-time number in a kernel, and a Python number elsewhere.
    fn constant_value(&mut self, constant: Const) -> Result<Value> {
        Ok(match constant.scalar() {
            _ if self.stage.is_emitting() => Value::Number(self.constant(constant)?),
            Scalar::U1 => Value::Bool(constant.is_true()),
            scalar if scalar.is_float() => Value::Float(constant.as_float()),
            _ => Value::Int(constant.as_int()),
        })
    }
}
