//! Emits instructions, in order, into a stack of open regions.
//!
//! The builder works out result types but neither checks nor folds: that is for the verifier and the passes.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::smallvec;

use super::{Const, Effect, Function, FunctionKind, Inst, Loc, Op, Region, Scalar, ScalarOp, Type, Value, Values};

#[derive(Default)]
pub struct Builder {
    pub(super) types: PrimaryMap<Value, Type>,
    /// Innermost last.
    open: Vec<Region>,
    definitions: SecondaryMap<Value, Option<(Op, Values)>>,
    pub(super) replacements: SecondaryMap<Value, Option<Value>>,
    /// The location of the instructions emitted from now on.
    pub loc: Option<Loc>,
}

impl Builder {
    /// Closes the outermost region, which becomes the body of a function.
    pub fn finish(mut self, name: impl Into<String>, kind: FunctionKind, results: &[Value]) -> Function {
        let body = self.close(results);
        assert!(self.open.is_empty(), "a region is still open");
        Function { name: name.into(), kind, types: self.types, body }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.types[value]
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// A value that the caller will define, as a result or a parameter.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty)
    }

    /// The op and operands that give `value`, if it comes from a pure op or [`Op::Local`].
    pub fn definition(&self, value: Value) -> Option<(Op, &[Value])> {
        self.definitions[value].as_ref().map(|(op, operands)| (*op, operands.as_slice()))
    }

    /// The constant that `value` holds in all its lanes.
    pub fn as_const(&self, value: Value) -> Option<Const> {
        match self.definition(value)? {
            (Op::Const(constant), _) => Some(constant),
            (Op::Splat, &[scalar]) => self.as_const(scalar),
            _ => None,
        }
    }

    /// Starts a region and returns its parameters.
    pub fn open(&mut self, params: &[Type]) -> Values {
        let params: Values = params.iter().map(|&ty| self.fresh(ty)).collect();
        self.reopen(Region { params: params.clone(), ..Region::default() });
        params
    }

    /// Goes on emitting at the end of `region`.
    pub fn reopen(&mut self, region: Region) {
        self.open.push(region);
    }

    pub fn close(&mut self, yields: &[Value]) -> Region {
        Region { yields: yields.into(), ..self.open.pop().expect("a region is open") }
    }

    /// Makes a whole region from a function of its parameters to its yields.
    pub fn region(&mut self, params: &[Type], body: impl FnOnce(&mut Self, &[Value]) -> Values) -> Region {
        let params = self.open(params);
        let yields = body(self, &params);
        self.close(&yields)
    }

    /// How many regions are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// What the innermost of them has so far.
    pub fn emitted(&self) -> &[Inst] {
        self.open.last().map_or(&[], |region| &region.insts)
    }

    /// For taking some of that back.
    pub fn emitted_mut(&mut self) -> &mut Vec<Inst> {
        &mut self.open.last_mut().expect("a region is open").insts
    }

    pub fn push(&mut self, inst: Inst) {
        self.push_at(self.depth(), inst);
    }

    /// Appends to the region that was innermost at `depth`, and so ahead of the regions opened since.
    pub fn push_at(&mut self, depth: usize, inst: Inst) {
        if let (Effect::Pure | Effect::Allocates, &[result]) = (inst.op.effect(), inst.results.as_slice()) {
            self.definitions[result] = Some((inst.op, inst.operands.clone()));
        }
        self.open[depth - 1].insts.push(inst);
    }

