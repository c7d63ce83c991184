//! Every call here stays in bounds, or is to a debug build.

use outside::every_kind::{self, Ball, Pair, State, World};
use outside::{answer, awkward, linked};
use qdc_loader::{Arch, Error, Options, Tensor, View, ViewMut, f16};

type Outcome = Result<(), Error>;

#[test]
fn arrays_are_slices_views_or_tensors() -> Outcome {
    let kernels = every_kind::load()?;
    let mut y = vec![10.0, 20.0, 30.0];
    unsafe { kernels.saxpy(2.0, &[1.0, 2.0, 3.0], &mut y)? };
    unsafe { kernels.saxpy(1.0, &[5.0], &mut y[1..2])? };
    assert_eq!(y, [12.0, 29.0, 36.0]);

    let tensor = Tensor::zeros(&kernels, [3])?;
    unsafe { kernels.saxpy(-1.0, &y, &tensor)? };
    assert_eq!(tensor.to_vec()?, [-12.0, -29.0, -36.0]);

    let cells = [[1.0, 2.0, 3.0], [0.0; 3], [0.0; 3], [10.0, 20.0, 30.0]];
    assert_eq!(unsafe { kernels.trace(View::of(&cells, [2, 2]))? }, [11.0, 22.0, 33.0]);
    let refusal = unsafe { kernels.trace(View::of(&cells, [2, 3])) }.unwrap_err().to_string();
    assert!(refusal.contains("`cells`"), "{refusal}");
    Ok(())
}

#[test]
fn the_cpu_works_in_place() -> Outcome {
    let kernels = every_kind::load_with(&Options::new().arch(Arch::Cpu))?;
    // Copies of the two would not overlap, and the second loop would not see what the first wrote.
    let mut values = [0.0f32; 3];
    let first = values.as_mut_ptr();
    let seen = unsafe { kernels.echo(ViewMut::from_raw_parts(first, [3]), View::from_raw_parts(first.add(1), [2]))? };
    assert_eq!(seen, 14.0);
    Ok(())
}

#[test]
fn values_and_results_keep_their_types() -> Outcome {
    let kernels = every_kind::load()?;
    let matrix = [[1, 0], [0, 1], [1, 1], [2, 0], [0, -1]];
    assert_eq!(unsafe { kernels.turn(matrix, [3, 4])? }, [3, 4, 7, 6, -4]);
    let results = unsafe { kernels.numbers(true, -1, -2, -3, 1, 2, 3, 1 << 63, f16::from_f32(1.5), 5.0)? };
    assert_eq!(results, (false, -6, (1 << 63) + 6, f16::from_f32(3.0), 2.5));
    assert!(matches!(unsafe { kernels.positive(-4) }, Err(Error::Failed { .. })));
    Ok(())
}

#[test]
fn structs_go_in_and_come_out() -> Outcome {
    let kernels = every_kind::load()?;
    let pair = unsafe { kernels.inflate(Ball { centre: [1.0, 2.0], radius: 0.5 })? };
    assert_eq!(pair, Pair { ball: Ball { centre: [1.0, 2.0], radius: 2.5 }, count: 3 });
    assert_eq!(kernels.balls().radius.to_vec()?, [0.5, 1.5, 2.5]);

    let (mut position, velocity) = ([1.0, 2.0], [10.0, 20.0]);
    let mut world = World { state: State { position: (&mut position).into(), velocity: (&velocity).into() }, dt: 0.5 };
    let ignored = State { position: ViewMut::of_mut(&mut [], [0]), velocity: (&velocity).into() };
    unsafe { kernels.drift(&mut world, &ignored)? };
    unsafe { kernels.drift(&mut world, &ignored)? };
    assert_eq!(position, [11.0, 22.0]);
    Ok(())
}

#[test]
fn each_load_has_its_own_fields_and_extents() -> Outcome {
    let (usual, tall) = (every_kind::load()?, every_kind::load_with(&Options::new().extent("rows", 9))?);
    assert_eq!((usual.grid().shape(), tall.grid().shape()), ([7, 4], [9, 4]));
    unsafe { usual.store(View::of(&[42], []))? };
    assert_eq!((usual.total().get()?, tall.total().get()?), (42, 0));
    assert_eq!(usual.halo().to_vec()?, [-1, 0, 1, 2]);
    Ok(())
}

#[test]
fn a_debug_build_checks_indices() -> Outcome {
    let failure = unsafe { answer::load()?.answer(&[1], 1) }.unwrap_err().to_string();
    assert!(failure.contains("answer.qd.py:9"), "{failure}");
    Ok(())
}

#[test]
fn linked_code_runs() -> Outcome {
    let (x, mut y) = (vec![1.0; 1 << 20], vec![2.0; 1 << 20]);
    unsafe { linked::load_with(&Options::new().arch(Arch::Cpu))?.saxpy(3.0, &x, &mut y)? };
    assert!(y.iter().all(|&value| value == 5.0));
    Ok(())
}

#[test]
fn awkward_names_gain_underscores() -> Outcome {
    let kernels = awkward::load_with(&Options::new().arch(Arch::Cpu))?;
    assert_eq!(unsafe { kernels.load(1, 2, 3, 4, 5)? }, 12345);
    let odd = awkward::Odd { type__: 1, type_: 2, Self_: 3, __: 4, größe: 5 };
    assert_eq!(unsafe { kernels.match_(awkward::Kernels_ {}, awkward::Result_ { fn_: 6 }, odd)? }, odd);
    assert_eq!((kernels.odd().type__.to_vec()?, kernels.entry0().get()?), (vec![0, 1], 6));
    unsafe { kernels.into_(5, 3)? };
    assert_eq!(kernels.clone().clone_().get()?, 2);
    Ok(())
}
