//! How likely each task is to be flawed, given who passed it and what the others answered.
//!
//! A system finds the true answer with a chance that is logistic in its ability less the task's
//! difficulty (Rasch), and may otherwise be lucky. Or it copies a [relative](crate::kin). Wrong
//! answers [coincide](crate::scatter). A task is sound, or has a [`Flaw`]. Difficulty and the share of
//! flaws vary by group. Every parameter is fitted to the exam itself, by EM, so an exam without
//! flaws gets a share near zero, and more tasks then raise the evidence that an alarm needs.

use std::array::from_fn;
use std::collections::BTreeMap;

use crate::kin::{Kin, Witness};
use crate::scatter::{ByScatter, Mistake, SCATTERS, with_copying};

/// Difficulties are summed over this many points, [`STEP`] logits apart.
const POINTS: usize = 41;
const STEP: f64 = 0.5;
/// Whether a result is the same as the relative's, where that has one.
const ECHOES: [Option<bool>; 3] = [None, Some(false), Some(true)];
/// The midpoints of a flat prior on the share of mistakes that a broken key accepts.
const ACCEPTED: [f64; 4] = [0.125, 0.375, 0.625, 0.875];
const ROUNDS: usize = 100;
/// A round that gains less log likelihood than this for each task is the last.
const SETTLED: f64 = 1e-5;

type Curve = [f64; POINTS];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Passed,
    /// Numbers the task's wrong answers from the most common.
    Wrong(u32),
    /// It failed, and what it answered is not known.
    Failed,
}

/// What each system made of one task.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub group: usize,
    /// By system, and then by repeat.
    pub marks: Vec<(usize, Mark)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// The most common wrong answer is the true one, and the key is one more mistake.
    Rival,
    /// Only a mistake passes.
    Inverted,
    /// Nothing does, and no answer draws the systems, so theirs scatter.
    Unpassable,
}

const FLAWS: [Flaw; 3] = [Flaw::Rival, Flaw::Inverted, Flaw::Unpassable];

#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    /// The log of the odds that the task is flawed.
    pub odds: f64,
    /// The same without the prior: how much better a flaw explains the pattern.
    #[cfg(test)]
    pub surprise: f64,
    pub likeliest: Flaw,
}

pub struct Model {
    abilities: Vec<f64>,
    /// By system, how often it copies whether its relative succeeds, and which mistake that makes.
    copies: Vec<[f64; 2]>,
    luck: f64,
    /// By group, the mean difficulty and the share of flawed tasks.
    groups: Vec<(f64, f64)>,
    /// The variance of difficulty within groups, and between them.
    within: f64,
    between: f64,
    scatters: ByScatter,
    flaws: [f64; FLAWS.len()],
}

/// A distinct pattern, how many tasks have it, and what does not change from round to round.
struct Case<'a> {
    pattern: &'a Pattern,
    tasks: f64,
    witnesses: Vec<Witness>,
    /// If the key is right, and if the rival is.
    mistakes: [Vec<Mistake>; 2],
}

/// By system and by echo, a curve for success and one for failure.
type Chances = Vec<[[Curve; 2]; ECHOES.len()]>;

/// Expected counts, from which the next round's model is made.
struct Sums {
    likelihood: f64,
    /// By system, the passes and failures on sound tasks of each difficulty.
    results: Chances,
    /// By system: the mistakes that it copied, and those that it could have.
    mistakes: Vec<[f64; 2]>,
    /// By group: its tasks, its flawed tasks, and the sums of the others' difficulty and its square.
    groups: Vec<[f64; 4]>,
    scatters: ByScatter,
    flaws: [f64; FLAWS.len()],
}

