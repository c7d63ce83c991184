//! Launches a kernel from a routine.
//!
//! Invariant: a kernel is specialised on its template arguments, and on nothing of an ndarray but its type.

use std::rc::Rc;

use itertools::Itertools;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::{Group, Leaf, Pattern};
use crate::frontend::python::Arguments;
use crate::frontend::scope::Name;
use crate::frontend::signature::parameter_names;
use crate::frontend::staged::{Annotation, Array, FROM_CHECKPOINT, LABEL};
use crate::frontend::value::{Class, Decorator, Function, Value};
use crate::ir::{FuncId, Scalar, Values};

/// A kernel, and what its arguments are made of.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub kernel: FuncId,
    /// Each with the parameter that it is part of.
    leaves: Vec<(Name, Leaf)>,
}

impl Interpreter<'_> {
    /// Takes the keywords that a launch has besides its kernel's parameters. Gives the argument that `resume` adds.
    pub fn take_launch_options(&self, function: &Function, arguments: &mut Arguments) -> Result<Vec<Value>> {
        let mut take = |name: &str| arguments.keywords.extract_if(.., |(own, _)| **own == *name).last().map(|it| it.1);
        if function.decorator.is_some_and(Decorator::is_launched) {
            // The order of the program suits any streams and events, and the loader overlaps what is independent.
            take("qd_stream");
        }
        match function.decorator {
            Some(Decorator::Resume) if let Some(label) = take(FROM_CHECKPOINT) => Ok(vec![label]),
            Some(Decorator::Resume) => self.fail("arguments", format!("`resume` needs `{FROM_CHECKPOINT}=`")),
            _ => Ok(Vec::new()),
        }
    }

    /// `function` is a kernel, its adjoint or its `resume`. `arguments` has one for each of its parameters.
    pub fn launch(&mut self, function: &Function, mut arguments: Vec<Value>) -> Result<Value> {
        let kernel = &function.definition;
        if kernel.syntax.parameters().is_some_and(|all| all.vararg.is_some() || all.kwarg.is_some()) {
            return self.fail("annotation", "a kernel cannot take `*args` or `**kwargs`");
        }
        let annotations = self.annotations(kernel)?;
        for (position, annotation) in annotations.parameters.iter().enumerate() {
            if annotation.is_template()
                && let Some(cases) = self.few_cases(&arguments[position])
            {
                return self.launch_for_each(function, &arguments, position, &cases);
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
        let resumed_from = (function.decorator == Some(Decorator::Resume)).then(|| arguments[patterns.len()].clone());
        patterns.extend(resumed_from.as_ref().map(|_| LABEL));
        let lowered = self.lower_kernel(kernel.name, function, &patterns)?;
        resumed_from.map_or(Ok(()), |label| self.demand_checkpoint(kernel.name, &label, &lowered.checkpoints))?;

        let (mut launch, mut kept) = (Launch { kernel: lowered.function, leaves: Vec::new() }, lowered.kept.iter());
        let mut parts = Vec::new();
        for ((pattern, argument), name) in patterns.iter().zip(&arguments).zip(parameter_names(kernel)) {
            self.scatter(pattern, Some(argument), &mut |this, leaf, part| {
                if let (Some(true), Some(part)) = (kept.next(), part) {
                    launch.leaves.push((name, leaf.clone()));
                    parts.push(if matches!(leaf, Leaf::Numbers(..)) { this.numeric(part)? } else { part.clone() });
                }
                Ok(())
            })?;
        }
        if function.decorator == Some(Decorator::Adjoint) {
            return self.launch_adjoint(&launch, &parts).map(|()| Value::None);
        }
        let operands = self.launch_operands(&launch, &parts)?;
        let op = self.record_launch(launch, parts)?;
        let types: Vec<_> = lowered.result.leaves("").iter().flat_map(|(_, leaf)| leaf.types()).collect();
        let results = self.b().emit(op, &operands, &types, Vec::new());
        let result = self.unpack(&lowered.result, &mut &results[..])?;
        if function.has_checkpoints() { self.status_for_routine(&result) } else { Ok(result) }
    }

    /// `parts` has a value for each leaf.
    pub(super) fn launch_operands(&mut self, launch: &Launch, parts: &[Value]) -> Result<Values> {
        let pairs = launch.leaves.iter().zip(parts);
        pairs.map(|((name, leaf), part)| self.operands_for(leaf, part, &format!("`{name}`"))).flatten_ok().collect()
    }

    fn argument_pattern(&mut self, argument: &Value, annotation: &Annotation) -> Result<Pattern> {
        match annotation {
            Annotation::Numeric { dtype, shape } => {
                let given = self.numeric(argument)?;
                let scalar = dtype.as_ref().map_or_else(|| self.kernel_scalar(&given), |dtype| self.dtype(dtype))?;
                Ok(Pattern::Leaf(Leaf::Numbers(scalar, shape.unwrap_or(given.shape()))))
            }
            Annotation::Array { needs_grad, .. } => match self.conform(argument.clone(), annotation)? {
                Value::Array(array) => self.ndarray_pattern(&array, *needs_grad != Some(false)),
                none => Ok(Pattern::Known(none)),
            },
            Annotation::Object(class) => self.record_pattern(argument, class),
            Annotation::Poison(cause) => Err(self.poisoned(cause, "this type")),
            _ => self.template_pattern(argument, &mut Vec::new()),
        }
    }

    pub(super) fn ndarray_pattern(&self, array: &Array, with_grad: bool) -> Result<Pattern> {
        let mut ty = self.array_type(array)?;
        (ty.is_field, ty.axes.extents) = (false, None);
        ty.shadows.retain(|_| with_grad);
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
            (Leaf::Array(ty), Value::Array(array)) => return self.buffers(array, ty),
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
