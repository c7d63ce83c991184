//! Moves the lanes that a mask has to the front of their vector.

use itertools::Itertools;
use melior::ir::attribute::{FlatSymbolRefAttribute, TypeAttribute};
use melior::ir::{Attribute, Operation, Region};
use qdc_bundle::VectorLevel;

use super::emit::{Emitter, Value};
use crate::ir::{Scalar, ScalarOp, Type};

/// A register of AVX2, which has no such instruction. LLVM would go through memory, a lane at a time.
const WORDS: Type = Type::Number { scalar: Scalar::U32, lanes: 8 };
const BITS_FOR_LANE: u32 = 4;

impl<'c> Emitter<'c> {
    /// Also gives the global that it needs, if any, which is named `table`.
    pub fn compress(&self, ty: Type, [all, mask]: [Value<'c>; 2], table: &str) -> (Value<'c>, Option<Operation<'c>>) {
        // LLVM cannot expand its intrinsic on floats.
        let (stored, bits) = (ty.in_memory(), ty.in_memory().as_bits());
        let words = self.convert("arith.bitcast", self.encode(all, ty), self.ty(bits));
        let is_words = ty.lanes() == WORDS.lanes() && bits.scalar().bits() == 32;
        let (compressed, global) = if is_words && self.platform.level() == Some(VectorLevel::Avx2) {
            (self.permute_by_table(words, mask, table), Some(self.orders(table)))
        } else {
            let operands = [words, mask, self.number(bits, 0)];
            (self.intrinsic("llvm.experimental.vector.compress", &operands, self.ty(bits)), None)
        };
        (self.decode(self.convert("arith.bitcast", compressed, self.ty(stored)), ty), global)
    }

    fn permute_by_table(&self, words: Value<'c>, mask: Value<'c>, table: &str) -> Value<'c> {
        let symbol = [("global_name", FlatSymbolRefAttribute::new(self.context, table).into())];
        let start = self.value("llvm.mlir.addressof", &[], self.pointer(), &symbol);
        let entry = self.offset(start, self.ballot(mask, WORDS.lanes()), WORDS.pointer());
        let order = self.value("llvm.load", &[entry], self.int(32), &self.aligned(64, WORDS));
        let shifts =
            self.scalar(ScalarOp::Mul, WORDS, &[self.lane_ids(WORDS), self.number(WORDS, BITS_FOR_LANE.into())]);
        // The instruction ignores all but the low bits of each.
        let sources = self.scalar(ScalarOp::Shr, WORDS, &[self.splat(order, WORDS.lanes()), shifts]);
        self.intrinsic("llvm.x86.avx2.permd", &[words, sources], self.ty(WORDS))
    }

    /// For each mask, the numbers of its lanes, packed in a word.
    fn orders(&self, name: &str) -> Operation<'c> {
        let order = |mask: u8| {
            (0..8).rev().filter(|lane| mask >> lane & 1 == 1).fold(0, |all, lane| all << BITS_FOR_LANE | lane)
        };
        let orders = format!("dense<[{}]> : tensor<256xi32>", (0..=u8::MAX).map(order).join(", "));
        let parse = |text: &str| Attribute::parse(self.context, text).expect("it is an attribute");
        let attributes = [
            ("sym_name", self.string(name)),
            ("global_type", TypeAttribute::new(melior::dialect::llvm::r#type::array(self.int(32), 256)).into()),
            ("linkage", parse("#llvm.linkage<private>")),
            ("constant", Attribute::unit(self.context)),
            ("value", parse(&orders)),
        ];
        self.make("llvm.mlir.global", &[], &[], &attributes, vec![Region::new()])
    }
}
