//! What a routine's launches do inside `with qd.ad.Tape` or `FwdMode`.
//!
//! A tape is a stack in the plan. Each launch pushes the number of its *case*, after those of its arguments that will be
//! out of scope when the tape ends. There a loop pops them, and launches the adjoint of each case.
//!
//! Invariant: a tape begins and ends in one region, and whatever its cases know is of that region or one around it.

use std::rc::Rc;

use qdc_bundle::Stack;
use rustc_hash::FxHashSet;

use super::launch::Launch;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::Pattern;
use crate::frontend::python::Arguments;
use crate::frontend::staged::RegionId;
use crate::frontend::value::{Function, Value};
use crate::ir::{self, Derivative, FuncId, Op, Region, ScalarOp, Shadow, Type, Values};

/// The attribute of a function whose launches are hidden from autodiff. It is true if its `grad` stands in for them.
const IS_REPLACED: &str = "_is_gradient_replaced";
/// What lies under a tape's launches on the stack. Cases count from one.
const BOTTOM: i32 = 0;

pub enum Recording {
    Tape(Tape),
    /// Launches leave digests, for a tape that the host keeps.
    Digests,
    Tangents,
}

pub struct Tape {
    region: RegionId,
    /// How many instructions that region had when the tape began.
    start: usize,
    is_checked: bool,
    /// Each with the pattern of a tuple of its arguments.
    cases: Vec<(Case, Pattern)>,
}

#[derive(Clone, PartialEq)]
enum Case {
    Launch(Launch),
    /// A function that stands for a gradient, as a known pattern, and the keywords of its last arguments.
    Replacement(Pattern, Vec<Rc<str>>),
}

impl Function {
    pub fn is_hidden_from_autodiff(&self) -> bool {
        self.attributes.get(IS_REPLACED).is_some()
    }
}

