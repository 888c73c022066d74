//! The Pareto sets, and how often each cell stays in them.

use abn_stats::pareto;

use crate::picks::Picker;
use crate::{Frontiers, Standing, Unit};

/// The quality, cost, seconds and agents of every cell, with less always better.
type Points = Vec<[f64; 4]>;

impl Picker<'_> {
    /// By cell. `None` for an upper bound, and where quality or cost is unknown.
    pub fn frontiers(&self, systems: &[Vec<usize>]) -> Vec<Option<Frontiers>> {
        let is_placed = |cell: &usize| self.may_pick(*cell) && self.cells[*cell].cost.is_some();
        let placed: Vec<usize> = self.data.cells().filter(is_placed).collect();
        let is_timed = placed.iter().all(|&cell| self.cost(cell, Unit::Seconds).is_some());
        let points =
            |quality: &dyn Fn(usize) -> f64, cost: &dyn Fn(usize, Unit) -> f64| -> Points {
                let seconds = |cell| {
                    if is_timed { cost(cell, Unit::Seconds) } else { 0.0 }
                };
                let agents = |cell: usize| self.cells[cell].cell.agents as f64;
                let point = |cell| match is_placed(&cell) {
                    true => [-quality(cell), cost(cell, self.unit), seconds(cell), agents(cell)],
                    false => [f64::NAN; 4],
                };
                self.data.cells().map(point).collect()
            };

        let observed = memberships(
            &points(
                &|cell| self.cells[cell].quality.map_or(f64::NAN, |quality| quality.mean),
                &|cell, unit| self.cost(cell, unit).map_or(f64::NAN, |cost| cost.mean),
            ),
            systems,
        );
        let count = if placed.len() > 1 { self.count() } else { 0 };
        let mut times = vec![[0_u32; 4]; self.cells.len()];
        for i in 0..count {
            let points =
                points(&|cell| self.qualities()[cell][i], &|cell, unit| self.costs(unit)[cell][i]);
            for (times, on) in times.iter_mut().zip(memberships(&points, systems)) {
                *times = std::array::from_fn(|set| times[set] + u32::from(on[set]));
            }
        }

        let frontiers = |cell: usize| {
            let [pooled, system, pooled_all_axes, system_all_axes] =
                std::array::from_fn(|set| Standing {
                    on: observed[cell][set],
                    share: if count == 0 {
                        1.0
                    } else {
                        f64::from(times[cell][set]) / count as f64
                    },
                });
            is_placed(&cell).then_some(Frontiers {
                pooled,
                system,
                pooled_all_axes,
                system_all_axes,
            })
        };
        self.data.cells().map(frontiers).collect()
    }
}

/// By cell, whether it is in each set, in the order of the fields of [`Frontiers`].
fn memberships(points: &Points, systems: &[Vec<usize>]) -> Vec<[bool; 4]> {
    let flat: Points =
        points.iter().map(|[quality, cost, ..]| [*quality, *cost, 0.0, 0.0]).collect();
    let mut on = vec![[false; 4]; points.len()];
    for (set, points) in [(0, &flat), (2, points)] {
        for (cell, is_on) in pareto(points).into_iter().enumerate() {
            on[cell][set..set + 2].fill(is_on);
        }
        for cells in systems.iter().filter(|_| systems.len() > 1) {
            let own: Points = cells.iter().map(|&cell| points[cell]).collect();
            for (&cell, is_on) in cells.iter().zip(pareto(&own)) {
                on[cell][set + 1] = is_on;
            }
        }
    }
    on
}
