//! Makes classes and their instances.
//!
//! Invariant: a hook that a class defines either runs when Python would run it, or the class is refused.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr};

use super::Arguments;
use crate::frontend::error::Result;
use crate::frontend::interpreter::{Frame, Interpreter};
use crate::frontend::scope::{Name, Namespace, Scope, ScopeKind};
use crate::frontend::source;
use crate::frontend::value::{Class, Instance, Super, Value};

/// Members that change how a class works, and that the interpreter would otherwise pass over in silence.
const UNSUPPORTED_HOOKS: &[&str] =
    &["__getattribute__", "__delattr__", "__delete__", "__prepare__", "__instancecheck__", "__subclasscheck__"];

/// The keywords of a `class` statement, but for `metaclass`.
type Options = Vec<(Rc<str>, Value)>;

impl Interpreter<'_> {
    pub fn define_class(&mut self, syntax: &'static ast::StmtClassDef) -> Result<()> {
        self.define(&syntax.name, &syntax.decorator_list, |this| {
            let bases: Vec<_> = syntax.bases().iter().map(|it| this.at(it, |this| this.base(it))).try_collect()?;
            let mut options = this.keywords(&Value::None, syntax.keywords())?;
            let named = options.extract_if(.., |(name, _)| &**name == "metaclass").next();
            let metaclass = this.metaclass(named.map(|(_, metaclass)| metaclass), &bases)?;

            let module = this.frame.module.clone();
            let body = this.frame.scope.child_in(ScopeKind::Class(OnceCell::new()), this.stage.region());
            this.in_frame(Frame::new(module.clone(), body.clone()), |this| this.run(&syntax.body))?;
            this.at(&syntax.name, |this| {
                let Some(metaclass) = metaclass else {
                    let class = this.assemble(&syntax.name, bases, body, None, module.is_stdlib)?;
                    return this.announce(class, options);
                };
                let bases = Value::tuple(bases.into_iter().map(Value::Class));
                let positional = vec![Value::str(syntax.name.as_str()), bases, this.names_as_dict(&body.names)?];
                let made = this.call(&Value::Class(metaclass), Arguments { positional, keywords: options })?;
                if let Value::Class(class) = &made {
                    body.belongs_to(class);
                }
                Ok(made)
            })
        })
    }

    /// `type.__new__`.
    pub fn make_class(&mut self, metaclass: &Value, parts: &[Value; 3], options: &Value) -> Result<Value> {
        let [name, bases, members] = parts;
        let bases: Vec<_> = self.iterate(bases)?.iter().map(|base| self.as_base(base)).try_collect()?;
        let metaclass = self.metaclass(Some(metaclass.clone()), &bases)?;
        let scope = self.frame.scope.child_in(ScopeKind::Class(OnceCell::new()), self.stage.region());
        for (name, member) in self.pairs(members)? {
            scope.names.set(self.text(&name)?.leak(), member);
        }
        let (name, options) = (self.text(name)?.leak(), self.keywords_from(options)?);
        self.assemble(name, bases, scope, metaclass, false).and_then(|class| self.announce(class, options))
    }

    fn assemble(
        &mut self,
        name: Name,
        mut bases: Vec<Rc<Class>>,
        members: Rc<Scope>,
        metaclass: Option<Rc<Class>>,
        is_stdlib: bool,
    ) -> Result<Rc<Class>> {
        if let Some(hook) = UNSUPPORTED_HOOKS.iter().find(|hook| members.names.get(hook).is_some()) {
            return self.unsupported(&format!("classes that define `{hook}`"));
        }
        if bases.is_empty()
            && let Some(Value::Class(object)) = self.import("builtins")?.scope.names.get("object")
        {
            bases.push(object);
        }
        let Some(ancestors) = linearise(bases) else {
            return self.fail("type", format!("the bases of `{name}` cannot be put in one order"));
        };
        let class = Rc::new(Class { name, alias: OnceCell::new(), members, ancestors, metaclass, is_stdlib });
        class.members.belongs_to(&class);
        Ok(class)
    }

    /// Tells the members and the ancestors of a new class about it.
    fn announce(&mut self, class: Rc<Class>, options: Options) -> Result<Value> {
        let made = Value::Class(class.clone());
        for (name, member) in class.members.names.pairs() {
            if let Value::Instance(_) = member {
                self.call_special(&member, "__set_name__", [made.clone(), Value::str(name)].into())?;
            }
        }
        if !options.is_empty() || class.ancestors.iter().any(|it| it.hook("__init_subclass__").is_some()) {
            let bases = Value::Super(Rc::new(Super { class, receiver: made.clone() }));
            let hook = self.attribute(&bases, "__init_subclass__")?;
            self.call(&hook, Arguments { positional: Vec::new(), keywords: options })?;
        }
        Ok(made)
    }

    /// The most derived of the metaclass that is `named` and those of `bases`, unless that is `type`.
    fn metaclass(&mut self, named: Option<Value>, bases: &[Rc<Class>]) -> Result<Option<Rc<Class>>> {
        let named = match named {
            Some(Value::Class(class)) => Some(class).filter(|class| !(class.is_stdlib && class.name == "type")),
            Some(other) => return self.expected("a class as a metaclass", &other),
            None => None,
        };
        let candidates = named.iter().chain(bases.iter().filter_map(|base| base.metaclass.as_ref())).collect_vec();
        match candidates.iter().find(|candidate| candidates.iter().all(|other| candidate.descends_from(other))) {
            None if !candidates.is_empty() => self.fail("type", "the metaclasses of these bases are not related"),
            winner => Ok(winner.map(|&winner| winner.clone())),
        }
    }

    fn base(&mut self, expr: &'static Expr) -> Result<Rc<Class>> {
        self.eval(expr).and_then(|base| self.as_base(&base))
    }

    /// A class of `stdlib/` with a `__new__` stands for values in the compiler's own form, and few can be extended.
    fn as_base(&self, base: &Value) -> Result<Rc<Class>> {
        let Value::Class(class) = base else { return self.expected("a class", base) };
        let is_closed = class.is_stdlib && class.hook("__new__").is_some() && class.member("_is_extensible").is_none();
        if is_closed && !self.frame.module.is_stdlib {
            return self.unsupported(&format!("subclasses of `{}`", class.name));
        }
        Ok(class.clone())
    }

    /// An instance with no attributes, on which no code has run.
    pub fn new_instance(&self, class: &Rc<Class>, base: Option<Value>) -> Value {
        let attributes = Namespace::new(self.stage.region());
        Value::Instance(Rc::new(Instance { class: class.clone(), attributes, base }))
    }

    /// `type.__call__`.
    pub fn instantiate(&mut self, class: &Rc<Class>, arguments: Arguments) -> Result<Value> {
        if class.hook("__new__").is_none() {
            let instance = self.new_instance(class, None);
            return self.call_special(&instance, "__init__", arguments).map(|_| instance);
        }
        let receiver = Value::Class(class.clone());
        let new = self.attribute(&receiver, "__new__")?;
        let made = self.call(&new, arguments.clone().after(receiver))?;
        let maker = match &made {
            Value::Instance(instance) => Some(&instance.class),
            // `type(x)` finds a class, and does not make one.
            Value::Class(made) if arguments.positional.len() > 1 => made.metaclass.as_ref(),
            _ => None,
        };
        if maker.is_some_and(|maker| maker.descends_from(class) && maker.hook("__init__").is_some()) {
            self.call_special(&made, "__init__", arguments)?;
        }
        Ok(made)
    }

    /// Adds to `__annotations__`, if `assign` declares a member of a class.
    pub fn record_annotation(&mut self, assign: &'static ast::StmtAnnAssign) -> Result<()> {
        let (ScopeKind::Class(_), Expr::Name(name)) = (&self.frame.scope.kind, &*assign.target) else { return Ok(()) };
        let annotation = self.or_poison(|this| this.member_annotation(&assign.annotation))?;
        let annotations = self.frame.scope.names.get("__annotations__").unwrap_or_else(|| Value::Dict(self.new_dict()));
        self.frame.scope.names.set("__annotations__", annotations.clone());
        self.set_item(&annotations, Value::str(name.id.as_str()), annotation)
    }

    /// An annotation, which may be in quotes.
    pub fn member_annotation(&mut self, expr: &'static Expr) -> Result<Value> {
        self.at(expr, |this| match (expr, this.frame.module.span(expr)) {
            (Expr::StringLiteral(text), Some(span)) if let Some(literal) = text.as_single_part_string() => {
                this.member_annotation(source::parse_string_annotation(&this.sources, span.file, literal)?)
            }
            // `ClassVar[T]` is no field, even if `T` cannot be evaluated.
            (Expr::Subscript(subscript), _) => {
                let hint = this.eval(&subscript.value)?;
                let argument = this.or_poison(|this| this.member_annotation(&subscript.slice))?;
                this.item(&hint, &argument, &subscript.value)
            }
            _ => this.eval(expr),
        })
    }

    fn or_poison(&mut self, run: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        run(self).or_else(|error| if error.code == "budget" { Err(error) } else { Ok(Value::Poison(error.into())) })
    }
}

impl Scope {
    /// Tells `super()`, in the methods that were defined here, which class they are in.
    fn belongs_to(&self, class: &Rc<Class>) {
        if let ScopeKind::Class(owner) = &self.kind {
            owner.get_or_init(|| class.clone());
        }
    }
}

/// Python's C3 order: each class comes before its ancestors, and bases keep their order.
fn linearise(bases: Vec<Rc<Class>>) -> Option<Vec<Rc<Class>>> {
    let mut chains = bases.iter().map(|base| base.lineage().cloned().collect_vec()).collect_vec();
    chains.push(bases);
    let mut order = Vec::new();
    while chains.iter().any(|chain| !chain.is_empty()) {
        let waits = |class| chains.iter().flat_map(|chain| chain.iter().skip(1)).any(|later| Rc::ptr_eq(later, class));
        let next = chains.iter().filter_map(|chain| chain.first()).find(|&head| !waits(head))?.clone();
        chains.iter_mut().for_each(|chain| chain.retain(|class| !Rc::ptr_eq(class, &next)));
        order.push(next);
    }
    Some(order)
}
