//! Merges the accesses with which each lane walks along a row of its own, as a tile's threads do.
//!
//! As many of them as there are lanes move a square, and a transposition does that faster than as many gathers.
//!
//! Invariant: only pure ops stand between the accesses that are merged, so none moves past another.

use crate::analysis::{Definitions, Place, Uniformity};
use crate::ir::{Function, Inst, Op, Region, Value};

pub fn merge(task: &mut Function, shapes: &Uniformity, lanes: u8) {
    if lanes > 1 {
        let original = task.clone();
        Rows { task: &original, definitions: Definitions::of(&original), shapes, lanes: lanes.into() }
            .region(&mut task.body);
    }
}

struct Rows<'a> {
    task: &'a Function,
    definitions: Definitions<'a>,
    shapes: &'a Uniformity,
    lanes: usize,
}

impl Rows<'_> {
    fn region(&self, region: &mut Region) {
        region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|inner| self.region(inner));
        let mut start = 0;
        while start < region.insts.len() {
            if let Some(positions) = self.row_from(&region.insts[start..]) {
                // A load must be ahead of every use, and a store after every value.
                let is_load = region.insts[start].op == Op::Load;
                let mut accesses: Vec<_> = positions.iter().rev().map(|at| region.insts.remove(start + at)).collect();
                let mut whole = accesses.pop().expect("a row has accesses");
                for access in accesses.into_iter().rev() {
                    whole.operands.extend_from_slice(&access.operands[1..]);
                    whole.results.extend(access.results);
                }
                region
                    .insts
                    .insert(start + if is_load { 0 } else { positions[self.lanes - 1] + 1 - self.lanes }, whole);
            }
            start += 1;
        }
    }

    /// The positions of a row's accesses, if the first of `insts` begins one.
    fn row_from(&self, insts: &[Inst]) -> Option<Vec<usize>> {
        let (mut expected, mut positions) = (self.place(&insts[0])?, Vec::new());
        let along_row = expected.subscripts.len() - 2;
        let is_uniform = |base: Option<Value>| base.is_none_or(|base| self.shapes.is_uniform(base));
        if !is_uniform(expected.subscripts[along_row].base) || self.shapes.is_uniform(insts[0].operands[0]) {
            return None;
        }
        for (position, inst) in insts.iter().enumerate().filter(|(_, inst)| !inst.op.is_pure()).take(self.lanes) {
            self.place(inst).filter(|place| inst.op == insts[0].op && *place == expected)?;
            expected.subscripts[along_row].offset = expected.subscripts[along_row].offset.checked_add(1)?;
            positions.push(position);
        }
        (positions.len() == self.lanes).then_some(positions)
    }

    /// What `inst` loads or stores, if that is a scalar element of an array with rows.
    fn place(&self, inst: &Inst) -> Option<Place> {
        let is_single = matches!(inst.op, Op::Load | Op::Store) && inst.operands.len() + inst.results.len() == 2;
        let place = is_single.then(|| Place::of(&self.definitions, inst.operands[0], 0))??;
        self.task.types[place.buffer].as_buffer().is_some_and(|it| it.rank >= 2 && it.width == 1).then_some(place)
    }
}
