//! The value of an expression, found without algebra.
//!
//! Each variable takes seeded values, and the expression is evaluated there. Floats cannot tell
//! 2^100 from 2^100 + 1, so rational expressions are also evaluated exactly, modulo a large
//! prime. Every step takes constant time, however large the numbers.

use std::array;

use abn_core::{Key, mix};

use super::complex::Complex;

const PRIME: u64 = u64::MAX - 58;
const POINTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    at: [Complex; POINTS],
    residue: Option<u64>,
    /// For a decimal long enough to stand for another number, the places that it was rounded to.
    places: Option<i32>,
}

fn times(a: u64, b: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(PRIME)) as u64
}

fn plus(a: u64, b: u64) -> u64 {
    ((u128::from(a) + u128::from(b)) % u128::from(PRIME)) as u64
}

fn power(base: u64, exponent: i64) -> Option<u64> {
    // By Fermat's little theorem, exponents count modulo PRIME - 1.
    let steps = i128::from(exponent).rem_euclid(i128::from(PRIME - 1));
    let result = (0..64).rev().fold(1, |so_far, bit| {
        times(times(so_far, so_far), if steps >> bit & 1 == 1 { base } else { 1 })
    });
    (base != 0 || exponent >= 0).then_some(result)
}

impl Scalar {
    fn new(at: [Complex; POINTS], residue: Option<u64>) -> Self {
        Self { at, residue, places: None }
    }

    pub fn constant(re: f64, im: f64) -> Self {
        Self::new([Complex { re, im }; POINTS], None)
    }

    pub fn integer(value: i64) -> Self {
        let residue = i128::from(value).rem_euclid(PRIME.into()) as u64;
        Self::new([Complex::real(value as f64); POINTS], Some(residue))
    }

    /// `digits` times ten to the `exponent`.
    pub fn decimal(digits: &str, exponent: i64) -> Option<Self> {
        let value = format!("{digits}e{exponent}").parse().ok()?;
        let whole = digits.bytes().fold(0, |n, digit| plus(times(n, 10), (digit - b'0').into()));
        let places = -exponent - (digits.len() - digits.trim_end_matches('0').len()) as i64;
        let is_long = places >= 4 && digits.trim_matches('0').len() >= 6;
        Some(Self {
            at: [Complex::real(value); POINTS],
            residue: Some(times(whole, power(10, exponent)?)),
            places: places.try_into().ok().filter(|_| is_long),
        })
    }

    /// It is negative at some of the later points, so that `|x|` differs from `x`.
    pub fn variable(name: &str) -> Self {
        let seed = Key::of_bytes(name.as_bytes()).short();
        let at = array::from_fn(|point| {
            let bits = mix(seed, point as u64);
            let size = 0.2 + 2.6 * (bits >> 11) as f64 / (1u64 << 53) as f64;
            let negative = point == 2 || point > 2 && bits & 1 == 1;
            Complex::real(if negative { -size } else { size })
        });
        Self::new(at, Some(seed % PRIME))
    }

    pub fn is_constant(&self) -> bool {
        let bits = |z: Complex| (z.re.to_bits(), z.im.to_bits());
        self.at.iter().all(|&z| bits(z) == bits(self.at[0]))
    }

    pub fn as_integer(&self) -> Option<i64> {
        let nearest = self.at[0].re.round() as i64;
        (self.residue == Self::integer(nearest).residue).then_some(nearest)
    }

    fn with(self, other: Self, float: fn(Complex, Complex) -> Complex, exact: Option<u64>) -> Self {
        Self::new(array::from_fn(|i| float(self.at[i], other.at[i])), exact)
    }

    pub fn plus(self, other: Self) -> Self {
        let exact = self.residue.zip(other.residue).map(|(a, b)| plus(a, b));
        self.with(other, Complex::plus, exact)
    }

    pub fn times(self, other: Self) -> Self {
        let exact = self.residue.zip(other.residue).map(|(a, b)| times(a, b));
        self.with(other, Complex::times, exact)
    }

