//! Makes the payloads for CPUs, an object for each task, and for NVIDIA's and AMD's GPUs, one for all the tasks.

use itertools::Itertools;
use qdc_bundle::abi;
use serde::{Deserialize, Serialize};

use super::{Batch, Footprint, Payload, code_object};
use crate::backend::mlir::{self, Export, Output, Platform};
use crate::driver::unit::Unit;
use crate::driver::{Fallible, Target};
use crate::ir::Module;
use crate::passes::{self, Stage};

/// The last of the directives that open a PTX module, and that it may have only once.
const PTX_HEADER_END: &str = ".address_size 64\n";

#[derive(Serialize, Deserialize)]
struct Piece {
    /// An object, or PTX.
    #[serde(with = "serde_bytes")]
    code: Vec<u8>,
    footprint: Footprint,
}

pub fn payloads(batch: &Batch, platform: Platform) -> Fallible<Vec<Payload>> {
    let pieces = batch.pieces(|unit| compile(unit, platform))?;
    let usage = pieces.iter().zip(batch.units).map(|(piece, unit)| piece.footprint.usage(unit)).collect();
    let mut codes = pieces.into_iter().map(|piece| piece.code).collect_vec();
    if codes.is_empty() {
        // A loader takes a payload, even of nothing, as the sign that the bundle is for its device.
        codes.push(mlir::compile(&[], platform, Output::Payload)?);
    }
    Ok(match platform {
        Platform::Cpu(cpu) => {
            let target = qdc_bundle::Target::Cpu { triple: cpu.triple.to_string(), level: cpu.level };
            codes.into_iter().map(|bytes| Payload { target: target.clone(), bytes, usage: Vec::new() }).collect()
        }
        Platform::Nvidia(processor) => {
            let target = qdc_bundle::Target::Cuda { sm: processor.sm, ptx: processor.ptx };
            vec![Payload { target, bytes: batch.join(|| join_ptx(&codes)), usage }]
        }
        Platform::Amd(processor) => {
            let (wave, code_object_version) = (processor.wave(), processor.code_object_version());
            let target = qdc_bundle::Target::Amdgpu { processor: processor.name.into(), wave, code_object_version };
            vec![Payload { target, bytes: batch.join(|| code_object::link(&codes))?, usage }]
        }
    })
}

/// One module with all the tasks.
pub fn text(units: &[&Unit], platform: Platform, output: Output) -> Fallible<Vec<u8>> {
    let lowered: Vec<_> = units.iter().map(|unit| lower(unit, platform)).try_collect()?;
    let exports = units.iter().zip(&lowered).flat_map(|(unit, lowered)| exports(unit, lowered, platform));
    mlir::compile(&exports.collect_vec(), platform, output)
}

fn compile(unit: &Unit, platform: Platform) -> Fallible<Piece> {
    let lowered = lower(unit, platform)?;
    let code = mlir::compile(&exports(unit, &lowered, platform), platform, Output::Payload)?;
    let registers = matches!(platform, Platform::Amd(_)).then(|| code_object::registers(&code, &unit.symbol)).flatten();
    Ok(Piece { code, footprint: Footprint { registers, ..Footprint::of(Unit::task_in(&lowered)) } })
}

fn lower(unit: &Unit, platform: Platform) -> Fallible<Module> {
    unit.lower(if platform.is_gpu() { Stage::Grid } else { Stage::Lanes }, |cx| Target::Llvm(platform).configure(cx))
}

fn exports<'a>(unit: &'a Unit, lowered: &'a Module, platform: Platform) -> Vec<Export<'a>> {
    let export = |symbol, function| Export { symbol, module: lowered, function, task: &unit.task };
    let Platform::Cpu(cpu) = platform else { return vec![export(unit.symbol.clone(), Unit::task_in(lowered))] };
    let count = lowered.function_named(&passes::count_name(&unit.task.name));
    let count = count.map(|count| export(abi::count_symbol(&unit.symbol, cpu.level), &lowered.functions[count]));
    count.into_iter().chain([export(abi::run_symbol(&unit.symbol, cpu.level), Unit::task_in(lowered))]).collect()
}

/// Every name outside a kernel starts with that kernel's own, so none can clash.
fn join_ptx(modules: &[Vec<u8>]) -> Vec<u8> {
    let mut joined = modules[0].clone();
    for module in &modules[1..] {
        let text = String::from_utf8_lossy(module);
        joined.extend(text.split_once(PTX_HEADER_END).expect("LLVM gives PTX a header").1.bytes());
    }
    joined
}
