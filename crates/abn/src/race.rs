use std::path::{Path, PathBuf};

use abn_calibrate::{Checkup, Graded};
use abn_core::{Study, Usd};
use abn_logs::{Collection, Collector, Labels};
use abn_race::{Contest, League, MOST_ENTRANTS, Policy, Replay, Row, Rules, Table, Trace, Verdict};
use abn_report::race::{self as views, Account};
use abn_run::{Entry, Options, Scope};
use abn_sources::{Filing, Source, is_experiment_file};
use abn_store::Store;
use abn_view::Check;
use anyhow::{Error, Result, anyhow, bail};
use clap::{Args, value_parser};
use serde_json::{Value, json};

use crate::compare::Rivals;
use crate::flags::{DEFAULT_CONCURRENCY, concurrency, html_file, inner_share, share};
use crate::prepared::Prepared;
use crate::report::keep;
use crate::{Global, Status, complain, write_file};

const DEFAULT_RUNS: u32 = 200;
/// Every pair of more cells than this would take hours.
const MOST_IN_A_LEAGUE: usize = 300;

#[derive(Args)]
#[command(
    after_help = "An experiment file is raced live, and resumes if run again. Anything else is \
    simulated, for every pair if no cell is named. A CELL is written as for `abn compare`.",
    mut_arg("baseline", |flag| flag.help("The cell to beat"))
)]
pub struct Race {
    #[command(flatten)]
    rivals: Rivals,
    /// Race one candidate against this score
    #[arg(long, value_name = "SCORE", value_parser = inner_share, conflicts_with = "baseline")]
    threshold: Option<f64>,
    /// cost-aware, uniform, cheapest-first or oracle; only the first two keep the guarantee
    #[arg(long, default_value_t)]
    policy: Policy,
    /// A difference in quality smaller than this counts as none
    #[arg(long, value_parser = share, default_value_t = Rules::default().margin)]
    margin: f64,
    /// The most that the chance of a false winner may be
    #[arg(long, value_parser = alpha, default_value_t = Rules::default().alpha)]
    alpha: f64,
    /// The most that the race may spend [default: about the cost of a full run]
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
    /// Picks other draws [default: the experiment's, or 0]
    #[arg(long)]
    seed: Option<u64>,
    /// Also write the result, with a chart of evidence against spend, to one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file)]
    html: Option<PathBuf>,
    /// The most attempts under way at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = concurrency(), conflicts_with_all = ["simulate", "runs"], help_heading = "Live")]
    concurrency: u32,
    /// Start anew, and use no stored attempt as evidence
    #[arg(long, conflicts_with_all = ["simulate", "runs"], help_heading = "Live")]
    fresh: bool,
    /// Replay an experiment's stored trials, and buy nothing
    #[arg(long, help_heading = "Simulated")]
    simulate: bool,
    /// How many races to simulate; implies --simulate [default: 200]
    #[arg(long, value_name = "R", value_parser = value_parser!(u32).range(1..=1_000_000), help_heading = "Simulated")]
    runs: Option<u32>,
}

/// What a chart is of, its lines, and whether they are in dollars.
type Chart = (String, Vec<Trace>, bool);

impl Race {
    pub fn execute(mut self, global: &Global) -> Result<Status> {
        let is_simulated = self.simulate || self.runs.is_some();
        match &self.rivals.sources.sources[..] {
            _ if is_simulated => {}
            [file] if is_experiment_file(file) => return self.live(Path::new(file), global),
            [name] if !Path::new(name).is_file() && Source::find(name, global).is_ok() => bail!(
                "a live race needs the tasks and graders of `{name}`\n\
                 help: name its file, or add --simulate to replay what is stored"
            ),
            _ if self.fresh => {
                bail!("only a live race can be fresh\nhelp: name one experiment file")
            }
            _ => {}
        }
        self.rivals.recall(global)?;
        self.simulated(global).map(|()| Status::Done)
    }

