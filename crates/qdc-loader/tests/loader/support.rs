//! Builds bundles with no compiler. Each function of the payload is a jump to a function of this test program.

use std::fmt::Debug;

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};
use qdc_bundle::abi::{self, RunFn, Slot};
use qdc_bundle::*;
use qdc_loader::{Arg, Error, Module, Options, Results};

pub struct Builder {
    pub index: Index,
    pub object: Object<'static>,
}

impl Builder {
    pub fn new() -> Self {
        let architecture = match triple().architecture {
            Architecture::X86_64 => object::Architecture::X86_64,
            Architecture::Aarch64 => object::Architecture::Aarch64,
        };
        let object = Object::new(BinaryFormat::native_object(), architecture, Endianness::Little);
        Self { index: Index::default(), object }
    }

    /// Adds a task. A parallel one has as many units as its first slot says.
    pub fn launch(&mut self, kind: TaskKind, run: RunFn, args: Vec<Operand>) -> Step {
        unsafe extern "C" fn count(args: *const Slot) -> u64 {
            // SAFETY: every parallel task in these tests has a slot.
            unsafe { *args }
        }
        let task = self.index.tasks.len() as u32;
        let symbol = format!("task{task}");
        self.forward(&abi::run_symbol(&symbol, BASELINE), run as usize);
        self.forward(&abi::count_symbol(&symbol, BASELINE), count as *const () as usize);
        self.index.tasks.push(Task { symbol, source: "test.py:1".into(), kind, size: None });
        Step::Launch { task, args, footprint: None }
    }

    pub fn entry(&mut self, name: &str, params: Vec<Param>, returns: Returns, plan: Plan) {
        let declared = params.iter().map(|param| Declared { name: param.name.clone(), default: None }).collect();
        let signature = Signature { name: name.into(), doc: String::new(), declared, params, returns };
        self.index.entries.push(Entry { signature, structs: Default::default(), plan });
    }

    pub fn field(&mut self, name: &str, element: Element, shape: &[u32]) {
        let exported = !name.starts_with('_');
        self.index.fields.push(Field {
            name: name.into(),
            exported,
            element,
            shape: shape.into(),
            formulas: vec![None; shape.len()],
            offset: vec![0; shape.len()],
        });
    }

    pub fn bytes(&self) -> Vec<u8> {
        write(&self.index, &[(host(BASELINE), self.object.write().unwrap())])
    }

    pub fn load(&self, threads: usize) -> Result<Module, Error> {
        load(&self.bytes(), &Options::new().cpu_level(BASELINE).threads(threads))
    }

    /// Defines `name` as a jump to `address`.
    fn forward(&mut self, name: &str, address: usize) {
        let jump: &[u8] = match triple().architecture {
            // jmp *0(%rip)
            Architecture::X86_64 => &[0xff, 0x25, 0, 0, 0, 0],
            // ldr x16, .+8; br x16
            Architecture::Aarch64 => &[0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6],
        };
        let symbol = self.object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
        let text = self.object.section_id(StandardSection::Text);
        self.object.add_symbol_data(symbol, text, &[jump, &address.to_le_bytes()].concat(), 16);
    }
}

/// The level that every processor of this architecture has.
pub const BASELINE: VectorLevel = if cfg!(target_arch = "aarch64") { VectorLevel::Neon } else { VectorLevel::Sse2 };

pub fn triple() -> Triple {
    Triple::host().unwrap()
}

pub fn host(level: VectorLevel) -> Target {
    Target::Cpu { triple: triple().to_string(), level }
}

pub fn element(scalar: Scalar, shape: &[u32]) -> Element {
    Element { scalar, shape: shape.into() }
}

pub fn value(name: &str, element: Element) -> Param {
    Param { name: name.into(), element, kind: ParamKind::Value }
}

pub fn array(name: &str, element: Element, rank: u8, written: bool) -> Param {
    Param { name: name.into(), element, kind: ParamKind::Array { rank, written } }
}

pub fn steps(steps: Vec<Step>) -> Plan {
    Plan { steps, ..Plan::default() }
}

pub fn load(bytes: &[u8], options: &Options) -> Result<Module, Error> {
    // SAFETY: the tests make their own bundles.
    unsafe { Module::from_bytes_with(bytes, options) }
}

pub fn call<'a>(entry: &'a qdc_loader::Entry, args: &[Arg]) -> Result<Results<'a>, Error> {
    // SAFETY: the tests' tasks stay in bounds, and threads share only atomics.
    unsafe { entry.call(args) }
}

#[track_caller]
pub fn assert_refused(result: Result<impl Debug, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

/// Runs `steps`, then loads each result from its offset in scratch memory.
pub fn returning(scratch_bytes: u32, mut steps: Vec<Step>, results: &[(Scalar, u32)]) -> Plan {
    let load = |(&(scalar, offset), to)| Step::Load { address: Operand::Scratch { offset }, scalar, to };
    steps.extend(results.iter().zip(0..).map(load));
    let registers = results.len() as u32;
    Plan { scratch_bytes, registers, steps, results: (0..registers).map(Operand::Register).collect() }
}
