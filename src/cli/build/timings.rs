//! Where the time of one build went.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::driver::{Account, Phase};

const SLOWEST_KERNELS: usize = 5;

pub fn table(account: &Account, elapsed: Duration) -> String {
    let row = |(name, time): (String, Duration)| format!("{:9.3} s  {name}\n", time.as_secs_f64());
    let slowest = account.kernels.iter().sorted_by_key(|&(_, time)| Reverse(time)).take(SLOWEST_KERNELS);
    let slowest = slowest.map(|(kernel, &time)| (format!("of the targets' time was for `{kernel}`"), time));
    steps(account).chain([("elapsed".into(), elapsed)]).chain(slowest).map(row).collect()
}

pub fn json(account: &Account, elapsed: Duration) -> Value {
    let steps = steps(account).chain([("elapsed".into(), elapsed)]);
    steps.map(|(name, time)| (name, json!(time.as_secs_f64()))).collect()
}

/// In the order that they start.
fn steps(account: &Account) -> impl Iterator<Item = (String, Duration)> {
    let phase = |phase, name: &str| account.phases.get(&phase).map(|&time| (name.to_owned(), time));
    let shared = [phase(Phase::Cache, "cache"), phase(Phase::FrontEnd, "front end"), phase(Phase::Passes, "passes")];
    let compiled = account.targets.iter().filter(|(_, tally)| tally.compiled > 0);
    let targets = compiled.map(|(target, tally)| (target.to_string(), tally.time));
    shared.into_iter().flatten().chain(targets).chain(phase(Phase::Linking, "linking"))
}
