//! Lowers one function: reads its argument block, then walks its regions.

use cranelift_entity::SecondaryMap;
use melior::Context;
use melior::ir::attribute::TypeAttribute;
use melior::ir::r#type::FunctionType;
use melior::ir::{Attribute, Location, Operation};
use qdc_bundle::abi::MAX_PARAMETER_SLOTS;
use rustc_hash::FxHashMap;

use super::address::Buffer;
use super::emit::{self, Emitter};
use super::gather::Rows;
use super::memory::Access;
use super::stops::Stops;
use super::{Export, Platform};
use crate::analysis::{Definer, Definitions, Input, inputs};
use crate::ir::{Effect, FieldId, Function, Inst, Module, Op, Region, Scalar, ScalarOp, Type, Value};

const SLOT: Type = Type::of(Scalar::U64);

pub struct Lowering<'a, 'c> {
    pub(super) e: Emitter<'c>,
    pub(super) function: &'a Function,
    pub(super) definitions: Definitions<'a>,
    symbol: String,
    values: SecondaryMap<Value, Option<emit::Value<'c>>>,
    pub(super) buffers: FxHashMap<Value, Buffer<'c>>,
    fields: FxHashMap<FieldId, Buffer<'c>>,
    globals: Vec<Operation<'c>>,
    stops: Option<Stops<'a, 'c>>,
}

impl<'a, 'c> Lowering<'a, 'c> {
    /// Returns the function, after the globals that it uses.
    pub fn function(context: &'c Context, export: &Export<'a>, platform: Platform) -> Vec<Operation<'c>> {
        let function = export.function;
        let mut this = Self {
            e: Emitter::new(context, platform),
            function,
            symbol: export.symbol.clone(),
            definitions: Definitions::of(function),
            values: SecondaryMap::new(),
            buffers: FxHashMap::default(),
            fields: FxHashMap::default(),
            globals: Vec::new(),
            stops: None,
        };
        let slot_type = |input: &Input| match input {
            Input::Address(_) | Input::Field(_) => this.e.pointer_in(platform.array_space()),
            Input::Number(_) | Input::Extent(..) => this.e.ty(SLOT),
        };
        let inputs = inputs(export.task);
        let slot_types: Vec<_> = inputs.iter().map(slot_type).collect();
        let is_inline = platform.is_gpu() && slot_types.len() <= MAX_PARAMETER_SLOTS;
        let block = if is_inline { slot_types.clone() } else { vec![this.e.pointer_in(platform.array_space())] };
        let direct = &function.body.params[export.task.body.params.len()..];
        let params = [block, this.types(direct)].concat();

        let mut args = this.e.open(&params);
        this.stops = function.body.has_stops().then(|| Stops::new(&mut this.e, &export.module.stops));
        this.bind(direct, &args.split_off(args.len() - direct.len()));
        let read = |(position, ty)| {
            let slot =
                this.e.step(this.e.generic(args[0]), position, Type::Pointer { scalar: SLOT.scalar(), lanes: 1 });
            this.e.value("llvm.load", &[slot], ty, &this.e.aligned(64, SLOT))
        };
        let slots = if is_inline { args.clone() } else { slot_types.into_iter().enumerate().map(read).collect() };
        this.unpack(export.module, &inputs, slots);
        let results = this.splice(&function.body);
        this.join(this.stops.as_ref().map(|stops| stops.dwarf.outermost));
        let body = this.e.close("func.return", &results);
        this.join(this.stops.as_ref().map(|stops| stops.dwarf.function));

