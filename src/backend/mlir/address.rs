//! Buffers, and the addresses of their elements.

use melior::ir::ValueLike;
use melior::ir::attribute::{DenseI32ArrayAttribute, TypeAttribute};

use super::emit::{Emitter, Value};
use crate::ir::{BufferType, Field, Scalar, ScalarOp, Type};

const SIZE: Type = Type::of(Scalar::I64);

/// The parts of an argument that its task does not use are missing, as they are from the argument block.
#[derive(Clone)]
pub struct Buffer<'c> {
    pub ty: BufferType,
    pub address: Option<Value<'c>>,
    pub extents: Vec<Option<Value<'c>>>,
    /// Whether every offset in it is known to fit 32 bits, which halves the registers that a gather needs.
    pub is_small: bool,
}

impl<'c> Buffer<'c> {
    pub fn unknown(ty: BufferType) -> Self {
        Self { ty, address: None, extents: vec![None; ty.rank.into()], is_small: ty.rank == 0 }
    }

    fn address(&self) -> Value<'c> {
        self.address.expect("the argument block has every address that is used")
    }

    pub fn extent(&self, axis: usize) -> Value<'c> {
        self.extents[axis].expect("the argument block has every extent that is used")
    }
}

impl<'c> Emitter<'c> {
    /// Room on the stack for `count` scalars, allocated once however often this is reached.
    pub fn allocate(&self, scalar: Scalar, count: u32) -> Value<'c> {
        self.hoisted(|e| {
            let attributes = [
                ("elem_type", TypeAttribute::new(e.ty(Type::of(scalar).in_memory())).into()),
                ("alignment", e.int_attribute(64, e.platform.local_alignment())),
            ];
            let stack = e.pointer_in(e.platform.stack_space());
            e.generic(e.value("llvm.alloca", &[e.number(SIZE, count.into())], stack, &attributes))
        })
    }

    pub fn field(&self, field: &Field, address: Value<'c>) -> Buffer<'c> {
        let (shape, width) = (field.fixed_shape().expect("a task's fields have fixed shapes"), &field.width);
        let extents = shape.iter().map(|&extent| Some(self.number(Type::INDEX, extent.into()))).collect();
        let scalars = shape.iter().chain([width]).try_fold(1i32, |all, &axis| all.checked_mul(axis.try_into().ok()?));
        Buffer { ty: field.ty(), address: Some(address), extents, is_small: scalars.is_some() }
    }

    /// A pointer of type `ty`, `offset` scalars on from `base`. Either may have the lanes.
    pub fn offset(&self, base: Value<'c>, offset: Value<'c>, ty: Type) -> Value<'c> {
        const DYNAMIC_INDEX: i32 = i32::MIN;
        let attributes = [
            ("elem_type", TypeAttribute::new(self.ty(Type::of(ty.scalar()).in_memory())).into()),
            ("rawConstantIndices", DenseI32ArrayAttribute::new(self.context, &[DYNAMIC_INDEX]).into()),
        ];
        self.value("llvm.getelementptr", &[base, offset], self.ty(ty), &attributes)
    }

    pub fn step(&self, pointer: Value<'c>, count: usize, ty: Type) -> Value<'c> {
        if count == 0 { pointer } else { self.offset(pointer, self.number(SIZE, count as i128), ty) }
    }

    /// A pointer of type `ty` with `pointer` in every lane.
    pub fn splat_pointer(&self, pointer: Value<'c>, ty: Type) -> Value<'c> {
        self.offset(pointer, self.number(SIZE.with_lanes(ty.lanes()), 0), ty)
    }

    /// `indices` ends with the component. Those without lanes are added first, so a gather gets a scalar base.
    pub fn element(&self, buffer: &Buffer<'c>, indices: &[Value<'c>], ty: Type) -> Value<'c> {
        let lane_index = Type::INDEX.with_lanes(ty.lanes());
        let lane_offset = if buffer.is_small { lane_index } else { SIZE.with_lanes(ty.lanes()) };
        let (mut base, mut varying) = (buffer.address(), None);
        for (&index, stride) in indices.iter().zip(self.strides(buffer)) {
            if index.r#type() == self.ty(Type::INDEX) {
                let offset = self.scalar(ScalarOp::Mul, SIZE, &[self.size(index), stride]);
                base = self.offset(base, offset, ty.with_lanes(1));
            } else {
                let stride = self.splat(self.cast(stride, SIZE, lane_offset.scalar()), ty.lanes());
                let offset = self.like("arith.muli", &[self.cast(index, lane_index, lane_offset.scalar()), stride]);
                varying = Some(varying.map_or(offset, |sum| self.like("arith.addi", &[sum, offset])));
            }
        }
        match varying {
            Some(offset) => self.offset(base, offset, ty),
            None if ty.lanes() > 1 => self.splat_pointer(base, ty),
            None => base,
        }
    }

    pub fn disjoint(&self, buffers: [&Buffer<'c>; 2]) -> Value<'c> {
        let [(a_start, a_end), (b_start, b_end)] = buffers.map(|buffer| {
            let scalars = match buffer.ty.rank {
                0 => self.number(SIZE, buffer.ty.width.into()),
                _ => self.like("arith.muli", &[self.strides(buffer)[0], self.size(buffer.extent(0))]),
            };
            let end = self.offset(buffer.address(), scalars, Type::Pointer { scalar: buffer.ty.scalar, lanes: 1 });
            [buffer.address(), end].map(|pointer| self.convert("llvm.ptrtoint", pointer, self.int(64))).into()
        });
        let precedes = |end, start| self.scalar(ScalarOp::Le, Type::of(Scalar::U64), &[end, start]);
        self.like("arith.ori", &[precedes(a_end, b_start), precedes(b_end, a_start)])
    }

    /// A processor cannot follow a whole square of `rows` at once. If they are evenly spaced, this tells it of the
    /// end of each row in the square below. That is only a hint, so it may lie outside the array.
    pub fn prefetch_next_rows(&self, rows: &[Value<'c>], ty: Type) {
        let from_first = |row: usize| {
            let ends = [rows[row], rows[0]].map(|pointer| self.convert("llvm.ptrtoint", pointer, self.int(64)));
            self.scalar(ScalarOp::Sub, SIZE, &ends)
        };
        let (size, spacing) = (rows.len(), from_first(1));
        let times = |count: usize| self.scalar(ScalarOp::Mul, SIZE, &[spacing, self.number(SIZE, count as i128)]);
        let is_even = self.scalar(ScalarOp::Eq, SIZE, &[from_first(size - 1), times(size - 1)]);
        let bytes_below = self.select(is_even, times(size), self.number(SIZE, 0));
        let read_into_nearest_cache = [("rw", 0), ("hint", 3), ("cache", 1)];
        let hint = read_into_nearest_cache.map(|(name, value)| (name, self.int_attribute(32, value)));
        for &row in rows {
            let start = self.offset(row, bytes_below, Type::Pointer { scalar: Scalar::U8, lanes: 1 });
            self.effect("llvm.intr.prefetch", &[self.step(start, size - 1, ty)], &hint);
        }
    }

    /// In scalars: for each axis, then for the component.
    fn strides(&self, buffer: &Buffer<'c>) -> Vec<Value<'c>> {
        let rank = usize::from(buffer.ty.rank);
        let mut strides = vec![self.number(SIZE, 1)];
        for axis in (1..=rank).rev() {
            let extent =
                if axis == rank { self.number(SIZE, buffer.ty.width.into()) } else { self.size(buffer.extent(axis)) };
            strides.insert(0, self.like("arith.muli", &[strides[0], extent]));
        }
        strides
    }

    fn size(&self, index: Value<'c>) -> Value<'c> {
        self.cast(index, Type::INDEX, SIZE.scalar())
    }
}
