use abn_calibrate::suites::{Bar, Counts, EXPECTED, Passes, REGRESSION, Review, Standing};
use abn_core::{Label, Says};
use abn_logs::{Collection, Selector};
use abn_report::{Table, count, counted, hang, score, wrap};
use abn_sources::Filing;
use anyhow::{Error, Result, bail};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use crate::author::By;
use crate::flags::inner_share;
use crate::sources::{Sources, find_task};
use crate::{Global, Status, complain};

const MOVING: &str = "Moving tasks";
const ROWS_SHOWN: usize = 20;

#[derive(Args)]
#[command(
    after_help = "A suite with `regression` in its name is expected to pass. Any other is a \
capability suite, expected to be hard."
)]
pub struct Suites {
    #[command(flatten)]
    sources: Sources,
    /// The cell to go by [default: the only one, or that of the system released last]
    #[arg(long, value_name = "CELL")]
    candidate: Option<Selector>,
    /// The k of pass^k
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    k: u32,
    /// A task graduates once its pass^k is shown to be above this
    #[arg(long, value_name = "SHARE", default_value_t = 0.7, value_parser = inner_share)]
    bar: f64,
    /// Move all proposed tasks, or these of them, to the regression suite
    #[arg(long, value_name = "TASK", num_args = 0.., group = "moving", help_heading = MOVING)]
    accept: Option<Vec<String>>,
    /// Move these tasks, whatever their record
    #[arg(long = "move", value_name = "TASK", num_args = 1.., group = "moving", help_heading = MOVING)]
    moved: Vec<String>,
    /// The suite to move them to
    #[arg(long, value_name = "SUITE", default_value = REGRESSION, requires = "moving", help_heading = MOVING)]
    to: String,
    #[command(flatten)]
    by: By,
}

#[derive(Serialize)]
struct Printed<'a> {
    candidate: String,
    #[serde(flatten)]
    review: &'a Review,
    moved: &'a [String],
    notices: &'a [String],
}

impl Suites {
    pub fn execute(mut self, global: &Global) -> Result<Status> {
        if let Some(Selector { name, earlier: Some(earlier), .. }) = &self.candidate {
            self.sources.recall(name, earlier, global)?;
        }
        let (mut found, mut candidate, mut review) = self.review(global)?;
        let moved = self.chosen(&found, &review)?;
        if !moved.is_empty() {
            let (by, at, suite) = (self.by.author()?, Timestamp::now(), self.to.trim());
            let label = |task: &String| Label {
                task: task.clone(),
                attempt: None,
                says: Says::Suite { suite: suite.into() },
                by: by.clone(),
                at,
            };
            let source = &self.sources.sources[found.origins[candidate].source];
            Filing::of(source, global)?.add(&Vec::from_iter(moved.iter().map(label)))?;
            complain("moved", &format!("{} to `{suite}`", counted(moved.len() as u64, "task")));
            (found, candidate, review) = self.review(global)?;
        }
        let (candidate, notices) = (found.selector(candidate), &found.study.notices);
        global.print(&Printed { candidate, review: &review, moved: &moved, notices }, text)?;
        Ok(Status::Done)
    }

    fn review(&self, global: &Global) -> Result<(Collection, usize, Review)> {
        let mut passes = Passes::default();
        let mut found = self.sources.read(global, |trial| passes.add(trial))?;
        let (study, cells) = (&found.study, 0..found.study.cells.len());
        let system = |cell: usize| &study.cells[cell].system;
        let released = |cell: usize| study.systems[system(cell)].released;
        let candidate = match &self.candidate {
            Some(selector) => found.select(selector).map_err(Error::msg)?,
            None => {
                // An earlier run goes before the present one.
                let age = |cell: usize| (found.origins[cell].earlier.is_none(), released(cell));
                let newest = cells.clone().map(age).max().unwrap_or_default();
                let is_open = |cell: &usize| match age(*cell) {
                    (is_present, None) => is_present == newest.0,
                    known => known == newest,
                };
                match Vec::from_iter(cells.clone().filter(is_open))[..] {
                    [only] => only,
                    _ => bail!(found.choose("name a cell with --candidate", cells)),
                }
            }
        };
        if abn_analysis::is_upper_bound(&study.cells[candidate]) {
            let cell = found.selector(candidate);
            bail!("`{cell}` is an upper bound, which shows no task reliable\nhelp: choose another");
        }
        let is_earlier = |cell: &usize| {
            let dates = released(*cell).zip(released(candidate));
            system(*cell) != system(candidate) && dates.is_none_or(|(then, now)| then <= now)
        };
        let earlier = Vec::from_iter(cells.filter(is_earlier));
        let bar = Bar { k: self.k, least: self.bar };
        let mut review = Review::new(study, &passes, candidate, &earlier, bar);
        if found.origins[candidate].bias.flattery().is_some() {
            review.distrust_passes();
            let notice = "People's labels show that a judge passes too much, so no task is proposed \
                          for graduation, and no suite is called saturated. Mend the judge, and \
                          `abn regrade`.";
            found.study.notices.push(notice.into());
        }
        Ok((found, candidate, review))
    }

