//! Vectors and matrices as values, and the parts of them that indices and swizzles select.
//!
//! Invariant: the entries of one are all known numbers of one Python type, or all run-time numbers of one type.
//! Their methods are in `stdlib/`.

use std::fmt;
use std::rc::Rc;

use itertools::Itertools;
use qdc_bundle::Element;

use super::number::promote;
use crate::frontend::error::{Result, counted};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, Scalar, ScalarOp};

const MAX_ENTRIES: usize = 1 << 16;
const SWIZZLE_ALPHABETS: [&str; 3] = ["xyzw", "rgba", "stpq"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
}

impl Shape {
    fn of(extents: &[usize]) -> Option<Self> {
        match *extents {
            [] => Some(Self::Scalar),
            [length] => Some(Self::Vector(length)),
            [rows, columns] => Some(Self::Matrix(rows, columns)),
            _ => None,
        }
    }

    pub fn extents(self) -> Vec<usize> {
        match self {
            Self::Scalar => Vec::new(),
            Self::Vector(length) => vec![length],
            Self::Matrix(rows, columns) => vec![rows, columns],
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(length) => length,
            Self::Matrix(rows, columns) => rows.saturating_mul(columns),
        }
    }

    pub fn element(self, scalar: Scalar) -> Element {
        Element { scalar, shape: self.extents().into_iter().map(|extent| extent as u32).collect() }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => write!(f, "a scalar"),
            Self::Vector(length) => write!(f, "a vector of {length}"),
            Self::Matrix(rows, columns) => write!(f, "a {rows} by {columns} matrix"),
        }
    }
}

/// A vector or a matrix.
pub struct Matrix {
    pub shape: Shape,
    /// Row by row.
    pub entries: Vec<Value>,
}

impl Matrix {
    /// What iterating over it gives.
    pub fn rows(&self) -> Vec<Value> {
        let Shape::Matrix(_, columns) = self.shape else { return self.entries.clone() };
        self.entries.chunks(columns).map(|row| Value::shaped(Shape::Vector(columns), row.to_vec())).collect()
    }
}

impl Value {
    /// A scalar, a vector or a matrix of entries that are alike.
    pub fn shaped(shape: Shape, mut entries: Vec<Self>) -> Self {
        if shape == Shape::Scalar { entries.remove(0) } else { Self::Matrix(Rc::new(Matrix { shape, entries })) }
    }

    /// The shape of a value, or of one element of an array.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Matrix(matrix) => matrix.shape,
            Self::Place(place) => place.shape,
            Self::Array(array) => array.element,
            _ => Shape::Scalar,
        }
    }

    pub fn entries(&self) -> &[Self] {
        if let Self::Matrix(matrix) = self { &matrix.entries } else { std::slice::from_ref(self) }
    }

    /// The entry at `position`, which for a scalar is the scalar.
    pub fn entry(&self, position: usize) -> &Self {
        if let Self::Matrix(matrix) = self { &matrix.entries[position] } else { self }
    }
}

/// Some of the entries of a vector or a matrix.
pub struct Selection {
    pub shape: Shape,
    pub positions: Vec<usize>,
    /// What run-time indices add to every position.
    pub offset: Option<ir::Value>,
    /// Whether those are in bounds, if that is checked.
    pub is_valid: Option<ir::Value>,
}

