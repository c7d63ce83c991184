//! A bundle for the stand-ins, whose tasks are the functions here.

use qdc_bundle::abi::{MAX_PARAMETER_SLOTS, Slot};
use qdc_bundle::{Length, Operand, Returns, Scalar, Target, TaskKind, write};
use qdc_loader::{Arch, Error, Module, Options};

use super::stand_in::Driver;
use crate::support::*;

/// By task number.
pub const ALL: [fn(&mut Driver, &[Slot]); 4] = [add, total, spilled, fault];

fn item(driver: &mut Driver, address: Slot, index: Slot) -> &mut [u8; 4] {
    assert_eq!(address % 4, 0);
    driver.bytes(address + 4 * index, 4).try_into().unwrap()
}

/// `y[i] += x[i]`, in order, so that overlap shows.
fn add(driver: &mut Driver, slots: &[Slot]) {
    let &[length, x, y] = slots else { panic!("{slots:?}") };
    for i in 0..length {
        let sum = i32::from_ne_bytes(*item(driver, x, i)) + i32::from_ne_bytes(*item(driver, y, i));
        *item(driver, y, i) = sum.to_ne_bytes();
    }
}

fn total(driver: &mut Driver, slots: &[Slot]) {
    let &[length, x, result] = slots else { panic!("{slots:?}") };
    let sum: i32 = (0..length).map(|i| i32::from_ne_bytes(*item(driver, x, i))).sum();
    *item(driver, result, 0) = sum.to_ne_bytes();
}

/// Returns the last slot but one of a block that is passed by address.
fn spilled(driver: &mut Driver, slots: &[Slot]) {
    let &[block] = slots else { panic!("{slots:?}") };
    let mut slot = |at: usize| Slot::from_ne_bytes(driver.bytes(block + 8 * at as u64, 8).try_into().unwrap());
    let (value, result) = (slot(MAX_PARAMETER_SLOTS - 1), slot(MAX_PARAMETER_SLOTS));
    *item(driver, result, 0) = (value as i32).to_ne_bytes();
}

fn fault(driver: &mut Driver, slots: &[Slot]) {
    assert_eq!(slots, []);
    driver.status = 700;
}

/// The entries are `add(x, y, unused)`, `total(x)`, `add_to_counts(x)`, `spilled(n)`, `fault()` and `half_built()`.
pub fn builder() -> Builder {
    extern "C" fn nothing(_: *const Slot, _: u64, _: u64, _: u64) {}
    let int = || element(Scalar::I32, &[]);
    let (length, x) = (Operand::Extent { param: 0, axis: 0 }, Operand::Address { param: 0 });
    let (input, result) = (|| array("x", int(), 1, false), Operand::Scratch { offset: 4 });
    let returning = |step| returning(8, vec![step], &[(Scalar::I32, 4)]);
    let mut builder = Builder::new();
    builder.field("counts", int(), &[3]);

    let add =
        builder.launch(TaskKind::Parallel { cost: None }, nothing, vec![length, x, Operand::Address { param: 1 }]);
    builder.index.tasks[0].size = Some(vec![Length { slot: Some(0), constant: 0 }]);
    let params = vec![input(), array("y", int(), 1, true), array("unused", int(), 1, false)];
    builder.entry("add", params, Returns::Nothing, steps(vec![add]));
    let add = qdc_bundle::Step::Launch { task: 0, args: vec![length, x, Operand::Field { field: 0 }], footprint: None };
    builder.entry("add_to_counts", vec![input()], Returns::Nothing, steps(vec![add]));

    let total = builder.launch(TaskKind::Serial, nothing, vec![length, x, result]);
    builder.entry("total", vec![input()], Returns::One(int()), returning(total));
    let values = vec![Operand::Value { param: 0, component: 0 }; MAX_PARAMETER_SLOTS];
    let spilled = builder.launch(TaskKind::Serial, nothing, [values, vec![result]].concat());
    builder.entry("spilled", vec![value("n", int())], Returns::One(int()), returning(spilled));
    let [fault, absent] = [(); 2].map(|()| builder.launch(TaskKind::Serial, nothing, vec![]));
    builder.entry("fault", vec![], Returns::Nothing, steps(vec![fault.clone()]));
    builder.entry("half_built", vec![], Returns::Nothing, steps(vec![fault, absent]));
    builder
}

pub fn ptx(sm: u32, ptx: u32) -> Target {
    Target::Cuda { sm, ptx }
}

pub fn hsaco(processor: &str, wave: u32, code_object_version: u32) -> Target {
    Target::Amdgpu { processor: processor.into(), wave, code_object_version }
}

/// Each GPU payload holds the name of its target.
pub fn bundle(builder: &Builder, targets: &[Target]) -> Vec<u8> {
    let code = |target: &Target| match target {
        Target::Cpu { .. } => builder.object.write().unwrap(),
        _ => target.to_string().into_bytes(),
    };
    write(&builder.index, &targets.iter().map(|target| (target.clone(), code(target))).collect::<Vec<_>>())
}

pub fn gpu_targets() -> [Target; 2] {
    [ptx(60, 63), hsaco("gfx11-generic", 32, 6)]
}

pub fn load_with(options: &Options) -> Result<Module, Error> {
    load(&bundle(&builder(), &gpu_targets()), options)
}

pub fn module(arch: Arch) -> Module {
    load_with(&Options::new().arch(arch)).unwrap()
}
