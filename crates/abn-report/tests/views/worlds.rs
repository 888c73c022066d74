//! Seeded experiments, put through the real analysis.

use std::time::Duration;

use abn_analysis::{Facet, Options, Report, Section, Tally};
use abn_core::{
    Budget, Cell, Conditions, Cost, Merge, Outcome, Regime, Spent, Study, Task, Time, Topology,
    Track, Trial, Usd,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub const HOSTILE: &str =
    "</script><!--<img src=x onerror=\"console.error(1)\">\u{1b}[2J\u{9b}\u{202e}\nline&amp;";

pub fn cell(system: &str, agents: u64) -> Cell {
    Cell { system: system.into(), agents, ..Cell::default() }
}

/// Runs `play` on each cell and task. A task has the same luck, from 0 to 1, in every cell.
pub fn world(
    name: &str,
    cells: Vec<Cell>,
    tasks: usize,
    play: impl Fn(&Cell, f64) -> (Outcome, Cost),
) -> Report {
    asking(&Options::default(), name, cells, tasks, play)
}

/// The same with options. Every task has the hostile tag.
pub fn asking(
    options: &Options,
    name: &str,
    cells: Vec<Cell>,
    tasks: usize,
    play: impl Fn(&Cell, f64) -> (Outcome, Cost),
) -> Report {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut tally = Tally::default();
    for task in 0..tasks {
        let luck = random.random();
        for (place, cell) in cells.iter().enumerate() {
            let (outcome, cost) = play(cell, luck);
            let score =
                (outcome != Outcome::Error).then_some(f64::from(outcome == Outcome::Passed));
            tally.add(&Trial { cell: place, task, outcome, score, cost, ..Trial::default() });
        }
    }
    let task =
        |id: usize| Task { id: id.to_string(), tags: vec![HOSTILE.into()], ..Task::default() };
    let study = Study {
        name: name.into(),
        systems: cells.iter().map(|cell| (cell.system.clone(), Default::default())).collect(),
        cells,
        tasks: (0..tasks).map(task).collect(),
        settled: tasks as u64,
        planned: tasks as u64,
        ..Study::default()
    };
    Report::new(&study, &tally, options)
}

pub fn passes(luck: f64, rate: f64) -> Outcome {
    if luck < rate { Outcome::Passed } else { Outcome::Failed }
}

pub fn used(tokens: f64, dollars: Option<f64>) -> Cost {
    Cost {
        input_tokens: Some((tokens * 0.4) as u64),
        output_tokens: Some((tokens * 0.6) as u64),
        usd: dollars.and_then(Usd::from_dollars),
        ..Cost::default()
    }
}

pub fn spent() -> Spent {
    Spent {
        calls: Some(100_000),
        input_tokens: Some(8_400_000),
        cached_input_tokens: Some(5_100_000),
        output_tokens: Some(3_250_000),
        usd: Usd::from_dollars(16.4),
        unconfirmed_calls: 12,
        unconfirmed_usd: Usd::from_dollars(1.2),
        max_cost: Usd::from_dollars(25.0),
    }
}

pub fn single() -> Report {
    world("smoke", vec![cell("base", 1)], 40, |_, luck| {
        (passes(luck, 0.75), used(90.0 + 60.0 * luck, None))
    })
}

/// Two systems over four N, in FLOPs.
pub fn sweep() -> Report {
    let cells = ["small", "large"].map(|system| [1, 2, 4, 10].map(|agents| cell(system, agents)));
    world("sweep", cells.concat(), 200, |cell, luck| {
        let (skill, size) = if cell.system == "small" { (0.3, 1.35e8) } else { (0.48, 3.6e8) };
        let agents = cell.agents as f64;
        let tokens = agents * (50.0 + 30.0 * luck);
        let cost = Cost { flops: Some(2.0 * size * tokens), ..used(tokens, Some(0.0)) };
        (passes(luck, skill + 0.12 * agents.ln()), cost)
    })
}

/// Five N by four budgets by four time limits.
pub fn matrix() -> Report {
    let mut cells = Vec::new();
    for agents in [1, 2, 10, 100, 1000] {
        for tokens in [100, 200, 1000, 10_000] {
            cells.extend([5, 30, 120, 480].map(|minutes| Cell {
                budget: Some(Budget::OutputTokens(tokens)),
                time: Some(Time(Duration::from_secs(60 * minutes))),
                ..cell("base", agents)
            }));
        }
    }
    let report = world("matrix", cells, 100, |cell, luck| {
        let Some(Budget::OutputTokens(budget)) = cell.budget else { unreachable!() };
        let room = (budget as f64).min(cell.time.unwrap().0.as_secs_f64() * 2.0);
        let (needed, agents) = (20.0 * 150_f64.powf(luck * 7.0 % 1.0), cell.agents as f64);
        let outcome = match needed > room {
            true => Outcome::Limit,
            false => passes(luck, 0.92 - 0.35 / agents.sqrt()),
        };
        let tokens = agents * (40.0 + needed.min(room));
        (outcome, used(tokens, Some(tokens * 1e-5)))
    });
    Report { spent: spent(), ..report }
}

/// Eighteen systems of one cell, with long names.
pub fn league() -> Report {
    let name = |rank: u64| {
        format!(
            "scaffold-v1.{}_model-{}-preview-2025-{rank:02}",
            rank % 4,
            ["mini", "pro", "reasoning-high"][rank as usize % 3]
        )
    };
    world("league", (0..18).map(|rank| cell(&name(rank), 1)).collect(), 300, |cell, luck| {
        let rank: f64 = cell.system.rsplit('-').next().unwrap().parse().unwrap();
        let dollars = 0.03 * 1.2_f64.powf(rank) * (1.0 + rank * 7.0 % 3.0) * (0.5 + luck);
        let rate = 0.25 + 0.022 * rank + 0.03 * (rank * 3.0 % 5.0);
        (passes(luck, rate), used(dollars * 2e5, Some(dollars)))
    })
}

/// Hostile names, both regimes, every outcome, and costs that are zero or unknown.
pub fn troubled() -> Report {
    let mut cells = Vec::new();
    for system in [HOSTILE, "free", "模型 unpriced"] {
        for regime in [Regime::PerAgent, Regime::Total] {
            let budget = Some(Budget::TotalTokens(4000));
            cells.extend([1, 8].map(|agents| Cell { regime, budget, ..cell(system, agents) }));
        }
    }
    let mut report = world(HOSTILE, cells, 50, |cell, luck| {
        let agents = cell.agents as f64;
        let (skill, dollars) = match cell.system.as_str() {
            HOSTILE => (0.5, Some(agents * (0.01 + 0.01 * luck))),
            "free" => (0.3, Some(0.0)),
            _ => (0.15, None),
        };
        let outcome = match luck {
            0.95.. if cell.system == HOSTILE => Outcome::Error,
            0.9.. => Outcome::Refused,
            0.2.. if cell.regime == Regime::Total && cell.agents > 1 => Outcome::Limit,
            _ => passes(luck, skill + 0.03 * agents),
        };
        (outcome, Cost { estimated: true, ..used(500.0 * agents, dollars) })
    });
    report.planned = 80;
    report.notices.push(HOSTILE.into());
    report
}

pub fn empty() -> Report {
    world("empty", vec![cell("base", 1), cell("base", 2)], 0, |_, _| unreachable!())
}

/// Two generations on both tracks, with both topologies, an upper bound, repeats and tiers.
pub fn lineage(options: Options) -> Report {
    let mut study = Study { name: "lineage".into(), ..Study::default() };
    for (model, released) in [("old", "2025-03-01"), ("new", "2026-03-01")] {
        let kinds =
            [("", Track::Controlled), ("-max", Track::MaxElicited), ("-any", Track::MaxElicited)];
        for (kind, track) in kinds.into_iter().take(if model == "new" { 3 } else { 2 }) {
            let name = format!("{model}{kind}");
            let led = Cell {
                topology: Topology::Hierarchical,
                merge: Merge::Synthesis,
                ..cell(&name, 4)
            };
            study.cells.extend(match kind {
                "" => vec![cell(&name, 1)],
                "-max" => vec![cell(&name, 1), cell(&name, 4), cell(&name, 16), led],
                _ => [1, 4].map(|agents| Cell { merge: Merge::Any, ..cell(&name, agents) }).into(),
            });
            let conditions = Conditions {
                model: Some(model.into()),
                tools: Vec::from_iter((kind == "-max").then(|| "bash".into())),
                track: Some(track),
                released: released.parse().ok(),
                ..Conditions::default()
            };
            study.systems.insert(name, conditions);
        }
    }
    let (mut random, mut tally) = (Xoshiro256PlusPlus::seed_from_u64(7), Tally::default());
    for task in 0..300 {
        let tier = ["high-frequency", "long-tail", "novel"][task % 3];
        study.tasks.push(Task { id: task.to_string(), tier: Some(tier.into()), ..Task::default() });
        let hardness = random.random_range(0.0..0.7) + 0.1 * (task % 3) as f64;
        for number in 0..2 {
            let luck = hardness + random.random_range(0.0..0.2);
            for (place, cell) in study.cells.iter().enumerate() {
                let (is_new, agents) = (cell.system.starts_with("new"), cell.agents as f64);
                let skill = [
                    (true, 0.35),
                    (is_new, 0.1),
                    (cell.system.ends_with("max"), if is_new { 0.2 } else { 0.08 }),
                    (cell.agents > 1, if cell.merge == Merge::Any { 0.5 } else { 0.12 }),
                    (cell.topology == Topology::Hierarchical, -0.06),
                ];
                let skill = skill.iter().filter(|(has, _)| *has).map(|(_, gain)| gain).sum();
                let tokens = agents
                    * (300.0 + 900.0 * luck)
                    * if cell.system.ends_with("max") { 2.0 } else { 1.0 };
                let outcome = passes(luck, skill);
                let alone =
                    (0..cell.agents).filter(|_| luck + random.random_range(-0.2..0.2) < skill);
                tally.add(&Trial {
                    cell: place,
                    task,
                    number,
                    outcome,
                    score: Some(f64::from(outcome == Outcome::Passed)),
                    cost: Cost {
                        seconds: Some(5.0 + 40.0 * luck + agents),
                        turns: Some(cell.agents),
                        ..used(tokens, Some(tokens * if is_new { 4e-6 } else { 1e-5 }))
                    },
                    agents_passed: Some(alone.count() as u64),
                    dimensions: vec![("complete".into(), (0.3 + skill).min(1.0))],
                    ..Trial::default()
                });
            }
        }
    }
    Report::new(&study, &tally, &options)
}

pub fn everything() -> Options {
    Options { sections: [Section::All].into(), ..Options::default() }
}

pub fn all() -> [(&'static str, Report); 8] {
    let asked = Options {
        quality: vec![0.3, 0.6],
        baseline: Some("old-max".into()),
        failure_prices: [("failed".into(), 0.5)].into(),
        ..everything()
    };
    let sliced = Options {
        by: Some(Facet::Tier),
        sections: [Section::Claims, Section::Spread].into(),
        quality: vec![0.5],
        ..Options::default()
    };
    [
        ("single", single()),
        ("sweep", sweep()),
        ("matrix", matrix()),
        ("league", league()),
        ("troubled", troubled()),
        ("empty", empty()),
        ("lineage", lineage(asked)),
        ("tiers", lineage(sliced)),
    ]
}
