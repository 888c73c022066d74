//! Nothing that was received is lost or bought twice.

use std::process::Command;

use abn_mock::{Act, Scripted};
use serde_json::json;

use crate::project::{Project, Ran, number, right, wait_until, wanted};

#[test]
#[cfg(unix)]
fn an_interrupt_keeps_the_calls_in_flight() {
    let server = Scripted::start(|asked| right(asked).after_ms(300));
    let project = Project::new(&server.base_url, 200);
    let run = project.spawn("run abn.yaml --json --concurrency 8");
    wait_until(|| server.bill().calls >= 12);
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());

    let ran = Ran::from(run.wait_with_output().unwrap());
    let spent = &ran.says(3, &["interrupted"]).json(3)["spent"];
    assert_eq!(
        (&spent["calls"], &spent["unconfirmed_calls"]),
        (&json!(server.bill().calls), &json!(0))
    );
    project.run(0);
    assert_eq!(server.bill().calls, 200);
}

#[test]
fn two_processes_never_buy_the_same_attempt() {
    let server = Scripted::start(|asked| right(asked).after_ms(20));
    let (one, mut other) = (Project::new(&server.base_url, 60), Project::new(&server.base_url, 90));
    other.experiment["name"] = json!("other");
    let command =
        format!("run abn.yaml --json --concurrency 8 --store {}", one.path("shared").display());
    let runs = [one.spawn(&command), other.spawn(&command), one.spawn(&command)];
    let passed = runs.map(|run| {
        number(
            &Ran::from(run.wait_with_output().unwrap()).json(0)["cells"][0]["outcomes"]["passed"],
        )
    });
    assert_eq!((passed, server.bill().calls), ([60.0, 90.0, 60.0], 90));
}

#[test]
fn only_what_shapes_an_attempt_buys_a_new_one() {
    let server = Scripted::start(|asked| Act::say(wanted(asked) + 1));
    let mut project = Project::new(&server.base_url, 5);
    assert_eq!(project.run(0)["cells"][0]["quality"]["mean"], 0.0);

    project.experiment["graders"] = json!([{"type": "numeric", "tolerance": 1}]);
    project.experiment["systems"] = json!({"renamed": project.experiment["systems"]["base"]});
    project.abn("report abn.yaml").says(0, &["changed since the last run"]);
    assert_eq!(project.abn("regrade abn.yaml --json").json(0)["cells"][0]["quality"]["mean"], 1.0);
    assert_eq!(server.bill().calls, 5);

    project.experiment["systems"]["renamed"]["model"]["params"] = json!({"temperature": 0.5});
    project.run(0);
    project.experiment["systems"]["renamed"]["harness"] = json!({"prompt": "Please: {{input}}"});
    project.run(0);
    assert_eq!(server.bill().calls, 15);
}

#[test]
fn tasks_with_equal_inputs_do_not_share_an_attempt() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 0);
    project.tasks(["a", "b"].map(|id| json!({"id": id, "input": "Say 1.", "target": 1})));
    project.run(0);
    assert_eq!(server.bill().calls, 2);
}

