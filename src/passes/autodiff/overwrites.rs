//! Whether memory still holds what an adjoint needs.
//!
//! An adjoint loads values again after its kernel has run, and after any that follow on a tape. So nothing may write an
//! element once it has been loaded for a value that is needed.
//!
//! Invariant: [`Verdict::Never`] is a proof, given that a parallel loop has no races. [`Verdict::Surely`] takes it only
//! that a loop runs more than once.

use std::ptr;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::needs::Needs;
use super::prepare::is_extremum;
use super::primal::{Primal, written};
use crate::analysis::{Definer, Place, Root, Subscript};
use crate::ir::{Inst, Loc, Op, Region, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Never,
    /// Only a run can tell.
    Perhaps,
    Surely,
}

/// The values that a subscript takes. An end that is not known is the same throughout the kernel.
#[derive(Clone, Copy, PartialEq)]
struct Range {
    start: i64,
    end: Option<i64>,
}

fn meeting(a: Option<Range>, b: Option<Range>) -> Verdict {
    let (Some(a), Some(b)) = (a, b) else { return Verdict::Perhaps };
    match (a.start.max(b.start), a.end.into_iter().chain(b.end).min()) {
        (start, Some(end)) if end <= start => Verdict::Never,
        _ if a.start == b.start || a.end.and(b.end).is_some() => Verdict::Surely,
        _ => Verdict::Perhaps,
    }
}

/// What an access of one scalar touches, as another kernel sees it.
#[derive(Clone, PartialEq)]
pub struct Footprint {
    pub root: Root,
    pub loc: Option<Loc>,
    op: Op,
    ranges: SmallVec<[Option<Range>; 4]>,
    is_conditional: bool,
}

impl Footprint {
    /// Whether `write`, which comes later and is to the same array, changes what this has read. An extremum that is taken
    /// further leaves its winner nothing to lose.
    pub fn is_changed_by(&self, write: &Self) -> Verdict {
        let most = if self.is_conditional && write.is_conditional || self.op == write.op {
            Verdict::Perhaps
        } else {
            Verdict::Surely
        };
        self.ranges.iter().zip(&write.ranges).map(|(&read, &write)| meeting(read, write)).fold(most, Verdict::min)
    }
}

struct Access<'a> {
    footprint: Footprint,
    subscripts: SmallVec<[Subscript; 4]>,
    /// Each `if` and loop around it, outermost first, with the region.
    path: Vec<(&'a Inst, usize)>,
    order: usize,
}

/// A kernel's accesses of memory that outlives it.
pub struct Accesses<'a> {
    primal: &'a Primal<'a>,
    /// Those whose values are needed. An extremum needs what it has left.
    reads: Vec<Access<'a>>,
    writes: Vec<Access<'a>>,
    /// How many loops are around each value's definition.
    depths: SecondaryMap<Value, usize>,
    /// Of the index of each loop.
    ranges: SecondaryMap<Value, Option<Range>>,
}

impl<'a> Accesses<'a> {
    pub fn of(primal: &'a Primal<'a>, needs: &Needs) -> Self {
        let (depths, ranges) = (SecondaryMap::new(), SecondaryMap::new());
        let mut accesses = Self { primal, reads: Vec::new(), writes: Vec::new(), depths, ranges };
        accesses.region(&primal.function.body, needs, &mut Vec::new());
        accesses
    }

    pub fn needed(&self) -> Vec<Footprint> {
        self.reads.iter().map(|read| read.footprint.clone()).dedup().collect()
    }

    pub fn written(&self) -> Vec<Footprint> {
        self.writes.iter().map(|write| write.footprint.clone()).dedup().collect()
    }

    /// For each read that the kernel itself may overwrite: the likeliest write, and how likely it is.
    pub fn overwritten(&self) -> impl Iterator<Item = (&Footprint, &Footprint, Verdict)> {
        let by_root = self.writes.iter().into_grouping_map_by(|write| write.footprint.root).collect::<Vec<_>>();
        let by_root = by_root.into_iter().sorted_by_key(|&(root, _)| root).collect_vec();
        self.reads.iter().filter_map(move |read| {
            let rivals = by_root.iter().filter(|(root, _)| root.may_overlap(read.footprint.root));
            let verdicts = rivals.flat_map(|(_, writes)| writes).map(|&write| (write, self.verdict(read, write)));
            let is_same_root = |write: &Access| write.footprint.root == read.footprint.root;
            let (write, verdict) = verdicts.rev().max_by_key(|&(write, verdict)| (verdict, is_same_root(write)))?;
            (verdict != Verdict::Never).then_some((&read.footprint, &write.footprint, verdict))
        })
    }

