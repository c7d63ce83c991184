//! Finds at run time whether a value that an adjoint needs has been overwritten.
//!
//! A *digest* is the sum of a hash of each such value of one array, with its indices. Running the kernel again without
//! its writes gives the same digests only if the values are still there. That needs no memory beside the arrays, and
//! sees through overlapping arguments and the host's own writes.

use super::emitter::Emitter;
use super::needs::Needs;
use super::prepare::is_extremum;
use super::primal::{Primal, written};
use crate::analysis::Root;
use crate::ir::ScalarOp::{Add, Mul, Ne, Shr, Xor};
use crate::ir::{Builder, Effect, FieldId, Function, Inst, Op, Scalar, Type, Value, Values};

pub const DIGEST: Type = Type::of(Scalar::U32);
/// The components of a watched kernel's field. Each is zero, or one more than the position of an array that was
/// overwritten: in the latest call, and in any since that was last reported.
pub const LATEST: i32 = 0;
pub const ANY: i32 = 1;
pub const ALARM: Type = Type::cell(Scalar::U32, 2);

/// A kernel that writes nothing, and gives a digest for each of `roots`.
pub fn witness(primal: &Primal, needs: &Needs, roots: &[Root]) -> Function {
    let mut e = Emitter::new(primal);
    let digests = Digester { needs, roots, writes: false, has_extrema: true }.run(&mut e);
    e.finish("digest", &digests)
}

/// The kernel itself, which then tells the field `alarm` whether it has overwritten what is needed of `roots`.
pub fn watched(primal: &Primal, needs: &Needs, roots: &[Root], alarm: FieldId) -> Function {
    let mut e = Emitter::new(primal);
    let seen = Digester { needs, roots, writes: true, has_extrema: false }.run(&mut e);
    let results = e.copies(&primal.function.body.yields);
    let left = Digester { needs, roots, writes: false, has_extrema: false }.run(&mut e);

    let b = &mut e.b;
    let mut culprit = b.number(DIGEST, 0);
    for ((seen, left), number) in seen.into_iter().zip(left).zip(1..) {
        let (has_changed, number) = (b.scalar(Ne, &[seen, left]), b.number(DIGEST, number));
        culprit = b.select(has_changed, number, culprit);
    }
    let (alarm, has_changed) = (b.value(Op::Field(alarm), &[], ALARM), b.scalar_with(Ne, culprit, 0));
    let [latest, any] = [LATEST, ANY].map(|component| b.component(alarm, component));
    b.store(latest, &[culprit]);
    b.when(has_changed, |b| b.store(any, &[culprit]));
    e.finish("watched", &results)
}

struct Digester<'a> {
    needs: &'a Needs,
    roots: &'a [Root],
    writes: bool,
    /// What an extremum leaves is not settled while its kernel runs.
    has_extrema: bool,
}

impl Digester<'_> {
    fn run(&self, e: &mut Emitter) -> Values {
        let zero = e.b.number(DIGEST, 0);
        let totals: Values = self.roots.iter().map(|_| e.b.cell(zero)).collect();
        e.primal.function.body.insts.iter().for_each(|inst| self.inst(e, inst, &totals));
        totals.iter().map(|&total| e.b.load(total, 1)[0]).collect()
    }

    fn inst(&self, e: &mut Emitter, inst: &Inst, totals: &[Value]) {
        let primal = e.primal;
        if !matches!(inst.op.effect(), Effect::Reads | Effect::Writes) {
            return e.rebuild(inst, |e, region| region.insts.iter().for_each(|inst| self.inst(e, inst, totals)));
        }
        e.replay(inst, &|write| self.writes || self.needs.has_target(primal, write));
        let Some(position) = self.roots.iter().position(|&root| root == primal.roots.accessed(inst)) else { return };
        let values = match inst.op {
            Op::Load => inst.results.iter().filter(|&&result| self.needs.has(result)).map(|&it| e.copy(it)).collect(),
            _ if self.has_extrema && is_extremum(inst) && primal.is_differentiated(inst) => {
                e.b.load(e.copy(inst.operands[0]), written(inst).len())
            }
            _ => Values::new(),
        };
        if !values.is_empty() {
            let inputs = [e.copies(primal.address(inst.operands[0]).1), values].concat();
            let hash = hash(&mut e.b, &inputs);
            e.b.atomic(Add, totals[position], &[hash]);
        }
    }
}

/// Each step is a bijection, so a change to one word always changes the hash.
fn hash(b: &mut Builder, numbers: &[Value]) -> Value {
    /// 2^32 over the golden ratio.
    const MULTIPLIER: i128 = 0x9E37_79B9;

    let mut hash = b.number(DIGEST, MULTIPLIER);
    for &number in numbers {
        let bits = b.bits(number);
        let high = (b.ty(bits).scalar().bits() == 64).then(|| b.scalar_with(Shr, bits, 32));
        for part in [bits].into_iter().chain(high) {
            let word = b.cast(part, DIGEST.scalar());
            let mixed = b.scalar(Xor, &[hash, word]);
            hash = (0..2).fold(mixed, |hash, _| {
                let product = b.scalar_with(Mul, hash, MULTIPLIER);
                let high = b.scalar_with(Shr, product, 15);
                b.scalar(Xor, &[product, high])
            });
        }
    }
    hash
}
