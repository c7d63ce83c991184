//! Launches a kernel from a routine.
//!
//! Invariant: a kernel is specialised on its template arguments, and on nothing of an ndarray but its type.

use std::rc::Rc;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::{Group, Leaf, Pattern};
use crate::frontend::staged::{Annotation, Array};
use crate::frontend::value::{Class, Definition, Value};
use crate::ir::{Op, Scalar, Values};

impl Interpreter<'_> {
    /// `arguments` has one for each named parameter.
    pub fn launch(&mut self, kernel: &Rc<Definition>, mut arguments: Vec<Value>) -> Result<Value> {
        if kernel.syntax.parameters().is_some_and(|all| all.vararg.is_some() || all.kwarg.is_some()) {
            return self.fail("annotation", "a kernel cannot take `*args` or `**kwargs`");
        }
        let annotations = self.annotations(kernel)?;
        for (position, annotation) in annotations.parameters.iter().enumerate() {
            if annotation.is_template()
                && let Some(cases) = self.few_cases(&arguments[position])
            {
                return self.launch_for_each(kernel, &arguments, position, &cases);
            }
        }
        let mut patterns = Vec::new();
        for (argument, annotation) in arguments.iter_mut().zip(&annotations.parameters) {
            if let Annotation::Object(class) = annotation
                && class.is_struct()
            {
                *argument = self.as_struct_of(class, argument.clone())?;
            }
            patterns.push(self.argument_pattern(argument, annotation)?);
        }
        let lowered = self.lower_kernel(kernel.name, kernel, &patterns)?;

        let (mut operands, mut kept) = (Values::new(), lowered.kept.iter());
        for ((pattern, argument), parameter) in patterns.iter().zip(&arguments).zip(kernel.syntax.named_parameters()) {
            self.scatter(pattern, Some(argument), &mut |this, leaf, part| match (kept.next(), part) {
                (Some(true), Some(part)) => {
                    this.operands_for(leaf, part, &format!("`{}`", parameter.name())).map(|own| operands.extend(own))
                }
                _ => Ok(()),
            })?;
        }
        let types: Vec<_> = lowered.result.leaves("").iter().flat_map(|(_, leaf)| leaf.types()).collect();
        let results = self.b().emit(Op::Call(lowered.function), &operands, &types, Vec::new());
        self.unpack(&lowered.result, &mut &results[..])
    }

    fn argument_pattern(&mut self, argument: &Value, annotation: &Annotation) -> Result<Pattern> {
        match annotation {
            Annotation::Numeric { dtype, shape } => {
                let given = self.numeric(argument)?;
                let scalar = dtype.as_ref().map_or_else(|| self.kernel_scalar(&given), |dtype| self.dtype(dtype))?;
                Ok(Pattern::Leaf(Leaf::Numbers(scalar, shape.unwrap_or(given.shape()))))
            }
            Annotation::Array { .. } => match self.conform(argument.clone(), annotation)? {
                Value::Array(array) => self.ndarray_pattern(&array),
                none => Ok(Pattern::Known(none)),
            },
            Annotation::Object(class) => self.record_pattern(argument, class),
            Annotation::Poison(cause) => Err(self.poisoned(cause, "this type")),
            _ => self.template_pattern(argument, &mut Vec::new()),
        }
    }

    pub(super) fn ndarray_pattern(&self, array: &Array) -> Result<Pattern> {
        let mut ty = self.array_type(array)?;
        (ty.is_field, ty.axes.extents) = (false, None);
        Ok(Pattern::Leaf(Leaf::Array(ty)))
    }

    /// A member that does not suit its annotation is no obstacle unless it is used.
    fn record_pattern(&mut self, argument: &Value, class: &Rc<Class>) -> Result<Pattern> {
        let (Value::Instance(instance), annotations) = (argument, self.member_annotations(class)?) else {
            return self.expected(&format!("an instance of `{}`", class.name), argument);
        };
        let members = instance.attributes.pairs().into_iter().map(|(name, member)| {
            let annotation =
                annotations.iter().find(|(annotated, _)| *annotated == name).map(|(_, annotation)| annotation);
            let pattern =
                self.nested(|this| this.argument_pattern(&member, annotation.unwrap_or(&Annotation::Template)));
            (name, pattern.unwrap_or_else(|error| Pattern::Known(Value::Poison(error.into()))))
        });
        Ok(Pattern::Group(Group::Object(instance.class.clone()), members.collect()))
    }

    /// The type that a kernel would give to a literal like `number`.
    fn kernel_scalar(&self, number: &Value) -> Result<Scalar> {
        match self.scalar_of(number)? {
            Scalar::F64 => self.default_float(),
            Scalar::I64 => self.default_int(),
            other => Ok(other),
        }
    }

    /// What stands for `value` as `leaf` of a call's arguments or results. `subject` names it.
    pub fn operands_for(&mut self, leaf: &Leaf, value: &Value, subject: &str) -> Result<Values> {
        let (scalar, shape) = match (leaf, value) {
            (&Leaf::Numbers(scalar, shape), _) => (scalar, shape),
            (Leaf::Array(_), Value::Array(array)) => {
                return self.buffer(array).map(|buffer| Values::from_elem(buffer, 1));
            }
            (Leaf::Array(_), _) => return self.expected("an array", value),
        };
        let value = self.numeric(value)?;
        if value.shape() != shape {
            return self
                .fail("shape", format!("{subject} should be {}, but is {}", shape.element(scalar), value.shape()));
        }
        if !self.stage.is_routine() {
            return self.operands_as(&value, scalar);
        }
        if self.scalar_of(&value)?.is_float() && !scalar.is_float() {
            let help = "convert it with `int(...)`; a variable is a float if any path gives it one";
            return self.fail_with(
                "type",
                format!("{subject} should be {}, but is a float", shape.element(scalar)),
                help,
            );
        }
        self.narrowed(&value, scalar)
    }
}
