//! `qdc_array`: an array on a device, which C owns, or a field, which its module does.
//!
//! Invariant: a handle never changes, though its array's contents do. So one that C may write through is still only
//! shared here.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use qdc_loader::{Array, Field};

use crate::boundary::{self, Out, element, free, give, items, items_mut, qdc_dtype, required, scalar};
use crate::module::qdc_module;
use crate::status::{Result, guard, qdc_status};

pub(crate) struct qdc_array {
    pub(crate) array: Array,
    /// With the element's axes.
    shape: Vec<usize>,
    pub(crate) field: Option<Field>,
}

impl qdc_array {
    fn new(array: Array) -> Self {
        let element_axes = array.element().shape.iter().map(|&extent| extent as usize);
        Self { shape: array.shape().iter().copied().chain(element_axes).collect(), array, field: None }
    }

    pub(crate) fn of_field(field: Field) -> Self {
        Self { field: Some(field.clone()), ..Self::new(Array::clone(&field)) }
    }

    fn refuse<T>(&self, problem: String) -> Result<T> {
        let subject =
            self.field.as_ref().map_or_else(|| "the array".to_owned(), |field| format!("field `{}`", field.name()));
        Err(qdc_status::Access.because(format!("{subject} {problem}")))
    }

    /// In bytes, if `dtype` is the array's.
    fn element_size(&self, dtype: qdc_dtype) -> Result<usize> {
        let (element, given) = (self.array.element(), scalar(dtype)?);
        if given != element.scalar {
            return self.refuse(format!("holds {element}, not {given}"));
        }
        Ok(element.width() * given.bytes())
    }

    /// The bytes of `count` elements from `first` on.
    fn range(&self, dtype: qdc_dtype, first: usize, count: usize) -> Result<Range<usize>> {
        let size = self.element_size(dtype)?;
        let length = self.array.size() / size;
        match first.checked_add(count) {
            Some(end) if end <= length => Ok(first * size..end * size),
            _ => self.refuse(format!("has {length} elements, too few for {count} starting at {first}")),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_array_new(
    array: Out<qdc_array>,
    module: Option<&qdc_module>,
    dtype: qdc_dtype,
    rank: usize,
    shape: *const usize,
    element_rank: usize,
) -> qdc_status {
    give(array, "array", || {
        // SAFETY: by the header's contract.
        let (module, shape) = (required(module, "module")?, unsafe { items(shape, rank, "shape") }?);
        let (element, rank) = element(dtype, shape, element_rank)?;
        Ok(Box::into_raw(Box::new(qdc_array::new(module.module.array_of(element, &shape[..rank])?))))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_array_free(array: *mut qdc_array) {
    // SAFETY: by the header's contract it is a handle, and one that is not a field came from `qdc_array_new`.
    free(unsafe { array.as_ref().is_some_and(|it| it.field.is_none()).then(|| Box::from_raw(array)) });
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_dtype(array: Option<&qdc_array>) -> qdc_dtype {
    array.map_or(0, |it| boundary::dtype(it.array.element().scalar))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_rank(array: Option<&qdc_array>) -> usize {
    array.map_or(0, |it| it.shape.len())
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_element_rank(array: Option<&qdc_array>) -> usize {
    array.map_or(0, |it| it.array.element().shape.len())
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_shape(array: Option<&qdc_array>) -> *const usize {
    array.map_or(ptr::null(), |it| it.shape.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_offset(array: Option<&qdc_array>, axis: usize) -> i32 {
    array.and_then(|it| it.field.as_ref()?.offset().get(axis).copied()).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_array_read(
    array: Option<&qdc_array>,
    dtype: qdc_dtype,
    first: usize,
    count: usize,
    elements: *mut c_void,
) -> qdc_status {
    guard(|| {
        let it = required(array, "array")?;
        let bytes = it.range(dtype, first, count)?;
        // SAFETY: by the header's contract.
        Ok(it.array.read_bytes(bytes.start, unsafe { items_mut(elements.cast(), bytes.len(), "elements") }?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_array_write(
    array: Option<&qdc_array>,
    dtype: qdc_dtype,
    first: usize,
    count: usize,
    elements: *const c_void,
) -> qdc_status {
    // SAFETY: by the header's contract.
    guard(|| unsafe {
        let it = required(array, "array")?;
        let bytes = it.range(dtype, first, count)?;
        Ok(it.array.write_bytes(bytes.start, items(elements.cast(), bytes.len(), "elements")?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qdc_array_fill(array: Option<&qdc_array>, dtype: qdc_dtype, element: *const c_void) -> qdc_status {
    // SAFETY: by the header's contract.
    guard(|| unsafe {
        let it = required(array, "array")?;
        Ok(it.array.fill_bytes(items(element.cast(), it.element_size(dtype)?, "element")?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_copy(array: Option<&qdc_array>, source: Option<&qdc_array>) -> qdc_status {
    guard(|| Ok(required(array, "array")?.array.copy_from(&required(source, "source")?.array)?))
}

#[unsafe(no_mangle)]
extern "C" fn qdc_array_device_address(array: Option<&qdc_array>, address: Out<c_void>) -> qdc_status {
    give(address, "address", || {
        Ok(ptr::with_exposed_provenance(required(array, "array")?.array.device_address()? as usize))
    })
}
