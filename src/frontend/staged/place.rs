//! Variables and array elements: what a kernel can load, store and update.
//!
//! Invariant: the iterations of a parallel loop change a variable from outside it only with atomics.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::matrix::Selection;
use super::{RegionId, Shape};
use crate::diagnostic::Diagnostic;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, Builder, Const, Op, Scalar, ScalarOp, Type, Values};

/// Some components of one element of a buffer.
#[derive(Clone)]
pub struct Place {
    pub scalar: Scalar,
    pub shape: Shape,
    buffer: ir::Value,
    indices: Values,
    /// The component that holds each entry, less `offset`.
    components: Vec<usize>,
    offset: Option<ir::Value>,
    /// In a debug build, whether its indices are in bounds. If not, a load gives zeros and a store does nothing.
    is_valid: Option<ir::Value>,
    /// Where the variable was declared, unless this is part of an array.
    home: Option<RegionId>,
    /// Where its indices were computed.
    region: RegionId,
}

impl Place {
    pub fn only_if(self, is_valid: Option<ir::Value>) -> Self {
        Self { is_valid, ..self }
    }

    /// The same components of the element that starts `offset` components on.
    pub fn further_on(self, offset: ir::Value) -> Self {
        Self { offset: Some(offset), ..self }
    }

    pub fn is_variable(&self) -> bool {
        self.home.is_some()
    }

    pub fn is_contiguous(&self) -> bool {
        self.components.iter().tuple_windows().all(|(a, b)| a + 1 == *b)
    }
}

