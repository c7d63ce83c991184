//! A task cut loose from its program: what is compiled, and cached, in one piece.
//!
//! Invariant: a task's code depends on nothing but its target and what its `key` was made from. So an edit elsewhere in
//! the program, even one that moves the task or adds a field, leaves both as they were.

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::Key;
use super::{Fallible, tasks};
use crate::ir::{Builder, Field, FieldId, FuncId, Function, FunctionKind, Module, Op, Region, Stop};
use crate::passes::{Context, FloatMode, Stage};

pub struct Unit {
    /// Its function in the program.
    pub origin: FuncId,
    /// In the index.
    pub position: u32,
    pub key: Key,
    /// An ASCII identifier that profilers can show. Tasks that share one, in any bundles, have the same code.
    pub symbol: String,
    /// As it is at [`Stage::Tasks`], with no locations.
    pub task: Function,
    fields: PrimaryMap<FieldId, Field>,
    stops: Vec<Stop>,
    floats: FloatMode,
    is_deterministic: bool,
}

impl Unit {
    pub fn all(module: &Module, tasks: impl Iterator<Item = FuncId>, floats: FloatMode) -> Vec<Self> {
        let mut taken = FxHashSet::default();
        let unit = |(origin, position)| {
            let (mut task, fields) = detach(module, &module.functions[origin]);
            let (stops, is_deterministic) = (detach_stops(module, &mut task), module.is_deterministic);
            let mut content = Key::of(&(env!("CARGO_PKG_VERSION"), &task, &fields, floats));
            if is_deterministic || !stops.is_empty() {
                content = Key::of(&(content, &stops, is_deterministic));
            }
            // A kernel may have two loops that are alike, and each needs a symbol.
            let key = (0..).map(|repeat| Key::of(&(content, repeat))).find(|&key| taken.insert(key));
            let key = key.expect("there is no end of keys");
            let symbol = format!("qdc_{}_{key:.16}", task.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            Self { origin, position, key, symbol, task, fields, stops, floats, is_deterministic }
        };
        tasks.zip(0..).map(unit).collect()
    }

    /// In each block, on a GPU.
    pub fn threads(&self) -> u32 {
        tasks::kind(&self.task).block_threads()
    }

    /// A module whose first function is the task after `stage`.
    pub fn lower(&self, stage: Stage, configure: impl FnOnce(&mut Context)) -> Fallible<Module> {
        let functions = [self.task.clone()].into_iter().collect();
        let mut module = Module {
            fields: self.fields.clone(),
            functions,
            stops: self.stops.clone(),
            is_deterministic: self.is_deterministic,
            ..Module::default()
        };
        let mut cx = Context::new(self.floats);
        configure(&mut cx);
        stage.run(&mut module, &mut cx)?;
        Ok(module)
    }

    /// The task in what [`Self::lower`] gave.
    pub fn task_in(lowered: &Module) -> &Function {
        &lowered.functions[FuncId::new(0)]
    }
}

/// Makes hosts launch one task in place of all that are alike and come from one statement. Most of the tasks of an
/// entry's variants are, and those that are fused in an unrolled loop.
pub fn share_tasks(module: &mut Module) {
    let (mut first, mut shared) = (FxHashMap::default(), FxHashMap::default());
    for (id, task) in module.functions.iter().filter(|(_, function)| function.kind == FunctionKind::Task) {
        let (copy, fields) = detach(module, task);
        let content = Key::of(&(copy.types, copy.body, fields));
        shared.insert(id, *first.entry((tasks::origin(module, task), content)).or_insert(id));
    }
    for host in module.functions.values_mut().filter(|function| function.kind.is_host()) {
        host.body.walk_mut(&mut |inst| {
            if let Op::Launch(task) = &mut inst.op {
                *task = shared[task];
            }
        });
    }
}

/// A copy that is named after its kernel, with its values numbered afresh, and the fields that it uses.
fn detach(module: &Module, task: &Function) -> (Function, PrimaryMap<FieldId, Field>) {
    let mut used = Vec::new();
    task.body.walk(&mut |inst| used.extend(if let Op::Field(field) = inst.op { Some(field) } else { None }));
    // They keep their order, which is that of their slots in the argument block.
    let used = used.into_iter().sorted().dedup().collect_vec();

    let kernel = task.name.rsplit_once('.').map_or(&*task.name, |(kernel, _)| kernel);
    let mut copy = Function { name: kernel.into(), kind: task.kind, types: PrimaryMap::new(), body: Region::default() };
    Builder::edit(&mut copy, |b, _| b.import_region(task, &task.body, &mut FxHashMap::default()));
    copy.body.walk_mut(&mut |inst| {
        inst.loc = None;
        if let Op::Field(field) = &mut inst.op {
            *field = FieldId::new(used.partition_point(|other| other < field));
        }
    });
    (copy, used.iter().map(|&field| module.fields[field].clone()).collect())
}

/// Numbers the stops of `task` afresh, each after its caller's, and gives them.
fn detach_stops(module: &Module, task: &mut Function) -> Vec<Stop> {
    fn copy(all: &[Stop], number: u32, copies: &mut IndexMap<u32, Stop>) -> u32 {
        let position = copies.get_index_of(&number).unwrap_or_else(|| {
            let stop = &all[number as usize];
            let caller = stop.caller.map(|caller| copy(all, caller, copies));
            copies.insert_full(number, Stop { caller, ..stop.clone() }).0
        });
        position as u32
    }
    let mut copies = IndexMap::new();
    task.body.walk_mut(&mut |inst| {
        if let Op::Stop(number) = &mut inst.op {
            *number = copy(&module.stops, *number, &mut copies);
        }
    });
    copies.into_values().collect()
}
