//! What instructions do. Each entry gives its operands, then its results.

use qdc_bundle::{Operation, Stack};
use serde::{Deserialize, Serialize};

use super::{Block, Const, Derivative, FieldId, FuncId, Scalar, ScalarOp, Scope, Shadow, TileOp, Unrolling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// `-> number`
    Const(Const),
    /// `-> number`: what the program's formula of this number gives when the bundle is loaded.
    Formula(u32),
    /// `operands.. -> number`
    Scalar(ScalarOp),
    /// `condition, if_true, if_false -> number`
    Select,
    /// `number -> number`. Integers wrap. A float is truncated to an integer, which is unspecified if it fits
    /// neither that type nor, for a narrower one, `i32`. A cast to `u1` compares with zero.
    Cast,
    /// `number -> number` of the same width.
    Bitcast,

    /// `-> buffer`
    Field(FieldId),
    /// `-> buffer` of rank 0, with unspecified contents, which lives to the end of the region.
    Local,
    /// `buffer -> index`: the length of one axis.
    Extent(u8),
    /// `buffer, buffer -> u1`: whether they share no memory. The host may ask that of several pairs at once.
    Disjoint,
    /// `buffer, one index for each axis.., component -> pointer`. It may be out of bounds until it is accessed.
    Element,
    /// `pointer -> numbers..`: consecutive components of one element.
    ///
    /// With lanes in the results, a pointer with lanes gathers. Through a pointer with none, the lanes take
    /// consecutive groups of components. Either way they may run on into later elements. The same holds for the other
    /// loads and stores.
    Load,
    /// `pointer, numbers..`: consecutive components of one element.
    Store,
    /// `pointer, numbers.. -> old values..`. Each component is updated atomically, on its own. Only on a CPU does it
    /// order other accesses.
    Atomic(ScalarOp),
    /// `pointer, numbers.. -> old values..`: an atomic store.
    Exchange,
    /// `pointer, expected, new -> old value`: an atomic store if the bits are those expected.
    CompareExchange,
    /// `pointer -> number`, with relaxed order.
    AtomicLoad,
    /// Other threads see the accesses ahead of it before those after it.
    Fence(Scope),
    /// `pointer, number`: an [`Op::Atomic`] that may be put off until the end of the parallel loop around it, and be
    /// regrouped with others. The pointer is defined outside that loop.
    Accumulate(ScalarOp),

    /// `condition -> numbers..`: runs the first region or else the second, and gives what it yields.
    If,
    /// `start, end, initial values.. -> final values..`. The region takes the counter, of any integer type, and the
    /// carried values; it yields the next carried values.
    For,
    /// `initial values.. -> final values..`. The region runs at least once. It takes the carried values, and yields
    /// whether to go round again, then the next carried values.
    Loop,
    /// `start, end` for each axis. The region takes one index for each axis. Iterations run in any order, or at once.
    ///
    /// It is a [statement](super::Function::statements) of its kernel. A `loop` around one is a *device loop*.
    Parallel,
    /// `arguments.. -> results..`. Only a routine calls kernels. No func reaches itself.
    Call(FuncId),
    /// `arguments..`: runs a task to completion.
    Launch(FuncId),

    /// `-> i64, index, index, index`: makes the parallel loop whose body holds it cooperate, and gives the thread's
    /// [`Position`](super::Position). At the top of a task it gives nothing, and states the blocks of its grid.
    Cooperate(Block),
    /// `-> buffer` of rank 0, with unspecified contents, which the threads of a block share.
    Shared,
    /// Waits for every thread of the block, and then sees what they have stored.
    Barrier,
    /// `number, index, lanes -> number`: the operand of the lane at that index, modulo the width, in this one's *group*
    /// of that many aligned lanes. It is unspecified if that lane does not exist.
    ///
    /// All the lanes of a group reach an op of theirs together. Its last operand is how many the subgroup has.
    Shuffle(u8),
    /// `u1, lanes -> u64` with one bit for each lane of the subgroup. Those outside the group are unspecified.
    Vote(u8),
    /// `lanes`: a barrier for one group.
    SyncLanes(u8),
    Tile(TileOp),

    /// `buffer -> i64`: its address in bytes, which lets a routine keep an array in variables.
    Base,
    /// `i64, one extent for each axis.. -> buffer` at that address, which lies within an array.
    View,
    /// `i64 -> i64`: the address of that many new bytes, all zero.
    Temporary,
    /// `f64, f64 -> f64`: a function of Python's `math` that only a routine has.
    Host(Operation),
    /// `numbers..`: prints the message of this number in the program's log, or ends the call if that is a failure.
    Say(u32),
    /// `numbers..`: puts them on one of the call's stacks.
    Push(Stack),
    /// `-> numbers..`: takes them off it again, in the same order.
    Pop(Stack),
    /// Fills a field with zeros.
    Zero(FieldId),
    /// `geometry, compatible -> index`, both `u64`: an implementation of the dispatcher of this number, whose bit is set.
    Pick(u32),
    /// Ends the implementation that the latest open `pick` chose.
    Picked,

    /// `float, float -> float`: the first, but with the derivative of the second.
    Surrogate,
    /// `buffer`: no load from it in this region, at any depth, has a derivative.
    StopGrad,
    /// `arguments.. -> results..`: a routine's call of what autodiff makes of a kernel.
    Derive(Derivative, FuncId),
    /// Fills every shadow of this kind with zeros, but for those of ndarrays.
    Clear(Shadow),

    /// `number`: does nothing, but a CPU's instruction scheduler moves no op past it.
    Pin,
    /// `number or pointer -> lanes`, all alike.
    Splat,
    /// `-> lanes` of integers that count from zero.
    LaneIds,
    /// `lanes, index -> number or pointer`
    Extract,
    /// `lanes, index, number -> lanes`
    Insert,
    /// `lanes, indices -> lanes`: for each index, the lane that it names.
    Permute,
    /// `lanes, mask -> lanes`: those that are on, in order. The rest are unspecified.
    Compress,
    /// `mask -> u64` with one bit for each lane.
    Ballot,
    /// `lanes -> number`, combined in any order.
    Reduce(ScalarOp),
    /// `pointer, mask -> lanes..`. A lane that is off reads nothing, and its results are unspecified.
    MaskedLoad,
    /// `pointer, mask, lanes..`. A lane that is off writes nothing. Where lanes collide, the last one wins.
    MaskedStore,

    /// `-> index`: where the thread is in a GPU's grid.
    Grid(Query),
    /// `u32, index -> u32`: the operand of the thread whose lane differs from this one's in the bits of the index.
    /// Every thread of the subgroup takes part.
    ShuffleXor,
    /// `u64 -> pointer` into a device's memory.
    Address,

    /// `numbers or pointers..`: does nothing, but a debugger can stop here. They are the variables of the module's
    /// [`Stop`](super::Stop) of this number. It stays where it is, yet touches no memory.
    Stop(u32),
}

