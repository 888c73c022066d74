//! An experiment, from one store to another.

use std::fs;

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use crate::project::{Project, luck, right, wanted};

fn guesser() -> Scripted {
    Scripted::start(|asked| Act::say(wanted(asked) + (luck(asked, 1) * 3.0) as u64))
}

fn report(project: &Project, source: &str, store: &str) -> Value {
    let ran = project.abn(&format!("report {source} --store {store} --json --section all"));
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))
}

/// Every row of a store.
fn dump(project: &Project, store: &str) -> Vec<String> {
    let db = rusqlite::Connection::open(project.path(store).join("abn.sqlite")).unwrap();
    let mut all = Vec::new();
    for table in
        ["editions", "runs", "contents", "lots", "attempts", "marks", "events", "accounts", "calls"]
    {
        let mut select = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = select.column_count();
        let row = |row: &rusqlite::Row| {
            Ok(format!(
                "{table} {:?}",
                Vec::from_iter((0..columns).map(|at| row.get_ref_unwrap(at)))
            ))
        };
        all.extend(select.query_map([], row).unwrap().map(Result::unwrap));
    }
    all
}

fn unzipped(project: &Project, name: &str) -> String {
    String::from_utf8(zstd::decode_all(&*fs::read(project.path(name)).unwrap()).unwrap()).unwrap()
}

#[test]
fn every_edition_and_run_arrives_and_nothing_is_bought_or_added_again() {
    let server = guesser();
    let mut project = Project::new(&server.base_url, 8);
    project.run(0);
    project.experiment["grid"] =
        json!({"agents": [1, 4], "topology": ["independent", "hierarchical"]});
    project.abn("run abn.yaml --fresh").says(0, &[]);
    project.experiment["grid"]["repeats"] = json!(2);
    project.run(0);
    project.abn("export test --archive test.abn").says(0, &[]);

    // With other rows first, no id is the same in the two stores.
    let mut other = Project::new(&server.base_url, 3);
    other.experiment["name"] = json!("other");
    other.model()["name"] = json!("another");
    other.abn(&format!("run abn.yaml --store {}", project.path("far").display())).says(0, &[]);
    let (before, calls) = (dump(&project, "far"), server.bill().calls);

    let added = &project.abn("import test.abn --store far --json").json(0)["added"];
    assert_eq!((&added["runs"], &added["calls"]), (&json!(3), &json!(calls - 3)));
    for source in ["test", "test,run=1", "test,run=2"] {
        assert_eq!(report(&project, source, "far"), report(&project, source, ".abn"), "{source}");
    }
    let show = |store| project.abn(&format!("show test t1 --json --store {store}")).json(0);
    assert_eq!(show("far"), show(".abn"));
    let after = dump(&project, "far");
    assert!(before.iter().all(|row| after.contains(row)));

    project.abn("import test.abn --store far").says(0, &["Nothing has changed"]);
    assert_eq!(dump(&project, "far"), after);
    project.abn("run abn.yaml --store far").says(0, &["Reusing"]);
    project.abn("import test.abn --store far").says(0, &["Nothing has changed"]);
    assert_eq!(server.bill().calls, calls);
}

#[test]
fn attempts_that_another_experiment_bought_come_along_and_its_other_tasks_do_not() {
    let server = guesser();
    let mut project = Project::new(&server.base_url, 0);
    let task =
        |n: u64, word: &str| json!({"id": n, "input": format!("Say {n}, {word}."), "target": n});
    project.tasks([task(1, "public"), task(2, "public"), task(7001, "private")]);
    project.run(0);
    project.tasks([task(1, "public"), task(2, "public")]);
    project.experiment["name"] = json!("second");
    project.run(0);

    project.abn("export second --archive second.abn").says(0, &["2 attempts"]);
    assert!(!unzipped(&project, "second.abn").contains("\"700"));
    project.abn("import second.abn --store far").says(0, &["2 attempts and 0 calls"]);
    project.abn("run abn.yaml --store far").says(0, &[]);
    // The first shares its attempts, and agrees on them.
    project.abn("export test --archive test.abn").says(0, &[]);
    project.abn("import test.abn --store far").says(0, &[]);
    for name in ["test", "second"] {
        assert_eq!(report(&project, name, "far"), report(&project, name, ".abn"));
    }
    assert_eq!(server.bill().calls, 3);
}

#[test]
fn a_clash_of_names_or_attempts_is_kept_apart_and_changes_no_result() {
    let server = guesser();
    let mut project = Project::new(&server.base_url, 12);
    // Two guessers often tie, and each tie must fall as it did.
    project.experiment["grid"]["agents"] = json!([1, 2]);
    project.run(0);
    project.abn("export test --archive test.abn").says(0, &[]);
    let merged = |project: &Project, from: &str, store: &str| {
        let (rows, own) = (dump(project, store), report(project, "test", store));
        let import = format!("import test.abn --store {store}");
        project.abn(&format!("{import} --name test")).says(2, &["--name"]);
        assert_eq!(dump(project, store), rows);
        let added = project.abn(&format!("{import} --json")).json(0);
        let name = added["name"].as_str().unwrap();
        assert!(added["apart"] == true && name.starts_with("test-2"), "{added}");
        assert_eq!(report(project, "test", store), own);
        assert_eq!(report(project, name, store)["cells"], report(project, "test", from)["cells"]);
        project.abn(&import).says(0, &[name, "Nothing has changed"]);
    };

    project.abn("run abn.yaml --store rerun").says(0, &[]);
    merged(&project, ".abn", "rerun");

    // Nothing was bought here, so the archive's attempts would become its results.
    project.experiment["max_cost"] = json!(0.000001);
    project.abn("run abn.yaml --store capped").says(3, &[]);
    merged(&project, ".abn", "capped");

    // A tighter lot goes before the archive's own.
    project.experiment["max_cost"] = json!(100);
    project.experiment["grid"]["time"] = json!(["1h"]);
    project.abn("run abn.yaml --store timed").says(0, &[]);
    project.experiment["grid"]["time"] = json!(["2h"]);
    project.abn("run abn.yaml --store longer").says(0, &[]);
    project.experiment["grid"]["time"] = json!(["1h"]);
    project.abn("run abn.yaml --store longer").says(0, &[]);
    project.abn("export test --store longer --archive test.abn --overwrite").says(0, &[]);
    merged(&project, "longer", "timed");

    project.model()["name"] = json!("another");
    project.abn("run abn.yaml --store apart").says(0, &[]);
    project.abn("import test.abn --store apart --name theirs").says(0, &["`theirs`"]);
    assert_eq!(
        report(&project, "theirs", "apart")["cells"],
        report(&project, "test", "longer")["cells"]
    );
}

