//! What `qdc.recorded` is built from: functions that are taken from a file without running the code around them.
//!
//! Invariant: a function has the path and the count that the recorder gives it.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{Expr, Stmt};

use super::Native;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Module;
use crate::frontend::scope::{Name, Namespace, ScopeKind};
use crate::frontend::source;
use crate::frontend::staged::{Annotation, Annotations};
use crate::frontend::value::{Definition, Function, Syntax, Value};

pub static NATIVES: &[Native] = &[
    Native::new("source", 1, unrun_module),
    Native::new("definition", 5, definition),
    Native::new("enclose", 3, enclose),
    Native::new("as_stored", 1, as_stored),
];

/// `source(path)`, from the folder of the file that asks.
fn unrun_module(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let name = this.text(&args[0])?;
    let path = Path::new(this.span.map_or("", |span| this.sources.name(span.file))).with_file_name(&*name);
    let bytes = this.files.read(&path).and_then(|bytes| bytes.ok_or(std::io::ErrorKind::NotFound.into()));
    let bytes = bytes.or_else(|error| this.fail("unreadable", format!("cannot read {}: {error}", path.display())))?;
    let file = source::decode(&mut this.sources, &path.display().to_string(), &bytes)?;
    let mut module = Module::new("__main__", Some(file));
    module.body = source::parse_module(&this.sources, file)?;
    Ok(Value::Module(Rc::new(module)))
}

/// `definition(module, path, nth, defaults, types)`. Unless `types` is `None`, it stands for all the annotations.
fn definition(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Module(module) = &args[0] else { return this.expected("a module", &args[0]) };
    let (path, nth) = (this.text(&args[1])?, this.known_size(&args[2], "`nth`", i32::MAX as usize)?);
    let mut search = Search { wanted: path.split('.').collect(), within: Vec::new(), found: Vec::new() };
    search.visit_body(module.body);
    let Some(&(name, syntax)) = search.found.get(nth) else {
        module.unknown().map(|cause| this.read(cause)).transpose()?;
        return this.fail("unknown-name", format!("the module `{}` defines no such `{path}`", module.name));
    };
    let names = syntax.named_parameters().map(|it| it.name().as_str()).collect_vec();
    let defaults = by_name(this, &args[3], &names)?;
    let annotations = OnceCell::new();
    if !args[4].is(&Value::None) {
        let names = [&names[..], &["return"]].concat();
        let types = by_name(this, &args[4], &names)?.into_iter().zip(names).map(|(given, name)| match given {
            None if name == "self" => Ok(Annotation::Template),
            given => this.annotation(given.unwrap_or(Value::None)),
        });
        let mut parameters: Vec<_> = types.try_collect()?;
        let result = parameters.pop().expect("`return` is the last name");
        annotations.get_or_init(|| Rc::new(Annotations { parameters, result }));
    }
    this.spend_on_object()?;
    let (module, scope) = (module.clone(), module.scope.child(ScopeKind::Function));
    let definition = Definition { name, syntax, module, scope, defaults, annotations, is_generator: OnceCell::new() };
    let function = Function { definition: Rc::new(definition), decorator: None, attributes: Namespace::default() };
    Ok(Value::Function(Rc::new(function)))
}

fn by_name(this: &mut Interpreter, dict: &Value, names: &[Name]) -> Result<Vec<Option<Value>>> {
    let given = this.keywords_from(dict)?;
    Ok(names.iter().map(|name| given.iter().find(|(key, _)| **key == **name).map(|it| it.1.clone())).collect())
}

/// `enclose(function, name, value)` sets a variable of the scope around a function.
fn enclose(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Function(function) = &args[0] else { return this.expected("a function", &args[0]) };
    this.check_mutable(None, "a closure")?;
    function.definition.scope.names.set(this.text(&args[1])?.leak(), args[2].clone());
    Ok(Value::None)
}

/// `as_stored(array)` gives the array, which now keeps its layout if it is exported.
fn as_stored(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Array(array) = &args[0] else { return this.expected("an array", &args[0]) };
    this.output.shown_as_stored.push(array.clone());
    Ok(args[0].clone())
}

/// Finds the functions that have a path, in the order of the file.
struct Search<'p> {
    wanted: Vec<&'p str>,
    within: Vec<Name>,
    found: Vec<(Name, Syntax)>,
}

impl Search<'_> {
    fn enter(&mut self, name: Name, syntax: Option<Syntax>, walk: impl FnOnce(&mut Self)) {
        self.within.push(name);
        if self.within == self.wanted {
            self.found.extend(syntax.map(|syntax| (name, syntax)));
        } else if self.wanted.starts_with(&self.within) {
            walk(self);
        }
        self.within.pop();
    }
}

impl SourceOrderVisitor<'static> for Search<'_> {
    fn visit_stmt(&mut self, stmt: &'static Stmt) {
        let walk = |search: &mut Self| source_order::walk_stmt(search, stmt);
        match stmt {
            Stmt::FunctionDef(def) if !def.is_async => self.enter(&def.name, Some(Syntax::Def(def)), walk),
            Stmt::ClassDef(class) => self.enter(&class.name, None, walk),
            _ => walk(self),
        }
    }

    fn visit_expr(&mut self, expr: &'static Expr) {
        let walk = |search: &mut Self| source_order::walk_expr(search, expr);
        match expr {
            Expr::Lambda(lambda) => self.enter("<lambda>", Some(Syntax::Lambda(lambda)), walk),
            _ => walk(self),
        }
    }
}
