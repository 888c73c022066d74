//! Files, sandbox keys, users and solutions.

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use abn_core::{ByteSize, FileEntry, Files, TaskRow};
use serde_json::{Value, json};

use crate::{Folder, SYSTEMS, load};

/// Rows that are the same but for these fields.
fn rows(extras: &[Value]) -> String {
    let row = |extra: &Value| {
        let mut row = json!({"input": "Do it.", "target": "done"});
        row.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        format!("{row}\n")
    };
    extras.iter().map(row).collect()
}

fn project(extras: &[Value]) -> Folder {
    Folder::new()
        .with("set/tasks.jsonl", rows(extras))
        .with("set/repo/src/a.py", "a")
        .with("set/repo/b.py", "b")
        .with("set/checks/test.py", "test")
        .with("set/.env", "KEY=1")
        .with("common/c.txt", "c")
}

pub fn texts(files: &Files) -> Value {
    let text = |path| Some((path, String::from_utf8_lossy(files.read(path)?)));
    files.iter().filter_map(|(path, _)| text(path)).collect()
}

#[test]
fn files_come_from_the_entry_and_from_the_row() {
    let row = json!({
        "code": "{{ 7 }}",
        "files": ["repo", "repo/src/a.py"],
        "hidden_files": {"t": {"path": "checks"}, "run": "#!/bin/sh", "u.py": {"path": "checks/test.py"}},
        "solution_files": {"b.py": "fixed"},
        "solution": "Done.",
        "user": "You want it done.",
    });
    let entry = "{file: set/tasks.jsonl, files: {lib: {path: common}, b.py: old, main.py: {field: code}}, hidden_files: {c.txt: c}}";
    let row = project(&[row]).tasks(entry).unwrap().remove(0);
    assert_eq!(
        texts(&row.setting().files),
        json!({"a.py": "a", "b.py": "b", "lib/c.txt": "c", "main.py": "{{ 7 }}", "src/a.py": "a"})
    );
    assert_eq!(row.setting().user.as_deref(), Some("You want it done."));
    let hidden = row.hidden.unwrap();
    assert_eq!(
        texts(&hidden.files),
        json!({"c.txt": "c", "run": "#!/bin/sh", "t/test.py": "test", "u.py": "test"})
    );
    assert!(matches!(hidden.files.get("run"), Some(FileEntry::File { executable: true, .. })));
    assert_eq!(texts(&hidden.solution.files), json!({"b.py": "fixed"}));
    assert_eq!(hidden.solution.answer.as_deref(), Some("Done."));
}

#[test]
fn a_table_holds_the_same_world_as_json() {
    let table = "input,target,files,sandbox\nDo it.,done,\"{\"\"a\"\": \"\"x\"\"}\",\"{\"\"memory\"\": \"\"1GB\"\"}\"";
    let json = rows(&[json!({"files": {"a": "x"}, "sandbox": {"memory": "1GB"}})]);
    let [table, json] =
        [load("t.csv", table, ""), load("t.jsonl", json, "")].map(|rows| rows.unwrap().remove(0));
    assert_eq!(json.setting().sandbox.memory, Some(ByteSize(1 << 30)));
    assert_eq!((table.task, table.setting), (json.task, json.setting));
}

#[test]
fn rows_share_what_is_read_from_one_path() {
    let rows = project(&[json!({"files": "repo"}), json!({"files": {"r": {"path": "./repo/"}}})]);
    let rows = rows.tasks("{file: set/tasks.jsonl}").unwrap();
    let first = |row: &TaskRow| row.setting().files.contents().next().unwrap().bytes().clone();
    assert!(Arc::ptr_eq(&first(&rows[0]), &first(&rows[1])));
}

