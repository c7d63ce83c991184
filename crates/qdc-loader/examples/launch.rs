//! Measures what a launch costs from Rust. Its argument is a bundle of `bench/workloads/launch.qd.py`.

use std::env;
use std::error::Error;
use std::time::Instant;

use qdc_loader::{Arch, Module, Options, args};

const JOINTS: usize = 32;
const CALLS: u32 = 100_000;
const ROUNDS: usize = 21;

fn report(what: &str, mut call: impl FnMut() -> Result<(), qdc_loader::Error>) -> Result<(), qdc_loader::Error> {
    let round = |_| {
        let started = Instant::now();
        (0..CALLS).try_for_each(|_| call()).map(|()| started.elapsed() / CALLS)
    };
    let mut times = (0..ROUNDS).map(round).collect::<Result<Vec<_>, _>>()?;
    times.sort();
    println!("{what}: {:?} in the median round, {:?} in the fastest", times[ROUNDS / 2], times[0]);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("give the path of the bundle")?;
    // SAFETY: the user trusts the bundle.
    let servo = unsafe { Module::load_with(path, &Options::new().arch(Arch::Cpu)) }?.entry("servo")?;
    let [mut angle, mut rate, target, gain] = [0.0, 0.0, 0.5, 10.0f32].map(|value| vec![value; JOINTS]);
    let (damping, dt) = (0.0f32, 1e-3f32);

    // SAFETY: the four arrays are equally long.
    report("checked at each call", || unsafe {
        servo.call(&args![&mut angle, &mut rate, &target, &gain, damping, dt]).map(drop)
    })?;
    let bound = servo.bind(args![&mut angle, &mut rate, &target, &gain, damping, dt])?;
    // SAFETY: as above.
    Ok(report("bound once", || unsafe { bound.call().map(drop) })?)
}
