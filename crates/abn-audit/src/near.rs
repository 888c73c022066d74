//! Wrong answers that differ from the target only in rounding, units or format.

use crate::sitting::{Found, Sitting};
use crate::text::{excerpt, has_any, joined, loose, targets};
use crate::{Check, Try};

/// Per cent, the metric and binary prefixes, and units of time.
const FACTORS: [f64; 8] = [100.0, 1e3, 1e6, 1e9, 1024.0, 60.0, 3600.0, 24.0];
/// A task that says one of these has stated its precision.
const PRECISION: [&str; 6] =
    ["decimal place", "significant", "nearest", "round to", "rounded", "exact value"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Miss {
    /// The half of the coarser one's last place.
    Rounding(f64),
    Scale(f64),
    Format,
}

/// A number as it was written.
struct Figure {
    value: f64,
    decimals: usize,
    digits: usize,
    has_unit: bool,
}

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    sitting.tasks().filter_map(|task| on_task(sitting, task)).collect()
}

fn on_task(sitting: &Sitting<'_>, task: usize) -> Option<Found> {
    let answered: Vec<_> = sitting.tries(task).iter().filter(|it| it.text.is_some()).collect();
    let targets = answered.first().map(|_| targets(&sitting.exam.tasks[task]))?;
    let is_stated = || {
        let paper = sitting.exam.papers.get(task);
        paper.is_some_and(|paper| has_any(&joined(&paper.row.input).to_lowercase(), &PRECISION))
    };
    let near = |it: &Try| {
        let text = it.text.as_deref()?;
        let found = targets.iter().find_map(|target| Some((miss(text, target)?, target)));
        found.filter(|(miss, _)| !matches!(miss, Miss::Rounding(_)) || !is_stated())
    };
    let missed: Vec<_> = answered.iter().copied().filter(|it| near(it).is_some()).collect();
    let (miss, target) = near(missed.first()?)?;
    // Among many wrong answers, one may be near by chance, or a real slip of a factor.
    let is_slip = matches!(miss, Miss::Scale(_))
        && (missed.len() < 2 || 2 * missed.len() < sitting.tries(task).len());
    if is_slip || 2 * missed.len() < answered.len() {
        return None;
    }
    let (how, fix) = match miss {
        Miss::Rounding(half) => (
            "only in rounding".to_owned(),
            format!("State the precision in the task, or use `type: numeric` with `tolerance: {half}`"),
        ),
        Miss::Scale(factor) => (
            format!("by a factor of {factor}, as a change of units does"),
            "State the unit in the task, or list both values as its target".to_owned(),
        ),
        Miss::Format => (
            "only in case, spacing, punctuation or a unit's name".to_owned(),
            "State the format in the task, or use `ignore_case`, `type: numeric` or a list of targets"
                .to_owned(),
        ),
    };
    let evidence = format!(
        "`{}` differs from the target `{}` {how}. Near misses are {} of {} wrong answers.",
        excerpt(missed[0].text.as_deref()?),
        excerpt(target),
        missed.len(),
        answered.len()
    );
    let fix = format!("{fix}. `abn regrade` applies a new grader or target with no model call.");
    Some(sitting.on_task(task, Check::NearMiss, &missed, evidence, &fix))
}

fn miss(answer: &str, target: &str) -> Option<Miss> {
    let (Some(given), Some(wanted)) = (Figure::read(answer), Figure::read(target)) else {
        return (answer != target && loose(answer) == loose(target)).then_some(Miss::Format);
    };
    if given.value == wanted.value {
        // Two units may well differ, and long numbers are equal only as floats.
        let is_comparable = !(given.has_unit && wanted.has_unit) && given.digits < 16;
        let is_same = is_comparable || loose(answer) == loose(target);
        return (answer != target && is_same).then_some(Miss::Format);
    }
    let coarse = if given.decimals < wanted.decimals { &given } else { &wanted };
    let half = 5.0 / 10_f64.powi(coarse.decimals as i32 + 1);
    // 3.4 is no rounding of a target of 3, and 3 is too rough for one of 3.4.
    let is_fine = coarse.digits >= 3 && wanted.decimals > 0 || coarse.decimals >= 2;
    if is_fine && (given.value - wanted.value).abs() <= half * (1.0 + 1e-9) {
        return Some(Miss::Rounding(half));
    }
    let ratio = (given.value / wanted.value).max(wanted.value / given.value);
    FACTORS.into_iter().find(|factor| (ratio / factor - 1.0).abs() < 1e-9).map(Miss::Scale)
}

impl Figure {
    fn read(text: &str) -> Option<Self> {
        let (first, unit) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let bare = first.trim_matches(['$', '€', '£', '%']);
        let number = bare.replace(',', "");
        let is_plain = number.chars().all(|c| c.is_ascii_digit() || "-.".contains(c))
            && bare.split('.').next()?.split(',').skip(1).all(|group| group.len() == 3)
            && unit.chars().all(|c| c.is_alphabetic() || "/°%".contains(c));
        Some(Self {
            value: number.parse().ok().filter(|_| is_plain)?,
            decimals: number.split_once('.').map_or(0, |(_, decimals)| decimals.len()),
            digits: number.replace(['-', '.'], "").trim_start_matches('0').len(),
            has_unit: !unit.is_empty() || bare != first,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_told_from_wrong_answers() {
        for (answer, target, expected) in [
            ("96.12", "96.124991", Some(Miss::Rounding(0.005))),
            ("0.3333", "0.33", Some(Miss::Rounding(0.005))),
            ("0.25", "25", Some(Miss::Scale(100.0))),
            ("5000", "5", Some(Miss::Scale(1000.0))),
            ("1,250 km", "1250", Some(Miss::Format)),
            ("paris.", "Paris", Some(Miss::Format)),
            ("96.13", "96.124991", None),
            ("120.4", "120", None),
            ("3", "3.4", None),
            ("5 km", "5 m", None),
            ("-5", "5", None),
            ("0", "5", None),
            ("1,2", "12", None),
            ("1 2", "12", None),
            ("x+1", "x-1", None),
            ("12345678901234567891", "12345678901234567892", None),
        ] {
            assert_eq!(miss(answer, target), expected, "{answer} against {target}");
        }
    }
}
