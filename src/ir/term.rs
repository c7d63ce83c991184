//! Formulas in the operands and the result of an op, in which the table of ops writes its derivatives.

use std::ops;

use super::{Builder, Const, ScalarOp, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A position among the operands, which the result follows.
    Variable(usize),
    Number(f64),
    Apply(ScalarOp, Vec<Term>),
    /// A condition, then what to give if it holds and if it does not.
    Choose(Box<[Term; 3]>),
}

pub const ZERO: Term = Term::Number(0.0);
pub const ONE: Term = Term::Number(1.0);

impl Term {
    pub fn apply(op: ScalarOp, operands: impl Into<Vec<Self>>) -> Self {
        Self::Apply(op, operands.into())
    }

    /// `then` if `op` holds of `pair`.
    pub fn when(op: ScalarOp, pair: [Self; 2], then: Self, otherwise: Self) -> Self {
        Self::Choose(Box::new([Self::apply(op, pair), then, otherwise]))
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Variable(position) => vec![*position],
            Self::Number(_) => Vec::new(),
            Self::Apply(_, operands) => operands.iter().flat_map(Self::variables).collect(),
            Self::Choose(parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }

    /// `variables` are floats of one type.
    pub fn emit(&self, b: &mut Builder, variables: &[Value]) -> Value {
        match self {
            Self::Variable(position) => variables[*position],
            Self::Number(number) => b.constant(Const::float(b.ty(variables[0]).scalar(), *number)),
            Self::Apply(op, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| operand.emit(b, variables)).collect();
                b.scalar(*op, &operands)
            }
            Self::Choose(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| part.emit(b, variables));
                b.select(condition, then, otherwise)
            }
        }
    }
}

macro_rules! operators {
    ($($op:ident::$method:ident),*) => {$(
        impl ops::$op for Term {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::apply(ScalarOp::$op, [self, other])
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl ops::Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        if let Self::Number(number) = self { Self::Number(-number) } else { Self::apply(ScalarOp::Neg, [self]) }
    }
}
