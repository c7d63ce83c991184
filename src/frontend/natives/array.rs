//! What `stdlib/quadrants` builds fields, ndarrays and views from.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;

use super::Native;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::staged::{Array, ArrayType, Axes, MAX_RANK, Storage};
use crate::frontend::value::Value;
use crate::ir::{Shadow, Size, Values};

const UNPLACED: &str = "unplaced-field";

pub static NATIVES: &[Native] = &[
    Native::new("extent", 2, |this, args| this.text(&args[0]).and_then(|name| this.declare_extent(name, &args[1]))),
    Native::new("new_array", 7, new_array),
    Native::new("place", 4, place),
    Native::new("refuse_placement", 2, refuse_placement),
    Native::new("window", 3, window),
    Native::new("array_shape", 1, |this, args| this.array_shape(array(this, &args[0])?).map(Value::tuple)),
    Native::new("array_layout", 1, array_layout),
    Native::new("shadow", 2, shadow),
    Native::new("has_shadow", 2, has_shadow),
    Native::new("add_shadow", 2, add_shadow),
];

fn array<'v>(this: &Interpreter, value: &'v Value) -> Result<&'v Rc<Array>> {
    if let Value::Array(array) = value { Ok(array) } else { this.expected("an array", value) }
}

/// `new_array(is_field, dtype, element_shape, shape, order, offset, shadows)`. Without a shape it has yet to be placed.
fn new_array(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    if this.stage.is_on_device() {
        return this.fail("misplaced-call", "an array cannot be made in a kernel");
    }
    let (is_field, scalar, element) = (this.truth(&args[0])?, this.dtype(&args[1])?, this.known_shape(&args[2])?);
    let shadows: BTreeSet<_> = this.iterate(&args[6])?.iter().map(|name| this.shadow_named(name)).try_collect()?;
    shadows.iter().try_for_each(|&kind| this.check_differentiable(scalar, kind))?;
    if this.stage.is_routine() {
        if is_field && !shadows.is_empty() {
            let message = "qdc does not support derivatives of a field that a routine makes";
            return this.fail_with("unsupported", message, "make it in the module, or make it a `qd.ndarray`");
        }
        let shape = this.iterate(&args[3])?;
        let axes = axes(this, shape.len(), &args[4], &args[5])?;
        return this.temporary(ArrayType { scalar, element, is_field, axes, shadows }, &shape);
    }
    let unplaced =
        this.error(UNPLACED, "this field has no shape").help("give it `shape=`, or `place` it under `qd.root`");
    let (axes, storage) = (Rc::new(RefCell::new(Err(unplaced.into()))), Storage::Module(OnceCell::new()));
    let made = Value::Array(Rc::new(Array { scalar, element, is_field, axes, shadows: shadows.into(), storage }));
    if !args[3].is(&Value::None) {
        place(this, &[std::slice::from_ref(&made), &args[3..6]].concat())?;
    }
    Ok(made)
}

/// Either of `order` and `offset` may be `None`.
fn axes(this: &mut Interpreter, rank: usize, order: &Value, offset: &Value) -> Result<Axes> {
    this.known_size(&Value::count(rank), "the number of axes", MAX_RANK)?;
    let mut axes = Axes::row_major(rank);
    if !order.is(&Value::None) {
        axes.order =
            this.iterate(order)?.iter().map(|axis| this.known_size(axis, "an axis", MAX_RANK)).try_collect()?;
    }
    if !axes.order.iter().copied().sorted().eq(0..rank) {
        return this
            .fail("value", format!("a layout must name each of the {rank} axes once, but this is {:?}", axes.order));
    }
    if !offset.is(&Value::None) {
        let first = |first: &Value| {
            i32::try_from(this.known_int(first, "an offset")?)
                .or_else(|_| this.fail("value", "an offset must fit in `i32`"))
        };
        axes.offset =
            offset.parts().into_iter().flat_map(|(_, parts, _)| parts).map(|(_, it)| first(&it)).try_collect()?;
    }
    if axes.offset.len() != rank {
        return this.fail("value", format!("there are {rank} axes, but the offset has {}", axes.offset.len()));
    }
    Ok(axes)
}

/// The array that `value` is, if it has yet to be placed.
fn unplaced<'v>(this: &Interpreter, value: &'v Value) -> Result<&'v Rc<Array>> {
    let array = array(this, value)?;
    this.check_mutable(None, "a field's layout")?;
    match &*array.axes.borrow() {
        Err(cause) if cause.code == UNPLACED => Ok(array),
        _ => this.fail("value", "this field has been placed already"),
    }
}

