//! Runs the threads of a block.
//!
//! One thread after another runs as far as the next collective op, which they then do together. So a missing barrier
//! shows here, though on hardware lanes that run in lockstep may hide it.
//!
//! Invariant: it is a fault if a thread that a collective op needs has taken another path.

use std::mem::swap;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{Data, Datum, Fault, Frame, Races, tile};
use crate::ir::{Block, Const, Inst, Op, Query, Region, Scalar, Type, Value};

/// The threads of one block that exist.
struct Team {
    block: Block,
    /// Its position in the loop.
    index: usize,
    values: Vec<SecondaryMap<Value, Datum>>,
}

/// Some threads of a team, in order, each with the values that it takes into a region or out of it.
type Flow = Vec<(usize, Data)>;

fn index(index: usize) -> Datum {
    Datum::Number(Const::index(index as i32))
}

impl Frame<'_, '_> {
    /// `iterations` has the arguments of `body` for each.
    pub(super) fn blocks(
        &mut self,
        block: Block,
        body: &Region,
        iterations: impl Iterator<Item = Data>,
    ) -> Result<(), Fault> {
        for (index, threads) in iterations.chunks(block.threads.into()).into_iter().enumerate() {
            let threads: Flow = threads.enumerate().collect();
            let mut team = Team { block, index, values: vec![self.values.clone(); threads.len()] };
            self.tell(|races| races.start_block(index * usize::from(block.threads)));
            self.together(&mut team, body, threads)?;
        }
        Ok(())
    }

    /// In a grid of one block, which has one thread unless the task cooperates.
    pub(super) fn query(&self, query: Query) -> usize {
        let block = self.function.grid_block().unwrap_or(Block { threads: 1, subgroup: None });
        let lanes = usize::from(block.subgroup.unwrap_or(1));
        match query {
            Query::Thread => self.thread,
            Query::Threads => block.threads.into(),
            Query::Block => 0,
            Query::Blocks => 1,
            Query::Lane => self.thread % lanes,
            Query::Lanes => lanes,
            Query::Subgroup => self.thread / lanes,
        }
    }

    fn as_thread<T>(&mut self, team: &mut Team, thread: usize, run: impl FnOnce(&mut Self) -> T) -> T {
        self.thread = thread;
        self.tell(|races| races.iteration = team.index * usize::from(team.block.threads) + thread);
        swap(&mut self.values, &mut team.values[thread]);
        let result = run(self);
        swap(&mut self.values, &mut team.values[thread]);
        result
    }

    fn read_all(&mut self, team: &mut Team, threads: &[usize], values: &[Value]) -> Flow {
        threads.iter().map(|&thread| (thread, self.as_thread(team, thread, |this| this.read(values)))).collect()
    }

    fn bind_all(&mut self, team: &mut Team, values: &[Value], flow: Flow) {
        flow.into_iter().for_each(|(thread, data)| self.as_thread(team, thread, |this| this.bind(values, data)));
    }

    fn together(&mut self, team: &mut Team, region: &Region, arguments: Flow) -> Result<Flow, Fault> {
        let (outer_arrays, threads) = (self.arrays.len(), arguments.iter().map(|&(thread, _)| thread).collect_vec());
        if threads.is_empty() {
            return Ok(arguments);
        }
        self.bind_all(team, &region.params, arguments);
        let is_joint = |inst: &Inst| inst.holds(|op| op.is_collective() || matches!(op, Op::Cooperate(_) | Op::Shared));
        for (is_joint, insts) in &region.insts.iter().chunk_by(|inst| is_joint(inst)) {
            let insts = insts.collect_vec();
            if !is_joint {
                let run = |this: &mut Self| insts.iter().try_for_each(|inst| this.step(inst));
                threads.iter().try_for_each(|&thread| self.as_thread(team, thread, run))?;
                continue;
            }
            for inst in insts {
                let operands = self.read_all(team, &threads, &inst.operands);
                let results = self.joint(team, inst, operands)?;
                self.bind_all(team, &inst.results, results);
            }
        }
        self.arrays.truncate(outer_arrays);
        Ok(self.read_all(team, &threads, &region.yields))
    }

