//! Complex arithmetic in which a part that cancels is exactly 0, not a rounding error.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Complex {
    pub re: f64,
    pub im: f64,
}

fn sum(a: f64, b: f64) -> f64 {
    if (a + b).abs() < 1e-14 * a.abs() { 0.0 } else { a + b }
}

/// A sine or cosine, which for a multiple of a right angle would come out near 1e-16.
pub fn wave(function: fn(f64) -> f64, angle: f64) -> f64 {
    let value = function(angle);
    if value.abs() < 1e-15 * angle.abs() { 0.0 } else { value }
}

impl Complex {
    pub fn real(re: f64) -> Self {
        Self { re, im: 0.0 }
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn abs(self) -> f64 {
        self.re.hypot(self.im)
    }

    pub fn plus(self, other: Self) -> Self {
        Self { re: sum(self.re, other.re), im: sum(self.im, other.im) }
    }

    pub fn times(self, other: Self) -> Self {
        if self.im == 0.0 && other.im == 0.0 {
            return Self::real(self.re * other.re);
        }
        Self {
            re: sum(self.re * other.re, -self.im * other.im),
            im: sum(self.re * other.im, self.im * other.re),
        }
    }

    pub fn over(self, other: Self) -> Self {
        if other.im == 0.0 {
            return Self { re: self.re / other.re, im: self.im / other.re };
        }
        let conjugate = Self { im: -other.im, ..other };
        self.times(conjugate).over(Self::real(other.abs().powi(2)))
    }

    pub fn ln(self) -> Self {
        // Adding 0 turns -0 into 0, which keeps negative numbers on the principal branch.
        Self { re: self.abs().ln(), im: (self.im + 0.0).atan2(self.re) }
    }

    pub fn exp(self) -> Self {
        let size = self.re.exp();
        Self { re: size * wave(f64::cos, self.im), im: size * wave(f64::sin, self.im) }
    }

    pub fn power(self, exponent: Self) -> Self {
        let is_real = self.im == 0.0 && exponent.im == 0.0;
        if is_real && (self.re >= 0.0 || exponent.re.fract() == 0.0) {
            let value = self.re.powf(exponent.re);
            // Too small to hold is unknown, not 0.
            return Self::real(if value == 0.0 && self.re != 0.0 { f64::NAN } else { value });
        }
        self.ln().times(exponent).exp()
    }
}
