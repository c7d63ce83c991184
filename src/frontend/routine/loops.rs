//! Loops in a routine.
//!
//! A loop runs in the plan if it can. If its body needs more to be known, as it does to index a list of funcs, one
//! iteration is peeled off and the rest is tried again. A loop that only computes with constants is unrolled, so that
//! its results stay known. None of this changes what it does.

use ruff_python_ast::{self as ast, Expr, Stmt};

use super::state::{Key, Paths, STATUS, State, Status};
use super::widen::Patterns;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::Pattern;
use crate::frontend::scope::Name;
use crate::frontend::syntax::Survey;
use crate::frontend::value::Value;
use crate::ir::{Inst, Op, Region, ScalarOp};

/// Iterations that are peeled because the loop could not run in the plan.
const MAX_PEELED: usize = 4096;
/// Those among them that run only if a run-time test says so, and so nest. A first iteration is often special.
const MAX_PEELED_UNDER_TESTS: usize = 2;
/// The same, where the number of iterations is known to be no greater.
const MAX_NESTED: usize = 256;
/// Once a routine has unrolled this many iterations of loops of constants, the rest are left to the plan.
const MAX_FOLDED: usize = 1 << 14;

struct Loop {
    head: Head,
    body: &'static [Stmt],
    /// The hidden variable in which a `for` keeps its place.
    counter: Name,
    /// How many iterations it has at most, if that is known.
    length: Option<i128>,
}

