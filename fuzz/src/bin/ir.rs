//! Any text as IR. What parses must be judged by the verifier, and what that accepts must survive being printed.

#![no_main]

#[path = "../../../src/diagnostic/mod.rs"]
mod diagnostic;
#[path = "../../../src/ir/mod.rs"]
mod ir;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = ir::parse(text) else { return };
    if module.functions.values().all(|function| ir::verify(&module, function).is_ok()) {
        let printed = module.to_string();
        assert_eq!(ir::parse(&printed).unwrap().to_string(), printed);
    }
});
