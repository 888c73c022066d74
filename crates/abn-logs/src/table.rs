//! A results table: one row for each attempt, in any format that has records.

mod columns;
mod exported;
mod numbers;
mod order;
mod vote;

use std::hash::BuildHasher;
use std::path::Path;

use abn_core::{Budget, Cell, Conditions, Cost, Key, Outcome, Spent, Trial, Usd, Variant, mix};
use abn_formats::records::{Datum, Record, same_name};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::collect::{System, together};
use crate::find::{Format, stem};
use crate::options::date;
use crate::scores::settle;
use crate::tasks::Claim;
use crate::{Collector, Error, Label, Options, Origin, Result, fault, listed, log};
pub(crate) use columns::Column;
use columns::{Columns, Fields};
use numbers::Numbers;
use order::Held;
use vote::Pool;

/// A cause and a fix, from code that does not know the row.
type Flaw = (String, String);

fn flaw(cause: impl Into<String>, fix: impl Into<String>) -> Flaw {
    (cause.into(), fix.into())
}

const REQUIRED: [Column; 2] = [Column::Task, Column::Score];
/// Every cell has its own intervals and resamples, however few its rows.
const MOST_CELLS: usize = 10_000;
/// What a spreadsheet's last row is called.
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "mean"];
/// What other tables call the standard columns. Their units or meanings may differ, so they are
/// pointed out and not read.
const LOOKALIKES: [(Column, &[&str]); 5] = [
    (Column::Model, &["system", "model_name", "model_id"]),
    (Column::CostUsd, &["cost", "total_cost", "usd", "price"]),
    (Column::InputTokens, &["prompt_tokens", "tokens_in"]),
    (Column::OutputTokens, &["completion_tokens", "tokens_out"]),
    (Column::Seconds, &["latency", "duration"]),
];

struct Table<'a, 'b> {
    path: &'a Path,
    options: &'a Options,
    origin: &'a Origin,
    collector: &'a mut Collector<'b>,
    numbers: Numbers<'a>,
    systems: FxHashMap<String, usize>,
    /// A position in `series`, by system and cell.
    places: FxHashMap<(usize, Cell), usize>,
    series: Vec<Series>,
    /// Hashes of the cell, task and `trial` of the rows that have one.
    numbered: FxHashSet<u64>,
    /// The rows that wait to be put in order.
    held: Vec<Held>,
    spent: Option<Spent>,
}

/// The rows of one cell.
enum Series {
    Streamed(usize),
    /// Kept, to vote in groups.
    Pooled(usize, Cell, Pool),
}

/// Whether a file in a folder is meant as results, rather than being some other table.
pub(crate) fn has_results(path: &Path, options: &Options) -> bool {
    let mut columns = Columns::new(options);
    let first = columns.open(path).ok().and_then(|mut all| all.next()?.ok());
    first.is_some_and(|record| {
        let fields = columns.fields(&record.fields);
        REQUIRED.iter().all(|column| fields.get(*column).is_some())
    })
}

pub(crate) fn read(
    path: &Path,
    options: &Options,
    origin: &Origin,
    collector: &mut Collector<'_>,
) -> Result<()> {
    let mut columns = Columns::new(options);
    let mut table = Table {
        path,
        options,
        origin,
        collector,
        numbers: Numbers::new(path, options),
        systems: FxHashMap::default(),
        places: FxHashMap::default(),
        series: Vec::new(),
        numbered: FxHashSet::default(),
        held: Vec::new(),
        spent: None,
    };
    let records = columns.open(path)?;
    let layout = records.layout();
    columns.is_delimited = layout.is_some();
    if layout.is_some_and(|layout| !layout.is_named) {
        let fix = "name the columns `task` and `score`, or give their names as in --column task=id --column score=correct";
        return Err(fault(path, "no row of the table is a header with a standard column", fix));
    }
    let mut missing = [&REQUIRED[..], &columns.mapped].concat();
    if table.votes() {
        missing.push(Column::Answer);
    }
    let mut names: Option<Vec<String>> = None;
    for record in records {
        let Record { place, fields: record } = record?;
        let fields = columns.fields(&record);
        if names.is_none() {
            let own = record.entries().iter().map(|(name, _)| name.to_string());
            table.point_out(names.insert(own.collect()), &fields)?;
        }
        missing.retain(|column| fields.get(*column).is_none());
        // A later record of JSON may yet have the field, as one that errs has no score.
        if missing.contains(&Column::Task) || layout.is_some() && !missing.is_empty() {
            break;
        }
        table
            .add(&fields, &record)
            .map_err(|(cause, fix)| Error { place, ..fault(path, cause, fix) })?;
    }
    match (missing.first(), names) {
        (Some(&column), Some(names)) => {
            let cause = format!("the table has no column `{}`", columns.name(column));
            let (standard, names) = (column.name(), listed(names));
            let fix =
                format!("say which one is meant, with --column {standard}=NAME. It has {names}");
            Err(fault(path, cause, fix))
        }
        _ => {
            table.finish();
            Ok(())
        }
    }
}

