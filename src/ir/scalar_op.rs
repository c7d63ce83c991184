//! The table of arithmetic ops. Typing, folding, the interpreter, autodiff and library expansion all read it.
//!
//! Invariant: every op is total. None traps or has an effect, so any may be run early, or in an inactive lane.

use serde::{Deserialize, Serialize};

use self::Meaning::{Library, Native, Undefined};
use self::ScalarOp::{Cos, Log, Lt, Pow, Round, Rsqrt, Sin};
use super::term::{ONE, ZERO};
use super::{Const, Scalar, Term};

/// The operands, and the result of an op with one operand or with two.
const A: Term = Term::Variable(0);
const B: Term = Term::Variable(1);
const Y1: Term = Term::Variable(1);
const Y2: Term = Term::Variable(2);
const HALF: Term = Term::Number(0.5);

/// Evaluates on exact integers. The result is then wrapped to its type.
type IntEval = fn(&[i128], Scalar) -> i128;
/// Evaluates in `f64`. The result is then rounded to its type.
type FloatEval = fn(&[f64], Scalar) -> f64;

/// Who implements an op for one class of types.
#[derive(Clone, Copy)]
enum Meaning<Eval> {
    Undefined,
    /// Every back end.
    Native(Eval),
    /// The func of the same name in `quadrants._library`.
    Library(Eval),
}

struct Row {
    name: &'static str,
    arity: usize,
    int: Meaning<IntEval>,
    float: Meaning<FloatEval>,
    /// It gives a `u1`. Any other op gives the type of its operands.
    compares: bool,
    commutes: bool,
    /// For an op that can be regrouped, and so be atomic: the operand that changes nothing.
    identity: Option<fn(Scalar) -> Const>,
    /// On floats, the derivative by each operand. A step function has none.
    partials: fn() -> Vec<Term>,
}

const ROW: Row = Row {
    name: "",
    arity: 0,
    int: Undefined,
    float: Undefined,
    compares: false,
    commutes: false,
    identity: None,
    partials: Vec::new,
};

