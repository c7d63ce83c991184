//! Cuts the body of a cooperative loop into *phases*, at its barriers and around the control flow that holds them.
//!
//! On a CPU, a phase is a loop over the threads of the block, a vector at a time, so a barrier is only the end of one
//! loop. On a GPU, a phase is a branch that the threads past the loop's end skip, so that they still meet every barrier.
//! Between phases, the whole block follows the path of its first thread.
//!
//! Invariant: what a later phase needs is computed again there, or else waits in a *slot*: a local with one component
//! for each turn that its lane takes.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cooperative, Copies, Crew};
use crate::analysis::{Shape, Uniformity, use_counts};
use crate::ir::ScalarOp::{Add, And, Eq, Lt, Min, Mul, Sub};
use crate::ir::{Builder, Inst, Op, Region, Rewrite, Type, Value, Values};
use crate::passes::counting::COUNT;

pub struct Phases<'a> {
    source: &'a Cooperative<'a>,
    /// Among the lanes of a vector.
    shapes: Option<&'a Uniformity>,
    uses: SecondaryMap<Value, u32>,
    crew: Crew,
    turns: u32,
    is_full: bool,
    /// Whether some of the crew may have no thread to run.
    has_idle: bool,
    /// The copies that hold between phases.
    outer: Copies,
    slots: Copies,
    /// For the copy of each local that outlives a phase, and so has room for every turn: the components of one.
    strides: FxHashMap<Value, u32>,
    /// Where a GPU's first thread tells the others which way to go.
    mailbox: Option<Value>,
    /// The depth of the region that slots belong to.
    home: usize,
}

/// One turn of a phase.
struct Turn {
    index: Value,
    copies: Copies,
}

/// A value of the source, and the slot to leave it in.
type Send = (Value, Value);

impl<'a> Phases<'a> {
    /// Emits one block, which has `short` threads if it is not full.
    pub fn emit(
        b: &mut Builder,
        source: &'a Cooperative,
        shapes: Option<&'a Uniformity>,
        mut outer: Copies,
        crew: Crew,
        short: Option<Value>,
    ) {
        let (size, Crew::Lanes { width, .. } | Crew::Threads { count: width, .. }) = (source.block.threads, crew);
        outer.insert(source.position.threads, short.unwrap_or_else(|| b.index(size.into())));
        let (turns, has_idle) = (u32::from(size).div_ceil(width), short.is_some() || u32::from(size) % width != 0);
        let mut this = Self {
            source,
            shapes,
            uses: use_counts(source.body()),
            crew,
            turns,
            is_full: short.is_none(),
            has_idle,
            outer,
            slots: Copies::default(),
            strides: FxHashMap::default(),
            mailbox: None,
            home: b.depth(),
        };
        let is_cut = if let Crew::Lanes { .. } = crew { turns > 1 } else { has_idle };
        if is_cut { this.region(b, source.body(), &[]) } else { this.phase(b, &source.body().insts, &[]) }
    }

    fn region(&mut self, b: &mut Builder, region: &Region, sends: &[Send]) {
        let mut rest = &region.insts[..];
        while let Some(cut) = rest.iter().position(|inst| inst.holds(|op| op == Op::Barrier)) {
            let (before, inst) = (&rest[..cut], &rest[cut]);
            b.loc = inst.loc;
            match inst.op {
                Op::Barrier => {
                    self.phase(b, before, &[]);
                    b.effect(Op::Barrier, &[]);
                }
                _ => self.control(b, before, inst),
            }
            rest = &rest[cut + 1..];
        }
        self.phase(b, rest, sends);
    }

    /// Emits the phase `before`, then a branch or a loop whose results, and whatever it carries, are in slots.
    fn control(&mut self, b: &mut Builder, before: &[Inst], inst: &Inst) {
        let slots: Values = inst.results.iter().map(|&result| self.slot(b, result)).collect();
        let to_slots = |values: &[Value]| values.iter().copied().rev().zip(slots.iter().copied().rev()).collect_vec();
        self.slots.extend(to_slots(&inst.results).into_iter().chain(to_slots(&inst.regions[0].params)));

        let (deciders, initial) = inst.deciders_and_initial();
        let (mut sends, decisions) = self.decisions(b, deciders);
        sends.extend(to_slots(initial));
        self.phase(b, before, &sends);
        let operands: Values = decisions.into_iter().map(|decision| self.follow(b, decision)).collect();
        let mut regions = Vec::new();
        for region in &inst.regions {
            let counter = &region.params[..usize::from(inst.op == Op::For)];
            let copy = b.open(&b.types_of(&operands[..counter.len()]));
            self.outer.extend(counter.iter().copied().zip(copy));
            let (mut sends, again) = self.decisions(b, &region.yields[..usize::from(inst.op == Op::Loop)]);
            sends.extend(to_slots(&region.yields));
            self.region(b, region, &sends);
            let again: Values = again.into_iter().map(|decision| self.follow(b, decision)).collect();
            regions.push(b.close(&again));
        }
        b.emit(inst.op, &operands, &[], regions);
    }

