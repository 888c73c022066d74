//! Reading a report's JSON.

use serde_json::Value;

use crate::project::{Project, number};

/// A folder for files that are read in place.
pub fn folder() -> Project {
    Project::new("http://127.0.0.1:1/v1", 1)
}

pub fn cells(report: &Value) -> &[Value] {
    report["cells"].as_array().unwrap()
}

pub fn systems(report: &Value) -> Vec<&str> {
    cells(report).iter().map(|cell| cell["system"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn cell<'a>(report: &'a Value, system: &str, agents: u64) -> &'a Value {
    let found =
        cells(report).iter().find(|cell| cell["system"] == system && cell["agents"] == agents);
    found.unwrap_or_else(|| panic!("no {system} with {agents} agents in {:?}", systems(report)))
}

#[track_caller]
pub fn within(found: &Value, expected: f64, tolerance: f64) {
    assert!((number(found) - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[track_caller]
pub fn exactly(found: &Value, expected: f64) {
    within(found, expected, 1e-9);
}

/// Passed, failed, refused, limit and error.
pub fn outcomes(cell: &Value) -> [u64; 5] {
    ["passed", "failed", "refused", "limit", "error"]
        .map(|kind| cell["outcomes"][kind].as_u64().unwrap())
}
