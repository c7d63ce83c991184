//! The form of `qdc.toml`.
//!
//! Invariant: docs/projects.md promises this form. A key may be added, but none may go or change its meaning. One that
//! is not known is an error, so that a file for a later qdc is never half understood.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use qdc_bindgen::{LANGUAGES, Language};
use serde::Deserialize;
use toml::{Spanned, Value};

use crate::driver::{Choice, Settings};
use crate::passes::FloatMode;

pub type Tables = IndexMap<Spanned<String>, Table>;

/// The whole file, a bundle or a variant. Each key that is not in all three is `Spanned`, so that it can be refused.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
pub struct Table {
    pub source: Option<Spanned<PathBuf>>,
    targets: Option<TargetList>,
    include: Vec<PathBuf>,
    defines: Defines,
    fp: Option<FloatMode>,
    debug: Option<bool>,
    debug_info: Option<bool>,
    coverage: Option<bool>,
    deterministic: Option<bool>,
    fusion: Option<bool>,
    gradients: Vec<String>,
    bindings: Option<Vec<Bindings>>,
    pub out_dir: Option<Spanned<PathBuf>>,
    pub bundles: Tables,
    pub variants: Tables,
}

impl Table {
    /// Its paths start from `folder`.
    pub fn settings(&self, folder: &Path) -> Settings {
        Settings {
            targets: self.targets.as_ref().map(|list| list.0.clone()),
            cpu: None,
            include: self.include.iter().map(|path| folder.join(path)).collect(),
            defines: self.defines.0.clone(),
            floats: self.fp,
            debug: self.debug,
            debug_info: self.debug_info,
            coverage: self.coverage,
            deterministic: self.deterministic,
            fusion: self.fusion,
            gradients: self.gradients.clone(),
            bindings: self.bindings.as_ref().map(|all| all.iter().map(|each| each.0).unique_by(|it| it.name).collect()),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<Choice>")]
struct TargetList(Vec<Choice>);

impl TryFrom<Vec<Choice>> for TargetList {
    type Error = &'static str;

    fn try_from(choices: Vec<Choice>) -> Result<Self, Self::Error> {
        if choices.is_empty() {
            Err("name a target, or leave `targets` out to have all five")
        } else {
            Ok(Self(choices))
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Bindings(&'static Language);

impl TryFrom<String> for Bindings {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = || LANGUAGES.iter().map(|language| format!("`{}`", language.name)).join(" and ");
        let language = LANGUAGES.iter().find(|language| language.name == name);
        language.map(Self).ok_or_else(|| format!("there are bindings for {}, not `{name}`", known()))
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Table")]
struct Defines(IndexMap<String, String>);

/// TOML reads `config.n = 3` as a table within a table, and `"config.n" = 3` as one key. Both are the same here.
impl TryFrom<toml::Table> for Defines {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut defines = IndexMap::new();
        for (key, value) in table {
            let pairs = match value {
                Value::Table(inner) => {
                    Self::try_from(inner)?.0.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)).collect()
                }
                value => {
                    let refusal =
                        || format!("`{key}` must be a number, a boolean, a string of Python or a list of them");
                    vec![(key.clone(), python(&value).ok_or_else(refusal)?)]
                }
            };
            for (name, expression) in pairs {
                if defines.insert(name.clone(), expression).is_some() {
                    return Err(format!("`{name}` is defined twice"));
                }
            }
        }
        Ok(Self(defines))
    }
}

fn python(value: &Value) -> Option<String> {
    Some(match value {
        Value::String(expression) => expression.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) if number.is_finite() => format!("{number:?}"),
        Value::Float(number) => format!("float('{number}')"),
        Value::Boolean(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Array(items) => format!("[{}]", items.iter().map(python).collect::<Option<Vec<_>>>()?.join(", ")),
        Value::Datetime(_) | Value::Table(_) => return None,
    })
}
