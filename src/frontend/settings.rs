//! What `qd.init` says about the meaning of kernels.
//!
//! Invariant: an option that the source gives is never dropped in silence. It holds, is poison, or draws a warning.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Keyword};

use super::error::Result;
use super::interpreter::Interpreter;
use super::python::Module;
use super::value::Value;
use crate::diagnostic::{Diagnostic, Severity};
use crate::ir::Scalar;

const KEYWORDS: [&str; 6] = ["default_fp", "default_ip", "fast_math", "random_seed", "debug", "check_out_of_bound"];

/// What kernels check as they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    Nothing,
    Indices,
    /// Assertions and integer divisors too.
    All,
}

/// The options of `qd.init` that change what a kernel means. Any may be poison.
pub struct Settings {
    pub default_fp: Value,
    pub default_ip: Value,
    pub fast_math: Value,
    pub random_seed: Value,
    pub debug: Value,
    pub check_out_of_bound: Value,
    /// What those two and the command line come to.
    pub checks: Checks,
    /// Whether `qd.init` has run.
    pub are_given: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_fp: Value::Dtype(Scalar::F32),
            default_ip: Value::Dtype(Scalar::I32),
            fast_math: Value::Bool(true),
            random_seed: Value::Int(0),
            debug: Value::Bool(false),
            check_out_of_bound: Value::Bool(false),
            checks: Checks::Nothing,
            are_given: false,
        }
    }
}

impl Settings {
    /// `options` are in the order of [`KEYWORDS`]. `None` asks for the default, and poison is kept.
    pub fn given(options: &[Value]) -> Self {
        let mut settings = Self { are_given: true, ..Self::default() };
        for (setting, option) in settings.options().into_iter().zip(options).filter(|(_, it)| !it.is(&Value::None)) {
            *setting = option.clone();
        }
        settings
    }

    /// Poisons the setting that `keyword` names, or all of them for a `**`.
    pub fn poison(&mut self, keyword: Option<&str>, poison: &Value) {
        for (name, setting) in KEYWORDS.into_iter().zip(self.options()) {
            if keyword.is_none_or(|keyword| keyword == name) {
                *setting = poison.clone();
            }
        }
    }

    fn options(&mut self) -> [&mut Value; KEYWORDS.len()] {
        let Self { default_fp, default_ip, fast_math, random_seed, debug, check_out_of_bound, .. } = self;
        [default_fp, default_ip, fast_math, random_seed, debug, check_out_of_bound]
    }
}

impl Interpreter<'_> {
    pub fn default_float(&self) -> Result<Scalar> {
        match self.settings.default_fp {
            Value::Dtype(scalar) if scalar.is_float() => Ok(scalar),
            ref other => self.expected("`qd.f16`, `qd.f32` or `qd.f64` as the `default_fp` of `qd.init`", other),
        }
    }

    pub fn default_int(&self) -> Result<Scalar> {
        match self.settings.default_ip {
            Value::Dtype(scalar @ (Scalar::I32 | Scalar::I64)) => Ok(scalar),
            ref other => self.expected("`qd.i32` or `qd.i64` as the `default_ip` of `qd.init`", other),
        }
    }

    pub fn random_seed(&self) -> Result<i128> {
        let seed = &self.settings.random_seed;
        seed.as_int().map_or_else(|| self.expected("an integer as the `random_seed` of `qd.init`", seed), Ok)
    }

    /// Checks change no result, so an option that cannot be evaluated draws only a warning.
    pub fn settle_checks(&mut self, is_debug_build: bool) -> Result<()> {
        let (debug, indices) = (self.settings.debug.clone(), self.settings.check_out_of_bound.clone());
        let mut is_on = |option: Value| {
            let Value::Poison(cause) = option else { return self.truth(&option) };
            let message = format!("kernels are compiled without this option's checks: {}", cause.message);
            let warning = Diagnostic { severity: Severity::Warning, message, ..Diagnostic::clone(&cause) };
            self.report(warning.help("`--debug` turns on every check"));
            Ok(false)
        };
        let checks = match () {
            () if is_debug_build || is_on(debug)? => Checks::All,
            () if is_on(indices)? => Checks::Indices,
            () => Checks::Nothing,
        };
        self.settings.checks = checks;
        Ok(())
    }

    /// Warns if `qd.init` has not run, although `entry` calls it with a setting: in its `__main__` block, say.
    pub fn check_init(&mut self, entry: &Module) {
        let mut search = InitSearch(None);
        search.visit_body(entry.body);
        if let Some(span) = search.0.filter(|_| !self.settings.are_given).and_then(|keyword| entry.span(keyword)) {
            let warning = Diagnostic::warning("unused-init", "this `qd.init` does not run when the module is imported");
            self.report(warning.label(span, "so kernels are compiled without this").help("call it at the top level"));
        }
    }
}

/// Finds a setting among the arguments of a call of `init`.
struct InitSearch(Option<&'static Keyword>);

impl Visitor<'static> for InitSearch {
    fn visit_expr(&mut self, expr: &'static Expr) {
        if let Expr::Call(call) = expr
            && call.func.as_attribute_expr().is_some_and(|function| function.attr.as_str() == "init")
        {
            self.0 = self.0.or_else(|| KEYWORDS.iter().find_map(|keyword| call.arguments.find_keyword(keyword)));
        }
        visitor::walk_expr(self, expr);
    }
}
