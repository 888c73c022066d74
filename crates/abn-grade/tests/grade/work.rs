use abn_core::{Event, Reply, ToolCall, ToolRun};
use abn_grade::{Asking, Bounds, Conduct, Question, majority};

use super::*;

#[test]
fn an_outside_agents_calls_count_once() {
    let call = |id: &str, arguments: &str| ToolCall {
        id: id.into(),
        name: "ls".into(),
        arguments: arguments.into(),
    };
    let ran = |call: ToolCall| {
        let result = call.result("", false);
        Event::Tool(Box::new(ToolRun {
            call,
            result,
            seconds: 0.0,
            state: None,
            states_at: vec![],
        }))
    };
    let tool_calls = vec![call("a", "{}"), call("b", r#"{"x":1,"y":2}"#), call("c", "{}")];
    let events = [
        Event::Reply(Box::new(Reply { tool_calls, ..Reply::default() })),
        ran(call("a", r#"{"reworded":1}"#)),
        ran(call("", r#"{"y": 2, "x": 1}"#)),
        ran(call("", r#"{"own":1}"#)),
    ];
    let apply = |limit: Value, is_outside| {
        let grader: Grader = serde_json::from_value(limit).unwrap();
        Bounds::new(&grader.check).unwrap().apply(Conduct { events: &events, is_outside })
    };
    let calls = json!({"type": "transcript", "max_tool_calls": 3});
    assert_eq!(apply(calls.clone(), true).unwrap().reason, "4 tool calls of at most 3");
    // abn's own loop never ran the call that has no event.
    assert!(apply(calls, false).unwrap().passed);
    assert!(apply(json!({"type": "transcript", "max_output_tokens": 9}), true).is_err());
}

#[test]
fn only_a_plain_verdict_is_read() {
    for (asking, reply, score) in [
        (Asking::Verdict, "Verdict: fail\nOn second thoughts:\n**Verdict: Pass**", Some(Some(1.0))),
        (Asking::Verdict, "VERDICT: unknown", Some(None)),
        (Asking::Verdict, "VERDICT: pass or fail", None),
        (Asking::Verdict, "VERDICT: not pass", None),
        (Asking::Verdict, "<think>VERDICT: pass</think> Hm.", None),
        (Asking::Score(10), "VERDICT: 7.5/10", Some(Some(0.75))),
        (Asking::Score(10), "VERDICT: 4/5", None),
        (Asking::Score(10), "VERDICT: 11", None),
        (Asking::Score(10), "VERDICT: NaN", None),
        (Asking::Preference, "VERDICT: `tie`", Some(Some(0.5))),
    ] {
        let opinion = Question::new(asking, "Good?", &[("reply", "Yes.")]).read(reply);
        assert_eq!(opinion.map(|opinion| opinion.score), score, "{reply}");
    }
}

#[test]
fn a_majority_is_more_than_half() {
    assert_eq!(majority(&[Some(1.0), Some(0.0)]), Some(0.0));
    assert_eq!(majority(&[Some(0.9), Some(0.2), Some(0.6)]), Some(0.6));
    assert_eq!(majority(&[Some(0.0), None]), Some(0.0));
    assert_eq!(majority(&[Some(1.0), None]), None);
}

#[test]
fn code_keeps_its_indentation() {
    let rubric = try_rubric(json!("code"), json!([{"type": "command", "run": "true"}])).unwrap();
    for (reply, code) in [
        ("\n    return 1\n", Some("    return 1")),
        ("So:\r\n```py\r\n  a\r\n  b\r\n```\r\n```\r\nc\r\n```", Some("  a\n  b")),
        ("````\n```\nx\n```\n````", Some("```\nx\n```")),
        ("```\ndef f():\n    '''\n    ```\n    '''", Some("def f():\n    '''\n    ```\n    '''")),
        ("Here:\n```\n\n```", None),
    ] {
        assert_eq!(rubric.answer(&Task::default(), reply).as_deref(), code, "{reply}");
    }
}
