//! The front end embeds `$CARGO_MANIFEST_DIR/stdlib`, and means the compiler's folder by that.

fn main() {
    println!("cargo::rerun-if-changed=../stdlib");
    println!("cargo::rustc-env=CARGO_MANIFEST_DIR={}/..", env!("CARGO_MANIFEST_DIR"));
}
