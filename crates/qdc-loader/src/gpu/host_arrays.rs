//! Device copies of the host arrays that one call uses.
//!
//! Invariant: arrays that overlap on the host share one allocation, at the same distance from each other. Only bytes of
//! an array that the entry writes are copied back.

use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use qdc_bundle::{Entry, Operand, ParamKind};

use super::{Address, Allocation, Gpu};
use crate::arg::{Data, Place};
use crate::{Arg, Error};

/// A copy keeps its host address modulo this, and so stays aligned for every scalar.
const ALIGNMENT: usize = 8;

pub(super) struct HostArrays {
    regions: Vec<Region>,
    /// For each argument that was copied, where it is on the device.
    addresses: Vec<Option<Address>>,
}

/// A run of host memory that is one array, or several that overlap.
struct Region {
    copy: Allocation,
    /// The host address that the copy's first byte stands for.
    origin: usize,
    written: Vec<Range<usize>>,
}

/// The host addresses of one argument.
struct Span {
    param: usize,
    bytes: Range<usize>,
}

impl HostArrays {
    /// # Safety
    ///
    /// `args` must have passed `check`, and no other thread may be writing them.
    pub(super) unsafe fn upload(gpu: &Arc<Gpu>, entry: &Entry, args: &[Arg]) -> Result<Self, Error> {
        let params = &entry.signature.params;
        let spans = spans(entry, args);
        let mut arrays =
            Self { regions: Vec::new(), addresses: vec![None; if spans.is_empty() { 0 } else { args.len() }] };
        let mut rest = spans.as_slice();
        for bytes in merged(spans.iter()) {
            let members;
            (members, rest) = rest.split_at(rest.partition_point(|span| span.bytes.start < bytes.end));
            let origin = bytes.start / ALIGNMENT * ALIGNMENT;
            let subject = format_args!("a copy of argument `{}`", params[members[0].param].name);
            let copy =
                gpu.allocate(bytes.end - origin).map_err(|error| error.while_allocating(bytes.len(), subject))?;
            // SAFETY: each byte belongs to an argument, which is valid for reads.
            let source = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(bytes.start), bytes.len()) };
            copy.write(bytes.start - origin, source)?;
            for span in members {
                arrays.addresses[span.param] = Some(copy.address() + (span.bytes.start - origin) as u64);
            }
            let is_written = |span: &&Span| matches!(params[span.param].kind, ParamKind::Array { written: true, .. });
            arrays.regions.push(Region { copy, origin, written: merged(members.iter().filter(is_written)) });
        }
        Ok(arrays)
    }

    pub(super) fn addresses(&self) -> &[Option<Address>] {
        &self.addresses
    }

    /// # Safety
    ///
    /// The arguments must still be borrowed, and no other thread may be using those that the entry writes.
    pub(super) unsafe fn download(self) -> Result<(), Error> {
        for Region { copy, origin, written } in self.regions {
            for bytes in written {
                let start = ptr::with_exposed_provenance_mut(bytes.start);
                // SAFETY: each byte belongs to an argument that `check` found to be writable.
                copy.read(bytes.start - origin, unsafe { slice::from_raw_parts_mut(start, bytes.len()) })?;
            }
        }
        Ok(())
    }
}

/// The host arrays that the plan uses and that are not empty, in order of address.
fn spans(entry: &Entry, args: &[Arg]) -> Vec<Span> {
    let spans = entry.plan.operands().filter_map(|operand| {
        let Operand::Address { param } = operand else { return None };
        let Data::Array { address, size: size @ 1.., place: Place::Host, .. } = args[param as usize].data else {
            return None;
        };
        Some(Span { param: param as usize, bytes: address as usize..address as usize + size })
    });
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable_by_key(|span| span.bytes.start);
    spans
}

/// Joins the spans that overlap. They must be in order of address.
fn merged<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for Span { bytes, .. } in spans {
        match runs.last_mut() {
            Some(run) if bytes.start < run.end => run.end = run.end.max(bytes.end),
            _ => runs.push(bytes.clone()),
        }
    }
    runs
}
