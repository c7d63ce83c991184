//! The natives behind strings: what needs Unicode's tables, or the exact digits of a real.

use itertools::Itertools;

use super::real;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;

/// More digits than any `f64` has.
const MAX_DIGITS: usize = 1100;

fn string(this: &mut Interpreter, value: &Value) -> Result<String> {
    let text @ Value::Str(_) = value.plain() else { return this.expected("a string", value) };
    this.text(text)
}

pub fn ord(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    match string(this, &args[0])?.chars().exactly_one() {
        Ok(character) => Ok(Value::Int(u32::from(character).into())),
        Err(_) => this.fail("type", "`ord` takes a string of one character"),
    }
}

pub fn chr(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let code = this.known_size(&args[0], "a character's code", char::MAX as usize)?;
    char::from_u32(code as u32).map_or_else(|| this.unsupported("surrogates"), |it| Ok(Value::str(it.to_string())))
}

/// `change_case(text, is_upper)`
pub fn change_case(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let text = string(this, &args[0])?;
    Ok(Value::str(if this.truth(&args[1])? { text.to_uppercase() } else { text.to_lowercase() }))
}

/// `find(text, part)` counts the characters before the first `part`, or gives -1.
pub fn find(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (text, part) = (string(this, &args[0])?, string(this, &args[1])?);
    Ok(text.find(&part).map_or(Value::Int(-1), |at| Value::count(text[..at].chars().count())))
}

/// `decimal(real, places, has_exponent)` gives `1.50` or `1.50e0`, correctly rounded.
pub fn decimal(this: &mut Interpreter, args: &[Value]) -> Result<Value> {
    let (real, places) = (real(this, &args[0])?, this.known_size(&args[1], "a precision", MAX_DIGITS)?);
    Ok(Value::str(if this.truth(&args[2])? { format!("{real:.places$e}") } else { format!("{real:.places$}") }))
}
