//! Loops in a kernel, and the `break` and `continue` that leave them.
//!
//! Invariant: control leaves a region only at its end. A `break` or a `continue` sets a flag, and what follows it in
//! the loop's body is guarded by that flag.

use std::mem::take;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::block::Cooperation;
use super::{MAX_RANK, RegionId, Shape};
use crate::frontend::error::{Result, counted};
use crate::frontend::interpreter::Interpreter;
use crate::frontend::python::Flow;
use crate::frontend::scope::ScopeKind;
use crate::frontend::syntax::{Survey, unpacking};
use crate::frontend::value::Value;
use crate::ir::{self, Const, Region, Scalar, ScalarOp, Type, Values};

#[derive(Clone, Copy)]
pub enum Loop {
    /// A `qd.static` loop that stands in this region.
    Unrolled(RegionId),
    /// Each flag is a pointer to a `u1` that holds until the loop, or this iteration of it, is left.
    Emitted { looping: Option<ir::Value>, iterating: Option<ir::Value> },
    /// The body of a real func, which `return` leaves as `break` does a loop.
    Body { running: ir::Value },
    /// A `qd.graph.do_while`, which only its flag can end.
    Device,
}

impl Loop {
    /// The flags that a `return` clears.
    pub fn flags(self) -> impl Iterator<Item = ir::Value> {
        let flags = match self {
            Self::Unrolled(_) | Self::Device => [None, None],
            Self::Emitted { looping, iterating } => [looping, iterating],
            Self::Body { running } => [Some(running), None],
        };
        flags.into_iter().flatten()
    }
}

/// The indices that a `for` visits.
struct Space {
    /// The start and end of each axis, outermost first.
    bounds: Vec<(ir::Value, ir::Value)>,
    /// For each of the user's indices, its place in `bounds`.
    order: Vec<usize>,
    /// Whether the target takes the indices as one vector.
    is_grouped: bool,
    /// Whether it is known to have at most one index.
    is_single: bool,
}

