//! What each harness factor adds, alone and with the others, paired by task.

use abn_core::{Cell, Design, Inseparable, Study};
use abn_stats::{Bias, Estimate, TAIL};
use serde::Serialize;

use crate::data::Data;
use crate::series::Series;
use crate::{Outcomes, Scope, Tally, Unit};

/// Quality, cost and latency.
const MEASURES: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Ablation {
    /// The point of the grid that every arm is held to, under the name of the arm with every factor.
    pub cell: Cell,
    pub arms: Vec<Arm>,
    pub effects: Vec<Effect>,
    pub inseparable: Vec<Inseparable>,
    /// Those that every arm has a score on. The figures use no others, so that effects add up.
    pub tasks: usize,
    pub scope: Scope,
    pub unit: Unit,
    /// How many intervals of effects share the one 5% chance of a miss, over all cells (Bonferroni).
    pub comparisons: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Arm {
    pub system: String,
    pub outcomes: Outcomes,
    pub quality: Option<Estimate>,
    /// The means of a trial.
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub kind: EffectKind,
    /// The factors or, for `versus`, the other arm.
    pub of: Vec<String>,
    pub quality: Option<Delta>,
    pub cost: Option<Delta>,
    pub latency: Option<Delta>,
    /// A bias that people's labels show, and that could have given quality its direction.
    pub uncorrected_bias: Option<Estimate>,
}

/// Effects are measured from the arm with no factor, rather than averaged over the other factors:
/// an average would credit each of two factors with half of what only both together achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// One factor, with the others off.
    Alone,
    /// What some factors do together, beyond all that fewer of them do.
    Interaction,
    /// One factor, with the others on.
    Last,
    /// The arm with every factor, less another.
    Versus,
    /// The new model with every factor, less the old one where it started.
    Upgrade,
    /// The model's part of that, averaged over both harnesses.
    Model,
    /// The rest: the harness's part, averaged over both models.
    Harness,
    /// How much more the harness adds to the new model than to the old.
    ModelByHarness,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Delta {
    #[serde(flatten)]
    pub difference: Estimate,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Higher,
    Lower,
    Undecided,
}

/// The sum of some arms less the sum of as many others, times `scale`.
struct Contrast {
    kind: EffectKind,
    of: Vec<String>,
    plus: Vec<usize>,
    minus: Vec<usize>,
    scale: f64,
}

impl Ablation {
    /// One for each cell of the system's grid. `None` unless the study has each for every arm.
    pub fn at_each_cell(
        study: &Study,
        tally: &Tally,
        design: &Design,
        scope: Scope,
        unit: Option<Unit>,
    ) -> Option<Vec<Self>> {
        let (data, whole) = (&Data::new(study, tally, scope), design.corners.last()?);
        let grid = Vec::from_iter(study.cells.iter().filter(|cell| cell.system == *whole));
        grid.first()?;
        grid.iter().map(|cell| Self::at(data, design, cell, grid.len(), unit)).collect()
    }

    fn at(
        data: &Data,
        design: &Design,
        point: &Cell,
        points: usize,
        unit: Option<Unit>,
    ) -> Option<Self> {
        let old = design.upgrade.iter().flat_map(|upgrade| &upgrade.old);
        let names = Vec::from_iter(design.corners.iter().chain(&design.references).chain(old));
        let cell = |name: &&String| {
            let own = Cell { system: (*name).clone(), ..point.clone() };
            data.study.cells.iter().position(|cell| *cell == own)
        };
        let cells: Vec<usize> = names.iter().map(cell).collect::<Option<_>>()?;
        let unit = unit.unwrap_or_else(|| data.default_unit(&cells));

        let scored = cells.iter().map(|&cell| data.quality(cell));
        let shared = scored.reduce(|all, arm| all.on_tasks_of(&arm).into_owned())?;
        let measure = |of: &dyn Fn(usize) -> Option<Series>| {
            let paired = |&cell: &usize| Some(of(cell)?.on_tasks_of(&shared).into_owned());
            Vec::from_iter(cells.iter().map(paired))
        };
        let quality = measure(&|cell| Some(data.quality(cell)));
        let cost = measure(&|cell| data.cost(cell, unit));
        let seconds = measure(&|cell| data.cost(cell, Unit::Seconds));
        let arms = Vec::from_iter(cells.iter().enumerate().map(|(at, &cell)| Arm {
            system: names[at].clone(),
            outcomes: data.outcomes(cell),
            quality: quality[at].as_ref().and_then(|series| data.estimate(series)),
            cost: cost[at].as_ref().and_then(Series::mean),
            seconds: seconds[at].as_ref().and_then(Series::mean),
        }));
        let had = |score| Vec::from_iter(cells.iter().map(|&at| Some(data.quality_if(at, score))));
        let extremes = arms.iter().any(|arm| arm.outcomes.error > 0).then(|| (had(0.0), had(1.0)));
        let bias = |&cell: &usize| data.bias(cell).on(shared.points.len());
        let biases = Vec::from_iter(cells.iter().map(bias));

        let contrasts = contrasts(design, &names)?;
        let comparisons = contrasts.len() * MEASURES * points;
        let effect = |contrast: &Contrast| {
            let delta = |plus: &[Option<Series>], minus: &[Option<Series>]| {
                contrast.delta(data, plus, minus, TAIL / comparisons as f64)
            };
            // A direction must hold whatever the errors would have scored.
            let despite_errors = |found: Delta| {
                let holds = extremes.as_ref().is_none_or(|(failed, passed)| {
                    let ends = [delta(failed, passed), delta(passed, failed)];
                    ends.iter().all(|end| end.is_some_and(|end| end.direction == found.direction))
                });
                if holds { found } else { found.undecided() }
            };
            let scored = delta(&quality, &quality).map(despite_errors);
            let uncorrected_bias = scored.and_then(|it| contrast.favour(&biases, it.direction));
            Effect {
                kind: contrast.kind,
                of: contrast.of.clone(),
                quality: scored
                    .map(|it| if uncorrected_bias.is_some() { it.undecided() } else { it }),
                cost: delta(&cost, &cost),
                latency: delta(&seconds, &seconds),
                uncorrected_bias,
            }
        };
        Some(Self {
            cell: point.clone(),
            effects: contrasts.iter().map(effect).collect(),
            arms,
            inseparable: design.inseparable.clone(),
            tasks: shared.points.len(),
            scope: data.scope,
            unit,
            comparisons,
        })
    }
}

impl Delta {
    fn undecided(self) -> Self {
        Self { direction: Direction::Undecided, ..self }
    }
}

impl Contrast {
    /// A shown bias that favours an arm on the side which seems ahead over one on the other.
    fn favour(&self, biases: &[Bias], direction: Direction) -> Option<Estimate> {
        let (ahead, behind) = match direction {
            Direction::Higher => (&self.plus, &self.minus),
            Direction::Lower => (&self.minus, &self.plus),
            Direction::Undecided => return None,
        };
        let over_any = |own: &Bias| behind.iter().find_map(|&arm| own.favour_over(&biases[arm]));
        ahead.iter().find_map(|&arm| over_any(&biases[arm]))
    }

    fn delta(
        &self,
        data: &Data,
        plus: &[Option<Series>],
        minus: &[Option<Series>],
        tail: f64,
    ) -> Option<Delta> {
        let sum = |arms: &[usize], series: &[Option<Series>]| {
            let add = |sum: Series, &arm: &usize| Some(sum.plus(series[arm].as_ref()?));
            arms[1..].iter().try_fold(series[arms[0]].clone()?, add)
        };
        let (plus, minus) = (sum(&self.plus, plus)?, sum(&self.minus, minus)?);
        let difference = data.sample(&plus.minus(&minus).scaled(self.scale))?.interval(tail);
        // Fixed costs that cancel leave the same rounding error on every task, with no spread.
        let rounding = 1e-9 * plus.mean()?;
        let direction = if difference.low > rounding {
            Direction::Higher
        } else if difference.high < -rounding {
            Direction::Lower
        } else {
            Direction::Undecided
        };
        Some(Delta { difference, direction })
    }
}

/// Arms are positions in `names`, which starts with the corners.
fn contrasts(design: &Design, names: &[&String]) -> Option<Vec<Contrast>> {
    use EffectKind::{Alone, Harness, Interaction, Last, Model, ModelByHarness, Upgrade, Versus};
    let arm = |name: &String| names.iter().position(|known| *known == name);
    let all = design.corners.len().checked_sub(1)?;
    let factors = |set: usize| {
        let on = design.factors.iter().enumerate().filter(|(at, _)| set & (1 << at) != 0);
        Vec::from_iter(on.map(|(_, name)| name.clone()))
    };
    let mut found = Vec::new();
    let mut add = |kind, of, plus, minus, scale| {
        found.push(Contrast { kind, of, plus, minus, scale });
    };

    let mut sets = Vec::from_iter(1..=all);
    sets.sort_by_key(|set| set.count_ones());
    for set in sets {
        // Inclusion and exclusion, over the arms that have no other factor.
        let within = (0..=set).filter(|part| part & !set == 0);
        let (plus, minus): (Vec<usize>, _) =
            within.partition(|part| (set ^ part).count_ones() & 1 == 0);
        let kind = if set.is_power_of_two() { Alone } else { Interaction };
        add(kind, factors(set), plus, minus, 1.0);
    }
    if design.factors.len() > 1 {
        for set in (0..design.factors.len()).map(|at| 1 << at) {
            add(Last, factors(set), vec![all], vec![all ^ set], 1.0);
        }
        add(Versus, vec![design.corners[0].clone()], vec![all], vec![0], 1.0);
    }
    for name in &design.references {
        add(Versus, vec![name.clone()], vec![all], vec![arm(name)?], 1.0);
    }
    if let Some(upgrade) = &design.upgrade {
        let (old_start, old_end) = (arm(&upgrade.old[0])?, arm(&upgrade.old[1])?);
        let (start, end) = (arm(&upgrade.new[0])?, arm(&upgrade.new[1])?);
        add(Upgrade, Vec::new(), vec![end], vec![old_start], 1.0);
        add(Model, Vec::new(), vec![start, end], vec![old_start, old_end], 0.5);
        add(Harness, Vec::new(), vec![old_end, end], vec![old_start, start], 0.5);
        add(ModelByHarness, Vec::new(), vec![old_start, end], vec![old_end, start], 1.0);
    }
    Some(found)
}
