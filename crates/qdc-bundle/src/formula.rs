//! Extents, which a program sets when it loads a bundle, and the numbers that are computed from them then.
//!
//! Invariant: a formula refers only to those before it, and computes as Python does. Where Python would raise, or would
//! need more than 64 bits, the bundle does not load.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::abi::{MAX_EXTENT, Slot};
use crate::operation::Number::{self, Int, Real};
use crate::{Field, Operation, Scalar, validate};

/// Formulas may share their operands, so the text of one could otherwise be exponentially long.
const MAX_SHOWN_DEPTH: u32 = 8;

/// An operand is a position in [`Index::formulas`](crate::Index::formulas).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Formula {
    Extent(Extent),
    Int(i64),
    /// The bits of an `f64`.
    Real(u64),
    /// On integers if both operands are, and otherwise on reals. An operation with one operand has it twice.
    Apply(Operation, [u32; 2]),
    /// Rounds to a float type, and truncates to an integer type, which must hold the result.
    Convert(Scalar, u32),
    /// Its operand, which must not be zero. The source may give a reason.
    Assert(u32, Option<String>),
}

/// A whole number from 0 to [`MAX_EXTENT`] that a program may choose.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    /// An identifier, unique in its bundle.
    pub name: String,
    pub default: u32,
}

impl Formula {
    pub fn as_extent(&self) -> Option<&Extent> {
        if let Self::Extent(extent) = self { Some(extent) } else { None }
    }

    pub(crate) fn operands(&self) -> &[u32] {
        match self {
            Self::Extent(_) | Self::Int(_) | Self::Real(_) => &[],
            Self::Apply(_, operands) => operands,
            Self::Convert(_, operand) | Self::Assert(operand, _) => std::slice::from_ref(operand),
        }
    }

    /// One of `formulas` as Python would write it, for people.
    pub fn text(formulas: &[Self], position: u32) -> String {
        Shown { formulas, position, depth: 0, is_operand: false }.to_string()
    }
}

/// The value of each formula, for one choice of extents.
#[derive(Clone, Debug, Default)]
pub struct Solution {
    values: Vec<(Number, Slot)>,
    extents: Vec<(String, usize)>,
}

impl Solution {
    /// Computes valid `formulas`, and gives `fields` the shapes that follow. Of two values for an extent, the later
    /// counts.
    pub fn new(formulas: &[Formula], chosen: &[(String, usize)], fields: &mut [Field]) -> Result<Self, String> {
        let names = || formulas.iter().filter_map(Formula::as_extent).map(|extent| &extent.name);
        if let Some((name, _)) = chosen.iter().find(|(name, _)| !names().any(|known| known == name)) {
            let known = names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            return Err(format!("the bundle has no extent `{name}`; it has {known}"));
        }
        let mut solution = Self::default();
        formulas.iter().try_for_each(|_| solution.advance(formulas, chosen))?;
        fields.iter_mut().try_for_each(|field| solution.reshape(formulas, field))?;
        Ok(solution)
    }

    /// Computes the first of `formulas` that it has not yet.
    pub fn advance(&mut self, formulas: &[Formula], chosen: &[(String, usize)]) -> Result<(), String> {
        let position = self.values.len();
        let number = |operand: u32| self.values[operand as usize].0;
        let (result, scalar) = match formulas[position] {
            Formula::Extent(Extent { ref name, default }) => {
                let value = chosen.iter().rfind(|(chosen, _)| chosen == name).map_or(default as usize, |it| it.1);
                if value > MAX_EXTENT {
                    return Err(format!("the extent `{name}` must be from 0 to {MAX_EXTENT}, not {value}"));
                }
                self.extents.push((name.clone(), value));
                (Ok(Int(value as i128)), None)
            }
            Formula::Int(int) => (Ok(Int(int.into())), None),
            Formula::Real(bits) => (Ok(Real(f64::from_bits(bits))), None),
            Formula::Apply(operation, operands) => (apply(operation, operands.map(number)), None),
            Formula::Convert(scalar, operand) => (convert(number(operand), scalar), Some(scalar)),
            Formula::Assert(operand, ref reason) => (assert(number(operand), reason.as_deref()), None),
        };
        let result = result.map_err(|fault| self.blame(formulas, position as u32, &fault))?;
        let widest = if let Int(_) = result { Scalar::I64 } else { Scalar::F64 };
        self.values.push((result, result.write(scalar.unwrap_or(widest))));
        Ok(())
    }

    /// Each extent and its value.
    pub fn extents(&self) -> &[(String, usize)] {
        &self.extents
    }

    /// A formula's value, as the type that it converts to, or else as an `i64` or an `f64`.
    #[inline]
    pub fn slot(&self, formula: u32) -> Slot {
        self.values[formula as usize].1
    }

    /// A formula's value as the length of an axis of `subject`.
    pub fn length(&self, formulas: &[Formula], formula: u32, subject: &str) -> Result<u32, String> {
        match self.values[formula as usize].0 {
            Int(length) if (0..=MAX_EXTENT as i128).contains(&length) => Ok(length as u32),
            other => {
                let fault = format!("is {other}, but an axis of {subject} must be from 0 to {MAX_EXTENT} long");
                Err(self.blame(formulas, formula, &fault))
            }
        }
    }

