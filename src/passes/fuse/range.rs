//! The bounds of a task's loop in its host's terms, so that those of two tasks can be compared.

use super::arrays::Arrays;
use super::summary::Launch;
use crate::analysis::{Definer, Definitions};
use crate::ir::{Builder, Op, Type, Value, Values};

/// Bounds share their terms, so a tree of them could otherwise be exponentially large.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, PartialEq)]
pub enum Bound {
    Host(Value),
    /// A pure op, or a load of what no loop of the group changes.
    Op(Op, Type, Vec<Bound>),
}

impl Bound {
    /// The start and the end of each axis, unless one is too intricate.
    pub fn all(launch: &Launch, arrays: &Arrays) -> Option<Vec<Self>> {
        let (bounds, definitions) = (&launch.parallel()?.operands, Definitions::of(launch.task));
        bounds.iter().map(|&bound| Self::in_task(launch, &definitions, arrays, bound, MAX_DEPTH)).collect()
    }

    fn in_task(launch: &Launch, definitions: &Definitions, arrays: &Arrays, value: Value, depth: u32) -> Option<Self> {
        let Some(inst) = definitions.inst(value) else {
            return Some(Self::in_host(arrays, launch.argument(value)?, depth));
        };
        if let Op::Extent(axis) = inst.op
            && let Some((Op::View, [_, extents @ ..])) =
                arrays.definitions.definition(launch.argument(inst.operands[0])?)
        {
            return Some(Self::in_host(arrays, extents[usize::from(axis)], depth));
        }
        let operands =
            inst.operands.iter().map(|&it| Self::in_task(launch, definitions, arrays, it, depth.checked_sub(1)?));
        Some(Self::Op(inst.op, launch.task.types[value], operands.collect::<Option<_>>()?))
    }

    fn in_host(arrays: &Arrays, value: Value, depth: u32) -> Self {
        let ty = arrays.host.types[value];
        match arrays.definitions.definition(value) {
            Some((op, operands)) if op.is_pure() && ty.is_number() && depth > 0 => {
                Self::Op(op, ty, operands.iter().map(|&operand| Self::in_host(arrays, operand, depth - 1)).collect())
            }
            _ => Self::Host(value),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Op(Op::Const(_), ..))
    }

    /// Whether the host would compute it as a device does.
    pub fn suits_host(&self) -> bool {
        match self {
            Self::Host(_) => true,
            Self::Op(op, ty, operands) => {
                op.is_pure() && ty.is_number() && !ty.scalar().is_float() && operands.iter().all(Self::suits_host)
            }
        }
    }

    pub fn emit(&self, b: &mut Builder) -> Value {
        match self {
            Self::Host(value) => *value,
            Self::Op(op, ty, operands) => {
                let operands: Values = operands.iter().map(|operand| operand.emit(b)).collect();
                b.value(*op, &operands, *ty)
            }
        }
    }
}
