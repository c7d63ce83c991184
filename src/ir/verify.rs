//! Checks the rules that passes and back ends rely on.
//!
//! - A value is defined once, and used only where it is in scope.
//! - Operands, results and regions have the types that their [`Op`] states.
//! - Regions yield only numbers, so every pointer comes straight from a buffer that can be named.
//! - A parallel loop stands only at the top level of a task or a kernel, or of a `loop` that does so in a kernel. A
//!   launch stands only in a kernel or a routine, outside parallel loops.
//! - The ops that need the host stand only in a routine, which has no atomics.
//! - No task names a formula, or a field whose shape has one. So no back end sees what is set at load.
//! - `accumulate` stands only in a parallel loop, on a pointer from outside it.
//! - `cooperate` stands only at the top level of a parallel loop or a task, and an op of a subgroup only after one whose
//!   subgroups are wide enough. The op of a tile needs one that states its subgroups.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{
    Block, Derivative, Effect, Function, FunctionKind, Inst, Module, Op, Position, Region, Scalar, ScalarOp, Type,
    Value,
};

const BYTES: Type = Type::of(Scalar::I64);
const BITS: Type = Type::of(Scalar::U64);
const REAL: Type = Type::of(Scalar::F64);

#[derive(Debug, thiserror::Error)]
#[error("in @{function}: {message}")]
pub struct VerifyError {
    pub function: String,
    pub message: String,
}

/// Verifies a function that refers to the fields and functions of `module`.
pub fn verify(module: &Module, function: &Function) -> Result<(), VerifyError> {
    let mut verifier = Verifier {
        module,
        function,
        scopes: SecondaryMap::new(),
        depth: 0,
        top: 1,
        in_parallel: false,
        subgroup: None,
    };
    verifier.region(&function.body).map_err(|message| VerifyError { function: function.name.clone(), message })
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Scope {
    #[default]
    Undefined,
    /// Defined in the open region at this depth.
    Visible(u32),
    Ended,
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    scopes: SecondaryMap<Value, Scope>,
    depth: u32,
    /// The depth at which a parallel loop may stand.
    top: u32,
    in_parallel: bool,
    /// What the `cooperate` in force says.
    subgroup: Option<u8>,
}

fn types(function: &Function, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| function.types[value]).collect()
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message()) }
}

