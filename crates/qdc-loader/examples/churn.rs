//! Loads a bundle of `fixtures/bundles`, launches its entries and drops it, over and over. `tools/memcheck.sh` runs it.
//!
//! valgrind sees the heap. It does not see mapped code or the stacks of threads, so this counts those itself.

use std::error::Error;
use std::{env, fs};

use qdc_loader::{Arch, Module, Options, args};

const ROUNDS: usize = 30;
/// Enough for workers to take part.
const LENGTH: usize = 1 << 16;

fn round(path: &str) -> Result<(), Box<dyn Error>> {
    // SAFETY: the user trusts the bundle.
    let module = unsafe { Module::load_with(path, &Options::new().arch(Arch::Cpu).threads(3).printer(|_| ())) }?;
    let (u, mut v, mut k) = (vec![1.0f32; LENGTH], vec![0.0f32; LENGTH], vec![1, 2, 3, 4]);
    // SAFETY: `u` and `v` are equally long, and `k` is a whole block.
    unsafe {
        module.entry("saxpy")?.call(&args![2.0f32, &u, &mut v])?;
        assert_eq!(module.entry("energy")?.call(&args![&v, 2i64])?.get::<f64>(0)?, LENGTH as f64);
        assert!(module.entry("energy")?.call(&args![&v, 0i64]).is_err());
        module.entry("mirror")?.call(&args![&mut k])?;
        module.entry("double")?.call(&args![&mut k])?;
        module.entry("report")?.call(&args![1i64, 0.5f32])?;
        module.entry("loss.grad")?.call(&args![3i64])?;
    }
    assert_eq!(k, [8, 6, 4, 2]);
    Ok(())
}

/// The threads of the process, and its executable mappings that cannot be written, as valgrind's own can.
fn resources() -> Result<(usize, usize), Box<dyn Error>> {
    let size = |line: &str| {
        let (start, end) = line.split_once(" r-x")?.0.split_once('-')?;
        Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
    };
    let code = fs::read_to_string("/proc/self/maps")?.lines().filter_map(size).sum();
    Ok((fs::read_dir("/proc/self/task")?.count(), code))
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("give the path of the bundle")?;
    round(&path)?;
    let (threads, code) = resources()?;
    (1..ROUNDS).try_for_each(|_| round(&path))?;
    let (threads_after, code_after) = resources()?;
    // A thread that has been joined may be listed for a moment longer.
    assert!(threads_after < threads + 3, "{threads} threads have become {threads_after}");
    assert_eq!(code_after, code, "bytes of code");
    println!("{ROUNDS} rounds left no threads and no code");
    Ok(())
}
