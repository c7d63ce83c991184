//! Runs each parallel loop from its last iteration to its first.
//!
//! The interpreter goes in order, which would hide a pass that makes a loop parallel when it must not be.

use itertools::Itertools;

use crate::ir::ScalarOp::{Add, Sub};
use crate::ir::{Builder, Inst, Module, Op, Rewrite};

pub fn of(module: &Module) -> Module {
    let mut module = module.clone();
    module.functions.values_mut().for_each(|function| Backwards.run(function));
    module
}

struct Backwards;

impl Rewrite for Backwards {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if inst.op != Op::Parallel {
            return self.keep(b, inst);
        }
        let body = inst.regions.remove(0);
        let indices = b.open(&b.types_of(&body.params));
        for ((&old, new), (&start, &end)) in body.params.iter().zip(indices).zip(inst.operands.iter().tuples()) {
            let done = b.scalar(Sub, &[new, start]);
            let last = b.scalar_with(Add, end, -1);
            let mirrored = b.scalar(Sub, &[last, done]);
            b.replace(old, mirrored);
        }
        self.splice(b, body);
        inst.regions.push(b.close(&[]));
        b.push(inst);
    }
}
