//! `qd.checkpoint`: a kernel that can stop part way, and later go on from there.
//!
//! Every statement stays in its place, under a guard: a parallel loop that is passed over gets an empty range. So a
//! device decides it all, with no help from the host.
//!
//! Invariant: on the way to the checkpoint that it resumes from, a kernel writes no array, and computes its variables
//! but for what loops that write arrays do to them. Once it has yielded, it touches no memory.

use std::mem::take;
use std::rc::Rc;

use itertools::Itertools;

use super::{RegionId, Shape};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::{Group, Leaf, Pattern};
use crate::frontend::scope::Namespace;
use crate::frontend::value::{Decorator, Function, Value};
use crate::ir::{self, Builder, Const, Effect, FieldId, Inst, Op, Region, Scalar, ScalarOp, Values};

/// The parameter that `resume` adds to its kernel's, and its type.
pub const FROM_CHECKPOINT: &str = "from_checkpoint";
pub const LABEL: Pattern = Pattern::Leaf(Leaf::Numbers(Scalar::I32, Shape::Scalar));
const HAS_CHECKPOINTS: &str = "_has_checkpoints";

pub struct Checkpoints {
    resumed_from: Option<ir::Value>,
    /// Pointers to variables.
    is_running: ir::Value,
    has_yielded: ir::Value,
    label: ir::Value,
    labels: Vec<i32>,
    /// How many instructions of the open region need no more guarding.
    guarded: usize,
}

impl Function {
    pub fn has_checkpoints(&self) -> bool {
        self.attributes.get(HAS_CHECKPOINTS).is_some()
    }

    /// Another way to launch this kernel.
    pub fn launched_as(&self, decorator: Decorator) -> Value {
        let (definition, attributes) = (self.definition.clone(), Namespace::new(Some(RegionId::NOWHERE)));
        self.attributes.get(HAS_CHECKPOINTS).into_iter().for_each(|mark| attributes.set(HAS_CHECKPOINTS, mark));
        Value::Function(Rc::new(Self { definition, decorator: Some(decorator), attributes }))
    }
}

impl Interpreter<'_> {
    /// `result` is what the kernel's annotation promises.
    pub fn begin_checkpoints(&mut self, resumed_from: Option<Value>, result: &Pattern) -> Result<()> {
        if !matches!(result, Pattern::Known(_)) {
            return self.fail("annotation", "a kernel with `checkpoints=True` returns its status, and nothing else");
        }
        let (resumed_from, b) = (resumed_from.map(|label| self.index_operand(&label)).transpose()?, self.b());
        let initial = [Const::bool(resumed_from.is_none()), Const::bool(false), Const::index(-1)];
        let [is_running, has_yielded, label] =
            initial.map(|initial| b.constant(initial)).map(|initial| b.cell(initial));
        let (labels, guarded) = (Vec::new(), b.emitted().len());
        self.stage.checkpoints = Some(Checkpoints { resumed_from, is_running, has_yielded, label, labels, guarded });
        Ok(())
    }

    /// Gives the kernel's result, and leaves its `labels`.
    pub fn end_checkpoints(&mut self, labels: &mut Vec<i32>) -> Result<(Value, Pattern)> {
        self.guard_statements();
        let state = self.stage.checkpoints.take().expect("they have begun");
        *labels = state.labels;
        let members = [state.has_yielded, state.label].map(|pointer| self.b().load(pointer, 1)[0]);
        let members = members.map(|member| Value::Number(self.number(member)));
        self.status_for_host(members.into_iter())
    }

    /// A struct of whether a kernel has yielded, and where.
    pub fn status_for_host(&mut self, members: impl Iterator<Item = Value>) -> Result<(Value, Pattern)> {
        let Value::Class(class) = self.stdlib("quadrants.graph", "GraphStatus")? else { unreachable!("it is a class") };
        let patterns =
            vec![("yielded", Pattern::Leaf(Leaf::Numbers(Scalar::U1, Shape::Scalar))), ("checkpoint", LABEL)];
        let members = patterns.iter().map(|(name, _)| *name).zip(members).collect();
        Ok((Value::object(&class, members, RegionId::NOWHERE), Pattern::Group(Group::Object(class), patterns)))
    }

    /// The same, but that its `checkpoint` cannot be mistaken for `None`.
    pub fn status_for_routine(&mut self, status: &Value) -> Result<Value> {
        let members = [self.attribute(status, "yielded")?, self.attribute(status, "checkpoint")?];
        self.stdlib("quadrants.graph", "GraphStatus").and_then(|class| self.call(&class, members.into()))
    }

    pub fn demand_checkpoint(&mut self, kernel: &str, label: &Value, labels: &[i32]) -> Result<()> {
        let exists = labels.iter().try_fold(Value::Bool(false), |any, &own| {
            let is_own = self.apply(ScalarOp::Eq, &[label.clone(), Value::Int(own.into())])?;
            self.apply(ScalarOp::Or, &[any, is_own])
        })?;
        let message = format!("`{FROM_CHECKPOINT}` must be one of those of `{kernel}`: [{}]", labels.iter().join(", "));
        self.demand(&exists, "ValueError", &Value::str(message))
    }

    pub fn enter_checkpoint(&mut self, label: &Value) -> Result<()> {
        self.require_top("`qd.checkpoint`")?;
        let Ok(label) = i32::try_from(self.known_int(label, "the label of a checkpoint")?) else {
            return self.fail("literal", "the label of a checkpoint must fit in `i32`");
        };
        self.guard_statements();
        let Some(state) = &mut self.stage.checkpoints else {
            return self.fail("misplaced-call", "`qd.checkpoint` needs `@qd.kernel(graph=True, checkpoints=True)`");
        };
        if state.labels.contains(&label) {
            return self.fail("value", format!("this kernel has another checkpoint with the label {label}"));
        }
        state.labels.push(label);
        if let Checkpoints { resumed_from: Some(wanted), is_running, has_yielded, .. } = *state {
            let b = self.b();
            let (is_wanted, has_yielded) = (b.scalar_with(ScalarOp::Eq, wanted, label.into()), b.load(has_yielded, 1));
            let may_run = b.scalar(ScalarOp::Not, &has_yielded);
            let starts = b.scalar(ScalarOp::And, &[is_wanted, may_run]);
            b.when(starts, |b| b.store(is_running, &[starts]));
            let emitted = b.emitted().len();
            self.start_unguarded(emitted);
        }
        Ok(())
    }

    pub fn leave_checkpoint(&mut self, own: &Value, yields: &Value) -> Result<()> {
        let (own, yields) = (self.index_operand(own)?, self.condition(yields)?);
        let yields = self.unless_paused(yields);
        let Some(Checkpoints { is_running, has_yielded, label, .. }) = self.stage.checkpoints else { return Ok(()) };
        self.b().when(yields, |b| {
            let stops = b.scalar(ScalarOp::Not, &[yields]);
            [(is_running, stops), (has_yielded, yields), (label, own)].iter().for_each(|&(at, it)| b.store(at, &[it]));
        });
        let emitted = self.b().emitted().len();
        self.start_unguarded(emitted);
        Ok(())
    }

    /// Adds to `test` that the kernel is neither passing over its statements, nor has yielded.
    pub fn unless_paused(&mut self, test: ir::Value) -> ir::Value {
        let Some(Checkpoints { is_running, .. }) = self.stage.checkpoints else { return test };
        self.guard_statements();
        let is_running = self.b().load(is_running, 1)[0];
        self.b().scalar(ScalarOp::And, &[test, is_running])
    }

    /// Has the next guards start at this position in the open region.
    pub fn start_unguarded(&mut self, position: usize) {
        self.stage.checkpoints.iter_mut().for_each(|state| state.guarded = position);
    }

    /// Guards what has been emitted since the last time. Whether the kernel runs has not changed meanwhile.
    pub fn guard_statements(&mut self) {
        let Some(Checkpoints { is_running, has_yielded, guarded, .. }) = self.stage.checkpoints else { return };
        let (log, b) = (self.output.log, self.b());
        let statements = b.emitted_mut().split_off(guarded);
        let (is_running, has_yielded) = (b.load(is_running, 1)[0], b.load(has_yielded, 1));
        let is_alive = b.scalar(ScalarOp::Not, &has_yielded);
        for mut inst in statements {
            match inst.op.effect() {
                Effect::Pure | Effect::Allocates => b.push(inst),
                _ if inst.op == Op::Parallel => {
                    inst.operands[1] = b.select(is_running, inst.operands[1], inst.operands[0]);
                    b.push(inst);
                }
                _ => guard(b, is_alive, inst, |b, inst| Muted { is_running, log }.inst(b, inst), zeros),
            }
        }
        let emitted = b.emitted().len();
        self.start_unguarded(emitted);
    }
}

