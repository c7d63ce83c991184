//! Runs `def`, `lambda` and decorators.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast as ast;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::{Name, Namespace};
use crate::frontend::value::{Definition, Function, Syntax, Value};

impl Interpreter<'_> {
    pub fn function(&mut self, name: Name, syntax: Syntax) -> Result<Rc<Function>> {
        self.spend_on_object()?;
        let defaults = syntax.named_parameters().map(|parameter| parameter.default.as_deref());
        let defaults =
            defaults.map(|default| default.map(|expr| self.eval_or_poison(expr)).transpose()).try_collect()?;
        let (module, scope) = (self.frame.module.clone(), self.frame.scope.clone());
        let (annotations, is_generator) = (OnceCell::new(), OnceCell::new());
        let definition = Rc::new(Definition { name, syntax, module, scope, defaults, annotations, is_generator });
        Ok(Rc::new(Function { definition, decorator: None, attributes: Namespace::new(self.stage.region()) }))
    }

    pub fn define_function(&mut self, def: &'static ast::StmtFunctionDef) -> Result<()> {
        if def.is_async {
            return self.unsupported("`async`");
        }
        self.define(&def.name, &def.decorator_list, |this| {
            let function = this.function(&def.name, Syntax::Def(def))?;
            // Annotations can wait until they are needed, and so need no imports, unless a name may be bound anew.
            let may_change =
                this.frame.call.is_some() || this.is_all_or_nothing || this.imports.is_entry(&this.frame.module);
            if may_change && !def.decorator_list.is_empty() {
                this.annotations(&function.definition)?;
            }
            Ok(Value::Function(function))
        })
    }

    /// Binds `name` to what `make` gives, once it has been decorated.
    pub(super) fn define(
        &mut self,
        name: Name,
        decorators: &'static [ast::Decorator],
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<()> {
        let functions: Vec<_> = decorators.iter().map(|decorator| self.eval(&decorator.expression)).try_collect()?;
        let mut value = make(self)?;
        for (decorator, function) in decorators.iter().zip(functions).rev() {
            value = self.at(decorator, |this| this.call(&function, [value].into()))?;
        }
        self.bind(name, value)
    }
}
