//! Fields and ndarrays, and their elements.
//!
//! Invariant: the order of an array's axes in memory shows only in speed, and in the order of a loop over it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::Expr;

use super::{Place, RegionId, Shape};
use crate::diagnostic::Diagnostic;
use crate::frontend::error::{Result, counted};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, BufferType, FieldId, Op, Scalar, ScalarOp, Shadow, Size, Type, Values};

/// Quadrants' own limit.
pub const MAX_RANK: usize = 12;

/// Each list is in the order of the source's indices.
#[derive(Clone, PartialEq, Eq)]
pub struct Axes {
    /// Unless they are known only at run time.
    pub extents: Option<Vec<Size>>,
    /// The index of the first element.
    pub offset: Vec<i32>,
    /// The axes as they nest in memory, outermost first.
    pub order: Vec<usize>,
}

impl Axes {
    pub fn row_major(rank: usize) -> Self {
        Self { extents: None, offset: vec![0; rank], order: (0..rank).collect() }
    }

    pub fn rank(&self) -> usize {
        self.order.len()
    }

    /// Puts one item for each axis in the order of memory.
    pub fn in_memory<T: Clone>(&self, items: &[T]) -> Vec<T> {
        self.order.iter().map(|&axis| items[axis].clone()).collect()
    }
}

/// All that code which uses an array depends on.
#[derive(Clone, PartialEq, Eq)]
pub struct ArrayType {
    pub scalar: Scalar,
    pub element: Shape,
    pub is_field: bool,
    pub axes: Axes,
    pub shadows: BTreeSet<Shadow>,
}

impl ArrayType {
    /// Its own, then one for each shadow. They all have one type and shape.
    pub fn buffer_count(&self) -> usize {
        1 + self.shadows.len()
    }

    pub fn buffer(&self) -> Type {
        Type::Buffer(BufferType {
            scalar: self.scalar,
            rank: self.axes.rank() as u8,
            width: self.element.width() as u32,
        })
    }
}

pub struct Array {
    pub scalar: Scalar,
    pub element: Shape,
    pub is_field: bool,
    /// Or why it has none: a field has none until it is placed. Its shadows share them.
    pub axes: Rc<RefCell<std::result::Result<Axes, Rc<Diagnostic>>>>,
    pub shadows: RefCell<BTreeSet<Shadow>>,
    pub storage: Storage,
}

pub enum Storage {
    /// It lives as long as the module. It has an id once it is exported or used.
    Module(OnceCell<FieldId>),
    /// Some consecutive elements of such an array with one axis.
    Window { whole: Rc<Array>, start: u32 },
    /// The gradient or the tangent of such an array. A program may name it before it gives it storage.
    Shadow { primal: Rc<Array>, kind: Shadow },
    /// See [`ArrayType::buffer_count`].
    Buffer { buffers: Values, region: RegionId },
    /// A block's own. Its buffer has no axes, and holds one element after another.
    Shared { buffer: ir::Value, region: RegionId },
}

impl Array {
    pub fn new(ArrayType { scalar, element, is_field, axes, shadows }: ArrayType, storage: Storage) -> Self {
        Self { scalar, element, is_field, axes: Rc::new(Ok(axes).into()), shadows: shadows.into(), storage }
    }

    /// A shadow is made anew whenever it is named, but keeps one identity.
    pub fn address(self: &Rc<Self>) -> *const () {
        match &self.storage {
            Storage::Shadow { primal, kind } => primal.address().wrapping_byte_add(1 + *kind as usize),
            _ => Rc::as_ptr(self).cast(),
        }
    }

    pub fn belongs_to_module(&self) -> bool {
        !matches!(self.storage, Storage::Buffer { .. } | Storage::Shared { .. })
    }
}

