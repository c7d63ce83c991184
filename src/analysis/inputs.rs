//! What a task needs from outside: the layout of its argument block, which is the same on every target.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::may_have_slabs;
use crate::ir::{FieldId, Function, Op, Value};

/// One slot of an argument block. A parameter is named by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    Number(usize),
    Address(usize),
    Extent(usize, u8),
    Field(FieldId),
}

/// Only what `task` uses, in a fixed order.
pub fn inputs(task: &Function) -> Vec<Input> {
    let positions: FxHashMap<Value, usize> = task.body.params.iter().copied().zip(0..).collect();
    let mut inputs = BTreeSet::new();
    for inst in &task.body.insts {
        inst.walk_uses(&mut |value| {
            inputs.extend(
                positions.get(&value).filter(|_| task.types[value].is_number()).map(|&param| Input::Number(param)),
            );
        });
    }
    // A CPU copies slabs only after it has seen that they are in bounds, and overlap nothing.
    let first_axis = u8::from(!may_have_slabs(task));
    task.body.walk(&mut |inst| {
        if let Op::Field(field) = inst.op {
            inputs.insert(Input::Field(field));
        }
        for &operand in &inst.operands {
            let (Some(&param), Some(buffer)) = (positions.get(&operand), task.types[operand].as_buffer()) else {
                continue;
            };
            let axes = match inst.op {
                Op::Extent(axis) => axis..axis + 1,
                // The length of the first axis plays no part in an address.
                Op::Element => first_axis..buffer.rank,
                _ => 0..buffer.rank,
            };
            inputs.extend(axes.map(|axis| Input::Extent(param, axis)));
            if !matches!(inst.op, Op::Extent(_)) {
                inputs.insert(Input::Address(param));
            }
        }
    });
    inputs.into_iter().collect()
}
