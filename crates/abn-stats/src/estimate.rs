use serde::Serialize;

/// A figure and its 95% interval. An end that the data leaves open is infinite, and null in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}