    fn live(&self, file: &Path, global: &Global) -> Result<Status> {
        self.rivals.sources.refuse_flags("a live race", "add --simulate")?;
        let prepared = Prepared::read(file, global)?;
        let found = cells_of(&prepared.plan, file, global)?;
        let cells = self.entrants(&found)?;
        let names: Vec<_> = cells.iter().map(|&cell| found.selector(cell)).collect();
        let entry = Entry {
            cells,
            tasks: counted(&found.study)?,
            rules: self.rules(),
            policy: self.policy,
            seed: self.seed.unwrap_or(prepared.plan.experiment.seed),
            max_cost: self.max_cost,
        };
        let options = Options {
            concurrency: self.concurrency as usize,
            fresh: self.fresh,
            scope: Scope::Pilot(0),
        };
        let (mut raced, halted) = prepared.drive(options, async |store, options, halt, bar| {
            abn_run::race(&prepared.plan, &prepared.inputs, store, (&entry, options), halt, bar)
                .await
        })?;

        let (plan, store) = (&*prepared.plan, &Store::open(&prepared.store)?);
        let edition = store.edition(&plan.experiment.name)?.expect("a race has an edition");
        let counts = |it: &abn_run::Bought| found.study.tasks[it.place].counts();
        let checkup = Checkup::of(&Graded { plan, store, edition }, counts)?;
        let bias = |&cell: &usize| Some(checkup.biases.get(cell)?.on(entry.tasks.len()));
        let biases = entry.cells.iter().map(|cell| bias(cell).unwrap_or_default());
        raced.standing.doubt(&Vec::from_iter(biases));

        let chart = || -> Chart {
            ("This race.".into(), vec![raced.trace.clone()], raced.is_traced_in_dollars)
        };
        let mut account = views::live(&raced, &names);
        account.notices.extend(checkup.notices);
        account.notices.extend(found.study.notices);
        let (subject, traces, is_priced) = chart();
        let goal = self.rules().goal(names.len());
        let chapter = views::chapter(&account, &subject, &traces, goal, is_priced);
        keep(Check::Race, &file.to_string_lossy(), &chapter, global);
        self.show(json!(raced), &names, account, (names.len(), chart), global)?;
        if raced.standing.verdict != Verdict::Undecided {
            return Ok(Status::Done);
        }
        halted.inspect(|reason| complain("stopped", &reason.to_string()));
        if self.fresh && raced.standing.uncorrected_bias.is_none() {
            complain("help", "leave out `--fresh` to go on, or it starts over");
        }
        Ok(Status::Incomplete)
    }

    fn simulated(&self, global: &Global) -> Result<()> {
        let (table, found) = self.table(global)?;
        let replay = Replay {
            rules: self.rules(),
            runs: self.runs.unwrap_or(DEFAULT_RUNS) as usize,
            seed: self.seed.unwrap_or(found.study.seed),
            limit: self.max_cost.map(Usd::dollars),
        };
        let chart = |contest: &Contest, subject: String| {
            let traces = Policy::ALL.map(|policy| contest.trace(policy, &replay));
            (
                format!("The median of the simulated races{subject}."),
                traces.into(),
                contest.is_priced,
            )
        };
        let no_tasks =
            || anyhow!("the cells have no task in common\nhelp: check that their ids agree");
        let cells: Vec<_> = (0..found.study.cells.len()).collect();
        let is_league = self.rivals.baseline.is_none()
            && self.rivals.candidate.is_empty()
            && self.threshold.is_none();
        let cells = if is_league && cells.len() > 1 { cells } else { self.entrants(&found)? };
        let names: Vec<_> = cells.iter().map(|&cell| found.selector(cell)).collect();
        if self.max_cost.is_some() && !table.is_priced(&cells) {
            bail!("--max-cost needs a cost for every row\nhelp: leave it out, to count trials");
        }

        if is_league {
            if cells.len() > MOST_IN_A_LEAGUE {
                bail!(
                    "{} cells make too many pairs; the limit is {MOST_IN_A_LEAGUE}\nhelp: name cells with --baseline and --candidate",
                    cells.len()
                );
            }
            let pairs = cells.iter().flat_map(|&b| (0..b).map(move |a| [a, b]));
            let league = League::new(&table, &Vec::from_iter(pairs), self.policy, &replay);
            let middle =
                league.pairs.get(league.pairs.len().saturating_sub(1) / 2).ok_or_else(no_tasks)?;
            let mut account = views::league(&league, replay.rules, &names);
            account.notices.extend(found.study.notices);
            let pair = [middle.baseline, middle.candidate];
            let subject =
                format!(" of {} against {}, the median pair", names[pair[1]], names[pair[0]]);
            let chart = || chart(&Contest::new(&table, &pair).expect("it was raced"), subject);
            return self.show(json!(league), &names, account, (2, chart), global);
        }

        let contest = Contest::new(&table, &cells).ok_or_else(no_tasks)?;
        let policies = Policy::ALL.map(|policy| contest.replay(policy, &replay));
        let chosen = &policies[self.policy as usize];
        let mut account = views::replayed(&policies, chosen, replay.rules, &names);
        if contest.history == 0 {
            account
                .notices
                .push("With no other system to learn from, cost-aware is uniform.".into());
        }
        if !contest.is_priced {
            account.notices.push("Not every row has a cost, so spend is counted in trials.".into());
        }
        let (shared, all) = (contest.tasks, counted(&found.study)?.len());
        if shared < all {
            account
                .notices
                .push(format!("Only {shared} of {all} tasks are the same for every entrant."));
        }
        account.notices.extend(found.study.notices);
        let mut result = json!(chosen);
        result["policies"] = json!(policies);
        self.show(result, &names, account, (names.len(), || chart(&contest, String::new())), global)
    }

