//! Reads the text form. It checks only syntax and names: the result still has to be verified.
//!
//! An instruction takes one line, `#` starts a comment, and commas and colons count as spaces.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, PrimaryMap};
use qdc_bundle::Operation;
use rustc_hash::FxHashMap;

use super::{
    Block, Const, Derivative, Field, Function, FunctionKind, Inst, Module, Op, Region, ScalarOp, Size, TileOp, Type,
    Value, Values,
};

const KINDS: [FunctionKind; 4] = [FunctionKind::Routine, FunctionKind::Kernel, FunctionKind::Func, FunctionKind::Task];
const END_OF_LINE: &str = "\n";
/// Regions are read by recursion.
const MAX_DEPTH: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, ParseError>;

pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser::default();
    for (number, line) in (1..).zip(text.lines()) {
        let code = line.split('#').next().unwrap_or_default();
        let words: Vec<_> = words(code).collect();
        // Names may be used ahead of their definitions.
        match words[..] {
            [] => continue,
            ["field", name, _, ..] => parser.fields.push(name),
            [keyword, name, ..] if KINDS.iter().any(|kind| kind.keyword() == keyword) => parser.functions.push(name),
            _ => {}
        }
        parser.words.extend(words.into_iter().chain([END_OF_LINE]).map(|word| (number, word)));
    }
    let mut module = Module::default();
    while !parser.words.is_empty() {
        if parser.eat("field") {
            module.fields.push(parser.field()?);
        } else {
            module.functions.push(parser.function()?);
        }
        parser.expect(END_OF_LINE)?;
    }
    Ok(module)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    let chunks = code.split(|c: char| c.is_whitespace() || c == ',' || c == ':');
    let split_brackets =
        chunks.flat_map(|chunk| chunk.split_inclusive('(')).flat_map(|word| match word.strip_suffix(')') {
            Some(word) => [word, ")"],
            None => [word, ""],
        });
    split_brackets.filter(|word| !word.is_empty())
}

fn formula(word: &str) -> Option<u32> {
    word.strip_prefix('$')?.parse().ok()
}

