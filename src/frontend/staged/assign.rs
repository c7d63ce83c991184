//! Assignment in a kernel.
//!
//! Invariant: the first assignment to a name declares a variable in the innermost block, and fixes its type and shape.

use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr};

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::scalar_op;
use crate::frontend::scope::ScopeKind;
use crate::frontend::syntax::root_name;
use crate::frontend::value::Value;
use crate::ir::{Scalar, ScalarOp};

impl Interpreter<'_> {
    pub fn assign_statement(&mut self, assign: &'static ast::StmtAssign) -> Result<()> {
        let (value, is_static) = self.eval_marked(&assign.value)?;
        assign.targets.iter().try_for_each(|target| match is_static {
            true => self.destructure(target, value.clone(), &mut Self::bind_static),
            false => self.assign(target, value.clone()),
        })
    }

    /// Assigns to a target that is not a tuple.
    pub fn kernel_assign(&mut self, target: &'static Expr, value: Value) -> Result<()> {
        match target {
            Expr::Name(name) if self.frame.scope.local(&name.id).is_none() => {
                let copy = self.copy(value)?;
                self.frame.scope.names.set(&name.id, copy);
                Ok(())
            }
            _ => {
                let named = self.eval_reference(target)?;
                if target.is_subscript_expr() && self.has_hook(&named, "_assign") {
                    return self.call_special(&named, "_assign", [value].into()).map(drop);
                }
                self.assignable(target, named).and_then(|place| self.store_all(&place, value))
            }
        }
    }

    pub fn annotated_assign(&mut self, assign: &'static ast::StmtAnnAssign) -> Result<()> {
        let Some(value) = &assign.value else {
            return self.fail("annotation", "a variable needs a value when it is declared");
        };
        let value = self.eval(value)?;
        let annotation = self.eval(&assign.annotation).and_then(|annotation| self.annotation(annotation))?;
        let value = self.conform(value, &annotation)?;
        if let Some(name) = assign.target.as_name_expr()
            && let Some((Value::Place(place), _)) = self.frame.scope.local(&name.id)
            && self.scalar_of(&value)? != place.scalar
        {
            return self.fail("annotation", format!("`{}` already has the type `{}`", name.id, place.scalar));
        }
        self.assign(&assign.target, value)
    }

    pub fn augmented_assign(&mut self, assign: &'static ast::StmtAugAssign) -> Result<()> {
        use ScalarOp::*;

        let named = self.eval_reference(&assign.target)?;
        let target = self.at(&*assign.target, |this| this.assignable(&assign.target, named))?;
        if self.has_hook(&target, "_update") {
            let op = Value::str(scalar_op(assign.op).map_or("", ScalarOp::name));
            let operand = self.eval(&assign.value)?;
            return self.call_special(&target, "_update", [op, operand].into()).map(drop);
        }
        let Value::Place(place) = target else { return self.expected("a number, a vector or a matrix", &target) };
        let operand = self.eval(&assign.value)?;
        let atomic = scalar_op(assign.op).filter(|op| matches!(op, Add | Sub | Mul | And | Or | Xor));
        match atomic {
            // Scaling an integer by a real must not truncate the factor first.
            Some(Mul) if !place.scalar.is_float() && self.is_real(&operand)? => {}
            Some(op @ (And | Or | Xor)) if self.is_real(&operand)? => return self.needs_integers(op, "float"),
            Some(op) => return self.update(&place, op, &operand).map(drop),
            None => {}
        }
        let old = self.load(&place)?;
        let new = self.binary(assign.op, old, operand)?;
        self.store(&place, &new)
    }

    /// Whether a class of `stdlib/` takes over an assignment to `target`, as a tile and a slice of an array do.
    fn has_hook(&self, target: &Value, method: &str) -> bool {
        let Value::Instance(instance) = target else { return false };
        instance.class.lineage().any(|class| class.is_stdlib && class.members.names.get(method).is_some())
    }

    fn is_real(&mut self, value: &Value) -> Result<bool> {
        self.numeric(value).and_then(|value| self.scalar_of(&value)).map(Scalar::is_float)
    }

    /// What a new variable, or a func's parameter, holds. Numbers become variables, even inside a container.
    pub fn copy(&mut self, value: Value) -> Result<Value> {
        self.nested(|this| match &value {
            _ if value.is_numeric() => Ok(Value::Place(Rc::new(this.variable(&value)?))),
            _ if let Some(it) = value.as_struct() => {
                this.map_struct(&it.class, it.attributes.pairs(), |this, member| {
                    this.read(member).and_then(|member| this.copy(member))
                })
            }
            Value::Tuple(_) | Value::List(_) => {
                let items = this.items(&value)?.into_iter().map(|item| this.copy(item)).try_collect()?;
                this.sequence_like(&value, items)
            }
            Value::Dict(_) => {
                let dict = this.new_dict();
                for (key, item) in this.pairs(&value)? {
                    let item = this.read(item).and_then(|item| this.copy(item))?;
                    this.insert(&dict, key, item)?;
                }
                Ok(Value::Dict(dict))
            }
            _ => Ok(value),
        })
    }

    fn bind_static(&mut self, target: &'static Expr, value: Value) -> Result<()> {
        match target {
            Expr::Name(name) if self.frame.scope.local(&name.id).is_none() => self.bind_here(target, value),
            _ => self.kernel_assign(target, value),
        }
    }

    /// The `value` that `target` names, if that is a place or a struct of places, or else why it cannot be assigned to.
    fn assignable(&mut self, target: &'static Expr, value: Value) -> Result<Value> {
        let name = root_name(target);
        let holder = name.and_then(|name| self.frame.scope.local(name));
        let (what, help) = match (&value, holder.as_ref().map(|(held, scope)| (held, &scope.kind))) {
            _ if value.is_place() => return Ok(value),
            (Value::Array(_), _) => ("an array", "assign to its elements, or call its `fill`"),
            (_, Some((held, ScopeKind::Kernel))) if !held.is_place() => {
                ("a parameter of the kernel", "copy it to a variable, and change that")
            }
            (_, Some((_, ScopeKind::Indices))) => ("a loop's index", "copy it to a variable, and change that"),
            (_, Some((_, ScopeKind::Function))) if value.is_numeric() => {
                ("not a variable in this call", "pass a variable or an array element to a `qd.template()` parameter")
            }
            _ if value.is_run_time() => ("a temporary value", "assign it to a variable, and change that"),
            _ => ("fixed while compiling", "only variables that hold numbers, and array elements, change in a kernel"),
        };
        self.fail_with("read-only", format!("{} cannot be assigned to: it is {what}", self.quote(target)), help)
    }
}
