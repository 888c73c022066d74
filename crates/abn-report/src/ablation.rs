//! An ablation as text within 80 columns: what was found, the arms, then each measure's effects.

use abn_analysis::{Ablation, Delta, Direction, Effect, EffectKind, Unit};
use abn_core::Spent;

use crate::figures::{UNKNOWN, amount, count, counted, difference, score, signed};
use crate::spend::spend;
use crate::table::Table;
use crate::text::{hang, wrap};

pub fn ablation(found: &Ablation, spent: &Spent, notices: &[String]) -> String {
    let cost = format!("Cost in {}", found.unit);
    let mut blocks = vec![
        wrap(&finding(found)),
        arms(found).to_string(),
        effects(found, "Quality", None, |effect| effect.quality),
        effects(found, &cost, Some(found.unit), |effect| effect.cost),
        effects(found, "Latency", Some(Unit::Seconds), |effect| effect.latency),
        wrap(&format!(
            "Paired on {}. Cost and latency are a trial's. An interaction is what factors do \
             together beyond the sum of their parts. All {} intervals of effects hold together \
             with 95% confidence.",
            counted(found.tasks as u64, "task"),
            found.comparisons,
        )),
        wrap(&spend(spent).join(" ")),
    ];
    let ties = found.inseparable.iter().map(|tie| {
        let [a, b] = &tie.factors;
        format!("{a} and {b} cannot be fully separated: {}.", tie.reason)
    });
    let errors: u64 = found.arms.iter().map(|arm| arm.outcomes.error).sum();
    let errors = (errors > 0).then(|| {
        let trials = counted(errors, "trial");
        format!(
            "{trials} ended in an error. An effect on quality must hold with those at their worst."
        )
    });
    let notes = ties.chain(errors).chain(notices.iter().cloned());
    blocks.push(Vec::from_iter(notes.map(|note| hang("Note: ", &note))).join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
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
            EffectKind::Model => "In the upgrade, the model".into(),
            EffectKind::Harness => "In the upgrade, the harness".into(),
            _ => return None,
        };
        Some(format!("{subject} {verb} quality by {size:.3}."))
    };
    let sentences = Vec::from_iter(found.effects.iter().filter_map(sentence));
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

fn effects(
    found: &Ablation,
    title: &str,
    unit: Option<Unit>,
    measure: fn(&Effect) -> Option<Delta>,
) -> String {
    if found.effects.iter().all(|effect| measure(effect).is_none()) {
        return format!("{title}: {UNKNOWN}.");
    }
    let mut table = Table::new(&[title], &["Effect", "Found"]);
    for effect in &found.effects {
        let Some(delta) = measure(effect) else {
            table.row([label(effect), UNKNOWN.into()]);
            continue;
        };
        let figure = match unit {
            Some(unit) => signed(delta.difference, |value| {
                format!("{}{}", if value < 0.0 { '-' } else { '+' }, amount(unit, value.abs()))
            }),
            None => difference(delta.difference),
        };
        let direction = match delta.direction {
            Direction::Higher => "higher",
            Direction::Lower => "lower",
            Direction::Undecided => "-",
        };
        table.row([label(effect), figure, direction.into()]);
    }
    table.to_string()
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