    /// Emits into the function's own region, and so ahead of every other that is open.
    pub fn hoisted<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.hoisted_to(1, emit)
    }

    /// Emits into the region that was innermost at `depth`.
    pub fn hoisted_to<T>(&mut self, depth: usize, emit: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.open.split_off(depth);
        let result = emit(self);
        self.open.extend(inner);
        result
    }

    /// Makes an instruction without emitting it.
    pub fn make(&mut self, op: Op, operands: &[Value], results: &[Type], regions: Vec<Region>) -> Inst {
        let results = results.iter().map(|&ty| self.fresh(ty)).collect();
        Inst { op, operands: operands.into(), results, regions, loc: self.loc }
    }

    pub fn emit(&mut self, op: Op, operands: &[Value], results: &[Type], regions: Vec<Region>) -> Values {
        let inst = self.make(op, operands, results, regions);
        let results = inst.results.clone();
        self.push(inst);
        results
    }

    /// Emits an op with one result and no region.
    pub fn value(&mut self, op: Op, operands: &[Value], result: Type) -> Value {
        self.emit(op, operands, &[result], Vec::new())[0]
    }

    /// Emits an op with no result and no region.
    pub fn effect(&mut self, op: Op, operands: &[Value]) {
        self.emit(op, operands, &[], Vec::new());
    }

    pub fn constant(&mut self, constant: Const) -> Value {
        self.value(Op::Const(constant), &[], Type::of(constant.scalar()))
    }

    pub fn index(&mut self, index: i32) -> Value {
        self.constant(Const::index(index))
    }

    /// The whole number `value` in every lane of the number type `ty`.
    pub fn number(&mut self, ty: Type, value: i128) -> Value {
        self.repeated(Const::int(ty.scalar(), value), ty.lanes())
    }

    /// `value` in each of `lanes` lanes, unless it has them already.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        let ty = self.ty(value);
        if ty.lanes() == lanes { value } else { self.value(Op::Splat, &[value], ty.with_lanes(lanes)) }
    }

    pub fn scalar(&mut self, op: ScalarOp, operands: &[Value]) -> Value {
        let ty = self.ty(operands[0]);
        self.value(Op::Scalar(op), operands, ty.with_scalar(op.result(ty.scalar())))
    }

    /// `op` on `value` and a whole number of the same type.
    pub fn scalar_with(&mut self, op: ScalarOp, value: Value, number: i128) -> Value {
        let number = self.number(self.ty(value), number);
        self.scalar(op, &[value, number])
    }

    /// `constant` in each of `lanes` lanes.
    pub fn repeated(&mut self, constant: Const, lanes: u8) -> Value {
        let scalar = self.constant(constant);
        self.splat(scalar, lanes)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.value(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    /// Emits nothing if `value` has that type already.
    pub fn cast(&mut self, value: Value, to: Scalar) -> Value {
        self.convert(Op::Cast, value, to)
    }

    /// Emits nothing if `value` has that type already.
    pub fn bitcast(&mut self, value: Value, to: Scalar) -> Value {
        self.convert(Op::Bitcast, value, to)
    }

    /// `value` as an integer with the same bits.
    pub fn bits(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).as_bits().scalar())
    }

    fn convert(&mut self, op: Op, value: Value, to: Scalar) -> Value {
        let ty = self.ty(value);
        if ty.scalar() == to { value } else { self.value(op, &[value], ty.with_scalar(to)) }
    }

    /// Emits nothing if `value` has no lanes.
    pub fn reduce(&mut self, op: ScalarOp, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.lanes() == 1 { value } else { self.value(Op::Reduce(op), &[value], ty.with_lanes(1)) }
    }

    /// A new local with one component, which holds `initial`. Gives the pointer to it.
    pub fn cell(&mut self, initial: Value) -> Value {
        let local = self.local(self.ty(initial).scalar(), 1);
        let pointer = self.component(local, 0);
        self.store(pointer, &[initial]);
        pointer
    }

    pub fn local(&mut self, scalar: Scalar, width: u32) -> Value {
        self.value(Op::Local, &[], Type::cell(scalar, width))
    }

    pub fn extent(&mut self, buffer: Value, axis: u8) -> Value {
        self.value(Op::Extent(axis), &[buffer], Type::INDEX)
    }

    pub fn element(&mut self, buffer: Value, indices: &[Value], component: Value) -> Value {
        let ty = Type::Pointer { scalar: self.ty(buffer).scalar(), lanes: self.ty(component).lanes() };
        self.value(Op::Element, &[&[buffer], indices, &[component]].concat(), ty)
    }

    /// Points to one component of a buffer of rank 0.
    pub fn component(&mut self, buffer: Value, component: i32) -> Value {
        let component = self.index(component);
        self.element(buffer, &[], component)
    }

    pub fn load(&mut self, pointer: Value, count: usize) -> Values {
        let ty = self.ty(pointer);
        self.emit(Op::Load, &[pointer], &vec![ty.with_scalar(ty.scalar()); count], Vec::new())
    }

    pub fn store(&mut self, pointer: Value, values: &[Value]) {
        self.effect(Op::Store, &[&[pointer], values].concat());
    }

    /// Returns the old values.
    pub fn atomic(&mut self, op: ScalarOp, pointer: Value, values: &[Value]) -> Values {
        self.emit(Op::Atomic(op), &[&[pointer], values].concat(), &self.types_of(values), Vec::new())
    }

    pub fn if_else(&mut self, condition: Value, then: Region, otherwise: Region) -> Values {
        self.emit(Op::If, &[condition], &self.types_of(&then.yields), vec![then, otherwise])
    }

    /// Runs `then` if `condition` holds, and otherwise gives `unchanged`.
    pub fn if_then(&mut self, condition: Value, then: Region, unchanged: &[Value]) -> Values {
        self.if_else(condition, then, unchanged.into())
    }

    /// Runs what `emit` emits, if `condition` holds.
    pub fn when(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        self.open(&[]);
        emit(self);
        let then = self.close(&[]);
        self.if_then(condition, then, &[]);
    }

    pub fn for_loop(&mut self, start: Value, end: Value, initial: &[Value], body: Region) -> Values {
        let mut operands: Values = smallvec![start, end];
        operands.extend_from_slice(initial);
        self.emit(Op::For, &operands, &self.types_of(initial), vec![body])
    }

    pub fn do_while(&mut self, initial: &[Value], body: Region) -> Values {
        self.emit(Op::Loop, initial, &self.types_of(initial), vec![body])
    }

    pub fn parallel(&mut self, bounds: &[(Value, Value)], body: Region) {
        let bounds: Values = bounds.iter().flat_map(|&(start, end)| [start, end]).collect();
        self.emit(Op::Parallel, &bounds, &[], vec![body]);
    }
}
