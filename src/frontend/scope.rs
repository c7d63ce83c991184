//! Where names live.
//!
//! Python gives a scope to each module, class and call. The kernel language also gives one to each block.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::staged::RegionId;
use super::value::{Class, Value};

pub type Name = &'static str;

/// Names and their values, in the order in which they were first bound.
#[derive(Clone, Default)]
pub struct Namespace {
    entries: RefCell<IndexMap<Name, Value, FxBuildHasher>>,
    /// Where the object, the class or the call that has these names was made, if in a kernel.
    pub region: Cell<Option<RegionId>>,
}

impl Namespace {
    pub fn new(region: Option<RegionId>) -> Self {
        Self { region: region.into(), ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.entries.borrow().get(name).cloned()
    }

    pub fn set(&self, name: Name, value: Value) {
        self.entries.borrow_mut().insert(name, value);
    }

    pub fn remove(&self, name: &str) {
        self.entries.borrow_mut().shift_remove(name);
    }

    pub fn clear(&self) {
        self.entries.borrow_mut().clear();
    }

    pub fn keys(&self) -> Vec<Name> {
        self.entries.borrow().keys().copied().collect()
    }

    pub fn pairs(&self) -> Vec<(Name, Value)> {
        self.entries.borrow().iter().map(|(&name, value)| (name, value.clone())).collect()
    }
}

pub enum ScopeKind {
    Module,
    /// The class is there once its body has run.
    Class(OnceCell<Rc<Class>>),
    /// The parameters of a func, or all the variables of a plain function.
    Function,
    /// The parameters of a kernel.
    Kernel,
    /// The targets of a loop or a comprehension.
    Indices,
    Block,
}

pub struct Scope {
    pub kind: ScopeKind,
    pub names: Namespace,
    parent: Option<Rc<Scope>>,
}

impl Scope {
    pub fn root() -> Rc<Self> {
        Rc::new(Self { kind: ScopeKind::Module, names: Namespace::default(), parent: None })
    }

    pub fn child(self: &Rc<Self>, kind: ScopeKind) -> Rc<Self> {
        self.child_in(kind, None)
    }

    /// A scope that other code can change, through `nonlocal` or as a class.
    pub fn child_in(self: &Rc<Self>, kind: ScopeKind, region: Option<RegionId>) -> Rc<Self> {
        Rc::new(Self { kind, names: Namespace::new(region), parent: Some(self.clone()) })
    }

    /// This scope, then those around it.
    pub fn chain(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    /// The scopes whose names code in this one can read. A method cannot read those of its class.
    pub fn visible(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        self.chain().filter(|scope| Rc::ptr_eq(scope, self) || !matches!(scope.kind, ScopeKind::Class(_)))
    }

    pub fn lookup(self: &Rc<Self>, name: &str) -> Option<Value> {
        self.visible().find_map(|scope| scope.names.get(name))
    }

    /// The value of `name` and the scope that holds it, if that belongs to the innermost kernel or function.
    pub fn local(self: &Rc<Self>, name: &str) -> Option<(Value, &Rc<Self>)> {
        for scope in self.chain() {
            match (scope.names.get(name), &scope.kind) {
                (Some(value), _) => return Some((value, scope)),
                (None, ScopeKind::Block | ScopeKind::Indices) => {}
                (None, _) => break,
            }
        }
        None
    }
}
