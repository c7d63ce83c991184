//! Says what the surveys have found.
//!
//! Invariant: there is an error among the diagnostics unless some gradient was confirmed, and each that matters was.

use itertools::Itertools;
use qdc_bundle::GRAD;

use super::slope::Verdict;
use super::subject::Subject;
use super::survey::{Comparison, Survey};
use crate::diagnostic::Diagnostic;

const WRONG_HELP: &str = "look for a `grad_for` that is wrong, a `stop_grad` or a `no_grad`, a path through an array \
                          that has no `grad`, and a value that is overwritten after it is read";
const INCONCLUSIVE_HELP: &str = "rounding, a kink or a jump hides the slope: try other inputs, fewer steps or `f64`, \
                                 or allow more with `--rtol` or `--atol`";

impl Survey<'_> {
    fn count(&self, verdict: Verdict) -> usize {
        self.elements.iter().filter(|(_, it)| it.verdict == verdict).count()
    }

    fn verdict(&self) -> Verdict {
        let whole = self.whole.as_ref().map_or(Verdict::Flat, |it| it.verdict);
        let most_agree = self.count(Verdict::Agrees) > self.count(Verdict::Inconclusive);
        match whole {
            _ if self.count(Verdict::Differs) > 0 => Verdict::Differs,
            Verdict::Differs if self.count(Verdict::Agrees) == 0 => Verdict::Differs,
            // A direction may cross so many jumps that they pass for a slope. Only every element can overrule it.
            Verdict::Differs if self.elements.len() < self.inputs => Verdict::Inconclusive,
            Verdict::Agrees => Verdict::Agrees,
            _ if most_agree => Verdict::Agrees,
            Verdict::Flat if self.count(Verdict::Inconclusive) == 0 => Verdict::Flat,
            _ => Verdict::Inconclusive,
        }
    }

    /// The worst element that has the array's own verdict, or else the direction.
    fn worst(&self) -> Option<(String, &Comparison)> {
        let verdict = self.verdict();
        let worst = self.elements.iter().filter(|(_, it)| it.verdict == verdict).max_by_key(|(_, it)| it.gravity());
        let whole = || Some((format!("{} (direction)", self.array.name), self.whole.as_ref()?));
        worst.map(|(at, it)| (self.array.element(*at), it)).or_else(whole)
    }

    fn row(&self) -> [String; 6] {
        let verdict = match self.verdict() {
            _ if self.inputs == 0 => "not an input",
            Verdict::Differs => "WRONG",
            _ if self.assigned.is_some() => "WRONG",
            Verdict::Flat => "no effect",
            Verdict::Agrees => "ok",
            Verdict::Inconclusive => "inconclusive",
        };
        let Some((worst, it)) = self.worst().filter(|_| self.verdict() != Verdict::Flat) else {
            return [&self.array.name, verdict, "", "", "", ""].map(Into::into);
        };
        let checked = match self.elements.len() {
            all if all == self.inputs => format!("all {all}"),
            some if self.whole.as_ref().is_some_and(|it| it.verdict == Verdict::Inconclusive) => {
                format!("{some} of {}", self.inputs)
            }
            some => format!("{some} of {} and a direction", self.inputs),
        };
        [worst, verdict.into(), format!("{:.6e}", it.gradient), difference(it), format!("{:.1e}", it.error()), checked]
    }
}

fn difference(Comparison { difference, .. }: &Comparison) -> String {
    if difference.slope.is_nan() {
        "none".into()
    } else {
        format!("{:.6e} ± {:.1e}", difference.slope, difference.error)
    }
}

fn both(it: &Comparison) -> String {
    format!("the gradient is {:.6e} and the finite difference is {}", it.gradient, difference(it))
}

pub fn table(surveys: &[Survey]) -> String {
    let heading = ["worst element", "result", "gradient", "finite difference", "error", "checked"].map(String::from);
    let rows = [heading].into_iter().chain(surveys.iter().map(Survey::row)).collect_vec();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 6]| row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at))).join("  ");
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

pub fn summary(subject: &Subject, surveys: &[Survey]) -> String {
    let is_partial = |it: &Survey| it.verdict() == Verdict::Agrees && it.elements.len() < it.inputs;
    let extent = if surveys.iter().any(is_partial) { ", where it was sampled" } else { "" };
    format!("the gradient of `{}` agrees with finite differences{extent}\n", subject.name())
}

pub fn diagnostics(subject: &Subject, surveys: &[Survey]) -> Vec<Diagnostic> {
    let entry = subject.name();
    let mut all = surveys.iter().flat_map(|survey| warnings(entry, survey)).collect_vec();
    all.extend(error(entry, surveys).map(|error| subject.blame(error)));
    all
}

fn warnings(entry: &str, survey: &Survey) -> impl Iterator<Item = Diagnostic> {
    let Survey { array, elements, .. } = survey;
    let uncleared = survey.uncleared.map(|at| {
        let message =
            format!("`{entry}` replaces `{}`, but `{entry}{GRAD}` does not clear its gradient", array.element(at));
        Diagnostic::warning("uncleared-gradient", message)
            .help("if an earlier launch on a tape writes that element, it gets a gradient that is not its own")
    });
    let unsettled =
        elements.iter().filter(|(_, it)| it.verdict == Verdict::Inconclusive).max_by_key(|(_, it)| it.gravity());
    let unsettled = unsettled.filter(|_| survey.verdict() == Verdict::Agrees).map(|(at, it)| {
        let (count, name, element) = (survey.count(Verdict::Inconclusive), &array.name, array.element(*at));
        let message = format!(
            "{count} of {} elements of `{name}` are inconclusive: at `{element}`, {}",
            elements.len(),
            both(it)
        );
        Diagnostic::warning("inconclusive", message).help(INCONCLUSIVE_HELP)
    });
    uncleared.into_iter().chain(unsettled)
}

/// The gravest.
fn error(entry: &str, surveys: &[Survey]) -> Option<Diagnostic> {
    let worst_with = |verdict| {
        let worst = surveys.iter().filter(|it| it.verdict() == verdict).filter_map(Survey::worst);
        worst.max_by_key(|(_, it)| it.gravity())
    };
    if let Some((element, it)) = worst_with(Verdict::Differs) {
        let (both, error, tolerance) = (both(it), it.error(), it.tolerance);
        let message = format!(
            "the gradient of `{entry}` is wrong: at `{element}`, {both}, an error of {error:.1e} where {tolerance:.1e} is allowed"
        );
        return Some(Diagnostic::error("wrong-gradient", message).help(WRONG_HELP));
    }
    if let Some(element) = surveys.iter().find_map(|it| Some(it.array.element(it.assigned?))) {
        let message = format!("the gradient of `{entry}` is wrong: it loses what that of `{element}` held before");
        return Some(
            Diagnostic::error("wrong-gradient", message).help("a `grad_for` must use `+=` on an input's `grad`"),
        );
    }
    if let Some((element, it)) = worst_with(Verdict::Inconclusive) {
        let message = format!("cannot tell whether the gradient of `{entry}` is right: at `{element}`, {}", both(it));
        return Some(Diagnostic::error("inconclusive", message).help(INCONCLUSIVE_HELP));
    }
    surveys.iter().all(|it| it.verdict() == Verdict::Flat).then(|| {
        Diagnostic::error(
            "inconclusive",
            format!("there is no gradient of `{entry}` to check: no input moves an output"),
        )
        .help("a field that has no gradient is zeros unless it is given")
    })
}
