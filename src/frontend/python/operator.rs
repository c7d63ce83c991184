//! Sends each operator to arithmetic, to a container or to a class's special method.

use std::cmp::Ordering;
use std::rc::Rc;

use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::TESTED_EXTENT;
use crate::frontend::value::Value;
use crate::ir::ScalarOp;

impl Interpreter<'_> {
    /// The truth of a value that must be known now.
    pub fn truth(&mut self, value: &Value) -> Result<bool> {
        match self.unless_overridden(value, "__bool__") {
            Value::None => Ok(false),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(value.as_float() != Some(0.0)),
            Value::Str(text) => Ok(!text.is_empty()),
            Value::Tuple(_) | Value::List(_) | Value::Dict(_) => Ok(self.length(value)?.as_int() != Some(0)),
            Value::Matrix(_) => self.ambiguous_condition(value),
            &Value::Formula(it) if self.frame.module.is_stdlib => self.set_at_load("not-static", it, "this argument"),
            &Value::Formula(it) => self.set_at_load(TESTED_EXTENT, it, "this test"),
            Value::Number(_) if self.frame.module.is_stdlib || self.stage.is_static => self.not_static("this argument"),
            Value::Number(_) => self.fail_with(
                "not-static",
                "this test is made while compiling, but its value is not known until the kernel runs",
                "only an `if` or a `while` in a kernel or a `@qd.func` can test a run-time value",
            ),
            _ => {
                let verdict = match self.call_special(value, "__bool__", [].into())? {
                    None => self.call_special(value, "__len__", [].into())?,
                    verdict => verdict,
                };
                verdict.map_or(Ok(true), |verdict| self.nested(|this| this.truth(&verdict)))
            }
        }
    }

    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> Result<Value> {
        let (scalar_op, special) = match op {
            UnaryOp::Not if operand.is_run_time() || matches!(operand, Value::Matrix(_)) => {
                return self.logical_not(operand);
            }
            UnaryOp::Not => return self.truth(&operand).map(|truth| Value::Bool(!truth)),
            UnaryOp::UAdd => (None, "__pos__"),
            UnaryOp::USub => (Some(ScalarOp::Neg), "__neg__"),
            UnaryOp::Invert => (Some(ScalarOp::Not), "__invert__"),
        };
        let operand = self.unless_overridden(&operand, special).clone();
        if operand.is_numeric() && !is_instance(&operand) {
            return scalar_op.map_or(Ok(operand.clone()), |op| self.apply(op, &[operand]));
        }
        match self.call_special(&operand, special, [].into())? {
            Some(result) => Ok(result),
            None => self.fail("type", format!("`{op}` cannot take {}", operand.describe())),
        }
    }

    pub fn binary(&mut self, op: Operator, left: Value, right: Value) -> Result<Value> {
        let has_instance = is_instance(&left) || is_instance(&right);
        if has_instance && let Some(result) = self.overloaded(&left, &right, op.dunder(), op.reflected_dunder())? {
            return Ok(result);
        }
        let (left, right) = (left.plain().clone(), right.plain().clone());
        if self.is_arithmetic(&left, &right) {
            match scalar_op(op) {
                Some(ScalarOp::Div) => return self.divide(left, right),
                Some(op) => return self.apply(op, &[left, right]),
                None => {}
            }
        }
        match (op, &left, &right) {
            (Operator::Add, Value::Str(a), Value::Str(b)) => {
                self.spend_on_text(a.len() + b.len())?;
                return Ok(Value::str(format!("{a}{b}")));
            }
            (Operator::Add, Value::Tuple(_), Value::Tuple(_)) | (Operator::Add, Value::List(_), Value::List(_)) => {
                let items = [self.items(&left)?, self.items(&right)?].concat();
                return self.sequence_like(&left, items);
            }
            (Operator::Mult, sequence @ (Value::Tuple(_) | Value::List(_) | Value::Str(_)), times)
            | (Operator::Mult, times, sequence @ (Value::Tuple(_) | Value::List(_) | Value::Str(_)))
                if times.as_int().is_some() || (times.is_scalar() && times.is_run_time()) =>
            {
                let times = self.known_int(times, "the number of repetitions")?;
                let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
                if let Value::Str(text) = sequence {
                    return self
                        .spend_on_text(times.saturating_mul(text.len()))
                        .map(|()| Value::str(text.repeat(times)));
                }
                let items = self.items(sequence)?;
                let length = times.saturating_mul(items.len());
                self.spend(length)?;
                return self.sequence_like(sequence, items.into_iter().cycle().take(length).collect());
            }
            _ if has_instance => return self.bad_operands(op.as_str(), &left, &right),
            _ => {}
        }
        match self.overloaded(&left, &right, op.dunder(), op.reflected_dunder())? {
            Some(result) => Ok(result),
            None => self.bad_operands(op.as_str(), &left, &right),
        }
    }

    /// Python's `left op= right`.
    pub fn binary_in_place(&mut self, op: Operator, left: Value, right: Value) -> Result<Value> {
        if (is_instance(&left) || !left.is_numeric())
            && let Some(result) = self.call_special(&left, op.in_place_dunder(), [right.clone()].into())?
        {
            return Ok(result);
        }
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: CmpOp, left: Value, right: Value) -> Result<Value> {
        for operand in [&left, &right] {
            if let Value::Str(text) = operand.plain() {
                self.spend_on_scan(text)?;
            }
        }
        let (scalar_op, special, reflected) = match op {
            CmpOp::Is | CmpOp::IsNot | CmpOp::In | CmpOp::NotIn
                if self.stage.is_routine()
                    && let Some(verdict) = self.routine_relation(op, &left, &right)? =>
            {
                return if matches!(op, CmpOp::Is | CmpOp::In) { Ok(verdict) } else { self.logical_not(verdict) };
            }
            CmpOp::Eq | CmpOp::NotEq if let (Value::Array(_), Value::Array(_)) = (&left, &right) => {
                return self.compare(if op == CmpOp::Eq { CmpOp::Is } else { CmpOp::IsNot }, left, right);
            }
            CmpOp::Is | CmpOp::IsNot
                if let (Value::Array(a), Value::Array(b)) = (&left, &right)
                    && a.is_field
                    && !(left.is(&right) || a.belongs_to_module() && b.belongs_to_module()) =>
            {
                return self.not_static("a field that is compared");
            }
            CmpOp::Is | CmpOp::IsNot
                if let (open @ Value::Formula(_), other) | (other, open @ Value::Formula(_)) = (&left, &right)
                    && other.is_scalar()
                    && !open.is(other) =>
            {
                return self.not_known(open, "an operand of `is`");
            }
            CmpOp::Is | CmpOp::IsNot => return Ok(Value::Bool(left.is(&right) == (op == CmpOp::Is))),
            CmpOp::In | CmpOp::NotIn => return Ok(Value::Bool(self.contains(&right, &left)? == (op == CmpOp::In))),
            CmpOp::Gt => return self.compare(CmpOp::Lt, right, left),
            CmpOp::GtE => return self.compare(CmpOp::LtE, right, left),
            CmpOp::Eq => (ScalarOp::Eq, "__eq__", "__eq__"),
            CmpOp::NotEq => (ScalarOp::Ne, "__ne__", "__ne__"),
            CmpOp::Lt => (ScalarOp::Lt, "__lt__", "__gt__"),
            CmpOp::LtE => (ScalarOp::Le, "__le__", "__ge__"),
        };
        if is_instance(&left) || is_instance(&right) {
            if let Some(result) = self.overloaded(&left, &right, special, reflected)? {
                return Ok(result);
            }
            if op == CmpOp::NotEq
                && let Some(equal) = self.overloaded(&left, &right, "__eq__", "__eq__")?
            {
                return self.unary(UnaryOp::Not, equal);
            }
        }
        let (left, right) = (left.plain().clone(), right.plain().clone());
        if self.is_arithmetic(&left, &right) {
            return self.apply(scalar_op, &[left, right]);
        }
        Ok(Value::Bool(match op {
            CmpOp::Eq => self.are_alike(&left, &right)?,
            CmpOp::NotEq => !self.are_alike(&left, &right)?,
            _ => match self.order(&left, &right)? {
                Ordering::Equal => op == CmpOp::LtE,
                order => order.is_lt(),
            },
        }))
    }

    fn equals(&mut self, left: &Value, right: &Value) -> Result<bool> {
        match [left, right].map(|item| self.formula_behind(item)) {
            // So that a routine can compare shapes, as a kernel can.
            [Some(a), Some(b)] if a == b && !a.kind.is_float() => Ok(true),
            _ => self.holds(CmpOp::Eq, left, right),
        }
    }

    fn holds(&mut self, op: CmpOp, left: &Value, right: &Value) -> Result<bool> {
        self.nested(|this| match this.compare(op, left.clone(), right.clone())? {
            Value::Number(_) => this.not_static("an item that is searched for or compared in a container"),
            verdict => this.truth(&verdict),
        })
    }

    /// Equality between values that define none of their own.
    fn are_alike(&mut self, left: &Value, right: &Value) -> Result<bool> {
        match (left, right) {
            (Value::Tuple(_), Value::Tuple(_)) | (Value::List(_), Value::List(_)) => {
                Ok(self.length(left)?.is(&self.length(right)?) && self.first_difference(left, right)?.is_none())
            }
            (Value::Dict(_), Value::Dict(other)) => {
                for (key, item) in self.pairs(left)? {
                    match self.key(&key).map(|key| other.entries.borrow().get(&key).cloned())? {
                        Some((_, counterpart)) if self.equals(&item, &counterpart)? => {}
                        _ => return Ok(false),
                    }
                }
                Ok(self.length(left)?.is(&self.length(right)?))
            }
            (Value::Method(a), Value::Method(b)) => {
                Ok(Rc::ptr_eq(&a.function, &b.function) && a.receiver.is(&b.receiver))
            }
            (poison @ Value::Poison(_), _) | (_, poison @ Value::Poison(_)) => self.expected("a value", poison),
            _ => Ok(left.is(right)),
        }
    }

    fn order(&mut self, left: &Value, right: &Value) -> Result<Ordering> {
        match (left, right) {
            (Value::Str(a), Value::Str(b)) => Ok(a.cmp(b)),
            (Value::Tuple(_), Value::Tuple(_)) | (Value::List(_), Value::List(_)) => {
                Ok(match self.first_difference(left, right)? {
                    Some((a, b)) if self.holds(CmpOp::Lt, &a, &b)? => Ordering::Less,
                    Some(_) => Ordering::Greater,
                    None => self.length(left)?.as_int().cmp(&self.length(right)?.as_int()),
                })
            }
            _ => self.fail("type", format!("{} and {} have no order", left.describe(), right.describe())),
        }
    }

    fn first_difference(&mut self, left: &Value, right: &Value) -> Result<Option<(Value, Value)>> {
        for (a, b) in self.iterate(left)?.into_iter().zip(self.iterate(right)?) {
            if !self.equals(&a, &b)? {
                return Ok(Some((a, b)));
            }
        }
        Ok(None)
    }

    fn contains(&mut self, container: &Value, item: &Value) -> Result<bool> {
        match (self.unless_overridden(container, "__contains__"), item.plain()) {
            (Value::Dict(dict), _) => return self.key(item).map(|key| dict.entries.borrow().contains_key(&key)),
            (Value::Str(text), Value::Str(part)) => return Ok(text.contains(&**part)),
            _ => {}
        }
        if let Some(verdict) = self.call_special(container, "__contains__", [item.clone()].into())? {
            return self.truth(&verdict);
        }
        for candidate in self.iterate(container)? {
            if self.equals(item, &candidate)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Asks the class of `left`, and then that of `right`.
    fn overloaded(&mut self, left: &Value, right: &Value, special: &str, reflected: &str) -> Result<Option<Value>> {
        let declined = self.stdlib("builtins", "NotImplemented")?;
        for (receiver, name, other) in [(left, special, right), (right, reflected, left)] {
            match self.call_special(receiver, name, [other.clone()].into())? {
                Some(result) if !result.is(&declined) => return Ok(Some(result)),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Beside a vector, or a kernel's run-time number, a list or a tuple counts as a vector.
    fn is_arithmetic(&self, left: &Value, right: &Value) -> bool {
        let lifts =
            |it: &Value| matches!((it, self.stage.is_routine()), (Value::Matrix(_), _) | (Value::Number(_), false));
        (left.is_numeric() && right.is_numeric())
            || (lifts(left) && right.is_sequence())
            || (lifts(right) && left.is_sequence())
    }

    fn bad_operands<T>(&self, symbol: &str, left: &Value, right: &Value) -> Result<T> {
        self.fail("type", format!("`{symbol}` cannot take {} and {}", left.describe(), right.describe()))
    }
}

/// The op behind an arithmetic operator. `/` first makes its operands real.
pub fn scalar_op(op: Operator) -> Option<ScalarOp> {
    Some(match op {
        Operator::Add => ScalarOp::Add,
        Operator::Sub => ScalarOp::Sub,
        Operator::Mult => ScalarOp::Mul,
        Operator::Div => ScalarOp::Div,
        Operator::FloorDiv => ScalarOp::FloorDiv,
        Operator::Mod => ScalarOp::FloorMod,
        Operator::Pow => ScalarOp::Pow,
        Operator::LShift => ScalarOp::Shl,
        Operator::RShift => ScalarOp::Shr,
        Operator::BitAnd => ScalarOp::And,
        Operator::BitOr => ScalarOp::Or,
        Operator::BitXor => ScalarOp::Xor,
        Operator::MatMult => return None,
    })
}

fn is_instance(value: &Value) -> bool {
    matches!(value, Value::Instance(_))
}
