//! What the IR tells of an entry.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;

use crate::diagnostic::Span;
use crate::ir::{FuncId, Module, Op};

#[derive(Default)]
pub struct Outline {
    /// Where it starts in the source.
    pub span: Option<Span>,
    /// The positions of the fields that it may read or write.
    pub fields: BTreeSet<usize>,
}

impl Outline {
    pub fn of(module: &Module, entry: FuncId) -> Self {
        let (mut outline, mut pending, mut seen) = (Self::default(), vec![entry], BTreeSet::from([entry]));
        while let Some(function) = pending.pop() {
            module.functions[function].body.walk(&mut |inst| {
                outline.span = outline.span.or_else(|| module.spans(inst.loc).last());
                match inst.op {
                    Op::Field(field) | Op::Zero(field) => _ = outline.fields.insert(field.index()),
                    Op::Call(callee) if seen.insert(callee) => pending.push(callee),
                    _ => {}
                }
            });
        }
        outline
    }
}
