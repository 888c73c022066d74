//! One race. Its driver asks for draws, runs them, and settles them in the order drawn.

use abn_stats::{Bias, Estimate};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::design::{Design, Pairing};
use crate::forecast::Forecast;
use crate::lane::{ANY_SCORE, Lane, Range};
use crate::wager::{Side, Terms};
use crate::{MOST_ENTRANTS, Outcome, Record, Rules, Strata, Verdict};

/// A design serves until the race has grown by this share.
const REDESIGN: f64 = 0.2;
/// More draws than anyone will make.
const ENDLESS: f64 = 1e9;

/// Where a race's tasks come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Course {
    /// At random, tilted and reweighted. Where an entrant is `stored`, it is never run alone.
    Tilted { strata: Strata, stored: bool },
    /// At random, from this many.
    Uniform(usize),
    /// In this order, over and over, which voids the guarantee.
    Ordered(Vec<usize>),
}

impl Course {
    /// The default policy's. `history` must owe nothing to the trials that will be raced. With none,
    /// nothing is known to beat plain pairs.
    pub fn cost_aware(history: &[Record], tasks: usize, stored: bool) -> Self {
        match history {
            [] => Self::Uniform(tasks),
            _ => Self::Tilted { strata: Strata::new(history, tasks), stored },
        }
    }

    /// The tasks by rising key.
    pub fn by_rising(keys: &[f64]) -> Self {
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
        Self::Ordered(order)
    }
}

/// A task, and who is to be run on it. Every trial must be one that the race has not seen.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub task: usize,
    number: u64,
    /// A bit for each entrant.
    openers: u64,
    follower: Option<usize>,
    coin: f64,
    stratum: usize,
    lane: Lane,
    terms: Terms,
}

impl Draw {
    /// Those to run at once.
    pub fn openers(&self) -> impl Iterator<Item = usize> + use<> {
        members(self.openers)
    }

    /// Who is to be run next, given the openers' outcomes by entrant.
    pub fn follower(&self, outcomes: &[Option<Outcome>]) -> Option<usize> {
        self.follower.filter(|_| self.odds(outcomes).is_some_and(|odds| self.coin < odds))
    }

    /// How many trials of a uniform race this trial of `entrant` stands for.
    pub(crate) fn weight(&self, entrant: usize, outcomes: &[Option<Outcome>]) -> f64 {
        let odds = self.odds(outcomes).filter(|_| self.follower == Some(entrant));
        self.lane.weight / odds.unwrap_or(1.0)
    }

    /// The chance of following, once the opener has an outcome.
    fn odds(&self, outcomes: &[Option<Outcome>]) -> Option<f64> {
        Some(self.lane.after(range(outcomes[self.openers.trailing_zeros() as usize]?)).0)
    }
}

/// Two entrants. Against a threshold, both are the lone entrant and the first stands for the score.
struct Duel {
    entrants: [usize; 2],
    /// The bets on each of them being ahead.
    sides: [Side; 2],
}

pub struct Race<'a> {
    rules: Rules,
    goal: f64,
    course: &'a Course,
    rng: Xoshiro256PlusPlus,
    /// Those still running come first.
    duels: Vec<Duel>,
    running: usize,
    /// A bit for each entrant that nobody has beaten.
    field: u64,
    verdict: Verdict,
    drawn: u64,
    settled: u64,
    errors: u64,
    /// Once only one duel is running, and for as long as every score is a pass or a fail.
    forecast: Option<Forecast<'a>>,
    design: Option<Design>,
    redesign_at: u64,
}

/// Where a race stands.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub verdict: Verdict,
    /// The entrants that nobody has beaten.
    pub leaders: Vec<usize>,
    pub draws: u64,
    /// Trials that counted as the worst case for each side.
    pub errors: u64,
    pub gaps: Vec<Gap>,
    pub draws_to_go: Option<f64>,
    /// A bias that people's labels show in the judges, for which the verdict is `undecided`.
    pub uncorrected_bias: Option<Estimate>,
}

