//! Times a report on random trials: `scale TASKS CELLS REPEATS [SECTION]`.

use std::error::Error;
use std::time::Instant;

use abn_analysis::{Options, Report, Tally};
use abn_core::{Cell, Cost, Outcome, Study, Task, Trial, Usd};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [tasks, cells, repeats, sections @ ..] = &args[..] else {
        return Err("usage: scale TASKS CELLS REPEATS [SECTION]".into());
    };
    let (tasks, cells, repeats): (usize, usize, u64) =
        (tasks.parse()?, cells.parse()?, repeats.parse()?);
    let sections = sections.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
    let cell = |i: usize| Cell {
        system: (i / 20).to_string(),
        agents: i as u64 % 20 + 1,
        ..Cell::default()
    };
    let task = |i: usize| Task { id: format!("task-{i:010}"), ..Task::default() };
    let study = Study {
        cells: (0..cells).map(cell).collect(),
        tasks: (0..tasks).map(task).collect(),
        ..Study::default()
    };

    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut tally = Tally::default();
    let start = Instant::now();
    for number in 0..repeats {
        // A large prime scatters the tasks, as a run's random order does.
        for task in (0..tasks).map(|i| i * 179_424_673 % tasks) {
            for (cell, Cell { agents, .. }) in study.cells.iter().enumerate() {
                let passed = random.random_bool(0.9 - 0.4 / *agents as f64);
                let [input, output] = [(); 2].map(|()| agents * random.random_range(10..1000));
                let cost = Cost {
                    input_tokens: Some(input),
                    output_tokens: Some(output),
                    usd: Some(Usd(u128::from(input + 4 * output) * 1_000_000)),
                    seconds: Some(random.random()),
                    ..Cost::default()
                };
                let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
                tally.add(&Trial {
                    cell,
                    task,
                    number,
                    outcome,
                    score: Some(passed.into()),
                    cost,
                    ..Trial::default()
                });
            }
        }
    }
    let tallied = start.elapsed();
    let report = Report::new(&study, &tally, &Options { sections, ..Options::default() });
    let trials: u64 = report.cells.iter().map(|cell| cell.trials).sum();
    println!("{trials} trials: tally {tallied:.2?}, report {:.2?}", start.elapsed() - tallied);
    Ok(())
}
