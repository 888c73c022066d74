//! A row for each trial, with all its conditions.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::sync::Arc;

use abn_core::{Budget, Cell, Conditions, Merge, OtherFailures, Study, Task, Trial, Usd};
use serde_json::{Value, json};

use crate::sheet::Kind::{Count, Flag, Real, Text};
use crate::sheet::{Column, Format, Out, Sheet, header, values};
use crate::{hash, list};

const OF_TASK: &[Column<Task>] = &[
    ("task", Text, |task| json!(task.id)),
    ("group", Text, |task| json!(task.group)),
    ("tier", Text, |task| json!(task.tier)),
    ("suite", Text, |task| json!(task.suite)),
    ("tags", Text, |task| list(&task.tags)),
    ("human_minutes", Real, |task| json!(task.human_minutes)),
    ("created", Text, |task| json!(task.created)),
    ("variant_of", Text, |task| json!(task.variant.as_ref().map(|variant| &variant.of))),
    ("variant", Text, |task| json!(task.variant.as_ref().map(|variant| &variant.kind))),
    ("variant_length", Count, |task| json!(task.variant.as_ref().and_then(|it| it.length))),
    ("quarantined", Text, |task| json!(task.quarantine.as_ref().map(|held| &held.reason))),
    ("quarantined_by", Text, |task| json!(task.quarantine.as_ref().map(|it| it.by.to_string()))),
    ("quarantined_at", Text, |task| json!(task.quarantine.as_ref().map(|held| held.at))),
];

const OF_CELL: &[Column<Cell>] = &[
    ("model", Text, |cell| json!(cell.system)),
    ("agents", Count, |cell| json!(cell.agents)),
    ("topology", Text, |cell| json!(cell.topology)),
    ("merge", Text, |cell| json!(cell.merge)),
    ("upper_bound", Flag, |cell| json!(cell.merge == Merge::Any && cell.agents > 1)),
    ("regime", Text, |cell| json!(cell.regime)),
    ("budget", Count, |cell| budgets(cell.budget)[0].take()),
    ("budget_total_tokens", Count, |cell| budgets(cell.budget)[1].take()),
    ("budget_usd", Real, |cell| budgets(cell.budget)[2].take()),
    ("budget_told", Flag, |cell| json!(cell.told)),
    ("time_limit_seconds", Real, |cell| json!(cell.time.map(|time| time.0.as_secs_f64()))),
    ("effort", Text, |cell| json!(cell.effort)),
];

const OF_TRIAL: &[Column<Trial>] = &[
    ("trial", Count, |trial| json!(trial.number)),
    ("outcome", Text, |trial| json!(trial.outcome)),
    ("score", Real, |trial| json!(trial.score)),
    ("input_tokens", Count, |trial| json!(trial.cost.input_tokens)),
    ("cached_input_tokens", Count, |trial| json!(trial.cost.cached_input_tokens)),
    ("output_tokens", Count, |trial| json!(trial.cost.output_tokens)),
    ("cost_usd", Real, |trial| json!(trial.cost.usd.map(Usd::dollars))),
    ("seconds", Real, |trial| json!(trial.cost.seconds)),
    ("waited_seconds", Real, |trial| json!(trial.cost.waited_seconds)),
    ("first_token_seconds", Real, |trial| json!(trial.cost.first_token_seconds)),
    ("flops", Real, |trial| json!(trial.cost.flops)),
    ("joules", Real, |trial| json!(trial.cost.joules)),
    ("estimated", Flag, |trial| json!(trial.cost.estimated)),
    ("api_calls", Count, |trial| json!(trial.cost.turns)),
    ("tool_calls", Count, |trial| json!(trial.cost.tool_calls)),
    ("verifier_calls", Count, |trial| json!(trial.cost.verifier_calls)),
    ("retries", Count, |trial| json!(trial.cost.retries)),
    ("agents_passed", Count, |trial| json!(trial.agents_passed)),
    ("duplicated_search", Real, |trial| json!(trial.duplicated_search)),
    ("human_interventions", Count, |trial| json!(trial.human_interventions)),
    ("failure_category", Text, |trial| json!(trial.failure_category)),
    ("severity", Text, |trial| json!(trial.severity)),
    ("artifact", Text, |trial| trial.artifact.map_or(Value::Null, hash)),
    ("served_model", Text, |trial| json!(trial.served_model)),
];