impl Interpreter<'_> {
    pub fn shape(&self, extents: &[usize]) -> Result<Shape> {
        match Shape::of(extents) {
            Some(shape) if (1..=MAX_ENTRIES).contains(&shape.width()) => Ok(shape),
            Some(shape) => {
                self.fail("shape", format!("this would be {shape}, but it must have 1 to {MAX_ENTRIES} entries"))
            }
            None => self.fail("shape", "a matrix cannot have more than two axes"),
        }
    }

    /// Gives scalars one type, and makes them a value of `shape`.
    pub fn uniform(&mut self, shape: Shape, mut entries: Vec<Value>) -> Result<Value> {
        let scalars: Vec<_> = entries.iter().map(|entry| self.scalar_of(entry)).try_collect()?;
        let scalar = scalars.into_iter().fold(Scalar::U1, promote);
        let is_emitted = entries.iter().any(Value::is_emitted);
        for entry in &mut entries {
            *entry = match (entry.as_int(), &*entry) {
                (_, Value::Number(number)) if number.scalar == scalar => continue,
                _ if is_emitted => self.operand_as(entry, scalar).map(|value| Value::Number(self.number(value)))?,
                (_, &Value::Formula(formula)) if self.scalar_of(entry)? != scalar => {
                    Value::Formula(self.convert_formula(formula, super::formula::kind_of(scalar))?)
                }
                (Some(int), _) if scalar.is_float() => Value::Float(int as f64),
                (Some(int), _) if scalar != Scalar::U1 => Value::Int(int),
                _ => entry.plain().clone(),
            };
        }
        Ok(Value::shaped(shape, entries))
    }

    /// A scalar, a vector or a matrix. A list of scalars counts as a vector, and a list of rows as a matrix.
    pub fn numeric(&mut self, value: &Value) -> Result<Value> {
        if value.is_numeric() {
            return Ok(value.clone());
        }
        if !value.is_sequence() {
            return self.expected("a number, a vector or a matrix", value);
        }
        let items = self.iterate(value)?;
        let rows: Vec<_> = items.iter().map(|item| self.nested(|this| this.numeric(item))).try_collect()?;
        let row = match rows.iter().map(Value::shape).all_equal_value() {
            Err(Some((a, b))) => return self.fail("shape", format!("the items of this list differ: {a} and {b}")),
            row => row.unwrap_or(Shape::Scalar),
        };
        let shape = self.shape(&[vec![rows.len()], row.extents()].concat())?;
        self.uniform(shape, rows.iter().flat_map(Value::entries).cloned().collect())
    }

    /// `object[index]` for a vector or a matrix, or for a place that holds one.
    pub fn matrix_item(&mut self, object: &Value, index: &Value) -> Result<Value> {
        let (shape, indices) = (object.shape(), self.indices(index)?);
        let extents = shape.extents();
        if indices.len() != extents.len() || extents.is_empty() {
            let (wanted, given) = (counted(extents.len(), "index", "indices"), indices.len());
            return self.fail("index", format!("{shape} takes {wanted}, but is given {given}"));
        }
        let (mut positions, mut kept, mut offset) = (vec![0], Vec::new(), None);
        for (axis, (index, &extent)) in indices.iter().zip(&extents).enumerate() {
            let stride = extents[axis + 1..].iter().product::<usize>();
            let chosen = match (index, index.as_int()) {
                (Value::Slice(slice), _) => self.slice_positions(slice, extent).inspect(|all| kept.push(all.len()))?,
                (_, Some(known)) if (0..extent as i128).contains(&known) => vec![known as usize],
                (_, Some(known)) => return self.fail("index", format!("the index {known} is outside {shape}")),
                (_, None) => {
                    let index = self.index_operand(index)?;
                    let b = self.b();
                    let step = if stride == 1 { index } else { b.scalar_with(ScalarOp::Mul, index, stride as i128) };
                    offset = Some(offset.map_or(step, |earlier| b.scalar(ScalarOp::Add, &[earlier, step])));
                    vec![0]
                }
            };
            positions = positions.iter().cartesian_product(chosen).map(|(base, at)| base + at * stride).collect();
        }
        let mut is_valid = None;
        if offset.is_some() && self.checks_indices() {
            let scalars = indices.iter().zip(extents).filter(|(index, _)| index.is_scalar());
            let (indices, extents): (Vec<_>, Vec<_>) =
                scalars.map(|(it, extent)| (it.clone(), Value::count(extent))).unzip();
            let subject = if let Shape::Vector(_) = shape { "a vector" } else { "a matrix" };
            is_valid = self.check_indices(&indices, &[0; 2], &extents, subject)?;
        }
        self.part(object, Selection { shape: self.shape(&kept)?, positions, offset, is_valid })
    }

    /// The scalars and slices between a pair of brackets. A vector stands for its entries.
    pub fn indices(&mut self, index: &Value) -> Result<Vec<Value>> {
        let mut parts = Vec::new();
        for part in if index.is(&Value::None) { Vec::new() } else { self.spread(index)? } {
            parts.extend(self.spread(&part)?.iter().flat_map(Value::entries).cloned());
        }
        Ok(parts)
    }

    fn spread(&mut self, index: &Value) -> Result<Vec<Value>> {
        if index.is_sequence() { self.iterate(index) } else { Ok(vec![index.clone()]) }
    }

    /// `object.zyx`, if `object` is a vector and `name` is a swizzle of it.
    pub fn swizzle(&mut self, object: &Value, name: &str) -> Result<Option<Value>> {
        let (Value::Matrix(_) | Value::Place(_), Shape::Vector(length), 1..=4) = (object, object.shape(), name.len())
        else {
            return Ok(None);
        };
        let spell = |alphabet: &&str| name.chars().map(|letter| alphabet.find(letter)).collect::<Option<Vec<_>>>();
        let Some(positions) = SWIZZLE_ALPHABETS.iter().find_map(spell) else { return Ok(None) };
        if positions.iter().any(|&position| position >= length) {
            return self.fail("index", format!("`{name}` reaches outside {}", object.shape()));
        }
        let shape = if name.len() == 1 { Shape::Scalar } else { Shape::Vector(name.len()) };
        self.part(object, Selection { shape, positions, offset: None, is_valid: None }).map(Some)
    }

    fn part(&mut self, object: &Value, selection: Selection) -> Result<Value> {
        match object {
            Value::Place(place) if selection.offset.is_none() || place.is_contiguous() => {
                self.narrow(place, selection).map(|place| Value::Place(Rc::new(place)))
            }
            _ if let Some(offset) = selection.offset.filter(|_| self.stage.is_routine()) => {
                let whole = self.read(object.clone())?;
                let entries = selection.positions.iter().map(|&first| self.pick(&whole.entries()[first..], offset));
                let entries = entries.try_collect()?;
                self.uniform(selection.shape, entries)
            }
            // Only memory can be indexed at run time.
            _ if selection.offset.is_some() => {
                let copy = self.read(object.clone()).and_then(|value| self.variable(&value))?;
                self.narrow(&copy, selection).and_then(|place| self.load(&place))
            }
            _ => {
                let entries = selection.positions.iter().map(|&position| object.entry(position).clone());
                Ok(Value::shaped(selection.shape, entries.collect()))
            }
        }
    }
}
