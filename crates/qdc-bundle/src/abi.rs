//! How the loader starts a task. On every target, a task reads its inputs from one argument block of [`Slot`]s.
//!
//! **CPU.** A parallel task divides its loop into *units*, each one SIMD vector of iterations: [`CountFn`] gives their
//! number, and [`RunFn`] runs a range of them. Disjoint ranges may run at the same time and in any order. A serial
//! task has only a `RunFn`, which is called once and ignores the range. A unit of a cooperative task is one block.
//!
//! **GPU.** A task is one kernel, on a grid of one dimension. A parallel task is right on any number of blocks of
//! [`BLOCK_THREADS`] threads, a cooperative task on any number of its own blocks, and a serial task takes one thread.
//! An array starts at a multiple of its scalar's size, and the aligned 4-byte words that it touches can be read and updated atomically.
//!
//! - CUDA and HIP: the kernel is named by the task's symbol, and has an 8-byte parameter for each slot. Past
//!   [`MAX_PARAMETER_SLOTS`], its one parameter is the device address of the block.
//! - Vulkan: the entry point is `main`, and its one push constant is the device address of the block, so that a
//!   recorded command buffer can take new arguments. There are no descriptors.
//! - Metal: the function is named by the task's symbol. The block is in buffer [`METAL_BLOCK_BUFFER`]. All arrays lie
//!   in one buffer of at most [`METAL_MAX_HEAP_BYTES`], which is bound at each of [`METAL_HEAP_BUFFERS`], and an
//!   address is a byte offset in it.

use crate::VectorLevel;

/// The most that Vulkan guarantees, and a whole number of subgroups everywhere.
pub const BLOCK_THREADS: u32 = 128;
/// The lanes of a subgroup on every CPU, whatever the width of its vectors.
pub const CPU_SUBGROUP: u8 = 32;
/// Parameters may take 4 KiB, less what the driver adds.
pub const MAX_PARAMETER_SLOTS: usize = 256;
pub const METAL_BLOCK_BUFFER: u32 = 0;
pub const METAL_HEAP_BUFFERS: &[u32] = &[1];
/// The heap is indexed by 32-bit word.
pub const METAL_MAX_HEAP_BYTES: u64 = 4 << 32;

/// An address, or a scalar in the low bytes with zeros above it.
pub type Slot = u64;

/// The longest axis of an array: kernels index with `i32`.
pub const MAX_EXTENT: usize = i32::MAX as usize;

/// Returns the number of units, which may be zero. It has no effects.
pub type CountFn = unsafe extern "C" fn(args: *const Slot) -> u64;

/// Runs the units `begin..end`, where `begin < end <= count`. `is_alone` may be 1, and not 0, if no other thread uses
/// the arrays that the launch has [summed](crate::Footprint::summed) meanwhile.
pub type RunFn = unsafe extern "C" fn(args: *const Slot, begin: u64, end: u64, is_alone: u64);

/// How many iterations a unit has: as many as a register has `f32`.
pub fn unit(level: VectorLevel) -> u8 {
    match level {
        VectorLevel::Sse2 | VectorLevel::Neon => 4,
        VectorLevel::Avx2 => 8,
        VectorLevel::Avx512 => 16,
    }
}

/// The level is in the name so that a program can be linked with all of them.
pub fn count_symbol(stem: &str, level: VectorLevel) -> String {
    format!("{stem}_count_{level}")
}

pub fn run_symbol(stem: &str, level: VectorLevel) -> String {
    format!("{stem}_run_{level}")
}
