//! The tasks that one target gets code for: those of every entry that its family can express.

use itertools::Itertools;
use qdc_bundle::{Family, Omission};
use rustc_hash::FxHashSet;

use super::compilation::Entry;
use super::limits::{Obstacle, obstacle};
use super::unit::Unit;
use super::{Fallible, Target, tasks};
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Loc, Module};

pub struct Selection<'a> {
    pub units: Vec<&'a Unit>,
    /// They are the same for every target of a family.
    pub omitted: Vec<Omitted>,
    /// Why the target has no variant of some entry that must be built.
    unserved: Option<Diagnostic>,
}

pub struct Omitted {
    pub omission: Omission,
    is_optional: bool,
    loc: Option<Loc>,
}

impl<'a> Selection<'a> {
    pub fn new(module: &Module, entries: &[Entry], units: &'a [Unit], target: Target) -> Self {
        let (mut kept, mut omitted, mut unserved) = (FxHashSet::default(), Vec::new(), None);
        let (family, is_own) = (target.family(), |lanes: u8| target.subgroups().contains(&lanes));
        for entry in entries {
            let mut in_family = launched(module, entry, family, |_| true).into_iter();
            if let Some(Obstacle { reason, loc }) = in_family.find_map(|task| obstacle(module, task, family)) {
                let omission = Omission { entry: entry.signature.name.clone(), family, reason };
                omitted.push(Omitted { omission, is_optional: entry.is_optional, loc });
                continue;
            }
            kept.extend(launched(module, entry, family, is_own));
            let own = entry.variants.iter().flatten().filter(|&(&lanes, _)| is_own(lanes) && !entry.is_optional);
            let faults: Option<Vec<_>> = own.map(|(_, variant)| variant.as_ref().err()).collect();
            unserved = unserved.or(faults.and_then(|faults| Some(refusal(entry, target, faults.last()?))));
        }
        Self { units: units.iter().filter(|unit| kept.contains(&unit.origin)).collect(), omitted, unserved }
    }

    /// For a target that was named.
    pub fn require_every_entry(&self, module: &Module) -> Fallible<()> {
        let omitted = self.omitted.iter().find(|each| !each.is_optional).map(|each| each.error(module));
        omitted.or(self.unserved.clone()).map_or(Ok(()), |error| Err(error.into()))
    }
}

/// The tasks that `entry` may launch on the devices of `family` that have a size of subgroup that `is_wanted`.
fn launched(module: &Module, entry: &Entry, family: Family, is_wanted: impl Fn(u8) -> bool) -> Vec<FuncId> {
    let functions = match entry.variants {
        Some(_) if family != Family::Cpu => {
            entry.variants_in(module).filter(|&(lanes, _)| is_wanted(lanes)).filter_map(|(_, it)| it.ok()).collect_vec()
        }
        _ => vec![entry.function_in(module)],
    };
    functions.into_iter().flat_map(|function| tasks::launched(module, function)).collect()
}

fn refusal(entry: &Entry, target: Target, cause: &Diagnostic) -> Diagnostic {
    let message = format!("`{}` cannot run on {target}: {}", entry.signature.name, cause.message);
    Diagnostic { code: "target-cannot-express", message, ..cause.clone() }
}

impl Omitted {
    fn error(&self, module: &Module) -> Diagnostic {
        let Omission { entry, family, reason } = &self.omission;
        Diagnostic::error("target-cannot-express", format!("`{entry}` {reason}"))
            .help(format!("change the kernel, leave it out of `__all__`, or build without `--target {family}`"))
            .at(module.spans(self.loc))
    }

    /// For a default target.
    pub fn warning(&self, module: &Module) -> Diagnostic {
        let Omission { entry, family, reason } = &self.omission;
        Diagnostic::warning("left-out-of-target", format!("`{entry}` is left out of the {family} target: it {reason}"))
            .help("to build for only the targets that you need, name them with `--target`")
            .at(module.spans(self.loc))
    }
}
