//! What can be told of a tape from its routine.

use std::collections::BTreeSet;

use qdc_bundle::{Log, Stack};
use rustc_hash::FxHashMap;

use super::flow::Set;
use super::obstacles::Obstacle;
use super::overwrites::{Footprint, Verdict};
use crate::analysis::{Root, Roots};
use crate::ir::{BufferType, Derivative, FuncId, Function, Inst, Loc, Module, Op, Region};
use crate::passes::dce;

/// The routine's root for one of those of the kernel that it calls.
pub fn outside(root: Root, kernel: &Function, call: &Inst, roots: &Roots) -> Root {
    let position = kernel.body.params.iter().position(|&param| Root::Param(param) == root);
    position.and_then(|position| roots.get(call.operands[position])).unwrap_or(root)
}

/// What a kernel's adjoint needs of memory, and what the kernel writes.
pub type Footprints = (Vec<Footprint>, Vec<Footprint>);

/// Refuses a launch that surely overwrites what an earlier one on the same tape needs. `launched` has every kernel that
/// `routine` calls, or none if it has no tape.
pub fn check(
    routine: &Function,
    module: &Module,
    launched: &FxHashMap<FuncId, Footprints>,
    has_gradient: &dyn Fn(Root) -> bool,
) -> Result<(), Obstacle> {
    let mut follower = Follower { module, roots: Roots::of(routine), launched, has_gradient, tape: None };
    if launched.is_empty() { Ok(()) } else { follower.region(&routine.body, false) }
}

struct Follower<'a> {
    module: &'a Module,
    roots: Roots,
    launched: &'a FxHashMap<FuncId, Footprints>,
    has_gradient: &'a dyn Fn(Root) -> bool,
    tape: Option<Recorded>,
}

#[derive(Default)]
struct Recorded {
    needed: Vec<(Root, Footprint)>,
    written: BTreeSet<Root>,
}

impl Follower<'_> {
    /// On a tape it passes over the source's branches. The first `if` in a loop's body is the loop's own test.
    fn region(&mut self, region: &Region, is_body: bool) -> Result<(), Obstacle> {
        let test = region.insts.iter().position(|inst| is_body && inst.op == Op::If);
        for (position, inst) in region.insts.iter().enumerate() {
            match inst.op {
                Op::Push(Stack::Calls) => _ = self.tape.get_or_insert_default(),
                Op::Pop(Stack::Calls) => self.tape = None,
                Op::Loop if self.tape.is_some() => (0..2).try_for_each(|_| self.region(&inst.regions[0], true))?,
                _ if self.tape.is_none() || test == Some(position) => {
                    inst.regions.iter().try_for_each(|region| self.region(region, false))?;
                }
                Op::Call(kernel) | Op::Derive(Derivative::Taped { .. }, kernel) => self.launch(inst, kernel)?,
                Op::Store => self.store(inst)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn launch(&mut self, call: &Inst, kernel: FuncId) -> Result<(), Obstacle> {
        let ((needed, written), kernel) = (&self.launched[&kernel], &self.module.functions[kernel]);
        let (tape, root) =
            (self.tape.get_or_insert_default(), |it: &Footprint| outside(it.root, kernel, call, &self.roots));
        for write in written {
            let is_lost =
                |(own, read): &&(Root, Footprint)| *own == root(write) && read.is_changed_by(write) == Verdict::Surely;
            if let Some((_, read)) = tape.needed.iter().find(is_lost) {
                let help = "give the array an axis for the steps, so that each step writes elements of its own";
                return Err(overwrite(write.loc, read, help));
            }
        }
        if matches!(call.op, Op::Derive(..)) {
            tape.written.extend(written.iter().map(root));
            let new: Vec<_> =
                needed.iter().map(|read| (root(read), read.clone())).filter(|it| !tape.needed.contains(it)).collect();
            tape.needed.extend(new);
        }
        Ok(())
    }

    /// The tape does not hear of it.
    fn store(&self, store: &Inst) -> Result<(), Obstacle> {
        let (root, Some(tape)) = (self.roots.accessed(store), &self.tape) else { return Ok(()) };
        if (self.has_gradient)(root) && tape.written.contains(&root) {
            let reason = "assigns to an array that a launch on its tape has written";
            return Err(Obstacle::at(store, reason, "assign in a kernel, which the tape can follow"));
        }
        let is_one_number = matches!(root, Root::Field(id) if matches!(self.module.fields[id].ty(), BufferType { rank: 0, width: 1, .. }));
        match tape.needed.iter().find(|(own, _)| is_one_number && *own == root) {
            Some((_, read)) => Err(overwrite(store.loc, read, "pass the number to the kernel as an argument")),
            None => Ok(()),
        }
    }
}

fn overwrite(loc: Option<Loc>, read: &Footprint, help: &'static str) -> Obstacle {
    let reason = "overwrites a value that the gradient of an earlier launch needs".into();
    Obstacle { reason, loc, other: Some((read.loc, "the gradient needs this value")), help }
}

/// Turns a routine that records a tape and ends by unwinding it into the adjoint of what it records. It still works out
/// the launches, but makes none, since they have been made.
pub fn rehearse(module: &mut Module, id: FuncId, log: &Log) -> Result<(), Obstacle> {
    let mut routine = module.functions[id].clone();
    let unwinding = routine.body.insts.pop().expect("it ends with a loop");
    let mut dropped = Vec::new();
    retain(&mut routine.body, &mut |inst| {
        let is_done = match inst.op {
            Op::Say(message) => log.messages[message as usize].trace.is_none(),
            op => matches!(op, Op::Call(_) | Op::Derive(..) | Op::Store | Op::Clear(_)),
        };
        dropped.extend(is_done.then(|| inst.clone()));
        !is_done
    });
    routine.body.insts.push(unwinding);
    dce::run(&mut routine);

    const HELP: &str = "open the tape in a routine, with `qd.ad.Tape`";
    let (mut used, mut obstacle) = (Set::default(), None);
    routine.body.insts.iter().for_each(|inst| inst.walk_uses(&mut |value| _ = used.insert(value)));
    let forward = &routine.body.insts[..routine.body.insts.len() - 1];
    let mut check = |inst: &Inst| {
        let reason = match inst.op {
            Op::Call(_) | Op::Derive(..) if inst.results.iter().any(|result| used.contains(result)) => {
                "makes launches that depend on the result of a kernel"
            }
            // Nothing could tell whether it has changed since.
            Op::Load => "makes launches that depend on what an array holds",
            Op::Pick(_) => "uses `qd.perf_dispatch`, and so may not make the same launches twice",
            Op::Temporary => "makes an array, which is gone once it returns",
            _ => return,
        };
        obstacle.get_or_insert_with(|| Obstacle::at(inst, reason, HELP));
    };
    dropped.iter().chain(forward).for_each(|inst| inst.walk(&mut check));
    obstacle.map_or(Ok(()), Err)?;
    module.functions[id] = routine;
    Ok(())
}

fn retain(region: &mut Region, keeps: &mut impl FnMut(&Inst) -> bool) {
    region.insts.retain(|inst| keeps(inst));
    region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|region| retain(region, keeps));
}
