//! Links relocatable objects in memory: ELF, Mach-O or COFF, for x86-64 or aarch64.
//!
//! They have no imports and no mutable data, so their code and constants go into one block of pages, which is
//! filled, relocated, and only then made executable.
//!
//! Invariant: nothing here depends on the host, and whatever is not understood is an error.

mod fixup;
mod gdb;
mod layout;
mod relocation;

use std::error::Error;
use std::ops::Range;
use std::ptr;

use object::read::{coff::CoffFile, elf::ElfFile64, macho::MachOFile64};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};
use qdc_bundle::{Architecture, System, Triple};

use super::pages::{Executable, Writable};
use gdb::Registration;
use layout::Layout;

type Fallible<T> = Result<T, Box<dyn Error>>;

pub(super) struct Image {
    /// One for each object that has debug information. They are dropped ahead of the code.
    _registrations: Vec<Registration>,
    code: Executable,
    /// Each exported function's name in C, and where it is in `code`. Only ELF tells where one ends.
    functions: Vec<(String, Range<usize>)>,
}

impl Image {
    pub(super) fn link(objects: &[&[u8]], Triple { architecture, system }: Triple) -> Result<Self, String> {
        let image = match system {
            System::Linux => link(objects, ElfFile64::<LittleEndian>::parse, architecture, ""),
            System::MacOs => link(objects, MachOFile64::<LittleEndian>::parse, architecture, "_"),
            System::Windows => link(objects, <CoffFile>::parse, architecture, ""),
        };
        image.map_err(|error| error.to_string())
    }

    /// Each exported function's name and code.
    pub(super) fn functions(&self) -> impl Iterator<Item = (&str, *const [u8])> {
        let code =
            |range: &Range<_>| ptr::slice_from_raw_parts(self.code.address().wrapping_add(range.start), range.len());
        self.functions.iter().map(move |(name, range)| (name.as_str(), code(range)))
    }
}

/// `prefix` is what the format puts ahead of a name in C.
fn link<'a, File: Object<'a>>(
    objects: &[&'a [u8]],
    parse: impl Fn(&'a [u8]) -> object::Result<File>,
    architecture: Architecture,
    prefix: &str,
) -> Fallible<Image> {
    let expected = match architecture {
        Architecture::X86_64 => object::Architecture::X86_64,
        Architecture::Aarch64 => object::Architecture::Aarch64,
    };
    let (mut placed, mut size) = (Vec::new(), 0);
    for &object in objects {
        let file = parse(object)?;
        if (file.architecture(), file.kind()) != (expected, ObjectKind::Relocatable) {
            return Err(format!("it is not a relocatable object for {expected:?}").into());
        }
        let layout = Layout::of(&file, size)?;
        size = layout.end();
        placed.push((file, layout));
    }

    let (mut pages, mut functions) = (Writable::allocate(size)?, Vec::new());
    for (file, layout) in &placed {
        relocate_into(pages.bytes(), file, layout, architecture)?;
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_global()) {
            if let Some(name) = symbol.name()?.strip_prefix(prefix) {
                let start = layout.offset_of(file, &symbol)?;
                functions.push((name.to_owned(), start..start.saturating_add(symbol.size() as usize)));
            }
        }
    }
    let code = pages.seal()?;
    let debugged = objects.iter().zip(&placed).filter(|(_, (file, _))| file.has_debug_symbols());
    let registrations =
        debugged.filter_map(|(object, (_, layout))| Registration::new(object, layout, code.address().addr()));
    Ok(Image { _registrations: registrations.collect(), code, functions })
}

fn relocate_into<'a>(
    image: &mut [u8],
    file: &impl Object<'a>,
    layout: &Layout,
    architecture: Architecture,
) -> Fallible<()> {
    let base = image.as_ptr().expose_provenance() as u64;
    for section in file.sections() {
        let Some(start) = layout.start_of(section.index()) else { continue };
        let data = section.data()?;
        let bytes = &mut image[start..][..data.len()];
        bytes.copy_from_slice(data);
        for (offset, relocation) in section.relocations() {
            let place = usize::try_from(offset).ok().and_then(|offset| bytes.get_mut(offset..)).unwrap_or_default();
            let fixup = relocation::fixup(architecture, relocation.flags())?;
            let target = layout.target_of(file, &relocation)?;
            let addend = relocation::addend(&relocation, fixup, place, section.address().wrapping_add(offset))?;
            fixup.write(place, base.wrapping_add(target).wrapping_add_signed(addend))?;
        }
    }
    Ok(())
}