/// The model that fits these patterns, and its doubt about each.
pub fn fit(patterns: &[Pattern], kin: &Kin) -> (Model, Vec<Doubt>) {
    let cases = Case::all(patterns, kin);
    let groups = patterns.iter().map(|pattern| pattern.group + 1).max().unwrap_or(0);
    let mut model = Model::first(kin, groups);
    let (mut doubts, mut last) = (Vec::new(), f64::NEG_INFINITY);
    for _ in 0..ROUNDS {
        let sums;
        (doubts, sums) = model.weigh(&cases);
        if (sums.likelihood - last).abs() <= SETTLED * patterns.len() as f64 {
            break;
        }
        last = sums.likelihood;
        model.refit(&sums);
    }
    let doubt = |pattern| doubts[cases.partition_point(|case| case.pattern < pattern)];
    (model, patterns.iter().map(doubt).collect())
}

impl<'a> Case<'a> {
    fn all(patterns: &'a [Pattern], kin: &Kin) -> Vec<Self> {
        let mut counts = BTreeMap::<_, f64>::new();
        patterns.iter().for_each(|pattern| *counts.entry(pattern).or_default() += 1.0);
        let case = |(pattern, tasks)| {
            let witnesses = kin.witnesses(pattern);
            let mistakes = [Mark::Passed, Mark::Wrong(0)].map(|it| Mistake::all(&witnesses, it));
            Self { pattern, tasks, witnesses, mistakes }
        };
        counts.into_iter().map(case).collect()
    }

    fn has(&self, mark: Mark) -> bool {
        self.pattern.marks.iter().any(|(_, own)| *own == mark)
    }

    /// At each difficulty, the log chance that just those with this mark succeed.
    fn curve(&self, mut curve: Curve, chances: &Chances, success: Mark) -> Curve {
        for witness in &self.witnesses {
            let (echo, result) = place(witness, success);
            add(&mut curve, &chances[witness.system][echo][result]);
        }
        curve
    }
}

/// Its echo and its result, as positions in [`Chances`].
fn place(witness: &Witness, success: Mark) -> (usize, usize) {
    let failed = witness.mark != success;
    let echo = witness.relative.map_or(0, |theirs| 1 + usize::from((theirs != success) == failed));
    (echo, usize::from(failed))
}

impl Model {
    fn first(kin: &Kin, groups: usize) -> Self {
        Self {
            abilities: kin.abilities.clone(),
            copies: vec![[0.05; 2]; kin.abilities.len()],
            luck: 0.05,
            groups: vec![(0.0, 0.01); groups],
            within: 2.0,
            between: 1.0,
            scatters: [1.0; SCATTERS.len()],
            flaws: [1.0; FLAWS.len()],
        }
    }

    /// The log chance of patterns that it was not fitted to.
    #[cfg(test)]
    pub fn predicts(&self, patterns: &[Pattern], kin: &Kin) -> f64 {
        self.weigh(&Case::all(patterns, kin)).1.likelihood
    }

    /// As logs.
    fn chances(&self, success: impl Fn(f64) -> f64) -> Chances {
        let of = |(ability, [copies, _]): (&f64, &[f64; 2])| {
            let chances: Curve = from_fn(|at| success(logistic(ability - difficulty(at))));
            let results = [chances, chances.map(|chance| 1.0 - chance)];
            let log = |unaided, echo| with_copying(unaided, echo, *copies).max(1e-300).ln();
            ECHOES.map(|echo| results.map(|curve| curve.map(|unaided| log(unaided, echo))))
        };
        self.abilities.iter().zip(&self.copies).map(of).collect()
    }

    /// By scatter, the log chance that mistakes coincide as these do.
    fn coincidence(&self, mistakes: &[Mistake]) -> ByScatter {
        let mut sums = [0.0; SCATTERS.len()];
        for it in mistakes {
            add(&mut sums, &it.chances(self.copies[it.system][1]).map(f64::ln));
        }
        sums
    }

