//! All that the host can see once a call has ended.

use itertools::Itertools;

use crate::cli::call::{Call, Engine, Tensor};
use crate::cli::report::Outcome;
use crate::ir::Const;

pub struct State {
    pub results: Vec<Tensor>,
    /// The arguments and the exported fields, by name.
    arrays: Vec<(String, Tensor)>,
}

impl State {
    pub fn after(engine: &Engine, entry: &str, start: &Call) -> Outcome<Self> {
        let mut call = start.clone();
        let results = engine.call(engine.signature(entry)?, &mut call)?;
        let fields = engine.fields().iter().zip(&call.fields).filter_map(|(field, &at)| Some((&field.name, at?)));
        let named = call.params.iter().map(|(name, &at)| (name, at)).sorted().chain(fields);
        Ok(Self { results, arrays: named.map(|(name, at)| (name.clone(), call.tensors[at].clone())).collect() })
    }

    /// Describes the first scalar that is not as it is in `expected`.
    pub fn difference(&self, expected: &Self, tolerance: f64) -> Option<String> {
        self.tensors().zip_eq(expected.tensors()).find_map(|((name, found), (_, expected))| {
            if found.bytes() == expected.bytes() {
                return None;
            }
            let mut pairs = found.scalars().zip_eq(expected.scalars());
            let (at, (found, expected)) =
                pairs.find_position(|&(found, expected)| !agree(found, expected, tolerance))?;
            Some(format!("scalar {at} of `{name}` is {found}, and should be {expected}"))
        })
    }

    fn tensors(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let arrays = self.arrays.iter().map(|(name, tensor)| (name.as_str(), tensor));
        arrays.chain(self.results.iter().map(|result| ("return", result)))
    }
}

/// No target promises a NaN's sign or payload.
fn agree(found: Const, expected: Const, tolerance: f64) -> bool {
    if found == expected || !found.scalar().is_float() {
        return found == expected;
    }
    let (found, expected) = (found.as_float(), expected.as_float());
    found.is_nan() && expected.is_nan() || (found - expected).abs() < tolerance * (1.0 + expected.abs())
}
