//! Writes what `include_bundle!` includes.
//!
//! Invariant: the program embeds no CPU code that it cannot run, none that it is also linked with, and no bundle from
//! an earlier run of the build script.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, Once, PoisonError};

use qdc_bindgen::Interface;
use qdc_bindgen::rust::{self, Archive};
use qdc_bundle::{Bundle, Family, Index, Target, Triple};

use crate::{Error, archive, cargo};

type Payloads = Vec<(Target, Vec<u8>)>;

/// The files of one bundle.
pub struct Outputs {
    folder: PathBuf,
    name: String,
}

/// Those that this build script has written, in lower case, as some file systems ignore case.
static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// Cargo keeps what earlier runs wrote, so the old name of a bundle would go on giving its old code.
static CLEARING: Once = Once::new();

impl Outputs {
    pub fn new(name: &str) -> Result<Self, Error> {
        if name.is_empty() || name.contains(['/', '\\']) {
            return Err(Error(format!("{name:?} cannot be a bundle's name: give it another with `Build::name`")));
        }
        if NAMES.lock().unwrap_or_else(PoisonError::into_inner).contains(&name.to_lowercase()) {
            return Err(Error(format!("two bundles are named `{name}`: give one another with `Build::name`")));
        }
        let folder = cargo::out_dir()?.join("qdc");
        CLEARING.call_once(|| _ = fs::remove_dir_all(&folder));
        fs::create_dir_all(&folder).map_err(|cause| Error(format!("cannot make {}: {cause}", folder.display())))?;
        Ok(Self { folder, name: name.into() })
    }

    pub fn bundle(&self) -> PathBuf {
        self.folder.join(self.bundle_file())
    }

    fn bundle_file(&self) -> String {
        format!("{}.qdb", self.name)
    }

    pub fn write(self, bundle: &[u8], is_static: bool) -> Result<(), Error> {
        let bundle = Bundle::parse(bundle).map_err(|fault| Error(fault.to_string()))?;
        let mut payloads = self.runnable(&bundle)?;
        // Usage refers to payloads by position, and is only for `qdc inspect`.
        let index = Index { usage: Vec::new(), ..bundle.into_index() };
        let archive = if is_static { self.link(&index, &mut payloads)? } else { None };
        let interface = Interface::of(&self.name, &index).map_err(Error)?;
        self.put(&self.bundle_file(), qdc_bundle::write(&index, &payloads))?;
        self.put(&format!("{}.rs", self.name), rust::module(&interface, &self.bundle_file(), archive.as_ref()))?;
        NAMES.lock().unwrap_or_else(PoisonError::into_inner).insert(self.name.to_lowercase());
        Ok(())
    }

    /// All but the CPU payloads of other triples than cargo's target.
    fn runnable(&self, bundle: &Bundle) -> Result<Payloads, Error> {
        let (name, triple) = cargo::target()?;
        let (kept, dropped): (Vec<_>, Vec<_>) = bundle.payloads().iter().partition(|payload| match payload.target() {
            Target::Cpu { triple: own, .. } => triple.is_some() && Triple::parse(own) == triple,
            _ => true,
        });
        if !dropped.is_empty() && kept.is_empty() {
            return Err(Error(format!("it has no code for {name}")));
        }
        if !dropped.is_empty() && kept.iter().all(|payload| payload.target().family() != Family::Cpu) {
            cargo::warn(&format!("the bundle `{}` has no CPU code for {name}, and will need a GPU", self.name));
        }
        let copies = kept.into_iter().map(|payload| Ok((payload.target().clone(), payload.bytes()?.to_vec())));
        copies.collect::<Result<_, _>>().map_err(|fault: qdc_bundle::Error| Error(fault.to_string()))
    }

    /// Moves the CPU code to a library. Its payloads stay, empty, to say which levels there are.
    fn link(&self, index: &Index, payloads: &mut Payloads) -> Result<Option<Archive>, Error> {
        let objects = payloads.iter_mut().filter_map(|(target, code)| match target {
            Target::Cpu { level, .. } => Some((*level, std::mem::take(code))),
            _ => None,
        });
        let objects: Vec<_> = objects.collect();
        let Some(triple) = cargo::target()?.1.filter(|_| !objects.is_empty()) else { return Ok(None) };
        let (archive, contents) = archive::of(index, &objects, triple.system)?;
        self.put(&archive.file, contents)?;
        cargo::search_for_libraries(&self.folder)?;
        Ok(Some(archive))
    }

    fn put(&self, file: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.folder.join(file);
        fs::write(&path, contents).map_err(|cause| Error(format!("cannot write {}: {cause}", path.display())))
    }
}
