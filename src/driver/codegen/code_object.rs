//! Makes an AMD code object, which is a shared library, from the objects that LLVM gives.
//!
//! Each object brings a metadata note for its own kernel. ROCm's code object manager merges them as it reads.

use std::{fs, io};

use itertools::Itertools;
use object::{Object, ObjectSymbol};

use crate::diagnostic::Diagnostic;
use crate::driver::Fallible;

pub fn link(objects: &[Vec<u8>]) -> Fallible<Vec<u8>> {
    let link = || {
        // LLD reads and writes only files.
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("kernels.hsaco");
        let inputs = (0..objects.len()).map(|position| folder.path().join(format!("{position}.o"))).collect_vec();
        inputs.iter().zip(objects).try_for_each(|(path, object)| fs::write(path, object))?;
        let flags = ["-shared", "--no-undefined", "--threads=1", "--discard-all", "-o"].map(AsRef::as_ref);
        let files = [&output].into_iter().chain(&inputs).map(|path| path.as_os_str());
        qdc_lld::link(&flags.into_iter().chain(files).collect_vec()).map_err(io::Error::other)?;
        fs::read(output)
    };
    link().map_err(|cause| {
        Diagnostic::error("cannot-link", format!("cannot link the code for an AMD GPU: {cause}")).into()
    })
}

/// The vector registers that a kernel takes, which LLVM records as the value of a symbol.
pub fn registers(object: &[u8], kernel: &str) -> Option<u32> {
    Some(object::File::parse(object).ok()?.symbol_by_name(&format!("{kernel}.num_vgpr"))?.address() as u32)
}
