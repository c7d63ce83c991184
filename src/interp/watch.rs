//! Looks for what is no fault, but is seldom meant: data races, and the first NaN.
//!
//! Invariant: watching changes nothing that a call does.

use itertools::Itertools;
use qdc_bundle::python_text;
use rustc_hash::FxHashSet;

use super::memory::{Array, Position};
use super::races::{Access, Kind, Races};
use crate::diagnostic::Diagnostic;
use crate::ir::{Const, Inst, Loc, Module, Op};

const MAX_RACES: usize = 10;

#[derive(Default)]
pub struct Watch {
    pub warnings: Vec<Diagnostic>,
    /// Those of the parallel loop that is running.
    pub(super) races: Option<Races>,
    /// The pairs of places that have been reported.
    reported: FxHashSet<[Option<Loc>; 2]>,
    has_nan: bool,
}

impl Watch {
    pub(super) fn access(&mut self, module: &Module, arrays: &[Array], inst: &Inst, at: Position, changes: bool) {
        let Some(races) = &mut self.races else { return };
        let Some([earlier, later]) = races.access(inst, at.address, changes) else { return };
        let is_known = self.reported.contains(&[later.loc, earlier.loc]);
        if is_known || self.reported.len() == MAX_RACES || !self.reported.insert([earlier.loc, later.loc]) {
            return;
        }
        let [first, second] = [earlier, later].map(|Access { kind, iteration, .. }| {
            let verb = match kind {
                Kind::Read | Kind::AtomicRead => "reads",
                Kind::Write => "writes",
                Kind::AtomicWrite => "updates",
            };
            format!("iteration {} {verb}", races.name(iteration))
        });
        let warning = Diagnostic::warning("data-race", format!("{second} {}, which {first}", at.describe(arrays)))
            .help(
                "iterations run in any order: write to another array, use an atomic for both, or split the loop in two",
            )
            .at(module.spans(later.loc));
        let other = module.spans(earlier.loc).next().filter(|&span| module.spans(later.loc).next() != Some(span));
        self.warnings
            .push(other.into_iter().fold(warning, |warning, span| warning.label(span, format!("{first} it here"))));
    }

    /// `inst` has made `result` of `operands`.
    #[inline]
    pub(super) fn arithmetic(&mut self, module: &Module, inst: &Inst, operands: &[Const], result: Const) {
        let is_nan = |number: &Const| number.scalar().is_float() && number.as_float().is_nan();
        let (Op::Scalar(op) | Op::Atomic(op) | Op::Accumulate(op)) = inst.op else { return };
        if self.has_nan || !is_nan(&result) || operands.iter().any(is_nan) {
            return;
        }
        self.has_nan = true;
        let operands = operands.iter().map(|operand| python_text(operand.bits(), operand.scalar())).join(", ");
        let iteration = self.races.as_ref().map(|races| format!(", in iteration {}", races.name(races.iteration)));
        let message = format!("`{}({operands})` makes the first NaN{}", op.name(), iteration.unwrap_or_default());
        self.warnings.push(Diagnostic::warning("first-nan", message).at(module.spans(inst.loc)));
    }
}
