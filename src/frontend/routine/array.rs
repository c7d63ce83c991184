//! The arrays that a routine makes, and views of others.
//!
//! Invariant: an address is the first operand of whatever adds to it, which is how the driver traces it to its array.

use std::rc::Rc;

use itertools::Itertools;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::{Array, ArrayType};
use crate::frontend::value::Value;
use crate::ir::{self, Op, Scalar, ScalarOp, Size, Type, Values};

const BYTES: Type = Type::of(Scalar::I64);

fn element_size(ty: &ArrayType) -> i128 {
    (ty.element.width() * ty.scalar.bytes()) as i128
}

impl Interpreter<'_> {
    pub(super) fn address(&mut self, buffer: ir::Value) -> ir::Value {
        self.b().value(Op::Base, &[buffer], BYTES)
    }

    /// `extents` are in the order of memory.
    pub(super) fn view(&mut self, ty: &ArrayType, address: ir::Value, extents: &[ir::Value]) -> ir::Value {
        self.b().value(Op::View, &[&[address], extents].concat(), ty.buffer())
    }

    /// A new array of zeros. Its shape stays known if it is known now, or at load.
    pub fn temporary(&mut self, mut ty: ArrayType, shape: &[Value]) -> Result<Value> {
        let shape: Vec<_> = shape.iter().map(|extent| self.integer(extent, "the length of an axis")).try_collect()?;
        let (mut size, mut extents) = (Value::Int(element_size(&ty)), Values::new());
        for extent in ty.axes.in_memory(&shape) {
            let is_length = self.apply(ScalarOp::Le, &[Value::Int(0), extent.clone()])?;
            self.demand(&is_length, "ValueError", &Value::str("the length of an axis cannot be negative"))?;
            extents.extend(self.narrowed(&extent, Scalar::I32)?);
            size = self.apply(ScalarOp::Mul, &[size, extent])?;
        }
        ty.axes.extents = shape
            .iter()
            .map(|extent| match extent.as_int() {
                Some(length) => Some(Size::Fixed(length as u32)),
                None => self.formula_behind(extent).map(|formula| Size::Formula(formula.id)),
            })
            .collect();
        if ty.is_field && ty.axes.extents.is_none() {
            let message = "a field's shape must be known while compiling, but this one depends on the routine's run";
            return self.fail_with("not-static", message, "make it a `qd.ndarray`");
        }
        let size = self.narrowed(&size, BYTES.scalar())?;
        let allocate = |_| {
            let address = self.b().value(Op::Temporary, &size, BYTES);
            self.view(&ty, address, &extents)
        };
        let buffers: Values = (0..ty.buffer_count()).map(allocate).collect();
        self.array_in(ty, &buffers)
    }

    /// `length` elements of `whole`, which has one axis, from `start`. They have been checked to lie within it.
    pub fn window(&mut self, whole: &Rc<Array>, start: &Value, length: &Value) -> Result<ir::Value> {
        let (ty, buffer) = (self.array_type(whole)?, self.buffer(whole)?);
        let (start, length) = (self.operand_as(start, BYTES.scalar())?, self.operand_as(length, Scalar::I32)?);
        let (base, b) = (self.address(buffer), self.b());
        let skipped = b.scalar_with(ScalarOp::Mul, start, element_size(&ty));
        let address = b.scalar(ScalarOp::Add, &[base, skipped]);
        Ok(self.view(&ty, address, &[length]))
    }
}
