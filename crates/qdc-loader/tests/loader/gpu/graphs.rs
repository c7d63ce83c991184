//! A call's launches as one graph, and what happens where a driver will not have that.

use qdc_bundle::{Footprint, Operand, Plan, Returns, Scalar, Span, Step};
use qdc_loader::{Arch, Array, Module, Options, args};

use super::kernels::{builder, bundle, gpu_targets};
use super::stand_in::{driver, on, on_both};
use crate::support::*;

const FLAG: Operand = Operand::Scratch { offset: 0 };

/// The array of a parameter.
fn span(param: u32) -> Span {
    Span {
        address: Operand::Address { param },
        factors: vec![Operand::Extent { param, axis: 0 }, Operand::Constant(4)],
    }
}

fn add(from: u32, to: u32) -> Step {
    let (read, written) = (span(from), span(to));
    let args = vec![read.factors[0], read.address, written.address];
    Step::Launch {
        task: 0,
        args,
        footprint: Some(Footprint { read: vec![read], written: vec![written], summed: Vec::new() }),
    }
}

/// Adds -1, which is the last parameter of `nested`, to a counter, and goes back while that is not zero.
fn count_down(counter: u32, target: u32) -> [Step; 3] {
    let args = vec![Operand::Constant(1), Operand::Address { param: counter }, FLAG];
    [add(4, counter), Step::Launch { task: 1, args, footprint: None }, Step::While { flag: FLAG, target }]
}

fn module(options: Options) -> Module {
    let params = |names: &[&str]| names.iter().map(|name| array(name, Scalar::I32.into(), 1, true)).collect();
    let mut builder = builder();
    builder.entry("fork", params(&["a", "b", "c"]), Returns::Nothing, steps(vec![add(0, 1), add(0, 2), add(1, 2)]));
    let nested = [&[Step::Do, add(2, 3), Step::Do, add(0, 1)][..], &count_down(3, 3), &count_down(2, 1)].concat();
    let plan = Plan { scratch_bytes: 8, ..steps(nested) };
    builder.entry("nested", params(&["x", "y", "outer", "inner", "minus_one"]), Returns::Nothing, plan);
    load(&bundle(&builder, &gpu_targets()), &options).unwrap()
}

fn filled(module: &Module, length: usize, value: i32) -> Array {
    let array = module.array::<i32>(&[length]).unwrap();
    array.write(&vec![value; length]).unwrap();
    array
}

/// Queues several calls, each with arrays of its own, before it looks at any.
fn fork_in_turn(module: &Module) {
    let arrays = [3, 1, 200, 7].map(|length| [1, 10, length as i32].map(|value| filled(module, length, value)));
    arrays.iter().for_each(|[a, b, c]| drop(call(&module.entry("fork").unwrap(), &args![a, b, c]).unwrap()));
    for [_, _, c] in arrays {
        let length = c.shape()[0];
        assert_eq!(c.to_vec::<i32>().unwrap(), vec![length as i32 + 12; length]);
    }
}

/// Gives how many bytes the host read during the calls.
fn loop_in_turn(module: &Module) -> usize {
    let run = |rounds| {
        let [x, y, outer, inner, minus_one] = [1, 0, rounds, 0, -1].map(|value| filled(module, 1, value));
        let before = driver().bytes_down;
        call(&module.entry("nested").unwrap(), &args![&x, &y, &outer, &inner, &minus_one]).unwrap();
        let read = driver().bytes_down - before;
        assert_eq!(y.to_vec::<i32>().unwrap(), [(1..=rounds).sum::<i32>()]);
        read
    };
    [4, 1, 6].into_iter().map(run).sum()
}

/// The launches that went by themselves, and the graphs that were made.
fn counts() -> (usize, usize) {
    let driver = driver();
    (driver.grids.len(), driver.executables.len())
}

#[test]
fn from_its_second_call_an_entry_is_one_graph_whatever_its_arguments() {
    on_both(|arch| {
        fork_in_turn(&module(Options::new().arch(arch)));
        assert_eq!(counts(), (3, 1));
    });
}

#[test]
fn launches_wait_only_for_those_whose_memory_they_share() {
    on_both(|arch| {
        let module = module(Options::new().arch(arch));
        fork_in_turn(&module);
        let (a, both) = (filled(&module, 2, 1), filled(&module, 2, 0));
        (0..2).for_each(|_| drop(call(&module.entry("fork").unwrap(), &args![&a, &both, &both]).unwrap()));
        assert_eq!(both.to_vec::<i32>().unwrap(), [12, 12]);
        let edges: Vec<_> = driver().graphs.nodes.iter().map(|node| node.after.clone()).collect();
        assert_eq!(edges, [vec![], vec![], vec![0, 1], vec![], vec![3], vec![4]]);
    });
}

#[test]
fn nested_loops_are_conditional_nodes_on_cuda() {
    on(Arch::Cuda, |arch| {
        assert_eq!(loop_in_turn(&module(Options::new().arch(arch))), 0);
        assert_eq!(counts(), (0, 1));
    });
}

#[test]
fn without_conditional_nodes_the_host_goes_round() {
    on_both(|arch| {
        driver().cuda_version = 12_030;
        assert!(loop_in_turn(&module(Options::new().arch(arch))) > 0);
        assert_eq!(driver().graphs.conditions, 0);
    });
}

#[test]
fn a_driver_that_will_not_make_or_change_a_graph_gets_each_launch() {
    for statuses in [[801, 0], [0, 801]] {
        on_both(|arch| {
            driver().graph_statuses = statuses;
            let module = module(Options::new().arch(arch));
            fork_in_turn(&module);
            loop_in_turn(&module);
        });
    }
}

#[test]
fn graphs_can_be_turned_off() {
    on_both(|arch| {
        let module = module(Options::new().arch(arch).graphs(false));
        fork_in_turn(&module);
        loop_in_turn(&module);
        assert_eq!(driver().graphs.count, 0);
    });
}
