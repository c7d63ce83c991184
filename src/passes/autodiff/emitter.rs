//! What every function that is made from a kernel is built with: copies of its values, and their derivatives.
//!
//! Invariant: a value that is not computed again has a copy with no definition. What uses it is dead, and the verifier
//! would find it if it were not.

use rustc_hash::FxHashMap;

use super::chain::nothing;
use super::primal::Primal;
use crate::analysis::Root;
use crate::ir::{Builder, Const, Effect, Function, FunctionKind, Inst, Op, Region, ScalarOp, Type, Value, Values};
use crate::passes::dce;

/// How many ulp a value may fall short of an extremum and be taken for its winner: a sum that is computed again
/// may be grouped otherwise.
const TIE: f64 = 4.0;

pub struct Emitter<'a> {
    pub primal: &'a Primal<'a>,
    pub b: Builder,
    copies: FxHashMap<Value, Value>,
    /// For an active number, the pointer to a cell, which is promoted later. For an active local, its shadow.
    pub slopes: FxHashMap<Value, Value>,
}

impl<'a> Emitter<'a> {
    /// Opens a function with the kernel's parameters.
    pub fn new(primal: &'a Primal<'a>) -> Self {
        let mut this = Self { primal, b: Builder::default(), copies: Default::default(), slopes: Default::default() };
        this.open(&primal.function.body);
        this
    }

    pub fn finish(self, suffix: &str, results: &[Value]) -> Function {
        let name = format!("{}.{suffix}", self.primal.function.name);
        let mut function = self.b.finish(name, FunctionKind::Kernel, results);
        dce::run(&mut function);
        function
    }

    pub fn ty(&self, value: Value) -> Type {
        self.primal.function.types[value]
    }

    pub fn copy(&self, value: Value) -> Value {
        self.copies[&value]
    }

