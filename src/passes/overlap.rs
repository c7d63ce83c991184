//! The run-time test that guards an optimisation which is only right while arguments do not overlap.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::analysis::Root;
use crate::ir::{Builder, Const, Function, Inst, Op, Rewrite, ScalarOp, Type, Value};

/// Past this many overlap tests, a fast path costs more at each launch than it is likely to save.
pub const MAX_RIVALS: usize = 16;

/// `task` with only the fast paths that are guarded by such tests, and those tests. They stand ahead of its loop.
pub fn assuming_no_overlap(task: &Function) -> (Function, BTreeSet<Value>) {
    let (mut task, mut paths) = (task.clone(), FastPaths::default());
    for inst in &task.body.insts {
        let joins_tests =
            inst.op == Op::Scalar(ScalarOp::And) && inst.operands.iter().all(|it| paths.tests.contains(it));
        if inst.op == Op::Disjoint || joins_tests {
            paths.tests.insert(inst.results[0]);
        }
    }
    paths.run(&mut task);
    (task, paths.assumed)
}

#[derive(Default)]
struct FastPaths {
    tests: BTreeSet<Value>,
    assumed: BTreeSet<Value>,
}

impl Rewrite for FastPaths {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if inst.op != Op::If || !self.tests.contains(&inst.operands[0]) {
            return self.keep(b, inst);
        }
        self.assumed.insert(inst.operands[0]);
        let results = self.splice(b, inst.regions.remove(0));
        b.replace_all(&inst.results, &results);
    }
}

/// Names roots in the IR again, to test them for overlap.
pub struct Buffers {
    field_types: FxHashMap<Op, Type>,
}

impl Buffers {
    pub fn of(function: &Function) -> Self {
        let mut field_types = FxHashMap::default();
        function.body.walk(&mut |inst| {
            if let Op::Field(_) = inst.op {
                field_types.insert(inst.op, function.types[inst.results[0]]);
            }
        });
        Self { field_types }
    }

    /// Emits a test that `root` overlaps none of `rivals`.
    pub fn disjoint(&self, b: &mut Builder, root: Root, rivals: &[Root]) -> Value {
        let always = b.constant(Const::bool(true));
        rivals.iter().fold(always, |all, &rival| {
            let pair = [root, rival].map(|root| match root {
                Root::Param(buffer) | Root::Local(buffer) | Root::Shared(buffer) => buffer,
                Root::Field(field) => b.value(Op::Field(field), &[], self.field_types[&Op::Field(field)]),
                Root::Outside => unreachable!("only a GPU's own passes give a pointer this root"),
            });
            let apart = b.value(Op::Disjoint, &pair, Type::BOOL);
            b.scalar(ScalarOp::And, &[all, apart])
        })
    }
}
