//! The exported fields. Those of one struct or bag are a group, which is a Rust struct of tensors.

use super::Code;
use super::text::{comment, identifiers, markdown, upper_camel_case};
use super::types::element;
use crate::interface::FieldTree;

/// The name that each group would like for its type, and its members.
pub fn groups<'a>(trees: &'a [FieldTree<'a>], outer: &str) -> Vec<(String, &'a [FieldTree<'a>])> {
    let mut found = Vec::new();
    for tree in trees {
        if let FieldTree::Struct(name, members) = tree {
            let stem = format!("{outer}{}", upper_camel_case(name));
            found.push((format!("{stem}Fields"), &members[..]));
            found.extend(groups(members, &stem));
        }
    }
    found
}

pub fn documentation(tree: &FieldTree) -> String {
    let FieldTree::Field(_, field) = tree else { return comment("A field for each member.") };
    if tree.is_shadow() {
        return comment(&markdown(&format!("The source's `{}`.", field.name)));
    }
    let unless = if field.formulas.iter().any(Option::is_some) { " unless extents are given" } else { "" };
    let mut text = format!("A field of shape `{:?}`{unless}.", field.shape);
    if field.offset.iter().any(|&offset| offset != 0) {
        text += &format!(" Kernels index it from `{:?}`.", field.offset);
    }
    comment(&markdown(&text))
}

fn member_names(members: &[FieldTree]) -> Vec<String> {
    identifiers(members.iter().map(FieldTree::name))
}

impl Code<'_> {
    pub(super) fn groups(&self) -> impl Iterator<Item = String> {
        groups(&self.interface.fields, "").into_iter().zip(&self.groups).map(|((_, members), name)| {
            let member = |(tree, name)| format!("{}pub {name}: {},\n", documentation(tree), self.field_type(tree));
            let members: String = members.iter().zip(member_names(members)).map(member).collect();
            let members = super::indented(&members);
            format!("/// A field for each member.\n#[derive(Clone, Debug)]\npub struct {name} {{\n{members}}}\n")
        })
    }

    pub(super) fn field_type(&self, tree: &FieldTree) -> String {
        match tree {
            FieldTree::Field(_, field) => {
                format!("::qdc_loader::Tensor<{}, {}>", element(&field.element), field.shape.len())
            }
            FieldTree::Struct(_, members) => {
                let all = groups(&self.interface.fields, "");
                let position = all.iter().position(|&(_, group)| std::ptr::eq(group, &members[..]));
                self.groups[position.expect("the tree is one of the interface's")].clone()
            }
        }
    }

    /// An expression that finds it in `module`.
    pub(super) fn find_field(&self, tree: &FieldTree) -> String {
        match tree {
            FieldTree::Field(_, field) => format!("::qdc_loader::Tensor::try_from(&*module.field({:?})?)?", field.name),
            FieldTree::Struct(_, members) => {
                let member = |(tree, name)| format!("{name}: {}", self.find_field(tree));
                let members: Vec<_> = members.iter().zip(member_names(members)).map(member).collect();
                format!("{} {{ {} }}", self.field_type(tree), members.join(", "))
            }
        }
    }
}
