//! The statements of a routine that can depend on the run. The others are Python's own.

use ruff_python_ast::{self as ast, Expr, Stmt};

use super::state::{Paths, RESULT, Status};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::{Text, Tone};
use crate::frontend::value::Value;

/// The code of an error that only says that a call always raises, so that the rest of its statement is never reached.
const NEVER_RETURNS: &str = "never-returns";

impl Interpreter<'_> {
    /// Runs the body of a function, and gives its result.
    pub fn routine_body(&mut self, body: &'static [Stmt]) -> Result<Value> {
        self.set_status(Status::Running);
        self.routine_block(body)?;
        self.if_running(&mut |this| this.finish(Value::None))?;
        self.check_reached()?;
        self.read(self.frame.scope.names.get(RESULT).unwrap_or(Value::None))
    }

    pub(super) fn routine_block(&mut self, stmts: &'static [Stmt]) -> Result<()> {
        for (position, stmt) in stmts.iter().enumerate() {
            if self.frame.paths != Paths::only(Status::Running) {
                return self.if_running(&mut |this| this.routine_block(&stmts[position..]));
            }
            self.until_raised(|this| this.at(stmt, |this| this.routine_statement(stmt)))?;
        }
        Ok(())
    }

    /// Ends the path, if `run` makes a call that never returns.
    pub(super) fn until_raised(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match run(self) {
            Err(error) if error.code == NEVER_RETURNS => {
                self.set_paths(Paths::NONE);
                Ok(())
            }
            result => result,
        }
    }

    /// Fails if no path leads here.
    pub(super) fn check_reached(&self) -> Result<()> {
        if self.frame.paths == Paths::NONE {
            return self.fail(NEVER_RETURNS, "this raises an exception on every path");
        }
        Ok(())
    }

    fn routine_statement(&mut self, stmt: &'static Stmt) -> Result<()> {
        self.probe(stmt);
        match stmt {
            Stmt::If(branch) => self.routine_if(Some(&branch.test), &branch.body, &branch.elif_else_clauses)?,
            Stmt::For(each) if !each.is_async => self.routine_for(each)?,
            Stmt::While(repeat) => self.routine_while(repeat)?,
            Stmt::Break(_) | Stmt::Continue(_) if self.frame.routine_loops == 0 => return self.outside_loop(),
            Stmt::Break(_) => self.set_status(Status::Broken),
            Stmt::Continue(_) => self.set_status(Status::Continued),
            Stmt::Return(exit) => self.eval_or_none(exit.value.as_deref()).and_then(|value| self.finish(value))?,
            Stmt::Assert(assert) => self.routine_assert(assert)?,
            Stmt::Raise(ast::StmtRaise { exc: Some(exception), .. }) if !self.stage.is_at_top() => {
                self.eval(exception).and_then(|exception| self.routine_raise(exception))?;
            }
            Stmt::With(with) if !with.is_async => self.routine_with(&with.items, &with.body)?,
            Stmt::Try(_) => return self.unsupported("`try` in a routine"),
            _ => drop(self.python_statement(stmt)?),
        }
        Ok(())
    }

    /// An exception ends the call, so no manager hears of one. Only those of `stdlib/` are known not to care.
    fn routine_with(&mut self, items: &'static [ast::WithItem], body: &'static [Stmt]) -> Result<()> {
        let Some((item, inner)) = items.split_first() else { return self.routine_block(body) };
        let manager = self.eval(&item.context_expr)?;
        let class = self.class_of(&manager)?;
        if !class.is_stdlib || class.member("__enter__").is_none() {
            return self.at(item, |this| {
                this.unsupported("`with` in a routine, but for a tape, forward mode, a stream or an event")
            });
        }
        let entered = self.at(item, |this| this.call_special(&manager, "__enter__", [].into()))?.unwrap_or(Value::None);
        let bound = item.optional_vars.iter().try_for_each(|target| self.assign(target, entered.clone()));
        if let Err(error) = bound.and_then(|()| self.routine_with(inner, body)) {
            // A loop around this may be evaluated again.
            self.stage.recording = None;
            return Err(error);
        }
        self.at(item, |this| this.call_special(&manager, "__exit__", [const { Value::None }; 3].into())).map(drop)
    }

    fn finish(&mut self, result: Value) -> Result<()> {
        self.frame.scope.names.set(RESULT, result);
        self.set_status(Status::Returned);
        Ok(())
    }

    /// Runs an `if`, or the `elif` or `else` that `test` and `body` belong to, with the clauses that follow it.
    fn routine_if(
        &mut self,
        test: Option<&'static Expr>,
        body: &'static [Stmt],
        clauses: &'static [ast::ElifElseClause],
    ) -> Result<()> {
        let verdict = test.map_or(Ok(Value::Bool(true)), |test| self.verdict(test))?;
        self.decide(&verdict, &mut |this| this.routine_block(body), &mut |this| match clauses.split_first() {
            Some((next, rest)) => this.nested(|this| this.routine_if(next.test.as_ref(), &next.body, rest)),
            None => Ok(()),
        })
    }

    /// A `bool` or a run-time number.
    pub(super) fn verdict(&mut self, test: &'static Expr) -> Result<Value> {
        match self.eval(test)? {
            number @ Value::Number(_) => Ok(number),
            known => self.at(test, |this| this.truth(&known)).map(Value::Bool),
        }
    }

    fn routine_assert(&mut self, assert: &'static ast::StmtAssert) -> Result<()> {
        match self.verdict(&assert.test)? {
            Value::Bool(true) => Ok(()),
            Value::Bool(false) if self.stage.is_at_top() => self.fail("raised", "this assertion does not hold"),
            verdict => self.condition(&verdict).and_then(|holds| self.require(holds, |this| this.assertion(assert))),
        }
    }

    fn routine_raise(&mut self, exception: Value) -> Result<()> {
        let (name, arguments) = self.exception_parts(&exception)?;
        // That is how `__getattr__` tells `hasattr` that there is no such attribute.
        if name == "AttributeError" {
            return self.raise(exception).map(drop);
        }
        let text = arguments.iter().enumerate().try_fold(Text::from(name), |text, (position, argument)| {
            self.with_string(text.then(if position == 0 { ": " } else { ", " }), argument)
        })?;
        self.say(text, Tone::Failure)?;
        self.set_paths(Paths::NONE);
        Ok(())
    }
}
