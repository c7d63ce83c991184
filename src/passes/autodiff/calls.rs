//! Turns a routine's `derive` and `clear` into plain calls, with any checks around them.

use qdc_bundle::{Message, Piece, Stack};

use super::Autodiff;
use super::digest::{ALARM, ANY, DIGEST, LATEST};
use super::kernels::Watch;
use crate::ir::{Builder, Derivative, FuncId, Inst, Loc, Op, Rewrite, ScalarOp, Shadows, Value, Values};

/// Each kernel that the routine differentiates must have been found to allow it.
pub struct Calls<'a, 'b>(pub &'a mut Autodiff<'b>);

impl Rewrite for Calls<'_, '_> {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Clear(kind) => {
                let Shadows { fields, of_ndarrays, .. } = self.0.shadows;
                let shadows = fields.iter().filter(|((_, own), shadow)| *own == kind && !of_ndarrays.contains(shadow));
                shadows.for_each(|(_, &shadow)| b.effect(Op::Zero(shadow), &[]));
            }
            Op::Derive(derivative, kernel) => self.derive(b, inst, derivative, kernel),
            _ => self.keep(b, inst),
        }
    }
}

impl Calls<'_, '_> {
    fn derive(&mut self, b: &mut Builder, inst: Inst, derivative: Derivative, kernel: FuncId) {
        let derived = self.0.derived(kernel, derivative.shadow()).ok().expect("it has been found to allow it").function;
        let call = |b: &mut Builder, callee| b.push(Inst { op: Op::Call(callee), ..inst.clone() });
        match derivative {
            Derivative::Tangent => call(b, derived),
            Derivative::Taped { is_checked: false } => call(b, kernel),
            Derivative::Taped { is_checked: true } => {
                let checks = self.0.checks(kernel);
                call(b, checks.watch.as_ref().map_or(kernel, |watch| watch.function));
                checks.watch.iter().for_each(|watch| self.report_alarm(b, kernel, watch, LATEST));
                let digests = self.digests(b, kernel, &inst.operands);
                b.effect(Op::Push(Stack::Digests), &digests);
            }
            Derivative::Adjoint { is_checked: true } => {
                let now = self.digests(b, kernel, &inst.operands);
                let then = b.emit(Op::Pop(Stack::Digests), &[], &b.types_of(&now), Vec::new());
                for ((now, then), &read) in now.into_iter().zip(then).zip(&self.0.checks(kernel).needed) {
                    let (has_changed, say) = (
                        b.scalar(ScalarOp::Ne, &[now, then]),
                        self.failure(kernel, read, "was overwritten after it ran"),
                    );
                    b.when(has_changed, |b| b.effect(say, &[]));
                }
                call(b, derived);
            }
            Derivative::Adjoint { is_checked: false } => {
                let checks = self.0.is_debug.then(|| self.0.checks(kernel));
                checks.iter().flat_map(|it| &it.watch).for_each(|watch| self.report_alarm(b, kernel, watch, ANY));
                call(b, derived);
            }
        }
    }

    fn digests(&mut self, b: &mut Builder, kernel: FuncId, arguments: &[Value]) -> Values {
        let checks = self.0.checks(kernel);
        b.emit(Op::Call(checks.witness), arguments, &vec![DIGEST; checks.needed.len()], Vec::new())
    }

    fn report_alarm(&mut self, b: &mut Builder, kernel: FuncId, watch: &Watch, component: i32) {
        let alarm = b.value(Op::Field(watch.alarm), &[], ALARM);
        let (pointer, any) = (b.component(alarm, component), b.component(alarm, ANY));
        let (culprit, none) = (b.load(pointer, 1)[0], b.number(DIGEST, 0));
        for (&read, number) in watch.suspects.iter().zip(1..) {
            let (is_this, say) =
                (b.scalar_with(ScalarOp::Eq, culprit, number), self.failure(kernel, read, "was overwritten as it ran"));
            b.when(is_this, |b| {
                b.store(any, &[none]);
                b.effect(say, &[]);
            });
        }
    }

    fn failure(&mut self, kernel: FuncId, read: Option<Loc>, fate: &str) -> Op {
        let Autodiff { module, sources, .. } = &self.0;
        let place = |span| sources.place(span);
        let text = format!("a value that the gradient of `{}` needs {fate}", self.0.name_of(kernel));
        let message = Message { pieces: vec![Piece::Text(text)], trace: Some(module.spans(read).map(place).collect()) };
        let messages = &mut self.0.log.messages;
        let position = messages.iter().position(|own| *own == message).unwrap_or(messages.len());
        messages.extend((position == messages.len()).then_some(message));
        Op::Say(position as u32)
    }
}