    fn reshape(&self, formulas: &[Formula], field: &mut Field) -> Result<(), String> {
        let subject = format!("field `{}`", field.name);
        for (length, formula) in field.shape.iter_mut().zip(&field.formulas) {
            *length = formula.map_or(Ok(*length), |formula| self.length(formulas, formula, &subject))?;
        }
        validate::field(field).map_err(|fault| format!("{}{subject} {fault}", self.circumstances()))
    }

    fn blame(&self, formulas: &[Formula], formula: u32, fault: &str) -> String {
        format!("{}`{}` {fault}", self.circumstances(), Formula::text(formulas, formula))
    }

    fn circumstances(&self) -> String {
        let values: String = self.extents.iter().map(|(name, value)| format!("{name} = {value}, ")).collect();
        if values.is_empty() { values } else { format!("with {values}") }
    }
}

/// An error is the rest of a sentence that starts with the formula.
fn apply(operation: Operation, operands: [Number; 2]) -> Result<Number, String> {
    use Operation::*;

    let [a, b] = operands.map(Number::real);
    let exact = match (operation, operands) {
        (Div | Rem | FloorDiv | FloorMod, _) if b == 0.0 => return Err("divides by zero".into()),
        (Pow | Shl | Shr, [Int(_), Int(..0)]) => return Err("has a negative right operand".into()),
        (Eq | Ne | Lt | Le, [Int(_), Int(_)]) => {
            Some(operation.evaluate(Scalar::I64, operands.map(|it| it.write(Scalar::I64))).into())
        }
        (Eq | Ne | Lt | Le, _) => Some(operation.evaluate(Scalar::F64, [a, b].map(f64::to_bits)).into()),
        (Pow, [Int(a), Int(b)]) => u32::try_from(b).ok().and_then(|b| a.checked_pow(b)),
        (Shl, [Int(a), Int(b)]) => a.checked_mul(1 << b.min(64)),
        (Shr, [Int(a), Int(b)]) => Some(a >> b.min(64)),
        (_, [Int(a), Int(b)]) => Some(operation.on_integers(a, b, i64::BITS)),
        _ => {
            let result = operation.on_reals(a, b);
            let is_excused = !a.is_finite() || !b.is_finite();
            return if result.is_finite() || is_excused { Ok(Real(result)) } else { Err("has no finite value".into()) };
        }
    };
    exact.filter(|&int| i64::try_from(int).is_ok()).map(Int).ok_or_else(|| "needs more than 64 bits".into())
}

fn convert(number: Number, scalar: Scalar) -> Result<Number, String> {
    let converted = Number::read(number.write(scalar), scalar);
    match (number, converted) {
        _ if scalar == Scalar::U1 => Ok(Int((number.real() != 0.0).into())),
        (_, Real(_)) => Ok(converted),
        (Int(exact), Int(int)) if int == exact => Ok(converted),
        (Real(real), Int(int)) if int as f64 == real.trunc() && i64::try_from(int).is_ok() => Ok(converted),
        _ => Err(format!("is {number}, which does not fit in `{scalar}`")),
    }
}

fn assert(number: Number, reason: Option<&str>) -> Result<Number, String> {
    match reason {
        _ if number.real() != 0.0 => Ok(number),
        Some(reason) => Err(format!("does not hold: {reason}")),
        None => Err("does not hold".into()),
    }
}

#[derive(Clone, Copy)]
struct Shown<'a> {
    formulas: &'a [Formula],
    position: u32,
    depth: u32,
    is_operand: bool,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner = |position, is_operand| Self { position, is_operand, depth: self.depth + 1, ..*self };
        match self.formulas[self.position as usize] {
            Formula::Extent(ref extent) => f.write_str(&extent.name),
            Formula::Int(int) => write!(f, "{int}"),
            Formula::Real(bits) => write!(f, "{}", Real(f64::from_bits(bits))),
            _ if self.depth == MAX_SHOWN_DEPTH => f.write_str("..."),
            Formula::Convert(Scalar::I64, operand) => write!(f, "int({})", inner(operand, false)),
            // The source seldom spells out the others, and one that fails names its type.
            Formula::Convert(_, operand) => inner(operand, self.is_operand).fmt(f),
            Formula::Assert(operand, _) => write!(f, "assert {}", inner(operand, false)),
            Formula::Apply(Operation::Neg, [a, _]) => write!(f, "-{}", inner(a, true)),
            Formula::Apply(operation, [a, b]) => match symbol(operation) {
                Some(symbol) if self.is_operand => write!(f, "({} {symbol} {})", inner(a, true), inner(b, true)),
                Some(symbol) => write!(f, "{} {symbol} {}", inner(a, true), inner(b, true)),
                None if a == b => write!(f, "{}({})", operation.name(), inner(a, false)),
                None => write!(f, "{}({}, {})", operation.name(), inner(a, false), inner(b, false)),
            },
        }
    }
}

fn symbol(operation: Operation) -> Option<&'static str> {
    use Operation::*;

    #[rustfmt::skip]
    const SYMBOLS: &[(Operation, &str)] = &[
        (Add, "+"), (Sub, "-"), (Mul, "*"), (Div, "/"), (FloorDiv, "//"), (FloorMod, "%"), (Pow, "**"), (And, "&"),
        (Or, "|"), (Xor, "^"), (Shl, "<<"), (Shr, ">>"), (Eq, "=="), (Ne, "!="), (Lt, "<"), (Le, "<="),
    ];
    SYMBOLS.iter().find(|(known, _)| *known == operation).map(|&(_, symbol)| symbol)
}
