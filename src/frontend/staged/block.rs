//! What the iterations of a parallel loop ask of each other, which makes that loop [cooperate](crate::ir::Block).
//!
//! Invariant: wherever the first request stands, the thread's position and the shared arrays are declared at the top of
//! the loop's body. So an array that a func or an inner loop makes is one array for as long as its block runs.

use std::rc::Rc;

use super::{Array, ArrayType, Axes, Number, RegionId, Shape, Storage};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, Block, Inst, Op, Position, Scalar, Size, TileOp, Type};

/// What Quadrants gives a loop that names no `block_dim`.
const DEFAULT_THREADS: u16 = 128;
/// No GPU allows more.
const MAX_THREADS: u16 = 1024;

/// The state of the parallel loop that is open.
#[derive(Default)]
pub struct Cooperation {
    /// As `qd.loop_config` gave it. It matters only if the loop cooperates.
    block_dim: Option<Value>,
    /// An [`Op::Cooperate`], then each shared array.
    declarations: Vec<Inst>,
    /// The arrays that `stdlib/` uses again and again, by their type and length.
    scratch: Vec<((Scalar, u32), Value)>,
    asks_for_lane: bool,
    /// Whether the threads of one of its tiles span several subgroups.
    has_wide_tile: bool,
}

impl Cooperation {
    pub fn new(block_dim: Option<Value>) -> Self {
        Self { block_dim, ..Self::default() }
    }

    pub fn into_declarations(self) -> Vec<Inst> {
        self.declarations
    }
}

