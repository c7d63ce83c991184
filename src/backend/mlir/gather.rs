//! Loads and stores at an address of each lane's own, made of plain ones.
//!
//! Each lane moves its consecutive components, its *row*, in as few pieces as it can, and shuffles turn rows into one
//! vector for each component.
//!
//! Invariant: nothing outside a row is touched, and lanes store in order.

use itertools::Itertools;

use super::emit::{Emitter, Value};
use super::transpose::QUAD;
use crate::ir::{Scalar, ScalarOp, Type};

const CACHE_LINE_BYTES: usize = 64;

/// Where one load or store goes.
pub struct Rows<'c> {
    /// One for each lane.
    pub pointers: Vec<Value<'c>>,
    pub mask: Option<Value<'c>>,
    /// The type of each value that moves.
    pub ty: Type,
    pub count: usize,
}

impl Rows<'_> {
    fn lanes(&self) -> usize {
        self.pointers.len()
    }

    /// Whether a row fills a vector.
    fn is_square(&self) -> bool {
        self.count == self.lanes()
    }

    /// The first component of each piece of a row, and how many it has.
    fn pieces(&self) -> impl Iterator<Item = (usize, usize)> {
        let has_quads = self.ty.scalar().bits() == 32 && self.lanes() >= QUAD;
        let most = if has_quads { QUAD } else { 1 };
        (0..self.count).step_by(most).map(move |first| (first, most.min(self.count - first)))
    }

    /// The type in memory of `length` components of a row.
    fn piece(&self, length: usize) -> Type {
        self.ty.in_memory().with_lanes(length as u8)
    }
}

impl<'c> Emitter<'c> {
    pub fn gather(&self, rows: Rows<'c>) -> Vec<Value<'c>> {
        let rows = self.prepare(rows);
        let values = if rows.is_square() {
            self.chunks_to_components(&self.load_pieces(&rows, 0, rows.count), rows.lanes())
        } else {
            rows.pieces().flat_map(|(first, length)| self.gather_pieces(&rows, first, length)).collect()
        };
        values.into_iter().map(|value| self.decode(value, rows.ty)).collect()
    }

    pub fn scatter(&self, rows: Rows<'c>, values: &[Value<'c>]) {
        let rows = self.prepare(rows);
        let values = values.iter().map(|&value| self.encode(value, rows.ty)).collect_vec();
        let pieces = if rows.is_square() {
            vec![(0, self.components_to_chunks(&values, rows.lanes()))]
        } else {
            rows.pieces().map(|(first, length)| (first, self.split(&rows, &values[first..][..length]))).collect()
        };
        for (lane, &row) in rows.pointers.iter().enumerate() {
            for (first, each) in &pieces {
                let pointer = self.step(row, *first, rows.ty.pointer());
                self.effect("llvm.store", &[each[lane], pointer], &self.aligned(64, rows.piece(1)));
            }
        }
    }

    /// Leads idle lanes to somewhere harmless, which saves a branch for each.
    fn prepare(&self, mut rows: Rows<'c>) -> Rows<'c> {
        if rows.is_square() && rows.count * rows.ty.scalar().bytes() >= CACHE_LINE_BYTES {
            self.prefetch_next_rows(&rows.pointers, rows.ty.pointer());
        }
        if let Some(mask) = rows.mask.take() {
            let (dummy, word) = (self.allocate(rows.ty.scalar(), rows.count as u32), Type::of(Scalar::U64));
            let bits = self.ballot(mask, rows.ty.lanes());
            for (lane, pointer) in rows.pointers.iter_mut().enumerate() {
                let bit = self.scalar(ScalarOp::And, word, &[bits, self.number(word, 1 << lane)]);
                *pointer = self.like("llvm.select", &[self.cast(bit, word, Scalar::U1), *pointer, dummy]);
            }
        }
        rows
    }

    fn load_pieces(&self, rows: &Rows<'c>, first: usize, length: usize) -> Vec<Value<'c>> {
        let ty = rows.piece(length);
        let load =
            |&row| self.value("llvm.load", &[self.step(row, first, ty.pointer())], self.ty(ty), &self.aligned(64, ty));
        rows.pointers.iter().map(load).collect()
    }

    /// A vector for each of `length` components, which are at most a quad.
    fn gather_pieces(&self, rows: &Rows<'c>, first: usize, length: usize) -> Vec<Value<'c>> {
        if length == 1 {
            let insert = |all, (lane, one)| self.insert(all, lane, one);
            let scalars = self.load_pieces(rows, first, 1).into_iter().enumerate();
            return vec![scalars.fold(self.number(rows.ty.in_memory(), 0), insert)];
        }
        // A short piece is cheapest as the end of a whole quad.
        let overlap = (QUAD - length).min(first);
        let quads = match length + overlap {
            QUAD => self.load_pieces(rows, first - overlap, QUAD),
            3 if self.platform.can_mask_dense_access() => self.load_triples(rows),
            _ => {
                let pad = |piece| self.shuffle(piece, piece, (0..QUAD).map(|position| position % length));
                self.load_pieces(rows, first, length).into_iter().map(pad).collect()
            }
        };
        let joined = (0..QUAD).map(|lane| self.join(quads[lane..].iter().copied().step_by(QUAD).collect(), QUAD));
        self.transpose_quads(joined.collect(), rows.lanes())[overlap..][..length].to_vec()
    }

    /// One masked load is cheaper than two plain ones and a shuffle.
    fn load_triples(&self, rows: &Rows<'c>) -> Vec<Value<'c>> {
        let (ty, index) = (rows.piece(QUAD), Type::INDEX.with_lanes(QUAD as u8));
        let mask = self.scalar(ScalarOp::Lt, index, &[self.lane_ids(index), self.number(index, 3)]);
        let load = |&row| self.value("llvm.intr.masked.load", &[row, mask], self.ty(ty), &self.aligned(32, ty));
        rows.pointers.iter().map(load).collect()
    }

    /// `parts`, each of `length` lanes, end to end.
    fn join(&self, parts: Vec<Value<'c>>, length: usize) -> Value<'c> {
        if let [whole] = parts[..] {
            return whole;
        }
        let pairs = parts.into_iter().tuples().map(|(low, high)| self.shuffle(low, high, 0..2 * length));
        self.join(pairs.collect(), 2 * length)
    }

    /// Each lane's piece of `components`, which are at most a quad.
    fn split(&self, rows: &Rows<'c>, components: &[Value<'c>]) -> Vec<Value<'c>> {
        if let &[only] = components {
            return (0..rows.lanes()).map(|lane| self.extract(only, lane, rows.piece(1))).collect();
        }
        let quads = self.transpose_quads(components.iter().copied().cycle().take(QUAD).collect(), rows.lanes());
        let piece = |lane: usize| {
            self.shuffle(quads[lane % QUAD], quads[lane % QUAD], (lane / QUAD * QUAD..).take(components.len()))
        };
        (0..rows.lanes()).map(piece).collect()
    }
}
