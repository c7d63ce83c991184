//! Runs IR, and so defines what it means. Every pass and back end must agree with it.
//!
//! It runs a parallel loop's iterations in order, and checks every access against the bounds of its buffer. As a
//! GPU, it is a grid of one [block].

mod block;
mod memory;
mod races;
mod tile;
mod watch;

use std::iter::repeat_n;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use qdc_bundle::{Failure, Log, Solution};
use smallvec::SmallVec;

pub use memory::Array;
use memory::Pointer;
use races::Races;
pub use watch::Watch;

use crate::ir::{
    Const, Effect, FuncId, Function, FunctionKind, Inst, Loc, Module, Op, Region, Scalar, TileOp, Type, Value,
};

/// Why a call ended early.
#[derive(Debug)]
pub enum Fault {
    /// An access out of bounds, or memory that could not be had.
    Memory { message: String, loc: Option<Loc> },
    /// A collective op that some of the threads it needs do not reach.
    Divergence { message: String, loc: Option<Loc> },
    /// One of the program's own checks.
    Failed(Failure),
}

/// What the loader would supply.
pub struct Host<'a> {
    pub log: &'a Log,
    pub solution: &'a Solution,
    pub print: &'a mut dyn FnMut(&str),
    /// One for each [`Stack`](qdc_bundle::Stack).
    pub stacks: [Vec<Const>; 2],
    pub watch: Option<&'a mut Watch>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Number(Const),
    /// An index into the arrays of the call.
    Array(usize),
}

/// Calls a function of a verified module. `arrays` starts with the module's fields, in order.
pub fn call(
    module: &Module,
    function: FuncId,
    args: &[Argument],
    arrays: &mut Vec<Array>,
    host: &mut Host,
) -> Result<Vec<Const>, Fault> {
    let args = args.iter().map(|arg| match *arg {
        Argument::Number(number) => Datum::Number(number),
        Argument::Array(array) => Datum::Buffer(array),
    });
    let results = Frame::call(module, function, args.collect(), arrays, host)?;
    Ok(results.iter().map(Datum::number).collect())
}

#[derive(Clone, Default)]
enum Datum {
    #[default]
    Undefined,
    Number(Const),
    Pointer(Pointer),
    Buffer(usize),
    /// Or a thread's row of a tile.
    Lanes(Rc<[Datum]>),
}

type Data = SmallVec<[Datum; 4]>;

impl Datum {
    fn from_lanes(mut lanes: impl ExactSizeIterator<Item = Self>) -> Self {
        if lanes.len() == 1 { lanes.next().unwrap_or_default() } else { Self::Lanes(lanes.collect()) }
    }

    /// A datum without lanes is the same in all of them.
    fn lane(&self, lane: usize) -> &Self {
        if let Self::Lanes(lanes) = self { &lanes[lane] } else { self }
    }

    fn number(&self) -> Const {
        if let Self::Number(number) = self { *number } else { unreachable!("verified to be a number") }
    }

    fn int(&self) -> i128 {
        self.number().as_int()
    }

    fn pointer(&self) -> Pointer {
        if let Self::Pointer(pointer) = self { *pointer } else { unreachable!("verified to be a pointer") }
    }

    fn buffer(&self) -> usize {
        if let Self::Buffer(buffer) = self { *buffer } else { unreachable!("verified to be a buffer") }
    }
}

struct Frame<'a, 'host> {
    module: &'a Module,
    function: &'a Function,
    values: SecondaryMap<Value, Datum>,
    /// Whose those are, in a block.
    thread: usize,
    arrays: &'a mut Vec<Array>,
    host: &'a mut Host<'host>,
}

impl Frame<'_, '_> {
    fn call(
        module: &Module,
        function: FuncId,
        args: Data,
        arrays: &mut Vec<Array>,
        host: &mut Host,
    ) -> Result<Data, Fault> {
        let function = &module.functions[function];
        let mut frame = Frame { module, function, values: SecondaryMap::new(), thread: 0, arrays, host };
        let results = match function.grid_block() {
            Some(block) => {
                frame.blocks(block, &function.body, repeat_n(args, block.threads.into())).map(|()| Data::new())
            }
            None => frame.region(&function.body, args),
        };
        // What was printed comes out even if an access then failed.
        frame.drain().and(results)
    }

