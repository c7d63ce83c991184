//! Turns the bytes of a file into a syntax tree.
//!
//! Invariant: the text that spans point into is UTF-8 with no byte order mark and only `\n` between lines, so how a
//! file was saved changes nothing. No tree is deep enough to overflow the stack of what walks it.

use std::mem::replace;

use itertools::Itertools;
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Mod, Stmt, StringLiteral};
use ruff_python_parser::{Mode, ParseOptions};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::error::Result;
use crate::diagnostic::{Diagnostic, FileId, Sources, Span};

/// About where CPython's compiler gives up.
const MAX_DEPTH: usize = 3000;
/// The parser recurses at most once for each token of a construct that is still open.
const MAX_OPEN_TOKENS: usize = 50_000;
/// A tree can take fifty times as much.
pub const MAX_SOURCE_BYTES: usize = 8 << 20;

const TOO_DEEP: &str = "this is nested too deeply";

pub fn span(file: FileId, range: TextRange) -> Span {
    Span { file, start: range.start().into(), end: range.end().into() }
}

/// Adds the text of a file to `sources`.
pub fn decode(sources: &mut Sources, name: &str, bytes: &[u8]) -> Result<FileId> {
    if bytes.len() > MAX_SOURCE_BYTES {
        let message = format!("{name}:1: a source file may have at most {} MiB", MAX_SOURCE_BYTES >> 20);
        return Err(Diagnostic::error("budget", message).help("pass large tables to kernels as arrays").into());
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let refuse = |message: String| Diagnostic::error("encoding", message).help("save it as UTF-8");
    if bytes.contains(&0) {
        return Err(refuse(format!("{name}:1: the file has zero bytes, as UTF-16 and binary files do")).into());
    }
    let foreign = match str::from_utf8(bytes) {
        Err(_) => text.match_indices(char::REPLACEMENT_CHARACTER).next(),
        Ok(_) if declares_other_encoding(&text) => text.match_indices(|c: char| !c.is_ascii()).next(),
        Ok(_) => None,
    };
    let foreign = foreign.map(|(start, character)| (start as u32, (start + character.len()) as u32));
    let file = sources.add(name, text);
    match foreign {
        Some((start, end)) => {
            Err(refuse("the file is not in UTF-8".into()).label(Span { file, start, end }, "").into())
        }
        None => Ok(file),
    }
}

/// Whether a `coding:` comment, as PEP 263 defines it, names anything but UTF-8.
fn declares_other_encoding(text: &str) -> bool {
    let comments = text.lines().take(2).filter(|line| line.trim_start().starts_with('#'));
    let mut names = comments.filter_map(|line| line.split_once("coding")?.1.strip_prefix([':', '=']));
    names.next().is_some_and(|name| !name.trim_start().to_lowercase().replace(['-', '_'], "").starts_with("utf8"))
}

pub fn parse_module(sources: &Sources, file: FileId) -> Result<&'static [Stmt]> {
    Ok(&parse(sources, file, Mode::Module)?.as_module().expect("the mode asks for a module").body)
}

pub fn parse_expression(sources: &Sources, file: FileId) -> Result<&'static Expr> {
    Ok(&parse(sources, file, Mode::Expression)?.as_expression().expect("the mode asks for an expression").body)
}

/// The expression that an annotation in quotes holds. Its spans point inside the quotes.
pub fn parse_string_annotation(sources: &Sources, file: FileId, literal: &StringLiteral) -> Result<&'static Expr> {
    if literal.value.len() > MAX_OPEN_TOKENS {
        return bad_syntax(file, "this is too long to be an annotation".into(), literal.range);
    }
    let parsed = ruff_python_parser::parse_string_annotation(sources.text(file), literal);
    let parsed =
        parsed.or_else(|error| bad_syntax(file, format!("invalid syntax: {}", error.error), error.location))?;
    let tree = within_depth(file, Box::leak(Box::new(Mod::Expression(parsed.into_syntax()))))?;
    Ok(&tree.as_expression().expect("it was made one above").body)
}

fn bad_syntax<T>(file: FileId, message: String, range: TextRange) -> Result<T> {
    Err(Diagnostic::error("syntax", message).label(span(file, range), "").into())
}

fn parse(sources: &Sources, file: FileId, mode: Mode) -> Result<&'static Mod> {
    let text = sources.text(file);
    if is_too_open(text, mode) {
        // The lexer does not say where it is, but a fault is in every longer start of the text too.
        let ends = text.match_indices('\n').map(|(end, _)| end).collect_vec();
        let sound_lines = ends.partition_point(|&end| !is_too_open(&text[..end], mode));
        let start = ends[..sound_lines].last().map_or(0, |end| end + 1);
        return bad_syntax(file, TOO_DEEP.into(), TextRange::empty(TextSize::new(start as u32)));
    }
    let parsed = ruff_python_parser::parse_unchecked(text, ParseOptions::from(mode));
    let error = parsed.errors().first().cloned();
    let tree: &'static Mod = Box::leak(Box::new(parsed.into_syntax()));
    match error {
        Some(error) => bad_syntax(file, format!("invalid syntax: {}", error.error), error.location),
        None => within_depth(file, tree),
    }
}

/// Whether parsing `text` might take too much stack. The parser has no limit of its own.
fn is_too_open(text: &str, mode: Mode) -> bool {
    use TokenKind::*;

    let mut lexer = ruff_python_parser::lexer::lex(text, mode);
    // A comma ends every construct but those of the first `kept` open tokens.
    let (mut open, mut kept, mut outside) = (0, 0, Vec::new());
    while open <= MAX_OPEN_TOKENS {
        open += 1;
        match lexer.next_token() {
            EndOfFile => return false,
            Lpar | Lsqb | Lbrace => outside.push((open, replace(&mut kept, open))),
            Rpar | Rsqb | Rbrace => (open, kept) = outside.pop().unwrap_or((open, kept)),
            Lambda | Yield => kept = open,
            Comma => open = kept,
            Newline => (open, kept, outside) = Default::default(),
            Comment | NonLogicalNewline => open -= 1,
            _ => {}
        }
    }
    true
}

fn within_depth(file: FileId, tree: &'static Mod) -> Result<&'static Mod> {
    let mut gauge = DepthGauge::default();
    match tree {
        Mod::Module(module) => gauge.visit_body(&module.body),
        Mod::Expression(expression) => gauge.visit_expr(&expression.body),
    }
    match gauge.too_deep {
        Some(range) => bad_syntax(file, TOO_DEEP.into(), TextRange::empty(range.start())),
        None => Ok(tree),
    }
}

#[derive(Default)]
struct DepthGauge {
    depth: usize,
    too_deep: Option<TextRange>,
}

impl DepthGauge {
    fn descend(&mut self, range: TextRange, walk: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.too_deep.get_or_insert(range);
            return;
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }
}

impl Visitor<'static> for DepthGauge {
    fn visit_stmt(&mut self, stmt: &'static Stmt) {
        self.descend(stmt.range(), |gauge| visitor::walk_stmt(gauge, stmt));
    }

    fn visit_expr(&mut self, expr: &'static Expr) {
        self.descend(expr.range(), |gauge| visitor::walk_expr(gauge, expr));
    }

    fn visit_pattern(&mut self, pattern: &'static ruff_python_ast::Pattern) {
        self.descend(pattern.range(), |gauge| visitor::walk_pattern(gauge, pattern));
    }
}
