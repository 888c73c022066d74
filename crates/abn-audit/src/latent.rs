//! How likely each task is to be flawed, given who passed it and what the others answered.
//!
//! Systems find the true answer by their [abilities](crate::ability) and its
//! [difficulty](crate::difficulty), and wrong answers [coincide](crate::scatter). A task is sound, or
//! has a [`Flaw`]. Scatter and the share of flaws vary by group. Every parameter is fitted to the exam
//! itself, by EM, so an exam without flaws gets a share near zero, and more tasks then raise the
//! evidence that an alarm needs.

use std::array::from_fn;
use std::collections::BTreeMap;

use crate::ability::{Abilities, Curves, Evidence, add, logistic, rate};
use crate::departures::Departures;
use crate::difficulty::{Curve, Difficulties, Prior};
use crate::kin::{Kin, Witness};
use crate::scatter::{ByScatter, Mistake, SCATTERS};

/// A group of this many tasks is a field, with abilities of its own. Smaller ones say too little
/// of those to repay the time, and share one.
const FIELD: usize = 50;
/// The midpoints of a flat prior on the share of mistakes that a broken key accepts.
const ACCEPTED: [f64; 4] = [0.125, 0.375, 0.625, 0.875];
const ROUNDS: usize = 100;
/// A round that gains less log likelihood than this for each task is the last.
const SETTLED: f64 = 1e-5;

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
    /// Its answers are known, and come from a short list.
    pub has_choices: bool,
    /// By system, and then by repeat.
    pub marks: Vec<(usize, Mark)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// The most common wrong answer is the true one, and the key is one more mistake.
    Rival,
    /// Only a mistake passes, and the true answer is unknown or has several spellings. A choice has
    /// one, so there this would only claim the tasks that are too hard.
    Inverted,
    /// Nothing passes, and no answer draws the systems, so theirs scatter.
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
    abilities: Abilities,
    difficulties: Difficulties,
    /// By group, its field.
    fields: Vec<usize>,
    /// By system, how often it copies its relative's mistake.
    copies: Vec<f64>,
    /// The log odds that a task is flawed, and by group what is added to them.
    odds: f64,
    neglect: Departures,
    /// By group, the logs of the shares that have each scatter.
    scatters: Vec<ByScatter>,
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

/// Expected counts, from which the next round's model is made.
struct Sums {
    likelihood: f64,
    /// By field and by system.
    evidence: Vec<Vec<Evidence>>,
    /// By system: the mistakes that it copied, and those that it could have.
    mistakes: Vec<[f64; 2]>,
    /// By group: its tasks, the flawed among them, and the information on its odds of a flaw.
    groups: Vec<[f64; 3]>,
    /// Likewise.
    priors: Vec<Prior>,
    scatters: Vec<ByScatter>,
    flaws: [f64; FLAWS.len()],
}

/// The model that fits these patterns, and its doubt about each.
pub fn fit(patterns: &[Pattern], kin: &Kin) -> (Model, Vec<Doubt>) {
    fit_in(fields(patterns), patterns, kin)
}

/// The same, with each group in the given field.
pub fn fit_in(fields: Vec<usize>, patterns: &[Pattern], kin: &Kin) -> (Model, Vec<Doubt>) {
    let cases = Case::all(patterns, kin, &fields);
    let mut model = Model {
        abilities: Abilities::first(kin, cases.len()),
        difficulties: Difficulties::first(fields.len()),
        copies: vec![0.05; kin.abilities.len()],
        odds: logit(0.01),
        neglect: Departures::zero(fields.len()),
        scatters: vec![log_shares([1.0; _]); fields.len()],
        fields,
        flaws: [1.0; FLAWS.len()],
    };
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
    let doubt = |pattern: &Pattern| {
        let field = model.fields[pattern.group];
        doubts[field][cases[field].partition_point(|case| case.pattern < pattern)]
    };
    let doubts = patterns.iter().map(doubt).collect();
    (model, doubts)
}

/// By group.
pub fn fields(patterns: &[Pattern]) -> Vec<usize> {
    let mut sizes = vec![0; patterns.iter().map(|it| it.group + 1).max().unwrap_or(0)];
    patterns.iter().for_each(|pattern| sizes[pattern.group] += 1);
    let mut numbers = BTreeMap::new();
    let field = |(group, size): (usize, usize)| {
        let next = numbers.len();
        *numbers.entry((size >= FIELD).then_some(group)).or_insert(next)
    };
    sizes.into_iter().enumerate().map(field).collect()
}

impl<'a> Case<'a> {
    /// By field, and then in order.
    fn all(patterns: &'a [Pattern], kin: &Kin, fields: &[usize]) -> Vec<Vec<Self>> {
        let mut counts = BTreeMap::<_, f64>::new();
        patterns.iter().for_each(|pattern| *counts.entry(pattern).or_default() += 1.0);
        let mut all = Vec::new();
        all.resize_with(fields.iter().max().map_or(0, |last| last + 1), Vec::new);
        for (pattern, tasks) in counts {
            let witnesses = kin.witnesses(pattern);
            let mistakes = [Mark::Passed, Mark::Wrong(0)].map(|it| Mistake::all(&witnesses, it));
            all[fields[pattern.group]].push(Self { pattern, tasks, witnesses, mistakes });
        }
        all
    }

    fn has(&self, mark: Mark) -> bool {
        self.pattern.marks.iter().any(|(_, own)| *own == mark)
    }

    /// At each difficulty, the log chance that just those with this mark succeed.
    fn curve(&self, mut curve: Curve, chances: &Curves, success: Mark) -> Curve {
        self.witnesses.iter().for_each(|witness| add(&mut curve, chances.of(witness, success)));
        curve
    }
}

