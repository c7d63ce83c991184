//! The statements that a kernel or a func may hold.

use ruff_python_ast::Stmt;

use crate::diagnostic::Diagnostic;
use crate::frontend::error::{Result, already_reported};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Flow;
use crate::frontend::scope::ScopeKind;
use crate::frontend::syntax::Survey;
use crate::frontend::value::Value;

/// In one kernel.
const MAX_FAILURES: usize = 50;

impl Interpreter<'_> {
    /// Runs statements in a scope of their own.
    pub fn block(&mut self, stmts: &'static [Stmt]) -> Result<Flow> {
        self.stop_at_loop(stmts);
        self.in_scope(ScopeKind::Block, |this| this.run(stmts))
    }

    /// Reports `error` and passes over `stmt`, so that one run finds several errors. Otherwise it passes the error on.
    pub fn pass_over(&mut self, stmt: &'static Stmt, error: Box<Diagnostic>) -> Result<Flow> {
        let survey = Survey::of(std::slice::from_ref(stmt));
        let spoils_the_rest =
            matches!(error.code, "budget" | "recursion" | "static-assert" | "raised" | "generic-kernel");
        if spoils_the_rest || survey.returns || self.frame.module.is_stdlib || self.stage.failures == MAX_FAILURES {
            return Err(error);
        }
        self.stage.failures += 1;
        self.report(*error);
        let declared = survey.bound_names.iter().filter(|_| matches!(stmt, Stmt::Assign(_) | Stmt::AnnAssign(_)));
        for (name, _) in declared.filter(|(name, _)| self.frame.scope.local(name).is_none()) {
            self.frame.scope.names.set(name, Value::Poison(already_reported().into()));
        }
        Ok(Flow::Next)
    }

    pub fn kernel_statement(&mut self, stmt: &'static Stmt) -> Result<Flow> {
        let keyword = match stmt {
            Stmt::Assign(assign) => return self.assign_statement(assign).map(|()| Flow::Next),
            Stmt::AnnAssign(assign) => return self.annotated_assign(assign).map(|()| Flow::Next),
            Stmt::AugAssign(assign) => return self.augmented_assign(assign).map(|()| Flow::Next),
            Stmt::If(branch) => return self.kernel_if(Some(&branch.test), &branch.body, &branch.elif_else_clauses),
            Stmt::For(each) if each.orelse.is_empty() && !each.is_async => return self.kernel_for(each),
            Stmt::While(repeat) if repeat.orelse.is_empty() => return self.kernel_while(repeat),
            Stmt::Break(_) => return self.leave(Flow::Break),
            Stmt::Continue(_) => return self.leave(Flow::Continue),
            Stmt::Return(exit) => return self.kernel_return(exit),
            Stmt::Pass(_) | Stmt::Expr(_) | Stmt::Raise(_) => return self.python_statement(stmt),
            Stmt::Assert(assert) => return self.kernel_assert(assert).map(|()| Flow::Next),
            Stmt::With(with) if !with.is_async => return self.kernel_with(&with.items, &with.body),
            Stmt::With(_) => "`async with`",
            Stmt::For(_) | Stmt::While(_) => "a loop with `else`",
            Stmt::Try(_) => "`try`",
            Stmt::Match(_) => "`match`",
            Stmt::FunctionDef(_) => "`def`",
            Stmt::ClassDef(_) => "`class`",
            Stmt::Import(_) | Stmt::ImportFrom(_) => "`import`",
            Stmt::Global(_) => "`global`",
            Stmt::Nonlocal(_) => "`nonlocal`",
            Stmt::Delete(_) => "`del`",
            Stmt::TypeAlias(_) | Stmt::IpyEscapeCommand(_) => "this statement",
        };
        self.fail("python-only", format!("{keyword} cannot stand in a kernel or a func"))
    }
}
