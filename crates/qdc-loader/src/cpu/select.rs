//! Picks the payloads to run.
//!
//! Invariant: the machine has every feature of the level that is picked. The compiler may use any instruction of a
//! level, so the one that names it is not enough.

use std::env::consts::{ARCH, OS};

use qdc_bundle::host::missing_features;
use qdc_bundle::{Payload, System, Target, Triple};

use crate::error::list;
use crate::{Error, VectorLevel};

/// The host, or its processor with another `system`.
pub(super) fn triple(system: Option<System>) -> Result<Triple, Error> {
    let host = Triple::host().ok_or_else(|| Error::Unsupported(format!("qdc has no CPU code for {ARCH} {OS}")))?;
    Ok(Triple { system: system.unwrap_or(host.system), ..host })
}

/// Returns the payloads of the level that was asked for, or else of the best one.
pub(super) fn payloads<'a, 'file>(
    payloads: &'a [Payload<'file>],
    triple: Triple,
    asked: Option<VectorLevel>,
) -> Result<(Vec<&'a Payload<'file>>, VectorLevel), Error> {
    let native = payloads.iter().filter_map(|payload| match payload.target() {
        Target::Cpu { triple: own, level } => (Triple::parse(own) == Some(triple)).then_some((payload, *level)),
        _ => None,
    });
    let native: Vec<_> = native.collect();
    if native.is_empty() {
        let targets = list(payloads.iter().map(Payload::target));
        return Err(Error::Unsupported(format!("the bundle has no code for `cpu:{triple}`; it has {targets}")));
    }
    let mut levels: Vec<_> = native.iter().map(|&(_, level)| level).collect();
    levels.dedup();
    let chosen = choose(&levels, asked, missing_features).map_err(Error::Unsupported)?;
    Ok((native.into_iter().filter_map(|(payload, level)| (level == chosen).then_some(payload)).collect(), chosen))
}

fn choose(
    levels: &[VectorLevel],
    asked: Option<VectorLevel>,
    missing: impl Fn(VectorLevel) -> Vec<&'static str>,
) -> Result<VectorLevel, String> {
    let best = levels.iter().copied().filter(|&level| missing(level).is_empty()).max();
    // Where nothing can run, the least demanding level gives the most useful explanation.
    let level = asked.or(best).or(levels.iter().copied().min()).unwrap_or(VectorLevel::Sse2);
    let missing = missing(level);
    if !missing.is_empty() {
        return Err(format!("this machine cannot run {level} code: it lacks {}", list(missing)));
    }
    levels
        .contains(&level)
        .then_some(level)
        .ok_or_else(|| format!("the bundle has no {level} code; it has {}", list(levels)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use VectorLevel::*;

    fn on_avx2(levels: &[VectorLevel], asked: Option<VectorLevel>) -> Result<VectorLevel, String> {
        choose(levels, asked, |level| if level > Avx2 { vec!["avx512f"] } else { vec![] })
    }

    #[test]
    fn the_best_level_that_runs_is_the_default() {
        assert_eq!(on_avx2(&[Avx512, Avx2, Sse2], None), Ok(Avx2));
        assert_eq!(on_avx2(&[Sse2, Avx512], None), Ok(Sse2));
        assert_eq!(on_avx2(&[Avx512], None).unwrap_err(), "this machine cannot run avx512 code: it lacks `avx512f`");
    }

    #[test]
    fn a_level_that_is_asked_for_has_no_fallback() {
        assert_eq!(on_avx2(&[Sse2, Avx2, Avx512], Some(Sse2)), Ok(Sse2));
        assert!(on_avx2(&[Sse2, Avx2, Avx512], Some(Avx512)).unwrap_err().contains("lacks `avx512f`"));
        assert_eq!(on_avx2(&[Avx2], Some(Sse2)).unwrap_err(), "the bundle has no sse2 code; it has `avx2`");
    }
}
