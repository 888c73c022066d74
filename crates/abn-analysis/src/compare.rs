//! A candidate against a baseline, paired by task.

use abn_core::Study;
use abn_stats::{Estimate, Noise, Sample, TAIL, growth_needed, tidy};

use crate::data::{Data, SHARE};
use crate::series::{Point, Series};
use crate::{
    Change, CompareOptions, Comparison, Correction, Errors, Flip, More, Range, Scope, Side, Tally,
    ToSettle, Unit, Unpaired, Verdict, is_upper_bound,
};

impl Comparison {
    /// One for each candidate. With Bonferroni's correction, the chance that any of the verdicts is
    /// wrong is no more than that of a single one. Cells are positions in the study's.
    pub fn many(
        study: &Study,
        tally: &Tally,
        baseline: usize,
        candidates: &[usize],
        options: &CompareOptions,
    ) -> Vec<Self> {
        let data = &Data::new(study, tally, options.scope);
        let unit =
            options.unit.unwrap_or_else(|| data.default_unit(&[&[baseline], candidates].concat()));
        let compare = |&candidate: &usize| {
            let difference = data.quality(candidate).minus(&data.quality(baseline));
            Pair {
                data,
                baseline,
                candidate,
                difference,
                unit,
                margin: options.margin,
                comparisons: candidates.len(),
            }
            .compare()
        };
        candidates.iter().map(compare).collect()
    }
}

struct Pair<'a> {
    data: &'a Data<'a>,
    baseline: usize,
    candidate: usize,
    /// In quality. Its tasks are the paired ones.
    difference: Series,
    unit: Unit,
    margin: f64,
    comparisons: usize,
}

