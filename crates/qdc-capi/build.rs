//! Gives the shared library the name that programs will ask for, which is the one that install.sh installs it by.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libqdc.so.1"),
        Ok("macos") => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libqdc.1.dylib"),
        _ => {}
    }
}
