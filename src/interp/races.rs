//! Finds data races between the iterations of one parallel loop, though they run in order.
//!
//! Two accesses to a scalar race if they are of different iterations, one writes, one is not atomic, and nothing orders
//! them. A barrier orders the threads of a block. An iteration that looks at what an atomic found, as it does to take a
//! lock, comes after all that others did ahead of their own atomics on that scalar.
//!
//! Invariant: what is reported can change a value that is read or left. So iterations may all store one value.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Address;
use crate::analysis::Roots;
use crate::ir::{Function, Inst, Loc, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub kind: Kind,
    pub iteration: usize,
    pub loc: Option<Loc>,
    time: u64,
}

#[derive(Default)]
struct History {
    /// For each kind: the latest access, and the latest of another iteration.
    latest: [[Option<Access>; 2]; 4],
    has_changed: bool,
}

pub struct Races {
    axes: Vec<Range<i32>>,
    /// Later arrays are an iteration's own, unless they are `shared`.
    outer_arrays: usize,
    shared: Vec<usize>,
    /// The atomics whose old values are used, by their first result.
    observers: FxHashSet<Value>,
    histories: FxHashMap<Address, History>,
    /// When each iteration last made an atomic write to each scalar.
    released: FxHashMap<(Address, usize), u64>,
    acquired: FxHashMap<usize, FxHashSet<Address>>,
    pub iteration: usize,
    /// The first iteration of its block, if the loop cooperates, and when that block last met.
    barrier: Option<(usize, u64)>,
    time: u64,
}

impl Races {
    pub fn new(function: &Function, parallel: &Inst, axes: Vec<Range<i32>>, outer_arrays: usize) -> Self {
        let (mut observers, mut roots) = (FxHashSet::default(), None);
        parallel.walk(&mut |inst| {
            if inst.op.is_atomic() && roots.get_or_insert_with(|| Roots::of(function)).observes(inst) {
                observers.insert(inst.results[0]);
            }
        });
        let (shared, histories, released, acquired) = Default::default();
        Self {
            axes,
            outer_arrays,
            shared,
            observers,
            histories,
            released,
            acquired,
            iteration: 0,
            barrier: None,
            time: 0,
        }
    }

    /// A block starts with this iteration, and has shared arrays of its own.
    pub fn start_block(&mut self, first: usize) {
        if !std::mem::take(&mut self.shared).is_empty() {
            self.histories.retain(|&(array, _), _| array < self.outer_arrays);
        }
        self.barrier = Some((first, 0));
    }

    pub fn share(&mut self, array: usize) {
        self.shared.push(array);
    }

    /// Even an op of a few lanes counts for the whole block, which can only hide a race.
    pub fn meet(&mut self) {
        self.barrier.iter_mut().for_each(|(_, time)| *time = self.time);
    }

    /// Gives an earlier access that this one races with, and this one.
    pub fn access(&mut self, inst: &Inst, address: Address, changes: bool) -> Option<[Access; 2]> {
        if address.0 >= self.outer_arrays && !self.shared.contains(&address.0) {
            return None;
        }
        let kind = match inst.op {
            Op::Load | Op::MaskedLoad => Kind::Read,
            Op::Store | Op::MaskedStore => Kind::Write,
            Op::AtomicLoad => Kind::AtomicRead,
            _ => Kind::AtomicWrite,
        };
        self.time += 1;
        let own = Access { kind, iteration: self.iteration, loc: inst.loc, time: self.time };
        let history = self.histories.entry(address).or_default();
        history.has_changed |= changes;
        let (earlier, has_changed, [last, other]) =
            (history.latest, history.has_changed, &mut history.latest[kind as usize]);
        *other = last.replace(own).filter(|last| last.iteration != own.iteration).or(*other);

        if kind == Kind::AtomicWrite && !self.observers.is_empty() {
            self.released.insert((address, own.iteration), own.time);
        }
        if inst.results.first().is_some_and(|old| self.observers.contains(old)) {
            self.acquired.entry(own.iteration).or_default().insert(address);
        }
        let conflicts = |earlier: &Access| match (earlier.kind, kind) {
            (Kind::Write, Kind::Write) => changes,
            (Kind::Write, _) | (_, Kind::Write) | (Kind::Read, Kind::AtomicWrite) | (Kind::AtomicWrite, Kind::Read) => {
                has_changed
            }
            _ => false,
        };
        earlier
            .into_iter()
            .flatten()
            .flatten()
            .find(|it| conflicts(it) && !self.is_ordered(it))
            .map(|earlier| [earlier, own])
    }

    fn is_ordered(&self, earlier: &Access) -> bool {
        let was_released =
            |&lock: &Address| self.released.get(&(lock, earlier.iteration)).is_some_and(|&at| at >= earlier.time);
        earlier.iteration == self.iteration
            || self.barrier.is_some_and(|(first, met)| earlier.iteration >= first && earlier.time <= met)
            || self.acquired.get(&self.iteration).is_some_and(|locks| locks.iter().any(was_released))
    }

    /// `3`, or `(1, 2)`.
    pub fn name(&self, mut iteration: usize) -> String {
        let index = |axis: &Range<i32>| {
            let index = i64::from(axis.start) + (iteration % axis.len()) as i64;
            iteration /= axis.len();
            index
        };
        let indices = self.axes.iter().rev().map(index).collect_vec().into_iter().rev().join(", ");
        if self.axes.len() == 1 { indices } else { format!("({indices})") }
    }
}
