//! Ugly twins of tasks. Each differs from its twin in one place, which its id names.

mod edits;
mod padding;

use std::collections::HashSet;
use std::time::Duration;

use abn_core::{
    Check, Delivery, Grader, Key, Perturb, Perturbation, Problem, Role, TaskRow, Time, Variant,
};
use serde_json::Value;

use crate::document::Document;
use edits::{Edit, Vocabulary};

const DEFAULT_CASES: usize = 200;
const MOST_CASES: usize = 100_000;
const DEFAULT_LENGTHS: [u64; 3] = [2000, 8000, 32_000];
/// Over all the variants of `long-context`, which are held in memory.
const MOST_PADDING_TOKENS: u64 = 250_000_000;
/// Between the three sendings of a request: from a double click to a nightly job.
const GAPS_IN_SECONDS: [u64; 8] = [0, 1, 5, 30, 120, 900, 3600, 28_800];
/// How many tasks lend their values to contradictions.
const LENDERS: usize = 1000;

/// A text that can be changed.
#[derive(Clone, Copy)]
enum Site {
    /// A message, by its position.
    Input(usize),
    /// The result of a recorded call.
    Result(usize),
}

enum Change {
    Edit(Site, Edit),
    Repeat(Time),
    Pad { site: Site, is_first: bool },
}

struct Maker<'a> {
    terms: &'a Perturb,
    lengths: &'a [u64],
    vocabulary: Vocabulary,
}

/// The variants of `rows`, which `graders` grade. A problem's path starts inside `perturb`.
pub fn perturb(
    rows: &[&TaskRow],
    terms: &Perturb,
    graders: &[Grader],
) -> Result<Vec<TaskRow>, Problem> {
    let cases = terms.cases.unwrap_or(DEFAULT_CASES);
    let lengths = if terms.lengths.is_empty() { &DEFAULT_LENGTHS[..] } else { &terms.lengths };
    check(terms, cases, lengths, graders)?;
    let mut rows: Vec<_> = rows.iter().copied().filter(|row| row.task.variant.is_none()).collect();
    rows.sort_by_cached_key(|row| Key::of(&(terms.seed, &row.task.id)));
    let mut maker = Maker { terms, lengths, vocabulary: Vocabulary::default() };
    for row in rows.iter().take(LENDERS) {
        let documents = sites(row).filter_map(|site| Document::find(site.read(row)));
        documents.for_each(|document| maker.vocabulary.learn(&document.json));
    }

    let mut all = Vec::new();
    for kind in terms.kinds() {
        let variants = maker.variants(&rows, kind, cases);
        let is_judged =
            terms.keep.is_some() || terms.fallback.is_some() || !terms.graders.is_empty();
        if variants.is_empty() && !terms.kinds.is_empty() {
            let cause = format!("no task has anything that `{kind}` could change");
            return Err(Problem::new("kinds", cause, edits::needs(kind)));
        } else if !variants.is_empty() && kind.is_lossy() && !is_judged {
            return Err(Problem::new(
                "kinds",
                format!(
                    "`{kind}` can put a task's target out of reach, and nothing says what is right then"
                ),
                "add `keep: [FIELD]` for the fields that the answer needs, a `fallback` answer, or `graders` of what must still hold",
            ));
        }
        all.extend(variants);
    }
    Ok(all)
}

fn check(
    terms: &Perturb,
    cases: usize,
    lengths: &[u64],
    graders: &[Grader],
) -> Result<(), Problem> {
    if !(1..=MOST_CASES).contains(&cases) {
        let fix = format!("give a number from 1 to {MOST_CASES}");
        return Err(Problem::new("cases", format!("{cases} cases cannot be made"), fix));
    }
    let series = cases.div_ceil(lengths.len()) as u64;
    let tokens =
        lengths.iter().fold(0, |sum, length| length.saturating_mul(series).saturating_add(sum));
    if tokens > MOST_PADDING_TOKENS && terms.kinds().any(|kind| kind == Perturbation::LongContext) {
        let cause = format!("the padding would be past the limit of {MOST_PADDING_TOKENS} tokens");
        return Err(Problem::new("lengths", cause, "lower `cases` or `lengths`"));
    }
    let takes_one = |it: &Grader| matches!(it.check, Check::Json { .. } | Check::Choice { .. });
    let graders = if terms.graders.is_empty() { graders } else { &terms.graders };
    if terms.fallback.is_some() && graders.iter().any(takes_one) {
        let cause = "`json` and `choice` graders take only one right answer";
        return Err(Problem::new("fallback", cause, "say what must still hold in `graders`"));
    }
    Ok(())
}

