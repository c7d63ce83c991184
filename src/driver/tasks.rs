//! Describes each task for a bundle's index.

use itertools::Itertools;
use qdc_bundle::abi::CPU_SUBGROUP;
use qdc_bundle::{Length, Task, TaskKind};

use crate::analysis::{Definitions, Input, Subscript, cost, inputs};
use crate::diagnostic::{Sources, Span};
use crate::ir::{Block, FuncId, Function, Inst, Module, Op};

/// The tasks that a kernel or a routine may launch.
pub fn launched(module: &Module, entry: FuncId) -> Vec<FuncId> {
    let mut tasks = Vec::new();
    module.functions[entry].body.walk(&mut |inst| match inst.op {
        Op::Launch(task) => tasks.push(task),
        Op::Call(kernel) => tasks.extend(launched(module, kernel)),
        _ => {}
    });
    tasks
}

pub fn describe(module: &Module, task: FuncId, symbol: &str, sources: &Sources) -> Task {
    let task = &module.functions[task];
    let source = origin(module, task).map_or_else(String::new, |span| sources.place(span));
    let size = parallel_loop(task).and_then(|parallel| size(task, parallel));
    Task { symbol: symbol.into(), source, kind: kind(task), size }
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
