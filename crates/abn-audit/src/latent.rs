//! How likely each task is to be flawed, given who passed it and what the others answered.
//!
//! A system finds the true answer with a chance that is logistic in its ability less the task's
//! difficulty (Rasch), and may otherwise be lucky. Wrong answers coincide as in a Chinese
//! restaurant process. A task is sound, or has one of the [`Flaw`]s. Difficulty and the share of
//! flaws vary by group. Every parameter is fitted to the exam itself, by EM, so an exam without
//! flaws gets a share near zero, and more tasks then raise the evidence that an alarm needs.

use std::array::from_fn;
use std::collections::BTreeMap;

use statrs::function::gamma::ln_gamma;

/// Difficulties are summed over this many points, [`STEP`] logits apart.
const POINTS: usize = 41;
const STEP: f64 = 0.5;
/// How readily wrong answers differ. The exam decides how common each is.
const SCATTERS: [f64; 6] = [0.0625, 0.25, 1.0, 4.0, 16.0, 64.0];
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

struct Model {
    abilities: Vec<f64>,
    luck: f64,
    /// By group, the mean difficulty and the share of flawed tasks.
    groups: Vec<(f64, f64)>,
    /// The variance of difficulty within groups, and between them.
    within: f64,
    between: f64,
    scatters: [f64; SCATTERS.len()],
    flaws: [f64; FLAWS.len()],
}

/// A distinct pattern, how many tasks have it, and what does not change from round to round.
struct Case<'a> {
    pattern: &'a Pattern,
    tasks: f64,
    /// By scatter, the log chance that the wrong answers coincide as they do: if the key is
    /// right, and if the rival is.
    coincidence: [[f64; SCATTERS.len()]; 2],
}

/// By system, the log chances of success and of failure at each difficulty.
type Chances = Vec<[Curve; 2]>;

/// Expected counts, from which the next round's model is made.
struct Sums {
    likelihood: f64,
    /// By system, the passes and failures on sound tasks of each difficulty.
    results: Vec<[Curve; 2]>,
    /// By group: its tasks, its flawed tasks, and the sums of the others' difficulty and its square.
    groups: Vec<[f64; 4]>,
    scatters: [f64; SCATTERS.len()],
    flaws: [f64; FLAWS.len()],
}

pub fn doubts(patterns: &[Pattern], systems: usize) -> Vec<Doubt> {
    let mut counts = BTreeMap::<_, f64>::new();
    patterns.iter().for_each(|pattern| *counts.entry(pattern).or_default() += 1.0);
    let cases: Vec<_> = counts.into_iter().map(Case::new).collect();
    let groups = patterns.iter().map(|pattern| pattern.group + 1).max().unwrap_or(0);
    let mut model = Model::first(patterns, systems, groups);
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
    patterns.iter().map(doubt).collect()
}

impl<'a> Case<'a> {
    fn new((pattern, tasks): (&'a Pattern, f64)) -> Self {
        let mut sizes = BTreeMap::<_, f64>::new();
        pattern.marks.iter().for_each(|(_, mark)| *sizes.entry(*mark).or_default() += 1.0);
        let key = sizes.remove(&Mark::Passed).unwrap_or(0.0) + 1.0;
        sizes.remove(&Mark::Failed);
        let wrong: Vec<_> = sizes.into_values().collect();
        let if_rival: Vec<_> = wrong.iter().skip(1).copied().chain([key]).collect();
        // Ewens's formula for the chance of a partition.
        let ewens = |sizes: &[f64]| {
            let (all, orders) = (sizes.iter().sum::<f64>(), sizes.iter().copied().map(ln_gamma));
            let orders: f64 = orders.sum();
            SCATTERS.map(|a| sizes.len() as f64 * a.ln() + orders + ln_gamma(a) - ln_gamma(a + all))
        };
        Self { pattern, tasks, coincidence: [ewens(&wrong), ewens(&if_rival)] }
    }

    fn has(&self, mark: Mark) -> bool {
        self.pattern.marks.iter().any(|(_, own)| *own == mark)
    }

    /// At each difficulty, the log chance that just those with this mark succeed.
    fn curve(&self, mut curve: Curve, chances: &Chances, success: Mark) -> Curve {
        for &(system, mark) in &self.pattern.marks {
            let terms = &chances[system][usize::from(mark != success)];
            curve.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        curve
    }
}

impl Model {
    fn first(patterns: &[Pattern], systems: usize, groups: usize) -> Self {
        let mut results = vec![[1.0_f64; 2]; systems];
        for &(system, mark) in patterns.iter().flat_map(|pattern| &pattern.marks) {
            results[system][usize::from(mark != Mark::Passed)] += 1.0;
        }
        Self {
            abilities: results.iter().map(|[passed, failed]| (passed / failed).ln()).collect(),
            luck: 0.05,
            groups: vec![(0.0, 0.01); groups],
            within: 2.0,
            between: 1.0,
            scatters: [1.0; SCATTERS.len()],
            flaws: [1.0; FLAWS.len()],
        }
    }

    fn chances(&self, success: impl Fn(f64) -> f64) -> Chances {
        let of = |ability: &f64| {
            let chances: Curve = from_fn(|at| success(logistic(ability - difficulty(at))));
            [chances.map(f64::ln), chances.map(|chance| (-chance).ln_1p())]
        };
        self.abilities.iter().map(of).collect()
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
            results: vec![[[0.0; POINTS]; 2]; self.abilities.len()],
            groups: vec![[0.0; 4]; self.groups.len()],
            scatters: [0.0; SCATTERS.len()],
            flaws: [0.0; FLAWS.len()],
        };
        let weigh = |case: &Case<'_>| {
            let group = case.pattern.group;
            let curve = |chances, success| case.curve(priors[group], chances, success);
            let by_scatter = case.coincidence.map(|own| from_fn(|at| own[at] + scatters[at]));
            let [if_key, if_rival] = by_scatter.map(|all: [f64; SCATTERS.len()]| log_sum(&all));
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
                            case.coincidence[0][SCATTERS.len() - 1]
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
            for &(system, mark) in &case.pattern.marks {
                add(&mut sums.results[system][usize::from(mark != Mark::Passed)], weights);
            }
            let moment =
                |power| (0..POINTS).map(|at| weights[at] * difficulty(at).powi(power)).sum();
            add(&mut sums.groups[group], [case.tasks, flawed, moment(1), moment(2)]);
            // Fewer than two wrong answers say nothing of how they scatter.
            if case.pattern.marks.iter().filter(|it| matches!(it.1, Mark::Wrong(_))).count() > 1 {
                add(&mut sums.scatters, by_scatter[0].map(|it| fair * (it - if_key).exp()));
            }
            add(&mut sums.flaws, by_flaw.map(|it| flawed * (it - if_flawed).exp()));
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
        for (ability, [passed, failed]) in self.abilities.iter_mut().zip(&sums.results) {
            let (mut slope, mut information) = (0.5 - logistic(*ability), 0.25);
            for at in 0..POINTS {
                let (knows, all) = (logistic(*ability - difficulty(at)), passed[at] + failed[at]);
                let knew = passed[at] * knows / (knows + (1.0 - knows) * self.luck);
                slope += knew - all * knows;
                information += all * knows * (1.0 - knows);
                (lucky, guesses) = (lucky + passed[at] - knew, guesses + all - knew);
            }
            *ability += (slope / information).clamp(-1.0, 1.0);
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

fn add<const N: usize>(sums: &mut [f64; N], terms: [f64; N]) {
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