impl Interpreter<'_> {
    pub fn kernel_for(&mut self, each: &'static ast::StmtFor) -> Result<Flow> {
        let (iterable, is_static) = self.eval_marked(&each.iter)?;
        if is_static {
            return self.unroll(each, &iterable);
        }
        let space = self.at(&*each.iter, |this| this.space(&iterable))?;
        let is_parallel = !take(&mut self.stage.serialize_next) && self.stage.is_at_top_of_kernel();
        let (block_dim, survey) = (self.stage.next_block_dim.take(), self.survey_exits(&each.body));
        if !is_parallel {
            return self.serial_axis(each, &space, &survey, &[], None).map(|()| flow_after(&survey));
        }
        let (body, _) = self.region(&vec![Type::INDEX; space.bounds.len()], |this, indices| {
            this.stage.parallel = this.stage.region();
            this.stage.is_alone = space.is_single;
            this.stage.cooperation = Cooperation::new(block_dim);
            this.begin_iteration(indices);
            let result = this.visit(each, &space, &survey, indices, None);
            this.stage.parallel = None;
            result
        })?;
        self.check_flags(&body)?;
        self.emit_parallel(&space.bounds, body)?;
        Ok(Flow::Next)
    }

    fn unroll(&mut self, each: &'static ast::StmtFor, iterable: &Value) -> Result<Flow> {
        let items = self.at(&*each.iter, |this| this.statically(|this| this.iterate(iterable)))?;
        self.in_loop(Loop::Unrolled(self.current_region()?), |this| {
            let mut after = Flow::Next;
            for item in items {
                let visit = |this: &mut Self| {
                    this.in_scope(ScopeKind::Indices, |this| {
                        this.bind_here(&each.target, item)?;
                        this.block(&each.body)
                    })
                };
                match if let Flow::Next = after { visit(this)? } else { this.unless_left(visit)? } {
                    Flow::MayHaveLeft => after = Flow::MayHaveLeft,
                    Flow::Next | Flow::Continue => {}
                    Flow::Break => break,
                    flow @ Flow::Return(_) => return Ok(flow),
                }
            }
            Ok(after)
        })
    }

    /// In a real func, a `return` breaks every loop around it.
    fn survey_exits(&self, body: &'static [Stmt]) -> Survey {
        let mut survey = Survey::of(body);
        survey.returns &= matches!(self.frame.loops.first(), Some(Loop::Body { .. }));
        survey.breaks |= survey.returns;
        survey
    }

    /// Asks `iterable`, whose class is in `stdlib/`, for its bounds, their order and whether it is grouped.
    fn space(&mut self, iterable: &Value) -> Result<Space> {
        let Some(description) = self.call_special(iterable, "_loop_space", [].into())? else {
            return self.fail_with(
                "type",
                format!("a kernel cannot loop over {} at run time", iterable.describe()),
                "loop over a `range`, a `qd.ndrange` or an array, or unroll the loop with `qd.static(...)`",
            );
        };
        let Some((axes, nesting, is_grouped)) = self.iterate(&description)?.into_iter().collect_tuple() else {
            return self.expected("the description of a loop", &description);
        };
        let (axes, nesting) = (self.iterate(&axes)?, self.iterate(&nesting)?);
        if axes.len() > MAX_RANK {
            return self.fail("shape", format!("a loop cannot have more than {MAX_RANK} axes"));
        }
        let (mut bounds, mut order) = (vec![None; axes.len().max(1)], Vec::new());
        let mut is_single = true;
        for (axis, pair) in axes.iter().enumerate() {
            let depth = nesting.iter().take(axes.len()).position(|named| named.as_int() == Some(axis as i128));
            let (Some(depth), Some((start, end))) = (depth, self.iterate(pair)?.into_iter().collect_tuple()) else {
                return self.fail("value", "each axis needs a start, an end and one place among `axes`");
            };
            bounds[depth] = Some((self.bound(&start)?, self.bound(&end)?));
            order.push(depth);
            is_single &= start.as_int().zip(end.as_int()).is_some_and(|(start, end)| end - start <= 1);
        }
        // With no axes there is one element.
        let bounds = bounds.into_iter().map(|pair| pair.unwrap_or_else(|| (self.b().index(0), self.b().index(1))));
        Ok(Space { bounds: bounds.collect(), order, is_grouped: self.truth(&is_grouped)?, is_single })
    }

    fn bound(&mut self, bound: &Value) -> Result<ir::Value> {
        match bound.as_int() {
            Some(known) if i32::try_from(known).is_err() => self.fail_with(
                "literal",
                format!("{known} does not fit in `i32`, the type of a loop's index"),
                "split the loop into two axes with `qd.ndrange`",
            ),
            _ if let &Value::Formula(formula) = bound
                && !formula.kind.is_float() =>
            {
                self.emit_formula(formula, Scalar::I32).map(|number| number.value)
            }
            _ => self.operand_as(bound, Scalar::I32).and_then(|cast| self.check_bound(bound, cast).map(|()| cast)),
        }
    }

    /// Emits the loop over the axis after those that `outer` indexes.
    fn serial_axis(
        &mut self,
        each: &'static ast::StmtFor,
        space: &Space,
        survey: &Survey,
        outer: &[ir::Value],
        looping: Option<ir::Value>,
    ) -> Result<()> {
        let Some(&(start, end)) = space.bounds.get(outer.len()) else {
            return self.visit(each, space, survey, outer, looping);
        };
        let (body, yields) = self.region(&[Type::INDEX], |this, counter| {
            let looping = looping.or_else(|| survey.breaks.then(|| this.flag()));
            this.serial_axis(each, space, survey, &[outer, counter].concat(), looping)?;
            Ok(looping.map(|looping| {
                let b = this.b();
                let next = b.scalar_with(ScalarOp::Add, counter[0], 1);
                let tests = [b.load(looping, 1)[0], b.scalar(ScalarOp::Lt, &[next, end])];
                Values::from_slice(&[b.scalar(ScalarOp::And, &tests), next])
            }))
        })?;
        match yields {
            None => drop(self.b().for_loop(start, end, &[], body)),
            Some(yields) => {
                let is_entered = self.b().scalar(ScalarOp::Lt, &[start, end]);
                self.guarded_loop(is_entered, &[start], Region { yields, ..body });
            }
        }
        Ok(())
    }

    /// Emits one iteration of a `for`.
    fn visit(
        &mut self,
        each: &'static ast::StmtFor,
        space: &Space,
        survey: &Survey,
        indices: &[ir::Value],
        looping: Option<ir::Value>,
    ) -> Result<()> {
        let indices = space.order.iter().map(|&depth| Value::Number(self.number(indices[depth]))).collect_vec();
        let target = self.at(&*each.target, |this| this.indices_for(&each.target, indices, space.is_grouped))?;
        self.in_scope(ScopeKind::Indices, |this| {
            this.bind_here(&each.target, target)?;
            this.iteration(&each.body, survey, looping)
        })
    }

    /// The value that the target of a `for` takes apart.
    fn indices_for(&mut self, target: &'static Expr, mut indices: Vec<Value>, is_grouped: bool) -> Result<Value> {
        let names = unpacking(target).unwrap_or(std::slice::from_ref(target));
        // `_` is never read, so nested loops may share it.
        let mut read = names.iter().filter_map(Expr::as_name_expr).filter(|name| name.id != "_");
        if let Some(name) = read.find(|name| self.frame.scope.local(&name.id).is_some()) {
            let message = format!("`{}` is already defined, so it cannot be this loop's index", name.id);
            return self.fail_with("read-only", message, "give the index a name of its own");
        }
        match (unpacking(target), indices.len()) {
            _ if is_grouped => Ok(Value::shaped(Shape::Vector(indices.len()), indices)),
            (None, 1) => Ok(indices.remove(0)),
            (Some(_), rank) if rank == names.len() => Ok(Value::tuple(indices)),
            (_, rank) => self.fail_with(
                "index",
                format!(
                    "this loop has {}, but names {}",
                    counted(rank, "axis", "axes"),
                    counted(names.len(), "index", "indices")
                ),
                "name one index for each axis, or take them all as a vector with `qd.grouped(...)`",
            ),
        }
    }

    /// `while test: body` becomes `if test: do body while test`.
    pub fn kernel_while(&mut self, repeat: &'static ast::StmtWhile) -> Result<Flow> {
        let survey = self.survey_exits(&repeat.body);
        let test = self.eval(&repeat.test)?;
        if let Some(again) = self.device_loop_test(&test)? {
            return self.device_loop(repeat, &again).map(|()| Flow::Next);
        }
        let is_entered = self.at(&*repeat.test, |this| this.condition(&test))?;
        let go_round = |this: &mut Self| {
            let looping = survey.breaks.then(|| this.flag());
            this.iteration(&repeat.body, &survey, looping)?;
            let Some(looping) = looping else { return this.eval_condition(&repeat.test) };
            let is_looping = this.b().load(looping, 1)[0];
            let (test, again) = this.region(&[], |this, _| this.eval_condition(&repeat.test))?;
            let test = Region { yields: Values::from_elem(again, 1), ..test };
            Ok(this.b().if_then(is_looping, test, &[is_looping])[0])
        };
        let (body, again) = self.region(&[], |this, _| go_round(this).map(|again| this.unless_failed(again)))?;
        self.guarded_loop(is_entered, &[], Region { yields: Values::from_elem(again, 1), ..body });
        Ok(flow_after(&survey))
    }

    fn guarded_loop(&mut self, is_entered: ir::Value, initial: &[ir::Value], body: Region) {
        let b = self.b();
        b.open(&[]);
        b.do_while(initial, body);
        let then = b.close(&[]);
        b.if_then(is_entered, then, &[]);
    }

    fn iteration(&mut self, body: &'static [Stmt], survey: &Survey, looping: Option<ir::Value>) -> Result<()> {
        let iterating = if survey.continues { Some(self.flag()) } else { looping };
        self.in_loop(Loop::Emitted { looping, iterating }, |this| this.block(body)).map(drop)
    }

    pub(super) fn in_loop(&mut self, kind: Loop, run: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        self.frame.loops.push(kind);
        let result = run(self);
        self.frame.loops.pop();
        result
    }

    /// Runs a `break` or a `continue`.
    pub fn leave(&mut self, flow: Flow) -> Result<Flow> {
        let is_break = matches!(flow, Flow::Break);
        match self.frame.loops.last().copied() {
            None | Some(Loop::Body { .. }) => self.outside_loop(),
            Some(Loop::Unrolled(region)) if Some(region) == self.stage.region() => Ok(flow),
            Some(Loop::Unrolled(_)) => self.fail_with(
                "control-flow",
                "a `qd.static` loop is unrolled, so a run-time test cannot `break` or `continue` it",
                "put the test in `qd.static`, or take `qd.static` off the loop",
            ),
            Some(Loop::Device) => self.fail_with(
                "control-flow",
                "`break` and `continue` cannot leave a `qd.graph.do_while`",
                "set its flag to zero, which ends it after this round",
            ),
            Some(Loop::Emitted { looping: None, .. }) if is_break => self.fail_with(
                "control-flow",
                "`break` cannot end a parallel loop, whose iterations run in no order",
                "use `continue`, or put `qd.loop_config(serialize=True)` before the loop",
            ),
            Some(Loop::Emitted { looping, iterating }) => {
                let flags = looping.filter(|_| is_break).into_iter().chain(iterating);
                flags.dedup().for_each(|flag| self.set_flag(flag, false));
                Ok(Flow::MayHaveLeft)
            }
        }
    }

    pub fn outside_loop<T>(&self) -> Result<T> {
        self.fail("syntax", "invalid syntax: `break` and `continue` can stand only in a loop")
    }

    /// Runs the statements that follow one which may have left the innermost loop.
    pub fn run_unless_left(&mut self, rest: &'static [Stmt]) -> Result<Flow> {
        if rest.is_empty() {
            Ok(Flow::MayHaveLeft)
        } else {
            self.unless_left(|this| this.nested(|this| this.run(rest)))
        }
    }

    fn unless_left(&mut self, run: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let innermost = self.frame.loops.iter().rev().find_map(|open| open.flags().last());
        let flag = innermost.expect("what may be left has a flag");
        let is_running = self.b().load(flag, 1)[0];
        let (then, _) = self.region(&[], |this, _| run(this))?;
        self.b().if_then(is_running, then, &[]);
        Ok(Flow::MayHaveLeft)
    }

    pub(super) fn flag(&mut self) -> ir::Value {
        let holds = self.b().constant(Const::bool(true));
        self.b().cell(holds)
    }

    pub(super) fn set_flag(&mut self, flag: ir::Value, value: bool) {
        let value = self.b().constant(Const::bool(value));
        self.b().store(flag, &[value]);
    }
}

/// How a loop that runs in the kernel ends, as the statements after it see it.
fn flow_after(survey: &Survey) -> Flow {
    if survey.returns { Flow::MayHaveLeft } else { Flow::Next }
}
