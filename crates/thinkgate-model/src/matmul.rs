//! Matrix products in 16-bit integers.
//!
//! With AVX2 they are faster than floats and nearly as exact, where 8 bits are too few for DeBERTa's
//! outlying activations and move probabilities by tenths. Each vector is scaled to the same
//! Euclidean length, so by the Cauchy–Schwarz inequality no dot product can overflow.
//! Integer sums are exact, which makes a row's result independent of the rows around it.

use std::ops::Range;

use rten_simd::{Isa, SimdOp};
use rten_vecmath::SumSquare;

/// The rows of one tile of a product. With [`PANEL`], it fills the sixteen AVX2 registers.
pub const TILE: usize = 6;
/// The columns of one tile of a product.
pub const PANEL: usize = 16;

/// While a panel's first tiles are multiplied, each of this many fetches a share of the next panel.
const SHARES: usize = 4;

/// Just under `i16::MAX`, so that a vector with a single non-zero value survives rounding.
const LENGTH: f32 = 32_760.0;

/// Two neighbouring values of a vector: the unit that the processor multiplies and adds.
type Twin = [i16; 2];
type Sums = [[i32; PANEL]; TILE];

/// One twin from each column of a panel; a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Step([Twin; PANEL]);

/// The left side of a product: vectors one after another, padded with zeros to whole tiles.
pub struct Rows {
    twins: Vec<Twin>,
    scales: Vec<f32>,
    depth: usize,
}

impl Rows {
    /// Takes the first `length` values of every `stride`.
    pub fn new(values: &[f32], stride: usize, length: usize) -> Self {
        let (count, depth) = (values.len().div_ceil(stride), length.div_ceil(2));
        let mut twins = vec![[0; 2]; count.next_multiple_of(TILE) * depth];
        let scales = (values.chunks(stride).zip(twins.chunks_mut(depth)))
            .map(|(row, twins)| Quantize { from: &row[..length], to: twins.as_flattened_mut() }.dispatch())
            .collect();
        Self { twins, scales, depth }
    }

    pub fn count(&self) -> usize {
        self.scales.len()
    }

    fn row(&self, index: usize) -> &[Twin] {
        &self.twins[index * self.depth..][..self.depth]
    }
}

/// Rounds a vector to integers and gives the factor that undoes the scaling.
struct Quantize<'a> {
    from: &'a [f32],
    to: &'a mut [i16],
}

impl SimdOp for Quantize<'_> {
    type Output = f32;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> f32 {
        // Adding 1.5 × 2²³ leaves the rounded value in the low bits, and vectorises where `as` does not.
        const ROUNDER: f32 = 12_582_912.0;
        let length = (SumSquare::new(self.from).eval(isa) + f32::MIN_POSITIVE).sqrt();
        let factor = LENGTH / length;
        for (to, from) in self.to.iter_mut().zip(self.from) {
            *to = (from * factor + ROUNDER).to_bits() as i16;
        }
        length / LENGTH
    }
}

/// The right side of a product: vectors interleaved in panels, each with an offset to add.
#[derive(Default)]
pub struct Columns {
    steps: Vec<Step>,
    scales: Vec<[f32; PANEL]>,
    offsets: Vec<[f32; PANEL]>,
    depth: usize,
}

impl Columns {
    pub fn new(vectors: &Rows) -> Self {
        let mut columns = Self::default();
        columns.append(vectors, &[], vectors.count());
        columns
    }

    /// Starts a new panel. Missing offsets are zero. `total` is how many vectors there will be in all.
    pub fn append(&mut self, vectors: &Rows, offsets: &[f32], total: usize) {
        let (first, depth) = (self.scales.len(), vectors.depth);
        let panels = first + vectors.count().div_ceil(PANEL);
        self.depth = depth;
        self.steps.reserve_exact((total.div_ceil(PANEL) - first) * depth);
        self.steps.resize(panels * depth, Step::default());
        for column in 0..vectors.count() {
            let steps = &mut self.steps[(first + column / PANEL) * depth..];
            for (step, twin) in steps.iter_mut().zip(vectors.row(column)) {
                step.0[column % PANEL] = *twin;
            }
        }
        for (padded, values) in [(&mut self.scales, vectors.scales.as_slice()), (&mut self.offsets, offsets)]
        {
            padded.resize(panels, [0.0; PANEL]);
            padded[first..].as_flattened_mut()[..values.len()].copy_from_slice(values);
        }
    }

    /// The number of columns, padded to whole panels.
    pub fn width(&self) -> usize {
        self.scales.len() * PANEL
    }
}

