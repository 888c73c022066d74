use abn_core::{Message, Role};
use serde_json::json;

use crate::{Folder, essence, gzip, load, targets};

const GIF: &str = "data:image/gif;base64,R0lGODlh";
const ASK: &str = "\n\nAnswer with the letter of the correct choice.";

#[test]
fn every_format_gives_the_same_tasks_with_every_digit() {
    let records = [
        r#"{"input": "a", "target": 123456789012345678901234567890}"#,
        r#"{"input": "b", "target": 1.10}"#,
        r#"{"input": "c", "target": "007"}"#,
        r#"{"input": "no", "target": null}"#,
    ];
    let csv = "input,target\na,123456789012345678901234567890\nb,1.10\nc,007\nno,\n";
    let yaml = "- {input: a, target: 123456789012345678901234567890}\n- &b {input: b, target: 1.10}\n- {<<: *b, input: c, target: 007}\n- input: no\n";
    let clean = load("t.jsonl", records.join("\n"), "").unwrap();
    assert_eq!(targets(&clean), json!(["123456789012345678901234567890", "1.10", "007", null]));
    assert_eq!(clean[3].task.target, None);
    for (name, text) in [
        ("t.json", format!("[{}]", records.join(",\n"))),
        ("t.json", format!(r#"{{"words": ["x"], "examples": [{}]}}"#, records.join(","))),
        ("t.json", records.join("\n")),
        ("t.csv", csv.to_owned()),
        ("T.TSV", csv.replace(',', "\t")),
        ("t.yaml", yaml.to_owned()),
        ("t.yml", format!("about: sums\ntasks:\n{yaml}")),
    ] {
        for rows in [load(name, &text, ""), load(&format!("{name}.gz"), gzip(&text), "")] {
            assert_eq!(essence(rows.unwrap()), essence(clean.clone()), "{text}");
        }
    }
}

#[test]
fn parquet_with_lists_structs_and_images() {
    let bytes = include_bytes!("nested.parquet");
    let rows = load("t.parquet", bytes, "fields: {tags: meta.tags}, target_is: letter").unwrap();
    assert_eq!(rows[0].task.id, "9007199254740993");
    assert_eq!(rows[0].task.choices, ["dog", "red"]);
    assert_eq!(rows[0].task.tags, ["art", "easy"]);
    assert_eq!(rows[0].input[0].images, [GIF]);
    assert!(rows[1].input[0].images.is_empty());
    assert_eq!(targets(&rows), json!(["B", "A"]));

    let rows =
        load("t.parquet.gz", gzip(bytes), "fields: {target: meta.price, choices: []}").unwrap();
    assert_eq!(targets(&rows), json!(["1.10", "0.05"]));
}

#[test]
fn times_in_parquet_are_no_bare_counts() {
    let keys = "prompt: '{{ input }} {{ took }} {{ count }}'";
    let rows = load("t.parquet", include_bytes!("times.parquet"), keys).unwrap();
    assert_eq!(rows[0].input[0].text, "a 1.5 s 1500000");
    assert_eq!(json!(rows[0].task.created), "2024-01-31");

    let prompt = "{{ steps[0].count }} {{ steps[0].took }} {{ waits.queue }} {{ steps[0].at }}";
    let keys = format!("prompt: '{prompt}', fields: {{human_minutes: took}}");
    let rows = load("t.parquet", include_bytes!("times.parquet"), &keys).unwrap();
    assert!(rows[0].input[0].text.starts_with("7 1.5 s 1.5 s 2024-01-31"), "{:?}", rows[0].input);
    assert_eq!(rows[0].task.human_minutes, Some(0.025));
    let keys = "fields: {human_minutes: brief}, decimal: comma";
    let rows = load("t.parquet", include_bytes!("times.parquet"), keys).unwrap();
    assert_eq!(rows[0].task.human_minutes, Some(0.01875));
}

#[test]
fn human_minutes_may_have_a_unit() {
    let rows =
        load("t.csv", "input;human_minutes\na;90\nb;1,5 h\nc;90minutes\nd;5400 S\n", "").unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.task.human_minutes)), [Some(90.0); 4]);
}

#[test]
fn data_is_never_run_as_a_template() {
    let text = "{{7*7}} {# {% x <b>&\n";
    let row = json!({"input": text}).to_string();
    assert_eq!(load("t.jsonl", &row, "").unwrap()[0].input[0].text, text);
    let rows = load("t.jsonl", &row, "prompt: 'Q: {{ input }}'").unwrap();
    assert_eq!(rows[0].input[0].text, format!("Q: {text}"));
}

