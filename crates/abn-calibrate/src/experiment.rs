//! An experiment's verdicts, and what people are shown of its attempts.

use std::collections::{BTreeSet, HashMap, HashSet};

use abn_core::{
    Check, Ending, Event, Grade, Grader, Key, Label, Message, Sight, Subject, Task, TaskRow,
};
use abn_grade::{Conduct, Known, Templates, label};
use abn_run::{Bought, Plan};
use abn_store::{Edition, Store};
use anyhow::{Result, anyhow, bail};

use crate::question::{graders, heir, is_named, sole_judge};
use crate::sheet::{self, Shown};
use crate::{Judged, Question, Sample, Verdicts};

/// An experiment as it was run.
pub struct Graded<'a> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub edition: Edition,
}

impl<'a> Graded<'a> {
    /// The judge graders that can move the score of one of `tasks`. An id that is not the plan's
    /// could stand for any of its tasks.
    pub fn judges_of(&self, tasks: &[Task]) -> impl Iterator<Item = &'a Grader> + use<'a> {
        let Plan { experiment, roster, .. } = self.plan;
        let own: HashMap<_, _> = roster.tasks.iter().map(|task| (&task.id, task.file)).collect();
        let files: Option<BTreeSet<_>> = tasks.iter().map(|it| own.get(&it.id).copied()).collect();
        let files = files.unwrap_or_else(|| (0..experiment.tasks.len()).collect());
        let graders = files.into_iter().flat_map(|at| experiment.graders_of(&experiment.tasks[at]));
        graders.filter(|it| matches!(it.check, Check::Judge { .. }) && abn_grade::counts(it))
    }

    /// The grader of the last sample, by its present name.
    pub fn last_grader(&self, samples: &[Sample]) -> Option<String> {
        Some(heir(&self.plan.experiment, samples.last()?.question.grader.as_ref()?, samples))
    }

    /// Those of one grader or, with none, of all together, on the attempts that `counts` keeps.
    pub fn verdicts(
        &self,
        grader: Option<&str>,
        labels: &[Label],
        samples: &[Sample],
        counts: impl Fn(&Bought) -> bool,
    ) -> Result<Verdicts> {
        let experiment = &self.plan.experiment;
        let names: BTreeSet<_> = graders(experiment).map(label).collect();
        if let Some(name) = grader.filter(|name| !names.contains(*name)) {
            let names = Vec::from_iter(names).join(", ");
            bail!("there is no grader `{name}`\nhelp: choose `all` or one of: {names}");
        }
        if let Some(name) = grader
            && let heir = heir(experiment, name, samples)
            && heir != name
        {
            bail!(
                "the labels on `{name}` are of the grader that is now `{heir}`\nhelp: give this one a new `name`, and regrade"
            );
        }
        Ok(self.verdicts_of_cells(Question::new(experiment, grader, samples), labels, counts)?.0)
    }

