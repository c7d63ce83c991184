//! What a family of targets cannot express.

use qdc_bundle::Family;

use crate::analysis::{Root, Roots, hazards};
use crate::ir::{FuncId, Inst, Loc, Module, Op, Scalar};
use crate::passes::Cooperative;

/// Every GPU gives a thread at least this much stack, if slowly.
const MAX_GPU_LOCAL_BYTES: u64 = 64 << 10;

pub struct Obstacle {
    /// The rest of a sentence that starts with the entry.
    pub reason: String,
    pub loc: Option<Loc>,
}

/// The first thing in `task` that `family` cannot run.
pub fn obstacle(module: &Module, task: FuncId, family: Family) -> Option<Obstacle> {
    if family == Family::Cpu {
        return None;
    }
    let task = &module.functions[task];
    if module.is_deterministic
        && let Some(hazard) = hazards(task).first()
    {
        let reason = "depends on the order of its iterations, which `--deterministic` can fix only on a CPU".into();
        return Some(Obstacle { reason, loc: hazard.atomic.loc });
    }
    let (mut found, mut local_bytes, roots) = (Vec::new(), 0, Roots::of(task));
    task.body.walk(&mut |inst: &Inst| {
        let scalars = || inst.operands.iter().chain(&inst.results).map(|&value| task.types[value]);
        if let (Op::Local, Some(local)) = (inst.op, scalars().next().and_then(|ty| ty.as_buffer())) {
            local_bytes += u64::from(local.width) * local.scalar.bytes().max(4) as u64;
        }
        let is_wide_atomic = inst.op.is_atomic() && scalars().any(|ty| ty.scalar().bits() == 64);
        let reason = match family {
            // Constants are shared, and so would point at the wrong line.
            _ if matches!(inst.op, Op::Const(_)) => return,
            _ if inst.op == Op::Local && local_bytes > MAX_GPU_LOCAL_BYTES => {
                format!("has more than the {} KiB of local arrays that a GPU thread may", MAX_GPU_LOCAL_BYTES >> 10)
            }
            // The length of an array of doubles is no double.
            Family::Metal if !matches!(inst.op, Op::Extent(_)) && scalars().any(|ty| ty.scalar() == Scalar::F64) => {
                "uses f64, which Metal lacks".into()
            }
            Family::Metal if is_wide_atomic => "uses a 64-bit atomic, which Metal lacks".into(),
            Family::Metal if matches!(inst.op, Op::Fence(_)) => "uses a memory fence, which Metal 3.0 lacks".into(),
            Family::Vulkan if is_wide_atomic && matches!(roots.accessed(inst), Root::Shared(_)) => {
                "uses a 64-bit atomic on a shared array, which qdc lacks on Vulkan".into()
            }
            _ => return,
        };
        found.push(Obstacle { reason, loc: inst.loc });
    });
    found.into_iter().next().or_else(|| too_much_shared(&Cooperative::of(task)?, family))
}

fn too_much_shared(source: &Cooperative, family: Family) -> Option<Obstacle> {
    // A shader holds every scalar in a word at least. The limit on Vulkan is each device's own.
    let (narrowest, most) = match family {
        Family::Cuda => (1, 48 << 10),
        Family::Amdgpu => (1, 64 << 10),
        Family::Metal => (4, 32 << 10),
        Family::Cpu | Family::Vulkan => return None,
    };
    let needed = source.shared_bytes(narrowest);
    let reason = format!("needs {needed} bytes of shared memory in a block, and {family} allows {most}");
    let last = source.body().insts.iter().rfind(|inst| inst.op == Op::Shared);
    (needed > most).then(|| Obstacle { reason, loc: last.and_then(|inst| inst.loc) })
}
