//! The two symbols by which gdb finds mapped kernels.
//!
//! The loader's own are weak and not exported, so stripping this library would remove them. These take their place.

use std::hint;
use std::sync::atomic::AtomicU32;

/// The protocol's version, an action and two pointers.
#[repr(C, align(8))]
struct Descriptor([AtomicU32; 6]);

#[unsafe(export_name = "__jit_debug_descriptor")]
static DESCRIPTOR: Descriptor = {
    let mut words = [const { AtomicU32::new(0) }; 6];
    words[0] = AtomicU32::new(1);
    Descriptor(words)
};

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn register() {
    // Or it might share its address with another empty function.
    hint::black_box(&DESCRIPTOR.0);
}
