//! Makes each function that is derived from a kernel, once, when a routine first asks for it.

use std::rc::Rc;

use itertools::Itertools;

use super::losses::Edges;
use super::needs::Needs;
use super::obstacles::{self, Obstacle};
use super::overwrites::{Accesses, Footprint, Verdict};
use super::prepare::{self, is_extremum};
use super::primal::Primal;
use super::tape::Footprints;
use super::{Autodiff, digest, forward, reverse};
use crate::analysis::Root;
use crate::diagnostic::Diagnostic;
use crate::ir::{Field, FieldId, FuncId, Function, Loc, Scalar, Shadow};
use crate::passes::demote;

/// A kernel's tangent or adjoint.
pub struct Derived {
    pub function: FuncId,
    pub edges: Edges,
}

/// The kernels that tell whether the values that an adjoint needs have lasted.
pub struct Checks {
    /// It gives a digest for each array in `needed`, which has the first place where each is read.
    pub witness: FuncId,
    pub needed: Vec<Option<Loc>>,
    /// If the kernel itself may overwrite them.
    pub watch: Option<Watch>,
}

pub struct Watch {
    pub function: FuncId,
    pub alarm: FieldId,
    pub suspects: Vec<Option<Loc>>,
}

impl Autodiff<'_> {
    fn prepared(&mut self, kernel: FuncId) -> Rc<Function> {
        self.prepared.entry(kernel).or_insert_with(|| Rc::new(prepare::kernel(self.module, kernel))).clone()
    }

    fn primal<'f>(&self, function: &'f Function, kernel: FuncId, kind: Shadow) -> Primal<'f> {
        Primal::new(function, kernel, kind, self.shadows, self.log.field.map(FieldId::from_u32))
    }

    /// As [`Self::prepared`], but so that the kernel and all that is made from it round alike where that matters.
    fn pinned(&mut self, kernel: FuncId) -> Function {
        let mut function = Function::clone(&self.prepared(kernel));
        if prepare::pin_products(&mut function) && !self.checks.contains_key(&kernel) {
            self.module.functions[kernel] = function.clone();
        }
        function
    }

    pub(super) fn derived(&mut self, kernel: FuncId, kind: Shadow) -> Result<Rc<Derived>, Obstacle> {
        if !self.derived.contains_key(&(kernel, kind)) {
            let made = if kind == Shadow::Grad { self.adjoint(kernel) } else { self.tangent(kernel) };
            let derived = made
                .map(|(function, edges)| Rc::new(Derived { function: self.module.functions.push(function), edges }));
            self.derived.insert((kernel, kind), derived);
        }
        self.derived[&(kernel, kind)].clone()
    }

    fn tangent(&mut self, kernel: FuncId) -> Result<(Function, Edges), Obstacle> {
        let mut function = self.pinned(kernel);
        demote::run_on(&mut function, is_extremum);
        let primal = self.primal(&function, kernel, Shadow::Dual);
        obstacles::in_either_mode(&primal)?;
        obstacles::in_forward_mode(&primal)?;
        Ok((forward::tangent(&primal), Edges::of(&primal)))
    }

    fn adjoint(&mut self, kernel: FuncId) -> Result<(Function, Edges), Obstacle> {
        const NEEDED: &str = "the gradient needs this value";

        let function = self.pinned(kernel);
        let primal = self.primal(&function, kernel, Shadow::Grad);
        let needs = Needs::of_kernel(&primal);
        obstacles::in_either_mode(&primal)?;
        obstacles::in_reverse_mode(&primal, &needs)?;

        let accesses = Accesses::of(&primal, &needs);
        let own = accesses.overwritten().filter(|(read, write, _)| read.root == write.root);
        match own.max_set_by_key(|&(.., verdict)| verdict).first() {
            Some((read, write, Verdict::Surely)) => {
                // That is what `qd.random` keeps its state in.
                let help = match write.root {
                    Root::Field(field) if self.module.fields[field].scalar == Scalar::U64 => {
                        "if this is a random number, draw it into an array, in a loop of its own"
                    }
                    _ => "write to another array, or give this one an axis for the steps",
                };
                let reason = "overwrites a value that its gradient needs".into();
                return Err(Obstacle { reason, loc: write.loc, other: Some((read.loc, NEEDED)), help });
            }
            // A debug build's own checks hide the indices, and it finds out as it runs.
            Some((read, write, _)) if !self.is_debug => {
                let note =
                    Diagnostic::note("may-overwrite", "this may overwrite a value that the kernel's gradient needs")
                        .at(self.module.spans(write.loc))
                        .help("`--debug`, or a tape with `validation=True`, reports it if it does");
                self.remarks.push(self.also_at(note, read.loc, NEEDED));
            }
            _ => {}
        }
        Ok((reverse::adjoint(&primal, &needs), Edges::of(&primal)))
    }

    /// The kernel must have an adjoint. In a debug build, the kernel becomes the one that watches itself.
    pub(super) fn checks(&mut self, kernel: FuncId) -> Rc<Checks> {
        if let Some(checks) = self.checks.get(&kernel) {
            return checks.clone();
        }
        let function = self.pinned(kernel);
        let primal = self.primal(&function, kernel, Shadow::Grad);
        let needs = Needs::of_kernel(&primal);
        let accesses = Accesses::of(&primal, &needs);

        let (roots, needed) = by_root(&accesses.needed());
        let witness = self.module.functions.push(digest::witness(&primal, &needs, &roots));
        let (roots, suspects) = by_root(accesses.overwritten().map(|(read, ..)| read));
        let watch = (!roots.is_empty()).then(|| {
            let name = format!("private.{}", self.module.fields.len());
            let alarm = self.module.fields.push(Field { name, scalar: Scalar::U32, width: 2, shape: Vec::new() });
            let watched = digest::watched(&primal, &needs, &roots, alarm);
            if !self.is_debug {
                return Watch { function: self.module.functions.push(watched), alarm, suspects };
            }
            self.module.functions[kernel] = Function { name: function.name.clone(), ..watched };
            Watch { function: kernel, alarm, suspects }
        });
        self.checks.entry(kernel).or_insert(Rc::new(Checks { witness, needed, watch })).clone()
    }

    /// Unlike those of [`Derived`], these can be had of any kernel.
    pub(super) fn edges(&mut self, kernel: FuncId, kind: Shadow) -> Edges {
        let function = self.prepared(kernel);
        Edges::of(&self.primal(&function, kernel, kind))
    }

    pub(super) fn footprints(&mut self, kernel: FuncId) -> Footprints {
        let function = self.prepared(kernel);
        let primal = self.primal(&function, kernel, Shadow::Grad);
        let accesses = Accesses::of(&primal, &Needs::of_kernel(&primal));
        (accesses.needed(), accesses.written())
    }
}

/// Each root, and the first place where it is read.
fn by_root<'f>(reads: impl IntoIterator<Item = &'f Footprint>) -> (Vec<Root>, Vec<Option<Loc>>) {
    reads.into_iter().unique_by(|read| read.root).map(|read| (read.root, read.loc)).unzip()
}