    /// The same, with each cell whose trials are just one group's attempts, and that group.
    pub(crate) fn verdicts_of_cells(
        &self,
        mut question: Question,
        labels: &[Label],
        counts: impl Fn(&Bought) -> bool,
    ) -> Result<(Verdicts, Vec<(usize, usize)>)> {
        let experiment = &self.plan.experiment;
        let grader = question.grader.clone();
        for file in &experiment.tasks {
            let own = experiment.graders_of(file).iter().filter(|it| Some(label(it)) == grader);
            if let (2.., Some(name)) = (own.count(), &grader) {
                bail!("several graders are called `{name}`\nhelp: give each a `name`, and regrade");
            }
        }
        let labelled = labels.iter().filter_map(|it| Some((&*it.task, it.attempt.as_ref()?)));
        let labelled: HashSet<_> =
            labelled.map(|(task, it)| (task, &*it.system, it.sample)).collect();

        let (mut pools, mut attempts) = (Vec::<(Key, String, String)>::new(), Vec::new());
        let mut cells = Vec::new();
        abn_run::attempts(self.plan, self.store, self.edition, |it| {
            let marks = it.marks.as_ref().filter(|marks| marks.error.is_none());
            let is_asked = grader.is_none() || self.graders(it, &grader).next().is_some();
            let Some(marks) = marks.filter(|_| is_asked && counts(it)) else { return Ok(()) };
            if it.attempt.ending == Ending::Error {
                return Ok(());
            }
            if pools.last().is_none_or(|(pool, ..)| *pool != it.pool) {
                cells.extend(it.whole_cells().map(|cell| (cell, pools.len())));
                pools.push((it.pool, it.system.to_owned(), conditions(it)));
            }
            let sample = it.slot.sample;
            let has_label = labelled.contains(&(&*it.task.id, it.system, sample));
            let transcript = has_label.then(|| it.read(self.store)).transpose()?;
            let (score, passed, reason) = verdict(marks.whole.as_ref(), &grader);
            let orders = marks.whole.iter().flat_map(|grade| &grade.orders);
            let orders = orders.filter(|(name, _)| grader.as_ref().is_none_or(|it| it == name));
            attempts.push(Judged {
                group: pools.len() - 1,
                task: it.task.id.clone(),
                attempt: Subject {
                    system: it.system.to_owned(),
                    sample,
                    transcript: transcript.map(|it| it.key()),
                },
                identity: identity(it),
                score: Some(score),
                passed,
                is_void: marks.whole.is_none(),
                orders: orders.map(|(_, scores)| *scores).collect(),
                reason: if has_label { reason.join("\n") } else { String::new() },
            });
            anyhow::Ok(())
        })?;

        if sole_judge(experiment, &grader).is_none() {
            let passes = attempts.iter().filter(|it| it.passed).filter_map(|it| it.score);
            question.scale.pass = passes.filter(|score| *score > 0.0).fold(1.0, f64::min);
        }
        let name = |(_, system, conditions): &(Key, String, String)| match pools
            .iter()
            .filter(|(_, other, _)| other == system)
            .count()
        {
            1 => system.clone(),
            _ => format!("{system} ({conditions})"),
        };
        let groups = pools.iter().map(name).collect();
        Ok((Verdicts { question, groups, attempts }, cells))
    }

    /// What the sheet shows of each of the sample's rows, which it completes. `rows` are the tasks
    /// as their files have them, if those are at hand.
    pub fn show(&self, sample: &mut Sample, rows: &[TaskRow]) -> Result<Vec<Shown>> {
        let rows: HashMap<_, _> = rows.iter().map(|row| (&row.task.id, row)).collect();
        let drawn = sample.rows.iter().enumerate();
        let places: HashMap<_, _> = drawn.map(|(place, row)| (row.identity, place)).collect();
        let mut all = vec![Shown::new(); places.len()];
        abn_run::attempts(self.plan, self.store, self.edition, |it| {
            let Some(&place) = places.get(&identity(it)) else { return Ok(()) };
            let transcript = it.read(self.store)?;
            let row = TaskRow {
                task: it.task.clone(),
                input: self.store.content(it.slot.task)?,
                setting: None,
                hidden: rows.get(&it.task.id).and_then(|row| row.hidden.clone()),
                path: std::path::Path::new("").into(),
                line: 0,
            };
            let Question { grader, scale, .. } = &sample.question;
            let (criteria, shown) = self.material(it, &row, &transcript.events, grader)?;
            let drawn = &mut sample.rows[place];
            drawn.attempt.transcript = Some(transcript.key());
            drawn.question = sheet::question(&criteria, *scale);
            all[place] = shown;
            anyhow::Ok(())
        })?;
        Ok(all)
    }