impl Standing {
    /// Withdraws each verdict that a shown bias could have given. `biases` are the entrants'. A race
    /// stops once its range just clears zero, so correcting that range would come to the same.
    pub fn doubt(&mut self, biases: &[Bias]) {
        let threshold = Bias::zero();
        for gap in &mut self.gaps {
            let new = &biases[gap.candidate];
            let old = gap.baseline.map_or(&threshold, |entrant| &biases[entrant]);
            let bias = match gap.verdict {
                Verdict::Better => new.favour_over(old),
                Verdict::Worse => old.favour_over(new),
                Verdict::Equivalent => new.favour_over(old).or(old.favour_over(new)),
                Verdict::Undecided => None,
            };
            if bias.is_some() {
                (gap.verdict, self.uncorrected_bias) = (Verdict::Undecided, bias);
            }
        }
        if self.uncorrected_bias.is_some() {
            let loses = |gap: &Gap, entrant| match gap.verdict {
                Verdict::Better => gap.baseline == Some(entrant),
                verdict => verdict == Verdict::Worse && gap.candidate == entrant,
            };
            let is_unbeaten = |&entrant: &usize| !self.gaps.iter().any(|gap| loses(gap, entrant));
            self.leaders = (0..biases.len()).filter(is_unbeaten).collect();
            (self.verdict, self.draws_to_go) = (Verdict::Undecided, None);
        }
    }
}

/// The candidate's score less the baseline's, or less the threshold where there is no baseline.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub baseline: Option<usize>,
    pub candidate: usize,
    /// Its ends hold at every draw, and for all gaps at once. Stopping at a verdict biases its mean.
    pub difference: Estimate,
    pub verdict: Verdict,
}

impl<'a> Race<'a> {
    /// Entrant 0 is the baseline, unless it is alone against `rules.threshold`.
    pub fn new(rules: Rules, entrants: usize, course: &'a Course, seed: u64) -> Self {
        assert!((1..=MOST_ENTRANTS).contains(&entrants));
        assert_eq!(entrants == 1, rules.threshold.is_some());
        let pairs = (0..entrants).flat_map(|a| (a + 1..entrants).map(move |b| [a, b]));
        let pairs = pairs.chain(rules.threshold.map(|_| [0, 0]));
        let duels: Vec<_> =
            pairs.map(|entrants| Duel { entrants, sides: [Side::new(), Side::new()] }).collect();
        let mut race = Self {
            rules,
            goal: rules.goal(entrants),
            course,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            running: duels.len(),
            duels,
            field: u64::MAX >> (MOST_ENTRANTS - entrants),
            verdict: Verdict::Undecided,
            drawn: 0,
            settled: 0,
            errors: 0,
            forecast: None,
            design: None,
            redesign_at: 0,
        };
        race.begin_forecast();
        race
    }

    /// Any number of draws may be under way at once.
    pub fn draw(&mut self) -> Draw {
        let range = self.rules.threshold.map_or([-1.0, 1.0], |score| [-score, 1.0 - score]);
        let mut draw = Draw {
            task: 0,
            number: self.drawn,
            openers: self.field,
            follower: None,
            coin: 0.0,
            stratum: 0,
            lane: Lane::PLAIN,
            terms: Terms { range, variance: None },
        };
        self.drawn += 1;
        draw.task = match (self.course, &self.design) {
            (Course::Uniform(tasks), _) => self.rng.random_range(0..*tasks),
            (Course::Ordered(order), _) => order[draw.number as usize % order.len()],
            (Course::Tilted { strata, .. }, None) => {
                let mut place = self.rng.random_range(0..strata.tasks);
                while place >= strata.strata[draw.stratum].tasks.len() {
                    place -= strata.strata[draw.stratum].tasks.len();
                    draw.stratum += 1;
                }
                strata.strata[draw.stratum].tasks[place]
            }
            (Course::Tilted { strata, .. }, Some(design)) => {
                let (luck, last) = (self.rng.random::<f64>(), design.lanes.len() - 1);
                draw.stratum = design.cumulative[..last].partition_point(|&sum| sum <= luck);
                (draw.lane, draw.terms) = (design.lanes[draw.stratum], design.terms);
                if draw.lane.odds != [1.0; 2] {
                    let (pair, opener) = (self.duels[0].entrants, draw.lane.opener);
                    (draw.openers, draw.follower) = (1 << pair[opener], Some(pair[1 - opener]));
                    draw.coin = self.rng.random();
                }
                let tasks = &strata.strata[draw.stratum].tasks;
                tasks[self.rng.random_range(0..tasks.len())]
            }
        };
        draw
    }