impl Maker<'_> {
    /// Every task has one before any has two, and a sweep has all its lengths on the same tasks.
    fn variants(&self, rows: &[&TaskRow], kind: Perturbation, cases: usize) -> Vec<TaskRow> {
        let sweep = if kind == Perturbation::LongContext { self.lengths.len() } else { 1 };
        let wanted = cases.div_ceil(sweep);
        let changes = rows.iter().map(|row| (*row, self.changes(row, kind, wanted)));
        let changes: Vec<_> = changes.filter(|(_, all)| !all.is_empty()).take(wanted).collect();
        let rounds = changes.iter().map(|(_, all)| all.len()).max().unwrap_or(0);
        let turns = (0..rounds).flat_map(|round| {
            changes.iter().filter_map(move |(row, all)| Some((*row, all.get(round)?)))
        });

        let content = |row: &TaskRow| Key::of(&(&row.input, row.setting().staging.key()));
        let (mut contents, mut ids) = (HashSet::new(), HashSet::new());
        let series = turns.map(|(row, (name, change))| {
            contents.insert(content(row));
            let mut made = self.make(row, kind, name, change);
            made.retain(|it| contents.insert(content(it)) && ids.insert(it.task.id.clone()));
            made
        });
        series.filter(|made| !made.is_empty()).take(wanted).flatten().collect()
    }

    /// At most `most`, with their names, in a seeded order.
    fn changes(&self, row: &TaskRow, kind: Perturbation, most: usize) -> Vec<(String, Change)> {
        let mut all = Vec::new();
        match kind {
            Perturbation::RepeatedRequest if row.setting().course.is_some() => {}
            Perturbation::RepeatedRequest => {
                let gaps = GAPS_IN_SECONDS.map(|seconds| Time(Duration::from_secs(seconds)));
                all.extend(gaps.map(|gap| (format!("every-{gap}"), Change::Repeat(gap))));
            }
            Perturbation::LongContext => {
                for site in sites(row).filter(|site| padding::fits(site.read(row))) {
                    all.extend([(true, "before"), (false, "after")].map(|(is_first, side)| {
                        (format!("{}:{side}", site.name(row)), Change::Pad { site, is_first })
                    }));
                }
            }
            _ => {
                let keep = self.terms.keep.as_deref().unwrap_or_default();
                let salt = Key::of(&(self.terms.seed, &row.task.id)).short();
                for site in sites(row) {
                    let Some(document) = Document::find(site.read(row)) else { continue };
                    let edits = edits::all(kind, &document.json, keep, &self.vocabulary, salt);
                    let named =
                        |edit| (format!("{}{edit}", site.name(row)), Change::Edit(site, edit));
                    all.extend(edits.into_iter().map(named));
                }
            }
        }
        all.sort_by_cached_key(|(name, change)| {
            let is_mild = matches!(change, Change::Edit(_, edit) if edit.is_mild());
            (is_mild, Key::of(&(self.terms.seed, &row.task.id, name)))
        });
        all.truncate(most);
        all
    }

    fn make(&self, row: &TaskRow, kind: Perturbation, name: &str, change: &Change) -> Vec<TaskRow> {
        let mut twin = row.clone();
        twin.task.id = format!("{}~{kind}:{name}", row.task.id);
        let variant = Variant { of: row.task.id.clone(), kind: kind.to_string(), length: None };
        twin.task.variant = Some(variant.clone().into());
        if kind.is_lossy() {
            self.make_fair(&mut twin);
        }
        match change {
            Change::Edit(site, edit) => {
                let mut document =
                    Document::find(site.read(row)).expect("the edit was found in it");
                edit.apply(&mut document.json);
                *site.write(&mut twin) = document.text();
            }
            Change::Repeat(gap) => {
                let again =
                    |times| Delivery { input: None, delay: Time(gap.0 * times), restarts: false };
                twin.setting.get_or_insert_default().staging.later = vec![again(1), again(2)];
            }
            Change::Pad { site, is_first } => {
                let result = if let Site::Result(_) = site { site.read(row).len() } else { 0 };
                let bytes =
                    result + row.input.iter().map(|message| message.text.len()).sum::<usize>();
                let seed = Key::of(&(self.terms.seed, &twin.task.id)).short();
                let padded = |&length: &u64| {
                    let (filler, mut twin) = (padding::filler(bytes, length, seed)?, twin.clone());
                    *site.write(&mut twin) = padding::add(site.read(row), &filler, *is_first);
                    twin.task.id += &format!(":{length}");
                    twin.task.variant =
                        Some(Variant { length: Some(length), ..variant.clone() }.into());
                    Some(twin)
                };
                return self.lengths.iter().filter_map(padded).collect();
            }
        }
        vec![twin]
    }

    fn make_fair(&self, twin: &mut TaskRow) {
        if !self.terms.graders.is_empty() {
            twin.hidden.get_or_insert_default().graders.clone_from(&self.terms.graders);
        }
        if let Some(fallback) = &self.terms.fallback {
            let any_of =
                |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
            twin.task.target =
                Some(twin.task.target.iter().chain([fallback]).flat_map(any_of).collect());
        }
    }
}

/// The last user message, and the recorded results that are not errors.
fn sites(row: &TaskRow) -> impl Iterator<Item = Site> {
    let request = row.input.iter().rposition(|message| message.role == Role::User);
    let calls = row.setting().staging.played().unwrap_or_default().iter().enumerate();
    let results = calls.filter(|(_, call)| !call.is_error).map(|(at, _)| Site::Result(at));
    request.map(Site::Input).into_iter().chain(results)
}

const RECORDED: &str = "a result's site comes from a tape";

impl Site {
    fn name(self, row: &TaskRow) -> String {
        match self {
            Self::Input(_) => "input".into(),
            Self::Result(at) => {
                format!("{}#{}", row.setting().staging.played().expect(RECORDED)[at].name, at + 1)
            }
        }
    }

    fn read(self, row: &TaskRow) -> &str {
        match self {
            Self::Input(at) => &row.input[at].text,
            Self::Result(at) => &row.setting().staging.played().expect(RECORDED)[at].output,
        }
    }

    fn write(self, row: &mut TaskRow) -> &mut String {
        match self {
            Self::Input(at) => &mut row.input[at].text,
            Self::Result(at) => {
                let tape = &mut row.setting.get_or_insert_default().staging.tape;
                &mut tape.calls.as_mut().expect(RECORDED)[at].output
            }
        }
    }
}
