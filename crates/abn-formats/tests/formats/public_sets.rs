use std::path::Path;

use abn_core::TaskRow;
use serde_json::json;

use crate::Folder;

fn load(name: &str, keys: &str) -> Vec<TaskRow> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/tasks").join(name);
    Folder::new().tasks(&format!("{{file: {}, {keys}}}", json!(path))).unwrap()
}

#[test]
#[ignore = "needs ../shared/data"]
fn public_sets_load_as_they_are() {
    for (name, count, first_target) in [
        ("gsm8k/test.jsonl", 1319, "18"),
        ("math500/test.jsonl", 500, r"\left( 3, \frac{\pi}{2} \right)"),
        ("bbh/boolean_expressions.json", 250, "False"),
        ("bbh/date_understanding.json", 250, "(B)"),
        ("bbh/multistep_arithmetic_two.json", 250, "24"),
        ("bbh/sports_understanding.json", 250, "no"),
        ("bbh/word_sorting.json", 250, "syndrome therefrom"),
        ("mmlu/college_mathematics_test.csv", 100, "A"),
        ("mmlu/virology_test.csv", 100, "D"),
    ] {
        let rows = load(name, "");
        assert_eq!(
            (rows.len(), &rows[0].task.target),
            (count, &Some(json!(first_target))),
            "{name}"
        );
        assert!(rows.iter().all(|row| row.task.target.is_some()), "{name}");
    }
    assert_eq!(load("math500/test.jsonl", "")[0].task.id, "test/precalculus/807.json");
    assert_eq!(load("humaneval/HumanEval.jsonl.gz", "").len(), 164);
    assert_eq!(load("mbpp/mbpp.jsonl", "fields: {input: text}").len(), 974);
    assert_eq!(
        load(
            "cruxeval/cruxeval.jsonl",
            "prompt: '{{ code }} f({{ input }})', fields: {target: output}"
        )
        .len(),
        800
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_public_target_has_the_form_that_its_grader_needs() {
    let target = |row: &TaskRow| row.task.target.as_ref().unwrap().as_str().unwrap().to_owned();
    assert!(load("gsm8k/test.jsonl", "").iter().all(|row| target(row).parse::<i64>().is_ok()));
    for name in [
        "bbh/date_understanding.json",
        "mmlu/college_mathematics_test.csv",
        "mmlu/virology_test.csv",
    ] {
        for row in load(name, "graders: {type: choice}") {
            assert!(row.task.choices.len() >= 4 && target(&row).len() == 1, "{row:?}");
        }
    }
}
