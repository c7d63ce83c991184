//! Runs `import` statements.
//!
//! The entry module imports at once, as Python does. Any other module's imports wait until their names are read, so
//! a large package costs only what is used.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr};

use super::Module;
use crate::diagnostic::{FileId, Span};
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::syntax::bound_name;
use crate::frontend::value::Value;

/// The names that the expression of a `-D` can use whatever its module imports, and their modules.
const DEFINE_IMPORTS: &[(&str, &str)] = &[("qd", "quadrants"), ("ti", "quadrants"), ("taichi", "quadrants")];

pub struct Deferred {
    task: Task,
    span: Option<Span>,
    is_running: Cell<bool>,
    is_read: Cell<bool>,
    value: OnceCell<Value>,
}

enum Task {
    Import(String),
    ImportFrom(String, &'static str),
    /// With the module whose name it overrides.
    Define(String, FileId, &'static Expr),
}

impl Deferred {
    fn new(task: Task, span: Option<Span>) -> Rc<Self> {
        Rc::new(Self { task, span, is_running: Cell::new(false), is_read: Cell::new(false), value: OnceCell::new() })
    }

    pub fn define(module: &str, file: FileId, expr: &'static Expr) -> Rc<Self> {
        Self::new(Task::Define(module.to_owned(), file, expr), None)
    }

    pub fn is_define(&self) -> bool {
        matches!(self.task, Task::Define(..))
    }

    pub fn is_read(&self) -> bool {
        self.is_read.get()
    }
}

impl Interpreter<'_> {
    pub fn import_statement(&mut self, import: &'static ast::StmtImport) -> Result<()> {
        for alias in &import.names {
            let path = if alias.asname.is_some() { alias.name.as_str() } else { bound_name(alias) };
            if self.imports_at_once() {
                let module = self.import(&alias.name)?;
                // A `try` around an import asks whether the module is there.
                if let Some(unknown) = module.unknown().filter(|_| self.is_all_or_nothing) {
                    self.read(unknown)?;
                }
            }
            self.bind_import(alias, Task::Import(path.to_owned()))?;
        }
        Ok(())
    }

    pub fn import_from_statement(&mut self, import: &'static ast::StmtImportFrom) -> Result<()> {
        let path = self.absolute_path(import)?;
        import.names.iter().try_for_each(|alias| match alias.name.as_str() {
            "*" => self.import_all(&path),
            name => self.bind_import(alias, Task::ImportFrom(path.clone(), name)),
        })
    }

    fn imports_at_once(&self) -> bool {
        self.imports.is_entry(&self.frame.module) || self.is_all_or_nothing
    }

    fn bind_import(&mut self, alias: &'static ast::Alias, task: Task) -> Result<()> {
        let held = if let Task::ImportFrom(path, name) = &task { self.imports.held(path, name) } else { None };
        let mut value = held.unwrap_or_else(|| Value::Deferred(Deferred::new(task, self.frame.module.span(alias))));
        if let Value::Deferred(deferred) = &value
            && self.imports_at_once()
        {
            value = self.force(deferred)?;
        }
        if self.is_all_or_nothing {
            value = self.read(value)?;
        }
        self.bind(bound_name(alias), value)
    }

    fn import_all(&mut self, path: &str) -> Result<()> {
        let module = self.import(path)?;
        if let Some(Value::Poison(cause)) = module.unknown() {
            self.frame.module.cast_doubt(cause);
        }
        let Some(listed) = module.scope.names.get("__all__") else {
            let mut public = module.scope.names.pairs().into_iter().filter(|(name, _)| !name.starts_with('_'));
            return public.try_for_each(|(name, held)| self.bind(name, held));
        };
        for name in self.read(listed).and_then(|listed| self.iterate(&listed))? {
            let name = self.text(&name)?.leak();
            let missing = Value::Deferred(Deferred::new(Task::ImportFrom(path.to_owned(), name), self.span));
            self.bind(name, module.scope.names.get(name).unwrap_or(missing))?;
        }
        Ok(())
    }

    fn absolute_path(&self, import: &ast::StmtImportFrom) -> Result<String> {
        let tail = import.module.as_ref().map(ast::Identifier::as_str);
        let here = &self.frame.module;
        let mut parts: Vec<_> = here.name.split('.').collect();
        let kept = (parts.len() + usize::from(here.folder.is_some())).saturating_sub(import.level as usize);
        match (import.level, kept) {
            (0, _) => parts.clear(),
            (_, 0) => {
                let help = "import it by its full name, and name the folder above its package with `-I`";
                return self.fail_with("unknown-module", "this relative import is not inside a package", help);
            }
            _ => parts.truncate(kept),
        }
        parts.extend(tail);
        Ok(parts.join("."))
    }

    /// The value of `deferred`, which may be poison.
    pub fn force(&mut self, deferred: &Deferred) -> Result<Value> {
        deferred.is_read.set(true);
        self.glance_at(deferred)
    }

    /// As [`Self::force`], but it does not count as a read.
    pub fn glance_at(&mut self, deferred: &Deferred) -> Result<Value> {
        if let Some(value) = deferred.value.get() {
            return Ok(value.clone());
        }
        if deferred.is_running.replace(true) {
            return match deferred.is_define() {
                true => self.fail("define", "a `-D` cannot use the name that it overrides"),
                false => self.fail("unknown-module", "this import depends on itself"),
            };
        }
        let outer = self.span;
        self.span = deferred.span.or(outer);
        let natives = self.imports.natives();
        let result =
            self.at_import_time(Frame::new(natives.clone(), natives.scope.clone()), |this| this.perform(deferred));
        self.span = outer;
        deferred.is_running.set(false);
        let value = match result {
            Err(error) if matches!(error.code, "budget" | "recursion") => return Err(error),
            result => result.unwrap_or_else(|error| Value::Poison(error.into())),
        };
        Ok(deferred.value.get_or_init(|| value).clone())
    }

    fn perform(&mut self, deferred: &Deferred) -> Result<Value> {
        match &deferred.task {
            Task::Import(path) => self.import(path).map(Value::Module),
            Task::ImportFrom(path, name) => {
                let module = self.import(path)?;
                match module.as_imported.get().and_then(|names| names.get(name)) {
                    Some(Value::Deferred(other)) if other.is_running.get() => {}
                    Some(held) => return self.resolve_global(held, &module, name),
                    None => {}
                }
                self.attribute(&Value::Module(module), name)
            }
            Task::Define(path, file, expr) => {
                let overridden = self.imports.running(path).expect("only its module holds a `-D`");
                let module = Rc::new(Module::for_define(path, *file));
                for (name, path) in DEFINE_IMPORTS {
                    module.bind(name, Value::Deferred(Deferred::new(Task::Import((*path).to_owned()), None)));
                }
                overridden.scope.names.pairs().into_iter().for_each(|(name, held)| module.bind(name, held));
                self.in_frame(Frame::new(module.clone(), module.scope.clone()), |this| this.eval(expr))
            }
        }
    }

    /// What `module` holds under `name`, or else its submodule of that name.
    pub fn module_attribute(&mut self, module: &Rc<Module>, name: &str) -> Result<Option<Value>> {
        match module.scope.names.get(name) {
            // `from . import name`, in a package's own file, is asking for the submodule.
            Some(Value::Deferred(deferred)) if deferred.is_running.get() => {}
            Some(held) => return Ok(Some(held)),
            None => {}
        }
        Ok(self.load_module(Some(module), name)?.map(Value::Module).or_else(|| module.unknown()))
    }
}
