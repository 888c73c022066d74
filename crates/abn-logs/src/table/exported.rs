//! The further columns that `abn export` writes. They count only in a table that it wrote, as
//! another's `merge` or `tools` may mean something else.

use std::time::Duration;

use abn_core::{Author, Budget, Cell, Conditions, Outcome, Quarantine, Time, Trial, Usd};
use abn_formats::records::Datum;
use serde::de::DeserializeOwned;

use super::columns::{Column, Fields};
use super::numbers::Numbers;
use super::{Flaw, flaw, hashed};

const DIMENSION: &str = "dimension_";

fn named<T: DeserializeOwned + Default>(fields: &Fields<'_>, column: Column) -> Result<T, Flaw> {
    let parse = |text: &str| serde_json::from_value(text.into());
    let wrong = |error| flaw(format!("in the column `{}`: {error}", column.name()), "correct it");
    fields.text(column).map_or(Ok(T::default()), parse).map_err(wrong)
}

fn flag(numbers: &Numbers<'_>, fields: &Fields<'_>, column: Column) -> Result<bool, Flaw> {
    Ok(numbers.amount(fields, column)? == Some(1.0))
}

pub fn cell(numbers: &Numbers<'_>, fields: &Fields<'_>, plain: Cell) -> Result<Cell, Flaw> {
    let tokens = numbers.count(fields, Column::BudgetTotalTokens)?.map(Budget::TotalTokens);
    let usd = numbers.amount(fields, Column::BudgetUsd)?.and_then(Usd::from_dollars);
    let seconds = numbers.amount(fields, Column::TimeLimit)?;
    let time = seconds.map(Duration::try_from_secs_f64).transpose();
    let time = time.map_err(|_| flaw("`time_limit_seconds` is too large", "correct it"))?;
    Ok(Cell {
        budget: plain.budget.or(tokens).or(usd.map(Budget::Usd)),
        told: flag(numbers, fields, Column::BudgetTold)?,
        time: time.map(Time),
        regime: named(fields, Column::Regime)?,
        topology: named(fields, Column::Topology)?,
        merge: named(fields, Column::Merge)?,
        ..plain
    })
}

/// From the first row of one of the system's cells.
pub fn describe(
    numbers: &Numbers<'_>,
    fields: &Fields<'_>,
    cell: &Cell,
    system: &mut Conditions,
) -> Result<(), Flaw> {
    let text = |column| fields.text(column).map(str::to_owned);
    system.model = text(Column::ModelId);
    system.harness_version = text(Column::HarnessVersion);
    system.tools = fields
        .text(Column::Tools)
        .map_or(Vec::new(), |all| all.split(';').map(String::from).collect());
    system.context_limit = numbers.count(fields, Column::ContextLimit)?;
    if let Some((base, unit)) = numbers.amount(fields, Column::BaseBudget)?.zip(cell.budget) {
        system.base_budget = match unit {
            Budget::OutputTokens(_) => Some(Budget::OutputTokens(base as u64)),
            Budget::TotalTokens(_) => Some(Budget::TotalTokens(base as u64)),
            Budget::Usd(_) => Usd::from_dollars(base).map(Budget::Usd),
        };
    }
    Ok(())
}

pub fn quarantine(fields: &Fields<'_>) -> Result<Option<Box<Quarantine>>, Flaw> {
    let Some(reason) = fields.text(Column::Quarantined) else { return Ok(None) };
    let by = fields.text(Column::QuarantinedBy).unwrap_or_default();
    let by =
        by.strip_prefix("model:").map_or(Author::Person(by.into()), |it| Author::Model(it.into()));
    let at = fields.text(Column::QuarantinedAt).and_then(|text| text.parse().ok());
    let wrong =
        || flaw("`quarantined_at` is not a time such as 2025-08-07T12:00:00Z", "correct it");
    Ok(Some(Box::new(Quarantine { reason: reason.into(), by, at: at.ok_or_else(wrong)? })))
}

pub fn complete(
    numbers: &Numbers<'_>,
    fields: &Fields<'_>,
    record: &Datum,
    trial: &mut Trial,
) -> Result<(), Flaw> {
    let count = |column| numbers.count(fields, column);
    let amount = |column| numbers.amount(fields, column);
    let cost = &mut trial.cost;
    cost.waited_seconds = amount(Column::WaitedSeconds)?;
    cost.first_token_seconds = amount(Column::FirstTokenSeconds)?;
    cost.flops = amount(Column::Flops)?;
    cost.joules = amount(Column::Joules)?;
    cost.verifier_calls = count(Column::VerifierCalls)?;
    cost.retries = count(Column::Retries)?;
    cost.estimated = flag(numbers, fields, Column::Estimated)?;
    trial.agents_passed = count(Column::AgentsPassed)?;
    trial.duplicated_search = amount(Column::DuplicatedSearch)?;
    trial.human_interventions = count(Column::HumanInterventions)?;
    trial.failure_category = fields.text(Column::FailureCategory).map(Into::into);
    trial.severity = named(fields, Column::Severity)?;
    if let Some(others) = fields.get(Column::OtherFailures).filter(|it| !it.is_blank()) {
        let form = r#"write it as [{"category": "tone", "severity": "low"}]"#;
        let wrong = |_| flaw("`other_failures` is not a list of categories and severities", form);
        let others = others.unpacked().as_ref().unwrap_or(others).to_json();
        trial.other_failures = serde_json::from_value(others).map_err(wrong)?;
    }
    trial.artifact = trial.artifact.or(fields.text(Column::Artifact).map(hashed));
    trial.served_model = fields.text(Column::ServedModel).map(Into::into);
    // Full marks can fail, where a grader with no weight must pass.
    if trial.score.is_some() && fields.text(Column::Outcome) == Some("failed") {
        trial.outcome = Outcome::Failed;
    }
    for (name, value) in record.entries().iter().filter(|(_, value)| !value.is_blank()) {
        if let Some(dimension) = name.strip_prefix(DIMENSION) {
            let score = value.text().and_then(|text| text.trim().replace(',', ".").parse().ok());
            let wrong = || flaw(format!("`{name}` is not a score from 0 to 1"), "correct it");
            let score = score.filter(|score| (0.0..=1.0).contains(score)).ok_or_else(wrong)?;
            trial.dimensions.push((dimension.into(), score));
        }
    }
    Ok(())
}
