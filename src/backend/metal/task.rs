//! Walks a task, and gives each of its values an expression.

use cranelift_entity::SecondaryMap;
use naga::{Barrier, BuiltIn, EntryPoint, Expression, GatherMode, Module, ShaderStage, Statement};

use super::Kernel;
use super::writer::{Expr, Writer};
use crate::analysis::Definitions;
use crate::ir::{Effect, Function, Inst, Op, Query, Region, Scalar, ScalarOp, Value};

pub struct Lowering<'a> {
    pub out: Writer<'a>,
    pub task: &'a Function,
    pub definitions: Definitions<'a>,
    /// A pointer has none: which view of the heap it points into depends on the access.
    expressions: SecondaryMap<Value, Option<Expr>>,
    threads: u32,
}

impl<'a> Lowering<'a> {
    pub fn add_entry_point(module: &'a mut Module, &Kernel { symbol, task, threads }: &Kernel<'a>) {
        let (out, definitions) = (Writer { module, function: naga::Function::default() }, Definitions::of(task));
        let mut lowering = Self { out, task, definitions, expressions: SecondaryMap::new(), threads };
        let slots = lowering.out.arguments(task.body.params.len() as u32);
        lowering.region(&task.body, &slots);
        lowering.out.statement(Statement::Return { value: None });
        lowering.out.module.entry_points.push(EntryPoint {
            name: symbol.into(),
            stage: ShaderStage::Compute,
            workgroup_size: [threads, 1, 1],
            function: lowering.out.function,
            early_depth_test: None,
            workgroup_size_overrides: None,
            mesh_info: None,
            task_payload: None,
            incoming_ray_payload: None,
        });
    }

    pub fn scalar(&self, value: Value) -> Scalar {
        self.task.types[value].scalar()
    }

    pub fn read(&self, values: &[Value]) -> Vec<Expr> {
        values.iter().map(|&value| self.expressions[value].expect("it is defined before it is used")).collect()
    }

    fn bind(&mut self, values: &[Value], expressions: &[Expr]) {
        values.iter().zip(expressions).for_each(|(&value, &expression)| self.expressions[value] = Some(expression));
    }

    /// Emits `region` into the open block, and returns what it yields.
    pub fn region(&mut self, region: &Region, params: &[Expr]) -> Vec<Expr> {
        self.bind(&region.params, params);
        for inst in &region.insts {
            let results = self.inst(inst);
            self.bind(&inst.results, &results);
        }
        self.read(&region.yields)
    }

    fn inst(&mut self, inst: &Inst) -> Vec<Expr> {
        match inst.op {
            Op::If => self.if_else(inst),
            Op::For => self.for_loop(inst),
            Op::Loop => self.do_while(inst),
            Op::Address | Op::Element | Op::Cooperate(_) => Vec::new(),
            Op::Barrier | Op::SyncLanes(_) => {
                let barrier = match (inst.op, self.task.grid_block()) {
                    // A reduction's threads meet only in shared memory.
                    (Op::Barrier, None) => Barrier::WORK_GROUP,
                    (Op::Barrier, Some(_)) => Barrier::WORK_GROUP | Barrier::STORAGE,
                    _ => Barrier::SUB_GROUP,
                };
                self.out.statement(Statement::ControlBarrier(barrier));
                Vec::new()
            }
            op if matches!(op.effect(), Effect::Reads | Effect::Writes) => Vec::from_iter(self.access(inst)),
            _ => vec![self.value(inst)],
        }
    }

    fn value(&mut self, inst: &Inst) -> Expr {
        let (from, result) = (inst.operands.first().map(|&first| self.scalar(first)), self.scalar(inst.results[0]));
        match (inst.op, from, self.read(&inst.operands).as_slice()) {
            (Op::Const(constant), ..) => self.out.constant(constant),
            (Op::Scalar(op), Some(from), operands) => self.out.scalar(op, from, operands),
            (Op::Select, _, &[condition, accept, reject]) => {
                self.out.compute(Expression::Select { condition, accept, reject })
            }
            (Op::Cast, Some(from), &[value]) => self.out.cast(value, from, result),
            (Op::Bitcast, Some(from), &[value]) => self.out.bitcast(value, from, result),
            (Op::Local | Op::Shared, ..) => self.allocate(inst),
            (Op::Grid(query), ..) => self.query(query),
            (Op::Vote(_), _, &[condition, _]) => self.vote(condition),
            (Op::ShuffleXor | Op::Shuffle(_), _, &[argument, index, ..]) => {
                let mode = if inst.op == Op::ShuffleXor { GatherMode::ShuffleXor } else { GatherMode::Shuffle };
                let mode = mode(self.out.cast(index, Scalar::I32, Scalar::U32));
                let ty = self.out.number_type(result);
                let result = self.out.declare(Expression::SubgroupOperationResult { ty });
                self.out.statement(Statement::SubgroupGather { mode, argument, result });
                result
            }
            (op, ..) => unreachable!("a shader has no `{}`", op.name()),
        }
    }

    fn vote(&mut self, condition: Expr) -> Expr {
        let result = self.out.declare(Expression::SubgroupBallotResult);
        self.out.statement(Statement::SubgroupBallot { result, predicate: Some(condition) });
        let [low, high] = [0, 1].map(|word| {
            let word = self.out.member(result, word);
            self.out.cast(word, Scalar::U32, Scalar::U64)
        });
        let high = self.out.scalar_with(ScalarOp::Shl, Scalar::U64, high, 32);
        self.out.scalar(ScalarOp::Or, Scalar::U64, &[low, high])
    }

    fn query(&mut self, query: Query) -> Expr {
        let builtin = match query {
            Query::Threads => return self.out.number(Scalar::I32, self.threads.into()),
            Query::Thread => BuiltIn::LocalInvocationIndex,
            Query::Block => BuiltIn::WorkGroupId,
            Query::Blocks => BuiltIn::NumWorkGroups,
            Query::Lane => BuiltIn::SubgroupInvocationId,
            Query::Lanes => BuiltIn::SubgroupSize,
            Query::Subgroup => BuiltIn::SubgroupId,
        };
        let answer = self.out.builtin(builtin);
        self.out.cast(answer, Scalar::U32, Scalar::I32)
    }
}
