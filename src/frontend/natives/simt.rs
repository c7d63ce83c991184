//! What `stdlib/quadrants` builds subgroups, blocks, tiles and the parallel algorithms from.

use itertools::Itertools;

use super::Native;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::MAX_RANK;
use crate::frontend::value::Value;
use crate::ir::{Op, Scalar, Scope, TileOp, Unrolling};

/// The most rows that a CPU has registers for.
const MAX_CPU_TILE: usize = 16;

pub static NATIVES: &[Native] = &[
    // The device.
    Native::new("subgroup_size", 0, |this, _| this.subgroup_size().map(|lanes| Value::count(lanes.into()))),
    Native::new("is_for_cpu", 0, |this, _| this.is_for_cpu().map(Value::Bool)),
    // The thread's position.
    Native::new("block_size", 0, |this, _| this.block_size().map(|threads| Value::count(threads.into()))),
    Native::new("block_index", 0, |this, _| this.in_block(|position| position.block)),
    Native::new("thread_index", 0, |this, _| this.in_block(|position| position.thread)),
    Native::new("threads_present", 0, |this, _| this.in_block(|position| position.threads)),
    Native::new("lanes_present", 0, |this, _| this.lanes_present().map(Value::Number)),
    Native::new("ask_for_lane", 0, |this, _| this.ask_for_lane().map(|()| Value::None)),
    // Collective ops. Those of a subgroup take the width of a group last.
    Native::new("shuffle", 3, shuffle),
    Native::new("vote", 2, vote),
    Native::new("sync_lanes", 1, sync_lanes),
    Native::new("constant_of", 1, constant_of),
    Native::new("sync_block", 0, |this, _| this.barrier().map(|()| Value::None)),
    // Tiles, each given as the vector that is the thread's own row.
    Native::new("sub_outer", 3, |this, args| this.on_tiles(TileOp::SubOuter, args)),
    Native::new("cholesky", 2, |this, args| {
        unrolling(this, args).and_then(|how| this.on_tiles(TileOp::Cholesky(how), args))
    }),
    Native::new("solve", 2, |this, args| unrolling(this, args).and_then(|how| this.on_tiles(TileOp::Solve(how), args))),
    // Memory.
    Native::new("shared_array", 3, shared_array),
    Native::new("scratch_array", 2, scratch_array),
    Native::new("fence", 1, fence),
];

/// `shuffle(value, index, width)` moves a vector or a matrix entry by entry.
fn shuffle(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (width, index) = (this.group_width(&args[2])?, this.index_operand(&args[1])?);
    this.broadcast(&args[..1], |this, entry| {
        let number = this.operand(&entry[0])?;
        this.among_lanes(Op::Shuffle(width), &[number.value, index], Some(number.scalar))
    })
}

fn vote(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (width, condition) = (this.group_width(&args[1])?, this.condition(&args[0])?);
    this.among_lanes(Op::Vote(width), &[condition], Some(Scalar::U64))
}

fn sync_lanes(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let width = this.group_width(&args[0])?;
    this.among_lanes(Op::SyncLanes(width), &[], None)
}

/// `constant_of(integer)` gives what it is, such as a mask of lanes, if it comes straight from a literal. Or else `None`.
fn constant_of(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Number(number) = args[0] else { return Ok(args[0].as_int().map_or(Value::None, Value::Int)) };
    let operand = this.operand_as(&args[0], number.scalar)?;
    Ok(this.b().as_const(operand).map_or(Value::None, |constant| Value::Int(constant.as_int())))
}

fn unrolling(this: &mut Interpreter, args: &[Value]) -> Result<Unrolling> {
    let outgrows_registers = args[0].shape().width() > MAX_CPU_TILE && this.is_for_cpu()?;
    Ok(if outgrows_registers { Unrolling::None } else { Unrolling::Whole })
}

fn length(this: &mut Interpreter, length: &Value) -> Result<u32> {
    this.known_size(length, "the size of a shared array", i32::MAX as usize).map(|length| length as u32)
}

/// `shared_array(dtype, element_shape, shape)`
fn shared_array(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (scalar, element) = (this.dtype(&args[0])?, this.known_shape(&args[1])?);
    let shape: Vec<_> = this.iterate(&args[2])?.iter().map(|axis| length(this, axis)).try_collect()?;
    this.known_size(&Value::count(shape.len()), "the number of axes", MAX_RANK)?;
    this.shared_array(scalar, element, &shape)
}

/// `scratch_array(dtype, length)`
fn scratch_array(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let length = length(this, &args[1])?;
    this.scratch_array(this.dtype(&args[0])?, length)
}

/// `fence("block")` or `fence("grid")`
fn fence(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let scope = if this.text(&args[0])? == "block" { Scope::Block } else { Scope::Grid };
    if !this.stage.is_on_device() {
        return this.fail("misplaced-call", "this can be done only in a kernel");
    }
    this.b().effect(Op::Fence(scope), &[]);
    Ok(Value::None)
}
