//! Seeded simulations of each guarantee, each with a twin that breaks it.

mod coverage;
mod gates;
mod graduation;
mod llmbar;

use std::collections::HashMap;

use abn_calibrate::{Calibration, Judged, Question, Sample, Scale, Verdicts};
use abn_core::{Author, Key, Label, Says, Subject, mix};

/// A seeded number from 0 to 1.
fn luck(seed: u64, number: u64) -> f64 {
    mix(mix(seed, 0), number) as f64 / u64::MAX as f64
}

/// The most misses of a 95% guarantee in `runs`: 5% and three standard errors.
fn allowed(runs: u64) -> f64 {
    0.05 + 3.0 * (0.05 * 0.95 / runs as f64).sqrt()
}

/// One system's attempts, with what people would say of each.
struct World {
    verdicts: Verdicts,
    people: HashMap<(String, u64), f64>,
}

impl World {
    /// From each attempt's task, its score by the grader, and its score by people.
    fn new(attempts: impl IntoIterator<Item = (u64, f64, f64)>, scale: Scale) -> Self {
        let question = Question {
            grader: None,
            names: Vec::new(),
            by: String::new(),
            setup: Key(0),
            judges: [].into(),
            scale,
        };
        let mut verdicts = Verdicts { question, groups: vec!["one".into()], attempts: Vec::new() };
        let mut people = HashMap::new();
        for (sample, (task, grader, truth)) in (0..).zip(attempts) {
            people.insert((task.to_string(), sample), truth);
            verdicts.attempts.push(Judged {
                group: 0,
                task: task.to_string(),
                attempt: Subject { system: "one".into(), sample, transcript: None },
                identity: Key(mix(1, sample).into()),
                score: Some(grader),
                passed: grader >= scale.pass,
                is_void: false,
                orders: Vec::new(),
                reason: String::new(),
            });
        }
        Self { verdicts, people }
    }

    /// The quality of these attempts, were people to label them all.
    fn truth(&self) -> f64 {
        let mut tasks = HashMap::<_, (f64, f64)>::new();
        for ((task, _), score) in &self.people {
            let (sum, count) = tasks.entry(task).or_default();
            (*sum, *count) = (*sum + score, *count + 1.0);
        }
        tasks.values().map(|(sum, count)| sum / count).sum::<f64>() / tasks.len() as f64
    }

    fn label(&self, (task, attempt): (&str, &Subject)) -> Label {
        let score = self.people[&(task.to_owned(), attempt.sample)];
        Label {
            task: task.into(),
            attempt: Some(attempt.clone()),
            says: Says::Score { score, grader: None, note: None },
            by: Author::Person("labeller".into()),
            at: jiff::Timestamp::UNIX_EPOCH,
        }
    }

    fn calibrate(&self, size: usize, seed: u64) -> Calibration {
        let sample = Sample::draw(&self.verdicts, &[], size, seed);
        let labels = Vec::from_iter(sample.attempts().map(|it| self.label(it)));
        Calibration::new(&self.verdicts, &labels, &[sample], false)
    }
}

/// Whether the corrected interval for exactly these attempts holds `truth`.
fn holds(found: &Calibration, truth: f64) -> bool {
    let (quality, bias) = (found.systems[0].quality, found.systems[0].bias.unwrap());
    (bias.low - 1e-9..=bias.high + 1e-9).contains(&(quality - truth))
}

/// The same for the textbook interval, which is normal and takes the sample for a simple one.
fn textbook_holds(found: &Calibration, truth: f64) -> bool {
    let gaps = Vec::from_iter(found.labels.iter().map(|it| it.people[0].score - it.grader));
    let count = gaps.len() as f64;
    let mean = gaps.iter().sum::<f64>() / count;
    let variance = gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (found.systems[0].quality + mean - truth).abs() <= 1.96 * (variance / count).sqrt() + 1e-9
}
