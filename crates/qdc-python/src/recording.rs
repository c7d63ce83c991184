//! The loader's tape, under `qdc.Tape`.
//!
//! Invariant: the memory of every recorded argument is valid while the adjoints run. A NumPy array or one of ours keeps
//! its memory while it is referenced. Another library's may not, so it is borrowed again and must be where it was.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use qdc_loader::{Arg, Entry, Module, Results, Signature, Tape};

use crate::array::Array;
use crate::device::Device;
use crate::dlpack::Tensor;
use crate::error::{GradientError, Unsuitable, exception};
use crate::gil::ReleasedGil;
use crate::kernel::Kernel;

thread_local! {
    static OPEN: RefCell<Option<Py<Recording>>> = const { RefCell::new(None) };
}

/// The calls that a thread makes while this is open.
#[pyclass(module = "qdc._native")]
pub(crate) struct Recording {
    /// Until it is run.
    tape: Option<Tape<'static>>,
    /// Each entry that was recorded, with an object for each of its taped parameters.
    calls: Vec<(Entry, Py<PyTuple>)>,
    loans: Vec<Loan>,
    clears_gradients: bool,
    /// One for each module that it has met.
    devices: Vec<Arc<Device>>,
}

/// An argument that was borrowed through DLPack.
pub(crate) struct Loan {
    object: Py<PyAny>,
    /// The address and the size that it had.
    span: (usize, usize),
    device: Arc<Device>,
    entry: Entry,
    /// In the entry's taped signature.
    position: usize,
}

#[pymethods]
impl Recording {
    #[new]
    fn new(clears_gradients: bool, validates: bool) -> Self {
        let tape = Some(if validates { Tape::manual().validated() } else { Tape::manual() });
        Self { tape, calls: Vec::new(), loans: Vec::new(), clears_gradients, devices: Vec::new() }
    }

    /// Starts to record this thread's calls. The module that made `loss` is met at once.
    fn open(this: &Bound<Self>, loss: &Bound<PyAny>) -> PyResult<()> {
        Self::refuse_if_open(this.py(), "another tape")?;
        if let Ok(loss) = loss.cast::<Array>()
            && let Some(module) = &loss.get().module
        {
            this.try_borrow_mut()?.meet(module, &loss.get().device)?;
        }
        OPEN.set(Some(this.clone().unbind()));
        Ok(())
    }

    fn close(this: &Bound<Self>) {
        drop(OPEN.with_borrow_mut(|open| open.take_if(|open| open.is(this))));
    }

    /// Runs the adjoints, last first.
    fn backward(&mut self, py: Python<'_>) -> PyResult<()> {
        let tape = self.tape.take().ok_or_else(spent)?;
        let (calls, loans) = (mem::take(&mut self.calls), mem::take(&mut self.loans));
        calls
            .iter()
            .try_for_each(|(entry, objects)| refuse_replaced_gradients(entry.taped_signature(), objects.bind(py)))?;
        let mut borrowed = Vec::new();
        for device in &self.devices {
            device.prepare()?;
            let own = loans.iter().filter(|loan| Arc::ptr_eq(&loan.device, device));
            borrowed.push(own.map(|loan| loan.renew(py)).collect::<PyResult<Vec<_>>>()?);
        }
        // SAFETY: by the module's invariant, and as for any launch from Python.
        let outcome = py.detach(|| unsafe { tape.backward() });
        self.devices.iter().zip(borrowed).try_for_each(|(device, tensors)| device.give_back(py, tensors))?;
        outcome.map_err(exception)
    }
}

impl Recording {
    #[inline]
    pub(crate) fn of_this_thread(py: Python<'_>) -> Option<Bound<'_, Self>> {
        // The slot is gone if the thread is exiting.
        OPEN.try_with(|open| open.borrow().as_ref().map(|recording| recording.bind(py).clone())).ok().flatten()
    }

    pub(crate) fn refuse_if_open(py: Python<'_>, what: &str) -> PyResult<()> {
        match Self::of_this_thread(py) {
            Some(_) => Err(GradientError::new_err(format!("{what} cannot be used in the block of a tape"))),
            None => Ok(()),
        }
    }

    /// # Safety
    ///
    /// Each array among `args` must be one of `objects`, and one of `loans` if it was borrowed through DLPack.
    pub(crate) unsafe fn call<'k>(
        &mut self,
        kernel: &'k Kernel,
        args: &[Arg],
        objects: &Bound<PyTuple>,
        loans: Vec<Loan>,
    ) -> PyResult<Results<'k>> {
        self.meet(&kernel.module, &kernel.device)?;
        let tape = self.tape.as_mut().ok_or_else(spent)?;
        // SAFETY: the module's invariant stands in for the borrows. The rest is as for any launch from Python.
        let results = unsafe {
            let (args, _released) = (mem::transmute::<&[Arg], &[Arg<'static>]>(args), ReleasedGil::new());
            tape.call(&kernel.entry, args)
        };
        if results.is_ok() && kernel.entry.grad().is_ok() {
            self.calls.push((kernel.entry.clone(), objects.clone().unbind()));
            self.loans.extend(loans);
        }
        results.map_err(exception)
    }

    fn meet(&mut self, module: &Module, device: &Arc<Device>) -> PyResult<()> {
        if !self.devices.iter().any(|met| Arc::ptr_eq(met, device)) {
            if self.clears_gradients {
                device.prepare()?;
                module.clear_gradients().map_err(exception)?;
            }
            self.devices.push(device.clone());
        }
        Ok(())
    }
}

/// The adjoint would use the `grad` that was recorded, and the program would look in vain at the new one.
fn refuse_replaced_gradients(signature: &Signature, objects: &Bound<PyTuple>) -> PyResult<()> {
    for (position, recorded) in objects.iter().enumerate() {
        // One of ours is a spare, or belongs to an array that cannot be given another.
        if let Some(array) = signature.primal_of(position).filter(|_| !recorded.is_instance_of::<Array>())
            && !objects.get_item(array)?.getattr("grad")?.is(&recorded)
        {
            return Err(GradientError::new_err(format!(
                "argument `{}` of `{}` has been given another `grad` since a tape recorded it; change that in place",
                signature.params[array].name, signature.name
            )));
        }
    }
    Ok(())
}

fn spent() -> PyErr {
    GradientError::new_err("the tape has been run already")
}

impl Loan {
    pub(crate) fn of(kernel: &Kernel, position: usize, object: Bound<PyAny>, tensor: &Tensor) -> Self {
        let (device, entry) = (kernel.device.clone(), kernel.entry.clone());
        Self { object: object.unbind(), span: tensor.span(), device, entry, position }
    }

    fn renew(&self, py: Python<'_>) -> PyResult<Tensor> {
        let signature = self.entry.taped_signature();
        let is_gradient = signature.primal_of(self.position).is_some();
        let renewed = Tensor::borrow(self.object.bind(py), &self.device, is_gradient).and_then(|tensor| {
            let moved = || Unsuitable::Type("has been resized or moved since a tape recorded it".into());
            (tensor.span() == self.span).then_some(tensor).ok_or_else(moved)
        });
        let param = &signature.params[self.position].name;
        renewed.map_err(|problem| problem.about(format_args!("argument `{param}` of `{}`", signature.name)))
    }
}