impl Interpreter<'_> {
    pub fn array_type(&self, array: &Array) -> Result<ArrayType> {
        if let Storage::Shadow { primal, kind } = &array.storage
            && !primal.shadows.borrow().contains(kind)
        {
            let (kind, code) = (kind.name(), "no-gradient");
            return self.fail_with(code, format!("this field has no `{kind}`"), format!("give it `needs_{kind}=True`"));
        }
        let axes = array.axes.borrow().clone().map_err(|cause| self.poisoned(&cause, "its shape"))?;
        let (&Array { scalar, element, is_field, .. }, shadows) = (array, array.shadows.borrow().clone());
        Ok(ArrayType { scalar, element, is_field, axes, shadows })
    }

    /// An array of the current region.
    pub fn array_in(&self, ty: ArrayType, buffers: &[ir::Value]) -> Result<Value> {
        let storage = Storage::Buffer { buffers: buffers.into(), region: self.current_region()? };
        Ok(Value::Array(Rc::new(Array::new(ty, storage))))
    }

    pub fn array_shape(&mut self, array: &Array) -> Result<Vec<Value>> {
        let axes = self.array_type(array)?.axes;
        if let Some(extents) = axes.extents {
            return extents.into_iter().map(|size| self.read(size.into())).collect();
        }
        let (buffer, mut shape) = (self.buffer(array)?, vec![Value::None; axes.rank()]);
        for (&axis, depth) in axes.order.iter().zip(0..) {
            let extent = self.b().extent(buffer, depth);
            shape[axis] = Value::Number(self.number(extent));
        }
        Ok(shape)
    }

    /// The place `array[index]`, or a view if that is a slice. `source` is the text of `array`.
    pub fn array_element(&mut self, array: &Rc<Array>, index: &Value, source: &'static Expr) -> Result<Value> {
        if let Value::Slice(_) = index
            && let Some(view) = self.call_special(&Value::Array(array.clone()), "_slice", [index.clone()].into())?
        {
            return Ok(view);
        }
        if !self.stage.is_open() {
            return self.host_effect("reading or writing a field");
        }
        let (axes, indices) = (self.array_type(array)?.axes, self.indices(index)?);
        if self.stage.is_on_device() && indices.iter().any(|index| matches!(index, Value::Slice(_))) {
            let part_of = self.stdlib("quadrants.lang.simt._slices", "of")?;
            return self.call(&part_of, [Value::Array(array.clone()), Value::tuple(indices)].into());
        }
        if indices.len() != axes.rank() {
            let (name, given) = (self.quote(source), counted(indices.len(), "index", "indices"));
            let error = self
                .error("index", format!("{name} has {}, but is given {given}", counted(axes.rank(), "axis", "axes")));
            return Err(Box::new(match axes.rank() {
                0 => error.help("index it with `[None]`"),
                _ if array.element != Shape::Scalar => error.help("an element's own indices go in a second `[...]`"),
                _ => error,
            }));
        }
        let (whole, start) = match &array.storage {
            Storage::Window { whole, start } => (whole, *start),
            _ => (array, 0),
        };
        let positions = indices.iter().zip(&axes.offset).map(|(index, &first)| {
            let (index, shift) = (self.index_operand(index)?, i128::from(start) - i128::from(first));
            Result::Ok(if shift == 0 { index } else { self.b().scalar_with(ScalarOp::Add, index, shift) })
        });
        let positions: Values = positions.try_collect()?;
        let is_valid = match self.checks_indices() && !indices.is_empty() {
            true => self
                .array_shape(array)
                .and_then(|shape| self.check_indices(&indices, &axes.offset, &shape, &self.quote(source)))?,
            false => None,
        };
        let buffer = self.buffer(whole)?;
        let place = match array.storage {
            Storage::Shared { .. } => self.shared_element(array, buffer, &axes, &positions)?,
            _ => self.element(buffer, axes.in_memory(&positions).into(), array.scalar, array.element)?,
        };
        Ok(Value::Place(Rc::new(place.only_if(is_valid))))
    }

    fn shared_element(
        &mut self,
        array: &Array,
        buffer: ir::Value,
        axes: &Axes,
        positions: &[ir::Value],
    ) -> Result<Place> {
        let (b, extents) = (self.b(), axes.extents.iter().flatten().filter_map(|size| size.fixed()));
        let first = b.index(0);
        let elements = positions.iter().zip(extents).fold(first, |outer, (&position, extent)| {
            let start = b.scalar_with(ScalarOp::Mul, outer, extent.into());
            b.scalar(ScalarOp::Add, &[start, position])
        });
        let offset = b.scalar_with(ScalarOp::Mul, elements, array.element.width() as i128);
        Ok(self.element(buffer, Values::new(), array.scalar, array.element)?.further_on(offset))
    }

    /// Only a routine asks for that of a window.
    pub fn buffer(&mut self, array: &Array) -> Result<ir::Value> {
        let ty = self.array_type(array)?;
        match &array.storage {
            Storage::Buffer { buffers, region } => self.check_open(*region).map(|()| buffers[0]),
            Storage::Shared { buffer, region } => self.check_open(*region).map(|()| *buffer),
            Storage::Module(id) => {
                let id = *id.get_or_init(|| self.output.add_field(&ty, None));
                Ok(self.b().value(Op::Field(id), &[], ty.buffer()))
            }
            Storage::Shadow { primal, kind } => {
                let Storage::Module(id) = &primal.storage else {
                    unreachable!("other shadows have storage of their own")
                };
                let primal_type = self.array_type(primal)?;
                let id = *id.get_or_init(|| self.output.add_field(&primal_type, None));
                let shadow = self.output.shadows.fields[&(id, *kind)];
                Ok(self.b().value(Op::Field(shadow), &[], ty.buffer()))
            }
            Storage::Window { whole, start } => {
                let length = self.array_shape(array)?.remove(0);
                self.window(whole, &Value::Int((*start).into()), &length)
            }
        }
    }
}
