//! Draws diagnostics with miette.

use std::fmt::{self, Display};
use std::sync::Arc;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};

use super::{Diagnostic, Label, Severity, Sources, Span};

/// A runaway recursion has hundreds of like steps, so a trace shows only this many at each end.
const TRACE_ENDS: usize = 4;
/// A longer line, such as a generated table, is of no use to a reader, and miette cannot indent past column 65535.
const MAX_LINE_BYTES: usize = 4000;

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Colour,
}

impl Diagnostic {
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        // miette draws one file for each report, so labels in other files become steps of the trace.
        let file = self.labels.first().map(|label| label.span.file);
        let (here, elsewhere): (Vec<_>, Vec<_>) = self.labels.iter().partition(|label| Some(label.span.file) == file);
        let mut steps: Vec<_> =
            elsewhere.into_iter().chain(&self.trace).map(|step| Report::step(step, sources)).collect();
        if steps.len() > 2 * TRACE_ENDS + 1 {
            let hidden = TRACE_ENDS..steps.len() - TRACE_ENDS;
            let gap = Report::new(format!("{} more steps are not shown", hidden.len()), &[], sources);
            steps.splice(hidden, [gap]);
        }
        let severity = match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        };
        let report = Report {
            severity,
            code: Some(format!("{}[{}]", self.severity.name(), self.code)),
            help: self.help.clone(),
            steps,
            ..Report::new(self.message.clone(), &here, sources)
        };

        let theme = match style {
            Style::Plain => GraphicalTheme::unicode_nocolor(),
            Style::Colour => GraphicalTheme::unicode(),
        };
        let mut text = String::new();
        GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .with_show_related_as_nested(true)
            .render_report(&mut text, &report)
            .expect("a string takes any text");
        text
    }
}

fn touches_long_line(span: Span, sources: &Sources) -> bool {
    let text = sources.text(span.file);
    let start = text[..span.start as usize].rfind('\n').map_or(0, |end| end + 1);
    let end = text[span.end as usize..].find('\n').map_or(text.len(), |rest| span.end as usize + rest);
    text[start..end].lines().any(|line| line.len() > MAX_LINE_BYTES)
}

#[derive(Debug)]
struct Report {
    severity: miette::Severity,
    code: Option<String>,
    message: String,
    source: Option<NamedSource<Arc<str>>>,
    labels: Vec<LabeledSpan>,
    help: Option<String>,
    steps: Vec<Report>,
}

impl Report {
    fn new(message: String, labels: &[&Label], sources: &Sources) -> Self {
        if let Some(Label { span, .. }) = labels.iter().find(|label| touches_long_line(label.span, sources)) {
            let place = format!("{}:{}", sources.name(span.file), sources.line(*span));
            return Self::new(format!("{message} (at {place}, which is too long to show)"), &[], sources);
        }
        let source = labels.first().map(|label| {
            let file = label.span.file;
            NamedSource::new(sources.name(file), sources.text(file).clone())
        });
        let labels = labels.iter().enumerate().map(|(position, Label { span, text })| {
            let text = (!text.is_empty()).then(|| text.clone());
            let range = span.start as usize..span.end as usize;
            match position {
                0 => LabeledSpan::new_primary_with_span(text, range),
                _ => LabeledSpan::new_with_span(text, range),
            }
        });
        let severity = miette::Severity::Advice;
        Self { severity, code: None, message, source, labels: labels.collect(), help: None, steps: Vec::new() }
    }

    fn step(step: &Label, sources: &Sources) -> Self {
        Self::new(step.text.clone(), &[&Label { span: step.span, text: String::new() }], sources)
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Report {}

impl miette::Diagnostic for Report {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        self.code.as_ref().map(|code| Box::new(code) as _)
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        self.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.source.as_ref().map(|source| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn miette::Diagnostic> + '_>> {
        Some(Box::new(self.steps.iter().map(|step| step as _)))
    }
}
