//! Measures that each cell has on its own.

use std::collections::BTreeSet;

use abn_analysis::{
    CostOfPass, Dimensions, Estimate, Measure, Percentiles, Spread, Standing, Success, Unit, Usage,
};

use crate::axes::Axes;
use crate::figures::{cost, count, counted, number, quantity, score};
use crate::section::{Column, Figure, Section, figure, measures};

/// A row for each of `found`, in the order of the table of cells.
pub(super) fn by_cell<T>(
    axes: &Axes,
    title: &str,
    columns: &[Column],
    found: &[T],
    cell: impl Fn(&T) -> usize,
    figures: impl Fn(&T) -> Vec<Figure>,
) -> Section {
    let rows = axes.sorted(found, &cell).map(|row| (axes.entries(cell(row)), figures(row)));
    measures(title, &axes.headings(), columns, rows)
}

pub(super) fn pareto(axes: &Axes) -> Section {
    let report = axes.report;
    let columns = [
        ("Pooled", "on quality and cost, among all cells"),
        ("In system", "the same, among the cells of its own system"),
        ("Pooled, 4 axes", "on quality, cost, agents and, if every cell has one, time"),
        ("In system, 4 axes", ""),
    ];
    let share = |standing: Standing| {
        Ok(format!("{}{:.0}%", if standing.on { "* " } else { "" }, 100.0 * standing.share))
    };
    let figures = |&cell: &usize| match report.cells[cell].frontiers {
        Some(sets) => {
            [sets.pooled, sets.system, sets.pooled_all_axes, sets.system_all_axes].map(share).into()
        }
        None if report.cells[cell].upper_bound => {
            vec![Err("an upper bound is in no set".into()); 4]
        }
        None => vec![Err(format!("the score or the {} are unknown", report.unit)); 4],
    };
    by_cell(axes, "Pareto sets", &columns, &axes.order, |cell| *cell, figures).noting(
        "* marks a cell that no other beats. The share is how often it is in the set when the tasks are resampled.",
    )
}

pub(super) fn success(axes: &Axes, success: &Success) -> Section {
    let unit = axes.report.unit;
    let of_pass = |found: &Measure<CostOfPass>| {
        let passed = found.result()?.passed_tasks.ok_or("no trial passed")?;
        Ok::<_, String>(cost(unit, passed))
    };
    let per_success = format!("the {unit} of all scored trials over the number that passed");
    let columns = [
        ("Per success", &*per_success),
        ("Cost-of-pass", "a task's cost over its pass rate, averaged over the tasks ever passed"),
        ("Never passed", "the tasks whose cost-of-pass is infinite"),
        ("Loaded", "dollars a task, with your price for each failure added"),
        ("Loaded per success", ""),
    ];
    let mut section = by_cell(
        axes,
        "Cost of a success",
        &columns,
        &success.cells,
        |row| row.cell,
        |row| {
            vec![
                figure(&row.per_success, |found| cost(unit, found)),
                of_pass(&row.cost_of_pass),
                row.cost_of_pass.result().map(|found| count(found.never_passed as u64)),
                figure(&row.loaded, |dollars| cost(Unit::Usd, dollars)),
                figure(&row.loaded_per_success, |dollars| cost(Unit::Usd, dollars)),
            ]
        },
    );
    match (of_pass(&success.frontier), success.frontier.known()) {
        _ if success.cells.len() < 2 => section,
        (Ok(mean), Some(frontier)) => section.saying([format!(
            "With each task given to the cell that passes it most cheaply, the cost-of-pass is {mean}, and {} \
             never passed. The choice is made in hindsight, so a router would pay more.",
            match frontier.never_passed {
                1 => "1 task is".to_owned(),
                tasks => format!("{} are", counted(tasks as u64, "task")),
            }
        )]),
        (mean, _) => {
            section.gaps.extend(mean.err().map(|reason| format!("Not measured (each task's cheapest pass): {reason}.")));
            section
        }
    }
}

