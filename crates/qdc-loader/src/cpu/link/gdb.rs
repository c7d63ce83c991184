//! Tells a debugger about mapped code, through GDB's JIT interface.
//!
//! The debugger keeps a breakpoint on one function, and then reads a list of object files from a variable. It finds both
//! by name.
//!
//! Invariant: an object is on that list only while its code is mapped.

use std::ptr;
use std::sync::Mutex;

use object::elf::{FileHeader64, SectionHeader64};
use object::{LittleEndian, SectionIndex, pod};

use super::layout::Layout;
use crate::gpu::lock;

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

/// Guards the descriptor and the links of every entry.
static TURN: Mutex<()> = Mutex::new(());

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        // They are weak, since LLVM or another JIT in the program may define them too.
        std::arch::global_asm!(
            ".pushsection .data.qdc_jit_descriptor, \"aw\"",
            ".weak __jit_debug_descriptor",
            ".type __jit_debug_descriptor, %object",
            ".balign 8",
            "__jit_debug_descriptor: .long 1, 0, 0, 0, 0, 0",
            ".size __jit_debug_descriptor, 24",
            ".popsection",
            ".pushsection .text.qdc_jit_register, \"ax\"",
            ".weak __jit_debug_register_code",
            ".type __jit_debug_register_code, %function",
            ".balign 4",
            "__jit_debug_register_code: ret",
            ".size __jit_debug_register_code, . - __jit_debug_register_code",
            ".popsection",
        );
        unsafe extern "C" {
            #[link_name = "__jit_debug_descriptor"]
            static mut DESCRIPTOR: Descriptor;
            #[link_name = "__jit_debug_register_code"]
            safe fn tell_debugger();
        }
    }
    _ => {
        static mut DESCRIPTOR: Descriptor =
            Descriptor { version: 1, action: 0, relevant: ptr::null_mut(), first: ptr::null_mut() };
        fn tell_debugger() {}
    }
}

pub(super) struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is reached only while `TURN` is held.
unsafe impl Send for Registration {}
// SAFETY: a shared reference gives no access to it.
unsafe impl Sync for Registration {}

impl Registration {
    /// `layout` has put the sections of `object` in the image at `base`. Gives nothing unless it is ELF.
    pub(super) fn new(object: &[u8], layout: &Layout, base: usize) -> Option<Self> {
        let object = placed(object, layout, base)?;
        let (next, previous) = (ptr::null_mut(), ptr::null_mut());
        let entry =
            Box::into_raw(Box::new(Entry { next, previous, object: object.as_ptr(), size: object.len() as u64 }));
        let _turn = lock(&TURN);
        // SAFETY: it is our turn, and each entry on the list is live until its own `drop` takes it off.
        unsafe {
            (*entry).next = DESCRIPTOR.first;
            if let Some(next) = DESCRIPTOR.first.as_mut() {
                next.previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
        }
        tell_debugger();
        Some(Self { entry, _object: object })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _turn = lock(&TURN);
        // SAFETY: as in `new`. Once the entry is off the list, nothing else points to its box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (self.entry, UNREGISTER);
            tell_debugger();
            DESCRIPTOR.relevant = ptr::null_mut();
            drop(Box::from_raw(self.entry));
        }
    }
}

/// A copy whose sections have their addresses. The debugger relocates its debug information to match.
fn placed(object: &[u8], layout: &Layout, base: usize) -> Option<Vec<u8>> {
    let (header, _) = pod::from_bytes::<FileHeader64<LittleEndian>>(object).ok()?;
    let start = Some(header.e_shoff.get(LittleEndian)).filter(|_| header.e_ident.magic == object::elf::ELFMAG)?;
    let (mut copy, count) = (object.to_vec(), header.e_shnum.get(LittleEndian).into());
    let table = copy.get_mut(usize::try_from(start).ok()?..)?;
    let (sections, _) = pod::slice_from_bytes_mut::<SectionHeader64<LittleEndian>>(table, count).ok()?;
    for (index, section) in sections.iter_mut().enumerate() {
        if let Some(offset) = layout.start_of(SectionIndex(index)) {
            section.sh_addr.set(LittleEndian, (base + offset) as u64);
        }
    }
    Some(copy)
}
