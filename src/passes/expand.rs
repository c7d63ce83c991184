//! Replaces each op that the target lacks by a call to its implementation in `quadrants._library`.
//!
//! Afterwards no payload needs libm, and the functions vectorise like any other code.

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use qdc_bundle::VectorLevel;

use super::{Context, FloatMode, dce, promote};
use crate::frontend::library_function;
use crate::ir::{Builder, FuncId, FunctionKind, Inst, Module, Op, Rewrite, Scalar, ScalarOp};

/// Expands what no back end implements.
pub fn library(module: &mut Module, cx: &mut Context) {
    expand(module, cx, &[]);
}

pub fn for_cpu(module: &mut Module, cx: &mut Context) {
    expand(module, cx, if cx.level == VectorLevel::Sse2 { &[ScalarOp::Floor, ScalarOp::Ceil] } else { &[] });
}

fn expand(module: &mut Module, cx: &mut Context, lacking: &'static [ScalarOp]) {
    let first = module.functions.len();
    let mut expand = Expand { floats: cx.floats, lacking, first, called: IndexSet::new() };
    // Library funcs join the end of the list, and are expanded in their turn.
    for position in 0.. {
        let Some(function) = module.functions.get_mut(FuncId::new(position)) else { break };
        if function.kind != FunctionKind::Routine {
            expand.run(function);
        }
        for &(op, scalar) in expand.called.iter().skip(module.functions.len() - first) {
            let mut func = library_function(op, scalar);
            promote::run(&mut func);
            dce::run(&mut func);
            module.functions.push(func);
        }
    }
}

struct Expand {
    floats: FloatMode,
    /// The ops that other targets implement and this one does not.
    lacking: &'static [ScalarOp],
    /// The id of the first func in `called`.
    first: usize,
    called: IndexSet<(ScalarOp, Scalar)>,
}

impl Rewrite for Expand {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        let Op::Scalar(op) = inst.op else { return self.keep(b, inst) };
        let scalar = b.ty(inst.operands[0]).scalar();
        if op.is_library(scalar) || self.lacking.contains(&op) {
            let (position, _) = self.called.insert_full((op, scalar));
            b.push(Inst { op: Op::Call(FuncId::new(self.first + position)), ..inst });
        } else if op == ScalarOp::MulAdd && self.floats == FloatMode::Strict {
            // Not every target can fuse, and strict results are the same on all of them.
            let product = b.scalar(ScalarOp::Mul, &inst.operands[..2]);
            let sum = b.scalar(ScalarOp::Add, &[product, inst.operands[2]]);
            b.replace(inst.results[0], sum);
        } else {
            b.push(inst);
        }
    }
}
