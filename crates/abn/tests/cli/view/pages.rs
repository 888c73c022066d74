//! The front end, in a real browser.

use serde_json::json;

use super::chromium::Chromium;
use super::{Viewer, rivals};

/// As the page shows it.
const HOSTILE: &str = "<img src=x onerror=alert(1)></script><b>\\u{1b}[2J\\u{202e}";

/// Goes from a point of the frontier to a failure of its cell.
fn open_a_failure(page: &mut Chromium) {
    page.click("svg[aria-label='Quality against cost'] [data-cell='1']");
    page.sees(".foot", "9 of 9 trials");
    page.sees(".trial h2", "t0");
    page.press("j");
    page.sees(".step.reply", &format!("{HOSTILE} It is 999"));
    page.sees(".trial .about", "z<img src=x>");
    page.sees(".item .said", HOSTILE);
}

fn look_at_the_other_pages(page: &mut Chromium) {
    page.press("3");
    page.sees(".sheet td", HOSTILE);
    page.sees(".choice", "cells differ4");
    assert_eq!(page.evaluate("document.images.length"), 0);
    page.press("4");
    page.sees(".choice", "B gained3");
    page.sees(".both .trial:first-child .badge", "passed");
    page.sees(".both .trial:last-child mark", "999");
    page.press("1");
    page.click("tr[data-cell='0'] [data-column='Failed']");
    page.sees(".foot", "3 of 3 trials");
    page.press("/t6");
    page.sees(".foot", "1 of 1 trial");
    page.evaluate("document.activeElement.blur()");
}

#[track_caller]
fn is_clean(page: &mut Chromium, own: &str) {
    assert_eq!(page.evaluate("document.images.length"), 0);
    assert_eq!(json!(page.complaints), json!([]));
    assert!(page.requests.iter().any(|url| url.starts_with(own)));
    let is_own = |url: &String| url.starts_with(own) || url.starts_with("data:");
    assert!(page.requests.iter().all(is_own), "{:?}", page.requests);
}

#[test]
#[ignore = "needs chromium on PATH"]
fn the_frontier_leads_to_a_transcript_whose_label_reaches_calibration() {
    let (_server, project) = rivals(9);
    let viewer = Viewer::start(&project, "");
    let url = format!("http://{}/", viewer.host);
    let mut page = Chromium::open(&url);
    open_a_failure(&mut page);
    page.click("input[aria-label='Note']");
    page.press("close enough");
    page.click("button[data-key='p']");
    page.sees(".given", "pass: close enough");
    let labels = project.abn("calibrate test --json").json(0)["labels"].take();
    assert_eq!(labels[0]["task"], "t1", "{labels}");
    assert_eq!(
        labels[0]["people"],
        json!([{"by": "reader", "score": 1.0, "note": "close enough"}])
    );

    // Its address alone leads back to it.
    page.evaluate("document.querySelector('.given').remove()");
    page.call("Page.reload", json!({}));
    page.sees(".given", "pass: close enough");
    look_at_the_other_pages(&mut page);

    project.abn("calibrate test --draw sheet.csv --size 8").says(0, &[]);
    page.sees(".tabs b", "");
    let left: u64 =
        page.evaluate("Number(document.querySelector('.tabs b').textContent)").as_u64().unwrap();
    page.press("5");
    page.sees(".queue", &format!("{left} attempts to label"));
    page.sees(".queue .step.user", HOSTILE);
    let blind = viewer.ask("blind", json!({"skip": 0})).to_string();
    assert!(
        !["base", "z<img", "passed", "failed", "usd"].iter().any(|it| blind.contains(it)),
        "{blind}"
    );
    page.press("f");
    page.sees(".queue", &format!("{} attempts to label", left - 1));
    let labels = project.abn("calibrate test --json").json(0)["labels"].take();
    assert_eq!(labels.as_array().unwrap().len(), 2);
    is_clean(&mut page, &url);

    // The checks can fail.
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<img src=x>')");
    page.sees("img", "");
    assert!((0..10_000).any(|_| page.evaluate("1") == 1 && !page.complaints.is_empty()));
}

#[test]
#[ignore = "needs chromium on PATH"]
fn the_report_alone_leads_to_the_same_pages() {
    let (_server, project) = rivals(9);
    project.abn("report test --html page.html").says(0, &[]);
    let url = format!("file://{}", project.path("page.html").display());
    let mut page = Chromium::open(&url);
    page.sees(".opening", "This file lists all 18 trials, with their transcripts.");
    open_a_failure(&mut page);
    look_at_the_other_pages(&mut page);

    project.abn("report test --html page.html --no-transcripts").says(0, &[]);
    page.call("Page.reload", json!({}));
    page.sees("aside", "leaves out every transcript");
    page.sees(".trial", "This transcript was left out");
    is_clean(&mut page, &url);
}
