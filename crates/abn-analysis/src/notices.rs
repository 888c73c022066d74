//! What a reader must know about figures that are weak or absent.

use std::collections::BTreeSet;

use crate::picks::Picker;
use crate::{Options, Scope};

impl Picker<'_> {
    pub fn notices(&self, tasks: usize, options: &Options) -> Vec<String> {
        let data = self.data;
        let mut notices = Vec::new();
        let mut say = |applies: &dyn Fn(usize) -> bool, sentence: &dyn Fn(&str) -> String| {
            let mut cells =
                data.cells().filter(|&cell| self.cells[cell].quality.is_some() && applies(cell));
            if let Some(first) = cells.next().map(|cell| &self.cells[cell].cell) {
                notices.push(sentence(&match cells.count() {
                    0 => format!("({first})"),
                    others => format!("({first}) and {others} more"),
                }));
            }
        };
        say(&|cell| data.slots(cell).count() < tasks, &|cells| {
            format!(
                "Some of the {tasks} tasks have no trial in {cells}, so the cells' means are over different tasks."
            )
        });
        say(&|cell| data.changed_tasks(cell) > 0, &|cells| {
            format!(
                "Some tasks had other content in {cells} than in the first cell; they are left out of paired figures."
            )
        });
        say(&|cell| data.is_partly_metered(cell), &|cells| {
            format!("A few trials of {cells} lack a cost, so the mean of the others stands for it.")
        });
        if self.cells.iter().any(|cell| cell.cost.is_some()) {
            say(&|cell| self.cells[cell].cost.is_none(), &|cells| {
                format!(
                    "The {} of {cells} are unknown, so the Pareto set leaves that out.",
                    self.unit
                )
            });
        }
        for k in &options.k {
            say(&|cell| !self.cells[cell].pass_at_intervals.contains_key(k), &|cells| {
                format!(
                    "pass@{k} and pass^{k} are undefined for {cells}: they need {k} scored trials of every task."
                )
            });
        }
        if data.scope == Scope::Fixed {
            say(&|cell| data.quality(cell).rerun_variance().is_none(), &|cells| {
                format!(
                    "Some tasks of {cells} have one trial, so the interval is the wider one for tasks like these."
                )
            });
        }
        let editions = BTreeSet::from_iter(self.scored().filter_map(|cell| data.edition(cell)));
        if editions.len() > 1 {
            notices.push(format!(
                "The systems ran in different versions of the harness ({}), so a difference between them may be the harness's.",
                Vec::from_iter(editions).join(", ")
            ));
        }
        if data.scope == Scope::Groups && data.study.tasks.iter().any(|task| task.group.is_none()) {
            notices.push("Each task without a group is resampled on its own.".to_owned());
        }
        let is_unknown = |name: &&String| self.cells.iter().all(|cell| cell.cell.system != **name);
        if let Some(name) = options.baseline.as_ref().filter(is_unknown) {
            notices
                .push(format!("No system is named `{name}`, so nothing is shown relative to it."));
        }
        notices
    }
}
