//! Messages at run time: what `print` prints, and what a failed check reports.
//!
//! A routine has the host say a message. A kernel appends a record to the [`Log`] with ordinary atomics and stores, so
//! no pass or back end knows about messages.

use qdc_bundle::{Log, Message, Piece};

use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::scope::ScopeKind;
use crate::frontend::value::Value;
use crate::ir::{self, Builder, Op, Scalar, ScalarOp, Type, Values};

const WORD: Type = Type::of(Scalar::U32);

/// A message in the making.
#[derive(Default)]
pub struct Text {
    pieces: Vec<Piece>,
    numbers: Values,
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::default().then(text)
    }
}

impl Text {
    pub fn then(mut self, text: &str) -> Self {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => *last += text,
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
        self
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Print,
    Failure,
}

impl Interpreter<'_> {
    /// Appends a scalar. `format` is a conversion of `printf`.
    pub fn with_number(&mut self, mut text: Text, number: &Value, format: Option<String>) -> Result<Text> {
        if format.is_none() && !number.is_run_time() {
            return self.repr(number.plain()).map(|known| text.then(&known));
        }
        let number = self.operand(number)?;
        if let Some(format) = format.as_ref().filter(|format| qdc_bundle::printf(format, 0, number.scalar).is_none()) {
            return self
                .fail("value", format!("the format `{format}` does not suit a number of type `{}`", number.scalar));
        }
        text.pieces.push(Piece::Number { scalar: number.scalar, format });
        text.numbers.push(number.value);
        Ok(text)
    }

    /// Appends `[1, 2]`.
    pub fn with_numbers(&mut self, text: Text, numbers: &[Value]) -> Result<Text> {
        let listed = numbers.iter().enumerate().try_fold(text.then("["), |text, (position, number)| {
            self.with_number(text.then(if position == 0 { "" } else { ", " }), number, None)
        });
        Ok(listed?.then("]"))
    }

    /// Appends a string, or one that `stdlib/` has made of strings and run-time numbers with their formats.
    pub fn with_string(&mut self, text: Text, string: &Value) -> Result<Text> {
        let parts_of = self.stdlib("quadrants._print", "parts_of")?;
        let parts = self.call(&parts_of, [string.clone()].into())?;
        self.iterate(&parts)?.iter().try_fold(text, |text, part| match part {
            Value::Tuple(pair) if let [number, format] = &**pair => {
                let format = if let Value::Str(format) = format { Some(format.to_string()) } else { None };
                self.with_number(text, number, format)
            }
            _ => self.text(part).map(|part| text.then(&part)),
        })
    }

    /// A failure ends a routine at once. A kernel runs on to the end of its task, so what would be unsafe after one
    /// needs a guard.
    pub fn say(&mut self, Text { pieces, numbers }: Text, tone: Tone) -> Result<()> {
        self.current_region()?;
        if numbers.len() > Log::MAX_NUMBERS as usize {
            return self.fail("value", format!("one message can hold at most {} numbers", Log::MAX_NUMBERS));
        }
        let trace = (tone == Tone::Failure).then(|| self.trace());
        let message = self.output.messages.insert_full(Message { pieces, trace }).0 as u32;
        if self.stage.is_routine() {
            self.b().effect(Op::Say(message), &numbers);
            return Ok(());
        }
        let log = self.log();
        let b = self.b();
        let mut record = vec![b.number(WORD, message.into())];
        numbers.iter().for_each(|&number| record.extend(words(b, number)));
        match tone {
            Tone::Print => log.append(b, &record),
            Tone::Failure => log.fail(b, &record),
        }
        Ok(())
    }

    /// Fails with the text that `describe` gives, unless `holds`.
    pub fn require(&mut self, holds: ir::Value, describe: impl FnOnce(&mut Self) -> Result<Text>) -> Result<()> {
        let (otherwise, ()) =
            self.region(&[], |this, _| describe(this).and_then(|text| this.say(text, Tone::Failure)))?;
        self.b().if_else(holds, ir::Region::default(), otherwise);
        Ok(())
    }

    /// Whether no check of this task is known to have failed. A thread at least knows of its own.
    pub fn has_not_failed(&mut self) -> ir::Value {
        let log = self.log();
        let b = self.b();
        let pointer = log.word(b, Log::HAS_FAILED);
        let flag = b.load(pointer, 1)[0];
        b.scalar_with(ScalarOp::Eq, flag, 0)
    }

    fn log(&mut self) -> Records {
        let (field, ty) = self.output.log();
        Records(self.b().value(Op::Field(field), &[], ty))
    }

    /// Where evaluation is, then each call that led there from the kernel or the routine.
    fn trace(&self) -> Vec<String> {
        let (mut trace, mut span) = (Vec::new(), self.span);
        for frame in self.frames() {
            let Some(call) = frame.call.as_ref().filter(|call| !call.definition.module.is_stdlib) else { continue };
            trace.extend(span.map(|span| format!("{} in {}", self.sources.place(span), call.definition.name)));
            span = call.site;
            if frame.scope.chain().any(|scope| matches!(scope.kind, ScopeKind::Kernel)) {
                break;
            }
        }
        trace
    }
}

/// The low one first.
fn words(b: &mut Builder, number: ir::Value) -> Values {
    let bits = b.bits(number);
    let high = (b.ty(bits).scalar().bits() == 64).then(|| b.scalar_with(ScalarOp::Shr, bits, 32));
    [bits].into_iter().chain(high).map(|part| b.cast(part, WORD.scalar())).collect()
}

/// The buffer of the log's field.
struct Records(ir::Value);

impl Records {
    fn word(&self, b: &mut Builder, position: u32) -> ir::Value {
        let (index, component) = (b.index(position as i32), b.index(0));
        b.element(self.0, &[index], component)
    }

    fn add(&self, b: &mut Builder, position: u32, amount: i128) -> ir::Value {
        let (pointer, amount) = (self.word(b, position), b.number(WORD, amount));
        b.atomic(ScalarOp::Add, pointer, &[amount])[0]
    }

    fn write(&self, b: &mut Builder, start: ir::Value, record: &[ir::Value]) {
        for (&word, step) in record.iter().zip(0..) {
            let (index, component) = (b.scalar_with(ScalarOp::Add, start, step), b.index(0));
            let pointer = b.element(self.0, &[index], component);
            b.store(pointer, &[word]);
        }
    }

    fn append(&self, b: &mut Builder, record: &[ir::Value]) {
        let used = self.add(b, Log::USED, record.len() as i128);
        let has_room = b.scalar_with(ScalarOp::Lt, used, (Log::END - Log::START).into());
        let written = b.region(&[], |b, _| {
            let used = b.cast(used, Type::INDEX.scalar());
            let start = b.scalar_with(ScalarOp::Add, used, Log::START.into());
            self.write(b, start, record);
            Values::new()
        });
        let dropped = b.region(&[], |b, _| {
            // Or the count would wrap in the end.
            self.add(b, Log::USED, -(record.len() as i128));
            self.add(b, Log::DROPPED, 1);
            Values::new()
        });
        b.if_else(has_room, written, dropped);
    }

    fn fail(&self, b: &mut Builder, record: &[ir::Value]) {
        let (pointer, one) = (self.word(b, Log::HAS_FAILED), b.number(WORD, 1));
        let earlier = b.value(Op::Exchange, &[pointer, one], WORD);
        let is_first = b.scalar_with(ScalarOp::Eq, earlier, 0);
        b.when(is_first, |b| {
            let start = b.index(Log::FAILURE as i32);
            self.write(b, start, record);
        });
    }
}
