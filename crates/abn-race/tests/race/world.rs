//! Made-up systems whose true scores are known, and races between them.

use std::collections::VecDeque;

use abn_race::{Course, Draw, Outcome, Race, Record, Row, Rules, Table, Verdict};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Rng = Xoshiro256PlusPlus;

pub const TASKS: usize = 200;
pub const RACES: u64 = 2000;
pub const DRAWS: usize = 600;
pub const NO_MARGIN: Rules = Rules { alpha: 0.05, margin: 0.0, threshold: None };

/// Tasks get dearer, from 1 to about 50.
pub fn cost(task: usize) -> f64 {
    1.02_f64.powi(task as i32)
}

/// Hard and easy tasks are spread evenly over cheap and dear ones.
pub fn chance(ability: f64, task: usize) -> f64 {
    1.0 / (1.0 + ((task % 10) as f64 * 0.8 - 3.6 - ability).exp())
}

pub fn is_cheap(task: usize) -> bool {
    task < TASKS / 2
}

/// A pass or a fail. Each entrant costs four times the one before.
pub fn toss(chance: f64, entrant: usize, task: usize, rng: &mut Rng) -> Outcome {
    let cost = cost(task) * 4_f64.powi(entrant as i32 % 3);
    Outcome { score: Some(rng.random_bool(chance).into()), cost }
}

/// Twelve systems that all had these scores and costs.
pub fn taught(score: impl Fn(usize) -> f64, cost: impl Fn(usize) -> f64) -> Course {
    let (scores, costs) = (0..TASKS).map(|task| (Some(score(task)), Some(cost(task)))).unzip();
    Course::cost_aware(&vec![Record { scores, costs }; 12], TASKS, false)
}

pub fn cost_aware() -> Course {
    taught(|task| chance(0.0, task), cost)
}

pub fn cheapest_first() -> Course {
    Course::by_rising(&Vec::from_iter((0..TASKS).map(cost)))
}

/// What an entrant does on a task.
pub trait Trials: Fn(usize, usize, &mut Rng) -> Outcome {}
impl<F: Fn(usize, usize, &mut Rng) -> Outcome> Trials for F {}

pub fn play(
    draw: &Draw,
    entrants: usize,
    trials: &impl Trials,
    rng: &mut Rng,
) -> Vec<Option<Outcome>> {
    let mut outcomes = vec![None; entrants];
    draw.openers().for_each(|entrant| outcomes[entrant] = Some(trials(entrant, draw.task, rng)));
    if let Some(entrant) = draw.follower(&outcomes) {
        outcomes[entrant] = Some(trials(entrant, draw.task, rng));
    }
    outcomes
}

pub struct Setup {
    pub rules: Rules,
    pub entrants: usize,
    pub course: Course,
    /// How many draws are under way at once.
    pub window: usize,
    pub races: u64,
}

impl Setup {
    pub fn pair(course: Course) -> Self {
        Self { rules: NO_MARGIN, entrants: 2, course, window: 1, races: RACES }
    }

    /// The share of seeded races of which `is_so` holds at the end.
    pub fn share(&self, trials: impl Trials, is_so: impl Fn(&Race<'_>) -> bool) -> f64 {
        let race = |seed: u64| {
            let mut race = Race::new(self.rules, self.entrants, &self.course, seed);
            let (mut rng, mut out) = (Rng::seed_from_u64(!seed), VecDeque::new());
            for _ in 0..DRAWS {
                out.extend((out.len()..self.window).map(|_| race.draw()));
                let draw = out.pop_front().unwrap();
                race.settle(&draw, &play(&draw, self.entrants, &trials, &mut rng));
                if race.verdict() != Verdict::Undecided {
                    break;
                }
            }
            is_so(&race)
        };
        (0..self.races).filter(|&seed| race(seed)).count() as f64 / self.races as f64
    }

    pub fn winners(&self, trials: impl Trials) -> f64 {
        self.share(trials, has_winner)
    }
}

pub fn has_winner(race: &Race<'_>) -> bool {
    matches!(race.verdict(), Verdict::Better | Verdict::Worse)
}

/// One row for each of these abilities on each task.
pub fn table(abilities: &[f64], tasks: usize, seed: u64) -> Table {
    let mut rng = Rng::seed_from_u64(seed);
    let cell = |(cell, &ability): (usize, &f64)| {
        let row = |task: usize| {
            let outcome = toss(chance(ability, task), cell, task % TASKS, &mut rng);
            Row { task, score: outcome.score, usd: Some(outcome.cost) }
        };
        (cell, (0..tasks).map(row).collect())
    };
    Table::new(tasks, abilities.iter().enumerate().map(cell).collect())
}
