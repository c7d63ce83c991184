//! Transformations of the IR, and the one list that orders them.
//!
//! Invariant: a pass takes verified IR and gives verified IR that the interpreter runs to the same results, up to
//! what [`FloatMode`] allows. The runner here verifies, after each stage or, in a debug build, each pass.

mod autodiff;
mod bind;
mod blocks;
mod chunk;
mod confine;
mod counting;
mod cse;
mod dce;
mod demote;
mod estimate;
mod expand;
mod fold;
mod fuse;
mod gpu;
mod guard;
mod half;
mod inline;
mod jam;
mod licm;
mod offload;
mod overlap;
mod promote;
mod reduce;
mod registers;
mod relax;
mod retry;
mod simplify;
mod spread;
mod tiles;
mod totals;
mod vectorize;

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use qdc_bundle::{Log, VectorLevel};
use serde::{Deserialize, Serialize};

pub use autodiff::Autodiff;
pub use blocks::Cooperative;
pub use blocks::check::cooperation as check_cooperation;
pub use fuse::Verdict;
pub use gpu::Gpu;
pub use vectorize::{Remark, count_name, private_scatters};

use self::half::lower::Casts;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Field, FieldId, Function, FunctionKind, Module};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FloatMode {
    /// Allows contraction, regrouped sums and approximations within a few ulp. Keeps NaN and infinity.
    #[default]
    Fast,
    Strict,
}

/// What passes may know besides the IR. The stages up to [`Stage::Tasks`] know no target.
pub struct Context {
    pub floats: FloatMode,
    pub level: VectorLevel,
    /// Whether a loop runs on lanes even where that looks slower.
    pub always_vectorizes: bool,
    pub gpu: Gpu,
    pub fuses: bool,
    pub boundary: Boundary,
    /// What fusion has done, and what it could not.
    pub verdicts: Vec<Verdict>,
    /// What the vectoriser has done with each task, if anyone wants to know.
    pub remarks: Option<Vec<Vec<Remark>>>,
}

/// What the host can see of a module. By default that is everything.
#[derive(Default)]
pub struct Boundary {
    /// By name.
    pub entries: Option<BTreeSet<String>>,
    pub private_fields: BTreeSet<FieldId>,
    pub log: Log,
}

