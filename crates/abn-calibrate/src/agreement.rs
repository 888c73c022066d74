//! Counts over the attempts that have a label, however they came by it.

use std::collections::BTreeMap;

use abn_stats::{Draw, Estimate, Sample};
use serde::Serialize;

use crate::heard::View;
use crate::{Judged, Scale};

#[derive(Clone, Debug, Serialize)]
pub struct Agreement {
    pub labelled: u64,
    pub agreed: u64,
    pub rate: Estimate,
    /// Cohen's. Its interval is the rate's, with chance agreement held fixed. `None` if both
    /// sides only ever gave one verdict.
    pub kappa: Option<Estimate>,
    /// The grader's mean score less people's.
    pub bias: Estimate,
    pub classes: &'static [&'static str],
    /// A row for each class by the grader, and a column for each by people.
    pub confusion: Vec<Vec<u64>>,
}

/// What the order of two replies does to a judge. It needs no labels.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Position {
    /// Comparisons that were asked in both orders.
    pub pairs: u64,
    /// With the same result in both, which for `unanswered` of them is no verdict at all.
    pub consistent: u64,
    pub unanswered: u64,
    /// Those in which it leant to whichever reply came first, or second.
    pub favoured_first: u64,
    pub favoured_second: u64,
    /// What a reply's score gains by coming first.
    pub bias: Option<Estimate>,
    /// Of the pairs that have a label, those where it agreed with people in each order.
    pub labelled: u64,
    pub agreed: [u64; 2],
}

impl Agreement {
    pub(crate) fn new(views: &[(&Judged, Option<View>)], scale: Scale) -> Option<Self> {
        let classes = scale.classes();
        let mut confusion = vec![vec![0; classes.len()]; classes.len()];
        let (mut matches, mut gaps) = (Vec::new(), Vec::new());
        for (it, view) in views {
            let Some((score, view)) = it.verdict().zip(*view) else { continue };
            let class = scale.class(score, it.passed);
            confusion[class][view.class] += 1;
            matches.push(Draw::one(f64::from(class == view.class)));
            gaps.push(Draw::one(score - view.score));
        }
        let labelled = matches.len() as u64;
        let rate = Sample::bounded(matches, 0.0, 1.0)?.estimate();
        let both = |class: usize| {
            let people: u64 = confusion.iter().map(|row| row[class]).sum();
            people * confusion[class].iter().sum::<u64>()
        };
        let chance = (0..classes.len()).map(both).sum::<u64>() as f64 / labelled.pow(2) as f64;
        let kappa = |rate: f64| ((rate - chance) / (1.0 - chance)).max(-1.0);
        Some(Self {
            labelled,
            agreed: (0..classes.len()).map(|class| confusion[class][class]).sum(),
            rate,
            kappa: (chance < 1.0).then(|| rate.map(kappa)),
            bias: Sample::bounded(gaps, -1.0, 1.0)?.estimate(),
            classes,
            confusion,
        })
    }
}

impl Position {
    pub(crate) fn new(views: &[(&Judged, Option<View>)], scale: Scale) -> Option<Self> {
        let (mut position, mut tasks) = (Self::default(), BTreeMap::<&str, Draw>::new());
        for (it, view) in views {
            for &[first, second] in &it.orders {
                position.pairs += 1;
                position.consistent += u64::from(first == second);
                position.unanswered += u64::from(first.or(second).is_none());
                if let Some((first, second)) = first.zip(second) {
                    position.favoured_first += u64::from(first > second);
                    position.favoured_second += u64::from(first < second);
                    let task = tasks.entry(&it.task).or_default();
                    *task = Draw { total: task.total + first - second, size: task.size + 1.0 };
                }
                // People's view of a pair is a win, a tie or a loss only where they were asked so.
                if let Some(view) = view.filter(|_| scale.is_pairwise) {
                    position.labelled += 1;
                    for (agreed, score) in position.agreed.iter_mut().zip([first, second]) {
                        let class = score.map(|score| scale.class(score, false));
                        *agreed += u64::from(class == Some(view.class));
                    }
                }
            }
        }
        let bias = Sample::bounded(tasks.into_values().collect(), -1.0, 1.0);
        (position.pairs > 0).then(|| Self { bias: bias.map(|it| it.estimate()), ..position })
    }
}
