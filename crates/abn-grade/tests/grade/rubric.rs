use super::*;

#[test]
fn numbers_are_compared_as_numbers() {
    let big = "123456789012345678901234567890123456789012";
    assert_verdicts(
        &of_type("numeric"),
        &[
            (json!(7), "17", false),
            (json!(-3), "3", false),
            (json!(1250), "$1,250.00", true),
            (json!(1250), "(1250)!", true),
            (json!("1,250"), "1250", true),
            (json!(96.124991), "96.12", false),
            (json!(9007199254740993u64), "9007199254740992", false),
            (json!(big), big, true),
            (json!(big), "123456789012345678901234567890123456789013", false),
            (json!(1.0 / 3.0), "1/3", true),
            (json!("1/3"), "0.333", false),
            (json!(25), "25%", true),
            (json!(0.25), "25%", true),
            (json!("25%"), "0.25", true),
            (json!("25%"), "0.25%", false),
            (json!([1, 2]), "2", true),
            (json!(0), "1e-999", false),
            (json!(5), "ANSWER: 5 or 7", false),
            (json!(5), r"\boxed{5/0}", false),
        ],
    );
    let within = rubric(json!({"type": "numeric", "tolerance": 0.01}));
    assert_verdicts(
        &within,
        &[(96.124991, "96.12", true), (96.124991, "96.1", false), (1.0, "1.01", true)],
    );
    let within = rubric(json!({"type": "numeric", "relative_tolerance": 0.05}));
    assert_verdicts(&within, &[(-200, "-210", true), (-200, "-211", false), (0, "0.001", false)]);
}

#[test]
fn text_graders() {
    assert_verdicts(
        &of_type("exact"),
        &[
            (json!("Paris"), "**Paris**.", true),
            (json!("Paris"), "paris", false),
            (json!("Paris"), "Not Paris", false),
            (json!(["a", "b"]), "b", true),
            (json!(true), "true", true),
            (json!(7), "17", false),
        ],
    );
    assert_verdicts(
        &of_type("contains"),
        &[
            ("Paris", "It is Paris!", true),
            ("7", "17", false),
            ("3", "-3", false),
            ("7", "7.5", false),
            ("7", "17 or 7.", true),
            ("7", "$7.00", true),
            ("250", "1,250", false),
            ("no", "I know", true),
        ],
    );
    let words = rubric(json!({"type": "contains", "whole_words": true, "ignore_case": true}));
    assert_verdicts(&words, &[("no", "I know", false), ("no", "No, sorry", true)]);
    let regex = rubric(json!({"type": "regex", "pattern": r"^a\n\d$"}));
    assert_verdicts(&regex, &[((), "a\r\n1\r\n", true), ((), "A\n1", false)]);
    assert_verdicts(
        &of_type("choice"),
        &[("(B)", "B", true), ("b", "(B)", true), ("B", "Answer: B or C", false)],
    );
}

