//! Compares a call's arguments with an entry's parameters, before anything runs.
//!
//! Invariant: an argument that passes has its parameter's scalar type and element shape, and exactly the bytes that its
//! shape implies. An array also has the right rank, is aligned, has extents that fit an `i32`, is writable if the entry
//! writes it, and is in host memory or else in memory that the device can reach. A gradient has its array's shape.

use std::ptr;

use qdc_bundle::abi::MAX_EXTENT;

use crate::arg::{Data, Place};
use crate::error::list;
use crate::gpu::Gpu;
use crate::value::has_shape;
use crate::{Arg, Element, Error, Param, ParamKind, Signature};

/// Kept apart from its wording, so that a good call formats nothing.
#[derive(Clone, Copy)]
enum Fault {
    NotAValue,
    NotAnArray,
    Scalar,
    Shape,
    Extent,
    Size,
    ReadOnly,
    Misaligned,
    OtherDevice,
    ForeignAddress,
}

/// `gradients` has the position of each parameter that is the gradient of the one before. `gpu` is the device that will
/// run the entry, unless that is the CPU.
#[inline]
pub(crate) fn arguments(
    signature: &Signature,
    gradients: &[usize],
    args: &[Arg],
    gpu: Option<&Gpu>,
) -> Result<(), Error> {
    if args.len() != signature.params.len() {
        return Err(wrong_count(signature, args.len()));
    }
    for (param, arg) in signature.params.iter().zip(args) {
        if let Some(fault) = fault(param, arg, gpu) {
            return Err(explain(fault, signature, param, arg));
        }
    }
    match gradients.iter().find(|&&position| args[position].shape != args[position - 1].shape) {
        Some(&position) => Err(unlike_its_array(signature, args, position)),
        None => Ok(()),
    }
}

fn fault(param: &Param, arg: &Arg, gpu: Option<&Gpu>) -> Option<Fault> {
    let rank = match (&param.kind, &arg.data) {
        (ParamKind::Value, Data::Value(_)) => 0,
        (ParamKind::Value, Data::Array { .. }) => return Some(Fault::NotAValue),
        (ParamKind::Array { rank, .. }, Data::Array { .. }) => usize::from(*rank),
        (ParamKind::Array { .. }, Data::Value(_)) => return Some(Fault::NotAnArray),
    };
    if arg.scalar != param.element.scalar {
        return Some(Fault::Scalar);
    }
    if !arg.shape.get(rank..).is_some_and(|shape| has_shape(&param.element, shape)) {
        return Some(Fault::Shape);
    }
    if arg.shape.iter().any(|&extent| extent > MAX_EXTENT) {
        return Some(Fault::Extent);
    }
    if arg.shape.iter().fold(arg.scalar.bytes(), |size, &extent| size.saturating_mul(extent)) != arg.size() {
        return Some(Fault::Size);
    }
    if let (ParamKind::Array { written, .. }, Data::Array { address, size, writable, place }) = (&param.kind, &arg.data)
    {
        if *written && !writable {
            return Some(Fault::ReadOnly);
        }
        // An empty array is never accessed, and an empty `Vec<u8>` has the address 1.
        if *size != 0 && address & (arg.scalar.bytes() as u64 - 1) != 0 {
            return Some(Fault::Misaligned);
        }
        match *place {
            Place::Gpu(owner) if gpu.map(ptr::from_ref) != Some(owner) => return Some(Fault::OtherDevice),
            Place::Foreign if !gpu.is_some_and(|gpu| gpu.arch().shares_handles()) => {
                return Some(Fault::ForeignAddress);
            }
            _ => {}
        }
    }
    None
}

#[cold]
fn wrong_count(Signature { name, params, .. }: &Signature, given: usize) -> Error {
    let names = |params: &[Param]| list(params.iter().map(|param| &param.name));
    let takes = match params.len() {
        0 => "no arguments".to_owned(),
        1 => format!("1 argument ({})", names(params)),
        count => format!("{count} arguments ({})", names(params)),
    };
    let missing = params.get(given..).map(|missing| format!("; missing {}", names(missing))).unwrap_or_default();
    Error::ArgumentCount(format!("`{name}` takes {takes}, but was given {given}{missing}"))
}

#[cold]
fn unlike_its_array(Signature { name, params, .. }: &Signature, args: &[Arg], gradient: usize) -> Error {
    let (array, expected, given) = (&params[gradient - 1].name, &args[gradient - 1].shape, &args[gradient].shape);
    let problem = format!("has shape {given:?}, but `{array}` has shape {expected:?}");
    Error::Argument { entry: name.clone(), param: params[gradient].name.clone(), problem }
}

#[cold]
fn explain(fault: Fault, signature: &Signature, Param { name, element, kind }: &Param, arg: &Arg) -> Error {
    let Arg { scalar, shape, .. } = arg;
    let expected = match kind {
        ParamKind::Value => format!("one {element}"),
        ParamKind::Array { rank, .. } => format!("an array of {element} with rank {rank}"),
    };
    let problem = match fault {
        Fault::NotAValue => format!("must be {expected} by value, but is a borrowed array"),
        Fault::NotAnArray => format!("must be {expected}, but is a value"),
        Fault::Scalar => format!("must be {expected}, but has dtype {scalar}"),
        Fault::Shape => format!("must be {expected}, so of shape {}, but has shape {shape:?}", pattern(kind, element)),
        Fault::Extent => format!("has shape {shape:?}, but no axis may be longer than {MAX_EXTENT}"),
        Fault::Size => format!("has {} bytes, which do not make shape {shape:?} of {scalar}", arg.size()),
        Fault::ReadOnly => "is written by the kernel, but is read-only".to_owned(),
        Fault::Misaligned => format!("is not aligned to {} bytes", scalar.bytes()),
        Fault::OtherDevice => "belongs to another device or stream than the module's".to_owned(),
        Fault::ForeignAddress => "is a device address, which only `cuda` and `amdgpu` take".to_owned(),
    };
    Error::Argument { entry: signature.name.clone(), param: name.clone(), problem }
}

/// `[_, _, 3]` for a two-dimensional array of 3-vectors.
fn pattern(kind: &ParamKind, element: &Element) -> String {
    let rank = if let ParamKind::Array { rank, .. } = kind { *rank } else { 0 };
    let axes: Vec<_> = (0..rank).map(|_| "_".to_owned()).chain(element.shape.iter().map(u32::to_string)).collect();
    format!("[{}]", axes.join(", "))
}
