//! Counts how often each statement starts.
//!
//! A kernel or a routine adds to a field of the module, so no pass or back end knows of coverage. Plain Python runs while
//! compiling, and is counted then.

use indexmap::{IndexMap, IndexSet};
use qdc_bundle::coverage::{self, Count};
use qdc_bundle::{Message, Piece};
use ruff_python_ast::Stmt;
use rustc_hash::FxHashMap;

use super::tracefile;
use crate::diagnostic::{FileId, Span};
use crate::frontend::interpreter::{Dialect, Interpreter};
use crate::frontend::staged::Output;
use crate::ir::{FieldId, Op, Scalar, ScalarOp, Size, Type};

const COUNTER: Type = Type::of(Scalar::U64);

pub(super) struct Counters {
    pub(super) field: FieldId,
    /// The statement of each of its elements.
    emitted: IndexSet<Span>,
    evaluated: FxHashMap<Span, i64>,
    files: IndexMap<FileId, &'static [Stmt]>,
}

impl Counters {
    pub(super) fn new(output: &mut Output) -> Self {
        let (emitted, evaluated, files) = Default::default();
        Self { field: output.add_list(COUNTER.scalar(), 1), emitted, evaluated, files }
    }

    pub(super) fn of(&self, statement: Span) -> Count {
        let known = self.evaluated.get(&statement).copied().unwrap_or(0);
        Count { known, added: Vec::from_iter(self.emitted.get_index_of(&statement)), taken: Vec::new() }
    }
}

impl Interpreter<'_> {
    pub(super) fn count(&mut self, stmt: &'static Stmt) {
        let (Some(counters), Some(span)) = (&mut self.output.probes.counters, self.frame.module.span(stmt)) else {
            return;
        };
        counters.files.entry(span.file).or_insert(self.frame.module.body);
        if self.frame.dialect == Dialect::Python || !self.stage.is_open() {
            return *counters.evaluated.entry(span).or_default() += 1;
        }
        let (field, position) = (counters.field, counters.emitted.insert_full(span).0);
        let (ty, is_routine) = (Type::Buffer(self.output.module.fields[field].ty()), self.stage.is_routine());
        let b = self.b();
        let (buffer, index, component) = (b.value(Op::Field(field), &[], ty), b.index(position as i32), b.index(0));
        let (pointer, one) = (b.element(buffer, &[index], component), b.number(COUNTER, 1));
        if is_routine {
            let old = b.load(pointer, 1)[0];
            let new = b.scalar(ScalarOp::Add, &[old, one]);
            b.store(pointer, &[new]);
        } else {
            b.atomic(ScalarOp::Add, pointer, &[one]);
        }
    }

    /// Gives the counters their number, and the loader its means to report them.
    pub fn finish_probes(&mut self) {
        let Some(counters) = self.output.probes.counters.take() else { return };
        let record = |(&file, &body)| tracefile::record(&counters, &self.sources, file, &self.path_of(file), body);
        let form = Message { pieces: vec![Piece::Text(counters.files.iter().map(record).collect())], trace: None };
        let name = coverage::field_name(self.output.messages.insert_full(form).0);
        let length = counters.emitted.len().max(1) as u32;

        let (own, hosts) = (&mut self.output.module.fields[counters.field], counters.field.as_u32() as usize);
        (own.name, own.shape) = (name.clone(), vec![Size::Fixed(length)]);
        (self.output.fields[hosts].name, self.output.fields[hosts].shape) = (name, vec![length]);
    }
}