impl Verifier<'_> {
    fn region(&mut self, region: &Region) -> Result<(), String> {
        self.depth += 1;
        self.define(&region.params)?;
        region.insts.iter().try_for_each(|inst| self.inst(inst))?;
        self.in_scope(&region.yields, "yield")?;
        let numbers = region.yields.iter().all(|&value| self.function.types[value].is_number());
        require(numbers, || "a region yields something other than a number".into())?;
        for &value in region.insts.iter().flat_map(|inst| &inst.results).chain(&region.params) {
            self.scopes[value] = Scope::Ended;
        }
        self.depth -= 1;
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        for &value in values {
            require(self.scopes[value] == Scope::Undefined, || "a value is defined twice".into())?;
            self.scopes[value] = Scope::Visible(self.depth);
        }
        Ok(())
    }

    fn in_scope(&self, values: &[Value], user: &str) -> Result<(), String> {
        let visible = values.iter().all(|&value| matches!(self.scopes[value], Scope::Visible(_)));
        require(visible, || format!("`{user}` uses a value that is not in scope"))
    }

    fn inst(&mut self, inst: &Inst) -> Result<(), String> {
        let name = inst.op.name();
        self.in_scope(&inst.operands, name)?;
        let (operands, results) = (types(self.function, &inst.operands), types(self.function, &inst.results));
        require(self.is_well_typed(inst, &operands, &results), || {
            format!("`{name}` is ill-typed: ({}) -> ({})", operands.iter().join(", "), results.iter().join(", "))
        })?;
        let is_routine = self.function.kind == FunctionKind::Routine;
        let is_placed_well = match inst.op {
            Op::Parallel => {
                self.depth == self.top && matches!(self.function.kind, FunctionKind::Kernel | FunctionKind::Task)
            }
            Op::Launch(_) => !self.in_parallel && self.function.kind.is_host(),
            Op::Disjoint => operands.len() == 2 || self.function.kind.is_host(),
            Op::Accumulate(_) => {
                self.in_parallel && matches!(self.scopes[inst.operands[0]], Scope::Visible(depth) if depth <= self.top)
            }
            Op::Cooperate(block) => {
                self.subgroup = block.subgroup;
                let is_task = self.function.kind == FunctionKind::Task;
                if results.is_empty() {
                    self.depth == 1 && is_task
                } else {
                    self.depth == self.top + 1 && self.in_parallel
                }
            }
            op if let Some(width) = op.group() => width.is_power_of_two() && Some(width) <= self.subgroup,
            Op::Tile(op) => !op.is_collective() || self.subgroup.is_some(),
            op if self.module.is_set_at_load(op) => self.function.kind != FunctionKind::Task,
            op if is_routine => !op.is_atomic(),
            op => !op.needs_host(),
        };
        require(is_placed_well, || format!("`{name}` cannot stand here"))?;

        let outside = (self.in_parallel, self.top);
        self.top +=
            u32::from(inst.op == Op::Loop && self.depth == self.top && self.function.kind == FunctionKind::Kernel);
        self.in_parallel |= inst.op == Op::Parallel;
        inst.regions.iter().try_for_each(|region| self.region(region))?;
        (self.in_parallel, self.top) = outside;
        self.subgroup.take_if(|_| inst.op == Op::Parallel);
        self.define(&inst.results)
    }

    fn is_well_typed(&self, inst: &Inst, operands: &[Type], results: &[Type]) -> bool {
        use Type::{Buffer, Number, Pointer};

        if inst.op.effect() == Effect::Nested {
            return self.has_well_typed_regions(inst, operands, results);
        }
        let mask_of = |ty: Type| ty.with_scalar(Scalar::U1);
        let regroups = |op: ScalarOp, scalar| op.accepts(scalar) && op.identity(scalar).is_some();
        // Whether `values` can be loaded or stored through `pointer`.
        let moves = |pointer: Type, values: &[Type]| match (pointer, values.iter().all_equal_value()) {
            (Pointer { scalar, lanes }, Ok(&Number { scalar: moved, lanes: moved_lanes })) => {
                scalar == moved && (lanes == 1 || lanes == moved_lanes)
            }
            _ => false,
        };
        let updates = |pointer: Type, values: &[Type]| moves(pointer, values) && values[0].lanes() == 1;
        let calls = |callee: &Function, kind| {
            let Region { params, yields, .. } = &callee.body;
            callee.kind == kind && types(callee, params) == operands && types(callee, yields) == results
        };

        inst.regions.is_empty()
            && match (inst.op, operands, results) {
                (Op::Const(constant), [], &[result]) => result == Type::of(constant.scalar()),
                (Op::Formula(_), [], [Number { lanes: 1, .. }]) => true,
                (Op::Scalar(op), &[first @ Number { scalar, .. }, ..], &[result]) => {
                    let is_uniform = operands.len() == op.arity() && operands.iter().all_equal();
                    is_uniform && op.accepts(scalar) && result == first.with_scalar(op.result(scalar))
                }
                (Op::Select, &[condition, a, b], &[result @ Number { .. }]) => {
                    condition == mask_of(result) && a == result && b == result
                }
                (Op::Cast, &[from @ Number { .. }], &[to @ Number { .. }]) => from.lanes() == to.lanes(),
                (Op::Bitcast, &[from @ Number { .. }], &[to @ Number { .. }]) => {
                    from.lanes() == to.lanes() && from.scalar().bits() == to.scalar().bits()
                }

                (Op::Field(field), [], &[Buffer(buffer)]) => buffer == self.module.fields[field].ty(),
                (Op::Local | Op::Shared, [], [Buffer(buffer)]) => buffer.rank == 0,
                (Op::Extent(axis), [Buffer(buffer)], [Type::INDEX]) => axis < buffer.rank,
                (Op::Disjoint, [_, ..], [Type::BOOL]) => {
                    operands.len().is_multiple_of(2) && operands.iter().all(|it| it.as_buffer().is_some())
                }
                (Op::Element, [Buffer(buffer), indices @ ..], &[Pointer { scalar, lanes }]) => {
                    let is_index = |&index: &Type| index == Type::INDEX || index == Type::INDEX.with_lanes(lanes);
                    scalar == buffer.scalar
                        && indices.len() == usize::from(buffer.rank) + 1
                        && indices.iter().all(is_index)
                }
                (Op::Load, &[pointer], _) => moves(pointer, results),
                (Op::Store, &[pointer, ref values @ ..], []) => moves(pointer, values),
                (Op::MaskedLoad, &[pointer, mask], _) => moves(pointer, results) && mask == mask_of(results[0]),
                (Op::MaskedStore, &[pointer, mask, ref values @ ..], []) => {
                    moves(pointer, values) && mask == mask_of(values[0])
                }
                (Op::Atomic(op), &[pointer, ref values @ ..], _) => {
                    updates(pointer, values) && regroups(op, pointer.scalar()) && results == values
                }
                (Op::Exchange, &[pointer, ref values @ ..], _) => updates(pointer, values) && results == values,
                (Op::CompareExchange, &[pointer, expected, new], &[old]) => updates(pointer, &[expected, new, old]),
                (Op::Accumulate(op), &[pointer, value], []) => {
                    updates(pointer, &[value]) && regroups(op, value.scalar())
                }

                (Op::Call(callee), ..) if self.function.kind == FunctionKind::Routine => {
                    [FunctionKind::Kernel, FunctionKind::Func]
                        .iter()
                        .any(|&it| calls(&self.module.functions[callee], it))
                }
                (Op::Call(callee), ..) => calls(&self.module.functions[callee], FunctionKind::Func),
                (Op::Launch(task), _, []) => calls(&self.module.functions[task], FunctionKind::Task),

                (Op::Base, [Buffer(_)], &[BYTES]) | (Op::Temporary, &[BYTES], &[BYTES]) => true,
                (Op::View, &[BYTES, ref extents @ ..], [Buffer(buffer)]) => {
                    extents == vec![Type::INDEX; buffer.rank.into()]
                }
                (Op::Host(_), &[REAL, REAL], &[REAL]) => true,
                (Op::Say(_) | Op::Push(_), numbers, []) | (Op::Pop(_), [], numbers) => {
                    numbers.iter().all(|number| number.is_number())
                }
                (Op::Pick(_), &[BITS, BITS], [Type::INDEX]) => true,
                (Op::Zero(_) | Op::Clear(_) | Op::Picked, [], []) | (Op::StopGrad, [Buffer(_)], []) => true,
                (Op::Surrogate, &[value @ Number { scalar, .. }, guide], &[result]) => {
                    scalar.is_float() && guide == value && result == value
                }
                (Op::Derive(Derivative::Adjoint { .. }, kernel), _, []) => {
                    let kernel = &self.module.functions[kernel];
                    kernel.kind == FunctionKind::Kernel && types(kernel, &kernel.body.params) == operands
                }
                (Op::Derive(_, kernel), ..) => calls(&self.module.functions[kernel], FunctionKind::Kernel),

                (Op::Splat, &[one @ (Number { .. } | Pointer { .. })], &[all]) => one == all.with_lanes(1),
                (Op::LaneIds, [], [Number { scalar, .. }]) => !scalar.is_float(),
                (Op::Extract, &[all, Type::INDEX], &[one]) => all.lanes() > 1 && one == all.with_lanes(1),
                (Op::Insert, &[all @ Number { .. }, Type::INDEX, one], &[result]) => {
                    result == all && one == all.with_lanes(1)
                }
                (Op::Permute, &[all @ Number { lanes, .. }, indices], &[result]) => {
                    result == all && indices == Type::INDEX.with_lanes(lanes)
                }
                (Op::Compress, &[all @ Number { lanes: 2.., .. }, mask], &[result]) => {
                    result == all && mask == mask_of(all)
                }
                (Op::Pin, [Number { .. }], []) => true,
                (Op::Stop(_), shown, []) => shown.iter().all(|it| matches!(it, Number { .. } | Pointer { .. })),
                (Op::Ballot, [Number { scalar: Scalar::U1, lanes: ..=64 }], &[bits]) => bits == Type::of(Scalar::U64),
                (Op::Reduce(op), &[Number { scalar, .. }], &[one]) => regroups(op, scalar) && one == Type::of(scalar),

                (Op::Cooperate(Block { threads, subgroup }), [], _) => {
                    threads > 0
                        && subgroup.is_none_or(u8::is_power_of_two)
                        && (results.is_empty() || results == Position::TYPES)
                }
                (Op::Shuffle(_), &[value @ Number { lanes: 1, .. }, Type::INDEX, Type::INDEX], &[result]) => {
                    result == value
                }
                (Op::Vote(_), [Type::BOOL, Type::INDEX], &[bits]) => bits == Type::of(Scalar::U64),
                (Op::SyncLanes(_), [Type::INDEX], []) | (Op::Barrier | Op::Fence(_), [], []) => true,
                (Op::Tile(op), _, &[result]) => op.is_well_typed(operands, result),

                (Op::Grid(_), [], [Type::INDEX]) => true,
                (Op::ShuffleXor, &[word, Type::INDEX], &[result]) => word == Type::of(Scalar::U32) && result == word,
                (Op::Address, &[address], [Pointer { lanes: 1, .. }]) => address == Type::of(Scalar::U64),
                (Op::AtomicLoad, &[pointer], [_]) => updates(pointer, results),
                _ => false,
            }
    }

    fn has_well_typed_regions(&self, inst: &Inst, operands: &[Type], results: &[Type]) -> bool {
        let has = |region: &Region, params: &[Type], yields: &[Type]| {
            types(self.function, &region.params) == params && types(self.function, &region.yields) == yields
        };
        match (inst.op, operands, inst.regions.as_slice()) {
            (Op::If, [Type::BOOL], [then, otherwise]) => has(then, &[], results) && has(otherwise, &[], results),
            (Op::For, &[start @ Type::Number { scalar, lanes: 1 }, end, ref initial @ ..], [body]) => {
                let counts = !scalar.is_float() && scalar != Scalar::U1 && start == end;
                counts && initial == results && has(body, &[&[start], results].concat(), results)
            }
            (Op::Loop, initial, [body]) => initial == results && has(body, results, &[&[Type::BOOL], results].concat()),
            (Op::Parallel, [_, ..], [body]) => {
                let indices = vec![Type::INDEX; operands.len() / 2];
                operands == indices.repeat(2) && results.is_empty() && has(body, &indices, &[])
            }
            _ => false,
        }
    }
}
