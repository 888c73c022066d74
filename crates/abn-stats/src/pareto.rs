use crate::tidy;

/// Which points no other matches on every axis and beats on one. Less is better. A point with a
/// NaN is left out.
pub fn pareto(points: &[[f64; 4]]) -> Vec<bool> {
    let known = |(point, _): &([f64; 4], usize)| !point.iter().any(|x| x.is_nan());
    let mut sorted: Vec<_> =
        points.iter().map(|point| point.map(tidy)).zip(0..).filter(known).collect();
    sorted.sort_unstable_by(|a, b| a.0.partial_cmp(&b.0).expect("no axis is NaN"));

    // In this order only an earlier point can beat a later one.
    let mut on = vec![false; points.len()];
    let mut frontier: Vec<[f64; 4]> = Vec::new();
    let mut least = [f64::INFINITY; 4];
    for equals in sorted.chunk_by(|a, b| a.0 == b.0) {
        let point = equals[0].0;
        let is_record = (1..4).any(|axis| point[axis] < least[axis]);
        let beats = |other: &[f64; 4]| (1..4).all(|axis| other[axis] <= point[axis]);
        if is_record || !frontier.iter().rev().any(beats) {
            frontier.push(point);
            least = std::array::from_fn(|axis| least[axis].min(point[axis]));
            for (_, index) in equals {
                on[*index] = true;
            }
        }
    }
    on
}
