//! What a gate judged: enough to go back to the baseline.

use abn_core::{Cell, Conditions, System};
use abn_logs::Collection;
use serde::Serialize;

#[derive(Serialize)]
pub struct Configuration<'a> {
    /// Its selector.
    pub name: String,
    cell: &'a Cell,
    conditions: &'a Conditions,
    /// As an experiment file declares it. `None` for other sources.
    pub system: Option<System>,
}

impl<'a> Configuration<'a> {
    pub fn of(found: &'a Collection, place: usize, mut system: Option<System>) -> Self {
        let cell = &found.study.cells[place];
        // Records end up in CI logs and commits, and a header that is spelt out may be a credential.
        for value in system.iter_mut().flat_map(|system| system.model.headers.values_mut()) {
            if !value.contains("${") {
                *value = "(left out)".into();
            }
        }
        let conditions = &found.study.systems[&cell.system];
        Self { name: found.selector(place), cell, conditions, system }
    }

    pub fn graders(&self) -> Option<&String> {
        self.conditions.settings.get("graders")
    }
}
