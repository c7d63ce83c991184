//! What all the functions of a compilation share.
//!
//! Invariant: an array joins the IR module only when it is exported or used, so a bundle holds no others. One that is
//! exported is row-major, as the host expects, unless the host has asked to see it as it is stored.

use std::rc::Rc;

use indexmap::IndexSet;
use qdc_bundle::{Dispatcher, Log, Member, Message, Struct};
use rustc_hash::FxHashSet;

use super::array::Storage;
use super::formula::Formulas;
use super::{Array, ArrayType, Axes, RegionId, Shape};
use crate::frontend::device::Asking;
use crate::frontend::kernel::Specialisation;
use crate::frontend::pattern::{Group, Leaf, Pattern};
use crate::frontend::probes::Probes;
use crate::ir::{self, FieldId, FuncId, Function, Scalar, Shadows, Size};

#[derive(Default)]
pub struct Output {
    pub module: ir::Module,
    /// The host's view of each of `module.fields`.
    pub fields: Vec<qdc_bundle::Field>,
    pub shadows: Shadows,
    pub formulas: Formulas,
    pub structs: IndexSet<Struct>,
    pub dispatchers: IndexSet<Dispatcher>,
    pub messages: IndexSet<Message>,
    pub log: Option<FieldId>,
    pub kernels: Vec<Specialisation>,
    /// The arrays whose axes the host sees in the order of memory.
    pub shown_as_stored: Vec<Rc<Array>>,
    pub device: Asking,
    pub probes: Probes,
    pub last_region: RegionId,
    /// Whether the latest kernel has a real func that calls itself.
    pub has_stack: bool,
}

impl Output {
    /// Whether `insts`, of a routine, do more than compute, make arrays, count statements and perhaps fail.
    pub fn has_effect(&self, insts: &[ir::Inst]) -> bool {
        let (mut has_effect, mut counters) = (false, FxHashSet::default());
        let mut visit = |inst: &ir::Inst| {
            let is_counting = inst.operands.first().is_some_and(|first| counters.contains(first));
            if is_counting || matches!(inst.op, ir::Op::Field(field) if self.probes.counts_in(field)) {
                return counters.extend(inst.results.iter().copied());
            }
            has_effect |= match inst.op {
                ir::Op::Say(message) => self.messages[message as usize].trace.is_none(),
                ir::Op::Temporary => false,
                op => !matches!(op.effect(), ir::Effect::Pure | ir::Effect::Nested),
            }
        };
        insts.iter().for_each(|inst| inst.walk(&mut visit));
        has_effect
    }

    /// Exports an array of the module, unless it has been exported already. Gives the name that it has in the bundle.
    pub fn export_field(&mut self, array: &Array, mut ty: ArrayType, name: &str) -> Option<&str> {
        let Storage::Module(id) = &array.storage else { return None };
        if !self.shown_as_stored.iter().any(|it| std::ptr::eq(&**it, array)) {
            ty.axes.order.sort();
        }
        *array.axes.borrow_mut() = Ok(ty.axes.clone());
        let id = *id.get_or_init(|| self.add_field(&ty, Some(name)));
        Some(&self.module.fields[id].name)
    }

    /// Adds its shadows too.
    pub(super) fn add_field(&mut self, ty: &ArrayType, export: Option<&str>) -> FieldId {
        // No member's name is a number.
        let name = export.map_or_else(|| format!("private.{}", self.fields.len()), str::to_owned);
        let primal = self.add_storage(ty, name.clone(), export.is_some());
        for &kind in &ty.shadows {
            let shadow = self.add_storage(ty, format!("{name}.{}", kind.name()), export.is_some());
            self.shadows.fields.insert((primal, kind), shadow);
            self.shadows.of_ndarrays.extend((!ty.is_field).then_some(shadow));
        }
        primal
    }

    fn add_storage(&mut self, ty: &ArrayType, name: String, exported: bool) -> FieldId {
        let shape = ty.axes.in_memory(ty.axes.extents.as_ref().expect("the module's arrays have known shapes"));
        let (element, offset) = (ty.element.element(ty.scalar), ty.axes.in_memory(&ty.axes.offset));
        let width = element.width() as u32;
        let field = ir::Field { name: name.clone(), scalar: ty.scalar, width, shape: shape.clone() };
        let formulas = shape.iter().map(|&size| if let Size::Formula(id) = size { Some(id) } else { None }).collect();
        let shape = shape.iter().map(|&size| self.formulas.default_length(size).expect("placing checks it")).collect();
        self.fields.push(qdc_bundle::Field { name, exported, element, shape, formulas, offset });
        self.module.fields.push(field)
    }

    /// Where in `structs` the host finds the type of `pattern`, if it is that of an object.
    pub fn add_struct(&mut self, pattern: &Pattern) -> Option<u32> {
        let Pattern::Group(Group::Object(class), parts) = pattern else { return None };
        let members = parts.iter().filter_map(|(name, part)| {
            let member = match part {
                Pattern::Leaf(Leaf::Numbers(scalar, shape)) => Member::Value(shape.element(*scalar)),
                Pattern::Leaf(Leaf::Array(ty)) => {
                    Member::Array { element: ty.element.element(ty.scalar), rank: ty.axes.rank() as u8 }
                }
                _ => Member::Struct(self.add_struct(part)?),
            };
            Some((name.to_string(), member))
        });
        // `qd.types.struct` gives every type this name.
        let name = class.alias.get().filter(|_| class.name == "struct").unwrap_or(&class.name);
        let described = Struct { name: name.to_string(), members: members.collect() };
        Some(self.structs.insert_full(described).0 as u32)
    }

    /// The field that tasks write their messages to, and its type.
    pub(super) fn log(&mut self) -> (FieldId, ir::Type) {
        let id = self.log.unwrap_or_else(|| self.add_list(Scalar::U32, Log::WORDS));
        (*self.log.insert(id), ir::Type::Buffer(self.module.fields[id].ty()))
    }

    /// A field of scalars with one axis, which the source cannot name.
    pub fn add_list(&mut self, scalar: Scalar, length: u32) -> FieldId {
        let axes = Axes { extents: Some(vec![Size::Fixed(length)]), ..Axes::row_major(1) };
        self.add_field(&ArrayType { scalar, element: Shape::Scalar, is_field: true, axes, shadows: [].into() }, None)
    }

    /// Changes the function's name if another has it.
    pub fn add_function(&mut self, mut function: Function) -> FuncId {
        if self.module.function_named(&function.name).is_some() {
            function.name = format!("{}~{}", function.name, self.module.functions.len());
        }
        self.module.functions.push(function)
    }
}