/// Emits statements so that they write arrays only while the kernel is running.
#[derive(Clone, Copy)]
struct Muted {
    is_running: ir::Value,
    log: Option<FieldId>,
}

impl Muted {
    fn inst(self, b: &mut Builder, mut inst: Inst) {
        if !self.writes_array(b, &inst) {
            b.push(inst);
        } else if inst.op == Op::If {
            let mute = |Region { params, insts, yields }| {
                b.reopen(Region { params, ..Region::default() });
                insts.into_iter().for_each(|inner| self.inst(b, inner));
                b.close(&yields)
            };
            inst.regions = take(&mut inst.regions).into_iter().map(mute).collect();
            b.push(inst);
        } else if let (&[pointer, ..], [_], []) = (&inst.operands[..], &inst.results[..], &inst.regions[..]) {
            // An atomic still gives what is there.
            guard(b, self.is_running, inst, Builder::push, |b, _| b.load(pointer, 1));
        } else {
            // A loop might never end without its writes.
            guard(b, self.is_running, inst, Builder::push, zeros);
        }
    }

    fn writes_array(self, b: &Builder, statement: &Inst) -> bool {
        let is_array = |pointer| match b.definition(pointer).and_then(|(_, operands)| b.definition(operands[0])) {
            Some((Op::Local, _)) => false,
            Some((Op::Field(field), _)) => Some(field) != self.log,
            _ => true,
        };
        let mut writes = false;
        statement.walk(&mut |it| writes |= it.op.effect() == Effect::Writes && is_array(it.operands[0]));
        writes
    }
}

fn zeros(b: &mut Builder, like: &[ir::Value]) -> Values {
    like.iter().map(|&value| b.number(b.ty(value), 0)).collect()
}

/// Has `emit` emit `inst` for when `condition` holds. The results are what `otherwise` gives if it does not.
fn guard(
    b: &mut Builder,
    condition: ir::Value,
    mut inst: Inst,
    emit: impl FnOnce(&mut Builder, Inst),
    otherwise: impl FnOnce(&mut Builder, &[ir::Value]) -> Values,
) {
    let (results, loc) = (take(&mut inst.results), inst.loc);
    inst.results = results.iter().map(|&result| b.fresh(b.ty(result))).collect();
    let own = inst.results.clone();
    let then = b.region(&[], |b, _| {
        emit(b, inst);
        own
    });
    let regions = vec![then, b.region(&[], |b, _| otherwise(b, &results))];
    b.push(Inst { op: Op::If, operands: Values::from_elem(condition, 1), results, regions, loc });
}
