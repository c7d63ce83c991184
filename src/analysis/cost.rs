//! Estimates how long code runs.

use super::Definer;
use crate::ir::{Op, Region};

/// An atomic takes about as long as this many other ops, even when nothing contends with it.
const ATOMIC_COST: u32 = 20;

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
