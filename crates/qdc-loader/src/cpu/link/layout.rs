//! Decides which sections are needed at run time, and where they and their symbols go.
//!
//! Invariant: a section that is given a place holds only code or constants.

use std::collections::HashMap;

use object::{
    Object, ObjectSection, ObjectSymbol, Relocation, RelocationTarget, SectionFlags, SectionIndex, SectionKind, elf,
    macho, pe,
};

use super::Fallible;

/// An image starts on a page, so that is the most that a section can ask for.
const MAX_ALIGNMENT: u64 = 4096;
/// Nothing unwinds through a kernel.
const UNWIND_TABLES: [&str; 5] = [".eh_frame", "__eh_frame", "__compact_unwind", ".pdata", ".xdata"];

/// Offsets from the start of the image.
pub(super) struct Layout {
    starts: HashMap<SectionIndex, usize>,
    end: usize,
}

impl Layout {
    /// Places `file` after the first `taken` bytes of the image.
    pub(super) fn of<'a>(file: &impl Object<'a>, taken: usize) -> Fallible<Self> {
        let mut layout = Self { starts: HashMap::new(), end: taken };
        for section in file.sections() {
            if is_needed(&section)? {
                let start = layout.end.next_multiple_of(section.align().max(1) as usize);
                layout.starts.insert(section.index(), start);
                layout.end = start + section.data()?.len();
            }
        }
        Ok(layout)
    }

    pub(super) fn end(&self) -> usize {
        self.end
    }

    pub(super) fn start_of(&self, section: SectionIndex) -> Option<usize> {
        self.starts.get(&section).copied()
    }

    pub(super) fn offset_of<'a>(&self, file: &impl Object<'a>, symbol: &impl ObjectSymbol<'a>) -> Fallible<usize> {
        let name = symbol.name()?;
        if symbol.is_undefined() {
            return Err(format!("it imports `{name}`, and a payload may import nothing").into());
        }
        let slide = symbol.section_index().and_then(|section| self.slide(file, section));
        let offset = slide.map(|slide| slide.wrapping_add(symbol.address())).filter(|&at| at <= self.end as u64);
        Ok(offset.ok_or_else(|| format!("its symbol `{name}` is outside its code and constants"))? as usize)
    }

    /// The offset to which the relocation's addend is added, in wrapping arithmetic.
    pub(super) fn target_of<'a>(&self, file: &impl Object<'a>, relocation: &Relocation) -> Fallible<u64> {
        match relocation.target() {
            RelocationTarget::Symbol(symbol) => Ok(self.offset_of(file, &file.symbol_by_index(symbol)?)? as u64),
            // Only Mach-O names a section, and its addend is then an address in the object.
            RelocationTarget::Section(section) => {
                self.slide(file, section).ok_or_else(|| "it refers to something outside its code and constants".into())
            }
            _ => Err("it has a relocation with no target".into()),
        }
    }

    /// What turns an address that the object gives within a section into an offset in the image.
    fn slide<'a>(&self, file: &impl Object<'a>, section: SectionIndex) -> Option<u64> {
        Some((self.start_of(section)? as u64).wrapping_sub(file.section_by_index(section).ok()?.address()))
    }
}

fn is_needed<'a>(section: &impl ObjectSection<'a>) -> Fallible<bool> {
    let name = section.name()?;
    // `.data.rel.ro` and `__DATA,__const` hold constants with addresses in them, and only relocation writes there.
    let (is_loaded, is_constant) = match section.flags() {
        SectionFlags::Elf { sh_flags } => (
            sh_flags & u64::from(elf::SHF_ALLOC) != 0 && section.kind() != SectionKind::Note,
            sh_flags & u64::from(elf::SHF_WRITE) == 0 || name.starts_with(".data.rel.ro"),
        ),
        SectionFlags::MachO { flags } => {
            (flags & macho::S_ATTR_DEBUG == 0, section.segment_name()? == Some("__TEXT") || name == "__const")
        }
        SectionFlags::Coff { characteristics } => (
            characteristics & (pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_MEM_DISCARDABLE) == 0,
            characteristics & pe::IMAGE_SCN_MEM_WRITE == 0,
        ),
        _ => (true, false),
    };
    if !is_loaded || UNWIND_TABLES.contains(&name) {
        return Ok(false);
    }
    let has_contents = section.data()?.len() as u64 == section.size();
    if !(is_constant && has_contents) && section.size() != 0 {
        return Err(format!("its section `{name}` is neither code nor constants").into());
    }
    if section.align() > MAX_ALIGNMENT {
        return Err(format!("its section `{name}` asks for alignment to {} bytes", section.align()).into());
    }
    Ok(is_constant)
}
