//! Evaluates expressions, from left to right.
//!
//! Invariant: [`Interpreter::eval`] gives no place and no poison. A load happens where Python would read the value.

use std::rc::Rc;

use ruff_python_ast::{self as ast, BoolOp, Expr};

use super::Module;
use crate::frontend::error::{Result, suggest, suggest_define};
use crate::frontend::interpreter::{Dialect, Interpreter};
use crate::frontend::scope::{Name, ScopeKind};
use crate::frontend::syntax::Survey;
use crate::frontend::value::{Syntax, Value};

impl Interpreter<'_> {
    pub fn eval(&mut self, expr: &'static Expr) -> Result<Value> {
        self.at(expr, |this| this.expression(expr).and_then(|value| this.read(value)))
    }

    /// Like [`Self::eval`], but a variable or an array element is given as a place.
    pub fn eval_reference(&mut self, expr: &'static Expr) -> Result<Value> {
        self.at(expr, |this| this.expression(expr))
    }

    /// Like [`Self::eval`], and tells whether `expr` is a call of `qd.static`, under whatever name.
    pub fn eval_marked(&mut self, expr: &'static Expr) -> Result<(Value, bool)> {
        match expr {
            Expr::Call(call) => self.at(expr, |this| this.call_expression(call)),
            _ => Ok((self.eval(expr)?, false)),
        }
    }

    pub fn eval_or_none(&mut self, expr: Option<&'static Expr>) -> Result<Value> {
        expr.map_or(Ok(Value::None), |expr| self.eval(expr))
    }

    /// The value of something that was held in a name or a container.
    pub fn read(&mut self, held: Value) -> Result<Value> {
        match self.resolve(held, None)? {
            Value::Place(place) => self.load(&place),
            ref value if self.stage.is_routine() && value.first_formula().is_some() => self.emit_formulas(value),
            ref value if let Some(it) = value.as_struct().filter(|_| value.is_place()) => {
                self.map_struct(&it.class, it.attributes.pairs(), Self::read)
            }
            value => Ok(value),
        }
    }

    /// Like [`Self::read`], but leaves a place as it is. `name` is what held it.
    pub fn resolve(&mut self, held: Value, name: Option<&str>) -> Result<Value> {
        match held {
            Value::Deferred(deferred) => self.force(&deferred).and_then(|value| self.resolve(value, name)),
            Value::Poison(cause) => Err(self.poisoned(&cause, &name.map_or("it".into(), |name| format!("`{name}`")))),
            value => Ok(value),
        }
    }

    /// Like [`Self::resolve`], for a name of `module`, which `-D` can give.
    pub fn resolve_global(&mut self, held: Value, module: &Module, name: &str) -> Result<Value> {
        let is_past_help = module.is_stdlib || matches!(&held, Value::Deferred(deferred) if deferred.is_define());
        let resolved = self.resolve(held, Some(name));
        resolved.map_err(|error| if is_past_help { error } else { suggest_define(error, &module.name, name) })
    }

    fn expression(&mut self, expr: &'static Expr) -> Result<Value> {
        match expr {
            Expr::NoneLiteral(_) => Ok(Value::None),
            Expr::EllipsisLiteral(_) => Ok(Value::Ellipsis),
            Expr::BooleanLiteral(literal) => Ok(Value::Bool(literal.value)),
            Expr::NumberLiteral(literal) => self.number_literal(&literal.value),
            Expr::StringLiteral(literal) => Ok(Value::str(literal.value.to_str())),
            Expr::FString(string) => self.format_string(string),
            Expr::Name(name) => self.lookup(&name.id),
            Expr::Attribute(attribute) => {
                let object = self.eval_reference(&attribute.value)?;
                self.attribute(&object, &attribute.attr)
            }
            Expr::Subscript(subscript) => {
                let object = self.eval_reference(&subscript.value)?;
                let index = self.eval(&subscript.slice)?;
                self.item(&object, &index, &subscript.value)
            }
            Expr::Slice(slice) => {
                self.spend_on_object()?;
                let [start, stop, step] = [&slice.lower, &slice.upper, &slice.step].map(Option::as_deref);
                Ok(Value::Slice(Rc::new([
                    self.eval_or_none(start)?,
                    self.eval_or_none(stop)?,
                    self.eval_or_none(step)?,
                ])))
            }
            Expr::Call(call) => Ok(self.call_expression(call)?.0),
            Expr::UnaryOp(unary) => self.eval(&unary.operand).and_then(|operand| self.unary(unary.op, operand)),
            Expr::BinOp(binary) => {
                let (left, right) = (self.eval(&binary.left)?, self.eval(&binary.right)?);
                self.binary(binary.op, left, right)
            }
            Expr::BoolOp(chain) => self.connectives(chain.op, &chain.values),
            Expr::Compare(chain) => {
                self.eval(&chain.left).and_then(|left| self.comparisons(left, &chain.ops, &chain.comparators))
            }
            Expr::If(choice) => self.conditional(choice),
            Expr::Named(named) => {
                let value = self.eval(&named.value)?;
                self.assign(&named.target, value.clone())?;
                Ok(value)
            }
            Expr::Tuple(tuple) => self.elements(&tuple.elts).map(Value::tuple),
            Expr::List(list) => self.elements(&list.elts).map(|items| self.list(items)),
            Expr::Set(set) => self.elements(&set.elts).and_then(|items| self.set(items)),
            Expr::Dict(dict) => self.dict_display(&dict.items),
            Expr::ListComp(list) => self.collect(&list.elt, &list.generators).map(|items| self.list(items)),
            Expr::Generator(lazy) => {
                self.ahead_of_time(|this| this.collect(&lazy.elt, &lazy.generators)).map(|items| self.list(items))
            }
            Expr::SetComp(set) => self.collect(&set.elt, &set.generators).and_then(|items| self.set(items)),
            Expr::DictComp(comprehension) => self.dict_comprehension(comprehension),
            Expr::Lambda(_) if self.frame.dialect == Dialect::Kernel => self.fail_with(
                "python-only",
                "a `lambda` cannot stand in a kernel or a func",
                "define a `@qd.func` outside it",
            ),
            Expr::Lambda(lambda) => self.function("<lambda>", Syntax::Lambda(lambda)).map(Value::Function),
            Expr::Starred(_) => self.fail("syntax", "invalid syntax: `*` cannot unpack a value here"),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.unsupported("the value of a `yield`"),
            Expr::Await(_) => self.unsupported("`await`"),
            Expr::BytesLiteral(_) => self.unsupported("`bytes`"),
            Expr::TString(_) | Expr::IpyEscapeCommand(_) => self.unsupported("this kind of expression"),
        }
    }

    fn number_literal(&self, literal: &ast::Number) -> Result<Value> {
        match literal {
            ast::Number::Float(value) => Ok(Value::Float(*value)),
            ast::Number::Complex { .. } => self.unsupported("complex numbers"),
            ast::Number::Int(value) => self.checked(value.as_u64().map(i128::from).or_else(|| wide_literal(value))),
        }
    }

    fn lookup(&mut self, name: Name) -> Result<Value> {
        let held = match self.frame.scope.lookup(name) {
            None => self.import("builtins")?.scope.names.get(name).or_else(|| self.frame.module.unknown()),
            held => held,
        };
        match held {
            Some(held @ (Value::Poison(_) | Value::Deferred(_))) if self.is_global(name) => {
                self.resolve_global(held, &self.frame.module.clone(), name)
            }
            Some(held @ Value::Tuple(_)) => self.require_bound(name, held),
            Some(held) => self.resolve(held, Some(name)),
            None => self.undefined(name),
        }
    }

    fn is_global(&self, name: Name) -> bool {
        let holder = self.frame.scope.visible().find(|scope| scope.names.get(name).is_some());
        holder.is_none_or(|scope| matches!(scope.kind, ScopeKind::Module))
    }

    fn undefined(&mut self, name: Name) -> Result<Value> {
        if self.frame.module.is_define
            && let Some(module) = self.load_module(None, name)?
        {
            return Ok(Value::Module(module));
        }
        let error = self.error("undefined-name", format!("`{name}` is not defined"));
        let body = self.frame.call.as_ref().map_or(&[][..], |call| call.definition.syntax.body());
        let assignment = Survey::of(body).bound_names.into_iter().find(|&(bound, _)| bound == name);
        let assignment = assignment.and_then(|(_, range)| self.frame.module.span(&range));
        if let Some(span) = assignment.filter(|span| self.span.is_some_and(|here| span.end < here.start))
            && self.frame.dialect == Dialect::Kernel
        {
            let help = format!("in a kernel every block is a scope: give `{name}` a value before that block");
            return Err(error.label(span, "this lasts only to the end of its block").help(help).into());
        }
        let builtins = Value::Module(self.import("builtins")?);
        // `builtins.__getattr__` refuses, by name, the built-in functions that qdc lacks.
        if let Some(value) = self.optional_attribute(&builtins, name)? {
            return Ok(value);
        }
        let scopes = self.frame.scope.visible().flat_map(|scope| scope.names.keys());
        Err(suggest(error, name, scopes.chain(builtins.attribute_names())).into())
    }

    fn connectives(&mut self, op: BoolOp, operands: &'static [Expr]) -> Result<Value> {
        let first = self.eval(&operands[0])?;
        match &operands[1..] {
            [] => Ok(first),
            rest => self.short_circuit(op, first, |this| this.nested(|this| this.connectives(op, rest))),
        }
    }

    fn comparisons(&mut self, left: Value, ops: &'static [ast::CmpOp], operands: &'static [Expr]) -> Result<Value> {
        let right = self.eval(&operands[0])?;
        let first = self.compare(ops[0], left, right.clone())?;
        match &ops[1..] {
            [] => Ok(first),
            rest => self.short_circuit(BoolOp::And, first, |this| {
                this.nested(|this| this.comparisons(right, rest, &operands[1..]))
            }),
        }
    }

    fn conditional(&mut self, choice: &'static ast::ExprIf) -> Result<Value> {
        let (test, is_static) = self.eval_marked(&choice.test)?;
        // In a kernel even a constant test is made at run time, so that both arms decide the type.
        if test.is_run_time() || (self.frame.dialect == Dialect::Kernel && !is_static) {
            let condition = self.at(&*choice.test, |this| this.condition(&test))?;
            // A kernel takes a list or a tuple here as a vector.
            let arm = |this: &mut Self, arm| match this.eval(arm)? {
                items if items.is_sequence() && this.stage.is_on_device() => this.numeric(&items),
                value => Ok(value),
            };
            return self.choose(condition, |this| arm(this, &choice.body), |this| arm(this, &choice.orelse));
        }
        let arm = if self.truth(&test)? { &choice.body } else { &choice.orelse };
        self.eval(arm)
    }

    fn elements(&mut self, elements: &'static [Expr]) -> Result<Vec<Value>> {
        self.spend_on_object()?;
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            match element {
                Expr::Starred(starred) => items.extend(self.eval(&starred.value).and_then(|all| self.iterate(&all))?),
                _ => items.push(self.eval_or_poison(element)?),
            }
        }
        Ok(items)
    }

    fn set(&mut self, items: Vec<Value>) -> Result<Value> {
        let set = self.stdlib("builtins", "set")?;
        self.call(&set, [Value::tuple(items)].into())
    }

    fn dict_display(&mut self, items: &'static [ast::DictItem]) -> Result<Value> {
        self.spend_on_object()?;
        let dict = self.new_dict();
        for item in items {
            match &item.key {
                Some(key) => {
                    let (key, value) = (self.eval(key)?, self.eval_or_poison(&item.value)?);
                    self.insert(&dict, key, value)?;
                }
                None => {
                    let other = self.eval(&item.value)?;
                    self.pairs(&other)?.into_iter().try_for_each(|(key, value)| self.insert(&dict, key, value))?;
                }
            }
        }
        Ok(Value::Dict(dict))
    }

    fn dict_comprehension(&mut self, comprehension: &'static ast::ExprDictComp) -> Result<Value> {
        let Some(key) = &comprehension.key else { return self.unsupported("`**` in a comprehension") };
        let dict = self.new_dict();
        self.comprehend(&comprehension.generators, &mut |this| {
            let (key, value) = (this.eval(key)?, this.eval(&comprehension.value)?);
            this.insert(&dict, key, value)
        })?;
        Ok(Value::Dict(dict))
    }

    pub(super) fn collect(
        &mut self,
        element: &'static Expr,
        generators: &'static [ast::Comprehension],
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.comprehend(generators, &mut |this| this.eval(element).map(|item| items.push(item)))?;
        Ok(items)
    }

    /// Runs `produce` for each combination that the generators give. A comprehension is always unrolled.
    fn comprehend(
        &mut self,
        generators: &'static [ast::Comprehension],
        produce: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some((generator, inner)) = generators.split_first() else { return produce(self) };
        self.spend_on_object()?;
        let iterable = self.eval(&generator.iter)?;
        let items = self.at(&generator.iter, |this| this.iterate(&iterable))?;
        self.in_scope(ScopeKind::Indices, |this| {
            'items: for item in items {
                this.bind_here(&generator.target, item)?;
                for test in &generator.ifs {
                    if !this.test(test)? {
                        continue 'items;
                    }
                }
                this.nested(|this| this.comprehend(inner, produce))?;
            }
            Ok(())
        })
    }

    /// The truth of an expression that must be known now.
    pub fn test(&mut self, test: &'static Expr) -> Result<bool> {
        let value = self.eval(test)?;
        self.at(test, |this| this.truth(&value))
    }
}

/// The parser keeps a literal of more than 64 bits as text.
fn wide_literal(literal: &ast::Int) -> Option<i128> {
    let text = literal.to_string().replace('_', "").to_lowercase();
    let mut prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)].into_iter();
    prefixed.find_map(|(prefix, radix)| i128::from_str_radix(text.strip_prefix(prefix)?, radix).ok())
}
