//! Related systems, which give each other's answers and so are not independent witnesses.
//!
//! Each system has one relative among the stronger ones, as in a Chow-Liu tree. How often it copies
//! that one is fitted with the rest of the model, and comes out near zero for a stranger.

use crate::latent::{Mark, Pattern};

/// Systems that copy each other score alike, so a relative is among so many just above.
const NEIGHBOURS: usize = 32;

pub struct Kin {
    /// By system: its ability before any fitting, its place from the strongest, and its relative.
    pub abilities: Vec<f64>,
    ranks: Vec<usize>,
    relatives: Vec<Option<usize>>,
}

/// A system's mark on a task, beside its relative's on the same repeat.
#[derive(Clone, Copy)]
pub struct Witness {
    pub system: usize,
    pub mark: Mark,
    pub relative: Option<Mark>,
}

impl Kin {
    pub fn strangers(patterns: &[Pattern], systems: usize) -> Self {
        let mut results = vec![[1.0_f64; 2]; systems];
        for &(system, mark) in patterns.iter().flat_map(|pattern| &pattern.marks) {
            results[system][usize::from(mark != Mark::Passed)] += 1.0;
        }
        let abilities = Vec::from_iter(results.iter().map(|[won, lost]| (won / lost).ln()));
        let (mut order, mut ranks) = (Vec::from_iter(0..systems), vec![0; systems]);
        order.sort_by(|a, b| abilities[*b].total_cmp(&abilities[*a]));
        order.into_iter().enumerate().for_each(|(rank, system)| ranks[system] = rank);
        Self { abilities, ranks, relatives: vec![None; systems] }
    }

    /// A system's relative is the one whose passes and failures go most with its own.
    pub fn new(patterns: &[Pattern], systems: usize) -> Self {
        let mut kin = Self::strangers(patterns, systems);
        // By system and by distance in rank: the other, and the two-by-two table of their results.
        let mut tables = vec![[(0, [0.0_f64; 4]); NEIGHBOURS]; systems];
        for pattern in patterns {
            let firsts = pattern.marks.chunk_by(|a, b| a.0 == b.0).map(|repeats| repeats[0]);
            let failed = |(system, mark)| (kin.ranks[system], system, mark != Mark::Passed);
            let mut firsts = Vec::from_iter(firsts.map(failed));
            firsts.sort_unstable();
            for (place, &(rank, system, own)) in firsts.iter().enumerate() {
                let above = firsts[..place].iter().rev().take_while(|it| rank - it.0 <= NEIGHBOURS);
                for &(higher, other, theirs) in above {
                    let (relative, table) = &mut tables[system][rank - higher - 1];
                    *relative = other;
                    table[2 * usize::from(own) + usize::from(theirs)] += 1.0;
                }
            }
        }
        // The signed root of Pearson's chi-squared, which is NaN where there is nothing to go by.
        let tie = |&(other, [a, b, c, d]): &(usize, [f64; 4])| {
            let margins = (a + b) * (c + d) * (a + c) * (b + d);
            ((a * d - b * c) * ((a + b + c + d) / margins).sqrt(), other)
        };
        for (relative, tables) in kin.relatives.iter_mut().zip(&tables) {
            let ties = tables.iter().map(tie).filter(|(tie, _)| *tie > 0.0);
            *relative = ties.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other);
        }
        kin
    }

    /// Each comes after its relative.
    pub fn witnesses(&self, pattern: &Pattern) -> Vec<Witness> {
        let (marks, mut all) = (&pattern.marks, Vec::with_capacity(pattern.marks.len()));
        for repeats in marks.chunk_by(|a, b| a.0 == b.0) {
            for (repeat, &(system, mark)) in repeats.iter().enumerate() {
                let relative = self.relatives[system].and_then(|other| {
                    let first = marks.partition_point(|it| it.0 < other);
                    marks.get(first + repeat).filter(|it| it.0 == other).map(|it| it.1)
                });
                all.push(Witness { system, mark, relative });
            }
        }
        all.sort_by_key(|it| self.ranks[it.system]);
        all
    }
}