    /// For each of `deciders`: its copy, or else a slot that the sends fill.
    fn decisions(&mut self, b: &mut Builder, deciders: &[Value]) -> (Vec<Send>, Values) {
        let mut sends = Vec::new();
        let decision = |&decider: &Value| {
            self.outer.get(&decider).copied().unwrap_or_else(|| {
                let slot = self.slot(b, decider);
                sends.push((decider, slot));
                slot
            })
        };
        let decisions = deciders.iter().map(decision).collect();
        (sends, decisions)
    }

    /// What the first thread has decided.
    fn follow(&mut self, b: &mut Builder, decision: Value) -> Value {
        if b.ty(decision).is_number() {
            return decision;
        }
        let pointer = b.component(decision, 0);
        let own = b.load(pointer, 1)[0];
        let Crew::Threads { thread, .. } = self.crew else { return self.of_first_lane(b, own) };
        let mailbox = self.mailbox.unwrap_or_else(|| self.allocate(b, Op::Shared, Type::cell(COUNT.scalar(), 1)));
        let (pointer, is_first) = (b.component(*self.mailbox.insert(mailbox), 0), b.scalar_with(Eq, thread, 0));
        b.when(is_first, |b| {
            let letter = b.cast(own, COUNT.scalar());
            b.store(pointer, &[letter]);
        });
        b.effect(Op::Barrier, &[]);
        let letter = b.load(pointer, 1)[0];
        b.effect(Op::Barrier, &[]);
        b.cast(letter, b.ty(own).scalar())
    }

    fn of_first_lane(&self, b: &mut Builder, value: Value) -> Value {
        let Crew::Lanes { width, .. } = self.crew else { return value };
        let [first, lanes] = [0, width as i32].map(|number| b.index(number));
        b.value(Op::Shuffle(width as u8), &[value, first, lanes], b.ty(value))
    }

    fn allocate(&self, b: &mut Builder, op: Op, ty: Type) -> Value {
        let inst = b.make(op, &[], &[ty], Vec::new());
        let buffer = inst.results[0];
        b.push_at(self.home, inst);
        buffer
    }

    fn slot(&self, b: &mut Builder, value: Value) -> Value {
        self.allocate(b, Op::Local, Type::cell(self.source.task.types[value].scalar(), self.turns))
    }

    fn phase(&mut self, b: &mut Builder, insts: &[Inst], sends: &[Send]) {
        let insts = insts.iter().filter(|inst| !matches!(inst.op, Op::Cooperate(_) | Op::Shared)).collect_vec();
        if insts.is_empty() && sends.is_empty() {
            return;
        }
        let mut sends = sends.to_vec();
        for value in self.outliving(&insts) {
            if let Some(local) = self.source.task.types[value].as_buffer() {
                let copy = self.allocate(b, Op::Local, Type::cell(local.scalar, local.width * self.turns));
                self.strides.insert(copy, local.width);
                self.outer.insert(value, copy);
            } else {
                let slot = self.slot(b, value);
                self.slots.insert(value, slot);
                sends.push((value, slot));
            }
        }
        self.for_each_turn(b, |this, b, turn| {
            for inst in insts.iter().filter(|it| it.op != Op::Local || !this.outer.contains_key(&it.results[0])) {
                this.copy(b, turn, inst);
            }
            // A slot that is sent to may be one that another value is still to be read from.
            let values = sends.iter().map(|&(value, _)| this.obtain(b, turn, value)).collect_vec();
            for (&(_, slot), value) in sends.iter().zip(values) {
                let pointer = b.element(slot, &[], turn.index);
                b.store(pointer, &[value]);
            }
        });
    }