#[test]
fn json_by_schema_and_by_value() {
    assert_verdicts(
        &of_type("json"),
        &[
            (json!([1, 2]), "[1, 2.0]", true),
            (json!([1, 2]), "1", false),
            (json!([1, 2]), "[2, 1]", false),
            (json!(r#"{"a": 1, "b": 2}"#), r#"{"b":2,"a":1}"#, true),
        ],
    );
    let schema = rubric(json!({"type": "json", "schema": {"type": "object", "required": ["a"]}}));
    assert_verdicts(
        &schema,
        &[
            (Value::Null, r#"{"a": 2}"#, true),
            (Value::Null, r#"{"b": 2}"#, false),
            (json!({"a": 1}), r#"{"a": 2}"#, false),
            (json!({"a": 1}), r#"{"a": 1}"#, true),
        ],
    );
    assert!(schema.check(&task(5)).unwrap_err().contains("does not fit"));
}

#[test]
fn tasks_that_cannot_be_graded_are_refused() {
    let rounded: Value = serde_json::from_str("123456789012345678901234567890").unwrap();
    for (kind, target, cause) in [
        ("exact", Value::Null, "no target"),
        ("math", Value::Null, "no target"),
        ("json", Value::Null, "no target"),
        ("contains", json!(" "), "blank"),
        ("exact", json!([]), "empty list"),
        ("exact", json!({}), "neither text"),
        ("numeric", json!("Paris"), "not a number"),
        ("numeric", json!("2024-01-05"), "not a number"),
        ("numeric", json!("2x"), "not a number"),
        ("numeric", json!("So 2 + 2\n#### 4"), "not a number"),
        ("numeric", rounded, "in quotes"),
        ("choice", json!(1), "not one of the choices"),
    ] {
        let task = task(target);
        let message = of_type(kind).check(&task).unwrap_err();
        assert!(message.contains(cause), "{message}");
        assert!(!rubric(json!({"type": kind, "not": true})).grade(&task, "ANSWER: 1").passed);
    }
}

#[test]
fn problems_name_their_key() {
    let exact = json!({"type": "exact"});
    for (answer, graders, path) in [
        (Value::Null, json!([{"type": "regex", "pattern": "("}]), "graders.0.pattern"),
        (Value::Null, json!([exact, {"type": "exact", "weight": -1}]), "graders.1.weight"),
        (Value::Null, json!([{"type": "numeric", "tolerance": -1}]), "graders.0.tolerance"),
        (Value::Null, json!([{"type": "contains", "value": ""}]), "graders.0.value"),
        (Value::Null, json!([{"type": "json", "schema": {"type": "strng"}}]), "graders.0.schema"),
        (
            Value::Null,
            json!([{"type": "json", "schema": {"$ref": "urn:example:other"}}]),
            "graders.0.schema",
        ),
        (Value::Null, json!([{"type": "exact", "weight": 0}]), "graders"),
        (Value::Null, json!([{"type": "numeric"}, {"type": "contains"}]), "graders"),
        (Value::Null, json!([]), "graders"),
        (json!({"regex": "no group"}), json!([exact]), "answer"),
    ] {
        assert_eq!(try_rubric(answer, graders).err().unwrap().path.join("."), path);
    }
}

#[test]
fn the_schema_and_the_parser_agree() {
    let schema = serde_json::to_value(schemars::schema_for!((Grader, Extraction))).unwrap();
    let schema = jsonschema::validator_for(&schema).unwrap();
    let exact = json!({"type": "exact"});
    for (written, valid) in [
        (
            json!([{"type": "numeric", "tolerance": 0.5, "weight": 2.0, "severity": "high"}, "last-line"]),
            true,
        ),
        (json!([{"type": "math", "not": true}, {"regex": "(.)"}]), true),
        (json!([{"type": "numeric", "wieght": 2}, "text"]), false),
        (json!([{"type": "choice", "tolerance": 2}, "text"]), false),
        (json!([{"type": "regex"}, "text"]), false),
        (json!([exact, "lastline"]), false),
        (json!([exact, {"regex": "(.)", "group": 1}]), false),
    ] {
        assert_eq!(schema.is_valid(&written), valid, "{written}");
        let parsed = serde_json::from_value::<(Grader, Extraction)>(written.clone());
        assert_eq!(parsed.ok().map(|it| json!(it)), valid.then_some(written));
    }
    let error =
        serde_json::from_value::<Grader>(json!({"type": "numeric", "wieght": 2})).unwrap_err();
    assert!(error.to_string().contains("`weight`"), "{error}");
}

#[test]
fn graders_combine() {
    let has = |value: &str, mut keys: Value| {
        keys["type"] = "contains".into();
        keys["value"] = value.into();
        keys
    };
    let result = |graders: &Value, reply| {
        let grade =
            try_rubric(Value::Null, graders.clone()).unwrap().grade(&Task::default(), reply);
        (grade.score, grade.passed)
    };
    let all = json!([has("a", json!({})), has("b", json!({})), has("c", json!({"weight": 0}))]);
    assert_eq!(result(&all, "a b"), (1.0, true));
    assert_eq!(result(&all, "a c"), (0.0, false));
    let weighted = json!([
        has("a", json!({"weight": 3, "dimension": "correct", "category": "wrong"})),
        has("b", json!({"dimension": "complete"})),
        has(
            "z",
            json!({"not": true, "must_pass": true, "category": "leak", "severity": "critical"})
        ),
    ]);
    assert_eq!(result(&weighted, "a b"), (1.0, true));
    assert_eq!(result(&weighted, "a"), (0.75, false));
    assert_eq!(result(&weighted, "a b z"), (0.0, false));
    assert_eq!(result(&json!([has("z", json!({"not": true}))]), " "), (0.0, false));

    let rubric = try_rubric(Value::Null, weighted).unwrap();
    let grade = rubric.grade(&Task::default(), "b z");
    assert_eq!(
        (json!(grade.category), json!(grade.severity), json!(grade.dimensions)),
        (json!("leak"), json!("critical"), json!([["complete", 1.0], ["correct", 0.0]]))
    );
    assert_eq!(json!(grade.other_failures), json!([{"category": "wrong", "severity": null}]));
    let passed: Vec<_> = grade.findings.iter().map(|finding| finding.passed).collect();
    assert_eq!(passed, [false, true, false]);
    let silent = rubric.grade(&Task::default(), "");
    assert_eq!((silent.category.as_deref(), silent.severity), (Some("wrong"), None));
}

#[test]
fn unlike_graders_can_each_search_the_whole_text() {
    let graders = json!([{"type": "numeric"}, {"type": "contains", "value": "eggs"}]);
    let rubric = try_rubric(json!("text"), graders).unwrap();
    assert_verdicts(&rubric, &[(9, "9 eggs", true), (9, "9 hens", false), (9, "8 eggs", false)]);
}

#[test]
fn the_key_follows_what_shapes_a_grade() {
    let key = of_type("numeric").key(&task(1));
    assert_eq!(key, of_type("numeric").key(&Task { id: "other".into(), ..task(1) }));
    for other in [
        of_type("numeric").key(&task(2)),
        of_type("numeric").key(&Task { choices: vec!["x".into()], ..task(1) }),
        rubric(json!({"type": "numeric", "tolerance": 1})).key(&task(1)),
        try_rubric(json!("boxed"), json!([{"type": "numeric"}])).unwrap().key(&task(1)),
    ] {
        assert_ne!(key, other);
    }
}
