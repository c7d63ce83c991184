//! The function that is being emitted.
//!
//! Invariant: a value is used only while the region that defines it is open. Python's containers can carry one
//! further, so every use is checked.

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::Number;
use super::block::Cooperation;
use super::checkpoints::Checkpoints;
use super::iteration::Iteration;
use super::real_func::RealCall;
use crate::diagnostic::Span;
use crate::frontend::error::{Result, already_reported};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::routine::Recording;
use crate::frontend::value::Value;
use crate::ir::{self, Builder, Function, FunctionKind, Loc, Location, Region, Scalar, Type, Values};

/// Keeps the passes from running out of memory on what a `qd.static` loop can unroll.
const MAX_INSTRUCTIONS: usize = 4_000_000;

/// Ids grow, and are never used twice.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionId(u32);

impl RegionId {
    /// It is never open, so no code can change what was made there.
    pub const NOWHERE: Self = Self(0);
}

#[derive(Default)]
pub struct Stage {
    builder: Builder,
    /// Outermost first. There are none outside a function.
    regions: Vec<RegionId>,
    instructions: usize,
    kind: Option<FunctionKind>,
    /// How many statements have been passed over because of their errors.
    pub failures: usize,
    /// How many of the open regions are the bodies of device loops.
    pub device_loops: usize,
    pub checkpoints: Option<Checkpoints>,
    /// The body of the parallel loop that is open.
    pub parallel: Option<RegionId>,
    /// Whether that loop is known to have at most one iteration.
    pub is_alone: bool,
    /// The constant that it assigns to each variable from outside it, and where it first does.
    pub flags: FxHashMap<ir::Value, (Value, Option<Span>)>,
    pub iteration: Iteration,
    pub cooperation: Cooperation,
    /// How many iterations of loops of constants a routine has unrolled.
    pub folded: usize,
    pub recording: Option<Recording>,
    /// Outermost first.
    pub real_calls: Vec<RealCall>,
    /// Whether `qd.loop_config` has asked for the next loop to run in order.
    pub serialize_next: bool,
    /// What it has given as that loop's `block_dim`.
    pub next_block_dim: Option<Value>,
    /// Whether what is emitted now is in an arm of an `if` that a constant test rules out.
    pub is_unreachable: bool,
    /// Whether the arguments of `qd.static` are being evaluated.
    pub is_static: bool,
}

impl Stage {
    pub fn is_open(&self) -> bool {
        !self.regions.is_empty()
    }

    pub fn is_routine(&self) -> bool {
        self.kind == Some(FunctionKind::Routine)
    }

    /// Whether code for a device is being emitted.
    pub fn is_on_device(&self) -> bool {
        self.is_open() && !self.is_routine()
    }

    /// Whether the language's constructors give run-time values, even from constants.
    pub fn is_emitting(&self) -> bool {
        self.is_on_device() && !self.is_static
    }

    pub fn region(&self) -> Option<RegionId> {
        self.regions.last().copied()
    }

    /// Whether what is emitted now runs once in every call.
    pub fn is_at_top(&self) -> bool {
        self.regions.len() == 1
    }

    /// Whether a loop that is emitted now is parallel.
    pub fn is_at_top_of_kernel(&self) -> bool {
        self.kind == Some(FunctionKind::Kernel) && self.regions.len() == 1 + self.device_loops
    }

    pub fn can_use(&self, region: RegionId) -> bool {
        self.regions.binary_search(&region).is_ok()
    }
}

impl Interpreter<'_> {
    /// Emits a function whose `body` goes from its parameters to its results.
    pub fn emit_function(
        &mut self,
        name: &str,
        kind: FunctionKind,
        params: &[Type],
        body: impl FnOnce(&mut Self, &[ir::Value]) -> Result<Values>,
    ) -> Result<Function> {
        self.renew_budget();
        let outer = replace(&mut self.stage, Stage { kind: Some(kind), ..Stage::default() });
        let emitted = self.region(params, body);
        let Stage { mut builder, failures, .. } = replace(&mut self.stage, outer);
        let (region, results) = emitted?;
        if failures > 0 {
            return Err(already_reported());
        }
        builder.reopen(region);
        Ok(builder.finish(name, kind, &results))
    }

    /// Makes a region that yields nothing so far.
    pub fn region<T>(
        &mut self,
        params: &[Type],
        body: impl FnOnce(&mut Self, &[ir::Value]) -> Result<T>,
    ) -> Result<(Region, T)> {
        self.output.last_region.0 += 1;
        self.stage.regions.push(self.output.last_region);
        let params = self.stage.builder.open(params);
        let result = body(self, &params);
        self.stage.regions.pop();
        let region = self.stage.builder.close(&[]);
        Ok((region, result?))
    }

    /// Goes on emitting at the end of a region that has been closed, in which `id` was current.
    pub fn resume<T>(
        &mut self,
        region: Region,
        id: RegionId,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Region, T)> {
        self.stage.regions.push(id);
        self.stage.builder.reopen(region);
        let result = body(self);
        self.stage.regions.pop();
        let region = self.stage.builder.close(&[]);
        Ok((region, result?))
    }

    /// Emits code in the scope of the open region `outer`, for the caller to put at the top of that.
    pub fn prologue<T>(&mut self, outer: RegionId, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Region, T)> {
        let inner = self.stage.regions.split_off(self.stage.regions.partition_point(|&region| region <= outer));
        self.stage.builder.open(&[]);
        let result = body(self);
        let code = self.stage.builder.close(&[]);
        self.stage.regions.extend(inner);
        Ok((code, result?))
    }

    /// The builder, set to attribute instructions to what is being evaluated. A region must be open.
    pub fn b(&mut self) -> &mut Builder {
        self.stage.instructions += 1;
        self.stage.builder.loc = self.location();
        &mut self.stage.builder
    }

    pub fn location(&mut self) -> Option<Loc> {
        let (span, caller) = (self.span?, self.frame.inlined_at);
        let locations = &mut self.output.module.locations;
        match locations.last() {
            Some((loc, last)) if (last.span, last.caller) == (span, caller) => Some(loc),
            _ => Some(locations.push(Location { span, caller })),
        }
    }

    /// The region that instructions go to, if any may be emitted.
    pub fn current_region(&self) -> Result<RegionId> {
        match self.stage.region() {
            None => self.fail("misplaced-call", "this can be done only in a kernel"),
            Some(_) if self.stage.instructions > MAX_INSTRUCTIONS => self.fail_with(
                "budget",
                "this kernel is too large once its funcs are inlined and its `qd.static` loops unrolled",
                "let the longest of those loops run in the kernel",
            ),
            Some(region) => Ok(region),
        }
    }

    /// Checks that what was defined in `region` can still be used.
    pub fn check_open(&self, region: RegionId) -> Result<()> {
        if !self.stage.can_use(region) {
            return self.fail_with(
                "escaped-value",
                "this value was computed in a branch or a loop that has ended, or outside this kernel",
                "carry it in a variable or an argument, and not in a Python object, a dict or a closure",
            );
        }
        self.current_region().map(drop)
    }

    /// Wraps a value of the current region. A routine's numbers are all as wide as Python's.
    pub fn number(&mut self, mut value: ir::Value) -> Number {
        let region = self.stage.region().expect("values are emitted only into a region");
        let mut scalar = self.stage.builder.ty(value).scalar();
        if self.stage.is_routine() && !matches!(scalar, Scalar::U1 | Scalar::U64) {
            scalar = if scalar.is_float() { Scalar::F64 } else { Scalar::I64 };
            value = self.b().cast(value, scalar);
        }
        Number { value, scalar, region }
    }
}