    fn weigh(&self, cases: &[Case<'_>]) -> (Vec<Doubt>, Sums) {
        let right = |knows: f64| knows + (1.0 - knows) * self.luck;
        let sound = self.chances(right);
        let inverted = ACCEPTED.map(|share| self.chances(|knows| (1.0 - right(knows)) * share));
        let (scatters, flaws) = (log_shares(self.scatters), log_shares(self.flaws));
        let prior = |&(mean, _): &(f64, f64)| {
            let curve: Curve = from_fn(|at| -(difficulty(at) - mean).powi(2) / (2.0 * self.within));
            let total = log_sum(&curve);
            curve.map(|point| point - total)
        };
        let priors: Vec<_> = self.groups.iter().map(prior).collect();
        let mut sums = Sums {
            likelihood: 0.0,
            results: vec![[[[0.0; POINTS]; 2]; ECHOES.len()]; self.abilities.len()],
            mistakes: vec![[0.0; 2]; self.abilities.len()],
            groups: vec![[0.0; 4]; self.groups.len()],
            scatters: [0.0; SCATTERS.len()],
            flaws: [0.0; FLAWS.len()],
        };
        let weigh = |case: &Case<'_>| {
            let group = case.pattern.group;
            let curve = |chances, success| case.curve(priors[group], chances, success);
            let coincidence = case.mistakes.each_ref().map(|own| self.coincidence(own));
            let by_scatter = coincidence.map(|own| from_fn(|at| own[at] + scatters[at]));
            let [if_key, if_rival] = by_scatter.map(|all: ByScatter| log_sum(&all));
            let by_flaw: [f64; FLAWS.len()] = from_fn(|at| {
                flaws[at]
                    + match FLAWS[at] {
                        Flaw::Rival if case.has(Mark::Wrong(0)) => {
                            log_sum(&curve(&sound, Mark::Wrong(0))) + if_rival
                        }
                        Flaw::Inverted => {
                            let each = inverted.each_ref().map(|it| curve(it, Mark::Passed));
                            log_sum(each.as_flattened()) - (ACCEPTED.len() as f64).ln() + if_key
                        }
                        Flaw::Unpassable if !case.has(Mark::Passed) => {
                            coincidence[0][SCATTERS.len() - 1]
                        }
                        _ => f64::NEG_INFINITY,
                    }
            });
            let by_difficulty = curve(&sound, Mark::Passed);
            let (passes, if_flawed) = (log_sum(&by_difficulty), log_sum(&by_flaw));
            let (share, surprise) = (self.groups[group].1, if_flawed - passes - if_key);
            let odds = surprise + (share / (1.0 - share)).ln();

            let (flawed, fair) = (case.tasks * logistic(odds), case.tasks * logistic(-odds));
            let either = [share.ln() + if_flawed, (1.0 - share).ln() + passes + if_key];
            sums.likelihood += case.tasks * log_sum(&either);
            let weights = by_difficulty.map(|point| fair * (point - passes).exp());
            for witness in &case.witnesses {
                let (echo, result) = place(witness, Mark::Passed);
                add(&mut sums.results[witness.system][echo][result], &weights);
            }
            let moment =
                |power| (0..POINTS).map(|at| weights[at] * difficulty(at).powi(power)).sum();
            add(&mut sums.groups[group], &[case.tasks, flawed, moment(1), moment(2)]);
            // Fewer than two wrong answers say nothing of how they scatter.
            if case.mistakes[0].len() > 1 {
                let weights = by_scatter[0].map(|it| fair * (it - if_key).exp());
                add(&mut sums.scatters, &weights);
                for it in &case.mistakes[0] {
                    let (Some(is_shared), copies) = (it.is_shared, self.copies[it.system][1])
                    else {
                        continue;
                    };
                    let each = weights.iter().zip(it.chances(copies));
                    let copied: f64 = each.map(|(weight, chance)| weight * copies / chance).sum();
                    add(&mut sums.mistakes[it.system], &[copied * f64::from(is_shared), fair]);
                }
            }
            add(&mut sums.flaws, &by_flaw.map(|it| flawed * (it - if_flawed).exp()));
            let likeliest = (0..FLAWS.len()).max_by(|a, b| by_flaw[*a].total_cmp(&by_flaw[*b]));
            Doubt {
                odds,
                #[cfg(test)]
                surprise,
                likeliest: FLAWS[likeliest.unwrap_or_default()],
            }
        };
        (cases.iter().map(weigh).collect(), sums)
    }

