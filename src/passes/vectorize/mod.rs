//! Runs several iterations of a parallel loop at once, one in each SIMD lane.
//!
//! Each task becomes the funcs of the launch ABI. Its `run` takes a range of units after the task's own parameters;
//! a parallel task also gets a `count`. Hosts call these as the loader does, so the interpreter can run the result.
//!
//! Invariant: an inactive lane has no effect. It stores nothing, loads only what is sure to exist, and what it computes is
//! dropped with `select`, never by arithmetic. A uniform access runs only while some lane is active, so it needs no mask.

mod atomics;
mod blocks;
mod control;
mod layout;
mod memory;
mod nest;
mod normalize;
mod profit;
mod queue;
mod remarks;
mod rows;
mod source;
mod space;
mod staging;
mod strategy;
mod sums;
mod widen;

use qdc_bundle::VectorLevel;
use rustc_hash::FxHashMap;

pub use self::remarks::Remark;
use self::source::Facts;
use self::staging::Staged;
use self::strategy::Strategy;
use super::blocks::Cooperative;
use super::confine::Confinement;
use super::counting::{COUNT, RUN_PARAMS};
use super::{Context, FloatMode, registers};
use crate::analysis::{Scatters, hazards, scatters};
use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Module, Op, Rewrite, ScalarOp};

pub fn count_name(task: &str) -> String {
    format!("{task}.count")
}

fn run_name(task: &str) -> String {
    format!("{task}.run")
}

/// The arrays of which the loader may give each thread of a task a copy. The planner asks before `expand-for-cpu`, which
/// adds no access to an array, and so gets the same answer as the vectoriser.
pub fn private_scatters(module: &Module, task: FuncId, floats: FloatMode) -> Scatters {
    scatters(&module.functions[task], floats == FloatMode::Fast && !module.is_deterministic)
}

pub fn run(module: &mut Module, cx: &mut Context) {
    let (mut counts, level) = (FxHashMap::default(), cx.level);
    for id in module.functions.keys() {
        let scatters = private_scatters(module, id, cx.floats);
        let task = &mut module.functions[id];
        if task.kind != FunctionKind::Task {
            continue;
        }
        if task.parallel_loop().is_none() {
            task.body.params.extend(RUN_PARAMS.map(|ty| task.types.push(ty)));
            (task.name, task.kind) = (run_name(&task.name), FunctionKind::Func);
            continue;
        }
        let confinement = module.is_deterministic.then(|| Confinement::of(task)).flatten();
        // The order of atomics depends on how many lanes there are, so it is the same only if every level has as few.
        if module.is_deterministic && cx.floats == FloatMode::Strict && !hazards(task).is_empty() {
            cx.level = VectorLevel::Sse2;
        }
        let mut count;
        (count, *task) = match Cooperative::of(task) {
            Some(source) => blocks::run(&source, cx),
            None => independent(task, scatters, cx),
        };
        cx.level = level;
        if let Some(confinement) = confinement {
            let remarks = cx.remarks.as_mut().and_then(|all| all.last_mut());
            remarks.into_iter().for_each(|remarks| remarks::confined(remarks, confinement.is_certain));
            confinement.apply(&mut count, task);
        }
        counts.insert(id, module.functions.push(count));
    }
    let hosts = module.functions.values_mut().filter(|function| function.kind.is_host());
    hosts.for_each(|host| Launches { counts: &counts }.run(host));
}

/// The `count` and the `run` of a task whose iterations do not cooperate.
fn independent(task: &mut Function, scatters: Scatters, cx: &mut Context) -> (Function, Function) {
    let unit = registers::lanes(cx.level);
    let staged = staging::stage(task, layout::room_for_each_lane(task, unit));
    normalize::lanes_last(task, unit);
    let staged = staged.map(|staged| Staged { task: normalize::for_lanes(staged.task), ..staged });
    let on_lanes = normalize::for_lanes(task.clone());

    let facts = |task| Facts::of(task, scatters.clone(), cx);
    let (on_lanes, in_order) = (facts(&on_lanes), facts(task));
    let staged = staged.as_ref().map(|it| (Facts { trips: it.trips.clone(), ..facts(&it.task) }, it.is_possible));
    let strategy = Strategy::choose(&on_lanes, &in_order, staged.as_ref(), cx);
    cx.remarks.iter_mut().for_each(|remarks| remarks.push(remarks::independent(&strategy)));
    (strategy.count(), strategy.run())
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
        let [zero, is_alone] = [0, 1].map(|number| b.number(COUNT, number));
        let has_units = b.scalar(ScalarOp::Ne, &[units, zero]);
        b.when(has_units, |b| b.effect(Op::Call(run), &[&inst.operands[..], &[zero, units, is_alone]].concat()));
    }
}
