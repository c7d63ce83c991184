//! What `print` prints and what a failed check reports.
//!
//! Text never reaches a device. A task appends a record, which is a message's number and its numbers, to a field of
//! `u32` words, and the host puts the text around them.
//!
//! Invariant: a record that starts before [`Log::END`] is whole, and the first failure is kept however full the log is.

use std::fmt;

use fish_printf::Arg;
use serde::{Deserialize, Serialize};

use crate::Scalar;
use crate::abi::Slot;
use crate::operation::Number;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    /// The field that tasks write to, if any does. It has [`Log::WORDS`] of `u32`.
    pub field: Option<u32>,
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub pieces: Vec<Piece>,
    /// A failure has the place where it happens, then the calls that lead there. Anything else is to be printed.
    pub trace: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Piece {
    Text(String),
    /// `format` is a conversion of C's `printf`. Without one, the number is written as Python writes it.
    Number {
        scalar: Scalar,
        format: Option<String>,
    },
}

/// Why a call ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: String,
    pub trace: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.trace.iter().try_for_each(|place| write!(f, "\n  at {place}"))
    }
}

impl Log {
    /// The word that counts the words of records. It stops soon after they reach [`Self::END`].
    pub const USED: u32 = 0;
    /// The word that counts the records for which there was no room.
    pub const DROPPED: u32 = 1;
    /// The word that is not zero once a task has failed.
    pub const HAS_FAILED: u32 = 2;
    /// Where the record of the first failure is.
    pub const FAILURE: u32 = 3;
    pub const MAX_NUMBERS: u32 = 1024;
    /// Where the other records start.
    pub const START: u32 = Self::FAILURE + Self::MAX_RECORD;
    pub const END: u32 = Self::START + (1 << 21);
    pub const WORDS: u32 = Self::END + Self::MAX_RECORD;
    const MAX_RECORD: u32 = 1 + 2 * Self::MAX_NUMBERS;

    /// How many words of the field are worth reading, given those ahead of [`Self::FAILURE`]. It is zero if no task
    /// has said anything.
    pub fn extent(header: &[u32]) -> usize {
        let used = header[Self::USED as usize];
        let is_empty = used == 0 && header[Self::HAS_FAILED as usize] == 0;
        if is_empty { 0 } else { Self::START.saturating_add(used).min(Self::WORDS) as usize }
    }

    /// Says the records in `words`, which are as many as [`Self::extent`] asks for.
    pub fn replay(&self, words: &[u32], print: &mut dyn FnMut(&str)) -> Result<(), Failure> {
        let (mut rest, mut text) = (&words[Self::START as usize..], String::new());
        while words.len() - rest.len() < Self::END as usize
            && let Some((message, numbers)) = self.take_record(&mut rest)
        {
            text += &message.text(&numbers);
        }
        if let dropped @ 1.. = words[Self::DROPPED as usize] {
            text += &format!("[qdc: {dropped} more calls of `print` did not fit in the log]\n");
        }
        if !text.is_empty() {
            print(&text);
        }
        let failure = self.take_record(&mut &words[Self::FAILURE as usize..]);
        let failure = failure.filter(|_| words[Self::HAS_FAILED as usize] != 0);
        failure.map_or(Ok(()), |(message, numbers)| message.say(&numbers, print))
    }

    /// A number takes one word, or two with the low one first.
    fn take_record(&self, words: &mut &[u32]) -> Option<(&Message, Vec<Slot>)> {
        let message = self.messages.get(*words.split_off_first()? as usize)?;
        let numbers = message.scalars().map(|scalar| {
            let own = words.split_off(..scalar.bytes().div_ceil(size_of::<u32>()))?;
            Some(own.iter().rfold(0, |high, &word| high << u32::BITS | Slot::from(word)))
        });
        Some((message, numbers.collect::<Option<_>>()?))
    }
}

impl Message {
    /// The types of its numbers.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Number { scalar, .. } = piece { Some(*scalar) } else { None })
    }

    /// Prints it, or gives it as a failure.
    pub fn say(&self, numbers: &[Slot], print: &mut dyn FnMut(&str)) -> Result<(), Failure> {
        let message = self.text(numbers);
        match &self.trace {
            Some(trace) => return Err(Failure { message, trace: trace.clone() }),
            None => print(&message),
        }
        Ok(())
    }

    fn text(&self, numbers: &[Slot]) -> String {
        let mut numbers = numbers.iter().copied();
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Number { scalar, format } => {
                let slot = numbers.next().unwrap_or_default();
                let formatted = format.as_deref().and_then(|format| printf(format, slot, *scalar));
                formatted.unwrap_or_else(|| python_text(slot, *scalar))
            }
        });
        texts.collect()
    }
}

/// Gives nothing unless `format` is one conversion that suits `scalar`, with a width and a precision below 1000.
pub fn printf(format: &str, slot: Slot, scalar: Scalar) -> Option<String> {
    if format
        .split(|character: char| !character.is_ascii_digit())
        .any(|digits| digits.trim_start_matches('0').len() > 3)
    {
        return None;
    }
    let argument = match Number::read(slot, scalar) {
        Number::Real(real) => Arg::Float(if real.is_nan() { real.abs() } else { real }),
        Number::Int(int) if scalar.is_signed() => Arg::SInt(int as i64, scalar.bits() as u8),
        Number::Int(int) => Arg::UInt(int as u64),
    };
    let mut text = String::new();
    fish_printf::printf_c_locale(&mut text, format, &mut [argument]).ok().map(|_| text)
}

/// A number as Python's `repr` gives it.
pub fn python_text(slot: Slot, scalar: Scalar) -> String {
    match Number::read(slot, scalar) {
        Number::Int(int) if scalar == Scalar::U1 => if int == 0 { "False" } else { "True" }.to_owned(),
        Number::Int(int) => int.to_string(),
        // Rust chooses the same digits, but Python writes an exponent with a sign and at least two of them.
        Number::Real(real) => {
            let text = format!("{real:?}").to_lowercase();
            match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
                Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
                None => text,
            }
        }
    }
}
