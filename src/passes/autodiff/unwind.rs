//! The adjoint of a serial loop, which takes its iterations from the last to the first.
//!
//! Each needs the state that it started from. That is only the carried values and locals that its own adjoint needs,
//! less those that count. A loop with none just runs backwards, and any other from [checkpoints](super::checkpoints).

use itertools::Itertools;

use super::checkpoints::{self, Checkpoints};
use super::flow::{Carried, carried};
use super::needs::Needs;
use super::primal::Primal;
use super::reverse::Reverse;
use crate::analysis::Definer;
use crate::ir::{Builder, Inst, Op, Scalar, ScalarOp, Type, Value, Values};

/// What a `loop` counts its iterations in.
pub const WHILE_STEPS: Type = Type::of(Scalar::I64);
/// The stack that the checkpoints of one loop may take in each thread or lane, and those of a whole task. They stay in
/// a CPU's caches, and within what a GPU gives a thread.
const LOOP_BYTES: u32 = 4 << 10;
const TASK_BYTES: u32 = 12 << 10;

/// The bytes for each loop of the statement that is being differentiated.
#[derive(Clone, Copy, Default)]
pub struct Budget(u32);

impl Budget {
    pub fn for_statement(primal: &Primal, statement: &Inst) -> Self {
        let mut loops = 0;
        statement.walk(&mut |inst| loops += u32::from(State::of(primal, inst).is_some_and(|it| it.bytes(primal) > 0)));
        Self(LOOP_BYTES.min(TASK_BYTES / loops.max(1)))
    }
}

pub struct State {
    needs: Needs,
    values: Vec<Carried>,
    locals: Vec<Value>,
    /// Each with what an iteration adds to it.
    counters: Vec<(Carried, i128)>,
}

impl State {
    /// Unless `inst` is no serial loop that is differentiated.
    pub fn of(primal: &Primal, inst: &Inst) -> Option<Self> {
        let is_unwound = matches!(inst.op, Op::For | Op::Loop) && primal.is_differentiated(inst);
        let needs = is_unwound.then(|| Needs::of_loop(primal, inst))?;
        let (mut values, mut counters) = (Vec::new(), Vec::new());
        for each in carried(inst).into_iter().filter(|each| needs.has(each.param)) {
            match primal.definitions.definition(each.next) {
                Some((Op::Scalar(ScalarOp::Add), &[count, step]))
                    if count == each.param
                        && !primal.is_float(count)
                        && let Some(step) = primal.definitions.constant_of(step) =>
                {
                    counters.push((each, step.as_int()));
                }
                _ => values.push(each),
            }
        }
        let locals = primal.locals_written(inst).into_iter().filter(|&local| needs.has(local)).collect();
        Some(Self { needs, values, locals, counters })
    }

    /// In one checkpoint.
    pub fn bytes(&self, primal: &Primal) -> u64 {
        let types =
            self.values.iter().map(|each| each.param).chain(self.locals.clone()).map(|it| primal.function.types[it]);
        types.map(|ty| u64::from(ty.as_buffer().map_or(1, |local| local.width)) * ty.scalar().bytes() as u64).sum()
    }
}

impl Reverse<'_> {
    /// `counted` is the cell in which a `loop` has counted its iterations.
    pub fn unwind(&mut self, inst: &Inst, counted: Option<Value>) {
        let (primal, e) = (self.e.primal, &mut self.e);
        let state = State::of(primal, inst).expect("it is differentiated");
        let steps = counted.map(|cell| e.b.load(cell, 1)[0]).unwrap_or_else(|| {
            let [start, end] = [0, 1].map(|bound| e.copy(inst.operands[bound]));
            let end = e.b.scalar(ScalarOp::Max, &[start, end]);
            let length = e.b.scalar(ScalarOp::Sub, &[end, start]);
            e.b.cast(length, if e.b.ty(length).scalar().bits() == 64 { Scalar::U64 } else { Scalar::U32 })
        });

        let active = carried(inst).into_iter().filter(|it| primal.is_active(it.param) || primal.is_active(it.result));
        let with_cell = |each: Carried| {
            let slope = e.slope(each.result);
            (each, e.b.cell(slope))
        };
        let active = active.map(with_cell).collect_vec();
        let mut unwinder = Unwinder { reverse: self, inst, state: &state, active: &active };
        if state.bytes(primal) == 0 {
            unwinder.without_state(steps)
        } else {
            unwinder.with_checkpoints(steps)
        }
        for (each, cell) in active {
            let slope = self.e.b.load(cell, 1)[0];
            self.e.add_slope(each.initial, slope);
        }
    }
}

