//! What statements might do, told from their text alone.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, ExprContext, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::scope::Name;

/// What some statements may do in their own scope. The bodies of the functions and classes that they define are not
/// looked into, and nor are the `break` and `continue` of the loops that they hold.
#[derive(Default)]
pub struct Survey {
    pub bound_names: Vec<(Name, TextRange)>,
    /// Attributes and subscripts that are assigned to or deleted.
    pub stores: Vec<&'static Expr>,
    pub calls: Vec<&'static ast::ExprCall>,
    /// The calls that are made only for their effects.
    pub commands: Vec<&'static ast::ExprCall>,
    pub globals: Vec<Name>,
    pub decorators: Vec<&'static Expr>,
    pub returns: bool,
    pub yields: bool,
    pub breaks: bool,
    pub continues: bool,
}

impl Survey {
    pub fn of(stmts: &'static [Stmt]) -> Self {
        let mut survey = Self::default();
        survey.visit_body(stmts);
        survey
    }

    pub fn of_expression(expr: &'static Expr) -> Self {
        let mut survey = Self::default();
        survey.visit_expr(expr);
        survey
    }

    fn define(&mut self, name: &'static ast::Identifier, decorators: &'static [ast::Decorator]) {
        self.bound_names.push((name.as_str(), name.range()));
        self.decorators.extend(decorators.iter().map(|decorator| &decorator.expression));
    }
}

impl Visitor<'static> for Survey {
    fn visit_stmt(&mut self, stmt: &'static Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => return self.define(&def.name, &def.decorator_list),
            Stmt::ClassDef(class) => return self.define(&class.name, &class.decorator_list),
            Stmt::Global(global) => self.globals.extend(global.names.iter().map(ast::Identifier::as_str)),
            Stmt::Expr(command) => self.commands.extend(command.value.as_call_expr()),
            Stmt::Return(_) => self.returns = true,
            Stmt::Break(_) => self.breaks = true,
            Stmt::Continue(_) => self.continues = true,
            _ => {}
        }
        let exits = (self.breaks, self.continues);
        visitor::walk_stmt(self, stmt);
        if matches!(stmt, Stmt::For(_) | Stmt::While(_)) {
            (self.breaks, self.continues) = exits;
        }
    }

    fn visit_expr(&mut self, expr: &'static Expr) {
        match expr {
            Expr::Name(name) if name.ctx != ExprContext::Load => self.bound_names.push((&name.id, name.range())),
            Expr::Attribute(ast::ExprAttribute { ctx, .. }) | Expr::Subscript(ast::ExprSubscript { ctx, .. })
                if *ctx != ExprContext::Load =>
            {
                self.stores.push(expr);
            }
            Expr::Call(call) => self.calls.push(call),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.yields = true,
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }

    fn visit_alias(&mut self, alias: &'static ast::Alias) {
        self.bound_names.push((bound_name(alias), alias.range()));
    }

    /// Its target is in a scope of its own.
    fn visit_comprehension(&mut self, comprehension: &'static ast::Comprehension) {
        std::iter::once(&comprehension.iter).chain(&comprehension.ifs).for_each(|expr| self.visit_expr(expr));
    }
}

/// The name that an import binds.
pub fn bound_name(alias: &'static ast::Alias) -> Name {
    let name = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
    name.split_once('.').map_or(name, |(package, _)| package)
}

/// Whether `expr` has the form `a.b.c`, and so can be evaluated without running the user's code on arguments.
pub fn is_path(expr: &Expr) -> bool {
    match expr {
        Expr::Name(_) => true,
        Expr::Attribute(attribute) => is_path(&attribute.value),
        _ => false,
    }
}

/// The `a` of `a.b[i].c`.
pub fn root_name(expr: &'static Expr) -> Option<Name> {
    match expr {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(ast::ExprAttribute { value, .. }) | Expr::Subscript(ast::ExprSubscript { value, .. }) => {
            root_name(value)
        }
        _ => None,
    }
}

/// The elements of a tuple or a list that is assigned to.
pub fn unpacking(target: &'static Expr) -> Option<&'static [Expr]> {
    match target {
        Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => Some(elts),
        _ => None,
    }
}

/// The docstring of `body`, without its indentation.
pub fn docstring(body: &[Stmt]) -> String {
    let literal = body.first().and_then(|stmt| stmt.as_expr_stmt()?.value.as_string_literal_expr());
    let text = literal.map_or("", |literal| literal.value.to_str());
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    format!("{first}\n{}", textwrap::dedent(rest)).trim().to_owned()
}
