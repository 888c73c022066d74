//! What an audit found.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::sitting::{Found, Sitting, is_held_out};
use crate::{Check, Direction, Probed, Try};

#[derive(Debug, Serialize)]
pub struct Audit {
    pub source: String,
    pub audited_tasks: u64,
    pub quarantined_tasks: u64,
    /// Of one agent, or one cell, for each system.
    pub trials: u64,
    /// Most suspect first.
    pub tasks: Vec<Suspect>,
    /// Faults of a whole run, for which no task is to blame.
    pub exam: Vec<Finding>,
    pub scores: Vec<Score>,
    pub checks: Vec<Coverage>,
    pub notices: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Suspect {
    pub task: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub pushes: Direction,
    pub basis: Basis,
    /// That the task is flawed, where the model of abilities says so.
    pub chance: Option<f64>,
    /// The log of its odds, which tells apart chances that round to 1.
    #[serde(skip)]
    pub(crate) odds: f64,
    /// The model that labelled it.
    pub model: Option<String>,
    pub evidence: String,
    /// Commands that show them.
    pub transcripts: Vec<String>,
    pub fix: String,
    /// The command that leaves the task out of scores.
    pub quarantine: Option<String>,
    pub shift: Shift,
    /// The tasks that a fault of a whole run touches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<String>,
}

/// What a finding rests on, from the weakest to the firmest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    ModelLabelled,
    /// A rule matched a task, a grader or a transcript.
    Observed,
    Statistical,
    /// The graders were given known work, and got it wrong.
    Demonstrated,
}

/// The furthest that a score could move once a fault is put right.
#[derive(Debug, Default, Serialize)]
pub struct Shift {
    /// `None` if no score moves, or there is none yet.
    pub system: Option<String>,
    pub by: f64,
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub system: String,
    pub score: f64,
    /// `None` if every task is suspect.
    pub without_suspects: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub check: Check,
    /// `None` if the source cannot support it.
    pub findings: Option<u64>,
    /// What it would take.
    pub needs: Option<&'static str>,
}

impl Audit {
    pub(crate) fn new(sitting: &Sitting<'_>, found: Vec<Found>) -> Self {
        let exam = &sitting.exam;
        let cover = |&check: &Check| {
            let findings = found.iter().filter(|(_, it)| it.check == check).count() as u64;
            let needs = needs(sitting, check).filter(|_| findings == 0);
            Coverage { check, findings: needs.is_none().then_some(findings), needs }
        };
        let checks = Check::ALL.iter().map(cover).collect();

        let (mut by_task, mut of_exam) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (task, finding) in found {
            task.map_or(&mut of_exam, |task| by_task.entry(task).or_default()).push(finding);
        }
        let without = sitting.scores_on(|task| !by_task.contains_key(&task));
        let others = sitting.tasks().filter(|task| !by_task.contains_key(task));
        let unanimous = crate::answers::unanimous(sitting, others);
        let score = |(series, score): (usize, &Option<(f64, usize)>)| {
            Some(Score {
                system: sitting.system(series).to_owned(),
                score: score.as_ref()?.0,
                without_suspects: without[series].map(|(score, _)| score),
            })
        };
        let suspect = |(task, mut findings): (usize, Vec<Finding>)| {
            findings.sort_by(Finding::firmest_first);
            Suspect { task: exam.tasks[task].id.clone(), findings }
        };
        let mut tasks: Vec<_> = by_task.into_iter().map(suspect).collect();
        tasks.sort_by(|a, b| a.findings[0].firmest_first(&b.findings[0]));
        let quarantined = exam.tasks.iter().filter(|task| task.quarantine.is_some());
        Self {
            source: exam.source.clone(),
            audited_tasks: sitting.tasks().count() as u64,
            quarantined_tasks: quarantined.count() as u64,
            trials: sitting.tasks().map(|task| sitting.tries(task).len() as u64).sum(),
            tasks,
            exam: of_exam,
            scores: sitting.scores.iter().enumerate().filter_map(score).collect(),
            checks,
            notices: exam.notices.iter().cloned().chain(unanimous).collect(),
        }
    }
}

impl Finding {
    fn firmest_first(&self, other: &Self) -> std::cmp::Ordering {
        // A task that is more likely sound comes after all that a rule or a judge picked out.
        let rank = |it: &Self| (it.odds >= 0.0, it.basis);
        (rank(other).cmp(&rank(self)))
            .then(other.odds.total_cmp(&self.odds))
            .then(other.shift.by.abs().total_cmp(&self.shift.by.abs()))
    }
}

/// What the source lacks for a check to run at all.
fn needs(sitting: &Sitting<'_>, check: Check) -> Option<&'static str> {
    const FILE: &str = "the experiment's file";
    let exam = &sitting.exam;
    let any = |has: fn(&Try) -> bool| exam.tries.iter().any(has);
    let probed = |has: fn(&Probed) -> bool| exam.probes.iter().any(has);
    let (has_results, has_systems) = (!exam.tries.is_empty(), sitting.systems() > 1);
    let (is_met, what) = match check {
        Check::ReferenceFails | Check::NothingPasses if exam.probes.is_empty() => (false, FILE),
        Check::ReferenceFails => (probed(|it| !it.reference.is_empty()), "reference solutions"),
        Check::NothingPasses => {
            (probed(|it| it.nothing_passes.is_some()), "graders that are free to try")
        }
        Check::Unstated => (!exam.papers.is_empty() && !exam.lacks_files, FILE),
        Check::TargetVisible => (!exam.papers.is_empty(), FILE),
        Check::Duplicate => {
            let has_inputs = exam.has_transcripts && !exam.papers.is_empty();
            (has_inputs || exam.hashes.iter().any(Option::is_some), FILE)
        }
        Check::Flaky if probed(|it| it.reference.len() > 1 || it.regraded.len() > 1) => (true, ""),
        _ if !has_results => (false, "results"),
        Check::NobodyPasses | Check::DependentTrials => {
            let has_repeats = sitting.repeats().any(|repeats| repeats.len() > 1);
            (has_repeats || has_systems && check == Check::NobodyPasses, "repeated trials")
        }
        Check::AgreedAnswer | Check::WeakBeatStrong if !has_systems => (false, "several systems"),
        Check::AgreedAnswer => (any(|it| it.answer.is_some()), "answers"),
        Check::Flaky => (any(|it| it.graded.is_some()), "answers"),
        Check::WeakBeatStrong => (true, ""),
        Check::NearMiss => {
            let has_targets =
                !exam.logged.is_empty() && exam.tasks.iter().any(|it| it.target.is_some());
            (exam.has_transcripts || has_targets, "answers and targets")
        }
        Check::Limits => (exam.has_transcripts || any(|it| !it.is_whole()), "outcomes of `limit`"),
        Check::TimeCluster => (any(|it| it.at.is_some()), "a run of abn's own"),
        Check::WorkerCluster => (any(|it| it.worker.is_some()), "a run on workers"),
        Check::Tampering | Check::FalseClaim | Check::HiddenChecksFail => {
            (exam.inspected > 0, "transcripts of work")
        }
        Check::HeldOutDrop => (exam.tasks.iter().any(is_held_out), "held-out variants"),
        Check::Ambiguous | Check::RewardHacking => {
            (exam.read > 0, "a model's verdicts, from --read")
        }
    };
    (!is_met).then_some(what)
}
