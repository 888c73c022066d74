//! What differs between two cells besides their results.

use std::collections::BTreeMap;

use abn_core::{Regime, Topology};

use crate::data::Data;
use crate::{Differs, merge_of};

const MODEL_SETTINGS: [&str; 2] = ["model", "served model"];

impl Data<'_> {
    pub fn differs(&self, baseline: usize, candidate: usize) -> Vec<Differs> {
        let mut values: BTreeMap<&str, [Option<String>; 2]> = BTreeMap::new();
        for (side, cell) in [baseline, candidate].into_iter().enumerate() {
            for (setting, value) in self.settings(cell) {
                values.entry(setting).or_default()[side] = value;
            }
        }
        // A lone agent has no merge, which follows from the agents and need not be said twice.
        values.retain(|setting, sides| *setting != "merge" || sides.iter().all(Option::is_some));
        let differing = values.into_iter().filter(|(_, [a, b])| a != b);
        differing
            .map(|(setting, [baseline, candidate])| Differs {
                setting: setting.to_owned(),
                baseline,
                candidate,
            })
            .collect()
    }

    /// Whether nothing but the model differs. `None` if that cannot be told.
    pub fn is_controlled(&self, baseline: usize, candidate: usize) -> Option<bool> {
        let is_recorded = |cell| {
            let conditions = self.conditions(cell);
            conditions.harness_version.is_some() || !conditions.settings.is_empty()
        };
        match self
            .differs(baseline, candidate)
            .iter()
            .all(|differs| MODEL_SETTINGS.contains(&&*differs.setting))
        {
            true => (is_recorded(baseline) && is_recorded(candidate)).then_some(true),
            false => Some(false),
        }
    }

    /// An outside harness that arranges its own agents says so in a `topology` setting.
    pub fn is_independent(&self, cell: usize) -> bool {
        let declared = self.conditions(cell).settings.get("topology");
        self.study.cells[cell].topology == Topology::Independent
            && declared.is_none_or(|name| name == "independent")
    }

    fn settings(&self, cell: usize) -> impl Iterator<Item = (&str, Option<String>)> {
        let (conditions, cell) = (self.conditions(cell), &self.study.cells[cell]);
        let list = |items: &[String]| {
            let mut items = items.to_vec();
            items.sort();
            (!items.is_empty()).then(|| items.join(", "))
        };
        let regime = if cell.regime == Regime::Total { "total" } else { "per-agent" };
        let fixed = [
            (MODEL_SETTINGS[0], conditions.model.clone()),
            (MODEL_SETTINGS[1], list(&conditions.served_models)),
            ("agents", Some(cell.agents.to_string())),
            ("budget", cell.budget.map(|budget| budget.to_string())),
            ("budget told", Some(cell.told.to_string())),
            ("time", cell.time.map(|time| time.to_string())),
            ("effort", cell.effort.clone()),
            ("regime", Some(regime.to_owned())),
            ("topology", Some(format!("{:?}", cell.topology).to_lowercase())),
            ("merge", merge_of(cell).map(|merge| format!("{merge:?}").to_lowercase())),
            ("harness version", conditions.harness_version.clone()),
            ("tools", list(&conditions.tools)),
            ("context limit", conditions.context_limit.map(|limit| limit.to_string())),
        ];
        fixed.into_iter().chain(
            conditions.settings.iter().map(|(name, value)| (name.as_str(), Some(value.clone()))),
        )
    }
}
