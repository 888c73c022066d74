//! The matrix product, where nearly all the time goes.
//!
//! Candle's own has no bf16 on a CPU, is slow for the few rows of a batch, and reads
//! `/proc/cpuinfo` at every call. This one also sums in an order that does not depend on the
//! number of rows, so a row's result does not depend on what it is batched with.

use std::array;

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor, bail};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// A tile's 12 sums and their operands fill the 16 registers of AVX2.
const TILE_LEFT: usize = 3;
const TILE_RIGHT: usize = 4;
/// The rows of `right` in one parallel piece of work.
const BLOCK: usize = 32;

/// Each row of `left` (`[.., m, k]`, f32) dotted with each row of `right` (`[.., n, k]`, f32 or
/// bf16), as `[.., m, n]`.
pub fn product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    left.contiguous()?.apply_op2_no_bwd(&right.contiguous()?, &Product)
}

struct Product;

impl CustomOp2 for Product {
    fn name(&self) -> &'static str {
        "product"
    }

    fn cpu_fwd(
        &self,
        left: &CpuStorage,
        left_at: &Layout,
        right: &CpuStorage,
        right_at: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (batch, m, n, k) = match (left_at.dims(), right_at.dims()) {
            ([batch @ .., m, k], [same @ .., n, depth]) if batch == same && k == depth => {
                (batch, *m, *n, *k)
            }
            shapes => bail!("cannot multiply the shapes {shapes:?}"),
        };
        let span = |at: &Layout| at.start_offset()..at.start_offset() + at.shape().elem_count();
        let left = &left.as_slice::<f32>()?[span(left_at)];
        let out = match right {
            CpuStorage::BF16(right) => multiply(left, &right[span(right_at)], [m, n, k], |x| {
                f32::from_bits(u32::from(x.to_bits()) << 16)
            }),
            right => multiply(left, &right.as_slice()?[span(right_at)], [m, n, k], |x: f32| x),
        };
        Ok((CpuStorage::F32(out), [batch, &[m, n]].concat().into()))
    }
}

fn multiply<T: Copy + Sync>(
    left: &[f32],
    right: &[T],
    [m, n, k]: [usize; 3],
    widen: impl Fn(T) -> f32 + Copy + Sync,
) -> Vec<f32> {
    let arch = Arch::new();
    let mut out = vec![0.0; left.len() / k * n];
    let matrices = (out.par_chunks_mut(m * n), left.par_chunks(m * k), right.par_chunks(n * k));
    matrices.into_par_iter().for_each(|(out, left, right)| {
        let blocks =
            right.par_chunks(BLOCK * k).map(|right| arch.dispatch(Block { left, right, k, widen }));
        let blocks: Vec<_> = blocks.collect();
        for (row, out) in out.chunks_mut(n).enumerate() {
            for (out, block) in out.chunks_mut(BLOCK).zip(&blocks) {
                out.copy_from_slice(&block[row][..out.len()]);
            }
        }
    });
    out
}

struct Block<'a, T, F> {
    left: &'a [f32],
    right: &'a [T],
    k: usize,
    widen: F,
}

// Everything below must be inlined to be compiled with the instructions that `Arch` found.
impl<T: Copy, F: Fn(T) -> f32> WithSimd for Block<'_, T, F> {
    type Output = Vec<[f32; BLOCK]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { left, right, k, widen } = self;
        let mut out = vec![[0.0; BLOCK]; left.len() / k];
        // A short last tile leaves old rows here, whose sums are never copied out.
        let mut wide = vec![0.0; TILE_RIGHT * k];
        for (index, right) in right.chunks(TILE_RIGHT * k).enumerate() {
            for (wide, &narrow) in wide.iter_mut().zip(right) {
                *wide = widen(narrow);
            }
            for (left, out) in left.chunks(TILE_LEFT * k).zip(out.chunks_mut(TILE_LEFT)) {
                let column = index * TILE_RIGHT;
                match out.len() {
                    1 => tile::<S, 1>(simd, left, &wide, out, column),
                    2 => tile::<S, 2>(simd, left, &wide, out, column),
                    _ => tile::<S, TILE_LEFT>(simd, left, &wide, out, column),
                }
            }
        }
        out
    }
}

#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    left: &[f32],
    right: &[f32],
    out: &mut [[f32; BLOCK]],
    column: usize,
) {
    let k = right.len() / TILE_RIGHT;
    let left: [_; ROWS] = array::from_fn(|i| S::as_simd_f32s(&left[i * k..][..k]));
    let right: [_; TILE_RIGHT] = array::from_fn(|j| S::as_simd_f32s(&right[j * k..][..k]));
    // Loops over fixed ranges are unrolled, which keeps the sums in registers.
    let mut sums = [[simd.splat_f32s(0.0); TILE_RIGHT]; ROWS];
    for at in 0..left[0].0.len() {
        for j in 0..TILE_RIGHT {
            for i in 0..ROWS {
                sums[i][j] = simd.mul_add_e_f32s(left[i].0[at], right[j].0[at], sums[i][j]);
            }
        }
    }
    for i in 0..ROWS {
        for j in 0..TILE_RIGHT {
            let mut sum = sums[i][j];
            if !left[i].1.is_empty() {
                sum = simd.mul_add_e_f32s(
                    simd.partial_load_f32s(left[i].1),
                    simd.partial_load_f32s(right[j].1),
                    sum,
                );
            }
            out[i][column + j] = simd.reduce_sum_f32s(sum);
        }
    }
}
