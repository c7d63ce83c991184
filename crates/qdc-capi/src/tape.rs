//! `qdc_tape`: calls that are recorded, until their adjoints are run.
//!
//! Invariant: it holds each of the loader's arrays that a recorded call takes, so C may free the handle meanwhile.

use qdc_loader::{Array, Tape};

use crate::array::qdc_array;
use crate::boundary::{Out, free, give, items, required};
use crate::call::{call, qdc_arg, qdc_entry};
use crate::module::qdc_module;
use crate::status::{Fault, guard, qdc_status};

struct qdc_tape {
    /// Until it is run.
    tape: Option<Tape<'static>>,
    arrays: Vec<Array>,
}

fn handle(tape: Tape<'static>) -> *const qdc_tape {
    Box::into_raw(Box::new(qdc_tape { tape: Some(tape), arrays: Vec::new() }))
}

fn spent() -> Fault {
    qdc_status::Misuse.because("the tape has been run already")
}

#[unsafe(no_mangle)]
extern "C" fn qdc_tape_new(tape: Out<qdc_tape>, module: Option<&qdc_module>, loss: Option<&qdc_array>) -> qdc_status {
    give(tape, "tape", || Ok(handle(Tape::new(&required(module, "module")?.module, &required(loss, "loss")?.array)?)))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_tape_new_manual(tape: Out<qdc_tape>) -> qdc_status {
    give(tape, "tape", || Ok(handle(Tape::manual())))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_tape_free(tape: Option<Box<qdc_tape>>) {
    free(tape);
}

#[unsafe(no_mangle)]
extern "C" fn qdc_tape_validate(tape: Option<&mut qdc_tape>) -> qdc_status {
    guard(|| {
        let qdc_tape { tape, .. } = required(tape, "tape")?;
        *tape = Some(tape.take().ok_or_else(spent)?.validated());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_tape_call(
    tape: Option<&mut qdc_tape>,
    entry: Option<&qdc_entry>,
    args: *const qdc_arg,
    arg_count: usize,
    results: *const qdc_arg,
    result_count: usize,
) -> qdc_status {
    // SAFETY: by the header's contract.
    guard(|| unsafe {
        let (qdc_tape { tape, arrays }, entry) = (required(tape, "tape")?, required(entry, "entry")?);
        let (args, places) = (items(args, arg_count, "args")?, items(results, result_count, "results")?);
        let tape = tape.as_mut().ok_or_else(spent)?;
        call(entry.taped_signature(), args, places, |args| Ok(tape.call(entry, args)?))?;
        arrays.extend(args.iter().filter_map(|arg| arg.array()).cloned());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_tape_backward(tape: Option<&mut qdc_tape>) -> qdc_status {
    // SAFETY: by the header's contract, and the module's invariant.
    guard(|| Ok(unsafe { required(tape, "tape")?.tape.take().ok_or_else(spent)?.backward() }?))
}
