//! Any bytes as a module. It must give valid IR or an error, and every diagnostic must be drawn.

#![no_main]

#[path = "../../../src/analysis/mod.rs"]
mod analysis;
#[path = "../../../src/diagnostic/mod.rs"]
mod diagnostic;
#[path = "../../../src/frontend/mod.rs"]
mod frontend;
#[path = "../../../src/ir/mod.rs"]
mod ir;

use std::path::Path;
use std::{io, thread};

use diagnostic::{Diagnostic, Sources, Style};

const NAME: &str = "input.qd.py";
/// As `driver::jobs` gives it.
const STACK_BYTES: usize = 512 << 20;

struct OneFile<'a>(&'a [u8]);

impl frontend::Files for OneFile<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok((path == NAME).then(|| self.0.into()))
    }

    fn is_folder(&self, _: &Path) -> bool {
        false
    }
}

fn check(source: &[u8]) {
    let options = frontend::Options { source: NAME.into(), subgroups: vec![32], ..Default::default() };
    let mut sources = Sources::default();
    let (program, diagnostics) = frontend::lower(&options, &OneFile(source), &mut sources);
    assert_eq!(program.is_none(), diagnostics.iter().any(Diagnostic::is_error));
    for diagnostic in diagnostics {
        diagnostic.render(&sources, Style::Plain);
    }
    if let Some(frontend::Program { module, .. }) = program {
        module.functions.values().for_each(|function| ir::verify(&module, function).unwrap());
    }
}

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    thread::scope(|scope| drop(builder.spawn_scoped(scope, || check(source)).unwrap()));
});

/// Values at the edges of what natives and operators expect.
const ODD: &str = "0 -1 255 2**31 2**63 -2**63 2**126 -2**126*2 1e308 0.5 True None ... '' 'é' () [] {} [[]] (1,) \
    [1,2] [[1],[2]] range(0) slice(1) int object qd qd.u1 qd.i8 qd.u64 qd.f16 qd.Vector([1,2]) qd.field(int,()) \
    qd.field(float,2) float('nan') (lambda:0)";

// Nearly any change of bytes is a syntax error, and reaches nothing. So most changes replace a whole word.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut runs: Vec<_> = data[..size].chunk_by(|a, b| is_letter(a) == is_letter(b)).collect();
    let words: Vec<_> = (0..runs.len()).filter(|&at| is_letter(&runs[at][0])).collect();
    let (Some(&at), Some(&other), 1..) = (random.choice(&words), random.choice(&words), random.u8(..8)) else {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    };
    let odd: Vec<_> = ODD.split(' ').map(str::as_bytes).collect();
    runs[at] = if random.bool() { runs[other] } else { odd[random.usize(..odd.len())] };
    let changed = runs.concat();
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});
