//! Finds the collective ops that some of the threads they need may not reach, and why.
//!
//! Invariant: it errs towards silence. A value that has been through a shuffle or a vote may be the same in all
//! threads by construction, as the result of a reduction is, so nothing is said of what depends on one.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Definitions, Shape, Uniformity};
use crate::ir::{Block, Const, Effect, Function, Inst, Op, Position, Region, Type, Value, Values};

/// Either half of a wider subgroup may shuffle and vote by itself, as code that is written for CUDA does.
const WARP: u32 = 32;

pub struct Divergence<'a> {
    pub collective: &'a Inst,
    /// The comparison on which threads differ, or else the branch or the loop where they part.
    pub test: &'a Inst,
    pub cause: Cause<'a>,
}

#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// These two threads of every block take different paths.
    Threads(usize, usize),
    /// The path depends on this access, at which each thread finds a value of its own.
    Data(&'a Inst),
    /// The path depends on which thread it is, in a way that may yet come out alike.
    Index,
}

/// The first under each branch or loop where threads may part, in a cooperative loop whose indices have been derived
/// from its threads' positions.
pub fn divergences<'a>(function: &'a Function, parallel: &'a Inst) -> Vec<Divergence<'a>> {
    let Some((block, position)) = parallel.cooperation() else { return Vec::new() };
    let (body, mut widths, mut found) = (&parallel.regions[0], Vec::new(), Vec::new());
    body.walk(&mut |inst| widths.extend(width(inst.op, block)));
    let (definitions, tables) = (Definitions::of(function), tables(function, block, position));
    let sources = sources(body);
    for width in widths.into_iter().unique() {
        let shapes = Uniformity::aligned(function, body, position.thread, width);
        let search =
            Search { function, definitions: &definitions, tables: &tables, sources: &sources, shapes, block, width };
        search.region(body, &vec![true; block.threads.into()], &mut found);
    }
    found
}

/// The aligned threads that must reach `op` together, as a power of two.
fn width(op: Op, block: Block) -> Option<u32> {
    match op {
        Op::Barrier => Some(u32::from(block.threads).next_power_of_two()),
        Op::Shuffle(width) | Op::Vote(width) => Some(u32::from(width).min(WARP)),
        _ => op.group().map(u32::from),
    }
}

/// What a value is in each thread of a block, for those that depend on nothing else.
type Tables = SecondaryMap<Value, Option<Rc<[Const]>>>;

fn tables(function: &Function, block: Block, position: Position) -> Tables {
    let (mut tables, threads) = (Tables::new(), 0..usize::from(block.threads));
    tables[position.thread] = Some(threads.clone().map(|thread| Const::index(thread as i32)).collect());
    function.body.walk(&mut |inst| {
        let operands: Option<Vec<_>> = inst.operands.iter().map(|&operand| tables[operand].clone()).collect();
        if let (Some(operands), &[result]) = (operands, inst.results.as_slice()) {
            let evaluate = |thread: usize| {
                inst.op.evaluate(
                    &operands.iter().map(|table| table[thread]).collect_vec(),
                    function.types[result].scalar(),
                )
            };
            tables[result] = threads.clone().map(evaluate).collect();
        }
    });
    tables
}

/// The values that each is computed from, or chosen by.
fn sources(body: &Region) -> SecondaryMap<Value, Values> {
    let mut sources = SecondaryMap::<Value, Values>::new();
    body.walk(&mut |inst| {
        if inst.op.effect() != Effect::Nested {
            return inst.results.iter().for_each(|&result| sources[result] = inst.operands.clone());
        }
        for region in &inst.regions {
            for from in [&region.yields[..], inst.deciders_and_initial().1] {
                for to in [&inst.results, &region.params] {
                    from.iter().rev().zip(to.iter().rev()).for_each(|(&from, &to)| sources[to].push(from));
                }
            }
            inst.results.iter().for_each(|&result| sources[result].extend_from_slice(inst.deciders()));
        }
        if inst.op == Op::For {
            sources[inst.regions[0].params[0]].push(inst.operands[0]);
        }
    });
    sources
}

/// For the collective ops of one width.
struct Search<'a, 's> {
    function: &'a Function,
    definitions: &'s Definitions<'a>,
    tables: &'s Tables,
    sources: &'s SecondaryMap<Value, Values>,
    shapes: Uniformity,
    block: Block,
    width: u32,
}

