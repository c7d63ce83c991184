//! Writes the text form. Values are renumbered in order of appearance, so that diffs show real changes.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Function, FunctionKind, Inst, Module, Op, Region, Size, TileOp, Type, Value};

impl FunctionKind {
    pub(super) fn keyword(self) -> &'static str {
        match self {
            Self::Routine => "routine",
            Self::Kernel => "kernel",
            Self::Func => "func",
            Self::Task => "task",
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => write!(f, "{length}"),
            Self::Formula(formula) => write!(f, "${formula}"),
        }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for field in self.fields.values() {
            writeln!(f, "field @{} {} ({})", field.name, Type::Buffer(field.ty()), field.shape.iter().join(", "))?;
        }
        for (position, function) in self.functions.values().enumerate() {
            if position > 0 || !self.fields.is_empty() {
                writeln!(f)?;
            }
            write!(f, "{}", self.display(function))?;
        }
        Ok(())
    }
}

impl Module {
    /// The text of a function that refers to this module's fields and functions.
    pub fn display<'a>(&'a self, function: &'a Function) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            write!(f, "{} @{}", function.kind.keyword(), function.name)?;
            Printer { module: self, function, numbers: FxHashMap::default() }.region(f, &function.body, 0)?;
            writeln!(f)
        })
    }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    numbers: FxHashMap<Value, usize>,
}

impl Printer<'_> {
    fn name(&mut self, value: Value) -> String {
        let next = self.numbers.len();
        format!("%{}", self.numbers.entry(value).or_insert(next))
    }

    fn uses(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).join(", ")
    }

    fn definitions(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| format!("{}: {}", self.name(value), self.function.types[value])).join(", ")
    }

    fn region(&mut self, f: &mut Formatter<'_>, region: &Region, indent: usize) -> fmt::Result {
        if !region.params.is_empty() {
            write!(f, " ({})", self.definitions(&region.params))?;
        }
        writeln!(f, " {{")?;
        for inst in &region.insts {
            self.inst(f, inst, indent + 2)?;
        }
        if !region.yields.is_empty() {
            writeln!(f, "{:indent$}  yield {}", "", self.uses(&region.yields))?;
        }
        write!(f, "{:indent$}}}", "")
    }

    fn inst(&mut self, f: &mut Formatter<'_>, inst: &Inst, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}", "")?;
        if !inst.results.is_empty() {
            write!(f, "{} = ", self.definitions(&inst.results))?;
        }
        f.write_str(inst.op.name())?;
        match inst.op {
            Op::Const(constant) => write!(f, " {constant}")?,
            Op::Formula(formula) => write!(f, " ${formula}")?,
            Op::Extent(axis) => write!(f, " {axis}")?,
            Op::Cooperate(block) => write!(f, " {} {}", block.threads, block.subgroup.unwrap_or(0))?,
            Op::Shuffle(width) | Op::Vote(width) | Op::SyncLanes(width) => write!(f, " {width}")?,
            Op::Tile(TileOp::Entry(column)) => write!(f, " {column}")?,
            Op::Say(number) | Op::Pick(number) | Op::Stop(number) => write!(f, " {number}")?,
            Op::Host(operation) => write!(f, " {}", operation.name())?,
            Op::Field(field) | Op::Zero(field) => write!(f, " @{}", self.module.fields[field].name)?,
            Op::Call(callee) | Op::Launch(callee) | Op::Derive(_, callee) => {
                write!(f, " @{}", self.module.functions[callee].name)?
            }
            Op::Atomic(op) | Op::Accumulate(op) | Op::Reduce(op) => write!(f, " {}", op.name())?,
            _ => {}
        }
        if !inst.operands.is_empty() {
            write!(f, " {}", self.uses(&inst.operands))?;
        }
        for (position, region) in inst.regions.iter().enumerate() {
            if position > 0 {
                f.write_str(" else")?;
            }
            self.region(f, region, indent)?;
        }
        writeln!(f)
    }
}
