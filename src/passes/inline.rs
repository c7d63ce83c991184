//! Replaces calls by the bodies of their callees, and drops the functions that nothing needs.
//!
//! Invariant: an inlined instruction keeps its own location, with the call added to its stack.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Builder, FuncId, Function, FunctionKind, Inst, Loc, Location, Module, Op, Rewrite};

pub fn funcs(module: &mut Module) {
    inline(module, FunctionKind::Func);
    retain(module, |_, function| function.kind != FunctionKind::Func);
}

/// Kernels must have been split into tasks. A routine then has all its launches side by side.
pub fn kernels(module: &mut Module) {
    inline(module, FunctionKind::Kernel);
}

/// Keeps the entries and the tasks that they launch. No call may be left.
pub fn prune(module: &mut Module, is_entry: impl Fn(&Function) -> bool) {
    let mut launched = FxHashSet::default();
    for entry in module.functions.values().filter(|function| is_entry(function)) {
        entry.body.walk(&mut |inst| launched.extend(if let Op::Launch(task) = inst.op { Some(task) } else { None }));
    }
    retain(module, |id, function| is_entry(function) || launched.contains(&id));
}

fn inline(module: &mut Module, kind: FunctionKind) {
    let callees = module.functions.iter().filter(|(_, function)| function.kind == kind);
    let callees: FxHashMap<_, _> = callees.map(|(id, function)| (id, function.clone())).collect();
    let mut is_inlined = |inst: &Inst| matches!(inst.op, Op::Call(callee) if callees.contains_key(&callee));
    for caller in module.functions.values_mut() {
        if caller.kind != kind && caller.body.any(&mut is_inlined) {
            Inline { callees: &callees, locations: &mut module.locations }.run(caller);
        }
    }
}

fn retain(module: &mut Module, is_kept: impl Fn(FuncId, &Function) -> bool) {
    let mut new_ids = SecondaryMap::new();
    for (id, function) in std::mem::take(&mut module.functions) {
        new_ids[id] = is_kept(id, &function).then(|| module.functions.push(function));
    }
    for function in module.functions.values_mut() {
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) | Op::Launch(callee) = &mut inst.op {
                *callee = new_ids[*callee].expect("what is still called is kept");
            }
        });
    }
}

struct Inline<'a> {
    callees: &'a FxHashMap<FuncId, Function>,
    locations: &'a mut PrimaryMap<Loc, Location>,
}

impl Rewrite for Inline<'_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Call(callee) if let Some(callee) = self.callees.get(&callee) => {
                let mut body = b.import_region(callee, &callee.body, &mut FxHashMap::default());
                body.walk_mut(&mut |own| own.loc = self.inlined_at(own.loc, inst.loc));
                b.replace_all(&body.params, &inst.operands);
                let results = self.splice(b, body);
                b.replace_all(&inst.results, &results);
            }
            _ => self.keep(b, inst),
        }
    }
}

impl Inline<'_> {
    fn inlined_at(&mut self, loc: Option<Loc>, call: Option<Loc>) -> Option<Loc> {
        let Some(Location { span, caller }) = loc.map(|loc| self.locations[loc]) else { return call };
        let caller = self.inlined_at(caller, call);
        Some(self.locations.push(Location { span, caller }))
    }
}
