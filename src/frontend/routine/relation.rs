//! `is` and `in`, where a run-time test may have chosen an operand.

use ruff_python_ast::CmpOp;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::RegionId;
use crate::frontend::value::Value;
use crate::ir::{Const, Scalar, ScalarOp};

impl Interpreter<'_> {
    /// The run-time truth of `is` or `in`, whether or not `op` negates it. Gives nothing if it is known now.
    pub fn routine_relation(&mut self, op: CmpOp, left: &Value, right: &Value) -> Result<Option<Value>> {
        match (op, left) {
            (CmpOp::Is | CmpOp::IsNot, _) => self.identity(left, right),
            (_, Value::Number(_)) if right.is_sequence() => {
                let never = self.b().constant(Const::bool(false));
                let never = Value::Number(self.number(never));
                let is_found = self.iterate(right)?.into_iter().try_fold(never, |is_found, item| {
                    let is_equal = self.compare(CmpOp::Eq, left.clone(), item)?;
                    self.apply(ScalarOp::Or, &[is_found, is_equal])
                });
                is_found.map(Some)
            }
            _ => Ok(None),
        }
    }

    fn identity(&mut self, left: &Value, right: &Value) -> Result<Option<Value>> {
        match (left, right) {
            _ if left.is(right) => Ok(None),
            (Value::Number(number), Value::Bool(_)) | (Value::Bool(_), Value::Number(number))
                if number.scalar == Scalar::U1 =>
            {
                self.apply(ScalarOp::Eq, &[left.clone(), right.clone()]).map(Some)
            }
            (Value::Number(_), other) | (other, Value::Number(_)) if other.is_scalar() => {
                self.not_static("a number that `is` compares")
            }
            (Value::Array(a), Value::Array(b)) if [a, b].iter().any(|array| !array.belongs_to_module()) => {
                let buffers = [self.buffer(a)?, self.buffer(b)?];
                let addresses = buffers.map(|buffer| self.address(buffer));
                let is_same = self.b().scalar(ScalarOp::Eq, &addresses);
                let is_same = Value::Number(self.number(is_same));
                // A view may start where its array does.
                let mut extents = self.array_shape(a)?.into_iter().zip(self.array_shape(b)?);
                let is_same = extents.try_fold(is_same, |is_same, (a, b)| {
                    self.apply(ScalarOp::Eq, &[a, b])
                        .and_then(|is_alike| self.apply(ScalarOp::And, &[is_same, is_alike]))
                });
                is_same.map(Some)
            }
            _ => match left.parts().zip(right.parts()) {
                Some(((a, _, a_born), (b, _, b_born)))
                    if a == b && [a_born, b_born].contains(&Some(RegionId::NOWHERE)) =>
                {
                    self.not_static("an object that `is` compares")
                }
                _ => Ok(None),
            },
        }
    }
}