    /// Says what has been written to the log, wherever the loader would.
    fn drain(&mut self) -> Result<(), Fault> {
        let Some(field) = self.host.log.field.filter(|_| self.function.kind.is_host()) else {
            return Ok(());
        };
        let words = self.arrays[field as usize].bytes.as_chunks_mut().0;
        let read = |words: &[[u8; 4]]| words.iter().copied().map(u32::from_le_bytes).collect_vec();
        let extent = Log::extent(&read(&words[..Log::FAILURE as usize]));
        if extent == 0 {
            return Ok(());
        }
        let records = read(&words[..extent]);
        words[..Log::FAILURE as usize].fill([0; 4]);
        self.host.log.replay(&records, self.host.print).map_err(Fault::Failed)
    }

    /// Tells the watch of something in the parallel loop that is running.
    fn tell(&mut self, news: impl FnOnce(&mut Races)) {
        self.host.watch.as_mut().and_then(|watch| watch.races.as_mut()).map(news);
    }

    fn bind(&mut self, values: &[Value], data: Data) {
        values.iter().zip(data).for_each(|(&value, datum)| self.values[value] = datum);
    }

    fn read(&self, values: &[Value]) -> Data {
        values.iter().map(|&value| self.values[value].clone()).collect()
    }

    fn region(&mut self, region: &Region, args: Data) -> Result<Data, Fault> {
        let outer_arrays = self.arrays.len();
        self.bind(&region.params, args);
        region.insts.iter().try_for_each(|inst| self.step(inst))?;
        // The arrays that a routine makes outlive their regions.
        if self.function.kind != FunctionKind::Routine {
            self.arrays.truncate(outer_arrays);
        }
        Ok(self.read(&region.yields))
    }

    fn step(&mut self, inst: &Inst) -> Result<(), Fault> {
        if inst.op == Op::Parallel {
            self.drain()?;
        }
        let operands = self.read(&inst.operands);
        let results = match inst.op.effect() {
            _ if inst.op == Op::Temporary => self.temporary(inst, operands[0].int())?,
            Effect::Pure | Effect::Allocates => Data::from_elem(self.value(inst, &operands), 1),
            Effect::Reads | Effect::Writes => {
                self.access(inst, &operands).map_err(|message| Fault::Memory { message, loc: inst.loc })?
            }
            Effect::Nested | Effect::Opaque => self.control(inst, operands)?,
        };
        self.bind(&inst.results, results);
        if matches!(inst.op, Op::Parallel | Op::Launch(_) | Op::Call(_)) {
            self.drain()?;
        }
        Ok(())
    }

    fn temporary(&mut self, inst: &Inst, size: i128) -> Result<Data, Fault> {
        let refusal = || Fault::Memory { message: format!("cannot allocate {size} bytes"), loc: inst.loc };
        self.arrays.push(Array::temporary(size as usize).ok_or_else(refusal)?);
        let address = memory::address_of(self.arrays, self.arrays.len() - 1);
        Ok(Data::from_elem(Datum::Number(Const::int(Scalar::I64, address as i128)), 1))
    }

