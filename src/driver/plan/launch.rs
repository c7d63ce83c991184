//! The steps that launch tasks, and what lets the loader overlap them or leave them to a device.

use itertools::Itertools;
use qdc_bundle::{Footprint, Operand, Span, Step, Sum};

use super::{Held, Planner};
use crate::analysis::{Input, Root, Roots, inputs};
use crate::ir::{BufferType, Effect, FuncId, Inst, Op, Value};
use crate::passes::private_scatters;

/// With more arrays than this, comparing a launch's with another's would cost more than waiting for it. One that has
/// scatters lists them all the same, as copies of those need to overlap nothing.
const MAX_FOOTPRINT: usize = 16;

impl Planner<'_> {
    pub(super) fn launch(&mut self, task: FuncId, operands: &[Value]) -> Vec<Operand> {
        let operand = |input| match input {
            Input::Number(arg) | Input::Address(arg) => self.values[&operands[arg]].slot,
            Input::Extent(arg, axis) => self.values[&operands[arg]].extents[usize::from(axis)],
            Input::Field(field) => Operand::Field { field: field.as_u32() },
        };
        let inputs = inputs(&self.whole.module.functions[task]);
        let args = inputs.iter().copied().map(operand).collect();
        let (footprint, drain) = (self.footprint(task, operands, &inputs), self.uses_log(task).then_some(Step::Drain));
        let task = self.whole.tasks.partition_point(|&id| id < task) as u32;
        self.plan.steps.extend([Step::Launch { task, args, footprint }].into_iter().chain(drain));
        Vec::new()
    }

    fn uses_log(&self, task: FuncId) -> bool {
        let mut is_log = |inst: &Inst| matches!(inst.op, Op::Field(it) if Some(it.as_u32()) == self.whole.log.field);
        self.whole.module.functions[task].body.any(&mut is_log)
    }

    fn footprint(&self, task: FuncId, operands: &[Value], inputs: &[Input]) -> Option<Footprint> {
        let scatters = private_scatters(self.whole.module, task, self.whole.floats);
        let task = &self.whole.module.functions[task];
        let (roots, mut accesses) = (Roots::of(task), Vec::new());
        task.body.walk(&mut |inst| {
            if let effect @ (Effect::Reads | Effect::Writes) = inst.op.effect() {
                accesses.push((effect == Effect::Reads, roots.accessed(inst)));
            }
        });
        let mut footprint = Footprint::default();
        for (is_only_read, root) in accesses.into_iter().sorted().unique_by(|&(_, root)| root) {
            let (span, address, scalar) = match root {
                Root::Field(field) => {
                    let ty = self.whole.module.fields[field].ty();
                    (span(self.field(field), ty), Input::Field(field), ty.scalar)
                }
                Root::Param(param) => {
                    let arg = task.body.params.iter().position(|&it| it == param)?;
                    (self.span(operands[arg]), Input::Address(arg), task.types[param].scalar())
                }
                _ => continue,
            };
            if let Some(updates) = scatters.get(&root) {
                let (span, slot) =
                    (footprint.written.len() as u32, inputs.iter().position(|&it| it == address)? as u32);
                footprint.summed.push(Sum { span, slot, scalar, updates: updates.ceil() as u32 });
            }
            if is_only_read { &mut footprint.read } else { &mut footprint.written }.push(span);
        }
        (footprint.read.len() + footprint.written.len() <= MAX_FOOTPRINT || !scatters.is_empty()).then_some(footprint)
    }

    fn span(&self, buffer: Value) -> Span {
        span(self.values[&buffer].clone(), self.function.types[buffer].as_buffer().expect("verified to be a buffer"))
    }

    /// Whether the buffers of each pair share no memory.
    pub(super) fn apart(&mut self, pairs: &[Value]) -> Operand {
        let buffers = pairs.iter().copied().unique().collect_vec();
        let position = |buffer| buffers.iter().position(|it| it == buffer).expect("each is there") as u32;
        let pairs = pairs.iter().map(position).tuples().map(|(a, b)| [a, b]).collect();
        let spans = buffers.iter().map(|&buffer| self.span(buffer)).collect();
        self.define(|to| Step::Apart { spans, pairs, to })
    }

    /// If a loop needs the host only to load a flag at its end: what comes ahead of that, and the pointer to the flag.
    pub(super) fn device_loop<'i>(&self, inst: &'i Inst) -> Option<(&'i [Inst], Value)> {
        let body = inst.regions.first().filter(|_| inst.op == Op::Loop && inst.results.is_empty())?;
        let (last, ahead) = body.insts.split_last()?;
        let is_flag = last.op == Op::Load && last.results == body.yields;
        (is_flag && ahead.iter().all(|inst| self.needs_no_host(inst))).then(|| (ahead, last.operands[0]))
    }

    /// In a loop that carries nothing and loads nothing, each branch goes the same way every time.
    fn needs_no_host(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Launch(task) => !self.uses_log(task),
            Op::If => inst.regions.iter().flat_map(|arm| &arm.insts).all(|inst| self.needs_no_host(inst)),
            op => op.is_pure() || self.device_loop(inst).is_some(),
        }
    }

    pub(super) fn leave_to_device(&mut self, body: &[Inst], flag: Value) -> Vec<Operand> {
        self.plan.steps.push(Step::Do);
        let target = self.plan.steps.len() as u32;
        self.insts(body);
        self.effect(Step::While { flag: self.values[&flag].slot, target })
    }
}

fn span(Held { slot, mut extents }: Held, ty: BufferType) -> Span {
    extents.push(Operand::Constant(u64::from(ty.width) * ty.scalar.bytes() as u64));
    Span { address: slot, factors: extents }
}