#[test]
fn fields_templates_and_patterns() {
    let row = r#"{"set": "s", "n": 4, "Rate": 1.10, "q": {"texts": ["first", "second"]}, "key": "x = 1, so x = 2", "kind": "novel", "group": "g", "tags": "b, a", "human_minutes": 2.5}"#;
    let keys = r#"fields: {id: [set, n], input: "q.texts[1]", target: key, tier: kind}, prompt: "{{ input }} {{ n + 1 }} {{ rate }}",
        target_pattern: 'x = (\d)', group: fixed, suite: core, tags: c, id_prefix: p-"#;
    let rows = load("t.jsonl", row, keys).unwrap();
    assert_eq!(rows[0].input[0].text, "second 5 1.10");
    let expected = json!({"id": "p-s/4", "target": "2", "tier": "novel", "group": "fixed", "suite": "core", "tags": ["a", "b", "c"], "human_minutes": 2.5});
    assert_eq!(json!(rows[0].task), expected);
}

#[test]
fn a_worked_solution_gives_its_last_number() {
    let text = r#"{"question": "a", "answer": "2 * 625\n#### 1,250"}
        {"question": "b", "answer": "Notes\n#### Summary"}"#;
    assert_eq!(
        targets(&load("t.jsonl", text, "").unwrap()),
        json!(["1250", "Notes\n#### Summary"])
    );
}

#[test]
fn numbers_inside_a_target_suit_its_grader() {
    let row = r#"{"input": "a", "target": [1.10, 2]}"#;
    assert_eq!(targets(&load("t.jsonl", row, "").unwrap()), json!([["1.10", "2"]]));
    assert_eq!(targets(&load("t.jsonl", row, "graders: {type: json}").unwrap()), json!([[1.1, 2]]));
}

#[test]
fn conversations_from_data_and_from_templates() {
    let expected = [
        Message::new(Role::System, "Be brief."),
        Message::new(Role::User, "1 + 1?"),
        Message::new(Role::Assistant, "It is"),
    ];
    let data = json!({"messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "1 + 1?"}]},
        {"role": "assistant", "content": "It is"},
    ]});
    assert_eq!(load("t.jsonl", data.to_string(), "").unwrap()[0].input, expected);
    let keys = "messages: [{role: system, content: Be brief.}, {role: user, content: '{{ sum }}?'}, {role: assistant, content: It is}]";
    assert_eq!(load("t.csv", "Sum\n1 + 1", keys).unwrap()[0].input, expected);
}

#[test]
fn choices_in_any_shape_become_lettered() {
    let list = |target| {
        json!({"question": "Sky?", "choices": ["red", "blue", "green", "pink"], "answer": target})
            .to_string()
    };
    let clean = load("t.jsonl", list(json!("B")), "").unwrap().remove(0);
    assert_eq!(clean.input[0].text, format!("Sky?\n\nA. red\nB. blue\nC. green\nD. pink{ASK}"));
    for (name, text, keys) in [
        ("t.jsonl", list(json!("(b)")), ""),
        ("t.jsonl", list(json!("blue")), ""),
        ("t.jsonl", list(json!(1)), "target_is: index-from-0"),
        ("t.jsonl", list(json!(2)), "target_is: index-from-1"),
        ("t.csv", "Sky?,red,blue,green,pink,B".into(), ""),
        ("t.csv", "Sky?,B,red,blue,green,pink".into(), "columns: [input, target, w, x, y, z], fields: {choices: [w, x, y, z]}"),
        ("t.csv", "Question,Option A,Option B,Option C,Option D,Option E,Answer\nSky?,red,blue,green,pink,,B".into(), ""),
        ("t.tsv", "input\toptions\ttarget\nSky?\t[\"red\", \"blue\", \"green\", \"pink\"]\tB".into(), ""),
        ("t.yaml", "- {input: 'Sky?', choices: {A: red, B: blue, C: green, D: pink}, target: B}".into(), ""),
    ] {
        let row = load(name, &text, keys).unwrap().remove(0);
        assert_eq!((&row.input, &row.task.choices), (&clean.input, &clean.task.choices), "{text}");
        assert_eq!(row.task.target, Some(json!("B")), "{text}");
    }
    let own = load("t.jsonl", list(json!("B")), "prompt: '{{ lettered_choices }} {{ question }}'")
        .unwrap();
    assert_eq!(own[0].input[0].text, "A. red\nB. blue\nC. green\nD. pink Sky?");
}