    /// Each prior is worth one observation, which keeps a small exam from fitting its noise.
    fn refit(&mut self, sums: &Sums) {
        let (mut lucky, mut guesses) = (0.0, 1.0);
        for (system, [alone, differs, same]) in sums.results.iter().enumerate() {
            let (ability, copies) = (&mut self.abilities[system], self.copies[system][0]);
            let (mut slope, mut information) = (0.5 - logistic(*ability), 0.25);
            let (mut copied, mut could) = (0.0, 0.0);
            for at in 0..POINTS {
                let knows = logistic(*ability - difficulty(at));
                let right = knows + (1.0 - knows) * self.luck;
                // Only what was not copied speaks of ability.
                let [passed, failed] = [(0, right), (1, 1.0 - right)].map(|(result, unaided)| {
                    let (differs, same) = (differs[result][at], same[result][at]);
                    let share = copies / with_copying(unaided, Some(true), copies);
                    (copied, could) = (copied + same * share, could + same + differs);
                    alone[result][at] + differs + same * (1.0 - share)
                });
                let (knew, all) = (passed * knows / right, passed + failed);
                slope += knew - all * knows;
                information += all * knows * (1.0 - knows);
                (lucky, guesses) = (lucky + passed - knew, guesses + all - knew);
            }
            *ability += (slope / information).clamp(-1.0, 1.0);
            let share = |[copied, could]: [f64; 2]| (copied / (could + 1.0)).max(f64::EPSILON);
            self.copies[system] = [[copied, could], sums.mistakes[system]].map(share);
        }
        self.luck = (lucky / guesses).max(f64::EPSILON);

        let total = |at: usize| sums.groups.iter().map(|group| group[at]).sum::<f64>();
        let overall = (total(1) / total(0)).clamp(f64::EPSILON, 0.5);
        let (mut within, mut between) = (1.0, 1.0);
        for (group, &[tasks, flawed, sum, squares]) in self.groups.iter_mut().zip(&sums.groups) {
            let fair = tasks - flawed;
            let variance = 1.0 / (fair / self.within + 1.0 / self.between);
            let mean = variance * sum / self.within;
            within += squares - 2.0 * mean * sum + fair * (mean * mean + variance);
            between += mean * mean + variance;
            // An exam in which most tasks are flawed leaves nothing to judge them by.
            *group = (mean, ((flawed + 1.0) / (tasks + 1.0 / overall)).min(0.5));
        }
        self.within = (within / (total(0) - total(1) + 1.0)).max(STEP * STEP);
        self.between = between / (self.groups.len() as f64 + 1.0);
        self.scatters = sums.scatters.map(|count| count + 1.0);
        self.flaws = sums.flaws.map(|count| count + 1.0);
    }
}

fn difficulty(at: usize) -> f64 {
    (at as f64 - (POINTS / 2) as f64) * STEP
}

pub fn logistic(odds: f64) -> f64 {
    1.0 / (1.0 + (-odds).exp())
}

fn add<const N: usize>(sums: &mut [f64; N], terms: &[f64; N]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

fn log_shares<const N: usize>(counts: [f64; N]) -> [f64; N] {
    counts.map(|count| (count / counts.iter().sum::<f64>()).ln())
}

/// The log of the sum of the exponentials, without the terms that are too small to matter.
pub fn log_sum(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let terms = logs.iter().map(|log| log - top).filter(|log| *log > -20.0);
    top + terms.map(f64::exp).sum::<f64>().ln()
}