    /// The judges' rubrics, and all that a grader could see of the attempt.
    fn material(
        &self,
        it: &Bought,
        row: &TaskRow,
        events: &[Event],
        grader: &Option<String>,
    ) -> Result<(Vec<String>, Shown)> {
        let events = Event::since_restart(events);
        let (mut criteria, mut references, mut files) = (Vec::new(), Vec::new(), Vec::new());
        let mut sees_work = events.iter().any(|it| matches!(it, Event::Tool(_) | Event::User(_)));
        for grader in self.graders(it, grader) {
            let paths = match &grader.check {
                Check::Judge { rubric, against, paths, sees, .. } => {
                    let lead = if grader.not { "It fails if this holds: " } else { "" };
                    criteria.push(format!("{lead}{}", fill(rubric, row)?));
                    references.extend(against.as_ref().map(|it| fill(it, row)).transpose()?);
                    sees_work |= sees.contains(&Sight::Transcript);
                    &paths[..]
                }
                Check::File { path, .. } => std::slice::from_ref(path),
                _ => &[],
            };
            if let Some(state) = it.attempt.final_state().filter(|_| !paths.is_empty()) {
                let state = self.store.state(state)?;
                files.extend(paths.iter().map(|path| match state.read(path) {
                    Some(bytes) => format!("{path}:\n{}", String::from_utf8_lossy(bytes)),
                    None => format!("{path} is missing"),
                }));
            }
        }
        let turn = |it: &Message| match row.input.len() {
            1 => it.text.clone(),
            _ => format!("{:?}: {}", it.role, it.text),
        };
        let target = row.task.target.as_ref();
        let target = target.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let work = Conduct { events, is_outside: it.harness.is_outside() }.transcript();
        let work = work.iter().filter(|_| sees_work).map(ToString::to_string);
        let shown = [
            ("input", Vec::from_iter(row.input.iter().map(turn)).join("\n\n")),
            ("target", target.filter(|it| !references.contains(it)).unwrap_or_default()),
            ("reference", references.join("\n\n")),
            ("work", Vec::from_iter(work).join("\n")),
            ("files", files.join("\n\n")),
            ("reply", abn_grade::visible(Event::answer(events)).trim().to_owned()),
        ];
        Ok((criteria, shown.map(|(name, text)| (name.to_owned(), text)).into()))
    }

    fn graders(&self, it: &Bought, name: &Option<String>) -> impl Iterator<Item = &Grader> {
        let experiment = &self.plan.experiment;
        let own = experiment.graders_of(&experiment.tasks[it.task.file]);
        own.iter().filter(move |grader| is_named(grader, name))
    }
}

/// The score, whether it passed, and why.
fn verdict<'a>(grade: Option<&'a Grade>, grader: &Option<String>) -> (f64, bool, Vec<&'a str>) {
    let Some(grade) = grade else { return (0.0, false, Vec::new()) };
    match grade.findings.iter().find(|it| Some(&it.grader) == grader.as_ref()) {
        Some(own) => (own.score, own.passed, vec![&own.reason]),
        None => {
            let reasons = grade.findings.iter().map(|it| it.reason.as_str());
            (grade.score, grade.passed, reasons.filter(|it| !it.is_empty()).collect())
        }
    }
}

fn identity(it: &Bought) -> Key {
    Key::of(&(it.pool, it.slot.task, &it.task.id, it.slot.sample, &it.attempt))
}

/// What sets a pool apart from its system's others.
fn conditions(it: &Bought) -> String {
    let parts = [
        (it.role != "agent").then(|| it.role.to_owned()),
        it.effort.map(|effort| format!("effort {effort}")),
        it.limits.budget.map(|budget| budget.to_string()),
        it.limits.time.map(|time| time.to_string()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn fill(template: &str, row: &TaskRow) -> Result<String> {
    let mut templates = Templates::default();
    templates.add_text("rubric", template)?;
    let known = Known { row, is_blind: false, reply: None, answer: None };
    templates.text(template, &known).map_err(|cause| {
        anyhow!(
            "the rubric cannot be filled in for task `{}`: {cause}\n\
             help: name the experiment by its file, which has the tasks' fields",
            row.task.id
        )
    })
}
