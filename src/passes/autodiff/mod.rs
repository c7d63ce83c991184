//! Automatic differentiation, from ordinary IR to ordinary IR, ahead of every other pass.
//!
//! The front end leaves `derive` in routines. This makes the tangents and adjoints that those stand for, as kernels like
//! any other, so no later pass and no back end knows of derivatives.
//!
//! Invariant: a derivative is right, or is refused with its reason. Where only a run can tell, a check can be had.

mod calls;
mod chain;
mod checkpoints;
mod digest;
mod emitter;
mod flow;
mod forward;
mod kernels;
mod losses;
mod needs;
mod obstacles;
mod overwrites;
mod prepare;
mod primal;
mod reverse;
mod tape;
mod unwind;

use std::rc::Rc;

use itertools::Itertools;
use qdc_bundle::Log;
use rustc_hash::FxHashMap;

use self::calls::Calls;
use self::kernels::{Checks, Derived};
use self::losses::Losses;
use self::obstacles::Obstacle;
use crate::analysis::{Root, Roots};
use crate::diagnostic::{Diagnostic, Sources};
use crate::ir::{Derivative, FuncId, Function, Inst, Loc, Module, Op, Rewrite, Shadow, Shadows};

const HOST_HELP: &str = "pass it from kernel to kernel in a field";

pub struct Autodiff<'a> {
    module: &'a mut Module,
    shadows: &'a Shadows,
    log: &'a mut Log,
    sources: &'a Sources,
    /// Whether a kernel watches for its own overwrites, and its adjoint reports them.
    is_debug: bool,
    prepared: FxHashMap<FuncId, Rc<Function>>,
    derived: FxHashMap<(FuncId, Shadow), Result<Rc<Derived>, Obstacle>>,
    checks: FxHashMap<FuncId, Rc<Checks>>,
    losses: Losses,
    /// Warnings and notes.
    remarks: Vec<Diagnostic>,
}

impl<'a> Autodiff<'a> {
    pub fn new(
        module: &'a mut Module,
        shadows: &'a Shadows,
        log: &'a mut Log,
        sources: &'a Sources,
        is_debug: bool,
    ) -> Self {
        let (prepared, derived, checks, losses, remarks) = Default::default();
        Self { module, shadows, log, sources, is_debug, prepared, derived, checks, losses, remarks }
    }

    pub fn module(&self) -> &Module {
        self.module
    }

    /// Makes the derivatives that `routine` asks for, or says why one cannot be. If it is `rehearsed`, it is to be the
    /// adjoint of the launches that it records.
    pub fn examine(&mut self, routine: FuncId, is_rehearsed: bool) -> Result<(), Box<Diagnostic>> {
        let function = self.module.functions[routine].clone();
        let (roots, mut calls) = (Roots::of(&function), Vec::new());
        function.body.walk(&mut |inst| {
            calls.extend(if let Op::Derive(how, kernel) = inst.op { Some((inst, how, kernel)) } else { None })
        });
        for &(call, derivative, kernel) in &calls {
            let kind = derivative.shadow();
            let derived =
                self.derived(kernel, kind).map_err(|obstacle| self.refusal(kernel, kind, obstacle, call.loc))?;
            let outside = |root| tape::outside(root, &self.module.functions[kernel], call, &roots);
            self.losses.add(&derived.edges, kind, routine, outside);
        }
        // A derivative may also be lost on its way through a kernel that has none.
        let recorded = calls.iter().filter(|(_, how, _)| !matches!(how, Derivative::Adjoint { .. }));
        for kind in recorded.map(|(_, how, _)| how.shadow()).unique() {
            function.body.walk(&mut |call| {
                let Op::Call(kernel) = call.op else { return };
                let edges = self.edges(kernel, kind).only_bridges();
                self.losses.add(&edges, kind, routine, |root| {
                    tape::outside(root, &self.module.functions[kernel], call, &roots)
                });
            });
        }
        let lost = self.lost_on_host(&function, routine);
        let outcome = self.check_tapes(&function, routine).and_then(|()| match (is_rehearsed, lost.first()) {
            (false, _) => Ok(()),
            (true, None) => tape::rehearse(self.module, routine, self.log),
            (true, Some(&loc)) => {
                let reason = "passes a number from one kernel to another, and that loses its derivative".into();
                Err(Obstacle { reason, loc, other: None, help: HOST_HELP })
            }
        });
        outcome.map_err(|obstacle| self.refusal(routine, Shadow::Grad, obstacle, None))?;
        for loc in lost {
            let warning = Diagnostic::warning(
                "lost-gradient",
                "a number that a routine holds has no derivative, so this one's is lost",
            );
            self.remarks.push(warning.at(self.module.spans(loc)).help(HOST_HELP));
        }
        Ok(())
    }

