//! Run-time scalars: how literals become them, and how their types combine.
//!
//! Invariant: a literal takes the default type of its kind whatever stands beside it, as it does in Quadrants.

use super::RegionId;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, Const, Scalar};

#[derive(Clone, Copy)]
pub struct Number {
    pub value: ir::Value,
    pub scalar: Scalar,
    pub region: RegionId,
}

/// The type in which two operands meet: a float before an integer, then the wider, then the unsigned.
pub fn promote(a: Scalar, b: Scalar) -> Scalar {
    std::cmp::max_by_key(a, b, |scalar| (scalar.is_float(), scalar.bits(), !scalar.is_signed()))
}

impl Interpreter<'_> {
    /// The type that `value` names, if it names one. Python's `int` and `float` stand for the defaults.
    pub fn as_dtype(&self, value: &Value) -> Result<Option<Scalar>> {
        match value {
            Value::Dtype(scalar) => Ok(Some(*scalar)),
            Value::Class(class) if class.is_stdlib => match class.name {
                "bool" => Ok(Some(Scalar::U1)),
                "int" => self.default_int().map(Some),
                "float" => self.default_float().map(Some),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    pub fn dtype(&self, value: &Value) -> Result<Scalar> {
        self.as_dtype(value)?.map_or_else(|| self.expected("a number type, such as `qd.f32`", value), Ok)
    }

    /// The type that a scalar, or each entry of a vector or a matrix, has or would have at run time.
    pub fn scalar_of(&self, value: &Value) -> Result<Scalar> {
        match value.plain() {
            Value::Number(number) => Ok(number.scalar),
            Value::Formula(formula) => self.scalar_of(&formula.example()),
            Value::Bool(_) => Ok(Scalar::U1),
            Value::Int(_) if self.stage.is_routine() => Ok(Scalar::I64),
            Value::Float(_) if self.stage.is_routine() => Ok(Scalar::F64),
            Value::Int(_) => self.default_int(),
            Value::Float(_) => self.default_float(),
            Value::Matrix(matrix) => matrix.entries.first().map_or(Ok(Scalar::I32), |first| self.scalar_of(first)),
            Value::Place(place) => Ok(place.scalar),
            Value::Array(array) => Ok(array.scalar),
            _ => self.expected("a number", value),
        }
    }

    /// A known scalar as a `scalar`. An integer may be written with either sign, as `qd.u32(-1)` is.
    pub fn literal(&self, value: &Value, scalar: Scalar) -> Result<Const> {
        let fits = |int: i128| (-1 << (scalar.bits() - 1)..1 << scalar.bits()).contains(&int);
        match *value.plain() {
            Value::Int(int) if scalar == Scalar::U1 => Ok(Const::bool(int != 0)),
            Value::Int(int) if scalar.is_float() || fits(int) => Ok(Const::int(scalar, int)),
            Value::Int(int) => self.fail("literal", format!("{int} does not fit in `{scalar}`")),
            Value::Bool(truth) => Ok(Const::bool(truth).cast(scalar)),
            Value::Float(real) => Ok(Const::float(Scalar::F64, real).cast(scalar)),
            _ => self.expected("a number", value),
        }
    }

    pub fn constant(&mut self, constant: Const) -> Result<Number> {
        self.current_region()?;
        let value = self.b().constant(constant);
        Ok(self.number(value))
    }

    /// A scalar as an operand for the instruction that is about to be emitted.
    pub fn operand(&mut self, value: &Value) -> Result<Number> {
        let scalar = self.scalar_of(value)?;
        match *value.plain() {
            Value::Number(number) => self.check_open(number.region).map(|()| number),
            Value::Formula(formula) => self.emit_formula(formula, scalar),
            Value::Int(int) if Const::int(scalar, int).as_int() != int => {
                let wider =
                    [Scalar::U32, Scalar::I64].into_iter().find(|&wider| Const::int(wider, int).as_int() == int);
                let help = format!("give it a type, as in `qd.{}({int})`", wider.unwrap_or(Scalar::U64));
                self.fail_with("literal", format!("{int} does not fit in `{scalar}`, the type of a bare integer"), help)
            }
            _ => self.literal(value, scalar).and_then(|constant| self.constant(constant)),
        }
    }

    /// A scalar as an operand, cast to `scalar`.
    pub fn operand_as(&mut self, value: &Value, scalar: Scalar) -> Result<ir::Value> {
        let number = self.operand(value)?;
        Ok(self.b().cast(number.value, scalar))
    }

    /// A scalar as an index into an array, a vector or a matrix.
    pub fn index_operand(&mut self, index: &Value) -> Result<ir::Value> {
        if !index.is_scalar() || self.scalar_of(index)?.is_float() {
            return self.expected("an integer as an index", index);
        }
        self.operand_as(index, Scalar::I32)
    }
}
