//! Finds the one pattern that a variable has where paths meet, and carries its value there as numbers.
//!
//! Invariant: patterns only widen, from a known value to a `bool`, an `int` and a `float`, and last to poison. So a
//! loop's patterns settle.

use indexmap::IndexMap;
use itertools::Itertools;

use super::state::{CHOICE, Key, RESULT, State};
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::{Group, Leaf, Pattern};
use crate::frontend::staged::{ArrayType, Axes, Storage, promote};
use crate::frontend::value::Value;
use crate::ir::{self, Scalar, Type, Values};

pub type Patterns = IndexMap<Key, Pattern>;

impl Leaf {
    /// An array is carried as the address of each of its buffers, then the extents that its type leaves open.
    pub(super) fn carried_types(&self) -> Vec<Type> {
        let Self::Array(ty @ ArrayType { axes, .. }) = self else { return self.types() };
        let open = if axes.extents.is_some() { 0 } else { axes.rank() };
        [vec![Type::of(Scalar::I64); ty.buffer_count()], vec![Type::INDEX; open]].concat()
    }

    fn widest(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (&Self::Numbers(a, shape), &Self::Numbers(b, other)) => (shape == other)
                .then(|| Self::Numbers(if promote(a, b).is_float() { Scalar::F64 } else { Scalar::I64 }, shape)),
            // A kernel knows the shape of a field while compiling, but not that of an ndarray.
            (Self::Array(a), Self::Array(b)) if !a.is_field => {
                let [a, b] =
                    [a, b].map(|it| ArrayType { axes: Axes { extents: None, ..it.axes.clone() }, ..it.clone() });
                (a == b).then_some(Self::Array(a))
            }
            _ => None,
        }
    }
}

impl Pattern {
    fn describe(&self) -> String {
        match self {
            Self::Known(value) => value.describe(),
            Self::Leaf(Leaf::Numbers(_, shape)) => shape.to_string(),
            Self::Leaf(Leaf::Array(it)) => {
                let shadows = it.shadows.iter().map(|kind| format!(" with a `{}`", kind.name())).join(" and");
                let element = format!("{}{shadows}", it.element.element(it.scalar));
                match it.axes.extents.as_ref().filter(|_| it.is_field) {
                    Some(shape) => match shape.iter().map(|size| size.fixed()).collect::<Option<Vec<_>>>() {
                        Some(shape) => format!("a field of {element} with the shape {shape:?}"),
                        None => format!("a field of {element} whose shape is set at load"),
                    },
                    None => format!("a {}-axis ndarray of {element}", it.axes.rank()),
                }
            }
            Self::Group(Group::Object(class), _) => format!("an instance of `{}`", class.name),
            Self::Group(_, parts) => format!("a sequence of {}", parts.len()),
        }
    }
}

