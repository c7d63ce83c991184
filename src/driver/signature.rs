//! Relates an entry's signature to its function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use itertools::{Itertools, iproduct};
use qdc_bundle::{ParamKind, Signature, Stack};

use crate::analysis::{Root, Roots};
use crate::frontend::Entry;
use crate::ir::{Derivative, FuncId, Function, FunctionKind, Module, Op, Shadow, Shadows, Value};

/// For each parameter of the function: the entry's parameter that it belongs to, and its place in that.
pub fn origins(signature: &Signature) -> impl Iterator<Item = (u32, u32)> {
    signature.params.iter().zip(0..).flat_map(|(param, position)| {
        let values = if param.kind == ParamKind::Value { param.element.width() as u32 } else { 1 };
        (0..values).map(move |component| (position, component))
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Write,
    Any,
}

/// Whether the entry may access each of its parameters' memory in this way. `module` is as the front end made it, so
/// that what a caller must pass does not depend on how well we optimise.
pub fn params_with(access: Access, module: &Module, shadows: &Shadows, entry: &Entry) -> Vec<bool> {
    let (accessed, params) =
        (accessed(access, module, shadows, entry.function), &module.functions[entry.function].body.params);
    let mut all = vec![false; entry.signature.params.len()];
    origins(&entry.signature)
        .zip(params)
        .for_each(|((param, _), value)| all[param as usize] = accessed.contains(value));
    all
}

pub fn mark_written(signature: &mut Signature, written: &[bool]) {
    for (param, &is_written) in signature.params.iter_mut().zip(written) {
        if let ParamKind::Array { written, .. } = &mut param.kind {
            *written = is_written;
        }
    }
}

fn accessed(access: Access, module: &Module, shadows: &Shadows, function: FuncId) -> BTreeSet<Value> {
    let function = &module.functions[function];
    let (roots, mut found) = (Roots::of(function), BTreeSet::new());
    function.body.walk(&mut |inst| match inst.op {
        Op::Call(callee) | Op::Derive(_, callee) => {
            let by_callee = match inst.op {
                Op::Derive(Derivative::Adjoint { .. }, _) => {
                    shadows.of_params(callee, Shadow::Grad).iter().map(|it| it.1).collect()
                }
                _ => accessed(access, module, shadows, callee),
            };
            let pairs = module.functions[callee].body.params.iter().zip(&inst.operands);
            found.extend(
                pairs.filter(|(param, _)| by_callee.contains(param)).filter_map(|(_, &operand)| roots.get(operand)),
            );
        }
        Op::Load if access == Access::Any => _ = found.insert(roots.accessed(inst)),
        _ if inst.regions.is_empty() => found.extend(roots.written(inst)),
        _ => {}
    });
    let sources = sources(function);
    let buffers = found.into_iter().filter_map(|root| if let Root::Param(buffer) = root { Some(buffer) } else { None });
    buffers.flat_map(|buffer| sources[buffer].iter().copied().chain([buffer])).collect()
}

/// The array parameters that each address and each view of a routine may have come from.
fn sources(function: &Function) -> SecondaryMap<Value, BTreeSet<Value>> {
    let (mut sources, mut flows) = (SecondaryMap::<Value, BTreeSet<Value>>::new(), Vec::new());
    let (mut pushes, mut pops) = (Vec::new(), Vec::new());
    function.body.walk(&mut |inst| {
        let aligned =
            |from: &[Value], to: &[Value]| from.iter().rev().copied().zip(to.iter().rev().copied()).collect_vec();
        match inst.op {
            Op::Base if function.body.params.contains(&inst.operands[0]) => {
                sources[inst.results[0]].insert(inst.operands[0]);
            }
            // The front end puts an address ahead of what it adds to one.
            Op::Base | Op::View | Op::Scalar(_) => flows.push((inst.operands[0], inst.results[0])),
            Op::Select => flows.extend(inst.operands[1..].iter().map(|&chosen| (chosen, inst.results[0]))),
            Op::Push(Stack::Calls) if inst.operands.len() > 1 => pushes.push(&inst.operands[..inst.operands.len() - 1]),
            Op::Pop(Stack::Calls) => pops.push(&inst.results[..]),
            _ => {}
        }
        for region in &inst.regions {
            flows.extend(aligned(&region.yields, &inst.results));
            flows.extend([&region.yields, &inst.operands].into_iter().flat_map(|from| aligned(from, &region.params)));
        }
    });
    // A tape pops the arguments of a launch together, after the number that it pushed last.
    for (pushed, popped) in iproduct!(pushes, &pops).filter(|(pushed, popped)| pushed.len() == popped.len()) {
        flows.extend(pushed.iter().copied().zip(popped.iter().copied()));
    }
    let mut has_grown = function.kind == FunctionKind::Routine;
    while std::mem::take(&mut has_grown) {
        for &(from, to) in &flows {
            sources[from].clone().into_iter().for_each(|source| has_grown |= sources[to].insert(source));
        }
    }
    sources
}
