//! What the page of a report shows without being asked.

use abn_mock::{Act, Scripted};
use serde_json::{Value, json};

use super::chromium::Chromium;
use super::{Viewer, embedded};
use crate::project::{Project, model, right, wanted};

/// `base` always fails every third task, which is in the tier `hard`. `new` fails none.
fn generations() -> (Scripted, Project) {
    let server = Scripted::start(|asked| {
        match asked.body["model"] != "new" && wanted(asked).is_multiple_of(3) {
            true => Act::say(999),
            false => right(asked),
        }
    });
    let mut project = Project::new(&server.base_url, 0);
    project.tasks((0..30).map(|n| {
        let tier = if n % 3 == 0 { "hard" } else { "hardly" };
        json!({"id": format!("t{n}"), "input": format!("Say {n}."), "target": n, "tier": tier})
    }));
    let mut new = model(&server.base_url);
    new["name"] = json!("new");
    project.experiment["systems"]["base"]["released"] = json!("2025-01-01");
    project.experiment["systems"]["new"] = json!({"model": new, "released": "2026-01-01"});
    project.experiment["grid"]["agents"] = json!([1, 3]);
    project.run(0);
    (server, project)
}

fn titles(view: &Value) -> Value {
    view["chapters"].as_array().unwrap().iter().map(|it| it["title"].clone()).collect()
}

fn check(project: &Project) {
    let cells = "--baseline new,agents=1 --candidate base,agents=1";
    project.abn(&format!("race abn.yaml {cells} --fresh")).says(0, &["Worse"]);
    project.abn(&format!("gate test {cells} --margin 0.01 --html gate.html")).says(1, &["Fail"]);
    project.abn("audit abn.yaml --html audit.html").says(0, &[]);
}

#[test]
fn a_page_gathers_the_last_gate_race_and_audit_and_says_when_they_are_old() {
    let (_server, project) = generations();
    let (_, view) = embedded(&project, "");
    assert_eq!(titles(&view), json!(["Chronology"]));
    assert!(view["hints"].to_string().contains("abn audit"));
    assert_eq!(view["notices"], json!([]));
    assert_eq!(view["slices"][0]["label"], "hard");
    assert_eq!(view["charts"][0]["panels"][1]["up"]["title"], "pass^k: all pass");
    let paid = view["accounts"].as_array().unwrap().iter().map(|it| it["usd"].as_f64().unwrap());
    assert!((paid.sum::<f64>() - view["spent"]["usd"].as_f64().unwrap()).abs() < 1e-9);
    // The terminal still shows only what was asked for.
    assert!(!project.abn("report test --html page.html").stdout.contains("pass@k"));

    check(&project);
    let (_, view) = embedded(&project, "");
    assert_eq!(titles(&view), json!(["Gate", "Race", "Audit", "Chronology"]));
    assert!(view["chapters"][0]["headline"].as_str().unwrap().starts_with("Fail"));
    assert_eq!(view["chapters"][0]["caveats"], json!([]));
    assert_eq!(Viewer::start(&project, "").study()["report"]["chapters"], view["chapters"]);

    project.run(0);
    let (_, view) = embedded(&project, "--no-transcripts");
    assert_eq!(titles(&view), json!(["Gate", "Race", "Chronology"]));
    assert!(view["chapters"][0]["caveats"].to_string().contains("has been run since"));
}

#[test]
#[ignore = "needs chromium on PATH"]
fn every_kind_of_point_leads_to_its_trials_and_the_controls_act_together() {
    let (_server, project) = generations();
    check(&project);
    let viewer = Viewer::start(&project, "");
    let cell = viewer.study()["columns"][0]["key"].take();
    let link = json!({"cell": cell, "task": "t0", "number": 0});
    let subject = viewer.ask("trial", json!({"link": link}))["notes"]["subject"].take();
    let says = json!({"type": "category", "category": "slip<img src=x>"});
    viewer.ask("label", json!({"link": link, "agent": 0, "subject": subject, "says": says}));
    embedded(&project, "");
    let file = |name: &str| format!("file://{}", project.path(name).display());

    let mut page = Chromium::open("about:blank");
    for url in [file("page.html"), format!("http://{}/", viewer.host)] {
        page.call("Page.navigate", json!({"url": url}));
        for (mark, listed) in [
            // The other tier's name starts with this one's.
            ("svg [data-tag='hard'][data-cell='0']", "30 of 30 trials"),
            ("tr[data-tag='hardly'][data-cell='1']", "20 of 20 trials"),
            ("tr[data-category^='slip']", "1 of 1 trial"),
            ("svg[aria-label='One of k, or all of k'] [data-cell='2']", "50 of 90 trials"),
            ("svg[aria-label='The cheapest way to a quality'] [data-cell='2']", "50 of 90 trials"),
            (
                "svg[aria-label='The frontier of each generation'] [data-cell='2']",
                "50 of 90 trials",
            ),
        ] {
            page.click(mark);
            page.sees(".foot", listed);
            page.press("1");
        }
        let set = |label: &str, value: &str| {
            format!(
                "{{ const it = document.querySelector(`[aria-label='{label}']`); it.value = '{value}'; it.dispatchEvent(new Event('input')) }}"
            )
        };
        page.sees("svg", "not reached: at best 0.667");
        page.evaluate(&set("Quality to reach", "0.5"));
        page.sees("svg", "scores 0.667");
        page.evaluate(&set("Unit of cost", "output tokens"));
        for text in
            ["Least output tokens a task", "or more, in output tokens", "Tasks for 1k output"]
        {
            page.sees("svg", text);
        }
        page.sees("svg", "verdict at");
    }

    // Every chart can be saved, as a document of its own.
    let saved = "{ const saved = []; HTMLAnchorElement.prototype.click = function () { saved.push(this.href) };
        for (const it of document.querySelectorAll('.card header button')) it.click();
        const parse = (href) => new DOMParser().parseFromString(decodeURIComponent(href.split(',')[1]), 'image/svg+xml');
        [saved.filter((it) => parse(it).querySelector('svg text')).length, document.querySelectorAll('svg').length] }";
    let saved = page.evaluate(saved);
    assert!(saved[0] == saved[1] && saved[0].as_u64() > Some(10), "{saved}");
    for (name, headline) in [("gate.html", "Fail: "), ("audit.html", "The audit of")] {
        page.call("Page.navigate", json!({"url": file(name)}));
        page.sees("h1", headline);
    }
    assert_eq!(json!(page.complaints), json!([]));
}
