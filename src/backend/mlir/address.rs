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
    /// How many it holds, if that is known and fits.
    pub scalars: Option<i32>,
}

/// A subscript, as `base + offset`.
pub struct Index<'c> {
    pub base: Value<'c>,
    pub offset: i32,
    /// The base of each lane, if those need not be taken out of the vector.
    pub ramp: Option<Vec<Value<'c>>>,
}

/// The address of an element, in the parts that accesses may have in common. Strides and offsets count scalars.
pub struct Address<'c> {
    /// The buffer's, with the bases that have no lanes.
    base: Value<'c>,
    /// Each subscript that has lanes, and its stride.
    varying: Vec<(Index<'c>, Value<'c>)>,
    /// What the subscripts' offsets add.
    displacement: Option<Value<'c>>,
    /// Whether the sum of `varying` fits 32 bits, which halves the registers that it needs.
    is_narrow: bool,
}

impl<'c> Buffer<'c> {
    pub fn unknown(ty: BufferType) -> Self {
        let scalars = i32::try_from(ty.width).ok().filter(|_| ty.rank == 0);
        Self { ty, address: None, extents: vec![None; ty.rank.into()], scalars }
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
        Buffer { ty: field.ty(), address: Some(address), extents, scalars }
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

    /// `indices` ends with the component.
    pub fn address(&self, buffer: &Buffer<'c>, indices: Vec<Index<'c>>) -> Address<'c> {
        let reach: i32 = indices.iter().map(|index| index.offset.abs()).sum();
        let is_narrow = buffer.scalars.and_then(|scalars| scalars.checked_mul(1 + reach)).is_some();
        let mut address = Address { base: buffer.address(), varying: Vec::new(), displacement: None, is_narrow };
        for (index, stride) in indices.into_iter().zip(self.strides(buffer)) {
            let times_stride = |count| self.scalar(ScalarOp::Mul, SIZE, &[count, stride]);
            if index.offset != 0 {
                let own = times_stride(self.number(SIZE, index.offset.into()));
                address.displacement = self.sum(address.displacement.into_iter().chain([own]));
            }
            if index.base.r#type() == self.ty(Type::INDEX) {
                let pointer = Type::of(buffer.ty.scalar).pointer();
                address.base = self.offset(address.base, times_stride(self.size(index.base)), pointer);
            } else {
                address.varying.push((index, stride));
            }
        }
        address
    }

    /// A pointer of type `ty`. Any lanes come last, so that a gather gets a scalar base.
    pub fn element(&self, address: &Address<'c>, ty: Type) -> Value<'c> {
        let base = self.displace(address, address.base, ty);
        match self.offsets(address, ty.lanes()) {
            Some(offsets) => self.offset(base, offsets, ty),
            None if ty.lanes() > 1 => self.splat_pointer(base, ty),
            None => base,
        }
    }

    /// The lanes of [`Self::element`]. The displacement comes last, so that a stencil's accesses share the rest.
    pub fn each_pointer(&self, address: &Address<'c>, ty: Type) -> Vec<Value<'c>> {
        let is_summed_at_once = address.is_narrow && address.varying.len() > 1;
        let offsets = is_summed_at_once.then(|| self.offsets(address, ty.lanes())).flatten();
        let pointer = |lane: usize| {
            let term = |(index, stride): &(Index<'c>, Value<'c>)| {
                let own =
                    index.ramp.as_ref().map_or_else(|| self.extract(index.base, lane, Type::INDEX), |it| it[lane]);
                self.scalar(ScalarOp::Mul, SIZE, &[self.size(own), *stride])
            };
            let offset = match offsets {
                Some(offsets) => Some(self.size(self.extract(offsets, lane, Type::INDEX))),
                None => self.sum(address.varying.iter().map(term)),
            };
            self.displace(address, offset.map_or(address.base, |it| self.offset(address.base, it, ty.pointer())), ty)
        };
        (0..ty.lanes().into()).map(pointer).collect()
    }

    /// What the subscripts with lanes add, as a vector.
    fn offsets(&self, address: &Address<'c>, lanes: u8) -> Option<Value<'c>> {
        let scalar = if address.is_narrow { Type::INDEX } else { SIZE }.scalar();
        self.sum(address.varying.iter().map(|(index, stride)| {
            let stride = self.splat(self.cast(*stride, SIZE, scalar), lanes);
            self.like("arith.muli", &[self.cast(index.base, Type::INDEX.with_lanes(lanes), scalar), stride])
        }))
    }

    fn displace(&self, address: &Address<'c>, pointer: Value<'c>, ty: Type) -> Value<'c> {
        address.displacement.map_or(pointer, |displacement| self.offset(pointer, displacement, ty.pointer()))
    }

    fn sum(&self, terms: impl Iterator<Item = Value<'c>>) -> Option<Value<'c>> {
        terms.reduce(|sum, term| self.like("arith.addi", &[sum, term]))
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
