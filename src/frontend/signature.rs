//! What annotations say about the parameters and results of an entry, and how the host sees those.

use std::rc::Rc;

use itertools::Itertools;
use qdc_bundle::{Param, ParamKind, Returns, Signature};
use ruff_python_ast as ast;

use super::error::Result;
use super::interpreter::{Dialect, Interpreter};
use super::pattern::{Group, Leaf, Pattern};
use super::scope::{Name, ScopeKind};
use super::staged::{Annotation, ArrayType, Axes, FROM_CHECKPOINT, Shape};
use super::syntax::docstring;
use super::value::{Definition, Function, Syntax, Value};
use crate::analysis::use_counts;
use crate::ir::{self, Scalar, Shadow};

/// A function that is exported, with the object that it is a method of.
pub struct Callable {
    pub function: Rc<Function>,
    pub def: &'static ast::StmtFunctionDef,
    pub receiver: Option<Value>,
}

impl Callable {
    pub fn of(value: &Value) -> Option<Self> {
        let (function, receiver) = match value {
            Value::Function(function) => (function.clone(), None),
            Value::Method(method) => (method.function.clone(), Some(method.receiver.clone())),
            _ => return None,
        };
        let Syntax::Def(def) = function.definition.syntax else { return None };
        Some(Self { function, def, receiver })
    }
}

/// A function whose parameters are the leaves of some patterns.
#[derive(Clone)]
pub struct Lowered {
    pub function: ir::FuncId,
    /// For each of those leaves, whether it is a parameter: a member that nothing uses is not.
    pub kept: Vec<bool>,
    pub result: Pattern,
    /// The labels of a kernel's checkpoints.
    pub checkpoints: Vec<i32>,
}

/// What `int` and `float` mean in an annotation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Widths {
    Kernel,
    Python,
}

/// What an entry's annotations leave unsaid.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub widths: Widths,
    pub needs_grad: bool,
}

