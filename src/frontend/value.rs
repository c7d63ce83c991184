//! What an expression evaluates to.
//!
//! Invariant: only [`Value::Number`] and [`Value::Formula`], and what holds or points to one, depend on the run. All
//! else is known now. Syntax trees live as long as the process, so values point into them freely.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use indexmap::IndexMap;
use ruff_python_ast as ast;
use rustc_hash::FxBuildHasher;

use super::natives::Native;
use super::python::{Deferred, Key, Module};
use super::scope::{Name, Namespace, Scope};
use super::staged::{Annotations, Array, Formula, Matrix, Number, Place, RegionId};
use crate::diagnostic::Diagnostic;
use crate::ir::Scalar;

#[derive(Clone)]
pub enum Value {
    None,
    Ellipsis,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Rc<str>),
    Tuple(Rc<[Value]>),
    List(Rc<List>),
    Dict(Rc<Dict>),
    /// Start, stop and step.
    Slice(Rc<[Value; 3]>),

    Function(Rc<Function>),
    Native(&'static Native),
    Method(Rc<Method>),
    Class(Rc<Class>),
    Instance(Rc<Instance>),
    Super(Rc<Super>),
    Module(Rc<Module>),

    Dtype(Scalar),
    Number(Number),
    /// A number that is set at load. It is emitted when a routine reads it, or a kernel needs it as an operand.
    Formula(Formula),
    Matrix(Rc<Matrix>),
    Array(Rc<Array>),

    /// A variable or an array element. Names and containers hold places, and reading one loads it.
    Place(Rc<Place>),
    /// An import or a `-D` that has not run yet. Only names hold these, and reading one runs it.
    Deferred(Rc<Deferred>),
    /// What could not be evaluated, and why. Names and containers hold poison, and reading it is the error.
    Poison(Rc<Diagnostic>),
}

pub struct List {
    pub items: RefCell<Vec<Value>>,
    /// Where it was made, if in a kernel. Growing it from a run-time branch would grow it whichever way that went.
    pub region: Cell<Option<RegionId>>,
}

#[derive(Default)]
pub struct Dict {
    /// Each key maps to itself as a value, and to its item.
    pub entries: RefCell<IndexMap<Key, (Value, Value), FxBuildHasher>>,
    /// Where it was made, if in a kernel.
    pub region: Option<RegionId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decorator {
    Kernel,
    /// A kernel's `grad`.
    Adjoint,
    /// A kernel's `resume`.
    Resume,
    Func,
    RealFunc,
    /// A func in a kernel, and a plain function elsewhere.
    Pyfunc,
}

impl Decorator {
    pub fn is_launched(self) -> bool {
        matches!(self, Self::Kernel | Self::Adjoint | Self::Resume)
    }
}

pub struct Function {
    pub definition: Rc<Definition>,
    pub decorator: Option<Decorator>,
    pub attributes: Namespace,
}

/// What running a `def` or a `lambda` captures.
pub struct Definition {
    pub name: Name,
    pub syntax: Syntax,
    pub module: Rc<Module>,
    pub scope: Rc<Scope>,
    /// One for each parameter but `*args` and `**kwargs`.
    pub defaults: Vec<Option<Value>>,
    pub annotations: OnceCell<Rc<Annotations>>,
    pub is_generator: OnceCell<bool>,
}

#[derive(Clone, Copy)]
pub enum Syntax {
    Def(&'static ast::StmtFunctionDef),
    Lambda(&'static ast::ExprLambda),
}

impl Syntax {
    pub fn parameters(self) -> Option<&'static ast::Parameters> {
        match self {
            Self::Def(def) => Some(&def.parameters),
            Self::Lambda(lambda) => lambda.parameters.as_deref(),
        }
    }

    /// The parameters but `*args` and `**kwargs`.
    pub fn named_parameters(self) -> impl Iterator<Item = &'static ast::ParameterWithDefault> {
        self.parameters().into_iter().flat_map(ast::Parameters::iter_non_variadic_params)
    }

    /// The statements of a `def`.
    pub fn body(self) -> &'static [ast::Stmt] {
        match self {
            Self::Def(def) => &def.body,
            Self::Lambda(_) => &[],
        }
    }
}

pub struct Method {
    pub function: Rc<Function>,
    pub receiver: Value,
}

