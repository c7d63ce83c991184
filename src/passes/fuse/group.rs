//! Finds the loops that can join one that a host launches, and moves what stands between them out of the way.

use std::collections::BTreeSet;

use itertools::iproduct;
use qdc_bundle::Log;

use super::dependence::{Order, conditions};
use super::range::Bound;
use super::summary::{Kind, Launch};
use super::verdict::{Obstacle, Verdict};
use super::{Fuser, MAX_SIZE};
use crate::analysis::Root;
use crate::ir::{Inst, Op, Region, Value};

/// Past this many overlap tests, they cost more at each launch than fusion is likely to save.
const MAX_PAIRS: usize = 48;
/// How many of a host's instructions may stand between two loops.
const MAX_GAP: usize = 256;

/// Some consecutive instructions of a host, from one loop to the last that joins it.
#[derive(Clone, Default)]
pub struct Group<'a> {
    pub length: usize,
    /// What the host computes, allocates and checks, all of which now comes first.
    pub ahead: Vec<&'a Inst>,
    /// The serial tasks that now come ahead of all the loops.
    pub before: Vec<Launch<'a>>,
    pub loops: Vec<Launch<'a>>,
    pub after: Vec<Launch<'a>>,
    /// The results that the host loads, and what it computes from them, all of which now comes last.
    pub deferred: Vec<&'a Inst>,
    /// The launches and the checks, as they were.
    pub effects: Vec<&'a Inst>,
    /// The host must test these, and that its checks pass.
    pub apart: BTreeSet<[Root; 2]>,
    pub equal: Vec<[Bound; 2]>,
}

/// If `inst` only fails or else does nothing: which of its arms does nothing.
pub fn passing_arm(inst: &Inst, log: &Log) -> Option<usize> {
    let fails = |arm: &Region| match arm.insts.split_last().map(|(last, ahead)| (last.op, ahead)) {
        Some((Op::Say(message), ahead)) => {
            log.messages.get(message as usize).is_some_and(|it| it.trace.is_some())
                && ahead.iter().all(|it| it.op.is_pure())
        }
        _ => false,
    };
    let is_check = inst.op == Op::If && inst.results.is_empty();
    (0..2).find(|&arm| is_check && inst.regions[arm].insts.is_empty() && fails(&inst.regions[1 - arm]))
}

pub struct Search<'f, 'a> {
    fuser: &'f Fuser<'a>,
    group: Group<'a>,
    /// The results of `group.deferred`.
    unknown: BTreeSet<Value>,
    /// The locals that it loads.
    loaded: BTreeSet<Root>,
}

impl<'f, 'a> Search<'f, 'a> {
    /// The longest group at the start of `insts`, whose first is `launch`. If another loop follows: why it stays out.
    pub fn from(fuser: &'f Fuser<'a>, launch: Launch<'a>, insts: &'a [Inst]) -> (Group<'a>, Option<Verdict>) {
        let mut best = Group { length: 1, effects: vec![launch.inst], loops: vec![launch], ..Group::default() };
        let mut search = Self { fuser, group: best.clone(), unknown: BTreeSet::new(), loaded: BTreeSet::new() };
        for (position, inst) in insts.iter().enumerate().skip(1) {
            let admitted =
                if position > best.length + MAX_GAP { Err(Obstacle::Host(inst.loc)) } else { search.admit(inst) };
            if let Err(obstacle) = admitted {
                let mut following = insts[position..].iter().take(MAX_GAP).filter_map(|inst| fuser.launch(inst));
                let next = following.find_map(|launch| launch.parallel());
                let verdict = next.map(|next| Verdict::refused(fuser.arrays.host, &best, next, obstacle));
                return (best, verdict);
            }
            if search.group.loops.len() > best.loops.len() {
                best = Group { length: position + 1, ..search.group.clone() };
            }
        }
        (best, None)
    }

