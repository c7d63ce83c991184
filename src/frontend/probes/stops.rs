//! Emits a stop for a debugger ahead of each statement of a kernel or a func, with the variables that it can see.
//!
//! Invariant: a stop reads no array, and no variable that other iterations may be updating. Those from outside a parallel
//! loop are shown as they were when it started.

use std::rc::Rc;

use indexmap::IndexSet;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use crate::frontend::error::Result;
use crate::frontend::interpreter::{Dialect, Interpreter};
use crate::frontend::scope::Name;
use crate::frontend::staged::{Array, Place, RegionId, Shape, Storage};
use crate::frontend::value::{Definition, Syntax, Value};
use crate::ir::{Op, Origin, Scalar, Stop, Values, Variable};

/// Every entry is copied at every stop.
const MAX_ENTRIES: usize = 144;

#[derive(Default)]
pub(super) struct Stops {
    /// The user's kernel and funcs that are being inlined, outermost first.
    calls: Vec<Call>,
    /// The variables of the latest stop outside a parallel loop, their entries, and where those were loaded.
    outside: Vec<(Rc<Place>, Values, RegionId)>,
}

struct Call {
    origin: Origin,
    /// All that its source mentions.
    names: Rc<IndexSet<Name>>,
    /// The statement of its latest stop, and that stop's number.
    latest: Option<(&'static Stmt, u32)>,
}

#[derive(Default)]
struct View {
    variables: Vec<Variable>,
    operands: Values,
}

impl View {
    fn add(&mut self, name: String, (scalar, shape): (Scalar, Shape), is_array: bool, operands: Values) {
        let shape = shape.extents().into_iter().map(|extent| extent as u32).collect();
        self.variables.push(Variable { name, scalar, shape, is_array });
        self.operands.extend(operands);
    }
}

impl Interpreter<'_> {
    /// Runs the body of a kernel or a func as a frame that a debugger can step into.
    pub fn as_debugged_call<T>(&mut self, callee: &Definition, run: impl FnOnce(&mut Self) -> T) -> T {
        let (Some(_), Syntax::Def(def)) = (&self.output.probes.stops, callee.syntax) else { return run(self) };
        let Some(span) = callee.module.span(&def.name) else { return run(self) };
        let mut names = Names(callee.syntax.named_parameters().map(|parameter| parameter.name().as_str()).collect());
        names.visit_body(&def.body);
        let origin =
            Origin { name: callee.name.into(), path: self.path_of(span.file), line: self.sources.line(span) as u32 };

        self.stops().calls.push(Call { origin, names: names.0.into(), latest: None });
        let result = run(self);
        self.stops().calls.pop();
        // What is left of the caller's statement is its own again.
        if let Some((stmt, _)) = self.stops().calls.last().and_then(|call| call.latest) {
            self.stop_at(stmt);
        }
        result
    }

    /// If `block` is the body of the loop that has just had a stop, each iteration gets one there too.
    pub fn stop_at_loop(&mut self, block: &[Stmt]) {
        let latest = self.output.probes.stops.as_ref().and_then(|stops| stops.calls.last()?.latest);
        let body = match latest {
            Some((stmt @ Stmt::For(each), _)) => (stmt, &each.body),
            Some((stmt @ Stmt::While(repeat), _)) => (stmt, &repeat.body),
            _ => return,
        };
        if std::ptr::eq(&body.1[..], block) {
            self.stop_at(body.0);
        }
    }

    pub(super) fn stop_at(&mut self, stmt: &'static Stmt) {
        let Some(Stops { calls, .. }) = &self.output.probes.stops else { return };
        let (Some((call, callers)), Some(span)) = (calls.split_last(), self.frame.module.span(stmt)) else { return };
        let is_text = stmt.as_expr_stmt().is_some_and(|it| it.value.is_string_literal_expr());
        if self.frame.dialect != Dialect::Kernel || !self.stage.is_on_device() || is_text {
            return;
        }
        let caller = callers.last().and_then(|caller| caller.latest).map(|(_, stop)| stop);
        let (origin, names, mut view) = (call.origin.clone(), call.names.clone(), View::default());
        if self.stage.parallel.is_none() {
            self.stops().outside.clear();
        }
        for &name in names.iter() {
            if let Some(value) = self.frame.scope.lookup(name) {
                // What cannot be shown is left out.
                let _ = self.show(&mut view, name.into(), &value);
            }
        }
        let (line, number) = (self.sources.line(span) as u32, self.output.module.stops.len() as u32);
        self.output.module.stops.push(Stop { origin, line, variables: view.variables, caller });
        self.stops().calls.last_mut().into_iter().for_each(|call| call.latest = Some((stmt, number)));
        self.b().effect(Op::Stop(number), &view.operands);
    }

    fn stops(&mut self) -> &mut Stops {
        self.output.probes.stops.as_mut().expect("stops have been asked for")
    }

    fn show(&mut self, view: &mut View, name: String, value: &Value) -> Result<()> {
        match value {
            Value::Array(array) => self.show_array(view, name, array)?,
            _ if let Some(it) = value.as_struct() => {
                for (member, value) in it.attributes.pairs().into_iter().filter(|(_, value)| value.is_place()) {
                    self.show(view, format!("{name}.{member}"), &value)?;
                }
            }
            _ if !(1..=MAX_ENTRIES).contains(&value.shape().width()) => {}
            Value::Place(place) if let Some(entries) = self.entries_of(place)? => {
                view.add(name, (place.scalar, place.shape), false, entries);
            }
            Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Number(_) | Value::Matrix(_) => {
                let scalar = self.scalar_of(value)?;
                view.add(name, (scalar, value.shape()), false, self.operands_as(value, scalar)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn show_array(&mut self, view: &mut View, name: String, array: &Array) -> Result<()> {
        if let Storage::Buffer { .. } | Storage::Module(_) | Storage::Shared { .. } = array.storage {
            let (buffer, b) = (self.buffer(array)?, self.b());
            let (zero, rank) = (b.index(0), b.ty(buffer).as_buffer().map_or(0, |ty| ty.rank));
            let first = b.element(buffer, &vec![zero; rank.into()], zero);
            view.add(name, (array.scalar, array.element), true, Values::from_elem(first, 1));
        }
        Ok(())
    }

    fn entries_of(&mut self, place: &Rc<Place>) -> Result<Option<Values>> {
        if self.is_shared(place) {
            let earlier = self.stops().outside.iter().find(|(known, ..)| Rc::ptr_eq(known, place)).cloned();
            return Ok(earlier.filter(|&(.., region)| self.stage.can_use(region)).map(|(_, entries, _)| entries));
        }
        let entries = self.load(place).and_then(|loaded| self.operands_as(&loaded, place.scalar))?;
        if self.stage.parallel.is_none() {
            let region = self.current_region()?;
            self.stops().outside.push((place.clone(), entries.clone(), region));
        }
        Ok(Some(entries))
    }
}

struct Names(IndexSet<Name>);

impl Visitor<'static> for Names {
    fn visit_expr(&mut self, expr: &'static Expr) {
        self.0.extend(expr.as_name_expr().map(|name| name.id.as_str()));
        visitor::walk_expr(self, expr);
    }
}
