//! Makes diagnostics from the interpreter's position.
//!
//! Invariant: an error points at the user's source, even when `stdlib/` finds it, and lists the calls that led there.

use super::interpreter::Interpreter;
use super::scope::Name;
use super::value::Value;
use crate::diagnostic::{Diagnostic, Label};

/// How the help that suggests `-D` starts, and how it ends while no name is known.
const DEFINE_LEAD: &str = "give the value with ";
const ANY_DEFINE: &str = "`-D module.name=EXPR`";

pub type Result<T> = std::result::Result<T, Box<Diagnostic>>;

const ALREADY_REPORTED: &str = "already-reported";

/// The error for what fails only because of one that the user has been told of.
pub fn already_reported() -> Box<Diagnostic> {
    Diagnostic::error(ALREADY_REPORTED, "this follows from an earlier error").into()
}

impl Interpreter<'_> {
    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::error(code, message))
    }

    pub fn fail<T>(&self, code: &'static str, message: impl Into<String>) -> Result<T> {
        Err(self.error(code, message).into())
    }

    pub fn fail_with<T>(&self, code: &'static str, message: impl Into<String>, help: impl Into<String>) -> Result<T> {
        Err(self.error(code, message).help(help).into())
    }

    /// Refuses a feature of Python or Quadrants that qdc lacks.
    pub fn unsupported<T>(&self, feature: &str) -> Result<T> {
        self.fail("unsupported", format!("qdc does not support {feature}"))
    }

    /// Refuses `found`, where `wanted` is needed.
    pub fn expected<T>(&self, wanted: &str, found: &Value) -> Result<T> {
        match found {
            Value::Poison(cause) => Err(self.poisoned(cause, "it")),
            _ => self.fail("type", format!("expected {wanted}, but this is {}", found.describe())),
        }
    }

    /// Refuses a run-time value in the role of `what`.
    pub fn not_static<T>(&self, what: &str) -> Result<T> {
        let runner = if self.stage.is_routine() { "routine" } else { "kernel" };
        self.fail_with(
            "not-static",
            format!("{what} must be known while compiling, but this one is not known until the {runner} runs"),
            "literals, globals, the shapes of fields and `qd.template()` parameters are known; \
             variables, other parameters and the shapes of ndarrays are not",
        )
    }

    /// As [`Self::not_static`], where the value is at hand.
    pub fn not_known<T>(&self, value: &Value, what: &str) -> Result<T> {
        value.first_formula().map_or_else(|| self.not_static(what), |it| self.set_at_load("not-static", it, what))
    }

    /// The error for using `subject`, which could not be evaluated because of `cause`.
    pub fn poisoned(&self, cause: &Diagnostic, subject: &str) -> Box<Diagnostic> {
        if cause.labels.is_empty() {
            return self.locate(cause.clone()).into();
        }
        let mut error = cause.clone();
        let here = self.span.map(|span| Label { span, text: format!("{subject} is needed here") });
        for step in here.into_iter().chain(self.calls()) {
            if error.labels.iter().chain(&error.trace).all(|known| known.span != step.span) {
                error.trace.push(step);
            }
        }
        error.into()
    }

    /// Points `diagnostic` at what is being evaluated.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.span {
            Some(span) => Diagnostic { trace: self.calls().collect(), ..diagnostic.label(span, "") },
            None => diagnostic,
        }
    }

    /// Keeps `diagnostic` for the user, unless it repeats what was said about the same place.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        if diagnostic.code == ALREADY_REPORTED {
            return;
        }
        if diagnostic.is_error() {
            let foretells = |other: &Diagnostic| !other.is_error() && matches!(other.code, "lost-export" | "budget");
            self.diagnostics.retain(|other| !foretells(other) || other.labels != diagnostic.labels);
        }
        let repeats = |other: &Diagnostic| other.labels == diagnostic.labels && other.message == diagnostic.message;
        if !self.diagnostics.iter().any(repeats) {
            self.diagnostics.push(diagnostic);
        }
    }

    /// The calls made since the innermost module began to run. What imported that module is beside the point.
    fn calls(&self) -> impl Iterator<Item = Label> {
        let calls = self.frames().map_while(|frame| frame.call.as_ref());
        calls.filter(|call| !call.definition.module.is_stdlib).filter_map(|call| {
            Some(Label { span: call.site?, text: format!("`{}` is called here", call.definition.name) })
        })
    }
}

/// Suggests the one of `candidates` that `name` is most likely a slip for.
pub fn suggest(error: Diagnostic, name: &str, candidates: impl IntoIterator<Item = Name>) -> Diagnostic {
    let distances = candidates.into_iter().map(|candidate| (strsim::osa_distance(name, candidate), candidate));
    match distances.filter(|&(distance, _)| (1..=name.len() / 3).contains(&distance)).min() {
        Some((_, candidate)) => error.help(format!("did you mean `{candidate}`?")),
        None => error,
    }
}

/// Says that `-D` can give `module.name`, whose value `error` is about. Of the names on the way from the fault to
/// the kernel, the first mends the most and the last is the likeliest to be a plain value, so those two are kept.
pub fn suggest_define(mut error: Box<Diagnostic>, module: &str, name: &str) -> Box<Diagnostic> {
    const OR: &str = " or ";

    let (help, flag) = (error.help.take().unwrap_or_default(), format!("`-D {module}.{name}=EXPR`"));
    error.help = Some(match help.split_once(DEFINE_LEAD) {
        Some(_) if help.contains(&flag) => help,
        Some((advice, ANY_DEFINE)) => format!("{advice}{DEFINE_LEAD}{flag}"),
        Some((advice, flags)) => format!("{advice}{DEFINE_LEAD}{}{OR}{flag}", flags.split(OR).next().unwrap_or(flags)),
        None if help.is_empty() => format!("{DEFINE_LEAD}{flag}"),
        None if help.ends_with('?') => format!("{help} If not, {DEFINE_LEAD}{flag}"),
        None => format!("{help}; or {DEFINE_LEAD}{flag}"),
    });
    error
}

/// Takes back the names that were suggested, because what `-D` should give is the result of calling them.
pub fn suggest_defining_result(mut error: Box<Diagnostic>) -> Box<Diagnostic> {
    if let Some((advice, _)) = error.help.as_ref().and_then(|help| help.split_once(DEFINE_LEAD)) {
        error.help = Some(format!("{advice}{DEFINE_LEAD}{ANY_DEFINE}"));
    }
    error
}

/// "1 index", "2 indices".
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
