//! Betting that one entrant is ahead of another.
//!
//! Wealth starts at 1 and is multiplied by `1 + stake * (z - null)`. If the mean of z is at most
//! `null` and each stake is fixed before its draw is seen, the chance that wealth ever reaches
//! `goal` is at most `1 / goal`. See Waudby-Smith and Ramdas, "Estimating means of bounded random
//! variables by betting".

use crate::lane::Range;

/// The draws' worth of belief that there is no difference, and their variance.
const PRIOR_DRAWS: f64 = 4.0;
const PRIOR_VARIANCE: f64 = 0.25;
/// The share of wealth that a plain draw may lose, and a designed one, whose worst case is rare.
const PLAIN_RISK: f64 = 0.75;
pub(crate) const DESIGNED_RISK: f64 = 0.95;
/// The standard errors that are added to the lead, as only if there is one does the stake matter.
const PLAIN_OPTIMISM: f64 = 0.5;
const DESIGNED_OPTIMISM: f64 = 1.0;
/// The draws' worth of trust in a design's forecast of its own variance.
const TRUST: f64 = 100.0;
/// The ends of a confidence sequence are rounded outwards to this many steps from 0 to 1.
const STEPS: i32 = 2000;

/// What was known of a draw's number before it was drawn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub range: Range,
    /// As a design forecast it. A plain draw has none, and goes by the draws so far.
    pub variance: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
struct Bet {
    z: f64,
    /// The rest owes nothing to `z`.
    worst: f64,
    belief: Belief,
    variance: f64,
    is_plain: bool,
}

/// The lead as it seems so far, and the variance of that.
#[derive(Clone, Copy, Debug)]
struct Belief {
    lead: f64,
    doubt: f64,
}

impl Belief {
    /// Near enough, the mean excess over `null` given that there is one.
    fn hope(self, null: f64) -> f64 {
        let half = (self.lead - null) / 2.0;
        half + (half * half + DESIGNED_OPTIMISM * DESIGNED_OPTIMISM * self.doubt).sqrt()
    }
}

impl Bet {
    /// Wealth that has reached the goal is kept.
    fn play(&self, wealth: f64, null: f64, goal: f64) -> f64 {
        if wealth >= goal {
            return wealth;
        }
        let edge = match self.is_plain {
            true => (self.belief.lead - null + PLAIN_OPTIMISM * self.belief.doubt.sqrt()).max(0.0),
            false => self.belief.hope(null),
        };
        wealth * (1.0 + self.stake(edge, null) * (self.z - null))
    }

    /// Kelly's stake to second order, within what the worst case allows.
    fn stake(&self, edge: f64, null: f64) -> f64 {
        let risk = if self.is_plain { PLAIN_RISK } else { DESIGNED_RISK };
        let kelly = edge / (self.variance + edge * edge);
        kelly.min(risk / (null - self.worst).max(f64::MIN_POSITIVE))
    }
}

/// The bets on one direction. Errors count against it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Side {
    bets: Vec<Bet>,
    sum: f64,
    squares: f64,
    /// The same sum with each draw weighted by its precision, and the sum of those.
    weighted: f64,
    precision: f64,
    /// Over designed draws, the sum of squared surprises in standard deviations, less 1 each.
    excess: f64,
    /// Against the claim that it is not ahead.
    pub ahead: f64,
    /// Against the claim that it is behind by the margin or more.
    pub close: f64,
}

impl Side {
    pub fn new() -> Self {
        Self { ahead: 1.0, close: 1.0, ..Self::default() }
    }

    pub fn bet(&mut self, z: f64, terms: Terms, margin: f64, goal: f64) {
        let draws = self.bets.len() as f64 + PRIOR_DRAWS;
        let (belief, variance) = match terms.variance {
            None => {
                let variance = (self.squares + PRIOR_DRAWS * PRIOR_VARIANCE) / draws;
                (Belief { lead: self.sum / draws, doubt: variance / draws }, variance)
            }
            Some(forecast) => (self.belief(), forecast * (1.0 + self.excess / (draws + TRUST))),
        };
        let bet =
            Bet { z, worst: terms.range[0], belief, variance, is_plain: terms.variance.is_none() };
        self.ahead = bet.play(self.ahead, 0.0, goal);
        if margin > 0.0 {
            self.close = bet.play(self.close, -margin, goal);
        }
        self.sum += z;
        self.squares += z * z;
        self.weighted += z / bet.variance;
        self.precision += 1.0 / bet.variance;
        self.excess +=
            terms.variance.map_or(0.0, |forecast| (z - belief.lead).powi(2) / forecast - 1.0);
        self.bets.push(bet);
    }

    fn belief(&self) -> Belief {
        let doubt = 1.0 / (self.precision + PRIOR_DRAWS / PRIOR_VARIANCE);
        Belief { lead: self.weighted * doubt, doubt }
    }

    /// The edge that the next designed draw is bet on to show, against the nearest claim standing.
    pub fn hope(&self, margin: f64, goal: f64) -> f64 {
        self.belief().hope(if self.close < goal { -margin } else { 0.0 })
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.bets.len().max(1) as f64
    }

    /// The end of the confidence sequence: the same bets, made against every other null.
    pub fn least_lead(&self, goal: f64) -> f64 {
        let is_refuted =
            |null| self.bets.iter().fold(1.0, |wealth, bet| bet.play(wealth, null, goal)) >= goal;
        // Wealth falls as the null rises, but not strictly, so step up to the first that stands.
        let mut least = -STEPS;
        for stride in [100, 10, 1] {
            while least + stride < STEPS && is_refuted(f64::from(least + stride) / f64::from(STEPS))
            {
                least += stride;
            }
        }
        f64::from(least) / f64::from(STEPS)
    }

    /// How many more draws it would take `wealth` to refute `null`, if they went as those so far.
    pub fn draws_to_go(&self, wealth: f64, null: f64, goal: f64) -> f64 {
        let Some(last) = self.bets.last().filter(|_| wealth < goal) else {
            return if wealth < goal { f64::INFINITY } else { 0.0 };
        };
        let edge = (self.mean() - null).max(0.0);
        let stake = last.stake(edge, null);
        (goal / wealth).ln() / (stake * edge - stake * stake * (last.variance + edge * edge) / 2.0)
    }
}