enum Head {
    While(&'static Expr),
    Range { target: &'static Expr, stop: Value, step: Value },
    Items { target: &'static Expr, items: Value },
}

/// How much of a loop has been peeled.
#[derive(Clone, Copy, Default)]
struct Peeled {
    all: usize,
    nested: usize,
}

impl Interpreter<'_> {
    pub(super) fn routine_while(&mut self, repeat: &'static ast::StmtWhile) -> Result<()> {
        self.routine_loop(Head::While(&repeat.test), Value::Int(0), None, &repeat.body, &repeat.orelse)
    }

    pub(super) fn routine_for(&mut self, each: &'static ast::StmtFor) -> Result<()> {
        let (target, iterable) = (&*each.target, self.eval(&each.iter)?);
        let range = self.stdlib("builtins", "range")?;
        if !Value::Class(self.class_of(&iterable)?).is(&range) {
            // A list is read as the loop goes, since the body may add to it.
            let items = match iterable {
                Value::List(_) => iterable,
                _ => Value::tuple(self.at(&*each.iter, |this| this.items(&iterable))?),
            };
            return self.routine_loop(Head::Items { target, items }, Value::Int(0), None, &each.body, &each.orelse);
        }
        let [start, stop, step] = ["start", "stop", "step"].map(|name| {
            let bound = self.attribute(&iterable, name)?;
            self.at(&*each.iter, |this| this.integer(&bound, "the bound of a range"))
        });
        let (start, stop, step) = (start?, stop?, step?);
        let has_step = self.apply(ScalarOp::Ne, &[step.clone(), Value::Int(0)])?;
        self.demand(&has_step, "ValueError", &Value::str("a range's step cannot be zero"))?;
        let length =
            start.as_int().zip(stop.as_int()).zip(step.as_int()).map(|((start, stop), step)| (stop - start) / step + 1);
        self.routine_loop(Head::Range { target, stop, step }, start, length, &each.body, &each.orelse)
    }

    fn routine_loop(
        &mut self,
        head: Head,
        start: Value,
        length: Option<i128>,
        body: &'static [Stmt],
        orelse: &'static [Stmt],
    ) -> Result<()> {
        let counter = format!("<counter {}>", self.frame.routine_loops).leak();
        self.frame.scope.names.set(counter, start);
        self.frame.routine_loops += 1;
        let result = self.go_round(&Loop { head, body, counter, length }, Peeled::default());
        self.frame.routine_loops -= 1;
        result?;
        self.frame.scope.names.remove(counter);
        self.on_status(Status::Exhausted, &mut |this| this.routine_block(orelse), &mut |this| {
            this.rejoin(Status::Broken)
        })
    }

    /// Runs the iterations that are left.
    fn go_round(&mut self, repeat: &Loop, mut peeled: Peeled) -> Result<()> {
        let mut is_constant = false;
        while self.frame.paths == Paths::only(Status::Running) {
            self.stage.folded += usize::from(is_constant);
            is_constant &= self.stage.folded < MAX_FOLDED;
            if !is_constant && !matches!(repeat.head, Head::Items { .. }) {
                let most_nested = if repeat.length.is_some() { MAX_NESTED } else { MAX_PEELED_UNDER_TESTS };
                match self.attempt(repeat) {
                    Ok(true) => return Ok(()),
                    Ok(false) => is_constant = true,
                    Err(error) if peeled.all == MAX_PEELED || peeled.nested == most_nested => return Err(error),
                    Err(error) if matches!(error.code, "budget" | "recursion") => return Err(error),
                    Err(_) => peeled.all += 1,
                }
            }
            let deeper = Peeled { nested: peeled.nested + 1, ..peeled };
            match self.goes_on(repeat)? {
                Value::Bool(true) => self.visit_next(repeat)?,
                // The rest stands inside this iteration, and so knows what that assigns.
                test => {
                    let mut rest = |this: &mut Self| {
                        this.visit_next(repeat)
                            .and_then(|()| this.if_running(&mut |this| this.go_round(repeat, deeper)))
                    };
                    return self.decide(&test, &mut rest, &mut Self::exhaust);
                }
            }
            if self.frame.paths != Paths::only(Status::Running) {
                return self.if_running(&mut |this| this.go_round(repeat, deeper));
            }
        }
        Ok(())
    }

    fn exhaust(&mut self) -> Result<()> {
        self.set_status(Status::Exhausted);
        Ok(())
    }

    fn counter(&self, repeat: &Loop) -> Value {
        self.frame.scope.names.get(repeat.counter).expect("it is set while the loop runs")
    }

    /// Whether there is another iteration: a `bool` or a run-time number.
    fn goes_on(&mut self, repeat: &Loop) -> Result<Value> {
        let counter = self.counter(repeat);
        match &repeat.head {
            Head::While(test) => self.verdict(test),
            Head::Items { items, .. } => {
                self.length(items).and_then(|length| self.apply(ScalarOp::Lt, &[counter, length]))
            }
            Head::Range { stop, step, .. } => {
                let tests = [[&Value::Int(0), step], [&counter, stop], [stop, &counter]];
                let [rises, below, above] = tests.map(|pair| self.apply(ScalarOp::Lt, &pair.map(Value::clone)));
                match rises? {
                    Value::Bool(rises) => {
                        if rises {
                            below
                        } else {
                            above
                        }
                    }
                    rises => self.select(&[rises, below?, above?]),
                }
            }
        }
    }

    fn visit_next(&mut self, repeat: &Loop) -> Result<()> {
        let counter = self.counter(repeat);
        let advance = match &repeat.head {
            Head::While(_) => None,
            Head::Range { target, step, .. } => Some((*target, counter.clone(), step.clone())),
            Head::Items { target, items } => Some((*target, self.item(items, &counter, target)?, Value::Int(1))),
        };
        if let Some((target, item, step)) = advance {
            let next = self.next_count(&counter, &step)?;
            self.frame.scope.names.set(repeat.counter, next);
            self.assign(target, item)?;
        }
        self.routine_block(repeat.body)?;
        self.rejoin(Status::Continued)
    }

    /// A counter that is short of its bound can take a step of one without overflowing.
    fn next_count(&mut self, counter: &Value, step: &Value) -> Result<Value> {
        match (counter, step.as_int()) {
            (Value::Number(counter), Some(step @ (1 | -1))) => {
                let next = self.b().scalar_with(ScalarOp::Add, counter.value, step);
                Ok(Value::Number(self.number(next)))
            }
            _ => self.apply(ScalarOp::Add, &[counter.clone(), step.clone()]),
        }
    }

    /// Emits the loop, and gives whether it has. Otherwise all is as it was.
    fn attempt(&mut self, repeat: &Loop) -> Result<bool> {
        let (before, reported) = (self.state(), self.diagnostics.len());
        let is_emitted = self.emit_loop(repeat, &before);
        if !matches!(is_emitted, Ok(true)) {
            self.install(&before);
        }
        is_emitted.map_err(|error| {
            // A kernel reports its own errors, but it may yet be launched with more known.
            let mut own =
                self.diagnostics.extract_if(reported.., |diagnostic| diagnostic.is_error()).collect::<Vec<_>>();
            if own.is_empty() { error } else { own.remove(0).into() }
        })
    }

    fn emit_loop(&mut self, repeat: &Loop, before: &State) -> Result<bool> {
        let mut patterns = Patterns::new();
        self.admit(&mut patterns, before, before.values.keys().copied())?;
        // Starting from the first iteration's constants would specialise kernels that are never launched.
        let assigned =
            Survey::of(repeat.body).bound_names.into_iter().map(|(name, _)| name).chain([STATUS, repeat.counter]);
        for key in assigned.map(Key::Value) {
            if let Some(value) = before.get(key).filter(Value::is_numeric) {
                patterns.insert(key, Pattern::Leaf(self.leaf_of(&value)?));
            }
        }
        let (body, id, after) = loop {
            let leaves = patterns.values().flat_map(|pattern| pattern.leaves(""));
            let types: Vec<_> = leaves.flat_map(|(_, leaf)| leaf.carried_types()).collect();
            let (body, id) = self.region(&types, |this, carried| {
                let values = this.receive_all(&patterns, carried)?;
                this.install(&State { values, paths: Paths::only(Status::Running) });
                this.until_raised(|this| {
                    let test = this.goes_on(repeat)?;
                    this.decide(&test, &mut |this| this.visit_next(repeat), &mut Self::exhaust)
                })?;
                this.current_region()
            })?;
            let (after, mut wider) = (self.state(), patterns.clone());
            let new = after.values.keys().copied().filter(|key| !patterns.contains_key(key));
            self.admit(&mut wider, before, new)?;
            self.admit(&mut wider, &after, after.values.keys().copied().chain(patterns.keys().copied()))?;
            if wider == patterns {
                break (body, id, after);
            }
            patterns = wider;
        };

        let (body, yields) = self.resume(body, id, |this| {
            let again = this.has_status(Status::Running).and_then(|is_running| this.condition(&is_running))?;
            Ok([again].into_iter().chain(this.carry_all(&patterns, &after)?).collect())
        })?;
        let (initial, b) = (self.carry_all(&patterns, before)?, self.b());
        let inst = b.make(Op::Loop, &initial, &b.types_of(&initial), vec![Region { yields, ..body }]);
        let room = MAX_FOLDED.saturating_sub(self.stage.folded) as i128;
        if repeat.length.unwrap_or(0).max(0) < room && self.is_constant(&inst) {
            return Ok(false);
        }
        let results = inst.results.clone();
        self.b().push(inst);
        let values = self.receive_all(&patterns, &results)?;
        self.install(&State { values, paths: after.paths.without(Status::Running) });
        Ok(true)
    }

    /// Whether `repeat` does nothing but compute from constants, and perhaps fail.
    fn is_constant(&mut self, repeat: &Inst) -> bool {
        let (has_effect, b) = (self.output.has_effect(std::slice::from_ref(repeat)), self.b());
        !has_effect && repeat.free_values().into_iter().all(|value| b.as_const(value).is_some())
    }

    /// Whether the open region has any effects from the instruction at `start` on.
    pub fn emitted_effects(&mut self, start: usize) -> bool {
        let emitted = self.b().emitted()[start..].to_vec();
        self.output.has_effect(&emitted)
    }
}
