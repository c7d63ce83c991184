//! The tasks that one family of targets gets code for: those of every entry that it can express.

use qdc_bundle::{Family, Omission};
use rustc_hash::FxHashSet;

use super::compilation::Entry;
use super::limits::{Obstacle, obstacle};
use super::tasks;
use super::unit::Unit;
use crate::diagnostic::Diagnostic;
use crate::ir::{Loc, Module};

pub struct Selection<'a> {
    pub units: Vec<&'a Unit>,
    pub omitted: Vec<Omitted>,
}

pub struct Omitted {
    pub omission: Omission,
    pub is_optional: bool,
    loc: Option<Loc>,
}

impl<'a> Selection<'a> {
    pub fn new(module: &Module, entries: &[Entry], units: &'a [Unit], family: Family) -> Self {
        let (mut kept, mut omitted) = (FxHashSet::default(), Vec::new());
        for entry in entries {
            let launched = tasks::launched(module, entry.function_in(module));
            match launched.iter().find_map(|&task| obstacle(&module.functions[task], family)) {
                Some(Obstacle { reason, loc }) => {
                    let omission = Omission { entry: entry.signature.name.clone(), family, reason };
                    omitted.push(Omitted { omission, is_optional: entry.is_optional, loc });
                }
                None => kept.extend(launched),
            }
        }
        Self { units: units.iter().filter(|unit| kept.contains(&unit.origin)).collect(), omitted }
    }
}

impl Omitted {
    /// For a target that was named.
    pub fn error(&self, module: &Module) -> Box<Diagnostic> {
        let Omission { entry, family, reason } = &self.omission;
        Diagnostic::error("target-cannot-express", format!("`{entry}` {reason}"))
            .help(format!("change the kernel, leave it out of `__all__`, or build without `--target {family}`"))
            .at(module.spans(self.loc))
            .into()
    }

    /// For a default target.
    pub fn warning(&self, module: &Module) -> Diagnostic {
        let Omission { entry, family, reason } = &self.omission;
        Diagnostic::warning("left-out-of-target", format!("`{entry}` is left out of the {family} target: it {reason}"))
            .help("to build for only the targets that you need, name them with `--target`")
            .at(module.spans(self.loc))
    }
}