impl Table<'_, '_> {
    fn votes(&self) -> bool {
        self.options.agents.iter().any(|agents| *agents > 1)
    }

    /// Names the columns that look like standard ones that the table lacks.
    fn point_out(&mut self, names: &[String], fields: &Fields<'_>) -> Result<()> {
        for (column, others) in LOOKALIKES {
            let is_alike = |name: &&String| others.iter().any(|other| same_name(other, name));
            let Some(name) = names.iter().find(is_alike).filter(|_| fields.get(column).is_none())
            else {
                continue;
            };
            let standard = column.name();
            let flag = format!("--column {standard}={name}");
            if column == Column::Model {
                // Read on, several systems would pass for repeats of one.
                let cause = format!("the table has a column `{name}`, and none called `model`");
                let fix = format!("if it names the system, add {flag}; if not, rename it");
                return Err(fault(self.path, cause, fix));
            }
            self.collector.note(format!(
                "The column `{name}` is not read. If it holds `{standard}`, add {flag}."
            ));
        }
        Ok(())
    }

    fn add(&mut self, fields: &Fields<'_>, record: &Datum) -> Result<(), Flaw> {
        let fix = "fill it in, or remove the row if it is a total or a note";
        let id = (fields.text(Column::Task)).ok_or_else(|| flaw("this row has no task", fix))?;
        let model = fields.text(Column::Model);
        if model.is_none() && TOTALS.iter().any(|name| name.eq_ignore_ascii_case(id)) {
            return Err(flaw(format!("`{id}` is a row of totals"), "remove it"));
        }
        let system = match model {
            Some(name) => self.system(name),
            None if fields.get(Column::Model).is_none() => self.system(&stem(self.path)),
            None => return Err(flaw("this row has no model", fix)),
        };
        self.label(system, fields)?;
        let task = self.task(system, id, fields)?;
        let series = self.series(system, fields)?;
        let mut trial = self.trial(task, fields)?;
        if fields.is_exported() {
            exported::complete(&self.numbers, fields, record, &mut trial)?;
        }

        let number = fields.text(Column::Trial);
        if let Some(number) = number {
            let row = mix(mix(FxBuildHasher.hash_one(number), task as u64), series as u64);
            if !self.numbered.insert(row) {
                return Err(flaw(
                    format!("trial {number} of task `{id}` is there twice for one model"),
                    "remove one, or give each run its own number or its own model",
                ));
            }
        }
        if self.votes() && trial.artifact.is_none() && trial.score > Some(0.0) {
            let cause = "this row scores with no answer, so it cannot vote";
            return Err(flaw(cause, "fill in the answer, or leave out --agents"));
        }
        let spent = log::spent(&trial.cost);
        self.spent = Some(self.spent.map_or(spent, |before| together(before, spent)));
        let number = || number.and_then(|text| text.parse().ok());
        match &mut self.series[series] {
            Series::Pooled(.., pool) => pool.add(&trial, number()),
            Series::Streamed(cell) => {
                trial.cell = *cell;
                if self.options.in_order {
                    let order = number().unwrap_or_else(|| FxBuildHasher.hash_one((id, model)));
                    self.held.push(Held::new(&trial, order));
                } else {
                    self.collector.add_trial(&mut trial);
                }
            }
        }
        Ok(())
    }

