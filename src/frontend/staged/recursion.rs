//! Turns a body that calls itself into a loop with a stack, since no SIMD lane or shader has a call stack.
//!
//! The body is cut into blocks at each call. Each round of the loop runs the next block of the deepest call.
//!
//! Invariant: whatever one block leaves for another is in a local, and each such local has a part for every depth.

use rustc_hash::FxHashMap;

use crate::ir::ScalarOp::{Add, Eq, Le, Lt, Mul};
use crate::ir::{Builder, Const, Inst, Op, Region, Scalar, Type, Value, Values};

/// What the stack may take of each thread's memory, unless that leaves room for too few calls.
const STACK_BYTES: u32 = 16 << 10;
const DEPTHS: std::ops::RangeInclusive<u32> = 16..=1024;
/// The depth that ends the loop because the stack is full. A return from the first call gives -1.
const OVERFLOWED: i32 = -2;

/// Emits `body`, in which `mark` runs it again. Gives whether the stack was deep enough, and how deep that is.
pub fn flatten(b: &mut Builder, body: Region, mark: Op) -> (Value, u32) {
    let (depth, deepest) = (b.local(Scalar::I32, 1), b.fresh(Type::INDEX));
    let (limit, labels) = (b.fresh(Type::INDEX), b.fresh(Type::cell(Scalar::I32, 1)));
    let mut cutter = Cutter { mark, depth, deepest, limit, labels, blocks: Vec::new(), label: 0, last_label: 0 };
    b.open(&[]);
    cutter.cut(b, body.insts);
    let caller = b.scalar_with(Add, deepest, -1);
    set(b, depth, caller);
    cutter.start(b, 0);
    b.close(&[]);

    let mut blocks = cutter.blocks;
    let mut locals = separate(b, &mut blocks);
    locals.push(labels);
    let width = |b: &Builder, local| b.ty(local).as_buffer().expect("a local is a buffer").width;
    let frame_bytes: u32 =
        locals.iter().map(|&local| width(b, local) * b.ty(local).scalar().bytes().max(4) as u32).sum();
    let most = (STACK_BYTES / frame_bytes).clamp(*DEPTHS.start(), *DEPTHS.end());
    let stacks: FxHashMap<_, _> =
        locals.iter().map(|&local| (local, b.local(b.ty(local).scalar(), width(b, local) * most))).collect();
    b.push(Inst {
        op: Op::Const(Const::index(most as i32)),
        operands: Values::new(),
        results: Values::from_elem(limit, 1),
        regions: Vec::new(),
        loc: b.loc,
    });

    let zero = b.index(0);
    set(b, depth, zero);
    set(b, stacks[&labels], zero);
    let round = b.region(&[], |b, _| {
        get(b, depth, deepest);
        let pointer = b.element(stacks[&labels], &[], deepest);
        let next = b.load(pointer, 1)[0];
        for (label, block) in blocks {
            let (is_next, block) = (b.scalar_with(Eq, next, label.into()), on_stacks(b, block, &stacks, deepest));
            b.if_then(is_next, block, &[]);
        }
        let now = b.fresh(Type::INDEX);
        get(b, depth, now);
        Values::from_elem(b.scalar(Le, &[zero, now]), 1)
    });
    b.do_while(&[], round);
    let last = b.fresh(Type::INDEX);
    get(b, depth, last);
    (b.scalar_with(Eq, last, -1), most)
}

fn set(b: &mut Builder, cell: Value, value: Value) {
    let pointer = b.component(cell, 0);
    b.store(pointer, &[value]);
}

/// Defines `value`.
fn get(b: &mut Builder, cell: Value, value: Value) {
    let pointer = b.component(cell, 0);
    let load = b.make(Op::Load, &[pointer], &[], Vec::new());
    b.push(Inst { results: Values::from_elem(value, 1), ..load });
}

