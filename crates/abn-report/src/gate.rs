//! A gate's verdict, worded once and laid out for a terminal, a pull request and a CI server.

mod layouts;

use abn_analysis::{Blocker, Checked, Estimate, Gate, Rule, Ruling};
use abn_core::Severity;

use crate::figures::{
    amount, between, corrected, count, counted, difference, number, score, uncorrected,
};

/// How many tasks a list names.
const SHOWN: usize = 8;

/// Sets off text that came from a user, in the way of one layout.
type Quote = fn(&str) -> String;

pub struct GateView<'a> {
    pub gate: &'a Gate,
    pub baseline: Option<&'a str>,
    pub candidate: &'a str,
    pub notices: &'a [String],
}

impl GateView<'_> {
    fn subject(&self, quote: Quote) -> String {
        let against = self.baseline.map(|name| format!(" against {}", quote(name)));
        let perturbed = (self.gate.perturbed_tasks > 0).then(|| {
            format!(", and {}", counted(self.gate.perturbed_tasks as u64, "perturbed task"))
        });
        format!(
            "{}{}, on {} with {}{}.",
            quote(self.candidate),
            against.unwrap_or_default(),
            counted(self.gate.tasks as u64, "task"),
            counted(self.gate.trials as u64, "trial"),
            perturbed.unwrap_or_default(),
        )
    }

    /// A finished run is worth no line of its own.
    fn checks(&self) -> impl Iterator<Item = &Checked> {
        self.gate.checks.iter().filter(|check| {
            check.rule != Rule::Complete
                || check.found.verdict != Ruling::Pass
                || self.gate.checks.len() == 1
        })
    }

    fn notes(&self, quote: Quote) -> Vec<String> {
        let Gate { errors, missing_tasks, quarantined_tasks, .. } = self.gate;
        let mut notes = Vec::new();
        if *errors > 0 {
            let errors = counted(*errors, "trial");
            notes.push(format!(
                "{errors} ended in an error. A pass must hold with those at their worst."
            ));
        }
        if !missing_tasks.is_empty() {
            let tasks = first_few(missing_tasks, |task| quote(task)).join(", ");
            notes.push(format!("Missing or changed on one side, and counted as errors: {tasks}."));
        }
        if !quarantined_tasks.is_empty() {
            // All of them, as whoever approves a release must see what it was excused.
            let tasks = Vec::from_iter(quarantined_tasks.iter().map(|task| quote(task)));
            notes
                .push(format!("In quarantine, and left out of every check: {}.", tasks.join(", ")));
        }
        notes.extend(self.notices.iter().map(|notice| quote(notice)));
        notes
    }
}

fn word(ruling: Ruling) -> &'static str {
    match ruling {
        Ruling::Pass => "Pass",
        Ruling::Undecided => "Undecided",
        Ruling::Fail => "Fail",
    }
}

pub(crate) fn severity_name(severity: Severity) -> String {
    format!("{severity:?}").to_lowercase()
}

/// It holds no text from a user, and no figure that changes between runs.
fn demand(rule: &Rule) -> String {
    match rule {
        Rule::Complete => "The run is complete".into(),
        Rule::Margin { margin } => format!("Quality within {margin} of the baseline"),
        Rule::MinGain { gain } if *gain == 0.0 => "Quality above the baseline".into(),
        Rule::MinGain { gain } => format!("Quality {gain} above the baseline"),
        Rule::MaxCostRatio { ratio, unit } => {
            format!("Cost per success within {ratio}x of the baseline, in {unit}")
        }
        Rule::Frontier { gain, unit, .. } => {
            format!("A gain of {gain} for each doubling of the {unit}")
        }
        Rule::NoNewFailures { severity } => {
            format!("No new failure of {} severity or worse", severity_name(*severity))
        }
        Rule::NoNewPerturbedFailures { severity } => format!(
            "No new failure of {} severity or worse under perturbation",
            severity_name(*severity)
        ),
        Rule::AllAttributed => "Every failure attributed".into(),
        Rule::MinPassRate { floor } => format!("Pass rate above {floor}"),
        Rule::MinPassAll { k, floor } => format!("pass^{k} above {floor}"),
        Rule::MinTaskRate { floor: Some(floor), floors } if floors.is_empty() => {
            format!("Each task's pass rate above {floor}")
        }
        Rule::MinTaskRate { .. } => "Each task's pass rate above its floor".into(),
        Rule::MaxP99 { seconds } => {
            format!("p99 time within {}", amount(abn_analysis::Unit::Seconds, *seconds))
        }
    }
}

