//! The method that calls an entry.
//!
//! Invariant: whatever the entry writes is a tensor, or is borrowed mutably by the method or by a view that it is given.

use std::ops::RangeFrom;

use qdc_bundle::{ParamKind, Returns};

use super::Code;
use super::text::{comment, identifiers, markdown};
use super::types::{element, view};
use crate::interface::{Argument, Function, Role, Type};
use crate::prose;

/// A debug build checks indices, but the promise is the same, so that code does not depend on how it was built.
const SAFETY: &str = "# Safety

Every index that it uses must be in bounds, and no other thread may race with it on a field or a tensor. See
[`Entry::call`](::qdc_loader::Entry::call).";

impl Code<'_> {
    pub(super) fn method(&self, position: usize) -> String {
        let function = &self.interface.functions[position];
        let names = identifiers(function.params.iter().map(|param| &*param.name).chain(["tape"]));
        let (tape, names) = names.split_last().expect("it was just added");
        let params = names.iter().enumerate().map(|(n, name)| format!(", {name}: {}", self.param_type(function, n)));
        let arguments =
            function.arguments.iter().map(|it| format!("        {},\n", self.argument(function, names, it)));
        let (is_taped, entry) = (function.role == Role::Taped, format!("self.entry{}", function.entry));
        let (tape_param, call) = match is_taped {
            true => (format!(", {tape}: &mut ::qdc_loader::Tape<'a>"), format!("{tape}.call(&{entry}, &args)")),
            false => (String::new(), format!("{entry}.call(&args)")),
        };
        let has_view = function.params.iter().any(|param| matches!(param.ty, Type::Array { .. }));
        let (result_type, result) = self.result(function);
        let defaults: Vec<_> = prose::defaults(function.signature).collect();
        let documentation = markdown(&format!("{}\n\n{}", function.doc, defaults.join("\n")));
        format!(
            "{}pub unsafe fn {}{}(&self{tape_param}{}) -> Result<{result_type}, ::qdc_loader::Error> {{
    let args = [
{}    ];
    // SAFETY: the contract is the same.
    let results = unsafe {{ {call}? }};
    Ok({result})
}}
",
            comment(&format!("{documentation}\n\n{SAFETY}")),
            self.methods[position],
            if has_view || is_taped { "<'a>" } else { "" },
            params.collect::<String>(),
            arguments.collect::<String>(),
        )
    }

    fn param_type(&self, function: &Function, position: usize) -> String {
        let ty = function.params[position].ty;
        let mut passed = function.arguments.iter();
        match ty {
            Type::Array { .. } => format!("impl Into<{}>", self.type_name(ty, "'a")),
            _ if !self.interface.has_array(ty) => self.type_name(ty, "'_"),
            _ if function.role == Role::Taped => format!("&{}", self.type_name(ty, "'a")),
            _ if passed.any(|it| it.route[0] == position && it.param.is_written()) => {
                format!("&mut {}", self.type_name(ty, "'_"))
            }
            _ => format!("&{}", self.type_name(ty, "'_")),
        }
    }

    /// Its `Arg`, from the parameters that have these `names`.
    fn argument(&self, function: &Function, names: &[String], Argument { param, route }: &Argument) -> String {
        let (mut place, mut ty) = (names[route[0]].clone(), function.params[route[0]].ty);
        for &step in &route[1..] {
            let Type::Struct(id) = ty else { unreachable!("a route leads only through structs") };
            place += &format!(".{}", self.members[id][step]);
            ty = self.interface.structs[id].members[step].ty;
        }
        let value = match param.kind {
            ParamKind::Value => place,
            ParamKind::Array { .. } if route.len() == 1 => format!("{place}.into()"),
            // A copy of the view, so that the tape borrows the array but not the struct.
            ParamKind::Array { .. } if function.role == Role::Taped => place,
            ParamKind::Array { written, .. } => {
                let (borrow, access) = if written { ("&mut ", "") } else { ("&", ", false") };
                format!("{}::<_, _{access}>::from({borrow}{place})", view(written))
            }
        };
        format!("::qdc_loader::Arg::from({value})")
    }

    /// Its type, and an expression that takes it from `results`.
    fn result(&self, function: &Function) -> (String, String) {
        match (function.result, &function.signature.returns) {
            (Some(id), _) => (self.structs[id].clone(), self.gather(Type::Struct(id), &mut (0..))),
            (None, Returns::One(value)) => (element(value), "results.get(0)?".into()),
            (None, returns) => {
                let values = returns.elements();
                (tuple(values.iter().map(element)), tuple((0..values.len()).map(|n| format!("results.get({n})?"))))
            }
        }
    }

    fn gather(&self, ty: Type, positions: &mut RangeFrom<usize>) -> String {
        let Type::Struct(id) = ty else { return format!("results.get({})?", positions.next().unwrap_or_default()) };
        let members = self.interface.structs[id].members.iter().zip(&self.members[id]);
        let members = members.map(|(member, name)| format!("{name}: {}", self.gather(member.ty, positions)));
        format!("{} {{ {} }}", self.structs[id], members.collect::<Vec<_>>().join(", "))
    }
}

fn tuple(items: impl Iterator<Item = String>) -> String {
    match &items.collect::<Vec<_>>()[..] {
        [only] => format!("({only},)"),
        items => format!("({})", items.join(", ")),
    }
}
