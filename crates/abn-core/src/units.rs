use std::borrow::Cow;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::syntax::scalar;

const PICO: f64 = 1e12;

/// Money, in whole picodollars: some rates are finer than a nanodollar a token, and totals must
/// not depend on the order of adding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Usd(pub u128);

impl Usd {
    pub const ZERO: Self = Self(0);

    /// `None` unless the amount is finite and not negative.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (0.0..1e15).contains(&dollars).then(|| Self((dollars * PICO).round() as u128))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / PICO
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Usd {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Usd {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Usd {
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Cents, or three significant digits where that shows more.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = 14_usize.saturating_sub(self.0.checked_ilog10().unwrap_or(12) as usize);
        let text = format!("{:.*}", decimals.max(2), self.dollars());
        let (cents, finer) = text.split_at(text.len() - (decimals.max(2) - 2));
        f.pad(&format!("${cents}{}", finer.trim_end_matches('0')))
    }
}

impl FromStr for Usd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let dollars = text.trim().trim_start_matches('$').parse().ok();
        dollars
            .and_then(Self::from_dollars)
            .ok_or_else(|| format!("`{text}` is not an amount of dollars, such as 25 or 0.5"))
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.dollars())
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, "an amount of dollars")
    }
}

impl JsonSchema for Usd {
    fn schema_name() -> Cow<'static, str> {
        "Dollars".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": 0})
    }
}

/// A length of time, written as `90s`, `5m` or `2h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct Time(pub Duration);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&humantime::format_duration(self.0).to_string())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // To humantime, `5M` is five months.
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(time) if !time.is_zero() => Ok(Self(time)),
            _ => {
                Err(format!("`{text}` is not a time above zero with a unit, such as 30s, 5m or 2h"))
            }
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, "a time such as 30s, 5m or 2h")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_show_what_matters() {
        for (dollars, shown) in [
            (0.0, "$0.00"),
            (25.0, "$25.00"),
            (1234.567, "$1234.57"),
            (0.05, "$0.05"),
            (0.08889, "$0.0889"),
            (0.0031, "$0.0031"),
            (0.000_000_003_626, "$0.00000000363"),
        ] {
            assert_eq!(Usd::from_dollars(dollars).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn nonsense_amounts_and_times_are_refused() {
        for text in ["-1", "NaN", "inf", "1,5", ""] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
        for text in ["5", "0s", "soon"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
        assert_eq!("5M".parse(), Ok(Time(Duration::from_secs(300))));
    }
}
