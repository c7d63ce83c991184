//! What `stdlib/quadrants` builds the kernel language from.

use std::rc::Rc;

use super::Native;
use crate::diagnostic::Diagnostic;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::settings::Settings;
use crate::frontend::staged::{Place, Shape};
use crate::frontend::value::{Decorator, Function, Syntax, Value};
use crate::ir::{Scalar, ScalarOp};

pub static NATIVES: &[Native] = &[
    Native::new("static", 1, make_static).variadic(),
    Native::new("decorate", 2, decorate),
    Native::new("configure", 6, configure),
    Native::new("random_seed", 0, |this, _| this.random_seed().map(Value::Int)),
    Native::new("in_kernel", 0, |this, _| Ok(Value::Bool(this.stage.is_emitting()))),
    Native::new("in_routine", 0, |this, _| Ok(Value::Bool(this.stage.is_routine()))),
    Native::new("serialize_next_loop", 0, serialize_next_loop),
    Native::new("size_next_blocks", 1, size_next_blocks),
    Native::new("iteration_state", 2, |this, args| this.iteration_state(&args[0], &args[1])),
    Native::new("host_effect", 1, |this, args| this.text(&args[0]).and_then(|action| this.host_effect(&action))),
    Native::new("note", 1, note),
    Native::new("print", 1, |this, args| this.print(&args[0]).map(|()| Value::None)),
    Native::new("demand", 3, demand),
    // Types.
    Native::new("scalar_type", 1, scalar_type),
    Native::new("dtype_of", 1, |this, args| this.scalar_of(&args[0]).map(Value::Dtype)).by_reference(),
    Native::new("shape_of", 1, |_, args| Ok(extents(args[0].shape()))).by_reference(),
    Native::new("is_numeric", 1, |this, args| this.read(args[0].clone()).map(|it| Value::Bool(it.is_numeric()))),
    Native::new("is_run_time", 1, |this, args| this.read(args[0].clone()).map(|it| Value::Bool(it.is_run_time()))),
    // Arithmetic.
    Native::new("apply", 2, apply).variadic(),
    Native::new("mul_add", 3, |this, args| this.apply(ScalarOp::MulAdd, args)),
    Native::new("select", 3, |this, args| this.select(&[0, 1, 2].map(|position| args[position].clone()))),
    Native::new("cast", 2, |this, args| this.cast(&args[0], this.dtype(&args[1])?)),
    Native::new("convert", 2, convert),
    Native::new("bit_cast", 2, |this, args| this.bit_cast(&args[0], this.dtype(&args[1])?)),
    // Vectors and matrices.
    Native::new("numeric", 1, |this, args| this.numeric(&args[0])),
    Native::new("entries", 1, |this, args| this.numeric(&args[0]).map(|it| Value::tuple(it.entries().to_vec()))),
    Native::new("reshape", 2, reshape),
    // Memory.
    Native::new("atomic", 3, atomic).by_reference(),
    Native::new("exchange", 3, exchange).by_reference(),
    Native::new("volatile_load", 1, volatile_load).by_reference(),
];

fn make_static(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match args {
        _ if let Some(open) = args.iter().find(|it| it.is_run_time()) => {
            this.not_known(open, "the argument of `qd.static`")
        }
        [one] => this.read(one.clone()),
        _ => Ok(Value::tuple(args.to_vec())),
    }
}

/// `decorate(function, kind)` gives a kernel, a func, a real func or a pyfunc.
fn decorate(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let decorator = match this.text(&args[1])?.as_str() {
        "kernel" => Decorator::Kernel,
        "real_func" => Decorator::RealFunc,
        "pyfunc" => Decorator::Pyfunc,
        _ => Decorator::Func,
    };
    match &args[0] {
        Value::Function(function) if matches!(function.definition.syntax, Syntax::Def(_)) => {
            let (definition, attributes) = (function.definition.clone(), function.attributes.clone());
            Ok(Value::Function(Rc::new(Function { definition, decorator: Some(decorator), attributes })))
        }
        other => this.expected("a function made by `def`", other),
    }
}