struct Cutter {
    mark: Op,
    /// A local: the depth of the call that runs in the next round.
    depth: Value,
    /// The depth of the one that runs in this round.
    deepest: Value,
    limit: Value,
    /// A local: the call's next block. Its second component is that of the next call.
    labels: Value,
    /// Each comes after the blocks whose values it uses.
    blocks: Vec<(i32, Region)>,
    /// Of the block that is open.
    label: i32,
    last_label: i32,
}

impl Cutter {
    fn new_label(&mut self) -> i32 {
        self.last_label += 1;
        self.last_label
    }

    /// Ends the block that is open, and opens another.
    fn start(&mut self, b: &mut Builder, label: i32) {
        self.blocks.push((std::mem::replace(&mut self.label, label), b.close(&[])));
        b.open(&[]);
    }

    fn jump(&self, b: &mut Builder, label: i32) {
        let label = b.index(label);
        set(b, self.labels, label);
    }

    fn jump_either(&self, b: &mut Builder, condition: Value, labels: [i32; 2]) {
        let [then, otherwise] = labels.map(|label| b.index(label));
        let label = b.select(condition, then, otherwise);
        set(b, self.labels, label);
    }

    fn cut(&mut self, b: &mut Builder, insts: Vec<Inst>) {
        for mut inst in insts {
            if inst.op != self.mark && !inst.regions.iter().any(|region| region.any(&mut |inst| inst.op == self.mark)) {
                b.push(inst);
                continue;
            }
            b.loc = inst.loc;
            let cells: Values = inst.results.iter().map(|&result| b.local(b.ty(result).scalar(), 1)).collect();
            let (mut regions, after) = (std::mem::take(&mut inst.regions), self.new_label());
            match inst.op {
                Op::If => self.branch(b, inst.operands[0], regions, &cells, after),
                Op::For | Op::Loop => self.repeat(b, &inst, regions.remove(0), &cells, after),
                _ => self.call(b, after),
            }
            self.start(b, after);
            cells.iter().zip(&inst.results).for_each(|(&cell, &result)| get(b, cell, result));
        }
    }

    fn call(&self, b: &mut Builder, after: i32) {
        self.jump(b, after);
        let (callee, overflowed) = (b.scalar_with(Add, self.deepest, 1), b.index(OVERFLOWED));
        let has_room = b.scalar(Lt, &[callee, self.limit]);
        b.when(has_room, |b| {
            let (pointer, first) = (b.component(self.labels, 1), b.index(0));
            b.store(pointer, &[first]);
        });
        let depth = b.select(has_room, callee, overflowed);
        set(b, self.depth, depth);
    }

    /// `cells` take the results.
    fn branch(&mut self, b: &mut Builder, condition: Value, arms: Vec<Region>, cells: &[Value], after: i32) {
        let labels = [self.new_label(), self.new_label()];
        self.jump_either(b, condition, labels);
        for (arm, label) in arms.into_iter().zip(labels) {
            self.start(b, label);
            self.cut(b, arm.insts);
            cells.iter().zip(arm.yields).for_each(|(&cell, value)| set(b, cell, value));
            self.jump(b, after);
        }
    }

    /// `cells` take the carried values.
    fn repeat(&mut self, b: &mut Builder, inst: &Inst, body: Region, cells: &[Value], after: i32) {
        let ((bounds, initial), top) = (inst.deciders_and_initial(), self.new_label());
        let counter = bounds.first().map(|&start| b.local(b.ty(start).scalar(), 1));
        let go_on = |this: &Self, b: &mut Builder, count_or_again: Value, carried: &[Value]| {
            cells.iter().zip(carried).for_each(|(&cell, &value)| set(b, cell, value));
            counter.inspect(|&counter| set(b, counter, count_or_again));
            let again = bounds.get(1).map_or(count_or_again, |&end| b.scalar(Lt, &[count_or_again, end]));
            this.jump_either(b, again, [top, after]);
        };
        let first = bounds.first().copied().unwrap_or_else(|| b.constant(Const::bool(true)));
        go_on(self, b, first, initial);
        self.start(b, top);
        counter.iter().chain(cells).zip(&body.params).for_each(|(&cell, &param)| get(b, cell, param));
        self.cut(b, body.insts);
        let next = if counter.is_some() { b.scalar_with(Add, body.params[0], 1) } else { body.yields[0] };
        go_on(self, b, next, &body.yields[body.yields.len() - cells.len()..]);
    }
}