#[test]
fn a_damaged_archive_is_refused_whole() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 3);
    project.run(0);
    project.abn("export test --archive test.abn").says(0, &[]);
    let (bytes, text) =
        (fs::read(project.path("test.abn")).unwrap(), unzipped(&project, "test.abn"));
    let zipped = |text: String| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let with = |old: &str, new: &str| {
        assert!(text.contains(old), "{old}");
        zipped(text.replacen(old, new, 1))
    };
    let without = |start| {
        zipped(text.split_inclusive('\n').filter(|line| !line.starts_with(start)).collect())
    };
    for (bytes, said) in [
        (Vec::new(), "damaged"),
        (b"task,score\n".to_vec(), "damaged"),
        (bytes[..bytes.len() - 2].to_vec(), "damaged"),
        (without("{\"end"), "ends too soon"),
        (without("{\"call"), "parts of it are missing"),
        (without("{\"content"), "parts of it are missing"),
        (with("\"abn_archive\":1", "\"abn_archive\":2"), "upgrade"),
        (with("\"edition\":0", "\"edition\":5"), "out of order"),
        (with("\"place\":[0", "\"place\":[9"), "a part that it lacks"),
        (with("\\\"rubrics\\\":[", "\\\"rubrics\\\":[1,"), "not whole"),
        (with("\"usage\":{\"input\":", "\"usage\":{\"input\":999999999999"), "too large"),
        (with("{\"end", "{\"content\":[\"ff\",\"AAAA\"]}\n{\"end"), "does not match its hash"),
    ] {
        project.write("bad.abn", bytes);
        project.abn("import bad.abn --store far").says(2, &["bad.abn", said]);
    }
    assert_eq!(dump(&project, "far"), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn states_come_along_so_that_work_can_be_graded_again() {
    let server = Scripted::start(|asked| match asked.turn() {
        0 => Act::call("bash", json!({"command": "echo 42 >result"})),
        _ => Act::say("Done."),
    });
    let mut project = Project::new(&server.base_url, 2);
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    project.experiment["graders"] = json!([{"type": "command", "run": "false"}]);
    project.run(0);
    project.abn("export test --archive test.abn").says(0, &[]);
    project.abn("import test.abn --store far").says(0, &[]);
    project.experiment["graders"][0]["run"] = json!("grep 42 result");
    let regraded = project.abn("regrade abn.yaml --store far --json").json(0);
    assert_eq!((&regraded["cells"][0]["outcomes"]["passed"], server.bill().calls), (&json!(2), 4));
}

#[test]
#[cfg(target_os = "linux")]
fn so_do_the_verdicts_of_graders_that_ran_in_place() {
    let server = Scripted::start(|asked| match asked.turn() {
        0 => Act::call("bash", json!({"command": format!("echo {} >result", wanted(asked))})),
        _ => Act::say("Done."),
    });
    let mut project = Project::new(&server.base_url, 3);
    project.experiment["sandbox"] = json!({"type": "host"});
    project.experiment["systems"]["base"]["harness"] = json!({"tools": ["bash"]});
    let in_place = json!({"type": "command", "run": "grep '[12]' result", "in_place": true});
    project.experiment["graders"] = json!([in_place]);
    let outcomes = project.run(0)["cells"][0]["outcomes"].take();
    assert_eq!(json!([outcomes["passed"], outcomes["failed"]]), json!([2, 1]));
    project.abn("export test --archive test.abn").says(0, &[]);
    project.abn("import test.abn --store far").says(0, &[]);
    project.experiment["graders"] = json!([in_place, {"type": "contains", "value": "Done"}]);
    let regraded = project.abn("regrade abn.yaml --store far --json").json(0);
    assert_eq!((&regraded["cells"][0]["outcomes"], server.bill().calls), (&outcomes, 6));

    // Without them, new graders give errors that say why, and the old scores stay.
    let db = rusqlite::Connection::open(project.path("far/abn.sqlite")).unwrap();
    db.execute("UPDATE attempts SET body = json_remove(body, '$.verdicts')", []).unwrap();
    project.experiment["graders"][1]["weight"] = json!(2);
    project.abn("regrade abn.yaml --store far").says(3, &["did not run while", "--fresh"]);
    project.experiment["graders"] = json!([in_place]);
    let regraded = project.abn("regrade abn.yaml --store far --json").json(0);
    assert_eq!(regraded["cells"][0]["outcomes"], outcomes);
}
