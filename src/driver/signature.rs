//! Relates an entry's signature to its function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use qdc_bundle::{ParamKind, Signature};

use crate::analysis::{Root, Roots};
use crate::ir::{FuncId, Function, FunctionKind, Module, Op, Value};

/// For each parameter of the function: the entry's parameter that it belongs to, and its place in that.
pub fn origins(signature: &Signature) -> impl Iterator<Item = (u32, u32)> {
    signature.params.iter().zip(0..).flat_map(|(param, position)| {
        let values = if param.kind == ParamKind::Value { param.element.width() as u32 } else { 1 };
        (0..values).map(move |component| (position, component))
    })
}

/// `module` is as the front end made it, so that what a caller must pass does not depend on how well we optimise.
pub fn mark_written(mut signature: Signature, module: &Module, entry: FuncId) -> Signature {
    let function = &module.functions[entry];
    let written = written_params(module, function);
    for ((param, _), value) in origins(&signature).collect::<Vec<_>>().into_iter().zip(&function.body.params) {
        if let ParamKind::Array { written: is_written, .. } = &mut signature.params[param as usize].kind {
            *is_written = written.contains(value);
        }
    }
    signature
}

fn written_params(module: &Module, function: &Function) -> BTreeSet<Value> {
    let roots = Roots::of(function);
    let mut written = BTreeSet::new();
    function.body.walk(&mut |inst| match inst.op {
        Op::Call(callee) => {
            let callee = &module.functions[callee];
            let by_callee = written_params(module, callee);
            let pairs = callee.body.params.iter().zip(&inst.operands).filter(|(param, _)| by_callee.contains(param));
            written.extend(pairs.filter_map(|(_, &operand)| roots.get(operand)));
        }
        _ if inst.regions.is_empty() => written.extend(roots.written(inst)),
        _ => {}
    });
    let sources = sources(function);
    let buffers =
        written.into_iter().filter_map(|root| if let Root::Param(buffer) = root { Some(buffer) } else { None });
    buffers.flat_map(|buffer| sources[buffer].iter().copied().chain([buffer])).collect()
}

/// The array parameters that each address and each view of a routine may have come from.
fn sources(function: &Function) -> SecondaryMap<Value, BTreeSet<Value>> {
    let (mut sources, mut flows) = (SecondaryMap::<Value, BTreeSet<Value>>::new(), Vec::new());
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
            _ => {}
        }
        for region in &inst.regions {
            flows.extend(aligned(&region.yields, &inst.results));
            flows.extend([&region.yields, &inst.operands].into_iter().flat_map(|from| aligned(from, &region.params)));
        }
    });
    let mut has_grown = function.kind == FunctionKind::Routine;
    while std::mem::take(&mut has_grown) {
        for &(from, to) in &flows {
            sources[from].clone().into_iter().for_each(|source| has_grown |= sources[to].insert(source));
        }
    }
    sources
}
