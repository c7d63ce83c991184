//! The back end for Metal: tasks become the entry points of one naga module, which naga writes as Metal Shading
//! Language. The module is built directly, as naga's SPIR-V reader changes what atomics and barriers mean.
//!
//! Invariant: a kernel takes its argument block and the heap from the host, and nothing else.

mod arithmetic;
mod control;
mod heap;
mod memory;
mod source;
mod spirv;
mod task;
mod writer;

use std::error::Error;

use itertools::Itertools;
use naga::valid::{Capabilities, ModuleInfo, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};

pub use self::source::LANGUAGE_VERSION;
use self::task::Lowering;
use crate::diagnostic::Diagnostic;
use crate::ir::Function;

pub struct Kernel<'a> {
    pub symbol: &'a str,
    /// At [`Stage::Shader`](crate::passes::Stage::Shader), with no `f64` and no atomic of 64 bits.
    pub task: &'a Function,
    /// In each block.
    pub threads: u32,
}

pub struct Library(naga::Module);

impl Library {
    pub fn new<'a>(kernels: impl IntoIterator<Item = Kernel<'a>>) -> Self {
        let mut module = naga::Module::default();
        kernels.into_iter().for_each(|kernel| Lowering::add_entry_point(&mut module, &kernel));
        Self(module)
    }

    pub fn source(&self) -> Result<String, Box<Diagnostic>> {
        source::write(&self.0).map_err(refusal)
    }

    /// The same kernels as SPIR-V, so that tests can run them where there is no Metal.
    pub fn into_spirv(self) -> Result<rspirv::dr::Module, Box<Diagnostic>> {
        spirv::write(self.0).map_err(refusal)
    }
}

type Written<T> = Result<T, Box<dyn Error>>;

fn validate(module: &naga::Module) -> Written<ModuleInfo> {
    let capabilities = Capabilities::SHADER_INT64
        | Capabilities::SHADER_FLOAT32_ATOMIC
        | Capabilities::SUBGROUP
        | Capabilities::SUBGROUP_BARRIER;
    let mut validator = Validator::new(ValidationFlags::all(), capabilities);
    validator.subgroup_stages(ShaderStages::COMPUTE).subgroup_operations(SubgroupOperationSet::all());
    Ok(validator.validate(module)?)
}

fn refusal(error: Box<dyn Error>) -> Box<Diagnostic> {
    let causes = std::iter::successors(Some(&*error), |&error| error.source()).join(": ");
    Diagnostic::internal(format!("naga refused the code for Metal: {causes}")).into()
}
