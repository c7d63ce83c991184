//! Tells Cargo what it cannot work out for itself.

fn main() {
    // `include_dir!` embeds it.
    println!("cargo::rerun-if-changed=stdlib");
    // The cache tells compilers apart by this. Apple's linker always writes one.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg=-Wl,--build-id");
        // gdb looks for these, and a release build is stripped of all that it does not export.
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=__jit_debug_*");
    }
}
