//! Lets a kernel name a field itself where every call passes it that one.
//!
//! An array argument has unknown extents and may overlap any other. A field has neither trouble, so addresses fold and
//! loads move past the stores to other arrays.
//!
//! Invariant: a kernel that the host can call keeps its parameters.

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::{Definer, Definitions};
use crate::ir::{FieldId, FuncId, Inst, Module, Op, Values};

/// For each parameter of a kernel, the field that it always is.
type Bindings = Vec<Option<FieldId>>;

pub fn run(module: &mut Module, cx: &mut Context) {
    let mut bindings = bindings(module);
    bindings.retain(|&kernel, fields| {
        let is_internal = cx.boundary.entries.as_ref().is_some_and(|it| !it.contains(&module.functions[kernel].name));
        is_internal && fields.iter().any(Option::is_some)
    });
    for (id, function) in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(kernel) = inst.op
                && let Some(fields) = bindings.get(&kernel)
            {
                inst.operands = unbound(&inst.operands, fields);
            }
        });
        let Some(fields) = bindings.get(&id) else { continue };
        let define = |(&param, &field): (_, &Option<_>)| {
            let (op, results) = (Op::Field(field?), Values::from_slice(&[param]));
            Some(Inst { op, operands: Values::new(), results, regions: Vec::new(), loc: None })
        };
        function.body.insts.splice(..0, function.body.params.iter().zip(fields).filter_map(define));
        function.body.params = unbound(&function.body.params, fields);
    }
}

fn unbound(values: &Values, fields: &Bindings) -> Values {
    values.iter().zip(fields).filter_map(|(&value, field)| field.is_none().then_some(value)).collect()
}

fn bindings(module: &Module) -> FxHashMap<FuncId, Bindings> {
    let mut bindings = FxHashMap::<FuncId, Bindings>::default();
    for caller in module.functions.values() {
        let definitions = Definitions::of(caller);
        caller.body.walk(&mut |inst| {
            let Op::Call(kernel) = inst.op else { return };
            let passed = inst.operands.iter().map(|&operand| match definitions.definition(operand) {
                Some((Op::Field(field), _)) => Some(field),
                _ => None,
            });
            let so_far = bindings.entry(kernel).or_insert_with(|| passed.clone().collect());
            so_far.iter_mut().zip(passed).for_each(|(so_far, passed)| *so_far = so_far.filter(|_| *so_far == passed));
        });
    }
    bindings
}
