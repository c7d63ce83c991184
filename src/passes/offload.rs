//! Splits each kernel into tasks: one for each parallel loop, and one for each run of statements between them.
//!
//! Afterwards a kernel only declares locals and what is set at load, launches tasks on those and on its own parameters,
//! and loads its results and the tests of its device loops from locals. So it can be read off as a launch plan.
//!
//! Invariant: a value that a later task needs is computed again there if it is pure, and otherwise passes through a
//! local that nothing else writes. So what stands ahead of a task's parallel loop has no effect, and may be repeated.

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Definitions, Place, use_counts};
use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Module, Op, Region, Rewrite, Type, Value, Values};

/// In a kernel with more parallel loops than this, no task computes again a chain of values longer than [`MAX_CHAIN`].
const MANY_LOOPS: usize = 32;
const MAX_CHAIN: u32 = 32;

pub fn run(module: &mut Module) {
    for id in module.functions.keys() {
        if module.functions[id].kind == FunctionKind::Kernel {
            let mut declared = FxHashSet::from_iter([Op::Local]);
            module.functions[id]
                .body
                .walk(&mut |inst| declared.extend(module.is_set_at_load(inst.op).then_some(inst.op)));
            let (first_task, kernel) = (module.functions.len(), &mut module.functions[id]);
            if kernel.body.insts.iter().filter(|inst| inst.op == Op::Parallel).count() > MANY_LOOPS {
                CutChains::default().run(kernel);
            }
            Hoist { declared: &declared, uses: use_counts(&kernel.body), is_in_statement: false }.run(kernel);
            let tasks = split(kernel, &declared, first_task);
            tasks.into_iter().for_each(|task| _ = module.functions.push(task));
        }
    }
}

/// Passes a value through a local where it ends a long chain of pure ones at the top level. Otherwise a chain that runs
/// between all the loops would be copied into each of them.
#[derive(Default)]
struct CutChains {
    lengths: SecondaryMap<Value, u32>,
    is_in_statement: bool,
}

impl Rewrite for CutChains {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let is_link = !self.is_in_statement && inst.op.is_pure() && inst.regions.is_empty();
        let length = 1 + inst.operands.iter().map(|&operand| self.lengths[operand]).max().unwrap_or(0);
        let links = if is_link { inst.results.clone() } else { Values::new() };
        let outside = std::mem::replace(&mut self.is_in_statement, true);
        self.keep(b, inst);
        self.is_in_statement = outside;
        for value in links {
            self.lengths[value] = length;
            if length >= MAX_CHAIN && b.ty(value).is_number() {
                let local = b.local(b.ty(value).scalar(), 1);
                let cell = b.component(local, 0);
                b.store(cell, &[value]);
                let loaded = b.load(cell, 1)[0];
                b.replace(value, loaded);
            }
        }
    }
}

/// Moves what tasks are passed to the top level of a kernel, and what its device loops carry into locals.
struct Hoist<'a> {
    declared: &'a FxHashSet<Op>,
    uses: SecondaryMap<Value, u32>,
    is_in_statement: bool,
}

impl Rewrite for Hoist<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        if self.declared.contains(&inst.op) && (inst.op.is_pure() || !self.is_in_statement) {
            b.push_at(1, inst);
        } else if inst.is_device_loop() {
            self.spill(b, inst);
        } else {
            let outside = std::mem::replace(&mut self.is_in_statement, true);
            self.keep(b, inst);
            self.is_in_statement = outside;
        }
    }
}

