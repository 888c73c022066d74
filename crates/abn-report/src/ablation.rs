//! An ablation: what was found, the arms, then each measure's effects.

use abn_analysis::{Ablation, Delta, Direction, Effect, EffectKind, Unit};
use abn_core::{Cell, Spent, Study};
use serde_json::{Value, json};

use crate::chapter::{Chapter, chapters_page};
use crate::figures::{UNKNOWN, amount, count, counted, difference, score, signed, uncorrected};
use crate::spend::spend;
use crate::table::Table;
use crate::text::{hang, plain, wrap};

pub struct AblationView<'a> {
    name: &'a str,
    cells: &'a [Ablation],
    grid: &'a [Cell],
    spent: &'a Spent,
    notices: &'a [String],
}

/// There is at least one of `cells`, which are the study's.
pub fn ablation<'a>(cells: &'a [Ablation], study: &'a Study) -> AblationView<'a> {
    AblationView {
        name: &study.name,
        cells,
        grid: &study.cells,
        spent: &study.spent,
        notices: &study.notices,
    }
}

/// A title, the unit of all but quality, and which of an effect's figures it is.
type Measure = (String, Option<Unit>, fn(&Effect) -> Option<Delta>);

impl AblationView<'_> {
    pub fn terminal(&self) -> String {
        let mut blocks = Vec::new();
        for found in self.cells {
            blocks.extend([wrap(&self.headline(found)), arms(found).to_string()]);
            blocks.extend(measures(found).iter().map(|measure| effects(found, measure)));
            blocks.push(wrap(&method(found)));
        }
        blocks.push(wrap(&spend(self.spent).join(" ")));
        blocks.push(Vec::from_iter(self.notes().iter().map(|it| hang("Note: ", it))).join("\n"));
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }

    /// One file that loads nothing else.
    pub fn html(&self) -> String {
        let mut chapters = self.chapters();
        chapters[0].details = spend(self.spent).join(" ");
        chapters_page(self.name, &self.terminal(), &chapters)
    }

    /// One for each point of the grid.
    pub fn chapters(&self) -> Vec<Chapter> {
        let chapter = |found: &Ablation| {
            let arms = found.arms.iter().map(|arm| {
                let text = arm.quality.map_or(UNKNOWN.into(), score);
                let own = Cell { system: arm.system.clone(), ..found.cell.clone() };
                json!({
                    "label": plain(&arm.system),
                    "text": text,
                    "estimate": arm.quality,
                    "shown": true,
                    "cell": self.grid.iter().position(|cell| *cell == own),
                })
            });
            let note = "An arm is the system with some of its factors switched on. Lines are 95% intervals.";
            let mut plots = vec![
                json!({"title": "Quality of each arm", "note": note, "rows": Value::from_iter(arms)}),
            ];
            let note = "What each factor changes. The upright line is zero, and a hollow point is an effect whose direction is undecided.";
            for (title, unit, measure) in measures(found) {
                let rows = found.effects.iter().filter_map(|effect| {
                    let delta = measure(effect)?;
                    Some(json!({
                        "label": plain(&label(effect)),
                        "text": figure(delta, unit),
                        "estimate": delta.difference,
                        "shown": delta.direction != Direction::Undecided,
                    }))
                });
                plots.push(
                    json!({"title": format!("{title}: effects"), "note": note, "rows": Value::from_iter(rows)}),
                );
            }
            Chapter {
                title: "Ablation",
                headline: plain(&self.headline(found)),
                conditions: method(found),
                notices: self.notes().iter().map(|note| plain(note)).collect(),
                plots,
                ..Chapter::default()
            }
        };
        self.cells.iter().map(chapter).collect()
    }

    fn headline(&self, found: &Ablation) -> String {
        match self.cells.len() {
            1 => finding(found),
            _ => format!("At {}: {}", found.cell, finding(found)),
        }
    }

    fn notes(&self) -> Vec<String> {
        let ties = self.cells[0].inseparable.iter().map(|tie| {
            let [a, b] = &tie.factors;
            format!("{a} and {b} cannot be fully separated: {}.", tie.reason)
        });
        let errors: u64 =
            self.cells.iter().flat_map(|found| &found.arms).map(|arm| arm.outcomes.error).sum();
        let errors = (errors > 0).then(|| {
            let rule = "An effect on quality must hold with those at their worst.";
            format!("{} ended in an error. {rule}", counted(errors, "trial"))
        });
        let effects = self.cells.iter().flat_map(|found| &found.effects);
        let doubted = Vec::from_iter(effects.filter_map(|it| it.uncorrected_bias));
        let bias = doubted.first().map(|bias| {
            let (effects, why) =
                (counted(doubted.len() as u64, "effect"), uncorrected(*bias, false));
            format!("The direction of {effects} on quality is withheld. People's labels {why}.")
        });
        ties.chain(errors).chain(bias).chain(self.notices.iter().cloned()).collect()
    }
}