/// Takes the options of `qd.init` that [`Settings::given`] does.
fn configure(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    if !this.output.module.locations.is_empty() || this.stage.is_open() {
        return this.fail("misplaced-call", "`qd.init` runs here after kernels have been compiled with other options");
    }
    this.settings = Settings::given(args);
    Ok(Value::None)
}

/// `demand(holds, exception, message)`
fn demand(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let exception = this.text(&args[1])?;
    this.demand(&args[0], &exception, &args[2]).map(|()| Value::None)
}

fn serialize_next_loop(this: &mut Interpreter, _: &[Value]) -> Result<Value> {
    if !this.stage.is_on_device() {
        return this.fail("misplaced-call", "this can be done only in a kernel");
    }
    this.stage.serialize_next = true;
    Ok(Value::None)
}

fn size_next_blocks(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    this.stage.next_block_dim = Some(args[0].clone());
    Ok(Value::None)
}

fn note(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let note = Diagnostic::note("static-print", this.text(&args[0])?);
    this.report(this.locate(note));
    Ok(Value::None)
}

/// `scalar_type(x)` gives the type that `x` is, stands for, or is the name of.
fn scalar_type(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match &args[0] {
        Value::Str(name) if let Some(scalar) = Scalar::from_name(name) => Ok(Value::Dtype(scalar)),
        other => this.dtype(other).map(Value::Dtype),
    }
}

/// `convert(value, dtype)`. In a routine, `int` and `float` are Python's.
fn convert(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match (this.dtype(&args[1])?, &args[1]) {
        (scalar, Value::Class(_)) if this.stage.is_routine() && scalar != Scalar::U1 && args[0].is_run_time() => {
            this.routine_convert(&args[0], if scalar.is_float() { Scalar::F64 } else { Scalar::I64 })
        }
        (scalar, _) => this.convert(&args[0], scalar),
    }
}

fn extents(shape: Shape) -> Value {
    Value::tuple(shape.extents().into_iter().map(Value::count))
}

fn scalar_op(this: &mut Interpreter, name: &Value, fits: impl Fn(ScalarOp) -> bool) -> Result<ScalarOp> {
    let name = this.text(name)?;
    let op = ScalarOp::from_name(&name).filter(|&op| fits(op));
    op.map_or_else(|| this.fail("arguments", format!("there is no op `{name}` for these operands")), Ok)
}

/// `apply(name, *operands)` runs an op of the IR's table.
fn apply(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let op = scalar_op(this, &args[0], |op| op.arity() == args.len() - 1)?;
    this.apply(op, &args[1..])
}

/// `reshape(scalars, extents)`
fn reshape(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (entries, shape) = (this.iterate(&args[0])?, this.known_shape(&args[1])?);
    match entries.iter().find(|entry| !entry.is_scalar()) {
        Some(other) => this.expected("a number", other),
        None if entries.len() == shape.width() => this.uniform(shape, entries),
        None => this.fail("shape", format!("{shape} has {} entries, but is given {}", shape.width(), entries.len())),
    }
}

fn place<'v>(this: &Interpreter, value: &'v Value) -> Result<&'v Place> {
    let Value::Place(place) = value else {
        let help = "a kernel's parameters and a loop's indices cannot change: copy one to a variable first";
        return this.fail_with("read-only", "an atomic needs a variable or an array element to update", help);
    };
    Ok(place)
}

/// `atomic(name, place, operand)` gives the old value.
fn atomic(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let op = scalar_op(this, &args[0], |op| op == ScalarOp::Sub || op.identity(Scalar::I32).is_some())?;
    let operand = this.read(args[2].clone())?;
    this.update(place(this, &args[1])?, op, &operand)
}

/// `exchange(place, expected or None, new)` gives the old value.
fn exchange(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (expected, new) = (this.read(args[1].clone())?, this.read(args[2].clone())?);
    this.exchange(place(this, &args[0])?, Some(&expected).filter(|expected| !expected.is(&Value::None)), &new)
}

fn volatile_load(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match &args[0] {
        Value::Place(place) if !place.is_variable() && place.shape == Shape::Scalar => this.volatile_load(place),
        _ => this.fail("type", "`qd.volatile_load` takes a scalar that is an element of an array, or part of one"),
    }
}
