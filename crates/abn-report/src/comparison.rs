//! A comparison as text within 80 columns: the verdict, the figures, then all that qualifies them.

use abn_analysis::{Change, Comparison, Estimate, Flip, More, Side, Unit, Verdict};

use crate::figures::{
    UNKNOWN, amount, between, corrected, count, counted, number, scope, score, spelt, uncorrected,
};
use crate::table::Table;
use crate::text::{hang, wrap};

/// How many tasks a list names. The JSON has them all.
const NAMED: usize = 8;
/// The characters of a setting's value that are shown.
const LONGEST: usize = 120;

/// One comparison in full, or several with one baseline as a table. `name` names a side.
pub fn comparisons(
    all: &[Comparison],
    name: &dyn Fn(&Side) -> String,
    notices: &[String],
) -> String {
    let mut blocks = match all {
        [one] => single(one, &name(&one.baseline), &name(&one.candidate)),
        _ => several(all, name),
    };
    let notices: Vec<_> = notices.iter().map(|notice| hang("Note: ", notice)).collect();
    blocks.push(notices.join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn single(found: &Comparison, baseline: &str, candidate: &str) -> Vec<String> {
    let Some(difference) = found.difference else {
        let headline =
            format!("Undecided: no task has a score for both {candidate} and {baseline}.");
        return vec![wrap(&headline), unpaired(found), differs(found)];
    };
    let margin = found.margin;
    let verdict = match found.verdict {
        Verdict::Better => format!("Better: {candidate} scores higher than {baseline}."),
        Verdict::Worse => format!("Worse: {candidate} scores lower than {baseline}."),
        Verdict::Equivalent => {
            format!("Equivalent: {candidate} scores within {margin} of {baseline}.")
        }
        Verdict::Undecided if found.rests_on_upper_bound => format!(
            "Undecided: a verdict on {candidate} against {baseline} would rest on an upper bound, which no deployed system could reach."
        ),
        Verdict::Undecided => format!(
            "Undecided: {candidate} is not shown to be better than {baseline}, worse, or within {margin} of it."
        ),
    };
    let scope = scope(found.scope);
    let mut evidence = format!(
        "The difference in quality is {} over {}, p {}. Intervals are 95%, for {scope}.",
        signed(difference),
        counted(found.tasks as u64, "paired task"),
        p_value(found),
    );

    if let Some(correction) = found.correction {
        evidence +=
            &format!(" That is by the judges; people's labels {}.", corrected(correction, signed));
    }

    if let Some(bias) = found.uncorrected_bias {
        evidence +=
            &format!(" That is by the judges; people's labels {}.", uncorrected(bias, true));
    }

    let mut table = Table::new(&[""], &["Baseline", "Candidate", "Change"]);
    let quality = |side: &Side| side.quality.map_or(UNKNOWN.into(), score);
    table.row([
        "Quality".into(),
        quality(&found.baseline),
        quality(&found.candidate),
        signed(difference),
    ]);
    let latency = (found.unit != Unit::Seconds).then_some(("Time", Unit::Seconds, found.latency));
    let cost = format!("Cost, {}", found.unit);
    for (label, unit, change) in [(&*cost, found.unit, found.cost)].into_iter().chain(latency) {
        if let Some(change) = change {
            let (old, new) = (amount(unit, change.baseline), amount(unit, change.candidate));
            table.row([label.into(), old, new, ratio(Some(change))]);
        }
    }
    let remark = match found.cost.map(|change| change.estimated) {
        None => "\nThe cost of one side or both is unknown.",
        Some(true) => "\nThe cost of one side or both is an estimate.",
        Some(false) => "",
    };
    vec![
        wrap(&format!("{verdict} {evidence}")),
        format!("{table}{remark}"),
        errors(found),
        to_settle(found),
        flipped(&found.flipped),
        unpaired(found),
        differs(found),
    ]
}

fn several(all: &[Comparison], name: &dyn Fn(&Side) -> String) -> Vec<String> {
    let mut ranked: Vec<_> = all.iter().collect();
    let gain = |found: &Comparison| found.difference.map_or(f64::MIN, |difference| difference.mean);
    ranked.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let mut table = Table::new(&["Candidate"], &["Verdict", "Difference", "Cost"]);
    let mut caveats = Vec::new();
    for found in ranked {
        let name = name(&found.candidate);
        let cost = found.cost.and_then(|change| change.ratio);
        table.row([
            name.clone(),
            word(found.verdict).into(),
            found.difference.map_or(UNKNOWN.into(), signed),
            cost.map_or(UNKNOWN.into(), |ratio| format!("{}x", number(ratio.mean))),
        ]);
        let left_out: usize = lists(found).iter().map(|(_, tasks)| tasks.len()).sum();
        let doubts = [
            (left_out > 0).then(|| format!("{} not paired", counted(left_out as u64, "task"))),
            (found.errors.filter(|errors| errors.could_change_verdict))
                .map(|_| "errors could change the verdict".into()),
            found.rests_on_upper_bound.then(|| "a verdict would rest on an upper bound".into()),
            (found.correction.filter(|it| it.decides))
                .map(|it| format!("people's labels {}", corrected(it, signed))),
            found.uncorrected_bias.map(|it| format!("people's labels {}", uncorrected(it, true))),
            (found.controlled == Some(false)).then(|| "more than the model differs".into()),
        ];
        let doubts: Vec<String> = doubts.into_iter().flatten().collect();
        if !doubts.is_empty() {
            caveats.push(wrap(&format!("{name}: {}.", doubts.join("; "))));
        }
    }
    let tally =
        [Verdict::Better, Verdict::Worse, Verdict::Equivalent, Verdict::Undecided].map(|verdict| {
            let with = all.iter().filter(|found| found.verdict == verdict);
            format!("{} {}", count(with.count() as u64), word(verdict))
        });
    let Some(first) = all.first() else {
        return Vec::new();
    };
    let note = format!(
        "Differences are in quality, paired by task. The 95% intervals hold for all {} candidates at \
         once. Equivalent is within {}. Cost is in {}, over the baseline's. Name one candidate to see \
         it in full.",
        all.len(),
        first.margin,
        first.unit
    );
    vec![
        wrap(&format!("Against {}: {}.", name(&first.baseline), tally.join(", "))),
        format!("{table}\n{}", wrap(&note)),
        caveats.join("\n"),
    ]
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Better => "better",
        Verdict::Worse => "worse",
        Verdict::Equivalent => "equivalent",
        Verdict::Undecided => "undecided",
    }
}

fn signed(Estimate { mean, low, high }: Estimate) -> String {
    format!("{mean:+.3} ({low:+.3}, {high:+.3})")
}

fn p_value(found: &Comparison) -> String {
    match found.p_value {
        Some(..0.001) => "< 0.001".into(),
        Some(p) => format!("= {p:.3}"),
        None => UNKNOWN.into(),
    }
}

fn ratio(change: Option<Change>) -> String {
    change.and_then(|change| change.ratio).map_or(String::new(), |ratio| {
        format!("{}x ({})", number(ratio.mean), between(ratio.low, ratio.high, number))
    })
}

fn errors(found: &Comparison) -> String {
    let Some(errors) = found.errors else {
        return String::new();
    };
    let effect = match errors.could_change_verdict {
        true => format!(
            "They could change the verdict, which without them is {}.",
            word(errors.verdict_without)
        ),
        false => "They cannot change the verdict.".into(),
    };
    wrap(&format!(
        "Errors: {} of the baseline and {} of the candidate have no score. With any scores, the \
         difference would be from {:+.3} to {:+.3}. {effect}",
        counted(found.baseline.errors, "trial"),
        count(found.candidate.errors),
        errors.range.low,
        errors.range.high
    ))
}

fn to_settle(found: &Comparison) -> String {
    let Some(plan) = &found.to_settle else {
        return String::new();
    };
    let way = |more: &Option<More>, noun: &str, ending: &str| {
        let more = more.as_ref()?;
        let cost = more.cost.iter().next();
        let cost = cost.map_or(String::new(), |(unit, cost)| format!(" ({})", spelt(*unit, *cost)));
        Some(format!("{}{ending}{cost}", counted(more.count, noun)))
    };
    let ways =
        [way(&plan.tasks, "more task", ""), way(&plan.repeats, "more repeat", " of each task")];
    let ways: Vec<String> = ways.into_iter().flatten().collect();
    wrap(&match ways[..] {
        [] => "To settle it: these results cannot tell how much more it would take.".into(),
        _ => format!(
            "To settle it: about {} would give a verdict four times in five if the difference is what it seems.",
            ways.join(" or ")
        ),
    })
}

fn named<'a>(ids: impl ExactSizeIterator<Item = &'a str>) -> String {
    let others = ids.len().saturating_sub(NAMED);
    let shown = ids.take(NAMED).collect::<Vec<_>>().join(", ");
    if others == 0 { shown } else { format!("{shown} and {} more", count(others as u64)) }
}