impl Context {
    pub fn new(floats: FloatMode) -> Self {
        let (gpu, boundary, verdicts, remarks) = Default::default();
        Self {
            floats,
            level: VectorLevel::Sse2,
            always_vectorizes: false,
            gpu,
            fuses: true,
            boundary,
            verdicts,
            remarks,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Module, &mut Context),
}

const BIND: Pass = Pass { name: "bind", run: bind::run };
const BLOCKS: Pass =
    Pass { name: "blocks", run: |module, cx| on_device(module, |function| gpu::blocks::run(function, cx.gpu)) };
const CHUNK: Pass = Pass { name: "chunk", run: |module, _| chunk::run(module) };
const CSE: Pass = Pass { name: "cse", run: |module, _| each(module, cse::run) };
const DCE: Pass = Pass { name: "dce", run: |module, _| each(module, dce::run) };
const DEMOTE: Pass = Pass { name: "demote", run: |module, _| on_device(module, demote::run) };
const ESTIMATE: Pass =
    Pass { name: "estimate", run: |module, cx| on_device(module, |function| estimate::run(function, cx)) };
const EXPAND: Pass = Pass { name: "expand", run: expand::library };
const EXPAND_FOR_CPU: Pass = Pass { name: "expand-for-cpu", run: expand::for_cpu };
const FLATTEN: Pass = Pass { name: "flatten", run: |module, _| gpu::flatten::run(module) };
const FUSE: Pass = Pass { name: "fuse", run: fuse::run };
const GRID: Pass =
    Pass { name: "grid", run: |module, cx| on_device(module, |function| gpu::grid::run(function, cx.gpu)) };
const GUARD: Pass = Pass { name: "guard", run: |module, _| on_device(module, guard::run) };
const HALF_FOR_CPU: Pass = Pass {
    name: "half-for-cpu",
    run: |module, cx| lower_half(module, if cx.level == VectorLevel::Sse2 { Casts::Emulated } else { Casts::Native }),
};
const HALF_FOR_GRID: Pass = Pass { name: "half-for-grid", run: |module, _| lower_half(module, Casts::Native) };
const HALF_FOR_SHADER: Pass = Pass { name: "half-for-shader", run: |module, _| lower_half(module, Casts::Emulated) };
const INDICES: Pass = Pass { name: "indices", run: |module, _| on_device(module, blocks::indices::run) };
const INLINE: Pass = Pass { name: "inline", run: |module, _| inline::funcs(module) };
const INTEGERS: Pass = Pass { name: "integers", run: |module, _| on_device(module, gpu::integers::run) };
const JAM: Pass = Pass { name: "jam", run: |module, cx| on_device(module, |function| jam::run(function, cx.level)) };
const LICM: Pass = Pass { name: "licm", run: |module, _| licm::run(module) };
const OFFLOAD: Pass = Pass { name: "offload", run: |module, _| offload::run(module) };
const PROMOTE: Pass = Pass { name: "promote", run: |module, _| each(module, promote::run) };
const PRUNE: Pass = Pass { name: "prune", run: prune };
const REDUCE: Pass =
    Pass { name: "reduce", run: |module, cx| on_device(module, |function| reduce::run(function, cx.floats)) };
const RELAX: Pass =
    Pass { name: "relax", run: |module, cx| on_device(module, |function| relax::run(function, cx.floats)) };
const SIMPLIFY: Pass = Pass { name: "simplify", run: |module, _| simplify::run(module) };
const SPREAD: Pass = Pass { name: "spread", run: |module, _| each(module, spread::run) };
const TIDY_HOSTS: Pass = Pass { name: "tidy-hosts", run: |module, _| tidy_hosts(module) };
const TILES: Pass = Pass { name: "tiles", run: |module, _| on_device(module, tiles::run) };
const UNFOLD: Pass = Pass { name: "unfold", run: |module, _| inline::kernels(module) };
const UNSTOP: Pass = Pass { name: "unstop", run: |module, _| each(module, Function::remove_stops) };
const VECTORIZE: Pass = Pass { name: "vectorize", run: vectorize::run };
const WIDEN: Pass = Pass { name: "widen", run: |module, _| on_device(module, half::widen::run) };
const WORDS: Pass = Pass { name: "words", run: |module, cx| on_device(module, |task| gpu::words::run(task, cx.gpu)) };

/// Clears up after any other pass. CSE comes twice, as it exposes constants to folding and meets what LICM moves.
const TIDY: &[Pass] = &[PROMOTE, CSE, SIMPLIFY, DCE, LICM, CSE, DCE];

/// The states that IR goes through after the front end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Variables are SSA values, and nothing is computed twice. `sin` and the like are still single ops.
    Optimized,
    /// Only the ops that back ends implement remain, and only the atomics that are needed.
    Expanded,
    /// Kernels and routines only launch tasks, which are fused. This is the last stage that all targets share.
    Tasks,
    /// Tasks run on the SIMD lanes of one CPU.
    Lanes,
    /// Instead, tasks run on the threads of a GPU.
    Grid,
    /// As [`Self::Grid`], with only the accesses and integers that every shader language has.
    Shader,
}

impl Stage {
    pub const ALL: [Self; 6] = [Self::Optimized, Self::Expanded, Self::Tasks, Self::Lanes, Self::Grid, Self::Shader];

