//! Cuts very long basic blocks into pieces, because LLVM's schedulers and its two-address pass are quadratic in the
//! length of one.
//!
//! Invariant: every instruction keeps its place in the order, and each piece falls through to the next.

use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{InstructionOpcode, InstructionValue};
use itertools::Itertools;

/// A block of up to this many instructions is left alone.
const LONG: usize = 2000;
const PIECE: usize = 500;

pub fn split(module: &Module) {
    for block in module.get_functions().flat_map(|function| function.get_basic_blocks()) {
        let insts = block.get_instructions().collect_vec();
        if insts.len() <= LONG {
            continue;
        }
        // These mean something else anywhere but in the first piece.
        let leads =
            |it: &InstructionValue| matches!(it.get_opcode(), InstructionOpcode::Phi | InstructionOpcode::Alloca);
        let leaders = insts.iter().rposition(leads).map_or(0, |last| last + 1);
        let cuts = std::iter::once(0).chain((leaders + PIECE..insts.len() - 1).step_by(PIECE));
        move_ahead(block, cuts.tuple_windows().map(|(start, end)| &insts[start..end]));
    }
}

/// Gives each of the `pieces` that `block` starts with a block of its own. `block` keeps the rest, and so the phis of
/// its successors stay right.
fn move_ahead<'a, 'ctx: 'a>(block: BasicBlock<'ctx>, pieces: impl Iterator<Item = &'a [InstructionValue<'ctx>]>) {
    let (context, terminator) = (block.get_context(), block.get_terminator().expect("the block is complete"));
    let builder = context.create_builder();
    let pieces = pieces.map(|insts| (context.prepend_basic_block(block, ""), insts)).collect_vec();
    let Some(&(first, _)) = pieces.first() else { return };

    // LLVM would redirect those phis too, if it could find the successors.
    terminator.remove_from_basic_block();
    block.replace_all_uses_with(&first);
    builder.position_at_end(block);
    builder.insert_instruction(&terminator, None);

    for (position, &(piece, insts)) in pieces.iter().enumerate() {
        let next = pieces.get(position + 1).map_or(block, |&(next, _)| next);
        builder.position_at_end(piece);
        for inst in insts {
            inst.remove_from_basic_block();
            builder.insert_instruction(inst, None);
        }
        builder.build_unconditional_branch(next).expect("the builder has a position");
        // SAFETY: the address is never used. That it has been taken keeps LLVM from joining the blocks again.
        unsafe { next.get_address() };
    }
}
