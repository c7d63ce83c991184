//! The tasks that one family of targets gets code for: those of every entry that it can express.

use qdc_bundle::{Family, Omission};

use super::limits::{Obstacle, obstacle};
use super::{Fallible, tasks};
use crate::analysis::{Input, inputs};
use crate::ir::{FuncId, Function, Module};
use crate::passes::{Context, FloatMode, Stage};

pub struct Selection {
    /// Its functions are the tasks, as they are at [`Stage::Tasks`].
    module: Module,
    /// In the same order.
    tasks: Vec<Task>,
    pub floats: FloatMode,
    pub omissions: Vec<(Omission, Obstacle)>,
}

/// What every target must agree with the index on.
pub struct Task {
    /// In the index.
    pub position: u32,
    pub symbol: String,
    pub inputs: Vec<Input>,
    /// In each block, on a GPU.
    pub threads: u32,
}

impl Selection {
    /// `entries` has the name and the function of each.
    pub fn new(module: &Module, entries: &[(&str, FuncId)], family: Family, floats: FloatMode) -> Self {
        let (mut kept, mut omissions) = (Vec::new(), Vec::new());
        for &(entry, function) in entries {
            let launched = tasks::launched(module, function);
            match launched.iter().find_map(|&task| obstacle(&module.functions[task], family)) {
                Some(obstacle) => omissions
                    .push((Omission { entry: entry.into(), family, reason: obstacle.reason.clone() }, obstacle)),
                None => kept.extend(launched),
            }
        }
        let describe = |(id, position)| {
            let function: &Function = &module.functions[id];
            let (symbol, threads) = (tasks::symbol(function, position), tasks::kind(function).block_threads());
            (function.clone(), Task { position, symbol, inputs: inputs(function), threads })
        };
        let (functions, tasks): (Vec<_>, _) = tasks::task_ids(module, entries)
            .into_iter()
            .zip(0..)
            .filter(|(id, _)| kept.contains(id))
            .map(describe)
            .unzip();
        let module = Module {
            fields: module.fields.clone(),
            functions: functions.into_iter().collect(),
            locations: module.locations.clone(),
        };
        Self { module, tasks, floats, omissions }
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&Task, &Function)> {
        self.tasks.iter().zip(self.module.functions.values())
    }

    /// The tasks after `stage`, still first and in the same order.
    pub fn lower(&self, stage: Stage, configure: impl FnOnce(&mut Context)) -> Fallible<Module> {
        self.run(self.module.clone(), stage, configure)
    }

    /// As [`Self::lower`], for one of the tasks.
    pub fn lower_one(&self, task: &Function, stage: Stage, configure: impl FnOnce(&mut Context)) -> Fallible<Function> {
        let mut module = Module { fields: self.module.fields.clone(), ..Module::default() };
        let id = module.functions.push(task.clone());
        Ok(self.run(module, stage, configure)?.functions[id].clone())
    }

    fn run(&self, mut module: Module, stage: Stage, configure: impl FnOnce(&mut Context)) -> Fallible<Module> {
        let mut cx = Context::new(self.floats);
        configure(&mut cx);
        stage.run(&mut module, &mut cx)?;
        Ok(module)
    }
}