impl Hoist<'_> {
    fn spill(&mut self, b: &mut Builder, mut device_loop: Inst) {
        let cell = |&initial: &Value| b.hoisted(|b| b.local(b.ty(initial).scalar(), 1));
        let cells = device_loop.operands.iter().map(cell).collect_vec().into_iter().map(|it| b.component(it, 0));
        let (cells, mut body): (Values, _) = (cells.collect(), device_loop.regions.remove(0));
        let store =
            |b: &mut Builder, values: &[Value]| cells.iter().zip(values).for_each(|(&at, &it)| b.store(at, &[it]));
        store(b, &device_loop.operands);
        b.open(&[]);
        self.load(b, &cells, &std::mem::take(&mut body.params));
        let yields = self.splice(b, body);
        store(b, &yields[1..]);
        let body = b.close(&yields[..1]);
        b.do_while(&[], body);
        self.load(b, &cells, &device_loop.results);
    }

    fn load(&self, b: &mut Builder, cells: &[Value], values: &[Value]) {
        for (&cell, &value) in cells.iter().zip(values).filter(|(_, value)| self.uses[**value] > 0) {
            let loaded = b.load(cell, 1)[0];
            b.replace(value, loaded);
        }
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

/// What is left for the kernel to do.
enum Piece {
    Launch(Function, Vec<Source>),
    /// Repeats them while this value, which has a carrier, holds.
    Loop(Vec<Piece>, Value),
}

/// The instructions whose ops are `declared` stay in the kernel.
fn split(kernel: &mut Function, declared: &FxHashSet<Op>, first_task: usize) -> Vec<Function> {
    let (definitions, mut statements) = (Definitions::of(kernel), statements(&kernel.body));
    let last = statements.iter().rposition(|inst| !is_serial(inst)).map_or(0, |position| position + 1);
    let in_place = results_in_place(kernel, &definitions, &statements[last..]);
    statements.truncate(if in_place.is_some() { last } else { statements.len() });
    // Otherwise results leave through carriers too.
    let sent = if in_place.is_some() { &[] } else { kernel.body.yields.as_slice() };
    let mut splitter = Splitter { kernel, definitions: &definitions, declared, carried: FxHashSet::default() };
    let pieces = splitter.pieces(&statements, sent);
    let results = in_place.unwrap_or_else(|| sent.iter().map(|&result| (Source::Carrier(result), 0)).collect());

    kernel.body.insts.retain(|inst| declared.contains(&inst.op));
    let mut host = Host { name: kernel.name.clone(), first_task, tasks: Vec::new(), carriers: FxHashMap::default() };
    Builder::edit(kernel, |b, body| {
        b.reopen(body);
        host.emit(b, pieces);
        let results: Values = results.into_iter().map(|(source, component)| host.load(b, source, component)).collect();
        b.close(&results)
    });
    host.tasks
}

fn statements(region: &Region) -> Vec<&Inst> {
    region.insts.iter().filter(|inst| !inst.op.is_pure() && inst.op != Op::Local).collect()
}

fn is_serial(statement: &Inst) -> bool {
    statement.op != Op::Parallel && !statement.is_device_loop()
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

struct Splitter<'a> {
    kernel: &'a Function,
    definitions: &'a Definitions<'a>,
    declared: &'a FxHashSet<Op>,
    /// The kernel's values that some task takes from a carrier.
    carried: FxHashSet<Value>,
}

impl Splitter<'_> {
    /// The last piece is a serial task if there is anything for it to have `sent` to carriers.
    fn pieces(&mut self, statements: &[&Inst], mut sent: &[Value]) -> Vec<Piece> {
        let mut groups = statements.chunk_by(|a, b| is_serial(a) && is_serial(b)).collect_vec();
        if !sent.is_empty() && statements.last().is_none_or(|last| !is_serial(last)) {
            groups.push(&[]);
        }
        // Backwards, so that a task knows which of its values the later ones need.
        let mut pieces = groups.iter().rev().map(|group| self.piece(group, std::mem::take(&mut sent))).collect_vec();
        pieces.reverse();
        pieces
    }

    fn piece(&mut self, group: &[&Inst], sent: &[Value]) -> Piece {
        if let Some(body) = group.first().filter(|inst| inst.is_device_loop()).map(|inst| &inst.regions[0]) {
            return Piece::Loop(self.pieces(&statements(body), &body.yields), body.yields[0]);
        }
        let mut task =
            Task { whole: self, b: Builder::default(), copies: FxHashMap::default(), params: IndexMap::new() };
        task.b.open(&[]);
        group.iter().for_each(|inst| task.copy(inst));
        let defined = group.iter().flat_map(|inst| &inst.results).filter(|value| task.whole.carried.contains(value));
        let outputs: Values = defined.chain(sent).copied().collect();
        outputs.into_iter().for_each(|value| task.send(value));
        task.finish()
    }
}

/// A task in the making.
struct Task<'a, 'kernel> {
    whole: &'a mut Splitter<'kernel>,
    b: Builder,
    copies: FxHashMap<Value, Value>,
    params: IndexMap<Source, Value>,
}

impl Task<'_, '_> {
    fn param(&mut self, source: Source) -> Value {
        let ty = match source {
            Source::Kernel(value) => self.whole.kernel.types[value],
            Source::Carrier(value) => Type::cell(self.whole.kernel.types[value].scalar(), 1),
        };
        *self.params.entry(source).or_insert_with(|| self.b.fresh(ty))
    }

    fn carrier(&mut self, value: Value) -> Value {
        let carrier = self.param(Source::Carrier(value));
        self.b.component(carrier, 0)
    }

    fn copy(&mut self, inst: &Inst) {
        inst.free_values().into_iter().for_each(|value| _ = self.obtain(value));
        let copy = self.b.import(self.whole.kernel, inst, &mut self.copies);
        self.b.push(copy);
    }

    /// This task's own version of a value from between the kernel's statements.
    fn obtain(&mut self, value: Value) -> Value {
        if !self.copies.contains_key(&value) {
            match self.whole.definitions.inst(value).filter(|inst| !self.whole.declared.contains(&inst.op)) {
                Some(inst) if inst.op.is_pure() => self.copy(inst),
                Some(_) => {
                    self.whole.carried.insert(value);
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

    fn finish(self) -> Piece {
        let mut task = self.b.finish("", FunctionKind::Task, &[]);
        task.body.params = self.params.values().copied().collect();
        Piece::Launch(task, self.params.into_keys().collect())
    }
}

/// Completes a kernel that has nothing left but its declarations.
struct Host {
    name: String,
    first_task: usize,
    tasks: Vec<Function>,
    carriers: FxHashMap<Value, Value>,
}

impl Host {
    fn emit(&mut self, b: &mut Builder, pieces: Vec<Piece>) {
        for piece in pieces {
            match piece {
                Piece::Launch(task, sources) => {
                    let args: Values = sources.into_iter().map(|source| self.value(b, source)).collect();
                    b.effect(Op::Launch(FuncId::new(self.first_task + self.tasks.len())), &args);
                    self.tasks.push(Function { name: format!("{}.{}", self.name, self.tasks.len()), ..task });
                }
                Piece::Loop(body, again) => {
                    let body = b.region(&[], |b, _| {
                        self.emit(b, body);
                        Values::from_elem(self.load(b, Source::Carrier(again), 0), 1)
                    });
                    b.do_while(&[], body);
                }
            }
        }
    }

    fn value(&mut self, b: &mut Builder, source: Source) -> Value {
        match source {
            Source::Kernel(value) => value,
            Source::Carrier(value) => {
                *self.carriers.entry(value).or_insert_with(|| b.hoisted(|b| b.local(b.ty(value).scalar(), 1)))
            }
        }
    }

    fn load(&mut self, b: &mut Builder, source: Source, component: i32) -> Value {
        let local = self.value(b, source);
        let pointer = b.component(local, component);
        b.load(pointer, 1)[0]
    }
}