impl Model {
    /// The log chance of patterns that it was not fitted to.
    #[cfg(test)]
    pub fn predicts(&self, patterns: &[Pattern], kin: &Kin) -> f64 {
        self.weigh(&Case::all(patterns, kin, &self.fields)).1.likelihood
    }

    /// Of the group's tasks, how many are flawed. Were most, none would be left to judge them by.
    fn share(&self, group: usize) -> f64 {
        logistic(self.odds + self.neglect.values[group]).clamp(f64::EPSILON, 0.5)
    }

    /// By scatter, the log chance that mistakes coincide as these do.
    fn coincidence(&self, mistakes: &[Mistake]) -> ByScatter {
        let mut sums = [0.0; SCATTERS.len()];
        for it in mistakes {
            add(&mut sums, &it.chances(self.copies[it.system]).map(f64::ln));
        }
        sums
    }

    fn weigh(&self, cases: &[Vec<Case<'_>>]) -> (Vec<Vec<Doubt>>, Sums) {
        let mut sums = Sums {
            likelihood: 0.0,
            evidence: Vec::new(),
            mistakes: vec![[0.0; 2]; self.copies.len()],
            groups: vec![[0.0; 3]; self.fields.len()],
            priors: self.difficulties.priors(),
            scatters: vec![[0.0; SCATTERS.len()]; self.fields.len()],
            flaws: [0.0; FLAWS.len()],
        };
        let weigh = |(field, cases): (_, &Vec<_>)| self.weigh_field(field, cases, &mut sums);
        (cases.iter().enumerate().map(weigh).collect(), sums)
    }

    fn weigh_field(&self, field: usize, cases: &[Case<'_>], sums: &mut Sums) -> Vec<Doubt> {
        let sound = self.abilities.chances(field, |right| right);
        let inverted =
            ACCEPTED.map(|share| self.abilities.chances(field, |right| (1.0 - right) * share));
        let flaws = log_shares(self.flaws);
        let mut results = Curves::zero(self.copies.len());
        let weigh = |case: &Case<'_>| {
            let group = case.pattern.group;
            let (share, scatters) = (self.share(group), self.scatters[group]);
            let curve = |chances, success| case.curve(sums.priors[group].curve, chances, success);
            let coincidence = case.mistakes.each_ref().map(|own| self.coincidence(own));
            let by_scatter = coincidence.map(|own| from_fn(|at| own[at] + scatters[at]));
            let [if_key, if_rival] = by_scatter.map(|all: ByScatter| log_sum(&all));
            let by_flaw: [f64; FLAWS.len()] = from_fn(|at| {
                flaws[at]
                    + match FLAWS[at] {
                        Flaw::Rival if case.has(Mark::Wrong(0)) => {
                            log_sum(&curve(&sound, Mark::Wrong(0))) + if_rival
                        }
                        Flaw::Inverted if !case.pattern.has_choices => {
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
            let surprise = if_flawed - passes - if_key;
            let odds = surprise + logit(share);

            let (flawed, fair) = (case.tasks * logistic(odds), case.tasks * logistic(-odds));
            let either = [share.ln() + if_flawed, (1.0 - share).ln() + passes + if_key];
            sums.likelihood += case.tasks * log_sum(&either);
            let chances = by_difficulty.map(|point| (point - passes).exp());
            let weights = chances.map(|chance| fair * chance);
            for witness in &case.witnesses {
                add(results.of_mut(witness, Mark::Passed), &weights);
            }
            sums.priors[group].observe(fair, &chances);
            add(
                &mut sums.groups[group],
                &[case.tasks, flawed, case.tasks * (logistic(odds) - share).powi(2)],
            );
            // Fewer than two wrong answers say nothing of how they scatter.
            if case.mistakes[0].len() > 1 {
                let weights = by_scatter[0].map(|it| fair * (it - if_key).exp());
                add(&mut sums.scatters[group], &weights);
                for it in &case.mistakes[0] {
                    let (Some(is_shared), copies) = (it.is_shared, self.copies[it.system]) else {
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
        let doubts = cases.iter().map(weigh).collect();
        sums.evidence.push(self.abilities.evidence(field, &results));
        doubts
    }

    /// Each prior is worth one observation, which keeps a small exam from fitting its noise.
    fn refit(&mut self, sums: &Sums) {
        self.abilities.refit(&sums.evidence);
        self.difficulties.refit(&sums.priors);
        self.copies = sums.mistakes.iter().copied().map(rate).collect();

        let (mut found, mut expected, mut evidence) = (0.0, 0.0, Vec::new());
        for (group, &[tasks, flawed, information]) in sums.groups.iter().enumerate() {
            let due = tasks * self.share(group);
            (found, expected) = (found + flawed, expected + due);
            evidence.push([flawed - due, information]);
        }
        let step = (found / expected).max(f64::EPSILON).ln();
        self.odds += step;
        self.neglect.refit(step, evidence.into_iter());
        // Answers to choose from coincide far more than free ones, and one exam may have both.
        let mut all = [1.0; SCATTERS.len()];
        sums.scatters.iter().for_each(|own| add(&mut all, own));
        let prior = log_shares(all).map(|share| share.exp() * SCATTERS.len() as f64);
        for (shares, own) in self.scatters.iter_mut().zip(&sums.scatters) {
            *shares = log_shares(from_fn(|at| own[at] + prior[at]));
        }
        self.flaws = sums.flaws.map(|count| count + 1.0);
    }
}

fn logit(share: f64) -> f64 {
    (share / (1.0 - share)).ln()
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
