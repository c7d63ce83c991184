//! What a task touches, and how that depends on its iteration.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::arrays::Arrays;
use crate::analysis::{Definitions, Place, Root, Roots, Subscript};
use crate::ir::{Effect, FieldId, Function, Inst, Loc, Op, ScalarOp, Value};
use crate::passes::{Context, FloatMode};

pub struct Summary {
    /// By the task's own roots, less its locals. Each list is in the order of the program, with no repeats.
    pub touches: BTreeMap<Root, Vec<Touch>>,
    /// How many instructions it has.
    pub size: usize,
    /// Whether it writes to the log, which the host reads before it goes on.
    pub reports: bool,
    /// Whether its iterations work together, or order their accesses.
    pub synchronizes: bool,
}

#[derive(Clone)]
pub struct Touch {
    pub kind: Kind,
    /// One for each axis of the array.
    pub indices: SmallVec<[Index; 4]>,
    pub loc: Option<Loc>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    /// A store of a whole element, which every iteration makes.
    Overwrite,
    /// An atomic whose old value is not used, and which commutes with others of its op.
    Update(ScalarOp),
    Write,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Index {
    /// The loop's index on one axis, plus a constant.
    Own {
        axis: usize,
        offset: i32,
    },
    Constant(i32),
    Other,
}

impl Summary {
    pub fn of(task: &Function, cx: &Context) -> Self {
        let (definitions, roots) = (Definitions::of(task), Roots::of(task));
        let body = task.parallel_loop().map(|parallel| &parallel.regions[0]);
        let index = |&Subscript { base, offset }: &Subscript| match base {
            None => Index::Constant(offset),
            Some(base) => {
                let axis = body.and_then(|body| body.params.iter().position(|&index| index == base));
                axis.map_or(Index::Other, |axis| Index::Own { axis, offset })
            }
        };
        let touch = |inst: &Inst| {
            let Place { buffer, mut subscripts } =
                Place::of(&definitions, inst.operands[0], 0).expect("it is an element");
            let (component, ty) = (subscripts.pop(), task.types[buffer].as_buffer().expect("it is a buffer"));
            let is_whole = component.is_some_and(|it| it.base.is_none()) && inst.operands.len() > ty.width as usize;
            let is_certain = || body.is_some_and(|body| body.insts.iter().any(|own| std::ptr::eq(own, inst)));
            let commutes = |op: ScalarOp| cx.floats == FloatMode::Fast || !op.rounds(ty.scalar);
            let kind = match inst.op {
                Op::Load => Kind::Read,
                Op::Store if is_whole && is_certain() => Kind::Overwrite,
                Op::Atomic(op) | Op::Accumulate(op) if commutes(op) && !roots.observes(inst) => Kind::Update(op),
                _ => Kind::Write,
            };
            Touch { kind, indices: subscripts.iter().map(index).collect(), loc: inst.loc }
        };

        let mut summary = Self { touches: BTreeMap::new(), size: 0, reports: false, synchronizes: false };
        task.body.walk(&mut |inst| summary.size += 1 - usize::from(matches!(inst.op, Op::Const(_))));
        task.body.walk(&mut |inst| match inst.op.effect() {
            Effect::Reads | Effect::Writes => {
                let root = roots.accessed(inst);
                summary.reports |= cx.boundary.log.field.is_some_and(|log| root == Root::Field(FieldId::from_u32(log)));
                if matches!(root, Root::Param(_) | Root::Field(_)) {
                    let touches = summary.touches.entry(root).or_default();
                    // Nothing looks at how a task that is too long touches its arrays.
                    if summary.size <= super::MAX_SIZE {
                        let new = touch(inst);
                        let is_repeat = touches.iter().any(|it| (it.kind, &it.indices) == (new.kind, &new.indices));
                        touches.extend((!is_repeat).then_some(new));
                    }
                }
            }
            Effect::Opaque => summary.synchronizes = true,
            _ => {}
        });
        summary
    }
}

#[derive(Clone)]
pub struct Launch<'a> {
    pub inst: &'a Inst,
    pub task: &'a Function,
    pub summary: &'a Summary,
    /// By the host's roots. An array that is passed twice is there twice.
    pub touches: Vec<(Root, &'a [Touch])>,
}

impl<'a> Launch<'a> {
    pub fn new(inst: &'a Inst, task: &'a Function, summary: &'a Summary, arrays: &Arrays) -> Self {
        let mut launch = Self { inst, task, summary, touches: Vec::new() };
        let outside = |root| match root {
            Root::Param(param) => arrays.root(launch.argument(param).expect("a task has no views")),
            field => field,
        };
        launch.touches = summary.touches.iter().map(|(&root, touches)| (outside(root), &touches[..])).collect();
        launch
    }

    pub fn parallel(&self) -> Option<&'a Inst> {
        self.task.parallel_loop()
    }

    /// What the host passes for `value`, if that is a parameter.
    pub fn argument(&self, value: Value) -> Option<Value> {
        self.task.body.params.iter().position(|&param| param == value).map(|position| self.inst.operands[position])
    }

    pub fn touches_of(&self, root: Root) -> impl Iterator<Item = &'a Touch> {
        self.touches.iter().filter(move |(own, _)| *own == root).flat_map(|(_, touches)| *touches)
    }
}

impl Touch {
    /// Whether each of a loop's `axes` picks the same index of the array here as in `other`. They can then meet at an
    /// element only in one iteration.
    pub fn keeps_step_with(&self, other: &Self, axes: usize) -> bool {
        let pairs = || self.indices.iter().zip(&other.indices);
        (0..axes).all(|each| pairs().any(|(a, b)| a == b && matches!(*a, Index::Own { axis, .. } if axis == each)))
    }

    pub fn misses(&self, other: &Self) -> bool {
        let mut pairs = self.indices.iter().zip(&other.indices);
        pairs.any(|pair| matches!(pair, (Index::Constant(a), Index::Constant(b)) if a != b))
    }
}