    pub fn copies(&self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.copy(value)).collect()
    }

    pub fn bind(&mut self, values: &[Value], copies: &[Value]) {
        self.copies.extend(values.iter().copied().zip(copies.iter().copied()));
    }

    pub fn leave_undefined(&mut self, values: &[Value]) {
        let undefined: Values = values.iter().map(|&value| self.b.fresh(self.ty(value))).collect();
        self.bind(values, &undefined);
    }

    /// Opens a region with copies of the parameters of `region`.
    pub fn open(&mut self, region: &Region) {
        let params = self.b.open(&region.params.iter().map(|&param| self.ty(param)).collect::<Vec<_>>());
        self.bind(&region.params, &params);
    }

    /// Emits a copy of `inst`, in which `fill` emits what each region holds.
    pub fn rebuild(&mut self, inst: &Inst, mut fill: impl FnMut(&mut Self, &Region)) {
        let mut regions = Vec::new();
        for region in &inst.regions {
            self.open(region);
            fill(self, region);
            regions.push(self.b.close(&self.copies(&region.yields)));
        }
        self.b.loc = inst.loc;
        let types: Vec<_> = inst.results.iter().map(|&result| self.ty(result)).collect();
        let results = self.b.emit(inst.op, &self.copies(&inst.operands), &types, regions);
        self.bind(&inst.results, &results);
    }

    /// Emits a copy of `inst` that has only the writes that it `keeps`.
    pub fn replay(&mut self, inst: &Inst, keeps: &dyn Fn(&Inst) -> bool) {
        if inst.op.effect() == Effect::Writes && !keeps(inst) {
            return self.leave_undefined(&inst.results);
        }
        self.rebuild(inst, |this, region| region.insts.iter().for_each(|inst| this.replay(inst, keeps)));
    }

    /// Gives each of `values` that is active a derivative of zero. A local must have been declared.
    pub fn declare_slopes(&mut self, values: &[Value]) {
        for &value in values.iter().filter(|&&value| self.primal.is_active(value)) {
            let ty = self.ty(value);
            let zero = nothing(&mut self.b, ty);
            let Some(local) = ty.as_buffer() else {
                self.slopes.insert(value, self.b.cell(zero));
                continue;
            };
            let shadow = self.b.local(local.scalar, local.width);
            for_each_component(&mut self.b, local.width, |b, component| {
                let pointer = b.element(shadow, &[], component);
                b.store(pointer, &[zero]);
            });
            self.slopes.insert(value, shadow);
        }
    }

    /// The derivative of `value` as it stands, which is zero unless that is active.
    pub fn slope(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if self.primal.is_active(value) { self.b.load(self.slopes[&value], 1)[0] } else { nothing(&mut self.b, ty) }
    }

    pub fn set_slope(&mut self, value: Value, slope: Value) {
        if self.primal.is_active(value) {
            self.b.store(self.slopes[&value], &[slope]);
        }
    }

    pub fn add_slope(&mut self, value: Value, slope: Value) {
        let total = self.slope(value);
        let total = self.b.scalar(ScalarOp::Add, &[total, slope]);
        self.set_slope(value, total);
    }

    /// Points `step` components on from `pointer`, in its own buffer.
    pub fn pointer(&mut self, pointer: Value, step: usize) -> Value {
        self.element(self.copy(self.primal.address(pointer).0), pointer, step)
    }

    /// The same, in that buffer's shadow.
    pub fn shadow_pointer(&mut self, pointer: Value, step: usize) -> Value {
        let (buffer, _) = self.primal.address(pointer);
        let shadow = match self.primal.roots.get(buffer).and_then(|root| self.primal.shadows.get(&root)) {
            Some(&Root::Field(field)) => self.b.value(Op::Field(field), &[], self.ty(buffer)),
            Some(&Root::Param(param)) => self.copy(param),
            _ => self.slopes[&buffer],
        };
        self.element(shadow, pointer, step)
    }

    fn element(&mut self, buffer: Value, like: Value, step: usize) -> Value {
        let mut indices = self.copies(self.primal.address(like).1);
        let component = indices.pop().expect("`element` takes a component");
        let component = if step == 0 { component } else { self.b.scalar_with(ScalarOp::Add, component, step as i128) };
        self.b.element(buffer, &indices, component)
    }

    /// Runs `then` for each value of an atomic `min` or `max` that memory now holds, with the pointer to its shadow.
    pub fn for_each_winner(&mut self, extremum: &Inst, then: impl Fn(&mut Self, Value, Value)) {
        for (step, &value) in extremum.operands[1..].iter().enumerate() {
            let (pointer, candidate) = (self.pointer(extremum.operands[0], step), self.copy(value));
            let b = &mut self.b;
            let best = b.load(pointer, 1)[0];
            let scalar = b.ty(best).scalar();
            let digits = match scalar.bits() {
                16 => 10,
                32 => 23,
                _ => 52,
            };
            let tolerance = b.constant(Const::float(scalar, TIE * 0.5f64.powi(digits)));
            let difference = b.scalar(ScalarOp::Sub, &[candidate, best]);
            let [gap, size] = [difference, best].map(|it| b.scalar(ScalarOp::Abs, &[it]));
            let allowed = b.scalar(ScalarOp::Mul, &[size, tolerance]);
            let tests = [b.scalar(ScalarOp::Lt, &[gap, allowed]), b.scalar(ScalarOp::Eq, &[candidate, best])];
            let has_won = b.scalar(ScalarOp::Or, &tests);
            b.open(&[]);
            let shadow = self.shadow_pointer(extremum.operands[0], step);
            then(self, value, shadow);
            let arm = self.b.close(&[]);
            self.b.if_then(has_won, arm, &[]);
        }
    }
}

fn for_each_component(b: &mut Builder, width: u32, visit: impl FnOnce(&mut Builder, Value)) {
    let (start, end) = (b.index(0), b.index(width as i32));
    let counter = b.open(&[Type::INDEX])[0];
    visit(b, counter);
    let body = b.close(&[]);
    b.for_loop(start, end, &[], body);
}

/// Copies `width` components between locals. Each comes with the component to start at.
pub fn copy_components(b: &mut Builder, from: (Value, Value), to: (Value, Value), width: u32) {
    for_each_component(b, width, |b, step| {
        let [from, to] = [from, to].map(|(local, start)| {
            let component = b.scalar(ScalarOp::Add, &[start, step]);
            b.element(local, &[], component)
        });
        let value = b.load(from, 1);
        b.store(to, &value);
    });
}
