//! Describes each task for a bundle's index.

use itertools::Itertools;
use qdc_bundle::abi::CPU_SUBGROUP;
use qdc_bundle::{Length, Task, TaskKind};

use super::unit::Unit;
use crate::analysis::{Definitions, Input, Subscript, cost, inputs};
use crate::diagnostic::{Sources, Span};
use crate::ir::{Block, FuncId, Function, Inst, Module, Op};
use crate::passes::Verdict;

/// The tasks that a kernel or a routine may launch.
pub fn launched(module: &Module, entry: FuncId) -> Vec<FuncId> {
    let mut tasks = Vec::new();
    let mut note = |inst: &Inst| tasks.extend(if let Op::Launch(task) = inst.op { Some(task) } else { None });
    module.functions[entry].body.walk(&mut note);
    tasks
}

pub fn describe(module: &Module, unit: &Unit, verdicts: &[Verdict], sources: &Sources) -> Task {
    let task = &module.functions[unit.origin];
    let spans = match verdicts.iter().find(|verdict| verdict.task() == Some(&task.name)) {
        Some(fused) => fused.loops.iter().filter_map(|&loc| module.spans(loc).last()).collect(),
        None => Vec::from_iter(origin(module, task)),
    };
    let source = spans.into_iter().map(|span| sources.place(span)).unique().join(", ");
    let size = parallel_loop(task).and_then(|parallel| size(task, parallel));
    Task { symbol: unit.symbol.clone(), source, kind: kind(task), size }
}

/// The statement of a kernel that a task starts with.
pub fn origin(module: &Module, task: &Function) -> Option<Span> {
    let statements = parallel_loop(task).into_iter().chain(task.body.insts.iter().filter(|inst| !inst.op.is_pure()));
    statements.filter_map(|inst| module.spans(inst.loc).last()).next()
}

fn parallel_loop(task: &Function) -> Option<&Inst> {
    task.body.insts.iter().find(|inst| inst.op == Op::Parallel)
}

pub fn kind(task: &Function) -> TaskKind {
    let Some(parallel) = parallel_loop(task) else { return TaskKind::Serial };
    let cost = cost(&Definitions::of(task), &parallel.regions[0]);
    match parallel.cooperation() {
        Some((Block { threads, subgroup }, _)) => {
            let vectors = threads.div_ceil(CPU_SUBGROUP.into());
            TaskKind::Cooperative { cost: cost.map(|cost| cost.saturating_mul(vectors.into())), threads, subgroup }
        }
        None => TaskKind::Parallel { cost },
    }
}

/// The length of each axis of a task's loop, if the host can tell them all from its argument block.
fn size(task: &Function, parallel: &Inst) -> Option<Vec<Length>> {
    let (definitions, inputs) = (Definitions::of(task), inputs(task));
    let param = |value| task.body.params.iter().position(|&param| param == value);
    let slot = |value| {
        let input = match definitions.inst(value) {
            None => Input::Number(param(value)?),
            Some(Inst { op: Op::Extent(axis), operands, .. }) => Input::Extent(param(operands[0])?, *axis),
            Some(_) => return None,
        };
        inputs.iter().position(|&each| each == input).map(|slot| slot as u32)
    };
    let length = |(&start, &end)| {
        let [start, end] = [start, end].map(|bound| Subscript::of(&definitions, bound));
        let slot = match (start.base, end.base) {
            (start, end) if start == end => None,
            (None, Some(end)) => Some(slot(end)?),
            _ => return None,
        };
        Some(Length { slot, constant: i64::from(end.offset) - i64::from(start.offset) })
    };
    parallel.operands.iter().tuples().map(length).collect()
}
