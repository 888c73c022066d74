//! Gathers what an audit needs of an experiment: its tasks, attempts and transcripts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use abn_audit::{Audit, Exam, Paper, Probed, Remark, Series, Try, Work};
use abn_core::{
    Answer, Check, Ending, Event, Files, Grade, Grader, Manifest, Outcome, TaskRow, Transcript,
};
use abn_logs::Labels;
use abn_run::{Bought, Plan, Scope};
use abn_sources::Source;
use abn_store::{Edition, Slot, Store};
use anyhow::{Result, bail};

use super::{Depth, store_flag};
use crate::Global;
use crate::prepared::Prepared;
use crate::run::Buying;

/// Enough of a task's replies to see that they are all the same.
const REPLIES_COMPARED: u64 = 4;

/// The tasks and graders are as the file has them now, and the attempts those that still fit.
pub(super) fn of_file(
    name: &str,
    depth: &Depth,
    global: &Global,
) -> Result<(Audit, Option<String>)> {
    let prepared = Prepared::read(Path::new(name), global)?;
    let (plan, inputs) = (&prepared.plan, &prepared.inputs);
    let (experiment, rows) = (&plan.experiment, inputs.rows());
    let store = prepared.store_or_empty()?;
    let edition = store.edition(&experiment.name)?;
    if let Some(judge) = &depth.read {
        if !experiment.judges.contains_key(judge) {
            bail!(
                "there is no judge `{judge}`\nhelp: add its model under `judges:` in {name}; a judge \
                 grader that lists no `judges` of its own would ask it too"
            );
        } else if edition.is_none() || Source::find(name, global)?.is_outdated() {
            bail!(
                "{name} has not been run as it is now\nhelp: `abn run` or `abn regrade` it first"
            );
        }
    }

    let scripts = inputs.grader_files(plan);
    let mut exam = blank(name, plan, &store, global)?;
    exam.papers = rows.iter().map(|row| paper(plan, row, &scripts)).collect();
    exam.harnesses.1 = inputs.kit_files().collect();
    let mut gathered = Gathered { exam, reads: depth.read.is_some(), ..Gathered::default() };
    edition.map(|edition| gathered.add_attempts(plan, &store, edition)).transpose()?;
    let Gathered { mut exam, stored, to_read, .. } = gathered;
    if depth.repeats == 0 && depth.read.is_none() {
        return Ok((abn_audit::audit(exam), None));
    }

    let mut to_read: Vec<_> = to_read.into_values().collect();
    // If the cap is reached, what was read is a random part.
    to_read.sort_by_key(|(of, _)| (plan.roster.inputs[of.task], of.passed()));
    let question = |(of, transcript): &(Try, Transcript)| {
        let work = work(plan, transcript, &[], None, &[]).expect("it was graded");
        abn_audit::question(&exam.tasks[of.task], &work)
    };
    let (checks, questions): (Vec<_>, Vec<_>) = to_read.iter().map(question).unzip();
    let mut rehearsal = inputs.rehearsal(plan);
    (rehearsal.repeats, rehearsal.stored) = (depth.repeats, stored);
    rehearsal.judge = depth.read.as_deref().map(|judge| (judge, &questions[..]));
    if depth.repeats > 0 {
        rehearsal.is_wanted = exam.tasks.iter().map(abn_audit::covers).collect();
    }
    let options = Buying::of(name.into()).options(Scope::Nothing);
    let ((tried, opinions), halted) = prepared
        .drive(options, async |store, options, halt, bar| {
            rehearsal.run(store, options, halt, bar).await
        })?;

    let mut untried =
        tried.iter().zip(rows).filter_map(|(it, row)| Some((it.untried.as_ref()?, row)));
    if let Some((cause, row)) = untried.next() {
        let (tasks, id) = (abn_report::counted(1 + untried.count() as u64, "task"), &row.task.id);
        exam.notices.push(format!("The graders of {tasks} were not tried. On `{id}`, {cause}."));
    }
    for it in tried {
        let (reference, nothing_passes, regraded) = (it.reference, it.nothing_passes, it.regraded);
        exam.probes.push(Probed { reference, nothing_passes, regraded });
    }
    let mut failure = None;
    for (((of, _), check), opinion) in to_read.into_iter().zip(checks).zip(opinions) {
        let opinion = opinion.and_then(|it| it.map_err(|cause| failure = Some(cause)).ok());
        exam.read += u64::from(opinion.as_ref().is_some_and(|it| it.score.is_some()));
        if let Some(opinion) = opinion.filter(|it| it.score == Some(0.0)) {
            let model = depth.read.as_ref().map(|judge| experiment.judges[judge].name.clone());
            exam.remarks.push(Remark { check, of, evidence: opinion.reasoning, model });
        }
    }
    if let Some(judge) = &depth.read {
        let (read, all) = (exam.read, questions.len());
        exam.notices.push(format!("`{judge}` gave a verdict on {read} of {all} transcripts."));
    }
    let failure = failure.map(|cause| format!("a transcript was not read: {cause}"));
    exam.notices.extend(failure.iter().map(|it| format!("This is incomplete, as {it}")));
    Ok((abn_audit::audit(exam), halted.map(|reason| reason.to_string()).or(failure)))
}

