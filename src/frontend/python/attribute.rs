//! Reads attributes.
//!
//! Every value has a class. Those of the built-in values are in `stdlib/`, and hold all their methods.

use std::rc::Rc;

use crate::frontend::error::{Result, suggest};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::{Name, Namespace, ScopeKind};
use crate::frontend::staged::Shape;
use crate::frontend::value::{Class, Decorator, Method, Super, Syntax, Value};
use crate::ir::Scalar;

const IMPLICIT_CLASS_METHODS: &[&str] = &["__class_getitem__", "__init_subclass__"];

impl Value {
    /// The attributes that belong to the object itself.
    pub fn namespace(&self) -> Option<&Namespace> {
        match self {
            Self::Instance(instance) => Some(&instance.attributes),
            Self::Function(function) => Some(&function.attributes),
            Self::Class(class) => Some(&class.members.names),
            Self::Module(module) => Some(&module.scope.names),
            _ => None,
        }
    }

    pub fn attribute_names(&self) -> Vec<Name> {
        self.namespace().map(Namespace::keys).unwrap_or_default()
    }
}

impl Interpreter<'_> {
    pub fn class_of(&mut self, value: &Value) -> Result<Rc<Class>> {
        let (module, name) = match value {
            Value::Instance(instance) => return Ok(instance.class.clone()),
            Value::Class(class) if let Some(metaclass) = &class.metaclass => return Ok(metaclass.clone()),
            Value::Poison(_) | Value::Deferred(_) => return self.expected("a value", value),
            Value::Formula(formula) => return self.class_of(&formula.example()),
            Value::Bool(_) => ("builtins", "bool"),
            Value::Int(_) => ("builtins", "int"),
            Value::Float(_) => ("builtins", "float"),
            Value::Str(_) => ("builtins", "str"),
            Value::Tuple(_) => ("builtins", "tuple"),
            Value::List(_) => ("builtins", "list"),
            Value::Dict(_) => ("builtins", "dict"),
            Value::Number(number) if self.stage.is_routine() => match number.scalar {
                Scalar::U1 => ("builtins", "bool"),
                Scalar::F64 => ("builtins", "float"),
                _ => ("builtins", "int"),
            },
            Value::Slice(_) => ("builtins", "slice"),
            Value::Class(_) => ("builtins", "type"),
            Value::Dtype(_) => ("quadrants.types", "DataType"),
            Value::Matrix(_) => ("quadrants._matrix", "Matrix"),
            Value::Place(place) if place.shape != Shape::Scalar => ("quadrants._matrix", "Matrix"),
            Value::Array(array) => match (array.is_field, array.element) {
                (true, Shape::Scalar) => ("quadrants._arrays", "ScalarField"),
                (true, _) => ("quadrants._arrays", "MatrixField"),
                (false, Shape::Scalar) => ("quadrants._arrays", "ScalarNdarray"),
                (false, Shape::Vector(_)) => ("quadrants._arrays", "VectorNdarray"),
                (false, _) => ("quadrants._arrays", "MatrixNdarray"),
            },
            _ => ("builtins", "object"),
        };
        match self.stdlib(module, name)? {
            Value::Class(class) => Ok(class),
            other => self.expected("a class", &other),
        }
    }

    /// `object.name`, which is a place if it names part of one.
    pub fn attribute(&mut self, object: &Value, name: &str) -> Result<Value> {
        if let Some(value) = self.optional_attribute(object, name)? {
            return Ok(value);
        }
        let class = match object {
            Value::Class(class) => class.clone(),
            _ => self.class_of(object)?,
        };
        let error = self.error("unknown-attribute", format!("{} has no attribute `{name}`", object.describe()));
        let members = class.lineage().flat_map(|class| class.members.names.keys());
        Err(suggest(error, name, members.chain(object.attribute_names())).into())
    }

    pub fn optional_attribute(&mut self, object: &Value, name: &str) -> Result<Option<Value>> {
        if let Some(value) = self.stored_attribute(object, name)? {
            return match object {
                Value::Module(module) => self.resolve_global(value, module, name).map(Some),
                _ => self.resolve(value, Some(name)).map(Some),
            };
        }
        let fallback = match object {
            Value::Module(module) => module.scope.names.get("__getattr__").map(|held| self.read(held)).transpose()?,
            _ => self.special_method(object, "__getattr__")?,
        };
        match fallback.map(|fallback| self.nested(|this| this.call(&fallback, [Value::str(name)].into()))) {
            Some(Err(error)) if error.code == "unknown-attribute" => Ok(None),
            result => result.transpose(),
        }
    }

    fn stored_attribute(&mut self, object: &Value, name: &str) -> Result<Option<Value>> {
        let own = object.namespace().and_then(|names| names.get(name));
        Ok(Some(match (object, name) {
            (Value::Module(module), _) => return self.module_attribute(module, name),
            (Value::Super(view), _) => return self.inherited(view, name),
            (_, "__class__") => Value::Class(self.class_of(object)?),
            (Value::Function(function), "__name__") => own.unwrap_or(Value::str(function.definition.name)),
            (Value::Function(kernel), "grad") if own.is_none() && kernel.decorator == Some(Decorator::Kernel) => {
                kernel.launched_as(Decorator::Adjoint)
            }
            (Value::Function(kernel), "resume") if kernel.has_checkpoints() => kernel.launched_as(Decorator::Resume),
            (Value::Method(method), "grad" | "resume") => {
                let unbound = self.stored_attribute(&Value::Function(method.function.clone()), name)?;
                return unbound.map(|it| self.bind_to_instance(it, &method.receiver)).transpose();
            }
            (Value::Class(class), "__name__") => own.unwrap_or(Value::str(class.name)),
            (Value::Class(class), "__mro__") => Value::tuple(class.lineage().cloned().map(Value::Class)),
            (Value::Class(_), "__annotations__") => own.unwrap_or_else(|| Value::Dict(self.new_dict())),
            (Value::Class(_), "__dict__") => return self.special_method(object, name),
            (Value::Class(class), _) if let Some(member) = class.member(name) => self.bind_to_class(member, object)?,
            _ => match self.swizzle(object, name)?.or(own) {
                Some(value) => value,
                None => return self.special_method(object, name),
            },
        }))
    }

    /// A method such as `__len__`, which only the class of `object` can supply.
    pub fn special_method(&mut self, object: &Value, name: &str) -> Result<Option<Value>> {
        self.class_of(object)?.member(name).map(|member| self.bind_to_instance(member, object)).transpose()
    }

    /// The built-in value that `object` extends, unless its class has its own `method`.
    pub fn unless_overridden<'v>(&self, object: &'v Value, method: &str) -> &'v Value {
        match object {
            Value::Instance(instance) if instance.class.member(method).is_some() => object,
            _ => object.plain(),
        }
    }

    /// What a member of a class is when it is reached through `object`, an instance of that class.
    fn bind_to_instance(&mut self, member: Value, object: &Value) -> Result<Value> {
        match member {
            Value::Deferred(deferred) => self.force(&deferred).and_then(|it| self.bind_to_instance(it, object)),
            Value::Function(function) => {
                let is_reference = self.takes_receiver_by_reference(&function)?;
                let receiver = if is_reference { object.clone() } else { self.read(object.clone())? };
                Ok(Value::Method(Rc::new(Method { function, receiver })))
            }
            Value::Instance(_) => {
                let (instance, owner) = (self.read(object.clone())?, Value::Class(self.class_of(object)?));
                Ok(self.call_special(&member, "__get__", [instance, owner].into())?.unwrap_or(member))
            }
            _ => Ok(member),
        }
    }

    /// What a member of `class` is when it is reached through the class itself.
    fn bind_to_class(&mut self, member: Value, class: &Value) -> Result<Value> {
        match member {
            Value::Deferred(deferred) => self.force(&deferred).and_then(|it| self.bind_to_class(it, class)),
            Value::Function(function) if IMPLICIT_CLASS_METHODS.contains(&function.definition.name) => {
                Ok(Value::Method(Rc::new(Method { function, receiver: class.clone() })))
            }
            Value::Instance(_) => {
                Ok(self.call_special(&member, "__get__", [Value::None, class.clone()].into())?.unwrap_or(member))
            }
            _ => Ok(member),
        }
    }

    fn inherited(&mut self, view: &Super, name: &str) -> Result<Option<Value>> {
        let (class, is_instance) = match &view.receiver {
            Value::Class(class) if class.descends_from(&view.class) => (class.clone(), false),
            instance => (self.class_of(instance)?, true),
        };
        let mut later = class.lineage().skip_while(|class| !Rc::ptr_eq(class, &view.class)).skip(1);
        match later.find_map(|class| class.members.names.get(name)) {
            Some(member) if is_instance => self.bind_to_instance(member, &view.receiver).map(Some),
            Some(member) => self.bind_to_class(member, &view.receiver).map(Some),
            None => Ok(None),
        }
    }

    /// `super()`, in the method that is running.
    pub fn implicit_super(&mut self) -> Result<Value> {
        let class = self.frame.scope.chain().find_map(|scope| match &scope.kind {
            ScopeKind::Class(class) => class.get().cloned(),
            _ => {
                if let Some(Value::Class(class)) = scope.names.get("__class__") {
                    Some(class)
                } else {
                    None
                }
            }
        });
        let syntax = self.frame.call.as_ref().map(|call| call.definition.syntax);
        let first = syntax.into_iter().flat_map(Syntax::named_parameters).next();
        match (class, first.and_then(|parameter| self.frame.scope.lookup(parameter.name()))) {
            (Some(class), Some(receiver)) => Ok(Value::Super(Rc::new(Super { class, receiver }))),
            _ => self.fail("misplaced-call", "`super()` can be called only in a method"),
        }
    }
}
