//! The launches that a call has made since the host last needed the device, sorted into *waves* of independent ones.
//!
//! Invariant: a launch is in a later wave than every earlier one that it conflicts with. Either end of a loop has a wave
//! to itself.

use std::collections::VecDeque;
use std::ops::Range;

use qdc_bundle::abi::Slot;

use super::Address;
use crate::plan::Touched;

/// A launch is compared with this many before it, and waits for any older ones.
const WINDOW: usize = 16;
/// With this many, the device had better start.
const MAX_NODES: usize = 512;

/// All that a graph cannot change without being made again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub(super) kind: Kind,
    /// Whether it is the first of its wave.
    pub(super) waits: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Launch { task: usize },
    Do,
    While,
}

struct Node {
    kind: Kind,
    wave: u32,
    position: usize,
    /// Its argument block, or its flag.
    slots: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Batch {
    nodes: Vec<Node>,
    slots: Vec<Slot>,
    /// The latest launches, each with its wave.
    recent: VecDeque<(Touched, u32)>,
    /// The waves that a launch may still join. The last is yet to be made.
    open: Range<u32>,
    loops: usize,
    shapes: Vec<Shape>,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.nodes.len() >= MAX_NODES && self.loops == 0
    }

    pub(super) fn launch(&mut self, task: usize, block: &[Slot], touched: Touched) {
        let mut wave = self.open.start;
        for (earlier, own) in self.recent.iter().rev() {
            if *own >= wave && earlier.conflicts_with(&touched) {
                wave = own + 1;
            }
        }
        self.push(Kind::Launch { task }, wave, block);
        if self.recent.len() == WINDOW
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            self.open.start = self.open.start.max(oldest + 1);
        }
        self.recent.push_back((touched, wave));
    }

    pub(super) fn open_loop(&mut self) {
        self.loops += 1;
        self.mark(Kind::Do, &[]);
    }

    pub(super) fn close_loop(&mut self, flag: Address) {
        self.loops -= 1;
        self.mark(Kind::While, &[flag]);
    }

    fn mark(&mut self, kind: Kind, slots: &[Slot]) {
        self.push(kind, self.open.end, slots);
        self.open.start = self.open.end;
        self.recent.clear();
    }

    fn push(&mut self, kind: Kind, wave: u32, slots: &[Slot]) {
        let (start, position) = (self.slots.len(), self.nodes.len());
        self.slots.extend_from_slice(slots);
        self.nodes.push(Node { kind, wave, position, slots: start..self.slots.len() });
        self.open.end = self.open.end.max(wave + 1);
    }

    /// Gives the nodes in the order of their waves: the shape of each, and its slots.
    pub(super) fn sorted(&mut self) -> (&[Shape], impl Iterator<Item = &[Slot]> + Clone) {
        self.nodes.sort_unstable_by_key(|node| (node.wave, node.position));
        let waves = self.nodes.chunk_by(|a, b| a.wave == b.wave);
        self.shapes.clear();
        self.shapes.extend(
            waves.flat_map(|wave| wave.iter().zip(0..).map(|(it, at)| Shape { kind: it.kind, waits: at == 0 })),
        );
        (&self.shapes, self.nodes.iter().map(|node| &self.slots[node.slots.clone()]))
    }

    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.slots.clear();
        self.recent.clear();
        (self.open, self.loops) = (0..0, 0);
    }
}
