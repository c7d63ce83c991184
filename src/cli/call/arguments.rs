//! Turns `NAME=VALUE` pairs into the data for one call.
//!
//! Invariant: a [`Call`] that is complete suits its signature, so every engine refuses the same mistakes in the same words.

use std::collections::HashMap;
use std::fs;

use itertools::Itertools;
use qdc_bundle::abi::MAX_EXTENT;
use qdc_bundle::{Element, Field, GRAD, Param, ParamKind, Scalar, Signature};

use super::npy;
use super::tensor::{Tensor, full_shape};
use crate::cli::report::{Outcome, failure};
use crate::diagnostic::Diagnostic;
use crate::ir::Const;

#[derive(Clone)]
pub struct Call {
    pub tensors: Vec<Tensor>,
    /// For each parameter's name, a position in `tensors`. Arrays from the same file are one array.
    pub params: HashMap<String, usize>,
    /// For each field, a position in `tensors` if its contents are given before the call or wanted after it.
    pub fields: Vec<Option<usize>>,
}

/// What the command line and `--out` call a field. A parameter has the better right to the plain name.
pub fn field_name(field: &Field, signature: &Signature) -> String {
    let is_taken = signature.params.iter().any(|param| param.name == field.name);
    if is_taken { format!("{}.field", field.name) } else { field.name.clone() }
}

fn refuse(name: &str, problem: String) -> Box<Diagnostic> {
    failure("bad-argument", format!("`{name}` {problem}"))
}

impl Call {
    /// Has only what `arguments` and the parameters' defaults give.
    pub fn given(signature: &Signature, fields: &[Field], arguments: &[(String, String)]) -> Outcome<Self> {
        let field_names = fields.iter().map(|field| field.exported.then(|| field_name(field, signature))).collect_vec();
        let known = signature.params.iter().map(|param| &param.name).chain(field_names.iter().flatten()).collect_vec();
        if let Some((name, _)) = arguments.iter().find(|(name, _)| !known.contains(&name)) {
            let known = if known.is_empty() { "none".into() } else { known.iter().join(", ") };
            let error =
                refuse(name, format!("is no parameter of `{}` and no field; there are: {known}", signature.name));
            let is_primal = |it: &Param| it.kind != ParamKind::Value && name.strip_suffix(GRAD) == Some(&it.name);
            return Err(match signature.name.strip_suffix(GRAD) {
                Some(entry) if signature.params.iter().any(is_primal) => error.help(gradient_help(entry)).into(),
                _ => error,
            });
        }
        if let Some(name) = arguments.iter().map(|(name, _)| name).duplicates().next() {
            return Err(refuse(name, "is given twice".into()));
        }
        let given = |name: &str| arguments.iter().find(|(given, _)| given == name).map(|(_, text)| text.as_str());

        let mut call = Self { tensors: Vec::new(), params: HashMap::new(), fields: Vec::new() };
        let mut files = HashMap::new();
        for param @ Param { name, .. } in &signature.params {
            let default = signature.declared.iter().find(|it| it.name == *name).and_then(|it| it.default.as_deref());
            let Some(text) = given(name).or(default) else { continue };
            let tensor = argument(param, text).map_err(|problem| refuse(name, problem))?;
            let position = match fs::canonicalize(text).ok().filter(|_| param.kind != ParamKind::Value) {
                Some(file) => *files.entry(file).or_insert_with(|| call.add(tensor)),
                None => call.add(tensor),
            };
            call.params.insert(name.clone(), position);
        }
        for (field, name) in fields.iter().zip(field_names) {
            let contents =
                name.and_then(|name| Some(contents(field, given(&name)?).map_err(|problem| refuse(&name, problem))));
            let position = contents.transpose()?.map(|contents| call.add(contents));
            call.fields.push(position);
        }
        Ok(call)
    }

