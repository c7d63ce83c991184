//! Objects from LLVM's own `llc`, in every system's format, linked and run on this processor.

use std::fs;
use std::process::Command;

use qdc_bundle::{Operand, Returns, Scalar::U64, Step, System, Target, Task, TaskKind, Triple, abi, write};
use qdc_loader::{Error, Module, Options, args};

use crate::support::*;

const SYSTEMS: [System; 3] = [System::Linux, System::MacOs, System::Windows];
const REFERENCES: &str = include_str!("references.ll");

fn triple_for(system: System) -> String {
    Triple { system, ..triple() }.to_string()
}

fn compile(source: &str, triple: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, source.replace("task_run", &abi::run_symbol("task", BASELINE))).unwrap();
    let mut llc = Command::new(concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/llc"));
    // With a section for each function, the assembler leaves calls to the linker.
    llc.args(["--filetype=obj", "--relocation-model=pic", "--function-sections", "--aarch64-min-jump-table-entries=4"]);
    let output = llc.args(["--mtriple", triple, "-o", "-"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The module's one entry gives its array to `task_run`.
fn link(object: Vec<u8>, system: System) -> Result<Module, Error> {
    let mut builder = Builder::new();
    builder.index.tasks.push(Task { symbol: "task".into(), source: String::new(), kind: TaskKind::Serial, size: None });
    let launch = Step::Launch { task: 0, args: vec![Operand::Address { param: 0 }], footprint: None };
    builder.entry("entry", vec![array("out", U64.into(), 1, true)], Returns::Nothing, steps(vec![launch]));
    let target = Target::Cpu { triple: triple_for(system), level: BASELINE };
    load(&write(&builder.index, &[(target, object)]), &Options::new().cpu_system(system).cpu_level(BASELINE))
}

#[test]
fn every_kind_of_reference_finds_its_target() {
    for system in SYSTEMS {
        let entry = link(compile(REFERENCES, &triple_for(system)), system).unwrap().entry("entry").unwrap();
        let mut found = [0u64; 11];
        call(&entry, &args![&mut found]).unwrap();
        assert_eq!(found, [3, 5, 6, 8, 10, 22, 1, 900_027, 12, 13, 14], "{system:?}");
    }
}

#[test]
fn code_is_not_writable() {
    let source = "define dso_local void @task_run(ptr %args) {
        %out = load ptr, ptr %args
        store ptr @task_run, ptr %out
        ret void
    }";
    let entry = link(compile(source, &triple_for(System::Linux)), System::Linux).unwrap().entry("entry").unwrap();
    let mut address = [0u64];
    call(&entry, &args![&mut address]).unwrap();
    assert_eq!(region::query(address[0] as *const u8).unwrap().protection(), region::Protection::READ_EXECUTE);
}

#[test]
fn code_that_cannot_be_linked_is_an_error() {
    let cases = [
        ("define void @other() { ret void }", "no function `task_run_"),
        ("@x = global i8 1", "data` is neither code nor constants"),
        ("@x = internal global i8 0", "bss` is neither code nor constants"),
        ("@x = constant i8 1, align 8192", "asks for alignment to 8192 bytes"),
        (
            "declare void @f() define void @task_run() { call void @f() ret void }",
            "f`, and a payload may import nothing",
        ),
        ("@x = constant i32 ptrtoint (ptr @x to i32)", "unsupported relocation"),
    ];
    for system in SYSTEMS {
        for (source, words) in cases {
            assert_refused(link(compile(source, &triple_for(system)), system), words);
        }
    }
    assert_refused(link(compile("", "riscv64-linux-gnu"), System::Linux), "not a relocatable object for");
}

#[test]
fn a_malformed_object_never_panics() {
    for system in SYSTEMS {
        // Without the padding, which would only make this slower.
        let object = compile(&REFERENCES.replace("9001", "1"), &triple_for(system));
        assert!((0..object.len() / 2).all(|length| link(object[..length].to_vec(), system).is_err()));
        let is_refused_with_damage = |&at: &usize| {
            let mut object = object.clone();
            object[at] ^= 0xff;
            link(object, system).is_err()
        };
        // Many bytes are padding or instructions, which nothing checks.
        assert!((0..object.len()).filter(is_refused_with_damage).count() > 0);
    }
}
