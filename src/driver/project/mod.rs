//! The bundles that a `qdc.toml` names.
//!
//! Invariant: no two have the same name, even on a file system that ignores case, and a name is fit to be a file's.

mod table;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::Spanned;

use self::table::Table;
use super::{Fallible, Settings};
use crate::diagnostic::{Diagnostic, FileId, Sources, Span};

const DEFAULT_OUT_DIR: &str = "build";
const MAX_NAME_BYTES: usize = 200;

pub struct Project {
    pub out_dir: PathBuf,
    pub recipes: Vec<Recipe>,
}

/// How to make one bundle.
pub struct Recipe {
    /// `BUNDLE`, or `BUNDLE-VARIANT`.
    pub name: String,
    /// The name without that of any variant.
    pub bundle: String,
    pub source: PathBuf,
    pub settings: Settings,
}

impl Project {
    pub const MANIFEST: &str = "qdc.toml";

    /// The nearest manifest in this folder or one above it.
    pub fn find() -> Option<PathBuf> {
        let depth = env::current_dir().ok()?.ancestors().count();
        (0..depth).map(|up| PathBuf::from("../".repeat(up) + Self::MANIFEST)).find(|path| path.is_file())
    }

    pub fn read(manifest: &Path, sources: &mut Sources) -> Fallible<Self> {
        let unreadable =
            |cause| Diagnostic::error("cannot-read", format!("cannot read {}: {cause}", manifest.display()));
        let bytes = fs::read(manifest).map_err(unreadable)?;
        // A byte order mark can name UTF-16, which is what Windows PowerShell writes.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let file = sources.add(manifest.display().to_string(), &*text);
        let mut reader = Reader { file, folder: manifest.parent().unwrap_or(manifest), recipes: Vec::new() };
        if let Some(at) = text.find(['\0', if is_malformed { char::REPLACEMENT_CHARACTER } else { '\0' }]) {
            return Err(reader.fault(at..at, "this file is not in UTF-8").help("save it as UTF-8").into());
        }
        let top: Table =
            toml::from_str(&text).map_err(|error| reader.fault(error.span().unwrap_or_default(), error.message()))?;
        reader.top(&top)?;
        let out_dir = top.out_dir.as_ref().map_or(Path::new(DEFAULT_OUT_DIR), |folder| folder.get_ref());
        Ok(Self { out_dir: reader.folder.join(out_dir), recipes: reader.recipes })
    }

    /// Whether a bundle's or a variant's name may have `character`.
    pub fn is_for_names(character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '_' | '-')
    }
}

struct Reader<'a> {
    file: FileId,
    folder: &'a Path,
    recipes: Vec<Recipe>,
}

impl Reader<'_> {
    fn top(&mut self, top: &Table) -> Fallible<()> {
        self.forbid(top.source.as_ref(), "`source` belongs in a table `[bundles.NAME]`")?;
        self.forbid(top.variants.keys().next(), "a variant's table is `[bundles.NAME.variants.VARIANT]`")?;
        if top.bundles.is_empty() {
            let help = "add a table `[bundles.NAME]` with `source = \"FILE\"`";
            return Err(self.fault(0..0, "this project has no bundles").help(help).into());
        }
        let shared = top.settings(self.folder);
        top.bundles.iter().try_for_each(|(name, bundle)| self.bundle(name, bundle, &shared))
    }

    fn bundle(&mut self, name: &Spanned<String>, bundle: &Table, shared: &Settings) -> Fallible<()> {
        let settings = self.inner(name, bundle, shared)?;
        let recipe = |this: &Self, full_name: String, table: &Table, settings| {
            let source = table.source.as_ref().or(bundle.source.as_ref());
            let source = source.ok_or_else(|| this.fault(name.span(), "this bundle has no `source`"))?;
            let path = this.folder.join(source.get_ref());
            Fallible::Ok(Recipe { name: full_name, bundle: name.to_string(), source: path, settings })
        };
        for (variant_name, variant) in &bundle.variants {
            self.forbid(variant.variants.keys().next(), "a variant cannot have variants")?;
            let settings = self.inner(variant_name, variant, &settings)?;
            self.add(variant_name, recipe(self, format!("{name}-{variant_name}"), variant, settings)?)?;
        }
        if bundle.variants.is_empty() {
            self.add(name, recipe(self, name.to_string(), bundle, settings)?)?;
        }
        Ok(())
    }

    /// The settings of a bundle or a variant.
    fn inner(&self, name: &Spanned<String>, table: &Table, outer: &Settings) -> Fallible<Settings> {
        self.forbid(table.out_dir.as_ref(), "`out-dir` belongs at the top, before any table")?;
        self.forbid(table.bundles.keys().next(), "a bundle's table is `[bundles.NAME]`")?;
        let is_fit = !name.get_ref().is_empty() && name.get_ref().chars().all(Project::is_for_names);
        self.forbid((!is_fit).then_some(name), "a name is made of letters, digits, `_` and `-`")?;
        Ok(table.settings(self.folder).within(outer))
    }

    fn add(&mut self, written: &Spanned<String>, recipe: Recipe) -> Fallible<()> {
        let is_long = recipe.name.len() > MAX_NAME_BYTES;
        self.forbid(is_long.then_some(written), &format!("a name has at most {MAX_NAME_BYTES} bytes"))?;
        let folded = recipe.name.to_lowercase();
        if let Some(other) = self.recipes.iter().find(|other| other.name.to_lowercase() == folded) {
            return Err(self.fault(written.span(), format!("there is already a bundle `{}`", other.name)).into());
        }
        self.recipes.push(recipe);
        Ok(())
    }

    fn forbid<T>(&self, found: Option<&Spanned<T>>, rule: &str) -> Fallible<()> {
        found.map_or(Ok(()), |found| Err(self.fault(found.span(), rule).into()))
    }

    fn fault(&self, Range { start, end }: Range<usize>, message: impl Into<String>) -> Diagnostic {
        let span = Span { file: self.file, start: start as u32, end: end as u32 };
        Diagnostic::error("bad-manifest", message).label(span, "")
    }
}
