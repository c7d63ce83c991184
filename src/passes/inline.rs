//! Replaces every call of a func by its body, then drops the funcs.
//!
//! Invariant: an inlined instruction keeps its own location, with the call added to its stack.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Loc, Location, Module, Op, Region, Rewrite};

pub fn run(module: &mut Module) {
    let (mut funcs, mut new_ids) = (FxHashMap::default(), SecondaryMap::new());
    for (id, function) in std::mem::take(&mut module.functions) {
        if function.kind == FunctionKind::Func {
            funcs.insert(id, function);
        } else {
            new_ids[id] = Some(module.functions.push(function));
        }
    }
    if !funcs.is_empty() {
        let mut inline = Inline { funcs: &funcs, new_ids, locations: &mut module.locations };
        module.functions.values_mut().for_each(|function| inline.run(function));
    }
}

struct Inline<'a> {
    funcs: &'a FxHashMap<FuncId, Function>,
    new_ids: SecondaryMap<FuncId, Option<FuncId>>,
    locations: &'a mut PrimaryMap<Loc, Location>,
}

impl Rewrite for Inline<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Call(callee) if let Some(kernel) = self.new_ids[callee] => {
                b.push(Inst { op: Op::Call(kernel), ..inst })
            }
            Op::Call(callee) => {
                let callee = &self.funcs[&callee];
                let mut body = b.import_region(callee, &callee.body, &mut FxHashMap::default());
                self.relocate(&mut body, inst.loc);
                b.replace_all(&body.params, &inst.operands);
                let results = self.splice(b, body);
                b.replace_all(&inst.results, &results);
            }
            Op::Launch(task) => b.push(Inst { op: Op::Launch(self.new_ids[task].expect("tasks are kept")), ..inst }),
            _ => self.keep(b, inst),
        }
    }
}

impl Inline<'_> {
    fn relocate(&mut self, region: &mut Region, call: Option<Loc>) {
        for inst in &mut region.insts {
            inst.loc = self.inlined_at(inst.loc, call);
            inst.regions.iter_mut().for_each(|region| self.relocate(region, call));
        }
    }

    fn inlined_at(&mut self, loc: Option<Loc>, call: Option<Loc>) -> Option<Loc> {
        let Some(Location { span, caller }) = loc.map(|loc| self.locations[loc]) else { return call };
        let caller = self.inlined_at(caller, call);
        Some(self.locations.push(Location { span, caller }))
    }
}
