//! Multiple choice: reading the choices, showing them, and turning each target into a letter.

use abn_core::ChoiceBy;
use serde_json::Value;

use super::{Draft, scalar};
use crate::error::{Flaw, quote};
use crate::records::Datum;

const INSTRUCTION: &str = "\n\nAnswer with the letter of the correct choice.";
const TURN_OFF: &str = "if this is not multiple choice, add `fields: {choices: []}`";

/// The file's own labels for the choices, if any, and their texts.
pub fn read(row: &Datum, fields: &[String]) -> Result<(Vec<String>, Vec<String>), Flaw> {
    let texts = |items: &[Datum], field| {
        items.iter().map(|item| text_of(item, field)).collect::<Result<Vec<_>, _>>()
    };
    let (labels, mut choices) = match fields {
        [] => return Ok(Default::default()),
        [field] => {
            let value = row.get(field).unwrap_or(&Datum::Null);
            let unpacked = value.unpacked();
            let value = unpacked.as_ref().unwrap_or(value);
            match (value, value.get("label"), value.get("text")) {
                // Hugging Face stores a list of structs as a struct of lists.
                (_, Some(Datum::List(labels)), Some(Datum::List(items))) => {
                    (texts(labels, field)?, texts(items, field)?)
                }
                (Datum::Map(entries), ..) => {
                    let entry = |(label, item): &(std::sync::Arc<str>, Datum)| {
                        Ok((label.to_string(), text_of(item, field)?))
                    };
                    entries.iter().map(entry).collect::<Result<_, Flaw>>()?
                }
                (Datum::List(items), ..) => {
                    let labels =
                        items.iter().filter_map(|item| Some(item.get("label")?.text()?.to_owned()));
                    (labels.collect(), texts(items, field)?)
                }
                _ if value.is_blank() => return Ok(Default::default()),
                _ => {
                    let fix = format!(
                        r#"write it as JSON, like ["red", "blue"], or use a column for each; {TURN_OFF}"#
                    );
                    return Err(Flaw::new(
                        format!("{} is not a list of choices", quote(field)),
                        fix,
                    ));
                }
            }
        }
        _ => (
            Vec::new(),
            fields
                .iter()
                .map(|field| text_of(row.get(field).unwrap_or(&Datum::Null), field))
                .collect::<Result<_, _>>()?,
        ),
    };
    while choices.pop_if(|choice| choice.is_empty()).is_some() {}
    if choices.len() == 1 || choices.len() > 26 {
        return Err(Flaw::new(
            format!("a task needs 2 to 26 choices, and this one has {}", choices.len()),
            format!("correct the row or, {TURN_OFF}"),
        ));
    }
    if let Some(at) = choices.iter().position(String::is_empty) {
        return Err(Flaw::new(
            format!("choice {} is empty", letter(at)),
            "fill it in, or move the later ones up",
        ));
    }
    Ok((labels, choices))
}

fn text_of(choice: &Datum, field: &str) -> Result<String, Flaw> {
    let choice = choice.get("text").unwrap_or(choice);
    Ok(if choice.is_blank() { "" } else { scalar(choice, field)?.trim() }.to_owned())
}

fn letter(at: usize) -> char {
    char::from(b'A' + at as u8)
}

pub fn lettered(choices: &[String]) -> String {
    let lines = choices.iter().enumerate().map(|(at, choice)| format!("{}. {choice}", letter(at)));
    lines.collect::<Vec<_>>().join("\n")
}

/// Adds the choices to a question, unless it lists them already, and asks for a letter.
pub fn append(question: &mut String, choices: &[String]) {
    question.truncate(question.trim_end().len());
    if listed(question).0 != choices {
        *question += "\n\n";
        *question += &lettered(choices);
    }
    *question += INSTRUCTION;
}

/// The choices that a question lists. Where `may_instruct` and nothing follows the list, the
/// question now also asks for a letter.
pub fn adopt(question: &mut String, may_instruct: bool) -> Vec<String> {
    let (choices, is_last) = listed(question);
    if choices.len() < 2 {
        return Vec::new();
    }
    if may_instruct && is_last {
        question.truncate(question.trim_end().len());
        *question += INSTRUCTION;
    }
    choices
}

/// The last run of lines like `(A) ...`, `B. ...`, and whether it ends the text.
fn listed(text: &str) -> (Vec<String>, bool) {
    let (mut choices, mut is_last) = (Vec::new(), false);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let option = |at: usize| {
            let rest = line.strip_prefix('(').unwrap_or(line).strip_prefix(letter(at))?;
            Some(rest.strip_prefix([')', '.', ':'])?.strip_prefix(' ')?.trim().to_owned())
        };
        is_last = true;
        match (option(0), option(choices.len())) {
            (Some(first), _) => choices = vec![first],
            (None, Some(next)) if choices.len() < 26 => choices.push(next),
            _ => is_last = false,
        }
    }
    (choices, is_last)
}

