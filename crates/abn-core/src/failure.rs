//! The failures behind the worst, which a gate or a price would otherwise miss.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Grade, Severity, Trial};

/// The category of a failure whose grader names none.
pub const WRONG: &str = "wrong answer";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherFailure {
    pub category: Arc<str>,
    pub severity: Option<Severity>,
}

/// From the most severe. Nearly every trial has none, which costs nothing to make or to copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<OtherFailure>")]
pub struct OtherFailures(Option<Arc<[OtherFailure]>>);

impl OtherFailures {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &OtherFailure> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    /// Such as `leak + tone (low) + slip (unrated)`. It is for people: a category may hold any
    /// text, so it cannot be read back.
    pub fn after(&self, worst: &str) -> String {
        self.iter().fold(worst.to_owned(), |text, OtherFailure { category, severity }| {
            let severity = severity.map_or("unrated".into(), |it| format!("{it:?}").to_lowercase());
            format!("{text} + {category} ({severity})")
        })
    }
}

impl From<Vec<OtherFailure>> for OtherFailures {
    fn from(all: Vec<OtherFailure>) -> Self {
        Self((!all.is_empty()).then(|| all.into()))
    }
}

impl Serialize for OtherFailures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Trial {
    /// Its category, and any others. See [`OtherFailures::after`].
    pub fn failures_in_words(&self) -> Option<Arc<str>> {
        if self.other_failures.is_empty() {
            return self.failure_category.clone();
        }
        Some(self.other_failures.after(self.failure_category.as_deref().unwrap_or(WRONG)).into())
    }
}

impl Grade {
    /// Its category, and any others. See [`OtherFailures::after`].
    pub fn failures_in_words(&self) -> Option<String> {
        if self.other_failures.is_empty() {
            return self.category.clone();
        }
        Some(self.other_failures.after(self.category.as_deref().unwrap_or(WRONG)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_trial_or_a_grade_that_has_some_stores_them() {
        let stored = json!([Trial::default(), Grade::default()]).to_string();
        assert!(!stored.contains("other_failures"), "{stored}");
        assert!(serde_json::from_str::<OtherFailures>("[]").unwrap().is_empty());

        let others =
            json!([{"category": "a + b", "severity": "low"}, {"category": "c", "severity": null}]);
        let grade: Grade = serde_json::from_value(json!({"other_failures": others})).unwrap();
        assert_eq!(json!(grade)["other_failures"], others);
        assert_eq!(grade.failures_in_words().unwrap(), "wrong answer + a + b (low) + c (unrated)");
    }
}