fn measures(found: &Ablation) -> [Measure; 3] {
    [
        ("Quality".into(), None, |effect| effect.quality),
        (format!("Cost in {}", found.unit), Some(found.unit), |effect| effect.cost),
        ("Latency".into(), Some(Unit::Seconds), |effect| effect.latency),
    ]
}

fn method(found: &Ablation) -> String {
    format!(
        "Paired on {}. Cost and latency are a trial's. An interaction is what factors do together \
         beyond the sum of their parts. All {} intervals of effects hold together with 95% \
         confidence.",
        counted(found.tasks as u64, "task"),
        found.comparisons,
    )
}

fn finding(found: &Ablation) -> String {
    if found.tasks == 0 {
        return "No task has a score in every arm, so nothing can be compared.".into();
    }
    let sentence = |effect: &Effect| {
        let delta = effect.quality?;
        let verb = match delta.direction {
            Direction::Higher => "raises",
            Direction::Lower => "lowers",
            Direction::Undecided => return None,
        };
        let size = delta.difference.mean.abs();
        let of = effect.of.join(" and ");
        let subject = match effect.kind {
            EffectKind::Alone => format!("On its own, {of}"),
            EffectKind::Interaction => format!("The interaction of {of}"),
            EffectKind::Last => format!("Added last, {of}"),
            EffectKind::Model => "In the upgrade, the model".into(),
            EffectKind::Harness => "In the upgrade, the harness".into(),
            _ => return None,
        };
        Some(format!("{subject} {verb} quality by {size:.3}."))
    };
    let (last, others): (Vec<_>, Vec<_>) =
        found.effects.iter().partition(|effect| effect.kind == EffectKind::Last);
    let mut sentences = Vec::from_iter(others.into_iter().filter_map(sentence));
    // It repeats what those say, if they say anything.
    if sentences.is_empty() {
        sentences.extend(last.into_iter().filter_map(sentence));
    }
    if sentences.is_empty() {
        let none = "No factor on its own, and no interaction, is shown to change quality.";
        return format!("{none} The intervals say how large an effect could have been missed.");
    }
    sentences.join(" ")
}

fn arms(found: &Ablation) -> Table {
    let mut table = Table::new(&["Arm"], &["Quality", "Cost", "Latency", "Errors"]);
    for arm in &found.arms {
        let mean = |unit, value: Option<f64>| value.map_or(UNKNOWN.into(), |it| amount(unit, it));
        table.row([
            arm.system.clone(),
            arm.quality.map_or(UNKNOWN.into(), score),
            mean(found.unit, arm.cost),
            mean(Unit::Seconds, arm.seconds),
            count(arm.outcomes.error),
        ]);
    }
    table
}

fn effects(found: &Ablation, (title, unit, measure): &Measure) -> String {
    if found.effects.iter().all(|effect| measure(effect).is_none()) {
        return format!("{title}: {UNKNOWN}.");
    }
    let mut table = Table::new(&[title], &["Effect", "Found"]);
    for effect in &found.effects {
        let Some(delta) = measure(effect) else {
            table.row([label(effect), UNKNOWN.into()]);
            continue;
        };
        let direction = match delta.direction {
            Direction::Higher => "higher",
            Direction::Lower => "lower",
            Direction::Undecided => "-",
        };
        table.row([label(effect), figure(delta, *unit), direction.into()]);
    }
    table.to_string()
}

fn figure(delta: Delta, unit: Option<Unit>) -> String {
    match unit {
        Some(unit) => signed(delta.difference, |value| {
            format!("{}{}", if value < 0.0 { '-' } else { '+' }, amount(unit, value.abs()))
        }),
        None => difference(delta.difference),
    }
}

fn label(effect: &Effect) -> String {
    let of = effect.of.join(" × ");
    match effect.kind {
        EffectKind::Alone => format!("{of} alone"),
        EffectKind::Interaction => of,
        EffectKind::Last => format!("{of} added last"),
        EffectKind::Versus => format!("all against {of}"),
        EffectKind::Upgrade => "the whole upgrade".into(),
        EffectKind::Model => "the model's part".into(),
        EffectKind::Harness => "the harness's part".into(),
        EffectKind::ModelByHarness => "model × harness".into(),
    }
}
