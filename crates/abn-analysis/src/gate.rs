//! Whether a candidate may be released. Every check passes only if it would with the errors and
//! the missing trials at their worst, and fails only if it would with them at their best.

mod attributed;
mod evidence;
mod floors;
mod paired;
mod severe;

use std::collections::BTreeMap;

use abn_core::{Severity, Study, Task};
use abn_stats::Estimate;
use rustc_hash::FxHashSet;
use serde::Serialize;

pub use evidence::Evidence;

use crate::data::Data;
use crate::{Correction, Scope, Unit};

/// What a candidate must show.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "check", rename_all = "snake_case")]
pub enum Rule {
    /// Both sides' runs are finished.
    Complete,
    /// Its quality is less than `margin` below the baseline's.
    Margin {
        margin: f64,
    },
    /// Its quality is more than `gain` above the baseline's.
    MinGain {
        gain: f64,
    },
    /// A success costs less than `ratio` times what the baseline's does.
    MaxCostRatio {
        ratio: f64,
        unit: Unit,
    },
    /// It is within `margin`, after giving up `gain` for each doubling of the cost of a trial.
    Frontier {
        gain: f64,
        margin: f64,
        unit: Unit,
    },
    /// It has no failure this severe that the baseline lacks on the same task.
    NoNewFailures {
        severity: Severity,
    },
    /// The same on the perturbed tasks alone, of which there must be some.
    NoNewPerturbedFailures {
        severity: Severity,
    },
    /// Each of its trials that did not pass has a known cause.
    AllAttributed,
    MinPassRate {
        floor: f64,
    },
    /// pass^k.
    MinPassAll {
        k: u64,
        floor: f64,
    },
    /// Each task's pass rate is above its own floor, by id, or else above the common one.
    MinTaskRate {
        floor: Option<f64>,
        floors: BTreeMap<String, f64>,
    },
    MaxP99 {
        seconds: f64,
    },
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ruling {
    Pass,
    #[default]
    Undecided,
    Fail,
}

impl Ruling {
    fn of(passes: bool, fails: bool) -> Self {
        match (passes, fails) {
            (_, true) => Self::Fail,
            (true, _) => Self::Pass,
            _ => Self::Undecided,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The worst of the checks'.
    pub verdict: Ruling,
    pub checks: Vec<Checked>,
    pub tasks: usize,
    /// Further tasks, which are ugly variants of others. Only severity and attribution look at them.
    pub perturbed_tasks: usize,
    /// No check looks at these.
    pub quarantined_tasks: Vec<String>,
    /// The candidate's trials on `tasks`.
    pub trials: usize,
    /// Trials of either side that ended in an error.
    pub errors: u64,
    /// The tasks that a side did not run, or ran with other content. They count as errors.
    pub missing_tasks: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub rule: Rule,
    #[serde(flatten)]
    pub found: Found,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Found {
    pub verdict: Ruling,
    /// The figure that the rule bounds; for p99, the share of trials within the limit. Its ends
    /// have the errors at their worst and at their best.
    pub figure: Option<Estimate>,
    /// Of `figure`, where people have labelled what it rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// A bias that people's labels show and cannot correct here, and that keeps it from passing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncorrected_bias: Option<Estimate>,
    /// For the frontier: the cost of the candidate's trial over the baseline's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_ratio: Option<Estimate>,
    /// What the data lacks for a verdict, other than more trials.
    pub missing: Option<String>,
    /// The tasks that keep it from passing, the failed ones first.
    pub tasks: Vec<Blocker>,
}

impl Found {
    /// Whether its verdict goes by people's labels, and not by the judges.
    pub fn is_corrected(&self) -> bool {
        self.correction.is_some_and(|correction| correction.decides)
    }

    fn lacking(missing: impl Into<String>) -> Self {
        Self { missing: Some(missing.into()), ..Self::default() }
    }

    fn blocked_by(mut tasks: Vec<Blocker>) -> Self {
        tasks.sort_by_key(|task| std::cmp::Reverse(task.verdict));
        let verdict = tasks.first().map_or(Ruling::Pass, |task| task.verdict);
        Self { verdict, tasks, ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Blocker {
    pub task: String,
    pub verdict: Ruling,
    pub passed: u64,
    pub trials: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
}

/// What is judged. The cells are positions in the study's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Case {
    pub baseline: Option<usize>,
    pub candidate: usize,
    /// For the checks against the baseline. Floors always speak of exactly these tasks.
    pub scope: Scope,
    /// Why the trials are not all that were meant to be judged.
    pub incomplete: Option<&'static str>,
    pub sway: Sway,
}

/// The most that the candidate's judges can decide on the study's tasks, and so that their bias can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sway {
    Nothing,
    /// Scores, and failures of at most this severity.
    UpTo(Severity),
    #[default]
    Anything,
}

struct Judge<'a> {
    data: Data<'a>,
    evidence: &'a Evidence,
    case: Case,
    /// Those that either side ran or, with no baseline, all of the study's.
    tasks: Vec<u32>,
    /// The same of the variants, which are no part of `tasks`.
    variants: Vec<u32>,
    /// Those of the variants that are ugly forms of their twins.
    perturbed: Vec<u32>,
}

impl Gate {
    pub fn new(study: &Study, evidence: &Evidence, case: Case, rules: &[Rule]) -> Self {
        let data = Data::new(study, &evidence.tally, case.scope);
        let is_meant = |&task: &u32| {
            let ran = |cell| !evidence.of(cell, task).is_empty();
            case.baseline.is_none_or(|cell| ran(cell) || ran(case.candidate))
        };
        let meant = (0..study.tasks.len() as u32).filter(is_meant);
        let held = data.held(case.baseline.unwrap_or(case.candidate), case.candidate);
        let is_held = |task: &Task| {
            let mut ids = task.variant.iter().map(|variant| &variant.of).chain([&task.id]);
            task.quarantine.is_some() || ids.any(|id| held.contains(&**id))
        };
        let (mut quarantined, others): (Vec<_>, Vec<_>) =
            meant.partition(|&at| is_held(data.task(at)));
        let (tasks, variants): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|&at| data.task(at).counts());
        let mut named = FxHashSet::default();
        quarantined.retain(|&at| named.insert(&data.task(at).id));
        let data = data.on(&tasks);
        // With no rule to weigh the errors, they would pass unseen.
        let has_unweighed = rules.is_empty() && data.outcomes(case.candidate).error > 0;
        let incomplete = case.incomplete.or(has_unweighed.then_some("some trials have no score"));
        let case = Case { incomplete, ..case };
        let perturbed =
            variants.iter().copied().filter(|&at| is_perturbed(data.task(at))).collect();
        let judge = Judge { data, evidence, case, tasks, variants, perturbed };

        let check = |rule: &Rule| Checked {
            rule: rule.clone(),
            found: judge.doubt(rule, judge.check(rule)),
        };
        let checks: Vec<_> = [&Rule::Complete].into_iter().chain(rules).map(check).collect();
        let is_missing = |task: &&u32| {
            !judge.data.has(case.candidate, **task)
                || case.baseline.is_some_and(|cell| !judge.has(cell, **task))
        };
        let sides = case.baseline.into_iter().chain([case.candidate]);
        Self {
            verdict: checks.iter().map(|check| check.found.verdict).max().unwrap_or_default(),
            checks,
            tasks: judge.tasks.len(),
            perturbed_tasks: judge.perturbed.len(),
            quarantined_tasks: quarantined.into_iter().map(|at| judge.id(at)).collect(),
            trials: judge.tasks.iter().map(|&task| judge.trials(task).len()).sum(),
            errors: sides.map(|cell| judge.data.outcomes(cell).error).sum(),
            missing_tasks: judge.tasks.iter().filter(is_missing).map(|&at| judge.id(at)).collect(),
        }
    }

    /// Whether it is undecided, and further repeats of the same tasks could change that.
    pub fn wants_repeats(&self) -> bool {
        let mut open = self.checks.iter().filter(|check| check.found.verdict != Ruling::Pass);
        // New attempts would end a correction, and do nothing about a bias.
        let is_biased = |found: &Found| found.is_corrected() || found.uncorrected_bias.is_some();
        self.verdict == Ruling::Undecided
            && open.all(|check| check.found.missing.is_none() && !is_biased(&check.found))
    }
}

/// An exam's rewritings are as clean as their twins: they test for memorising.
fn is_perturbed(task: &Task) -> bool {
    task.variant.as_ref().is_some_and(|it| !it.is_rewriting())
}

impl Judge<'_> {
    fn check(&self, rule: &Rule) -> Found {
        let tasks = match rule {
            Rule::NoNewPerturbedFailures { .. } if self.perturbed.is_empty() => {
                return Found::lacking(
                    "no task is perturbed; add `perturb` to an entry of `tasks`",
                );
            }
            Rule::NoNewPerturbedFailures { .. } => self.perturbed.clone(),
            Rule::Complete | Rule::NoNewFailures { .. } | Rule::AllAttributed => {
                [&self.tasks[..], &self.variants].concat()
            }
            _ => self.tasks.clone(),
        };
        if tasks.iter().all(|&task| self.trials(task).is_empty()) {
            return Found::lacking("the candidate has no trials on the tasks that it looks at");
        }
        let against = |check: &dyn Fn(usize) -> Result<Found, String>| {
            let baseline = self.case.baseline.ok_or_else(|| "there is no baseline".to_owned());
            baseline.and_then(check).unwrap_or_else(Found::lacking)
        };
        match *rule {
            Rule::Complete => {
                self.case.incomplete.map_or_else(|| Found::blocked_by(Vec::new()), Found::lacking)
            }
            Rule::Margin { margin } => against(&|cell| Ok(self.gain_above(cell, -margin))),
            Rule::MinGain { gain } => against(&|cell| Ok(self.gain_above(cell, gain))),
            Rule::MaxCostRatio { ratio, unit } => {
                against(&|cell| self.cost_below(cell, ratio, unit))
            }
            Rule::Frontier { gain, margin, unit } => {
                against(&|cell| self.frontier(cell, gain, margin, unit))
            }
            Rule::NoNewFailures { severity } | Rule::NoNewPerturbedFailures { severity } => {
                self.no_new_failures(&tasks, severity)
            }
            Rule::AllAttributed => self.all_attributed(&tasks),
            Rule::MinPassRate { floor } => self.pass_rate(floor),
            Rule::MinPassAll { k, floor } => self.pass_all(k as usize, floor),
            Rule::MinTaskRate { floor, ref floors } => self.task_floors(floor, floors),
            Rule::MaxP99 { seconds } => self.p99(seconds),
        }
    }

    /// Withholds a pass that a shown bias could have given, unless the check has allowed for it.
    fn doubt(&self, rule: &Rule, found: Found) -> Found {
        if found.verdict == Ruling::Fail || found.correction.is_some() || found.missing.is_some() {
            return found;
        }
        let Case { baseline, candidate, sway, .. } = self.case;
        let flattery = |least| self.data.bias(candidate).flattery().filter(|_| sway >= least);
        let uncorrected_bias = match rule {
            Rule::Complete | Rule::AllAttributed | Rule::MaxP99 { .. } => None,
            Rule::Margin { .. }
            | Rule::MinGain { .. }
            | Rule::MaxCostRatio { .. }
            | Rule::Frontier { .. } => baseline.and_then(|baseline| {
                let [new, old] = self.data.biases(candidate, baseline);
                match sway {
                    Sway::Nothing => old.harshness().filter(|_| !new.may_share_graders(&old)),
                    _ => new.favour_over(&old),
                }
            }),
            Rule::NoNewFailures { severity } | Rule::NoNewPerturbedFailures { severity } => {
                flattery(Sway::UpTo(*severity))
            }
            Rule::MinPassRate { .. } | Rule::MinPassAll { .. } | Rule::MinTaskRate { .. } => {
                flattery(Sway::UpTo(Severity::Low))
            }
        };
        let verdict = uncorrected_bias.map_or(found.verdict, |_| Ruling::Undecided);
        Found { verdict, uncorrected_bias, ..found }
    }

    /// Whether `cell` ran the task, with the content that the candidate saw.
    fn has(&self, cell: usize, task: u32) -> bool {
        let hash = |cell| self.data.conditions(cell).task_hashes.get(task as usize).copied()?;
        let hashes = hash(cell).zip(hash(self.case.candidate));
        !self.evidence.of(cell, task).is_empty() && hashes.is_none_or(|(a, b)| a == b)
    }

    /// The candidate's.
    fn trials(&self, task: u32) -> &[evidence::Row] {
        self.evidence.of(self.case.candidate, task)
    }

    fn id(&self, task: u32) -> String {
        self.data.task(task).id.clone()
    }

    fn blocker(&self, task: u32, verdict: Ruling) -> Blocker {
        let trials = self.trials(task);
        Blocker {
            task: self.id(task),
            verdict,
            passed: trials.iter().filter(|row| row.passed() == Some(true)).count() as u64,
            trials: trials.len() as u64,
            severity: None,
            category: None,
        }
    }
}
