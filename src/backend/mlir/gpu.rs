//! The ops that only a GPU has, as NVIDIA's and AMD's intrinsics.

use melior::dialect::llvm;
use melior::ir::attribute::{FlatSymbolRefAttribute, TypeAttribute};
use melior::ir::{Attribute, Operation, Region};
use qdc_bundle::abi::BLOCK_THREADS;

use super::Platform;
use super::emit::{Emitter, Value};
use crate::ir::{BufferType, Query, Type};

const SHARED_SPACE: u32 = 3;
const AMD_CONSTANT_SPACE: u32 = 4;

impl<'c> Emitter<'c> {
    fn is_nvidia(&self) -> bool {
        matches!(self.platform, Platform::Nvidia(_))
    }

    fn index(&self, value: impl Into<i128>) -> Value<'c> {
        self.number(Type::INDEX, value.into())
    }

    pub fn query(&self, query: Query) -> Value<'c> {
        let lanes = || self.index(self.platform.subgroup().expect("it is a GPU"));
        let name = match (query, self.is_nvidia()) {
            (Query::Threads, _) => return self.index(BLOCK_THREADS),
            (Query::Lanes, _) => return lanes(),
            (Query::Lane, _) => return self.like("arith.remui", &[self.query(Query::Thread), lanes()]),
            (Query::Subgroup, _) => return self.like("arith.divui", &[self.query(Query::Thread), lanes()]),
            (Query::Thread, true) => "llvm.nvvm.read.ptx.sreg.tid.x",
            (Query::Block, true) => "llvm.nvvm.read.ptx.sreg.ctaid.x",
            (Query::Blocks, true) => "llvm.nvvm.read.ptx.sreg.nctaid.x",
            (Query::Thread, false) => "llvm.amdgcn.workitem.id.x",
            (Query::Block, false) => "llvm.amdgcn.workgroup.id.x",
            (Query::Blocks, false) => {
                // From code object version 5, the first argument that the runtime adds is `hidden_block_count_x`.
                let hidden = self.intrinsic("llvm.amdgcn.implicitarg.ptr", &[], self.pointer_in(AMD_CONSTANT_SPACE));
                return self.value("llvm.load", &[hidden], self.ty(Type::INDEX), &self.aligned(64, Type::INDEX));
            }
        };
        self.intrinsic(name, &[], self.ty(Type::INDEX))
    }

    pub fn barrier(&self) {
        self.effect(if self.is_nvidia() { "nvvm.barrier0" } else { "rocdl.barrier" }, &[], &[]);
    }

    pub fn shuffle_xor(&self, word: Value<'c>, distance: Value<'c>) -> Value<'c> {
        if self.is_nvidia() {
            let (every_lane, last_lane) = (self.index(-1), self.index(31));
            return self.intrinsic(
                "llvm.nvvm.shfl.sync.bfly.i32",
                &[every_lane, word, distance, last_lane],
                self.int(32),
            );
        }
        self.read_lane(word, self.like("arith.xori", &[self.query(Query::Lane), distance]))
    }

    /// On an AMD GPU.
    fn read_lane(&self, word: Value<'c>, source: Value<'c>) -> Value<'c> {
        let byte_address = self.like("arith.muli", &[source, self.index(4)]);
        self.intrinsic("llvm.amdgcn.ds.bpermute", &[byte_address, word], self.int(32))
    }

    /// The mask of the lanes that exist in this one's group of `width`, which NVIDIA's instructions wait for.
    fn members(&self, width: u8, lanes: Value<'c>) -> Value<'c> {
        let lowest =
            |count| self.like("arith.shrui", &[self.index(-1), self.like("arith.subi", &[self.index(32), count])]);
        let first = self.like("arith.andi", &[self.query(Query::Lane), self.index(-i32::from(width))]);
        self.like("arith.andi", &[self.like("arith.shli", &[lowest(self.index(width)), first]), lowest(lanes)])
    }

    pub fn shuffle_lanes(&self, width: u8, word: Value<'c>, source: Value<'c>, lanes: Value<'c>) -> Value<'c> {
        if !self.is_nvidia() {
            return self.read_lane(word, source);
        }
        let operands = [self.members(width, lanes), word, source, self.index(31)];
        self.intrinsic("llvm.nvvm.shfl.sync.idx.i32", &operands, self.int(32))
    }

    pub fn vote(&self, width: u8, condition: Value<'c>, lanes: Value<'c>) -> Value<'c> {
        let bits = self.int(self.platform.subgroup().expect("it is a GPU"));
        let votes = match self.is_nvidia() {
            true => self.intrinsic("llvm.nvvm.vote.ballot.sync", &[self.members(width, lanes), condition], bits),
            false => self.intrinsic("llvm.amdgcn.ballot", &[condition], bits),
        };
        self.convert("arith.extui", votes, self.int(64))
    }

    pub fn sync_lanes(&self, width: u8, lanes: Value<'c>) {
        if self.is_nvidia() {
            self.call_intrinsic("llvm.nvvm.bar.warp.sync", &[self.members(width, lanes)], &[]);
        } else {
            self.fence_among(Some("wavefront"));
            self.call_intrinsic("llvm.amdgcn.wave.barrier", &[], &[]);
            self.fence_among(Some("wavefront"));
        }
    }

    /// A global in the memory that a block shares, and its address.
    pub fn shared(&self, name: &str, ty: BufferType) -> (Operation<'c>, Value<'c>) {
        let array = llvm::r#type::array(self.ty(Type::of(ty.scalar).in_memory()), ty.width);
        let attributes = [
            ("sym_name", self.string(name)),
            ("global_type", TypeAttribute::new(array).into()),
            ("linkage", Attribute::parse(self.context, "#llvm.linkage<internal>").expect("it is a linkage")),
            ("addr_space", self.int_attribute(32, SHARED_SPACE.into())),
            self.aligned(64, Type::of(ty.scalar))[0],
        ];
        let global = self.make("llvm.mlir.global", &[], &[], &attributes, vec![Region::new()]);
        let symbol = [("global_name", FlatSymbolRefAttribute::new(self.context, name).into())];
        (global, self.generic(self.value("llvm.mlir.addressof", &[], self.pointer_in(SHARED_SPACE), &symbol)))
    }
}
