//! `abn perturb`: shows the variants that an experiment's `perturb` keys make, before any is bought.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use abn_core::{Perturbation, Role, TaskRow};
use abn_formats::ExperimentFile;
use abn_report::{Table, count};
use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use crate::{Global, Status, plain_lines};

#[derive(Args)]
pub struct Perturb {
    /// An experiment file in which some entry of `tasks` has a `perturb` key
    file: PathBuf,
    /// Print each variant of this kind, such as missing-field
    #[arg(long, value_name = "KIND", value_parser = kind)]
    show: Option<Perturbation>,
}

#[derive(Default, Serialize)]
struct Count {
    cases: u64,
    /// How many tasks those are variants of.
    twins: u64,
    of_tool_results: u64,
}

#[derive(Serialize)]
struct Shown<'a> {
    id: &'a str,
    target: &'a Option<Value>,
    /// The tool result that was changed, or else the request.
    text: &'a str,
}

fn kind(word: &str) -> Result<Perturbation, serde_json::Error> {
    serde_json::from_value(word.into())
}

impl Perturb {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let file = ExperimentFile::read(&self.file)?;
        let terms = file.experiment.tasks.iter().filter_map(|tasks| tasks.perturb.as_ref());
        let kinds = terms.flat_map(|terms| terms.kinds());
        let mut counts: BTreeMap<_, _> =
            kinds.map(|kind| (kind.to_string(), Count::default())).collect();
        if counts.is_empty() {
            bail!(
                "{} perturbs no tasks\nhelp: add `perturb: {{}}` to an entry of `tasks`",
                self.file.display()
            );
        }
        let rows = file.tasks()?;
        let by_id: HashMap<_, _> = rows.iter().map(|row| (&row.task.id, row)).collect();
        let (mut twins, mut shown) = (HashSet::new(), Vec::new());
        let wanted = self.show.map(|kind| kind.to_string());
        for row in &rows {
            let Some(variant) = &row.task.variant else { continue };
            let Some(count) = counts.get_mut(&variant.kind) else { continue };
            let result = by_id.get(&variant.of).and_then(|twin| changed_result(row, twin));
            count.cases += 1;
            count.twins += u64::from(twins.insert((&variant.kind, &variant.of)));
            count.of_tool_results += u64::from(result.is_some());
            if wanted.as_ref() == Some(&variant.kind) {
                let request = row.input.iter().rfind(|message| message.role == Role::User);
                let text = result.or(request.map(|message| &*message.text)).unwrap_or_default();
                shown.push(Shown { id: &row.task.id, target: &row.task.target, text });
            }
        }
        match self.show {
            Some(_) => global.print(&shown, |all| {
                let one = |it: &Shown<'_>| {
                    plain_lines(&format!("{}\n{:.2000}", it.id, it.text)).join("\n")
                };
                Vec::from_iter(all.iter().map(one)).join("\n\n")
            }),
            None => global.print(&counts, |counts| {
                let mut table = Table::new(&["Kind"], &["Cases", "Clean twins", "In tool results"]);
                for (kind, it) in counts {
                    let figures = [it.cases, it.twins, it.of_tool_results].map(count);
                    table.row([kind.clone()].into_iter().chain(figures));
                }
                table.to_string()
            }),
        }?;
        Ok(Status::Done)
    }
}

fn changed_result<'a>(row: &'a TaskRow, twin: &TaskRow) -> Option<&'a str> {
    let mut pairs = row.setting().staging.played()?.iter().zip(twin.setting().staging.played()?);
    pairs.find(|(ugly, clean)| ugly != clean).map(|(ugly, _)| &*ugly.output)
}
