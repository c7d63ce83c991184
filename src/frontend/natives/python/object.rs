//! The natives behind classes, instances and attributes.

use std::rc::Rc;

use super::none;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Arguments;
use crate::frontend::scope::Name;
use crate::frontend::value::{Class, Method, Super, Value};

pub fn issubclass(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Class(class) = &args[0] else { return this.expected("a class", &args[0]) };
    descends_from(this, class, &args[1]).map(Value::Bool)
}

pub fn isinstance(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    this.class_of(&args[0]).and_then(|class| descends_from(this, &class, &args[1])).map(Value::Bool)
}

/// `ancestors` is a class, or a tuple of which any will do.
fn descends_from(this: &mut Interpreter, class: &Rc<Class>, ancestors: &Value) -> Result<bool> {
    match ancestors {
        Value::Class(ancestor) => Ok(class.descends_from(ancestor)),
        Value::Tuple(choices) => choices
            .iter()
            .try_fold(false, |found, choice| Ok(found || this.nested(|this| descends_from(this, class, choice))?)),
        other => this.expected("a class", other),
    }
}

/// `find_attribute(object, name)` gives a tuple of the attribute, or an empty one.
pub fn find_attribute(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let name = this.text(&args[1])?;
    this.optional_attribute(&args[0], &name).map(Value::tuple)
}

/// `own_attributes(object)` gives a copy of its `__dict__`.
pub fn own_attributes(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match args[0].namespace() {
        Some(names) => this.names_as_dict(names),
        None => this.expected("an object that has attributes of its own", &args[0]),
    }
}

/// Sets an attribute, from an object, a name and a value, in the way of `set`.
pub fn store<'a>(
    this: &mut Interpreter<'a>,
    args: &[Value],
    set: fn(&mut Interpreter<'a>, &Value, Name, Value) -> Result<()>,
) -> Result<Value> {
    let name = this.text(args[1].plain())?.leak();
    set(this, &args[0], name, args[2].clone()).map(none)
}

/// `make_class(metaclass, name, bases, members, options)`
pub fn make_class(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    this.make_class(&args[0], &[1, 2, 3].map(|position| args[position].clone()), &args[4])
}

/// `instantiate(cls, arguments, keywords)` runs `__new__` and `__init__`, whatever the metaclass is.
pub fn instantiate(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Class(class) = &args[0] else { return this.expected("a class", &args[0]) };
    let arguments = Arguments { positional: this.items(&args[1])?, keywords: this.keywords_from(&args[2])? };
    this.instantiate(class, arguments)
}

/// `allocate(cls)` gives an empty instance, and `allocate(cls, base)` one that extends a built-in value.
pub fn allocate(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Class(class) = &args[0] else { return this.expected("a class", &args[0]) };
    match args.get(1).map(Value::plain) {
        None => Ok(this.new_instance(class, None)),
        Some(base) if base.as_float().is_some() || matches!(base, Value::Str(_) | Value::Tuple(_) | Value::Dict(_)) => {
            Ok(this.new_instance(class, Some(base.clone())))
        }
        Some(base) if base.is_run_time() => {
            this.not_known(base, &format!("the value of an instance of `{}`", class.name))
        }
        Some(other) => this.expected("a number, a string, a tuple or a dict", other),
    }
}

pub fn callable(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let is_function = matches!(args[0], Value::Function(_) | Value::Native(_) | Value::Method(_));
    Ok(Value::Bool(is_function || this.class_of(&args[0])?.member("__call__").is_some()))
}

pub fn make_super(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match args {
        [] => this.implicit_super(),
        [Value::Class(class), receiver] => {
            Ok(Value::Super(Rc::new(Super { class: class.clone(), receiver: receiver.clone() })))
        }
        _ => this.fail("arguments", "`super` takes a class and an object, or nothing"),
    }
}

/// `bind(function, receiver)` gives a method.
pub fn bind(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Function(function) = &args[0] else { return this.expected("a function", &args[0]) };
    Ok(Value::Method(Rc::new(Method { function: function.clone(), receiver: args[1].clone() })))
}