/// A rectangle of the product of `left` and `right`. Its rows start at a tile and its columns at a panel.
pub struct Product<'a> {
    pub left: &'a Rows,
    pub right: &'a Columns,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl<'a> Product<'a> {
    pub fn whole(left: &'a Rows, right: &'a Columns) -> Self {
        Self { left, right, rows: 0..left.count(), columns: 0..right.width() }
    }

    /// Writes the rectangle at the start of `out`, whose rows are `stride` apart.
    pub fn write(&self, out: &mut [f32], stride: usize) {
        self.emit(|row, column, values| out[row * stride + column..][..PANEL].copy_from_slice(&values));
    }

    /// Gives `sink` a panel's width of values at a time, with their row and column in the rectangle.
    pub fn emit(&self, sink: impl FnMut(usize, usize, [f32; PANEL])) {
        assert_eq!(self.left.depth, self.right.depth);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[expect(unsafe_code, reason = "the processor has AVX2, which is all that the function needs")]
            return unsafe { avx2::emit(self, sink) };
        }
        self.emit_with(portable, sink);
    }

    #[inline(always)]
    fn emit_with(
        &self,
        multiply: impl Fn(&Tile, &mut Sums),
        mut sink: impl FnMut(usize, usize, [f32; PANEL]),
    ) {
        let Self { left, right, rows, columns } = self;
        let mut sums = Sums::default();
        for panel in columns.start / PANEL..columns.end.div_ceil(PANEL) {
            let (steps, later) = right.steps[panel * right.depth..].split_at(right.depth);
            let (scales, offsets) = (right.scales[panel], right.offsets[panel]);
            for (index, first) in rows.clone().step_by(TILE).enumerate() {
                let tile = Tile {
                    rows: &left.twins[first * left.depth..][..TILE * left.depth],
                    height: TILE.min(rows.end - first),
                    steps,
                    ahead: later.as_ptr().wrapping_add(index % SHARES * right.depth / SHARES),
                };
                multiply(&tile, &mut sums);
                for (row, sums) in (first..rows.end).zip(&sums) {
                    let scale = left.scales[row];
                    let mut values = offsets;
                    for column in 0..PANEL {
                        values[column] += sums[column] as f32 * scale * scales[column];
                    }
                    sink(row - rows.start, panel * PANEL - columns.start, values);
                }
            }
        }
    }
}

struct Tile<'a> {
    /// One after another.
    rows: &'a [Twin],
    /// How many of the rows are not padding.
    height: usize,
    steps: &'a [Step],
    /// This tile's share of the next panel. A short question uses each weight only a few times, so
    /// it would wait for memory unless they were fetched meanwhile.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX2 fetches ahead"))]
    ahead: *const Step,
}

fn portable(tile: &Tile, sums: &mut Sums) {
    for (sums, row) in sums.iter_mut().zip(tile.rows.chunks(tile.steps.len())).take(tile.height) {
        *sums = [0; PANEL];
        for (left, step) in row.iter().zip(tile.steps) {
            for (sum, right) in sums.iter_mut().zip(step.0) {
                *sum += i32::from(left[0]) * i32::from(right[0]) + i32::from(left[1]) * i32::from(right[1]);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _MM_HINT_T1, _mm_prefetch, _mm256_add_epi32, _mm256_madd_epi16, _mm256_set1_epi32,
        _mm256_setzero_si256,
    };

    use bytemuck::cast;

    use super::{PANEL, Product, SHARES, Step, Sums, TILE, Tile};

    #[target_feature(enable = "avx2")]
    pub fn emit(product: &Product, sink: impl FnMut(usize, usize, [f32; PANEL])) {
        let by_height = |tile: &Tile, sums: &mut Sums| match tile.height {
            ..=2 => multiply::<2>(tile, sums),
            3..=4 => multiply::<4>(tile, sums),
            _ => multiply::<TILE>(tile, sums),
        };
        product.emit_with(by_height, sink);
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn multiply<const HEIGHT: usize>(tile: &Tile, out: &mut Sums) {
        // Cut here, where the compiler sees their length and so checks no index in the loop.
        let mut rows = [tile.rows; HEIGHT];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &tile.rows[index * tile.steps.len()..][..tile.steps.len()];
        }
        let mut sums = [[_mm256_setzero_si256(); 2]; HEIGHT];
        for (index, step) in tile.steps.iter().enumerate() {
            _mm_prefetch::<_MM_HINT_T1>(
                tile.ahead.wrapping_byte_add(index * size_of::<Step>() / SHARES).cast(),
            );
            let right: [__m256i; 2] = cast(step.0);
            for (sums, row) in sums.iter_mut().zip(&rows) {
                let left = _mm256_set1_epi32(cast(row[index]));
                sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(left, right[0]));
                sums[1] = _mm256_add_epi32(sums[1], _mm256_madd_epi16(left, right[1]));
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            *out = cast(sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn length(vector: &[f32]) -> f32 {
        vector.iter().map(|value| value * value).sum::<f32>().sqrt()
    }

    fn assert_close_to_floats(left: &[f32], right: &[f32], depth: usize) {
        let rows = Rows::new(left, depth, depth);
        let columns = Columns::new(&Rows::new(right, depth, depth));
        let (product, width) = (Product::whole(&rows, &columns), columns.width());
        let mut fastest = vec![0.0; rows.count() * width];
        let mut plain = fastest.clone();
        product.write(&mut fastest, width);
        product.emit_with(portable, |row, column, values| {
            plain[row * width + column..][..PANEL].copy_from_slice(&values);
        });
        assert_eq!(fastest, plain);
        for (row, found) in left.chunks(depth).zip(fastest.chunks(width)) {
            for (column, found) in right.chunks(depth).zip(found) {
                let exact: f32 = row.iter().zip(column).map(|(a, b)| a * b).sum();
                // Rounding moves each vector by at most half a unit in every dimension.
                let tolerance = 1.05 * (depth as f32).sqrt() / LENGTH * length(row) * length(column);
                assert!((found - exact).abs() <= tolerance, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn parallel_lone_and_zero_vectors_do_not_overflow() {
        let depth = 4096;
        let lone: Vec<f32> = (0..depth).map(|index| if index == 7 { 1e4 } else { 0.0 }).collect();
        let vectors = [vec![3.0; depth], vec![-3.0; depth], vec![0.0; depth], lone].concat();
        assert_close_to_floats(&vectors, &vectors, depth);
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn products_of_any_shape_match_floats(
            (rows, columns, depth) in (1..20_usize, 1..40_usize, 1..50_usize),
            values in prop::collection::vec(-50.0..50.0_f32, 3000),
        ) {
            assert_close_to_floats(&values[..rows * depth], &values[1000..][..columns * depth], depth);
        }
    }
}
