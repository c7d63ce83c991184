//! Which accesses may touch the same memory.
//!
//! Invariant: an array argument may overlap any other argument, and any field, at any offset and as any type. Only
//! [`Op::Disjoint`] can say otherwise, at run time.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Definer, use_counts};
use crate::ir::{Effect, FieldId, Function, Inst, Op, ScalarOp, Value};

/// The memory that a buffer or a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Root {
    /// An array argument, or a view.
    Param(Value),
    Field(FieldId),
    Local(Value),
    /// What a block shares, which no argument can reach.
    Shared(Value),
    /// Any memory that another function or thread can reach.
    Outside,
}

impl Root {
    pub fn may_overlap(self, other: Self) -> bool {
        match (self, other) {
            (Self::Local(_), _) | (_, Self::Local(_)) | (Self::Field(_), Self::Field(_)) => self == other,
            (Self::Outside, _) | (_, Self::Outside) => true,
            (Self::Shared(_), _) | (_, Self::Shared(_)) => self == other,
            _ => true,
        }
    }
}

/// The root of every buffer and pointer in a function.
pub struct Roots {
    roots: SecondaryMap<Value, Option<Root>>,
    uses: SecondaryMap<Value, u32>,
}

impl Roots {
    pub fn of(function: &Function) -> Self {
        let mut roots = SecondaryMap::new();
        for &param in function.body.params.iter().filter(|&&param| !function.types[param].is_number()) {
            roots[param] = Some(Root::Param(param));
        }
        function.body.walk(&mut |inst| match inst.op {
            Op::Field(field) => roots[inst.results[0]] = Some(Root::Field(field)),
            Op::View => roots[inst.results[0]] = Some(Root::Param(inst.results[0])),
            Op::Local => roots[inst.results[0]] = Some(Root::Local(inst.results[0])),
            Op::Shared => roots[inst.results[0]] = Some(Root::Shared(inst.results[0])),
            Op::Address => roots[inst.results[0]] = Some(Root::Outside),
            Op::Element | Op::Splat | Op::Extract => roots[inst.results[0]] = roots[inst.operands[0]],
            _ => {}
        });
        Self { roots, uses: use_counts(&function.body) }
    }

    /// A number has none.
    pub fn get(&self, value: Value) -> Option<Root> {
        self.roots[value]
    }

    /// The root that a load, a store or an atomic goes through.
    pub fn accessed(&self, inst: &Inst) -> Root {
        self.roots[inst.operands[0]].expect("an access goes through a pointer")
    }

    /// Whether `inst` is an atomic whose old value is used. It may take a lock, and so reveal other threads' stores.
    pub fn observes(&self, inst: &Inst) -> bool {
        inst.op.is_atomic() && inst.results.iter().any(|&old| self.uses[old] > 0)
    }

    /// Every root whose contents may change, for this thread, while `inst` runs.
    pub fn written(&self, inst: &Inst) -> BTreeSet<Root> {
        let mut written = BTreeSet::new();
        inst.walk(&mut |inst| match inst.op.effect() {
            Effect::Writes => {
                written.extend(self.observes(inst).then_some(Root::Outside).into_iter().chain([self.accessed(inst)]))
            }
            Effect::Opaque if inst.op.is_stop() => {}
            Effect::Opaque => {
                written.extend(inst.operands.iter().filter_map(|&arg| self.get(arg)).chain([Root::Outside]))
            }
            Effect::Pure | Effect::Allocates | Effect::Reads | Effect::Nested => {}
        });
        written
    }
}

/// An index as `base + offset`, which wraps like the index itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscript {
    pub base: Option<Value>,
    pub offset: i32,
}

impl Subscript {
    pub fn of(definer: &impl Definer, index: Value) -> Self {
        let constant = |value| definer.constant_of(value).map(|constant| constant.as_int() as i32);
        match (constant(index), definer.definition(index)) {
            (Some(offset), _) => Self { base: None, offset },
            (_, Some((Op::Scalar(ScalarOp::Add), &[base, step]))) if let Some(offset) = constant(step) => {
                Self { base: Some(base), offset }
            }
            _ => Self { base: Some(index), offset: 0 },
        }
    }
}

/// One scalar of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub buffer: Value,
    /// One for each axis, then the component.
    pub subscripts: SmallVec<[Subscript; 4]>,
}

impl Place {
    /// The scalar `step` components on from `pointer`, if that comes straight from [`Op::Element`].
    pub fn of(definer: &impl Definer, pointer: Value, step: usize) -> Option<Self> {
        let (Op::Element, &[buffer, ref indices @ ..]) = definer.definition(pointer)? else { return None };
        let mut subscripts: SmallVec<_> = indices.iter().map(|&index| Subscript::of(definer, index)).collect();
        let component: &mut Subscript = subscripts.last_mut()?;
        component.offset = component.offset.wrapping_add(step as i32);
        Some(Self { buffer, subscripts })
    }

    /// Whether two places with the same root are certainly not the same scalar, while their bases keep their values.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.subscripts.iter().zip(&other.subscripts).any(|(a, b)| a.base == b.base && a.offset != b.offset)
    }
}
