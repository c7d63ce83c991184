//! Chooses the point at which the gradient is checked.
//!
//! Invariant: the entry runs without failing there, and what it writes to arrays that have gradients is finite.

use fastrand::Rng;
use itertools::Itertools;
use qdc_bundle::abi::MAX_EXTENT;
use qdc_bundle::{GRAD, Param, ParamKind, Signature};

use super::array::Array;
use super::subject::Subject;
use crate::cli::call::{Call, Tensor, field_name, full_shape};
use crate::cli::report::{Outcome, failure};
use crate::cli::source::assignment;
use crate::diagnostic::Diagnostic;

/// Of each axis of an array parameter, when nothing says otherwise.
const DEFAULT_LENGTH: u32 = 5;
/// Random numbers keep clear of 0 and 1, where many functions end or have a kink.
const SIZES: (f64, f64) = (0.2, 0.8);

#[derive(clap::Args)]
pub struct Start {
    /// The shape of a random array parameter [default: that of the first array of its rank, or else 5 on each axis]
    #[arg(long, value_name = "NAME=N,...", value_parser = shape)]
    shape: Vec<(String, Vec<u32>)>,
    /// Draw random values from this range [default: 0.2 to 0.8, of either sign if the entry can take that]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    range: Option<(f64, f64)>,
}

pub struct Point {
    pub arrays: Vec<Array>,
    /// All state before the entry runs, and after.
    pub before: Call,
    pub after: Call,
}

impl Point {
    pub fn array(&self, name: &str) -> Outcome<&Array> {
        self.arrays.iter().find(|array| array.name == name).ok_or_else(|| {
            let names = self.arrays.iter().map(|array| &array.name).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            failure(
                "bad-argument",
                format!("`{name}` is no array of the entry's that has a gradient; there are: {names}"),
            )
        })
    }
}

impl Start {
    pub fn point(&self, subject: &Subject, arguments: &[(String, String)], rng: &mut Rng) -> Outcome<Point> {
        if let Some((name, _)) = arguments.iter().find(|(name, _)| name.ends_with(GRAD)) {
            return Err(failure("bad-argument", format!("`{name}` cannot be given: the check sets every gradient")));
        }
        let signature = subject.joint_signature();
        let mut call = Call::given(&signature, subject.fields(), arguments)?;
        let given = call.tensors.len();
        self.add_missing_arrays(&signature, &mut call)?;
        subject.signatures().try_for_each(|signature| call.complete(signature))?;
        call.include(subject.fields());
        let arrays = arrays(subject, &call, given);

        let random = arrays.iter().filter(|array| !array.is_given).collect_vec();
        let mut attempt = |(low, high): (f64, f64), is_signed: bool| {
            for array in &random {
                let tensor = &mut call.tensors[array.values];
                for at in 0..tensor.count() {
                    let sign = if is_signed && rng.bool() { -1.0 } else { 1.0 };
                    tensor.set(at, sign * (low + (high - low) * rng.f64()));
                }
            }
            run_to_finite_outputs(subject, &arrays, &call)
        };
        let after = match self.range {
            Some(range) => attempt(range, false),
            None => attempt(SIZES, true).or_else(|_| attempt(SIZES, false)),
        };
        let names = random.iter().map(|array| format!("`{}`", array.name)).join(", ");
        let help = format!("these are random: {names}; give values that suit the entry, or `--range` or `--shape`");
        let after = after.map_err(|error| if random.is_empty() { error } else { error.help(help).into() })?;
        Ok(Point { arrays, before: call, after })
    }

