//! How to build a module. The command line and each table of `qdc.toml` give some, and the most particular wins.

use std::env;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use qdc_bindgen::Language;
use qdc_bundle::Triple;

use super::{Choice, Targets};
use crate::frontend;
use crate::passes::FloatMode;

#[derive(Clone, Default)]
pub struct Settings {
    pub targets: Option<Vec<Choice>>,
    /// What `cpu` stands for, if not this machine.
    pub cpu: Option<Triple>,
    pub include: Vec<PathBuf>,
    /// A Python expression for each `module.name`.
    pub defines: IndexMap<String, String>,
    pub floats: Option<FloatMode>,
    pub debug: Option<bool>,
    pub debug_info: Option<bool>,
    pub coverage: Option<bool>,
    pub deterministic: Option<bool>,
    pub fusion: Option<bool>,
    /// The entries that must have one.
    pub gradients: Vec<String>,
    pub bindings: Option<Vec<&'static Language>>,
}

impl Settings {
    /// These, with `outer` where they are silent. Its folders are searched after these.
    pub fn within(self, outer: &Self) -> Self {
        let outer = outer.clone();
        Self {
            targets: self.targets.or(outer.targets),
            cpu: self.cpu.or(outer.cpu),
            include: [self.include, outer.include].concat(),
            defines: outer.defines.into_iter().chain(self.defines).collect(),
            floats: self.floats.or(outer.floats),
            debug: self.debug.or(outer.debug),
            debug_info: self.debug_info.or(outer.debug_info),
            coverage: self.coverage.or(outer.coverage),
            deterministic: self.deterministic.or(outer.deterministic),
            fusion: self.fusion.or(outer.fusion),
            gradients: [self.gradients, outer.gradients].concat(),
            bindings: self.bindings.or(outer.bindings),
        }
    }

    pub fn front_end(&self, source: &Path) -> frontend::Options {
        frontend::Options {
            source: source.into(),
            include: self.include.clone(),
            defines: self.defines.clone().into_iter().collect(),
            debug: self.debug.unwrap_or_default(),
            aids: frontend::Aids {
                coverage: self.coverage.unwrap_or_default(),
                debug_info: self.debug_info.unwrap_or_default(),
                deterministic: self.deterministic.unwrap_or_default(),
                folder: env::current_dir().unwrap_or_default(),
            },
            gradients: self.gradients.clone(),
            subgroups: self.targets().subgroups(),
        }
    }

    pub fn floats(&self) -> FloatMode {
        self.floats.unwrap_or_default()
    }

    pub fn fuses(&self) -> bool {
        // A debugger shows a task as one kernel.
        self.fusion.unwrap_or(true) && !self.debug_info.unwrap_or_default()
    }

    pub fn targets(&self) -> Targets {
        Targets::new(self.targets.as_deref(), self.cpu.or_else(Triple::host))
    }
}
