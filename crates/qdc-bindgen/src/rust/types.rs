//! The Rust types of numbers, arrays and structs.

use qdc_bundle::{Element, Scalar};

use super::Code;
use super::text::{comment, markdown};
use crate::interface::Type;

pub fn element(Element { scalar, shape }: &Element) -> String {
    let number = match scalar {
        Scalar::U1 => "bool",
        Scalar::F16 => "::qdc_loader::f16",
        _ => scalar.name(),
    };
    shape.iter().rev().fold(number.into(), |inner, length| format!("[{inner}; {length}]"))
}

pub fn view(written: bool) -> &'static str {
    if written { "::qdc_loader::ViewMut" } else { "::qdc_loader::View" }
}

impl Code<'_> {
    /// Its arrays are borrowed for `lifetime`.
    pub(super) fn type_name(&self, ty: Type, lifetime: &str) -> String {
        match ty {
            Type::Value(value) => element(value),
            Type::Array { element: of, rank, written } => {
                format!("{}<{lifetime}, {}, {rank}>", view(written), element(of))
            }
            Type::Struct(id) if self.interface.has_array(ty) => format!("{}<{lifetime}>", self.structs[id]),
            Type::Struct(id) => self.structs[id].clone(),
        }
    }

    pub(super) fn definition(&self, id: usize) -> String {
        let (described, ty) = (&self.interface.structs[id], Type::Struct(id));
        let members = described.members.iter().zip(&self.members[id]);
        let members = members.map(|(member, name)| format!("    pub {name}: {},\n", self.type_name(member.ty, "'a")));
        let (derives, arrays) = match self.interface.has_array(ty) {
            true => ("Debug", ", with the arrays that an entry uses"),
            false => ("Clone, Copy, Debug, PartialEq", ""),
        };
        let about = match described.primal {
            Some(primal) => format!("The gradients of the arrays of `{}`.", self.structs[primal]),
            None => format!("The source's `{}`{arrays}.", described.name),
        };
        format!(
            "{}#[derive({derives})]\npub struct {} {{\n{}}}\n",
            comment(&markdown(&about)),
            self.type_name(ty, "'a"),
            members.collect::<String>()
        )
    }
}
