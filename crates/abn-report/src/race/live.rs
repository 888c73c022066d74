use abn_analysis::Unit;
use abn_race::{Raced, Verdict};

use super::{Account, percent, promise};
use crate::figures::{amount, count, counted, difference, uncorrected};
use crate::table::Table;
use crate::text::wrap;

/// `names` are the entrants'.
pub fn live(raced: &Raced, names: &[String]) -> Account {
    let Raced { standing, rules, policy, .. } = raced;
    let usd =
        |usd: Option<f64>| usd.map_or("an unknown amount".into(), |usd| amount(Unit::Usd, usd));
    let rival = |baseline: Option<usize>| match baseline {
        Some(entrant) => names[entrant].clone(),
        None => rules.threshold.unwrap_or_default().to_string(),
    };

    let mut gaps = Table::new(&["Candidate", "Against"], &["Difference", "Verdict"]);
    for gap in &standing.gaps {
        let verdict = format!("{:?}", gap.verdict).to_lowercase();
        gaps.row([
            &names[gap.candidate],
            &rival(gap.baseline),
            &difference(gap.difference),
            &verdict,
        ]);
    }
    let mut trials = Table::new(&["Entrant"], &["Trials", "From the store"]);
    for (entrant, name) in names.iter().enumerate() {
        trials.row([name, &count(raced.trials[entrant]), &count(raced.stored_trials[entrant])]);
    }
    let mut spend = format!(
        "After {}, the race has cost {}{}.",
        counted(standing.draws, "draw"),
        usd(raced.spent_usd),
        raced.full_run_usd.map_or(String::new(), |full| format!(
            "; a full run would cost about {}",
            usd(Some(full))
        )),
    );
    if standing.verdict == Verdict::Undecided && standing.uncorrected_bias.is_none() {
        spend += &match standing.draws_to_go {
            Some(draws) => format!(
                " If it goes on as it has, finishing takes about {} and costs {}.",
                counted(draws as u64, "more draw"),
                usd(raced.usd_to_finish)
            ),
            None => " It shows no sign of finishing; a wider --margin would help.".into(),
        };
    }
    let ranges = format!(
        "The ranges are {} confidence sequences, for expected score on these tasks.",
        percent(1.0 - rules.alpha)
    );
    let ranges = if policy.is_valid() { ranges } else { "The ranges rest on that too.".into() };

    let mut notices = Vec::new();
    if standing.errors > 0 {
        let errors = counted(standing.errors, "error");
        notices.push(format!("{errors} counted as the worst case for each side."));
    }
    if raced.resumed_draws > 0 {
        notices.push(format!(
            "This resumed a race of {}, and is no confirmation of it.",
            counted(raced.resumed_draws, "draw")
        ));
    }
    if raced.stored_trials.iter().any(|&trials| trials > 0) {
        notices.push("If stored results chose these entrants or terms, or another race has tried them already, only --fresh keeps the guarantee.".into());
    }
    let blocks = vec![
        gaps.to_string(),
        wrap(&format!("{} {ranges}", promise(*policy, *rules))),
        trials.to_string(),
        wrap(&spend),
    ];
    let mut headline = headline(raced, names, &rival(standing.gaps[0].baseline));
    if let Some(bias) = standing.uncorrected_bias {
        headline += &format!(
            " People's labels {}. `abn compare` can correct a full run.",
            uncorrected(bias, false)
        );
    }
    if !policy.is_valid() {
        headline = format!("{headline} This holds {}.", policy.guarantee());
    }
    Account { headline, blocks, notices }
}

fn headline(raced: &Raced, names: &[String], rival: &str) -> String {
    let (verdict, margin) = (raced.standing.verdict, raced.rules.margin);
    let leaders: Vec<_> = raced.standing.leaders.iter().map(|&entrant| &*names[entrant]).collect();
    let (candidate, several) = (&names[names.len() - 1], leaders.join(", "));
    match (verdict, names.len() > 2, &leaders[..]) {
        (Verdict::Better, false, _) => format!("Better: {candidate} scores higher than {rival}."),
        (Verdict::Worse, false, _) => format!("Worse: {candidate} scores lower than {rival}."),
        (Verdict::Equivalent, false, _) => {
            format!("Equivalent: {candidate} scores within {margin} of {rival}.")
        }
        (Verdict::Undecided, false, _) => format!("Undecided between {candidate} and {rival}."),
        (Verdict::Undecided, true, _) => format!("Undecided: {several} are still in the race."),
        (_, true, [winner]) => format!("{winner} wins: each of the others was beaten."),
        (_, true, _) => format!("{several} lead, within {margin} of each other."),
    }
}
