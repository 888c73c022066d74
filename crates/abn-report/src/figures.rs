//! How numbers are written.

use std::time::Duration;

use abn_analysis::{CellReport, Correction, Estimate, Scope, Unit};
use abn_core::Usd;

pub(crate) const UNKNOWN: &str = "unknown";

/// `1,234`.
pub fn count(number: u64) -> String {
    let mut text = number.to_string();
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

/// `1 task` or `1,234 tasks`, for a noun whose plural takes an s.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number))
}

/// `250ms`, `4.2s`, `5m 3s`, `2h` or `3d 4h`: the two largest units, rounded.
pub fn duration(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    if seconds > 0.0 && seconds < 0.9995 {
        return format!("{}ms", number(seconds * 1e3));
    }
    if seconds < 59.95 {
        return format!("{}s", number(seconds));
    }
    let (step, ratio, large, small) = match seconds {
        ..3_599.5 => (1.0, 60, 'm', 's'),
        ..86_370.0 => (60.0, 60, 'h', 'm'),
        _ => (3_600.0, 24, 'd', 'h'),
    };
    let steps = (seconds / step).round() as u64;
    match (steps / ratio, steps % ratio) {
        (whole, 0) => format!("{whole}{large}"),
        (whole, rest) => format!("{whole}{large} {rest}{small}"),
    }
}

/// Three significant digits, or every digit before the point.
pub(crate) fn number(value: f64) -> String {
    if value < 0.0 {
        return format!("-{}", number(-value));
    }
    // Below this range is what is left of a sum that cancels out.
    if !(1e-15..99.95).contains(&value) {
        return count(value.round() as u64);
    }
    let decimals = (2.0 - value.log10().floor()) as usize;
    let text = format!("{value:.decimals$}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A number below 1,000 and the SI prefix that scales it.
fn scaled(mut value: f64) -> (String, &'static str) {
    for prefix in ["", "k", "M", "G", "T", "P", "E"] {
        if value < 999.5 {
            return (number(value), prefix);
        }
        value /= 1e3;
    }
    (number(value), "Z")
}

/// A cost as short as it can be, for a column whose heading names the unit.
pub(crate) fn amount(unit: Unit, value: f64) -> String {
    let short = match unit {
        Unit::Usd => Usd::from_dollars(value).map(|usd| usd.to_string()),
        Unit::Seconds => Duration::try_from_secs_f64(value).ok().map(duration),
        _ if !value.is_finite() => None,
        _ if value < 1e6 => Some(number(value)),
        _ => Some(scaled(value)).map(|(digits, prefix)| digits + prefix),
    };
    short.unwrap_or_else(|| UNKNOWN.into())
}

/// A cost with its unit, for a sentence.
pub(crate) fn spelt(unit: Unit, value: f64) -> String {
    match unit {
        Unit::Usd | Unit::Seconds => amount(unit, value),
        Unit::Flops => {
            let (digits, prefix) = scaled(value);
            let ending = if digits == "1" { "" } else { "s" };
            format!("{digits} {prefix}FLOP{ending}")
        }
        _ if value == 1.0 => format!("1 {}", unit.to_string().trim_end_matches('s')),
        _ => format!("{} {unit}", amount(unit, value)),
    }
}

/// `~` if a cell's cost in this unit was worked out rather than counted.
pub(crate) fn tilde(unit: Unit, cell: &CellReport) -> &'static str {
    let estimated = match unit {
        Unit::Flops | Unit::Joules => true,
        Unit::Agents | Unit::ToolCalls => false,
        _ => cell.per_trial.estimated,
    };
    if estimated { "~" } else { "" }
}

/// `0.730–0.770`.
pub(crate) fn span(low: f64, high: f64) -> String {
    format!("{low:.3}–{high:.3}")
}

/// `0.750 (0.730–0.770)`.
pub fn score(quality: Estimate) -> String {
    format!("{:.3} ({})", quality.mean, span(quality.low, quality.high))
}

/// An interval whose top may be open: `2–5`, or `2 or more`.
pub(crate) fn between(low: f64, high: f64, write: impl Fn(f64) -> String) -> String {
    if high.is_finite() {
        format!("{}–{}", write(low), write(high))
    } else {
        format!("{} or more", write(low))
    }
}

/// `$0.43 ($0.31–$0.80)`.
pub(crate) fn cost(unit: Unit, found: Estimate) -> String {
    let write = |cost| amount(unit, cost);
    format!("{} ({})", write(found.mean), between(found.low, found.high, write))
}

/// `4.5 (3.2–6.1)`, for a figure that cannot be negative.
pub(crate) fn quantity(found: Estimate) -> String {
    format!("{} ({})", number(found.mean), between(found.low, found.high, number))
}

/// `-2 (-5 to 1)`, where a dash would be taken for a sign. Either end may be open.
pub(crate) fn signed(found: Estimate, write: impl Fn(f64) -> String) -> String {
    let range = match (found.low.is_finite(), found.high.is_finite()) {
        (true, true) => format!("{} to {}", write(found.low), write(found.high)),
        (true, false) => format!("{} or more", write(found.low)),
        (false, true) => format!("{} or less", write(found.high)),
        (false, false) => "unbounded".into(),
    };
    format!("{} ({range})", write(found.mean))
}

/// `+0.090 (+0.030 to +0.170)`.
pub fn difference(found: Estimate) -> String {
    signed(found, |gain| format!("{gain:+.3}"))
}

/// What intervals speak of.
pub(crate) fn scope(scope: Scope) -> &'static str {
    match scope {
        Scope::Tasks => "tasks like these",
        Scope::Groups => "groups of tasks like these",
        Scope::Fixed => "exactly these tasks",
    }
}

/// Why a verdict is withheld, to follow "labels". `labels_help` if new ones might correct the figure.
pub(crate) fn uncorrected(bias: Estimate, labels_help: bool) -> String {
    let labels =
        "or, for single agents on all their tasks, a labelled sample of these very attempts";
    format!(
        "show a bias of {} that could decide this and is not corrected; it needs a better judge and \
         `abn regrade`{}",
        difference(bias),
        if labels_help { format!(", {labels}") } else { String::new() }
    )
}

/// What people's labels make of a figure, to follow "labels".
pub(crate) fn corrected(found: Correction, write: fn(Estimate) -> String) -> String {
    let (bias, figure) = (difference(found.bias), write(found.corrected));
    match found.decides {
        true => format!("show a bias of {bias}, so the verdict goes by {figure}"),
        false => format!("put it at {figure}, which shows no bias"),
    }
}
