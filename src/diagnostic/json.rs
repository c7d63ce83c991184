//! Writes diagnostics for programs to read.
//!
//! Invariant: docs/cli.md promises this form. A key may be added, but none may go or change its meaning.

use serde_json::{Value, json};

use super::{Diagnostic, Label, Sources, Style};

impl Diagnostic {
    /// One line, with no newline at its end.
    pub fn to_json(&self, sources: &Sources) -> String {
        let labels = |labels: &[Label]| labels.iter().map(|each| label(each, sources)).collect::<Vec<_>>();
        let object = json!({
            "severity": self.severity.name(),
            "code": self.code,
            "message": self.message,
            "help": self.help,
            "labels": labels(&self.labels),
            "trace": labels(&self.trace),
            "rendered": self.render(sources, Style::Plain),
        });
        object.to_string()
    }
}

fn label(Label { span, text }: &Label, sources: &Sources) -> Value {
    let position = |offset| {
        let (line, column) = sources.position(span.file, offset);
        json!({ "line": line, "column": column })
    };
    json!({ "file": sources.name(span.file), "start": position(span.start), "end": position(span.end), "text": text })
}
