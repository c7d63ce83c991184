//! The counts of a bundle that was built with `--coverage`.
//!
//! Such a bundle has a private field of `u64` counters, whose name gives the number of a message in the log. That is
//! never said. It is the *form* of an LCOV tracefile, in which a tab and a [`Count`] stand for the last number of a line.
//! So a loader that knows nothing of coverage still runs the bundle.

use std::fmt::Display;

use crate::{Field, Index, Piece, Scalar};

/// No field of the source can have a hyphen in its name.
const PREFIX: &str = "coverage-";

pub fn field_name(message: usize) -> String {
    format!("{PREFIX}{message}")
}

pub fn holds_counters(field: &Field) -> bool {
    field.name.starts_with(PREFIX) && field.element.scalar == Scalar::U64
}

/// The position of the counters among the fields, and the form.
pub fn find(index: &Index) -> Option<(usize, &str)> {
    let position = index.fields.iter().position(holds_counters)?;
    let message = index.log.messages.get(index.fields[position].name[PREFIX.len()..].parse::<usize>().ok()?)?;
    if let [Piece::Text(form)] = &message.pieces[..] { Some((position, form)) } else { None }
}

/// A sum, written as `1 +3 -5`.
#[derive(Clone, Default)]
pub struct Count {
    /// What was counted while compiling.
    pub known: i64,
    /// Positions among the counters.
    pub added: Vec<usize>,
    pub taken: Vec<usize>,
}

impl Count {
    pub fn add(&mut self, other: Self) {
        self.known += other.known;
        self.added.extend(other.added);
        self.taken.extend(other.taken);
    }

    pub fn take(&mut self, other: Self) {
        self.add(Self { known: -other.known, added: other.taken, taken: other.added });
    }

    /// A line of a form.
    pub fn after(&self, text: impl Display) -> String {
        let terms = self.added.iter().map(|it| format!(" +{it}")).chain(self.taken.iter().map(|it| format!(" -{it}")));
        format!("{text}\t{}{}\n", self.known, terms.collect::<String>())
    }
}

/// The tracefile for these `counters`. What was counted while compiling is in it only `with_known`.
pub fn fill(form: &str, counters: &[u64], with_known: bool) -> String {
    let counter = |term: &str| {
        let value = i128::from(*counters.get(term.get(1..)?.parse::<usize>().ok()?)?);
        Some(if term.starts_with('-') { -value } else { value })
    };
    let line = |line: &str| {
        let Some((text, sum)) = line.split_once('\t') else { return format!("{line}\n") };
        let mut terms = sum.split(' ');
        let known = terms.next().and_then(|known| known.parse::<i64>().ok()).filter(|_| with_known).unwrap_or(0);
        // A call that is under way may have reached an arm since its test's counter was read.
        format!("{text}{}\n", (i128::from(known) + terms.filter_map(counter).sum::<i128>()).max(0))
    };
    form.lines().map(line).collect()
}
