//! The run-time test that guards an optimisation which is only right while arguments do not overlap.

use rustc_hash::FxHashMap;

use crate::analysis::Root;
use crate::ir::{Builder, Const, Function, Op, ScalarOp, Type, Value};

/// Past this many overlap tests, a fast path costs more at each launch than it is likely to save.
pub const MAX_RIVALS: usize = 16;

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
