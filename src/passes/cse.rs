//! Computes each pure value once, and loads nothing whose contents are already at hand, across a whole kernel.
//!
//! Invariant: what is known about memory is forgotten at every write that may overlap it, and ahead of a loop that
//! holds such a write.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::analysis::{Place, Root, Roots};
use crate::ir::{Builder, Effect, Function, Inst, Op, Region, Rewrite, Type, Value, Values};

/// Every access scans what is known, so a limit keeps the pass linear.
const MAX_KNOWN: usize = 256;

pub fn run(function: &mut Function) {
    Cse {
        roots: Roots::of(function),
        leaves: IndexMap::default(),
        computed: IndexMap::default(),
        known: VecDeque::new(),
    }
    .run(function);
}

type Table = IndexMap<(Op, Values, Type), Value, FxBuildHasher>;

struct Cse {
    roots: Roots,
    /// Constants and fields, which move to the function's own region so that all can share them.
    leaves: Table,
    /// The other pure values that are in scope, oldest first.
    computed: Table,
    known: VecDeque<Known>,
}

#[derive(Clone)]
struct Known {
    root: Root,
    place: Place,
    contents: Value,
}

impl Rewrite for Cse {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op.effect() {
            Effect::Pure => self.pure(b, inst),
            Effect::Allocates => b.push(inst),
            Effect::Reads => self.load(b, inst),
            Effect::Writes => self.write(b, inst),
            Effect::Nested | Effect::Opaque => {
                let written = self.roots.written(&inst);
                let is_intact = |known: &Known| !written.iter().any(|root| root.may_overlap(known.root));
                if inst.op.is_loop() {
                    self.known.retain(is_intact);
                }
                self.keep(b, inst);
                self.known.retain(is_intact);
            }
        }
    }

    fn region(&mut self, b: &mut Builder, region: Region) -> Region {
        let (computed, known) = (self.computed.len(), self.known.clone());
        b.reopen(Region { params: region.params.clone(), ..Region::default() });
        let yields = self.splice(b, region);
        self.computed.truncate(computed);
        self.known = known;
        b.close(&yields)
    }
}

impl Cse {
    fn pure(&mut self, b: &mut Builder, inst: Inst) {
        let result = inst.results[0];
        let mut operands = inst.operands.clone();
        if matches!(inst.op, Op::Scalar(op) if op.commutes()) || inst.op == Op::Disjoint && operands.len() == 2 {
            operands.sort();
        }
        let (table, depth) = if operands.is_empty() { (&mut self.leaves, 1) } else { (&mut self.computed, b.depth()) };
        match *table.entry((inst.op, operands, b.ty(result))).or_insert(result) {
            earlier if earlier != result => b.replace(result, earlier),
            _ => b.push_at(depth, inst),
        }
    }

    /// The places that a plain access of `values` covers. Accesses by lanes are not tracked.
    fn places(b: &Builder, inst: &Inst, values: &[Value]) -> Option<Vec<Place>> {
        let is_plain = matches!(inst.op, Op::Load | Op::Store) && b.ty(values[0]).lanes() == 1;
        is_plain.then(|| (0..values.len()).map(|step| Place::of(b, inst.operands[0], step)).collect())?
    }

    fn learn(&mut self, root: Root, place: Place, contents: Value) {
        if self.known.len() == MAX_KNOWN {
            self.known.pop_front();
        }
        self.known.push_back(Known { root, place, contents });
    }

    fn load(&mut self, b: &mut Builder, inst: Inst) {
        let places = Self::places(b, &inst, &inst.results).unwrap_or_default();
        for (place, &result) in places.into_iter().zip(&inst.results) {
            match self.known.iter().find(|known| known.place == place) {
                Some(known) => b.replace(result, known.contents),
                None => self.learn(self.roots.accessed(&inst), place, result),
            }
        }
        b.push(inst);
    }

    fn write(&mut self, b: &mut Builder, inst: Inst) {
        let (root, stored) = (self.roots.accessed(&inst), &inst.operands[1..]);
        let (places, written) = (Self::places(b, &inst, stored), self.roots.written(&inst));
        self.known.retain(|known| match &places {
            Some(places) if known.root == root => places.iter().all(|place| place.differs_from(&known.place)),
            _ => !written.iter().any(|root| root.may_overlap(known.root)),
        });
        places.into_iter().flatten().zip(stored).for_each(|(place, &contents)| self.learn(root, place, contents));
        b.push(inst);
    }
}