/// A grid has one dimension, and is made of equal blocks, each of equal subgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    /// The thread's position in its block.
    Thread,
    Threads,
    /// The block's position in the grid.
    Block,
    Blocks,
    /// The thread's position in its subgroup.
    Lane,
    Lanes,
    /// The subgroup's position in its block.
    Subgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The results depend on the operands alone, and it cannot fail: it may be moved, merged or dropped.
    Pure,
    /// It gives new memory each time.
    Allocates,
    /// It reads through its first operand.
    Reads,
    /// It writes, and may read, through its first operand.
    Writes,
    /// It does what its regions do.
    Nested,
    /// It may read and write any memory but the locals that are not among its operands.
    Opaque,
}

impl Op {
    /// The ops that their name alone identifies.
    const PLAIN: &[(Self, &str)] = &[
        (Self::Select, "select"),
        (Self::Cast, "cast"),
        (Self::Bitcast, "bitcast"),
        (Self::Local, "local"),
        (Self::Disjoint, "disjoint"),
        (Self::Element, "element"),
        (Self::Load, "load"),
        (Self::Store, "store"),
        (Self::Exchange, "exchange"),
        (Self::CompareExchange, "compare_exchange"),
        (Self::Fence(Scope::Block), "block_fence"),
        (Self::Fence(Scope::Grid), "grid_fence"),
        (Self::If, "if"),
        (Self::For, "for"),
        (Self::Loop, "loop"),
        (Self::Parallel, "parallel"),
        (Self::Tile(TileOp::FromRows), "tile"),
        (Self::Tile(TileOp::SubOuter), "sub_outer"),
        (Self::Tile(TileOp::Cholesky(Unrolling::Whole)), "cholesky"),
        (Self::Tile(TileOp::Cholesky(Unrolling::None)), "cholesky_in_loops"),
        (Self::Tile(TileOp::Solve(Unrolling::Whole)), "solve"),
        (Self::Tile(TileOp::Solve(Unrolling::None)), "solve_in_loops"),
        (Self::Base, "base"),
        (Self::View, "view"),
        (Self::Temporary, "temporary"),
        (Self::Push(Stack::Calls), "push_call"),
        (Self::Push(Stack::Digests), "push_digest"),
        (Self::Pop(Stack::Calls), "pop_call"),
        (Self::Pop(Stack::Digests), "pop_digest"),
        (Self::Picked, "picked"),
        (Self::Surrogate, "surrogate"),
        (Self::StopGrad, "stop_grad"),
        (Self::Clear(Shadow::Grad), "clear_grads"),
        (Self::Clear(Shadow::Dual), "clear_duals"),
        (Self::Splat, "splat"),
        (Self::LaneIds, "lane_ids"),
        (Self::Extract, "extract"),
        (Self::Insert, "insert"),
        (Self::Permute, "permute"),
        (Self::Compress, "compress"),
        (Self::Ballot, "ballot"),
        (Self::Pin, "pin"),
        (Self::MaskedLoad, "masked_load"),
        (Self::MaskedStore, "masked_store"),
        (Self::Grid(Query::Thread), "thread"),
        (Self::Grid(Query::Threads), "threads"),
        (Self::Grid(Query::Block), "block"),
        (Self::Grid(Query::Blocks), "blocks"),
        (Self::Grid(Query::Lane), "lane"),
        (Self::Grid(Query::Lanes), "lanes"),
        (Self::Grid(Query::Subgroup), "subgroup"),
        (Self::Shared, "shared"),
        (Self::Barrier, "barrier"),
        (Self::ShuffleXor, "shuffle_xor"),
        (Self::Address, "address"),
        (Self::AtomicLoad, "atomic_load"),
    ];