    fn system(&mut self, name: &str) -> usize {
        self.systems.get(name).copied().unwrap_or_else(|| {
            let system = self.collector.add_system(System {
                origin: Origin { name: name.to_owned(), ..self.origin.clone() },
                conditions: Conditions { model: Some(name.to_owned()), ..Conditions::default() },
                format: Some(Format::Table),
                hashes: FxHashMap::default(),
            });
            self.systems.insert(name.to_owned(), system);
            system
        })
    }

    fn label(&mut self, system: usize, fields: &Fields<'_>) -> Result<(), Flaw> {
        for column in [Column::Track, Column::Generation, Column::Released, Column::Cutoff] {
            if let Some(value) = fields.text(column) {
                let mut label = Label::default();
                let fix = "correct it, or rename the column if it means something else";
                (label.set(column.name(), value)).map_err(|cause| flaw(cause, fix))?;
                label.apply(&mut self.collector.systems[system].conditions);
            }
        }
        Ok(())
    }

    fn task(&mut self, system: usize, id: &str, fields: &Fields<'_>) -> Result<usize, Flaw> {
        let hash = fields.text(Column::TaskHash).map(hashed);
        let place = self.collector.tasks.place(Claim {
            id,
            suite: fields.text(Column::Suite),
            twin: fields.text(Column::VariantOf),
            hash,
            is_marked: fields.is_exported() && fields.text(Column::Quarantined).is_some(),
        });
        let hashes = &mut self.collector.systems[system].hashes;
        if hash.is_some_and(|hash| *hashes.entry(place).or_insert(hash) != hash) {
            let cause = format!("task `{id}` has two different hashes for one model");
            return Err(flaw(cause, "give each version of the task its own id"));
        }
        let task = self.collector.tasks.get_mut(place);
        for (label, column) in [(&mut task.group, Column::Group), (&mut task.tier, Column::Tier)] {
            if label.is_none() {
                *label = fields.text(column).map(str::to_owned);
            }
        }
        let minutes = self.numbers.amount(fields, Column::HumanMinutes)?;
        task.human_minutes = task.human_minutes.or(minutes);
        if let Some(text) = fields.text(Column::Created) {
            let fix = "give the day that the task was written, or rename the column if it means something else";
            let day = date(text).map_err(|cause| flaw(cause, fix))?;
            task.created = Some(task.created.map_or(day, |known| known.min(day)));
        }
        if let Some(of) = fields.text(Column::VariantOf).filter(|_| task.variant.is_none()) {
            let Some(kind) = fields.text(Column::Variant).filter(|_| of != id) else {
                return Err(flaw(
                    format!(
                        "task `{id}` is a variant of `{of}`, which needs another task and a kind"
                    ),
                    "name the kind in the column `variant`, or for a clean task leave `variant_of` blank",
                ));
            };
            let length = self.numbers.count(fields, Column::VariantLength)?;
            task.variant = Some(Box::new(Variant { of: of.into(), kind: kind.into(), length }));
        }
        if fields.is_exported() && task.quarantine.is_none() {
            task.quarantine = exported::quarantine(fields)?;
        }
        if let Some(tags) = fields.get(Column::Tags).filter(|_| task.tags.is_empty()) {
            let unpacked = tags.unpacked();
            let texts = unpacked.as_ref().unwrap_or(tags).items().iter().filter_map(Datum::text);
            let tags = texts.flat_map(|text| text.split([',', ';'])).map(str::trim);
            task.tags = tags.filter(|tag| !tag.is_empty()).map(String::from).collect();
        }
        Ok(place)
    }

