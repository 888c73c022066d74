//! Trials of one task that are not independent, which voids pass@k and pass^k.

use statrs::function::factorial::ln_binomial;

use crate::latent::log_sum;
use crate::sitting::{Found, Sitting, mean_score};
use crate::{Basis, Check, FALSE_ALARM, Finding, Try};

/// Two replies of equal length may be chance.
const LEAST_COPIES: usize = 3;
const ISOLATE: &str = "Look for state that outlives a trial, such as a shared folder, database or \
    service. pass@k and pass^k do not hold until it is gone.";
const VARY: &str = "Turn off any cache in front of the model, or raise its temperature. Until \
    then, repeats add nothing to pass@k and pass^k.";

/// If a task's trials are independent, every order of its passes is as likely as any other.
struct Order<'a> {
    tries: &'a [Try],
    passed: u64,
    failed: u64,
    /// Unbroken stretches of passes or of failures.
    streaks: u64,
    /// How many pairs have the pass after the failure, less half of all.
    trend: f64,
}

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let mut series = sitting.by_series();
    for (repeats, about) in series.iter_mut().zip(&sitting.exam.series) {
        // The workers of a team share a brief, by design.
        repeats.retain(|tries| tries.len() > 1 && about.agents == 1);
    }
    let orders: Vec<Vec<_>> = series
        .iter()
        .map(|repeats| repeats.iter().filter_map(|it| Order::of(it)).collect())
        .collect();
    let tests = orders.iter().map(Vec::len).sum::<usize>() as f64;
    // Were every trial like the first, which nothing came before.
    let shift = |repeats: &[&[Try]]| {
        let change = |tries: &[Try]| (tries[0].score - mean_score(tries)) * tries.len() as f64;
        sitting.shift(repeats.iter().map(|tries| (&tries[0], change(tries))))
    };

    let mut found = Vec::new();
    for (place, (repeats, orders)) in series.iter().zip(&orders).enumerate() {
        let system = sitting.system(place);
        for order in orders.iter().filter(|it| it.log_chance() < (FALSE_ALARM / tests).ln()) {
            let Order { tries, passed, failed, streaks, .. } = *order;
            let evidence = format!(
                "The {passed} passes and {failed} failures of `{system}` come in only {streaks} streaks."
            );
            let last = [&tries[tries.len() - 1]];
            let (task, finding) =
                sitting.on_task(last[0].task, Check::DependentTrials, &last, evidence, ISOLATE);
            found.push((
                task,
                Finding { basis: Basis::Statistical, shift: shift(&[tries]), ..finding },
            ));
        }

        let mut report = |repeats: Vec<&[Try]>, evidence, fix| {
            let last: Vec<_> = repeats.iter().filter_map(|tries| tries.last()).collect();
            let finding = sitting.on_exam(Check::DependentTrials, &last, evidence, fix);
            found.push((None, Finding { shift: shift(&repeats), ..finding }));
        };
        if let Some(how) = pattern(orders, FALSE_ALARM / sitting.systems() as f64) {
            let evidence =
                format!("On the {} tasks that `{system}` sometimes passes, {how}.", orders.len());
            report(orders.iter().map(|order| order.tries).collect(), evidence, ISOLATE);
        }
        let (copies, others): (Vec<&[Try]>, Vec<&[Try]>) = (repeats.iter())
            .filter(|tries| tries.iter().filter(|it| reply(it).is_some()).count() >= LEAST_COPIES)
            .partition(|tries| {
                let mut replies = tries.iter().filter_map(reply);
                replies.next().is_some_and(|first| replies.all(|reply| reply == first))
            });
        if copies.len() > others.len() {
            let evidence = format!(
                "`{system}` gives the same long reply every time, on {} of {} tasks that have one.",
                copies.len(),
                copies.len() + others.len()
            );
            report(copies, evidence, VARY);
        }
    }
    found
}

/// Replies that are cut at one limit all have one length.
fn reply(it: &Try) -> Option<u64> {
    it.reply.filter(|_| it.is_whole())
}

/// What is wrong with the orders taken together, by a normal bound on three sums.
fn pattern(orders: &[Order<'_>], false_alarm: f64) -> Option<&'static str> {
    let (mut shortfall, mut trend, mut variances) = (0.0, 0.0, [0.0; 2]);
    for order in orders {
        let (all, pairs) = (order.tries.len() as f64, (order.passed * order.failed) as f64);
        // The moments of Wald and Wolfowitz's statistic, and of Mann and Whitney's.
        shortfall += 1.0 + 2.0 * pairs / all - order.streaks as f64;
        variances[0] += 2.0 * pairs * (2.0 * pairs - all) / (all * all * (all - 1.0));
        trend += order.trend;
        variances[1] += pairs * (all + 1.0) / 12.0;
    }
    let is_far = |sum: f64, variance: f64| {
        variance > 0.0 && sum > (2.0 * variance * (3.0 / false_alarm).ln()).sqrt()
    };
    let signs = [
        (is_far(trend, variances[1]), "later trials pass more often than earlier ones"),
        (is_far(-trend, variances[1]), "later trials fail more often than earlier ones"),
        (is_far(shortfall, variances[0]), "passes and failures come in streaks"),
    ];
    signs.into_iter().find_map(|(is_seen, how)| is_seen.then_some(how))
}

impl<'a> Order<'a> {
    fn of(tries: &'a [Try]) -> Option<Self> {
        let (mut failed, mut later) = (0, 0);
        for it in tries {
            if it.passed() { later += failed } else { failed += 1 }
        }
        let passed = tries.len() as u64 - failed;
        let streaks = tries.chunk_by(|a, b| a.passed() == b.passed()).count() as u64;
        let trend = later as f64 - (passed * failed) as f64 / 2.0;
        // A pool's later samples may have tighter limits, which is an order of abn's own making.
        let is_mixed = passed > 0 && failed > 0 && tries.iter().all(Try::is_whole);
        is_mixed.then_some(Self { tries, passed, failed, streaks, trend })
    }

    /// Of so few streaks, exactly.
    fn log_chance(&self) -> f64 {
        let ways = |passes: u64, failures: u64| {
            ln_binomial(self.passed - 1, passes - 1) + ln_binomial(self.failed - 1, failures - 1)
        };
        let halves = (2..=self.streaks).map(|streaks| (streaks / 2, streaks.div_ceil(2)));
        let all: Vec<_> = halves.flat_map(|(a, b)| [ways(a, b), ways(b, a)]).collect();
        log_sum(&all) - ln_binomial(self.passed + self.failed, self.passed)
    }
}