    /// Takes the outcomes, by entrant, of the oldest draw under way. Any other order would favour
    /// the tasks that finish first.
    pub fn settle(&mut self, draw: &Draw, outcomes: &[Option<Outcome>]) {
        assert_eq!(draw.number, self.settled, "draws are settled in the order drawn");
        self.settled += 1;
        if self.verdict != Verdict::Undecided {
            return;
        }
        let Rules { margin, threshold, .. } = self.rules;
        let pair_of = |duel: &Duel| {
            let bar = threshold.map(|score| Outcome { score: Some(score), cost: 0.0 });
            [bar.or(outcomes[duel.entrants[0]]), outcomes[duel.entrants[1]]]
        };
        let (opener, mut has_news) = (draw.lane.opener, false);
        for duel in &mut self.duels[..self.running] {
            let pair = pair_of(duel);
            let opening = range(pair[opener].expect("every opener has an outcome"));
            let [low, high] = draw.lane.read(opening, pair[1 - opener].map(range));
            let [least, most] = draw.terms.range;
            debug_assert!(least - 1e-9 <= low && high <= most + 1e-9);
            duel.sides[0].bet(
                -high,
                Terms { range: [-most, -least], ..draw.terms },
                margin,
                self.goal,
            );
            duel.sides[1].bet(low, draw.terms, margin, self.goal);
            has_news |= duel.verdict(self.goal) != Verdict::Undecided;
        }
        for outcome in outcomes.iter().flatten() {
            self.errors += u64::from(outcome.score.is_none());
            // The forecast is of passes and fails, and would overrate the noise of part scores.
            if outcome.score.is_some_and(|score| score.fract() > 0.0) {
                (self.forecast, self.design) = (None, None);
            }
        }
        if let Some(forecast) = &mut self.forecast {
            let mut pair = pair_of(&self.duels[0]);
            pair[0].take_if(|_| threshold.is_some());
            forecast.learn(draw.stratum, opener, pair);
            if self.settled >= self.redesign_at {
                self.redesign();
            }
        }
        if has_news {
            self.drop_losers();
        }
    }

    fn begin_forecast(&mut self) {
        if let (Course::Tilted { strata, .. }, 1) = (self.course, self.running) {
            self.forecast = Some(Forecast::new(strata));
        }
    }

    fn redesign(&mut self) {
        let pairing = match (self.rules.threshold, self.course) {
            (Some(score), _) => Pairing::Threshold(score),
            (None, Course::Tilted { stored: true, .. }) => Pairing::Tight,
            (None, _) => Pairing::Loose,
        };
        let hopes =
            self.duels[0].sides.each_ref().map(|side| side.hope(self.rules.margin, self.goal));
        let forecast = self.forecast.as_ref().filter(|forecast| !forecast.is_of_near_copies());
        self.design = forecast.map(|forecast| Design::new(forecast, pairing, hopes));
        self.redesign_at = self.settled + 1 + (self.settled as f64 * REDESIGN) as u64;
    }

