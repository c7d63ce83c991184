//! Where values come from, and how often they are used.

use cranelift_entity::SecondaryMap;

use crate::ir::ScalarOp::{Add, Max, Min, Mul, Shl, Sub};
use crate::ir::{Builder, Const, Function, Inst, Op, Region, Value};

/// Tells which op gives a value: in a finished function, or in one that is being emitted.
pub trait Definer {
    /// The op and operands that give `value`. It need only answer for pure ops and locals.
    fn definition(&self, value: Value) -> Option<(Op, &[Value])>;

    /// The constant that `value` holds in all its lanes.
    fn constant_of(&self, value: Value) -> Option<Const> {
        match self.definition(value)? {
            (Op::Const(constant), _) => Some(constant),
            (Op::Splat, &[scalar]) => self.constant_of(scalar),
            _ => None,
        }
    }

    /// The end less the start of a loop's two `bounds`, if both are constants. It is negative if they have crossed.
    fn known_length(&self, bounds: &[Value]) -> Option<i128> {
        Some(self.constant_of(bounds[1])?.as_int() - self.constant_of(bounds[0])?.as_int())
    }

    /// The greatest factor of `number` that is known to divide each of `values`, none of which has wrapped.
    fn common_factor(&self, values: &[Value], number: u64) -> u64 {
        factor_within(self, values, number, MAX_FACTOR_DEPTH)
    }
}

/// Sums share their terms, so a search with no limit could take for ever.
const MAX_FACTOR_DEPTH: u32 = 6;

fn factor_within(definer: &(impl Definer + ?Sized), values: &[Value], number: u64, depth: u32) -> u64 {
    values.iter().fold(number, |number, &value| {
        let of = |operands: &[Value]| factor_within(definer, operands, number, depth - 1);
        match definer.definition(value).filter(|_| depth > 0) {
            Some((Op::Const(constant), _)) => gcd(number, constant.as_int().unsigned_abs() as u64),
            Some((Op::Scalar(Add | Sub | Min | Max), operands)) => of(operands),
            Some((Op::Scalar(Mul), &[x, y])) => gcd(number, of(&[x]) * of(&[y])),
            Some((Op::Scalar(Shl), &[x, y])) if let Some(count) = definer.constant_of(y) => {
                gcd(number, of(&[x]) << count.as_int().rem_euclid(32))
            }
            _ => 1,
        }
    })
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Definer for Builder {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        Builder::definition(self, value)
    }
}

pub struct Definitions<'a>(SecondaryMap<Value, Option<&'a Inst>>);

impl<'a> Definitions<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut insts = SecondaryMap::new();
        function.body.walk(&mut |inst| inst.results.iter().for_each(|&result| insts[result] = Some(inst)));
        Self(insts)
    }

    /// The instruction that has `value` among its results. A parameter has none.
    pub fn inst(&self, value: Value) -> Option<&'a Inst> {
        self.0[value]
    }
}

impl Definer for Definitions<'_> {
    fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        self.inst(value).map(|inst| (inst.op, inst.operands.as_slice()))
    }
}

pub fn use_counts(region: &Region) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::new();
    region.insts.iter().for_each(|inst| inst.walk_uses(&mut |value| counts[value] += 1));
    region.yields.iter().for_each(|&value| counts[value] += 1);
    counts
}