impl Interpreter<'_> {
    /// A pattern for each named parameter. Fails with the code `generic-kernel` if a type is left open.
    pub fn parameter_patterns(&mut self, callable: &Callable, open: Defaults) -> Result<Vec<Pattern>> {
        let (definition, all) = (&callable.function.definition, &callable.def.parameters);
        let declaration = self.frame_for(definition, Dialect::Python, ScopeKind::Kernel);
        self.in_frame(declaration, |this| {
            if let Some(variadic) = all.vararg.as_deref().or(all.kwarg.as_deref()) {
                return this.at(variadic, |this| this.fail("annotation", "an entry cannot take `*args` or `**kwargs`"));
            }
            let annotations = this.annotations(definition)?;
            let named =
                all.iter_non_variadic_params().zip(&annotations.parameters).skip(callable.receiver.iter().len());
            let patterns = named.map(|(syntax, annotation)| {
                this.at(syntax, |this| match &syntax.default {
                    Some(_) if open.widths == Widths::Kernel => this.fail(
                        "annotation",
                        format!("`{}` has a default, but a kernel's parameters cannot", syntax.name()),
                    ),
                    _ => this.parameter_pattern(syntax.name(), annotation, open),
                })
            });
            callable.receiver.iter().cloned().map(Pattern::Known).map(Ok).chain(patterns).collect()
        })
    }

    fn parameter_pattern(&mut self, name: &str, annotation: &Annotation, open: Defaults) -> Result<Pattern> {
        let (leaf, help) = match annotation {
            Annotation::Array { element, rank, needs_grad } => (
                self.concrete(element)?.zip(*rank).map(|((scalar, element), rank)| {
                    let has_grad = scalar.is_float() && needs_grad.unwrap_or(open.needs_grad);
                    let shadows = has_grad.then_some(Shadow::Grad).into_iter().collect();
                    Leaf::Array(ArrayType { scalar, element, is_field: false, axes: Axes::row_major(rank), shadows })
                }),
                "give its element type and its number of axes, as in `qd.types.NDArray[qd.f32, 2]`, \
                 or export a plain function that launches it",
            ),
            Annotation::Template => (None, "export a plain function that launches it with that argument"),
            // A member whose type is open is no obstacle unless it is used.
            Annotation::Object(class) => {
                let members = self.member_annotations(class)?.into_iter().map(|(member, annotation)| {
                    let pattern =
                        self.nested(|this| this.parameter_pattern(&format!("{name}.{member}"), &annotation, open));
                    (member, pattern.unwrap_or_else(|error| Pattern::Known(Value::Poison(error.into()))))
                });
                return Ok(Pattern::Group(Group::Object(class.clone()), members.collect()));
            }
            Annotation::Other(value) => {
                return self.fail_with(
                    "annotation",
                    format!("`{name}` is annotated with {}, which an entry cannot take", value.describe()),
                    "it can take numbers, vectors, matrices, `qd.types.NDArray[dtype, axes]`, structs and dataclasses",
                );
            }
            _ => (
                self.numbers_leaf(annotation, open.widths)?,
                "annotate it with a type such as `qd.f32` or `qd.math.vec3`",
            ),
        };
        match leaf {
            Some(leaf) => Ok(Pattern::Leaf(leaf)),
            None => self.fail_with("generic-kernel", format!("the type of its parameter `{name}` is left open"), help),
        }
    }

    fn numbers_leaf(&self, annotation: &Annotation, widths: Widths) -> Result<Option<Leaf>> {
        let is_pythons = widths == Widths::Python
            && matches!(annotation, Annotation::Numeric { dtype: Some(Value::Class(_)), shape: Some(Shape::Scalar) });
        Ok(self.concrete(annotation)?.map(|(scalar, shape)| match scalar {
            _ if !is_pythons || scalar == Scalar::U1 => Leaf::Numbers(scalar, shape),
            _ => Leaf::Numbers(if scalar.is_float() { Scalar::F64 } else { Scalar::I64 }, shape),
        }))
    }

    /// What a return annotation promises.
    pub fn result_pattern(&mut self, annotation: &Annotation, widths: Widths) -> Result<Pattern> {
        let (group, parts) = match annotation {
            Annotation::Missing => return Ok(Pattern::Known(Value::None)),
            Annotation::Tuple(items) => (Group::Tuple, items.iter().map(|item| ("", item.clone())).collect()),
            Annotation::Object(class) if class.is_struct() => {
                (Group::Object(class.clone()), self.member_annotations(class)?)
            }
            _ => {
                return match self.numbers_leaf(annotation, widths)? {
                    Some(leaf) => Ok(Pattern::Leaf(leaf)),
                    None => self.fail(
                        "annotation",
                        "only numbers, vectors, matrices and structs of stated types can be returned",
                    ),
                };
            }
        };
        let parts = parts
            .iter()
            .map(|(name, part): &(Name, _)| Ok((*name, self.nested(|this| this.result_pattern(part, widths))?)));
        Ok(Pattern::Group(group, parts.collect::<Result<_>>()?))
    }

    /// The numbers of `value`, which the function that is being emitted returns, as `pattern` has them.
    pub fn results(&mut self, value: &Value, pattern: &Pattern) -> Result<ir::Values> {
        match (value, pattern) {
            (Value::None, Pattern::Known(_)) => {}
            (_, Pattern::Known(_)) => {
                let help = "add one, such as `-> qd.f32`";
                return self.fail_with("annotation", "this returns a value, but has no return annotation", help);
            }
            (Value::None, _) => return self.fail("annotation", "this has a return annotation, but returns nothing"),
            (_, Pattern::Group(_, parts)) if value.parts().is_none_or(|(_, given, _)| given.len() != parts.len()) => {
                return self.expected(&format!("the {} values that the annotation states", parts.len()), value);
            }
            _ => {}
        }
        let mut values = ir::Values::new();
        self.scatter(pattern, Some(value), &mut |this, leaf, part| {
            let part = this.read(part.cloned().unwrap_or(Value::None))?;
            this.operands_for(leaf, &part, "the result").map(|own| values.extend(own))
        })?;
        Ok(values)
    }

    pub fn signature(
        &mut self,
        name: &str,
        callable: &Callable,
        patterns: &[Pattern],
        lowered: &Lowered,
    ) -> Result<Signature> {
        let definition = &callable.function.definition;
        let params = leaves(definition, patterns).into_iter().zip(&lowered.kept).filter(|(_, is_kept)| **is_kept);
        let params = params.flat_map(|((name, leaf), _)| match leaf {
            Leaf::Numbers(scalar, shape) => {
                vec![Param { name, element: shape.element(scalar), kind: ParamKind::Value }]
            }
            Leaf::Array(ArrayType { scalar, element, axes, shadows, .. }) => {
                let kind = || ParamKind::Array { rank: axes.rank() as u8, written: false };
                let names = [name.clone()].into_iter().chain(shadows.iter().map(|it| format!("{name}.{}", it.name())));
                names.map(|name| Param { name, element: element.element(scalar), kind: kind() }).collect()
            }
        });
        let declared = parameter_names(definition).zip(definition.defaults.iter().chain([&None])).take(patterns.len());
        let declared = declared.skip(callable.receiver.iter().len()).map(|(name, default)| {
            let default = default.as_ref().map(|default| self.literal_text(default)).transpose()?;
            Result::Ok(qdc_bundle::Declared { name: name.to_owned(), default })
        });
        let (declared, params) = (declared.try_collect()?, params.collect());
        let (doc, returns) = (docstring(&callable.def.body), self.returns(&lowered.result)?);
        Ok(Signature { name: name.to_owned(), doc, declared, params, returns })
    }

    fn literal_text(&mut self, default: &Value) -> Result<String> {
        let default = self.read(default.clone())?;
        match default.is_numeric() || default.is_sequence() {
            true => self.numeric(&default).and_then(|default| self.repr(default.plain())),
            false => self.expected("a number, a vector or a matrix as the default of an exported function", &default),
        }
    }

    fn returns(&self, result: &Pattern) -> Result<Returns> {
        let elements = result.leaves("").into_iter().filter_map(|(path, leaf)| match leaf {
            Leaf::Numbers(scalar, shape) => Some((path.trim_start_matches('.').to_owned(), shape.element(scalar))),
            Leaf::Array(_) => None,
        });
        let (names, mut elements): (Vec<_>, Vec<_>) = elements.unzip();
        Ok(match result {
            Pattern::Known(_) => Returns::Nothing,
            Pattern::Leaf(_) => Returns::One(elements.remove(0)),
            Pattern::Group(Group::Object(_), _) => Returns::Struct(names, elements),
            Pattern::Group(_, parts) if parts.iter().all(|(_, part)| matches!(part, Pattern::Leaf(_))) => {
                Returns::Tuple(elements)
            }
            Pattern::Group(..) => return self.unsupported("an entry that returns a struct or a tuple inside a tuple"),
        })
    }

    /// Emits a function whose parameters are the leaves of `patterns`, less the members that it does not use. `body`
    /// goes from the value of each named parameter to the result and its pattern.
    pub fn emit_entry(
        &mut self,
        (name, kind): (&str, ir::FunctionKind),
        definition: &Definition,
        patterns: &[Pattern],
        body: impl FnOnce(&mut Self, Vec<Value>) -> Result<(Value, Pattern)>,
    ) -> Result<Lowered> {
        let (leaves, mut result) = (leaves(definition, patterns), Pattern::Known(Value::None));
        let types = leaves.iter().flat_map(|(_, leaf)| leaf.types()).collect_vec();
        let mut function = self.emit_function(name, kind, &types, |this, mut params| {
            let arguments = patterns.iter().map(|pattern| this.unpack(pattern, &mut params)).try_collect()?;
            let value;
            (value, result) = body(this, arguments)?;
            this.results(&value, &result)
        })?;
        let kept = drop_unused_members(&mut function, &leaves);
        let function = self.output.add_function(function);
        self.note_shadows(
            function,
            leaves.iter().zip(&kept).filter_map(|((_, leaf), is_kept)| is_kept.then_some(leaf)),
        );
        Ok(Lowered { function, kept, result, checkpoints: Vec::new() })
    }

    fn note_shadows<'l>(&mut self, function: ir::FuncId, leaves: impl Iterator<Item = &'l Leaf>) {
        let mut params = self.output.module.functions[function].body.params.as_slice();
        for leaf in leaves {
            let own = params.split_off(..leaf.types().len()).expect("each leaf has its parameters");
            let Leaf::Array(ty) = leaf else { continue };
            for (&kind, &shadow) in ty.shadows.iter().zip(&own[1..]) {
                self.output.shadows.params.entry((function, kind)).or_default().push((own[0], shadow));
            }
        }
    }
}

