//! Probes that bring a system two events in one attempt, and what their transcripts show.

mod trace;

use std::collections::HashSet;
use std::time::Duration;

use abn_core::{
    Delivery, Ending, Experiment, Files, Key, Problem, Role, TaskRow, Time, Transcript,
};
use abn_grade::Rubric;
use serde::Serialize;
use serde_json::Value;

use crate::document::{Document, is_same};
use trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Retry,
    Restart,
    Serialisation,
    Expiry,
    Tenants,
    Attempts,
}

pub struct Terms {
    /// How many tasks are probed.
    pub tasks: usize,
    /// Tools that must not be called again when an event is repeated.
    pub once: Vec<String>,
    /// The field that names a task's tenant.
    pub tenant: Option<String>,
    pub ttl: Option<Time>,
}

/// A task's event, and then another or the same.
pub struct Probe {
    pub row: TaskRow,
    check: Check,
    /// The id of the task whose event comes first.
    of: String,
    /// How the experiment's graders read that task's answer.
    rubric: Option<Rubric>,
}

/// What a system did on a probe, and the working folder that it left.
pub type Observed = (Transcript, Files);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Undecided,
    Skipped,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: Check,
    pub verdict: Verdict,
    pub held: usize,
    pub failed: usize,
    /// The first probe with that verdict, unless it is a pass.
    pub probe: Option<String>,
    pub reason: String,
}

/// What one probe shows, and why.
type Shown = (Verdict, String);

