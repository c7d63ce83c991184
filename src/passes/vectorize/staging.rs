//! Lets each iteration work on a local copy of its [slabs](crate::analysis::slabs), such as one matrix of a batch.
//!
//! The lanes of a local lie side by side, so the copy is a transposition, and what were gathers become dense.
//!
//! Invariant: where [`Staged::is_possible`] holds, the copies fit, lie within their arrays, and overlap nothing that the
//! loop could see them through. Only then may the staged task run, and only on more than one lane.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::source::Trips;
use crate::analysis::{Root, Roots, Slab, may_have_slabs, slabs};
use crate::ir::ScalarOp::{Add, And, Le, Min, Mul, Shr};
use crate::ir::{BufferType, Builder, Effect, Function, Inst, Op, Rewrite, Type, Value, Values};
use crate::passes::counting::COUNT;
use crate::passes::overlap::{Buffers, MAX_RIVALS, assuming_no_overlap};

/// Copying a scalar costs at most this fraction of gathering it.
const COPIES_PER_ACCESS: f64 = 4.0;
/// A slab gets this much more of the stack for each further axis that it has.
const USUAL_EXTENT: u64 = 32;
/// The lanes transpose this many scalars at a time.
const QUAD: u32 = 4;

pub struct Staged {
    /// It has the values of the task that it was made from, under the same ids.
    pub task: Function,
    /// It is defined ahead of the loop.
    pub is_possible: Value,
    /// For the loops that copy, a better guess than their bounds allow.
    pub trips: Trips,
}

/// The copies of one iteration take at most `bytes`.
pub fn stage(task: &Function, bytes: u64) -> Option<Staged> {
    if !may_have_slabs(task) {
        return None;
    }
    let (mut task, assumed) = assuming_no_overlap(task);
    let (slabs, roots) = (slabs(&task), Roots::of(&task));
    let rivals = rivals(&task, &roots, &slabs);
    if slabs.is_empty() || rivals.len() > MAX_RIVALS {
        return None;
    }
    let ty = |slab: &Slab| task.types[slab.buffer].as_buffer().expect("a slab is of a buffer");
    let weight = |ty: BufferType| USUAL_EXTENT.pow((ty.rank - 2).min(2).into()) * u64::from(ty.width);
    let all_weights: u64 = slabs.values().map(|slab| weight(ty(slab)) * ty(slab).scalar.bytes() as u64).sum();
    let worthwhile = (COPIES_PER_ACCESS * slabs.values().map(|slab| slab.traffic).sum::<f64>()) as u64;
    let copy = |slab: Slab| {
        let capacity = (bytes * weight(ty(&slab)) / all_weights).min(worthwhile).max(1) as u32;
        (slab.buffer, Replica { ty: ty(&slab), slab, capacity, extents: Values::new() })
    };
    let copies = slabs.into_values().map(copy).collect();
    let (locals, buffers) = (FxHashMap::default(), Buffers::of(&task));
    let mut stager = Stager { copies, locals, rivals, assumed, buffers, test: None, trips: Trips::default() };
    stager.run(&mut task);
    Some(Staged { task, is_possible: stager.test?, trips: stager.trips })
}

/// The pairs that must not overlap: a slab's array and another, of which at least one is written.
fn rivals(task: &Function, roots: &Roots, slabs: &BTreeMap<Root, Slab>) -> Vec<(Root, Root)> {
    let (mut accessed, mut written) = (BTreeSet::new(), BTreeSet::new());
    task.body.walk(&mut |inst| {
        if let effect @ (Effect::Reads | Effect::Writes) = inst.op.effect() {
            accessed.insert(roots.accessed(inst));
            written.extend((effect == Effect::Writes).then(|| roots.accessed(inst)));
        }
    });
    let are_rivals = |&(a, b): &(Root, Root)| {
        a.may_overlap(b)
            && [a, b].iter().any(|it| slabs.contains_key(it))
            && [a, b].iter().any(|it| written.contains(it))
    };
    accessed.iter().copied().tuple_combinations().filter(are_rivals).collect()
}

struct Replica {
    slab: Slab,
    ty: BufferType,
    /// In scalars.
    capacity: u32,
    /// Of the slab's own axes.
    extents: Values,
}

struct Stager {
    /// By buffer.
    copies: BTreeMap<Value, Replica>,
    locals: FxHashMap<Value, Value>,
    rivals: Vec<(Root, Root)>,
    assumed: BTreeSet<Value>,
    buffers: Buffers,
    test: Option<Value>,
    trips: Trips,
}