#[test]
fn a_row_reaches_nothing_outside_its_folder_and_nothing_private_in_it() {
    for (row, cause) in [
        (json!({"files": "../common"}), "is outside the task file's folder"),
        (json!({"hidden_files": {"x": {"path": "../common/c.txt"}}}), "is outside"),
        (json!({"solution_files": "link/c.txt"}), "is outside"),
        (json!({"files": ".env"}), "starts with a dot"),
        (json!({"files": "."}), "would put set/tasks.jsonl in the sandbox"),
        (json!({"files": "repo", "hidden_files": "repo/b.py"}), "would find set/repo/b.py"),
        (json!({"files": {"../x": "text"}}), "does not name a file inside"),
        (json!({"files": "lost"}), "`fields: {files: []}`"),
        (json!({"sandbox": {"network": true}}), "cannot set the sandbox's `network`"),
        (json!({"sandbox": {"pass_env": "KEY"}}), "`pass_env`"),
        (json!({"sandbox": {"read_only": "/"}}), "`read_only`"),
        (json!({"sandbox": {"build": "repo"}}), "`build`"),
        (json!({"sandbox": {"type": "host"}}), "`type`"),
    ] {
        let folder = project(&[json!({}), row]);
        symlink("../common", folder.0.path().join("set/link")).unwrap();
        let message = folder.tasks("{file: set/tasks.jsonl}").unwrap_err();
        assert!(message.starts_with("set/tasks.jsonl:2: ") && message.contains(cause), "{message}");
    }
    let message = project(&[json!({})]).tasks("{file: set/tasks.jsonl, files: .}").unwrap_err();
    assert!(message.starts_with("abn.yaml:2: `.` would put"), "{message}");
}

#[test]
fn a_link_in_a_folder_is_not_followed() {
    let folder = project(&[json!({"files": "checks"})]);
    symlink("../.env", folder.0.path().join("set/checks/key")).unwrap();
    let rows = folder.tasks("{file: set/tasks.jsonl}").unwrap();
    assert_eq!(texts(&rows[0].setting().files), json!({"test.py": "test"}));
}

#[test]
fn the_entry_has_the_last_word_on_the_sandbox() {
    let row = json!({"sandbox": {"image": "one", "memory": "1GB", "env": {"A": 1, "B": "row"}}});
    let rows =
        load("t.jsonl", rows(&[row]), "sandbox: {type: podman, memory: 3GB, env: {B: entry}}");
    assert_eq!(
        json!(rows.unwrap()[0].setting().sandbox),
        json!({"type": "podman", "image": "one", "memory": "3GB", "env": {"A": "1", "B": "entry"}})
    );
}

#[test]
fn ids_tell_worlds_apart_and_ignore_blanks() {
    let ids = |extras: &[Value], keys: &str| -> Vec<String> {
        let rows = project(extras).tasks(&format!("{{file: set/tasks.jsonl, {keys}}}"));
        rows.unwrap().into_iter().map(|row| row.task.id).collect()
    };
    let plain = ids(&[json!({})], "");
    let blank =
        json!({"files": {}, "hidden_files": [], "user": "", "solution": null, "sandbox": ""});
    assert_eq!(ids(&[blank], "files: common, sandbox: {memory: 1GB}"), plain);
    assert_eq!(ids(&[json!({"files": 5})], "fields: {files: []}"), plain);

    let different = [
        json!({}),
        json!({"files": {"a": "x"}}),
        json!({"files": {"a": "x "}}),
        json!({"files": {"b": "x"}}),
        json!({"files": "repo"}),
        json!({"files": "checks"}),
        json!({"hidden_files": {"a": "x"}}),
        json!({"solution_files": {"a": "x"}}),
        json!({"solution": "x"}),
        json!({"user": "x"}),
        json!({"sandbox": {"image": "x"}}),
        json!({"sandbox": {"env": {"image": "x"}}}),
    ];
    // Alone, since rows of one file that hash alike would be numbered.
    let alone: HashSet<_> = different.chunks(1).flat_map(|row| ids(row, "")).collect();
    assert_eq!(alone.len(), different.len());
}

#[test]
fn the_row_is_kept_only_for_graders_that_may_read_it() {
    let hidden = |graders: &str| {
        let folder = Folder::new().with(
            "t.jsonl",
            r#"{"input": "a", "target": 1, "n": 2, "m": 1.10, "user": {"id": 3}}"#,
        );
        let file = folder.read(&format!("name: t\ntasks: {{file: t.jsonl}}\n{graders}\n{SYSTEMS}"));
        let row = file.unwrap().tasks().unwrap().remove(0);
        assert_eq!(row.setting, None);
        row.hidden.map(|hidden| json!([hidden.fields["n"], hidden.fields["m"]]))
    };
    let command = "{type: command, run: 'test {{ n }} = 2'}";
    assert_eq!(hidden("graders: {type: numeric}"), None);
    assert_eq!(hidden(&format!("graders: {command}")), Some(json!([2, "1.10"])));
    assert!(hidden(&format!("graders: {{type: numeric}}\nverifier: {command}")).is_some());
}
