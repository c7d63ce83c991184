//! Loads a bundle of `bench/workloads/saxpy.qd.py`, checks one call, and exits. `bench/start.py` times it.
//! With `--status` after the bundle, it also prints Linux's account of the process, which has its peak memory.

use std::error::Error;
use std::{env, fs};

use qdc_loader::{Arch, Module, Options, args};

const SIZE: usize = 1024;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1);
    let path = arguments.next().ok_or("give the path of the bundle")?;
    // SAFETY: the user trusts the bundle.
    let saxpy = unsafe { Module::load_with(path, &Options::new().arch(Arch::Cpu)) }?.entry("saxpy")?;
    let (x, mut y) = (vec![3.0f32; SIZE], vec![1.0f32; SIZE]);
    // SAFETY: the two arrays are equally long.
    unsafe { saxpy.call(&args![2.0f32, &x, &mut y]) }?;
    if y != [7.0; SIZE] {
        return Err("the result is wrong".into());
    }
    if arguments.next().is_some_and(|flag| flag == "--status") {
        print!("{}", fs::read_to_string("/proc/self/status")?);
    }
    Ok(())
}