    fn drop_losers(&mut self) {
        let (goal, before) = (self.goal, self.running);
        if self.rules.threshold.is_some() {
            self.verdict = self.duels[0].verdict(goal);
            return;
        }
        for duel in &self.duels[..before] {
            let loser = match duel.verdict(goal) {
                Verdict::Better => duel.entrants[0],
                Verdict::Worse => duel.entrants[1],
                _ => continue,
            };
            // Somebody must be left, even if each has been beaten by the next.
            if self.field != 1 << loser {
                self.field &= !(1 << loser);
            }
        }
        let is_out =
            |duel: &Duel| duel.entrants.iter().any(|entrant| self.field >> entrant & 1 == 0);
        self.duels[..before].sort_by_key(is_out);
        self.running = self.duels[..before].partition_point(|duel| !is_out(duel));
        if self.duels[..self.running].iter().all(|duel| duel.verdict(goal) == Verdict::Equivalent) {
            self.verdict = match self.field {
                1 => Verdict::Worse,
                field if field & 1 == 1 => Verdict::Equivalent,
                _ => Verdict::Better,
            };
        } else if self.running < before {
            self.begin_forecast();
        }
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn leaders(&self) -> impl Iterator<Item = usize> + use<> {
        members(self.field)
    }

    /// The wealth behind the claim that is nearest to being shown, in the duel that is furthest
    /// from its end. The race is over when this reaches [`Rules::goal`].
    pub fn evidence(&self) -> f64 {
        let each = self.duels[..self.running].iter().map(|Duel { sides: [a, b], .. }| {
            let close = if self.rules.margin > 0.0 { a.close.min(b.close) } else { 0.0 };
            a.ahead.max(b.ahead).max(close)
        });
        each.fold(self.goal, f64::min)
    }

    /// How many draws it is worth having under way: those still out at the verdict are wasted.
    pub fn window(&self) -> usize {
        let to_go = 1.0 - self.evidence().max(1.0).ln() / self.goal.ln();
        4 + (self.settled as f64 * to_go / 3.0) as usize
    }

    /// If it goes on as it has. `None` once it is over, or if it shows no sign of ending.
    pub fn draws_to_go(&self) -> Option<f64> {
        let each =
            self.duels[..self.running].iter().map(|duel| duel.draws_to_go(self.rules, self.goal));
        let is_open = |draws: &f64| self.verdict == Verdict::Undecided && *draws < ENDLESS;
        Some(each.fold(0.0, f64::max).ceil()).filter(is_open)
    }

    pub fn standing(&self) -> Standing {
        let goal = self.goal;
        let gap = |duel: &Duel| {
            let [behind, ahead] = &duel.sides;
            let verdict = duel.verdict(goal);
            let [least, most] = self.rules.threshold.map_or([-1.0, 1.0], |bar| [-bar, 1.0 - bar]);
            let (low, high) =
                (ahead.least_lead(goal).max(least), most.min(-behind.least_lead(goal)));
            let mean = ((ahead.mean() - behind.mean()) / 2.0).max(low).min(high);
            Gap {
                baseline: self.rules.threshold.is_none().then_some(duel.entrants[0]),
                candidate: duel.entrants[1],
                difference: Estimate { mean, low, high },
                verdict,
            }
        };
        let mut gaps: Vec<_> = self.duels.iter().map(gap).collect();
        gaps.sort_by_key(|gap| (gap.baseline, gap.candidate));
        Standing {
            verdict: self.verdict,
            leaders: self.leaders().collect(),
            draws: self.settled,
            errors: self.errors,
            gaps,
            draws_to_go: self.draws_to_go(),
            uncorrected_bias: None,
        }
    }
}

impl Duel {
    fn verdict(&self, goal: f64) -> Verdict {
        match &self.sides {
            [_, second] if second.ahead >= goal => Verdict::Better,
            [first, _] if first.ahead >= goal => Verdict::Worse,
            [first, second] if first.close.min(second.close) >= goal => Verdict::Equivalent,
            _ => Verdict::Undecided,
        }
    }

    fn draws_to_go(&self, rules: Rules, goal: f64) -> f64 {
        let [a, b] = self.sides.each_ref().map(|side| side.draws_to_go(side.ahead, 0.0, goal));
        let [c, d] =
            self.sides.each_ref().map(|side| side.draws_to_go(side.close, -rules.margin, goal));
        a.min(b).min(c.max(d))
    }
}

fn range(outcome: Outcome) -> Range {
    outcome.score.map_or(ANY_SCORE, |score| [score; 2])
}

fn members(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        next
    })
}
