//! Makes a recording's launches, with the host's writes between them.

use std::collections::HashMap;

use qdc_loader::{Arg, Entry, Field, Module, ParamKind, Results};

use crate::patch::Contents;
use crate::recording::Launch;
use crate::{Error, Recording};

/// A place in a recording, on a module whose fields were zeros at its start.
pub struct Player<'r> {
    recording: &'r Recording,
    entries: HashMap<&'r str, Entry>,
    fields: HashMap<String, Field>,
    position: usize,
}

impl<'r> Player<'r> {
    /// `module` must be newly loaded from the bundle of the recording's wrapper.
    pub fn new(recording: &'r Recording, module: &Module) -> Result<Self, Error> {
        let mut entries = HashMap::new();
        for name in recording.launches() {
            if !entries.contains_key(name) {
                entries.insert(name, module.entry(name)?);
            }
        }
        let fields = module.fields().map(|field| (field.name().to_owned(), field)).collect();
        Ok(Self { recording, entries, fields, position: 0 })
    }

    /// Plays on until `end` launches have been made, or the recording ends. Before each one it writes the numbers that
    /// the script's host code changed, and no others, so all else is computed by the bundle.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`], for each launch.
    pub unsafe fn play_to(&mut self, end: usize) -> Result<(), Error> {
        for launch in self.recording.launches.iter().take(end).skip(self.position) {
            // SAFETY: the contract is the same.
            unsafe { self.play(launch)? };
            self.position += 1;
        }
        Ok(())
    }

    pub(crate) fn entry(&self, launch: &Launch) -> &Entry {
        &self.entries[launch.entry.as_str()]
    }

    pub(crate) fn field(&self, name: &str) -> Result<&Field, Error> {
        self.fields.get(name).ok_or_else(|| Error::Mismatch(format!("the bundle exports no field `{name}`")))
    }

    /// The arguments as they were before `launch`.
    pub(crate) fn arguments(&self, launch: &Launch) -> Result<Vec<Contents>, Error> {
        let params = &self.entry(launch).signature().params;
        if params.len() != launch.arguments.len() {
            return Err(Error::Mismatch(format!("`{}` takes {} arguments", launch.entry, params.len())));
        }
        let arguments = params.iter().zip(&launch.arguments).map(|(param, argument)| {
            let mut contents = Contents::zeros(param.element.scalar, argument.shape.clone())?;
            argument.before.apply(&self.recording.patches, &mut contents).map(|()| contents)
        });
        arguments.collect()
    }

    /// Gives the arguments as the launch has left them, and its results.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`].
    pub(crate) unsafe fn play(&self, launch: &Launch) -> Result<(Vec<Contents>, Results<'_>), Error> {
        for (name, patch) in &launch.before {
            let field = self.field(name)?;
            let runs = patch.runs(&self.recording.patches, field.element().scalar, field.size())?;
            runs.into_iter().try_for_each(|(offset, bytes)| field.write_bytes(offset, bytes))?;
        }
        let (entry, mut arguments) = (self.entry(launch), self.arguments(launch)?);
        let args = entry.signature().params.iter().zip(&mut arguments).map(|(param, contents)| {
            let (scalar, shape) = (contents.scalar, contents.shape.clone());
            match param.kind {
                ParamKind::Value => Arg::value(scalar, &shape, contents.bytes()),
                ParamKind::Array { .. } => Arg::array_mut(scalar, &shape, contents.bytes_mut()),
            }
        });
        // SAFETY: the contract is the same.
        let results = unsafe { entry.call(&args.collect::<Vec<_>>())? };
        Ok((arguments, results))
    }
}