/// The store has each task's input, but not its solution or the files of its graders.
pub fn of_run(name: &str, source: &Source, global: &Global) -> Result<Audit> {
    let Source { plan, store, edition, .. } = source;
    let mut harnesses = plan.experiment.systems.values().map(|system| &system.harness);
    let is_all_input = harnesses.all(|harness| !harness.needs_sandbox() && harness.user.is_none());
    let (mut rows, path) = (Vec::new(), std::sync::Arc::<Path>::from(Path::new(name)));
    for (task, input) in plan.roster.tasks.iter().zip(&plan.roster.inputs).filter(|_| is_all_input)
    {
        let (task, input, path) = (task.clone(), store.content(*input)?, path.clone());
        rows.push(TaskRow { task, input, setting: None, hidden: None, path, line: 0 });
    }
    let (mut exam, scripts) = (blank(name, plan, store, global)?, HashMap::new());
    exam.papers = rows.iter().map(|row| paper(plan, row, &scripts)).collect();
    exam.lacks_files = true;
    exam.notices = source.notices();
    let mut gathered = Gathered { exam, ..Gathered::default() };
    gathered.add_attempts(plan, store, *edition)?;
    Ok(abn_audit::audit(gathered.exam))
}

fn blank<'a>(name: &str, plan: &Plan, store: &Store, global: &Global) -> Result<Exam<'a>> {
    let (mut tasks, experiment) = (plan.roster.tasks.clone(), &plan.experiment);
    let labels = Labels::new(store.labels(&experiment.name)?);
    tasks.iter_mut().for_each(|task| labels.apply(task));
    let harnesses: Vec<_> = experiment.systems.values().map(|system| &system.harness).collect();
    Ok(Exam {
        source: name.to_owned(),
        flags: Vec::from_iter(store_flag(global)),
        has_transcripts: true,
        tasks,
        harnesses: (serde_json::to_string(&harnesses)?.replace("\\n", "\n"), Vec::new()),
        ..Exam::default()
    })
}

fn paper<'a>(plan: &'a Plan, row: &'a TaskRow, scripts: &'a HashMap<PathBuf, Files>) -> Paper<'a> {
    let graders = plan.graders_of(row);
    let paths = graders.iter().flat_map(|grader| match &grader.check {
        Check::Command { files, .. } => &files[..],
        _ => &[],
    });
    Paper { row, graders, scripts: paths.filter_map(|path| scripts.get(path)).collect() }
}

#[derive(Default)]
struct Gathered<'a> {
    exam: Exam<'a>,
    /// By task, an attempt to grade again, and whether it passed.
    stored: HashMap<usize, (Slot, bool)>,
    /// Whether to keep a pass and a failure of each task for a model to read.
    reads: bool,
    to_read: HashMap<(usize, bool), (Try, Transcript)>,
}

