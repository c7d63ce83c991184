//! The interpreter's buffers, and pointers that remember whether they left them.

use std::ops::Range;

use crate::ir::{BufferType, Const, Scalar};

/// A dense row-major array, in the byte order of the machines that qdc targets.
#[derive(Clone)]
pub struct Array {
    /// What messages call it.
    pub name: String,
    pub scalar: Scalar,
    /// The components in one element.
    pub width: u32,
    pub shape: Vec<u32>,
    /// A view has none.
    pub bytes: Vec<u8>,
    /// For a view: the array that has its bytes, and where they start in that.
    home: Option<(usize, usize)>,
}

impl Array {
    pub fn zeros(name: String, scalar: Scalar, width: u32, shape: Vec<u32>) -> Self {
        let array = Self { name, scalar, width, shape, bytes: Vec::new(), home: None };
        Self { bytes: vec![0; array.size()], ..array }
    }

    pub(super) fn temporary(size: usize) -> Option<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        bytes.resize(size, 0);
        Some(Self { bytes, ..Self::zeros("an array that a routine makes".into(), Scalar::U8, 1, vec![0]) })
    }

    /// `address` is one that [`address_of`] gave, or lies further on in the same array. It may be neither if the view
    /// is never accessed.
    pub(super) fn view(arrays: &[Self], address: u64, ty: BufferType, shape: Vec<u32>) -> Self {
        let (owner, start) = ((address >> OFFSET_BITS) as usize, (address % (1 << OFFSET_BITS)) as usize);
        let name = format!("a view of {}", arrays.get(owner).map_or("nothing", |owner| &owner.name));
        Self { name, scalar: ty.scalar, width: ty.width, shape, bytes: Vec::new(), home: Some((owner, start)) }
    }

    fn size(&self) -> usize {
        self.shape.iter().chain([&self.width]).fold(self.scalar.bytes(), |size, &n| size.saturating_mul(n as usize))
    }
}

/// An address is the position of an array, then this many bits of offset.
const OFFSET_BITS: u32 = 40;

/// The array that has the bytes of `array`, and which they are.
fn span(arrays: &[Array], array: usize) -> (usize, Range<usize>) {
    let (owner, start) = arrays[array].home.unwrap_or((array, 0));
    (owner, start..start.saturating_add(arrays[array].size()))
}

pub(super) fn address_of(arrays: &[Array], array: usize) -> usize {
    let (owner, bytes) = span(arrays, array);
    owner << OFFSET_BITS | bytes.start
}

pub(super) fn are_disjoint(arrays: &[Array], pair: [usize; 2]) -> bool {
    let [(first_owner, first), (second_owner, second)] = pair.map(|array| span(arrays, array));
    first_owner != second_owner || first.end <= second.start || second.end <= first.start
}

/// One scalar in memory.
pub(super) struct Cell<'a> {
    scalar: Scalar,
    bytes: &'a mut [u8],
    pub position: Position,
}

/// An array that has bytes of its own, and one of those.
pub(super) type Address = (usize, usize);

/// Where a scalar is.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub address: Address,
    /// The array or the view that it was reached through, and how many scalars come before it there.
    array: usize,
    offset: usize,
}

impl Position {
    pub fn describe(self, arrays: &[Array]) -> String {
        let Array { name, shape, width, .. } = &arrays[self.array];
        let (mut rest, mut indices) = (self.offset / *width as usize, vec![0; shape.len()]);
        for (index, &extent) in indices.iter_mut().zip(shape).rev() {
            (rest, *index) = (rest / extent as usize, rest % extent as usize);
        }
        if shape.is_empty() { name.clone() } else { format!("element {indices:?} of {name}") }
    }
}

impl Cell<'_> {
    pub fn get(&self) -> Const {
        Const::from_bytes(self.scalar, self.bytes)
    }

    pub fn set(&mut self, value: Const) {
        self.bytes.copy_from_slice(&value.bits().to_le_bytes()[..self.scalar.bytes()]);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    array: usize,
    /// In scalars, from the start of the array.
    offset: i64,
    component: i32,
    /// The first axis whose index is out of bounds, and that index.
    stray: Option<(u8, i32)>,
}

impl Pointer {
    /// `indices` ends with the component.
    pub fn new(arrays: &[Array], array: usize, indices: impl Iterator<Item = i32>) -> Self {
        let Array { shape, width, .. } = &arrays[array];
        let mut pointer = Self { array, offset: 0, component: 0, stray: None };
        for (axis, (index, &extent)) in indices.zip(shape.iter().chain([width])).enumerate() {
            pointer.offset = pointer.offset.wrapping_mul(extent.into()).wrapping_add(index.into());
            if axis == shape.len() {
                pointer.component = index;
            } else if index as u32 >= extent {
                pointer.stray.get_or_insert((axis as u8, index));
            }
        }
        pointer
    }

    /// The scalar `step` further on in the same element.
    pub fn component(self, arrays: &mut [Array], step: usize) -> Result<Cell<'_>, String> {
        let Array { name, shape, width, .. } = &arrays[self.array];
        let component = i64::from(self.component) + step as i64;
        if let Some((axis, index)) = self.stray {
            return Err(format!("index {index} is out of bounds for axis {axis} of {name}, whose shape is {shape:?}"));
        }
        if !(0..i64::from(*width)).contains(&component) {
            return Err(format!("component {component} is out of bounds for {name}, which has {width} components"));
        }
        self.reach(arrays, step)
    }

    /// The scalar `step` further on, in whichever element that is.
    pub fn reach(self, arrays: &mut [Array], step: usize) -> Result<Cell<'_>, String> {
        let (scalar, (owner, bytes)) = (arrays[self.array].scalar, span(arrays, self.array));
        let offset = usize::try_from(self.offset.wrapping_add(step as i64)).ok();
        match offset.filter(|&offset| offset < bytes.len() / scalar.bytes()) {
            Some(offset) => {
                let start = bytes.start + offset * scalar.bytes();
                let position = Position { address: (owner, start), array: self.array, offset };
                Ok(Cell { scalar, bytes: &mut arrays[owner].bytes[start..][..scalar.bytes()], position })
            }
            None => Err(format!("a lane is out of bounds for {}", arrays[self.array].name)),
        }
    }
}
