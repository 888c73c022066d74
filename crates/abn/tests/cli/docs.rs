//! The manual's commands are run, its experiments load, and its links lead somewhere.

mod follow;
mod guides;
mod page;

use std::fs;

use abn_formats::ExperimentFile;
use abn_mock::{Act, Asked, Scripted};

use self::follow::{Preparations, follow};
use self::page::Page;
use crate::logs::eval;
use crate::project::Project;
use crate::shell::{Shell, repository};

/// Says the first number that it was given. A model called `weak` is wrong if that is odd, and
/// one called `reader` is a judge.
fn sayer(asked: &Asked) -> Act {
    if asked.body["model"] == "reader" {
        return Act::say("VERDICT: pass");
    }
    let question = asked.messages().iter().find(|message| message["role"] == "user");
    let text = question.and_then(|message| message["content"].as_str()).unwrap_or_default();
    let number = text.split(|c: char| !c.is_ascii_digit()).find_map(|word| word.parse().ok());
    let number: u64 = number.unwrap_or_default();
    Act::say(if asked.body["model"] == "weak" { number - number % 2 } else { number })
}

#[track_caller]
fn expect_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n\n"));
}

/// Each page starts from its own copy of the common fixtures.
fn follow_reference_pages(with_components: bool) {
    let (model, preparations) = (Scripted::start(sayer), Preparations::read());
    let mut common = Shell::open(&model);
    fs::write(common.path("old.eval"), eval("openai/gpt-4o", 2)).unwrap();
    fs::write(common.path("new.eval"), eval("openai/gpt-5", 1)).unwrap();
    common.run("common").says(0, &[]);
    let mut faults = Vec::new();
    for page in Page::all().iter().filter(|page| !page.is_guide() && !page.steps().is_empty()) {
        if preparations.need_components(page) == with_components {
            let mut shell = Shell::open(&model);
            shell.run(&format!("cp -R '{}' .", common.path(".").display())).says(0, &[]);
            faults.extend(follow(page, &preparations, &mut shell, &model));
        }
    }
    expect_none(faults);
}

#[test]
fn every_command_runs() {
    follow_reference_pages(false);
}

#[test]
#[ignore = "needs bubblewrap, python3 and Temporal"]
fn every_command_that_needs_a_component_runs() {
    follow_reference_pages(true);
}

#[test]
fn a_wrong_page_is_caught() {
    let model = Scripted::start(sayer);
    let faults = |text: &str| {
        let page = Page::parse("docs/guides/wrong.md", text);
        let followed = follow(&page, &Preparations::read(), &mut Shell::open(&model), &model);
        [followed, page.broken_links()].concat().concat()
    };
    let schema = "```sh\nabn schema\n```\n";
    assert_eq!(
        faults(&format!("{schema}```text\n\"title\": ... Experiment\n```\n[a](../gates.md#in-ci)")),
        ""
    );
    for (text, fault) in [
        ("```sh\nabn report absent.csv\n```", "pages.yaml"),
        ("```sh\nabn schema --shiny\n```", "wrong.md:2: `abn schema --shiny` exited with 2"),
        ("```sh\nabn schema  # exits with 1\n```", "exited with 0, and not 1"),
        ("```sh\nabn proxy --upstream nowhere &\n```", "exited with 2"),
        (&format!("{schema}```text\nAll is well\n```"), "did not print `All is well`"),
        ("[a](../absent.md)", "absent.md"),
        ("[a](../gates.md#absent)", "gates.md#absent"),
    ] {
        assert!(faults(text).contains(fault), "{text}: {}", faults(text));
    }
}

#[test]
fn whole_experiments_load() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut loaded) = (folder.path().join("abn.yaml"), 0);
    for page in Page::all() {
        for block in page.experiments() {
            fs::write(&file, &block.text).unwrap();
            if let Err(error) = ExperimentFile::read(&file) {
                panic!("{}:{}: {error}", page.path, block.line);
            }
            loaded += 1;
        }
    }
    assert!(loaded >= 4, "only {loaded} experiments were found");
}

#[test]
fn links_resolve() {
    expect_none(Page::all().iter().flat_map(Page::broken_links).collect());
}

#[test]
fn every_page_and_command_is_indexed() {
    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let (readme, commands) = (read("README.md"), read("docs/commands.md"));
    for page in Page::all().iter().filter(|page| page.path.starts_with("docs/")) {
        assert!(readme.contains(&format!("]({})", page.path)), "the README lacks {}", page.path);
    }
    let help = Project::new("http://127.0.0.1:1/v1", 0).abn("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help"));
    assert!(names.contains(&"run"), "{help}");
    for name in names {
        assert!(commands.contains(&format!("| `{name}` |")), "docs/commands.md lacks {name}");
    }
}

#[test]
fn every_guide_has_a_test() {
    let tests =
        fs::read_to_string(repository().join("crates/abn/tests/cli/docs/guides.rs")).unwrap();
    for page in Page::all().iter().filter(|page| page.is_guide()) {
        assert!(tests.contains(&format!("\"{}\"", page.path)), "{} has no test", page.path);
    }
}
