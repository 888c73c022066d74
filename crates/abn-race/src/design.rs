//! Which draws buy the most evidence for a dollar, if the forecast is right.
//!
//! It works in rates: how often a stratum's opener, and then its follower, is run for each unit
//! staked. Neyman's rule makes a rate proportional to spread over the root of cost. But a trial that
//! is rarely run weighs heavily when it is, so no rate may be so low that one surprise would ruin
//! the bettor. Only surprises against the likely winner can, which leaves the loser's trials on easy
//! tasks, and the winner's on hard ones, free to be rare.

use crate::forecast::{Chances, Forecast};
use crate::lane::{ANY_SCORE, Lane, Range, hull};
use crate::wager::{DESIGNED_RISK, Terms};

/// A rate is this much of Neyman's, plus this much of the least that would be safe.
const NEYMAN: f64 = 0.9;
const CAUTION: f64 = 0.85;
/// The least share of the favourite's stake that the other direction has room for.
const LEAST_BACKING: f64 = 0.05;
const LEAST_ODDS: f64 = 0.1;
/// No entrant is taken to be cheaper than this share of both.
const LEAST_PRICE: f64 = 0.01;

pub(crate) struct Design {
    pub lanes: Vec<Lane>,
    /// For each lane, the chance of it or an earlier one.
    pub cumulative: Vec<f64>,
    pub terms: Terms,
}

/// How the two may be run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pairing {
    /// Either may be run without the other.
    Loose,
    /// One has stored trials, which running it alone would use up.
    Tight,
    /// The first is no system but this score.
    Threshold(f64),
}

/// One stratum, with the cheaper of the two as its opener.
#[derive(Clone, Copy)]
struct Opening {
    opener: usize,
    /// Of the opener failing, and passing.
    chances: [f64; 2],
    guesses: [f64; 2],
    /// The follower's likely score less the opener's.
    lead: f64,
    /// What is left to chance by the opener, and by the follower after each of its results.
    variance: f64,
    variances: [f64; 2],
    /// The opener's and the follower's.
    costs: [f64; 2],
    rate: f64,
    rates: [f64; 2],
}

impl Design {
    /// `hopes` has, for the first being ahead and for the second, the edge that is bet on.
    pub fn new(forecast: &Forecast<'_>, pairing: Pairing, hopes: [f64; 2]) -> Self {
        let strata = forecast.strata;
        let shares: Vec<_> =
            strata.strata.iter().map(|s| s.tasks.len() as f64 / strata.tasks as f64).collect();
        let prices = prices(forecast, pairing);
        let opener = usize::from(pairing != Pairing::Loose || prices[1] < prices[0]);
        let levels: Vec<_> =
            (0..strata.levels.len()).map(|level| forecast.chances(level, opener)).collect();
        let opening = |stratum: usize| {
            let costs =
                [opener, 1 - opener].map(|entrant| prices[entrant] * forecast.cost(stratum));
            Opening::new(opener, levels[strata.strata[stratum].level], costs, pairing)
        };
        let mut openings: Vec<_> = (0..shares.len()).map(opening).collect();

        let hope = hopes[0].max(hopes[1]);
        // The direction that is behind loses its backing fast, as it is ever less likely to matter.
        let backing = hopes.map(|each| (each / hope).powi(3).max(LEAST_BACKING));
        let scale = NEYMAN * weighted(&shares, &openings, Opening::effort) / hope;
        openings.iter_mut().for_each(|opening| opening.set_rates(scale, backing, pairing));
        Self::of(&shares, &openings, pairing)
    }

    fn of(shares: &[f64], openings: &[Opening], pairing: Pairing) -> Self {
        let rate = weighted(shares, openings, |opening| opening.rate);
        let lead = weighted(shares, openings, Opening::second_lead);
        // The likely lead is paid out in proportion to cost, as that is where the evidence is.
        let pay = lead * rate / weighted(shares, openings, Opening::outlay);
        let lanes = openings.iter().map(|opening| Lane {
            opener: opening.opener,
            weight: rate / opening.rate,
            odds: opening.rates.map(|follower| follower / opening.rate),
            guesses: opening.guesses,
            offset: (pay * opening.outlay() - rate * opening.second_lead()) / opening.rate,
            bonus: pay * opening.costs[1],
        });
        let lanes: Vec<_> = lanes.collect();
        let following = match pairing {
            Pairing::Threshold(score) => [score; 2],
            _ => ANY_SCORE,
        };
        let range: Range = lanes.iter().map(|lane| lane.range(following)).fold([0.0; 2], hull);
        let cumulative = shares.iter().zip(&lanes).scan(0.0, |sum, (share, lane)| {
            *sum += share / lane.weight;
            Some(*sum)
        });
        let variance = Some(rate * weighted(shares, openings, Opening::noise));
        Self { cumulative: cumulative.collect(), lanes, terms: Terms { range, variance } }
    }
}

