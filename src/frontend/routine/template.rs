//! What a routine passes to a kernel's template parameters.
//!
//! Invariant: every number in a template is known while compiling or at load, since a kernel computes with those by
//! Python's rules and with run-time numbers by its own.

use itertools::{Itertools, iproduct};

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::{Group, Pattern};
use crate::frontend::value::{Function, Value};
use crate::ir::{self, Builder, Const, Op, Scalar, ScalarOp};

/// The most values of one run-time argument that a kernel is compiled for.
const MAX_CASES: usize = 8;
/// How far back a value is traced to find them.
const MAX_TRACED_OPS: usize = 6;

impl Interpreter<'_> {
    /// What the module holds is passed as itself. What the routine has made is passed part by part. `holders` are the
    /// objects that `argument` is part of.
    pub(super) fn template_pattern(&mut self, argument: &Value, holders: &mut Vec<Value>) -> Result<Pattern> {
        match (argument, argument.parts()) {
            (Value::Array(array), _) if !array.is_field => self.ndarray_pattern(array, true),
            (Value::Array(array), _) if !array.belongs_to_module() => self.leaf_of(argument).map(Pattern::Leaf),
            _ if let Some(formula) = self.formula_behind(argument) => Ok(Pattern::Known(Value::Formula(formula))),
            _ if argument.is_emitted() => self.fail_with(
                "not-static",
                "a template argument must be known while compiling, but this one depends on the routine's run",
                "pass the number to a parameter, or a dataclass's member, that has a type such as `float`",
            ),
            _ if holders.iter().any(|holder| holder.is(argument)) => {
                self.unsupported("a cycle of objects that a routine has made, in a kernel")
            }
            (_, Some((group, parts, Some(_)))) => {
                holders.push(argument.clone());
                let parts =
                    parts.iter().map(|(name, part)| match self.nested(|it| it.template_pattern(part, holders)) {
                        // A member is no obstacle unless it is used.
                        Err(error) if matches!(group, Group::Object(_)) && error.code != "budget" => {
                            Ok((*name, Pattern::Known(Value::Poison(error.into()))))
                        }
                        pattern => Ok((*name, pattern?)),
                    });
                let parts = parts.collect::<Result<_>>();
                holders.pop();
                Ok(Pattern::Group(group, parts?))
            }
            _ => Ok(Pattern::Known(argument.clone())),
        }
    }

    /// Every value that a run-time integer or truth may have, if they are few, as those of `step % 2` are.
    pub(super) fn few_cases(&mut self, argument: &Value) -> Option<Vec<Value>> {
        let &Value::Number(number) = argument else { return None };
        let cases = cases(self.b(), number.value, MAX_TRACED_OPS).filter(|_| !number.scalar.is_float())?;
        let known =
            |it: Const| if it.scalar() == Scalar::U1 { Value::Bool(it.is_true()) } else { Value::Int(it.as_int()) };
        Some(cases.into_iter().map(known).collect())
    }

    /// Launches the kernel that is compiled for whichever of `cases` the argument at `position` is.
    pub(super) fn launch_for_each(
        &mut self,
        kernel: &Function,
        arguments: &[Value],
        position: usize,
        cases: &[Value],
    ) -> Result<Value> {
        let (case, others) = cases.split_first().expect("a number has some value");
        let mut known = arguments.to_vec();
        known[position] = case.clone();
        if others.is_empty() {
            return self.launch(kernel, known);
        }
        let is_case = self.apply(ScalarOp::Eq, &[arguments[position].clone(), case.clone()])?;
        let is_case = self.condition(&is_case)?;
        self.routine_choice(
            is_case,
            |this| this.launch(kernel, known),
            |this| this.launch_for_each(kernel, arguments, position, others),
        )
    }
}

fn cases(b: &Builder, value: ir::Value, depth: usize) -> Option<Vec<Const>> {
    let scalar = b.ty(value).scalar();
    let below = |end: i128| (1..=MAX_CASES as i128).contains(&end).then(|| (0..end).map(|it| Const::int(scalar, it)));
    let of = |operand: ir::Value| cases(b, operand, depth.checked_sub(1)?);
    let all: Vec<_> = match b.definition(value) {
        Some((Op::Const(constant), _)) => vec![constant],
        _ if scalar == Scalar::U1 => below(2)?.collect(),
        Some((Op::Scalar(ScalarOp::FloorMod), &[_, divisor])) => below(b.as_const(divisor)?.as_int())?.collect(),
        Some((Op::Scalar(ScalarOp::And), &[_, mask])) => {
            let mask = b.as_const(mask)?.as_int();
            below(mask + 1)?.filter(|it| it.as_int() & !mask == 0).collect()
        }
        Some((Op::Cast, &[operand])) => of(operand)?.into_iter().map(|it| it.cast(scalar)).collect(),
        Some((Op::Scalar(op), &[x, y])) => iproduct!(of(x)?, of(y)?).map(|(x, y)| op.evaluate(&[x, y])).collect(),
        _ => return None,
    };
    Some(all.into_iter().unique_by(|it| it.bits()).collect_vec()).filter(|all| all.len() <= MAX_CASES)
}