    /// Adds each array parameter that has a gradient and no value.
    fn add_missing_arrays(&self, signature: &Signature, call: &mut Call) -> Outcome {
        let rank =
            |param: &Param| if let ParamKind::Array { rank, .. } = param.kind { Some(rank.into()) } else { None };
        let has_gradient =
            |param: &Param| signature.params.iter().any(|it| it.name.strip_suffix(GRAD) == Some(&param.name));
        let missing = signature.params.iter().filter(|it| has_gradient(it) && !call.params.contains_key(&it.name));
        let missing = missing.collect_vec();
        for (name, axes) in &self.shape {
            let problem = match missing.iter().find(|param| param.name == *name).and_then(|param| rank(param)) {
                Some(rank) if rank == axes.len() => continue,
                Some(rank) => format!("has rank {rank}, but `--shape` gives it rank {}", axes.len()),
                None => "takes no `--shape`: it is not an array parameter that is filled at random".into(),
            };
            return Err(failure("bad-argument", format!("`{name}` {problem}")));
        }

        let axes_of = |param: &Param| match call.params.get(&param.name) {
            Some(&at) => Some(call.tensors[at].shape[..rank(param)?].iter().map(|&it| it as u32).collect()),
            None => self.shape.iter().rfind(|(name, _)| *name == param.name).map(|(_, axes)| axes.clone()),
        };
        let shape_of = |param: &Param| {
            let like = [param]
                .into_iter()
                .chain(&signature.params)
                .filter(|other| rank(other) == rank(param))
                .find_map(axes_of);
            full_shape(&like.unwrap_or_else(|| vec![DEFAULT_LENGTH; rank(param).unwrap_or(0)]), &param.element)
        };
        for (Param { name, element, .. }, shape) in missing.into_iter().map(|it| (it, shape_of(it))).collect_vec() {
            let size = shape.iter().try_fold(element.scalar.bytes(), |size, &extent| size.checked_mul(extent));
            if size.is_none_or(|size| Vec::<u8>::new().try_reserve_exact(size).is_err()) {
                return Err(failure("cannot-run", format!("cannot allocate `{name}` with shape {shape:?}")));
            }
            let position = call.add(Tensor::zeros(element.scalar, shape));
            call.params.insert(name.clone(), position);
        }
        Ok(())
    }
}

/// The first `given` tensors of `call` are from the command line.
fn arrays(subject: &Subject, call: &Call, given: usize) -> Vec<Array> {
    let signature = subject.joint_signature();
    let array = |name: String, values: usize, gradient, offset| {
        let Tensor { scalar, shape, .. } = &call.tensors[values];
        Array { name, scalar: *scalar, shape: shape.clone(), offset, values, gradient, is_given: values < given }
    };
    let params = signature.params.iter().filter_map(|Param { name, .. }| {
        Some(array(name.clone(), call.params[name], *call.params.get(&format!("{name}{GRAD}"))?, Vec::new()))
    });
    let fields = subject.fields().iter().enumerate().filter_map(|(values, field)| {
        let gradient = subject.fields().iter().position(|it| it.name.strip_suffix(GRAD) == Some(&field.name))?;
        let (name, offset) = (field_name(field, &signature), field.offset.clone());
        subject.involves(values, gradient).then_some(array(name, call.fields[values]?, call.fields[gradient]?, offset))
    });
    params.chain(fields).unique_by(|array| array.values).collect()
}

fn run_to_finite_outputs(subject: &Subject, arrays: &[Array], before: &Call) -> Outcome<Call> {
    let after = subject.run(before.clone())?;
    for array in arrays {
        let output = &after.tensors[array.values];
        let written = output.differences(&before.tensors[array.values]);
        if let Some(at) = written.into_iter().find(|&at| !output.get(at).is_finite()) {
            let (entry, element, value) = (subject.name(), array.element(at), output.get(at));
            let message = format!("`{entry}` has no derivative at these inputs: it sets `{element}` to {value}");
            return Err(subject.blame(Diagnostic::error("not-finite", message)).into());
        }
    }
    Ok(after)
}

fn shape(text: &str) -> Result<(String, Vec<u32>), String> {
    let (name, lengths) = assignment(text)?;
    let length = |word: &str| word.trim().parse().ok().filter(|&length| length as usize <= MAX_EXTENT);
    let axes: Option<_> = lengths.split(',').map(length).collect();
    Ok((name, axes.ok_or(format!("a shape is whole numbers of at most {MAX_EXTENT}, with commas between them"))?))
}

fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends = text.split_once(',').and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    let is_range = |&(low, high): &(f64, f64)| low <= high && (high - low).is_finite();
    ends.filter(is_range).ok_or("a range is two finite numbers, the lower first, with a comma between them")
}
