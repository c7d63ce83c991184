//! Whether one launch's accesses may come ahead of an earlier one's.

use itertools::iproduct;

use super::arrays::Arrays;
use super::summary::{Kind, Launch, Touch};
use super::verdict::Obstacle;
use crate::analysis::Root;

/// How two launches come to run.
#[derive(Clone, Copy)]
pub enum Order {
    /// The later one first.
    Swapped,
    /// As one loop with this many axes.
    InStep(usize),
}

/// The pairs of arrays that must not overlap for that to change nothing.
pub fn conditions(arrays: &Arrays, earlier: &Launch, later: &Launch, order: Order) -> Result<Vec<[Root; 2]>, Obstacle> {
    let mut apart = Vec::new();
    for (&(a, ours), &(b, theirs)) in iproduct!(&earlier.touches, &later.touches) {
        if a == b {
            if let Some((ours, theirs)) = iproduct!(ours, theirs).find(|(ours, theirs)| conflict(ours, theirs, order)) {
                return Err(Obstacle::Dependence([ours, theirs].map(|touch| (touch.kind != Kind::Read, touch.loc))));
            }
        } else if ours.iter().chain(theirs).any(|touch| touch.kind != Kind::Read) && arrays.may_overlap(a, b) {
            apart.push([a.min(b), a.max(b)]);
        }
    }
    Ok(apart)
}

fn conflict(a: &Touch, b: &Touch, order: Order) -> bool {
    let commute = a.kind == b.kind && matches!(a.kind, Kind::Read | Kind::Update(_));
    !(commute || a.misses(b) || matches!(order, Order::InStep(axes) if a.keeps_step_with(b, axes)))
}
