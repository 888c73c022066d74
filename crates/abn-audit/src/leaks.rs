//! Targets and solutions that the agent can see.

use std::collections::HashMap;

use abn_core::Files;

use crate::sitting::{Found, Sitting};
use crate::text::{excerpt, has_any, joined, mentions, places, targets, texts};
use crate::{Check, Paper};

/// Words that give away what follows them.
const CUES: [&str; 6] = ["answer", "solution", "expected", "expected output", "target", "hint"];
/// Shorter files and solutions can be equal by chance.
const LEAST_COPY_BYTES: usize = 40;
/// Where more than one in this many tasks of a kind hold their targets, finding it is the task.
const RARE: usize = 10;

pub fn check(sitting: &Sitting<'_>) -> Vec<Found> {
    let kind = |task: usize| {
        let task = &sitting.exam.tasks[task];
        (task.file, &task.group, &task.tier, &task.tags)
    };
    // By kind, how many tasks hold their target anywhere, and how many there are.
    let (mut kinds, mut sightings) = (HashMap::<_, (usize, usize)>::new(), Vec::new());
    for (task, paper) in sitting.papers() {
        let seen = sight(sitting, paper);
        let (holding, all) = kinds.entry(kind(task)).or_default();
        (*holding, *all) = (*holding + usize::from(seen.is_some()), *all + 1);
        sightings.push((task, paper, seen));
    }

    // A worked example that all tasks share shows the target of a few by chance.
    let mut lines = HashMap::<&str, Vec<usize>>::new();
    let announced =
        sightings.iter().filter_map(|(.., seen)| seen.as_ref().filter(|it| it.is_announced));
    lines.extend(announced.map(|seen| (&*seen.line, Vec::new())));
    for (task, paper) in sitting.papers() {
        for line in paper.row.input.iter().flat_map(|message| message.text.lines()) {
            lines.get_mut(line).into_iter().for_each(|tasks| tasks.push(task));
        }
    }

    let check = |(task, paper, seen): &(usize, &Paper<'_>, Option<Sighting>)| {
        let target = |task: usize| &sitting.exam.tasks[task].target;
        let is_leak = |seen: &&Sighting| {
            let (holding, all) = kinds[&kind(*task)];
            match seen.is_announced {
                true => lines[&*seen.line].iter().all(|other| target(*other) == target(*task)),
                false => seen.is_distinctive && holding * RARE <= all,
            }
        };
        let shown = (seen.as_ref().filter(is_leak))
            .map(|seen| format!("The target is in {}: \"{}\"", seen.place, excerpt(&seen.line)));
        let evidence = shown.or_else(|| copy(sitting, paper))?;
        let fix = "Take it out of the agent's sight, and run again.";
        Some(sitting.on_task(*task, Check::TargetVisible, &sitting.passes(*task), evidence, fix))
    };
    sightings.iter().filter_map(check).collect()
}

struct Sighting {
    place: String,
    line: String,
    /// By the words before it, or by its file's name.
    is_announced: bool,
    /// Too long to be there by chance.
    is_distinctive: bool,
}

fn visible<'a>(sitting: &'a Sitting<'_>, paper: &'a Paper<'_>) -> impl Iterator<Item = &'a Files> {
    sitting.exam.harnesses.1.iter().copied().chain([&paper.row.setting().files])
}

/// The most telling place where the task's target is.
fn sight(sitting: &Sitting<'_>, paper: &Paper<'_>) -> Option<Sighting> {
    let (targets, prompt) = (targets(&paper.row.task), joined(&paper.row.input));
    let mut first = None;
    for target in &targets {
        let digits = target.trim_matches(['0', '.', '-', ',']).chars().filter(char::is_ascii_digit);
        let is_distinctive = digits.count() >= 5 || target.len() >= 10;
        let files = visible(sitting, paper).flat_map(texts).map(|(path, text)| (Some(path), text));
        for (path, text) in [(None, &*prompt)].into_iter().chain(files) {
            let is_key = path.is_some_and(|path| has_any(&path.to_lowercase(), &CUES[..3]));
            for at in places(text, target) {
                let is_announced = is_key || announces(&text[..at], &text[at + target.len()..]);
                if is_announced || first.is_none() {
                    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                    first = Some(Sighting {
                        place: path.map_or("the prompt".into(), |path| format!("`{path}`")),
                        line: text[start..].lines().next().unwrap_or_default().to_owned(),
                        is_announced,
                        is_distinctive,
                    });
                }
                if is_announced {
                    return first;
                }
            }
        }
    }
    first
}

/// Whether the text says "the answer is" or the like, and offers no choice such as "yes or no".
fn announces(before: &str, after: &str) -> bool {
    let near = before[before.floor_char_boundary(before.len().saturating_sub(40))..].to_lowercase();
    let lead = near.trim_end_matches([' ', '"', '\'', '`', '*', '(', '$']);
    let cue = [" is", ":", "=", " is:"].iter().filter_map(|link| lead.strip_suffix(link));
    let mut cue = cue.map(|cue| cue.trim_end_matches([' ', '"', '*']));
    let is_choice = after.starts_with(['/', '|'])
        || after
            .split('\n')
            .next()
            .is_some_and(|rest| mentions(&rest[..rest.floor_char_boundary(20)], "or"));
    !is_choice && cue.any(|cue| CUES.iter().any(|word| cue.ends_with(word)))
}

/// A solution that the agent has a copy of.
fn copy(sitting: &Sitting<'_>, paper: &Paper<'_>) -> Option<String> {
    let solution = &paper.row.hidden.as_ref()?.solution;
    let own = &paper.row.setting().files;
    // A solution may bring files that it leaves as they are.
    let changed =
        texts(&solution.files).filter(|(path, text)| own.read(path) != Some(text.as_bytes()));
    let script = solution.script.iter().flat_map(|(files, _)| texts(files));
    let script = script.filter(|(path, _)| *path == "solve.sh");
    let secrets = changed.chain(script).map(|(_, text)| text).chain(solution.answer.as_deref());
    let prompt = joined(&paper.row.input);
    secrets.map(str::trim).filter(|secret| secret.len() >= LEAST_COPY_BYTES).find_map(|secret| {
        let mut files = visible(sitting, paper).flat_map(texts);
        let file =
            files.find(|(_, text)| text.contains(secret)).map(|(path, _)| format!("`{path}`"));
        let place = file.or_else(|| prompt.contains(secret).then(|| "the prompt".to_owned()))?;
        Some(format!("The reference solution is in {place}."))
    })
}
