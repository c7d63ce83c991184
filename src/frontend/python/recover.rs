//! Carries on past host code that cannot be evaluated.
//!
//! A module of kernels may also open files, import PyTorch or run a window. A statement that fails is abandoned, and
//! what it might have changed becomes poison, so the failure is an error only if an export needs one of those things.
//! Nothing is recovered from inside a kernel.

use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashSet;

use super::Flow;
use crate::diagnostic::{Diagnostic, Severity};
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Dialect, Interpreter};
use crate::frontend::scope::ScopeKind;
use crate::frontend::staged::TESTED_EXTENT;
use crate::frontend::syntax::{Survey, is_path};
use crate::frontend::value::{Decorator, Definition, Function, Value};

struct Taint {
    poison: Value,
    /// The functions that have been looked into.
    visited: FxHashSet<*const Definition>,
}

impl Interpreter<'_> {
    /// Evaluates what is only to be kept or passed on, so that a failure can wait until the value is used.
    pub fn eval_or_poison(&mut self, expr: &'static Expr) -> Result<Value> {
        match self.eval(expr) {
            Err(error) if self.can_postpone(&error) && (is_path(expr) || !self.frame.module.is_stdlib) => {
                Ok(self.abandon(&Survey::of_expression(expr), *error))
            }
            // `stdlib/` hands on what it is given without reading it, even in a kernel.
            Err(_)
                if self.frame.module.is_stdlib
                    && let Expr::Name(name) = expr
                    && let Some(poison @ Value::Poison(_)) = self.frame.scope.names.get(&name.id) =>
            {
                Ok(poison)
            }
            result => result,
        }
    }

    /// Abandons `stmt`, which failed with `error`, or else passes the error on.
    pub fn recover(&mut self, stmt: &'static Stmt, error: Box<Diagnostic>) -> Result<Flow> {
        if self.stage.is_open() || self.is_all_or_nothing || self.frame.module.is_stdlib {
            return Err(error);
        }
        let survey = Survey::of(std::slice::from_ref(stmt));
        let is_top_level = matches!(self.frame.scope.kind, ScopeKind::Module);
        // What the entry module raises would stop Python too. A package may raise only because its set-up has not run.
        let ends_module =
            error.code == TESTED_EXTENT || error.code == "raised" && self.imports.is_entry(&self.frame.module);
        if survey.returns || ends_module || (!is_top_level && !self.can_postpone(&error)) {
            return Err(error);
        }
        if error.code == "budget" {
            let is_entry = self.imports.is_entry(&self.frame.module);
            // Nor might Python ever get past a `while`.
            if is_entry && stmt.is_while_stmt() || !self.budget.forgive() {
                return Err(error);
            }
            if is_entry {
                self.report(Diagnostic { severity: Severity::Warning, ..Diagnostic::clone(&error) });
            }
        }
        self.abandon(&survey, *error);
        Ok(Flow::Next)
    }

    /// Refuses to do, while compiling, what only a loaded bundle can do.
    pub fn host_effect<T>(&self, action: &str) -> Result<T> {
        let help = "a bundle's fields start as zeros: do this from the program that loads it, or in a kernel";
        self.fail_with("host-effect", format!("{action} does not happen while compiling"), help)
    }

    fn can_postpone(&self, error: &Diagnostic) -> bool {
        !self.stage.is_open()
            && !self.is_all_or_nothing
            && !matches!(error.code, "raised" | "budget" | "recursion" | TESTED_EXTENT)
    }

    /// Gives the poison that the surveyed code leaves behind.
    fn abandon(&mut self, survey: &Survey, error: Diagnostic) -> Value {
        if error.code == "host-effect" {
            self.report(Diagnostic { severity: Severity::Warning, ..error.clone() });
        }
        let mut taint = Taint { poison: Value::Poison(Rc::new(error)), visited: FxHashSet::default() };
        self.taint(survey, &mut taint);
        taint.poison
    }

    /// Poisons what the surveyed code might have changed, had it run to its end.
    fn taint(&mut self, survey: &Survey, taint: &mut Taint) {
        for &store in &survey.stores {
            match store {
                Expr::Subscript(subscript) => self.taint_container(&subscript.value, &taint.poison),
                _ => self.taint_path(store, &taint.poison),
            }
        }
        for call in &survey.calls {
            self.taint_through(call, taint);
            // NumPy's functions write to this argument.
            call.arguments.find_keyword("out").inspect(|out| self.taint_container(&out.value, &taint.poison));
        }
        for command in &survey.commands {
            if let Some(method) = command.func.as_attribute_expr() {
                self.taint_container(&method.value, &taint.poison);
            }
            // Neither a kernel nor `stdlib/` changes a list that it is passed.
            if self.callee(&command.func).is_none_or(|(callee, _)| is_users_plain_function(&callee)) {
                let lists = command.arguments.args.iter().filter(|it| !matches!(self.peek(it), Some(Value::Matrix(_))));
                lists.collect_vec().into_iter().for_each(|argument| self.taint_container(argument, &taint.poison));
            }
        }
        if survey.decorators.iter().any(|decorator| self.is_kernel_decorator(decorator)) {
            self.warn_of_loss("a kernel", &taint.poison);
        }
        for &(name, _) in &survey.bound_names {
            self.bind_unchecked(name, taint.poison.clone());
        }
    }

    /// Looks into the function that `call` names, with the arguments that can be found without running anything.
    fn taint_through(&mut self, call: &'static ast::ExprCall, taint: &mut Taint) {
        let Some((callee, receiver)) = self.callee(&call.func) else { return };
        let definition = &callee.definition;
        match (definition.module.is_stdlib, definition.name) {
            (true, "init") => {
                call.arguments.keywords.iter().for_each(|it| self.settings.poison(it.arg.as_deref(), &taint.poison));
            }
            (true, "field") if self.frame.call.is_none() => self.warn_of_loss("a field", &taint.poison),
            _ => {}
        }
        if !is_users_plain_function(&callee) || !taint.visited.insert(Rc::as_ptr(definition)) {
            return;
        }
        let survey = Survey::of(definition.syntax.body());
        let mut frame = self.frame_for(definition, Dialect::Python, ScopeKind::Function);
        frame.outer_names.extend(survey.globals.iter().map(|&name| (name, definition.module.scope.clone())));
        let mut arguments = receiver.map(Some).into_iter().chain(call.arguments.args.iter().map(|it| self.peek(it)));
        for parameter in definition.syntax.named_parameters() {
            frame.scope.names.set(parameter.name(), arguments.next().flatten().unwrap_or(taint.poison.clone()));
        }
        // Only a budget can fail here, and the statement has been abandoned in any case.
        let _ = self.in_frame(frame, |this| {
            this.taint(&survey, taint);
            Ok(())
        });
    }

    fn taint_container(&mut self, expr: &'static Expr, poison: &Value) {
        match expr {
            Expr::Subscript(subscript) => self.taint_container(&subscript.value, poison),
            _ => match self.peek(expr) {
                Some(Value::List(_) | Value::Dict(_) | Value::Matrix(_)) => self.taint_path(expr, poison),
                Some(Value::Instance(it))
                    if ["__setitem__", "add", "add_argument"].iter().any(|name| it.class.member(name).is_some()) =>
                {
                    // The views of an array share this list, and so do the groups of an argument parser.
                    if let Some(Value::List(storage)) = it.attributes.get("_storage") {
                        storage.items.borrow_mut().fill(poison.clone());
                    }
                    self.taint_path(expr, poison);
                }
                _ => {}
            },
        }
    }

    fn taint_path(&mut self, path: &'static Expr, poison: &Value) {
        match path {
            Expr::Name(name) => {
                let mut holders = self.frame.scope.visible().filter(|scope| scope.names.get(&name.id).is_some());
                holders.next().inspect(|scope| scope.names.set(&name.id, poison.clone()));
            }
            Expr::Attribute(attribute) => {
                let object = self.peek(&attribute.value);
                object.as_ref().and_then(Value::namespace).inspect(|names| names.set(&attribute.attr, poison.clone()));
            }
            _ => {}
        }
    }

    /// What was never made cannot be found among the exports, so its loss would otherwise be silent.
    fn warn_of_loss(&mut self, what: &str, poison: &Value) {
        let top = self.frames().find(|frame| frame.call.is_none());
        if let Value::Poison(cause) = poison
            && top.is_some_and(|top| self.imports.is_entry(&top.module))
        {
            let (message, cause) = (format!("{what} is left out: {}", cause.message), Diagnostic::clone(cause));
            self.report(Diagnostic { severity: Severity::Warning, code: "lost-export", message, ..cause });
        }
    }

    fn is_kernel_decorator(&mut self, decorator: &'static Expr) -> bool {
        let path = decorator.as_call_expr().map_or(decorator, |call| &call.func);
        let callee = self.callee(path).map(|(callee, _)| callee.definition.clone());
        callee.is_some_and(|callee| callee.module.is_stdlib && callee.name == "kernel")
    }

    /// The function that `path` names, and its receiver if it is a method.
    fn callee(&mut self, path: &'static Expr) -> Option<(Rc<Function>, Option<Value>)> {
        match self.peek(path)? {
            Value::Function(function) => Some((function, None)),
            Value::Method(method) => Some((method.function.clone(), Some(method.receiver.clone()))),
            _ => None,
        }
    }

    fn peek(&mut self, expr: &'static Expr) -> Option<Value> {
        is_path(expr).then(|| self.eval(expr).ok()).flatten()
    }
}

fn is_users_plain_function(function: &Function) -> bool {
    !function.definition.module.is_stdlib && matches!(function.decorator, None | Some(Decorator::Pyfunc))
}
