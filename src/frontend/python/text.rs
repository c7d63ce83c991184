//! Values as text: for the program's own strings, and for diagnostics.

use itertools::Itertools;
use ruff_python_ast::{self as ast, ConversionFlag, FStringPart, InterpolatedStringElement, Operator};
use ruff_text_size::Ranged;

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::{Decorator, Value};
use crate::ir::Scalar;

impl Value {
    /// A noun phrase for a message.
    pub fn describe(&self) -> String {
        match self {
            Self::None => "`None`".into(),
            Self::Ellipsis => "`...`".into(),
            Self::Bool(_) => "a `bool`".into(),
            Self::Int(_) => "an `int`".into(),
            Self::Float(_) => "a `float`".into(),
            Self::Str(_) => "a string".into(),
            Self::Tuple(_) => "a tuple".into(),
            Self::List(_) => "a list".into(),
            Self::Dict(_) => "a dict".into(),
            Self::Slice(_) => "a slice".into(),
            Self::Function(function) => {
                let kind = match function.decorator {
                    Some(Decorator::Kernel) => "kernel",
                    Some(Decorator::Adjoint) => "gradient of the kernel",
                    Some(Decorator::Resume) => "`resume` of the kernel",
                    Some(Decorator::Func | Decorator::RealFunc | Decorator::Pyfunc) => "func",
                    None => "function",
                };
                format!("the {kind} `{}`", function.definition.name)
            }
            Self::Native(native) => format!("the function `{}`", native.name),
            Self::Method(method) => format!("the method `{}`", method.function.definition.name),
            Self::Class(class) => format!("the class `{}`", class.name),
            Self::Instance(instance) => format!("an instance of `{}`", instance.class.name),
            Self::Super(view) => format!("the base of `{}`", view.class.name),
            Self::Module(module) => format!("the module `{}`", module.name),
            Self::Dtype(scalar) => format!("the type `{scalar}`"),
            Self::Number(number) => format!("a run-time `{}`", number.scalar),
            Self::Formula(formula) => format!("{} that is set at load", formula.example().describe()),
            Self::Matrix(matrix) => matrix.shape.to_string(),
            Self::Place(place) => place.shape.to_string(),
            Self::Array(array) if array.is_field => "a field".into(),
            Self::Array(_) => "an ndarray".into(),
            Self::Deferred(_) | Self::Poison(_) => "a value that cannot be evaluated".into(),
        }
    }
}

impl Interpreter<'_> {
    /// Python's `str`.
    pub fn text(&mut self, value: &Value) -> Result<String> {
        match self.unless_overridden(value, "__str__") {
            Value::Str(text) => self.spend_on_text(text.len()).map(|()| text.to_string()),
            _ => self.text_from(value, "__str__")?.map_or_else(|| self.repr(value), Ok),
        }
    }

    /// Python's `repr`.
    pub fn repr(&mut self, value: &Value) -> Result<String> {
        let value = self.unless_overridden(value, "__repr__");
        Ok(match value {
            Value::None => "None".into(),
            Value::Bool(true) => "True".into(),
            Value::Bool(false) => "False".into(),
            Value::Int(value) => value.to_string(),
            Value::Float(value) => qdc_bundle::python_text(value.to_bits(), Scalar::F64),
            Value::Str(_) => quoted(&self.text(value)?),
            Value::Dtype(scalar) => scalar.to_string(),
            Value::Formula(_) | Value::Number(_) | Value::Place(_) => {
                return self.not_known(value, "a number in a string");
            }
            Value::Tuple(items) if items.len() == 1 => format!("({},)", self.listing(value)?),
            Value::Tuple(_) => format!("({})", self.listing(value)?),
            Value::List(_) | Value::Matrix(_) => format!("[{}]", self.listing(value)?),
            _ => self.text_from(value, "__repr__")?.unwrap_or_else(|| format!("<{}>", value.describe())),
        })
    }

    fn text_from(&mut self, value: &Value, method: &str) -> Result<Option<String>> {
        self.call_special(value, method, [].into())?.map(|text| self.nested(|this| this.text(&text))).transpose()
    }

    fn listing(&mut self, sequence: &Value) -> Result<String> {
        let items = self.iterate(sequence)?;
        items.iter().map(|item| self.nested(|this| this.repr(item))).process_results(|mut texts| texts.join(", "))
    }

    /// An f-string is the sum of its literal parts and of `format` of each hole, whatever those give.
    pub fn format_string(&mut self, string: &'static ast::ExprFString) -> Result<Value> {
        string.value.iter().try_fold(Value::str(""), |text, part| match part {
            FStringPart::Literal(literal) => self.binary(Operator::Add, text, Value::str(&**literal)),
            FStringPart::FString(inner) => self.interpolate(text, &inner.elements),
        })
    }

    fn interpolate(&mut self, start: Value, elements: &'static [InterpolatedStringElement]) -> Result<Value> {
        elements.iter().try_fold(start, |mut text, element| {
            let part = match element {
                InterpolatedStringElement::Literal(literal) => Value::str(&*literal.value),
                InterpolatedStringElement::Interpolation(hole) => {
                    if let Some(debug) = &hole.debug_text {
                        let label = [debug.leading(), debug.expression(), debug.trailing()].concat();
                        text = self.binary(Operator::Add, text, Value::str(label))?;
                    }
                    self.at(hole, |this| this.fill(hole))?
                }
            };
            self.binary(Operator::Add, text, part)
        })
    }

    fn fill(&mut self, hole: &'static ast::InterpolatedElement) -> Result<Value> {
        let value = self.eval(&hole.expression)?;
        let value = match hole.conversion {
            // A number's `str` and `repr` are what `format` gives.
            _ if value.is_run_time() => value,
            ConversionFlag::None if hole.debug_text.is_none() || hole.format_spec.is_some() => value,
            ConversionFlag::None | ConversionFlag::Repr => Value::str(self.repr(&value)?),
            ConversionFlag::Str => Value::str(self.text(&value)?),
            ConversionFlag::Ascii => return self.unsupported("`!a`"),
        };
        let spec = self.interpolate(Value::str(""), hole.format_spec.as_ref().map_or(&[], |spec| &spec.elements))?;
        let format = self.stdlib("builtins", "format")?;
        self.call(&format, [value, spec].into())
    }

    /// The source text of `node`, quoted for a message, or "this" if it is not the user's.
    pub fn quote(&self, node: &impl Ranged) -> String {
        match self.frame.module.span(node) {
            Some(span) => format!("`{}`", &self.sources.text(span.file)[node.range()]),
            None => "this".into(),
        }
    }
}

/// A string as a literal.
fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = text.chars().map(|character| match character {
        '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        _ if character.is_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("{quote}{}{quote}", escaped.format(""))
}
