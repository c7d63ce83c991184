//! Arrays that stay on a module's device.
//!
//! Invariant: every type, size and offset is checked here, before the memory is touched.

use std::any::type_name;
use std::sync::Arc;
use std::{fmt, ptr};

use qdc_bundle::abi::MAX_EXTENT;

use crate::gpu::{Allocation, Gpu};
use crate::memory::Memory;
use crate::value::{as_bytes, normalize, overwrite, size_of_element, stands_for, zero};
use crate::{Element, Error, Value};

/// A dense row-major array on a device, which starts as zeros. [`Module::array`](crate::Module::array) makes one, and
/// a kernel uses it with no copy. A clone refers to the same memory.
///
/// Accesses and launches on one device take effect in the order that they were made, so a read waits for the launches
/// before it. In the typed methods, `T` is the element type, or the scalar type of a vector or matrix element.
#[derive(Clone)]
pub struct Array(Arc<Storage>);

struct Storage {
    field_name: Option<String>,
    element: Element,
    shape: Vec<usize>,
    size: usize,
    memory: Memory,
}

impl Array {
    pub(crate) fn allocate(
        field_name: Option<String>,
        element: Element,
        shape: Vec<usize>,
        gpu: Option<&Arc<Gpu>>,
    ) -> Result<Self, Error> {
        let subject = subject(field_name.as_deref());
        let Some(size) = size_of_array(&element, &shape) else {
            return Err(Error::Access(format!("{subject} cannot have shape {shape:?} with elements of {element:?}")));
        };
        let memory = Memory::zeroed(size, gpu).map_err(|error| error.while_allocating(size, &subject))?;
        Ok(Self(Arc::new(Storage { field_name, element, shape, size, memory })))
    }

    /// The type of one element.
    pub fn element(&self) -> &Element {
        &self.0.element
    }

    /// Its extents, without the element's own.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Its address for other CUDA or HIP code, which is valid while the array lives. Other devices have none to give.
    ///
    /// From then on, freeing the array waits for every stream of the device, since that code may still be using it.
    pub fn device_address(&self) -> Result<u64, Error> {
        self.addressable().map(Allocation::share)
    }

    /// Its address in host memory, which is valid while the array lives. Only the CPU's arrays have one. Whoever uses it
    /// must keep out of the way of kernels and of the other methods.
    pub fn host_address(&self) -> Result<*mut u8, Error> {
        match self.memory() {
            memory @ Memory::Host(_) => Ok(ptr::with_exposed_provenance_mut(memory.address() as usize)),
            Memory::Gpu(_) => Err(self.refuse("has no host address, which only `cpu` gives".to_owned())),
        }
    }

    /// Copies the whole array into a new `Vec`.
    pub fn to_vec<T: Value>(&self) -> Result<Vec<T>, Error> {
        let count = self.count::<T>()?;
        let mut values = Vec::new();
        values.try_reserve_exact(count).map_err(|_| {
            Error::OutOfMemory(format!("cannot allocate {} bytes to copy {}", self.size(), subject(self.field_name())))
        })?;
        values.resize(count, zero());
        self.read(&mut values)?;
        Ok(values)
    }

    /// Copies the whole array into `values`, which must be exactly as long.
    pub fn read<T: Value>(&self, values: &mut [T]) -> Result<(), Error> {
        self.expect_count::<T>(values.len())?;
        overwrite(values, |bytes| self.memory().read(0, bytes))
    }

    /// Overwrites the whole array with `values`, which must be exactly as long.
    pub fn write<T: Value>(&self, values: &[T]) -> Result<(), Error> {
        self.expect_count::<T>(values.len())?;
        self.write_bytes(0, as_bytes(values))
    }

    /// Sets every element, or every scalar, to `value`.
    pub fn fill<T: Value>(&self, value: T) -> Result<(), Error> {
        self.count::<T>()?;
        self.fill_bytes(as_bytes(&[value]))
    }

