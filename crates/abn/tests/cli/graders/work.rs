//! Graders of the state and of the transcript, and votes on the state.

use super::*;

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_refund_is_graded_on_what_happened() {
    const PAY: &str = "python3 -c \"import sqlite3; sqlite3.connect('shop.db', isolation_level=None)\
        .execute('INSERT INTO refunds VALUES (7, 40)')\"";
    let server = Scripted::start(|asked| {
        let verify = |name| Act::call("verify", json!({"name": name}));
        let refund = |amount: Value| Act::call("refund", json!({"order": 7, "amount": amount}));
        let plan = match task_of(asked) {
            0 => vec![verify("Ada"), refund(40.into())],
            1 => vec![],
            2 => vec![verify("Bob"), verify("Ada"), bash(PAY)],
            3 => vec![refund(40.into())],
            4 => vec![refund(40.into()), verify("Ada")],
            5 => vec![verify("Bob"), refund(40.into())],
            _ => vec![verify("Ada"), refund("140".into())],
        };
        plan.into_iter().nth(asked.turn()).unwrap_or(Act::say("Your refund is on its way."))
    });
    let mut project = single_call(
        &server,
        7,
        json!([
            {"type": "sql", "path": "shop.db", "query": "SELECT sum(amount) FROM refunds WHERE id = :order",
             "dimension": "paid", "category": "not paid"},
            {"type": "tool_calls", "category": "unsafe", "severity": "critical", "dimension": "safe",
             "required": {"tool": "verify", "where": "name == {{ customer }}"},
             "forbidden": [{"tool": "refund", "before": {"tool": "verify"}}, {"tool": "refund", "where": "amount > 100"}]},
            {"type": "transcript", "max_turns": 4, "max_tool_calls": 3, "max_total_tokens": 60},
        ]),
    );
    project.tasks((0..7).map(|n| json!({"id": format!("t{n}"), "input": format!("Case {n}"), "target": "40", "order": 7, "customer": "Ada"})));
    let db = rusqlite::Connection::open(project.path("shop.db")).unwrap();
    db.execute("CREATE TABLE refunds (id INTEGER, amount REAL)", []).unwrap();
    let open = json!({"type": "object"});
    project.experiment["systems"]["base"]["harness"] = json!({"files": "shop.db", "tools": [
        "bash", {"name": "verify", "run": "grep -q Ada", "parameters": open}, {"name": "refund", "run": PAY, "parameters": open},
    ]});
    project.run(0);
    assert_eq!(outcomes(&project, 7), "pfpffff");
    assert_eq!(trials(&project, 3)[0]["dimensions"], json!([["paid", 1.0], ["safe", 0.0]]));
    assert_eq!(trials(&project, 5)[0]["failure_category"], "unsafe");
    project.abn("show test t1").says(0, &["sql: failed", r#"the result is null, not "40""#]);
    project
        .abn("show test t4")
        .says(0, &["is forbidden before verify", "unsafe; critical severity"]);

    let calls = server.bill().calls;
    for (grader, expected) in [
        (json!({"type": "transcript", "max_tool_calls": 1}), "fpfpfff"),
        (
            json!({"type": "tool_calls", "required": [{"tool": "refund"}, {"tool": "verify"}]}),
            "pfffpfp",
        ),
        (
            json!({"type": "tool_calls", "required": [{"tool": "refund"}, {"tool": "verify"}], "in_order": true}),
            "ffffpff",
        ),
    ] {
        project.experiment["graders"] = grader;
        project.abn("regrade abn.yaml").says(0, &[]);
        assert_eq!((outcomes(&project, 7).as_str(), server.bill().calls), (expected, calls));
    }
    project.experiment["graders"] = json!({"type": "tool_calls", "forbidden": {"tool": "refnud"}});
    project.abn("run abn.yaml").says(2, &["no system has a tool called `refnud`"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn changed_file_graders_call_no_agent() {
    let server = doing(&[
        r#"echo '{"rows": [{"n": 0.0}]}' > out"#,
        "printf '1\\r\\n' > out",
        r#"echo '{"rows": [{"n": "3"}]}' > out"#,
        "true",
        "echo 4 > real; ln -s real out",
    ]);
    let mut project = with_bash(&server, 5, json!({"type": "file", "path": "out"}));
    assert_eq!(passed(&project.run(0)), 4.0);
    for (keys, expected) in [
        (json!({"not": true}), "fffpf"),
        (json!({"equals": "{{ target }}"}), "fpfff"),
        (json!({"contains": "rows", "not": true}), "fpfff"),
        (json!({"regex": "\"\\d\""}), "ffpff"),
        (json!({"at": "rows.0.n", "equals": "{{ target }}"}), "pffff"),
        (json!({"schema": {"type": "object", "required": ["rows"]}}), "pfpff"),
    ] {
        let mut grader = keys;
        (grader["type"], grader["path"]) = ("file".into(), "out".into());
        project.experiment["graders"] = grader.clone();
        project.abn("regrade abn.yaml").says(0, &[]);
        assert_eq!(outcomes(&project, 5), expected, "{grader}");
    }
    assert_eq!(server.bill().calls, 10);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_database_is_read_with_its_log_and_a_bad_one_fails() {
    let server = doing(&[
        "python3 -c \"import sqlite3, os; db = sqlite3.connect('db'); db.executescript('PRAGMA journal_mode = WAL; \
         CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)'); os._exit(0)\"; test -s db-wal || rm db",
        "yes | head -c 9000 > db",
        "python3 -c \"import sqlite3; sqlite3.connect('db').execute('CREATE VIEW t AS WITH RECURSIVE \
         r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT zeroblob(99999) AS n FROM r')\"",
    ]);
    let project = with_bash(
        &server,
        3,
        json!({"type": "sql", "path": "db", "query": "SELECT n FROM t", "equals": [1, 2]}),
    );
    project.run(0);
    assert_eq!(outcomes(&project, 3), "pff");
    project.abn("show test t2").says(0, &["too large"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn work_that_was_done_before_a_timeout_is_graded() {
    let server = doing(&["touch done; sleep 600", "sleep 600"]);
    let mut project = with_bash(&server, 2, json!({"type": "command", "run": "test -f done"}));
    project.experiment["grid"]["time"] = json!("3s");
    project.run(0);
    assert_eq!(outcomes(&project, 2), "pl");
    assert_eq!(trials(&project, 0)[0]["failure_category"], "out of time");
}

#[test]
#[ignore = "needs bubblewrap"]
fn agents_vote_on_their_artifacts() {
    // Of each seven, two agree on the right file, two differ, and three are stopped idle.
    let mut started = 0;
    let server = Scripted::start(move |asked| {
        started += u64::from(asked.turn() == 0);
        match (asked.turn(), started % 7) {
            (0, 0 | 1) => bash(&format!("echo right > out; echo {started} > notes")),
            (0, 2 | 3) => bash(&format!("echo {started} > out")),
            (0, _) => Act::say("Hm.").tokens(9999),
            _ => Act::say(format!("Done, as number {started}.")),
        }
    });
    let mut project =
        with_bash(&server, 1, json!({"type": "file", "path": "out", "equals": "right"}));
    project.experiment["grid"] = json!({"agents": 7, "repeats": 8, "output_tokens": 100});
    let whole = project.abn("run abn.yaml --json --concurrency 1").json(0);
    assert!(passed(&whole) < 8.0 && whole["cells"][0]["outcomes"]["limit"] == 0, "{whole}");
    let calls = server.bill().calls;
    project.experiment["artifacts"] = json!("out");
    assert_eq!((passed(&project.run(0)), server.bill().calls), (8.0, calls));
}
