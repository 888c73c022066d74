use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::{Draw, normal_quantile};

/// Past this many units they are dealt at random into blocks, and the blocks are resampled. The
/// spread of a mean is the same either way, and the work stops growing with the data.
const MOST_BLOCKS: usize = 512;

/// Bootstrap resamples of some units. Every series gets the same ones, so pairing is kept.
#[derive(Clone, Debug)]
pub struct Resamples {
    block_of: Vec<u16>,
    /// For each block, how often each resample holds it.
    counts: Vec<Vec<f64>>,
    count: usize,
}

impl Resamples {
    pub fn new(units: usize, count: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let blocks = units.min(MOST_BLOCKS);
        let mut block_of: Vec<u16> = (0..units).map(|unit| (unit % blocks) as u16).collect();
        block_of.shuffle(&mut rng);
        let mut counts = vec![vec![0.0; count]; blocks];
        for resample in (0..count).flat_map(|resample| std::iter::repeat_n(resample, blocks)) {
            counts[rng.random_range(0..blocks)][resample] += 1.0;
        }
        Self {
            block_of,
            counts,
            count,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean of the (unit, value) pairs in each resample; NaN in one that holds none of them.
    pub fn means(&self, values: &[(usize, f64)]) -> Vec<f64> {
        let mut blocks = vec![Draw::default(); self.counts.len()];
        for &(unit, value) in values {
            let block = &mut blocks[self.block(unit)];
            block.total += value;
            block.size += 1.0;
        }
        let mut sums = vec![Draw::default(); self.count];
        for (block, counts) in blocks
            .iter()
            .zip(&self.counts)
            .filter(|(block, _)| block.size > 0.0)
        {
            for (sum, count) in sums.iter_mut().zip(counts) {
                sum.total += count * block.total;
                sum.size += count * block.size;
            }
        }
        sums.iter().map(|sum| sum.total / sum.size).collect()
    }

    pub(crate) fn blocks(&self) -> usize {
        self.counts.len()
    }

    pub(crate) fn block(&self, unit: usize) -> usize {
        self.block_of[unit].into()
    }

    pub(crate) fn times(&self, block: usize, resample: usize) -> f64 {
        self.counts[block][resample]
    }
}

/// Draws from a normal distribution, for a mean whose units are not resampled.
pub fn normal_draws(mean: f64, deviation: f64, count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count)
        .map(|_| mean + deviation * normal_quantile(rng.random_range(f64::EPSILON..1.0)))
        .collect()
}
