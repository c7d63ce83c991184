//! What the annotations of a kernel or a func say, and how a value is made to agree with one.

use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::Expr;

use super::{MAX_RANK, Shape};
use crate::diagnostic::Diagnostic;
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::scope::Name;
use crate::frontend::value::{Class, Definition, Syntax, Value};
use crate::ir::{Scalar, Shadow};

pub struct Annotations {
    /// One for each named parameter.
    pub parameters: Vec<Annotation>,
    pub result: Annotation,
}

/// A part that is `None` is left open.
#[derive(Clone)]
pub enum Annotation {
    Missing,
    /// The argument itself is passed: a place is not copied, and a constant stays known.
    Template,
    Numeric {
        dtype: Option<Value>,
        shape: Option<Shape>,
    },
    Array {
        element: Box<Annotation>,
        rank: Option<usize>,
        needs_grad: Option<bool>,
    },
    Tuple(Vec<Annotation>),
    /// A struct or a dataclass.
    Object(Rc<Class>),
    /// It means nothing to the kernel language.
    Other(Value),
    Poison(Rc<Diagnostic>),
}

impl Annotation {
    pub fn is_template(&self) -> bool {
        matches!(self, Self::Template)
    }
}

impl Interpreter<'_> {
    pub fn annotations(&mut self, definition: &Definition) -> Result<Rc<Annotations>> {
        if let Some(annotations) = definition.annotations.get() {
            return Ok(annotations.clone());
        }
        let returns = if let Syntax::Def(def) = definition.syntax { def.returns.as_deref() } else { None };
        let annotations =
            self.at_import_time(Frame::new(definition.module.clone(), definition.scope.clone()), |this| {
                let parameters = definition.syntax.named_parameters().map(|it| match it.annotation() {
                    None if it.name() == "self" => Annotation::Template,
                    expr => this.eval_annotation(expr),
                });
                Ok(Annotations { parameters: parameters.collect(), result: this.eval_annotation(returns) })
            })?;
        Ok(definition.annotations.get_or_init(|| Rc::new(annotations)).clone())
    }

    fn eval_annotation(&mut self, expr: Option<&'static Expr>) -> Annotation {
        let Some(expr) = expr else { return Annotation::Missing };
        let annotation = self.at(expr, |this| this.member_annotation(expr).and_then(|value| this.annotation(value)));
        annotation.unwrap_or_else(|error| Annotation::Poison(error.into()))
    }

    /// The classes of `stdlib/` that can be annotations say what they are in `_annotation`.
    pub fn annotation(&mut self, value: Value) -> Result<Annotation> {
        if self.as_dtype(&value)?.is_some() {
            return Ok(Annotation::Numeric { dtype: Some(value), shape: Some(Shape::Scalar) });
        }
        let kind = match &value {
            Value::None => return Ok(Annotation::Missing),
            Value::Poison(cause) => return Ok(Annotation::Poison(cause.clone())),
            Value::Class(class) if class.is_record() => {
                return Ok(Annotation::Object(class.clone()));
            }
            Value::Class(class) => class.member("_annotation"),
            Value::Instance(instance) => instance.class.member("_annotation"),
            _ => value.is_sequence().then(|| Value::str("tuple")),
        };
        let Some(Value::Str(kind)) = kind else { return Ok(Annotation::Other(value)) };
        let mut part = |name| self.attribute(&value, name).map(|part| Some(part).filter(|part| !part.is(&Value::None)));
        Ok(match &*kind {
            "template" => Annotation::Template,
            "matrix" => {
                let (dtype, shape) = (part("_dtype")?, part("_shape")?);
                Annotation::Numeric { dtype, shape: shape.map(|shape| self.known_shape(&shape)).transpose()? }
            }
            "ndarray" => {
                let (element, rank) = (part("dtype")?.unwrap_or(Value::None), part("ndim")?);
                let needs_grad = part("needs_grad")?.map(|it| self.truth(&it)).transpose()?;
                let rank = rank.map(|rank| self.known_size(&rank, "the number of axes", MAX_RANK)).transpose()?;
                Annotation::Array { element: Box::new(self.nested(|this| this.annotation(element))?), rank, needs_grad }
            }
            _ => {
                let items = self.iterate(&value)?.into_iter();
                Annotation::Tuple(items.map(|item| self.nested(|this| this.annotation(item))).try_collect()?)
            }
        })
    }

    /// The members of a struct or a dataclass.
    pub fn member_annotations(&mut self, class: &Rc<Class>) -> Result<Vec<(Name, Annotation)>> {
        let members_of = self.stdlib("quadrants._structs", "members_of")?;
        let members = self.call(&members_of, [Value::Class(class.clone())].into())?;
        let members = self.pairs(&members)?.into_iter().map(|(name, annotation)| {
            let name = &*self.text(&name)?.leak();
            self.check_host_name(name)?;
            Ok((name, self.annotation(annotation)?))
        });
        members.collect()
    }

    /// The host knows a member as `outer.member`, and may name a file after that.
    pub fn check_host_name(&self, name: &str) -> Result<()> {
        match name.chars().find(|&it| "./\\".contains(it) || it.is_control()) {
            Some(unfit) => self.fail("bad-name", format!("{name:?} cannot be a name, as it has {unfit:?} in it")),
            None => Ok(()),
        }
    }

    /// The shape that a tuple of extents gives.
    pub fn known_shape(&mut self, extents: &Value) -> Result<Shape> {
        let extents = self.iterate(extents)?;
        let extents: Vec<_> =
            extents.iter().map(|it| self.known_size(it, "a size", i32::MAX as usize)).try_collect()?;
        self.shape(&extents)
    }

    pub fn known_size(&self, value: &Value, what: &str, most: usize) -> Result<usize> {
        match self.known_int(value, what)? {
            size if (0..=most as i128).contains(&size) => Ok(size as usize),
            size => self.fail("value", format!("{what} must be from 0 to {most}, but this is {size}")),
        }
    }

    /// The type and shape of a numeric annotation that leaves neither open.
    pub fn concrete(&self, annotation: &Annotation) -> Result<Option<(Scalar, Shape)>> {
        match annotation {
            Annotation::Numeric { dtype: Some(dtype), shape: Some(shape) } => Ok(Some((self.dtype(dtype)?, *shape))),
            Annotation::Poison(cause) => Err(self.poisoned(cause, "this type")),
            _ => Ok(None),
        }
    }

    /// Casts a number to the annotated type, and checks what cannot be cast.
    pub fn conform(&mut self, value: Value, annotation: &Annotation) -> Result<Value> {
        match annotation {
            Annotation::Object(class) if class.is_struct() => self.as_struct_of(class, value),
            Annotation::Missing | Annotation::Template | Annotation::Object(_) | Annotation::Other(_) => Ok(value),
            Annotation::Poison(cause) => Err(self.poisoned(cause, "this type")),
            Annotation::Numeric { dtype, shape } => {
                let value = self.numeric(&value)?;
                // A scalar type applies to each entry of a vector.
                if let Some(shape) = shape.filter(|&shape| shape != Shape::Scalar && shape != value.shape()) {
                    return self
                        .fail("shape", format!("the annotation asks for {shape}, but this is {}", value.shape()));
                }
                dtype.as_ref().map_or(Ok(value.clone()), |dtype| self.cast(&value, self.dtype(dtype)?))
            }
            // An array may be optional.
            Annotation::Array { .. } if value.is(&Value::None) => Ok(value),
            Annotation::Array { element, rank, needs_grad } => {
                let Value::Array(array) = &value else { return self.expected("an array", &value) };
                let (scalar, shape) = self.concrete(element)?.unwrap_or((array.scalar, array.element));
                let found = (self.array_type(array)?.axes.rank(), array.element.element(array.scalar));
                let wanted = (rank.unwrap_or(found.0), shape.element(scalar));
                if wanted != found {
                    let [wanted, found] =
                        [wanted, found].map(|(rank, element)| format!("a {rank}-axis array of {element}"));
                    return self.fail("type", format!("the annotation asks for {wanted}, but this is {found}"));
                }
                if *needs_grad == Some(true) && !array.shadows.borrow().contains(&Shadow::Grad) {
                    let message = "the annotation asks for an array that has a `grad`, but this has none";
                    return self.fail_with("type", message, "make it, or annotate it, with `needs_grad=True`");
                }
                Ok(value)
            }
            Annotation::Tuple(annotations) => {
                let items = if value.is_sequence() { self.iterate(&value)? } else { vec![value] };
                if items.len() != annotations.len() {
                    let (wanted, found) = (annotations.len(), items.len());
                    return self.fail("shape", format!("the annotation asks for {wanted} values, and not {found}"));
                }
                let items = items.into_iter().zip(annotations).map(|(item, annotation)| self.conform(item, annotation));
                items.collect::<Result<Vec<_>>>().map(Value::tuple)
            }
        }
    }
}
