//! Numbers that are set when the bundle is loaded: extents, and what is computed from them and from constants.
//!
//! Invariant: a formula computes as the constant that it stands for would, by Python's rules. No code that is emitted
//! depends on the value that it has by default, which serves only to find mistakes early.

use qdc_bundle::abi::MAX_EXTENT;
use qdc_bundle::{Extent, Formula as Term, Operation, Solution};
use rustc_hash::FxHashMap;

use super::Number;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{Op, Scalar, ScalarOp, Size, Type};

/// The code of the error for testing a formula while compiling. To abandon such a statement might drop a check.
pub const TESTED_EXTENT: &str = "tested-extent";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Formula {
    pub id: u32,
    /// `u1`, `i64` or `f64`, for Python's `bool`, `int` and `float`.
    pub kind: Scalar,
}

impl Formula {
    pub fn int(id: u32) -> Self {
        Self { id, kind: Scalar::I64 }
    }

    /// A constant of the same Python type.
    pub fn example(self) -> Value {
        match self.kind {
            Scalar::U1 => Value::Bool(false),
            Scalar::I64 => Value::Int(0),
            _ => Value::Float(0.0),
        }
    }
}

/// The kind of Python number that holds a `scalar`.
pub fn kind_of(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::U1 => scalar,
        _ if scalar.is_float() => Scalar::F64,
        _ => Scalar::I64,
    }
}

/// Those of a compilation, each once.
#[derive(Default)]
pub struct Formulas {
    pub terms: Vec<Term>,
    ids: FxHashMap<Term, u32>,
    defaults: Solution,
}

impl Formulas {
    fn add(&mut self, term: Term) -> std::result::Result<u32, String> {
        if let Some(&id) = self.ids.get(&term) {
            return Ok(id);
        }
        let id = self.terms.len() as u32;
        self.terms.push(term.clone());
        self.defaults.advance(&self.terms, &[]).inspect_err(|_| drop(self.terms.pop()))?;
        self.ids.insert(term, id);
        Ok(id)
    }

    /// The length of an axis while every extent has its default.
    pub fn default_length(&self, size: Size) -> std::result::Result<u32, String> {
        match size {
            Size::Fixed(length) => Ok(length),
            Size::Formula(id) => self.defaults.length(&self.terms, id, "an array"),
        }
    }

    pub fn text(&self, id: u32) -> String {
        Term::text(&self.terms, id)
    }
}

impl From<Size> for Value {
    fn from(size: Size) -> Self {
        match size {
            Size::Fixed(length) => Self::Int(length.into()),
            Size::Formula(id) => Self::Formula(Formula::int(id)),
        }
    }
}

impl Value {
    /// It or its first entry that is a formula.
    pub fn first_formula(&self) -> Option<Formula> {
        self.entries().iter().find_map(|entry| if let Self::Formula(formula) = entry { Some(*formula) } else { None })
    }
}