        let signature = FunctionType::new(context, &params, &this.types(&function.body.yields));
        let attributes = [
            ("sym_name", this.e.string(&export.symbol)),
            ("function_type", TypeAttribute::new(signature.into()).into()),
        ];
        this.globals.push(this.e.make("func.func", &[], &[], &attributes, vec![body]));
        this.globals
    }

    /// Gives the task's parameters and fields their values from the argument block.
    fn unpack(&mut self, module: &Module, inputs: &[Input], slots: Vec<emit::Value<'c>>) {
        let (e, Function { types, body: Region { params, .. }, .. }) = (&self.e, self.function);
        self.buffers
            .extend(params.iter().filter_map(|&param| Some((param, Buffer::unknown(types[param].as_buffer()?)))));
        for (&input, slot) in inputs.iter().zip(slots) {
            match input {
                Input::Number(param) => {
                    let ty = types[params[param]];
                    let bits = e.cast(slot, SLOT, ty.as_bits().scalar());
                    self.values[params[param]] = Some(e.convert("arith.bitcast", bits, e.ty(ty)));
                }
                Input::Address(param) => {
                    self.buffers.entry(params[param]).and_modify(|buffer| buffer.address = Some(e.generic(slot)));
                }
                Input::Extent(param, axis) => {
                    let extent = Some(e.cast(slot, SLOT, Type::INDEX.scalar()));
                    self.buffers.entry(params[param]).and_modify(|buffer| buffer.extents[usize::from(axis)] = extent);
                }
                Input::Field(id) => _ = self.fields.insert(id, e.field(&module.fields[id], e.generic(slot))),
            }
        }
    }

    fn types(&self, values: &[Value]) -> Vec<emit::Type<'c>> {
        values.iter().map(|&value| self.e.ty(self.function.types[value])).collect()
    }

    fn bind(&mut self, values: &[Value], lowered: &[emit::Value<'c>]) {
        values.iter().zip(lowered).for_each(|(&value, &lowered)| self.values[value] = Some(lowered));
    }

    /// Buffers are left out.
    pub(super) fn lowered(&self, values: &[Value]) -> Vec<emit::Value<'c>> {
        values.iter().filter_map(|&value| self.values[value]).collect()
    }

    /// Lowers `region` into the open block, and returns what it yields.
    fn splice(&mut self, region: &Region) -> Vec<emit::Value<'c>> {
        for inst in &region.insts {
            let operands = self.lowered(&inst.operands);
            let results = match inst.op.effect() {
                Effect::Pure | Effect::Allocates => Vec::from_iter(self.value(inst, &operands)),
                Effect::Reads | Effect::Writes => self.access(inst, &operands),
                Effect::Nested | Effect::Opaque => self.control(inst, operands),
            };
            self.bind(&inst.results, &results);
        }
        self.lowered(&region.yields)
    }

    /// As [`Self::splice`], into a new block that is left open.
    fn enter(&mut self, region: &Region) -> Vec<emit::Value<'c>> {
        let params = self.e.open(&self.types(&region.params));
        self.bind(&region.params, &params);
        let outer = self.stops.as_ref().map(|stops| stops.between_lines);
        self.join(outer);
        let yields = self.splice(region);
        self.join(outer);
        yields
    }

    /// There is a location if the function has stops.
    fn join(&mut self, location: Option<Location<'c>>) {
        self.stops.iter_mut().zip(location).for_each(|(stops, location)| stops.join(&mut self.e, location));
    }

    fn control(&mut self, inst: &Inst, mut operands: Vec<emit::Value<'c>>) -> Vec<emit::Value<'c>> {
        let mut attributes = Vec::new();
        let name = match inst.op {
            Op::If => "scf.if",
            Op::For => {
                let counter = self.function.types[inst.operands[0]];
                operands.insert(2, self.e.number(counter, 1));
                attributes
                    .extend((!counter.scalar().is_signed()).then(|| ("unsignedCmp", Attribute::unit(self.e.context))));
                "scf.for"
            }
            Op::Loop => {
                let yields = self.enter(&inst.regions[0]);
                return self.e.do_while(&operands, &yields);
            }
            Op::Barrier => {
                self.e.barrier();
                return Vec::new();
            }
            Op::Cooperate(_) => return Vec::new(),
            Op::Stop(number) => {
                self.stops.as_mut().expect("the function has stops").lower(&mut self.e, (number, inst), &operands);
                return Vec::new();
            }
            Op::Pin => return self.e.call_intrinsic("llvm.fake.use", &operands, &[]),
            Op::Fence(scope) => {
                self.e.fence(scope);
                return Vec::new();
            }
            Op::Shuffle(width) => return vec![self.e.shuffle_lanes(width, operands[0], operands[1], operands[2])],
            Op::Vote(width) => return vec![self.e.vote(width, operands[0], operands[1])],
            Op::SyncLanes(width) => {
                self.e.sync_lanes(width, operands[0]);
                return Vec::new();
            }
            Op::ShuffleXor => return vec![self.e.shuffle_xor(operands[0], operands[1])],
            op => unreachable!("no `{}` is left in a task that has been mapped to its target", op.name()),
        };
        let lower = |region| {
            let yields = self.enter(region);
            self.e.close("scf.yield", &yields)
        };
        let regions = inst.regions.iter().map(lower).collect();
        self.e.push(self.e.make(name, &operands, &self.types(&inst.results), &attributes, regions))
    }

    /// Gives nothing for a buffer.
    fn value(&mut self, inst: &Inst, operands: &[emit::Value<'c>]) -> Option<emit::Value<'c>> {
        let (e, result) = (&self.e, inst.results[0]);
        let ty = self.function.types[result];
        let from = inst.operands.first().map_or(ty, |&operand| self.function.types[operand]);
        let buffer = |position: usize| &self.buffers[&inst.operands[position]];
        Some(match inst.op {
            Op::Const(constant) => e.constant(constant, 1),
            Op::Scalar(op @ (ScalarOp::Div | ScalarOp::Rem))
                if !ty.scalar().is_float()
                    && self.definitions.constant_of(inst.operands[1]).is_some_and(|y| y.as_int() > 0) =>
            {
                e.native_divide(op, ty, operands[0], operands[1])
            }
            Op::Scalar(op) => e.scalar(op, from, operands),
            Op::Select => e.select(operands[0], operands[1], operands[2]),
            Op::Cast => e.cast(operands[0], from, ty.scalar()),
            Op::Bitcast => e.convert("arith.bitcast", operands[0], e.ty(ty)),

            Op::Field(field) => {
                self.buffers.insert(result, self.fields[&field].clone());
                return None;
            }
            Op::Local => {
                let ty = ty.as_buffer()?;
                self.buffers
                    .insert(result, Buffer { address: Some(e.allocate(ty.scalar, ty.width)), ..Buffer::unknown(ty) });
                return None;
            }
            Op::Shared => {
                let ty = ty.as_buffer()?;
                let (global, address) = e.shared(&format!("{}_shared{}", self.symbol, self.globals.len()), ty);
                self.globals.push(global);
                self.buffers.insert(result, Buffer { address: Some(address), ..Buffer::unknown(ty) });
                return None;
            }
            Op::Grid(query) => e.query(query),
            Op::Extent(axis) => buffer(0).extent(axis.into()),
            Op::Disjoint => e.disjoint([buffer(0), buffer(1)]),
            Op::Element => self.e.element(&self.address(&inst.operands), ty),

            Op::Splat if !ty.is_number() => e.splat_pointer(operands[0], ty),
            Op::Splat if let Some(constant) = self.definitions.constant_of(result) => e.constant(constant, ty.lanes()),
            Op::Splat => e.splat(operands[0], ty.lanes()),
            Op::LaneIds => e.lane_ids(ty),
            Op::Extract => e.value("llvm.extractelement", operands, e.ty(ty), &[]),
            Op::Insert => e.value("llvm.insertelement", &[operands[0], operands[2], operands[1]], e.ty(ty), &[]),
            Op::Permute => e.permute(ty, operands[0], operands[1]),
            Op::Compress => {
                let table = format!("{}_orders{}", self.symbol, self.globals.len());
                let (compressed, global) = e.compress(ty, [operands[0], operands[1]], &table);
                self.globals.extend(global);
                compressed
            }
            Op::Ballot => e.ballot(operands[0], from.lanes()),
            Op::Reduce(op) => e.reduce(op, from, operands[0]),
            op => unreachable!("`{}` gives no single value", op.name()),
        })
    }

    fn access(&mut self, inst: &Inst, operands: &[emit::Value<'c>]) -> Vec<emit::Value<'c>> {
        let (pointer, pointer_type) = (operands[0], self.function.types[inst.operands[0]]);
        let mask = matches!(inst.op, Op::MaskedLoad | Op::MaskedStore).then(|| operands[1]);
        let inputs = &operands[1 + usize::from(mask.is_some())..];
        let ty = self.function.types[*inst.results.last().or(inst.operands.last()).expect("it moves a value")];
        let count = inputs.len().max(inst.results.len());
        let has_rows = pointer_type.lanes() > 1 && !self.e.platform.can_gather(ty.scalar(), count);
        let rows = has_rows.then(|| Rows { pointers: self.pointers(inst.operands[0]), mask, ty, count });
        let (e, access) = (&mut self.e, Access { pointer, pointer_type, mask, ty, count });
        match inst.op {
            Op::Load | Op::MaskedLoad => match rows {
                Some(rows) => e.gather(rows),
                None => e.load(access),
            },
            Op::Store | Op::MaskedStore => {
                match rows {
                    Some(rows) => e.scatter(rows, inputs),
                    None => e.store(access, inputs),
                }
                Vec::new()
            }
            Op::AtomicLoad => vec![e.atomic_load(ty, pointer)],
            Op::CompareExchange => vec![e.compare_exchange(ty, pointer, inputs[0], inputs[1])],
            op => {
                let update = |(component, &input)| {
                    let pointer = e.step(pointer, component, pointer_type);
                    match op {
                        Op::Atomic(op) => e.atomic(op, ty, pointer, input),
                        Op::Exchange => e.exchange(ty, pointer, input),
                        _ => unreachable!("no `{}` is left in a task that has been mapped to its target", op.name()),
                    }
                };
                inputs.iter().enumerate().map(update).collect()
            }
        }
    }
}