    fn value(&mut self, inst: &Inst, operands: &[Datum]) -> Datum {
        let ty = self.function.types[inst.results[0]];
        let lanes = 0..usize::from(ty.lanes());
        let int = |value: usize| Datum::Number(Const::int(ty.scalar(), value as i128));
        let numbers = || {
            let lanes = 0..usize::from(self.function.types[inst.operands[0]].lanes());
            lanes.map(|lane| operands[0].lane(lane).number())
        };
        match inst.op {
            Op::Formula(formula) => Datum::Number(Const::from_bits(ty.scalar(), self.host.solution.slot(formula))),
            Op::Field(field) => Datum::Buffer(field.as_u32() as usize),
            Op::Grid(query) => int(self.query(query)),
            Op::Address => unreachable!("a flattened task has no kernel to launch it"),
            Op::Local | Op::Shared => {
                let Type::Buffer(buffer) = ty else { unreachable!("verified to be a buffer") };
                let name = if inst.op == Op::Local { "a vector or matrix" } else { "a shared array" };
                self.arrays.push(Array::zeros(name.into(), buffer.scalar, buffer.width, Vec::new()));
                Datum::Buffer(self.arrays.len() - 1)
            }
            Op::Extent(axis) => int(self.arrays[operands[0].buffer()].shape[usize::from(axis)] as usize),
            Op::Disjoint => {
                let mut pairs = operands.iter().map(Datum::buffer).tuples();
                int(pairs.all(|(a, b)| memory::are_disjoint(self.arrays, [a, b])).into())
            }
            Op::Base => int(memory::address_of(self.arrays, operands[0].buffer())),
            Op::View => {
                let Type::Buffer(buffer) = ty else { unreachable!("verified to be a buffer") };
                let shape = operands[1..].iter().map(|extent| extent.int() as u32).collect();
                self.arrays.push(Array::view(self.arrays, operands[0].number().bits(), buffer, shape));
                Datum::Buffer(self.arrays.len() - 1)
            }
            Op::Element => Datum::from_lanes(lanes.map(|lane| {
                let indices = operands[1..].iter().map(|index| index.lane(lane).int() as i32);
                Datum::Pointer(Pointer::new(self.arrays, operands[0].buffer(), indices))
            })),
            Op::Tile(TileOp::FromRows) => Datum::from_lanes(operands.iter().cloned()),
            Op::Tile(TileOp::Entry(column)) => operands[0].lane(column.into()).clone(),
            Op::Splat => Datum::from_lanes(lanes.map(|_| operands[0].clone())),
            Op::LaneIds => Datum::from_lanes(lanes.map(int)),
            Op::Extract => operands[0].lane(operands[1].int() as usize).clone(),
            Op::Insert => Datum::from_lanes(lanes.map(|lane| {
                if lane == operands[1].int() as usize { &operands[2] } else { operands[0].lane(lane) }.clone()
            })),
            Op::Permute => {
                Datum::from_lanes(lanes.map(|lane| operands[0].lane(operands[1].lane(lane).int() as usize).clone()))
            }
            Op::Compress => {
                let order = lanes.sorted_by_key(|&lane| !operands[1].lane(lane).number().is_true());
                Datum::from_lanes(order.map(|lane| operands[0].lane(lane).clone()))
            }
            Op::Ballot => int(numbers().enumerate().map(|(lane, bit)| usize::from(bit.is_true()) << lane).sum()),
            Op::Reduce(op) => numbers().reduce(|a, b| op.evaluate(&[a, b])).map(Datum::Number).unwrap_or_default(),
            op => Datum::from_lanes(lanes.map(|lane| {
                let operands: SmallVec<[_; 3]> = operands.iter().map(|operand| operand.lane(lane).number()).collect();
                let result = op.evaluate(&operands, ty.scalar()).expect("the other pure ops work lane by lane");
                self.host.watch.iter_mut().for_each(|watch| watch.arithmetic(self.module, inst, &operands, result));
                Datum::Number(result)
            })),
        }
    }

    fn access(&mut self, inst: &Inst, operands: &[Datum]) -> Result<Data, String> {
        let is_masked = matches!(inst.op, Op::MaskedLoad | Op::MaskedStore);
        let inputs = &operands[1 + usize::from(is_masked)..];
        let count = if inst.results.is_empty() { inputs.len() } else { inst.results.len() };
        let moved = self.function.types[*inst.results.last().or(inst.operands.last()).expect("it moves a value")];
        let lanes = usize::from(moved.lanes());

        let mut old = vec![Const::int(moved.scalar(), 0); lanes * count];
        for (lane, component) in (0..lanes).cartesian_product(0..count) {
            if is_masked && !operands[1].lane(lane).number().is_true() {
                continue;
            }
            let mut cell = match &operands[0] {
                Datum::Pointer(first) if lanes > 1 => first.reach(self.arrays, lane * count + component)?,
                Datum::Lanes(each) if component > 0 => each[lane].pointer().reach(self.arrays, component)?,
                pointer => pointer.lane(lane).pointer().component(self.arrays, component)?,
            };
            let input = |position: usize| inputs[position].lane(lane).number();
            let current = cell.get();
            old[lane * count + component] = current;
            match inst.op {
                Op::Store | Op::MaskedStore | Op::Exchange => cell.set(input(component)),
                Op::Atomic(op) | Op::Accumulate(op) => cell.set(op.evaluate(&[current, input(component)])),
                Op::CompareExchange if current == input(0) => cell.set(input(1)),
                _ => {}
            }
            let (new, position) = (cell.get(), cell.position);
            // A thread may miss another's failure, and nothing but speed depends on that.
            let is_log = self.host.log.field == Some(position.address.0 as u32);
            if let Some(watch) = self.host.watch.as_mut().filter(|_| !is_log) {
                watch.access(self.module, self.arrays, inst, position, new != current);
                if let Some(operand) = inputs.get(component) {
                    watch.arithmetic(self.module, inst, &[current, operand.lane(lane).number()], new);
                }
            }
        }
        let result = |component| Datum::from_lanes((0..lanes).map(|lane| Datum::Number(old[lane * count + component])));
        Ok((0..inst.results.len()).map(result).collect())
    }

