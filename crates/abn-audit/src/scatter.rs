//! How wrong answers coincide: by copying a relative's, or as in a Pitman-Yor process.

use std::collections::BTreeMap;

use crate::kin::Witness;
use crate::latent::Mark;

/// How readily wrong answers differ, as a concentration and a discount. With a discount, one lure
/// draws many while the rest are all unlike. The widest is last. The exam decides how common each is.
pub const SCATTERS: [[f64; 2]; 8] = [
    [0.0625, 0.0],
    [0.25, 0.0],
    [1.0, 0.0],
    [4.0, 0.0],
    [16.0, 0.0],
    [0.0, 0.5],
    [0.0, 0.75],
    [64.0, 0.0],
];

pub type ByScatter = [f64; SCATTERS.len()];

pub struct Mistake {
    pub system: usize,
    /// Whether it is the relative's too. `None` if that made no mistake to copy.
    pub is_shared: Option<bool>,
    /// Its chance, given the mistakes before it, if it is no copy.
    unaided: ByScatter,
}

impl Mistake {
    /// The answers that are known to be wrong, if `truth` is right.
    pub fn all(witnesses: &[Witness], truth: Mark) -> Vec<Self> {
        let is_wrong = |mark: &Mark| ![truth, Mark::Failed].contains(mark);
        // A wrong key is the first mistake.
        let mut before = f64::from(is_wrong(&Mark::Passed));
        let (mut made, mut kinds) = (BTreeMap::from([(Mark::Passed, before)]), before);
        let mistake = |it: &Witness| {
            let alike = made.entry(it.mark).or_default();
            let unaided = SCATTERS.map(|[a, discount]| match *alike {
                _ if before == 0.0 => 1.0,
                0.0 => (a + discount * kinds) / (before + a),
                alike => (alike - discount) / (before + a),
            });
            kinds += f64::from(*alike == 0.0);
            (*alike, before) = (*alike + 1.0, before + 1.0);
            let is_shared = it.relative.filter(is_wrong).map(|theirs| theirs == it.mark);
            Self { system: it.system, is_shared, unaided }
        };
        witnesses.iter().filter(|it| is_wrong(&it.mark)).map(mistake).collect()
    }

    /// Its chance, where the system copies so many of its relative's mistakes.
    pub fn chances(&self, copies: f64) -> ByScatter {
        self.unaided.map(|unaided| with_copying(unaided, self.is_shared, copies))
    }
}

/// The chance of a result, given whether it is the same as the relative's.
pub fn with_copying(unaided: f64, is_same: Option<bool>, copies: f64) -> f64 {
    is_same.map_or(unaided, |is_same| copies * f64::from(is_same) + (1.0 - copies) * unaided)
}
