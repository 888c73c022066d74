use std::f64::consts::SQRT_2;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::beta::beta_reg;
use statrs::function::erf::{erfc, erfc_inv};
use statrs::function::gamma::gamma_ur;

/// Past this shape the continued fractions converge slowly, and the cube root of a gamma variable
/// is normal to more digits than are shown (Wilson and Hilferty).
const LARGE_SHAPE: f64 = 5000.0;

pub fn normal_quantile(share: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * share)
}

pub(crate) fn normal_cdf(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

/// Infinite where there is no degree of freedom.
pub fn student_quantile(share: f64, freedom: usize) -> f64 {
    StudentsT::new(0.0, 1.0, freedom as f64).map_or(f64::INFINITY, |t| t.inverse_cdf(share))
}

/// A gamma variable, given by its moments.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gamma {
    pub mean: f64,
    pub variance: f64,
}

impl Gamma {
    /// Adds an independent exponential variable with this mean.
    pub fn add(&mut self, mean: f64) {
        self.mean += mean;
        self.variance += mean * mean;
    }

    /// The chance that it is at most the independent `other`.
    pub fn at_most(self, other: Self) -> f64 {
        if self.variance == 0.0 || other.variance == 0.0 {
            return f64::from(self.mean <= other.mean);
        }
        if self.shape().min(other.shape()) > LARGE_SHAPE {
            let (a, b) = (self.cube_root(), other.cube_root());
            return normal_cdf((b.0 - a.0) / a.1.hypot(b.1));
        }
        beta_reg(self.shape(), other.shape(), other.scale() / (self.scale() + other.scale()))
    }

    /// The chance that it exceeds `value`.
    pub fn above(self, value: f64) -> f64 {
        if value <= 0.0 {
            1.0
        } else if self.shape() > LARGE_SHAPE {
            let (mean, deviation) = self.cube_root();
            normal_cdf((mean - value.cbrt()) / deviation)
        } else {
            gamma_ur(self.shape(), value / self.scale())
        }
    }

    fn scale(self) -> f64 {
        self.variance / self.mean
    }

    fn shape(self) -> f64 {
        self.mean / self.scale()
    }

    /// The mean and standard deviation of its cube root.
    fn cube_root(self) -> (f64, f64) {
        let (root, spread) = (self.mean.cbrt(), 1.0 / (9.0 * self.shape()));
        (root * (1.0 - spread), root * spread.sqrt())
    }
}
