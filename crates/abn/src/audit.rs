mod experiment;
mod logs;

use std::path::PathBuf;

use abn_sources::is_experiment_file;
use abn_view::Check;
use anyhow::{Result, bail};
use clap::Args;

use crate::flags::html_file;
use crate::report::keep;
use crate::sources::Sources;
use crate::{Global, Status, complain, write_file};

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    depth: Depth,
    /// How many suspect tasks to print; --json has them all
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Also write the findings to one HTML file
    #[arg(long, value_name = "FILE", value_parser = html_file)]
    html: Option<PathBuf>,
}

/// How far an audit goes beyond the stored results.
#[derive(Args)]
struct Depth {
    /// How often to give command graders the same work; 0 runs no grader at all
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(..=1000))]
    repeats: usize,
    /// Pay one of the experiment's `judges` to read transcripts, under the cap
    #[arg(long, value_name = "JUDGE")]
    read: Option<String>,
}

impl Audit {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let (audit, halted) = audit(&self.sources, &self.depth, global)?;
        global.print(&audit, |audit| abn_report::audit(audit, self.top))?;
        let chapter = abn_report::audit_chapter(&audit);
        if let [source] = &self.sources.sources[..] {
            keep(Check::Audit, source, &chapter, global);
        }
        if let Some(path) = &self.html {
            let text = abn_report::audit(&audit, self.top);
            write_file(path, &abn_report::chapters_page(&audit.source, &text, &[chapter]))?;
        }
        let Some(reason) = halted else { return Ok(Status::Done) };
        complain("stopped", &reason);
        Ok(Status::Incomplete)
    }
}

/// Also says why it stopped early, if it did.
fn audit(
    sources: &Sources,
    depth: &Depth,
    global: &Global,
) -> Result<(abn_audit::Audit, Option<String>)> {
    let names = &sources.sources;
    let refuse_flags =
        || sources.refuse_flags("an experiment's audit", "audit a table from `abn export`");
    if let [file] = &names[..]
        && is_experiment_file(file)
    {
        refuse_flags()?;
        return experiment::of_file(file, depth, global);
    } else if depth.read.is_some() {
        bail!(
            "--read needs an experiment's judges and cap\nhelp: name one experiment, by its file"
        );
    } else if let [Some(source)] = &sources.experiments(global)?[..] {
        refuse_flags()?;
        return Ok((experiment::of_run(&names[0], source, global)?, None));
    }
    Ok((logs::of_sources(sources, global)?, None))
}

fn store_flag(global: &Global) -> Option<String> {
    global.store.as_ref().map(|folder| format!("--store={}", folder.display()))
}