/// It holds no text from a user.
fn finding(Checked { rule, found }: &Checked) -> String {
    let times = |found: Estimate| {
        let write = |ratio| number(ratio) + "x";
        format!("{} ({})", write(found.mean), between(found.low, found.high, write))
    };
    if let Some(missing) = &found.missing {
        return missing.clone();
    }
    let tasks = |ruling| {
        counted(found.tasks.iter().filter(|task| task.verdict == ruling).count() as u64, "task")
    };
    let figure = match (rule, found.figure) {
        (Rule::Complete, _) => "every planned trial is there".into(),
        (
            Rule::NoNewFailures { .. }
            | Rule::NoNewPerturbedFailures { .. }
            | Rule::AllAttributed
            | Rule::MinTaskRate { .. },
            _,
        ) => match found.verdict {
            Ruling::Pass => "it holds on every task".into(),
            _ if found.tasks.is_empty() => "by the graders, it holds on every task".into(),
            Ruling::Undecided => format!("not yet shown on {}", tasks(Ruling::Undecided)),
            Ruling::Fail => format!("it fails on {}", tasks(Ruling::Fail)),
        },
        (_, None) => "too few trials have a score".into(),
        (Rule::MaxCostRatio { .. }, Some(ratio)) => times(ratio),
        (Rule::MinPassRate { .. } | Rule::MinPassAll { .. }, Some(rate)) => score(rate),
        (Rule::MaxP99 { .. }, Some(share)) => {
            format!("the share of trials within it is {}", score(share))
        }
        (_, Some(gain)) => difference(gain),
    };
    let cost = found.cost_ratio.map(|ratio| format!(" for {} the cost", times(ratio)));
    let write = if matches!(rule, Rule::MinPassRate { .. }) { score } else { difference };
    let labels_help = matches!(
        rule,
        Rule::Margin { .. }
            | Rule::MinGain { .. }
            | Rule::Frontier { .. }
            | Rule::MinPassRate { .. }
    );
    let labels = found.correction.map(|it| corrected(it, write));
    let labels = labels.or(found.uncorrected_bias.map(|it| uncorrected(it, labels_help)));
    let labels = labels.map(|say| format!("; people's labels {say}"));
    let advice = match (found.verdict, rule) {
        (Ruling::Fail, Rule::AllAttributed) => "; `abn attribute` says why",
        (Ruling::Pass | Ruling::Fail, _) => "",
        _ if found.uncorrected_bias.is_some() => "; then save any baseline again",
        _ if found.is_corrected() => "; it needs more labels, or a better judge",
        (_, Rule::MinPassRate { .. } | Rule::MinPassAll { .. }) => "; it needs more repeats",
        (_, Rule::MinTaskRate { .. } | Rule::MaxP99 { .. }) => "; it needs more repeats",
        _ => "; it needs more tasks",
    };
    format!("{figure}{}{}{advice}", cost.unwrap_or_default(), labels.unwrap_or_default())
}

/// The tasks that decided a check.
fn blockers(check: &Checked, quote: Quote) -> Vec<String> {
    let tasks = &check.found.tasks;
    let decisive = &tasks[..tasks.partition_point(|task| task.verdict == check.found.verdict)];
    first_few(decisive, |task: &Blocker| {
        let severity = task.severity.map(|it| format!(", {} severity", severity_name(it)));
        let category = task.category.as_ref().map(|it| format!(", {}", quote(it)));
        format!(
            "{}: {} of {} passed{}{}",
            quote(&task.task),
            count(task.passed),
            count(task.trials),
            severity.unwrap_or_default(),
            category.unwrap_or_default()
        )
    })
}

fn first_few<T>(items: &[T], write: impl Fn(&T) -> String) -> Vec<String> {
    let mut shown: Vec<_> = items.iter().take(SHOWN).map(write).collect();
    let more = items.len() - shown.len();
    shown.extend((more > 0).then(|| format!("and {} more", count(more as u64))));
    shown
}