pub(super) fn spread(axes: &Axes, spread: &[Spread]) -> Section {
    let thresholds = spread.first().map(|row| row.thresholds).unwrap_or_default();
    let low = format!("the chance that a trial scores {} or less", number(thresholds.catastrophic));
    let high =
        format!("the chance that a trial scores {} or more", number(thresholds.high_quality));
    let columns = [
        ("SD of a task", "the standard deviation of one task's score across its repeats"),
        ("SD of a run", "that of quality, across runs of one trial a task"),
        ("Catastrophic", &low),
        ("High quality", &high),
    ];
    by_cell(
        axes,
        "Spread",
        &columns,
        spread,
        |row| row.cell,
        |row| {
            [&row.task_deviation, &row.run_deviation, &row.catastrophic, &row.high_quality]
                .map(|found| figure(found, score))
                .into()
        },
    )
}

pub(super) fn dimensions(axes: &Axes, dimensions: &[Dimensions]) -> Section {
    let names: BTreeSet<&String> = dimensions.iter().flat_map(|row| row.scores.keys()).collect();
    let columns: Vec<Column> = names.iter().map(|name| (name.as_str(), "")).collect();
    let scores = |row: &Dimensions| {
        let of = |name: &&String| row.scores.get(*name).copied().map(score);
        names.iter().map(|name| of(name).ok_or("no grader of that cell names it".into())).collect()
    };
    by_cell(axes, "Dimensions", &columns, dimensions, |row| row.cell, scores).noting(
        "The mean score on each dimension that a grader names. Unless one names it, robust is the share of tasks passed on every trial.",
    )
}

pub(super) fn usage(axes: &Axes, usage: &[Usage]) -> Vec<Section> {
    type Spanned = (&'static str, Unit, fn(&Usage) -> &Measure<Percentiles>, &'static str);
    let spanned: [Spanned; 5] = [
        ("Input tokens", Unit::Tokens, |row| &row.input_tokens, "with cached ones"),
        ("Output tokens", Unit::Tokens, |row| &row.output_tokens, "with reasoning"),
        ("Time", Unit::Seconds, |row| &row.seconds, "without the wait for queues and rate limits"),
        ("Wall-clock time", Unit::Seconds, |row| &row.wall_seconds, "with that wait"),
        (
            "Time to first token",
            Unit::Seconds,
            |row| &row.first_token_seconds,
            "where the reply was streamed",
        ),
    ];
    let percentiles = spanned.map(|(title, unit, of, kind)| {
        let columns = [("p50", ""), ("p95", ""), ("p99", "")];
        let section = by_cell(
            axes,
            title,
            &columns,
            usage,
            |row| row.cell,
            |row| {
                let at: [fn(&Percentiles) -> Estimate; 3] =
                    [|all| all.p50, |all| all.p95, |all| all.p99];
                at.map(|at| of(row).result().map(|all| cost(unit, at(all)))).into()
            },
        );
        section.noting(format!("What 50%, 95% and 99% of trials stay within, {kind}."))
    });
    let columns = [
        ("Cache hits", "the share of input tokens that came from a cache"),
        ("Turns", "replies from the model in a trial, over all its agents"),
        ("Tool calls", "the same for calls to tools"),
        (
            "Duplicated search",
            "the share of tool calls that another of the trial's agents had made",
        ),
        ("Interventions", "how often a person stepped in during a trial"),
    ];
    let means = by_cell(
        axes,
        "Use of a trial",
        &columns,
        usage,
        |row| row.cell,
        |row| {
            vec![
                figure(&row.cache_hit_rate, score),
                figure(&row.turns, quantity),
                figure(&row.tool_calls, quantity),
                figure(&row.duplicated_search, score),
                figure(&row.human_interventions, quantity),
            ]
        },
    );
    percentiles.into_iter().chain([means]).collect()
}
