//! How likely each system is to find a task's true answer.
//!
//! The chance is logistic in its ability less the task's difficulty (Rasch), with a floor for luck.
//! Its ability differs from field to field, so a strong system that breaks down in one subject does
//! not make that subject's tasks look inverted. Or it copies a [relative](crate::kin).

use std::array::from_fn;

use crate::departures::Departures;
use crate::difficulty::{Curve, POINTS, difficulty};
use crate::kin::{Kin, Witness};
use crate::latent::Mark;
use crate::scatter::with_copying;

/// Whether a result is the same as the relative's, where that has one.
const ECHOES: [Option<bool>; 3] = [None, Some(false), Some(true)];

/// By system and by echo, a curve for success and one for failure.
pub struct Curves(Vec<[[Curve; 2]; ECHOES.len()]>);

pub struct Abilities {
    systems: Vec<System>,
    luck: f64,
}

struct System {
    ability: f64,
    /// By field, what is added to it.
    knacks: Departures,
    /// How often it copies whether its relative succeeds.
    copies: f64,
}

/// What the results on one field's sound tasks say of one system.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Of the log likelihood, against its ability.
    slope: f64,
    information: f64,
    /// Each is how often it happened, and how often it could have.
    copied: [f64; 2],
    lucky: [f64; 2],
}

impl Curves {
    pub fn zero(systems: usize) -> Self {
        Self(vec![[[[0.0; POINTS]; 2]; ECHOES.len()]; systems])
    }

    /// The witness's own, if just those with this mark succeed.
    pub fn of(&self, witness: &Witness, success: Mark) -> &Curve {
        let (echo, result) = place(witness, success);
        &self.0[witness.system][echo][result]
    }

    pub fn of_mut(&mut self, witness: &Witness, success: Mark) -> &mut Curve {
        let (echo, result) = place(witness, success);
        &mut self.0[witness.system][echo][result]
    }
}

fn place(witness: &Witness, success: Mark) -> (usize, usize) {
    let failed = witness.mark != success;
    let echo = witness.relative.map_or(0, |theirs| 1 + usize::from((theirs != success) == failed));
    (echo, usize::from(failed))
}

impl Abilities {
    pub fn first(kin: &Kin, fields: usize) -> Self {
        let system =
            |&ability: &f64| System { ability, knacks: Departures::zero(fields), copies: 0.05 };
        Self { systems: kin.abilities.iter().map(system).collect(), luck: 0.05 }
    }

    /// The log chances of results, where `success` gives that of success from that of being right.
    pub fn chances(&self, field: usize, success: impl Fn(f64) -> f64) -> Curves {
        let of = |system: &System| {
            let chances = system.knows(field).map(|knows| success(self.right(knows)));
            let results = [chances, chances.map(|chance| 1.0 - chance)];
            let log = |unaided, echo| with_copying(unaided, echo, system.copies).max(1e-300).ln();
            ECHOES.map(|echo| results.map(|curve| curve.map(|unaided| log(unaided, echo))))
        };
        Curves(self.systems.iter().map(of).collect())
    }

    fn right(&self, knows: f64) -> f64 {
        knows + (1.0 - knows) * self.luck
    }

    /// By system, from the expected passes and failures at each difficulty.
    pub fn evidence(&self, field: usize, results: &Curves) -> Vec<Evidence> {
        let of = |(system, [alone, differs, same]): (&System, &[[Curve; 2]; 3])| {
            let mut sum = Evidence::default();
            for (at, knows) in system.knows(field).into_iter().enumerate() {
                let right = self.right(knows);
                // Only what was not copied speaks of ability.
                let [passed, failed] = [(0, right), (1, 1.0 - right)].map(|(result, unaided)| {
                    let (differs, same) = (differs[result][at], same[result][at]);
                    let share = system.copies / with_copying(unaided, Some(true), system.copies);
                    add(&mut sum.copied, &[same * share, same + differs]);
                    alone[result][at] + differs + same * (1.0 - share)
                });
                let (knew, all) = (passed * knows / right, passed + failed);
                sum.slope += knew - all * knows;
                sum.information += all * knows * (1.0 - knows);
                add(&mut sum.lucky, &[passed - knew, all - knew]);
            }
            sum
        };
        self.systems.iter().zip(&results.0).map(of).collect()
    }

    /// Takes one Newton step, on evidence by field and then by system.
    pub fn refit(&mut self, evidence: &[Vec<Evidence>]) {
        let mut lucky = [0.0; 2];
        for (place, system) in self.systems.iter_mut().enumerate() {
            let own = || evidence.iter().map(|field| field[place]);
            let (mut slope, mut information, mut copied) =
                (0.5 - logistic(system.ability), 0.25, [0.0; 2]);
            for it in own() {
                (slope, information) = (slope + it.slope, information + it.information);
                add(&mut copied, &it.copied);
                add(&mut lucky, &it.lucky);
            }
            let step = (slope / information).clamp(-1.0, 1.0);
            (system.ability, system.copies) = (system.ability + step, rate(copied));
            system.knacks.refit(step, own().map(|it| [it.slope, it.information]));
        }
        self.luck = rate(lucky);
    }
}

impl System {
    fn knows(&self, field: usize) -> Curve {
        from_fn(|at| logistic(self.ability + self.knacks.values[field] - difficulty(at)))
    }
}

/// As if there had been one more chance, which was not taken.
pub fn rate([taken, chances]: [f64; 2]) -> f64 {
    (taken / (chances + 1.0)).max(f64::EPSILON)
}

pub fn logistic(odds: f64) -> f64 {
    1.0 / (1.0 + (-odds).exp())
}

pub fn add<const N: usize>(sums: &mut [f64; N], terms: &[f64; N]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