    fn admit(&mut self, inst: &'a Inst) -> Result<(), Obstacle> {
        let (arrays, log) = (&self.fuser.arrays, &self.fuser.cx.boundary.log);
        let mut is_known = true;
        inst.walk_uses(&mut |value| is_known &= !self.unknown.contains(&value));
        let local = || Some(arrays.root(inst.operands[0])).filter(|root| matches!(root, Root::Local(_)));
        match inst.op {
            op if is_known && (op.is_pure() || matches!(op, Op::Local | Op::Temporary)) => self.group.ahead.push(inst),
            op if op.is_pure() => self.defer(inst),
            Op::Load if let Some(local) = local() => {
                self.loaded.insert(local);
                self.defer(inst);
            }
            Op::If if is_known && passing_arm(inst, log).is_some() => {
                self.group.ahead.push(inst);
                self.group.effects.push(inst);
            }
            _ if !is_known => return Err(Obstacle::Result),
            _ => self.admit_launch(self.fuser.launch(inst).ok_or(Obstacle::Host(inst.loc))?)?,
        }
        Ok(())
    }

    fn defer(&mut self, inst: &'a Inst) {
        self.unknown.extend(&inst.results);
        self.group.deferred.push(inst);
    }

    fn admit_launch(&mut self, launch: Launch<'a>) -> Result<(), Obstacle> {
        let Group { loops, after, .. } = &self.group;
        let parts = || loops.iter().chain([&launch]).map(|launch| launch.summary);
        if parts().any(|summary| summary.reports) {
            return Err(Obstacle::Reports);
        } else if parts().any(|summary| summary.synchronizes) {
            return Err(Obstacle::Synchronizes);
        } else if parts().map(|summary| summary.size).sum::<usize>() > MAX_SIZE {
            return Err(Obstacle::Size);
        } else if self.loaded.iter().any(|&local| launch.touches_of(local).any(|touch| touch.kind != Kind::Read)) {
            return Err(Obstacle::Result);
        }

        let passing = |others: &[Launch], order| {
            let each = others.iter().map(|other| conditions(&self.fuser.arrays, other, &launch, order));
            each.collect::<Result<Vec<_>, _>>().map(|pairs| pairs.concat())
        };
        let inst = launch.inst;
        match launch.parallel().map(|parallel| parallel.regions[0].params.len()) {
            Some(axes) => {
                let equal = self.equalities(&launch).ok_or(Obstacle::Ranges)?;
                let apart = [passing(loops, Order::InStep(axes))?, passing(after, Order::Swapped)?];
                self.group.equal.extend(equal);
                self.group.apart.extend(apart.concat());
                self.group.loops.push(launch);
            }
            None => match (passing(loops, Order::Swapped), passing(after, Order::Swapped)) {
                (Ok(one), Ok(other)) => {
                    self.group.apart.extend([one, other].concat());
                    self.group.before.push(launch);
                }
                _ => self.group.after.push(launch),
            },
        }
        self.group.effects.push(inst);
        if self.group.apart.len() > MAX_PAIRS { Err(Obstacle::Overlaps) } else { Ok(()) }
    }

    /// What else the host must find equal for `launch` to have the group's range, unless that is unlikely.
    fn equalities(&self, launch: &Launch) -> Option<Vec<[Bound; 2]>> {
        let Group { loops, equal, .. } = &self.group;
        let (ours, theirs) = (Bound::all(&loops[0], &self.fuser.arrays)?, Bound::all(launch, &self.fuser.arrays)?);
        let axes = (ours.len() == theirs.len()).then_some(ours.len() / 2)?;
        let pairs = ours.into_iter().zip(theirs).map(<[_; 2]>::from);
        let open: Vec<_> = pairs.filter(|pair| pair[0] != pair[1] && !equal.contains(pair)).collect();

        // Loops that walk one array in step most likely both walk all of it.
        let mut shared = iproduct!(loops, &launch.touches).flat_map(|(earlier, &(root, touches))| {
            earlier.touches_of(root).flat_map(move |ours| touches.iter().map(move |theirs| (ours, theirs)))
        });
        let can_test = |pair: &[Bound; 2]| pair.iter().all(Bound::suits_host) && !pair.iter().all(Bound::is_constant);
        let is_likely = open.iter().all(can_test) && shared.any(|(ours, theirs)| ours.keeps_step_with(theirs, axes));
        (open.is_empty() || is_likely).then_some(open)
    }
}
