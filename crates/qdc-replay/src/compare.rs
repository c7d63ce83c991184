//! Compares what a bundle computes with what was recorded. It is for `qdc replay`, and may change in any release.
//!
//! Invariant: every array that either Quadrants or the bundle may have written in a launch is compared after it.

use std::collections::{BTreeMap, BTreeSet};

use qdc_loader::{Field, Module, Scalar, f16};

use crate::patch::Contents;
use crate::{Error, Player, Recording};

/// What each launch starts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    Recorded,
    /// What the bundle's own launches have left.
    Computed,
}

/// Where one array is furthest from the recording after one launch.
#[derive(Clone)]
pub struct Difference {
    pub launch: usize,
    pub array: String,
    pub index: Vec<usize>,
    pub found: f64,
    pub recorded: f64,
    /// As a share of the largest finite magnitude that the array has in the whole recording. Infinite for an integer.
    pub size: f64,
}

struct Recorded {
    contents: Contents,
    /// Room for what the bundle has.
    found: Contents,
    scale: f64,
}

/// Plays the whole of `recording` on `module`, which is newly loaded, and reports each array that is not the same.
///
/// # Safety
///
/// As for [`Player::play_to`].
pub unsafe fn compare(
    recording: &Recording,
    module: &Module,
    inputs: Inputs,
    report: &mut dyn FnMut(Difference),
) -> Result<(), Error> {
    let (player, patches) = (Player::new(recording, module)?, &recording.patches[..]);
    let mut recorded = BTreeMap::new();
    for field in module.fields() {
        recorded.insert(
            field.name().to_owned(),
            Recorded { contents: zeros_like(&field)?, found: zeros_like(&field)?, scale: 0.0 },
        );
    }
    for (name, patch) in recording.launches.iter().flat_map(|launch| launch.before.iter().chain(&launch.after)) {
        let own = recorded.get_mut(player.field(name)?.name()).expect("every field has one");
        let runs = patch.runs(patches, own.contents.scalar, own.contents.bytes().len())?;
        own.scale = runs.iter().map(|(_, run)| magnitude(own.contents.scalar, run)).fold(own.scale, f64::max);
    }
    for (position, launch) in recording.launches.iter().enumerate() {
        // SAFETY: the contract is the same.
        let (arguments, results) = unsafe { player.play(launch)? };
        let mut check = |array: &str, found: &Contents, recorded: &Contents, scale: f64| {
            let difference = furthest(found, recorded, scale);
            difference.map(|it| report(Difference { launch: position, array: array.to_owned(), ..it })).is_some()
        };

        for (name, patch) in launch.before.iter().chain(&launch.after) {
            patch.apply(patches, &mut recorded.get_mut(name).expect("each was found above").contents)?;
        }
        let used: Vec<_> = player.entry(launch).fields().collect();
        let names: BTreeSet<_> = used.iter().map(Field::name).chain(launch.after.keys().map(String::as_str)).collect();
        for (name, own) in recorded.iter_mut().filter(|(name, _)| names.contains(name.as_str())) {
            let field = player.field(name)?;
            field.read_bytes(0, own.found.bytes_mut())?;
            if check(name, &own.found, &own.contents, own.scale) && inputs == Inputs::Recorded {
                field.write_bytes(0, own.contents.bytes())?;
            }
        }

        let params = &player.entry(launch).signature().params;
        for (((param, argument), found), mut own) in
            params.iter().zip(&launch.arguments).zip(&arguments).zip(player.arguments(launch)?)
        {
            let scale = magnitude(own.scalar, own.bytes());
            argument.after.apply(patches, &mut own)?;
            check(param.name.trim_end_matches('_'), found, &own, scale.max(magnitude(own.scalar, own.bytes())));
        }

        let mut all = Contents::zeros(Scalar::F64, vec![results.iter().map(|(element, _)| element.width()).sum()])?;
        launch.results.apply(patches, &mut all)?;
        let mut expected = numbers(Scalar::F64, all.bytes());
        for (at, (element, bytes)) in results.iter().enumerate() {
            let (found, own): (Vec<_>, Vec<_>) = numbers(element.scalar, bytes).zip(expected.by_ref()).unzip();
            let (found, own) = (from_floats(&found)?, from_floats(&own)?);
            let scale = if element.scalar.is_float() { magnitude(Scalar::F64, own.bytes()) } else { 0.0 };
            check(&format!("return.{at}"), &found, &own, scale);
        }
    }
    Ok(())
}

fn zeros_like(field: &Field) -> Result<Contents, Error> {
    let own_axes = field.element().shape.iter().map(|&extent| extent as usize);
    Contents::zeros(field.element().scalar, field.shape().iter().copied().chain(own_axes).collect())
}

fn from_floats(floats: &[f64]) -> Result<Contents, Error> {
    let mut contents = Contents::zeros(Scalar::F64, vec![floats.len()])?;
    contents.bytes_mut().copy_from_slice(bytemuck::cast_slice(floats));
    Ok(contents)
}

/// `None` if the two have the same bits.
fn furthest(found: &Contents, recorded: &Contents, scale: f64) -> Option<Difference> {
    // Most of an array is usually the same, and whole blocks compare quickly.
    const BLOCK: usize = 512;
    let (scalar, width) = (found.scalar, found.scalar.bytes());
    let unequal = |size: usize, (start, ours, theirs): (usize, _, _)| {
        let pairs = <[u8]>::chunks(ours, size).zip(<[u8]>::chunks(theirs, size)).zip((start..).step_by(size));
        pairs.filter(|((ours, theirs), _)| ours != theirs).map(|((ours, theirs), offset)| (offset, ours, theirs))
    };
    let scalars = unequal(BLOCK, (0, found.bytes(), recorded.bytes())).flat_map(|block| unequal(width, block));
    let measured = scalars.map(|(offset, ours, theirs)| {
        let (ours, theirs) = (number(scalar, ours), number(scalar, theirs));
        let size = match scalar.is_float() {
            true if ours == theirs || ours.is_nan() && theirs.is_nan() => 0.0,
            true if ours.is_finite() && theirs.is_finite() => (ours - theirs).abs() / scale,
            _ => f64::INFINITY,
        };
        (offset / width, ours, theirs, size)
    });
    let (mut position, ours, theirs, size) =
        measured.reduce(|worst, next| if next.3 > worst.3 { next } else { worst })?;
    let mut index = found.shape.clone();
    index.iter_mut().rev().for_each(|extent| (*extent, position) = (position % *extent, position / *extent));
    Some(Difference { launch: 0, array: String::new(), index, found: ours, recorded: theirs, size })
}

fn magnitude(scalar: Scalar, bytes: &[u8]) -> f64 {
    numbers(scalar, bytes).map(f64::abs).filter(|it| it.is_finite()).fold(0.0, f64::max)
}

fn numbers(scalar: Scalar, bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks(scalar.bytes()).map(move |bytes| number(scalar, bytes))
}

fn number(scalar: Scalar, bytes: &[u8]) -> f64 {
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let spare = 64 - 8 * bytes.len();
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).into(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        Scalar::F64 => f64::from_bits(bits),
        _ if scalar.is_signed() => ((bits << spare) as i64 >> spare) as f64,
        _ => bits as f64,
    }
}
