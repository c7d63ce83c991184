//! Records calls, and then runs their adjoints.
//!
//! Invariant: a call is recorded only if its adjoint accepts the arguments, and runs only if it can be recorded. Their
//! memory is borrowed for as long as the tape lasts.

use std::fmt;
use std::sync::Arc;

use crate::gradient::Leg;
use crate::module::Instance;
use crate::stacks::Stacks;
use crate::{Arg, Array, Entry, Error, Field, Module, Results, Scalar, check, f16};

/// Finds the gradient of a loss through the calls that compute it, as `qd.ad.Tape` does.
///
/// ```no_run
/// # use qdc_loader::{Module, Tape, args};
/// # fn gradient(module: &Module) -> Result<Vec<f32>, qdc_loader::Error> {
/// let step = module.entry("step")?;
/// let mut tape = Tape::new(module, module.field("loss")?)?;
/// for time in 0..100 {
///     // SAFETY: the fields have room for 100 steps.
///     unsafe { tape.call(&step, &args![time])? };
/// }
/// // SAFETY: nothing has changed the fields since.
/// unsafe { tape.backward()? };
/// module.field("thrust")?.grad()?.to_vec()
/// # }
/// ```
///
/// It copies the values that it is given, and borrows the arrays.
///
/// ```compile_fail,E0505
/// # use qdc_loader::{Entry, Tape, args};
/// # unsafe fn dangle(total: &Entry) -> Result<(), qdc_loader::Error> {
/// let (mut tape, x, mut dx) = (Tape::manual(), vec![1.0f32], vec![0.0f32]);
/// unsafe { tape.call(total, &args![&x, &mut dx])? };
/// drop(x);
/// unsafe { tape.backward() }
/// # }
/// ```
#[must_use = "no gradient is found until `backward` is called"]
pub struct Tape<'a> {
    calls: Vec<Call<'a>>,
    loss: Option<Loss>,
    must_validate: bool,
    /// An entry that failed part of the way through, so that no adjoint matches what it did.
    failed: Option<Entry>,
}

// SAFETY: an argument stands for a reference to numbers or to an `Array`, and the pointer in its place is only compared.
unsafe impl Send for Tape<'_> {}
// SAFETY: as above.
unsafe impl Sync for Tape<'_> {}

struct Loss {
    instance: Arc<Instance>,
    gradient: Field,
}

/// The call of an adjoint, ready to be made.
struct Call<'a> {
    adjoint: Entry,
    args: Vec<Arg<'a>>,
    /// As the recorded call left them.
    stacks: Stacks,
}

impl<'a> Tape<'a> {
    /// Zeroes `loss` and the gradients of all the module's fields. `loss` must be one of those fields, and one number.
    pub fn new(module: &Module, loss: impl AsRef<Array>) -> Result<Self, Error> {
        let loss = loss.as_ref();
        let refuse = |problem| Error::Gradient(format!("the loss of a tape must be {problem}"));
        let field =
            module.fields().find(|field| field.is(loss)).ok_or_else(|| refuse("a field of its module".into()))?;
        if loss.size() != loss.element().scalar.bytes() {
            let (name, element, shape) = (field.name(), loss.element(), loss.shape());
            return Err(refuse(format!("one number, but `{name}` holds {element} in shape {shape:?}")));
        }
        let gradient = field.grad()?.clone();
        module.clear_gradients()?;
        loss.memory().zero(loss.size())?;
        Ok(Self { loss: Some(Loss { instance: module.instance.clone(), gradient }), ..Self::manual() })
    }

    /// A tape that clears and seeds nothing, and so takes the entries of any modules. Set the gradients of the outputs
    /// before [`backward`](Self::backward).
    pub fn manual() -> Self {
        Self { calls: Vec::new(), loss: None, must_validate: false, failed: None }
    }

    /// Refuses an entry that is not from a debug build. With those, every tape fails if a value that an adjoint needs
    /// has been overwritten.
    pub fn validated(self) -> Self {
        Self { must_validate: true, ..self }
    }

    /// Runs `entry`, and records the call. `args` are for its [taped signature](Entry::taped_signature), so each array
    /// that has a gradient is followed by that.
    ///
    /// An entry that uses no gradients is only run. One whose gradient the compiler refused is an error, and is not run.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`].
    pub unsafe fn call<'e>(&mut self, entry: &'e Entry, args: &[Arg<'a>]) -> Result<Results<'e>, Error> {
        let Some(adjoint) = entry.adjoint()? else {
            // SAFETY: the contract is the same.
            return unsafe { entry.call(args) };
        };
        let (instance, name) = (&entry.instance, &entry.signature().name);
        if self.loss.as_ref().is_some_and(|loss| !Arc::ptr_eq(&loss.instance, instance)) {
            return Err(Error::Gradient(format!("`{name}` belongs to another module than the tape's loss")));
        }
        if self.must_validate && !adjoint.is_checked {
            return Err(Error::Gradient(format!("to validate the gradient of `{name}`, build it with `--debug`")));
        }
        check::arguments(&adjoint.taped, &adjoint.gradient_params, args, instance.gpu())?;

        let args_of = |leg: &Leg| leg.args.iter().map(|&position| args[position].clone()).collect::<Vec<_>>();
        let (Leg { position: forward, .. }, mut stacks) = (&adjoint.forward, Stacks::default());
        // SAFETY: the contract is the same.
        let outcome = unsafe { instance.run(*forward, &args_of(&adjoint.forward), &mut stacks, &mut || {}) };
        let results = outcome.inspect_err(|_| self.failed = Some(entry.clone()))?;
        let args = args_of(&adjoint.backward);
        self.calls.push(Call { adjoint: entry.sibling(adjoint.backward.position), args, stacks });
        Ok(Results { signature: entry.signature(), ..results })
    }

    /// Sets the gradient of the loss to one, and runs the adjoint of each call, last first. Each adds to the gradients
    /// of what its call read.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`]. An adjoint computes its call's indices again, so they are in bounds if the values that
    /// they came from have not changed.
    pub unsafe fn backward(self) -> Result<(), Error> {
        if let Some(entry) = self.failed {
            return Err(Error::Gradient(format!(
                "the tape is incomplete, because `{}` failed",
                entry.signature().name
            )));
        }
        self.loss.map_or(Ok(()), |loss| loss.seed())?;
        self.calls.into_iter().rev().try_for_each(|Call { adjoint, args, mut stacks }| {
            // SAFETY: the arguments are still borrowed, and our caller vouches for the rest.
            unsafe { adjoint.instance.run(adjoint.position, &args, &mut stacks, &mut || {}) }.map(drop)
        })
    }
}

impl Loss {
    fn seed(&self) -> Result<(), Error> {
        match self.gradient.element().scalar {
            Scalar::F16 => self.gradient.fill(f16::ONE),
            Scalar::F32 => self.gradient.fill(1f32),
            _ => self.gradient.fill(1f64),
        }
    }
}

impl fmt::Debug for Tape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape").field("calls", &self.calls.len()).finish_non_exhaustive()
    }
}