pub struct Class {
    pub name: Name,
    /// The first name that a module binds it to.
    pub alias: OnceCell<Name>,
    pub members: Rc<Scope>,
    /// In the order in which they are searched.
    pub ancestors: Vec<Rc<Class>>,
    /// Unless that is `type`.
    pub metaclass: Option<Rc<Class>>,
    pub is_stdlib: bool,
}

impl Class {
    /// The class, then its ancestors.
    pub fn lineage(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::once(self).chain(&self.ancestors)
    }

    pub fn member(self: &Rc<Self>, name: &str) -> Option<Value> {
        self.lineage().find_map(|class| class.members.names.get(name))
    }

    /// A member such as `__setattr__`, unless it is the one that every class has from `object`.
    pub fn hook(self: &Rc<Self>, name: &str) -> Option<Value> {
        self.lineage().take(self.ancestors.len()).find_map(|class| class.members.names.get(name))
    }

    pub fn descends_from(self: &Rc<Self>, ancestor: &Rc<Self>) -> bool {
        self.lineage().any(|class| Rc::ptr_eq(class, ancestor))
    }
}

pub struct Instance {
    pub class: Rc<Class>,
    pub attributes: Namespace,
    /// The number, string, tuple or dict that it is wherever its class says nothing else, as an `IntEnum` is an `int`.
    pub base: Option<Value>,
}

/// A view of `receiver` that has only the members of the classes after `class`.
pub struct Super {
    pub class: Rc<Class>,
    pub receiver: Value,
}

impl Value {
    pub fn str(text: impl Into<Rc<str>>) -> Self {
        Self::Str(text.into())
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(items.into_iter().collect())
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i128)
    }

    /// The built-in value that this one extends, or else itself.
    pub fn plain(&self) -> &Self {
        match self {
            Self::Instance(instance) => instance.base.as_ref().unwrap_or(self),
            _ => self,
        }
    }

    /// The value of an `int` or a `bool`.
    pub fn as_int(&self) -> Option<i128> {
        match *self.plain() {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            _ => None,
        }
    }

    /// The value of any known number.
    pub fn as_float(&self) -> Option<f64> {
        match *self.plain() {
            Self::Float(value) => Some(value),
            _ => self.as_int().map(|value| value as f64),
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.plain(), Self::Bool(_) | Self::Int(_) | Self::Float(_) | Self::Number(_) | Self::Formula(_))
    }

    /// Whether it is a scalar, a vector or a matrix.
    pub fn is_numeric(&self) -> bool {
        self.is_scalar() || matches!(self, Self::Matrix(_))
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self.plain(), Self::Tuple(_) | Self::List(_))
    }

    /// Whether it is a scalar, a vector or a matrix that is not known until the kernel runs.
    pub fn is_run_time(&self) -> bool {
        self.entries().iter().any(|entry| matches!(entry, Self::Number(_) | Self::Formula(_)))
    }

    /// The same, unless it is known once the bundle is loaded.
    pub fn is_emitted(&self) -> bool {
        self.entries().iter().any(|entry| matches!(entry, Self::Number(_)))
    }

    /// The address of a value that has an identity.
    pub fn address(&self) -> Option<*const ()> {
        Some(match self {
            Self::Tuple(items) => Rc::as_ptr(items).cast(),
            Self::List(list) => Rc::as_ptr(list).cast(),
            Self::Dict(dict) => Rc::as_ptr(dict).cast(),
            Self::Function(function) => Rc::as_ptr(function).cast(),
            Self::Native(native) => std::ptr::from_ref(*native).cast(),
            Self::Method(method) => Rc::as_ptr(method).cast(),
            Self::Class(class) => Rc::as_ptr(class).cast(),
            Self::Instance(instance) => Rc::as_ptr(instance).cast(),
            Self::Module(module) => Rc::as_ptr(module).cast(),
            Self::Matrix(matrix) => Rc::as_ptr(matrix).cast(),
            Self::Array(array) => array.address(),
            _ => return None,
        })
    }

    /// Python's `is`.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) | (Self::Ellipsis, Self::Ellipsis) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Dtype(a), Self::Dtype(b)) => a == b,
            (Self::Formula(a), Self::Formula(b)) => a == b,
            _ => self.address().is_some() && self.address() == other.address(),
        }
    }
}