fn prices(forecast: &Forecast<'_>, pairing: Pairing) -> [f64; 2] {
    let prices = forecast.prices();
    match (pairing, prices[0] + prices[1]) {
        (Pairing::Threshold(_), _) => [LEAST_PRICE, 1.0],
        (_, 0.0) => [0.5; 2],
        (_, both) => prices.map(|price| (price / both).max(LEAST_PRICE)),
    }
}

fn weighted(shares: &[f64], openings: &[Opening], value: impl Fn(&Opening) -> f64) -> f64 {
    shares.iter().zip(openings).map(|(share, opening)| share * value(opening)).sum()
}

impl Opening {
    fn new(opener: usize, chances: Chances, costs: [f64; 2], pairing: Pairing) -> Self {
        let (guesses, variances) = match pairing {
            Pairing::Threshold(score) => ([score; 2], [0.0; 2]),
            _ => (chances.follower, chances.follower.map(|chance| chance * (1.0 - chance))),
        };
        let chances = [1.0 - chances.opener, chances.opener];
        Self {
            opener,
            chances,
            guesses,
            lead: chances[0] * guesses[0] + chances[1] * (guesses[1] - 1.0),
            variance: chances[0] * chances[1] * (1.0 + guesses[0] - guesses[1]).powi(2),
            variances,
            costs,
            rate: 0.0,
            rates: [0.0; 2],
        }
    }

    fn set_rates(&mut self, scale: f64, backing: [f64; 2], pairing: Pairing) {
        // What a surprise in the follower's favour, or the opener's, costs whoever bet against it.
        let loss = |surprise: f64| {
            (surprise * backing[self.opener]).max(-surprise * backing[1 - self.opener])
        };
        let opening = [0, 1].map(|x| self.guesses[x] - x as f64 - self.lead);
        let following = self.guesses.map(|guess| match pairing {
            Pairing::Threshold(_) => [0.0; 2],
            _ => [-guess, 1.0 - guess],
        });
        let squared = |variance: f64, cost: f64, surprises: [f64; 2]| {
            let safe = loss(surprises[0]).max(loss(surprises[1]));
            (scale * (variance / cost).sqrt() + CAUTION * safe).powi(2)
        };
        let followers = [0, 1].map(|x| squared(self.variances[x], self.costs[1], following[x]));

        // A follower cannot be run more often than its opener. Where it would be, they share a rate.
        let is_tied = pairing != Pairing::Loose;
        let (mut opener, mut cost) =
            (squared(self.variance, self.costs[0], opening), self.costs[0]);
        for x in if followers[0] > followers[1] { [0, 1] } else { [1, 0] } {
            if is_tied || followers[x] > opener {
                let more = self.chances[x] * self.costs[1];
                opener = (opener * cost + followers[x] * more) / (cost + more);
                cost += more;
            }
        }
        let mut rate = opener.sqrt();
        for x in 0..2 {
            for surprise in following[x] {
                rate = rate.max(loss(opening[x] + surprise) / DESIGNED_RISK);
            }
        }
        self.rate = rate;
        self.rates = [0, 1].map(|x| {
            let safe = |surprise: f64| {
                let left = DESIGNED_RISK - loss(surprise) * (opening[x] / surprise) / rate;
                loss(surprise) / left
            };
            if is_tied {
                return rate;
            }
            let [down, up] = following[x].map(safe);
            followers[x].sqrt().max(down).max(up).clamp(LEAST_ODDS * rate, rate)
        });
    }

