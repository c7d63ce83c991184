//! A sequence of launches that has been seen, and the graph that replays it with any arguments.
//!
//! Invariant: a graph is only a faster way to queue the same launches. If a driver will not make or change one, they
//! are queued one by one.

use std::ops::Range;

use qdc_bundle::abi::Slot;

use super::batch::{Kind, Shape};
use super::{Action, Allocation, Command, GRID_SLOTS, Graph, Program};
use crate::Error;
use crate::value::as_bytes;

pub(super) struct Recording {
    nodes: Vec<Node>,
    /// The slots of each node, after its grid.
    slots: Vec<Slot>,
    /// A copy of those on the device, if any block is passed by its address.
    table: Option<Allocation>,
    is_table_stale: bool,
    replay: Replay,
}

struct Node {
    shape: Shape,
    slots: Range<usize>,
    /// Where the block is in the table, if it is passed by address.
    address: Option<[Slot; 1]>,
    has_changed: bool,
}

enum Replay {
    /// Many sequences are never seen again, and a graph takes long to make.
    NotYet,
    Next,
    Graph(Box<dyn Graph>),
    Never,
}

impl Recording {
    /// `lengths` has the number of slots of each of `shapes`.
    pub(super) fn new(
        program: &Program,
        shapes: &[Shape],
        lengths: impl Iterator<Item = usize>,
    ) -> Result<Self, Error> {
        let (inline_slots, mut size) = (program.gpu().device.limits().inline_slots, 0);
        let node = |(&shape, length): (&Shape, usize)| {
            size += GRID_SLOTS + length;
            Node { shape, slots: size - length..size, address: None, has_changed: false }
        };
        let mut nodes: Vec<_> = shapes.iter().zip(lengths).map(node).collect();
        let is_passed = |it: &Node| matches!(it.shape.kind, Kind::Launch { .. }) && Some(it.slots.len()) > inline_slots;
        let table = nodes.iter().any(is_passed).then(|| program.allocate(size * size_of::<Slot>())).transpose()?;
        for node in nodes.iter_mut().filter(|node| is_passed(node)) {
            node.address =
                table.as_ref().map(|table| [table.address() + (node.slots.start * size_of::<Slot>()) as u64]);
        }
        let replay = match shapes {
            _ if !program.uses_graphs => Replay::Never,
            [_] => Replay::Never,
            _ if shapes.iter().any(|shape| shape.kind == Kind::Do) => Replay::Next,
            _ => Replay::NotYet,
        };
        Ok(Self { nodes, slots: vec![0; size], table, is_table_stale: true, replay })
    }

    /// Queues the launches, with `blocks` as their slots.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](super::Kernel::launch), for each of them.
    pub(super) unsafe fn play<'a>(
        &mut self,
        program: &Program,
        blocks: impl Iterator<Item = &'a [Slot]>,
    ) -> Result<(), Error> {
        self.take(program, blocks)?;
        let replay = match std::mem::replace(&mut self.replay, Replay::Never) {
            Replay::NotYet => Replay::Next,
            Replay::Next => self.record(program),
            Replay::Graph(graph) => self.update(program, graph),
            Replay::Never => Replay::Never,
        };
        self.nodes.iter_mut().for_each(|node| node.has_changed = false);
        self.replay = replay;
        match &self.replay {
            // SAFETY: by this function's contract.
            Replay::Graph(graph) => unsafe { graph.launch() },
            // SAFETY: by this function's contract.
            _ => unsafe { self.launch_each(program) },
        }
    }

    fn take<'a>(&mut self, program: &Program, blocks: impl Iterator<Item = &'a [Slot]>) -> Result<(), Error> {
        let enough = program.gpu().device.limits().blocks;
        for (node, block) in self.nodes.iter_mut().zip(blocks) {
            let (grid, own) = self.slots[node.slots.start - GRID_SLOTS..node.slots.end].split_at_mut(GRID_SLOTS);
            if own != block || grid[0] == 0 {
                let blocks = if let Kind::Launch { task } = node.shape.kind {
                    program.task(task).blocks(block, enough)
                } else {
                    1
                };
                grid.copy_from_slice(&[1 << 32 | Slot::from(blocks), 1]);
                own.copy_from_slice(block);
                node.has_changed = true;
                self.is_table_stale |= node.address.is_some();
            }
        }
        if let Some(table) = self.table.as_ref().filter(|_| self.is_table_stale) {
            table.write(0, as_bytes(&self.slots))?;
        }
        self.is_table_stale = false;
        Ok(())
    }

    fn action<'a>(&'a self, program: &'a Program, node: &'a Node) -> Action<'a> {
        let own = &self.slots[node.slots.clone()];
        match node.shape.kind {
            Kind::Launch { task } => Action::Launch {
                kernel: program.kernel(task),
                blocks: self.slots[node.slots.start - GRID_SLOTS] as u32,
                threads: program.task(task).kind.block_threads(),
                slots: node.address.as_ref().map_or(own, |address| address),
            },
            Kind::Do => Action::Do,
            Kind::While => Action::While(own[0]),
        }
    }

    fn record(&self, program: &Program) -> Replay {
        let command = |node| Command { action: self.action(program, node), waits: node.shape.waits };
        let commands: Vec<_> = self.nodes.iter().map(command).collect();
        program.gpu().device.clone().record(&commands).and_then(Result::ok).map_or(Replay::Never, Replay::Graph)
    }

    fn update(&self, program: &Program, mut graph: Box<dyn Graph>) -> Replay {
        let mut changed = self.nodes.iter().enumerate().filter(|(_, node)| node.has_changed);
        if changed.try_for_each(|(position, node)| graph.update(position, self.action(program, node))).is_ok() {
            return Replay::Graph(graph);
        }
        // It may still be running. A device that has failed goes on saying so.
        let _ = program.gpu().device.sync();
        Replay::Never
    }

    /// # Safety
    ///
    /// As for [`Self::play`].
    unsafe fn launch_each(&self, program: &Program) -> Result<(), Error> {
        let (mut starts, mut next) = (Vec::new(), 0);
        while let Some(node) = self.nodes.get(next) {
            next += 1;
            match self.action(program, node) {
                // SAFETY: by this function's contract. By the ABI, a task with so many slots expects their address.
                Action::Launch { kernel, blocks, threads, slots } => unsafe { kernel.launch(blocks, threads, slots)? },
                Action::Do => starts.push(next - 1),
                Action::While(flag) => {
                    let mut again = [0];
                    program.gpu().device.download(flag, &mut again)?;
                    next = starts.pop().filter(|_| again != [0]).unwrap_or(next);
                }
            }
        }
        Ok(())
    }
}