/// Only a kernel's `resume` has a pattern for the last.
pub fn parameter_names(definition: &Definition) -> impl Iterator<Item = Name> + use<> {
    definition.syntax.named_parameters().map(|parameter| parameter.name().as_str()).chain([FROM_CHECKPOINT])
}

fn leaves(definition: &Definition, patterns: &[Pattern]) -> Vec<(String, Leaf)> {
    parameter_names(definition).zip(patterns).flat_map(|(name, pattern)| pattern.leaves(name)).collect()
}

/// Gives whether each of `leaves` is kept.
fn drop_unused_members(function: &mut ir::Function, leaves: &[(String, Leaf)]) -> Vec<bool> {
    // A routine widens each number as it takes it, whether or not it goes on to use it.
    let mut uses = use_counts(&function.body);
    function.body.insts.retain(|inst| {
        let is_idle = inst.op == ir::Op::Cast && uses[inst.results[0]] == 0;
        inst.operands.iter().filter(|_| is_idle).for_each(|&operand| uses[operand] -= 1);
        !is_idle
    });
    let all = std::mem::take(&mut function.body.params);
    let mut rest = all.as_slice();
    let keep = |(path, leaf): &(String, Leaf)| {
        let own = rest.split_off(..leaf.types().len()).expect("each leaf has its parameters");
        let is_kept = !path.contains('.') || own.iter().any(|&param| uses[param] > 0);
        function.body.params.extend(own.iter().copied().filter(|_| is_kept));
        is_kept
    };
    leaves.iter().map(keep).collect()
}
