//! Tells the user of a cooperative loop that cannot work.

use std::collections::BTreeSet;

use super::indices;
use crate::analysis::{Cause, Divergence, Root, Roots, divergences};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, FuncId, Function, Inst, Module, Op, Value};
use crate::passes::{promote, tidy, tiles};

/// A CPU keeps them on the stack, and a loop may run on its caller's thread.
const MAX_BLOCK_BYTES: u64 = 1 << 20;

/// The errors and warnings of a kernel as the front end made it, or of those that a routine calls.
pub fn cooperation(module: &Module, entry: FuncId) -> Vec<Diagnostic> {
    let (function, mut found) = (&module.functions[entry], Vec::new());
    function.body.walk(&mut |inst| {
        if let Op::Call(kernel) = inst.op {
            found.extend(cooperation(module, kernel));
        }
    });
    if function.statements().iter().all(|inst| inst.cooperation().is_none()) {
        return found;
    }
    let mut kernel = function.clone();
    // Tidying takes it that a loop with no effect ends, and removes it.
    promote::run(&mut kernel);
    found.extend(waits(module, &kernel));
    (0..2).for_each(|_| tidy(&mut kernel, &module.fields));
    let mut tile_ops = Vec::new();
    kernel.body.walk(&mut |inst| tile_ops.extend(matches!(inst.op, Op::Tile(_)).then_some(inst.loc)));
    tiles::run(&mut kernel);
    indices::run(&mut kernel);
    tidy(&mut kernel, &module.fields);
    for (parallel, (block, _)) in kernel.statements().into_iter().filter_map(|inst| Some((inst, inst.cooperation()?))) {
        found.extend(oversize(module, &kernel, parallel, block));
        found.extend(divergences(&kernel, parallel).iter().map(|divergence| match divergence.collective {
            Inst { op: Op::Barrier, loc, .. } if tile_ops.contains(loc) => parted_tiles(module, divergence),
            _ => describe(module, divergence),
        }));
    }
    found
}

/// The loops whose tests depend on shared memory, and on nothing that the loop itself changes.
fn waits(module: &Module, kernel: &Function) -> Vec<Diagnostic> {
    let (roots, mut found) = (Roots::of(kernel), Vec::new());
    let reads = |inst: &Inst, is_wanted: &dyn Fn(Root) -> bool| {
        let mut any = false;
        inst.walk(&mut |it| any |= (it.op == Op::Load || it.op.is_atomic()) && is_wanted(roots.accessed(it)));
        any
    };
    kernel.body.walk(&mut |repeat| {
        if repeat.op != Op::Loop || repeat.holds(|op| op.is_collective()) {
            return;
        }
        let (body, written) = (&repeat.regions[0], roots.written(repeat));
        let depends_on = |seeds: &[Value], is_source: &dyn Fn(Root) -> bool| {
            let mut reached: BTreeSet<_> = seeds.iter().copied().collect();
            for inst in &body.insts {
                let mut depends = reads(inst, is_source);
                inst.walk_uses(&mut |value| depends |= reached.contains(&value));
                reached.extend(inst.results.iter().filter(|_| depends));
            }
            reached.contains(&body.yields[0])
        };
        if depends_on(&[], &|root| matches!(root, Root::Shared(_)))
            && !depends_on(&body.params, &|root| written.contains(&root))
        {
            let wait = Diagnostic::error("busy-wait", "this loop waits for another thread of its block");
            let help = "threads may run one after another between barriers, so wait with `qd.simt.block.sync()`";
            found.push(wait.help(help).at(module.spans(repeat.loc)));
        }
    });
    found
}

/// Unlike a barrier of the user's own, this one is not known to be meant for the whole block.
fn parted_tiles(module: &Module, Divergence { collective, test, .. }: &Divergence) -> Diagnostic {
    let message = "a tile that is wider than a subgroup needs its whole block to take one path";
    let error = Diagnostic::error("divergent-barrier", message).at(module.spans(collective.loc));
    let error = module.spans(test.loc).take(1).fold(error, |it, span| it.label(span, "may differ between threads"));
    error.help("make `block_dim` the size of the tile")
}

fn oversize(module: &Module, kernel: &Function, parallel: &Inst, block: Block) -> Option<Diagnostic> {
    let (mut bytes, mut last) = (0, None);
    parallel.walk(&mut |inst| {
        if let (Op::Local | Op::Shared, true) = (inst.op, bytes <= MAX_BLOCK_BYTES) {
            let buffer = kernel.types[inst.results[0]].as_buffer().expect("verified to be a buffer");
            let copies = if inst.op == Op::Local { block.threads.next_power_of_two() } else { 1 };
            bytes += u64::from(buffer.width) * buffer.scalar.bytes() as u64 * u64::from(copies);
            last = inst.loc;
        }
    });
    let message = format!(
        "the shared and local arrays of a block take {bytes} bytes here, and may take {} KiB",
        MAX_BLOCK_BYTES >> 10
    );
    let help = "make them smaller, or give the loop a smaller `block_dim`";
    (bytes > MAX_BLOCK_BYTES).then(|| Diagnostic::error("block-too-large", message).help(help).at(module.spans(last)))
}

fn describe(module: &Module, &Divergence { collective, test, cause }: &Divergence) -> Diagnostic {
    let (code, some, what, role) = match collective.op.group() {
        None => ("divergent-barrier", "threads of the block".into(), "barrier", "waits for every thread of the block"),
        Some(width) => (
            "divergent-subgroup",
            format!("of the {width} lanes"),
            "operation",
            "needs every lane of its group at once",
        ),
    };
    let certainty = if let Cause::Threads(..) = cause { "never" } else { "may never" };
    let message = format!("some {some} {certainty} reach this {what}");
    let (mut diagnostic, why) = match cause {
        Cause::Threads(one, other) => {
            (Diagnostic::error(code, message), format!("differs between threads {one} and {other}"))
        }
        Cause::Data(_) => (Diagnostic::warning(code, message), "may differ between threads".into()),
        Cause::Index => (Diagnostic::warning(code, message), "depends on which thread this is".into()),
    };
    let span = |inst: &Inst| module.spans(inst.loc).next();
    let access = if let Cause::Data(access) = cause { span(access) } else { None };
    let labels = [(span(collective), role), (span(test), &why), (access, "each thread finds a value of its own here")];
    for (span, text) in labels {
        diagnostic = span.into_iter().fold(diagnostic, |it, span| it.label(span, text));
    }
    let traced = module.spans(collective.loc).skip(1).fold(diagnostic, |it, call| it.via(call, "called from here"));
    traced.help(format!("move the {what} out of the branch or the loop, or make the test the same for all of them"))
}
