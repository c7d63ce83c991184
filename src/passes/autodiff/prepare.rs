//! Brings a kernel into the form that is differentiated.
//!
//! Afterwards its variables are SSA values, and what it has just stored it does not load again, so fewer values must
//! last in memory. `sin` and the like are still single ops.

use rustc_hash::FxHashSet;

use crate::analysis::{Root, Roots};
use crate::ir::{Builder, Const, FuncId, Function, Inst, Module, Op, Region, Rewrite, ScalarOp};
use crate::passes::{demote, tidy};

pub fn kernel(module: &Module, id: FuncId) -> Function {
    let mut kernel = module.functions[id].clone();
    kernel.remove_stops();
    StopGrads { roots: Roots::of(&kernel), stopped: FxHashSet::default() }.run(&mut kernel);
    // Indices that the first round makes constant free more vectors from memory in the second.
    (0..2).for_each(|_| tidy(&mut kernel, &module.fields));
    // These have a derivative as they stand, which needs no old value.
    let roots = Roots::of(&kernel);
    demote::run_on(&mut kernel, |inst| {
        roots.observes(inst) || !(inst.op == Op::Atomic(ScalarOp::Add) || is_extremum(inst))
    });
    tidy(&mut kernel, &module.fields);
    kernel
}

pub fn is_extremum(inst: &Inst) -> bool {
    matches!(inst.op, Op::Atomic(ScalarOp::Min | ScalarOp::Max))
}

/// The winner of an extremum is found again by its value, so every copy of the kernel must round alike. This keeps each
/// product from being fused in some and not in others. Gives whether it was needed.
pub fn pin_products(kernel: &mut Function) -> bool {
    let is_needed =
        kernel.body.any(&mut |inst| is_extremum(inst) && kernel.types[inst.operands[0]].scalar().is_float());
    if is_needed {
        PinProducts.run(kernel);
    }
    is_needed
}

struct PinProducts;

impl Rewrite for PinProducts {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if inst.op == Op::Scalar(ScalarOp::Mul) && b.ty(inst.results[0]).scalar().is_float() {
            inst.op = Op::Scalar(ScalarOp::MulAdd);
            inst.operands.push(b.constant(Const::float(b.ty(inst.results[0]).scalar(), -0.0)));
        }
        self.keep(b, inst);
    }
}

/// Turns `stop_grad` into a `surrogate` of each value that it applies to.
struct StopGrads {
    roots: Roots,
    stopped: FxHashSet<Root>,
}

impl Rewrite for StopGrads {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::StopGrad => {}
            Op::Load
                if self.stopped.contains(&self.roots.accessed(&inst)) && b.ty(inst.results[0]).scalar().is_float() =>
            {
                for (loaded, &result) in b.load(inst.operands[0], inst.results.len()).into_iter().zip(&inst.results) {
                    let zero = b.number(b.ty(loaded), 0);
                    let detached = b.value(Op::Surrogate, &[loaded, zero], b.ty(loaded));
                    b.replace(result, detached);
                }
            }
            _ => self.keep(b, inst),
        }
    }

    fn region(&mut self, b: &mut Builder, region: Region) -> Region {
        let outer = self.stopped.clone();
        let stops = region.insts.iter().filter(|inst| inst.op == Op::StopGrad);
        self.stopped.extend(stops.map(|stop| self.roots.accessed(stop)));
        b.reopen(Region { params: region.params.clone(), ..Region::default() });
        let yields = self.splice(b, region);
        self.stopped = outer;
        b.close(&yields)
    }
}

/// Removes what means something only to autodiff.
pub fn strip(function: &mut Function) {
    if function.body.any(&mut |inst| matches!(inst.op, Op::Surrogate | Op::StopGrad)) {
        Strip.run(function);
    }
}

struct Strip;

impl Rewrite for Strip {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::StopGrad => {}
            Op::Surrogate => b.replace(inst.results[0], inst.operands[0]),
            _ => self.keep(b, inst),
        }
    }
}
