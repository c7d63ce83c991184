//! Makes one task of neighbouring parallel loops over one range, and of neighbouring serial tasks.
//!
//! It works on the launches of a host, so the loops may come from different kernels of a routine. Where they need
//! arguments not to overlap, or ranges to be equal, the host tests that and keeps the launches as they were for when the
//! test fails.
//!
//! Invariant: each scalar in memory sees the same accesses in the same order, but for updates that commute.

mod arrays;
mod dependence;
mod group;
mod merge;
mod range;
mod summary;
mod verdict;

use std::mem::take;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use self::arrays::Arrays;
use self::group::{Group, Search};
use self::merge::Merged;
use self::summary::{Launch, Summary};
pub use self::verdict::Verdict;
use super::{Context, tidy};
use crate::analysis::Root;
use crate::ir::{Builder, Const, FieldId, FuncId, Function, Inst, Module, Op, Region, ScalarOp, Type, Value, Values};

/// The most instructions in a task that this makes. Longer ones gain little, and a host may keep their parts too.
const MAX_SIZE: usize = 1000;

pub fn run(module: &mut Module, cx: &mut Context) {
    if !cx.fuses {
        return;
    }
    let hosts: Vec<_> = module.functions.keys().filter(|&id| module.functions[id].kind.is_host()).collect();
    let summaries = module.functions.iter().filter(|(id, _)| !hosts.contains(id));
    let summaries = summaries.map(|(id, task)| (id, Summary::of(task, cx))).collect();
    let field_uses = arrays::field_uses(module, &summaries);
    for id in hosts {
        let (host, mut fused) = (module.functions[id].clone(), module.functions[id].clone());
        let arrays = Arrays::of(&host, &field_uses, &cx.boundary.private_fields);
        let mut fuser = Fuser { module, cx, summaries: &summaries, arrays, tasks: Vec::new(), verdicts: Vec::new() };
        Builder::edit(&mut fused, |b, _| fuser.region(b, &host.body));
        let Fuser { tasks, verdicts, .. } = fuser;
        cx.verdicts.extend(verdicts);
        tasks.into_iter().for_each(|task| _ = module.functions.push(task));
        module.functions[id] = fused;
    }
}

/// Emits a host again. Its values keep their ids.
struct Fuser<'a> {
    module: &'a Module,
    cx: &'a Context,
    summaries: &'a FxHashMap<FuncId, Summary>,
    arrays: Arrays<'a>,
    /// Those that it has made, which follow the module's own.
    tasks: Vec<Function>,
    verdicts: Vec<Verdict>,
}

type FieldUses = SecondaryMap<FieldId, usize>;

