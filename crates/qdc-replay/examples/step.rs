//! Steps a recorded scene with no Python, and says how long that takes: step RECORDING BUNDLE [FIELD]...

use std::error::Error;
use std::time::Instant;

use qdc_loader::Module;
use qdc_replay::{Player, Recording};

fn main() -> Result<(), Box<dyn Error>> {
    let started = Instant::now();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, bundle, shown @ ..] = &arguments[..] else {
        return Err("usage: step RECORDING BUNDLE [FIELD]...".into());
    };
    // SAFETY: the user has asked for this code to be run.
    let (recording, module) = unsafe { (Recording::open(folder)?, Module::load(bundle)?) };
    let mut player = Player::new(&recording, &module)?;

    let mut times = Vec::new();
    for step in recording.steps() {
        // SAFETY: the launches stayed in bounds when they were recorded.
        unsafe {
            player.play_to(step.start)?;
            let before = Instant::now();
            player.play_to(step.end)?;
            module.sync()?;
            times.push(before.elapsed());
        }
        if times.len() == 1 {
            println!("first step: {:.1} ms after the start", started.elapsed().as_secs_f64() * 1e3);
        }
    }
    times.sort();
    let median = times.get(times.len() / 2).ok_or("the recording has no steps: record it with --step")?;
    println!("median step: {:.3} ms of {}", median.as_secs_f64() * 1e3, times.len());

    for name in shown {
        println!("{name}: {:?}", module.field(name)?.to_vec::<f32>()?);
    }
    Ok(())
}
