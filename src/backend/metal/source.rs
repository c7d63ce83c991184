//! Writes a module as Metal Shading Language.
//!
//! naga's kernels take the parameters that wgpu binds, so each signature is rewritten to the launch ABI's. The bodies
//! are left as they are, but that a subgroup's barrier is made to order the heap too.

use itertools::Itertools;
use naga::Module;
use naga::back::msl::{self, BindTarget, EntryPointResources, Options, PipelineOptions};
use qdc_bundle::abi::{METAL_BLOCK_BUFFER, METAL_HEAP_BUFFERS};

use super::heap::View;
use super::memory::BLOCK_BINDING;
use super::{Written, validate};

/// The first with atomic floats.
pub const LANGUAGE_VERSION: (u8, u8) = (3, 0);

/// The loader can turn fast math off when it compiles the source, but has no option for contraction.
const PREAMBLE: &str = "// Compile with fast math off.\n#pragma STDC FP_CONTRACT OFF\n";
const LANE_BARRIER: &str = "simdgroup_barrier(metal::mem_flags::mem_threadgroup";
const HEAP_BUFFER: u32 = METAL_HEAP_BUFFERS[0];

pub fn write(module: &Module) -> Written<String> {
    let (text, written) = msl::write_string(module, &validate(module)?, &options(module), &PipelineOptions::default())?;
    let (mut source, mut rest) = (PREAMBLE.to_owned(), text.as_str());
    for (entry_point, name) in module.entry_points.iter().zip(written.entry_point_names) {
        let (before, after) = rest.split_once(&format!(" {}(\n", name?)).ok_or("a kernel is missing")?;
        let (parameters, after) = after.split_once(") {\n").ok_or("a kernel has no body")?;
        source.extend([before, " ", &entry_point.name, &opening(parameters)]);
        rest = after;
    }
    Ok((source + rest).replace(LANE_BARRIER, &format!("{LANE_BARRIER} | metal::mem_flags::mem_device")))
}

fn options(module: &Module) -> Options {
    let buffer = |slot| BindTarget { buffer: Some(slot as u8), mutable: slot == HEAP_BUFFER, ..BindTarget::default() };
    let views = View::ALL.map(|view| (view.binding(), buffer(HEAP_BUFFER)));
    let resources = EntryPointResources {
        resources: views.into_iter().chain([(BLOCK_BINDING, buffer(METAL_BLOCK_BUFFER))]).collect(),
        sizes_buffer: Some(u8::MAX),
        immediates_buffer: None,
    };
    Options {
        lang_version: LANGUAGE_VERSION,
        per_entry_point_map: module.entry_points.iter().map(|each| (each.name.clone(), resources.clone())).collect(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Options::default()
    }
}

/// A kernel's parameters and first statements, from naga's parameters, which are one to a line.
fn opening(parameters: &str) -> String {
    let (mut kept, mut locals) = (vec![format!("device uint* heap [[buffer({HEAP_BUFFER})]]")], String::new());
    for parameter in parameters.lines().map(|line| line.trim_start_matches([',', ' '])) {
        let mut views = View::ALL.into_iter().map(View::describe);
        if let Some((name, _, element)) = views.find(|(name, ..)| parameter.contains(&format!("& {name} "))) {
            // Two buffer parameters may not alias, but two pointers made from one may.
            locals += &format!("    device {element}* {name} = reinterpret_cast<device {element}*>(heap);\n");
        } else if parameter.starts_with("threadgroup ") {
            // The host would have to give a parameter its length.
            locals += &format!("    {};\n", parameter.replace('&', ""));
        } else if !parameter.contains("_buffer_sizes") {
            // Only bounds checks would read the sizes.
            kept.push(parameter.into());
        }
    }
    format!("(\n    {}\n) {{\n{locals}", kept.iter().join(",\n    "))
}
