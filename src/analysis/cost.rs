//! Estimates how long code runs.

use super::Definer;
use crate::ir::{Inst, Op, Region};

/// An atomic takes about as long as this many other ops, even when nothing contends with it.
pub const ATOMIC_COST: u32 = 20;
/// What a loop is taken to run for if that is not known, and the most that any counts for.
pub(super) const USUAL_TRIPS: f64 = 8.0;
const MOST_TRIPS: f64 = 32.0;

/// A guess at how many times a serial loop goes round.
pub fn trips(definer: &impl Definer, inst: &Inst) -> f64 {
    let known = (inst.op == Op::For).then(|| definer.known_length(inst.deciders())).flatten();
    known.map_or(USUAL_TRIPS, |known| (known as f64).clamp(0.0, MOST_TRIPS))
}

/// Visits each instruction, with a guess at how often it runs in one iteration of a parallel loop.
pub fn frequencies(definer: &impl Definer, region: &Region, visit: &mut dyn FnMut(&Inst, f64)) {
    fn walk(definer: &impl Definer, region: &Region, times: f64, visit: &mut dyn FnMut(&Inst, f64)) {
        for inst in &region.insts {
            visit(inst, times);
            let each = match inst.op {
                Op::If => 0.5,
                Op::For | Op::Loop => trips(definer, inst),
                _ => 1.0,
            };
            inst.regions.iter().for_each(|inner| walk(definer, inner, times * each, visit));
        }
    }
    walk(definer, region, 1.0, visit);
}

/// Roughly the most ops that one run of `region` takes, unless that depends on data.
pub fn cost(definer: &impl Definer, region: &Region) -> Option<u32> {
    region.insts.iter().try_fold(0u32, |total, inst| {
        let nested =
            inst.regions.iter().try_fold(0u32, |sum, region| Some(sum.saturating_add(cost(definer, region)?)))?;
        let own = match inst.op {
            Op::For => nested.saturating_mul(definer.known_length(inst.deciders())?.clamp(0, u32::MAX.into()) as u32),
            Op::Loop | Op::Parallel | Op::Call(_) | Op::Launch(_) => return None,
            Op::Atomic(_) | Op::Exchange | Op::CompareExchange => ATOMIC_COST,
            _ => nested.saturating_add(1),
        };
        Some(total.saturating_add(own))
    })
}