    /// What `insts` give that must be kept for later phases.
    fn outliving(&self, insts: &[&Inst]) -> Vec<Value> {
        let mut own_uses = FxHashMap::<Value, u32>::default();
        insts.iter().for_each(|inst| inst.walk_uses(&mut |value| *own_uses.entry(value).or_default() += 1));
        let (mut wanted, mut kept) = (FxHashSet::default(), Vec::new());
        for inst in insts.iter().rev() {
            for &result in &inst.results {
                if self.uses[result] > own_uses.get(&result).copied().unwrap_or(0) || wanted.contains(&result) {
                    if self.is_repeated(inst) {
                        wanted.extend(inst.operands.iter().copied())
                    } else {
                        kept.push(result)
                    }
                }
            }
        }
        kept
    }

    /// A pointer fits in no slot, and an index would lose the shape that makes its accesses dense.
    fn is_repeated(&self, inst: &Inst) -> bool {
        let (result, ty) = (inst.results[0], self.source.task.types[inst.results[0]]);
        let is_regular = self.shapes.is_some_and(|shapes| shapes.shape(result) != Shape::Varying);
        inst.op.is_pure() && (!ty.is_number() || is_regular && !ty.scalar().is_float())
    }

    fn for_each_turn(&self, b: &mut Builder, body: impl FnOnce(&Self, &mut Builder, &mut Turn)) {
        let (index, position) = (b.open(&[Type::INDEX])[0], self.source.position);
        let thread = match self.crew {
            Crew::Lanes { lane, width } => {
                let first = b.scalar_with(Mul, index, width.into());
                b.scalar(Add, &[first, lane])
            }
            Crew::Threads { thread, .. } => thread,
        };
        let mut turn = Turn { index, copies: self.outer.clone() };
        turn.copies.extend([(position.thread, thread), (position.lanes, self.lanes_present(b, thread))]);
        if self.has_idle {
            let exists = b.scalar(Lt, &[thread, self.outer[&position.threads]]);
            b.when(exists, |b| body(self, b, &mut turn));
        } else {
            body(self, b, &mut turn);
        }
        let turns = b.close(&[]);
        let [start, end] = [0, self.turns as i32].map(|bound| b.index(bound));
        b.for_loop(start, end, &[], turns);
    }

    fn lanes_present(&self, b: &mut Builder, thread: Value) -> Value {
        let (size, threads) = (i32::from(self.source.block.threads), self.outer[&self.source.position.threads]);
        match self.source.block.subgroup.map(i32::from).filter(|&lanes| lanes < size) {
            None => threads,
            Some(lanes) if self.is_full && size % lanes == 0 => b.index(lanes),
            Some(lanes) => {
                let first = b.scalar_with(And, thread, (-lanes).into());
                let left = b.scalar(Sub, &[threads, first]);
                b.scalar_with(Min, left, lanes.into())
            }
        }
    }

    fn copy(&self, b: &mut Builder, turn: &mut Turn, inst: &Inst) {
        inst.free_values().into_iter().for_each(|value| _ = self.obtain(b, turn, value));
        let copy = b.import(self.source.task, inst, &mut turn.copies);
        if self.strides.is_empty() {
            b.push(copy);
        } else {
            OwnPart { strides: &self.strides, turn: turn.index }.inst(b, copy);
        }
    }

    fn obtain(&self, b: &mut Builder, turn: &mut Turn, value: Value) -> Value {
        match (turn.copies.get(&value), self.slots.get(&value)) {
            (Some(_), _) => {}
            (None, Some(&slot)) => {
                let pointer = b.element(slot, &[], turn.index);
                let own = b.load(pointer, 1)[0];
                let is_uniform = self.shapes.is_some_and(|shapes| shapes.is_uniform(value));
                turn.copies.insert(value, if is_uniform { self.of_first_lane(b, own) } else { own });
            }
            (None, None) => self.copy(b, turn, self.source.definitions.inst(value).expect("a parameter has a slot")),
        }
        turn.copies[&value]
    }
}

/// Points into the part of each long-lived local that belongs to this turn.
struct OwnPart<'a> {
    strides: &'a FxHashMap<Value, u32>,
    turn: Value,
}

impl Rewrite for OwnPart<'_> {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if let (Op::Element, [local, component]) = (inst.op, inst.operands.as_mut_slice())
            && let Some(&stride) = self.strides.get(local)
        {
            let first = b.scalar_with(Mul, self.turn, stride.into());
            *component = b.scalar(Add, &[first, *component]);
        }
        self.keep(b, inst);
    }
}
