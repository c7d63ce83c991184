//! The function that calls an entry. It takes the module, any tape, the entry's parameters, and a pointer for each result.

use qdc_bundle::{Element, ParamKind, Returns};

use super::Header;
use super::text::{comment, identifiers};
use super::types::{array_name, element_arg};
use crate::interface::{Argument, Function, Role, Type};
use crate::prose;

impl<'a> Header<'a> {
    pub(super) fn function(&mut self, position: usize) -> String {
        let function = &self.interface.functions[position];
        let outputs = outputs(function);
        let names = function.params.iter().map(|param| &*param.name).chain(outputs.iter().map(|(name, _)| &**name));
        let names = identifiers(names.chain(["self", "tape", "args", "results"]), &self.globals);
        let (names, [this, tape, args, results]) = names.split_last_chunk().expect("those four were just added");
        let (inputs, pointers) = names.split_at(function.params.len());

        let mut params = vec![format!("const {} *{this}", self.module)];
        let mut call = "qdc_call(".to_owned();
        if function.role == Role::Taped {
            params.push(format!("qdc_tape *{tape}"));
            call = format!("qdc_tape_call({tape}, ");
        }
        let mut body = String::new();
        for (position, (param, name)) in function.params.iter().zip(inputs).enumerate() {
            params.push(format!("{} {name}", self.type_name(param.ty)));
            if function.arguments.iter().all(|argument| argument.route[0] != position) {
                body += &format!("    (void){name};\n");
            }
        }
        let mut places = Vec::new();
        for (&(_, ty), pointer) in outputs.iter().zip(pointers) {
            params.push(format!("{} *{pointer}", self.type_name(ty)));
            places.extend(self.places(ty, pointer));
        }

        let mut table = |name: &str, items: Vec<String>| {
            if items.is_empty() {
                return "NULL, 0".to_owned();
            }
            body += &format!("    const qdc_arg {name}[] = {{\n        {},\n    }};\n", items.join(",\n        "));
            format!("{name}, {}", items.len())
        };
        let (args, results) = (table(args, self.arguments(function, inputs)), table(results, places));
        format!(
            "{}static inline qdc_status {}({}) {{
{body}    return {call}{this} ? {this}->entries[{}] : NULL, {args}, {results});
}}

",
            comment(&documentation(function)),
            self.functions[position],
            params.join(", "),
            function.entry,
        )
    }

    /// A `qdc_arg` for each number and array that the entry takes from the parameters called `inputs`.
    fn arguments(&self, function: &Function, inputs: &[String]) -> Vec<String> {
        let argument = |Argument { param, route }: &Argument| {
            let (mut pointer, mut ty) = (format!("&{}", inputs[route[0]]), function.params[route[0]].ty);
            for &step in &route[1..] {
                let Type::Struct(id) = ty else { unreachable!("a route leads only through structs") };
                pointer += &format!(".{}", self.members[id][step]);
                ty = self.interface.structs[id].members[step].ty;
            }
            match param.kind {
                ParamKind::Value => element_arg(&param.element, "QDC_VALUE", &pointer),
                ParamKind::Array { rank, .. } => format!("{}_arg({pointer})", array_name(&param.element, rank)),
            }
        };
        function.arguments.iter().map(argument).collect()
    }

    /// A `qdc_arg` for each result that goes to `pointer`, which may be null.
    fn places(&self, ty: Type<'a>, pointer: &str) -> Vec<String> {
        let place = |(path, element): (String, _)| match path.strip_prefix('.') {
            Some(member) => element_arg(element, "QDC_HOST", &format!("{pointer} ? &{pointer}->{member} : NULL")),
            None => element_arg(element, "QDC_HOST", pointer),
        };
        self.values(ty, String::new()).into_iter().map(place).collect()
    }

    /// The numbers, vectors and matrices in `ty`, depth first, each with the members that lead to it from `path`.
    fn values(&self, ty: Type<'a>, path: String) -> Vec<(String, &'a Element)> {
        match ty {
            Type::Value(element) => vec![(path, element)],
            Type::Array { .. } => Vec::new(),
            Type::Struct(id) => {
                let members = self.interface.structs[id].members.iter().zip(&self.members[id]);
                members.flat_map(|(member, name)| self.values(member.ty, format!("{path}.{name}"))).collect()
            }
        }
    }
}

fn outputs<'a>(function: &Function<'a>) -> Vec<(String, Type<'a>)> {
    match (function.result, &function.signature.returns) {
        (Some(id), _) => vec![("result".to_owned(), Type::Struct(id))],
        (None, Returns::One(element)) => vec![("result".to_owned(), Type::Value(element))],
        (None, returns) => returns
            .elements()
            .iter()
            .zip(0..)
            .map(|(element, n)| (format!("result{n}"), Type::Value(element)))
            .collect(),
    }
}

/// The docstring, then what the C types cannot say.
fn documentation(Function { doc, signature, arguments, .. }: &Function) -> String {
    let written = arguments.iter().map(|argument| argument.param).filter(|param| param.is_written());
    let written: Vec<_> = written.map(|param| format!("`{}`", param.name)).collect();
    let written = (!written.is_empty()).then(|| format!("Writes {}.", written.join(", ")));
    let notes: Vec<_> = written.into_iter().chain(prose::defaults(signature)).collect();
    format!("{doc}\n\n{}", notes.join("\n"))
}
