//! Run-time choices: `if`, `and`, `or` and the conditional expression.
//!
//! Invariant: what Python would not evaluate has no effect, because it is emitted inside a branch.

use ruff_python_ast::{self as ast, BoolOp, Expr, Stmt};

use super::number::promote;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Flow;
use crate::frontend::value::Value;
use crate::ir::{self, Region, Scalar, Values};

impl Interpreter<'_> {
    /// The truth of `value` as a `u1`.
    pub fn condition(&mut self, value: &Value) -> Result<ir::Value> {
        match value {
            Value::Number(_) | Value::Formula(_) if self.stage.is_open() => self.operand_as(value, Scalar::U1),
            _ => self.truth(value).and_then(|truth| self.operand_as(&Value::Bool(truth), Scalar::U1)),
        }
    }

    pub fn eval_condition(&mut self, test: &'static Expr) -> Result<ir::Value> {
        let value = self.eval(test)?;
        self.at(test, |this| this.condition(&value))
    }

    pub fn ambiguous_condition<T>(&self, value: &Value) -> Result<T> {
        let help = "use its `any()` or `all()`, or choose entry by entry with `qd.select`";
        self.fail_with("type", format!("{} is neither true nor false", value.describe()), help)
    }

    /// Runs an `if`, or the `elif` or `else` that `test` and `body` belong to, with the clauses that follow it.
    pub fn kernel_if(
        &mut self,
        test: Option<&'static Expr>,
        body: &'static [Stmt],
        clauses: &'static [ast::ElifElseClause],
    ) -> Result<Flow> {
        let Some(test) = test else { return self.block(body) };
        let otherwise = |this: &mut Self| match clauses.split_first() {
            Some((next, rest)) => this.nested(|this| this.kernel_if(next.test.as_ref(), &next.body, rest)),
            None => Ok(Flow::Next),
        };
        let (value, is_static) = self.eval_marked(test)?;
        if is_static {
            return if self.at(test, |this| this.truth(&value))? { self.block(body) } else { otherwise(self) };
        }
        let known = (!value.is_run_time()).then(|| self.at(test, |this| this.truth(&value))).transpose()?;
        let condition = self.at(test, |this| this.condition(&known.map_or(value, Value::Bool)))?;
        let (then, then_flow) = self.clause(known == Some(false), |this| this.block(body))?;
        let (otherwise, otherwise_flow) = self.clause(known == Some(true), otherwise)?;
        self.b().if_else(condition, then, otherwise);
        Ok(if let Flow::Next = then_flow { otherwise_flow } else { then_flow })
    }

    /// Without `qd.static`, an arm is compiled even if a constant test rules it out.
    fn clause(&mut self, is_ruled_out: bool, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<(Region, Flow)> {
        let outer = self.stage.is_unreachable;
        self.stage.is_unreachable |= is_ruled_out;
        let emitted = self.region(&[], |this, _| body(this));
        self.stage.is_unreachable = outer;
        emitted
    }

    /// `first and rest()`, or `first or rest()`.
    pub fn short_circuit(
        &mut self,
        op: BoolOp,
        first: Value,
        rest: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        match (&first, op) {
            (Value::Matrix(_), BoolOp::And) => rest(self).and_then(|rest| self.select(&[first.clone(), rest, first])),
            (Value::Matrix(_), BoolOp::Or) => rest(self).and_then(|rest| self.select(&[first.clone(), first, rest])),
            (Value::Number(_) | Value::Formula(_), _) => {
                let (condition, decided) = (self.condition(&first)?, |_: &mut Self| Ok(first));
                match op {
                    BoolOp::And => self.choose(condition, rest, decided),
                    BoolOp::Or => self.choose(condition, decided, rest),
                }
            }
            _ if self.truth(&first)? == (op == BoolOp::And) => rest(self),
            _ => Ok(first),
        }
    }

    /// The value of one arm or the other, in the type and shape where the two meet.
    pub fn choose(
        &mut self,
        condition: ir::Value,
        then: impl FnOnce(&mut Self) -> Result<Value>,
        otherwise: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        if self.stage.is_routine() {
            return self.routine_choice(condition, then, otherwise);
        }
        let ((then, a), (otherwise, b)) = (self.arm(then)?, self.arm(otherwise)?);
        let scalar = promote(self.scalar_of(&a)?, self.scalar_of(&b)?);
        let shape = self.common_shape(&[a, b])?;
        let builder = self.b();
        let [then, otherwise] = [then, otherwise].map(|arm| {
            let yields = arm.yields.clone();
            builder.reopen(arm);
            let cast: Values = yields.iter().map(|&value| builder.cast(value, scalar)).collect();
            builder.close(&cast.iter().copied().cycle().take(shape.width()).collect::<Values>())
        });
        let results = builder.if_else(condition, then, otherwise);
        Ok(Value::shaped(shape, results.into_iter().map(|value| Value::Number(self.number(value))).collect()))
    }

    /// A region that yields the entries of a value, and that value.
    fn arm(&mut self, evaluate: impl FnOnce(&mut Self) -> Result<Value>) -> Result<(Region, Value)> {
        let (region, (value, yields)) = self.region(&[], |this, _| {
            let value = evaluate(this)?;
            if !value.is_numeric() {
                let message =
                    format!("a run-time test can choose only between numbers, but this is {}", value.describe());
                return this.fail_with("type", message, "use an `if` statement, or put the test in `qd.static`");
            }
            let yields = this.operands_as(&value, this.scalar_of(&value)?)?;
            Ok((value, yields))
        })?;
        Ok((Region { yields, ..region }, value))
    }
}
