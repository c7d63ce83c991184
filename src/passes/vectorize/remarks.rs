//! What became of each parallel loop and why, in the user's terms.

use super::layout::Obstacle;
use super::nest::Guard;
use super::source::{Pattern, Source};
use super::strategy::Strategy;
use super::sums::Sum;
use crate::analysis::{Root, Roots, Scatters, Shape};
use crate::ir::{Inst, Loc, Op, Value};
use crate::passes::overlap::assuming_no_overlap;

pub struct Remark {
    /// The parallel loop that it is about.
    pub parallel: Option<Loc>,
    /// Something within that, or else the loop itself.
    pub detail: Option<Loc>,
    pub text: String,
}

pub fn cooperative(parallel: &Inst, lanes: u8) -> Remark {
    let text = match lanes {
        1 => "runs the threads of each block one at a time".into(),
        _ => format!("runs the threads of each block on {lanes} lanes"),
    };
    Remark { parallel: parallel.loc, detail: None, text }
}

/// Adds to the `remarks` about a loop that a deterministic build keeps on one thread.
pub fn confined(remarks: &mut Vec<Remark>, is_certain: bool) {
    let when = if is_certain { "" } else { " if its arrays overlap" };
    let text = format!("runs on one thread{when}: the order of its iterations could show");
    remarks.push(Remark { parallel: remarks[0].parallel, detail: None, text });
}

pub fn independent(strategy: &Strategy) -> Vec<Remark> {
    let Strategy { source, staged, layout, sums, .. } = strategy;
    let mut notes = Notes { parallel: source.facts.parallel.loc, remarks: Vec::new() };
    let usual = match layout.obstacle {
        None => format!("runs on {} lanes", layout.main.or(layout.rest).unwrap_or(layout.unit)),
        Some(obstacle) => format!("runs on one lane: {}", reason(obstacle)),
    };
    if let Some((staged, _)) = staged {
        let copies = "with a transposed copy of each iteration's own part of its arrays";
        notes.add(None, format!("runs on {} lanes, {copies}", layout.unit));
        notes.add(None, format!("{usual}, if those parts are too large or the arrays overlap"));
        staged.body().walk(&mut |inst| notes.on_lanes(staged, inst));
    } else if layout.obstacle.is_none() {
        notes.add(None, usual);
        source.body().walk(&mut |inst| notes.on_lanes(source, inst));
    } else {
        notes.add(None, usual);
        sums.0.values().for_each(|sum| notes.sum(sum));
        // These are why lanes were judged slower.
        if layout.obstacle == Some(Obstacle::Slower) && sums.0.is_empty() {
            source.body().walk(&mut |inst| notes.on_lanes(source, inst));
            notes.remarks[1..].iter_mut().for_each(|remark| remark.text.insert_str(0, "on lanes, "));
        }
    }
    let (usual, _) = assuming_no_overlap(source.facts.task);
    let roots = Roots::of(&usual);
    usual.body.walk(&mut |inst| notes.atomic(&roots, &source.facts.scatters, inst));
    notes.remarks
}

fn reason(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Stops => "a debugger must be able to stop in it",
        Obstacle::Lock => "it may wait for another iteration",
        Obstacle::Locals => "its local arrays are too large",
        Obstacle::Race => "two lanes might load and store one element, and lose an update",
        Obstacle::Slower => "more would be slower",
    }
}

struct Notes {
    parallel: Option<Loc>,
    remarks: Vec<Remark>,
}

impl Notes {
    fn add(&mut self, detail: Option<Loc>, text: impl Into<String>) {
        self.remarks.push(Remark { parallel: self.parallel, detail, text: text.into() });
    }

    fn sum(&mut self, sum: &Sum) {
        let (body, lanes) = (sum.body(), sum.lanes());
        let Some(nest) = &sum.nest else {
            self.add(sum.inst.loc, format!("sums on {lanes} lanes"));
            return body.walk(&mut |inst| self.on_lanes(&sum.source, inst));
        };
        self.add(sum.inst.loc, format!("sums on {lanes} lanes, which its ranges share"));
        if let Some(guard) = Guard::of(body, &body.params[1..]) {
            self.add(guard.branch.loc, "packs the rounds that pass this test into full vectors");
        }
        let mut gather = |inst: &Inst| self.access(&nest.source, inst);
        nest.late.iter().for_each(|inst| inst.walk(&mut gather));
    }

    fn on_lanes(&mut self, source: &Source, inst: &Inst) {
        // The copies of a staged loop have its location.
        match inst.op {
            _ if inst.loc == self.parallel => {}
            Op::Loop if source.shapes.diverges(inst) => self.add(inst.loc, "the loop runs until its last lane leaves"),
            _ => self.access(source, inst),
        }
    }

    fn access(&mut self, source: &Source, inst: &Inst) {
        let kind = match inst.op {
            Op::Load => "gather",
            Op::Store => "scatter",
            _ => return,
        };
        let cause = match (source.pattern(inst), &source.element(inst.operands[0])[1..]) {
            (Pattern::Private { is_dense: false }, _) => "lanes take different entries of a local array".into(),
            // A table that the lanes share may be the library's own, as that of `sin` is.
            _ if matches!(source.facts.roots.accessed(inst), Root::Local(_)) => return,
            (Pattern::Scattered, &[ref indices @ .., component]) => cause(source, indices, component),
            _ => return,
        };
        self.add(inst.loc, format!("a {kind}: {cause}"));
    }

    fn atomic(&mut self, roots: &Roots, scatters: &Scatters, inst: &Inst) {
        let text = match inst.op {
            Op::Accumulate(_) => "a reduction: each lane keeps a total",
            op if !op.is_atomic() || matches!(roots.accessed(inst), Root::Local(_)) => return,
            _ if scatters.contains_key(&roots.accessed(inst)) => {
                "plain additions, to a copy for each thread, unless the array is too large"
            }
            _ if roots.observes(inst) => "atomic: its old value is used",
            _ => "atomic",
        };
        self.add(inst.loc, text);
    }
}

fn cause(source: &Source, indices: &[Value], component: Value) -> String {
    let shape = |value| source.shapes.shape(value);
    let Some(axis) = indices.iter().position(|&index| shape(index) != Shape::Uniform) else {
        return "lanes take different entries of one element".into();
    };
    match shape(indices[axis]) {
        Shape::Strided(_) if axis + 1 < indices.len() => {
            format!("the lanes' index is subscript {} of {}, and not the last", axis + 1, indices.len())
        }
        Shape::Strided(1) if shape(component) != Shape::Uniform => {
            "lanes take different entries of their elements".into()
        }
        Shape::Strided(1) => "it takes only part of each element".into(),
        Shape::Strided(step) => format!("the last subscript steps by {step}"),
        _ => format!("subscript {} differs between lanes by no fixed step", axis + 1),
    }
}