    fn table(&self, global: &Global) -> Result<(Table, Collection)> {
        let mut rows: Vec<Vec<Row>> = Vec::new();
        let found = self.rivals.sources.read(global, |trial| {
            rows.resize(rows.len().max(trial.cell + 1), Vec::new());
            let usd = trial.cost.usd.map(Usd::dollars);
            rows[trial.cell].push(Row { task: trial.task, score: trial.score, usd });
        })?;
        let Study { cells, systems, tasks, .. } = &found.study;
        if rows.is_empty() {
            bail!("there is no finished trial to replay\nhelp: `abn run` an experiment first");
        }
        rows.resize(cells.len(), Vec::new());
        counted(&found.study)?;
        rows.iter_mut().for_each(|rows| rows.retain(|row| tasks[row.task].counts()));
        let families =
            cells.iter().map(|cell| systems.keys().position(|name| *name == cell.system));
        let mut table = Table::new(tasks.len(), families.flatten().zip(rows).collect());
        table.hashes = cells.iter().map(|cell| systems[&cell.system].task_hashes.clone()).collect();
        Ok((table, found))
    }

    fn rules(&self) -> Rules {
        Rules { alpha: self.alpha, margin: self.margin, threshold: self.threshold }
    }

    /// The baseline first.
    fn entrants(&self, found: &Collection) -> Result<Vec<usize>> {
        let all = || 0..found.study.cells.len();
        let mut cells = Vec::new();
        for selector in self.rivals.baseline.iter().chain(&self.rivals.candidate) {
            let cell = found.select(selector).map_err(Error::msg)?;
            if cells.contains(&cell) {
                bail!("`{}` is named twice\nhelp: name different cells", found.selector(cell));
            }
            cells.push(cell);
        }
        if self.rivals.candidate.is_empty() {
            let baseline = cells.first().copied();
            cells.extend(all().filter(|&cell| Some(cell) != baseline));
        }
        let ask = |cause: &str| Err(Error::msg(found.choose(cause, all())));
        match (cells.len(), self.threshold) {
            (1, Some(_)) => Ok(cells),
            (_, Some(_)) => ask("a threshold is for one cell, named with --candidate"),
            (..=1, None) if all().len() <= 1 => {
                bail!(
                    "there is only one cell\nhelp: add a system, or race it against --threshold 0.9"
                )
            }
            _ if self.rivals.baseline.is_none() => ask("name a cell with --baseline"),
            (..=MOST_ENTRANTS, None) => Ok(cells),
            _ => {
                ask(&format!("at most {MOST_ENTRANTS} cells can race; name some with --candidate"))
            }
        }
    }

    /// The chart is of a race among so many entrants.
    fn show(
        &self,
        mut result: Value,
        names: &[String],
        account: Account,
        (entrants, chart): (usize, impl FnOnce() -> Chart),
        global: &Global,
    ) -> Result<()> {
        (result["entrants"], result["notices"]) = (json!(names), json!(account.notices));
        global.print(&result, |_| account.text())?;
        let Some(path) = &self.html else { return Ok(()) };
        let (subject, traces, is_priced) = chart();
        let goal = self.rules().goal(entrants);
        let chapter = views::chapter(&account, &subject, &traces, goal, is_priced);
        write_file(path, &abn_report::chapters_page("Race", &account.text(), &[chapter]))
    }
}

/// The positions of the tasks that a race may draw.
fn counted(study: &Study) -> Result<Vec<usize>> {
    let tasks = Vec::from_iter((0..study.tasks.len()).filter(|&at| study.tasks[at].counts()));
    if tasks.is_empty() {
        bail!("every task is quarantined or a variant\nhelp: release some, or add clean tasks");
    }
    Ok(tasks)
}

/// An experiment's cells and tasks, to select from before any has a trial.
fn cells_of(plan: &abn_run::Plan, file: &Path, global: &Global) -> Result<Collection> {
    let systems = plan.experiment.systems.keys().map(|name| (name.clone(), Default::default()));
    let name = plan.experiment.name.clone();
    let study = Study { name, systems: systems.collect(), ..Study::default() };
    let (mut ignore, cells) = (|_: &_| {}, Vec::from_iter(plan.cells.iter().map(Some)));
    let mut collector = Collector::new(&mut ignore);
    let (file, tasks) = (file.to_string_lossy(), &plan.roster.tasks);
    collector.heed(Labels::new(Filing::of(&file, global)?.labels()?));
    collector.experiment((&file, None), tasks, &cells, |_| Ok::<_, Error>(study))?;
    collector.finish(&[]).map_err(Error::msg)
}

fn alpha(text: &str) -> Result<f64, &'static str> {
    let small = share(text).ok().filter(|alpha| (1e-12..=0.5).contains(alpha));
    small.ok_or("expected a number from 1e-12 to 0.5, such as 0.05")
}