/// `place(field, shape, order, offset)`
fn place(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    if let Storage::Shadow { primal, kind } = &array(this, &args[0])?.storage {
        return place_shadow(this, primal, *kind, &args[1]);
    }
    let (array, shape) = (unplaced(this, &args[0])?, this.iterate(&args[1])?);
    let axes = axes(this, shape.len(), &args[2], &args[3])?;
    let sizes: Vec<_> = shape.iter().map(|length| this.size(length)).try_collect()?;
    let extents = sizes.iter().map(|&size| this.output.formulas.default_length(size));
    let extents: Vec<_> = extents.try_collect().or_else(|fault| this.fail("value", fault))?;
    let size = (array.element.width() * array.scalar.bytes()) as i64;
    if extents.iter().try_fold(size, |size, &extent| size.checked_mul(extent.into())).is_none() {
        return this.fail("value", "this array is larger than any memory");
    }
    if axes.offset.iter().zip(&extents).any(|(first, &extent)| first.checked_add_unsigned(extent).is_none()) {
        return this.fail("value", "with this offset, the field's indices do not fit in `i32`");
    }
    *array.axes.borrow_mut() = Ok(Axes { extents: Some(sizes), ..axes });
    Ok(Value::None)
}

/// It is laid out as its primal is, since no kernel can tell.
fn place_shadow(this: &mut Interpreter, primal: &Array, kind: Shadow, shape: &Value) -> Result<Value> {
    let sizes: Vec<_> = this.iterate(shape)?.iter().map(|length| this.size(length)).try_collect()?;
    if primal.axes.borrow().as_ref().is_ok_and(|axes| axes.extents != Some(sizes)) {
        return this.fail("shape", format!("a field's `{}` must have the field's own shape", kind.name()));
    }
    this.add_shadow(primal, kind).map(|()| Value::None)
}

/// `refuse_placement(field, feature)` makes any use of the field the error.
fn refuse_placement(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    if matches!(array(this, &args[0])?.storage, Storage::Shadow { .. }) {
        return Ok(Value::None);
    }
    let (array, feature) = (unplaced(this, &args[0])?, this.text(&args[1])?);
    *array.axes.borrow_mut() = this.unsupported(&feature).map_err(Rc::from);
    Ok(Value::None)
}

/// `window(array, start, length)`, for an array with one axis that holds those elements.
fn window(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let array = array(this, &args[0])?;
    let mut ty = this.array_type(array)?;
    if ty.axes.offset != [0] || this.stage.is_on_device() {
        return this.fail("type", "a view is of an ndarray with one axis, and is made outside kernels");
    }
    if this.stage.is_routine() {
        ty.axes.extents = None;
        let windows: Values =
            array.with_shadows(&ty).iter().map(|it| this.window(it, &args[1], &args[2])).try_collect()?;
        return this.array_in(ty, &windows);
    }
    let whole_length = ty.axes.extents.as_ref().map_or(Value::Int(0), |extents| extents[0].into());
    let whole_length = this.known_int(&whole_length, "the length of an array that a module makes a view of")? as usize;
    let start = this.known_size(&args[1], "the start of a view", whole_length)?;
    ty.axes.extents =
        Some(vec![Size::Fixed(this.known_size(&args[2], "the size of a view", whole_length - start)? as u32)]);
    let storage = match &array.storage {
        Storage::Window { whole, start: outer } => {
            Storage::Window { whole: whole.clone(), start: outer + start as u32 }
        }
        _ => Storage::Window { whole: array.clone(), start: start as u32 },
    };
    Ok(Value::Array(Rc::new(Array::new(ty, storage))))
}

/// `array_layout(array)` gives the order of its axes in memory, and its offset.
fn array_layout(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Axes { order, offset, .. } = this.array_type(array(this, &args[0])?)?.axes;
    let offset = offset.into_iter().map(|first| Value::Int(first.into()));
    Ok(Value::tuple([Value::tuple(order.into_iter().map(Value::count)), Value::tuple(offset)]))
}

/// `shadow(array, name)` gives its `grad` or its `dual`, or `None`.
fn shadow(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    Ok(array(this, &args[0])?.shadow(this.shadow_named(&args[1])?).map_or(Value::None, Value::Array))
}

/// `has_shadow(array, name)` gives whether that has storage.
fn has_shadow(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let kind = this.shadow_named(&args[1])?;
    Ok(Value::Bool(array(this, &args[0])?.shadows.borrow().contains(&kind)))
}

/// `add_shadow(field, name)`
fn add_shadow(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let kind = this.shadow_named(&args[1])?;
    this.add_shadow(array(this, &args[0])?, kind).map(|()| Value::None)
}
