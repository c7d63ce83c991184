//! Run-time choices in a routine.

use itertools::Itertools;

use super::state::{CHOICE, Paths, STATUS, State, Status};
use super::widen::Patterns;
use crate::frontend::error::Result;
use crate::frontend::interpreter::Interpreter;
use crate::frontend::pattern::Pattern;
use crate::frontend::staged::RegionId;
use crate::frontend::value::Value;
use crate::ir::{self, Region, Scalar, ScalarOp, Values};

type Arm<'a, 'i> = &'a mut dyn FnMut(&mut Interpreter<'i>) -> Result<()>;

impl<'i> Interpreter<'i> {
    /// Runs the arm that `test` picks, or emits both if it is not known.
    pub(super) fn decide(&mut self, test: &Value, then: Arm<'_, 'i>, otherwise: Arm<'_, 'i>) -> Result<()> {
        match test {
            Value::Number(_) => self.condition(test).and_then(|condition| self.branch(condition, then, otherwise)),
            _ if self.truth(test)? => then(self),
            _ => otherwise(self),
        }
    }

    fn branch(&mut self, condition: ir::Value, then: Arm<'_, 'i>, otherwise: Arm<'_, 'i>) -> Result<()> {
        let before = self.state();
        let arms = [self.arm_from(&before, then)?, self.arm_from(&before, otherwise)?];
        let keys = arms.iter().flat_map(|(_, _, state)| state.values.keys().copied()).unique().collect_vec();
        let mut patterns = Patterns::new();
        arms.iter().try_for_each(|(_, _, state)| self.admit(&mut patterns, state, keys.iter().copied()))?;

        let paths = arms[0].2.paths.with(arms[1].2.paths);
        let [then, otherwise] = arms.map(|(region, id, state)| {
            let (region, yields) = self.resume(region, id, |this| this.carry_all(&patterns, &state))?;
            Result::Ok(Region { yields, ..region })
        });
        let results = self.b().if_else(condition, then?, otherwise?);
        let values = self.receive_all(&patterns, &results)?;
        self.install(&State { values, paths });
        Ok(())
    }

    fn arm_from(&mut self, before: &State, arm: Arm<'_, 'i>) -> Result<(Region, RegionId, State)> {
        self.install(before);
        let (region, id) = self
            .region(&[], |this, _| this.until_raised(|this| this.nested(arm)).and_then(|()| this.current_region()))?;
        Ok((region, id, self.state()))
    }

    pub fn routine_choice(
        &mut self,
        condition: ir::Value,
        then: impl FnOnce(&mut Self) -> Result<Value>,
        otherwise: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        fn arm<'i>(
            evaluate: impl FnOnce(&mut Interpreter<'i>) -> Result<Value>,
        ) -> impl FnMut(&mut Interpreter<'i>) -> Result<()> {
            let mut evaluate = Some(evaluate);
            move |this| {
                evaluate.take().expect("an arm runs once")(this).map(|value| this.frame.scope.names.set(CHOICE, value))
            }
        }
        self.branch(condition, &mut arm(then), &mut arm(otherwise))?;
        self.check_reached()?;
        let chosen = self.frame.scope.names.get(CHOICE).expect("both arms give a value");
        self.frame.scope.names.remove(CHOICE);
        self.read(chosen)
    }

    /// Whether the call has `status`, which may be known.
    pub(super) fn has_status(&mut self, status: Status) -> Result<Value> {
        match self.frame.scope.names.get(STATUS) {
            Some(code @ Value::Number(_)) if self.frame.paths.has(status) => {
                self.apply(ScalarOp::Eq, &[code, status.code()])
            }
            _ => Ok(Value::Bool(self.frame.paths.has(status))),
        }
    }

    /// Runs `then` from the top, if the call has `status`. Otherwise it runs `otherwise`.
    pub(super) fn on_status(&mut self, status: Status, then: Arm<'_, 'i>, otherwise: Arm<'_, 'i>) -> Result<()> {
        let (has_status, others): (Value, Paths) = (self.has_status(status)?, self.frame.paths.without(status));
        self.decide(
            &has_status,
            &mut |this| {
                this.set_status(Status::Running);
                then(this)
            },
            &mut |this| {
                this.set_paths(others);
                otherwise(this)
            },
        )
    }

    pub(super) fn if_running(&mut self, run: Arm<'_, 'i>) -> Result<()> {
        self.on_status(Status::Running, run, &mut |_| Ok(()))
    }

    /// Lets the paths that have `status` run again.
    pub(super) fn rejoin(&mut self, status: Status) -> Result<()> {
        self.on_status(status, &mut |_| Ok(()), &mut |_| Ok(()))
    }

    /// `items[position]`, where that is an `i32` in range that is known only at run time.
    pub fn pick(&mut self, items: &[Value], position: ir::Value) -> Result<Value> {
        let mut patterns = items.iter().cloned().map(Pattern::Known);
        let first = patterns.next().unwrap_or(Pattern::Known(Value::None));
        let pattern = patterns.try_fold(first, |all, item| self.widest(&all, &item, "the item"))?;
        let mut chosen = self.carry(&pattern, None)?;
        for (item, candidate) in items.iter().zip(0..) {
            let (own, b) = (self.carry(&pattern, Some(item))?, self.b());
            let is_chosen = b.scalar_with(ScalarOp::Eq, position, candidate);
            chosen = own.iter().zip(chosen).map(|(&own, other)| b.select(is_chosen, own, other)).collect::<Values>();
        }
        self.receive(&pattern, &mut &chosen[..]).and_then(|item| self.read(item))
    }

    /// `sequence[index]`, as Python has it, for an index that is known only at run time.
    pub fn item_at_run_time(&mut self, sequence: &Value, index: &Value) -> Result<Value> {
        let items = self.items(sequence)?;
        let (length, is_negative) =
            (Value::count(items.len()), self.apply(ScalarOp::Lt, &[index.clone(), Value::Int(0)])?);
        let from_end = self.apply(ScalarOp::Add, &[index.clone(), length.clone()])?;
        let position = self.select(&[is_negative, from_end, index.clone()])?;
        let (wide, b) = (self.operand_as(&position, Scalar::U64)?, self.b());
        let is_valid = b.scalar_with(ScalarOp::Lt, wide, items.len() as i128);
        self.require(is_valid, |this| {
            Ok(this
                .with_number("IndexError: the index ".into(), index, None)?
                .then(&format!(" is outside {} items", items.len())))
        })?;
        self.index_operand(&position).and_then(|position| self.pick(&items, position))
    }
}
