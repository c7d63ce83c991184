//! Turns the source's names into identifiers of another language.
//!
//! Invariant: no two identifiers of a scope are the same, and a name that is fit to be one stays as it is.

use std::collections::HashSet;
use std::path::Path;

use unicode_ident::{is_xid_continue, is_xid_start};

/// `sim/heat.qd.py` and `heat.qdb` both give `heat`.
pub fn bundle_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    [".qd.py", ".py", ".qdb"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name).into()
}

/// The identifiers of things that share a scope, in order. A name that is reserved or taken gains underscores.
pub fn identifiers<'a>(names: impl IntoIterator<Item = &'a str>, is_reserved: impl Fn(&str) -> bool) -> Vec<String> {
    spelt_identifiers(names, str::to_owned, is_reserved)
}

/// As [`identifiers`], where `spell` first rewrites each name.
pub fn spelt_identifiers<'a>(
    names: impl IntoIterator<Item = &'a str>,
    spell: impl Fn(&str) -> String,
    is_reserved: impl Fn(&str) -> bool,
) -> Vec<String> {
    let names: Vec<_> = names.into_iter().collect();
    let (wanted, mut taken) = (HashSet::<&str>::from_iter(names.iter().copied()), HashSet::new());
    let choose = |name: &str| {
        let mut choice: String = spell(name).chars().map(|c| if is_xid_continue(c) { c } else { '_' }).collect();
        if !choice.starts_with(|c| c == '_' || is_xid_start(c)) {
            choice.insert(0, '_');
        }
        while is_reserved(&choice) || taken.contains(&choice) || choice != name && wanted.contains(&*choice) {
            choice.push('_');
        }
        taken.insert(choice.clone());
        choice
    };
    names.iter().copied().map(choose).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_names_that_must_change_do() {
        let names = ["type", "type_", "a b", "a_b", "2d", "", "größe", "größe"];
        let expected = ["type__", "type_", "a_b_", "a_b", "_2d", "_", "größe", "größe_"];
        assert_eq!(super::identifiers(names, |name| name == "type"), expected);
    }
}
