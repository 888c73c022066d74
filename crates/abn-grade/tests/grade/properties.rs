use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PIECES: &str = "1|2|0|000|.|,|-|−|/|%|e|$| |\n|A|b|B|I|x|é|½|²|(|)|[|]|{|}|\"|:|**|=|^|_|!|\\|<|or |ANSWER: \
    |the answer is |#### |\\boxed{|\\frac|\\sqrt|\\text{|\\pm|\\sin|<think>|</think>|```|Paris|\"answer\":";

fn reply() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(PIECES.split('|').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..9).prop_map(|pieces| pieces.concat())
}

fn rubrics() -> Vec<(Rubric, Task)> {
    let choice = Task { choices: vec!["é".into(), "Paris".into()], ..task("B") };
    let mixed = json!([{"type": "numeric", "weight": 2}, {"type": "contains", "value": "b", "ignore_case": true}, {"type": "math"}]);
    let cases = json!([{"type": "exact", "ignore_case": true, "weight": 1}, {"type": "exact"}]);
    vec![
        (rubric(json!({"type": "numeric", "tolerance": 0.5})), task(1)),
        (rubric(json!({"type": "regex", "pattern": "b", "ignore_case": true})), task(())),
        (of_type("choice"), choice),
        (of_type("json"), task(1)),
        (of_type("math"), task("2")),
        (try_rubric(Value::Null, cases).unwrap(), task("B")),
        (try_rubric(json!("last-line"), mixed).unwrap(), task(1)),
        (try_rubric(json!({"regex": ":(.*)"}), json!([{"type": "math"}])).unwrap(), task("x=1")),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn equal_ballots_have_equal_grades(replies in prop::collection::vec(reply(), 400)) {
        for (rubric, task) in rubrics() {
            let mut seen = HashMap::new();
            for reply in &replies {
                let grade = rubric.grade(&task, reply);
                if let Some(answer) = &grade.answer {
                    prop_assert!(reply.get(answer.span.clone()).is_some_and(|part| !part.is_empty()));
                }
                let worth = (grade.score, grade.passed);
                let ballot = grade.answer.map(|answer| answer.ballot);
                prop_assert_eq!(*seen.entry(ballot).or_insert(worth), worth, "{:?}", reply);
            }
        }
    }

    #[test]
    fn a_number_equals_itself_and_not_its_neighbour(n in any::<i128>(), before in reply()) {
        for rubric in [of_type("numeric"), of_type("math")] {
            let reply = format!("<think>{before}</think>ANSWER: {n}.0");
            prop_assert!(rubric.grade(&task(n.to_string()), &reply).passed);
            prop_assert!(!rubric.grade(&task((n ^ 1).to_string()), &reply).passed);
        }
    }
}

#[test]
fn answers_that_differ_only_in_form_share_a_ballot() {
    for (grader, same, other) in [
        (json!({"type": "numeric"}), ["$1,250.00", "ANSWER: 1250", "1.25e3"], "1251"),
        (
            json!({"type": "exact", "ignore_case": true}),
            ["Paris", "PARIS.", "Answer: paris"],
            "Rome",
        ),
        (json!({"type": "choice"}), ["(b)", "B.", "The answer is B"], "C"),
        (
            json!({"type": "json"}),
            [r#"{"a":1,"b":2}"#, r#"{"b": 2.0, "a": 1}"#, r#"So {"a":1, "b":2}"#],
            "{}",
        ),
        (json!({"type": "math"}), [r"\boxed{\dfrac12}", "x = 0.5", r"\sqrt{1/4}"], "1/3"),
        (json!({"type": "math"}), [r"\sqrt8, x+1", r"1+x, 2\sqrt2", r"\{4/\sqrt2, 1+x\}"], "x+1"),
    ] {
        let rubric = rubric(grader);
        let ballot = |reply| rubric.grade(&task("1"), reply).answer.unwrap().ballot;
        assert_eq!(same.map(ballot), [ballot(same[0]); 3], "{same:?}");
        assert_ne!(ballot(same[0]), ballot(other));
    }
}

/// At this size a deep recursion would overflow the stack.
#[test]
fn a_model_stuck_in_a_loop_is_graded() {
    for (rubric, task) in rubrics() {
        for piece in ["(", "[", "\\boxed{", "\\sqrt", "2^", "\\sin ", "Answer: ", "9", "**"] {
            for count in [300, 3000] {
                let grade = rubric.grade(&task, &format!("ANSWER: {}7", piece.repeat(count)));
                assert!(answer(&grade).is_none_or(|text| text.len() < 210));
            }
        }
    }
}
