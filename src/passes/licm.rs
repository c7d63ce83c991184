//! Moves what does not change in a loop to just ahead of it.
//!
//! A pure op always can move. A load can if nothing in the loop may write there, and if it cannot fault where the
//! original would not have run. Loads stay inside a parallel loop, because one ahead of it would be a task of its own.

use std::collections::BTreeSet;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::analysis::{Definer, Place, Root, Roots};
use crate::ir::{Builder, Field, FieldId, Inst, Module, Op, Rewrite, Value};

pub fn run(module: &mut Module) {
    for function in module.functions.values_mut() {
        Licm { fields: &module.fields, roots: Roots::of(function), depths: SecondaryMap::new(), loops: Vec::new() }
            .run(function);
    }
}

struct Licm<'a> {
    fields: &'a PrimaryMap<FieldId, Field>,
    roots: Roots,
    /// How many regions are open at each value's definition.
    depths: SecondaryMap<Value, usize>,
    /// Outermost first.
    loops: Vec<Loop>,
}

struct Loop {
    op: Op,
    /// The depth of the loop instruction itself.
    depth: usize,
    written: BTreeSet<Root>,
    /// Whether its body is sure to run.
    is_entered: bool,
}

impl Rewrite for Licm<'_> {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        let here = b.depth();
        let earliest = inst.operands.iter().map(|&operand| self.depths[operand]).max().unwrap_or(0);
        let mut candidates = self.loops.iter().filter(|outer| outer.depth >= earliest);
        let target = match inst.op {
            op if op.is_pure() => candidates.next(),
            Op::Load => candidates.find(|outer| self.can_load_ahead_of(b, outer, &inst)),
            _ => None,
        };
        let depth = target.map_or(here, |outer| outer.depth);

        if inst.op.is_loop() {
            inst.regions[0].params.iter().for_each(|&param| self.depths[param] = here + 1);
            let is_entered = inst.op == Op::Loop || inst.op == Op::For && b.known_length(inst.deciders()) > Some(0);
            self.loops.push(Loop { op: inst.op, depth: here, written: self.roots.written(&inst), is_entered });
        }
        self.descend(b, &mut inst);
        self.loops.pop_if(|innermost| innermost.depth == here);
        inst.results.iter().for_each(|&result| self.depths[result] = depth);
        b.push_at(depth, inst);
    }
}

impl Licm<'_> {
    fn can_load_ahead_of(&self, b: &Builder, outer: &Loop, load: &Inst) -> bool {
        let root = self.roots.accessed(load);
        let is_certain_to_run = outer.is_entered && outer.depth + 1 == b.depth();
        outer.op != Op::Parallel
            && !outer.written.iter().any(|written| written.may_overlap(root))
            && (is_certain_to_run || self.is_in_bounds(b, root, load))
    }

    fn is_in_bounds(&self, b: &Builder, root: Root, load: &Inst) -> bool {
        let shape = if let Root::Field(field) = root { self.fields[field].shape.as_slice() } else { &[] };
        let holds = |step| {
            let Some(Place { buffer, subscripts }) = Place::of(b, load.operands[0], step) else { return false };
            let Some(buffer) = b.ty(buffer).as_buffer().filter(|ty| usize::from(ty.rank) == shape.len()) else {
                return false;
            };
            // An axis that is set at load may be empty.
            let extents = shape.iter().map(|size| size.fixed().unwrap_or(0)).chain([buffer.width]);
            subscripts.iter().zip(extents).all(|(index, extent)| index.base.is_none() && (index.offset as u32) < extent)
        };
        b.ty(load.results[0]).lanes() == 1 && holds(0) && holds(load.results.len() - 1)
    }
}
