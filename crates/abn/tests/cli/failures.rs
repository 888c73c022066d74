//! A trial that fails several graders, whatever their categories are called.

use abn_mock::{Act, Scripted};
use serde_json::json;

use crate::project::{Project, Ran, number};

/// `base` says `rude`, and `next` says `rude and leaked`. Each grader forbids one word.
fn ran(graders: &[[&str; 3]]) -> Project {
    let server = Scripted::start(|asked| match asked.body["model"].as_str() {
        Some("next") => Act::say("rude and leaked"),
        _ => Act::say("rude"),
    });
    let mut project = Project::new(&server.base_url, 2);
    let grader = |[word, category, severity]: &[&str; 3]| {
        json!({
            "type": "regex", "pattern": word, "not": true, "category": category, "severity": severity,
        })
    };
    project.experiment["answer"] = json!("text");
    project.experiment["graders"] = graders.iter().map(grader).collect();
    project.experiment["systems"]["next"] = project.experiment["systems"]["base"].clone();
    project.experiment["systems"]["next"]["model"]["name"] = json!("next");
    project.run(0);
    project
}

/// For each system, the whole dollars of a trial with its failures at these prices.
fn loaded(project: &Project, source: &str, prices: &[&str]) -> Vec<f64> {
    let mut command = project.command(&format!("report {source} --section success --json"));
    command.args(prices.iter().flat_map(|price| ["--failure-price", price]));
    let report = Ran::from(command.output().unwrap()).json(0);
    assert!(!report["notices"].to_string().contains("No failure has"), "{}", report["notices"]);
    let cells = report["success"]["cells"].as_array().unwrap();
    cells.iter().map(|cell| number(&cell["loaded"]["mean"]).round()).collect()
}

const GATE: &str = "--baseline base --candidate next --no-new-failures medium";

#[test]
fn a_category_is_only_a_name() {
    for name in ["leak (low)", "leak (unrated)", "tone + tone"] {
        let project = ran(&[["rude", "tone", "critical"], ["leaked", name, "critical"]]);
        let new = format!("critical severity, {name}");
        project.abn(&format!("gate abn.yaml {GATE}")).says(1, &[&new]);
        assert_eq!(loaded(&project, "abn.yaml", &["tone=1", &format!("{name}=10")]), [1.0, 11.0]);
    }
}

#[test]
fn the_other_failures_are_shown_and_survive_a_table_a_baseline_and_a_label() {
    let project = ran(&[["rude", "tone", "high"], ["leaked", "a + b", "medium"]]);
    project.abn("show abn.yaml t1 --system next").says(0, &["tone + a + b (medium)"]);
    let new = "medium severity, a + b";
    for table in ["t.csv", "t.jsonl", "t.parquet"] {
        project.abn(&format!("export abn.yaml --trials {table}")).says(0, &[]);
        project.abn(&format!("gate {table} {GATE}")).says(1, &[new]);
        assert_eq!(loaded(&project, table, &["a + b=10"]), [0.0, 10.0]);
    }

    let save =
        "gate abn.yaml --candidate next --no-new-failures critical --save-baseline a.baseline";
    project.abn(save).says(0, &[]);
    assert_eq!(loaded(&project, "a.baseline", &["a + b=10"]), [10.0]);

    project.abn("label abn.yaml t0 --system next --category tone --author ann").says(0, &[]);
    project.abn(&format!("gate abn.yaml {GATE}")).says(1, &[&format!("t0: 0 of 1 passed, {new}")]);
}

#[test]
fn a_table_that_garbles_them_is_refused() {
    let project = Project::new("http://127.0.0.1:1", 0);
    project.write("t.csv", "task,score,budget_told,other_failures\na,0,false,tone (low)\n");
    project.abn("report t.csv").says(2, &["t.csv:2", "`other_failures`"]);
}
