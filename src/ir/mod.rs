//! A typed SSA IR with structured regions that yield values.
//!
//! A value is visible from its definition to the end of its region, nested regions included. Control leaves a region
//! only at its end: there is no `break`, `continue` or early `return`. Vectors and matrices are separate scalars in
//! registers, and consecutive *components* of an element in memory.
//!
//! [`Op`] says what each instruction means, [`verify`] lists the rules, and `Display` and [`parse`] are the text form.

mod block;
mod builder;
mod constant;
mod derivative;
mod op;
mod parse;
mod print;
mod rewrite;
mod scalar_op;
mod stop;
mod term;
mod tile;
mod types;
mod verify;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use block::{Block, Position, Scope};
pub use builder::Builder;
pub use constant::Const;
pub use derivative::{Derivative, Shadow, Shadows};
pub use op::{Effect, Op, Query};
pub use parse::{ParseError, parse};
pub use qdc_bundle::Scalar;
pub use rewrite::Rewrite;
pub use scalar_op::ScalarOp;
pub use stop::{Origin, Stop, Variable};
pub use term::Term;
pub use tile::{TileOp, Unrolling};
pub use types::{BufferType, Type};
pub use verify::{VerifyError, verify};

use crate::diagnostic::Span;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FuncId(u32);
entity_impl!(FuncId, "function");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldId(u32);
entity_impl!(FieldId, "field");

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Default)]
pub struct Module {
    pub fields: PrimaryMap<FieldId, Field>,
    pub functions: PrimaryMap<FuncId, Function>,
    pub locations: PrimaryMap<Loc, Location>,
    pub stops: Vec<Stop>,
    /// Whether its results must not depend on how iterations are scheduled.
    pub is_deterministic: bool,
}

/// An array that lives as long as its module.
#[derive(Clone, Serialize, Deserialize)]
pub struct Field {
    /// Unique among the fields, and free of white space.
    pub name: String,
    pub scalar: Scalar,
    /// The components in one element.
    pub width: u32,
    pub shape: Vec<Size>,
}

/// The length of an axis.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Size {
    Fixed(u32),
    /// What the program's formula of this number gives when the bundle is loaded. Written `$3`.
    Formula(u32),
}

impl Size {
    pub fn fixed(self) -> Option<u32> {
        if let Self::Fixed(length) = self { Some(length) } else { None }
    }
}

impl Field {
    /// Its shape, unless some of that is set at load.
    pub fn fixed_shape(&self) -> Option<Vec<u32>> {
        self.shape.iter().map(|size| size.fixed()).collect()
    }

    pub fn ty(&self) -> BufferType {
        BufferType { scalar: self.scalar, rank: self.shape.len() as u8, width: self.width }
    }
}

