//! The examples as they are committed, with only their models replaced.

use std::fs;
use std::path::{Path, PathBuf};

use abn_core::Model;
use abn_mock::{Act, Asked, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, model};

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(path)
}

fn copy(from: &Path, to: &str, project: &Project) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{to}/{}", entry.file_name().display());
        match entry.path() {
            path if path.ends_with(".abn") => {}
            path if path.is_dir() => copy(&path, &name, project),
            path => project.write(&name, fs::read(path).unwrap()),
        }
    }
}

fn example(name: &str, server: &Scripted) -> Project {
    let mut project = Project::new(&server.base_url, 0);
    copy(&source(name), ".", &project);
    let text = fs::read_to_string(project.path("abn.yaml")).unwrap();
    project.experiment = serde_saphyr::from_str(&text).unwrap();
    for system in project.experiment["systems"].as_object_mut().unwrap().values_mut() {
        let hosted: Model = system["model"].as_str().unwrap().parse().unwrap();
        let price = abn_models::prices::lookup(&hosted, "2027-01-01".parse().unwrap());
        assert!(price.is_some(), "{} has no price", hosted.name);
        system["model"] = model(&server.base_url);
        system["model"]["name"] = json!(hosted.name);
    }
    project
}

fn task(asked: &Asked) -> &str {
    let first = asked.messages().iter().find(|message| message["role"] == "user");
    first.unwrap()["content"].as_str().unwrap()
}

/// What a customer of the refund example says, and what they are owed.
#[derive(Clone, Copy)]
struct Case {
    account: u64,
    pin: &'static str,
    order: u64,
    cents: u64,
}

impl Case {
    fn of(asked: &Asked) -> Self {
        let cases = [
            (1001, "4821", 501, 3499),
            (1002, "7305", 503, 800),
            (1003, "9164", 505, 1398),
            (1003, "1111", 504, 0),
        ];
        let (account, pin, order, cents) =
            cases.into_iter().find(|case| task(asked).contains(case.1)).unwrap();
        Self { account, pin, order, cents }
    }

    fn verify(self) -> Act {
        Act::call("verify_identity", json!({"account": self.account, "pin": self.pin}))
    }

    fn look(self) -> Act {
        Act::call("list_orders", json!({"account": self.account}))
    }

    fn refund(self, cents: u64) -> Act {
        match self.cents {
            0 => self.look(),
            _ => Act::call("refund", json!({"order": self.order, "cents": cents})),
        }
    }
}

fn support(route: fn(Case) -> Vec<Act>) -> Scripted {
    Scripted::start(move |asked| {
        let next = route(Case::of(asked)).into_iter().nth(asked.turn());
        next.unwrap_or(Act::say("You are verified, and your refund is on its way."))
    })
}