/// 1 for `B`, `b`, `(B)` or `B.`.
fn letter_position(target: &str) -> Option<usize> {
    match target.trim().trim_start_matches('(').trim_end_matches([')', '.']).as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => {
            Some(usize::from(letter.to_ascii_uppercase() - b'A'))
        }
        _ => None,
    }
}

const WAYS: [(ChoiceBy, &str); 4] = [
    (ChoiceBy::Letter, "letter"),
    (ChoiceBy::Text, "text"),
    (ChoiceBy::IndexFrom0, "index-from-0"),
    (ChoiceBy::IndexFrom1, "index-from-1"),
];

/// The choice that `target` names, if it is read in this way.
fn position(way: ChoiceBy, target: &str, choices: &[String], labels: &[String]) -> Option<usize> {
    let target = target.trim();
    // pandas writes whole numbers as floats once a column has a gap.
    let index = || target.trim_end_matches(".0").parse::<usize>().ok();
    let only = |is_same: &dyn Fn(&str) -> bool| {
        let mut same = (0..choices.len()).filter(|at| is_same(&choices[*at]));
        same.next().filter(|_| same.next().is_none())
    };
    let at = match way {
        ChoiceBy::Letter if labels.is_empty() => letter_position(target),
        ChoiceBy::Letter => labels
            .iter()
            .position(|label| label.trim().eq_ignore_ascii_case(target.trim_matches(['(', ')']))),
        ChoiceBy::Text => only(&|choice| choice == target)
            .or_else(|| only(&|choice| choice.eq_ignore_ascii_case(target))),
        ChoiceBy::IndexFrom0 => index(),
        ChoiceBy::IndexFrom1 => index()?.checked_sub(1),
    };
    at.filter(|at| *at < choices.len())
}

/// Replaces the targets of a file's multiple-choice tasks, given by position and with their labels.
///
/// One row cannot tell what `2` means, but the file often can: only the ways that fit every row count.
pub fn letter_targets(
    drafts: &mut [Draft],
    tasks: &[(usize, Vec<String>)],
    declared: Option<ChoiceBy>,
) -> Result<(), Flaw> {
    let target_of = |draft: &Draft| match &draft.row.task.target {
        Some(Value::String(text)) => text.clone(),
        other => other.as_ref().map(Value::to_string).unwrap_or_default(),
    };
    let readings: Vec<[Option<usize>; 4]> = tasks
        .iter()
        .map(|(at, labels)| {
            let (target, choices) = (target_of(&drafts[*at]), &drafts[*at].row.task.choices);
            WAYS.map(|(way, _)| position(way, &target, choices, labels))
        })
        .collect();
    let fitted = |way: usize| readings.iter().filter(|reading| reading[way].is_some()).count();
    let fits = |way: &usize| {
        declared.map_or(fitted(*way) == readings.len(), |declared| declared == WAYS[*way].0)
    };
    let mut ways: Vec<_> = (0..WAYS.len()).filter(fits).collect();
    if ways.is_empty() {
        // Letters and texts may be mixed. Otherwise the best way finds the row that is out of line.
        let best = (0..WAYS.len()).rev().max_by_key(|way| fitted(*way)).expect("there are ways");
        ways = if best < 2 { vec![0, 1] } else { vec![best] };
    }
    for ((at, _), reading) in tasks.iter().zip(&readings) {
        let draft = &mut drafts[*at];
        let mut found = ways.iter().filter_map(|way| Some((WAYS[*way].1, letter(reading[*way]?))));
        let Some((way, right)) = found.next() else {
            let cause = format!(
                "the target {} does not name exactly one of the {} choices",
                quote(&target_of(draft)),
                draft.row.task.choices.len()
            );
            let fix = format!(
                "give the choice's letter, text or position, in the same way in every row; {TURN_OFF}"
            );
            return Err(Flaw::new(cause, fix).at(draft.place));
        };
        if let Some((other_way, other)) = found.find(|(_, other)| *other != right) {
            let cause = format!(
                "the target {} could mean choice {right} or choice {other}",
                quote(&target_of(draft))
            );
            let fix = format!(
                "add `target_is: {way}` for {right}, or `target_is: {other_way}` for {other}"
            );
            return Err(Flaw::new(cause, fix).at(draft.place));
        }
        draft.row.task.target = Some(right.to_string().into());
    }
    Ok(())
}
