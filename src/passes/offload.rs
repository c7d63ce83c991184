//! Splits each kernel into tasks: one for each parallel loop, and one for each run of statements between them.
//!
//! Afterwards a kernel only declares locals and what is set at load, launches tasks on those and on its own parameters,
//! and loads its results from locals, so it can be read off as a launch plan.
//!
//! Invariant: a value that a later task needs is computed again there if it is pure, and otherwise passes through a
//! local that nothing else writes. So what stands ahead of a task's parallel loop has no effect, and may be repeated.

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Definitions, Place};
use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Module, Op, Rewrite, Type, Value, Values};

pub fn run(module: &mut Module) {
    for id in module.functions.keys() {
        if module.functions[id].kind == FunctionKind::Kernel {
            let mut declared = FxHashSet::from_iter([Op::Local]);
            module.functions[id]
                .body
                .walk(&mut |inst| declared.extend(module.is_set_at_load(inst.op).then_some(inst.op)));
            let first_task = module.functions.len();
            Hoist(&declared).run(&mut module.functions[id]);
            let tasks = split(&mut module.functions[id], &declared, first_task);
            tasks.into_iter().for_each(|task| _ = module.functions.push(task));
        }
    }
}

/// Moves what is set at load to the top level of a kernel, from where it can be passed to tasks.
struct Hoist<'a>(&'a FxHashSet<Op>);

impl Rewrite for Hoist<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        if inst.op.is_pure() && self.0.contains(&inst.op) { b.push_at(1, inst) } else { self.keep(b, inst) }
    }
}

/// Where a task's parameter comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// A parameter of the kernel, or a value that it declares.
    Kernel(Value),
    /// The local that carries this value of the kernel.
    Carrier(Value),
}

/// The instructions whose ops are `declared` stay in the kernel.
fn split(kernel: &mut Function, declared: &FxHashSet<Op>, first_task: usize) -> Vec<Function> {
    let definitions = Definitions::of(kernel);
    let statements: Vec<&Inst> =
        kernel.body.insts.iter().filter(|inst| !inst.op.is_pure() && inst.op != Op::Local).collect();
    let mut groups: Vec<&[&Inst]> = statements.chunk_by(|a, b| a.op != Op::Parallel && b.op != Op::Parallel).collect();
    let in_place = groups.last().and_then(|last| results_in_place(kernel, &definitions, last));
    // Otherwise results leave through carriers too, which the last task fills. It has to be serial.
    let results = if in_place.is_some() { &[] } else { kernel.body.yields.as_slice() };
    if in_place.is_some() {
        groups.pop();
    } else if !results.is_empty() && groups.last().is_none_or(|last| last[0].op == Op::Parallel) {
        groups.push(&[]);
    }

    // Backwards, so that a task knows which of its values the later ones need.
    let mut carried = FxHashSet::default();
    let mut tasks = Vec::new();
    for (position, group) in groups.iter().enumerate().rev() {
        let mut task = Task::new(kernel, &definitions, declared, &mut carried);
        group.iter().for_each(|inst| task.copy(inst));
        let defined = group.iter().flat_map(|inst| &inst.results).filter(|value| task.carried.contains(value));
        let outputs: Values = defined.chain(if tasks.is_empty() { results } else { &[] }).copied().collect();
        outputs.into_iter().for_each(|value| task.send(value));
        tasks.push(task.finish(format!("{}.{position}", kernel.name)));
    }
    tasks.reverse();

    let (tasks, sources): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let results = in_place.unwrap_or_else(|| results.iter().map(|&result| (Source::Carrier(result), 0)).collect());
    kernel.body.insts.retain(|inst| declared.contains(&inst.op));
    launch(kernel, first_task, &sources, &results);
    tasks
}