#[test]
fn the_whole_file_settles_where_indices_start() {
    let letters = |indices: [u8; 2]| {
        let rows =
            indices.map(|index| json!({"input": "q", "choices": ["x", "y", "z"], "target": index}));
        load("t.json", json!(rows).to_string(), "").map(|rows| targets(&rows))
    };
    assert_eq!(letters([1, 0]), Ok(json!(["B", "A"])));
    assert_eq!(letters([1, 3]), Ok(json!(["A", "C"])));
    assert!(letters([1, 2]).unwrap_err().contains("could mean"));
    assert!(letters([0, 3]).unwrap_err().contains("does not name"));
}

#[test]
fn options_in_the_input_are_choices_for_a_choice_grader() {
    let text = "Sky?\nOptions:\n(A) red\n(B) blue";
    let row = json!({"input": text, "target": "(B)"}).to_string();
    let choice = load("t.jsonl", &row, "graders: {type: choice}").unwrap().remove(0);
    assert_eq!(choice.task.choices, ["red", "blue"]);
    assert_eq!(choice.task.target, Some(json!("B")));
    assert_eq!(choice.input[0].text, format!("{text}{ASK}"));
    let exact = load("t.jsonl", &row, "").unwrap().remove(0);
    assert_eq!((&*exact.input[0].text, exact.task.target), (text, Some(json!("(B)"))));
    assert_eq!(exact.task.id, choice.task.id);
}

#[test]
fn only_images_in_the_folder_are_sent() {
    let images = |image: &str, keys: &str| {
        let folder = Folder::new()
            .with("set/pics/a.gif", "GIF89a")
            .with("set/notes.png", "private")
            .with("b.gif", "GIF89a");
        let folder =
            folder.with("set/t.jsonl", json!({"input": "What is it?", "image": image}).to_string());
        #[cfg(unix)]
        std::os::unix::fs::symlink("../b.gif", folder.0.path().join("set/link.gif")).unwrap();
        folder
            .tasks(&format!("{{file: set/t.jsonl, {keys}}}"))
            .map(|rows| rows[0].input[0].images.join(" "))
    };
    assert_eq!(images("pics/a.gif", "").unwrap(), GIF);
    assert_eq!(images("pics\\a.gif", "").unwrap(), GIF);
    assert_eq!(images(GIF, "").unwrap(), GIF);
    assert_eq!(images("https://example.com/a.png", "").unwrap(), "https://example.com/a.png");
    assert_eq!(images("../b.gif", "image_folder: .").unwrap(), GIF);
    assert!(images("../b.gif", "").unwrap_err().contains("outside the folder"));
    #[cfg(unix)]
    assert!(images("link.gif", "").unwrap_err().contains("outside the folder"));
    assert!(images("notes.png", "").unwrap_err().contains("not a PNG"));
    assert!(images("pics", "").unwrap_err().contains("not a PNG"));
}

#[test]
fn filters_compare_values_as_people_read_them() {
    let csv = "id,input,level,hard,topics\n1,a,1,TRUE,\"[\"\"x\"\"]\"\n2,b,2.0,TRUE,y\n3,c,3,FALSE,x\n4,,9,FALSE,";
    let ids = |keys| {
        load("t.csv", csv, keys).unwrap().into_iter().map(|row| row.task.id).collect::<String>()
    };
    assert_eq!(ids("filter: {level: [2, 3]}"), "23");
    assert_eq!(ids("filter: {hard: true, topics: x}"), "1");
    assert_eq!(ids("exclude: {id: 1, input: null}"), "23");
}

#[test]
fn pythons_nan_is_a_missing_value_but_only_outside_text() {
    let row = r#"{"input": "Is \"NaN\" NaN?", "target": 1, "human_minutes": NaN}"#;
    for (name, text) in [("t.jsonl", row.to_owned()), ("t.json", format!("[{row}]"))] {
        let rows = load(name, text, "").unwrap();
        assert_eq!(
            (&*rows[0].input[0].text, rows[0].task.human_minutes),
            ("Is \"NaN\" NaN?", None)
        );
    }
}
