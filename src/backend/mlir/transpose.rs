//! Converts between elements as they lie in memory and one vector for each of their components.
//!
//! In memory, `n` components of `lanes` elements fill `n` *chunks*, each a vector. An even `n` is halved by parting
//! even from odd positions. An odd `n` has no factor in common with `lanes`, so each position holds a given component
//! in exactly one chunk: blends, which are cheap, collect it, and a single permutation puts it in order. A square has
//! a faster way of its own.

use itertools::Itertools;

use super::emit::{Emitter, Value};

/// So many 32-bit lanes make the block within which x86's cheap shuffles work.
pub const QUAD: usize = 4;

impl<'c> Emitter<'c> {
    pub fn chunks_to_components(&self, chunks: &[Value<'c>], lanes: usize) -> Vec<Value<'c>> {
        let n = chunks.len();
        if n == 1 {
            return chunks.to_vec();
        }
        if n == lanes && n >= QUAD {
            return self.transpose_square(chunks);
        }
        if n.is_multiple_of(2) {
            let [even, odd] = [0, 1].map(|parity| {
                let part = |(&low, &high)| self.shuffle(low, high, (0..lanes).map(|lane| 2 * lane + parity));
                self.chunks_to_components(&chunks.iter().tuples().map(part).collect_vec(), lanes)
            });
            return even.into_iter().interleave(odd).collect();
        }
        let collect = |component| {
            let mixed = self.blend(chunks, lanes, |chunk, position| (chunk * lanes + position) % n == component);
            self.shuffle(mixed, mixed, (0..lanes).map(|lane| (lane * n + component) % lanes))
        };
        (0..n).map(collect).collect()
    }

    pub fn components_to_chunks(&self, components: &[Value<'c>], lanes: usize) -> Vec<Value<'c>> {
        let n = components.len();
        if n == 1 {
            return components.to_vec();
        }
        if n == lanes && n >= QUAD {
            return self.transpose_square(components);
        }
        if n.is_multiple_of(2) {
            let [even, odd] = [0, 1].map(|parity| {
                self.components_to_chunks(&components[parity..].iter().copied().step_by(2).collect_vec(), lanes)
            });
            let zip = |(even, odd)| {
                [0, lanes]
                    .map(|first| self.shuffle(even, odd, (first..first + lanes).map(|at| at / 2 + at % 2 * lanes)))
            };
            return even.into_iter().zip(odd).flat_map(zip).collect();
        }
        let place = |(component, &vector)| {
            self.shuffle(vector, vector, (0..lanes).sorted_by_key(|lane| (lane * n + component) % lanes))
        };
        let placed = components.iter().enumerate().map(place).collect_vec();
        let collect =
            |chunk| self.blend(&placed, lanes, |component, position| (chunk * lanes + position) % n == component);
        (0..n).map(collect).collect()
    }

    /// Swaps ever smaller blocks across the diagonal, and then transposes each 4 by 4. Every shuffle is one instruction
    /// for each register, or none where it only exchanges registers.
    fn transpose_square(&self, rows: &[Value<'c>]) -> Vec<Value<'c>> {
        let (n, mut rows) = (rows.len(), rows.to_vec());
        for size in (QUAD.ilog2()..n.ilog2()).rev().map(|bit| 1 << bit) {
            let swapped = |row: usize| {
                let source = |lane: usize| if lane & size == 0 { 0 } else { n } + (lane & !size | row & size);
                self.shuffle(rows[row & !size], rows[row | size], (0..n).map(source))
            };
            rows = (0..n).map(swapped).collect();
        }
        self.transpose_quads(rows, n)
    }

    /// Transposes each 4 by 4 in `rows`, which have `n` lanes.
    pub fn transpose_quads(&self, mut rows: Vec<Value<'c>>, n: usize) -> Vec<Value<'c>> {
        for _ in 0..QUAD.ilog2() {
            let zipped = |row: usize| {
                let (first, half) = (row / QUAD * QUAD + row % QUAD / 2, row % 2 * QUAD / 2);
                let source = |lane: usize| lane % 2 * n + lane / QUAD * QUAD + half + lane % QUAD / 2;
                self.shuffle(rows[first], rows[first + QUAD / 2], (0..n).map(source))
            };
            rows = (0..rows.len()).map(zipped).collect();
        }
        rows
    }

    /// As [`Self::chunks_to_components`] from one long vector, in the form that LLVM turns into `ld2` to `ld4`.
    pub fn deinterleave(&self, elements: Value<'c>, n: usize, lanes: usize) -> Vec<Value<'c>> {
        (0..n).map(|component| self.shuffle(elements, elements, (component..n * lanes).step_by(n))).collect()
    }

    /// The reverse of [`Self::deinterleave`], for up to four components.
    pub fn interleave(&self, components: &[Value<'c>], lanes: usize) -> Value<'c> {
        let n = components.len();
        let [low, high] =
            [0, 2].map(|first| self.shuffle(components[first % n], components[(first + 1) % n], 0..2 * lanes));
        self.shuffle(low, high, (0..n * lanes).map(|position| position % n * lanes + position / n))
    }

    /// The mask for one of `n` chunks, from that for the elements.
    pub fn chunk_mask(&self, mask: Value<'c>, chunk: usize, n: usize, lanes: usize) -> Value<'c> {
        if n == 1 { mask } else { self.shuffle(mask, mask, (0..lanes).map(|position| (chunk * lanes + position) / n)) }
    }

    /// Takes each position from the one source that `supplies` it.
    fn blend(&self, sources: &[Value<'c>], lanes: usize, supplies: impl Fn(usize, usize) -> bool) -> Value<'c> {
        let mut used = (0..sources.len()).filter(|&source| (0..lanes).any(|position| supplies(source, position)));
        let first = sources[used.next().expect("some source supplies a position")];
        used.fold(first, |blended, source| {
            let positions = (0..lanes).map(|position| position + lanes * usize::from(supplies(source, position)));
            self.shuffle(blended, sources[source], positions)
        })
    }
}
