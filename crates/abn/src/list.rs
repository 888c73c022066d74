use std::path::Path;

use abn_report::{Table, count, counted, wrap};
use abn_view::{Entry, catalog};
use anyhow::Result;
use clap::Args;

use crate::{Global, Status};

/// More names than this would crowd out the rest of a row.
const FEW_SYSTEMS: usize = 4;

#[derive(Args)]
pub struct List {}

impl List {
    pub fn execute(&self, global: &Global) -> Result<Status> {
        let store = global.store(Path::new(""));
        global.print(&catalog(&store)?, |entries| match entries.is_empty() {
            true => wrap(&format!(
                "There is nothing in {}. `abn demo`, `abn run FILE` and `abn import LOG` add to it, and --store names another.",
                store.display()
            )),
            false => table(entries),
        })?;
        Ok(Status::Done)
    }
}

fn table(entries: &[Entry]) -> String {
    let mut table = Table::new(&["Name", "Kind", "Systems"], &["Runs", "Last run (UTC)"]);
    for Entry { name, kind, systems, runs, last_run } in entries {
        let systems = match systems.len() {
            ..=FEW_SYSTEMS => systems.join(", "),
            many => counted(many as u64, "system"),
        };
        let runs = runs.map_or(String::new(), |runs| count(runs as u64));
        let last = last_run.map_or(String::new(), |at| at.strftime("%F %R").to_string());
        table.row([name.as_str(), kind, &systems, &runs, &last]);
    }
    format!(
        "{table}\n\nRead one with `abn report NAME` or `abn show NAME`, or all with `abn view`."
    )
}
