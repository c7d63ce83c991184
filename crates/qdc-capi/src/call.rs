//! The call of an entry.
//!
//! Invariant: a call that is refused has no effect, so the places for its results are checked before it runs. One that
//! is not refused allocates nothing here, once its thread has made a call with as many arguments.

use std::cell::Cell;
use std::ffi::c_void;

use qdc_loader::{Arg, Array, Element, Entry, Results, Scalar, Signature};

use crate::array::qdc_array;
use crate::boundary::{items, null, qdc_dtype, required, scalar};
use crate::status::{Fault, Result, guard, qdc_status};

pub(crate) type qdc_entry = Entry;

type qdc_kind = i32;
const VALUE: qdc_kind = 1;
const HOST: qdc_kind = 2;
const HOST_CONST: qdc_kind = 3;
const DEVICE: qdc_kind = 4;
const DEVICE_CONST: qdc_kind = 5;
const ARRAY: qdc_kind = 6;

#[repr(C)]
pub(crate) struct qdc_arg {
    kind: qdc_kind,
    dtype: qdc_dtype,
    rank: usize,
    shape: *const usize,
    data: *const c_void,
}

/// Every method needs the pointers to be null or what the header says, for as long as its result is used.
impl qdc_arg {
    /// The scalar type, the shape, and the size in bytes.
    #[inline]
    unsafe fn layout(&self) -> Result<(Scalar, &[usize], usize)> {
        // SAFETY: by this block's contract.
        let (scalar, shape) = (scalar(self.dtype)?, unsafe { items(self.shape, self.rank, "shape") }?);
        match shape.iter().fold(scalar.bytes(), |size, &extent| size.saturating_mul(extent)) {
            size if size > isize::MAX as usize => {
                Err(qdc_status::Argument.because(format!("no memory could hold shape {shape:?} of {scalar}")))
            }
            size => Ok((scalar, shape, size)),
        }
    }

    #[inline]
    unsafe fn to_arg(&self) -> Result<Arg<'static>> {
        let Self { kind, data, .. } = *self;
        // SAFETY: by this block's contract.
        unsafe {
            match kind {
                VALUE => {
                    let (scalar, shape, size) = self.layout()?;
                    Ok(Arg::value(scalar, shape, items(data.cast(), size, "data")?))
                }
                HOST | HOST_CONST | DEVICE | DEVICE_CONST => match self.layout()? {
                    (_, _, 1..) if data.is_null() => Err(null("data")),
                    (scalar, shape, size) if matches!(kind, HOST | HOST_CONST) => {
                        Ok(Arg::from_raw_parts(scalar, shape, data.cast_mut().cast(), size, kind == HOST))
                    }
                    (scalar, shape, size) => {
                        Ok(Arg::from_device_address(scalar, shape, data.addr() as u64, size, kind == DEVICE))
                    }
                },
                ARRAY => Ok(Arg::from(&required(data.cast::<qdc_array>().as_ref(), "data")?.array)),
                0 => Err(qdc_status::Misuse.because("it has not been set")),
                _ => Err(qdc_status::Misuse.because(format!("{kind} is not a qdc_kind"))),
            }
        }
    }

    /// The array of the loader's that it passes, if it does.
    pub(crate) unsafe fn array(&self) -> Option<&Array> {
        // SAFETY: by this block's contract.
        (self.kind == ARRAY).then(|| unsafe { self.data.cast::<qdc_array>().as_ref() })?.map(|it| &it.array)
    }

    unsafe fn check_holds(&self, result: &Element) -> Result {
        if self.kind != HOST {
            return Err(qdc_status::Misuse.because("its `kind` is not QDC_HOST"));
        }
        // SAFETY: by this block's contract.
        let (scalar, shape, _) = unsafe { self.layout() }?;
        if scalar != result.scalar || !result.shape.iter().map(|&extent| extent as usize).eq(shape.iter().copied()) {
            return Err(qdc_status::Argument.because(format!("it is {result}, not {scalar} of shape {shape:?}")));
        }
        Ok(())
    }
}

thread_local! {
    /// Empty between calls. Only its capacity is kept.
    static SPARE: Cell<Vec<Arg<'static>>> = const { Cell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_call(
    entry: Option<&qdc_entry>,
    args: *const qdc_arg,
    arg_count: usize,
    results: *const qdc_arg,
    result_count: usize,
) -> qdc_status {
    // SAFETY: by the header's contract.
    guard(|| unsafe {
        let entry = required(entry, "entry")?;
        let (args, places) = (items(args, arg_count, "args")?, items(results, result_count, "results")?);
        call(entry.signature(), args, places, |args| Ok(entry.call(args)?))
    })
}

/// Gives `args` to `launch`, and puts its results in their `places`.
///
/// # Safety
///
/// As for `qdc_call`.
#[inline]
pub(crate) unsafe fn call<'a>(
    signature: &Signature,
    args: &[qdc_arg],
    places: &[qdc_arg],
    launch: impl FnOnce(&[Arg<'static>]) -> Result<Results<'a>>,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { check_places(signature, places) }?;
    // It is taken, not borrowed, because a printer may call another module.
    let mut converted = SPARE.try_with(Cell::take).unwrap_or_default();
    // SAFETY: the contract is the same.
    let outcome = unsafe { convert(signature, args, &mut converted) }.and_then(|()| launch(&converted));
    converted.clear();
    let _ = SPARE.try_with(|spare| spare.set(converted));
    for (place, (_, bytes)) in places.iter().zip(outcome?.iter()).filter(|(place, _)| !place.data.is_null()) {
        // SAFETY: the place is writable, and has the result's type.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(place.data.cast_mut().cast(), bytes.len()) };
    }
    Ok(())
}

/// # Safety
///
/// As for `qdc_call`.
#[inline]
unsafe fn check_places(signature: &Signature, places: &[qdc_arg]) -> Result {
    let (name, results) = (&signature.name, signature.returns.elements());
    if places.len() != results.len() {
        let (given, count) = (places.len(), results.len());
        return Err(qdc_status::Argument.because(format!("`result_count` is {given}, but `{name}` gives {count}")));
    }
    places.iter().zip(results).enumerate().try_for_each(|(position, (place, result))| {
        // SAFETY: the contract is the same.
        unsafe { place.check_holds(result) }.map_err(|fault| about(format!("result {position}"), signature, fault))
    })
}

/// # Safety
///
/// As for `qdc_call`.
#[inline]
unsafe fn convert(signature: &Signature, args: &[qdc_arg], converted: &mut Vec<Arg<'static>>) -> Result {
    for (position, arg) in args.iter().enumerate() {
        let subject = || match signature.params.get(position) {
            Some(param) => format!("argument `{}`", param.name),
            None => format!("argument {position}"),
        };
        // SAFETY: the contract is the same.
        converted.push(unsafe { arg.to_arg() }.map_err(|fault| about(subject(), signature, fault))?);
    }
    Ok(())
}

#[cold]
fn about(subject: String, signature: &Signature, Fault { status, message }: Fault) -> Fault {
    status.because(format!("{subject} of `{}`: {message}", signature.name))
}
