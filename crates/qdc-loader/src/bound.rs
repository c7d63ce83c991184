//! An entry with its arguments, which are checked once for any number of calls.

use std::mem;

use crate::stacks::Stacks;
use crate::{Arg, Entry, Error, Results};

/// An [`Entry`] and the arguments that [`Entry::bind`] has checked. On the CPU, a thread's calls of it after the first
/// allocate nothing.
#[derive(Debug)]
pub struct Bound<'a> {
    entry: Entry,
    args: Vec<Arg<'a>>,
}

impl Entry {
    /// Checks `args` against the parameters, and keeps them.
    pub fn bind<'a>(&self, args: impl Into<Vec<Arg<'a>>>) -> Result<Bound<'a>, Error> {
        let args = args.into();
        self.instance.check(self.position, &args).map(|()| Bound { entry: self.clone(), args })
    }
}

impl<'a> Bound<'a> {
    /// Replaces the argument of the parameter `name`, unless the new one is refused.
    pub fn set(&mut self, name: &str, arg: impl Into<Arg<'a>>) -> Result<(), Error> {
        let (Entry { instance, position }, signature) = (&self.entry, self.entry.signature());
        let missing = || Error::NotFound(format!("`{}` has no parameter `{name}`", signature.name));
        let at = signature.params.iter().position(|param| param.name == name).ok_or_else(missing)?;
        let old = mem::replace(&mut self.args[at], arg.into());
        instance.check(*position, &self.args).inspect_err(|_| self.args[at] = old)
    }

    /// Runs the entry.
    ///
    /// # Safety
    ///
    /// As for [`Entry::call`].
    #[inline]
    pub unsafe fn call(&self) -> Result<Results<'_>, Error> {
        let Entry { instance, position } = &self.entry;
        // SAFETY: the arguments are checked, and our caller vouches for the rest.
        unsafe { instance.run_checked(*position, &self.args, &mut Stacks::default(), &mut || {}) }
    }
}