    fn has_gradient(&self, root: Root, routine: FuncId) -> bool {
        match root {
            Root::Field(field) => self.shadows.fields.contains_key(&(field, Shadow::Grad)),
            _ => self.shadows.of_params(routine, Shadow::Grad).iter().any(|&(param, _)| Root::Param(param) == root),
        }
    }

    fn check_tapes(&mut self, function: &Function, routine: FuncId) -> Result<(), Obstacle> {
        let mut launched = FxHashMap::default();
        if function.body.any(&mut |inst| matches!(inst.op, Op::Derive(Derivative::Taped { .. }, _))) {
            function.body.walk(&mut |inst| {
                if let Op::Call(kernel) | Op::Derive(_, kernel) = inst.op {
                    launched.entry(kernel).or_insert_with(|| self.footprints(kernel));
                }
            });
        }
        tape::check(function, self.module, &launched, &|root| self.has_gradient(root, routine))
    }

    fn lost_on_host(&self, function: &Function, routine: FuncId) -> Vec<Option<Loc>> {
        let is_varied = |inst: &Inst, roots: &Roots| match inst.op {
            Op::Derive(how, kernel) => {
                self.derived[&(kernel, how.shadow())].as_ref().is_ok_and(|it| it.edges.has_varied_result)
            }
            op => op == Op::Load && self.has_gradient(roots.accessed(inst), routine),
        };
        losses::through_host(function, is_varied)
    }

    /// `routine` must have passed [`Self::examine`].
    pub fn expand(&mut self, routine: FuncId) {
        let mut function = self.module.functions[routine].clone();
        Calls(self).run(&mut function);
        self.module.functions[routine] = function;
    }

    /// Leaves nothing in the module that is for autodiff alone, and gives the warnings and notes. A routine that has not
    /// been expanded must no longer be an entry.
    pub fn finish(self) -> Vec<Diagnostic> {
        for function in self.module.functions.values_mut() {
            if function.body.any(&mut |inst| matches!(inst.op, Op::Derive(..) | Op::Clear(_))) {
                function.body = Default::default();
            }
            prepare::strip(function);
        }
        self.remarks.into_iter().chain(self.losses.warnings(self.module)).collect()
    }

    /// As the source has it.
    fn name_of(&self, function: FuncId) -> &str {
        self.module.functions[function].name.split(['~', '.']).next().unwrap_or_default()
    }

    fn also_at(&self, diagnostic: Diagnostic, loc: Option<Loc>, text: &str) -> Diagnostic {
        self.module.spans(loc).take(1).fold(diagnostic, |diagnostic, span| diagnostic.label(span, text))
    }

    fn refusal(&self, function: FuncId, kind: Shadow, obstacle: Obstacle, call: Option<Loc>) -> Box<Diagnostic> {
        let (Obstacle { reason, loc, other, help }, name) = (obstacle, self.name_of(function));
        let what = if kind == Shadow::Grad { "gradient" } else { "forward derivative" };
        let error = Diagnostic::error("no-gradient", format!("`{name}` has no {what}: it {reason}"));
        let error =
            other.into_iter().fold(error.at(self.module.spans(loc)), |it, (loc, text)| self.also_at(it, loc, text));
        self.module
            .spans(call)
            .take(1)
            .fold(error.help(help), |it, span| it.via(span, "it is differentiated here"))
            .into()
    }
}