impl Interpreter<'_> {
    /// One whole element of an array.
    pub fn element(&self, buffer: ir::Value, indices: Values, scalar: Scalar, shape: Shape) -> Result<Place> {
        let (components, region) = ((0..shape.width()).collect(), self.current_region()?);
        Ok(Place { scalar, shape, buffer, indices, components, offset: None, is_valid: None, home: None, region })
    }

    /// A new variable that holds a scalar, a vector or a matrix.
    pub fn variable(&mut self, initial: &Value) -> Result<Place> {
        let (scalar, shape, home) = (self.scalar_of(initial)?, initial.shape(), self.current_region()?);
        let buffer = self.b().local(scalar, shape.width().max(1) as u32);
        let place = Place { home: Some(home), ..self.element(buffer, Values::new(), scalar, shape)? };
        self.store(&place, initial)?;
        Ok(place)
    }

    /// Part of `place`, which must be contiguous if the selection has an offset.
    pub fn narrow(&mut self, place: &Place, selection: Selection) -> Result<Place> {
        self.check_open(place.region)?;
        let offsets = place.offset.into_iter().chain(selection.offset);
        let conditions = place.is_valid.into_iter().chain(selection.is_valid);
        Ok(Place {
            shape: selection.shape,
            indices: place.indices.clone(),
            components: selection.positions.iter().map(|&position| place.components[position]).collect(),
            offset: offsets.reduce(|a, b| self.b().scalar(ScalarOp::Add, &[a, b])),
            is_valid: conditions.reduce(|a, b| self.b().scalar(ScalarOp::And, &[a, b])),
            region: self.current_region()?,
            ..*place
        })
    }

    pub fn load(&mut self, place: &Place) -> Result<Value> {
        self.access(place, &[], |b, pointer, width, _| b.load(pointer, width))
    }

    /// Whether `value` is a constant, and is all that the open parallel loop has assigned to the variable of `place`.
    fn is_only_constant_for(&mut self, place: &Place, value: &Value) -> bool {
        let first = (value.clone(), self.span);
        value.as_float().is_some() && self.stage.flags.entry(place.buffer).or_insert(first).0.is(value)
    }

    /// A parallel loop may raise a flag, as in `found = True`, but what it saw of that flag would depend on the order.
    pub fn check_flags(&mut self, body: &ir::Region) -> Result<()> {
        let (flags, mut pointers, mut misused) = (std::mem::take(&mut self.stage.flags), FxHashMap::default(), None);
        body.walk(&mut |inst| match (inst.op, inst.operands.first()) {
            (Op::Element, Some(buffer)) => pointers.extend(flags.get(buffer).map(|flag| (inst.results[0], flag.1))),
            (Op::Exchange, _) | (_, None) => {}
            (_, Some(pointer)) => misused = misused.or(pointers.get(pointer).copied()),
        });
        let Some(span) = misused else { return Ok(()) };
        self.span = span;
        self.race()
    }

    fn race<T>(&self) -> Result<T> {
        self.fail_with(
            "race",
            "the iterations of this parallel loop would overwrite each other's value of a variable from outside it",
            "combine their values with `+=`, `qd.atomic_max`, `qd.atomic_min` or another atomic; \
             or put `qd.loop_config(serialize=True)` before the loop",
        )
    }

    /// A load that is neither moved nor merged with another.
    pub fn volatile_load(&mut self, place: &Place) -> Result<Value> {
        self.access(place, &[], |b, pointer, _, _| {
            b.emit(Op::AtomicLoad, &[pointer], &[Type::of(place.scalar)], Vec::new())
        })
    }

    pub fn store(&mut self, place: &Place, value: &Value) -> Result<()> {
        if place.home.is_some() && self.is_shared(place) {
            // None of these can race. The IR has no plain store to such a variable.
            if self.stage.is_unreachable {
                return self.fit(value, place).map(drop);
            }
            let may_store = self.stage.is_alone || self.is_only_constant_for(place, value);
            return if may_store { self.exchange(place, None, value).map(drop) } else { self.race() };
        }
        let values = self.fit(value, place)?;
        for (pointer, run) in self.pointers(place)? {
            guarded(self.b(), place, |b| {
                b.store(pointer, &values[run]);
                Values::new()
            });
        }
        Ok(())
    }

    /// Whether other iterations may be using `place` too.
    pub fn is_shared(&self, place: &Place) -> bool {
        place.home.is_none_or(|home| self.stage.parallel.is_some_and(|body| home < body))
    }

    /// Combines `operand` into `place` with `op`, as one indivisible step for each entry. Gives the old value.
    pub fn update(&mut self, place: &Place, op: ScalarOp, operand: &Value) -> Result<Value> {
        use ScalarOp::*;

        let mut values = self.fit(operand, place)?;
        let op = match (op, place.scalar) {
            (Add | Max, Scalar::U1) => Or,
            (Mul | Min, Scalar::U1) => And,
            (Sub, Scalar::U1) => Xor,
            (Sub, _) if self.is_shared(place) => {
                values.iter_mut().for_each(|value| *value = self.b().scalar(Neg, &[*value]));
                Add
            }
            _ if !op.accepts(place.scalar) => return self.needs_integers(op, place.scalar.name()),
            _ => op,
        };
        if self.is_shared(place) {
            return self.access(place, &values, |b, pointer, _, values| b.atomic(op, pointer, values));
        }
        self.access(place, &values, |b, pointer, width, values| {
            let old = b.load(pointer, width);
            let new: Values = old.iter().zip(values).map(|(&old, &value)| b.scalar(op, &[old, value])).collect();
            b.store(pointer, &new);
            old
        })
    }

    /// Stores `new` as one indivisible step, if the place holds `expected` or none is given. Gives the old value.
    pub fn exchange(&mut self, place: &Place, expected: Option<&Value>, new: &Value) -> Result<Value> {
        if expected.is_some() && place.shape != Shape::Scalar {
            return self
                .fail("shape", format!("only a scalar can be compared and swapped, but this is {}", place.shape));
        }
        let expected = expected.map(|expected| self.fit(expected, place)).transpose()?.map(|expected| expected[0]);
        let (values, is_shared) = (self.fit(new, place)?, self.is_shared(place));
        self.access(place, &values, |b, pointer, width, values| {
            if is_shared {
                let op = if expected.is_some() { Op::CompareExchange } else { Op::Exchange };
                return b.emit(
                    op,
                    &[&[pointer], expected.as_slice(), values].concat(),
                    &b.types_of(values),
                    Vec::new(),
                );
            }
            let old = b.load(pointer, width);
            let chosen = expected.map(|expected| {
                let bits = [b.bits(old[0]), b.bits(expected)];
                let matches = b.scalar(ScalarOp::Eq, &bits);
                [b.select(matches, values[0], old[0])]
            });
            b.store(pointer, chosen.as_ref().map_or(values, |chosen| chosen));
            old
        })
    }

    /// Runs `read` on the pointer, the width and the `values` of each run of `place`, and gathers what it gives.
    fn access(
        &mut self,
        place: &Place,
        values: &[ir::Value],
        mut read: impl FnMut(&mut Builder, ir::Value, usize, &[ir::Value]) -> Values,
    ) -> Result<Value> {
        let mut entries = Vec::with_capacity(place.components.len());
        for (pointer, run) in self.pointers(place)? {
            let results =
                guarded(self.b(), place, |b| read(b, pointer, run.len(), values.get(run).unwrap_or_default()));
            entries.extend(results.into_iter().map(|value| Value::Number(self.number(value))));
        }
        Ok(Value::shaped(place.shape, entries))
    }

    /// A pointer to each run of consecutive components, with the entries that the run holds.
    fn pointers(&mut self, place: &Place) -> Result<Vec<(ir::Value, std::ops::Range<usize>)>> {
        self.check_open(place.region)?;
        self.spend(place.components.len())?;
        let (b, mut end) = (self.b(), 0);
        // lavapipe makes a load that all of its threads share even in a branch that none of them takes.
        let mut tamed = |index| {
            place.is_valid.map_or(index, |is_valid| {
                let first = b.index(0);
                b.select(is_valid, index, first)
            })
        };
        let (indices, offset) = (place.indices.iter().copied().map(&mut tamed).collect_vec(), place.offset.map(tamed));
        let pointers = place.components.chunk_by(|a, b| a + 1 == *b).map(|run| {
            let component = match (offset, run[0]) {
                (None, first) => b.index(first as i32),
                (Some(offset), 0) => offset,
                (Some(offset), first) => b.scalar_with(ScalarOp::Add, offset, first as i128),
            };
            end += run.len();
            (b.element(place.buffer, &indices, component), end - run.len()..end)
        });
        Ok(pointers.collect())
    }

    /// `value` as one operand for each entry of `place`. A scalar goes to every entry.
    fn fit(&mut self, value: &Value, place: &Place) -> Result<Values> {
        let value = self.numeric(value)?;
        if ![Shape::Scalar, place.shape].contains(&value.shape()) {
            return self.fail("shape", format!("this holds {}, so it cannot take {}", place.shape, value.shape()));
        }
        let values = if self.stage.is_routine() {
            self.narrowed(&value, place.scalar)?
        } else {
            self.warn_if_lossy(&value, place.scalar)?;
            self.operands_as(&value, place.scalar)?
        };
        Ok(values.iter().copied().cycle().take(place.shape.width()).collect())
    }

    fn warn_if_lossy(&mut self, value: &Value, to: Scalar) -> Result<()> {
        let from = self.scalar_of(value)?;
        let is_narrower = if from.is_float() == to.is_float() { to.bits() < from.bits() } else { from.is_float() };
        let author = self.frames().find(|frame| &*frame.module.name != "quadrants._atomics");
        if !is_narrower || to == Scalar::U1 || author.is_none_or(|frame| frame.module.is_stdlib) {
            return Ok(());
        }
        // A constant is judged by its value, and a real one is expected to be rounded.
        let is_lost = |constant: Const| !to.is_float() && constant.cast(to).as_float() != constant.as_float();
        let operands = self.operands_as(value, from)?;
        let b = self.b();
        if operands.iter().any(|&operand| b.as_const(operand).is_none_or(is_lost)) {
            let effect = if from.is_float() && !to.is_float() { "drop its fraction" } else { "lose some of its bits" };
            let warning =
                Diagnostic::warning("lossy-store", format!("storing a value of type `{from}` as `{to}` may {effect}"));
            let help =
                format!("if that is meant, write `qd.cast(..., qd.{to})`; a variable has the type of its first value");
            self.report(self.locate(warning.help(help)));
        }
        Ok(())
    }

    /// The entries of `value` as operands of type `scalar`.
    pub fn operands_as(&mut self, value: &Value, scalar: Scalar) -> Result<Values> {
        value.entries().iter().map(|entry| self.operand_as(entry, scalar)).collect()
    }
}

/// Emits an access of `place`, which gives zeros instead if the indices have failed their check.
fn guarded(b: &mut Builder, place: &Place, access: impl FnOnce(&mut Builder) -> Values) -> Values {
    let Some(is_valid) = place.is_valid else { return access(b) };
    let then = b.region(&[], |b, _| access(b));
    let zeros: Values = then.yields.iter().map(|&result| b.number(b.ty(result), 0)).collect();
    b.if_then(is_valid, then, &zeros)
}
