//! Cells that are cut from longer attempts, against the same cells bought on their own.

use abn_core::mix;

use super::*;

const TASKS: usize = 16;

/// An agent that takes a seeded number of turns, of seeded lengths, and may spoil its own work. The
/// luck is the task's, so both ways of buying meet the same and must agree exactly.
fn wanderer(is_slow: bool) -> Scripted {
    Scripted::start(move |asked| {
        let (task, turn) = (task_of(asked) as u64, asked.turn() as u64);
        let draw = |what: u64, below: u64| mix(mix(task, what), turn) % below;
        let dawdles = is_slow && mix(task, 9) % 4 == turn;
        let work = format!("echo {} > out", ["right", "right", "wrong"][draw(1, 3) as usize]);
        let act = match (turn > mix(task, 0) % 4, dawdles, draw(2, 2)) {
            (true, ..) => Act::say("Done."),
            (_, true, 0) => bash(&format!("{work}; sleep 6; echo right > out")),
            (_, true, _) => bash(&work).after_ms(6000),
            _ => bash(&work),
        };
        act.tokens(10 + 10 * draw(3, 4))
    })
}

#[test]
#[ignore = "needs bubblewrap"]
fn derived_budgets_agree_with_those_bought_directly() {
    for (axis, limits) in [
        ("output_tokens", json!([20, 55, 90, 500])),
        ("total_tokens", json!([30, 75, 120, 900])),
        ("usd", json!([0.00022, 0.0006, 0.001, 0.01])),
        ("time", json!(["4s", "1h"])),
    ] {
        let server = wanderer(axis == "time");
        let mut project = with_bash(
            &server,
            TASKS,
            json!([
                {"type": "file", "path": "out", "equals": "right", "weight": 3},
                {"type": "transcript", "max_turns": 3, "max_output_tokens": 70},
            ]),
        );
        project.experiment["grid"][axis] = limits;
        let rows = |project: &Project| {
            project.run(0);
            let keys =
                ["outcome", "score", "failure_category", "tool_calls", "output_tokens", "usd"];
            // What a reply had written when time ran out is only an estimate.
            let keys = &keys[..if axis == "time" { 4 } else { 6 }];
            let row = |trial: &Value| Vec::from_iter(keys.iter().map(|key| trial[key].clone()));
            let of_task =
                |task| Vec::from_iter(trials(project, task).as_array().unwrap().iter().map(row));
            Vec::from_iter((0..TASKS).map(of_task))
        };
        let (derived, calls) = (rows(&project), server.bill().calls);
        project.experiment["grid"]["direct"] = json!(true);
        let direct = rows(&project);
        for (task, (derived, direct)) in derived.iter().zip(&direct).enumerate() {
            assert_eq!(derived, direct, "{axis}, t{task}");
        }
        assert!(server.bill().calls > 2 * calls);

        // Grading every cell on the final state would not have passed.
        let moved = direct.iter().filter(|cells| cells[0][1] != cells[cells.len() - 1][1]).count();
        assert!(moved >= 3, "{axis}: {direct:?}");
    }
}
