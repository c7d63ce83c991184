//! Decides what the entry module exports.
//!
//! With `__all__`, exactly the names in it. Without, every field and every kernel whose parameter types are concrete.
//! A parameter or a bag of `qdc.compose` stands for the fields that it holds.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::error::{Result, suggest};
use super::gradient::{Primal, by_name};
use super::interpreter::Interpreter;
use super::pattern::Pattern;
use super::python::Module;
use super::scope::Namespace;
use super::signature::{Callable, Defaults, Lowered, Widths};
use super::staged::{FROM_CHECKPOINT, LABEL, Storage};
use super::syntax::Survey;
use super::value::{Decorator, Value};
use super::{Entry, Exported, Options};
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::ir::FunctionKind;

struct Export {
    name: String,
    value: Value,
    /// Where the module binds the name.
    span: Option<Span>,
}

impl Interpreter<'_> {
    /// Reports each export that fails, and carries on with the others.
    pub fn lower_exports(&mut self, module: &Rc<Module>, options: &Options) -> Result<Vec<Exported>> {
        let Options { gradients, subgroups, .. } = options;
        let is_listed = module.scope.names.get("__all__").is_some();
        let exports = self.exports(module)?;
        // Fields go first, because one that a kernel meets without a name becomes private.
        let (fields, others): (Vec<_>, Vec<_>) = exports.iter().partition(|it| has_fields(&it.value));
        for field in fields.iter().sorted_by_key(|it| holding(&it.value) == Some(Holding::Members)) {
            self.span = field.span;
            self.export_field(&field.name, &field.value).unwrap_or_else(|error| self.report(*error));
        }
        self.span = None;
        if let Some(name) = gradients.iter().find(|&name| others.iter().all(|export| export.name != *name)) {
            let error = self.error("export", format!("a gradient is asked of `{name}`, but no such entry is exported"));
            return Err(suggest(error, name, others.iter().map(|export| &*export.name.clone().leak())).into());
        }
        let mut entries = Vec::new();
        for export in others {
            self.span = export.span;
            let is_asked = gradients.contains(&export.name);
            self.set_up(&export.value)?;
            match self.for_each_device(subgroups, |this| this.export_entry(export, is_asked)) {
                Ok(variants) => entries.extend(variants.into_iter().chain(self.resumes(export, subgroups)?)),
                Err(error) if error.code == "generic-kernel" => self.report(Diagnostic {
                    severity: if is_listed || is_asked { Severity::Error } else { Severity::Note },
                    message: format!("`{}` cannot be exported: {}", export.name, error.message),
                    ..*error
                }),
                Err(error) if error.code == "budget" && !self.budget.forgive() => return Err(error),
                Err(error) => self.report(*error),
            }
        }
        if entries.is_empty() && self.output.fields.is_empty() && !self.diagnostics.iter().any(Diagnostic::is_error) {
            self.span = module.span(&ruff_text_size::TextRange::default());
            let help = "at its top level, name a field or a kernel whose parameters have concrete types; \
                        for a method, make an instance and write `step = instance.step`";
            return self.fail_with("export", "this module exports nothing", help);
        }
        Ok(entries)
    }

    fn exports(&mut self, module: &Rc<Module>) -> Result<Vec<Export>> {
        let bindings = FxHashMap::from_iter(Survey::of(module.body).bound_names);
        let span_of = |name: &str| bindings.get(name).and_then(|at| module.span(at));
        let Some(listed) = module.scope.names.get("__all__") else {
            let exports = module.scope.names.keys().into_iter().filter_map(|name| {
                let held = module.scope.names.get(name)?;
                let value = match &held {
                    // A `-D` that is misspelt must not become an export.
                    Value::Deferred(it) if it.is_define() && !it.is_read() && span_of(name).is_none() => return None,
                    Value::Deferred(deferred) => self.glance_at(deferred).ok()?,
                    value => value.clone(),
                };
                let is_exported = has_fields(&value)
                    || Callable::of(&value).is_some_and(|it| it.function.decorator == Some(Decorator::Kernel));
                let value = if is_exported { self.read(held).ok()? } else { value };
                is_exported.then(|| Export { name: name.to_owned(), value, span: span_of(name) })
            });
            return Ok(exports.collect());
        };
        self.span = span_of("__all__");
        let names = self.read(listed).and_then(|listed| self.iterate(&listed))?;
        let names: Vec<_> = names.iter().map(|name| self.text(name)).try_collect()?;
        let exports = names.into_iter().unique().map(|name| {
            let value = self.attribute(&Value::Module(module.clone()), &name);
            Export { value: value.unwrap_or_else(|error| Value::Poison(error.into())), span: span_of(&name), name }
        });
        Ok(exports.collect())
    }

    /// Runs what `qdc.recorded.given` has attached to an entry. The kernels lowered so far saw another state.
    fn set_up(&mut self, entry: &Value) -> Result<()> {
        let Some(steps) = entry.namespace().and_then(|names| names.get("_set_up")) else { return Ok(()) };
        self.output.kernels.clear();
        self.iterate(&steps)?.iter().try_for_each(|step| self.call(step, [].into()).map(drop))
    }

    fn export_field(&mut self, name: &str, field: &Value) -> Result<()> {
        if let Some(holding) = holding(field) {
            let mut held = field.namespace().map(Namespace::pairs).into_iter().flatten();
            return held.try_for_each(|(member, held)| match holding {
                _ if !has_fields(&held) || is_exported(&held) => Ok(()),
                Holding::Field => self.export_field(name, &held),
                Holding::Members => self.export_member(name, member, &held),
            });
        }
        let Value::Array(array) = field else {
            let mut members = field.as_struct_field().into_iter().flat_map(|(_, members)| members);
            return members.try_for_each(|(member, field)| self.export_member(name, member, &field));
        };
        let ty = self.array_type(array)?;
        if let Some(first) = self.output.export_field(array, ty, name).filter(|first| *first != name) {
            let message = format!("`{name}` is the same field as `{first}`, and is exported only by that name");
            self.report(self.locate(Diagnostic::note("export", message)));
        }
        Ok(())
    }

    fn export_member(&mut self, outer: &str, member: &str, field: &Value) -> Result<()> {
        self.check_host_name(member)?;
        self.nested(|this| this.export_field(&format!("{outer}.{member}"), field))
    }

    fn export_entry(&mut self, Export { name, value, span }: &Export, is_asked: bool) -> Result<Exported> {
        let callable = match (Callable::of(value), value) {
            (_, Value::Poison(cause)) => return Err(Diagnostic::clone(cause).into()),
            (Some(it), _) if matches!(it.function.decorator, Some(Decorator::Adjoint | Decorator::Resume)) => {
                let help = "export the kernel, which comes with it; or export a plain function that calls it";
                return self.fail_with("export", format!("`{name}` is {}", value.describe()), help);
            }
            (Some(it), _) if !matches!(it.function.decorator, Some(Decorator::Func | Decorator::RealFunc)) => it,
            _ => {
                let message =
                    format!("only kernels, routines and fields can be exported, but `{name}` is {}", value.describe());
                return self.fail("export", message);
            }
        };
        self.span = None;
        let is_kernel = callable.function.decorator == Some(Decorator::Kernel);
        let widths = if is_kernel { Widths::Kernel } else { Widths::Python };
        let patterns = self.parameter_patterns(&callable, Defaults { widths, needs_grad: is_asked })?;
        let lowered = match is_kernel {
            true => self.lower_kernel(name, &callable.function, &patterns)?,
            false => self.lower_routine(name, &callable, &patterns)?,
        };
        self.span = *span;
        let entry = self.entry(name, &callable, &patterns, &lowered)?;
        let gradient = self.gradient(name, &Primal { callable, patterns, lowered }, is_asked);
        Ok(Exported { entry, gradient })
    }

    /// The entries that go on from a checkpoint of `export`, if it has any.
    fn resumes(&mut self, export: &Export, subgroups: &[u8]) -> Result<Vec<Exported>> {
        let Some(callable) = Callable::of(&export.value).filter(|it| it.function.has_checkpoints()) else {
            return Ok(Vec::new());
        };
        let name = format!("{}{}", export.name, qdc_bundle::Entry::RESUME);
        self.for_each_device(subgroups, |this| {
            let open = Defaults { widths: Widths::Kernel, needs_grad: false };
            let patterns = [this.parameter_patterns(&callable, open)?, vec![LABEL]].concat();
            let (kernel, kind) = (&callable.function, (&*name, FunctionKind::Routine));
            let lowered = this.emit_entry(kind, &kernel.definition, &patterns, |this, mut values| {
                let label = values.pop().expect("it has a pattern");
                let mut arguments = by_name(&callable, values);
                arguments.keywords.push((FROM_CHECKPOINT.into(), label));
                let status = this.call(&kernel.launched_as(Decorator::Resume), arguments)?;
                this.status_for_host(status.parts().into_iter().flat_map(|(_, parts, _)| parts).map(|it| it.1))
            })?;
            Ok(Exported { entry: this.entry(&name, &callable, &patterns, &lowered)?, gradient: None })
        })
    }

    pub fn entry(&mut self, name: &str, callable: &Callable, patterns: &[Pattern], lowered: &Lowered) -> Result<Entry> {
        let signature = self.signature(name, callable, patterns, lowered)?;
        let params = callable.function.definition.syntax.named_parameters().map(|it| it.name().as_str()).zip(patterns);
        let typed = params.chain([(qdc_bundle::Entry::RESULT, &lowered.result)]);
        let structs = typed.filter_map(|(name, pattern)| Some((name.to_owned(), self.output.add_struct(pattern)?)));
        Ok(Entry { signature, structs: structs.collect(), function: lowered.function, device: None })
    }
}

/// Bags may share a field, which keeps the first name that it is given.
fn is_exported(field: &Value) -> bool {
    matches!(field, Value::Array(array) if matches!(&array.storage, Storage::Module(id) if id.get().is_some()))
}

/// How an object of `qdc.compose` names the fields that it holds, as its class's `_exports` says.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    /// By the object's own name.
    Field,
    /// As `object.member`.
    Members,
}

fn holding(value: &Value) -> Option<Holding> {
    let Value::Instance(instance) = value else { return None };
    let kind =
        instance.class.lineage().filter(|class| class.is_stdlib).find_map(|it| it.members.names.get("_exports"))?;
    Some(if kind.is(&Value::str("members")) { Holding::Members } else { Holding::Field })
}

/// Whether it is a field, or stands for any number of them. A view is none: the host gets the array that it is a view of.
fn has_fields(value: &Value) -> bool {
    matches!(value, Value::Array(array) if matches!(array.storage, Storage::Module(_)))
        || value.as_struct_field().is_some()
        || holding(value).is_some()
}