struct Unwinder<'r, 'a> {
    reverse: &'r mut Reverse<'a>,
    inst: &'r Inst,
    state: &'r State,
    /// Each with the cell that takes its adjoint from one iteration to the one before.
    active: &'r [(Carried, Value)],
}

impl Unwinder<'_, '_> {
    fn without_state(&mut self, steps: Value) {
        let b = &mut self.reverse.e.b;
        let (zero, last) = (b.number(b.ty(steps), 0), b.scalar_with(ScalarOp::Sub, steps, 1));
        let done = b.open(&[b.ty(steps)])[0];
        let step = b.scalar(ScalarOp::Sub, &[last, done]);
        checkpoints::Steps::reverse(self, step, &[]);
        let b = &mut self.reverse.e.b;
        let body = b.close(&[]);
        b.for_loop(zero, steps, &[], body);
    }

    fn with_checkpoints(&mut self, steps: Value) {
        let (e, State { values, locals, .. }) = (&mut self.reverse.e, self.state);
        let bound = |position| Some(e.primal.definitions.constant_of(*self.inst.operands.get(position)?)?.as_int());
        let known_steps = bound(0).zip(bound(1)).filter(|_| self.inst.op == Op::For).map(|(start, end)| end - start);
        let slots = checkpoints::slots(self.reverse.budget.0, self.state.bytes(e.primal), known_steps);
        let (initial, locals): (Values, _) =
            (values.iter().map(|each| e.copy(each.initial)).collect(), e.copies(locals));
        Checkpoints::new(&mut e.b, slots, steps, &initial, &locals).unwind(self, steps, &initial);
    }

    /// Gives the body's parameters the copies that they have in the iteration `step`.
    fn enter(&mut self, step: Value, values: &[Value]) {
        let (e, body) = (&mut self.reverse.e, &self.inst.regions[0]);
        e.leave_undefined(&body.params);
        e.bind(&self.state.values.iter().map(|each| each.param).collect_vec(), values);
        let own = (self.inst.op == Op::For).then(|| (body.params[0], self.inst.operands[0], 1));
        let counters = self.state.counters.iter().map(|&(each, stride)| (each.param, each.initial, stride));
        for (param, initial, stride) in counters.chain(own) {
            let step = e.b.cast(step, e.ty(param).scalar());
            let distance = e.b.scalar_with(ScalarOp::Mul, step, stride);
            let count = e.b.scalar(ScalarOp::Add, &[distance, e.copy(initial)]);
            e.bind(&[param], &[count]);
        }
    }
}

impl checkpoints::Steps for Unwinder<'_, '_> {
    fn b(&mut self) -> &mut Builder {
        self.reverse.e.b.loc = self.inst.loc;
        &mut self.reverse.e.b
    }

    fn advance(&mut self, step: Value, values: &[Value]) -> Values {
        self.enter(step, values);
        let e = &mut self.reverse.e;
        let primal = e.primal;
        let keeps = |write: &Inst| self.state.needs.has_target(primal, write);
        self.inst.regions[0].insts.iter().for_each(|inst| e.replay(inst, &keeps));
        self.state.values.iter().map(|each| e.copy(each.next)).collect()
    }

    fn reverse(&mut self, step: Value, values: &[Value]) {
        self.enter(step, values);
        let b = &mut self.reverse.e.b;
        let seeds = self.active.iter().map(|&(each, cell)| (each.next, b.load(cell, 1)[0])).collect_vec();
        self.reverse.region(&self.inst.regions[0], &self.state.needs, &seeds);
        for &(each, cell) in self.active {
            let slope = self.reverse.e.slope(each.param);
            self.reverse.e.b.store(cell, &[slope]);
        }
    }
}