/// Where an instruction came from.
#[derive(Clone, Copy)]
pub struct Location {
    pub span: Span,
    /// The call that it was inlined into.
    pub caller: Option<Loc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionKind {
    /// Called by the host, and run there: it becomes a launch plan, and no back end sees it.
    Routine,
    /// Called by the host or by a routine.
    Kernel,
    /// Called by [`Op::Call`].
    Func,
    /// Started by [`Op::Launch`].
    Task,
}

impl FunctionKind {
    /// Whether it becomes a launch plan, once its tasks have been taken out of it.
    pub fn is_host(self) -> bool {
        matches!(self, Self::Routine | Self::Kernel)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    /// Unique among the functions, and free of white space.
    pub name: String,
    pub kind: FunctionKind,
    pub types: PrimaryMap<Value, Type>,
    /// Its parameters are the function's, and it yields the results.
    pub body: Region,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Region {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub yields: Values,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Inst {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
    pub regions: Vec<Region>,
    pub loc: Option<Loc>,
}

impl Module {
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }

    /// Whether `op` gives a number, or an array of a shape, that is set at load. A task takes such as arguments.
    pub fn is_set_at_load(&self, op: Op) -> bool {
        match op {
            Op::Field(field) => self.fields[field].fixed_shape().is_none(),
            op => matches!(op, Op::Formula(_)),
        }
    }

    /// The span of `loc`, then those of the calls that it was inlined through.
    pub fn spans(&self, loc: Option<Loc>) -> impl Iterator<Item = Span> {
        std::iter::successors(loc, |&loc| self.locations[loc].caller).map(|loc| self.locations[loc].span)
    }
}

impl Function {
    /// The loop of a task that is parallel, which ends with it.
    pub fn parallel_loop(&self) -> Option<&Inst> {
        self.body.insts.last().filter(|inst| inst.op == Op::Parallel)
    }

    /// The instructions at its top level, with those of each device loop in place of that loop.
    pub fn statements(&self) -> Vec<&Inst> {
        fn of(region: &Region) -> Vec<&Inst> {
            let each = region.insts.iter().map(|it| if it.is_device_loop() { of(&it.regions[0]) } else { vec![it] });
            each.flatten().collect()
        }
        of(&self.body)
    }
}

/// A region that only yields these values.
impl From<&[Value]> for Region {
    fn from(yields: &[Value]) -> Self {
        Self { yields: yields.into(), ..Self::default() }
    }
}

impl Region {
    /// Visits every instruction at any depth, each before those nested in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        self.insts.iter().for_each(|inst| inst.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    /// Whether `test` holds for an instruction at any depth.
    pub fn any(&self, test: &mut impl FnMut(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst) || inst.regions.iter().any(|region| region.any(test)))
    }
}

impl Inst {
    /// Visits this instruction, then those nested in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        self.regions.iter().for_each(|region| region.walk(visit));
    }

    /// How many components an access with no mask reads or writes.
    pub fn moved(&self) -> usize {
        if self.results.is_empty() { self.operands.len() - 1 } else { self.results.len() }
    }

    /// Whether it repeats parallel loops.
    pub fn is_device_loop(&self) -> bool {
        self.op == Op::Loop && self.regions[0].insts.iter().any(|it| it.op == Op::Parallel || it.is_device_loop())
    }

    /// The operands of an `if` or a loop: those that decide its path, then the initial values of those that it carries.
    pub fn deciders_and_initial(&self) -> (&[Value], &[Value]) {
        self.operands.split_at(self.operands.len() - if self.op.is_loop() { self.results.len() } else { 0 })
    }

    /// The values that decide the path through an `if` or a loop.
    pub fn deciders(&self) -> &[Value] {
        match self.op {
            Op::If => &self.operands[..1],
            Op::For => &self.operands[..2],
            Op::Loop => &self.regions[0].yields[..1],
            _ => &[],
        }
    }

    /// The values from outside that this instruction and those inside it use, in order of first use.
    pub fn free_values(&self) -> Vec<Value> {
        let mut seen = FxHashSet::<Value>::default();
        self.walk(&mut |inst| seen.extend(inst.regions.iter().flat_map(|region| &region.params).chain(&inst.results)));
        let mut free = Vec::new();
        self.walk_uses(&mut |value| free.extend(seen.insert(value).then_some(value)));
        free
    }

    /// Makes this instruction and those inside it use what `replacements` has for each value.
    pub fn replace_uses(&mut self, replacements: &FxHashMap<Value, Value>) {
        let yields = self.regions.iter_mut().flat_map(|region| &mut region.yields);
        self.operands.iter_mut().chain(yields).for_each(|value| *value = *replacements.get(value).unwrap_or(value));
        self.regions.iter_mut().flat_map(|region| &mut region.insts).for_each(|inst| inst.replace_uses(replacements));
    }

    /// Visits every use of a value by this instruction or inside it.
    pub fn walk_uses(&self, visit: &mut impl FnMut(Value)) {
        self.walk(&mut |inst| {
            let yields = inst.regions.iter().flat_map(|region| &region.yields);
            inst.operands.iter().chain(yields).for_each(|&value| visit(value));
        });
    }
}
