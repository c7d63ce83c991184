//! What the loader does when an entry is called: a small program, run on the host.
//!
//! Invariant: a plan holds every number and address as a [`Slot`], and its effect is as if each launch and access
//! started only after those before it had finished.

use serde::{Deserialize, Serialize};

use crate::abi::Slot;
use crate::{Operation, Scalar};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The size of this call's scratch memory, which carries values between tasks. It is on the device, is aligned to
    /// 8 bytes, and starts with unspecified contents.
    pub scratch_bytes: u32,
    /// How many registers it has. They start as zeros.
    pub registers: u32,
    pub steps: Vec<Step>,
    /// Each scalar of the entry's results, once the steps have run out.
    pub results: Vec<Operand>,
}

/// `to` is the register that takes a step's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Runs `Index::tasks[task]`, on an argument block with one slot for each of `args`.
    Launch {
        task: u32,
        args: Vec<Operand>,
        /// Without one, it may touch anything.
        footprint: Option<Footprint>,
    },
    /// An operation with one operand ignores the second.
    Compute {
        operation: Operation,
        scalar: Scalar,
        args: [Operand; 2],
        to: u32,
    },
    Convert {
        value: Operand,
        from: Scalar,
        into: Scalar,
        to: u32,
    },
    Move {
        value: Operand,
        to: u32,
    },
    /// Goes on at `steps[target]` if `unless` is zero.
    Jump {
        unless: Operand,
        target: u32,
    },
    /// Reads the device's memory.
    Load {
        address: Operand,
        scalar: Scalar,
        to: u32,
    },
    Store {
        address: Operand,
        scalar: Scalar,
        value: Operand,
    },
    /// Gives the address of device memory that is all zeros, and that lasts while any register points into it.
    Allocate {
        bytes: Operand,
        to: u32,
    },
    /// Says `Index::log.messages[message]`, which may end the call.
    Say {
        message: u32,
        args: Vec<Operand>,
    },
    /// Says what tasks have written to the log, which may end the call, and empties it.
    Drain,
    Push {
        stack: Stack,
        values: Vec<Operand>,
    },
    /// Takes as many values as there are registers, and gives them in the order in which they were pushed.
    Pop {
        stack: Stack,
        to: Vec<u32>,
    },
    /// Fills `Index::fields[field]` with zeros.
    Zero {
        field: u32,
    },
    /// Gives whether the two spans of each pair, which are positions in `spans`, share no memory.
    Apart {
        spans: Vec<Span>,
        pairs: Vec<[u32; 2]>,
        to: u32,
    },
    /// Starts a loop that a device can run by itself. Up to its [`Step::While`], the steps touch memory only by
    /// launches, and make the same ones each time round.
    Do,
    /// Goes back to `steps[target]`, which follows its [`Step::Do`], unless the `u1` at the address `flag` is false.
    While {
        flag: Operand,
        target: u32,
    },
    /// Gives the position of the implementation of `Index::dispatchers[dispatcher]` to run. `compatible` has a bit for
    /// each that may be, and is not zero.
    Pick {
        dispatcher: u32,
        geometry: Operand,
        compatible: Operand,
        to: u32,
    },
    /// Ends the implementation that the latest open [`Step::Pick`] chose.
    Picked,
}

/// All the memory that a launch may touch. Two launches may run at once unless one writes what the other touches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub read: Vec<Span>,
    /// These may be read too.
    pub written: Vec<Span>,
    /// Those of `written` that it only adds to. A CPU may give each thread a copy of them, and add those up afterwards.
    pub summed: Vec<Sum>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum {
    /// Its position in [`Footprint::written`].
    pub span: u32,
    /// Where the argument block has its address.
    pub slot: u32,
    /// It has 32 or 64 bits.
    pub scalar: Scalar,
    /// About how many of its scalars one iteration updates.
    pub updates: u32,
}

/// The memory of one array.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub address: Operand,
    /// Its size in bytes is their product.
    pub factors: Vec<Operand>,
}

/// What a tape keeps, on the host. Each starts empty, and grows as needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stack {
    /// The arguments of launches. Memory from [`Step::Allocate`] lasts at least until this is empty again.
    Calls,
    /// Hashes of the values that their adjoints need.
    Digests,
}

/// Where a slot comes from. `param` indexes the entry's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operand {
    /// One scalar of a by-value argument.
    Value {
        param: u32,
        component: u32,
    },
    /// The address of an array argument.
    Address {
        param: u32,
    },
    /// The extent of one axis of an array argument, as an `i32`.
    Extent {
        param: u32,
        axis: u8,
    },
    /// The address of `Index::fields[field]`.
    Field {
        field: u32,
    },
    /// An address in scratch memory.
    Scratch {
        offset: u32,
    },
    Constant(Slot),
    Register(u32),
    /// The value that `Index::formulas[formula]` was given at load.
    Formula {
        formula: u32,
    },
}

impl Plan {
    /// The tasks that it may launch, some perhaps more than once.
    pub fn tasks(&self) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Launch { task, .. } = step { Some(*task as usize) } else { None })
    }

    /// Every operand that its steps read, but for those of spans.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.steps.iter().flat_map(|step| {
            let (list, others): (&[Operand], _) = match *step {
                Step::Launch { ref args, .. } | Step::Say { ref args, .. } => (args, [None, None]),
                Step::Compute { ref args, .. } => (args, [None, None]),
                Step::Push { ref values, .. } => (values, [None, None]),
                Step::Convert { value: one, .. }
                | Step::Move { value: one, .. }
                | Step::Jump { unless: one, .. }
                | Step::Load { address: one, .. }
                | Step::Allocate { bytes: one, .. }
                | Step::While { flag: one, .. } => (&[], [Some(one), None]),
                Step::Store { address: one, value: other, .. }
                | Step::Pick { geometry: one, compatible: other, .. } => (&[], [Some(one), Some(other)]),
                Step::Drain | Step::Pop { .. } | Step::Zero { .. } => (&[], [None, None]),
                Step::Apart { .. } | Step::Do | Step::Picked => (&[], [None, None]),
            };
            list.iter().copied().chain(others.into_iter().flatten())
        })
    }

    /// Those of its spans, which only tell where memory is.
    pub(crate) fn span_operands(&self) -> impl Iterator<Item = Operand> {
        let spans = self.steps.iter().flat_map(|step| match step {
            Step::Launch { footprint: Some(Footprint { read, written, .. }), .. } => read.iter().chain(&written[..]),
            Step::Apart { spans, .. } => spans.iter().chain(&[][..]),
            _ => [].iter().chain(&[][..]),
        });
        spans.flat_map(|span| span.factors.iter().copied().chain([span.address]))
    }
}
