//! Which values lead to which.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Inst, Op, Value, Values};

pub type Set = FxHashSet<Value>;

/// A local stands for all that it ever holds.
#[derive(Default)]
pub struct Graph(FxHashMap<Value, Values>);

impl Graph {
    pub fn link(&mut self, from: Value, to: impl IntoIterator<Item = Value>) {
        self.0.entry(from).or_default().extend(to);
    }

    pub fn reversed(&self) -> Self {
        let mut reversed = Self::default();
        self.0.iter().for_each(|(&from, all)| all.iter().for_each(|&to| reversed.link(to, [from])));
        reversed
    }

    /// `seeds`, and all that they lead to through values that are `passable`.
    pub fn reach_through(&self, seeds: impl IntoIterator<Item = Value>, passable: impl Fn(Value) -> bool) -> Set {
        let (mut reached, mut pending) = (Set::default(), Vec::from_iter(seeds));
        while let Some(value) = pending.pop() {
            if reached.insert(value) && passable(value) {
                pending.extend(self.0.get(&value).into_iter().flatten());
            }
        }
        reached
    }

    pub fn reach(&self, seeds: impl IntoIterator<Item = Value>) -> Set {
        self.reach_through(seeds, |_| true)
    }
}

/// One of the values that a loop carries.
#[derive(Clone, Copy)]
pub struct Carried {
    pub initial: Value,
    pub param: Value,
    pub next: Value,
    pub result: Value,
}

pub fn carried(repeat: &Inst) -> Vec<Carried> {
    let (body, count) = (&repeat.regions[0], repeat.results.len());
    let at = |values: &[Value], position: usize| values[values.len() - count + position];
    let one = |position| Carried {
        initial: at(&repeat.operands, position),
        param: at(&body.params, position),
        next: at(&body.yields, position),
        result: repeat.results[position],
    };
    (0..count).map(one).collect()
}

/// Each pair of values that an `if` or a loop copies from and to.
pub fn passed(inst: &Inst) -> Vec<(Value, Value)> {
    if inst.op == Op::If {
        return inst.regions.iter().flat_map(|arm| arm.yields.iter().copied().zip(inst.results.clone())).collect();
    }
    let pairs = |Carried { initial, param, next, result }| {
        [(initial, param), (next, param), (next, result)]
            .into_iter()
            .chain((inst.op == Op::For).then_some((initial, result)))
    };
    carried(inst).into_iter().flat_map(pairs).collect()
}

/// What decides the path through an `if` or a loop.
pub fn deciders(inst: &Inst) -> &[Value] {
    if inst.op == Op::Loop { &inst.regions[0].yields[..1] } else { inst.deciders_and_initial().0 }
}
