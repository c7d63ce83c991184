//! Finds, reads and runs modules.
//!
//! Invariant: a module runs once, in order. Importing never fails for want of a file: a module that cannot be found
//! or parsed has no names but those given to it, and asking it for another is the error.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use include_dir::{Dir, include_dir};
use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Deferred, Flow};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::frontend::error::{Result, suggest};
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::scope::{Name, Namespace, Scope};
use crate::frontend::value::Value;
use crate::frontend::{Options, natives, source};

static STDLIB: Dir = include_dir!("$CARGO_MANIFEST_DIR/stdlib");
/// `qdc.compose` is the Python package's own file, so that a source means the same to CPython.
const COMPOSE: &[u8] = include_bytes!("../../../crates/qdc-python/python/qdc/compose.py");

pub struct Module {
    pub name: String,
    pub scope: Rc<Scope>,
    pub is_stdlib: bool,
    /// Whether it is the expression of a `-D`, which can name a module without importing it.
    pub is_define: bool,
    /// Where the modules of a package are.
    pub folder: Option<PathBuf>,
    pub body: &'static [Stmt],
    file: Option<FileId>,
    /// The names that `-D` gives, which nothing else may bind.
    pinned: RefCell<FxHashSet<Name>>,
    /// Its names as they were when it had run, for the imports of them that were put off.
    pub as_imported: OnceCell<Namespace>,
    /// Why a name that the module lacks might exist under Python.
    doubt: RefCell<Option<Rc<Diagnostic>>>,
}

impl Module {
    pub fn new(name: &str, file: Option<FileId>) -> Self {
        let scope = Scope::root();
        scope.names.set("__name__", Value::str(name));
        let (pinned, as_imported, doubt) = Default::default();
        Self {
            name: name.to_owned(),
            scope,
            is_stdlib: false,
            is_define: false,
            folder: None,
            body: &[],
            file,
            pinned,
            as_imported,
            doubt,
        }
    }

    /// Where the expression of a `-D` for the module `name` is evaluated.
    pub fn for_define(name: &str, file: FileId) -> Self {
        Self { is_define: true, ..Self::new(name, Some(file)) }
    }

    /// Where `node` is, unless that is in `stdlib/`.
    pub fn span(&self, node: &impl Ranged) -> Option<Span> {
        self.file.filter(|_| !self.is_stdlib).map(|file| source::span(file, node.range()))
    }

    pub fn bind(&self, name: Name, value: Value) {
        if let Value::Class(class) = &value {
            class.alias.get_or_init(|| name);
        }
        if !self.pinned.borrow().contains(name) {
            self.scope.names.set(name, value);
        }
    }

    /// The poison that stands for every name that the module lacks, if its names are not all known.
    pub fn unknown(&self) -> Option<Value> {
        self.doubt.borrow().clone().map(Value::Poison)
    }

    pub fn cast_doubt(&self, cause: Rc<Diagnostic>) {
        self.doubt.replace(Some(cause));
    }
}

/// The modules that have been imported, and how to find others.
pub struct Imports {
    modules: FxHashMap<String, Rc<Module>>,
    entry: Option<(PathBuf, Rc<Module>)>,
    folders: Vec<PathBuf>,
    /// Each `-D`, as a module, a name and a value.
    defines: Vec<(String, Name, Rc<Deferred>)>,
}

impl Default for Imports {
    fn default() -> Self {
        let module = Module { is_stdlib: true, ..Module::new("_qdc", None) };
        natives::all().for_each(|native| module.bind(native.name, Value::Native(native)));
        let modules = FxHashMap::from_iter([(module.name.clone(), Rc::new(module))]);
        Self { modules, entry: None, folders: Vec::new(), defines: Vec::new() }
    }
}

impl Imports {
    pub fn natives(&self) -> Rc<Module> {
        self.modules["_qdc"].clone()
    }

    /// What `name` holds now in the module `path`, if that has been imported.
    pub fn held(&self, path: &str, name: &str) -> Option<Value> {
        self.modules.get(path)?.scope.names.get(name)
    }

    /// A module that has begun to run.
    pub fn running(&self, path: &str) -> Option<Rc<Module>> {
        let entry = self.entry.as_ref().map(|(_, entry)| entry).filter(|entry| entry.name == path);
        entry.or_else(|| self.modules.get(path)).cloned()
    }

    pub fn is_entry(&self, module: &Rc<Module>) -> bool {
        self.entry.as_ref().is_some_and(|(_, entry)| Rc::ptr_eq(entry, module))
    }
}