impl Interpreter<'_> {
    /// The body of the parallel loop that is open.
    fn cooperating(&self) -> Result<RegionId> {
        self.current_region()?;
        let help = "put it in a `for` at the top level of the kernel, without `serialize=True`";
        let refuse = || self.fail_with("misplaced-call", "only the threads of a parallel loop can do this", help);
        self.stage.parallel.map_or_else(refuse, Ok)
    }

    pub fn block_size(&mut self) -> Result<u16> {
        self.cooperating()?;
        let Some(given) = self.stage.cooperation.block_dim.clone() else { return Ok(DEFAULT_THREADS) };
        let threads = self.known_int(&given, "this loop's `block_dim`")?;
        let message = format!("a block may have 1 to {MAX_THREADS} threads, but this loop's `block_dim` is {threads}");
        let threads = u16::try_from(threads).ok().filter(|threads| (1..=MAX_THREADS).contains(threads));
        threads.map_or_else(|| self.fail("block-too-large", message), Ok)
    }

    /// With a `subgroup`, the loop needs the device's to have that many lanes.
    fn thread_position(&mut self, subgroup: Option<u8>) -> Result<Position> {
        let block = Block { threads: self.block_size()?, subgroup };
        if self.stage.cooperation.declarations.is_empty() {
            let marker = self.b().make(Op::Cooperate(block), &[], &Position::TYPES, Vec::new());
            self.stage.cooperation.declarations.push(marker);
        }
        let marker = &mut self.stage.cooperation.declarations[0];
        if subgroup.is_some() {
            marker.op = Op::Cooperate(block);
        }
        Ok(Position::new(&marker.results).expect("it was made with those types"))
    }

    /// Part of the thread's position that does not depend on the size of a subgroup.
    pub fn in_block(&mut self, part: fn(Position) -> ir::Value) -> Result<Value> {
        let value = part(self.thread_position(None)?);
        Ok(Value::Number(Number { value, scalar: self.b().ty(value).scalar(), region: self.cooperating()? }))
    }

    pub fn lanes_present(&mut self) -> Result<Number> {
        let subgroup = self.subgroup_size()?;
        let value = self.thread_position(Some(subgroup))?.lanes;
        Ok(Number { value, scalar: Scalar::I32, region: self.cooperating()? })
    }

    /// Hears that the user's code asks for its lane.
    pub fn ask_for_lane(&mut self) -> Result<()> {
        self.cooperating()?;
        self.stage.cooperation.asks_for_lane = true;
        self.refuse_lane_as_row()
    }

    /// Code for Quadrants takes a lane for a tile's row, since there no subgroup is narrower than a tile.
    fn refuse_lane_as_row(&self) -> Result<()> {
        if !(self.stage.cooperation.asks_for_lane && self.stage.cooperation.has_wide_tile) {
            return Ok(());
        }
        let message = "this loop uses `subgroup.invocation_id()`, which is not the row of a tile that is wider";
        self.fail_with("unsupported", message, "a thread's row is `qd.simt.block.thread_idx() % 32` everywhere")
    }

    /// The lanes that `width` asks an op of a subgroup to span.
    pub fn group_width(&mut self, width: &Value) -> Result<u8> {
        let subgroup = self.subgroup_size()?;
        match self.known_size(width, "the width of a group", subgroup.into())? {
            width if width.is_power_of_two() => Ok(width as u8),
            _ => self.fail("value", "the width of a group must be a power of two"),
        }
    }

    /// Emits an op of a subgroup, and gives its result if it has one of type `result`.
    pub fn among_lanes(&mut self, op: Op, operands: &[ir::Value], result: Option<Scalar>) -> Result<Value> {
        let operands = [operands, &[self.lanes_present()?.value]].concat();
        let results = self.b().emit(op, &operands, result.map(Type::of).as_slice(), Vec::new());
        Ok(results.first().map_or(Value::None, |&result| Value::Number(self.number(result))))
    }

    /// Emits `op` on `args`, in which a vector is the thread's row of a tile. Gives its row of the result.
    pub fn on_tiles(&mut self, op: TileOp, args: &[Value]) -> Result<Value> {
        self.lanes_present()?;
        let (scalar, shape) = (self.scalar_of(&args[0])?, args[0].shape());
        let (ty, mut operands) = (Type::Tile { scalar, size: shape.width() as u8 }, Vec::new());
        for arg in args {
            let entries = self.operands_as(arg, scalar)?;
            let is_row = entries.len() == shape.width();
            operands.extend(if is_row {
                vec![self.b().value(Op::Tile(TileOp::FromRows), &entries, ty)]
            } else {
                entries.to_vec()
            });
        }
        let fits = shape.width() <= u8::MAX.into() && usize::from(self.block_size()?).is_multiple_of(shape.width());
        if !fits || !op.is_well_typed(&self.b().types_of(&operands), ty) {
            return self.fail("arguments", "these are not the operands of a tile in this block");
        }
        self.stage.cooperation.has_wide_tile |= shape.width() > self.subgroup_size()?.into();
        self.refuse_lane_as_row()?;
        let tile = self.b().value(Op::Tile(op), &operands, ty);
        let entry = |column: usize| {
            let entry = self.b().value(Op::Tile(TileOp::Entry(column as u8)), &[tile], Type::of(scalar));
            Value::Number(self.number(entry))
        };
        Ok(Value::shaped(shape, (0..shape.width()).map(entry).collect()))
    }

    pub fn barrier(&mut self) -> Result<()> {
        self.thread_position(None)?;
        self.b().effect(Op::Barrier, &[]);
        Ok(())
    }

    pub fn shared_array(&mut self, scalar: Scalar, element: Shape, shape: &[u32]) -> Result<Value> {
        self.thread_position(None)?;
        let scalars = shape.iter().try_fold(element.width() as i32, |all, &axis| all.checked_mul(axis as i32));
        let Some(scalars @ 1..) = scalars else {
            return self.fail("value", format!("a shared array cannot have the shape {shape:?}"));
        };
        let inst = self.b().make(Op::Shared, &[], &[Type::cell(scalar, scalars as u32)], Vec::new());
        let storage = Storage::Shared { buffer: inst.results[0], region: self.cooperating()? };
        self.stage.cooperation.declarations.push(inst);
        let axes =
            Axes { extents: Some(shape.iter().copied().map(Size::Fixed).collect()), ..Axes::row_major(shape.len()) };
        let ty = ArrayType { scalar, element, is_field: false, axes, shadows: [].into() };
        Ok(Value::Array(Rc::new(Array::new(ty, storage))))
    }

    /// The loop's one shared array of this type and length for the library's own use.
    pub fn scratch_array(&mut self, scalar: Scalar, length: u32) -> Result<Value> {
        self.cooperating()?;
        if let Some((_, array)) = self.stage.cooperation.scratch.iter().find(|(key, _)| *key == (scalar, length)) {
            return Ok(array.clone());
        }
        let array = self.shared_array(scalar, Shape::Scalar, &[length])?;
        self.stage.cooperation.scratch.push(((scalar, length), array.clone()));
        Ok(array)
    }
}
