//! What fusion did with some loops and why, in the user's terms.

use itertools::Itertools;

use super::group::Group;
use crate::diagnostic::Sources;
use crate::ir::{Function, Inst, Loc, Module};

pub struct Verdict {
    /// The name of the kernel or the routine.
    pub host: String,
    pub loops: Vec<Option<Loc>>,
    outcome: Outcome,
}

enum Outcome {
    Fused { task: String, tests_overlap: bool, tests_ranges: bool, arrays_gone: usize },
    Refused(Obstacle),
}

pub enum Obstacle {
    Ranges,
    /// Two accesses, each with whether it writes.
    Dependence([(bool, Option<Loc>); 2]),
    Host(Option<Loc>),
    Result,
    Reports,
    Synchronizes,
    Size,
    Overlaps,
}

impl Verdict {
    pub(super) fn fused(host: &Function, task: String, group: &Group, arrays_gone: usize) -> Self {
        let loops = group.loops.iter().filter_map(|launch| Some(launch.parallel()?.loc)).collect();
        let (tests_overlap, tests_ranges) = (!group.apart.is_empty(), !group.equal.is_empty());
        Self {
            host: host.name.clone(),
            loops,
            outcome: Outcome::Fused { task, tests_overlap, tests_ranges, arrays_gone },
        }
    }

    pub(super) fn refused(host: &Function, group: &Group, next: &Inst, obstacle: Obstacle) -> Self {
        let last = group.loops.last().and_then(|launch| launch.parallel()?.loc);
        Self { host: host.name.clone(), loops: vec![last, next.loc], outcome: Outcome::Refused(obstacle) }
    }

    /// The name of the task that the loops have become.
    pub fn task(&self) -> Option<&str> {
        if let Outcome::Fused { task, .. } = &self.outcome { Some(task) } else { None }
    }

    pub fn text(&self, module: &Module, sources: &Sources) -> String {
        let place = |loc| module.spans(loc).next().map_or("the library".into(), |span| sources.place(span));
        let loops = self.loops.iter().map(|&loc| place(loc)).join(", ");
        let obstacle = match &self.outcome {
            Outcome::Refused(obstacle) => obstacle,
            &Outcome::Fused { tests_overlap, tests_ranges, arrays_gone, .. } => {
                let tests = [(tests_overlap, "their arrays do not overlap"), (tests_ranges, "their ranges are equal")];
                let tests = tests.iter().filter(|(is_made, _)| *is_made).map(|(_, test)| test).join(" and ");
                let tests = if tests.is_empty() { tests } else { format!(", if {tests}") };
                return match arrays_gone {
                    0 => format!("fused {loops}{tests}"),
                    1 => format!("fused {loops}{tests}; 1 array is no longer needed"),
                    _ => format!("fused {loops}{tests}; {arrays_gone} arrays are no longer needed"),
                };
            }
        };
        let reason = match *obstacle {
            Obstacle::Ranges => "their ranges differ".into(),
            Obstacle::Dependence(accesses) => {
                let [earlier, later] = accesses
                    .map(|(writes, loc)| format!("the {} at {}", if writes { "write" } else { "read" }, place(loc)));
                format!("{later} must wait for {earlier}")
            }
            Obstacle::Host(loc) => format!("the host has work of its own between them, at {}", place(loc)),
            Obstacle::Result => "the host needs a kernel's result between them".into(),
            Obstacle::Reports => "one of them prints, or has checks".into(),
            Obstacle::Synchronizes => "one of them uses `qd.simt`".into(),
            Obstacle::Size => "together they are too long".into(),
            Obstacle::Overlaps => "too many of their arrays might overlap".into(),
        };
        format!("not fused {loops}: {reason}")
    }
}
