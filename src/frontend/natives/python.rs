//! What `stdlib/python` builds Python's own types and functions from.

mod object;
mod text;

use std::rc::Rc;

use itertools::Itertools;

use super::Native;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::Scalar;

pub static NATIVES: &[Native] = &[
    Native::new("is_poison", 1, |_, args| Ok(Value::Bool(matches!(args[0], Value::Poison(_))))),
    Native::new("not_static", 1, |this, args| this.text(&args[0]).and_then(|what| this.not_static(&what))),
    Native::new("require_known", 2, |this, args| match this.read(args[0].clone())? {
        open if open.is_run_time() => this.text(&args[1]).and_then(|what| this.not_known(&open, &what)),
        _ => Ok(Value::None),
    }),
    Native::new("remember", 3, |this, args| this.remember(&args[0], args[1].clone(), args[2].clone()).map(none)),
    Native::new("beside", 2, |this, args| this.call_beside(&args[0], &args[1])),
    // Classes and objects.
    Native::new("class_of", 1, |this, args| this.class_of(&args[0]).map(Value::Class)),
    Native::new("issubclass", 2, object::issubclass),
    Native::new("isinstance", 2, object::isinstance),
    Native::new("make_class", 5, object::make_class),
    Native::new("instantiate", 3, object::instantiate),
    Native::new("allocate", 1, object::allocate).variadic(),
    Native::new("plain", 1, |this, args| this.read(args[0].plain().clone())),
    Native::new("callable", 1, object::callable),
    Native::new("super", 0, object::make_super).variadic(),
    Native::new("bind", 2, object::bind),
    // Attributes.
    Native::new("find_attribute", 2, object::find_attribute),
    Native::new("own_attributes", 1, object::own_attributes),
    Native::new("setattr", 3, |this, args| object::store(this, args, Interpreter::set_attribute)),
    Native::new("store_attribute", 3, |this, args| object::store(this, args, Interpreter::store_attribute)),
    Native::new("store_own_attribute", 3, |this, args| object::store(this, args, Interpreter::store_own_attribute)),
    Native::new("delattr", 2, |this, args| {
        this.text(&args[1]).and_then(|it| this.delete_attribute(&args[0], &it)).map(none)
    }),
    // Containers.
    Native::new("len", 1, |this, args| this.length(&args[0])),
    Native::new("tuple_of", 1, |this, args| this.items(&args[0]).map(Value::tuple)),
    Native::new("pairs", 1, pairs),
    Native::new("count", 3, count),
    Native::new("splice", 4, splice),
    Native::new("slice_parts", 1, slice_parts),
    Native::new("make_slice", 3, make_slice),
    // Text.
    Native::new("repr", 1, |this, args| match args[0].is_run_time() {
        true => this.not_known(&args[0], "the argument of `repr`"),
        false => this.repr(&args[0]).map(Value::str),
    }),
    Native::new("str_of", 1, |this, args| this.text(&args[0]).map(Value::str)),
    Native::new("ord", 1, text::ord),
    Native::new("chr", 1, text::chr),
    Native::new("change_case", 2, text::change_case),
    Native::new("find", 2, text::find),
    Native::new("decimal", 3, text::decimal),
    // Numbers.
    Native::new("to_f32", 1, |this, args| real(this, &args[0]).map(|real| Value::Float((real as f32).into()))),
    Native::new("truncate", 1, |this, args| match &args[0] {
        number @ Value::Number(_) if this.stage.is_routine() => this.routine_convert(number, Scalar::I64),
        &Value::Formula(formula) => this.convert_formula(formula, Scalar::I64).map(Value::Formula),
        other => this.truncate(real(this, other)?),
    }),
    Native::new("real", 1, |this, args| match &args[0] {
        number @ Value::Number(_) if this.stage.is_routine() => this.routine_convert(number, Scalar::F64),
        &Value::Formula(formula) => this.convert_formula(formula, Scalar::F64).map(Value::Formula),
        other => real(this, other).map(Value::Float),
    }),
    Native::new("libm", 2, math_function).variadic(),
];