/// A module's file, or a package's folder, or both.
struct Found {
    file: Option<(PathBuf, Vec<u8>)>,
    folder: Option<PathBuf>,
    is_stdlib: bool,
}

impl Interpreter<'_> {
    pub fn run_entry(&mut self, options: &Options) -> Result<Rc<Module>> {
        let path = &options.source;
        self.imports.folders = path.parent().map(Path::to_owned).into_iter().chain(options.include.clone()).collect();
        for (target, text) in &options.defines {
            let Some((module, name)) = target.rsplit_once('.') else {
                return self.fail_with(
                    "define",
                    format!("`-D {target}` names no module"),
                    "write `-D module.name=EXPR`",
                );
            };
            let file = source::decode(&mut self.sources, &format!("-D {target}"), text.trim().as_bytes())?;
            let value = Deferred::define(module, file, source::parse_expression(&self.sources, file)?);
            self.imports.defines.push((module.to_owned(), name.to_owned().leak(), value));
        }

        let Some(bytes) = self.read_file(path)? else {
            return self.fail("unreadable", format!("there is no file {}", path.display()));
        };
        let file = source::decode(&mut self.sources, &path.display().to_string(), &bytes)?;
        let body = source::parse_module(&self.sources, file)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // The module runs as if imported, so that its `__main__` block does not.
        let name = if stem == "__main__" { "main" } else { stem.trim_end_matches(".qd") };
        let module = Rc::new(Module { body, ..Module::new(name, Some(file)) });
        self.imports.entry = Some((path.clone(), module.clone()));
        self.run_module(&module)?;
        Ok(module)
    }

    /// Warns of each `-D` that nothing has read.
    pub fn check_defines(&mut self, entry: &Module) {
        for (module, name, _) in self.imports.defines.iter().filter(|(.., value)| !value.is_read()) {
            let warning =
                Diagnostic::warning("define", format!("`-D {module}.{name}` has no effect: nothing reads it"));
            let warning = warning.help(format!("the entry module is called `{}`", entry.name));
            let names = self.imports.running(module).map(|module| module.scope.names.keys()).unwrap_or_default();
            self.diagnostics.push(suggest(warning, name, names));
        }
    }

    /// The module with the dotted name `path`.
    pub fn import(&mut self, path: &str) -> Result<Rc<Module>> {
        if let Some(module) = self.imports.modules.get(path) {
            return Ok(module.clone());
        }
        let (package, name) = match path.rsplit_once('.') {
            Some((package, name)) => (Some(self.nested(|this| this.import(package))?), name),
            None if path == "taichi" => return self.import("quadrants"),
            None => (None, path),
        };
        if let Some(module) = self.load_module(package.as_deref(), name)? {
            return Ok(module);
        }
        let language = package.clone().filter(|package| self.is_left_to_wheel(package, name));
        if let Some(language) = &language
            && let Some(module) = self.load_from_wheel(path)?
        {
            language.bind(name.to_owned().leak(), Value::Module(module.clone()));
            return Ok(module);
        }
        let module = Rc::new(Module::new(path, None));
        module.cast_doubt(self.why_missing(path, package.filter(|_| language.is_none()), name));
        self.imports.modules.insert(path.to_owned(), module.clone());
        self.run_module(&module)?;
        Ok(module)
    }

    /// Whether `package` is the language's, and `name` a public name that `stdlib/` neither has nor refuses.
    fn is_left_to_wheel(&mut self, package: &Rc<Module>, name: &str) -> bool {
        package.name == "quadrants"
            && !name.starts_with('_')
            && matches!(self.optional_attribute(&Value::Module(package.clone()), name), Ok(None))
    }

    /// Ordinary source that is installed inside the language's package, and that a folder to import from holds.
    fn load_from_wheel(&mut self, path: &str) -> Result<Option<Rc<Module>>> {
        let (package, name) = path.rsplit_once('.').expect("it is in a package");
        for folder in self.imports.folders.clone() {
            let installed = Module { folder: Some(folder.join(package)), ..Module::new(package, None) };
            if let Some(module) = self.load_module(Some(&installed), name)? {
                return Ok(Some(module));
            }
        }
        Ok(None)
    }

    /// The error has no place yet: it belongs wherever the module is used.
    fn why_missing(&mut self, path: &str, package: Option<Rc<Module>>, name: &str) -> Rc<Diagnostic> {
        if let Some(cause) = package.as_ref().and_then(|package| package.doubt.borrow().clone()) {
            return cause;
        }
        // `quadrants.simt`, say, is refused by the `__getattr__` of its package.
        let refusal = package.filter(|package| package.is_stdlib).map(|it| self.attribute(&Value::Module(it), name));
        Rc::new(match refusal {
            Some(Err(cause)) => Diagnostic { labels: Vec::new(), trace: Vec::new(), ..*cause },
            _ => Diagnostic::error("unknown-module", format!("qdc cannot evaluate the module `{path}`"))
                .help("if the module is yours, name its folder with `-I`"),
        })
    }

    /// The module `name` of `package`, or at the top level, if there is one.
    pub fn load_module(&mut self, package: Option<&Module>, name: &str) -> Result<Option<Rc<Module>>> {
        let path = package.map_or_else(|| name.to_owned(), |package| format!("{}.{name}", package.name));
        if let Some(module) = self.imports.modules.get(&path) {
            return Ok(Some(module.clone()));
        }
        let Some(Found { file, folder, is_stdlib }) = self.find(package, name)? else { return Ok(None) };
        if let (Some((entry_path, entry)), Some((path, _))) = (&self.imports.entry, &file)
            && entry_path == path
        {
            return Ok(Some(entry.clone()));
        }
        let parsed = file.map(|(path, bytes)| {
            let file = source::decode(&mut self.sources, &path.display().to_string(), &bytes)?;
            Result::Ok((file, source::parse_module(&self.sources, file)?))
        });
        let (file, body) = parsed.as_ref().and_then(|parsed| parsed.as_ref().ok().copied()).unzip();
        let module = Rc::new(Module { is_stdlib, folder, body: body.unwrap_or_default(), ..Module::new(&path, file) });
        if let Some(Err(error)) = parsed {
            module.cast_doubt(error.into());
        }
        self.imports.modules.insert(path, module.clone());
        if let Err(error) = self.run_module(&module) {
            module.cast_doubt(error.clone().into());
            return Err(error);
        }
        module.as_imported.get_or_init(|| module.scope.names.clone());
        Ok(Some(module))
    }

    fn run_module(&mut self, module: &Rc<Module>) -> Result<()> {
        for (_, name, value) in self.imports.defines.iter().filter(|(target, ..)| *target == module.name) {
            module.scope.names.set(name, Value::Deferred(value.clone()));
            module.pinned.borrow_mut().insert(name);
        }
        self.at_import_time(Frame::new(module.clone(), module.scope.clone()), |this| {
            module.body.chunks(1).try_for_each(|stmt| {
                if this.imports.is_entry(module) {
                    this.renew_budget();
                }
                match this.run(stmt)? {
                    Flow::Next => Ok(()),
                    _ => {
                        this.at(&stmt[0], |this| this.fail("syntax", "invalid syntax: there is nothing here to leave"))
                    }
                }
            })
        })
    }

    fn find(&self, package: Option<&Module>, name: &str) -> Result<Option<Found>> {
        if !name.chars().all(|character| character == '_' || character.is_alphanumeric()) || name.is_empty() {
            return Ok(None);
        }
        let folders: Vec<(&Path, bool)> = match package {
            Some(package) => package.folder.iter().map(|folder| (&**folder, package.is_stdlib)).collect(),
            None => {
                let own = (Path::new(if name == "quadrants" { "" } else { "python" }), true);
                std::iter::once(own).chain(self.imports.folders.iter().map(|folder| (&**folder, false))).collect()
            }
        };
        for &(folder, is_stdlib) in &folders {
            let stem = folder.join(name);
            for (path, folder) in [(stem.join("__init__.py"), Some(stem.clone())), (stem.with_extension("py"), None)] {
                let bytes = match is_stdlib {
                    true if path == Path::new("python/qdc/compose.py") => Some(COMPOSE.to_vec()),
                    true => STDLIB.get_file(&path).map(|file| file.contents().to_vec()),
                    false if folder.as_ref().is_some_and(|folder| !self.files.is_folder(folder)) => None,
                    false => self.read_file(&path)?,
                };
                if let Some(bytes) = bytes {
                    return Ok(Some(Found { file: Some((path, bytes)), folder, is_stdlib }));
                }
            }
        }
        let mut bare = folders.iter().filter(|(_, is_stdlib)| !is_stdlib).map(|(folder, _)| folder.join(name));
        let folder = bare.find(|folder| self.files.is_folder(folder));
        Ok(folder.map(|folder| Found { file: None, folder: Some(folder), is_stdlib: false }))
    }

    fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.files
            .read(path)
            .or_else(|error| self.fail("unreadable", format!("cannot read {}: {error}", path.display())))
    }
}