impl Gathered<'_> {
    fn add_attempts(&mut self, plan: &Plan, store: &Store, edition: Edition) -> Result<()> {
        let (mut pool, mut ungraded) = (None, 0);
        abn_run::attempts(plan, store, edition, |bought| {
            match &bought.marks {
                _ if bought.role == "synthesis" || bought.attempt.ending == Ending::Error => {}
                None => ungraded += 1,
                Some(marks) if marks.error.is_some() => {}
                Some(marks) => {
                    if pool.replace(bought.pool) != Some(bought.pool) {
                        // A worker had its lead's help.
                        let agents = 1 + u64::from(bought.role == "worker");
                        self.exam.series.push(Series { system: bought.system.into(), agents });
                    }
                    self.add(plan, store, bought, marks.whole.as_ref())?;
                }
            }
            Ok::<_, anyhow::Error>(())
        })?;
        if ungraded > 0 {
            let attempts = abn_report::counted(ungraded, "attempt");
            self.exam
                .notices
                .push(format!("This leaves out {attempts} that `abn regrade` has yet to grade."));
        }
        Ok(())
    }

    fn add(
        &mut self,
        plan: &Plan,
        store: &Store,
        bought: &Bought,
        grade: Option<&Grade>,
    ) -> Result<()> {
        let (attempt, task, experiment) = (&bought.attempt, bought.place, &plan.experiment);
        let paper = self.exam.papers.get(task);
        let of_file = || experiment.graders_of(&experiment.tasks[bought.task.file]);
        let graders = paper.map_or_else(of_file, |paper| paper.graders);
        let mut tried = tried(bought, self.exam.series.len() - 1, grade, graders);
        let is_whole = attempt.ending == Ending::Finished && grade.is_some();
        if is_whole {
            self.stored.entry(task).or_insert((bought.slot, tried.passed()));
        }

        let has_work = attempt.first_state.is_some()
            || attempt.tool_uses().next().is_some()
            || grade.is_some_and(|grade| grade.rating.is_some() || grade.findings.len() > 1);
        let is_compared = is_whole && tried.sample < REPLIES_COMPARED;
        let is_read = self.reads
            && is_whole
            && abn_audit::covers(&self.exam.tasks[task])
            && !self.to_read.contains_key(&(task, tried.passed()));
        if has_work || is_read {
            let transcript = bought.read(store)?;
            let states = attempt.first_state.zip(attempt.last_state).filter(|_| has_work);
            let states = states
                .map(|(first, last)| anyhow::Ok((store.content(first)?, store.content(last)?)));
            let hidden = paper.into_iter().flat_map(Paper::hidden_paths).collect::<Vec<_>>();
            let states = states.transpose()?;
            if let Some(work) = work(plan, &transcript, graders, states.as_ref(), &hidden) {
                self.exam.inspected += u64::from(has_work);
                let remark =
                    |(check, evidence)| Remark { check, of: tried.clone(), evidence, model: None };
                self.exam.remarks.extend(work.inspect(bought.task).map(remark));
            }
            if is_read {
                self.to_read.insert((task, tried.passed()), (tried.clone(), transcript));
            }
        }
        if is_compared {
            tried.reply = Try::fingerprint(Event::answer(&store.events(bought.slot)?));
        }
        self.exam.tries.push(tried);
        Ok(())
    }
}

fn tried(bought: &Bought, series: usize, grade: Option<&Grade>, graders: &[Grader]) -> Try {
    let attempt = &bought.attempt;
    let answer = grade.and_then(|it| it.answer.as_ref()).filter(|it| it.ballot != Answer::BLANK);
    // Only graders of the answer give no reason.
    let is_turned_down = grade.is_some_and(|Grade { passed, findings, .. }| {
        !passed
            && (findings.is_empty() || findings.iter().any(|it| !it.passed && it.reason.is_empty()))
    });
    let text = answer.map(|answer| &*answer.text).filter(|text| !text.is_empty());
    // A ballot covers the answer and the working folder, and these graders see more.
    let sees_more = |grader: &Grader| match &grader.check {
        Check::Command { in_place, .. } => *in_place,
        check => matches!(
            check,
            Check::ToolCalls { .. } | Check::Transcript { .. } | Check::Judge { .. }
        ),
    };
    let steps = attempt.steps.iter().filter_map(|step| step.seconds);
    let tools = attempt.tool_uses().map(|tool| tool.seconds);
    let seconds = attempt.seconds.unwrap_or_else(|| steps.chain(tools).sum());
    Try {
        task: bought.place,
        series,
        sample: bought.slot.sample,
        outcome: match attempt.ending {
            _ if grade.is_some_and(|grade| grade.passed) => Outcome::Passed,
            Ending::Finished | Ending::Crashed => Outcome::Failed,
            Ending::Refused => Outcome::Refused,
            _ => Outcome::Limit,
        },
        score: grade.map_or(0.0, |grade| grade.score),
        answer: text.and(answer).map(|answer| answer.ballot),
        text: text.filter(|_| is_turned_down).map(Into::into),
        graded: answer
            .filter(|_| !graders.is_empty() && !graders.iter().any(sees_more))
            .map(|it| it.ballot),
        reply: None,
        // Failures are often slow, so they would gather at the end of any run.
        at: bought.at.map(|ended| ended - seconds as i64),
        worker: attempt.worker.as_deref().map(Into::into),
    }
}

/// `None` if there was nothing to grade.
fn work<'a>(
    plan: &Plan,
    transcript: &'a Transcript,
    graders: &'a [Grader],
    states: Option<&'a (Manifest, Manifest)>,
    hidden: &'a [&'a str],
) -> Option<Work<'a>> {
    Some(Work {
        messages: &transcript.messages,
        events: Event::since_restart(&transcript.events),
        is_outside: plan.experiment.systems[&transcript.system].harness.is_outside(),
        grade: transcript.marks.as_ref()?.whole.as_ref()?,
        graders,
        states: states.map(|(first, last)| (first, last)),
        hidden,
    })
}
