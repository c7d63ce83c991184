//! Makes a static library of a bundle's CPU payloads.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Cursor;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use qdc_bindgen::rust::Archive;
use qdc_bundle::{Index, System, TaskKind, VectorLevel, abi};

use crate::Error;

/// Its description, and its contents.
pub fn of(index: &Index, objects: &[(VectorLevel, Vec<u8>)], system: System) -> Result<(Archive, Vec<u8>), Error> {
    let member = |(n, (_, object)): (_, &(_, Vec<u8>))| {
        NewArchiveMember::new(object.clone(), &DEFAULT_OBJECT_READER, format!("{n}.o"))
    };
    let members: Vec<_> = objects.iter().enumerate().map(member).collect();
    let kind = match system {
        System::Linux => ArchiveKind::Gnu,
        System::MacOs => ArchiveKind::Darwin,
        System::Windows => ArchiveKind::Coff,
    };
    let mut contents = Cursor::new(Vec::new());
    write_archive_to_stream(&mut contents, &members, kind, false, None)
        .map_err(|cause| Error(format!("its CPU code cannot be made a library: {cause}")))?;

    let (mut symbols, gpu_only) = (Vec::new(), index.gpu_only_tasks());
    for &level in VectorLevel::ALL.iter().filter(|&level| objects.iter().any(|(own, _)| own == level)) {
        for (_, task) in index.tasks.iter().enumerate().filter(|(position, _)| !gpu_only.contains(position)) {
            symbols.push(abi::run_symbol(&task.symbol, level));
            symbols.extend((task.kind != TaskKind::Serial).then(|| abi::count_symbol(&task.symbol, level)));
        }
    }
    // The linker also searches the folders of a crate's dependencies, whose bundles may have the same name.
    let file = format!("libqdc_{:016x}.a", BuildHasherDefault::<DefaultHasher>::new().hash_one(&symbols));
    Ok((Archive { file, symbols }, contents.into_inner()))
}
