//! Python's arithmetic on a routine's numbers.
//!
//! Invariant: a number is a `u1`, an `i64`, an `f64`, or a `u64` that nothing has been computed from. Where Python would
//! raise, or would need more than 64 bits, the call fails.

use qdc_bundle::Operation;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::{Text, promote};
use crate::frontend::value::Value;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{self, Const, Op, Scalar, Type, Values};

const INT: Scalar = Scalar::I64;
const FLOAT: Scalar = Scalar::F64;
/// A result that has wrapped is a multiple of 2^64 from its estimate, and any other is far closer.
const WRAP_DISTANCE: f64 = (1u64 << 62) as f64;

impl Interpreter<'_> {
    /// `op` on scalars, of which some are run-time numbers.
    pub fn routine_arithmetic(&mut self, op: ScalarOp, operands: &[Value]) -> Result<Value> {
        let common = operands.iter().try_fold(Scalar::U1, |all, it| self.scalar_of(it).map(|own| promote(all, own)))?;
        let is_reciprocal = op == Pow && operands[1].as_int().is_some_and(|exponent| exponent < 0);
        let scalar = match common {
            _ if op == MulAdd => return self.unsupported("`mul_add` in a routine"),
            Scalar::U1 if op.compares() || matches!(op, And | Or | Xor) => common,
            FLOAT if !op.accepts(FLOAT) => return self.needs_integers(op, "float"),
            _ if common == FLOAT || is_reciprocal || !op.accepts(INT) => FLOAT,
            _ => INT,
        };
        let mut x = Values::new();
        operands.iter().try_for_each(|operand| self.narrowed(operand, scalar).map(|own| x.extend(own)))?;
        match (op, scalar) {
            (Div | Rem | FloorDiv | FloorMod, _) => self.require_of(x[1], Ne, "ZeroDivisionError: division by zero")?,
            (Shl | Shr, _) => self.require_of(x[1], Le, "ValueError: negative shift count")?,
            (Pow, INT) => {
                self.require_of(x[1], Le, "ValueError: an integer has no negative power: write its base as a float")?
            }
            _ => {}
        }
        if let Shl | Shr = op {
            x[1] = self.b().scalar_with(Min, x[1], if op == Shl { 64 } else { 63 });
        }
        let result = self.b().scalar(op, &x);
        match (op, scalar) {
            (Neg | Abs | Add | Sub | Mul | Div | FloorDiv | Pow | Shl, INT) => self.require_no_wrap(op, &x, result)?,
            (Pow, FLOAT) => self.require_finite(&x, result, "this power")?,
            _ => {}
        }
        Ok(Value::Number(self.number(result)))
    }

    /// Requires that zero stand in `relation` to `number`.
    fn require_of(&mut self, number: ir::Value, relation: ScalarOp, message: &str) -> Result<()> {
        let b = self.b();
        let zero = b.number(b.ty(number), 0);
        let holds = b.scalar(relation, &[zero, number]);
        self.require(holds, |_| Ok(message.into()))
    }

    fn require_no_wrap(&mut self, op: ScalarOp, operands: &[ir::Value], result: ir::Value) -> Result<()> {
        let b = self.b();
        let mut reals: Values = operands.iter().map(|&operand| b.cast(operand, FLOAT)).collect();
        if op == Shl {
            let two = b.number(Type::of(FLOAT), 2);
            reals[1] = b.scalar(Pow, &[two, reals[1]]);
        }
        let pair = [b.scalar(if op == Shl { Mul } else { op }, &reals), b.cast(result, FLOAT)];
        let error = b.scalar(Sub, &pair);
        let fits = self.is_smaller(error, WRAP_DISTANCE);
        self.require(fits, |_| Ok("OverflowError: a routine's integers have 64 bits, and this needs more".into()))
    }

    fn is_smaller(&mut self, real: ir::Value, bound: f64) -> ir::Value {
        let b = self.b();
        let pair = [b.scalar(Abs, &[real]), b.constant(Const::float(FLOAT, bound))];
        b.scalar(Lt, &pair)
    }

    /// Python raises rather than make a NaN or an infinity from finite numbers.
    fn require_finite(&mut self, operands: &[ir::Value], result: ir::Value, subject: &str) -> Result<()> {
        let mut holds = self.is_smaller(result, f64::INFINITY);
        for &operand in operands {
            let (is_finite, b) = (self.is_smaller(operand, f64::INFINITY), self.b());
            let excuses = b.scalar(Not, &[is_finite]);
            holds = b.scalar(Or, &[holds, excuses]);
        }
        self.require(holds, |this| {
            let operands: Vec<_> = operands.iter().map(|&operand| Value::Number(this.number(operand))).collect();
            this.with_numbers(Text::from(&*format!("ValueError: {subject} has no finite value for ")), &operands)
        })
    }

    /// How the loader computes the function of Python's `math` that C calls `name`.
    pub fn math_operation(&self, name: &str, arguments: &[Value]) -> Result<Operation> {
        let operation = Operation::from_name(match name {
            "fabs" => "abs",
            "fmod" => "rem",
            name => name,
        });
        let Some(operation) = operation else {
            return self.unsupported(&format!("`math.{name}` of a run-time number"));
        };
        let arity = if matches!(name, "atan2" | "copysign" | "fmod" | "hypot" | "pow") { 2 } else { 1 };
        if arguments.len() != arity || !arguments.iter().all(Value::is_scalar) {
            return self.fail("arguments", format!("`{name}` cannot take these arguments"));
        }
        Ok(operation)
    }

    pub fn routine_math(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        let operation = self.math_operation(name, arguments)?;
        let mut x = Values::new();
        arguments.iter().try_for_each(|argument| self.narrowed(argument, FLOAT).map(|own| x.extend(own)))?;
        let result = self.b().value(Op::Host(operation), &[x[0], x[x.len() - 1]], Type::of(FLOAT));
        self.require_finite(&x, result, &format!("`math.{name}`"))?;
        Ok(Value::Number(self.number(result)))
    }

    /// Python's `int`, `float` or `bool` of a number, as `scalar` says.
    pub fn routine_convert(&mut self, number: &Value, scalar: Scalar) -> Result<Value> {
        let converted = self.narrowed(number, scalar)?;
        Ok(self.numbers(number.shape(), &converted))
    }

    /// The entries of `value` as operands of type `scalar`. A real is truncated, and what does not fit is an error.
    pub fn narrowed(&mut self, value: &Value, scalar: Scalar) -> Result<Values> {
        value.entries().iter().map(|entry| self.narrowed_scalar(entry, scalar)).collect()
    }

    fn narrowed_scalar(&mut self, value: &Value, scalar: Scalar) -> Result<ir::Value> {
        let (value, is_integer) = (&self.read(value.clone())?, !scalar.is_float() && scalar != Scalar::U1);
        let &Value::Number(number) = value else {
            let value = if let (&Value::Float(real), true) = (value, is_integer) {
                self.truncate(real)?
            } else {
                value.clone()
            };
            let constant = self.literal(&value, scalar)?;
            if let Some(int) = value.as_int().filter(|&int| is_integer && int != constant.as_int()) {
                return self.fail("literal", format!("{int} does not fit in `{scalar}`"));
            }
            self.current_region()?;
            return Ok(self.b().constant(constant));
        };
        let overflow = |this: &mut Self| {
            Ok(this.with_number("OverflowError: ".into(), value, None)?.then(&format!(" does not fit in `{scalar}`")))
        };
        let mut exact = self.operand(value)?.value;
        if is_integer && number.scalar == FLOAT {
            let fits = self.is_smaller(exact, 2.0 * WRAP_DISTANCE);
            self.require(fits, overflow)?;
            exact = self.b().cast(exact, INT);
        }
        let cast = self.b().cast(exact, scalar);
        if is_integer && cast != exact && number.scalar != Scalar::U1 {
            let fits = self.survives(exact, cast);
            self.require(fits, overflow)?;
        }
        Ok(cast)
    }

    /// `value`, which must be an integer in the role of `what`, as a Python `int`.
    pub(super) fn integer(&mut self, value: &Value, what: &str) -> Result<Value> {
        match value {
            Value::Number(number) if !number.scalar.is_float() => self.routine_convert(value, INT),
            _ => value
                .as_int()
                .map_or_else(|| self.expected(&format!("an integer as {what}"), value), |int| Ok(Value::Int(int))),
        }
    }

    /// Fails with `exception` unless `holds`: now if that is known, and otherwise when the routine runs.
    pub fn demand(&mut self, holds: &Value, exception: &str, message: &Value) -> Result<()> {
        match holds {
            Value::Number(_) => {
                let holds = self.condition(holds)?;
                self.require(holds, |this| this.with_string(Text::from(exception).then(": "), message))
            }
            _ if self.truth(holds)? => Ok(()),
            _ => self.text(message).and_then(|message| self.fail("value", message)),
        }
    }
}
