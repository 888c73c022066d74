//! A Markdown page, as its blocks of code, commands and links.

use std::fs;
use std::path::Path;

use crate::shell::repository;

pub struct Page {
    /// From the repository's root.
    pub path: String,
    blocks: Vec<Block>,
    prose: Vec<(usize, String)>,
}

pub struct Block {
    /// The number of its first line.
    pub line: usize,
    language: String,
    pub text: String,
}

pub enum Step {
    /// A guide's block that starts with `# NAME.yaml`.
    Write {
        name: String,
        text: String,
    },
    Run(String),
    /// A line of a guide's `text` block, which the shell block before it must have printed.
    Expect(String),
    /// A guide's shell block begins.
    Clear,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let mut paths = vec!["README.md".to_owned()];
        let mut folders = vec!["docs".to_owned(), "examples".to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in repository().join(&folder).read_dir().unwrap().map(Result::unwrap) {
                let path = format!("{folder}/{}", entry.file_name().display());
                if path.ends_with(".md") {
                    paths.push(path);
                } else if entry.path().is_dir() && !path.contains("/.") {
                    folders.push(path);
                }
            }
        }
        paths.sort();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn read(path: &str) -> Self {
        Self::parse(path, &fs::read_to_string(repository().join(path)).unwrap())
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let mut page = Self { path: path.into(), blocks: Vec::new(), prose: Vec::new() };
        let mut lines = (1..).zip(text.lines());
        while let Some((number, line)) = lines.next() {
            let Some((indent, language)) = line.split_once("```") else {
                page.prose.push((number, line.into()));
                continue;
            };
            let inside = lines.by_ref().take_while(|(_, line)| line.trim() != "```");
            let text =
                inside.map(|(_, line)| line.strip_prefix(indent).unwrap_or(line).to_owned() + "\n");
            page.blocks.push(Block {
                line: number + 1,
                language: language.into(),
                text: text.collect(),
            });
        }
        page
    }

    /// A guide is followed whole, from an empty folder. Of any other page, abn's commands are run.
    pub fn is_guide(&self) -> bool {
        self.path.starts_with("docs/guides/") || self.path == "examples/payments/README.md"
    }

    pub fn experiments(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| {
            let has = |key| block.text.lines().any(|line| line.starts_with(key));
            block.language == "yaml" && ["name:", "tasks:", "systems:"].into_iter().all(has)
        })
    }

    /// Each with the number of its line.
    pub fn steps(&self) -> Vec<(usize, Step)> {
        let mut steps = Vec::new();
        for block in &self.blocks {
            let lines = (block.line..).zip(block.text.lines());
            let name = block.text.lines().next().and_then(|line| line.strip_prefix("# "));
            match (&*block.language, name) {
                ("sh" | "bash" | "shell", _) => {
                    steps.extend(self.is_guide().then_some((block.line, Step::Clear)));
                    let wanted = commands(lines)
                        .into_iter()
                        .filter(|(_, it)| self.is_guide() || calls_abn(it));
                    steps.extend(wanted.map(|(line, command)| (line, Step::Run(command))));
                }
                ("yaml", Some(name)) if self.is_guide() && name.ends_with(".yaml") => {
                    steps.push((
                        block.line,
                        Step::Write { name: name.into(), text: block.text.clone() },
                    ));
                }
                ("yaml", _) => {
                    steps.extend(lines.filter_map(|(at, line)| Some((at, Step::Run(job(line)?)))))
                }
                ("text", _) if self.is_guide() => {
                    steps.extend(lines.map(|(at, line)| (at, Step::Expect(line.into()))));
                }
                _ => {}
            }
        }
        steps
    }

    pub fn broken_links(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (number, line) in &self.prose {
            let outside_code: String = line.split('`').step_by(2).collect();
            let links = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
            let broken = links.filter(|link| !link.contains("://") && !self.leads_somewhere(link));
            faults.extend(
                broken.map(|link| format!("{}:{number}: `{link}` leads nowhere", self.path)),
            );
        }
        faults
    }

    fn leads_somewhere(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = Path::new(&self.path).with_file_name(file);
        match file {
            "" => self.has_anchor(anchor),
            _ if !repository().join(&path).exists() => false,
            _ => anchor.is_empty() || Self::read(path.to_str().unwrap()).has_anchor(anchor),
        }
    }

    /// As GitHub makes them from headings.
    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose.iter().filter(|(_, line)| line.starts_with('#')).any(|(_, line)| {
            let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).eq(anchor.chars())
        })
    }
}

/// A command goes on after a backslash, over indented lines, and to the end of a loop.
fn commands<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> Vec<(usize, String)> {
    let mut commands: Vec<(usize, String)> = Vec::new();
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        match commands.last_mut() {
            Some((_, last))
                if last.ends_with('\\') || line.starts_with(' ') || line.starts_with("done") =>
            {
                *last += &format!("\n{line}");
            }
            _ => commands.push((number, line.into())),
        }
    }
    commands
}

pub fn without_comment(command: &str) -> &str {
    command.split(" # ").next().unwrap().trim_end()
}

fn calls_abn(command: &str) -> bool {
    without_comment(command).split(['&', '|', ';', '(', '\n']).any(|part| {
        let program = part.split_whitespace().find(|word| !word.contains('=') && *word != "exec");
        program == Some("abn")
    })
}

/// The command of a step in GitHub Actions, or of a container in Kubernetes.
fn job(line: &str) -> Option<String> {
    let command = match line.trim_start_matches([' ', '-']).split_once(": ")? {
        ("run", command) => command.to_owned(),
        ("command", list) => serde_saphyr::from_str::<Vec<String>>(list).ok()?.join(" "),
        _ => return None,
    };
    calls_abn(&command).then_some(command)
}
