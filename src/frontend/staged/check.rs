//! The checks that a debug build adds to kernels. A routine always has them, as Python does.
//!
//! Invariant: after a check has failed, a kernel touches no memory that is not its own, and its `while` loops end.

use ruff_python_ast as ast;

use super::{Text, Tone};
use crate::diagnostic::Diagnostic;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::settings::Checks;
use crate::frontend::value::Value;
use crate::ir::{self, Const, Scalar, ScalarOp};

impl Interpreter<'_> {
    pub fn checks_indices(&self) -> bool {
        self.stage.is_routine() || self.settings.checks >= Checks::Indices
    }

    /// Checks each of `indices`, at its full width, against the axis that starts at its `offset`. Gives the condition
    /// on which a kernel may go on to use them. `subject` names what they index.
    pub fn check_indices(
        &mut self,
        indices: &[Value],
        offset: &[i32],
        shape: &[Value],
        subject: &str,
    ) -> Result<Option<ir::Value>> {
        let mut are_valid = self.b().constant(Const::bool(true));
        for ((index, &first), extent) in indices.iter().zip(offset).zip(shape) {
            let (index, extent) = (self.operand_as(index, Scalar::U64)?, self.operand_as(extent, Scalar::U64)?);
            let b = self.b();
            let position = b.scalar_with(ScalarOp::Sub, index, first.into());
            let is_valid = b.scalar(ScalarOp::Lt, &[position, extent]);
            are_valid = b.scalar(ScalarOp::And, &[are_valid, is_valid]);
        }
        self.require(are_valid, |this| {
            let text = this.with_numbers("index ".into(), indices)?;
            let text =
                this.with_numbers(text.then(&format!(" is out of bounds for {subject}, whose shape is ")), shape)?;
            Ok(if offset.iter().all(|&first| first == 0) { text } else { text.then(&format!(" from {offset:?}")) })
        })?;
        Ok((!self.stage.is_routine()).then_some(are_valid))
    }

    /// `operands` have been cast to the type that `op` works on.
    pub fn check_divisor(&mut self, op: ScalarOp, operands: &[ir::Value]) -> Result<()> {
        use ScalarOp::*;

        if self.settings.checks < Checks::All || !matches!(op, Div | Rem | FloorDiv | FloorMod) {
            return Ok(());
        }
        if self.b().ty(operands[1]).scalar().is_float() {
            return Ok(());
        }
        let (is_safe, dividend) = (self.b().scalar_with(Ne, operands[1], 0), Value::Number(self.number(operands[0])));
        self.require(is_safe, |this| {
            Ok(this.with_number("the integer ".into(), &dividend, None)?.then(" is divided by zero"))
        })
    }

    /// Checks that `bound` came through its cast to `i32` unchanged, or else warns that it may not.
    pub fn check_bound(&mut self, bound: &Value, cast: ir::Value) -> Result<()> {
        let scalar = self.scalar_of(bound)?;
        if bound.is_run_time() && scalar.is_float() {
            let warning = Diagnostic::warning("lossy-bound", "this bound is a real, and loses its fraction");
            self.report(self.locate(warning.help("if that is meant, write `int(...)`")));
        }
        if !bound.is_run_time() || !matches!(scalar, Scalar::U32 | Scalar::I64 | Scalar::U64) {
            return Ok(());
        }
        if !self.checks_indices() {
            let warning =
                Diagnostic::warning("lossy-bound", format!("this bound is of type `{scalar}`, and wraps to `i32`"));
            self.report(self.locate(warning.help("if it fits, write `qd.i32(...)`; `--debug` checks that it does")));
            return Ok(());
        }
        let original = self.operand_as(bound, scalar)?;
        let fits = self.survives(original, cast);
        self.require(fits, |this| {
            Ok(this.with_number("the loop's bound ".into(), bound, None)?.then(" does not fit in `i32`"))
        })
    }

    /// Whether the integers `original` and `cast` are the same number.
    pub fn survives(&mut self, original: ir::Value, cast: ir::Value) -> ir::Value {
        let b = self.b();
        let back = b.cast(cast, b.ty(original).scalar());
        let signs = [original, cast].map(|integer| b.scalar_with(ScalarOp::Lt, integer, 0));
        let tests = [b.scalar(ScalarOp::Eq, &[original, back]), b.scalar(ScalarOp::Eq, &signs)];
        b.scalar(ScalarOp::And, &tests)
    }

    /// Adds to the test of a `while` that nothing has failed, since an access that is skipped might have ended it.
    pub fn unless_failed(&mut self, again: ir::Value) -> ir::Value {
        if !self.checks_indices() {
            return again;
        }
        let has_not_failed = self.has_not_failed();
        self.b().scalar(ScalarOp::And, &[again, has_not_failed])
    }

    /// Without checks the statement is still compiled, so that its errors do not wait for a debug build.
    pub fn kernel_assert(&mut self, assert: &'static ast::StmtAssert) -> Result<()> {
        if self.settings.checks < Checks::All {
            let compile =
                |this: &mut Self, _: &[_]| this.eval_condition(&assert.test).and_then(|_| this.assertion(assert));
            return self.region(&[], compile).map(drop);
        }
        let holds = self.eval_condition(&assert.test)?;
        self.require(holds, |this| this.assertion(assert))
    }

    /// What a failed `assert` says.
    pub fn assertion(&mut self, assert: &'static ast::StmtAssert) -> Result<Text> {
        match self.eval_or_none(assert.msg.as_deref())? {
            Value::None => Ok(Text::from("assertion failed: ").then(&self.quote(&*assert.test))),
            message => self.with_string("assertion failed: ".into(), &message),
        }
    }

    pub fn print(&mut self, string: &Value) -> Result<()> {
        self.with_string(Text::default(), string).and_then(|text| self.say(text, Tone::Print))
    }
}
