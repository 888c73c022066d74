//! The experiment that gives every measure its data.

use std::collections::HashSet;
use std::str::FromStr;

use abn_core::{Model, Provider};
use jiff::civil::{Date, date};
use serde_json::json;

use crate::{FAMILIES, Row, Set, VERSION};

/// The day on which this version of the generators was written. None of its tasks is older.
const WRITTEN: Date = date(2027, 1, 2);
const HARNESS: &str = "standard-1";

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Smoke,
    Minimal,
    Full,
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "smoke" => Ok(Self::Smoke),
            "minimal" => Ok(Self::Minimal),
            "full" => Ok(Self::Full),
            _ => Err("use `smoke`, `minimal` or `full`"),
        }
    }
}

/// A model to examine, as `provider/name` or `provider/name@2026-08-31`.
#[derive(Clone)]
pub struct Entrant {
    model: Model,
    released: Option<Date>,
}

impl FromStr for Entrant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Some names end in `@20260831`, which is no release date.
        let (model, released) = match text.rsplit_once('@') {
            Some((model, day)) if day.contains('-') && day.starts_with(char::is_numeric) => {
                let wrong = |_| format!("`{day}` is not a date such as 2026-08-31");
                (model, Some(day.parse().map_err(wrong)?))
            }
            _ => (text, None),
        };
        Ok(Self { model: model.parse()?, released })
    }
}

impl Entrant {
    /// Systems are named after their models, so the names must differ.
    pub fn distinct(entrants: Vec<Self>) -> Result<Vec<Self>, String> {
        let mut names = HashSet::new();
        if let Some(again) = entrants.iter().find(|entrant| !names.insert(entrant.name())) {
            let fix = "give one of them, and copy its systems in the file for the other";
            return Err(format!("two models are called `{}`\nhelp: {fix}", again.name()));
        }
        Ok(entrants)
    }

    /// The `systems` entry of an experiment that has only this model.
    pub fn alone(&self) -> String {
        format!("  {}:\n    model: {}\n", json!(self.name()), self.spec())
    }

    fn name(&self) -> &str {
        self.model.name.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    fn is_embedded(&self) -> bool {
        self.model.provider == Provider::Local
    }

    fn spec(&self) -> String {
        let price = if self.is_embedded() { ", price: free" } else { "" };
        let provider = json!(self.model.provider);
        let provider = provider.as_str().unwrap_or_default();
        format!("{{provider: {provider}, name: {}{price}}}", json!(self.model.name))
    }
}

pub struct Protocol<'a> {
    pub size: Size,
    pub seed: &'a str,
    /// The day on which the seed was drawn, if that is known.
    pub drawn: Option<Date>,
    pub entrants: &'a [Entrant],
    /// The output tokens of a `1x` budget, if not the size's own.
    pub base_budget: Option<u64>,
}

impl Protocol<'_> {
    pub fn tasks(&self) -> Vec<Row> {
        let levels: &[usize] = match self.size {
            Size::Smoke => &[1],
            Size::Minimal => &[1, 4, 7],
            Size::Full => &[1, 2, 4, 7, 10, 12],
        };
        let rows = FAMILIES.iter().enumerate().flat_map(|(at, family)| {
            // A smoke test has variants of one family in each tier.
            let variants = self.size != Size::Smoke || at % 3 == 0;
            Set { seed: self.seed, levels, count: 1, variants }.rows(family).collect::<Vec<_>>()
        });
        rows.collect()
    }

    /// The text of the experiment file.
    pub fn experiment(&self) -> String {
        let all = "[1, 2, 10, 100, 1000]";
        let (name, agents, budgets, times, repeats, base, cap) = match self.size {
            Size::Smoke => ("smoke", "[1, 2]", "[1x, 2x]", "[5m]", 1, 250, 2 * self.entrants.len()),
            Size::Minimal => ("minimal", all, "[1x, 2x, 10x]", "[2h]", 1, 4000, 25),
            Size::Full => ("full", all, "[1x, 2x, 10x, 100x]", "[5m, 30m, 2h, 8h]", 3, 4000, 25),
        };
        let systems = self.entrants.iter().zip(1..).map(|(entrant, at)| self.systems(entrant, at));
        format!(
            include_str!("protocol.yaml"),
            version = VERSION,
            name = name,
            created = self.drawn.unwrap_or(WRITTEN).max(WRITTEN),
            agents = agents,
            base = self.base_budget.unwrap_or(base),
            budgets = budgets,
            times = times,
            repeats = repeats,
            cap = cap,
            systems = systems.collect::<Vec<_>>().join("\n").trim_end(),
        )
    }

    fn systems(&self, entrant: &Entrant, number: usize) -> String {
        let (name, is_smoke) = (entrant.name(), self.size == Size::Smoke);
        let released = entrant.released.map(|day| format!("    released: {day}\n"));
        let system = |suffix: &str, keys: &str| {
            let model = match suffix {
                "" => format!("&model{number} {}", entrant.spec()),
                _ => format!("*model{number}"),
            };
            let (title, generation) = (json!(format!("{name}{suffix}")), json!(name));
            let released = released.as_deref().unwrap_or_default();
            format!(
                "  {title}:\n    model: {model}\n    generation: {generation}\n{released}{keys}"
            )
        };
        let lone = "regime: [per-agent], topology: [independent]";
        let controlled = |harness| format!("    track: controlled\n    harness: {harness}\n");
        let (mut text, tools);
        if entrant.is_embedded() {
            text = "  # An embedded model cannot call tools, so it has no arms that need them.\n"
                .to_owned();
            text += &system("", &controlled(format!("{HARNESS}/no-tools")));
            tools = "";
        } else {
            text = system("", &controlled(HARNESS.to_owned()));
            let repeats = if is_smoke { 1 } else { 5 };
            for arm in ["no-tools", "no-prompt", "careful", "stateless"] {
                let grid = format!("{{agents: [1], {lone}, repeats: {repeats}}}");
                let keys = format!("    harness: {HARNESS}/{arm}\n    grid: {grid}\n");
                text += &system(&format!("/{arm}"), &keys);
            }
            tools =
                "      tools: [bash, read_file, write_file, edit_file]\n      max_turns: 10000\n";
        }
        let agents = if is_smoke { "[2]" } else { "[1, 10, 100]" };
        text += "  # To fill in: the best harness, tools and grid that you have. This is only a start.\n";
        text + &system(
            "/max",
            &format!(
                "    track: max-elicited\n    harness:\n      system: Work step by step, and check your result.\n\
                {tools}    grid: {{agents: {agents}, {lone}}}\n"
            ),
        )
    }
}
