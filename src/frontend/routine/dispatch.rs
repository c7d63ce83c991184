//! `qd.perf_dispatch`: a routine holds every implementation, and the loader picks one for each call.

use std::time::Duration;

use itertools::Itertools;
use qdc_bundle::Dispatcher;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::{Function, Value};
use crate::ir::{self, Builder, Op, Scalar, ScalarOp, Type};

const BITS: Type = Type::of(Scalar::U64);
/// Odd, and with no pattern in its bits. Saved choices name geometries by what this makes of them.
const MIXER: i128 = 0x9e37_79b9_7f4a_7c15;

impl Function {
    /// What is called in its place, if it is only the prototype of several implementations.
    pub fn dispatcher(&self) -> Option<Value> {
        self.attributes.get("_dispatcher")
    }
}

impl Interpreter<'_> {
    /// Calls one of `choices`, each a name, whether it is compatible, and a function of no arguments. `about` has the
    /// options of `qd.perf_dispatch`, and `geometry` is some numbers.
    pub fn call_fastest(&mut self, about: &Value, geometry: &Value, choices: &Value) -> Result<Value> {
        if !self.stage.is_routine() {
            return self.fail("misplaced-call", "only a routine can call a function that has `qd.perf_dispatch`");
        }
        let (mut names, mut calls, mut compatible) = (Vec::new(), Vec::new(), self.b().number(BITS, 0));
        let choices = self.iterate(choices)?;
        self.known_size(
            &Value::count(choices.len()),
            "the number of implementations",
            Dispatcher::MAX_IMPLEMENTATIONS,
        )?;
        for (choice, position) in choices.iter().zip(0..) {
            let Some((name, is_compatible, call)) = self.iterate(choice)?.into_iter().collect_tuple() else {
                return self.expected("an implementation", choice);
            };
            let name = self.text(&name)?.replace(char::is_whitespace, "_");
            names.push(if names.contains(&name) { format!("{name}~{position}") } else { name });
            let (is_compatible, b) = (self.read(is_compatible).and_then(|it| self.condition(&it))?, self.b());
            // What can never run need not compile.
            calls.extend(b.as_const(is_compatible).is_none_or(|it| it.is_true()).then_some((position, call)));
            let bit = b.cast(is_compatible, BITS.scalar());
            let bit = b.scalar_with(ScalarOp::Shl, bit, position);
            compatible = b.scalar(ScalarOp::Or, &[compatible, bit]);
        }
        let dispatcher = self.dispatcher(about, names)?;
        let refusal = format!("no implementation of `{}` is compatible with these arguments", dispatcher.name);
        if calls.is_empty() {
            return self.fail("value", refusal);
        }
        let has_one = self.b().scalar_with(ScalarOp::Ne, compatible, 0);
        self.require(has_one, |_| Ok(format!("RuntimeError: {refusal}").as_str().into()))?;

        if self.output.module.is_deterministic {
            let first = first_of(self.b(), compatible, calls.iter().map(|&(position, _)| position));
            return self.call_picked(first, &calls);
        }
        let (dispatcher, geometry) = (self.output.dispatchers.insert_full(dispatcher).0, self.digest(geometry)?);
        let picked = self.b().value(Op::Pick(dispatcher as u32), &[geometry, compatible], Type::INDEX);
        let result = self.call_picked(picked, &calls)?;
        self.b().effect(Op::Picked, &[]);
        Ok(result)
    }

    fn dispatcher(&mut self, about: &Value, implementations: Vec<String>) -> Result<Dispatcher> {
        let option = |name: &str| self.attribute(about, name).and_then(|value| self.read(value));
        let [name, first_warmup, warmup, active, calls, seconds] =
            ["name", "first_warmup", "warmup", "active", "repeat_after_count", "repeat_after_seconds"].map(option);
        let count = |value: Result<_>, what| self.known_size(&value?, what, u32::MAX as usize).map(|it| it as u32);
        Ok(Dispatcher {
            implementations,
            first_warmup: count(first_warmup, "`first_warmup`")?,
            warmup: count(warmup, "`warmup`")?,
            active: count(active, "`active`")?,
            repeat_after_calls: calls?.as_int().and_then(|calls| u64::try_from(calls).ok()).filter(|&calls| calls > 0),
            repeat_after: seconds?
                .as_float()
                .and_then(|it| Duration::try_from_secs_f64(it).ok())
                .filter(|it| !it.is_zero()),
            name: self.text(&name?)?.replace(char::is_whitespace, "_"),
        })
    }

    fn digest(&mut self, numbers: &Value) -> Result<ir::Value> {
        let start = self.b().number(BITS, 1);
        self.iterate(numbers)?.iter().try_fold(start, |digest, number| {
            let (number, b) = (self.operand(number)?.value, self.b());
            let bits = b.bits(number);
            let (bits, mixed) = (b.cast(bits, BITS.scalar()), b.scalar_with(ScalarOp::Mul, digest, MIXER));
            Ok(b.scalar(ScalarOp::Add, &[mixed, bits]))
        })
    }

    fn call_picked(&mut self, picked: ir::Value, calls: &[(i128, Value)]) -> Result<Value> {
        let ((position, call), others) = calls.split_first().expect("one is compatible");
        if others.is_empty() {
            return self.call(call, [].into());
        }
        let is_picked = self.b().scalar_with(ScalarOp::Eq, picked, *position);
        self.routine_choice(is_picked, |this| this.call(call, [].into()), |this| this.call_picked(picked, others))
    }
}

/// The first of `positions` whose bit is set. A contest could have another winner in each run.
fn first_of(b: &mut Builder, bits: ir::Value, positions: impl DoubleEndedIterator<Item = i128>) -> ir::Value {
    positions.rfold(b.index(0), |later, position| {
        let bit = b.scalar_with(ScalarOp::And, bits, 1 << position);
        let (is_set, own) = (b.scalar_with(ScalarOp::Ne, bit, 0), b.index(position as i32));
        b.select(is_set, own, later)
    })
}
