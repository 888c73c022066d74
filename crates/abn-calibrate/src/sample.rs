//! Draws verdicts at random from each system's passes and from its failures.

use std::collections::{BinaryHeap, HashSet};

use abn_core::{Key, Subject, mix};
use abn_store::Store;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::heard::Heard;
use crate::{Judged, Question, Verdicts};

/// It keeps the verdicts as they were, so that it still measures people's score after a regrade.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub at: Timestamp,
    pub question: Question,
    pub(crate) frames: Vec<Frame>,
    /// In random order, so that the first few are a fair sample too.
    pub(crate) rows: Vec<Drawn>,
}

/// All the attempts of one group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub group: String,
    /// Hashes of the attempts, and of their verdicts too.
    pub attempts: Key,
    pub verdicts: Key,
    pub tasks: usize,
    /// Those that failed, and those that passed.
    pub strata: [Stratum; 2],
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stratum {
    pub size: usize,
    /// Its attempts' share of the quality, the largest share of any one, and what they earn.
    pub weight: f64,
    pub heaviest: f64,
    pub earned: f64,
    /// The range of the grader's scores.
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Drawn {
    /// What the sheet calls it.
    pub id: String,
    pub frame: usize,
    pub task: String,
    pub attempt: Subject,
    pub identity: Key,
    pub score: f64,
    pub passed: bool,
    pub weight: f64,
    /// What a person is asked of it.
    pub question: String,
}

impl Drawn {
    pub fn new(it: &Judged, weight: f64) -> Option<Self> {
        Some(Self {
            score: it.verdict()?,
            id: String::new(),
            frame: it.group,
            task: it.task.clone(),
            attempt: it.attempt.clone(),
            identity: it.identity,
            passed: it.passed,
            weight,
            question: String::new(),
        })
    }
}

impl Frame {
    pub fn all(verdicts: &Verdicts, weights: &[f64]) -> Vec<Self> {
        let empty = |group: &String| Self {
            group: group.clone(),
            attempts: Key(0),
            verdicts: Key(0),
            tasks: 0,
            strata: Default::default(),
        };
        let mut frames = Vec::from_iter(verdicts.groups.iter().map(empty));
        let mut tasks = HashSet::new();
        for (it, &weight) in verdicts.attempts.iter().zip(weights) {
            let (frame, Some(score)) = (&mut frames[it.group], it.score) else { continue };
            // Sums, so that the order of a table's rows does not matter.
            let verdict = mix(mix(it.identity.short(), score.to_bits()), it.passed.into());
            frame.attempts.0 = frame.attempts.0.wrapping_add(it.identity.0);
            frame.verdicts.0 = frame.verdicts.0.wrapping_add(verdict.into());
            frame.tasks += usize::from(tasks.insert((it.group, &it.task)));
            if !it.is_void {
                let stratum = &mut frame.strata[usize::from(it.passed)];
                stratum.least = if stratum.size == 0 { score } else { stratum.least.min(score) };
                stratum.most = stratum.most.max(score);
                stratum.size += 1;
                stratum.weight += weight;
                stratum.heaviest = stratum.heaviest.max(weight);
                stratum.earned += weight * score;
            }
        }
        frames
    }

    /// The quality by the grader.
    pub fn quality(&self) -> f64 {
        self.strata.iter().map(|stratum| stratum.earned).sum()
    }
}

impl Sample {
    /// Up to `size` verdicts. It leaves out what `earlier` samples drew from the same verdicts, so
    /// that together they are one larger sample.
    pub fn draw(verdicts: &Verdicts, earlier: &[Self], size: usize, seed: u64) -> Self {
        let weights = verdicts.weights();
        let frames = Frame::all(verdicts, &weights);
        let seed = mix(seed, earlier.len() as u64);
        let mut taken = HashSet::new();
        for sample in
            earlier.iter().filter(|it| verdicts.question.is_answered_by(&it.question.grader))
        {
            let rows = sample.rows.iter();
            taken.extend(rows.map(|row| (sample.frames[row.frame].verdicts, row.identity)));
        }

        let mut strata = vec![Vec::new(); 2 * frames.len()];
        for (place, it) in verdicts.attempts.iter().enumerate() {
            if it.verdict().is_some() && !taken.contains(&(frames[it.group].verdicts, it.identity))
            {
                let lot = mix(seed, it.identity.short());
                strata[2 * it.group + usize::from(it.passed)].push((lot, place));
            }
        }
        let sizes = Vec::from_iter(strata.iter().map(Vec::len));
        let shares = frames.iter().flat_map(|frame| frame.strata.map(|it| it.weight));
        let counts = allocate(&sizes, &Vec::from_iter(shares), size);

        let mut rows = Vec::new();
        for (stratum, count) in strata.iter_mut().zip(counts) {
            stratum.sort_unstable();
            let drawn = stratum[..count].iter();
            rows.extend(drawn.flat_map(|&(_, at)| Drawn::new(&verdicts.attempts[at], weights[at])));
        }
        // A fresh hash orders and names the rows. The lots would not do: those of a large stratum
        // are all small, which would tell the verdict.
        for row in &mut rows {
            row.id = format!("r{:012x}", Key::of(&(seed, row.identity)).short() >> 16);
        }
        rows.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Self { at: Timestamp::now(), question: verdicts.question.clone(), frames, rows }
    }

    /// The attempts that were drawn, in the sheet's order.
    pub fn attempts(&self) -> impl ExactSizeIterator<Item = (&str, &Subject)> {
        self.rows.iter().map(|row| (&*row.task, &row.attempt))
    }

    /// How many of its passes and failures, over all groups, it has none of.
    pub fn strata_missed(&self, earlier: &[Self]) -> usize {
        let seen = earlier.iter().chain([self]).flat_map(|sample| {
            sample.rows.iter().map(|row| (sample.frames[row.frame].verdicts, row.passed))
        });
        let seen: HashSet<_> = seen.collect();
        let missed = |frame: &Frame| {
            let strata = frame.strata.iter().zip([false, true]);
            strata
                .filter(|(it, side)| it.size > 0 && !seen.contains(&(frame.verdicts, *side)))
                .count()
        };
        self.frames.iter().map(missed).sum()
    }

    /// The rows that people have worked through. One who stops early leaves a fair sample, and a
    /// row that was passed over is kept, to count at its worst. A few labels far down the sheet
    /// were picked and not reached, so the part ends where labels stop outweighing gaps.
    pub(crate) fn reached(&self, heard: &Heard<'_>) -> &[Drawn] {
        const GAP: i64 = -2;
        let (mut sum, mut best) = (0, (0, 0));
        for (place, row) in self.rows.iter().enumerate() {
            sum += if heard.of(&row.task, &row.attempt).is_some() { 1 } else { GAP };
            best = best.max((sum, place + 1));
        }
        &self.rows[..best.1]
    }
}

/// Gives each stratum one row, and then rows in proportion to the square root of its weight. That
/// lies between what is best for the correction and what is best for seeing each kind of mistake.
fn allocate(sizes: &[usize], weights: &[f64], size: usize) -> Vec<usize> {
    // The bits of a float that is not negative are in the same order as it.
    let need = |at: usize, count: usize| (weights[at].sqrt() / (count as f64 + 1e-9)).to_bits();
    let open = (0..sizes.len()).filter(|&at| sizes[at] > 0);
    let mut queue: BinaryHeap<_> = open.map(|at| (need(at, 0), at)).collect();
    let mut counts = vec![0; sizes.len()];
    for _ in 0..size {
        let Some((_, at)) = queue.pop() else { break };
        counts[at] += 1;
        if counts[at] < sizes[at] {
            queue.push((need(at, counts[at]), at));
        }
    }
    counts
}

/// A drawn attempt that no person has labelled yet. Nothing in it tells the verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Wanted {
    pub id: String,
    pub task: String,
    pub attempt: Subject,
    /// For the label's `grader`.
    pub grader: Option<String>,
    /// What to ask.
    pub question: String,
    /// People score from 0 to this, and a label holds their score divided by it.
    pub top: f64,
}

/// In the order in which to label them. `source` is the name that labels are filed under.
pub fn wanted(store: &Store, source: &str) -> abn_store::Result<Vec<Wanted>> {
    let (labels, samples) = (store.labels(source)?, store.samples::<Sample>(source)?);
    let (mut wanted, mut seen) = (Vec::new(), HashSet::new());
    // The newest sample is the one that speaks of today's attempts.
    for sample in samples.iter().rev() {
        let Question { grader, scale, .. } = &sample.question;
        let heard = Heard::new(&labels, &sample.question);
        let open = sample.rows.iter().filter(|row| heard.of(&row.task, &row.attempt).is_none());
        wanted.extend(open.filter(|row| seen.insert((grader, row.identity))).map(|row| Wanted {
            id: row.id.clone(),
            task: row.task.clone(),
            attempt: row.attempt.clone(),
            grader: grader.clone(),
            question: row.question.clone(),
            top: scale.top,
        }));
    }
    Ok(wanted)
}
