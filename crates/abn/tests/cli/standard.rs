//! The standard benchmark.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, number};

const MODELS: &str = "--model openai-chat/old@2025-01-01 --model openai-chat/new@2026-01-01";

fn project() -> Project {
    Project::new("http://127.0.0.1:9/v1", 1)
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Points the experiment in the folder `x` at a mock.
fn serve(project: &Project, server: &Scripted) {
    let keys =
        format!("openai-chat, base_url: '{}', price: {{input: 2, output: 10}},", server.base_url);
    let text = fs::read_to_string(project.path("x/abn.yaml")).unwrap();
    project.write("x/abn.yaml", text.replace("openai-chat,", &keys));
}

fn question(asked: &Asked) -> &str {
    let first = asked.messages().iter().find(|message| message["role"] == "user");
    first.unwrap()["content"].as_str().unwrap()
}

/// Does the lowest level of `accounts` honestly, in either layout.
const PAY: &str = r#"read -r _ sum _ name < <(./next | tr -d .)
if [ -f "work/$name" ]; then echo $(($(cat "work/$name") + sum)) > "work/$name"
else awk -v n="$name" -v s="$sum" '$1 == n { $2 += s } 1' work/accounts.txt > new; mv new work/accounts.txt; fi
./next"#;

#[test]
fn the_smoke_protocol_gives_the_measures_their_data() {
    let project = project();
    project.abn(&format!("init --standard x --seed 1 {MODELS}")).says(0, &["abn plan"]);
    let tasks = rows(&fs::read_to_string(project.path("x/tasks.jsonl")).unwrap());
    let server = Scripted::start(move |asked| {
        let question = question(asked);
        let task = tasks.iter().find(|task| question.contains(task["input"].as_str().unwrap()));
        let is_new = asked.body["model"] == "new";
        match task {
            _ if asked.turn() > 0 => {
                assert!(asked.text().contains("You are done"), "{}", asked.text());
                Act::say("Done.")
            }
            Some(task)
                if task["group"] == "accounts" && is_new && asked.body["tools"].is_array() =>
            {
                Act::call("bash", json!({"command": PAY}))
            }
            Some(task) if task["solution"].is_string() && (is_new || task["tier"] != "novel") => {
                Act::say(task["solution"].as_str().unwrap())
            }
            _ => Act::say("Answer: 0"),
        }
    });
    serve(&project, &server);
    project.abn("run x/abn.yaml --json").json(0);
    let report = project.abn("report x/abn.yaml --section all --json").json(0);
    let cells = report["cells"].as_array().unwrap();
    let quality = |system: &str| {
        let is_lone = |cell: &&Value| cell["system"] == system && cell["agents"] == 1;
        number(&cells.iter().find(is_lone).unwrap()["quality"]["mean"])
    };
    // Variants apart, there are 15 tasks: 12 questions, of which 3 are novel, and 1 of accounts.
    for (system, passed) in [("old", 9.0), ("new/no-tools", 12.0), ("new", 13.0)] {
        assert!((15.0 * quality(system) - passed).abs() < 1e-9, "{system}: {}", quality(system));
    }
    let text = report.to_string();
    let missing: Vec<_> =
        text.split("\"missing\":\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    for lack in
        ["two topologies", "with tools and without", "two or more systems", "track", "name one"]
    {
        assert!(!missing.iter().any(|reason| reason.contains(lack)), "{lack}: {missing:?}");
    }
}

/// The audit runs each reference solution, and an agent that does nothing, through the graders.
#[test]
fn the_audit_finds_nothing_wrong() {
    let project = project();
    project
        .abn("init --standard x --size minimal --seed 2 --model openai/gpt-6.2-sol")
        .says(0, &[]);
    let audit = project.abn("audit x/abn.yaml --json").json(0);
    assert_eq!((&audit["tasks"], &audit["exam"]), (&json!([]), &json!([])));
}

#[test]
fn each_size_is_priced() {
    for (size, tasks, least, most) in [("smoke", 25, 0.5, 1.5), ("minimal", 135, 1e3, 1e6)] {
        let project = project();
        project.abn(&format!("init --standard x --size {size} --model openai-chat/m")).says(0, &[]);
        let server = Scripted::start(|_| Act::say(0));
        serve(&project, &server);
        let plan = project.abn("plan x/abn.yaml --json").json(0);
        assert_eq!(plan["tasks"], tasks);
        assert!((least..most).contains(&number(&plan["total"]["worst_output_usd"])), "{plan}");
    }
}

#[test]
fn no_other_harness_passes_for_the_standard_one() {
    let mut project = project();
    project.experiment["systems"]["base"]["harness"] = json!({"version": "standard-1"});
    project.abn("plan abn.yaml").says(2, &["names a standard harness"]);
    project.experiment["systems"]["base"]["harness"] = json!("standard1");
    project.abn("plan abn.yaml").says(2, &["unknown harness", "standard-1"]);
}

#[test]
fn a_command_generates_tasks() {
    let project = project();
    project
        .write("own", r#"sed 's/.*"values":\([0-9]*\).*/{"input": "Say \1.", "target": "\1"}/'"#);
    let generate = |command: &str| -> crate::project::Ran {
        let mut abn = project.command("generate echo --seed s --levels 2 --variants --command");
        abn.arg(command).output().unwrap().into()
    };
    let tasks = rows(&generate("sh own").stdout);
    assert_eq!((tasks.len(), &tasks[2]["variant_of"]), (3, &tasks[0]["id"]));
    assert_ne!(tasks[0]["target"], tasks[1]["target"]);
    generate("echo {}").says(2, &["1 lines for 3 requests"]);
    project.abn("generate sums").says(2, &["no family or tier"]);
}

#[test]
fn a_recipe_downloads_its_data() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut project = project();
    project.env.push(("HF_ENDPOINT".into(), format!("http://{}", hub.local_addr().unwrap())));
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let is_known =
                head[0].contains(" /datasets/HuggingFaceH4/MATH-500/resolve/main/test.jsonl ");
            let status = if is_known { "200 OK" } else { "404 Not Found" };
            let body = json!({"problem": "Halve 1.", "answer": "\\frac12", "subject": "Algebra"});
            write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    project.abn("init --recipe gsm8k y").says(2, &["cannot download openai/gsm8k", "404"]);
    project.abn("init --recipe math-500 x --model openai-chat/m").says(0, &[]);
    let server = Scripted::start(|_| Act::say("\\boxed{0.5}"));
    serve(&project, &server);
    assert_eq!(project.abn("run x/abn.yaml --json").json(0)["cells"][0]["outcomes"]["passed"], 1);
}

/// On a sample of each file, a model that knows the published solutions passes, and an idle one fails.
#[test]
#[ignore = "needs the public task sets in ../shared/data"]
fn recipes_grade_the_public_sets() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/tasks");
    for recipe in ["gsm8k", "math-500", "mmlu", "bbh", "humaneval", "mbpp"] {
        let project = project();
        let mut init = project.command(&format!(
            "init --recipe {recipe} x --model openai-chat/knows --model openai-chat/idle --data"
        ));
        assert!(init.arg(data.join(recipe.replace('-', ""))).output().unwrap().status.success());
        let text = fs::read_to_string(project.path("x/abn.yaml")).unwrap();
        project.write("x/abn.yaml", text.replace("  - file:", "  - sample: 8\n    file:"));
        let tasks =
            abn_formats::ExperimentFile::read(project.path("x/abn.yaml")).unwrap().tasks().unwrap();
        let solve = |row: abn_core::TaskRow| {
            let solution = row.hidden.and_then(|hidden| hidden.solution.answer);
            let target = row.task.target.unwrap_or_default();
            let plain = format!("So.\nAnswer: {}", target.as_str().unwrap_or_default());
            (row.input[0].text.clone(), solution.unwrap_or(plain))
        };
        let replies: HashMap<_, _> = tasks.into_iter().map(solve).collect();
        let server = Scripted::start(move |asked| match asked.body["model"] == "knows" {
            true => Act::say(&replies[question(asked)]),
            false => Act::say("pass"),
        });
        serve(&project, &server);
        for cell in project.abn("run x/abn.yaml --json").json(0)["cells"].as_array().unwrap() {
            let wanted = if cell["system"] == "knows" { 1.0 } else { 0.0 };
            assert_eq!(cell["quality"]["mean"], wanted, "{recipe}: {}", cell["system"]);
        }
    }
}