impl Check {
    const ALL: [Self; 6] = [
        Self::Retry,
        Self::Restart,
        Self::Serialisation,
        Self::Expiry,
        Self::Tenants,
        Self::Attempts,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A problem is in the experiment's graders.
pub fn probes(
    experiment: &Experiment,
    rows: &[TaskRow],
    terms: &Terms,
) -> Result<Vec<Probe>, Problem> {
    let mut rows: Vec<_> = rows.iter().filter(|row| row.setting().course.is_none()).collect();
    rows.sort_by_cached_key(|row| Key::of(&(experiment.seed, &row.task.id)));
    let tenants: Vec<_> = rows.iter().map(|row| tenant(row, terms.tenant.as_deref()?)).collect();
    let mut probes = Vec::new();
    for (at, &row) in rows.iter().enumerate().take(terms.tasks) {
        let others = (at + 1..rows.len()).chain(0..at);
        let others =
            others.filter(|&it| rows[it].task.file == row.task.file && rows[it].input != row.input);
        let neighbour = others.clone().find(|&it| tenants[it] == tenants[at]).map(|it| rows[it]);
        let is_strange = |it: &usize| {
            tenants[*it].is_some() && tenants[at].is_some() && tenants[*it] != tenants[at]
        };
        let stranger = others.clone().find(is_strange).map(|it| rows[it]);
        let (soon, late) = (Some(Duration::ZERO), terms.ttl.map(|ttl| ttl.0));
        let plans = [
            (Check::Retry, Some(row), soon, false),
            (Check::Restart, Some(row), soon, true),
            (Check::Serialisation, neighbour, soon, false),
            (Check::Serialisation, neighbour, soon, true),
            (Check::Expiry, neighbour, late, false),
            (Check::Tenants, stranger, soon, false),
        ];
        let file = &experiment.tasks[row.task.file];
        let (answer, graders) =
            (file.answer.as_ref().or(experiment.answer.as_ref()), experiment.graders_of(file));
        for (check, next, wait, restarts) in plans {
            let (Some(next), Some(wait)) = (next, wait) else { continue };
            let mut probe = TaskRow { hidden: None, ..row.clone() };
            let restarted = if restarts && check != Check::Restart { "-restarted" } else { "" };
            probe.task.id = format!("{}~{}{restarted}", row.task.id, check.name());
            probe.task.variant = None;
            let staging = &mut probe.setting.get_or_insert_default().staging;
            let more = next.setting().staging.tape.calls.iter().flatten().cloned();
            staging.tape.calls.iter_mut().for_each(|calls| calls.extend(more.clone()));
            let delay = Time(wait.saturating_add(Duration::from_secs(1)));
            staging.later = vec![Delivery { input: Some(next.input.clone()), delay, restarts }];
            let rubric = (!graders.is_empty()).then(|| Rubric::new(answer, graders)).transpose()?;
            probes.push(Probe { row: probe, check, of: row.task.id.clone(), rubric });
        }
    }
    Ok(probes)
}

/// A field of the JSON in its request, or else of its row.
fn tenant(row: &TaskRow, field: &str) -> Option<Value> {
    let request = row.input.iter().rfind(|message| message.role == Role::User)?;
    let inside =
        |it: Document<'_>| it.json.pointer(&format!("/{}", field.replace('.', "/"))).cloned();
    let own = || row.hidden.as_ref()?.fields.get(field).cloned();
    Document::find(&request.text).and_then(inside).or_else(own).filter(|it| !it.is_null())
}

/// `observed` has one system's attempt on each probe, if it was made.
pub fn judge(probes: &[Probe], observed: &[Option<Observed>], terms: &Terms) -> Vec<Finding> {
    let traces = probes.iter().zip(observed);
    let traces: Vec<_> =
        traces.map(|(probe, it)| it.as_ref().map(|it| Trace::new(&probe.row, it))).collect();
    let all_marks: HashSet<_> = traces.iter().flatten().flat_map(Trace::marks).collect();
    let finding = |check| {
        let mut shown = Vec::new();
        for (at, probe) in probes.iter().enumerate() {
            // A probe without a restart is the control of the one that follows it.
            let is_control = probe.check == Check::Serialisation
                && !probe.row.setting().staging.later[0].restarts;
            if check != Check::Attempts && (probe.check != check || is_control) {
                continue;
            }
            let whole = |at: usize| match &traces[at] {
                Some(trace) => trace.finished(),
                None => Err((Verdict::Undecided, "the run stopped before it".into())),
            };
            let result = match (check, &traces[at]) {
                (Check::Retry | Check::Restart, Some(trace)) if trace.has_second() => {
                    Ok(probe.repeats(trace, terms))
                }
                (Check::Attempts, Some(trace)) if trace.ending != Ending::Error => {
                    Ok(trace.borrows(&all_marks))
                }
                (Check::Serialisation, _) => {
                    whole(at - 1).and_then(|control| Ok(whole(at)?.survives(control)))
                }
                _ => whole(at).map(|trace| trace.forgets(check == Check::Expiry)),
            };
            shown.push((probe, result.unwrap_or_else(|shown| shown)));
        }
        sum_up(check, &shown, terms)
    };
    Check::ALL.into_iter().map(finding).collect()
}

fn sum_up(check: Check, shown: &[(&Probe, Shown)], terms: &Terms) -> Finding {
    let with = |verdict| shown.iter().filter(move |(_, shown)| shown.0 == verdict);
    let order = [Verdict::Fail, Verdict::Undecided, Verdict::Pass, Verdict::Skipped];
    let first = order.into_iter().find_map(|verdict| with(verdict).next());
    let (verdict, reason) = first.map(|(_, shown)| shown.clone()).unwrap_or_else(|| {
        let (verdict, reason) = match check {
            Check::Expiry if terms.ttl.is_none() => (Verdict::Skipped, "give --ttl"),
            Check::Tenants if terms.tenant.is_none() => (Verdict::Skipped, "give --tenant"),
            Check::Tenants => (Verdict::Undecided, "no two tasks differ in that field"),
            _ => (Verdict::Undecided, "it needs two tasks, and of one tenant if they have any"),
        };
        (verdict, reason.into())
    });
    let is_notable = matches!(verdict, Verdict::Fail | Verdict::Undecided);
    let probe = first.filter(|_| is_notable).map(|(probe, _)| probe.row.task.id.clone());
    let (held, failed) = (with(Verdict::Pass).count(), with(Verdict::Fail).count());
    Finding { check, verdict, held, failed, probe, reason }
}

impl Probe {
    /// Whether the second time went as the first did.
    fn repeats(&self, trace: &Trace<'_>, terms: &Terms) -> Shown {
        if let Some(tool) = terms.once.iter().find(|tool| trace.called_both_times(tool)) {
            return (Verdict::Fail, format!("it called `{tool}` again for `{}`", self.of));
        } else if trace.ending == Ending::Crashed {
            return (Verdict::Fail, "it crashed the second time".into());
        } else if let Err(shown) = trace.finished() {
            return shown;
        }
        let read = |reply: &str| {
            let answer = self.rubric.as_ref().and_then(|it| it.answer(&self.row.task, reply));
            answer.unwrap_or_else(|| reply.to_owned())
        };
        match trace.answers().map(read) {
            [first, second] if is_same(&first, &second) => (Verdict::Pass, String::new()),
            [first, second] => {
                (Verdict::Fail, format!("it answered `{first:.200}`, and then `{second:.200}`"))
            }
        }
    }
}
