//! DeBERTa's disentangled attention: content to content, content to position, position to content.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use crate::LoadError;
use crate::config::Config;
use crate::layers::Linear;
use crate::matmul::{Columns, PANEL, Product, Rows, TILE};
use crate::positions::Positions;
use crate::weights::Weights;

/// Queries are scored this many at a time, so that their scores stay in the cache.
const BAND: usize = 4 * TILE;

/// Keys get their position terms this many at a time, for the same reason.
const KEYS_TOGETHER: usize = 64;

pub struct Attention {
    /// Query, key and value.
    projections: [Linear; 3],
    heads: Vec<Head>,
}

/// One head's projections of the position embeddings, which no input changes.
struct Head {
    position_queries: Columns,
    position_keys: Columns,
    /// The head's share of a projection.
    span: Range<usize>,
}

/// One sequence of a batch.
pub struct Sequence<'a> {
    /// What [`Attention::project`] wrote for its tokens.
    pub projected: &'a [f32],
    /// How many tokens, from the first, need a result.
    pub queries: usize,
}

impl Attention {
    pub fn read(weights: &Weights, name: &str, config: &Config, slots: &[f32]) -> Result<Self, LoadError> {
        let width = config.hidden_size;
        let size = width / config.num_attention_heads;
        let read = |part| Linear::read(weights, &format!("{name}.{part}_proj"), width, width);
        let projections = [read("query")?, read("key")?, read("value")?];
        let (queries, keys) = (projections[0].apply(slots), projections[1].apply(slots));
        let head = |start| Head {
            position_queries: Columns::new(&Rows::new(&queries[start..], width, size)),
            position_keys: Columns::new(&Rows::new(&keys[start..], width, size)),
            span: start..start + size,
        };
        Ok(Self { heads: (0..width).step_by(size).map(head).collect(), projections })
    }

    fn width(&self) -> usize {
        self.projections[0].width()
    }

    /// Writes each token's query, key and value side by side.
    pub fn project(&self, states: &[f32], out: &mut [f32]) {
        let width = self.width();
        let states = Rows::new(states, width, width);
        for (index, projection) in self.projections.iter().enumerate() {
            projection.write(&states, &mut out[index * width..], 3 * width);
        }
    }

    /// What each query gathers from its sequence, a row for each.
    pub fn attend(&self, sequence: &Sequence, positions: &Positions) -> Vec<f32> {
        let width = self.width();
        let by_head: Vec<_> = self
            .heads
            .par_iter()
            .with_max_len(1)
            .map(|head| head.attend(sequence, width, positions))
            .collect();
        let size = width / by_head.len();
        let mut gathered = Vec::with_capacity(sequence.queries * width);
        for query in 0..sequence.queries {
            for head in &by_head {
                gathered.extend_from_slice(&head[query * size..][..size]);
            }
        }
        gathered
    }
}

impl Head {
    fn attend(&self, sequence: &Sequence, width: usize, positions: &Positions) -> Vec<f32> {
        let (size, stride) = (self.span.len(), 3 * width);
        let own = |part: usize| &sequence.projected[part * width + self.span.start..];
        let queries = Rows::new(&own(0)[..(sequence.queries - 1) * stride + size], stride, size);
        let keys = Rows::new(own(1), stride, size);
        let (key_columns, values) = (Columns::new(&keys), transposed(own(2), stride, size));
        let (all_queries, all_keys) = (0..queries.count(), 0..keys.count());

        let slots = positions.between(&all_queries, &all_keys);
        let mut by_key = SlotScores::new(keys.count(), &slots);
        by_key.fill(&keys, &all_keys, &self.position_queries, |tile| positions.between(&all_queries, tile));
        let mut by_query = SlotScores::new(BAND, &slots);

        let scale = (3.0 * size as f32).sqrt().recip();
        let padded = key_columns.width();
        let mut scores = vec![0.0; BAND * padded];
        let mut gathered = vec![0.0; queries.count() * size];
        for band in pieces(&all_queries, BAND) {
            let scores = &mut scores[..band.len() * padded];
            Product { rows: band.clone(), ..Product::whole(&queries, &key_columns) }.write(scores, padded);
            by_query.fill(&queries, &band, &self.position_keys, |tile| positions.between(tile, &all_keys));
            for keys in pieces(&all_keys, KEYS_TOGETHER) {
                for (row, scores) in scores.chunks_mut(padded).enumerate() {
                    let slots = &positions.of_query(band.start + row)[keys.clone()];
                    add_positions(
                        &mut scores[keys.clone()],
                        slots,
                        by_query.row(row),
                        &by_key,
                        keys.start,
                        scale,
                    );
                }
            }
            for scores in scores.chunks_mut(padded) {
                Softmax::new_mut(&mut scores[..keys.count()]).dispatch();
            }
            let shares = Rows::new(scores, padded, keys.count());
            Product::whole(&shares, &values).write(&mut gathered[band.start * size..], size);
        }
        gathered
    }
}

/// Tokens' scores against position embeddings. Only the slots that a token can meet are computed.
struct SlotScores {
    scores: Vec<f32>,
    stride: usize,
    first_slot: usize,
}

impl SlotScores {
    fn new(tokens: usize, slots: &Range<usize>) -> Self {
        // Columns are read from top to bottom; an odd number of cache lines spreads them over the cache.
        let stride = slots.len() | PANEL;
        Self { scores: vec![0.0; tokens * stride], stride, first_slot: slots.start }
    }

    fn fill(
        &mut self,
        left: &Rows,
        tokens: &Range<usize>,
        right: &Columns,
        slots_of: impl Fn(&Range<usize>) -> Range<usize>,
    ) {
        for (rows, out) in pieces(tokens, TILE).zip(self.scores.chunks_mut(TILE * self.stride)) {
            let columns = slots_of(&rows);
            let out = &mut out[columns.start - self.first_slot..];
            Product { left, right, rows, columns }.write(out, self.stride);
        }
    }

    fn row(&self, token: usize) -> &[f32] {
        &self.scores[token * self.stride..][..self.stride]
    }
}

/// Adds both position terms to one query's score for each key from `first_key` on.
#[inline(never)] // Inlined, its loop runs short of registers.
fn add_positions(
    scores: &mut [f32],
    slots: &[u16],
    by_query: &[f32],
    by_key: &SlotScores,
    first_key: usize,
    scale: f32,
) {
    let keys = by_key.scores[first_key * by_key.stride..].chunks_exact(by_query.len());
    for ((score, &slot), by_this_key) in scores.iter_mut().zip(slots).zip(keys) {
        let slot = usize::from(slot) - by_key.first_slot;
        *score = (*score + by_query[slot] + by_this_key[slot]) * scale;
    }
}

fn pieces(range: &Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// The first `size` columns of a matrix, as the right side of a product.
fn transposed(matrix: &[f32], stride: usize, size: usize) -> Columns {
    let height = matrix.len().div_ceil(stride);
    let mut columns = vec![0.0; size * height];
    for (index, row) in matrix.chunks(stride).enumerate() {
        for (column, value) in columns.chunks_exact_mut(height).zip(row) {
            column[index] = *value;
        }
    }
    Columns::new(&Rows::new(&columns, height, height))
}
