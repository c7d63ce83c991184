//! Runs statements. Those that a kernel treats in its own way are handed to [`staged`](crate::frontend::staged).

use std::mem::replace;

use ruff_python_ast::{self as ast, Expr, Stmt};

use crate::frontend::error::{Result, counted};
use crate::frontend::interpreter::{Dialect, Interpreter};
use crate::frontend::scope::{Name, ScopeKind};
use crate::frontend::syntax::unpacking;
use crate::frontend::value::Value;

/// How a statement ended.
pub enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
    /// A `break` or a `continue` may have happened at run time, so the rest of the loop's body needs a guard.
    MayHaveLeft,
}

/// The codes under which the exceptions that `stdlib/` raises are reported. Their arguments are a message and a help.
const STDLIB_EXCEPTIONS: &[(&str, &str)] = &[
    ("AssertionError", "static-assert"),
    ("AttributeError", "unknown-attribute"),
    ("IndexError", "index"),
    ("KeyError", "index"),
    ("NotImplementedError", "unsupported"),
    ("ShapeError", "shape"),
    ("TypeError", "type"),
    ("ValueError", "value"),
];

impl Interpreter<'_> {
    /// Runs statements in the current scope.
    pub fn run(&mut self, stmts: &'static [Stmt]) -> Result<Flow> {
        for (position, stmt) in stmts.iter().enumerate() {
            let flow = self.at(stmt, |this| {
                this.probe(stmt);
                match this.frame.dialect {
                    Dialect::Kernel => this.kernel_statement(stmt).or_else(|error| this.pass_over(stmt, error)),
                    _ => this.python_statement(stmt).or_else(|error| this.recover(stmt, error)),
                }
            })?;
            match flow {
                Flow::Next => {}
                Flow::MayHaveLeft => return self.run_unless_left(&stmts[position + 1..]),
                _ => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    pub fn python_statement(&mut self, stmt: &'static Stmt) -> Result<Flow> {
        match stmt {
            Stmt::If(branch) => return self.python_if(branch),
            Stmt::For(each) if !each.is_async => return self.all_or_nothing(|this| this.python_for(each)),
            Stmt::While(repeat) => return self.all_or_nothing(|this| this.python_while(repeat)),
            Stmt::Try(attempt) => return self.python_try(attempt),
            Stmt::Return(exit) => return self.eval_or_none(exit.value.as_deref()).map(Flow::Return),
            Stmt::Break(_) => return Ok(Flow::Break),
            Stmt::Continue(_) => return Ok(Flow::Continue),

            Stmt::Pass(_) => {}
            Stmt::Expr(command) => self.command(&command.value)?,
            Stmt::Assign(assign) => {
                let value = self.eval_or_poison(&assign.value)?;
                assign.targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
            }
            Stmt::AnnAssign(assign) => {
                self.record_annotation(assign)?;
                if let Some(value) = &assign.value {
                    self.eval_or_poison(value).and_then(|value| self.assign(&assign.target, value))?;
                }
            }
            Stmt::AugAssign(update) => self.python_update(update)?,
            Stmt::TypeAlias(alias) => self.eval(&alias.value).and_then(|value| self.assign(&alias.name, value))?,
            Stmt::Delete(delete) => delete.targets.iter().try_for_each(|target| self.delete(target))?,
            Stmt::FunctionDef(def) => self.define_function(def)?,
            Stmt::ClassDef(class) => self.define_class(class)?,
            Stmt::Import(import) => self.import_statement(import)?,
            Stmt::ImportFrom(import) => self.import_from_statement(import)?,
            Stmt::Global(global) => {
                let globals = &self.frame.module.scope;
                self.frame.outer_names.extend(global.names.iter().map(|name| (name.as_str(), globals.clone())));
            }
            Stmt::Nonlocal(nonlocal) => nonlocal.names.iter().try_for_each(|name| self.declare_nonlocal(name))?,
            Stmt::Raise(raise) => return self.eval_or_none(raise.exc.as_deref()).and_then(|error| self.raise(error)),
            Stmt::Assert(assert) => self.python_assert(&assert.test, assert.msg.as_deref())?,
            Stmt::With(_) => return self.unsupported("`with`"),
            Stmt::Match(_) => return self.unsupported("`match`"),
            Stmt::For(_) | Stmt::IpyEscapeCommand(_) => return self.unsupported("this kind of statement"),
        }
        Ok(Flow::Next)
    }

    /// An expression that is evaluated for its effects.
    fn command(&mut self, expr: &'static Expr) -> Result<()> {
        let yielded = match expr {
            Expr::StringLiteral(_) => return Ok(()),
            Expr::Yield(one) => vec![self.eval_or_none(one.value.as_deref())?],
            Expr::YieldFrom(all) => self.eval(&all.value).and_then(|all| self.items(&all))?,
            _ => return self.eval(expr).map(drop),
        };
        self.yield_items(yielded)
    }

    fn python_if(&mut self, branch: &'static ast::StmtIf) -> Result<Flow> {
        let others = branch.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        for (test, body) in std::iter::once((Some(&*branch.test), &branch.body[..])).chain(others) {
            if test.map_or(Ok(true), |test| self.test(test))? {
                return self.run(body);
            }
        }
        Ok(Flow::Next)
    }

    fn python_for(&mut self, each: &'static ast::StmtFor) -> Result<Flow> {
        let iterable = self.eval(&each.iter)?;
        // A list is read as the loop goes, since the body may add to it.
        let items = match iterable {
            Value::List(list) => list,
            _ => self.at(&*each.iter, |this| this.iterate(&iterable)).map(|items| self.new_list(items))?,
        };
        let mut position = 0;
        while let Some(item) = { items.items.borrow().get(position).cloned() } {
            position += 1;
            self.assign(&each.target, item)?;
            if let Some(flow) = self.run(&each.body)?.leaves_loop() {
                return Ok(flow);
            }
        }
        self.run(&each.orelse)
    }

    fn python_while(&mut self, repeat: &'static ast::StmtWhile) -> Result<Flow> {
        while self.test(&repeat.test)? {
            if let Some(flow) = self.run(&repeat.body)?.leaves_loop() {
                return Ok(flow);
            }
        }
        self.run(&repeat.orelse)
    }

    /// No handler ever runs: that qdc cannot evaluate something does not show that Python would have raised.
    fn python_try(&mut self, attempt: &'static ast::StmtTry) -> Result<Flow> {
        let flow = match self.all_or_nothing(|this| this.run(&attempt.body))? {
            Flow::Next => self.run(&attempt.orelse)?,
            flow => flow,
        };
        Ok(match self.run(&attempt.finalbody)? {
            Flow::Next => flow,
            overriding => overriding,
        })
    }

    pub(super) fn all_or_nothing<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = replace(&mut self.is_all_or_nothing, true);
        let result = run(self);
        self.is_all_or_nothing = outer;
        result
    }

    /// Takes the parts of `a and b` or `a < b < c` one at a time, so that the loader can test any that need an extent.
    fn python_assert(&mut self, test: &'static Expr, reason: Option<&'static Expr>) -> Result<()> {
        match test {
            Expr::BoolOp(ast::ExprBoolOp { op: ast::BoolOp::And, values, .. }) => {
                values.iter().try_for_each(|part| self.nested(|this| this.python_assert(part, reason)))
            }
            Expr::Compare(chain) => {
                let mut left = self.eval(&chain.left)?;
                chain.ops.iter().zip(&chain.comparators).try_for_each(|(&op, right)| {
                    let right = self.eval(right)?;
                    let verdict = self.at(test, |this| this.compare(op, replace(&mut left, right.clone()), right))?;
                    self.assert_that(&verdict, test, reason)
                })
            }
            _ => self.eval(test).and_then(|verdict| self.assert_that(&verdict, test, reason)),
        }
    }

    fn assert_that(&mut self, verdict: &Value, test: &'static Expr, reason: Option<&'static Expr>) -> Result<()> {
        if let &Value::Formula(verdict) = verdict {
            // A reason that cannot be told now, as one that quotes an extent, must not cost the check.
            let reason =
                if let Ok(Value::Str(text)) = self.eval_or_none(reason) { Some(text.to_string()) } else { None };
            return self.assert_at_load(verdict, reason);
        }
        if self.at(test, |this| this.truth(verdict))? {
            return Ok(());
        }
        match self.eval_or_none(reason)? {
            Value::None => self.fail("raised", "this assertion does not hold"),
            reason => {
                let reason = self.text(&reason)?;
                self.fail("raised", format!("this assertion does not hold: {reason}"))
            }
        }
    }

    /// The name of its class, and its arguments.
    pub fn exception_parts(&mut self, exception: &Value) -> Result<(Name, Vec<Value>)> {
        match exception {
            Value::Class(class) => Ok((class.name, Vec::new())),
            Value::Instance(instance) => {
                let arguments = instance.attributes.get("args").unwrap_or(Value::tuple([]));
                Ok((instance.class.name, self.iterate(&arguments)?))
            }
            _ => self.expected("an exception", exception),
        }
    }

    pub fn raise(&mut self, exception: Value) -> Result<Flow> {
        let (name, arguments) = self.exception_parts(&exception)?;
        let texts = arguments.iter().map(|argument| self.text(argument)).collect::<Result<Vec<_>>>()?;
        let code = STDLIB_EXCEPTIONS.iter().find(|&&(class, _)| class == name).map(|&(_, code)| code);
        match (code, &texts[..]) {
            (Some(code), [message]) if self.frame.module.is_stdlib => self.fail(code, message),
            (Some(code), [message, help]) if self.frame.module.is_stdlib => self.fail_with(code, message, help),
            (Some(code @ "unknown-attribute"), _) => self.fail(code, texts.join(", ")),
            _ => self.fail("raised", format!("this raises {name}({}) while compiling", texts.join(", "))),
        }
    }

    /// Assigns by the rules of the current dialect.
    pub fn assign(&mut self, target: &'static Expr, value: Value) -> Result<()> {
        self.destructure(target, value, &mut |this, target, value| match (this.frame.dialect, target) {
            (Dialect::Kernel, _) => this.kernel_assign(target, value),
            (_, Expr::Name(name)) => this.bind(&name.id, value),
            (_, Expr::Attribute(attribute)) => this
                .eval_holder(&attribute.value)
                .and_then(|object| this.assign_attribute(&object, &attribute.attr, value)),
            (_, Expr::Subscript(subscript)) => {
                let (object, index) = (this.eval_holder(&subscript.value)?, this.eval(&subscript.slice)?);
                this.assign_item(&object, index, &subscript.value, value)
            }
            _ => this.fail("syntax", "invalid syntax: this cannot be assigned to"),
        })
    }

    /// What an assignment changes part of. A routine can change part of an array's element.
    fn eval_holder(&mut self, expr: &'static Expr) -> Result<Value> {
        if self.stage.is_routine() { self.eval_reference(expr) } else { self.eval(expr) }
    }

    fn is_in_memory(&self, holder: &Value) -> bool {
        self.stage.is_routine()
            && (holder.is_place() || matches!(holder, Value::Array(_)) || holder.as_struct_field().is_some())
    }

    fn assign_attribute(&mut self, holder: &Value, name: Name, value: Value) -> Result<()> {
        match self.is_in_memory(holder) && holder.is_place() {
            true => self.attribute(holder, name).and_then(|place| self.store_all(&place, value)),
            false => self.set_attribute(holder, name, value),
        }
    }

    fn assign_item(&mut self, holder: &Value, index: Value, source: &'static Expr, value: Value) -> Result<()> {
        match self.is_in_memory(holder) {
            true => self.item(holder, &index, source).and_then(|place| self.store_all(&place, value)),
            false => self.set_item(holder, index, value),
        }
    }

    /// Binds the names of `target` in the innermost scope, to the values themselves and not to variables.
    pub fn bind_here(&mut self, target: &'static Expr, value: Value) -> Result<()> {
        self.destructure(target, value, &mut |this, target, value| {
            let Expr::Name(name) = target else { return this.fail("type", "only a name can be bound here") };
            this.frame.scope.names.set(&name.id, value);
            Ok(())
        })
    }

    /// Unpacks `value` as `target` says, and gives each part to `assign`.
    pub fn destructure(
        &mut self,
        target: &'static Expr,
        value: Value,
        assign: &mut dyn FnMut(&mut Self, &'static Expr, Value) -> Result<()>,
    ) -> Result<()> {
        self.at(target, |this| {
            let Some(targets) = unpacking(target) else { return assign(this, target, value) };
            let mut items = this.items(&value)?;
            if let Some(star) = targets.iter().position(Expr::is_starred_expr)
                && let Some(spare) = (items.len() + 1).checked_sub(targets.len())
            {
                let rest = items.drain(star..star + spare).collect();
                items.insert(star, this.list(rest));
            }
            if items.len() != targets.len() {
                let (given, wanted) =
                    (counted(items.len(), "value", "values"), counted(targets.len(), "target", "targets"));
                return this.fail("shape", format!("{given} cannot be unpacked into {wanted}"));
            }
            targets.iter().zip(items).try_for_each(|(target, item)| {
                this.destructure(target.as_starred_expr().map_or(target, |starred| &starred.value), item, assign)
            })
        })
    }

    fn python_update(&mut self, update: &'static ast::StmtAugAssign) -> Result<()> {
        let updated = |this: &mut Self, old: Value| {
            let (old, operand) = (this.read(old)?, this.eval(&update.value)?);
            this.binary_in_place(update.op, old, operand)
        };
        match &*update.target {
            Expr::Attribute(attribute) => {
                let object = self.eval_holder(&attribute.value)?;
                let new = self.attribute(&object, &attribute.attr).and_then(|old| updated(self, old))?;
                self.assign_attribute(&object, &attribute.attr, new)
            }
            Expr::Subscript(subscript) => {
                let (object, index) = (self.eval_holder(&subscript.value)?, self.eval(&subscript.slice)?);
                let new = self.item(&object, &index, &subscript.value).and_then(|old| updated(self, old))?;
                self.assign_item(&object, index, &subscript.value, new)
            }
            target => self.eval(target).and_then(|old| updated(self, old)).and_then(|new| self.assign(target, new)),
        }
    }

    fn delete(&mut self, target: &'static Expr) -> Result<()> {
        match target {
            Expr::Name(name) => self.unbind(&name.id),
            Expr::Attribute(attribute) => {
                self.eval(&attribute.value).and_then(|object| self.delete_attribute(&object, &attribute.attr))
            }
            Expr::Subscript(subscript) => {
                let (object, index) = (self.eval(&subscript.value)?, self.eval(&subscript.slice)?);
                self.delete_item(&object, index)
            }
            _ => unpacking(target).into_iter().flatten().try_for_each(|target| self.delete(target)),
        }
    }

    fn declare_nonlocal(&mut self, name: Name) -> Result<()> {
        let mut outer = self.frame.scope.visible().skip(1).filter(|scope| matches!(scope.kind, ScopeKind::Function));
        let Some(scope) = outer.find(|scope| scope.names.get(name).is_some()).cloned() else {
            return self.fail("undefined-name", format!("no function around this one has a variable `{name}`"));
        };
        self.frame.outer_names.push((name, scope));
        Ok(())
    }
}

impl Flow {
    /// How a loop that runs now ends, if its body ended like this and it does not go round again.
    pub fn leaves_loop(self) -> Option<Self> {
        match self {
            Self::Next | Self::Continue | Self::MayHaveLeft => None,
            Self::Break => Some(Self::Next),
            Self::Return(_) => Some(self),
        }
    }
}
