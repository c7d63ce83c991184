//! Appends MLIR operations to a stack of open blocks.

use std::cell::Cell;

use melior::Context;
use melior::dialect::llvm;
use melior::ir::attribute::{
    DenseElementsAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, FloatAttribute, IntegerAttribute,
    StringAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::IntegerType;
use melior::ir::{
    Attribute, Block, BlockLike, Identifier, Location, Operation, Region, RegionLike, TypeLike, ValueLike,
};

use super::Platform;
use crate::ir::{self, Const, Scalar};

pub type Type<'c> = melior::ir::Type<'c>;
/// Operations are never erased while a function is built, so a value is valid for as long as its emitter.
pub type Value<'c> = melior::ir::Value<'c, 'c>;
pub type Attributes<'a, 'c> = &'a [(&'a str, Attribute<'c>)];

pub struct Emitter<'c> {
    pub context: &'c Context,
    pub platform: Platform,
    /// That of the operations made from now on.
    pub location: Location<'c>,
    /// Innermost last.
    open: Vec<Block<'c>>,
    /// While operations are being hoisted, where in the function's own block the next one goes.
    hoist_to: Cell<Option<usize>>,
}

fn detach<'c>(value: impl ValueLike<'c>) -> Value<'c> {
    // SAFETY: the value's block goes into the function being built, which outlives every use that we make of it.
    unsafe { Value::from_raw(value.to_raw()) }
}

impl<'c> Emitter<'c> {
    pub fn new(context: &'c Context, platform: Platform) -> Self {
        Self { context, platform, location: Location::unknown(context), open: Vec::new(), hoist_to: Cell::new(None) }
    }