    /// The stages that lead here from the front end, this one included.
    pub fn path(self) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |&stage| stage == self || stage < self && stage <= Self::Tasks)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| format!("{stage:?}").eq_ignore_ascii_case(name))
    }

    /// The passes that lead here from the stage before.
    pub fn passes(self) -> Vec<Pass> {
        match self {
            // Indices that the first round makes constant free more vectors from memory in the second.
            Self::Optimized => [&[INLINE, BIND, DEMOTE], TIDY, TIDY].concat(),
            Self::Expanded => {
                [&[SPREAD, TILES, REDUCE, DEMOTE, CHUNK, INDICES, WIDEN, RELAX, EXPAND, INLINE], TIDY].concat()
            }
            Self::Tasks => vec![OFFLOAD, UNFOLD, PRUNE, TIDY_HOSTS, FUSE, TIDY_HOSTS, PRUNE],
            // Shared memory has become a local by the end, so its atomics can be plain.
            Self::Lanes => {
                [&[EXPAND_FOR_CPU, INLINE, VECTORIZE, ESTIMATE, HALF_FOR_CPU, DEMOTE, GUARD], TIDY, &[JAM]].concat()
            }
            Self::Grid => [&[UNSTOP, BLOCKS, GRID, HALF_FOR_GRID, GUARD], TIDY].concat(),
            Self::Shader => {
                [&[FLATTEN, UNSTOP, DCE, BLOCKS, GRID, HALF_FOR_SHADER, WORDS, GUARD, CSE, SIMPLIFY, INTEGERS], TIDY]
                    .concat()
            }
        }
    }

    pub fn run(self, module: &mut Module, cx: &mut Context) -> Result<(), Box<Diagnostic>> {
        if cfg!(debug_assertions) {
            return self.passes().iter().try_for_each(|pass| pass.run(module, cx));
        }
        self.passes().iter().for_each(|pass| (pass.run)(module, cx));
        verify(module, &format!("the passes of stage {self:?}"))
    }
}

impl Pass {
    pub fn named(name: &str) -> Option<Self> {
        Stage::ALL.iter().flat_map(|stage| stage.passes()).find(|pass| pass.name == name)
    }

    pub fn run(self, module: &mut Module, cx: &mut Context) -> Result<(), Box<Diagnostic>> {
        (self.run)(module, cx);
        verify(module, &format!("the `{}` pass", self.name))
    }
}

/// Blames `culprit` if `module` breaks a rule of the IR.
pub fn verify(module: &Module, culprit: &str) -> Result<(), Box<Diagnostic>> {
    let verified = module.functions.values().try_for_each(|function| ir::verify(module, function));
    verified.map_err(|error| Diagnostic::internal(format!("{culprit} made invalid IR {error}")).into())
}

/// Runs [`TIDY`] on one function.
fn tidy(function: &mut Function, fields: &PrimaryMap<FieldId, Field>) {
    let functions = [function.clone()].into_iter().collect();
    let mut module = Module { fields: fields.clone(), functions, ..Module::default() };
    TIDY.iter().for_each(|pass| (pass.run)(&mut module, &mut Context::new(FloatMode::Strict)));
    module.functions.into_iter().for_each(|(_, tidied)| *function = tidied);
}

fn tidy_hosts(Module { functions, fields, .. }: &mut Module) {
    functions.values_mut().filter(|function| function.kind.is_host()).for_each(|host| tidy(host, fields));
}

fn prune(module: &mut Module, cx: &mut Context) {
    let entries = cx.boundary.entries.as_ref();
    inline::prune(module, |function| function.kind.is_host() && entries.is_none_or(|it| it.contains(&function.name)));
}

fn lower_half(module: &mut Module, casts: Casts) {
    on_device(module, |function| half::lower::run(function, casts));
}

fn each(module: &mut Module, pass: impl FnMut(&mut Function)) {
    module.functions.values_mut().for_each(pass);
}

/// Leaves out routines, whose arithmetic the loader does exactly as it is written.
fn on_device(module: &mut Module, pass: impl FnMut(&mut Function)) {
    module.functions.values_mut().filter(|function| function.kind != FunctionKind::Routine).for_each(pass);
}