impl Interpreter<'_> {
    pub fn declare_extent(&mut self, name: String, default: &Value) -> Result<Value> {
        let default = self.known_size(default, "the default of an extent", MAX_EXTENT)? as u32;
        let mut others = self.output.formulas.terms.iter().filter_map(Term::as_extent);
        if let Some(other) = others.find(|other| other.name == name && other.default != default) {
            return self.fail("value", format!("the extent `{name}` has the default {} already", other.default));
        }
        self.formula(Term::Extent(Extent { name, default }), Scalar::I64).map(Value::Formula)
    }

    /// Keeps the bundle from loading unless `verdict` is true.
    pub fn assert_at_load(&mut self, verdict: Formula, reason: Option<String>) -> Result<()> {
        self.spend_on_object()?;
        self.output.formulas.add(Term::Assert(verdict.id, reason)).map(drop).or_else(|fault| self.fail("raised", fault))
    }

    fn formula(&mut self, term: Term, kind: Scalar) -> Result<Formula> {
        self.spend_on_object()?;
        self.output.formulas.add(term).map(|id| Formula { id, kind }).or_else(|fault| self.fail("value", fault))
    }

    /// A formula, or a known scalar as one.
    fn as_formula(&mut self, value: &Value) -> Result<Formula> {
        match *value.plain() {
            Value::Formula(formula) => Ok(formula),
            Value::Bool(truth) => self.formula(Term::Int(truth.into()), Scalar::U1),
            Value::Int(int) if let Ok(int) = int.try_into() => self.formula(Term::Int(int), Scalar::I64),
            Value::Int(_) => self.unsupported("integers of more than 64 bits beside an extent"),
            Value::Float(real) => self.formula(Term::Real(real.to_bits()), Scalar::F64),
            _ => self.expected("a number", value),
        }
    }

    /// `op` on formulas and known scalars, as [`Self::fold`] would have it. Gives nothing if it needs a type's width.
    pub fn defer(&mut self, op: ScalarOp, operands: &[Value]) -> Result<Option<Value>> {
        use ScalarOp::*;

        let Some(operation) = Operation::from_name(op.name()).filter(|_| !matches!(op, Popcount | Clz)) else {
            return Ok(None);
        };
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        let (a, b) = (self.as_formula(first)?, self.as_formula(last)?);
        let is_reciprocal = op == Pow && last.as_int().is_some_and(|exponent| exponent < 0);
        let is_real = a.kind.is_float() || b.kind.is_float() || is_reciprocal || !op.accepts(Scalar::I64);
        let kind = match op {
            _ if is_real && !op.accepts(Scalar::F64) => return self.needs_integers(op, "float"),
            // These let shapes that are alike be seen to be.
            Eq | Ne if a == b && !is_real => return Ok(Some(Value::Bool(op == Eq))),
            Mul if matches!(first, Value::Int(1)) && b.kind == Scalar::I64 => return Ok(Some(last.clone())),
            _ if op.compares() => Scalar::U1,
            And | Or | Xor if [a.kind, b.kind] == [Scalar::U1; 2] => Scalar::U1,
            _ if is_real => return self.defer_on_reals(operation, operands).map(Some),
            _ => Scalar::I64,
        };
        self.formula(Term::Apply(operation, [a.id, b.id]), kind).map(|result| Some(Value::Formula(result)))
    }

    pub fn defer_on_reals(&mut self, operation: Operation, operands: &[Value]) -> Result<Value> {
        let mut real = |operand| self.as_formula(operand).and_then(|it| self.convert_formula(it, Scalar::F64));
        let operands = [real(&operands[0])?.id, real(&operands[operands.len() - 1])?.id];
        self.formula(Term::Apply(operation, operands), Scalar::F64).map(Value::Formula)
    }

    /// The Python number that `formula` becomes as a `scalar`. The bundle does not load unless it fits.
    pub fn convert_formula(&mut self, formula: Formula, scalar: Scalar) -> Result<Formula> {
        self.formula(Term::Convert(scalar, formula.id), kind_of(scalar))
    }

    /// `formula` as a run-time number of type `scalar`.
    pub fn emit_formula(&mut self, formula: Formula, scalar: Scalar) -> Result<Number> {
        self.current_region()?;
        let converted = self.convert_formula(formula, scalar)?;
        let value = self.b().value(Op::Formula(converted.id), &[], Type::of(scalar));
        Ok(self.number(value))
    }

    /// `value` as a routine reads it. Its arithmetic may stand under a test, and so cannot be done at load.
    pub fn emit_formulas(&mut self, value: &Value) -> Result<Value> {
        self.broadcast(std::slice::from_ref(value), |this, scalars| match scalars[0] {
            Value::Formula(formula) => this.emit_formula(formula, formula.kind).map(Value::Number),
            _ => Ok(scalars[0].clone()),
        })
    }

    /// Undoes [`Self::emit_formulas`] for a scalar.
    pub fn formula_behind(&mut self, value: &Value) -> Option<Formula> {
        let number = match *value {
            Value::Formula(formula) => return Some(formula),
            Value::Number(number) if self.stage.is_routine() => number,
            _ => return None,
        };
        let (Op::Formula(id), _) = self.b().definition(number.value)? else { return None };
        let Term::Convert(kind, id) = self.output.formulas.terms[id as usize] else { return None };
        Some(Formula { id, kind })
    }

    /// The length of an axis of an array that the module makes.
    pub fn size(&self, length: &Value) -> Result<Size> {
        match *length {
            Value::Formula(Formula { id, kind: Scalar::I64 }) => Ok(Size::Formula(id)),
            Value::Formula(formula) => self.expected("an integer as the length of an axis", &formula.example()),
            _ => self.known_size(length, "the length of an axis", MAX_EXTENT).map(|it| Size::Fixed(it as u32)),
        }
    }

    /// Refuses `formula` in the role of `what`.
    pub fn set_at_load<T>(&self, code: &'static str, formula: Formula, what: &str) -> Result<T> {
        let text = self.output.formulas.text(formula.id);
        let message = format!("{what} must be known while compiling, but `{text}` is set when the bundle is loaded");
        let help = "use it in a shape, in an `assert`, or as a run-time number in a kernel or a routine";
        self.fail_with(code, message, help)
    }
}
