//! Capability suites, which should be hard, and regression suites, which should be passed.

use std::collections::{BTreeMap, HashMap};

use abn_core::{Outcome, Study, Trial};
use abn_stats::{Draw, Estimate, Sample, TAIL, is_shown_above, is_shown_below, pass_all};
use serde::Serialize;

/// A suite with this in its name is a regression suite. Any other is a capability suite.
pub const REGRESSION: &str = "regression";
/// The chance of proposing a task that is below the bar.
const FALSE_GRADUATION: f64 = 0.05;
/// What a regression suite is expected to pass.
pub const EXPECTED: f64 = 0.95;
/// A capability suite is saturated once it passes the first, and is shown to pass the second.
const SATURATED: (f64, f64) = (0.9, 0.8);
/// The fewest failures, and no pass, of a long-failing task.
const LONG: u64 = 3;
/// The most trials that are worth asking for.
const MOST_TRIALS: u64 = 10_000;

/// A task graduates once its pass^`k` is shown to be above `least`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bar {
    pub k: u32,
    pub least: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub errors: u64,
}

/// By cell and task.
#[derive(Default)]
pub struct Passes(HashMap<(usize, usize), Counts>);

#[derive(Debug, Serialize)]
pub struct Review {
    pub bar: Bar,
    /// The passes in a row with which a task graduates. `None` if that takes too many.
    pub passes_needed: Option<u64>,
    pub suites: Vec<Suite>,
    pub graduates: Vec<Standing>,
    /// Capability tasks that passed every trial, but have had too few.
    pub promising: Vec<Standing>,
    /// Regression tasks with a failure, the worst first.
    pub failing: Vec<Failing>,
    pub unlocked: Vec<Unlocked>,
    /// Long-failing tasks that the candidate has not passed either.
    pub still_locked: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Suite {
    /// `None` for the tasks that name no suite.
    pub name: Option<String>,
    pub is_regression: bool,
    pub tasks: u64,
    /// On tasks like these. `None` if every trial is an error.
    pub pass_rate: Option<Estimate>,
    pub is_saturated: bool,
    pub has_slipped: bool,
}

#[derive(Debug, Serialize)]
pub struct Standing {
    pub task: String,
    pub suite: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Debug, Serialize)]
pub struct Failing {
    #[serde(flatten)]
    pub standing: Standing,
    /// Whether it is shown to be below the bar.
    pub has_slipped: bool,
}

#[derive(Debug, Serialize)]
pub struct Unlocked {
    #[serde(flatten)]
    pub standing: Standing,
    pub earlier_failures: u64,
    /// The chance that all its passes would be the candidate's, were the systems alike on it.
    pub by_chance: f64,
}

impl Counts {
    fn trials(self) -> u64 {
        self.passed + self.failed + self.errors
    }
}

impl Passes {
    pub fn add(&mut self, trial: &Trial) {
        let counts = self.0.entry((trial.cell, trial.task)).or_default();
        match trial.outcome {
            Outcome::Passed => counts.passed += 1,
            Outcome::Error => counts.errors += 1,
            _ => counts.failed += 1,
        }
    }
}

impl Bar {
    /// The pass rate at which independent trials just reach it.
    pub fn rate(self) -> f64 {
        self.least.powf(1.0 / f64::from(self.k))
    }

    /// It holds however often one looks, as a nightly job does. An error counts as a failure.
    pub fn is_cleared(self, counts: Counts) -> bool {
        is_shown_above(counts.passed, counts.trials(), self.rate(), FALSE_GRADUATION)
    }
}

pub fn is_regression(suite: Option<&str>) -> bool {
    suite.is_some_and(|name| name.to_lowercase().contains(REGRESSION))
}

