//! Fields as the host and the tasks see them.

use qdc_bundle::abi::Slot;
use qdc_bundle::{Element, Operand, Returns, Scalar::*, TaskKind};
use qdc_loader::Field;

use crate::support::*;

fn field(element: Element, shape: &[u32]) -> Field {
    let mut builder = Builder::new();
    builder.field("x", element, shape);
    builder.load(1).unwrap().field("x").unwrap()
}

#[test]
fn a_field_starts_as_zeros_and_holds_elements_or_scalars() {
    let x = field(element(I32, &[3]), &[2]);
    assert_eq!(x.to_vec::<[i32; 3]>().unwrap(), [[0; 3]; 2]);
    x.write(&[[1, 2, 3], [4, 5, 6]]).unwrap();
    x.write_bytes(4, &9i32.to_ne_bytes()).unwrap();
    assert_eq!(x.to_vec::<i32>().unwrap(), [1, 9, 3, 4, 5, 6]);
}

#[test]
fn fill_repeats_an_element_or_a_scalar() {
    for length in [0, 1, 1000] {
        let x = field(element(I32, &[3]), &[length]);
        x.fill([1, 2, 3]).unwrap();
        assert_eq!(x.to_vec::<[i32; 3]>().unwrap(), vec![[1, 2, 3]; length as usize]);
        x.fill(7).unwrap();
        assert_eq!(x.to_vec::<i32>().unwrap(), vec![7; 3 * length as usize]);
    }
}

#[test]
fn any_byte_but_zero_reads_as_true() {
    let x = field(U1.into(), &[3]);
    x.write_bytes(0, &[0, 2, 255]).unwrap();
    assert_eq!(x.to_vec::<bool>().unwrap(), [false, true, true]);
}

#[test]
fn a_wrong_type_or_size_is_refused() {
    let x = field(element(F32, &[2, 2]), &[3]);
    assert_refused(x.to_vec::<[f32; 4]>(), "field `x` holds matrix(2, 2, f32), not [f32; 4]");
    assert_refused(x.fill(0i32), "not i32");
    assert_refused(x.write(&[0.0f32; 11]), "holds 12 of f32, but the slice has 11");
    assert_refused(x.read(&mut [[[0.0f32; 2]; 2]; 4]), "but the slice has 4");
    assert_refused(x.read_bytes(47, &mut [0; 2]), "has 48 bytes");
    assert_refused(x.write_bytes(usize::MAX, &[0; 2]), "has 48 bytes");
    assert_refused(x.fill_bytes(&[]), "0 bytes");
}

#[test]
fn a_field_too_large_for_memory_is_an_error() {
    let mut builder = Builder::new();
    builder.field("x", F32.into(), &[1 << 30, 1 << 30]);
    assert_refused(builder.load(1), "cannot allocate 4611686018427387904 bytes for field `x`");
}

#[test]
fn tasks_see_aligned_fields_of_their_own_module() {
    unsafe extern "C" fn store_address(args: *const Slot, _: u64, _: u64, _: u64) {
        // SAFETY: the slot is the address of a `u64` field.
        unsafe { *(*args as *mut u64) = *args };
    }
    let mut builder = Builder::new();
    builder.field("_private", U8.into(), &[3]);
    builder.field("x", U64.into(), &[]);
    let step = builder.launch(TaskKind::Serial, store_address, vec![Operand::Field { field: 1 }]);
    builder.entry("mark", vec![], Returns::Nothing, steps(vec![step]));
    let [marked, other] = [(); 2].map(|()| builder.load(1).unwrap());

    call(&marked.entry("mark").unwrap(), &[]).unwrap();
    let address = marked.field("x").unwrap().to_vec::<u64>().unwrap()[0];
    assert!(address != 0 && address.is_multiple_of(64));
    assert_eq!(other.field("x").unwrap().to_vec::<u64>().unwrap(), [0]);
    assert_refused(marked.field("_private"), "exports no field `_private`; it exports `x`");
    assert_refused(marked.entry("x"), "no entry `x`; it has `mark`");
}