    pub fn add(&mut self, tensor: Tensor) -> usize {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// Refuses a parameter that has no value, unless it is an array's gradient. That starts as zeros.
    pub fn complete(&mut self, signature: &Signature) -> Outcome {
        let is_missing = |at: &usize| !self.params.contains_key(&signature.params[*at].name);
        if let Some(at) = (0..signature.params.len()).filter(is_missing).find(|&at| signature.primal_of(at).is_none()) {
            let name = &signature.params[at].name;
            return Err(refuse(name, format!("needs a value: add {name}=...")));
        }
        let pairs = signature.params.iter().enumerate();
        let pairs = pairs
            .filter_map(|(at, it)| Some((&it.name, self.params[&signature.params[signature.primal_of(at)?].name])));
        let pairs = pairs.collect_vec();
        for &(name, primal) in &pairs {
            // One array has one gradient, however often it is passed.
            let sharers = pairs.iter().filter(|it| it.1 == primal).map(|it| it.0);
            let known = [name].into_iter().chain(sharers).find_map(|name| self.params.get(name).copied());
            let Tensor { scalar, shape, .. } = &self.tensors[primal];
            let position = match known {
                Some(position) if self.tensors[position].shape == *shape => position,
                Some(position) => {
                    let given = &self.tensors[position].shape;
                    return Err(refuse(name, format!("needs the shape of its array, {shape:?}, but has {given:?}")));
                }
                None => self.add(Tensor::zeros(*scalar, shape.clone())),
            };
            self.params.insert(name.clone(), position);
        }
        Ok(())
    }

    /// Makes room for each exported field that is not given. It starts as zeros.
    pub fn include(&mut self, fields: &[Field]) {
        for (at, Field { exported, element, shape, .. }) in fields.iter().enumerate() {
            if *exported && self.fields[at].is_none() {
                self.fields[at] = Some(self.add(Tensor::zeros(element.scalar, full_shape(shape, element))));
            }
        }
    }
}

pub fn gradient_help(entry: &str) -> String {
    format!("compiling with `--grad {entry}` gives a `grad` to each of its array parameters that holds floats")
}

fn argument(Param { element, kind, .. }: &Param, text: &str) -> Result<Tensor, String> {
    match *kind {
        ParamKind::Value => value(element, text),
        ParamKind::Array { rank, .. } => file(element, rank.into(), text),
    }
}

fn contents(Field { element, shape, .. }: &Field, text: &str) -> Result<Tensor, String> {
    let tensor = if shape.is_empty() { value(element, text) } else { file(element, shape.len(), text) }?;
    match full_shape(shape, element) {
        needed if needed == tensor.shape => Ok(tensor),
        needed => Err(format!("needs shape {needed:?}, but {text} has {:?}", tensor.shape)),
    }
}

/// An array of `rank` axes.
fn file(element: &Element, rank: usize, path: &str) -> Result<Tensor, String> {
    let tensor = fs::read(path).and_then(|file| npy::decode(&file));
    let tensor = tensor.map_err(|cause| format!("needs a .npy file, and {path} cannot be read as one: {cause}"))?;
    let Tensor { scalar, shape, .. } = &tensor;
    if *scalar != element.scalar {
        return Err(format!("needs {}, but {path} holds {scalar}", element.scalar));
    }
    if shape.get(rank..) != Some(&full_shape(&[], element)) {
        let needed = std::iter::repeat_n("_".into(), rank).chain(element.shape.iter().map(u32::to_string)).join(", ");
        return Err(format!("needs shape [{needed}], but {path} has {shape:?}"));
    }
    if shape.iter().any(|&extent| extent > MAX_EXTENT) {
        return Err(format!("can be at most {MAX_EXTENT} long on each axis, but {path} has shape {shape:?}"));
    }
    Ok(tensor)
}

/// One element: a file, a number, or numbers with commas between them and any brackets around them.
fn value(element: &Element, text: &str) -> Result<Tensor, String> {
    if text.ends_with(".npy") {
        return file(element, 0, text);
    }
    let words = text.split(',').map(|word| word.trim_matches(|c: char| c.is_whitespace() || "[]()".contains(c)));
    let scalars: Option<Vec<_>> = words.map(|word| number(element.scalar, word)).collect();
    let rows =
        text.split([']', ')']).map(|row| row.trim_matches([',', ' '])).filter(|row| !row.is_empty()).collect_vec();
    let are_rows_right =
        rows.len() == 1 || rows.iter().all(|row| element.shape.get(1) == Some(&(row.split(',').count() as u32)));
    let scalars = scalars.filter(|scalars| are_rows_right && scalars.len() == element.width());
    scalars
        .map(|scalars| Tensor::from_scalars(element, &scalars))
        .ok_or_else(|| format!("needs a value of {element}, which `{text}` is not"))
}

fn number(scalar: Scalar, word: &str) -> Option<Const> {
    let whole = match word {
        "True" | "true" => 1,
        "False" | "false" => 0,
        _ if scalar.is_float() => return word.parse().ok().map(|value| Const::float(scalar, value)),
        _ => word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| i128::from_str_radix(digits, 16)).ok()?,
    };
    Some(Const::int(scalar, whole)).filter(|constant| constant.as_int() == whole)
}