impl Interpreter<'_> {
    pub fn begin_recording(&mut self, recording: Recording) -> Result<()> {
        if !self.stage.is_routine() {
            return self.fail("misplaced-call", "only a routine can record launches");
        }
        self.check_not_recording("one `Tape` or `FwdMode` inside another")?;
        self.stage.recording = Some(recording);
        Ok(())
    }

    fn check_not_recording(&self, what: &str) -> Result<()> {
        match self.stage.recording {
            Some(_) => self.unsupported(&format!("derivatives of derivatives, as of {what}")),
            None => Ok(()),
        }
    }

    pub fn begin_tape(&mut self, is_checked: bool) -> Result<()> {
        let (region, start) = (self.current_region()?, self.b().emitted().len());
        self.begin_recording(Recording::Tape(Tape { region, start, is_checked, cases: Vec::new() }))?;
        self.push_case(Values::new(), BOTTOM);
        Ok(())
    }

    fn push_case(&mut self, mut carried: Values, number: i32) {
        carried.push(self.b().index(number));
        self.b().effect(Op::Push(Stack::Calls), &carried);
    }

    /// Whether `kernel` is passed, or names, an array that has a shadow of this kind.
    pub fn touches(&self, kernel: FuncId, kind: Shadow) -> bool {
        let shadows = &self.output.shadows;
        let mut has_shadow =
            |inst: &ir::Inst| matches!(inst.op, Op::Field(it) if shadows.fields.contains_key(&(it, kind)));
        !shadows.of_params(kernel, kind).is_empty() || self.output.module.functions[kernel].body.any(&mut has_shadow)
    }

    /// Gives the op that makes the launch.
    pub(super) fn record_launch(&mut self, launch: Launch, parts: Vec<Value>) -> Result<Op> {
        let derivative = match &self.stage.recording {
            None => return Ok(Op::Call(launch.kernel)),
            Some(Recording::Tape(tape)) => Derivative::Taped { is_checked: tape.is_checked },
            Some(Recording::Digests) => Derivative::Taped { is_checked: true },
            Some(Recording::Tangents) => Derivative::Tangent,
        };
        let kernel = launch.kernel;
        if !self.touches(kernel, derivative.shadow()) {
            return Ok(Op::Call(kernel));
        }
        self.record(Case::Launch(launch), parts).map(|()| Op::Derive(derivative, kernel))
    }

    pub(super) fn launch_adjoint(&mut self, launch: &Launch, parts: &[Value]) -> Result<()> {
        self.check_not_recording("a kernel's `grad` inside a `Tape` or a `FwdMode`")?;
        self.emit_adjoint(launch, parts, false)
    }

    fn emit_adjoint(&mut self, launch: &Launch, parts: &[Value], is_checked: bool) -> Result<()> {
        let operands = self.launch_operands(launch, parts)?;
        self.b().effect(Op::Derive(Derivative::Adjoint { is_checked }, launch.kernel), &operands);
        Ok(())
    }

    /// Calls a function that is hidden from autodiff, and records its own gradient if it has one.
    pub fn call_unrecorded(&mut self, function: &Function, arguments: Arguments) -> Result<Value> {
        let name = function.definition.name;
        if function.attributes.get(IS_REPLACED).is_some_and(|it| it.is(&Value::Bool(true))) {
            if matches!(self.stage.recording, Some(Recording::Tangents)) {
                return self
                    .fail("no-gradient", format!("`{name}` has a gradient of its own, but no forward derivative"));
            }
            let Some(backward) = function.attributes.get("grad").filter(|it| !it.is(&Value::None)) else {
                let help = format!("decorate the function that stands for it with `@qd.ad.grad_for({name})`");
                return self.fail_with("no-gradient", format!("nothing replaces the gradient of `{name}`"), help);
            };
            let (keywords, named): (Vec<_>, Vec<_>) = arguments.keywords.iter().cloned().unzip();
            let all = [arguments.positional.clone(), named].concat();
            self.record(Case::Replacement(Pattern::Known(backward), keywords), all)?;
        }
        let recording = self.stage.recording.take();
        let result = self.call_function(function, arguments);
        self.stage.recording = recording;
        result
    }

    fn record(&mut self, case: Case, arguments: Vec<Value>) -> Result<()> {
        let Some(Recording::Tape(Tape { region, .. })) = self.stage.recording else { return Ok(()) };
        let arguments = Value::tuple(arguments);
        let (_, pattern) = self.prologue(region, |this| this.pattern_of(&arguments))?;
        let carried = self.carry(&pattern, Some(&arguments))?;
        let Some(Recording::Tape(Tape { cases, .. })) = &mut self.stage.recording else { unreachable!("it was above") };
        let case = (case, pattern);
        let position = cases.iter().rposition(|earlier| *earlier == case).unwrap_or(cases.len());
        cases.extend((position == cases.len()).then_some(case));
        self.push_case(carried, position as i32 + 1);
        Ok(())
    }

    /// Ends the recording. If that is a tape, it calls `seed` and then emits the loop that unwinds it.
    pub fn end_recording(&mut self, seed: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Some(Recording::Tape(tape)) = self.stage.recording.take() else { return Ok(()) };
        if self.stage.region() != Some(tape.region) {
            return self.fail("misplaced-call", "a tape must end in the branch or the loop in which it began");
        }
        let numbers = self.pushed_cases(&tape);
        seed(self)?;
        let (body, again) = self.region(&[], |this, _| {
            let number = this.b().value(Op::Pop(Stack::Calls), &[], Type::INDEX);
            this.dispatch(&tape, number, &numbers)?;
            Ok(this.b().scalar_with(ScalarOp::Ne, number, BOTTOM.into()))
        })?;
        self.b().do_while(&[], Region { yields: Values::from_elem(again, 1), ..body });
        Ok(())
    }

    /// A loop is evaluated more than once, so a tape also has cases that nothing pushes.
    fn pushed_cases(&mut self, tape: &Tape) -> Vec<i32> {
        let (b, mut pushed) = (self.b(), FxHashSet::default());
        for statement in &b.emitted()[tape.start..] {
            statement.walk(&mut |inst| {
                let number = inst.operands.last().filter(|_| inst.op == Op::Push(Stack::Calls));
                pushed.extend(number.and_then(|&number| b.as_const(number)).map(|number| number.as_int() as i32));
            });
        }
        (BOTTOM..=tape.cases.len() as i32).filter(|number| pushed.contains(number)).collect()
    }

    /// Undoes the case `number`, which is among `numbers`.
    fn dispatch(&mut self, tape: &Tape, number: ir::Value, numbers: &[i32]) -> Result<()> {
        let (low, high) = match *numbers {
            [BOTTOM] => return Ok(()),
            [only] => return self.until_raised(|this| this.undo(&tape.cases[only as usize - 1], tape.is_checked)),
            _ => numbers.split_at(numbers.len() / 2),
        };
        let is_low = self.b().scalar_with(ScalarOp::Lt, number, high[0].into());
        let [low, high] = [low, high].map(|half| self.region(&[], |this, _| this.dispatch(tape, number, half)));
        self.b().if_else(is_low, low?.0, high?.0);
        Ok(())
    }

    fn undo(&mut self, (case, pattern): &(Case, Pattern), is_checked: bool) -> Result<()> {
        let types: Vec<_> = pattern.leaves("").iter().flat_map(|(_, leaf)| leaf.carried_types()).collect();
        let carried = if types.is_empty() {
            Values::new()
        } else {
            self.b().emit(Op::Pop(Stack::Calls), &[], &types, Vec::new())
        };
        let Value::Tuple(arguments) = self.receive(pattern, &mut &carried[..])? else {
            unreachable!("a tuple was carried")
        };
        match case {
            Case::Launch(launch) => self.emit_adjoint(launch, &arguments, is_checked),
            Case::Replacement(backward, keywords) => {
                let (positional, named) = arguments.split_at(arguments.len() - keywords.len());
                let keywords = keywords.iter().cloned().zip(named.iter().cloned()).collect();
                let backward = self.receive(backward, &mut &[][..])?;
                self.call(&backward, Arguments { positional: positional.into(), keywords }).map(drop)
            }
        }
    }
}