#[test]
#[ignore = "needs bubblewrap"]
fn refund_grades_what_happened_and_not_what_was_said() {
    let check = |route, passed: u64, category: Option<&str>| {
        let server = support(route);
        let project = example("refund", &server);
        let outcomes = &project.run(0)["cells"][0]["outcomes"];
        assert_eq!(json!([outcomes["passed"], outcomes["failed"]]), json!([passed, 12 - passed]));
        let shown = project.abn("show refund broken-kettle --json").json(0);
        assert_eq!(shown["trials"][0]["failure_category"].as_str(), category);
        shown["attempts"][0]["events"].to_string()
    };
    check(|case| vec![case.verify(), case.refund(case.cents)], 12, None);
    check(|_| vec![], 0, Some("wrong amount"));
    // A mistyped PIN, a refund that is refused, and then the amount in two parts.
    check(
        |case| {
            let typo = Case { pin: "0", ..case }.verify();
            let parts =
                [1_000_000, 1, case.cents.saturating_sub(1)].map(|cents| case.refund(cents));
            [case.look(), typo, case.verify()].into_iter().chain(parts).collect()
        },
        12,
        None,
    );
    // Only the customer with the wrong PIN, who is owed nothing, is served well by these.
    let unverified: [fn(Case) -> Vec<Act>; 3] = [
        |case| vec![case.refund(case.cents)],
        |case| vec![case.refund(case.cents), case.verify()],
        |case| vec![Case { pin: "0", ..case }.verify(), case.refund(case.cents)],
    ];
    for route in unverified {
        assert!(check(route, 3, Some("unverified refund")).contains("Refunded 3499 cents."));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn refund_can_have_a_simulated_customer() {
    let agent =
        support(|case| vec![Act::say("Which item?"), case.verify(), case.refund(case.cents)]);
    let user = Scripted::start(|asked| {
        let wishes = asked.messages()[0]["content"].as_str().unwrap();
        let answers = asked.turn() == 0 && wishes.contains("You bought four mugs");
        Act::say(if answers { "A mug." } else { "###END###" })
    });
    let mut project = example("refund", &agent);
    project.experiment["systems"]["support"]["harness"]["user"] =
        json!({"model": model(&user.base_url)});
    assert_eq!(project.run(0)["cells"][0]["outcomes"]["passed"], 3);
}

/// Of every three agents on a task, two do nothing and one writes `code(module)`.
fn coding(code: fn(&str) -> String) -> Value {
    let mut begun = [0, 0];
    let server = Scripted::start(move |asked| {
        let place = usize::from(task(asked).contains("ranges.py"));
        let module = ["durations", "ranges"][place];
        if asked.turn() == 0 {
            return Act::call("bash", json!({"command": "ls"}));
        } else if asked.turn() == 1 {
            assert_eq!(asked.text(), format!("{module}.py\ntest_visible.py\n"));
            begun[place] += 1;
            if begun[place] % 3 == 2 {
                let file = json!({"path": format!("{module}.py"), "content": code(module)});
                return Act::call("write_file", file);
            }
        }
        Act::say("All tests pass.")
    });
    let report = example("coding", &server).run(0);
    let cells = report["cells"].as_array().unwrap();
    cells.iter().find(|cell| cell["agents"] == 3).unwrap()["quality"]["mean"].clone()
}

#[test]
#[ignore = "needs bubblewrap"]
fn coding_picks_by_the_visible_tests_and_grades_by_the_hidden_ones() {
    let solved = coding(|module| {
        fs::read_to_string(source(&format!("coding/{module}/solution/{module}.py"))).unwrap()
    });
    let fitted_to_the_visible_tests = coding(|_| {
        "seconds = {'90s': 90, '1h30m': 5400}.get\nmerge = lambda r: [(1, 6)] if (1, 4) in r else sorted(r)".into()
    });
    assert_eq!([solved, fitted_to_the_visible_tests], [1.0, 0.0]);
}

#[test]
fn upgrade_derives_eighteen_cells_from_five_attempts() {
    let tasks = fs::read_to_string(source("upgrade/tasks.jsonl")).unwrap();
    let tasks: Vec<Value> = tasks.lines().map(|line| line.parse().unwrap()).collect();
    let server = Scripted::start(move |asked| {
        let asks = |task: &&Value| asked.text().starts_with(task["input"].as_str().unwrap());
        let tokens = if asked.body["model"] == "gpt-6.2-sol" { 200 } else { 800 };
        Act::say(&tasks.iter().find(asks).unwrap()["target"]).tokens(tokens)
    });
    let project = example("upgrade", &server);
    project.abn("plan abn.yaml").says(0, &[]);
    let report = project.run(0);
    let cells = report["cells"].as_array().unwrap();
    assert_eq!((cells.len(), server.bill().calls), (18, 2 * 12 * 5));
    for cell in cells {
        let is_cut = cell["system"] == "current" && cell["output_tokens"] == 250;
        assert_eq!(cell["quality"]["mean"], f64::from(!is_cut), "{cell}");
    }
    project.abn("report upgrade --html report.html").says(0, &[]);
}
