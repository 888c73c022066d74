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
    /// How many units each block has, and each resample.
    sizes: Vec<f64>,
    held: Vec<f64>,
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
        let mut sizes = vec![0.0; blocks];
        block_of.iter().for_each(|block| sizes[usize::from(*block)] += 1.0);
        let all = Self { block_of, counts, count, sizes, held: Vec::new() };
        Self { held: all.sums(all.sizes.iter().copied()), ..all }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean of the (unit, value) pairs in each resample; NaN in one that holds none of them.
    pub fn means(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut blocks = vec![Draw::default(); self.counts.len()];
        for (unit, value) in values {
            let block = &mut blocks[self.block(unit)];
            block.total += value;
            block.size += 1.0;
        }
        let totals = self.sums(blocks.iter().map(|block| block.total));
        let sizes = blocks.iter().map(|block| block.size);
        // Most series have every unit.
        let own = sizes.clone().ne(self.sizes.iter().copied()).then(|| self.sums(sizes));
        totals
            .iter()
            .zip(own.as_ref().unwrap_or(&self.held))
            .map(|(total, size)| total / size)
            .collect()
    }

    /// In each resample, the sum of a value for each block.
    fn sums(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (value, counts) in values.zip(&self.counts).filter(|(value, _)| *value != 0.0) {
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count * value);
        }
        sums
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
