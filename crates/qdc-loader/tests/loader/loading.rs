//! Which payload is picked, and what is refused.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Index, Target, TaskKind, VectorLevel::Avx2, write};
use qdc_loader::{Arch, Module, Options};

use crate::support::*;

extern "C" fn nothing(_: *const Slot, _: u64, _: u64, _: u64) {}

fn one_task() -> Builder {
    let mut builder = Builder::new();
    builder.launch(TaskKind::Serial, nothing, vec![]);
    builder
}

#[test]
fn a_file_loads_or_is_named_in_the_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.qdb");
    // SAFETY: the bundle is our own, and is not written while it loads.
    let load = |path| unsafe { Module::load_with(path, &Options::new().cpu_level(BASELINE).threads(3)) };
    assert_refused(load(&*path), "k.qdb: No such file");
    assert_refused(load(folder.path()), "Is a directory");
    std::fs::write(&path, []).unwrap();
    assert_refused(load(&*path), "truncated");
    std::fs::write(&path, one_task().bytes()).unwrap();
    let module = load(&*path).unwrap();
    assert_eq!((module.arch(), module.cpu_level(), module.threads()), (Arch::Cpu, Some(BASELINE), 3));
}

#[test]
fn only_the_payload_that_is_picked_is_checked() {
    let code = one_task().object.write().unwrap();
    let damaged = |levels: [_; 2]| {
        let mut file = write(&Index::default(), &levels.map(|level| (host(level), code.clone())));
        *file.last_mut().unwrap() ^= 1;
        load(&file, &Options::new().cpu_level(BASELINE))
    };
    assert_eq!(damaged([BASELINE, Avx2]).unwrap().cpu_level(), Some(BASELINE));
    assert_refused(damaged([Avx2, BASELINE]), "wrong checksum");
}

#[test]
fn choices_that_cannot_be_met_are_errors() {
    let only = |target| load(&write(&Index::default(), &[(target, vec![])]), &Options::new().cpu_level(BASELINE));
    assert_refused(only(host(Avx2)), &format!("the bundle has no {BASELINE} code; it has `avx2`"));
    let windows = Target::Cpu { triple: "x86_64-pc-windows-msvc".into(), level: Avx2 };
    assert_refused(only(windows), &format!("no code for `cpu:{}`; it has `cpu:x86_64-pc-windows-msvc", triple()));
    assert_refused(one_task().load(0), "`threads` must be a number from 1 to 4096, not 0");
    assert_refused("tpu".parse::<Arch>(), "no arch `tpu`");
}
