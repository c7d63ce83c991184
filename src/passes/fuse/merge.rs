//! Builds the task that stands for several launches.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::arrays::Arrays;
use super::summary::Launch;
use crate::analysis::{Definer, Root, Roots};
use crate::ir::{Builder, Const, Function, FunctionKind, Inst, Op, Rewrite, Type, Value, Values};
use crate::passes::demote;

pub struct Merged {
    /// It has the name of the first.
    pub task: Function,
    pub args: Values,
}

/// A task in the making, with one parameter for each of the host's values.
#[derive(Default)]
struct Draft {
    b: Builder,
    params: IndexMap<Value, Value>,
}

impl Draft {
    /// Emits `insts`, which start the task of `launch`. Gives the copy of each value so far.
    fn start(&mut self, launch: &Launch, insts: &[Inst]) -> FxHashMap<Value, Value> {
        let param = |(&own, &arg): (&Value, _)| {
            (own, *self.params.entry(arg).or_insert_with(|| self.b.fresh(launch.task.types[own])))
        };
        let mut copies = launch.task.body.params.iter().zip(&launch.inst.operands).map(param).collect();
        self.go_on(launch, insts, &mut copies);
        copies
    }

    fn go_on(&mut self, launch: &Launch, insts: &[Inst], copies: &mut FxHashMap<Value, Value>) {
        for inst in insts {
            let copy = self.b.import(launch.task, inst, copies);
            self.b.push(copy);
        }
    }

    fn finish(self, first: &Launch) -> Merged {
        let mut task = self.b.finish(&first.task.name, FunctionKind::Task, &[]);
        task.body.params = self.params.values().copied().collect();
        Merged { task, args: self.params.into_keys().collect() }
    }
}

impl Merged {
    pub fn serial(launches: &[Launch]) -> Self {
        let mut draft = Draft::default();
        draft.b.open(&[]);
        launches.iter().for_each(|launch| drop(draft.start(launch, &launch.task.body.insts)));
        draft.finish(&launches[0])
    }

    pub fn parallel(launches: &[Launch]) -> Self {
        let mut draft = Draft::default();
        draft.b.open(&[]);
        let parts = launches.iter().map(|launch| {
            let (parallel, ahead) = launch.task.body.insts.split_last().expect("the task has a loop");
            (launch, parallel, draft.start(launch, ahead))
        });
        let parts: Vec<_> = parts.collect();
        let (_, first, copies) = &parts[0];
        let (bounds, loc): (Values, _) = (first.operands.iter().map(|bound| copies[bound]).collect(), first.loc);
        let indices = draft.b.open(&vec![Type::INDEX; bounds.len() / 2]);
        for (launch, Inst { regions, .. }, mut copies) in parts {
            copies.extend(regions[0].params.iter().copied().zip(indices.iter().copied()));
            draft.go_on(launch, &regions[0].insts, &mut copies);
        }
        let body = draft.b.close(&[]);
        draft.b.loc = loc;
        draft.b.emit(Op::Parallel, &bounds, &[], vec![body]);
        draft.finish(&launches[0])
    }

    /// Gives each iteration a local of zeros in place of its element of each of `roots`. `host` is about to launch it.
    pub fn contract(&mut self, host: &mut Builder, arrays: &Arrays, roots: &[Root]) {
        if roots.is_empty() {
            return;
        }
        let args = self.task.body.params.iter().copied().zip(self.args.iter().copied()).collect();
        let mut contract = Contract { host, arrays, roots, args, locals: FxHashMap::default() };
        contract.run(&mut self.task);
        let is_kept = |arg: &Value| contract.host.ty(*arg).is_number() || !roots.contains(&arrays.root(*arg));
        (self.task.body.params, self.args) =
            contract.args.iter().filter(|(_, arg)| is_kept(arg)).map(|(&a, &b)| (a, b)).unzip();

        let own = Roots::of(&self.task);
        demote::run_on(&mut self.task, |atomic| matches!(own.accessed(atomic), Root::Local(_)));
    }
}

struct Contract<'a> {
    host: &'a mut Builder,
    arrays: &'a Arrays<'a>,
    roots: &'a [Root],
    /// What the host passes for each parameter.
    args: IndexMap<Value, Value>,
    locals: FxHashMap<Root, Value>,
}

/// How many regions are open in the body of a task's loop.
const LOOP_BODY: usize = 2;

impl Rewrite for Contract<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let root = |&buffer: &Value| match b.definition(buffer) {
            Some((Op::Field(field), _)) => Some(Root::Field(field)),
            _ => self.args.get(&buffer).filter(|_| !b.ty(buffer).is_number()).map(|&arg| self.arrays.root(arg)),
        };
        let Some(root) = inst.operands.iter().filter_map(root).find(|root| self.roots.contains(root)) else {
            return self.keep(b, inst);
        };
        let replacement = match (inst.op, inst.operands.as_slice()) {
            (Op::Element, &[buffer, .., component]) => {
                let local = *self.locals.entry(root).or_insert_with(|| b.hoisted_to(LOOP_BODY, |b| zeros(b, buffer)));
                b.element(local, &[], component)
            }
            (Op::Extent(axis), [buffer]) => {
                let extent = match self.arrays.definitions.definition(self.args[buffer]) {
                    Some((Op::View, [_, extents @ ..])) => extents[usize::from(axis)],
                    _ => self.host.extent(self.args[buffer], axis),
                };
                let param = b.fresh(Type::INDEX);
                self.args.insert(param, extent);
                param
            }
            (Op::Disjoint, _) => b.constant(Const::bool(true)),
            (op, _) => unreachable!("`{}` takes no buffer in a task", op.name()),
        };
        b.replace(inst.results[0], replacement);
    }
}

/// A local like one element of `buffer`.
fn zeros(b: &mut Builder, buffer: Value) -> Value {
    let ty = b.ty(buffer).as_buffer().expect("it is a buffer");
    let (local, zero) = (b.local(ty.scalar, ty.width), b.number(Type::of(ty.scalar), 0));
    let first = b.component(local, 0);
    b.store(first, &vec![zero; ty.width as usize]);
    local
}
