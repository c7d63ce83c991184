//! What evaluation may cost. `docs/limits.md` states these limits.
//!
//! Invariant: neither depends on a clock or on other threads, so a module that one run accepts, every run does.
//!
//! Steps are counted by those who take them. Memory is counted by the allocator, since values share their parts and
//! only it knows what is still held.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::error::Result;
use super::interpreter::Interpreter;
use super::value::Value;

/// The steps allowed to one export, or to one statement of the entry module.
const MAX_STEPS: usize = 20_000_000;
/// For all syntax trees, values and IR together. This also bounds a chain of objects, which is freed by recursion.
const MAX_BYTES: usize = 512 << 20;
/// How many statements may be abandoned for their cost.
const MAX_OVERRUNS: usize = 3;
/// What an object that holds others costs.
const OBJECT_STEPS: usize = 24;
/// How much text is searched, compared or hashed in the time of a step.
const TEXT_BYTES_IN_A_STEP: usize = 32;

pub struct Budget {
    steps: usize,
    overruns: usize,
    held_before: isize,
}

impl Budget {
    pub fn new() -> Self {
        Self { steps: 0, overruns: 0, held_before: HELD.get() }
    }

    /// Renews the steps for what follows a statement that cost too much, unless too many have.
    pub fn forgive(&mut self) -> bool {
        self.overruns += 1;
        if self.overruns <= MAX_OVERRUNS {
            self.steps = 0;
        }
        self.overruns <= MAX_OVERRUNS
    }
}

impl Interpreter<'_> {
    pub fn renew_budget(&mut self) {
        self.budget.steps = 0;
    }

    /// Accounts for `steps` evaluations, or for as many items of memory, before they are made.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.charge(steps, size_of::<Value>())
    }

    /// Accounts for a string of `bytes`, before it is made.
    pub fn spend_on_text(&mut self, bytes: usize) -> Result<()> {
        self.charge(bytes, 1)
    }

    fn charge(&mut self, steps: usize, bytes_each: usize) -> Result<()> {
        const HELP: &str =
            "look for a loop that never ends, a huge list, or a `qd.static` loop that could run in the kernel";

        self.budget.steps = self.budget.steps.saturating_add(steps);
        if self.budget.steps > MAX_STEPS {
            return self.fail_with("budget", "this needs too much time or memory to evaluate while compiling", HELP);
        }
        let held = usize::try_from(HELD.get() - self.budget.held_before).unwrap_or(0);
        if held + steps * bytes_each > MAX_BYTES {
            let message = format!("evaluating the module this far needs more than {} MiB", MAX_BYTES >> 20);
            return self.fail_with("budget", message, HELP);
        }
        Ok(())
    }

    /// Accounts for a container, a function or a scope.
    pub fn spend_on_object(&mut self) -> Result<()> {
        self.spend(OBJECT_STEPS)
    }

    /// Accounts for reading `text` through, without copying it.
    pub fn spend_on_scan(&mut self, text: &str) -> Result<()> {
        self.charge(text.len() / TEXT_BYTES_IN_A_STEP, 0)
    }
}

thread_local! {
    /// The bytes that this thread has allocated, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

/// What an allocator adds to a block, and the stack that it takes to free one that another holds.
const BLOCK_OVERHEAD: isize = 112;

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

fn hold(bytes: isize) {
    HELD.set(HELD.get().wrapping_add(bytes));
}

// SAFETY: it passes every request on to `System`, and the count neither allocates nor unwinds.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        hold(layout.size().cast_signed().wrapping_add(BLOCK_OVERHEAD));
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        hold(layout.size().cast_signed().wrapping_add(BLOCK_OVERHEAD));
        // SAFETY: the contract is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        hold(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: the contract is the same.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        hold(-layout.size().cast_signed() - BLOCK_OVERHEAD);
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}