/// A line for each list that is not empty.
fn listing(title: &str, lists: &[(&str, Vec<&str>)]) -> String {
    let lines = lists.iter().filter(|(_, ids)| !ids.is_empty()).map(|(label, ids)| {
        hang(
            "  ",
            &format!("{label} ({}): {}", count(ids.len() as u64), named(ids.iter().copied())),
        )
    });
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { String::new() } else { format!("{title}\n{}", lines.join("\n")) }
}

fn flipped(flips: &[Flip]) -> String {
    let (lost, gained) =
        flips.split_at(flips.partition_point(|flip| flip.candidate < flip.baseline));
    let lists = [
        ("Lower", lost.iter().map(|flip| &*flip.task).collect()),
        ("Higher", gained.iter().rev().map(|flip| &*flip.task).collect()),
    ];
    listing("Tasks whose score changed", &lists)
}

fn lists(found: &Comparison) -> [(&'static str, Vec<&str>); 4] {
    let unpaired = &found.unpaired;
    [
        ("Only the baseline ran", &unpaired.baseline_only),
        ("Only the candidate ran", &unpaired.candidate_only),
        ("Their content changed", &unpaired.changed),
        ("One side has only errors", &unpaired.unscored),
    ]
    .map(|(label, ids)| (label, ids.iter().map(String::as_str).collect()))
}

fn unpaired(found: &Comparison) -> String {
    listing("Tasks left out", &lists(found))
}

fn differs(found: &Comparison) -> String {
    let mut table = Table::new(&["What differs", "Baseline", "Candidate"], &[]);
    let value = |value: &Option<String>| match value {
        Some(text) if text.chars().count() > LONGEST => {
            text.chars().take(LONGEST).chain(['…']).collect()
        }
        Some(text) => text.clone(),
        None => "not set".into(),
    };
    for differs in &found.differs {
        table.row([differs.setting.clone(), value(&differs.baseline), value(&differs.candidate)]);
    }
    let said = match (found.controlled, table.is_empty()) {
        (Some(true), true) => "Nothing that is recorded differs between the two.",
        (Some(true), false) => "Nothing else that is recorded differs.",
        (Some(false), _) => "The difference cannot be put down to the model alone.",
        (None, _) => "A harness is not recorded, so more may differ.",
    };
    if table.is_empty() { said.into() } else { format!("{table}\n{said}") }
}
