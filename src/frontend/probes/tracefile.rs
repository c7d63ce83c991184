//! The form of one file's record in an LCOV tracefile: its lines, its branches, and how to count each.
//!
//! Only statements have counters. An arm is taken as often as its first statement starts, and the other way out of a
//! test is taken the rest of the time. Lines and branches are those that coverage.py finds.

use std::collections::BTreeMap;

use qdc_bundle::coverage::Count;
use ruff_python_ast::{Decorator, ExceptHandler, Identifier, Stmt};
use ruff_text_size::Ranged;

use super::counters::Counters;
use crate::diagnostic::{FileId, Sources};
use crate::frontend::source;

pub(super) fn record(counters: &Counters, sources: &Sources, file: FileId, path: &str, body: &[Stmt]) -> String {
    let mut walk = Walk { counters, sources, file, lines: BTreeMap::new(), branches: Vec::new() };
    walk.scope(body, 1);
    walk.branches.sort_by_key(|&(line, _)| line);
    let lines = walk.lines.iter().map(|(line, count)| count.after(format_args!("DA:{line},")));
    let branches = walk.branches.iter().flat_map(|(line, ways)| {
        // A branch is numbered by where it goes. LCOV has no negative numbers, so one that leaves is in a block of its own.
        let way = move |(to, count): &(Line, Count)| {
            count.after(format_args!("BRDA:{line},{},{},", u8::from(*to < 0), to.abs()))
        };
        ways.iter().map(way)
    });
    format!("SF:{}\n{}end_of_record\n", path.replace(char::is_control, "?"), lines.chain(branches).collect::<String>())
}

/// If it is negative, it stands for leaving the function, the class or the module that starts there.
type Line = i64;

struct Walk<'a> {
    counters: &'a Counters,
    sources: &'a Sources,
    file: FileId,
    lines: BTreeMap<Line, Count>,
    branches: Vec<(Line, [(Line, Count); 2])>,
}

/// How often some statements leave the loop around them.
#[derive(Default)]
struct Exits {
    breaks: Count,
    returns: Count,
}

impl Walk<'_> {
    fn line(&self, node: &impl Ranged) -> Line {
        self.sources.line(source::span(self.file, node.range())) as Line
    }

    fn count(&self, stmt: &Stmt) -> Count {
        self.counters.of(source::span(self.file, stmt.range()))
    }

    /// Of several statements on a line, the first counts.
    fn note(&mut self, node: &impl Ranged, count: &Count) {
        let line = self.line(node);
        self.lines.entry(line).or_insert_with(|| count.clone());
    }

    /// Where control goes to run `stmts` and then `next`.
    fn entry(&self, stmts: &[Stmt], next: Line) -> Line {
        stmts.first().map_or(next, |first| self.line(first))
    }

    fn scope(&mut self, body: &[Stmt], start: Line) {
        let is_docstring = |stmt: &Stmt| stmt.as_expr_stmt().is_some_and(|it| it.value.is_string_literal_expr());
        let skipped = usize::from(body.first().is_some_and(is_docstring));
        self.block(&body[skipped..], -start, &mut Exits::default());
    }

    fn block(&mut self, stmts: &[Stmt], next: Line, exits: &mut Exits) {
        for (position, stmt) in stmts.iter().enumerate() {
            self.statement(stmt, self.entry(&stmts[position + 1..], next), exits);
        }
    }

    fn statement(&mut self, stmt: &Stmt, next: Line, exits: &mut Exits) {
        let (line, count) = (self.line(stmt), self.count(stmt));
        self.note(stmt, &count);
        match stmt {
            Stmt::Break(_) => exits.breaks.add(count),
            Stmt::Return(_) | Stmt::Raise(_) => exits.returns.add(count),
            Stmt::FunctionDef(def) => self.definition(stmt, &def.decorator_list, &def.name, &def.body),
            Stmt::ClassDef(class) => self.definition(stmt, &class.decorator_list, &class.name, &class.body),
            Stmt::If(branch) => {
                let (mut test, mut reached) = (Some((line, &branch.body)), count);
                self.block(&branch.body, next, exits);
                for clause in &branch.elif_else_clauses {
                    let entry = if clause.test.is_some() { self.line(clause) } else { self.entry(&clause.body, next) };
                    test.into_iter().for_each(|(line, body)| self.fork(line, body, entry, &mut reached));
                    test = clause.test.as_ref().map(|_| (entry, &clause.body));
                    test.inspect(|_| self.note(clause, &reached));
                    self.block(&clause.body, next, exits);
                }
                test.into_iter().for_each(|(line, body)| self.fork(line, body, next, &mut reached));
            }
            Stmt::For(each) => self.repetition(stmt, [&each.body, &each.orelse], next, exits),
            Stmt::While(repeat) => self.repetition(stmt, [&repeat.body, &repeat.orelse], next, exits),
            Stmt::With(with) => self.block(&with.body, next, exits),
            Stmt::Match(choice) => choice.cases.iter().for_each(|case| self.block(&case.body, next, exits)),
            Stmt::Try(attempt) => {
                let finally = self.entry(&attempt.finalbody, next);
                self.block(&attempt.body, self.entry(&attempt.orelse, finally), exits);
                for ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
                    self.note(handler, &Count::default());
                    self.block(&handler.body, finally, exits);
                }
                self.block(&attempt.orelse, finally, exits);
                self.block(&attempt.finalbody, next, exits);
            }
            _ => {}
        }
    }

    fn definition(&mut self, stmt: &Stmt, decorators: &[Decorator], name: &Identifier, body: &[Stmt]) {
        let count = self.count(stmt);
        decorators.iter().for_each(|decorator| self.note(decorator, &count));
        self.note(name, &count);
        self.scope(body, self.line(stmt));
    }

    /// The test on `line` is `reached` so often. That becomes how often it goes to `otherwise`.
    fn fork(&mut self, line: Line, then: &[Stmt], otherwise: Line, reached: &mut Count) {
        let taken = self.count(&then[0]);
        reached.take(taken.clone());
        self.branches.push((line, [(self.line(&then[0]), taken), (otherwise, reached.clone())]));
    }

    fn repetition(&mut self, stmt: &Stmt, [body, orelse]: [&[Stmt]; 2], next: Line, exits: &mut Exits) {
        let (line, mut ended, mut inner) = (self.line(stmt), self.count(stmt), Exits::default());
        self.block(body, line, &mut inner);
        self.block(orelse, next, exits);
        ended.take(inner.breaks);
        ended.take(inner.returns.clone());
        exits.returns.add(inner.returns);
        // `while True` goes only one way.
        if !stmt.as_while_stmt().is_some_and(|repeat| repeat.test.is_literal_expr()) {
            self.branches
                .push((line, [(self.line(&body[0]), self.count(&body[0])), (self.entry(orelse, next), ended)]));
        }
    }
}
