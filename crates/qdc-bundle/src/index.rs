//! What a bundle holds, and how to run it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::abi::{BLOCK_THREADS, Slot};
use crate::{Extent, Family, Field, Formula, Log, Plan, Signature, Struct};

/// Everything in a bundle but its code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    /// The numbers that are settled when the bundle is loaded.
    pub formulas: Vec<Formula>,
    pub fields: Vec<Field>,
    pub entries: Vec<Entry>,
    /// For each entry whose code depends on its device, what GPUs run in place of its own plan.
    pub variants: BTreeMap<String, Variants>,
    pub structs: Vec<Struct>,
    pub tasks: Vec<Task>,
    pub log: Log,
    pub omissions: Vec<Omission>,
    /// Why each of these entries has no adjoint, though it uses storage that has gradients.
    pub without_gradient: BTreeMap<String, String>,
    pub usage: Vec<Usage>,
    pub dispatchers: Vec<Dispatcher>,
}

impl Index {
    /// What a program may choose when it loads the bundle.
    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.formulas.iter().filter_map(Formula::as_extent)
    }

    /// The tasks that only variants launch, and that a CPU so has no code for.
    pub fn gpu_only_tasks(&self) -> BTreeSet<usize> {
        let variants = self.variants.values().flat_map(Variants::values).flatten();
        let mut tasks: BTreeSet<_> = variants.flat_map(Plan::tasks).collect();
        self.entries.iter().flat_map(|entry| entry.plan.tasks()).for_each(|task| _ = tasks.remove(&task));
        tasks
    }
}

/// For each size of subgroup that a build had in mind: a plan, or why there is none.
pub type Variants = BTreeMap<u8, Result<Plan, String>>;

/// An entry that one family's payloads have no code for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omission {
    /// The entry's name.
    pub entry: String,
    pub family: Family,
    /// The rest of a sentence that starts with the entry: "uses f64, which Metal lacks".
    pub reason: String,
}

/// Implementations of one function, of which the loader runs the fastest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dispatcher {
    pub name: String,
    /// Their names, which differ and have no white space.
    pub implementations: Vec<String>,
    /// How often each runs untimed for a new geometry, and then ahead of each later contest.
    pub first_warmup: u32,
    pub warmup: u32,
    /// How often each is timed in a contest.
    pub active: u32,
    /// When a winner must compete again.
    pub repeat_after_calls: Option<u64>,
    pub repeat_after: Option<Duration>,
}

impl Dispatcher {
    /// A slot has a bit for each.
    pub const MAX_IMPLEMENTATIONS: usize = Slot::BITS as usize;
}

/// What one task takes of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// A position among the bundle's payloads.
    pub payload: u32,
    pub task: u32,
    /// Vector registers for each thread, unless the driver allocates them.
    pub registers: Option<u32>,
    /// For each block.
    pub shared_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub signature: Signature,
    /// For each declared parameter that is a struct, and for [`Self::RESULT`], its type in `Index::structs`.
    pub structs: BTreeMap<String, u32>,
    pub plan: Plan,
}

impl Entry {
    /// No parameter can have this name.
    pub const RESULT: &str = "return";
    /// Ends the name of the entry that goes on from a checkpoint of another.
    pub const RESUME: &str = ".resume";
}

/// One unit of device work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The stem of its symbols in a payload: an ASCII identifier.
    pub symbol: String,
    /// `FILE:LINE` of its first statement, or of each loop that is fused in it, without the file's folder.
    pub source: String,
    pub kind: TaskKind,
    /// Factors of about how many iterations it has, or `None` if only the device can tell. It sizes a grid on a GPU,
    /// and so affects speed alone.
    pub size: Option<Vec<Length>>,
}

/// `constant`, plus the `i32` in a slot of the task's argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Length {
    pub slot: Option<u32>,
    pub constant: i64,
}

impl Task {
    /// How many blocks to launch on a GPU that `enough` blocks keep busy.
    pub fn blocks(&self, block: &[Slot], enough: u32) -> u32 {
        let Some(size) = &self.size else { return if self.kind == TaskKind::Serial { 1 } else { enough } };
        let length = |&Length { slot, constant }| {
            let slot = slot.and_then(|slot| block.get(slot as usize)).map_or(0, |&bits| bits as i32);
            u64::try_from(constant.saturating_add(slot.into())).unwrap_or(0)
        };
        let iterations = size.iter().map(length).fold(1, u64::saturating_mul);
        iterations.div_ceil(self.kind.block_threads().into()).min(enough.into()).max(1) as u32
    }
}

impl TaskKind {
    /// How many threads are in each of its blocks on a GPU.
    pub const fn block_threads(self) -> u32 {
        match self {
            Self::Serial => 1,
            Self::Parallel { .. } => BLOCK_THREADS,
            Self::Cooperative { threads, .. } => threads as u32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskKind {
    /// Statements between parallel loops.
    Serial,
    /// A parallel loop. `cost` is roughly the operations in one iteration; it is absent where that depends on data.
    Parallel { cost: Option<u32> },
    /// A parallel loop whose iterations work together, in blocks of `threads`. `cost` is that of a block on a CPU.
    /// With a `subgroup`, it is right only on a device whose subgroups have that many lanes.
    Cooperative { cost: Option<u32>, threads: u16, subgroup: Option<u8> },
}
