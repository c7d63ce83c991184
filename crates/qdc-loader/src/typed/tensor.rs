//! A device array of known type.
//!
//! Invariant: the array's elements are `T`, and it has `RANK` axes.

use std::any::type_name;
use std::marker::PhantomData;

use crate::value::stands_for;
use crate::{Array, Error, Module, Value};

/// An [`Array`] or a field with elements of type `T` and `RANK` axes. A clone refers to the same memory.
#[derive(Clone, Debug)]
pub struct Tensor<T, const RANK: usize> {
    array: Array,
    element: PhantomData<T>,
}

impl<T: Value, const RANK: usize> Tensor<T, RANK> {
    /// A new array of zeros on the module's device.
    pub fn zeros(module: &Module, shape: [usize; RANK]) -> Result<Self, Error> {
        Self::try_from(&module.array::<T>(&shape)?)
    }

    /// Its extents, without the element's own.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.array.shape()[axis])
    }

    /// Copies the whole array into a new `Vec`.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        self.array.to_vec()
    }

    /// Copies the whole array into `values`, which must be exactly as long.
    pub fn read(&self, values: &mut [T]) -> Result<(), Error> {
        self.array.read(values)
    }

    /// Overwrites the whole array with `values`, which must be exactly as long.
    pub fn write(&self, values: &[T]) -> Result<(), Error> {
        self.array.write(values)
    }

    /// Sets every element to `value`.
    pub fn fill(&self, value: T) -> Result<(), Error> {
        self.array.fill(value)
    }

    /// The same memory, with its type erased.
    pub fn as_array(&self) -> &Array {
        &self.array
    }
}

impl<T: Value> Tensor<T, 0> {
    /// The one element of an array with no axes.
    pub fn get(&self) -> Result<T, Error> {
        let mut value = [crate::value::zero()];
        self.read(&mut value).map(|()| value[0])
    }
}

impl<T, const RANK: usize> AsRef<Array> for Tensor<T, RANK> {
    fn as_ref(&self) -> &Array {
        &self.array
    }
}

impl<T: Value, const RANK: usize> TryFrom<&Array> for Tensor<T, RANK> {
    type Error = Error;

    fn try_from(array: &Array) -> Result<Self, Error> {
        let (element, rank) = (array.element(), array.shape().len());
        if !stands_for::<T>(element) || rank != RANK {
            let asked = type_name::<T>();
            return Err(array.refuse(format!("holds {element} with rank {rank}, not {asked} with rank {RANK}")));
        }
        Ok(Self { array: array.clone(), element: PhantomData })
    }
}
