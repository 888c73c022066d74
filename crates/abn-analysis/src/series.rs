//! One value for each task. Every mean, difference and ratio is made from these.

use std::borrow::Cow;
use std::iter::Peekable;
use std::slice::Iter;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    /// In the order of their tasks.
    pub points: Vec<Point>,
    /// What no value can leave. The top is infinite for a cost.
    pub range: (f64, f64),
    /// For a cost, a value that is possible whether or not any task has it.
    pub unseen: Option<f64>,
    /// See [`abn_core::Conditions::task_hashes`].
    pub hashes: Arc<[Option<u64>]>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub task: u32,
    /// The most that one trial can move the value.
    pub step: f32,
    pub value: f64,
    /// Of the value, over reruns of the task. NaN if unknown.
    pub variance: f64,
}

impl Point {
    pub fn plain(value: f64) -> Self {
        Self { task: 0, step: 1.0, value, variance: f64::NAN }
    }

    /// The mean of `count` trials, each with `variance`.
    pub fn mean(total: f64, count: u32, variance: Option<f64>) -> Self {
        let count = f64::from(count);
        Self {
            task: 0,
            step: (1.0 / count) as f32,
            value: total / count,
            variance: variance.map_or(f64::NAN, |variance| variance / count),
        }
    }

    pub fn share(hits: u32, count: u32) -> Self {
        let (k, n) = (f64::from(hits), f64::from(count));
        Self::mean(k, count, (count > 1).then(|| k * (n - k) / (n * (n - 1.0))))
    }
}

impl Series {
    pub fn mean(&self) -> Option<f64> {
        let total: f64 = self.points.iter().map(|point| point.value).sum();
        (!self.points.is_empty()).then(|| total / self.points.len() as f64)
    }

    /// The variance of the mean over reruns of these tasks. `None` unless every task was repeated.
    pub fn rerun_variance(&self) -> Option<f64> {
        let total: f64 = self.points.iter().map(|point| point.variance).sum();
        Some(total / (self.points.len() as f64).powi(2)).filter(|variance| !variance.is_nan())
    }

    /// Whether the two were measured on different versions of the task.
    pub fn is_changed(&self, other: &Self, task: u32) -> bool {
        let hash = |series: &Self| series.hashes.get(task as usize).copied().flatten();
        hash(self).zip(hash(other)).is_some_and(|(a, b)| a != b)
    }

    /// The points of the tasks that both have, unchanged.
    pub fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Point, &'a Point)> {
        let mut others = other.points.iter().peekable();
        self.points
            .iter()
            .filter_map(move |point| Some((point, self.twin(other, &mut others, point.task)?)))
    }

    pub fn minus(&self, other: &Self) -> Self {
        let range = (self.range.0 - other.range.1, self.range.1 - other.range.0);
        self.clone().join(other, range, |a, b| a - b)
    }

    pub fn plus(self, other: &Self) -> Self {
        let range = (self.range.0 + other.range.0, self.range.1 + other.range.1);
        self.join(other, range, |a, b| a + b)
    }

    /// `factor` is above zero.
    pub fn scaled(mut self, factor: f64) -> Self {
        for point in &mut self.points {
            point.value *= factor;
            point.variance *= factor * factor;
        }
        Self { range: (self.range.0 * factor, self.range.1 * factor), ..self }
    }

    /// Its points on the tasks that it shares with `other`.
    pub fn on_tasks_of(&self, other: &Self) -> Cow<'_, Self> {
        if self.pairs(other).count() == self.points.len() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self {
            points: self.pairs(other).map(|(point, _)| *point).collect(),
            hashes: self.hashes.clone(),
            ..*self
        })
    }

    /// Variances are added, which errs on the wide side where the two share attempts.
    pub fn join(mut self, other: &Self, range: (f64, f64), f: impl Fn(f64, f64) -> f64) -> Self {
        let mut points = std::mem::take(&mut self.points);
        let mut others = other.points.iter().peekable();
        points.retain_mut(|point| {
            let twin = self.twin(other, &mut others, point.task);
            twin.is_some_and(|twin| {
                point.step = point.step.max(twin.step);
                point.value = f(point.value, twin.value);
                point.variance += twin.variance;
                true
            })
        });
        Self { points, range, unseen: None, ..self }
    }

    /// Moves through the points of `other` to that of `task`, if it has one and it is unchanged.
    fn twin<'a>(
        &self,
        other: &Self,
        others: &mut Peekable<Iter<'a, Point>>,
        task: u32,
    ) -> Option<&'a Point> {
        while others.next_if(|next| next.task < task).is_some() {}
        others.next_if(|next| next.task == task).filter(|_| !self.is_changed(other, task))
    }
}
