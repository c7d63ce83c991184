//! What the compiler tells its user.
//!
//! Invariant: a diagnostic is data, in the user's terms and never in the IR's. Only [`Diagnostic::render`] and
//! [`Diagnostic::to_json`] make text.

mod json;
mod render;
mod source;

use serde::{Deserialize, Serialize};

pub use render::Style;
pub use source::{FileId, Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// A stretch of source, and what to say about it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The kind of fault, in kebab case. It stays the same when the message is reworded.
    pub code: &'static str,
    pub message: String,
    /// The first label is where the fault is.
    pub labels: Vec<Label>,
    /// How the compiler got there, innermost first: inlined calls, or the uses of a value that cannot be evaluated.
    pub trace: Vec<Label>,
    /// What to do about it.
    pub help: Option<String>,
}

/// A diagnostic in every form, which needs its sources no longer.
#[derive(Serialize, Deserialize)]
pub struct Rendered {
    pub plain: String,
    pub colour: String,
    pub json: String,
}

impl Diagnostic {
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    /// A fault in the compiler itself.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::error("internal", message).help("this is a bug in qdc: please report it, with the source")
    }

    pub fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    pub fn note(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message.into())
    }

    fn new(severity: Severity, code: &'static str, message: String) -> Self {
        Self { severity, code, message, labels: Vec::new(), trace: Vec::new(), help: None }
    }

    /// Points at `span`. The text may be empty.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push(Label { span, text: text.into() });
        self
    }

    /// Points at the first of `spans`. The others are the calls that lead to it.
    pub fn at(self, mut spans: impl Iterator<Item = Span>) -> Self {
        let labelled = spans.next().into_iter().fold(self, |this, span| this.label(span, ""));
        spans.fold(labelled, |this, call| this.via(call, "called from here"))
    }

    /// Adds the next step outwards to the trace.
    pub fn via(mut self, span: Span, text: impl Into<String>) -> Self {
        self.trace.push(Label { span, text: text.into() });
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn rendered(&self, sources: &Sources) -> Rendered {
        let [plain, colour] = [Style::Plain, Style::Colour].map(|style| self.render(sources, style));
        Rendered { plain, colour, json: self.to_json(sources) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