impl Review {
    /// `candidate` and `earlier` are cells of the study.
    pub fn new(
        study: &Study,
        passes: &Passes,
        candidate: usize,
        earlier: &[usize],
        bar: Bar,
    ) -> Self {
        let mut review = Self {
            bar,
            passes_needed: (1..=MOST_TRIALS)
                .find(|&passed| bar.is_cleared(Counts { passed, ..Counts::default() })),
            suites: Vec::new(),
            graduates: Vec::new(),
            promising: Vec::new(),
            failing: Vec::new(),
            unlocked: Vec::new(),
            still_locked: Vec::new(),
        };
        let mut suites = BTreeMap::<_, Vec<_>>::new();
        for (place, task) in study.tasks.iter().enumerate().filter(|(_, task)| task.counts()) {
            if let Some(&counts) = passes.0.get(&(candidate, place)) {
                suites.entry(task.suite.as_deref()).or_default().push((place, counts));
            }
        }
        for (name, tasks) in suites {
            let mut suite = Suite::new(name, &tasks);
            // Half of the chance of a false alarm is the suite's, and its tasks share the rest.
            let tail = TAIL / tasks.len() as f64;
            for (task, counts) in tasks {
                let (id, suite_name) = (&study.tasks[task].id, name.map(str::to_owned));
                let standing = || Standing { task: id.clone(), suite: suite_name.clone(), counts };
                if suite.is_regression && counts.failed > 0 {
                    let at_best = counts.passed + counts.errors;
                    let has_slipped = is_shown_below(at_best, counts.trials(), bar.rate(), tail);
                    suite.has_slipped |= has_slipped;
                    review.failing.push(Failing { standing: standing(), has_slipped });
                } else if !suite.is_regression && bar.is_cleared(counts) {
                    review.graduates.push(standing());
                } else if !suite.is_regression && counts.passed == counts.trials() {
                    review.promising.push(standing());
                }

                let failures = failures(study, passes, task, candidate, earlier);
                match failures.filter(|failures| *failures >= LONG) {
                    Some(earlier_failures) if counts.passed > 0 => {
                        let own = counts.passed + counts.failed;
                        let chance = pass_all(own, own + earlier_failures, counts.passed);
                        let (standing, by_chance) = (standing(), chance.unwrap_or(1.0));
                        review.unlocked.push(Unlocked { standing, earlier_failures, by_chance });
                    }
                    Some(_) if counts.failed > 0 => review.still_locked.push(id.clone()),
                    _ => {}
                }
            }
            review.suites.push(suite);
        }
        let rate = |it: &Failing| {
            let Counts { passed, failed, .. } = it.standing.counts;
            passed as f64 / (passed + failed) as f64
        };
        review.failing.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
        review.unlocked.sort_by(|a, b| a.by_chance.total_cmp(&b.by_chance));
        review
    }

    /// Drops the advice that a grader which passes too much would have given.
    pub fn distrust_passes(&mut self) {
        self.graduates.clear();
        self.promising.clear();
        self.suites.iter_mut().for_each(|suite| suite.is_saturated = false);
    }
}

/// How often the earlier cells failed the task as the candidate saw it. `None` if one passed it.
fn failures(
    study: &Study,
    passes: &Passes,
    task: usize,
    candidate: usize,
    earlier: &[usize],
) -> Option<u64> {
    let hash =
        |cell: usize| *study.systems.get(&study.cells[cell].system)?.task_hashes.get(task)?;
    // A system's cells share their attempts, so only its most tried one counts.
    let mut systems = HashMap::<&str, u64>::new();
    for &cell in earlier {
        let is_same = hash(cell).zip(hash(candidate)).is_none_or(|(then, now)| then == now);
        match passes.0.get(&(cell, task)).filter(|_| is_same) {
            Some(counts) if counts.passed > 0 => return None,
            Some(counts) => {
                let most = systems.entry(&study.cells[cell].system).or_default();
                *most = counts.failed.max(*most);
            }
            None => {}
        }
    }
    Some(systems.values().sum())
}

impl Suite {
    fn new(name: Option<&str>, tasks: &[(usize, Counts)]) -> Self {
        let is_regression = is_regression(name);
        let rates = |trials: fn(Counts) -> u64| {
            let scored = tasks.iter().filter(|(_, counts)| trials(*counts) > 0);
            let rates = scored.map(|(_, it)| Draw::one(it.passed as f64 / trials(*it) as f64));
            Sample::bounded(rates.collect(), 0.0, 1.0).map(|sample| sample.estimate())
        };
        let is_high =
            |at_worst: Estimate| at_worst.mean >= SATURATED.0 && at_worst.low > SATURATED.1;
        let trials = tasks.iter().map(|(_, counts)| counts.trials()).sum();
        let failed: u64 = tasks.iter().map(|(_, counts)| counts.failed).sum();
        Self {
            name: name.map(str::to_owned),
            is_regression,
            tasks: tasks.len() as u64,
            pass_rate: rates(|counts| counts.passed + counts.failed),
            is_saturated: !is_regression && rates(Counts::trials).is_some_and(is_high),
            has_slipped: is_regression && is_shown_below(trials - failed, trials, EXPECTED, TAIL),
        }
    }
}