    /// The mean over the opener's results.
    fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.chances[0] * value(0) + self.chances[1] * value(1)
    }

    fn second_lead(&self) -> f64 {
        if self.opener == 0 { self.lead } else { -self.lead }
    }

    /// Spread times the root of cost, whose sum sets the scale of Neyman's rule.
    fn effort(&self) -> f64 {
        (self.variance * self.costs[0]).sqrt()
            + self.mean(|x| (self.variances[x] * self.costs[1]).sqrt())
    }

    fn outlay(&self) -> f64 {
        self.rate * self.costs[0] + self.mean(|x| self.rates[x]) * self.costs[1]
    }

    fn noise(&self) -> f64 {
        self.variance / self.rate + self.mean(|x| self.variances[x] / self.rates[x])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Outcome, Record, Strata};

    const TASKS: usize = 40;

    /// The exact mean of a draw's number, if task `t` always scores `truth[t]`.
    fn mean(design: &Design, strata: &Strata, truth: &[[f64; 2]]) -> f64 {
        let (mut mean, mut before) = (0.0, 0.0);
        for ((lane, &sum), stratum) in
            design.lanes.iter().zip(&design.cumulative).zip(&strata.strata)
        {
            for &task in &stratum.tasks {
                let [x, y] =
                    [lane.opener, 1 - lane.opener].map(|entrant| [truth[task][entrant]; 2]);
                let odds = lane.after(x).0;
                for (chance, following) in [(odds, Some(y)), (1.0 - odds, None)] {
                    let [z, _] = lane.read(x, following);
                    let [least, most] = design.terms.range;
                    assert!(chance == 0.0 || (least - 1e-9..=most + 1e-9).contains(&z));
                    mean += (sum - before) / stratum.tasks.len() as f64 * chance * z;
                }
            }
            before = sum;
        }
        mean
    }

    #[test]
    fn a_tilt_that_goes_unweighted_is_caught() {
        let costs =
            (0..TASKS).map(|task| Some(if task < TASKS / 2 { 1.0 } else { 30.0 })).collect();
        let strata = Strata::new(&[Record { scores: vec![Some(0.5); TASKS], costs }], TASKS);
        let truth: Vec<_> =
            (0..TASKS).map(|task| if task < TASKS / 2 { [0.0, 1.0] } else { [1.0, 0.0] }).collect();
        let mut design = Design::new(&Forecast::new(&strata), Pairing::Loose, [0.1; 2]);
        assert!(mean(&design, &strata, &truth).abs() < 1e-9);
        design.lanes.iter_mut().for_each(|lane| lane.weight = 1.0);
        design.terms.range = [f64::MIN, f64::MAX];
        assert!(mean(&design, &strata, &truth) > 0.1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_was_forecast_a_draw_has_the_true_mean_and_stays_in_range(
            history in prop::collection::vec((0.0..=1.0, 0.0..50.0), TASKS),
            seen in prop::collection::vec((any::<[bool; 2]>(), [0.0..9.0, 0.0..9.0]), 0..80),
            mut truth in prop::collection::vec(
                prop::array::uniform2(prop_oneof![Just(0.0), Just(1.0), 0.0..1.0]), TASKS),
            hopes in [0.001..1.0, 0.001..1.0],
            pairing in prop_oneof![
                Just(Pairing::Loose), Just(Pairing::Tight), (0.01..0.99).prop_map(Pairing::Threshold)],
        ) {
            let (scores, costs) = history.iter().map(|&(s, c)| (Some(s), Some(c))).unzip();
            let strata = Strata::new(&vec![Record { scores, costs }; 9], TASKS);
            let mut forecast = Forecast::new(&strata);
            for (turn, (passed, costs)) in seen.into_iter().enumerate() {
                let outcome = |e: usize| Some(Outcome { score: Some(passed[e].into()), cost: costs[e] });
                forecast.learn(turn % strata.strata.len(), turn % 2, [0, 1].map(outcome));
            }
            if let Pairing::Threshold(score) = pairing {
                truth.iter_mut().for_each(|task| task[0] = score);
            }
            let design = Design::new(&forecast, pairing, hopes);
            let lead = truth.iter().map(|[a, b]| (b - a) / TASKS as f64).sum::<f64>();
            prop_assert!((design.cumulative.last().unwrap() - 1.0).abs() < 1e-9);
            prop_assert!((mean(&design, &strata, &truth) - lead).abs() < 1e-9);
        }
    }
}
