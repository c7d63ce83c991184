//! Walks a task, and gives each of its values an id.

use cranelift_entity::SecondaryMap;
use qdc_bundle::Feature;
use rspirv::spirv::{self, BuiltIn, MemorySemantics, Scope, Word};

use super::writer::{Writer, ids};
use crate::analysis::Definitions;
use crate::ir::{self, Effect, Function, Inst, Op, Query, Region, Scalar, Value};

pub struct Lowering<'a> {
    pub out: Writer,
    pub task: &'a Function,
    pub definitions: Definitions<'a>,
    /// A pointer has none: see [`Self::access`].
    pub ids: SecondaryMap<Value, Word>,
    threads: u32,
}

impl<'a> Lowering<'a> {
    pub fn task(task: &'a Function, threads: u32) -> Writer {
        let definitions = Definitions::of(task);
        let mut lowering = Self { out: Writer::new(), task, definitions, ids: SecondaryMap::new(), threads };
        let slots = lowering.out.arguments(task.body.params.len());
        lowering.region(&task.body, &slots);
        lowering.out
    }

    pub fn scalar(&self, value: Value) -> Scalar {
        self.task.types[value].scalar()
    }

    pub fn read(&self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.ids[value]).collect()
    }

    fn bind(&mut self, values: &[Value], ids: &[Word]) {
        values.iter().zip(ids).for_each(|(&value, &id)| self.ids[value] = id);
    }

    /// Emits `region` where the writer is, and returns what it yields.
    pub fn region(&mut self, region: &Region, params: &[Word]) -> Vec<Word> {
        self.bind(&region.params, params);
        for inst in &region.insts {
            let results = self.inst(inst);
            self.bind(&inst.results, &results);
        }
        self.read(&region.yields)
    }

    fn inst(&mut self, inst: &Inst) -> Vec<Word> {
        let operands = self.read(&inst.operands);
        match inst.op {
            Op::If => self.if_else(inst, operands[0]),
            Op::For => self.for_loop(inst, &operands),
            Op::Loop => self.do_while(inst, &operands),
            Op::Address | Op::Element => Vec::new(),
            Op::Cooperate(block) => {
                block.subgroup.inspect(|_| self.out.require(Feature::SubgroupShuffle));
                Vec::new()
            }
            Op::Barrier => self.synchronize(spirv::Op::ControlBarrier, &[Scope::Workgroup; 2]),
            Op::SyncLanes(_) => self.synchronize(spirv::Op::ControlBarrier, &[Scope::Subgroup; 2]),
            Op::Fence(ir::Scope::Block) => self.synchronize(spirv::Op::MemoryBarrier, &[Scope::Workgroup]),
            Op::Fence(ir::Scope::Grid) => self.synchronize(spirv::Op::MemoryBarrier, &[Scope::Device]),
            op if matches!(op.effect(), Effect::Reads | Effect::Writes) => Vec::from_iter(self.access(inst)),
            _ => vec![self.value(inst, &operands)],
        }
    }

    /// A barrier for arrays and shared memory alike.
    fn synchronize(&mut self, op: spirv::Op, scopes: &[Scope]) -> Vec<Word> {
        let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY;
        let words =
            scopes.iter().map(|&scope| scope as u32).chain([(MemorySemantics::ACQUIRE_RELEASE | memory).bits()]);
        let operands: Vec<_> = words.map(|word| self.out.word(word)).collect();
        self.out.effect(op, ids(&operands));
        Vec::new()
    }

    fn value(&mut self, inst: &Inst, operands: &[Word]) -> Word {
        let (from, result) = (inst.operands.first().map(|&first| self.scalar(first)), self.scalar(inst.results[0]));
        match (inst.op, from) {
            (Op::Const(constant), _) => self.out.constant(constant),
            (Op::Scalar(op), Some(from)) => self.out.scalar(op, from, operands),
            (Op::Select, _) => self.out.value(spirv::Op::Select, result, operands),
            (Op::Cast, Some(from)) => self.out.cast(operands[0], from, result),
            (Op::Bitcast, Some(from)) if from.is_float() == result.is_float() => operands[0],
            (Op::Bitcast, _) => self.out.value(spirv::Op::Bitcast, result, operands),
            (Op::Local | Op::Shared, _) => self.allocate(inst),
            (Op::Grid(query), _) => self.query(query),
            (Op::Vote(_), _) => self.out.ballot(operands[0]),
            (Op::ShuffleXor | Op::Shuffle(_), _) => {
                let by_index = inst.op != Op::ShuffleXor;
                let op =
                    if by_index { spirv::Op::GroupNonUniformShuffle } else { spirv::Op::GroupNonUniformShuffleXor };
                self.out.require(Feature::SubgroupShuffle);
                let subgroup = self.out.word(Scope::Subgroup as u32);
                self.out.value(op, result, &[subgroup, operands[0], operands[1]])
            }
            (op, _) => unreachable!("a shader has no `{}`", op.name()),
        }
    }

    fn query(&mut self, query: Query) -> Word {
        if matches!(query, Query::Lane | Query::Lanes | Query::Subgroup) {
            self.out.require(Feature::SubgroupShuffle);
        }
        let builtin = match query {
            Query::Threads => return self.out.word(self.threads),
            Query::Thread => BuiltIn::LocalInvocationIndex,
            Query::Block => BuiltIn::WorkgroupId,
            Query::Blocks => BuiltIn::NumWorkgroups,
            Query::Lane => BuiltIn::SubgroupLocalInvocationId,
            Query::Lanes => BuiltIn::SubgroupSize,
            Query::Subgroup => BuiltIn::SubgroupId,
        };
        self.out.builtin(builtin)
    }
}
