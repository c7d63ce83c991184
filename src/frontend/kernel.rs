//! Lowers a kernel, once for each way in which it is exported or launched.

use std::mem::replace;
use std::rc::Rc;

use super::device::Answers;
use super::error::Result;
use super::interpreter::{Dialect, Interpreter};
use super::pattern::Pattern;
use super::scope::ScopeKind;
use super::settings::Checks;
use super::signature::{Lowered, Widths};
use super::value::{Definition, Function, Syntax};
use crate::ir::FunctionKind;

pub struct Specialisation {
    definition: Rc<Definition>,
    patterns: Vec<Pattern>,
    answers: Answers,
    lowered: Lowered,
}

impl Interpreter<'_> {
    /// The kernel for arguments that have `patterns`, one for each of its [parameters](super::signature::parameter_names).
    pub fn lower_kernel(&mut self, name: &str, kernel: &Function, patterns: &[Pattern]) -> Result<Lowered> {
        let definition = &kernel.definition;
        let is_wanted = |it: &&Specialisation| {
            Rc::ptr_eq(&it.definition, definition) && it.patterns == patterns && self.output.device.agrees(it.answers)
        };
        if let Some(earlier) = self.output.kernels.iter().find(is_wanted) {
            self.output.device.note(earlier.answers);
            return Ok(earlier.lowered.clone());
        }
        let callers = self.output.device.take_answers();
        self.output.has_stack = false;
        let mut lowered = self.emit_kernel(name, kernel, patterns);
        // A stack that overflows leaves a wrong result, which must not become a wild index or an endless loop.
        if lowered.is_ok() && self.output.has_stack && self.settings.checks < Checks::Indices {
            let checks = replace(&mut self.settings.checks, Checks::Indices);
            lowered = self.emit_kernel(name, kernel, patterns);
            self.settings.checks = checks;
        }
        let answers = self.output.device.answers();
        self.output.device.note(callers);
        let (definition, patterns, lowered) = (definition.clone(), patterns.to_vec(), lowered?);
        self.output.kernels.push(Specialisation { definition, patterns, answers, lowered: lowered.clone() });
        Ok(lowered)
    }

    fn emit_kernel(&mut self, name: &str, kernel: &Function, patterns: &[Pattern]) -> Result<Lowered> {
        let (definition, outer, mut checkpoints) = (&kernel.definition, self.span, Vec::new());
        let lowered = self.emit_entry((name, FunctionKind::Kernel), definition, patterns, |this, arguments| {
            let mut frame = this.frame_for(definition, Dialect::Kernel, ScopeKind::Kernel);
            frame.inlined_at = None;
            let mut arguments = arguments.into_iter();
            for (parameter, argument) in definition.syntax.named_parameters().zip(arguments.by_ref()) {
                frame.scope.names.set(parameter.name(), argument);
            }
            if let Syntax::Def(def) = definition.syntax {
                this.span = definition.module.span(&def.name).or(outer);
            }
            let annotations = this.annotations(definition)?;
            let result = this.result_pattern(&annotations.result, Widths::Kernel)?;
            if !kernel.has_checkpoints() {
                return Ok((this.inline(definition, frame)?, result));
            }
            this.begin_checkpoints(arguments.next(), &result)?;
            this.inline(definition, frame).and_then(|nothing| this.results(&nothing, &result))?;
            this.end_checkpoints(&mut checkpoints)
        });
        self.span = outer;
        Ok(Lowered { checkpoints, ..lowered? })
    }
}
