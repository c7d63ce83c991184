//! Every call here stays in bounds. The numbers are small integers, so every result is exact.

use outside::gradients::{self, Rig, RigGrad, Spring, SpringGrad};
use outside::{debug_gradients, linked};
use qdc_loader::{Arch, Error, Options, Tape, Tensor, View, ViewMut, args};

type Outcome = Result<(), Error>;

#[track_caller]
fn assert_refused(result: Result<impl std::fmt::Debug, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_tape_clears_seeds_and_unwinds() -> Outcome {
    let kernels = gradients::load()?;
    kernels.start().write(&[1.0, 2.0, 3.0])?;
    kernels.thrust().fill(2.0)?;
    for _ in 0..2 {
        let mut tape = Tape::new(&kernels, kernels.loss())?;
        unsafe {
            kernels.begin_taped(&mut tape)?;
            (0..2).try_for_each(|time| kernels.step_taped(&mut tape, time))?;
            kernels.score_taped(&mut tape, 2)?;
            tape.backward()?;
        }
        assert_eq!((kernels.loss().get()?, kernels.start_grad().to_vec()?), (224.0, vec![32.0, 64.0, 96.0]));
    }
    Ok(())
}

#[test]
fn slices_and_tensors_pass_from_call_to_call() -> Outcome {
    let kernels = gradients::load()?;
    let (x, mut by_x, mut y) = ([1.0, 2.0, 3.0], [0.0; 3], [0.0; 3]);
    let (shared_y, by_y) = (ViewMut::from(&mut y), Tensor::zeros(&kernels, [3])?);
    let mut tape = Tape::new(&kernels, kernels.loss())?;
    unsafe {
        kernels.filtered_taped(&mut tape, &x, &mut by_x, shared_y, &by_y)?;
        kernels.total_taped(&mut tape, &shared_y, &by_y, kernels.loss(), kernels.loss_grad())?;
        tape.backward()?;
    }
    assert_eq!((y, by_x), ([1.0, 16.0, 81.0], [4.0, 32.0, 108.0]));
    Ok(())
}

#[test]
fn the_gradients_of_members_are_a_struct() -> Outcome {
    let kernels = gradients::load()?;
    let (mut energy, mut by_length, mut by_energy) = ([0.0; 2], [0.0; 2], [1.0, 10.0]);
    let mut rig = Rig { spring: Spring { length: (&[1.0, 2.0]).into(), energy: (&mut energy).into() }, stiffness: 1.0 };
    let mut by_rig =
        RigGrad { spring: SpringGrad { length: (&mut by_length).into(), energy: (&mut by_energy).into() } };
    let mut tape = Tape::manual();
    for stiffness in [1.0, 2.0] {
        rig.stiffness = stiffness;
        unsafe { kernels.pull_taped(&mut tape, &rig, &by_rig)? };
    }
    unsafe { tape.backward()? };
    unsafe { kernels.pull_grad(&rig, &mut by_rig)? };
    assert_eq!((energy, by_length), ([3.0, 12.0], [10.0, 200.0]));
    Ok(())
}

#[test]
fn the_sources_names_come_first_and_a_gradient_has_its_arrays_shape() -> Outcome {
    let kernels = gradients::load()?;
    let (w, mut by_w, mut by_x) = (View::of(&[2.0], [1, 1]), [0.0], [0.0]);
    let mut adjoint = |by_y: &mut [f64]| unsafe {
        kernels.layer_grad_(w, ViewMut::of_mut(&mut by_w, [1, 1]), &[3.0], &mut by_x, &[49.0], by_y, 1.0)
    };
    assert_refused(adjoint(&mut []), "argument `y.grad` of `layer.grad` has shape [0], but `y` has shape [1]");
    adjoint(&mut [1.0])?;
    assert_eq!((by_w, by_x, unsafe { kernels.layer_grad()? }), ([42.0], [28.0], 7));
    assert_eq!((kernels.beads().mass_grad.shape(), kernels.wave_dual().shape()), ([2], [2]));
    Ok(())
}

#[test]
fn gradients_are_found_without_bindings() -> Outcome {
    let module = qdc_loader::Module::clone(&*gradients::load()?);
    let (start, rollout, tally) = (module.field("start")?, module.entry("rollout")?, module.entry("tally")?);
    start.fill(3.0)?;
    let mut tape = Tape::new(&module, module.field("loss")?)?;
    assert_eq!(unsafe { tape.call(&rollout, &args![0i64])? }.get::<i64>(0)?, 2);
    assert_eq!(unsafe { tape.call(&tally, &[])? }.get::<i32>(0)?, 1);
    assert_refused(unsafe { tape.call(&module.entry("square_in_place")?, &[]) }, "overwrites a value");
    assert_refused(unsafe { tape.call(&module.entry("total")?, &args![&start]) }, "missing `x.grad`, `tape`");
    unsafe { tape.backward()? };
    unsafe { rollout.grad()?.call(&args![0i64])? };
    assert_eq!(start.grad()?.to_vec::<f64>()?, [12.0; 3]);

    assert_refused(start.dual(), "field `start` has no `dual`");
    assert_refused(tally.grad(), "`tally` has no gradient");
    assert_refused(unsafe { Tape::manual().validated().call(&rollout, &args![0i64]) }, "`--debug`");
    Ok(())
}

#[test]
fn a_gradient_that_the_script_asks_for_is_linked() -> Outcome {
    let (kernels, mut by_x) = (linked::load_with(&Options::new().arch(Arch::Cpu))?, [0.0]);
    unsafe { kernels.saxpy_grad(3.0, &[1.0], &mut by_x, &[1.0], &mut [2.0])? };
    assert_eq!(by_x, [6.0]);
    Ok(())
}

#[test]
fn a_debug_build_validates_and_hides_how() -> Outcome {
    let kernels = debug_gradients::load_with(&Options::new().arch(Arch::Cpu))?;
    assert!(kernels.entries().all(|entry| !entry.signature().name.contains("checked")));
    let mut tape = Tape::new(&kernels, kernels.loss())?;
    assert_eq!(unsafe { kernels.rollout_taped(&mut tape, 1)? }, 3);
    kernels.thrust().fill(1.0)?;
    assert_refused(unsafe { tape.backward() }, "the gradient of `step` needs was overwritten");
    Ok(())
}