/// The local and the component that hold each result, if the `last` statements do nothing but load them.
fn results_in_place(kernel: &Function, definitions: &Definitions, last: &[&Inst]) -> Option<Vec<(Source, i32)>> {
    let find = |result: &Value| {
        let (load, step) =
            last.iter().find_map(|&load| Some((load, load.results.iter().position(|r| r == result)?)))?;
        let Place { buffer, subscripts } = Place::of(definitions, load.operands[0], step)?;
        let is_local = definitions.inst(buffer)?.op == Op::Local;
        (is_local && subscripts[0].base.is_none()).then(|| (Source::Kernel(buffer), subscripts[0].offset))
    };
    last.iter().all(|inst| inst.op == Op::Load).then(|| kernel.body.yields.iter().map(find).collect())?
}

/// A task in the making.
struct Task<'a> {
    kernel: &'a Function,
    definitions: &'a Definitions<'a>,
    declared: &'a FxHashSet<Op>,
    /// The kernel's values that some task takes from a carrier.
    carried: &'a mut FxHashSet<Value>,
    b: Builder,
    copies: FxHashMap<Value, Value>,
    params: IndexMap<Source, Value>,
}

impl<'a> Task<'a> {
    fn new(
        kernel: &'a Function,
        definitions: &'a Definitions,
        declared: &'a FxHashSet<Op>,
        carried: &'a mut FxHashSet<Value>,
    ) -> Self {
        let mut b = Builder::default();
        b.open(&[]);
        Self { kernel, definitions, declared, carried, b, copies: FxHashMap::default(), params: IndexMap::new() }
    }

    fn param(&mut self, source: Source) -> Value {
        let ty = match source {
            Source::Kernel(value) => self.kernel.types[value],
            Source::Carrier(value) => Type::cell(self.kernel.types[value].scalar(), 1),
        };
        *self.params.entry(source).or_insert_with(|| self.b.fresh(ty))
    }

    fn carrier(&mut self, value: Value) -> Value {
        let carrier = self.param(Source::Carrier(value));
        self.b.component(carrier, 0)
    }

    fn copy(&mut self, inst: &Inst) {
        inst.free_values().into_iter().for_each(|value| _ = self.obtain(value));
        let copy = self.b.import(self.kernel, inst, &mut self.copies);
        self.b.push(copy);
    }

    /// This task's own version of a value from the top level of the kernel.
    fn obtain(&mut self, value: Value) -> Value {
        if !self.copies.contains_key(&value) {
            match self.definitions.inst(value).filter(|inst| !self.declared.contains(&inst.op)) {
                Some(inst) if inst.op.is_pure() => self.copy(inst),
                Some(_) => {
                    self.carried.insert(value);
                    let pointer = self.carrier(value);
                    self.copies.insert(value, self.b.load(pointer, 1)[0]);
                }
                None => {
                    let param = self.param(Source::Kernel(value));
                    self.copies.insert(value, param);
                }
            }
        }
        self.copies[&value]
    }

    fn send(&mut self, value: Value) {
        let (copy, pointer) = (self.obtain(value), self.carrier(value));
        self.b.store(pointer, &[copy]);
    }

    fn finish(self, name: String) -> (Function, Vec<Source>) {
        let mut task = self.b.finish(name, FunctionKind::Task, &[]);
        task.body.params = self.params.values().copied().collect();
        (task, self.params.into_keys().collect())
    }
}

/// Completes a kernel that has nothing left but its declarations.
fn launch(kernel: &mut Function, first_task: usize, sources: &[Vec<Source>], results: &[(Source, i32)]) {
    Builder::edit(kernel, |b, body| {
        b.reopen(body);
        let mut carriers = FxHashMap::default();
        let mut value = |b: &mut Builder, source| match source {
            Source::Kernel(value) => value,
            Source::Carrier(value) => *carriers.entry(value).or_insert_with(|| b.local(b.ty(value).scalar(), 1)),
        };
        for (position, sources) in sources.iter().enumerate() {
            let args: Values = sources.iter().map(|&source| value(b, source)).collect();
            b.effect(Op::Launch(FuncId::new(first_task + position)), &args);
        }
        let load = |&(source, component)| {
            let local = value(b, source);
            let pointer = b.component(local, component);
            b.load(pointer, 1)[0]
        };
        let results: Values = results.iter().map(load).collect();
        b.close(&results)
    });
}
