//! A variable that belongs to one iteration of a parallel loop, and is made only if the loop's body asks for it.
//!
//! Invariant: wherever the first request stands, the variable is set at the top of the body, so it lasts through
//! branches and inner loops.

use std::rc::Rc;

use super::Place;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::value::Value;
use crate::ir::{self, Region};

/// The body of the parallel loop that is open.
#[derive(Default)]
pub struct Iteration {
    /// Outermost first.
    indices: Vec<Value>,
    state: Option<State>,
}

struct State {
    variable: Rc<Place>,
    prologue: Region,
    finish: Value,
}

impl Interpreter<'_> {
    pub fn begin_iteration(&mut self, indices: &[ir::Value]) {
        let indices = indices.iter().map(|&index| Value::Number(self.number(index))).collect();
        self.stage.iteration = Iteration { indices, state: None };
    }

    /// The variable of this iteration, if a parallel loop is open. The first request decides that it starts as
    /// `start(indices)`, and that `finish()` runs after the loop.
    pub fn iteration_state(&mut self, start: &Value, finish: &Value) -> Result<Value> {
        let Some(body) = self.stage.parallel else { return Ok(Value::None) };
        if let Some(state) = &self.stage.iteration.state {
            return Ok(Value::Place(state.variable.clone()));
        }
        let indices = Value::tuple(self.stage.iteration.indices.clone());
        let (prologue, variable) = self.prologue(body, |this| {
            let initial = this.call(start, [indices].into())?;
            this.numeric(&initial).and_then(|initial| this.variable(&initial)).map(Rc::new)
        })?;
        self.stage.iteration.state = Some(State { variable: variable.clone(), prologue, finish: finish.clone() });
        Ok(Value::Place(variable))
    }

    /// Emits a parallel loop, with the code that its variable and its threads need.
    pub fn emit_parallel(&mut self, bounds: &[(ir::Value, ir::Value)], mut body: Region) -> Result<()> {
        let finish = self.stage.iteration.state.take().map(|State { prologue, finish, .. }| {
            body.insts.splice(..0, prologue.insts);
            finish
        });
        body.insts.splice(..0, std::mem::take(&mut self.stage.cooperation).into_declarations());
        self.b().parallel(bounds, body);
        finish.map_or(Ok(()), |finish| self.call(&finish, [].into()).map(drop))
    }
}
