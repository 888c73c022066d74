use abn_analysis::{CompareOptions, Comparison, Side, Tally, Verdict};
use abn_core::{Trial, mix};
use abn_logs::{Collection, Selector};
use anyhow::{Error, Result, bail};
use clap::Args;
use serde::Serialize;

use crate::flags::share;
use crate::report::Terms;
use crate::sources::Sources;
use crate::{Global, Status};

#[derive(Args)]
#[command(after_help = "A CELL is a system's name, and what else it takes to tell it apart:
  base@old.eval           from one source; the source alone will do if it has one system
  base,agents=10,time=5m  at a point of the grid
  base,run=previous       in an earlier run: also run=3, or commit=4f2a9c1")]
pub struct Compare {
    #[command(flatten)]
    rivals: Rivals,
    /// A difference in quality smaller than this counts as none
    #[arg(long, value_parser = share, default_value_t = CompareOptions::default().margin)]
    margin: f64,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Args)]
pub struct Rivals {
    #[command(flatten)]
    pub sources: Sources,
    /// The cell to compare with [default: the first source's, if it has only one]
    #[arg(long, value_name = "CELL")]
    pub baseline: Option<Selector>,
    /// The cell to judge; give it again for more [default: all the others]
    #[arg(long, value_name = "CELL")]
    pub candidate: Vec<Selector>,
}

impl Rivals {
    /// Adds the earlier runs that the cells name to the sources.
    pub fn recall(&mut self, global: &Global) -> Result<()> {
        for selector in self.baseline.iter().chain(&self.candidate) {
            if let Some(earlier) = &selector.earlier {
                self.sources.recall(&selector.name, earlier, global)?;
            }
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    found: Found<'a>,
    notices: &'a [String],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Found<'a> {
    One(&'a Comparison),
    Many { candidates: &'a [Comparison] },
}

impl Compare {
    pub fn execute(mut self, global: &Global) -> Result<Status> {
        self.rivals.recall(global)?;
        let (mut tally, mut prints) = (Tally::default(), Vec::new());
        let found = self.rivals.sources.read(global, |trial| {
            tally.add(trial);
            prints.resize(prints.len().max(trial.cell + 1), 0);
            prints[trial.cell] ^= fingerprint(trial);
        })?;
        tally.calibrate(found.biases());
        let (baseline, candidates) = self.cells(&found).map_err(Error::msg)?;
        for &candidate in &candidates {
            let (old, new) = (&found.origins[baseline], &found.origins[candidate]);
            let is_same = |print| prints.get(candidate) == Some(print);
            if old.name == new.name
                && old.earlier != new.earlier
                && prints.get(baseline).is_some_and(is_same)
            {
                bail!(
                    "`{}` and `{}` are the same trials: the later run reused the attempts of the earlier\n\
                     help: to see whether the model has changed, run the experiment with --fresh",
                    found.selector(baseline),
                    found.selector(candidate)
                );
            }
        }

        let options =
            CompareOptions { margin: self.margin, scope: self.terms.scope, unit: self.terms.unit };
        let all = Comparison::many(&found.study, &tally, baseline, &candidates, &options);
        let name = |side: &Side| {
            let place = found.study.cells.iter().position(|cell| *cell == side.cell);
            found.selector(place.expect("a side is one of the cells"))
        };
        let notices = &found.study.notices;
        let shape = match &all[..] {
            [one] => Found::One(one),
            candidates => Found::Many { candidates },
        };
        global.print(&Printed { found: shape, notices }, |_| {
            abn_report::comparisons(&all, &name, notices)
        })?;
        let is_decided = all.iter().all(|one| one.verdict != Verdict::Undecided);
        let is_complete =
            candidates.iter().chain([&baseline]).all(|&cell| found.origins[cell].is_complete);
        Ok(Status::done_if(is_decided && is_complete))
    }

    fn cells(&self, found: &Collection) -> Result<(usize, Vec<usize>), String> {
        let all = || 0..found.origins.len();
        let baseline = match &self.rivals.baseline {
            Some(selector) => found.select(selector)?,
            None => match all().filter(|&cell| found.origins[cell].source == 0).collect::<Vec<_>>()
                [..]
            {
                [only] => only,
                _ => return Err(found.choose("name a cell with --baseline", all())),
            },
        };
        let mut candidates = Vec::new();
        for selector in &self.rivals.candidate {
            let cell = found.select(selector)?;
            if cell == baseline {
                return Err(format!(
                    "`{}` is both the baseline and a candidate\nhelp: name two different cells",
                    found.selector(cell)
                ));
            } else if !candidates.contains(&cell) {
                candidates.push(cell);
            }
        }
        if candidates.is_empty() {
            // Of an earlier run that the baseline brought in, only the baseline is wanted.
            let earlier =
                self.rivals.baseline.as_ref().and_then(|selector| selector.earlier.as_ref());
            let is_wanted = |&cell: &usize| {
                earlier.is_none() || found.origins[cell].earlier.as_ref() != earlier
            };
            candidates.extend(all().filter(|&cell| cell != baseline).filter(is_wanted));
        }
        if candidates.is_empty() {
            return Err("there is only one cell, and nothing to compare it with\n\
                        help: add a source, or compare with an earlier run: --baseline run=previous"
                .into());
        }
        Ok((baseline, candidates))
    }
}

/// No two attempts take exactly as long, so this is the same only for a trial that was reused.
fn fingerprint(trial: &Trial) -> u64 {
    let bits = |value: Option<f64>| value.map_or(1, f64::to_bits);
    let parts =
        [trial.number, bits(trial.score), bits(trial.cost.seconds), trial.artifact.unwrap_or(0)];
    parts.into_iter().fold(trial.task as u64, mix)
}
