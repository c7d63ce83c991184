//! Lowers each [tile](TileOp) to the numbers of a thread's own row, and its ops to arithmetic and shuffles.
//!
//! Where a tile is wider than a subgroup, its threads meet in shared memory instead, between barriers.
//!
//! Invariant: each result is rounded as the interpreter rounds it, so a strict build gives the same bits everywhere.

use rustc_hash::FxHashMap;

use crate::ir::ScalarOp::{Add, And, Div, Eq, Lt, Max, Mul, Sqrt, Sub};
use crate::ir::{
    Block, Builder, Function, Inst, Op, Position, Rewrite, Scalar, TileOp, Type, Unrolling, Value, Values,
};

pub fn run(kernel: &mut Function) {
    if kernel.body.any(&mut |inst| matches!(inst.op, Op::Tile(_))) {
        Tiles::default().run(kernel);
    }
}

#[derive(Default)]
struct Tiles {
    rows: FxHashMap<Value, Values>,
    /// Of the loop that is open.
    cooperation: Option<(Block, Position)>,
    /// How many regions are open in its body.
    depth: usize,
    /// That loop's shared memory, with a number of each type for each thread.
    lines: FxHashMap<Scalar, Value>,
}

impl Rewrite for Tiles {
    fn inst(&mut self, b: &mut Builder, inst: Inst) {
        match inst.op {
            Op::Parallel => {
                (self.cooperation, self.lines) = (inst.cooperation(), FxHashMap::default());
                self.depth = b.depth() + 1;
                self.keep(b, inst);
            }
            Op::Tile(TileOp::FromRows) => _ = self.rows.insert(inst.results[0], inst.operands),
            Op::Tile(TileOp::Entry(at)) => b.replace(inst.results[0], self.rows[&inst.operands[0]][usize::from(at)]),
            Op::Tile(op) => {
                let (team, operands) = (self.team(b, b.ty(inst.results[0])), &inst.operands);
                let own = &self.rows[&operands[0]];
                let row = match op {
                    TileOp::SubOuter => team.sub_outer(b, own, operands[1], operands[2]),
                    TileOp::Cholesky(Unrolling::Whole) => team.cholesky(b, own, operands[1]),
                    TileOp::Cholesky(Unrolling::None) => team.cholesky_in_loops(b, own, operands[1]),
                    TileOp::Solve(Unrolling::Whole) => team.solve(b, own, &self.rows[&operands[1]]),
                    TileOp::Solve(Unrolling::None) => team.solve_in_loops(b, own, &self.rows[&operands[1]]),
                    TileOp::FromRows | TileOp::Entry(_) => unreachable!("they need no other thread"),
                };
                self.rows.insert(inst.results[0], row);
            }
            _ => self.keep(b, inst),
        }
    }
}

impl Tiles {
    fn team(&mut self, b: &mut Builder, tile: Type) -> Team {
        let (Some((block, position)), Type::Tile { scalar, size }) = (self.cooperation, tile) else {
            unreachable!("verified to be a tile in a cooperative loop")
        };
        let declare = |b: &mut Builder| {
            let shared = b.make(Op::Shared, &[], &[Type::cell(scalar, block.threads.into())], Vec::new());
            let buffer = shared.results[0];
            b.push_at(self.depth, shared);
            buffer
        };
        let link = if block.subgroup >= Some(size) {
            Link::Shuffles { lanes: position.lanes }
        } else {
            let buffer = *self.lines.entry(scalar).or_insert_with(|| declare(b));
            Link::Memory { buffer, first: b.scalar_with(And, position.thread, -i128::from(size)) }
        };
        Team { size, row: b.scalar_with(And, position.thread, (size - 1).into()), link }
    }
}

/// The threads of one tile.
struct Team {
    size: u8,
    /// This one's.
    row: Value,
    link: Link,
}

#[derive(Clone, Copy)]
enum Link {
    Shuffles {
        lanes: Value,
    },
    /// The team has a *line* of `buffer`, with a number for each row, from the index `first`.
    Memory {
        buffer: Value,
        first: Value,
    },
}

impl Team {
    /// The `values` of the thread of `row`. They are no more than a row has.
    fn of_row(&self, b: &mut Builder, values: &[Value], row: Value) -> Values {
        match self.link {
            Link::Shuffles { lanes } => {
                values.iter().map(|&it| b.value(Op::Shuffle(self.size), &[it, row, lanes], b.ty(it))).collect()
            }
            Link::Memory { buffer, first } => {
                let (line, is_sending) = (b.element(buffer, &[], first), b.scalar(Eq, &[self.row, row]));
                b.when(is_sending, |b| b.store(line, values));
                receive(b, line, values.len())
            }
        }
    }

    /// The `value` of each thread.
    fn of_every_row(&self, b: &mut Builder, value: Value) -> Values {
        let Link::Memory { buffer, first } = self.link else {
            let of_row = |row| {
                let row = b.index(row);
                self.of_row(b, &[value], row)[0]
            };
            return (0..self.size.into()).map(of_row).collect();
        };
        let own = b.scalar(Add, &[first, self.row]);
        let [line, own] = [first, own].map(|index| b.element(buffer, &[], index));
        b.store(own, &[value]);
        receive(b, line, self.size.into())
    }

    /// This row's entry in a column that has been factored.
    fn factored(&self, b: &mut Builder, column: Value, [above, pivot, below]: [Value; 3]) -> Value {
        let (is_pivot, is_below) = (b.scalar(Eq, &[self.row, column]), b.scalar(Lt, &[column, self.row]));
        let otherwise = b.select(is_pivot, pivot, above);
        b.select(is_below, below, otherwise)
    }