    /// Overwrites the whole array with `source`, which must have the same element and shape. It may be on any device.
    pub fn copy_from(&self, source: &Self) -> Result<(), Error> {
        if (self.element(), self.shape()) != (source.element(), source.shape()) {
            let describe = |array: &Self| format!("{} in shape {:?}", array.element(), array.shape());
            return Err(self.refuse(format!("holds {}, but the source holds {}", describe(self), describe(source))));
        }
        if self.is(source) {
            return Ok(());
        }
        self.memory().copy_from(source.memory(), self.size())
    }

    /// Queues a copy over the whole array, from memory that the caller allocated with CUDA or HIP.
    ///
    /// # Safety
    ///
    /// Until the copy has finished, [`size`](Self::size) bytes at `source` must be valid on the array's device.
    pub unsafe fn copy_from_device_address(&self, source: u64) -> Result<(), Error> {
        let (target, size) = (self.addressable()?, self.size() as u64);
        if size == 0 || source == target.address() {
            return Ok(());
        }
        target.gpu().device().copy(target.address(), source, size)
    }

    /// Copies out native-endian bytes, starting `offset` bytes into the array.
    pub fn read_bytes(&self, offset: usize, target: &mut [u8]) -> Result<(), Error> {
        self.expect_range(offset, target.len())?;
        self.memory().read(offset, target)?;
        normalize(self.element().scalar, target);
        Ok(())
    }

    /// Copies in native-endian bytes, starting `offset` bytes into the array.
    pub fn write_bytes(&self, offset: usize, source: &[u8]) -> Result<(), Error> {
        self.expect_range(offset, source.len())?;
        self.memory().write(offset, source)
    }

    /// Repeats `pattern`, the bytes of one element or one scalar, over the whole array.
    pub fn fill_bytes(&self, pattern: &[u8]) -> Result<(), Error> {
        let element = self.element();
        if pattern.len() != size_of_element(element) && pattern.len() != element.scalar.bytes() {
            return Err(self.refuse(format!("holds {element}, which {} bytes do not make", pattern.len())));
        }
        self.memory().fill(pattern)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    pub(crate) fn field_name(&self) -> Option<&str> {
        self.0.field_name.as_deref()
    }

    fn addressable(&self) -> Result<&Allocation, Error> {
        match self.memory() {
            Memory::Gpu(allocation) if allocation.gpu().arch().shares_handles() => Ok(allocation),
            _ => Err(self.refuse("has no device address, which only `cuda` and `amdgpu` give".to_owned())),
        }
    }

    /// How many `T` the array holds.
    fn count<T: Value>(&self) -> Result<usize, Error> {
        let element = self.element();
        if !stands_for::<T>(element) && !stands_for::<T>(&element.scalar.into()) {
            return Err(self.refuse(format!("holds {element}, not {}", type_name::<T>())));
        }
        Ok(self.size() / size_of::<T>())
    }

    fn expect_count<T: Value>(&self, given: usize) -> Result<(), Error> {
        match self.count::<T>()? {
            count if count == given => Ok(()),
            count => Err(self.refuse(format!("holds {count} of {}, but the slice has {given}", type_name::<T>()))),
        }
    }

    fn expect_range(&self, offset: usize, size: usize) -> Result<(), Error> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size() => Ok(()),
            _ => Err(self.refuse(format!("has {} bytes, too few for {size} at offset {offset}", self.size()))),
        }
    }

    pub(crate) fn refuse(&self, problem: String) -> Error {
        Error::Access(format!("{} {problem}", subject(self.field_name())))
    }
}

impl AsRef<Self> for Array {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Array").field(&self.field_name()).field(self.element()).field(&self.shape()).finish()
    }
}

fn subject(field_name: Option<&str>) -> String {
    field_name.map_or_else(|| "the array".to_owned(), |name| format!("field `{name}`"))
}

/// In bytes, if a kernel could take such an array.
fn size_of_array(element: &Element, shape: &[usize]) -> Option<usize> {
    if element.shape.len() > 2 || element.shape.contains(&0) {
        return None;
    }
    let mut extents = element.shape.iter().map(|&extent| extent as usize).chain(shape.iter().copied());
    extents.try_fold(element.scalar.bytes(), |size, extent| {
        size.checked_mul(extent).filter(|&size| extent <= MAX_EXTENT && isize::try_from(size).is_ok())
    })
}