impl<'a> Fuser<'a> {
    fn launch(&self, inst: &'a Inst) -> Option<Launch<'a>> {
        let Op::Launch(task) = inst.op else { return None };
        Some(Launch::new(inst, &self.module.functions[task], &self.summaries[&task], &self.arrays))
    }

    fn region(&mut self, b: &mut Builder, region: &'a Region) -> Region {
        b.reopen(Region { params: region.params.clone(), ..Region::default() });
        // Serial launches wait here for any that may join them. Only a launch's results could come between.
        let (mut rest, mut serial) = (region.insts.as_slice(), Vec::new());
        while let Some(inst) = rest.first() {
            let mut taken = 1;
            match self.launch(inst) {
                Some(launch) if launch.parallel().is_none() => serial.push(launch),
                Some(launch) => {
                    let (group, refusal) = Search::from(self, launch, rest);
                    taken = group.length;
                    self.group(b, group, &mut serial);
                    self.verdicts.extend(refusal);
                }
                None if inst.op.is_pure() || inst.op == Op::Local => b.push(inst.clone()),
                None => {
                    self.serial(b, take(&mut serial));
                    let regions = inst.regions.iter().map(|region| self.region(b, region)).collect();
                    let (operands, results) = (inst.operands.clone(), inst.results.clone());
                    b.push(Inst { operands, results, regions, ..*inst });
                }
            }
            rest = &rest[taken..];
        }
        self.serial(b, serial);
        b.close(&region.yields)
    }

    /// `serial` has the launches that wait ahead of the group, and is left with those that wait after it.
    fn group(&mut self, b: &mut Builder, group: Group<'a>, serial: &mut Vec<Launch<'a>>) {
        let condition = self.ahead(b, &group);
        let (contracted, ahead) = (self.arrays.contractible(&group, b.emitted()), take(serial));
        let fused = |this: &mut Self, b: &mut Builder| {
            this.serial(b, [&ahead[..], &group.before].concat());
            this.parallel(b, &group, &contracted);
        };
        if let Some(condition) = condition {
            b.open(&[]);
            fused(self, b);
            self.serial(b, group.after.clone());
            let fused = b.close(&[]);

            let is_needless = |inst: &mut Inst| contracted.iter().any(|&root| self.arrays.makes(inst, root));
            let temporaries = b.emitted_mut().extract_if(.., is_needless).collect();
            b.reopen(Region { insts: temporaries, ..Region::default() });
            self.serial(b, ahead);
            group.effects.iter().for_each(|&inst| b.push(inst.clone()));
            let unfused = b.close(&[]);
            b.if_else(condition, fused, unfused);
        } else {
            fused(self, b);
            serial.clone_from(&group.after);
        }
        if !group.deferred.is_empty() {
            self.serial(b, take(serial));
            group.deferred.iter().for_each(|&inst| b.push(inst.clone()));
        }
    }

    /// Emits what comes ahead of a group, and the test that it needs, if any.
    fn ahead(&self, b: &mut Builder, group: &Group) -> Option<Value> {
        let mut tests = Values::new();
        for &inst in &group.ahead {
            let mut copy = Inst { regions: Vec::new(), ..inst.clone() };
            if let Some(passes) = group::passing_arm(inst, &self.cx.boundary.log) {
                tests.push(if passes == 0 { inst.operands[0] } else { b.scalar(ScalarOp::Not, &inst.operands) });
                continue;
            }
            // A size means nothing if a check has failed.
            if let (Op::Temporary, Some(are_passed)) = (inst.op, all(b, &tests)) {
                let nothing = b.constant(Const::int(b.ty(inst.operands[0]).scalar(), 0));
                copy.operands[0] = b.select(are_passed, inst.operands[0], nothing);
            }
            b.push(copy);
        }
        for pair in &group.equal {
            let pair = pair.each_ref().map(|bound| bound.emit(b));
            tests.push(b.scalar(ScalarOp::Eq, &pair));
        }
        let buffers: Values = group.apart.iter().flatten().map(|&root| self.buffer(b, root)).collect();
        tests.extend((!buffers.is_empty()).then(|| b.value(Op::Disjoint, &buffers, Type::BOOL)));
        all(b, &tests)
    }

    fn buffer(&self, b: &mut Builder, root: Root) -> Value {
        match root {
            Root::Field(field) => b.value(Op::Field(field), &[], Type::Buffer(self.module.fields[field].ty())),
            Root::Param(buffer) => buffer,
            _ => unreachable!("nothing else may overlap another root"),
        }
    }

    fn parallel(&mut self, b: &mut Builder, group: &Group, contracted: &[Root]) {
        if let [only] = &group.loops[..] {
            return b.push(only.inst.clone());
        }
        let mut merged = Merged::parallel(&group.loops);
        merged.contract(b, &self.arrays, contracted);
        let task = self.add_task(b, merged);
        self.verdicts.push(Verdict::fused(self.arrays.host, task, group, contracted.len()));
    }

    fn serial(&mut self, b: &mut Builder, launches: Vec<Launch>) {
        let mut size = 0;
        let joins = |one: &Launch, next: &Launch| {
            size += one.summary.size;
            let joins = size + next.summary.size <= MAX_SIZE && !one.summary.reports && !next.summary.reports;
            size *= usize::from(joins);
            joins
        };
        for run in launches.chunk_by(joins) {
            match run {
                [only] => b.push(only.inst.clone()),
                _ => drop(self.add_task(b, Merged::serial(run))),
            }
        }
    }

    /// Launches it too, and gives its name.
    fn add_task(&mut self, b: &mut Builder, Merged { mut task, args }: Merged) -> String {
        let id = FuncId::new(self.module.functions.len() + self.tasks.len());
        task.name = format!("{}+{}", task.name, id.index());
        tidy(&mut task, &self.module.fields);
        b.effect(Op::Launch(id), &args);
        self.tasks.push_mut(task).name.clone()
    }
}

fn all(b: &mut Builder, tests: &[Value]) -> Option<Value> {
    tests.iter().copied().reduce(|all, test| b.scalar(ScalarOp::And, &[all, test]))
}