    /// The first word of the op in the text form.
    pub fn name(self) -> &'static str {
        match self {
            Self::Const(_) => "const",
            Self::Formula(_) => "formula",
            Self::Scalar(op) => op.name(),
            Self::Field(_) => "field",
            Self::Extent(_) => "extent",
            Self::Atomic(_) => "atomic",
            Self::Accumulate(_) => "accumulate",
            Self::Reduce(_) => "reduce",
            Self::Call(_) => "call",
            Self::Launch(_) => "launch",
            Self::Cooperate(_) => "cooperate",
            Self::Shuffle(_) => "shuffle",
            Self::Vote(_) => "vote",
            Self::SyncLanes(_) => "sync_lanes",
            Self::Tile(TileOp::Entry(_)) => "entry",
            Self::Host(_) => "host",
            Self::Say(_) => "say",
            Self::Stop(_) => "stop",
            Self::Zero(_) => "zero",
            Self::Pick(_) => "pick",
            Self::Derive(derivative, _) => derivative.name(),
            plain => Self::PLAIN.iter().find(|(op, _)| *op == plain).expect("every other op is plain").1,
        }
    }

    /// The op that `name` identifies with no further word.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let plain = Self::PLAIN.iter().find(|(_, plain)| *plain == name).map(|&(op, _)| op);
        plain.or_else(|| ScalarOp::from_name(name).map(Self::Scalar))
    }

    pub fn effect(self) -> Effect {
        match self {
            Self::Const(_) | Self::Scalar(_) | Self::Select | Self::Cast | Self::Bitcast => Effect::Pure,
            Self::Formula(_) | Self::Field(_) | Self::Extent(_) | Self::Disjoint | Self::Element => Effect::Pure,
            Self::Splat | Self::LaneIds | Self::Extract | Self::Insert | Self::Permute => Effect::Pure,
            Self::Compress | Self::Ballot | Self::Reduce(_) => Effect::Pure,
            Self::Grid(_) | Self::Address | Self::Base | Self::View | Self::Host(_) | Self::Surrogate => Effect::Pure,
            Self::Tile(op) if op.is_collective() => Effect::Opaque,
            Self::Tile(_) => Effect::Pure,
            Self::Local | Self::Shared | Self::Temporary => Effect::Allocates,
            Self::Load | Self::MaskedLoad | Self::StopGrad => Effect::Reads,
            // An atomic load counts as a write so that it is neither moved nor merged.
            Self::Store | Self::MaskedStore | Self::AtomicLoad => Effect::Writes,
            Self::Atomic(_) | Self::Exchange | Self::CompareExchange | Self::Accumulate(_) => Effect::Writes,
            Self::If | Self::For | Self::Loop | Self::Parallel => Effect::Nested,
            Self::Call(_) | Self::Launch(_) | Self::Say(_) | Self::Barrier | Self::ShuffleXor => Effect::Opaque,
            Self::Push(_) | Self::Pop(_) | Self::Zero(_) | Self::Derive(..) | Self::Clear(_) => Effect::Opaque,
            Self::Pick(_) | Self::Picked | Self::Pin | Self::Stop(_) => Effect::Opaque,
            Self::Cooperate(_) | Self::Shuffle(_) | Self::Vote(_) | Self::SyncLanes(_) | Self::Fence(_) => {
                Effect::Opaque
            }
        }
    }

    pub fn is_pure(self) -> bool {
        self.effect() == Effect::Pure
    }

    /// Whether it accesses memory in a way that other iterations may safely race with.
    pub fn is_atomic(self) -> bool {
        matches!(
            self,
            Self::Atomic(_) | Self::Exchange | Self::CompareExchange | Self::Accumulate(_) | Self::AtomicLoad
        )
    }

    /// Whether only a routine may hold it.
    pub fn needs_host(self) -> bool {
        matches!(self, Self::Base | Self::View | Self::Temporary | Self::Host(_) | Self::Say(_))
            || matches!(self, Self::Push(_) | Self::Pop(_) | Self::Zero(_) | Self::Derive(..) | Self::Clear(_))
            || matches!(self, Self::Pick(_) | Self::Picked)
    }

    /// Whether its region may run more than once.
    pub fn is_loop(self) -> bool {
        matches!(self, Self::For | Self::Loop | Self::Parallel)
    }

    /// The result of an op that works on numbers lane by lane, or `None` for any other op.
    pub fn evaluate(self, operands: &[Const], result: Scalar) -> Option<Const> {
        match self {
            Self::Const(constant) => Some(constant),
            Self::Scalar(op) => Some(op.evaluate(operands)),
            Self::Select => Some(operands[if operands[0].is_true() { 1 } else { 2 }]),
            Self::Surrogate => Some(operands[0]),
            Self::Cast => Some(operands[0].cast(result)),
            Self::Bitcast => Some(Const::from_bits(result, operands[0].bits())),
            Self::Host(operation) => {
                Some(Const::from_bits(result, operation.evaluate(result, [operands[0].bits(), operands[1].bits()])))
            }
            _ => None,
        }
    }
}
