//! What a debugger is told at an [`Op::Stop`].

use serde::{Deserialize, Serialize};

use super::{Function, Op, Region, Scalar};

/// A place in the source, in one inlined call.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stop {
    pub origin: Origin,
    pub line: u32,
    /// In the order of the op's operands.
    pub variables: Vec<Variable>,
    /// The earlier stop whose statement makes the call.
    pub caller: Option<u32>,
}

/// A kernel or a func of the source.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub name: String,
    pub path: String,
    pub line: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub scalar: Scalar,
    /// The axes of a vector or a matrix.
    pub shape: Vec<u32>,
    /// Whether it is an array of those, which is shown as a pointer to the first.
    pub is_array: bool,
}

impl Variable {
    pub fn operands(&self) -> u32 {
        if self.is_array { 1 } else { self.shape.iter().product() }
    }
}

impl Op {
    pub fn is_stop(self) -> bool {
        matches!(self, Self::Stop(_))
    }
}

impl Region {
    pub fn has_stops(&self) -> bool {
        self.any(&mut |inst| inst.op.is_stop())
    }
}

impl Function {
    pub fn remove_stops(&mut self) {
        let remove = |region: &mut Region| region.insts.retain(|inst| !inst.op.is_stop());
        remove(&mut self.body);
        self.body.walk_mut(&mut |inst| inst.regions.iter_mut().for_each(remove));
    }
}
