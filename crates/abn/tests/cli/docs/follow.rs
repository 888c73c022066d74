//! Types a page's commands into a shell, changing only where models and servers are.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use abn_core::Model;
use abn_mock::Scripted;
use serde::Deserialize;
use serde_json::json;

use super::page::{Page, Step, without_comment};
use crate::project::model;
use crate::shell::{Shell, repository};

const PAGES: &str = "crates/abn/tests/cli/docs/pages.yaml";
const SERVERS: [&str; 3] = ["abn proxy ", "abn view ", "abn worker "];

/// What pages take for granted. The file explains its keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preparations {
    addresses: BTreeMap<String, String>,
    everywhere: Vec<Special>,
    pages: BTreeMap<String, Preparation>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Preparation {
    needs: Option<String>,
    before: String,
    commands: Vec<Special>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Special {
    with: String,
    before: String,
    after: String,
    status: i32,
    says: Option<String>,
}

impl Preparations {
    pub fn read() -> Self {
        serde_saphyr::from_str(&fs::read_to_string(repository().join(PAGES)).unwrap()).unwrap()
    }

    pub fn need_components(&self, page: &Page) -> bool {
        self.pages.get(&page.path).is_some_and(|it| it.needs.is_some())
    }

    /// A server is left running once it is ready.
    fn as_typed(&self, command: &str) -> String {
        let plain = format!("{} ", without_comment(command).trim_start_matches("exec "));
        let typed = match SERVERS.iter().any(|server| plain.starts_with(server)) {
            true => format!("start {}", plain.trim_end_matches([' ', '&'])),
            false => command.to_owned(),
        };
        self.addresses.iter().fold(typed, |typed, (real, ours)| typed.replace(real, ours))
    }
}

/// What went otherwise than the page says.
pub fn follow(page: &Page, all: &Preparations, shell: &mut Shell, mock: &Scripted) -> Vec<String> {
    let (nothing, ordinary) = (Preparation::default(), Special::default());
    let preparation = all.pages.get(&page.path).unwrap_or(&nothing);
    if let Some(block) = page.experiments().next() {
        fs::write(shell.path("../page.yaml"), &block.text).unwrap();
    }
    let (mut faults, mut printed) = (Vec::new(), String::new());
    faults.extend(prepare(shell, &preparation.before).map(|it| format!("{}: {it}", page.path)));
    for (line, step) in page.steps() {
        let mut fault = |cause: String| faults.push(format!("{}:{line}: {cause}", page.path));
        match step {
            Step::Write { name, text } => fs::write(shell.path(&name), text).unwrap(),
            Step::Clear => printed.clear(),
            Step::Expect(phrase) if holds(&printed, &phrase) => {}
            Step::Expect(phrase) => fault(format!("the commands did not print `{phrase}`")),
            Step::Run(command) => {
                let whole = format!("{}$", without_comment(&command));
                let mut specials = preparation.commands.iter().chain(&all.everywhere);
                let special = specials.find(|it| whole.contains(&it.with)).unwrap_or(&ordinary);
                let stated = command.split_once("# exits with ").map(|(_, rest)| &rest[..1]);
                let status = stated.map_or(special.status, |digit| digit.parse().unwrap());

                prepare(shell, &special.before).into_iter().for_each(&mut fault);
                serve_models(&shell.path("."), mock);
                let ran = shell.run(&all.as_typed(&command));
                let output = ran.stderr + &ran.stdout;
                println!("{}:{line}: $ {command}\n{output}", page.path);
                if ran.status != status {
                    fault(format!(
                        "`{command}` exited with {}, and not {status}\n{}\n\
                         help: correct the page, or give the command its files or status in {PAGES}",
                        ran.status,
                        Vec::from_iter(output.lines().take(12)).join("\n"),
                    ));
                } else if let Some(phrase) = special.says.as_ref().filter(|it| !holds(&output, it))
                {
                    fault(format!("`{command}` did not print `{phrase}`\n{output}"));
                }
                printed += &output;
                prepare(shell, &special.after).into_iter().for_each(&mut fault);
            }
        }
    }
    faults
}

fn prepare(shell: &mut Shell, script: &str) -> Option<String> {
    let ran = (!script.is_empty()).then(|| shell.run(script))?;
    (ran.status != 0).then(|| format!("`{script}` in {PAGES} failed\n{}", ran.stderr))
}

/// However the lines were wrapped, with anything in place of `...`.
fn holds(output: &str, phrase: &str) -> bool {
    let flat = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let output = flat(output);
    let rest =
        phrase.split("...").try_fold(&*output, |rest, part| Some(rest.split_once(&flat(part))?.1));
    rest.is_some()
}

/// Moves the vendors' models in all YAML files to the mock, with their names and list prices.
fn serve_models(folder: &Path, mock: &Scripted) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            serve_models(&path, mock);
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().map(|line| served(line, mock).unwrap_or(line.into()) + "\n");
            fs::write(path, lines.collect::<String>()).unwrap();
        }
    }
}

fn served(line: &str, mock: &Scripted) -> Option<String> {
    let (start, rest) = without_comment(line).split_once("model: ")?;
    let anchor = rest.split_inclusive(' ').next().filter(|it| it.starts_with('&')).unwrap_or("");
    let rest = &rest[anchor.len()..];
    let written = if start.ends_with('{') { rest.split([',', '}']).next()? } else { rest };
    let hosted: Model = serde_saphyr::from_str(written).ok()?;
    if hosted.base_url.is_some() {
        return None;
    }
    let mut ours = model(&mock.base_url);
    ours["name"] = json!(hosted.name);
    ours["price"] = json!(abn_models::prices::lookup(&hosted, "2027-01-01".parse().unwrap()));
    Some(format!("{start}model: {anchor}{ours}{}", &rest[written.len()..]))
}