    fn region(&mut self, region: &'a Region, needs: &Needs, path: &mut Vec<(&'a Inst, usize)>) {
        let depth = path.iter().filter(|(inst, _)| inst.op.is_loop()).count();
        region.params.iter().for_each(|&param| self.depths[param] = depth);
        for inst in &region.insts {
            inst.results.iter().for_each(|&result| self.depths[result] = depth);
            if matches!(inst.op, Op::For | Op::Parallel) {
                for (&index, (&start, &end)) in
                    inst.regions[0].params.iter().zip(inst.deciders_and_initial().0.iter().tuples())
                {
                    self.ranges[index] = self.range_between(start, end);
                }
            }
            for (arm, inner) in inst.regions.iter().enumerate() {
                path.push((inst, arm));
                self.region(inner, needs, path);
                path.pop();
            }
            if inst.op == Op::Load || inst.op == Op::Store || inst.op.is_atomic() {
                self.access(inst, needs, path);
            }
        }
    }

    fn range_between(&self, start: Value, end: Value) -> Option<Range> {
        let constant = |value| self.primal.definitions.constant_of(value).map(|bound| bound.as_int() as i64);
        (self.depths[end] == 0).then_some(Range { start: constant(start)?, end: constant(end) })
    }

    fn range(&self, Subscript { base, offset }: Subscript) -> Option<Range> {
        let Range { start, end } = base.map_or(Some(Range { start: 0, end: Some(1) }), |base| self.ranges[base])?;
        Some(Range { start: start + i64::from(offset), end: end.map(|end| end + i64::from(offset)) })
    }

    fn access(&mut self, inst: &Inst, needs: &Needs, path: &[(&'a Inst, usize)]) {
        let root = self.primal.roots.accessed(inst);
        if matches!(root, Root::Local(_)) || Some(root) == self.primal.log {
            return;
        }
        let has_winner = is_extremum(inst) && self.primal.is_differentiated(inst);
        for step in 0..inst.results.len().max(written(inst).len()) {
            let access = |this: &Self| {
                let place = Place::of(&this.primal.definitions, inst.operands[0], step);
                let subscripts = place.expect("a pointer comes from `element`").subscripts;
                let ranges = subscripts.iter().map(|&subscript| this.range(subscript)).collect();
                let footprint =
                    Footprint { root, loc: inst.loc, op: inst.op, ranges, is_conditional: has_branch(path) };
                Access { footprint, subscripts, path: path.into(), order: this.reads.len() + this.writes.len() }
            };
            if inst.op != Op::Load {
                self.writes.push(access(self));
            }
            if has_winner || inst.op == Op::Load && needs.has(inst.results[step]) {
                self.reads.push(access(self));
            }
        }
    }

    fn verdict(&self, read: &Access, write: &Access) -> Verdict {
        let shared = read.path.iter().zip(&write.path).take_while(|(a, b)| ptr::eq(a.0, b.0) && a.1 == b.1).count();
        let loops = read.path[..shared].iter().map(|&(inst, _)| inst).filter(|inst| inst.op.is_loop()).collect_vec();
        let are_alternatives =
            read.path.get(shared).zip(write.path.get(shared)).is_some_and(|(a, b)| ptr::eq(a.0, b.0));
        let follows = write.order > read.order && !are_alternatives;
        if read.footprint.op == write.footprint.op && shared > 0 {
            return Verdict::Never;
        }
        if read.footprint.root != write.footprint.root {
            let may_follow = follows || !loops.is_empty();
            return if may_follow { Verdict::Perhaps } else { Verdict::Never };
        }
        let Some(Distance { steps, changing, mut most }) = self.distance(read, write, &loops) else {
            return Verdict::Never;
        };
        if has_branch(&read.path[shared..]) && has_branch(&write.path[shared..])
            || read.footprint.op == write.footprint.op
        {
            most = Verdict::Perhaps;
        }

        // From the outermost loop in: the write is in a later iteration of this one, or else in the same.
        let mut verdict = Verdict::Never;
        for (depth, (repeat, steps)) in loops.iter().zip(steps).enumerate() {
            match (repeat.op, steps) {
                (_, Some(0)) | (Op::Parallel, None) => {}
                (Op::Parallel, Some(_)) => return Verdict::Perhaps,
                (_, None) => verdict = verdict.max(if depth < changing { Verdict::Perhaps } else { most }),
                (_, Some(1..)) => return verdict.max(if depth < changing { Verdict::Perhaps } else { most }),
                (_, Some(_)) => return verdict,
            }
        }
        if follows { verdict.max(most) } else { verdict }
    }

    /// What it takes for two accesses within `loops` to meet, unless they cannot.
    fn distance(&self, read: &Access, write: &Access, loops: &[&Inst]) -> Option<Distance> {
        let mut distance = Distance { steps: vec![None; loops.len()], changing: 0, most: Verdict::Surely };
        let counted_by = |base: Option<Value>| {
            let indices = |repeat: &Inst| repeat.deciders_and_initial().0.len() / 2;
            loops
                .iter()
                .position(|repeat| repeat.regions[0].params[..indices(repeat)].iter().any(|&it| Some(it) == base))
        };
        for (&read, &write) in read.subscripts.iter().zip(&write.subscripts) {
            let (met, gap) =
                (meeting(self.range(read), self.range(write)), i64::from(read.offset) - i64::from(write.offset));
            let depth = read.base.map_or(0, |base| self.depths[base]);
            let verdict = match counted_by(read.base).or(counted_by(write.base)) {
                _ if met == Verdict::Never => met,
                Some(_) if read.base != write.base => Verdict::Perhaps,
                None if read.base != write.base => met,
                Some(position) => {
                    let steps = distance.steps[position].get_or_insert(gap);
                    *steps = if *steps == 0 { gap } else { *steps };
                    Verdict::Surely
                }
                None if gap == 0 => {
                    distance.changing = distance.changing.max(depth);
                    Verdict::Surely
                }
                None if depth == 0 => Verdict::Never,
                None => Verdict::Perhaps,
            };
            distance.most = distance.most.min(verdict);
        }
        (distance.most != Verdict::Never).then_some(distance)
    }
}

struct Distance {
    /// For each loop, how many iterations after the read the write must be, if its index is among the subscripts.
    steps: Vec<Option<i64>>,
    /// How many of the loops, from the outermost, may change a subscript in some other way.
    changing: usize,
    /// What can be said if the order allows it.
    most: Verdict,
}

fn has_branch(path: &[(&Inst, usize)]) -> bool {
    path.iter().any(|(inst, _)| inst.op == Op::If)
}