    fn series(&mut self, system: usize, fields: &Fields<'_>) -> Result<usize, Flaw> {
        let cell = Cell {
            agents: self.numbers.count(fields, Column::Agents)?.unwrap_or(1),
            budget: (self.numbers.count(fields, Column::Budget)?).map(Budget::OutputTokens),
            effort: fields.text(Column::Effort).map(str::to_owned),
            ..Cell::default()
        };
        let cell =
            if fields.is_exported() { exported::cell(&self.numbers, fields, cell)? } else { cell };
        if cell.agents == 0 || cell.agents > 1 && self.votes() {
            let cause = format!("this row is the work of {} agents", cell.agents);
            return Err(flaw(
                cause,
                "a row needs one agent or more, and with --agents exactly one",
            ));
        }
        let key = (system, cell);
        if let Some(place) = self.places.get(&key) {
            return Ok(*place);
        }
        if (self.series.len() + 1) * self.options.agents.len().max(1) > MOST_CELLS {
            return Err(flaw(
                format!("the table gives more than {MOST_CELLS} cells, which is the limit"),
                "check that `model`, `agents`, `budget` and `effort` name settings, and not what one attempt used; or split the table",
            ));
        }
        if fields.is_exported() {
            let conditions = &mut self.collector.systems[system].conditions;
            exported::describe(&self.numbers, fields, &key.1, conditions)?;
        }
        let series = match self.votes() {
            true => Series::Pooled(system, key.1.clone(), Pool::default()),
            false => Series::Streamed(self.collector.add_cell(system, key.1.clone())),
        };
        self.series.push(series);
        self.places.insert(key, self.series.len() - 1);
        Ok(self.series.len() - 1)
    }

    fn trial(&self, task: usize, fields: &Fields<'_>) -> Result<Trial, Flaw> {
        let count = |column| self.numbers.count(fields, column);
        let amount = |column| self.numbers.amount(fields, column);
        let said = fields.text(Column::Outcome).map(str::to_lowercase);
        let mut trial = Trial {
            task,
            outcome: match said.as_deref() {
                Some("error") => Outcome::Error,
                Some("limit") => Outcome::Limit,
                Some("refused") => Outcome::Refused,
                Some("passed") => Outcome::Passed,
                _ => Outcome::Failed,
            },
            cost: Cost {
                input_tokens: count(Column::InputTokens)?,
                cached_input_tokens: count(Column::CachedInputTokens)?,
                output_tokens: count(Column::OutputTokens)?,
                usd: amount(Column::CostUsd)?.and_then(Usd::from_dollars),
                seconds: amount(Column::Seconds)?,
                turns: count(Column::ApiCalls)?,
                tool_calls: count(Column::ToolCalls)?,
                ..Cost::default()
            },
            artifact: match fields.get(Column::Answer) {
                Some(nested @ (Datum::List(_) | Datum::Map(_))) => {
                    Some(hashed(&format!("{nested:?}")))
                }
                _ => fields.text(Column::Answer).map(hashed),
            },
            ..Trial::default()
        };
        if trial.cost.input_tokens.is_some_and(|all| trial.cost.cached_input_tokens > Some(all)) {
            return Err(flaw(
                "this row has more cached input tokens than input tokens",
                "add the cached ones to `input_tokens`, which counts both",
            ));
        }
        let score = amount(Column::Score)?;
        if trial.outcome == Outcome::Passed && score == Some(0.0) && !fields.is_exported() {
            return Err(flaw(
                "this row passed with a score of 0",
                "correct its outcome or its score",
            ));
        }
        settle(&mut trial, score);
        Ok(trial)
    }

    fn finish(self) {
        let collector = self.collector;
        collector.spend(self.spent.unwrap_or_default());
        order::trials(self.held).for_each(|mut trial| collector.add_trial(&mut trial));
        let sizes: std::collections::BTreeSet<u64> = self.options.agents.iter().copied().collect();
        for series in self.series {
            let Series::Pooled(system, cell, mut pool) = series else {
                continue;
            };
            pool.sort();
            pool.fill_costs();
            let (name, depth) = (collector.systems[system].origin.name.clone(), pool.depth());
            for &agents in &sizes {
                if agents > depth {
                    collector.note(format!(
                        "{name} has at most {depth} answers to a task, too few for more agents."
                    ));
                    break;
                }
                let cell = collector.add_cell(system, Cell { agents, ..cell.clone() });
                for trial in pool.trials(&name, agents) {
                    collector.add_trial(&mut Trial { cell, ..trial });
                }
            }
        }
    }
}

fn hashed(text: &str) -> u64 {
    Key::of_bytes(text.as_bytes()).short()
}
