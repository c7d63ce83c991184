//! Computes the indices of a cooperative loop from its block and its thread.
//!
//! Programs go the other way, as in `env, t = i // 64, i % 64`. Such a quotient and remainder are put in terms of the
//! block and the thread too, which shows that `env` is the same in all of a block.

use crate::ir::ScalarOp::{Add, And, Div, FloorDiv, FloorMod, Mul, Rem, Shr};
use crate::ir::{Builder, Function, Inst, Op, Position, Rewrite, Type, Value, Values};
use crate::passes::counting::{COUNT, advance, digits, lengths};

pub fn run(kernel: &mut Function) {
    if kernel.statements().iter().any(|inst| inst.cooperation().is_some()) {
        Indices::default().run(kernel);
    }
}

#[derive(Default)]
struct Indices {
    bounds: Values,
    params: Values,
    /// The index of a loop over one axis from zero, which is the iteration's number.
    linear: Option<(Value, Iteration)>,
}

/// The number `block * size + thread`.
#[derive(Clone, Copy)]
struct Iteration {
    position: Position,
    size: i128,
}

impl Rewrite for Indices {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Parallel => {
                *self = Self { bounds: inst.operands.clone(), params: inst.regions[0].params.clone(), linear: None };
                self.keep(b, inst);
            }
            Op::Cooperate(block) if let Some(position) = Position::new(&inst.results) => {
                b.push(inst);
                self.derive(b, Iteration { position, size: block.threads.into() });
            }
            _ => match self.part_of_index(b, &inst) {
                Some(part) => b.replace(inst.results[0], part),
                None => self.keep(b, inst),
            },
        }
    }
}

impl Indices {
    fn derive(&mut self, b: &mut Builder, iteration: Iteration) {
        let offsets = self.offsets(b, iteration);
        let starts = self.bounds.iter().step_by(2);
        let indices: Values = starts.zip(offsets).map(|(&start, offset)| advance(b, start, offset)).collect();
        b.replace_all(&self.params, &indices);
        if let ([index], Some(0)) = (&indices[..], b.as_const(self.bounds[0]).map(|start| start.as_int())) {
            self.linear = Some((*index, iteration));
        }
    }

    fn offsets(&self, b: &mut Builder, iteration: Iteration) -> Values {
        let &[ref outer @ .., start, end] = &self.bounds[..] else { unreachable!("a parallel loop has an axis") };
        if outer.is_empty() {
            return Values::from_elem(iteration.number(b, Type::INDEX), 1);
        }
        let row = b.as_const(start).zip(b.as_const(end)).map(|(start, end)| end.as_int() - start.as_int());
        // With more axes, the number of a row that is shorter than a block may not fit in an index.
        let row = row.filter(|&row| outer.len() == 2 || row % iteration.size == 0);
        let lengths = lengths(b, &self.bounds);
        let Some([rows, along_row]) = row.and_then(|row| iteration.divide(b, row)) else {
            let number = iteration.number(b, COUNT);
            return digits(b, number, &lengths);
        };
        digits(b, rows, &lengths[..lengths.len() - 1]).into_iter().chain([along_row]).collect()
    }

    /// What `inst` gives, if it divides the iteration's number by a constant that suits the block.
    fn part_of_index(&self, b: &mut Builder, inst: &Inst) -> Option<Value> {
        let ((index, iteration), Op::Scalar(op), &[x, y]) = (self.linear?, inst.op, &inst.operands[..]) else {
            return None;
        };
        let constant = b.as_const(y).filter(|_| x == index)?.as_int();
        let (divisor, part) = match op {
            Div | FloorDiv => (constant, 0),
            Rem | FloorMod => (constant, 1),
            Shr => (1 << constant.rem_euclid(32), 0),
            And if (constant + 1).count_ones() == 1 => (constant + 1, 1),
            _ => return None,
        };
        let part = iteration.divide(b, divisor)?[part];
        Some(b.cast(part, Type::INDEX.scalar()))
    }
}

impl Iteration {
    fn number(self, b: &mut Builder, ty: Type) -> Value {
        scaled_sum(b, self.position.block, self.size, self.position.thread, ty)
    }

    /// The quotient and the remainder, if the divisor is a multiple of the block's size or a factor of it.
    fn divide(self, b: &mut Builder, divisor: i128) -> Option<[Value; 2]> {
        let Position { block, thread, .. } = self.position;
        if divisor > 0 && divisor % self.size == 0 {
            let [quotient, blocks] = divide(b, block, divisor / self.size);
            Some([quotient, scaled_sum(b, blocks, self.size, thread, Type::INDEX)])
        } else if divisor > 0 && self.size % divisor == 0 {
            let [within_block, remainder] = divide(b, thread, divisor);
            Some([scaled_sum(b, block, self.size / divisor, within_block, Type::INDEX), remainder])
        } else {
            None
        }
    }
}

fn scaled_sum(b: &mut Builder, high: Value, scale: i128, low: Value, ty: Type) -> Value {
    let [high, low] = [high, low].map(|part| b.cast(part, ty.scalar()));
    let scaled = b.scalar_with(Mul, high, scale);
    b.scalar(Add, &[scaled, low])
}

/// Neither is negative.
fn divide(b: &mut Builder, dividend: Value, divisor: i128) -> [Value; 2] {
    let by_bits = [(Shr, divisor.ilog2().into()), (And, divisor - 1)];
    let ops = if divisor.count_ones() == 1 { by_bits } else { [(Div, divisor), (Rem, divisor)] };
    ops.map(|(op, operand)| b.scalar_with(op, dividend, operand))
}