    fn sub_outer(&self, b: &mut Builder, own: &[Value], left: Value, right: Value) -> Values {
        let rights = self.of_every_row(b, right);
        own.iter().zip(rights).map(|(&entry, right)| less_products(b, entry, &[left], &[right])).collect()
    }

    /// Each thread keeps what is left of its diagonal up to date, so that one exchange serves a whole column.
    fn cholesky(&self, b: &mut Builder, own: &[Value], least: Value) -> Values {
        let columns: Values = (0..self.size.into()).map(|column| b.index(column)).collect();
        let mut diagonal = own.iter().zip(&columns).fold(own[0], |found, (&entry, &column)| {
            let is_diagonal = b.scalar(Eq, &[self.row, column]);
            b.select(is_diagonal, entry, found)
        });
        let mut factor = Values::new();
        for (&given, &column) in own.iter().zip(&columns) {
            let square = b.scalar(Max, &[diagonal, least]);
            let theirs = self.of_row(b, &[&factor[..], &[square]].concat(), column);
            let (pivot, rest) = (b.scalar(Sqrt, &theirs[factor.len()..]), less_products(b, given, &factor, &theirs));
            let below = b.scalar(Div, &[rest, pivot]);
            diagonal = less_products(b, diagonal, &[below], &[below]);
            factor.push(self.factored(b, column, [given, pivot, below]));
        }
        factor
    }

    fn cholesky_in_loops(&self, b: &mut Builder, own: &[Value], least: Value) -> Values {
        let (own, [start, end]) = (Row::holding(b, own), [0, self.size.into()].map(|bound| b.index(bound)));
        for_each(b, start, end, |b, column| {
            let given = own.get(b, column);
            let body = b.region(&[Type::INDEX, b.ty(given)], |b, state| {
                let factor = own.get(b, state[0]);
                let theirs = self.of_row(b, &[factor], column);
                Values::from_elem(less_products(b, state[1], &[factor], &theirs), 1)
            });
            let rest = b.for_loop(start, column, &[given], body)[0];
            let square = b.scalar(Max, &[rest, least]);
            let square = self.of_row(b, &[square], column);
            let pivot = b.scalar(Sqrt, &square);
            let below = b.scalar(Div, &[rest, pivot]);
            let entry = self.factored(b, column, [given, pivot, below]);
            own.set(b, column, entry);
        });
        own.all(b)
    }

    fn solve(&self, b: &mut Builder, triangle: &[Value], own: &[Value]) -> Values {
        let mut solution = Values::new();
        for (column, &given) in own.iter().enumerate() {
            let row = b.index(column as i32);
            let theirs = self.of_row(b, &triangle[..=column], row);
            let rest = less_products(b, given, &solution, &theirs);
            solution.push(b.scalar(Div, &[rest, theirs[column]]));
        }
        // If only a branch used the solution, LLVM would sink the arithmetic into that and leave the shuffles behind,
        // with too many values for the registers. The last entry needs all the others, and a shuffle cannot be sunk.
        if let (Link::Shuffles { .. }, Some(last)) = (self.link, solution.last_mut()) {
            *last = self.of_row(b, &[*last], self.row)[0];
        }
        solution
    }

    fn solve_in_loops(&self, b: &mut Builder, triangle: &[Value], own: &[Value]) -> Values {
        let [triangle, own] = [triangle, own].map(|row| Row::holding(b, row));
        let [start, end] = [0, self.size.into()].map(|bound| b.index(bound));
        for_each(b, start, end, |b, column| {
            let (rest, entry, next) = (own.get(b, column), triangle.get(b, column), b.scalar_with(Add, column, 1));
            let pivot = self.of_row(b, &[entry], column)[0];
            let solved = b.scalar(Div, &[rest, pivot]);
            own.set(b, column, solved);
            for_each(b, next, end, |b, later| {
                let (rest, theirs) = (own.get(b, later), self.of_row(b, &[entry], later));
                let rest = less_products(b, rest, &[solved], &theirs);
                own.set(b, later, rest);
            });
        });
        own.all(b)
    }
}

/// Waits for what the team has stored in its line, and then until all have read it.
fn receive(b: &mut Builder, line: Value, count: usize) -> Values {
    b.effect(Op::Barrier, &[]);
    let values = b.load(line, count);
    b.effect(Op::Barrier, &[]);
    values
}

fn less_products(b: &mut Builder, total: Value, factors: &[Value], others: &[Value]) -> Value {
    factors.iter().zip(others).fold(total, |total, (&factor, &other)| {
        let product = b.scalar(Mul, &[factor, other]);
        b.scalar(Sub, &[total, product])
    })
}

fn for_each(b: &mut Builder, start: Value, end: Value, body: impl FnOnce(&mut Builder, Value)) {
    let index = b.open(&[Type::INDEX])[0];
    body(b, index);
    let body = b.close(&[]);
    b.for_loop(start, end, &[], body);
}

/// A row in memory.
#[derive(Clone, Copy)]
struct Row {
    local: Value,
    length: usize,
}

impl Row {
    fn holding(b: &mut Builder, values: &[Value]) -> Self {
        let local = b.local(b.ty(values[0]).scalar(), values.len() as u32);
        let first = b.component(local, 0);
        b.store(first, values);
        Self { local, length: values.len() }
    }

    fn get(self, b: &mut Builder, column: Value) -> Value {
        let pointer = b.element(self.local, &[], column);
        b.load(pointer, 1)[0]
    }

    fn set(self, b: &mut Builder, column: Value, value: Value) {
        let pointer = b.element(self.local, &[], column);
        b.store(pointer, &[value]);
    }

    fn all(self, b: &mut Builder) -> Values {
        let first = b.component(self.local, 0);
        b.load(first, self.length)
    }
}