fn none((): ()) -> Value {
    Value::None
}

fn real(this: &Interpreter, value: &Value) -> Result<f64> {
    match value.plain() {
        Value::Str(text) if let Ok(real) = text.trim().parse() => Ok(real),
        Value::Number(_) => this.fail_with(
            "not-static",
            "Python's own functions run while compiling, but this number is not known until the kernel runs",
            "use the function of the same name in `qd` or `qd.math`",
        ),
        Value::Formula(_) => this.not_known(value, "this argument"),
        _ => value.as_float().map_or_else(|| this.expected("a number", value), Ok),
    }
}

/// `count(start, stop, step)` gives the items of a `range`.
fn count(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let bounds: Vec<_> =
        args.iter().map(|bound| this.known_int(bound, "the bound of an unrolled loop")).try_collect()?;
    let (start, stop, step) = (bounds[0], bounds[1], bounds[2]);
    let Some(length) = stop.saturating_sub(start).checked_div(step) else {
        return this.fail("value", "a range's step cannot be zero");
    };
    this.spend(usize::try_from(length.max(0)).unwrap_or(usize::MAX))?;
    let items = std::iter::successors(Some(start), |item| item.checked_add(step));
    Ok(Value::tuple(items.take_while(|&item| if step > 0 { item < stop } else { item > stop }).map(Value::Int)))
}

/// `splice(list, start, stop, items)` is `list[start:stop] = items`, for bounds that are in range.
fn splice(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::List(list) = &args[0] else { return this.expected("a list", &args[0]) };
    let items = this.items(&args[3])?;
    let stop = this.known_size(&args[2], "a position in this list", list.items.borrow().len())?;
    let start = this.known_size(&args[1], "a position in this list", stop)?;
    this.splice(list, start..stop, items).map(none)
}

/// `pairs(dict)` gives a list of its keys and items, without reading the items.
fn pairs(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let pairs = this.pairs(&args[0])?.into_iter().map(|(key, item)| Value::tuple([key, item]));
    Ok(this.list(pairs.collect()))
}

fn slice_parts(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let Value::Slice(parts) = &args[0] else { return this.expected("a slice", &args[0]) };
    Ok(Value::Tuple(parts.clone()))
}

fn make_slice(_: &mut Interpreter, args: &[Value]) -> Result<Value> {
    Ok(Value::Slice(Rc::new([0, 1, 2].map(|position| args[position].clone()))))
}

/// `libm(name, *reals)` runs a function of C's maths library, which gives the same bits on every machine.
fn math_function(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    macro_rules! dispatch {
        ($name:expr, $reals:expr; $($unary:ident)*; $($binary:ident)*) => {
            match ($name, $reals) {
                $((stringify!($unary), &[x]) => libm::$unary(x),)*
                $((stringify!($binary), &[x, y]) => libm::$binary(x, y),)*
                (name, _) => return this.fail("arguments", format!("`{name}` cannot take these arguments")),
            }
        };
    }
    let name = this.text(&args[0])?;
    if this.stage.is_routine() && args[1..].iter().any(Value::is_run_time) {
        return this.routine_math(&name, &args[1..]);
    }
    if args[1..].iter().any(Value::is_run_time) && !args[1..].iter().any(Value::is_emitted) {
        return this.math_operation(&name, &args[1..]).and_then(|it| this.defer_on_reals(it, &args[1..]));
    }
    let reals: Vec<_> = args[1..].iter().map(|argument| real(this, argument)).try_collect()?;
    let result = dispatch!(name.as_str(), &reals[..];
        acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p
        log2 rint sin sinh sqrt tan tanh tgamma;
        atan2 copysign fmod hypot nextafter pow
    );
    if !result.is_finite() && reals.iter().all(|real| real.is_finite()) {
        return this.fail("value", format!("`math.{name}` has no finite value for {}", reals.iter().join(", ")));
    }
    Ok(Value::Float(result))
}
