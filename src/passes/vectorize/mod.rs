//! Runs several iterations of a parallel loop at once, one in each SIMD lane.
//!
//! Each task becomes the funcs of the launch ABI. Its `run` takes a range of units after the task's own parameters;
//! a parallel task also gets a `count`. Hosts call these as the loader does, so the interpreter can run the result.
//!
//! Invariant: an inactive lane has no effect. It touches no memory, and what it computes is dropped with `select`,
//! never by arithmetic. Code runs only while some lane is active, so uniform accesses need no mask.

mod atomics;
mod blocks;
mod control;
mod layout;
mod memory;
mod normalize;
mod profit;
mod rows;
mod space;
mod widen;

use rustc_hash::FxHashMap;

use self::layout::Layout;
use self::space::Space;
use self::widen::{Source, Widen};
use super::blocks::Cooperative;
use super::confine::Confinement;
use super::counting::{COUNT, preamble};
use super::totals::Totals;
use super::{Context, registers};
use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Module, Op, Rewrite, ScalarOp, Value};

pub fn count_name(task: &str) -> String {
    format!("{task}.count")
}

fn run_name(task: &str) -> String {
    format!("{task}.run")
}

pub fn run(module: &mut Module, cx: &mut Context) {
    let mut counts = FxHashMap::default();
    for id in module.functions.keys() {
        let task = &mut module.functions[id];
        if task.kind != FunctionKind::Task {
            continue;
        }
        if task.parallel_loop().is_none() {
            task.body.params.extend([COUNT; 2].map(|ty| task.types.push(ty)));
            (task.name, task.kind) = (run_name(&task.name), FunctionKind::Func);
            continue;
        }
        let confinement = module.is_deterministic.then(|| Confinement::of(task)).flatten();
        let mut count;
        (count, *task) = match Cooperative::of(task) {
            Some(source) => blocks::run(&source, cx),
            None => independent(task, cx),
        };
        confinement.into_iter().for_each(|confinement| confinement.apply(&mut count, task));
        counts.insert(id, module.functions.push(count));
    }
    let hosts = module.functions.values_mut().filter(|function| function.kind.is_host());
    hosts.for_each(|host| Launches { counts: &counts }.run(host));
}

/// The `count` and the `run` of a task whose iterations do not cooperate.
fn independent(task: &mut Function, cx: &Context) -> (Function, Function) {
    normalize::run(task, registers::lanes(cx.level));
    let source = Source::of(task, cx.floats);
    let layout = Layout::choose(&source, cx);
    (count(&source, layout), run_units(&source, layout))
}

fn prologue(source: &Source, layout: Layout) -> (Builder, FxHashMap<Value, Value>, Space) {
    let (mut b, copies, bounds) = preamble(source.task);
    let space = Space::new(&mut b, &bounds, layout.unit);
    (b, copies, space)
}

fn count(source: &Source, layout: Layout) -> Function {
    let (mut b, _, space) = prologue(source, layout);
    let units = space.units(&mut b);
    b.finish(count_name(&source.task.name), FunctionKind::Func, &[units])
}

fn run_units(source: &Source, layout: Layout) -> Function {
    let (mut b, mut copies, space) = prologue(source, layout);
    let range = [COUNT; 2].map(|ty| b.fresh(ty));
    let mut totals = Totals::default();
    space.for_each_stretch(&mut b, range, |b, mut stretch| {
        let mut body = |b: &mut Builder, indices: &[Value], lanes, mask| {
            Widen { b, source, copies: &mut copies, totals: &mut totals, lanes, mask }.iteration(indices);
        };
        if let Some(lanes) = layout.main {
            stretch = stretch.for_each_whole_vector(b, lanes, |b, indices| body(b, indices, lanes, None));
        }
        if let Some(lanes) = layout.rest {
            stretch.for_each_vector(b, lanes, |b, indices, mask| body(b, indices, lanes, mask));
        }
    });
    finish_run(b, run_name(&source.task.name), totals, range)
}

fn finish_run(mut b: Builder, name: String, totals: Totals, range: [Value; 2]) -> Function {
    totals.collect(&mut b).into_iter().for_each(|total| total.publish(&mut b));
    let mut function = b.finish(name, FunctionKind::Func, &[]);
    function.body.params.extend(range);
    function
}

/// Turns each launch into the calls that the loader would make on one thread.
struct Launches<'a> {
    /// For each parallel task, whose id its `run` has taken: its `count`.
    counts: &'a FxHashMap<FuncId, FuncId>,
}

impl Rewrite for Launches<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let Op::Launch(run) = inst.op else { return self.keep(b, inst) };
        let units = match self.counts.get(&run) {
            Some(&count) => b.value(Op::Call(count), &inst.operands, COUNT),
            None => b.number(COUNT, 1),
        };
        let zero = b.number(COUNT, 0);
        let has_units = b.scalar(ScalarOp::Ne, &[units, zero]);
        b.when(has_units, |b| b.effect(Op::Call(run), &[&inst.operands[..], &[zero, units]].concat()));
    }
}
