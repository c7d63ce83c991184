//! What LLVM is told about each processor and operating system.
//!
//! Invariant: with these settings, code calls nothing outside its own object, and leaves alone the registers that
//! the system reserves.

use inkwell::values::FunctionValue;
use qdc_bundle::{Architecture, System, Triple, VectorLevel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpu {
    pub triple: Triple,
    /// One of the triple's architecture.
    pub level: VectorLevel,
}

/// `rax` has the frame's size. Nothing but the flags may change.
const X86_64_PROBE: &str = "
    .text
__chkstk:
    pushq %r10
    pushq %r11
    leaq 24(%rsp), %r11
    subq %rax, %r11
    movq %rsp, %r10
1:  testb %al, (%r10)
    subq $4096, %r10
    cmpq %r11, %r10
    ja 1b
    testb %al, (%r11)
    popq %r11
    popq %r10
    retq
";

/// `x15` has a sixteenth of the frame's size. Only `x16`, `x17` and the flags may change.
const AARCH64_PROBE: &str = "
    .text
    .p2align 2
__chkstk:
    mov x16, sp
    sub x17, sp, x15, lsl #4
1:  ldr xzr, [x16]
    sub x16, x16, #4096
    cmp x16, x17
    b.hi 1b
    ldr xzr, [x17]
    ret
";

impl Cpu {
    /// Every level of `triple`, from slowest to fastest.
    pub fn all(triple: Triple) -> impl Iterator<Item = Self> {
        triple.architecture.levels().iter().map(move |&level| Self { triple, level })
    }

    /// MinGW's calling convention and format are MSVC's, but its objects do not import `_fltused`.
    pub(super) fn llvm_triple(self) -> &'static str {
        match (self.triple.architecture, self.triple.system) {
            (Architecture::X86_64, System::Linux) => "x86_64-unknown-linux-gnu",
            (Architecture::X86_64, System::MacOs) => "x86_64-apple-macosx10.12",
            (Architecture::X86_64, System::Windows) => "x86_64-w64-windows-gnu",
            (Architecture::Aarch64, System::Linux) => "aarch64-unknown-linux-gnu",
            (Architecture::Aarch64, System::MacOs) => "arm64-apple-macosx11.0",
            (Architecture::Aarch64, System::Windows) => "aarch64-w64-windows-gnu",
        }
    }

    pub(super) fn processor(self) -> &'static str {
        match self.level {
            VectorLevel::Sse2 => "x86-64",
            VectorLevel::Avx2 => "x86-64-v3",
            VectorLevel::Avx512 => "x86-64-v4",
            VectorLevel::Neon if self.triple.system == System::MacOs => "apple-m1",
            VectorLevel::Neon => "generic",
        }
    }

    /// macOS and Windows own `x18`, and so does a Linux program with a shadow call stack.
    pub(super) fn features(self) -> &'static str {
        if self.triple.architecture == Architecture::Aarch64 { "+reserve-x18,-outline-atomics" } else { "" }
    }

    /// A large frame must touch each page in turn, or it could step over the stack's guard page. This is the value of
    /// `probe-stack`, and the assembly that defines it where LLVM will not write the probe inline.
    pub(super) fn stack_probe(self) -> (&'static str, &'static str) {
        match (self.triple.system, self.triple.architecture) {
            (System::Windows, Architecture::X86_64) => ("__chkstk", X86_64_PROBE),
            (System::Windows, Architecture::Aarch64) => ("__chkstk", AARCH64_PROBE),
            (System::Linux | System::MacOs, _) => ("inline-asm", ""),
        }
    }

    /// On x86-64, LLVM 22's inline probe overwrites `r11` even if shrink-wrapping has put the prologue where that holds
    /// a value. No attribute turns shrink-wrapping off, but a use of the frame in the first block does.
    pub(super) fn keep_prologue_first(self, function: FunctionValue) {
        let first = function.get_first_basic_block().and_then(|entry| entry.get_first_instruction().zip(Some(entry)));
        let Some((first, entry)) = first.filter(|_| self.triple.architecture == Architecture::X86_64) else { return };
        let (builder, byte) = (entry.get_context().create_builder(), entry.get_context().i8_type());
        builder.position_before(&first);
        let store = builder.build_alloca(byte, "").and_then(|slot| builder.build_store(slot, byte.const_zero()));
        store.expect("the builder has a position").set_volatile(true).expect("it is a store");
    }
}