    pub fn over(self, other: Self) -> Self {
        let exact = || Some(times(self.residue?, power(other.residue?, -1)?));
        self.with(other, Complex::over, exact())
    }

    pub fn negated(self) -> Self {
        Self { places: self.places, ..self.times(Self::integer(-1)) }
    }

    pub fn power(self, exponent: Self) -> Self {
        let exact = || power(self.residue?, exponent.as_integer()?);
        self.with(exponent, Complex::power, exact()).snapped()
    }

    /// An odd root of a negative number is the real one.
    pub fn root(self, degree: Self) -> Self {
        match degree.as_integer() {
            Some(odd) if odd % 2 == 1 && self.at.iter().all(|z| z.im == 0.0) => {
                self.map_real(|x| x.signum() * x.abs().powf(1.0 / odd as f64))
            }
            _ => self.power(Self::integer(1).over(degree)),
        }
    }

    pub fn factorial(self) -> Option<Self> {
        let n = self.as_integer().filter(|n| (0..=2500).contains(n))?;
        let value = (1..=n).map(|k| k as f64).product();
        let residue = (1..=n as u64).fold(1, times);
        Some(Self::new([Complex::real(value); POINTS], Some(residue)))
    }

    pub fn map(self, function: impl Fn(Complex) -> Complex) -> Self {
        Self::new(self.at.map(function), None).snapped()
    }

    /// Undefined where the argument is not real.
    pub fn map_real(self, function: impl Fn(f64) -> f64) -> Self {
        self.map(|z| Complex::real(if z.im == 0.0 { function(z.re) } else { f64::NAN }))
    }

    /// Scaled so that all its multiples are equal, as the two sides of an equation may be.
    pub fn up_to_scale(self) -> Self {
        Self::new(self.at.map(|z| z.over(self.at[0])), None)
    }

    /// Recognises a simple fraction, so that `\sqrt{4}` is exactly 2.
    fn snapped(self) -> Self {
        let Complex { re, im } = self.at[0];
        if self.residue.is_some() || im != 0.0 || re.abs() > 1e6 || !self.is_constant() {
            return self;
        }
        let fraction = (1..=12).find_map(|bottom| {
            let top = re * bottom as f64;
            ((top - top.round()).abs() <= 1e-14 * top.abs())
                .then(|| Self::integer(top.round() as i64).over(Self::integer(bottom)))
        });
        fraction.unwrap_or(self)
    }

    /// Without the noise of its last digits. Nothing if it has no value, as with `1/0`.
    pub fn canonical(self) -> Option<Self> {
        let mut value = self.snapped();
        let round = |x: f64| format!("{x:.11e}").parse().map_or(x, |x: f64| x + 0.0);
        value.at = value.at.map(|z| Complex { re: round(z.re), im: round(z.im) });
        (value.residue.is_some() || value.at.iter().any(|z| z.is_finite())).then_some(value)
    }

    pub fn equals(&self, other: &Self) -> bool {
        let places = self.places.xor(other.places);
        if let (Some(a), Some(b)) = (self.residue, other.residue)
            && (a == b || places.is_none())
        {
            return a == b;
        }
        let rounding = places.map_or(0.0, |places| 0.5 * 10f64.powi(-places));
        let close = |a: Complex, b: Complex| {
            let gap = (a.re - b.re).hypot(a.im - b.im);
            gap <= rounding + 2e-11 * a.abs().max(b.abs())
        };
        // Where a variable is negative, identities of roots and logarithms hold only if real.
        let mut comparable = (0..POINTS)
            .map(|point| (point, self.at[point], other.at[point]))
            .filter(|(_, a, b)| a.is_finite() && b.is_finite())
            .filter(|(point, a, b)| *point < 2 || a.im == 0.0 && b.im == 0.0)
            .peekable();
        comparable.peek().is_some() && comparable.all(|(_, a, b)| close(a, b))
    }
}