const OF_SYSTEM: &[Column<Conditions>] = &[
    ("model_id", Text, |system| json!(system.model)),
    ("harness_version", Text, |system| json!(system.harness_version)),
    ("tools", Text, |system| list(&system.tools)),
    ("context_limit", Count, |system| json!(system.context_limit)),
    ("track", Text, |system| json!(system.track)),
    ("generation", Text, |system| json!(system.generation)),
    ("released", Text, |system| json!(system.released)),
    ("cutoff", Text, |system| json!(system.cutoff)),
    ("base_budget", Real, |system| {
        budgets(system.base_budget).into_iter().find(Value::is_number).unwrap_or_default()
    }),
];

/// In output tokens, all tokens and dollars, of which at most one is not null.
pub(crate) fn budgets(budget: Option<Budget>) -> [Value; 3] {
    let mut all = [const { Value::Null }; 3];
    match budget {
        Some(Budget::OutputTokens(tokens)) => all[0] = json!(tokens),
        Some(Budget::TotalTokens(tokens)) => all[1] = json!(tokens),
        Some(Budget::Usd(usd)) => all[2] = json!(usd),
        None => {}
    }
    all
}

/// A trial's cell, task, values, dimensions and other failures.
type Spooled = (usize, usize, Vec<Value>, Vec<(Arc<str>, f64)>, OtherFailures);

/// Names and columns are known only once every source has been read, so until then the trials
/// wait in a temporary file.
pub struct Trials {
    spool: io::Result<BufWriter<File>>,
    /// The first trial of each cell. These open the table, so that a reader meets the cells in
    /// their own order.
    firsts: BTreeMap<usize, Spooled>,
    dimensions: BTreeSet<Arc<str>>,
    has_other_failures: bool,
}

impl Trials {
    /// `spool` is empty, and open to read and write.
    pub fn new(spool: File) -> Self {
        Self {
            spool: Ok(BufWriter::new(spool)),
            firsts: BTreeMap::new(),
            dimensions: BTreeSet::new(),
            has_other_failures: false,
        }
    }

    /// A failure is reported by [`Self::write`].
    pub fn add(&mut self, trial: &Trial) {
        self.dimensions.extend(trial.dimensions.iter().map(|(name, _)| name.clone()));
        self.has_other_failures |= !trial.other_failures.is_empty();
        let (scores, others) = (trial.dimensions.clone(), trial.other_failures.clone());
        let row: Spooled = (trial.cell, trial.task, values(OF_TRIAL, trial), scores, others);
        if let Entry::Vacant(first) = self.firsts.entry(trial.cell) {
            first.insert(row);
        } else if let Ok(spool) = &mut self.spool {
            let written = serde_json::to_writer(&mut *spool, &row).map_err(io::Error::from);
            if let Err(error) = written.and_then(|()| spool.write_all(b"\n")) {
                self.spool = Err(error);
            }
        }
    }

    /// Returns the number of rows.
    pub fn write(self, study: &Study, format: Format, out: Out) -> io::Result<u64> {
        let mut spool = self.spool?.into_inner()?;
        spool.rewind()?;
        let dimensions = self.dimensions.iter().map(|name| (format!("dimension_{name}"), Real));
        let columns = header(OF_TASK).chain(header(OF_CELL)).chain(header(OF_TRIAL));
        let columns = columns.chain(header(OF_SYSTEM)).chain([("task_hash".into(), Text)]);
        let columns =
            columns.chain(self.has_other_failures.then(|| ("other_failures".into(), Text)));
        let mut sheet = Sheet::new(format, out, columns.chain(dimensions).collect())?;

        let unknown = Conditions::default();
        let shared = Vec::from_iter(study.cells.iter().map(|cell| {
            let system = study.systems.get(&cell.system).unwrap_or(&unknown);
            (values(OF_CELL, cell), values(OF_SYSTEM, system), &system.task_hashes)
        }));
        let rest = BufReader::new(spool).lines().map(|line| Ok(serde_json::from_str(&line?)?));
        for row in self.firsts.into_values().map(io::Result::Ok).chain(rest) {
            let (cell, task, trial, scores, others) = row?;
            let (cell, system, hashes) = &shared[cell];
            let score = |name| scores.iter().find(|(own, _)| own == name).map(|(_, score)| *score);
            let mut last = vec![hashes.get(task).copied().flatten().map_or(Value::Null, hash)];
            if self.has_other_failures {
                last.push((!others.is_empty()).then(|| json!(others).to_string()).into());
            }
            last.extend(self.dimensions.iter().map(|name| json!(score(name))));
            let task = values(OF_TASK, &study.tasks[task]);
            sheet.add([&task, cell, &trial, system, &last].into_iter().flatten())?;
        }
        sheet.finish()
    }
}
