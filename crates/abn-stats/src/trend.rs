use crate::{Estimate, TAIL, student_quantile};

/// The least-squares slope of estimates against x. Its interval allows for each estimate lying
/// anywhere in its own and, from three points on, for their scatter about the line. `None` unless
/// x varies.
pub fn slope(points: &[(f64, Estimate)]) -> Option<Estimate> {
    let count = points.len() as f64;
    let centre = points.iter().map(|(x, _)| x).sum::<f64>() / count;
    let level = points.iter().map(|(_, y)| y.mean).sum::<f64>() / count;
    let squares: f64 = points.iter().map(|(x, _)| (x - centre).powi(2)).sum();
    if squares <= 0.0 {
        return None;
    }
    let mut slope = Estimate::default();
    for (x, y) in points.iter().filter(|(x, _)| *x != centre) {
        let term = y.map(|y| y * (x - centre) / squares);
        slope = Estimate {
            mean: slope.mean + term.mean,
            low: slope.low + term.low,
            high: slope.high + term.high,
        };
    }
    if points.len() > 2 {
        let residual =
            |(x, y): &(f64, Estimate)| (y.mean - level - slope.mean * (x - centre)).powi(2);
        let scatter = points.iter().map(residual).sum::<f64>() / (count - 2.0);
        let margin = student_quantile(1.0 - TAIL, points.len() - 2) * (scatter / squares).sqrt();
        slope.low = slope.low.min(slope.mean - margin);
        slope.high = slope.high.max(slope.mean + margin);
    }
    Some(slope)
}