    fn joint(&mut self, team: &mut Team, inst: &Inst, operands: Flow) -> Result<Flow, Fault> {
        match inst.op {
            Op::Cooperate(_) => Ok(operands.into_iter().map(|(thread, _)| (thread, team.position(thread))).collect()),
            Op::Shared => {
                let buffer = Data::from_elem(self.value(inst, &[]), 1);
                self.tell(|races| races.share(buffer[0].buffer()));
                Ok(operands.into_iter().map(|(thread, _)| (thread, buffer.clone())).collect())
            }
            Op::If => {
                let (then, otherwise): (Flow, Flow) = operands.into_iter().partition(|it| it.1[0].number().is_true());
                let then = self.together(team, &inst.regions[0], then)?;
                Ok([then, self.together(team, &inst.regions[1], otherwise)?].concat())
            }
            Op::For => self.count_together(team, &inst.regions[0], operands),
            Op::Loop => {
                let (mut looping, mut results) = (operands, Flow::new());
                while !looping.is_empty() {
                    for (thread, mut next) in self.together(team, &inst.regions[0], std::mem::take(&mut looping))? {
                        if next.remove(0).number().is_true() { &mut looping } else { &mut results }
                            .push((thread, next));
                    }
                }
                Ok(results)
            }
            _ => {
                let width = match inst.results.first().map(|&result| self.function.types[result]) {
                    Some(Type::Tile { size, .. }) => Some(size),
                    _ => inst.op.group(),
                };
                self.tell(Races::meet);
                team.collective(inst, width.map_or(team.block.threads.into(), usize::from), &operands)
            }
        }
    }

    /// The state of each thread is its counter, its end, and what it carries.
    fn count_together(&mut self, team: &mut Team, body: &Region, mut states: Flow) -> Result<Flow, Fault> {
        let mut results = Flow::new();
        while !states.is_empty() {
            let ended = states.extract_if(.., |(_, state)| state[0].int() >= state[1].int());
            results.extend(ended.map(|(thread, state)| (thread, state[2..].iter().cloned().collect())));
            let mut arguments = states.clone();
            arguments.iter_mut().for_each(|(_, state)| drop(state.remove(1)));
            for ((_, state), (_, next)) in states.iter_mut().zip(self.together(team, body, arguments)?) {
                state[0] = Datum::Number(Const::int(state[0].number().scalar(), state[0].int() + 1));
                state[2..].clone_from_slice(&next);
            }
        }
        Ok(results)
    }
}

impl Team {
    /// How many threads exist in the aligned group of `width` that `thread` is in.
    fn present(&self, thread: usize, width: usize) -> usize {
        width.min(self.values.len() - thread / width * width)
    }

    fn position(&self, thread: usize) -> Data {
        let lanes = self.present(thread, self.block.subgroup.map_or(self.block.threads.into(), usize::from));
        let block = Datum::Number(Const::int(Scalar::I64, self.index as i128));
        [block, index(thread), index(self.values.len()), index(lanes)].into()
    }

    /// Each aligned `width` threads do it among themselves.
    fn collective(&self, inst: &Inst, width: usize, operands: &[(usize, Data)]) -> Result<Flow, Fault> {
        let mut results = Flow::new();
        for group in operands.chunk_by(|a, b| a.0 / width == b.0 / width) {
            let first = group[0].0 / width * width;
            let mut members = first..first + self.present(first, width);
            if let (Some(_), Some(size), Some(lanes)) = (inst.op.group(), self.block.subgroup, group[0].1.last()) {
                // On a grid, the threads past the end of the loop are there, and the op is told how many lanes count.
                members.end = members.end.min(first - first % usize::from(size) + lanes.int() as usize);
            }
            if let Some(missing) = members.find(|&member| group.get(member - first).is_none_or(|it| it.0 != member)) {
                let (waiting, block) = (group[0].0, self.index);
                let message = format!("in block {block}, thread {waiting} waits here for thread {missing} in vain");
                return Err(Fault::Divergence { message, loc: inst.loc });
            }
            if let Op::Tile(op) = inst.op {
                let rows = tile::evaluate(op, width, &group.iter().map(|(_, own)| own).collect_vec()).collect_vec();
                results.extend(group.iter().zip(rows).map(|((thread, _), row)| (*thread, Data::from_elem(row, 1))));
                continue;
            }
            let result = |own: &Data| match inst.op {
                Op::Shuffle(_) => {
                    let source = group.get(own[1].int().rem_euclid(width as i128) as usize);
                    Some(source.map_or(own, |(_, theirs)| theirs)[0].clone())
                }
                Op::Vote(_) => {
                    let lanes = usize::from(self.block.subgroup?);
                    let bits = group.iter().map(|(thread, vote)| vote[0].int() << (thread % lanes));
                    Some(Datum::Number(Const::int(Scalar::U64, bits.sum())))
                }
                _ => None,
            };
            results.extend(group.iter().map(|(thread, own)| (*thread, result(own).into_iter().collect())));
        }
        Ok(results)
    }
}