    /// The tasks to move.
    fn chosen(&self, found: &Collection, review: &Review) -> Result<Vec<String>> {
        let proposed = || review.graduates.iter().map(|it| &it.task);
        let named = self.accept.iter().flatten().chain(&self.moved);
        for id in named.clone() {
            find_task(&found.study.tasks, id)?;
            if self.accept.is_some() && proposed().all(|task| task != id) {
                bail!("`{id}` is not proposed for graduation\nhelp: --move moves it all the same");
            }
        }
        if self.to.trim().is_empty() {
            bail!("--to names no suite\nhelp: give a name, such as {REGRESSION}");
        }
        Ok(match self.accept.as_deref() {
            Some([]) => proposed().cloned().collect(),
            _ => named.cloned().collect(),
        })
    }
}

fn text(Printed { candidate, review, notices, .. }: &Printed<'_>) -> String {
    let mut suites = Table::new(&["Suite", "Kind"], &["Tasks", "Pass rate", "State"]);
    for suite in &review.suites {
        let state = match (suite.is_saturated, suite.has_slipped) {
            (true, _) => "saturated",
            (_, true) => "slipped",
            _ => "-",
        };
        suites.row([
            suite.name.as_deref().unwrap_or("(none)"),
            if suite.is_regression { REGRESSION } else { "capability" },
            &count(suite.tasks),
            &suite.pass_rate.map_or("unknown".into(), score),
            state,
        ]);
    }
    let bar = format!("pass^{} above {}", review.bar.k, review.bar.least);
    let graduates = review.graduates.iter().map(|it| (it, Vec::new()));
    let failing = review
        .failing
        .iter()
        .map(|it| (&it.standing, vec![if it.has_slipped { "slipped" } else { "-" }.to_owned()]));
    let unlocked = review
        .unlocked
        .iter()
        .map(|it| (&it.standing, vec![count(it.earlier_failures), format!("{:.3}", it.by_chance)]));
    let mut blocks = vec![
        format!("{}\n{suites}", wrap(&format!("Suites, as `{candidate}` does on them"))),
        tasks(&format!("Ready to graduate, with {bar}. --accept moves them"), &[], graduates),
        tasks("Failures in regression suites", &["State"], failing),
        tasks(
            "Unlocked: no earlier system ever passed these",
            &["Earlier failures", "By chance"],
            unlocked,
        ),
    ];

    let needed = review.passes_needed.map_or("too many".into(), count);
    let notes = [
        review.suites.iter().any(|it| it.is_saturated).then(|| {
            "A saturated suite can no longer show a gain. Graduate its tasks, and add harder ones."
                .to_owned()
        }),
        review.suites.iter().any(|it| it.has_slipped).then(|| {
            format!("A suite has slipped once it is shown to pass less than {EXPECTED}, or one of its tasks to lack {bar}.")
        }),
        (!review.promising.is_empty()).then(|| {
            let tasks = counted(review.promising.len() as u64, "task");
            format!("{tasks} passed every trial, and had too few to graduate. Showing {bar} takes {needed} passes in a row, so raise `repeats`.")
        }),
        (!review.still_locked.is_empty()).then(|| {
            let tasks = counted(review.still_locked.len() as u64, "long-failing task");
            format!("Still passed by no system: {tasks}. `abn audit` looks for broken ones.")
        }),
    ];
    let notes = notes.into_iter().flatten().chain(notices.iter().cloned());
    blocks.push(Vec::from_iter(notes.map(|note| hang("Note: ", &note))).join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn tasks<'a>(
    title: &str,
    more: &[&str],
    rows: impl ExactSizeIterator<Item = (&'a Standing, Vec<String>)>,
) -> String {
    let (all, mut table) = (rows.len(), Table::new(&["Task"], &[&["Passed"], more].concat()));
    for (Standing { task, counts: Counts { passed, failed, .. }, .. }, more) in
        rows.take(ROWS_SHOWN)
    {
        let own = [task.clone(), format!("{} of {}", count(*passed), count(passed + failed))];
        table.row(own.into_iter().chain(more));
    }
    match all {
        0 => String::new(),
        1..=ROWS_SHOWN => format!("{}\n{table}", wrap(title)),
        _ => format!("{}\n{table}\nand {} more, which --json lists", wrap(title), all - ROWS_SHOWN),
    }
}