    pub fn ty(&self, ty: ir::Type) -> Type<'c> {
        let one = match (ty.is_number(), ty.scalar()) {
            (false, _) => self.pointer(),
            (true, Scalar::F32) => Type::float32(self.context),
            (true, Scalar::F64) => Type::float64(self.context),
            // An `f16` is held as its bits: given a `half`, LLVM may call its runtime library even to move it.
            (true, other) => self.int(other.bits()),
        };
        if ty.lanes() == 1 { one } else { Type::vector(&[ty.lanes().into()], one) }
    }

    /// The type that `f16`s have while an instruction converts them.
    pub fn half(&self, lanes: u8) -> Type<'c> {
        let one = Type::float16(self.context);
        if lanes == 1 { one } else { Type::vector(&[lanes.into()], one) }
    }

    pub fn int(&self, bits: u32) -> Type<'c> {
        IntegerType::new(self.context, bits).into()
    }

    /// Every pointer is cast to this generic one where it is made, and LLVM infers the spaces again.
    pub fn pointer(&self) -> Type<'c> {
        self.pointer_in(0)
    }

    pub fn pointer_in(&self, address_space: u32) -> Type<'c> {
        llvm::r#type::pointer(self.context, address_space)
    }

    pub fn generic(&self, pointer: Value<'c>) -> Value<'c> {
        self.convert("llvm.addrspacecast", pointer, self.pointer())
    }

    pub fn string(&self, text: &str) -> Attribute<'c> {
        StringAttribute::new(self.context, text).into()
    }

    pub fn int_attribute(&self, bits: u32, value: i64) -> Attribute<'c> {
        IntegerAttribute::new(self.int(bits), value).into()
    }

    /// Starts a block and returns its arguments.
    pub fn open(&mut self, params: &[Type<'c>]) -> Vec<Value<'c>> {
        let block = Block::new(&[]);
        let args = params.iter().map(|&ty| detach(block.add_argument(ty, Location::unknown(self.context)))).collect();
        self.open.push(block);
        args
    }

    pub fn close(&mut self, terminator: &str, operands: &[Value<'c>]) -> Region<'c> {
        self.effect(terminator, operands, &[]);
        let region = Region::new();
        region.append_block(self.open.pop().expect("a block is open"));
        region
    }

    /// Emits at the very start of the function. After its first loop or branch, an `alloca` would be a dynamic one.
    pub fn hoisted<T>(&self, emit: impl FnOnce(&Self) -> T) -> T {
        self.hoist_to.set(Some(0));
        let result = emit(self);
        self.hoist_to.set(None);
        result
    }

    /// Makes an operation without emitting it.
    pub fn make(
        &self,
        name: &str,
        operands: &[Value<'c>],
        results: &[Type<'c>],
        attributes: Attributes<'_, 'c>,
        regions: Vec<Region<'c>>,
    ) -> Operation<'c> {
        let attributes: Vec<_> =
            attributes.iter().map(|&(name, value)| (Identifier::new(self.context, name), value)).collect();
        OperationBuilder::new(name, self.location)
            .add_operands(operands)
            .add_results(results)
            .add_attributes(&attributes)
            .add_regions_vec(regions)
            .build()
            .expect("only type inference can fail")
    }

    pub fn push(&self, operation: Operation<'c>) -> Vec<Value<'c>> {
        let operation = match self.hoist_to.get() {
            Some(position) => {
                self.hoist_to.set(Some(position + 1));
                self.open[0].insert_operation(position, operation)
            }
            None => self.open.last().expect("a block is open").append_operation(operation),
        };
        operation.results().map(detach).collect()
    }

    pub fn effect(&self, name: &str, operands: &[Value<'c>], attributes: Attributes<'_, 'c>) {
        self.push(self.make(name, operands, &[], attributes, Vec::new()));
    }

    pub fn value(
        &self,
        name: &str,
        operands: &[Value<'c>],
        result: Type<'c>,
        attributes: Attributes<'_, 'c>,
    ) -> Value<'c> {
        self.push(self.make(name, operands, &[result], attributes, Vec::new()))[0]
    }

    /// An operation that gives the type of its last operand.
    pub fn like(&self, name: &str, operands: &[Value<'c>]) -> Value<'c> {
        self.value(name, operands, operands[operands.len() - 1].r#type(), &[])
    }

    pub fn intrinsic(&self, name: &str, operands: &[Value<'c>], result: Type<'c>) -> Value<'c> {
        self.call_intrinsic(name, operands, &[result])[0]
    }

    pub fn call_intrinsic(&self, name: &str, operands: &[Value<'c>], results: &[Type<'c>]) -> Vec<Value<'c>> {
        let attributes = [
            ("intrin", self.string(name)),
            ("operandSegmentSizes", DenseI32ArrayAttribute::new(self.context, &[operands.len() as i32, 0]).into()),
            ("op_bundle_sizes", DenseI32ArrayAttribute::new(self.context, &[]).into()),
        ];
        self.push(self.make("llvm.call_intrinsic", operands, results, &attributes, Vec::new()))
    }

    pub fn convert(&self, name: &str, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        if value.r#type() == to { value } else { self.value(name, &[value], to, &[]) }
    }

    pub fn select(&self, condition: Value<'c>, if_true: Value<'c>, if_false: Value<'c>) -> Value<'c> {
        self.like("arith.select", &[condition, if_true, if_false])
    }

    /// `constant` in each of `lanes` lanes.
    pub fn constant(&self, constant: Const, lanes: u8) -> Value<'c> {
        let scalar = constant.scalar();
        let ty = self.ty(ir::Type::of(scalar).with_lanes(lanes));
        // A float attribute is made from a double, which would not keep a NaN's payload.
        if constant.as_float().is_nan() || scalar == Scalar::F16 {
            let bits = self.constant(Const::from_bits(ir::Type::of(scalar).as_bits().scalar(), constant.bits()), lanes);
            return self.convert("arith.bitcast", bits, ty);
        }
        let one = match scalar.is_float() {
            true => FloatAttribute::new(self.context, self.ty(ir::Type::of(scalar)), constant.as_float()).into(),
            false => self.int_attribute(scalar.bits(), constant.bits().cast_signed()),
        };
        let all = if lanes == 1 { one } else { DenseElementsAttribute::splat(ty, one).into() };
        self.value("arith.constant", &[], ty, &[("value", all)])
    }

    /// The whole number `value` in every lane of the number type `ty`.
    pub fn number(&self, ty: ir::Type, value: i128) -> Value<'c> {
        self.constant(Const::int(ty.scalar(), value), ty.lanes())
    }

    pub fn lane_ids(&self, ty: ir::Type) -> Value<'c> {
        let ids: Vec<_> = (0..ty.lanes()).map(|lane| self.int_attribute(ty.scalar().bits(), lane.into())).collect();
        let ids = DenseElementsAttribute::new(self.ty(ty), &ids).expect("a vector is a shaped type");
        self.value("arith.constant", &[], self.ty(ty), &[("value", ids.into())])
    }

    /// A number in each of `lanes` lanes.
    pub fn splat(&self, value: Value<'c>, lanes: u8) -> Value<'c> {
        self.convert("vector.broadcast", value, Type::vector(&[lanes.into()], value.r#type()))
    }

    /// One lane of `vector`. `ty` is the type of either.
    pub fn extract(&self, vector: Value<'c>, lane: usize, ty: ir::Type) -> Value<'c> {
        let lane = self.number(ir::Type::INDEX, lane as i128);
        self.value("llvm.extractelement", &[vector, lane], self.ty(ty.with_lanes(1)), &[])
    }

    pub fn insert(&self, vector: Value<'c>, lane: usize, one: Value<'c>) -> Value<'c> {
        let lane = self.number(ir::Type::INDEX, lane as i128);
        self.value("llvm.insertelement", &[vector, one, lane], vector.r#type(), &[])
    }

    /// A vector of the lanes at `positions` in `low` followed by `high`.
    pub fn shuffle(&self, low: Value<'c>, high: Value<'c>, positions: impl Iterator<Item = usize>) -> Value<'c> {
        let positions: Vec<_> = positions.map(|position| position as i64).collect();
        let mask = DenseI64ArrayAttribute::new(self.context, &positions).into();
        // SAFETY: a vector is a shaped type.
        let element = unsafe { Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(low.r#type().to_raw())) };
        self.value("vector.shuffle", &[low, high], Type::vector(&[positions.len() as u64], element), &[("mask", mask)])
    }

    /// Emits a branch. `arm` is asked for the code of each side, and returns what that side gives.
    pub fn branch(&mut self, condition: Value<'c>, arm: impl Fn(&mut Self, bool) -> Vec<Value<'c>>) -> Vec<Value<'c>> {
        let mut types = Vec::new();
        let regions = [true, false].map(|side| {
            self.open(&[]);
            let yields = arm(self, side);
            types = yields.iter().map(ValueLike::r#type).collect();
            self.close("scf.yield", &yields)
        });
        self.push(self.make("scf.if", &[condition], &types, &[], regions.into()))
    }

    /// Closes the open block as the body of a loop that goes round while the first of `yields` holds.
    pub fn do_while(&mut self, initial: &[Value<'c>], yields: &[Value<'c>]) -> Vec<Value<'c>> {
        let types: Vec<_> = initial.iter().map(ValueLike::r#type).collect();
        let body = self.close("scf.condition", yields);
        let carried = self.open(&types);
        let back_edge = self.close("scf.yield", &carried);
        self.push(self.make("scf.while", initial, &types, &[], vec![body, back_edge]))
    }
}
