use abn_analysis::Unit;
use abn_race::{League, Match, Policy, Replayed, Rules};

use super::{Account, percent, points, promise};
use crate::figures::{amount, count, counted, number};
use crate::table::Table;
use crate::text::wrap;

const NO_VERDICT: &str = "A replay draws the table's rows again and again, so it measures spend and is no verdict on these systems. `abn compare` gives that.";
/// How many of the pairs that lose are listed. The JSON has them all.
const LISTED: usize = 20;

/// `policies` has all four, and `chosen` is one of them. `names` are the entrants'.
pub fn replayed(
    policies: &[Replayed],
    chosen: &Replayed,
    rules: Rules,
    names: &[String],
) -> Account {
    let uniform = policies.iter().find(|other| other.policy == Policy::Uniform).unwrap_or(chosen);
    let mut spends = Table::new(&["Policy"], &["Mean spend", "Trials", "Of a full run", "Saving"]);
    let mut verdicts = Table::new(&["Policy"], &["Better", "Worse", "Equivalent", "Undecided"]);
    for each in policies {
        let (name, found) = (each.policy.to_string(), each.verdicts);
        let (share, trials) = (percent(each.share_of_full_run), number(each.mean_trials));
        spends.row([&name, &spend(each), &trials, &share, &points(each.saving(uniform))]);
        let counts = [found.better, found.worse, found.equivalent, found.undecided];
        verdicts.row([name].into_iter().chain(counts.map(|races| count(races as u64))));
    }
    let mut blocks = vec![
        format!(
            "{spends}\n{}",
            wrap("Saving is against uniform. A race that is undecided pays up to its limit.")
        ),
        verdicts.to_string(),
    ];
    if names.len() > 2 {
        let mut wins = Table::new(&["Entrant"], &[&format!("Wins under {}", chosen.policy)]);
        for (name, &races) in names.iter().zip(&chosen.wins) {
            wins.row([name, &count(races as u64)]);
        }
        blocks.push(wins.to_string());
    }
    let promises = [Policy::CostAware, Policy::CheapestFirst, Policy::Oracle];
    blocks.push(wrap(&promises.map(|policy| promise(policy, rules)).join(" ")));

    let field = match rules.threshold {
        Some(score) => format!("{} against {score}", names[0]),
        None => format!("{} against {}", names[1..].join(", "), names[0]),
    };
    let headline = format!(
        "In {} of {field}, {} spends {} of a full run.",
        counted(chosen.runs as u64, "simulated race"),
        chosen.policy,
        percent(chosen.share_of_full_run),
    );
    Account { headline, blocks, notices: vec![NO_VERDICT.into()] }
}

/// `names` are those of the table's cells.
pub fn league(league: &League, rules: Rules, names: &[String]) -> Account {
    let share = |share: Option<f64>| percent(share.unwrap_or_default());
    let headline = format!(
        "Over {}, the median {} race spends {} of a full run, and saves {} against uniform.",
        counted(league.pairs.len() as u64, "pair"),
        league.policy,
        share(league.share_of_full_run),
        points(league.saving.unwrap_or_default()),
    );
    let undecided: usize = league.pairs.iter().map(|pair| pair.replayed.verdicts.undecided).sum();
    let summary = format!(
        "Each pair was raced {}, and {} of races ended undecided. Uniform spends {} of a full run. {} costs more than uniform in {}.",
        counted(league.runs as u64, "time"),
        percent(undecided as f64 / (league.runs * league.pairs.len()) as f64),
        share(league.uniform_share_of_full_run),
        league.policy,
        counted(league.losses as u64, "pair"),
    );
    let mut losses = Table::new(&["Baseline", "Candidate"], &["Gap", "Spend", "Saving"]);
    for Match { baseline, candidate, difference, saving, replayed, .. } in
        &league.pairs[..league.losses.min(LISTED)]
    {
        let gap = difference.map_or(String::new(), |gap| format!("{gap:+.3}"));
        let spent = match replayed.mean_usd {
            Some(_) => spend(replayed),
            None => counted(replayed.mean_trials.round() as u64, "trial"),
        };
        losses.row([&names[*baseline], &names[*candidate], &gap, &spent, &points(*saving)]);
    }
    let mut blocks = vec![wrap(&summary)];
    blocks.extend((league.losses > 0).then(|| losses.to_string()));
    blocks
        .extend((league.losses > LISTED).then(|| wrap("These lose most; --json has every pair.")));
    blocks.push(wrap(&promise(league.policy, rules)));
    Account { headline, blocks, notices: vec![NO_VERDICT.into()] }
}

fn spend(replayed: &Replayed) -> String {
    amount(Unit::Usd, replayed.mean_usd.unwrap_or(f64::NAN))
}
