//! The worked example, by the commands in its README, with only its model replaced.

use std::fs;
use std::path::Path;
use std::process::Command;

use abn_mock::{Act, Scripted};
use serde_json::Value;

use crate::project::{Project, Ran, model, number};

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_gate_blocks_the_better_candidate_that_charges_twice() {
    let server = Scripted::start(|asked| {
        let facts: Value = serde_json::from_str(asked.text()).unwrap();
        let is_large = number(&facts["cents"]) > 5.0 * number(&facts["usual_cents"]);
        Act::say(if is_large || facts["country"] != facts["home"] { "decline" } else { "approve" })
    });
    let project = Project::new(&server.base_url, 0);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/payments");
    let read = |name: &str| fs::read_to_string(example.join(name)).unwrap();
    for name in "abn.yaml record.yaml gates.yaml service.py bank.py payments.jsonl chargebacks.csv"
        .split(' ')
    {
        let stand_in = model(&server.base_url).to_string();
        project.write(name, read(name).replace("openai-chat/gpt-4o-mini", &stand_in));
    }
    let abn = |arguments: &str| -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_abn"));
        command.args(arguments.split_whitespace()).current_dir(project.path("."));
        command.env_remove("ABN_STORE").output().unwrap().into()
    };

    let phrases: [&[&str]; 9] = [
        &[],
        &["20 cases, 20 recorded, with 38 tool calls"],
        &["5 later outcomes"],
        &["next 15 5 0 0 20", "recorded: charge", "replayed: answered decline"],
        &["repeated-request 5"],
        &[],
        &["double charge"],
        &["called `charge` again"],
        &[],
    ];
    let readme = read("README.md");
    let commands: Vec<_> = readme.lines().filter_map(|line| line.strip_prefix("abn ")).collect();
    assert_eq!(commands.len(), phrases.len());
    for (line, phrases) in commands.into_iter().zip(phrases) {
        let (arguments, status) = line.split_once("# exits with ").unwrap_or((line, "0"));
        println!("$ abn {line}\n{}", abn(arguments).says(status.parse().unwrap(), phrases).stdout);
    }

    let report = abn("report abn.yaml --json").json(0);
    let quality = |system: &str| {
        let cell = report["cells"].as_array().unwrap().iter().find(|cell| cell["system"] == system);
        number(&cell.unwrap()["quality"]["mean"])
    };
    assert_eq!(["current", "next", "fixed"].map(quality), [0.75, 1.0, 1.0]);
    // On the average alone it would have been released.
    abn("gate abn.yaml --baseline current --candidate next --margin 0.1").says(0, &[]);
}