/// Makes each block use only its own values and the locals, which it takes out of the blocks and gives.
fn separate(b: &mut Builder, blocks: &mut [(i32, Region)]) -> Vec<Value> {
    let mut locals = Vec::new();
    for (_, block) in blocks.iter_mut() {
        locals.extend(block.insts.extract_if(.., |inst| inst.op == Op::Local).map(|local| local.results[0]));
    }
    let defined = blocks.iter().enumerate().flat_map(|(home, (_, block))| {
        block.insts.iter().flat_map(move |inst| inst.results.iter().map(move |&value| (value, home)))
    });
    let mut spills = Spills { homes: defined.collect(), cells: Vec::new(), copies: FxHashMap::default() };
    for (position, (_, block)) in blocks.iter_mut().enumerate() {
        spills.copies.clear();
        b.open(&[]);
        for mut inst in std::mem::take(&mut block.insts) {
            inst.free_values().into_iter().for_each(|value| _ = spills.obtain(b, value, position));
            inst.replace_uses(&spills.copies);
            b.push(inst);
        }
        *block = b.close(&[]);
    }
    for &(value, cell) in &spills.cells {
        let block = &mut blocks[spills.homes[&value]].1;
        b.reopen(std::mem::take(block));
        set(b, cell, value);
        *block = b.close(&[]);
    }
    locals.into_iter().chain(spills.cells.into_iter().map(|(_, cell)| cell)).collect()
}

struct Spills {
    /// The block that defines each value.
    homes: FxHashMap<Value, usize>,
    /// The local that keeps each value which another block needs.
    cells: Vec<(Value, Value)>,
    /// The open block's own version of those.
    copies: FxHashMap<Value, Value>,
}

impl Spills {
    fn obtain(&mut self, b: &mut Builder, value: Value, block: usize) -> Value {
        if self.homes.get(&value).is_none_or(|&home| home == block) {
            return value;
        }
        if !self.copies.contains_key(&value) {
            let copy = self.copy(b, value, block);
            self.copies.insert(value, copy);
        }
        self.copies[&value]
    }

    /// A pointer or a constant is computed again.
    fn copy(&mut self, b: &mut Builder, value: Value, block: usize) -> Value {
        let ty = b.ty(value);
        if let Some((op, operands)) = b.definition(value).filter(|(_, operands)| !ty.is_number() || operands.is_empty())
        {
            let operands: Values =
                Values::from(operands).into_iter().map(|operand| self.obtain(b, operand, block)).collect();
            return b.value(op, &operands, ty);
        }
        let known = self.cells.iter().find(|&&(kept, _)| kept == value).copied();
        let (_, cell) = known.unwrap_or_else(|| *self.cells.push_mut((value, b.fresh(Type::cell(ty.scalar(), 1)))));
        let copy = b.fresh(ty);
        get(b, cell, copy);
        copy
    }
}

/// Sends each access of a local that has a stack to the part of that for `depth`.
fn on_stacks(b: &mut Builder, region: Region, stacks: &FxHashMap<Value, Value>, depth: Value) -> Region {
    b.reopen(Region { params: region.params, ..Region::default() });
    for mut inst in region.insts {
        if let (Op::Element, &[local, component]) = (inst.op, &inst.operands[..])
            && let (Some(&stack), Some(ty)) = (stacks.get(&local), b.ty(local).as_buffer())
        {
            let start = b.scalar_with(Mul, depth, ty.width.into());
            inst.operands = Values::from_slice(&[stack, b.scalar(Add, &[start, component])]);
        }
        inst.regions =
            std::mem::take(&mut inst.regions).into_iter().map(|it| on_stacks(b, it, stacks, depth)).collect();
        b.push(inst);
    }
    b.close(&region.yields)
}