#[derive(Default)]
struct Parser<'a> {
    words: VecDeque<(usize, &'a str)>,
    line: usize,
    fields: Vec<&'a str>,
    functions: Vec<&'a str>,
    types: PrimaryMap<Value, Type>,
    values: FxHashMap<&'a str, Value>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.words.front().map_or("", |&(_, word)| word)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.peek() == word && self.next(word, Some).is_ok()
    }

    /// Takes the next word, which `read` must accept as `what`.
    fn next<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let (line, word) = self.words.pop_front().unwrap_or((self.line, ""));
        self.line = line;
        read(word).ok_or_else(|| self.error(format!("expected {what}, found {word:?}")))
    }

    fn error(&self, message: String) -> ParseError {
        ParseError { line: self.line, message }
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        self.next(&format!("{expected:?}"), |word| (word == expected).then_some(()))
    }

    fn name(&mut self) -> Result<String> {
        self.next("a name", |word| word.strip_prefix('@').map(String::from))
    }

    fn field(&mut self) -> Result<Field> {
        let name = self.name()?;
        let ty = self.next("a buffer type", |word| word.parse::<Type>().ok()?.as_buffer())?;
        self.expect("(")?;
        let size = |word: &str| word.parse().ok().map(Size::Fixed).or(formula(word).map(Size::Formula));
        let shape = (0..ty.rank).map(|_| self.next("an extent", size)).collect::<Result<_>>()?;
        self.expect(")")?;
        Ok(Field { name, scalar: ty.scalar, width: ty.width, shape })
    }

    fn function(&mut self) -> Result<Function> {
        let kind = self.next("a field or a function", |word| KINDS.into_iter().find(|kind| kind.keyword() == word))?;
        let name = self.name()?;
        self.values.clear();
        let body = self.region(0)?;
        Ok(Function { name, kind, types: std::mem::take(&mut self.types), body })
    }

    fn region(&mut self, depth: usize) -> Result<Region> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("regions are nested more than {MAX_DEPTH} deep")));
        }
        let mut region = Region::default();
        if self.eat("(") {
            region.params = self.definitions()?;
            self.expect(")")?;
        }
        self.expect("{")?;
        self.expect(END_OF_LINE)?;
        while !matches!(self.peek(), "yield" | "}") {
            region.insts.push(self.inst(depth)?);
        }
        if self.eat("yield") {
            region.yields = self.uses()?;
            self.expect(END_OF_LINE)?;
        }
        self.expect("}")?;
        Ok(region)
    }

    fn inst(&mut self, depth: usize) -> Result<Inst> {
        let results = self.definitions()?;
        if !results.is_empty() {
            self.expect("=")?;
        }
        let op = self.op(results.first().map(|&result| self.types[result]))?;
        let operands = self.uses()?;
        let mut regions = Vec::new();
        while if regions.is_empty() { matches!(self.peek(), "(" | "{") } else { self.eat("else") } {
            regions.push(self.region(depth + 1)?);
        }
        self.expect(END_OF_LINE)?;
        Ok(Inst { op, operands, results, regions, loc: None })
    }

    fn op(&mut self, result: Option<Type>) -> Result<Op> {
        Ok(match self.next("an op", Some)? {
            "const" => Op::Const(self.next("a constant", |word| Const::parse(result?.scalar(), word))?),
            "formula" => Op::Formula(self.next("a formula", formula)?),
            "extent" => Op::Extent(self.next("an axis", |word| word.parse().ok())?),
            "cooperate" => {
                let threads = self.next("a block's size", |word| word.parse().ok())?;
                Op::Cooperate(Block { threads, subgroup: Some(self.width()?).filter(|&lanes| lanes > 0) })
            }
            "shuffle" => Op::Shuffle(self.width()?),
            "vote" => Op::Vote(self.width()?),
            "sync_lanes" => Op::SyncLanes(self.width()?),
            "entry" => Op::Tile(TileOp::Entry(self.next("a column", |word| word.parse().ok())?)),
            "stop" => Op::Stop(self.next("a stop", |word| word.parse().ok())?),
            "say" => Op::Say(self.next("a message", |word| word.parse().ok())?),
            "pick" => Op::Pick(self.next("a dispatcher", |word| word.parse().ok())?),
            "host" => Op::Host(self.next("an operation", Operation::from_name)?),
            // `parse` has taken such a line for a definition.
            "field" if result.is_none() => return Err(self.error("a field is defined inside a function".into())),
            "field" => Op::Field(self.reference("a field", |parser| &parser.fields)?),
            "zero" => Op::Zero(self.reference("a field", |parser| &parser.fields)?),
            name if let Some(derivative) = Derivative::from_name(name) => {
                Op::Derive(derivative, self.reference("a function", |parser| &parser.functions)?)
            }
            "call" => Op::Call(self.reference("a function", |parser| &parser.functions)?),
            "launch" => Op::Launch(self.reference("a function", |parser| &parser.functions)?),
            "atomic" => Op::Atomic(self.next("an op", ScalarOp::from_name)?),
            "accumulate" => Op::Accumulate(self.next("an op", ScalarOp::from_name)?),
            "reduce" => Op::Reduce(self.next("an op", ScalarOp::from_name)?),
            name => Op::from_name(name).ok_or_else(|| self.error(format!("expected an op, found {name:?}")))?,
        })
    }

    fn width(&mut self) -> Result<u8> {
        self.next("a number of lanes", |word| word.parse().ok())
    }

    fn reference<Id: EntityRef>(&mut self, what: &str, names: fn(&Self) -> &Vec<&'a str>) -> Result<Id> {
        let position = names(self).iter().position(|&name| name == self.peek());
        self.next(what, |_| position.map(Id::new))
    }

    fn definitions(&mut self) -> Result<Values> {
        let mut values = Values::new();
        while self.peek().starts_with('%') {
            let is_new = !self.values.contains_key(self.peek());
            let name = self.next("a new value", |word| is_new.then_some(word))?;
            let ty = self.next("a type", |word| word.parse().ok())?;
            let value = self.types.push(ty);
            self.values.insert(name, value);
            values.push(value);
        }
        Ok(values)
    }

    fn uses(&mut self) -> Result<Values> {
        let mut values = Values::new();
        while self.peek().starts_with('%') {
            let value = self.values.get(self.peek()).copied();
            values.push(self.next("a value that is defined", |_| value)?);
        }
        Ok(values)
    }
}