impl Pair<'_> {
    fn compare(&self) -> Comparison {
        let data = self.data;
        let sample = data.sample(&self.difference);
        let difference = sample.as_ref().map(|sample| sample.interval(self.tail()));
        let scored =
            difference.map_or(Verdict::Undecided, |found| self.verdict(found.low, found.high));
        let (baseline, candidate) = (self.side(self.baseline), self.side(self.candidate));
        let errors =
            (baseline.errors + candidate.errors > 0).then(|| self.errors(scored)).flatten();
        let is_overturned = errors.is_some_and(|errors| errors.could_change_verdict);
        // An upper bound can be shown to lose, but neither to win nor to keep up.
        let rests_on_upper_bound = match scored {
            Verdict::Better => is_upper_bound(&candidate.cell),
            Verdict::Worse => is_upper_bound(&baseline.cell),
            Verdict::Equivalent => {
                is_upper_bound(&candidate.cell) || is_upper_bound(&baseline.cell)
            }
            Verdict::Undecided => false,
        };
        let open = |found: Estimate| {
            errors.map_or(found, |it| Estimate {
                low: it.interval.low,
                high: it.interval.high,
                ..found
            })
        };
        let correction =
            difference.and_then(|it| data.correction(open(it), self.candidate, self.baseline));
        let corrected = correction.and_then(Correction::decisive);
        let [new, old] = data.biases(self.candidate, self.baseline);
        let uncorrected_bias = match scored {
            _ if correction.is_some() => None,
            Verdict::Better => new.favour_over(&old),
            Verdict::Worse => old.favour_over(&new),
            Verdict::Equivalent | Verdict::Undecided => {
                new.favour_over(&old).or(old.favour_over(&new))
            }
        };
        Comparison {
            uncorrected_bias,
            rests_on_upper_bound,
            difference,
            correction,
            p_value: sample
                .as_ref()
                .map(|sample| (sample.p_value(0.0) * self.comparisons as f64).min(1.0)),
            verdict: match corrected {
                _ if rests_on_upper_bound || uncorrected_bias.is_some() => Verdict::Undecided,
                Some(found) => self.verdict(found.low, found.high),
                None if is_overturned => Verdict::Undecided,
                None => scored,
            },
            margin: self.margin,
            scope: data.scope,
            comparisons: self.comparisons,
            baseline,
            candidate,
            tasks: self.difference.points.len(),
            unit: self.unit,
            cost: self.change(self.unit),
            latency: self.change(Unit::Seconds),
            flipped: self.flipped(),
            unpaired: self.unpaired(),
            differs: data.differs(self.baseline, self.candidate),
            controlled: data.is_controlled(self.baseline, self.candidate),
            errors,
            to_settle: sample
                .filter(|_| {
                    scored == Verdict::Undecided && corrected.or(uncorrected_bias).is_none()
                })
                .map(|sample| self.plan(&sample)),
        }
    }

    fn tail(&self) -> f64 {
        TAIL / self.comparisons as f64
    }

    fn verdict(&self, low: f64, high: f64) -> Verdict {
        if low > 0.0 {
            Verdict::Better
        } else if high < 0.0 {
            Verdict::Worse
        } else if -self.margin < low && high < self.margin {
            Verdict::Equivalent
        } else {
            Verdict::Undecided
        }
    }

    fn side(&self, cell: usize) -> Side {
        Side {
            cell: self.data.study.cells[cell].clone(),
            quality: self.data.estimate(&self.data.quality(cell).on_tasks_of(&self.difference)),
            errors: self.data.outcomes(cell).error,
        }
    }

    fn errors(&self, scored: Verdict) -> Option<Errors> {
        let data = self.data;
        let had = |score| {
            data.sample(
                &data
                    .quality_if(self.candidate, score)
                    .minus(&data.quality_if(self.baseline, 1.0 - score)),
            )
        };
        let (worst, best) = (had(0.0)?, had(1.0)?);
        let (worst, best) = (worst.interval(self.tail()), best.interval(self.tail()));
        let could_change_verdict = match scored {
            Verdict::Undecided => {
                [worst, best].iter().any(|end| self.verdict(end.low, end.high) != scored)
            }
            decided => self.verdict(worst.low, best.high) != decided,
        };
        Some(Errors {
            range: Range { low: worst.mean, high: best.mean },
            interval: Range { low: worst.low, high: best.high },
            verdict_without: scored,
            could_change_verdict,
        })
    }

    fn cost(&self, cell: usize, unit: Unit) -> Option<Series> {
        Some(self.data.cost(cell, unit)?.on_tasks_of(&self.difference).into_owned())
    }

    fn change(&self, unit: Unit) -> Option<Change> {
        let (old, new) = (self.cost(self.baseline, unit)?, self.cost(self.candidate, unit)?);
        Some(Change {
            baseline: old.on_tasks_of(&new).mean()?,
            candidate: new.on_tasks_of(&old).mean()?,
            difference: self.data.sample(&new.minus(&old))?.interval(self.tail()),
            ratio: self.data.ratio(&new, &old).map(|ratio| ratio.interval(self.tail())),
            estimated: self.data.is_estimated(self.baseline)
                || self.data.is_estimated(self.candidate),
        })
    }

    fn flipped(&self) -> Vec<Flip> {
        let (old, new) = (self.data.quality(self.baseline), self.data.quality(self.candidate));
        let changed = old.pairs(&new).filter(|(old, new)| tidy(old.value) != tidy(new.value));
        let mut flips: Vec<Flip> = changed
            .map(|(old, new)| Flip {
                task: self.data.task(old.task).id.clone(),
                baseline: old.value,
                candidate: new.value,
            })
            .collect();
        flips.sort_by(|a, b| (a.candidate - a.baseline).total_cmp(&(b.candidate - b.baseline)));
        flips
    }

    fn unpaired(&self) -> Unpaired {
        let (old, new) =
            (self.data.quality_if(self.baseline, 0.0), self.data.quality_if(self.candidate, 0.0));
        let has = |series: &Series, task: u32| {
            series.points.binary_search_by_key(&task, |point| point.task).is_ok()
        };
        let held = self.data.held(self.baseline, self.candidate);
        let ids = |series: &Series, applies: &dyn Fn(u32) -> bool| {
            let tasks = series
                .points
                .iter()
                .map(|point| point.task)
                .filter(|&task| !has(&self.difference, task) && applies(task));
            let ids = tasks.map(|task| &*self.data.task(task).id);
            ids.filter(|id| !held.contains(id)).map(str::to_owned).collect()
        };
        Unpaired {
            baseline_only: ids(&old, &|task| !has(&new, task)),
            candidate_only: ids(&new, &|task| !has(&old, task)),
            changed: ids(&old, &|task| has(&new, task) && old.is_changed(&new, task)),
            unscored: ids(&old, &|task| has(&new, task) && !old.is_changed(&new, task)),
        }
    }

    fn plan(&self, sample: &Sample) -> ToSettle {
        let tasks = self.difference.points.len() as f64;
        // A verdict comes when a bound clears zero or the margin, whichever is further away.
        let gap = sample.mean().abs().max(self.margin - sample.mean().abs());
        let more = |noise: Noise, now: f64| {
            let count = ((growth_needed(gap, self.tail(), noise)? - 1.0) * now).ceil();
            let costs = [Unit::Usd, self.unit]
                .into_iter()
                .filter_map(|unit| Some((unit, self.spent(unit)? * count / now)));
            Some(More { count: count as u64, cost: costs.collect() })
        };
        let trials = |cell| self.trials(cell).mean().unwrap_or(1.0);
        let repeats = (trials(self.baseline) + trials(self.candidate)) / 2.0;
        let variance = sample.standard_error().powi(2);
        let all = Noise {
            shrinking: variance,
            lasting: 0.0,
            step: 1.0 / sample.draws() as f64,
            step_shrinks: true,
        };
        if self.data.scope == Scope::Fixed {
            return ToSettle {
                tasks: None,
                repeats: more(Noise { step: all.step / repeats, ..all }, repeats),
            };
        }
        // Repeats do nothing about how much the tasks differ.
        let within = self.difference.rerun_variance().map(|within| within.min(variance));
        let noise = |within: f64| Noise {
            shrinking: within,
            lasting: variance - within,
            step_shrinks: false,
            ..all
        };
        ToSettle {
            tasks: more(all, tasks),
            repeats: within.and_then(|within| more(noise(within), repeats)),
        }
    }

    fn trials(&self, cell: usize) -> Series {
        self.data
            .series(cell, SHARE, |_, slot| Some(Point::plain(slot.scored().into())))
            .on_tasks_of(&self.difference)
            .into_owned()
    }

    /// What the paired trials of both sides cost.
    fn spent(&self, unit: Unit) -> Option<f64> {
        let of = |cell| {
            Some(
                self.cost(cell, unit)?
                    .pairs(&self.trials(cell))
                    .map(|(cost, trials)| cost.value * trials.value)
                    .sum::<f64>(),
            )
        };
        Some(of(self.baseline)? + of(self.candidate)?)
    }
}