impl Interpreter<'_> {
    /// Widens `patterns` to take in `state`, whose region may have been closed.
    pub(super) fn admit(
        &mut self,
        patterns: &mut Patterns,
        state: &State,
        keys: impl IntoIterator<Item = Key>,
    ) -> Result<()> {
        for key in keys {
            let Some(value) = state.get(key) else { continue };
            let subject = match key {
                Key::Value(CHOICE) => "this value".into(),
                Key::Value(RESULT) => "the result".into(),
                Key::Value(name) | Key::IsBound(name) => format!("`{name}`"),
            };
            let pattern = self.pattern_of(&value)?;
            let pattern = match patterns.get(&key) {
                Some(earlier) => self.widest(earlier, &pattern, &subject)?,
                None => pattern,
            };
            patterns.insert(key, pattern);
        }
        Ok(())
    }

    /// The value itself, less what was computed in a region that has been closed.
    pub(super) fn pattern_of(&mut self, value: &Value) -> Result<Pattern> {
        let has_escaped = |entry: &Value| match entry {
            Value::Number(number) => !self.stage.can_use(number.region),
            Value::Array(array) => {
                matches!(array.storage, Storage::Buffer { region, .. } if !self.stage.can_use(region))
            }
            _ => false,
        };
        if value.entries().iter().any(has_escaped) {
            return self.leaf_of(value).map(Pattern::Leaf);
        }
        let Some((group, parts, _)) = value.parts().filter(|it| it.2.is_some_and(|born| !self.stage.can_use(born)))
        else {
            return Ok(Pattern::Known(value.clone()));
        };
        let parts = parts.iter().map(|(name, part)| Ok((*name, self.nested(|this| this.pattern_of(part))?)));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let is_known = parts.iter().all(|(_, part)| matches!(part, Pattern::Known(_)));
        Ok(if is_known { Pattern::Known(value.clone()) } else { Pattern::Group(group, parts) })
    }

    /// For a number, a vector, a matrix or an array.
    pub(super) fn leaf_of(&self, value: &Value) -> Result<Leaf> {
        match value {
            Value::Array(array) => self.array_type(array).map(Leaf::Array),
            _ => Ok(Leaf::Numbers(self.scalar_of(value)?, value.shape())),
        }
    }

    /// It is poison, or has some, where `subject` cannot be both.
    pub(super) fn widest(&mut self, a: &Pattern, b: &Pattern, subject: &str) -> Result<Pattern> {
        match (a, b) {
            _ if a == b => return Ok(a.clone()),
            (poison @ Pattern::Known(Value::Poison(_)), _) | (_, poison @ Pattern::Known(Value::Poison(_))) => {
                return Ok(poison.clone());
            }
            _ => {}
        }
        match (self.opened(a)?, self.opened(b)?) {
            (Pattern::Leaf(a), Pattern::Leaf(b)) if let Some(leaf) = a.widest(&b) => Ok(Pattern::Leaf(leaf)),
            (Pattern::Group(group, a), Pattern::Group(other, b))
                if group == other && a.iter().map(|part| part.0).eq(b.iter().map(|part| part.0)) =>
            {
                let parts = a
                    .iter()
                    .zip(&b)
                    .map(|((name, a), (_, b))| Ok((*name, self.nested(|this| this.widest(a, b, subject))?)));
                Ok(Pattern::Group(group, parts.collect::<Result<_>>()?))
            }
            (a, b) => {
                let message = match (a.describe(), b.describe()) {
                    (a, b) if a == b => format!("{subject} is {a}, but not the same one on every path through this"),
                    (a, b) => format!("{subject} is {a} on one path through this, and {b} on another"),
                };
                let help =
                    "a run-time test can choose between numbers, arrays of one type, and tuples or structs of those";
                Ok(Pattern::Known(Value::Poison(self.error("not-static", message).help(help).into())))
            }
        }
    }

    /// One step less known. A list or a record will then be copied, so nothing may change it any more.
    fn opened(&self, pattern: &Pattern) -> Result<Pattern> {
        let Pattern::Known(value) = pattern else { return Ok(pattern.clone()) };
        if value.is_numeric() || matches!(value, Value::Array(_)) {
            return self.leaf_of(value).map(Pattern::Leaf);
        }
        let is_record = |group: &Group| match group {
            Group::Object(class) => class.is_plain_data() || value.as_struct_field().is_some(),
            _ => true,
        };
        Ok(match value.parts() {
            Some((group, parts, _)) if is_record(&group) => {
                value.freeze();
                Pattern::Group(group, parts.into_iter().map(|(name, part)| (name, Pattern::Known(part))).collect())
            }
            _ => pattern.clone(),
        })
    }

    /// The numbers that carry `value`, or zeros if there is none.
    pub(super) fn carry(&mut self, pattern: &Pattern, value: Option<&Value>) -> Result<Values> {
        let mut carried = Values::new();
        self.scatter(pattern, value, &mut |this, leaf, part| {
            match (leaf, part) {
                (Leaf::Numbers(scalar, _), Some(part)) => carried.extend(this.narrowed(part, *scalar)?),
                (Leaf::Array(ty), Some(Value::Array(array))) => {
                    let (buffers, open) = (this.buffers(array, ty)?, leaf.carried_types().len() - ty.buffer_count());
                    carried.extend(buffers.iter().map(|&buffer| this.address(buffer)));
                    carried.extend((0..open).map(|axis| this.b().extent(buffers[0], axis as u8)));
                }
                _ => carried.extend(leaf.carried_types().into_iter().map(|ty| this.b().number(ty, 0))),
            }
            Ok(())
        })?;
        Ok(carried)
    }

    /// Undoes [`Self::carry`], from the front of `carried`.
    pub(super) fn receive(&mut self, pattern: &Pattern, carried: &mut &[ir::Value]) -> Result<Value> {
        self.gather(pattern, &mut |this, leaf| {
            let own = carried.split_off(..leaf.carried_types().len()).expect("each leaf has its values");
            match leaf {
                Leaf::Numbers(_, shape) => Ok(this.numbers(*shape, own)),
                Leaf::Array(ty) => {
                    let known = ty.axes.extents.iter().flat_map(|extents| ty.axes.in_memory(extents));
                    let known = known.map(|size| match size.fixed() {
                        Some(length) => Ok(this.b().index(length as i32)),
                        None => this.operand_as(&size.into(), Scalar::I32),
                    });
                    let (addresses, open) = own.split_at(ty.buffer_count());
                    let extents: Values = known.chain(open.iter().copied().map(Ok)).collect::<Result<_>>()?;
                    let buffers: Values = addresses.iter().map(|&address| this.view(ty, address, &extents)).collect();
                    this.array_in(ty.clone(), &buffers)
                }
            }
        })
    }

    pub(super) fn carry_all(&mut self, patterns: &Patterns, state: &State) -> Result<Values> {
        let carried = patterns.iter().map(|(&key, pattern)| self.carry(pattern, state.get(key).as_ref()));
        Ok(carried.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub(super) fn receive_all(
        &mut self,
        patterns: &Patterns,
        mut carried: &[ir::Value],
    ) -> Result<IndexMap<Key, Value>> {
        patterns.iter().map(|(&key, pattern)| Ok((key, self.receive(pattern, &mut carried)?))).collect()
    }
}