impl Rewrite for Stager {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        match (inst.op, &inst.operands[..]) {
            (Op::Parallel, &[start, end]) => {
                self.test = Some(self.is_possible(b, start, end));
                let mut body = inst.regions.remove(0);
                let params = take(&mut body.params);
                b.open(&[]);
                for (&buffer, copy) in &self.copies {
                    self.locals.insert(buffer, b.local(copy.ty.scalar, copy.capacity));
                    copy.transfer(b, &params, self.locals[&buffer], Op::Load, &mut self.trips);
                }
                self.splice(b, body);
                for (buffer, copy) in self.copies.iter().filter(|(_, copy)| copy.slab.is_written) {
                    copy.transfer(b, &params, self.locals[buffer], Op::Store, &mut self.trips);
                }
                inst.regions.push(b.close(&[]));
                inst.regions[0].params = params;
                b.push(inst);
            }
            (Op::Element, &[buffer, _, ref indices @ .., component]) if let Some(&local) = self.locals.get(&buffer) => {
                let pointer = self.copies[&buffer].element(b, local, indices, component);
                b.replace(inst.results[0], pointer);
            }
            _ => self.keep(b, inst),
        }
    }
}

impl Stager {
    fn is_possible(&mut self, b: &mut Builder, start: Value, end: Value) -> Value {
        let zero = b.index(0);
        let mut tests = vec![b.scalar(Le, &[zero, start])];
        tests.extend(&self.assumed);
        for (&buffer, copy) in &mut self.copies {
            copy.extents = (1..copy.ty.rank).map(|axis| b.extent(buffer, axis)).collect();
            let (slabs, width) = (b.extent(buffer, 0), b.number(COUNT, copy.ty.width.into()));
            let size = copy.extents.iter().fold(width, |size, &extent| {
                // An array with an empty axis may have others whose product overflows.
                let factors = [b.scalar_with(Min, size, i32::MAX.into()), b.cast(extent, COUNT.scalar())];
                b.scalar(Mul, &factors)
            });
            tests.extend([b.scalar(Le, &[end, slabs]), b.scalar_with(Le, size, copy.capacity.into())]);
        }
        tests.extend(self.rivals.iter().map(|&(one, other)| self.buffers.disjoint(b, one, &[other])));
        tests.into_iter().tree_reduce(|all, test| b.scalar(And, &[all, test])).expect("there is a test")
    }
}

impl Replica {
    /// Points into `local`. `indices` are those within the slab.
    fn element(&self, b: &mut Builder, local: Value, indices: &[Value], component: Value) -> Value {
        let radices = self.extents[1..].iter().copied().chain([b.index(self.ty.width as i32)]);
        let digits = indices[1..].iter().chain([&component]);
        let position = radices.zip(digits).fold(indices[0], |position, (radix, &digit)| {
            let scaled = b.scalar(Mul, &[position, radix]);
            b.scalar(Add, &[scaled, digit])
        });
        b.element(local, &[], position)
    }

    /// Emits loops that load from the array, or store to it, all that follows `indices`.
    fn transfer(&self, b: &mut Builder, indices: &[Value], local: Value, op: Op, trips: &mut Trips) {
        let (zero, extent) = (b.index(0), self.extents[indices.len() - 1]);
        if indices.len() < self.extents.len() {
            return count(b, zero, extent, |b, index| {
                trips.insert(index, self.slab.side);
                self.transfer(b, &[indices, &[index]].concat(), local, op, trips);
            });
        }
        let step = |b: &mut Builder, index: Value, elements: u32| {
            let indices = [indices, &[index]].concat();
            let (home, own) =
                (b.element(self.slab.buffer, &indices, zero), self.element(b, local, &indices[1..], zero));
            let (from, to) = if op == Op::Load { (home, own) } else { (own, home) };
            let values = b.load(from, (elements * self.ty.width) as usize);
            b.store(to, &values);
        };
        let group = QUAD.div_ceil(self.ty.width);
        let groups = b.scalar_with(Shr, extent, group.ilog2().into());
        count(b, zero, groups, |b, done| {
            trips.insert(done, self.slab.side / f64::from(group));
            let index = b.scalar_with(Mul, done, group.into());
            step(b, index, group);
        });
        if group > 1 {
            let rest = b.scalar_with(Mul, groups, group.into());
            count(b, rest, extent, |b, index| {
                trips.insert(index, 1.0);
                step(b, index, 1);
            });
        }
    }
}

fn count(b: &mut Builder, start: Value, end: Value, body: impl FnOnce(&mut Builder, Value)) {
    let each = b.region(&[Type::INDEX], |b, index| {
        body(b, index[0]);
        Values::new()
    });
    b.for_loop(start, end, &[], each);
}
