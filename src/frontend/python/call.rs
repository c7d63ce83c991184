//! Calls: evaluates arguments, matches them to parameters and runs the callee.

use std::mem::replace;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr};

use super::Flow;
use crate::frontend::error::{Result, counted, suggest, suggest_defining_result};
use crate::frontend::interpreter::{Call, Dialect, Frame, Interpreter};
use crate::frontend::natives::Native;
use crate::frontend::scope::{Name, Namespace, ScopeKind};
use crate::frontend::value::{Decorator, Definition, Function, Syntax, Value};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Rc<str>, Value)>,
}

impl<const N: usize> From<[Value; N]> for Arguments {
    fn from(positional: [Value; N]) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }
}

impl Arguments {
    pub fn after(mut self, first: Value) -> Self {
        self.positional.insert(0, first);
        self
    }
}

/// How an argument names its parameter.
#[derive(Clone, Copy)]
enum Slot {
    Position(usize),
    Keyword(Name),
}

impl Interpreter<'_> {
    /// Gives the result, and whether the callee is `qd.static`.
    pub fn call_expression(&mut self, call: &'static ast::ExprCall) -> Result<(Value, bool)> {
        let callee = self.eval(&call.func).map_err(|error| {
            let (fault, here) = (error.labels.first().map(|label| label.span), self.frame.module.span(call));
            let is_in_callee = fault.zip(here).is_some_and(|(a, b)| (a.file, a.start) == (b.file, b.start));
            if is_in_callee { suggest_defining_result(error) } else { error }
        })?;
        let is_static = matches!(callee, Value::Native(native) if native.is_static());
        let arguments = match is_static {
            true => self.statically(|this| this.arguments(&callee, &call.arguments))?,
            false => self.arguments(&callee, &call.arguments)?,
        };
        Ok((self.call(&callee, arguments)?, is_static))
    }

    /// Evaluates by Python's rules, even in a kernel.
    pub fn statically<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let dialect = replace(&mut self.frame.dialect, Dialect::Python);
        let was_static = replace(&mut self.stage.is_static, true);
        let result = run(self);
        (self.frame.dialect, self.stage.is_static) = (dialect, was_static);
        result
    }

    fn arguments(&mut self, callee: &Value, syntax: &'static ast::Arguments) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in &syntax.args {
            match argument {
                Expr::Starred(starred) => {
                    arguments.positional.extend(self.eval(&starred.value).and_then(|all| self.items(&all))?);
                }
                Expr::Generator(lazy) if self.stage.is_routine() && self.reads_to_the_end(callee) => {
                    let items = self.at(lazy, |this| this.collect(&lazy.elt, &lazy.generators))?;
                    arguments.positional.push(self.list(items));
                }
                _ => {
                    let slot = Slot::Position(arguments.positional.len());
                    arguments.positional.push(self.argument(callee, slot, argument)?);
                }
            }
        }
        arguments.keywords = self.keywords(callee, &syntax.keywords)?;
        Ok(arguments)
    }

    pub(super) fn keywords(
        &mut self,
        callee: &Value,
        syntax: &'static [ast::Keyword],
    ) -> Result<Vec<(Rc<str>, Value)>> {
        let mut keywords = Vec::new();
        for ast::Keyword { arg, value, .. } in syntax {
            match arg {
                Some(name) => keywords.push((name.as_str().into(), self.argument(callee, Slot::Keyword(name), value)?)),
                None => keywords.extend(self.eval(value).and_then(|all| self.keywords_from(&all))?),
            }
        }
        Ok(keywords)
    }

    /// What `**dict` passes.
    pub fn keywords_from(&mut self, dict: &Value) -> Result<Vec<(Rc<str>, Value)>> {
        let keywords = self.pairs(dict)?.into_iter().map(|(name, value)| match name.plain() {
            Value::Str(name) => Ok((name.clone(), value)),
            _ => self.expected("a string as a keyword", &name),
        });
        keywords.collect()
    }

    fn argument(&mut self, callee: &Value, slot: Slot, expr: &'static Expr) -> Result<Value> {
        let by_reference = match (callee, slot) {
            (Value::Native(native), _) => native.takes_references,
            (Value::Function(function), _) => self.is_template(function, slot)?,
            (Value::Method(method), Slot::Position(position)) => {
                self.is_template(&method.function, Slot::Position(position + 1))?
            }
            (Value::Method(method), _) => self.is_template(&method.function, slot)?,
            _ => false,
        };
        if by_reference { self.eval_reference(expr) } else { self.eval_or_poison(expr) }
    }

    /// Whether the receiver of the method `function` is passed as a place.
    pub fn takes_receiver_by_reference(&mut self, function: &Function) -> Result<bool> {
        self.is_template(function, Slot::Position(0))
    }

    fn is_template(&mut self, function: &Function, slot: Slot) -> Result<bool> {
        if function.decorator.is_none() || !self.stage.is_on_device() {
            return Ok(false);
        }
        let position = match slot {
            Slot::Position(position) => Some(position),
            Slot::Keyword(name) => function.definition.syntax.named_parameters().position(|p| p.name() == name),
        };
        let annotations = self.annotations(&function.definition)?;
        Ok(position.and_then(|position| annotations.parameters.get(position)).is_some_and(|it| it.is_template()))
    }

    pub fn call(&mut self, callee: &Value, arguments: Arguments) -> Result<Value> {
        match callee {
            Value::Function(function) => self.call_function(function, arguments),
            Value::Method(method) => self.call_function(&method.function, arguments.after(method.receiver.clone())),
            Value::Native(native) => self.call_native(native, &arguments),
            Value::Class(class) if class.metaclass.is_none() => self.nested(|this| this.instantiate(class, arguments)),
            _ => match self.special_method(callee, "__call__")? {
                Some(method) => self.nested(|this| this.call(&method, arguments)),
                None => self.expected("something to call", callee),
            },
        }
    }

    /// Calls a method such as `__len__`, if the class of `object` has it.
    pub fn call_special(&mut self, object: &Value, name: &str, arguments: Arguments) -> Result<Option<Value>> {
        self.special_method(object, name)?.map(|method| self.nested(|this| this.call(&method, arguments))).transpose()
    }

    fn call_native(&mut self, native: &Native, arguments: &Arguments) -> Result<Value> {
        if !native.arity.contains(&arguments.positional.len()) || !arguments.keywords.is_empty() {
            return self.fail("arguments", format!("`{}` cannot take these arguments", native.name));
        }
        (native.run)(self, &arguments.positional)
    }

    pub fn call_function(&mut self, function: &Function, mut arguments: Arguments) -> Result<Value> {
        if self.stage.recording.is_some() && function.is_hidden_from_autodiff() {
            return self.call_unrecorded(function, arguments);
        }
        if let Some(dispatcher) = function.dispatcher() {
            return self.call(&dispatcher, arguments);
        }
        let definition = &function.definition;
        let name = definition.name;
        let (is_routine, is_on_device) = (self.stage.is_routine(), self.stage.is_on_device());
        let dialect = match function.decorator {
            Some(kind) if kind.is_launched() && is_routine => Dialect::Routine,
            Some(kind) if kind.is_launched() && is_on_device => {
                let message = format!("`{name}` is a kernel, so another kernel cannot call it");
                return self.fail_with("misplaced-call", message, "make it a `@qd.func`");
            }
            Some(kind) if kind.is_launched() => return self.host_effect(&format!("launching `{name}`")),
            Some(_) if is_on_device => Dialect::Kernel,
            Some(Decorator::Func | Decorator::RealFunc) => {
                return self.fail("misplaced-call", format!("`{name}` is a func, so only a kernel can call it"));
            }
            _ if is_routine && !definition.module.is_stdlib && !definition.is_generator() => Dialect::Routine,
            _ => Dialect::Python,
        };
        if dialect == Dialect::Kernel
            && function.attributes.get("_requires_top_level").is_some()
            && !self.stage.is_at_top_of_kernel()
        {
            return self.fail(
                "misplaced-call",
                format!("`{name}` requires the top level, but is called in a run-time branch or loop"),
            );
        }
        let extra = self.take_launch_options(function, &mut arguments)?;
        let frame = self.frame_for(definition, dialect, ScopeKind::Function);
        let mut values = self.match_arguments(definition, arguments, &frame.scope.names)?;
        if dialect == Dialect::Kernel {
            values = self.pass_to_func(definition, values)?;
        }
        match function.decorator {
            Some(kind) if kind.is_launched() => return self.launch(function, [values, extra].concat()),
            Some(Decorator::RealFunc) => return self.call_real_func(definition, frame, values),
            _ => {}
        }
        for (parameter, value) in definition.syntax.named_parameters().zip(values) {
            frame.scope.names.set(parameter.name(), value);
        }
        match dialect {
            Dialect::Kernel => self.inline(definition, frame),
            _ if definition.is_generator() => self.in_frame(frame, |this| this.run_generator(definition)),
            _ => self.in_frame(frame, |this| this.run_body(definition.syntax)),
        }
    }

    pub fn frame_for(&mut self, definition: &Rc<Definition>, dialect: Dialect, scope: ScopeKind) -> Frame {
        let is_seen = self.stage.is_open() && !definition.module.is_stdlib;
        Frame {
            dialect,
            call: Some(Call { definition: definition.clone(), site: self.span, region: self.stage.region() }),
            inlined_at: if is_seen { self.location() } else { self.frame.inlined_at },
            ..Frame::new(definition.module.clone(), definition.scope.child_in(scope, self.stage.region()))
        }
    }

    pub fn run_body(&mut self, syntax: Syntax) -> Result<Value> {
        match syntax {
            Syntax::Lambda(lambda) => self.eval(&lambda.body),
            Syntax::Def(def) if self.frame.dialect == Dialect::Routine => self.routine_body(&def.body),
            Syntax::Def(def) => match self.run(&def.body)? {
                Flow::Return(value) => Ok(value),
                Flow::Next | Flow::MayHaveLeft => Ok(Value::None),
                Flow::Break | Flow::Continue => self.outside_loop(),
            },
        }
    }

    /// Gives a value for each named parameter, and binds `*args` and `**kwargs` in `names`.
    fn match_arguments(&mut self, callee: &Definition, arguments: Arguments, names: &Namespace) -> Result<Vec<Value>> {
        let Arguments { mut positional, keywords } = arguments;
        let (name, parameters) = (callee.name, callee.syntax.parameters());
        let unnamed = parameters.map_or(0, |all| all.posonlyargs.len());
        let capacity = unnamed + parameters.map_or(0, |all| all.args.len());
        let given = positional.len();
        let surplus = positional.split_off(capacity.min(given));
        match parameters.and_then(|all| all.vararg.as_deref()) {
            Some(rest) => names.set(&rest.name, Value::tuple(surplus)),
            None if surplus.is_empty() => {}
            None => {
                let most = counted(capacity, "positional argument", "positional arguments");
                return self.bad_call(callee, format!("`{name}` takes {most}, but is given {given}"));
            }
        }

        let mut values = positional.into_iter().map(Some).collect_vec();
        values.resize(callee.defaults.len(), None);
        let parameter_names = || callee.syntax.named_parameters().map(|parameter| parameter.name().as_str());
        let rest = parameters.and_then(|all| all.kwarg.as_deref()).map(|rest| (rest, self.new_dict()));
        for (keyword, value) in keywords {
            let position = parameter_names().position(|name| *name == *keyword).filter(|&at| at >= unnamed);
            match (position, &rest) {
                (Some(position), _) if values[position].is_none() => values[position] = Some(value),
                (Some(_), _) => return self.bad_call(callee, format!("`{name}` is given `{keyword}` twice")),
                (None, Some((_, dict))) => self.insert(dict, Value::Str(keyword), value)?,
                (None, None) => {
                    let error = self.error("arguments", format!("`{name}` has no parameter `{keyword}`"));
                    return Err(suggest(error, &keyword, parameter_names()).into());
                }
            }
        }
        if let Some((rest, dict)) = rest {
            names.set(&rest.name, Value::Dict(dict));
        }

        let filled = values.into_iter().zip(&callee.defaults).map(|(value, default)| value.or_else(|| default.clone()));
        let required = filled.zip(parameter_names()).map(|(value, parameter)| match value {
            Some(value) => Ok(value),
            None => self.bad_call(callee, format!("`{name}` needs an argument for `{parameter}`")),
        });
        required.collect()
    }

    fn bad_call<T>(&self, callee: &Definition, message: String) -> Result<T> {
        let error = self.error("arguments", message);
        Err(Box::new(match callee.syntax.parameters().and_then(|parameters| callee.module.span(parameters)) {
            Some(span) => error.label(span, "these are its parameters"),
            None => error,
        }))
    }
}