impl<'a> Search<'a, '_> {
    /// `may_enter` says which threads can reach `region`.
    fn region(&self, region: &'a Region, may_enter: &[bool], found: &mut Vec<Divergence<'a>>) {
        for control in region.insts.iter().filter(|inst| !inst.regions.is_empty()) {
            let mut collective = None;
            control.walk(&mut |it| {
                collective = collective.or((width(it.op, self.block) == Some(self.width)).then_some(it))
            });
            let Some(collective) = collective else { continue };
            let divergence =
                self.explain(control, may_enter).map(|(test, cause)| Divergence { collective, test, cause });
            let is_settled = divergence.as_ref().is_some_and(|it| !matches!(it.cause, Cause::Index));
            found.extend(divergence);
            if is_settled {
                continue;
            }
            let condition = (control.op == Op::If).then(|| self.tables[control.operands[0]].as_ref()).flatten();
            for (arm, inner) in control.regions.iter().enumerate() {
                let takes = |thread: usize| condition.is_none_or(|table| table[thread].is_true() == (arm == 0));
                let may_enter = may_enter.iter().enumerate().map(|(thread, &may)| may && takes(thread)).collect_vec();
                self.region(inner, &may_enter, found);
            }
        }
    }

    fn explain(&self, control: &'a Inst, may_enter: &[bool]) -> Option<(&'a Inst, Cause<'a>)> {
        let ancestors = self.varying_ancestors(control.deciders());
        if ancestors.is_empty() || ancestors.iter().any(|inst| inst.op.is_collective()) {
            return None;
        }
        let is_test = |inst: &&Inst| matches!(inst.op, Op::Scalar(_) | Op::Cast) && self.ty(inst) == Type::BOOL;
        let test = ancestors.iter().copied().find(is_test).unwrap_or(control);
        if let Some(tables) = control.deciders().iter().map(|&it| self.tables[it].as_ref()).collect::<Option<Vec<_>>>()
        {
            let path = |thread: usize| match tables[..] {
                [start, end] => (end[thread].as_int() - start[thread].as_int()).max(0),
                _ => tables[0][thread].as_int(),
            };
            return self.pair_that_differs(may_enter, path).map(|(one, other)| (test, Cause::Threads(one, other)));
        }
        if let Some(access) = ancestors.iter().find(|inst| self.finds_its_own(inst, may_enter)) {
            return Some((test, Cause::Data(access)));
        }
        ancestors.iter().any(|inst| matches!(inst.op, Op::Cooperate(_))).then_some((test, Cause::Index))
    }

    fn ty(&self, inst: &Inst) -> Type {
        self.function.types[inst.results[0]]
    }

    /// The instructions that `values` come from by way of values that are not uniform, nearest first.
    fn varying_ancestors(&self, values: &[Value]) -> Vec<&'a Inst> {
        let mut seen = FxHashSet::default();
        let mut is_new = |&value: &Value| !self.shapes.is_uniform(value) && seen.insert(value);
        let mut queue = values.iter().copied().filter(&mut is_new).collect_vec();
        for position in 0.. {
            let Some(&value) = queue.get(position) else { break };
            queue.extend(self.sources[value].iter().copied().filter(&mut is_new));
        }
        queue.into_iter().filter_map(|value| self.definitions.inst(value)).collect()
    }

    fn pair_that_differs(&self, may_enter: &[bool], of: impl Fn(usize) -> i128) -> Option<(usize, usize)> {
        let threads = may_enter.iter().positions(|&may| may).collect_vec();
        let mut groups = threads.chunk_by(|a, b| a / self.width as usize == b / self.width as usize);
        groups.find_map(|group| Some((group[0], *group.iter().find(|&&other| of(other) != of(group[0]))?)))
    }

    /// Whether it is a load at an index that certainly differs between threads, or an atomic that changes memory.
    fn finds_its_own(&self, inst: &Inst, may_enter: &[bool]) -> bool {
        let differs = |&index: &Value| match &self.tables[index] {
            Some(table) => self.pair_that_differs(may_enter, |thread| table[thread].as_int()).is_some(),
            None => matches!(self.shapes.shape(index), Shape::Strided(_)),
        };
        match inst.op {
            Op::Load => self.sources[inst.operands[0]].iter().any(differs),
            op => matches!(op, Op::Exchange | Op::CompareExchange),
        }
    }
}