#[test]
fn a_store_from_a_later_abn_is_left_alone() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 1);
    project.run(0);
    rusqlite::Connection::open(project.path(".abn/abn.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    project.abn("run abn.yaml").says(2, &["format 999", "upgrade"]);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_stops_spending_and_leaves_the_store_readable() {
    let server = Scripted::start(|asked| {
        let noise: String =
            (0..200).map(|word| format!("x{:x}x", abn_core::mix(asked.serial, word))).collect();
        Act::say(format!("{noise}\nANSWER: {}", wanted(asked)))
    });
    let project = Project::new(&server.base_url, 2000);
    project.abn("plan abn.yaml").says(0, &[]);
    let script = r#"mkdir disk && mount -t tmpfs -o size=2m none disk || exit 9
        "$0" run abn.yaml --store disk --concurrency 16 >/dev/null; echo "run: $?" >&2
        cat /dev/zero >disk/rest 2>/dev/null
        "$0" report test --store disk --json"#;
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_abn")])
        .current_dir(project.path(""));
    let ran = Ran::from(command.output().unwrap());
    let spent = &ran.says(3, &["run: 3", "disk is full", "spending has stopped"]).json(3)["spent"];
    let (kept, lost) = (number(&spent["calls"]), number(&spent["unconfirmed_calls"]));
    assert!(kept > 0.0 && lost <= 16.0 && kept + lost < 2000.0, "{spent}");
    assert_eq!(kept + lost, server.bill().calls as f64);
}

#[test]
fn neither_a_pilot_nor_a_fresh_start_that_bought_nothing_hides_a_report() {
    let server = Scripted::start(|asked| match asked.serial {
        3 => Act::error(401, "invalid_api_key", "no"),
        _ => right(asked),
    });
    let mut project = Project::new(&server.base_url, 3);
    let cells = project.run(0)["cells"].take();
    project.abn("run abn.yaml --fresh --concurrency 1").says(3, &["leave out `--fresh`"]);
    project.experiment["grid"]["agents"] = json!(10);
    project.abn("plan abn.yaml --pilot").says(0, &[]);
    assert_eq!(
        (project.abn("report test --json").json(0)["cells"].take(), server.bill().calls),
        (cells, 3)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_store_in_a_folder_whose_name_is_not_unicode_keeps_its_attempts() {
    use std::os::unix::ffi::OsStrExt;

    let server = abn_mock::Scripted::start(crate::project::right);
    let project = Project::new(&server.base_url, 3);
    let mut run = project.command("run abn.yaml --json --store");
    run.arg(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    let report = crate::project::Ran::from(run.output().unwrap()).json(0);
    assert_eq!(report["spent"]["calls"], 3);
    assert_eq!(report["cells"][0]["outcomes"]["passed"], 3);
}

#[test]
fn git_leaves_a_new_store_out_and_a_folder_that_was_there_alone() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 1);
    project.abn("run abn.yaml").says(0, &[]);
    assert_eq!(std::fs::read_to_string(project.path(".abn/.gitignore")).unwrap(), "*\n");
    project.abn("run abn.yaml --store .").says(0, &[]);
    assert!(!project.path(".gitignore").exists());
}

#[test]
fn a_run_that_is_wrongly_taken_for_finished_gives_no_score() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 5);
    project.abn("run abn.yaml").says(0, &[]);
    let store = abn_store::Store::open(&project.path(".abn")).unwrap();
    let saved = store.saved(&store.names().unwrap()[0]).unwrap().unwrap();
    let (edition, plan) = (saved.edition, abn_run::Plan::of(saved).unwrap());
    let settled = |is_finished| {
        abn_run::derive(&plan, &store, edition, is_finished, |_| {}).map(|study| study.settled)
    };
    assert_eq!([true, false].map(|it| settled(it).unwrap()), [5, 5]);

    let db = rusqlite::Connection::open(project.path(".abn/abn.sqlite")).unwrap();
    for table in ["marks", "attempts"] {
        let delete = format!("DELETE FROM {table} WHERE task = (SELECT min(task) FROM attempts)");
        assert_eq!(db.execute(&delete, []).unwrap(), 1);
        assert!(settled(false).unwrap() < 5);
        assert!(matches!(settled(true), Err(abn_store::Error::Overtaken)), "{table}");
    }
}

#[test]
fn a_rerun_does_not_read_the_tasks_of_the_last() {
    let server = Scripted::start(right);
    let project = Project::new(&server.base_url, 2);
    project.run(0);
    let db = rusqlite::Connection::open(project.path(".abn/abn.sqlite")).unwrap();
    assert_eq!(
        db.execute("DELETE FROM contents WHERE key IN (SELECT roster FROM runs)", []),
        Ok(1)
    );
    assert_eq!(project.abn("plan abn.yaml --json").json(0)["total"]["stored"], 2);
}