macro_rules! scalar_ops {
    ($($(#[$doc:meta])* $op:ident($name:literal, $arity:literal) { $($key:ident: $value:expr),* $(,)? })*) => {
        /// An op whose operands all have one number type. Integers wrap, and are signed or not by their type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum ScalarOp {
            $($(#[$doc])* $op,)*
        }

        impl ScalarOp {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            fn row(self) -> &'static Row {
                static ROWS: &[Row] = &[$(Row { name: $name, arity: $arity, $($key: $value,)* ..ROW }),*];
                &ROWS[self as usize]
            }
        }
    };
}

scalar_ops! {
    Neg("neg", 1) { int: Native(|x, _| -x[0]), float: Native(|x, _| -x[0]), partials: || vec![-ONE] }
    Abs("abs", 1) {
        int: Native(|x, _| x[0].abs()), float: Native(|x, _| x[0].abs()),
        partials: || vec![Term::when(Lt, [A, ZERO], -ONE, Term::when(Lt, [ZERO, A], ONE, ZERO))],
    }
    Add("add", 2) {
        int: Native(|x, _| x[0] + x[1]), float: Native(|x, _| x[0] + x[1]),
        commutes: true, identity: Some(|ty| Const::float(ty, -0.0)),
        partials: || vec![ONE, ONE],
    }
    Sub("sub", 2) { int: Native(|x, _| x[0] - x[1]), float: Native(|x, _| x[0] - x[1]), partials: || vec![ONE, -ONE] }
    Mul("mul", 2) {
        int: Native(|x, _| x[0].wrapping_mul(x[1])), float: Native(|x, _| x[0] * x[1]),
        commutes: true, identity: Some(|ty| Const::int(ty, 1)),
        partials: || vec![B, A],
    }
    /// `a * b + c`, rounded once or twice at the target's choice.
    MulAdd("mul_add", 3) {
        float: Native(|x, ty| Const::float(ty, x[0] * x[1]).as_float() + x[2]),
        partials: || vec![B, A, ONE],
    }
    /// Integers round towards zero, and an integer divisor of zero counts as one.
    Div("div", 2) {
        int: Native(|x, _| x[0] / nonzero(x[1])), float: Native(|x, _| x[0] / x[1]),
        partials: || vec![ONE / B, -Y2 * (ONE / B)],
    }
    /// C's remainder, with the sign of the dividend.
    Rem("rem", 2) {
        int: Native(|x, _| x[0] % nonzero(x[1])), float: Library(|x, _| x[0] % x[1]),
        partials: || vec![ONE, Term::apply(Round, [(Y2 - A) / B])],
    }
    /// Python's `//`.
    FloorDiv("floor_div", 2) {
        int: Library(|x, _| (x[0] - int_floor_mod(x[0], x[1])) / nonzero(x[1])),
        float: Library(|x, _| float_floor_div(x[0], x[1])),
    }
    /// Python's `%`, with the sign of the divisor.
    FloorMod("floor_mod", 2) {
        int: Library(|x, _| int_floor_mod(x[0], x[1])), float: Library(|x, _| float_floor_mod(x[0], x[1])),
        partials: || vec![ONE, Term::apply(Round, [(Y2 - A) / B])],
    }
    /// A negative integer exponent gives the exact value, truncated.
    Pow("pow", 2) {
        int: Library(|x, _| int_pow(x[0], x[1])), float: Library(|x, _| libm::pow(x[0], x[1])),
        partials: || vec![
            Term::when(ScalarOp::Eq, [B, ZERO], ZERO, B * Term::apply(Pow, [A, B - ONE])),
            Term::when(ScalarOp::Eq, [A, ZERO], ZERO, Y2 * Term::apply(Log, [A])),
        ],
    }
    /// Ignores a NaN operand.
    Min("min", 2) {
        int: Native(|x, _| x[0].min(x[1])), float: Native(|x, _| x[0].min(x[1])),
        commutes: true, identity: Some(|ty| nan_or(ty, Const::int_range(ty).1)),
        partials: chosen_operand,
    }
    /// Ignores a NaN operand.
    Max("max", 2) {
        int: Native(|x, _| x[0].max(x[1])), float: Native(|x, _| x[0].max(x[1])),
        commutes: true, identity: Some(|ty| nan_or(ty, Const::int_range(ty).0)),
        partials: chosen_operand,
    }

    Not("not", 1) { int: Native(|x, _| !x[0]) }
    And("and", 2) { int: Native(|x, _| x[0] & x[1]), commutes: true, identity: Some(|ty| Const::int(ty, -1)) }
    Or("or", 2) { int: Native(|x, _| x[0] | x[1]), commutes: true, identity: Some(|ty| Const::int(ty, 0)) }
    Xor("xor", 2) { int: Native(|x, _| x[0] ^ x[1]), commutes: true, identity: Some(|ty| Const::int(ty, 0)) }
    /// The count is taken modulo the width.
    Shl("shl", 2) { int: Native(|x, ty| x[0] << x[1].rem_euclid(ty.bits().into())) }
    /// The count is taken modulo the width. A signed type keeps its sign.
    Shr("shr", 2) { int: Native(|x, ty| x[0] >> x[1].rem_euclid(ty.bits().into())) }
    Popcount("popcount", 1) { int: Native(|x, ty| Const::int(ty, x[0]).bits().count_ones().into()) }
    /// Counts leading zeros.
    Clz("clz", 1) { int: Native(|x, ty| (Const::int(ty, x[0]).bits().leading_zeros() + ty.bits() - 64).into()) }

    Eq("eq", 2) {
        int: Native(|x, _| (x[0] == x[1]).into()), float: Native(|x, _| (x[0] == x[1]).into()),
        compares: true, commutes: true,
    }
    /// The only comparison that NaN passes.
    Ne("ne", 2) {
        int: Native(|x, _| (x[0] != x[1]).into()), float: Native(|x, _| (x[0] != x[1]).into()),
        compares: true, commutes: true,
    }
    Lt("lt", 2) { int: Native(|x, _| (x[0] < x[1]).into()), float: Native(|x, _| (x[0] < x[1]).into()), compares: true }
    Le("le", 2) { int: Native(|x, _| (x[0] <= x[1]).into()), float: Native(|x, _| (x[0] <= x[1]).into()), compares: true }

    Floor("floor", 1) { float: Native(|x, _| x[0].floor()) }
    Ceil("ceil", 1) { float: Native(|x, _| x[0].ceil()) }
    /// Ties go away from zero.
    Round("round", 1) { float: Library(|x, _| x[0].round()) }
    Sqrt("sqrt", 1) { float: Native(|x, _| x[0].sqrt()), partials: || vec![HALF / Y1] }
    Rsqrt("rsqrt", 1) { float: Library(|x, _| 1.0 / x[0].sqrt()), partials: || vec![-HALF * Y1 / A] }
    /// `rsqrt` with a relative error of at most 2^-14. Only a pass for a target that has it makes this op.
    RsqrtEstimate("rsqrt_estimate", 1) { float: Native(|x, _| 1.0 / x[0].sqrt()) }
    Exp("exp", 1) { float: Library(|x, _| libm::exp(x[0])), partials: || vec![Y1] }
    Log("log", 1) { float: Library(|x, _| libm::log(x[0])), partials: || vec![ONE / A] }
    Sin("sin", 1) { float: Library(|x, _| libm::sin(x[0])), partials: || vec![Term::apply(Cos, [A])] }
    Cos("cos", 1) { float: Library(|x, _| libm::cos(x[0])), partials: || vec![-Term::apply(Sin, [A])] }
    Tan("tan", 1) { float: Library(|x, _| libm::tan(x[0])), partials: || vec![ONE + Y1 * Y1] }
    Tanh("tanh", 1) { float: Library(|x, _| libm::tanh(x[0])), partials: || vec![ONE - Y1 * Y1] }
    Asin("asin", 1) {
        float: Library(|x, _| libm::asin(x[0])),
        partials: || vec![Term::apply(Rsqrt, [(ONE - A) * (ONE + A)])],
    }
    Acos("acos", 1) {
        float: Library(|x, _| libm::acos(x[0])),
        partials: || vec![-Term::apply(Rsqrt, [(ONE - A) * (ONE + A)])],
    }
    /// Takes `y`, then `x`.
    Atan2("atan2", 2) {
        float: Library(|x, _| libm::atan2(x[0], x[1])),
        partials: || vec![B / (A * A + B * B), -A / (A * A + B * B)],
    }
}

impl ScalarOp {
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub fn arity(self) -> usize {
        self.row().arity
    }

    pub fn commutes(self) -> bool {
        self.row().commutes
    }

    pub fn compares(self) -> bool {
        self.row().compares
    }

    /// Whether it is defined on operands of type `scalar`. On `u1`, only logic and comparisons are.
    pub fn accepts(self, scalar: Scalar) -> bool {
        match scalar {
            Scalar::U1 => self.compares() || matches!(self, Self::Not | Self::And | Self::Or | Self::Xor),
            _ if scalar.is_float() => !matches!(self.row().float, Undefined),
            _ => !matches!(self.row().int, Undefined),
        }
    }

    pub fn result(self, operand: Scalar) -> Scalar {
        if self.compares() { Scalar::U1 } else { operand }
    }

    /// Whether `quadrants._library` implements it, so that no back end has to.
    pub fn is_library(self, scalar: Scalar) -> bool {
        if scalar.is_float() { matches!(self.row().float, Library(_)) } else { matches!(self.row().int, Library(_)) }
    }

    /// The operand that leaves the other unchanged, if this op can be atomic.
    pub fn identity(self, scalar: Scalar) -> Option<Const> {
        self.row().identity.map(|identity| identity(scalar))
    }

    /// The derivative of its result by each operand, if they are floats. It is empty for a step function.
    pub fn partials(self) -> Vec<Term> {
        (self.row().partials)()
    }

    /// Whether regrouping a chain of this op can change its result.
    pub fn rounds(self, scalar: Scalar) -> bool {
        scalar.is_float() && matches!(self, Self::Add | Self::Mul)
    }

    /// The meaning of the op, on operands that it [accepts](Self::accepts).
    pub fn evaluate(self, operands: &[Const]) -> Const {
        fn read<T: Copy + Default>(operands: &[Const], value: fn(Const) -> T) -> [T; 3] {
            std::array::from_fn(|i| operands.get(i).copied().map(value).unwrap_or_default())
        }
        let scalar = operands[0].scalar();
        match (scalar.is_float(), self.row().int, self.row().float) {
            (true, _, Native(eval) | Library(eval)) => {
                Const::float(self.result(scalar), eval(&read(operands, Const::as_float), scalar))
            }
            (false, Native(eval) | Library(eval), _) => {
                Const::int(self.result(scalar), eval(&read(operands, Const::as_int), scalar))
            }
            _ => unreachable!("`{}` is not defined on {scalar}", self.name()),
        }
    }
}

/// A tie goes to the second, as in Quadrants.
fn chosen_operand() -> Vec<Term> {
    vec![Term::when(ScalarOp::Eq, [Y2, B], ZERO, ONE), Term::when(ScalarOp::Eq, [Y2, B], ONE, ZERO)]
}

fn nan_or(scalar: Scalar, int: i128) -> Const {
    if scalar.is_float() { Const::float(scalar, f64::NAN) } else { Const::int(scalar, int) }
}

fn nonzero(divisor: i128) -> i128 {
    if divisor == 0 { 1 } else { divisor }
}

fn int_floor_mod(a: i128, b: i128) -> i128 {
    let rem = a % nonzero(b);
    if rem != 0 && (rem < 0) != (b < 0) { rem + b } else { rem }
}

fn int_pow(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let bits = (0..64).rev().map(|bit| exponent.unsigned_abs() >> bit & 1 == 1);
    bits.fold(1i128, |power, set| power.wrapping_mul(power).wrapping_mul(if set { base } else { 1 }))
}

fn float_floor_mod(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0f64.copysign(b),
        rem if (rem < 0.0) != (b < 0.0) => rem + b,
        rem => rem,
    }
}

fn float_floor_div(a: f64, b: f64) -> f64 {
    if b == 0.0 {
        return a / b;
    }
    let rem = a % b;
    let borrow = rem != 0.0 && (rem < 0.0) != (b < 0.0);
    match ((a - rem) / b).round() - f64::from(borrow) {
        0.0 => 0f64.copysign(a / b),
        quotient => quotient,
    }
}
