//! Turns stored attempts into the trial rows of every cell. Nothing here calls a model.

use std::sync::Arc;

use abn_core::{Budget, Ending, Limits, Outcome, Study, Trial, mix};
use abn_store::{Edition, Row, Slot, Store};

use crate::bill::Bill;
use crate::cut::Cut;
use crate::notices::{self, Seen};
use crate::panel::Panel;
use crate::pool::Use;
use crate::stock::{Found, Shelf, Stock};
use crate::{Plan, Result, conditions};

/// Gives `emit` the trials of the longest settled start of the order of work, which is a fair
/// sample however the run was stopped.
pub fn derive(
    plan: &Plan,
    store: &Store,
    edition: Edition,
    mut emit: impl FnMut(&Trial),
) -> Result<Study> {
    store.snapshot(|| {
        let shelves = Shelf::of(plan, store, edition.salt, false)?;
        let tasks = plan.order.len() as u64;
        let settled = settled(plan, store, &shelves)?;
        let mut seen = Seen::new(plan);
        for shelf in &shelves {
            let mut cells = Cells::new(plan, shelf, &mut seen, &mut emit);
            for (turn, &task) in (0..settled).zip(&plan.order) {
                let repeats = (settled - turn).div_ceil(tasks).min(shelf.pool.repeats);
                cells.derive(store, task, repeats)?;
            }
        }

        let bill = Bill::read(plan, store, edition)?;
        Ok(Study {
            name: plan.experiment.name.clone(),
            seed: plan.experiment.seed,
            systems: conditions::of(plan, &seen),
            cells: plan.cells.clone(),
            tasks: plan.roster.tasks.clone(),
            spent: bill.spent,
            settled,
            planned: tasks * plan.repeats(),
            notices: notices::write(plan, store, &seen, &bill)?,
        })
    })
}

/// How many (repeat, task) pairs at the start of the order have all their results.
fn settled(plan: &Plan, store: &Store, shelves: &[Shelf<'_>]) -> Result<u64> {
    let tasks = plan.order.len() as u64;
    let mut settled = tasks * plan.repeats();
    for shelf in shelves {
        let stock = Stock::take(shelf, store)?;
        let open = (0..).zip(&plan.order).filter_map(|(turn, &task)| {
            Some(stock.first_unsettled(task)? / shelf.pool.width * tasks + turn)
        });
        settled = open.fold(settled, u64::min);
    }
    Ok(settled)
}

/// The cells of one pool, while its attempts on a task pass by.
struct Cells<'a, Emit> {
    plan: &'a Plan,
    shelf: &'a Shelf<'a>,
    seen: &'a mut Seen,
    emit: &'a mut Emit,
    /// For each use of the pool, its unfinished trial and how many it has had on this task.
    panels: Vec<(Panel, u64)>,
}

impl<'a, Emit: FnMut(&Trial)> Cells<'a, Emit> {
    fn new(plan: &'a Plan, shelf: &'a Shelf<'a>, seen: &'a mut Seen, emit: &'a mut Emit) -> Self {
        let panels = shelf.pool.uses.iter().map(|_| Default::default()).collect();
        Self {
            plan,
            shelf,
            seen,
            emit,
            panels,
        }
    }

    fn derive(&mut self, store: &Store, task: usize, repeats: u64) -> Result<()> {
        let shelf = self.shelf;
        shelf.walk(
            store,
            task,
            shelf.pool.width * repeats,
            |_, found| match found {
                Found::Attempt(row) => self.seat(task, &row),
                Found::Error(slot) => {
                    self.lose(task, slot, None);
                    Ok(())
                }
            },
        )?;
        for (place, cell) in shelf.pool.uses.iter().enumerate() {
            for _ in (0..repeats).take_while(|_| cell.is_starved()) {
                let cut = Cut {
                    ending: Ending::OutOfBudget,
                    ..Cut::default()
                };
                self.panels[place]
                    .0
                    .seat(&abn_core::Attempt::default(), &cut, None, None);
                self.close(place, task);
            }
            // Attempts that do not fill a last trial are left out.
            if self.panels[place].0.seated > 0 {
                self.panels[place].0 = Panel::default();
            }
            self.panels[place].1 = 0;
        }
        Ok(())
    }

    fn seat(&mut self, task: usize, row: &Row<'_>) -> Result<()> {
        let (attempt, marks) = (row.attempt()?, row.marks()?.unwrap_or_default());
        if marks.error.is_some() {
            self.lose(task, row.slot, marks.error);
            return Ok(());
        }
        let system = &self.shelf.pool.system;
        let price = self.plan.prices.get(system);
        let served: Option<Arc<str>> = attempt
            .served_model
            .as_deref()
            .map(|id| self.seen.serve(system, id));
        // Cells that differ only in N are neighbours, and share a cut.
        let mut last: Option<(Limits, Cut)> = None;
        self.each_panel(task, row.slot.sample, |cell, panel| {
            let cut = match last {
                Some((limits, cut)) if limits == cell.limits => cut,
                _ => Cut::of(
                    &attempt,
                    cell.limits,
                    cell.bought_as.budget.and_then(Budget::output_tokens),
                    price,
                ),
            };
            last = Some((cell.limits, cut));
            panel.seat(
                &attempt,
                &cut,
                marks.whole.as_ref().filter(|_| !cut.is_short),
                served.as_ref(),
            );
        });
        Ok(())
    }

    fn lose(&mut self, task: usize, slot: Slot, grader_error: Option<String>) {
        self.seen.lose(task, slot, grader_error);
        self.each_panel(task, slot.sample, |_, panel| panel.seat_lost());
    }

    /// Seats `sample` in every cell that it serves, and closes the trials that it fills.
    fn each_panel(&mut self, task: usize, sample: u64, mut seat: impl FnMut(&Use, &mut Panel)) {
        let pool = self.shelf.pool;
        for (place, cell) in pool.uses.iter().enumerate() {
            if sample % pool.width < cell.reach {
                seat(cell, &mut self.panels[place].0);
                if self.panels[place].0.seated == cell.agents {
                    self.close(place, task);
                }
            }
        }
    }

    fn close(&mut self, place: usize, task: usize) {
        let (pool, (panel, number)) = (self.shelf.pool, &mut self.panels[place]);
        let seed = self.plan.experiment.seed
            ^ self.shelf.key.short()
            ^ self.plan.roster.inputs[task].short();
        let model = &self.plan.experiment.systems[&pool.system].model;
        let trial = panel.close(
            mix(seed, *number),
            model,
            self.plan.prices.contains_key(&pool.system),
        );
        let trial = Trial {
            cell: pool.uses[place].cell,
            task,
            number: *number,
            ..trial
        };
        *number += 1;
        self.seen.count(trial.cell, trial.outcome == Outcome::Limit);
        (self.emit)(&trial);
    }
}