    fn control(&mut self, inst: &Inst, mut operands: Data) -> Result<Data, Fault> {
        match inst.op {
            Op::If => self.region(&inst.regions[usize::from(!operands[0].number().is_true())], Data::new()),
            Op::For => {
                let (start, end) = (operands.remove(0).number(), operands.remove(0).number());
                (start.as_int()..end.as_int()).try_fold(operands, |mut carried, counter| {
                    carried.insert(0, Datum::Number(Const::int(start.scalar(), counter)));
                    self.region(&inst.regions[0], carried)
                })
            }
            Op::Loop => loop {
                operands = self.region(&inst.regions[0], operands)?;
                if !operands.remove(0).number().is_true() {
                    return Ok(operands);
                }
            },
            Op::Parallel => {
                let axes = operands.iter().tuples().map(|(start, end)| start.int() as i32..end.int() as i32);
                let as_data = |indices: Vec<_>| indices.into_iter().map(|it| Datum::Number(Const::index(it))).collect();
                if let Some(watch) = &mut self.host.watch {
                    watch.races = Some(Races::new(self.function, inst, axes.clone().collect(), self.arrays.len()));
                }
                let (body, iterations) = (&inst.regions[0], axes.multi_cartesian_product().map(as_data));
                match inst.cooperation() {
                    Some((block, _)) => self.blocks(block, body, iterations)?,
                    None => iterations.enumerate().try_for_each(|(iteration, indices)| {
                        self.tell(|races| races.iteration = iteration);
                        self.region(body, indices).map(drop)
                    })?,
                }
                self.host.watch.iter_mut().for_each(|watch| watch.races = None);
                Ok(Data::new())
            }
            Op::Call(callee) | Op::Launch(callee) => Frame::call(self.module, callee, operands, self.arrays, self.host),
            Op::Say(message) => {
                let numbers = operands.iter().map(|operand| operand.number().bits()).collect_vec();
                self.host.log.messages[message as usize].say(&numbers, self.host.print).map_err(Fault::Failed)?;
                Ok(Data::new())
            }
            Op::Push(stack) => {
                self.host.stacks[stack as usize].extend(operands.iter().map(Datum::number));
                Ok(Data::new())
            }
            Op::Pop(stack) => {
                let stack = &mut self.host.stacks[stack as usize];
                let refusal = || Fault::Memory { message: "nothing has been recorded".into(), loc: inst.loc };
                let rest = stack.len().checked_sub(inst.results.len()).ok_or_else(refusal)?;
                Ok(stack.drain(rest..).map(Datum::Number).collect())
            }
            Op::Zero(field) => {
                self.arrays[field.as_u32() as usize].bytes.fill(0);
                Ok(Data::new())
            }
            // Any that is compatible will do.
            Op::Pick(_) => {
                Ok(Data::from_elem(Datum::Number(Const::index(operands[1].int().trailing_zeros() as i32)), 1))
            }
            Op::Pin | Op::Stop(_) => Ok(Data::new()),
            Op::Barrier | Op::ShuffleXor | Op::Fence(_) | Op::Picked => Ok(operands),
            op => unreachable!("`{}` is not a control op", op.name()),
        }
    }
}
