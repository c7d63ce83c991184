//! `--remarks`

use qdc_bundle::Family;

use crate::cli::report::{Outcome, failure};
use crate::diagnostic::Sources;
use crate::driver::{Compilation, Disk, Recipe, Remark, Target};

/// They are about the code that this machine would run, or else about the last CPU among the targets.
pub fn of(Recipe { source, settings, .. }: &Recipe, sources: &mut Sources) -> Outcome<Vec<Remark>> {
    let cpus = settings.targets().all.into_iter().filter(|target| target.family() == Family::Cpu);
    let cpu = cpus.max_by_key(|&cpu| Some(cpu) == Target::native());
    let cpu = cpu.ok_or_else(|| failure("no-target", "remarks are about code for a CPU: add `--target cpu`"))?;
    // The build has shown the diagnostics, and may have had no compilation of its own, if the cache served it.
    match Compilation::start(source, settings, &Disk, sources) {
        (Some(compilation), _) => compilation.remarks(cpu, sources),
        (None, _) => Err(failure("cannot-read", format!("{} has changed during the build", source.display()))),
    }
}
