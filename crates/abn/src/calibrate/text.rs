//! A calibration as text within 80 columns.

use abn_calibrate::{Agreement, Calibration, Position, Uncorrected};
use abn_report::{Table, count, counted, difference, hang, score, wrap};

const WORST_SHOWN: usize = 10;
/// Of a reason or a note.
const QUOTED_CHARS: usize = 200;
const UNKNOWN: &str = "unknown";

pub fn calibration(found: &Calibration, notices: &[String], is_table: bool) -> String {
    let mut blocks = vec![wrap(&finding(found, is_table))];
    blocks.extend(found.agreement.iter().map(confusion));
    blocks.extend(found.position.iter().map(|it| wrap(&position(it))));
    blocks.extend([systems(found), drift(found), worst(found)]);
    let notes = notes(found, is_table).into_iter().chain(notices.iter().cloned());
    blocks.push(Vec::from_iter(notes.map(|note| hang("Note: ", &note))).join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

/// One row for each part of a table.
pub fn parts<'a>(
    columns: &[String],
    parts: impl Iterator<Item = (&'a [String], &'a Calibration)>,
) -> String {
    let labels = Vec::from_iter(columns.iter().map(String::as_str));
    let mut table = Table::new(&labels, &["Labelled", "Agreement", "Kappa", "Consistent"]);
    for (values, found) in parts {
        let agreement = found.agreement.as_ref();
        let kappa = agreement.and_then(|it| it.kappa);
        let consistent = |it: &Position| format!("{} of {}", it.consistent, it.pairs);
        table.row(values.iter().cloned().chain([
            count(agreement.map_or(0, |it| it.labelled)),
            agreement.map_or(UNKNOWN.into(), |it| score(it.rate)),
            kappa.map_or(UNKNOWN.into(), |it| format!("{:.2}", it.mean)),
            found.position.as_ref().map_or("-".into(), consistent),
        ]));
    }
    format!("{table}\n\n{}", wrap("--json has all of each part's figures."))
}

fn finding(found: &Calibration, is_table: bool) -> String {
    let by = &found.graded_by;
    let grader = match &found.grader {
        Some(name) => format!("The grader `{name}` ({by})"),
        None => format!("The grading by {by}"),
    };
    let Some(it) = &found.agreement else {
        let next = match (found.wanted, is_table) {
            (0, false) => "`--draw sheet.csv` draws a sample.",
            (0, true) => "Name them with `--column human=NAME`, or `--draw sheet.csv`.",
            _ => "`--read` takes in a filled sheet.",
        };
        let verdicts = counted(found.verdicts, "verdict");
        return format!("{grader} gave {verdicts}, and none has a person's label. {next}");
    };
    let kappa = it.kappa.map_or("undefined, as both only ever gave one verdict".into(), |it| {
        format!("{:.2} ({:.2} to {:.2})", it.mean, it.low, it.high)
    });
    let people = found.people.iter().map(|(name, labels)| format!("{name} ({})", count(*labels)));
    format!(
        "{grader} agrees with people on {} of {}: {}. Kappa is {kappa}. On those, its score less \
         theirs is {}. The labels are by {}.",
        count(it.agreed),
        counted(it.labelled, "labelled attempt"),
        score(it.rate),
        difference(it.bias),
        Vec::from_iter(people).join(", "),
    )
}

fn confusion(found: &Agreement) -> String {
    let heads = Vec::from_iter(found.classes.iter().map(|class| format!("People: {class}")));
    let mut table = Table::new(&["Grader"], &Vec::from_iter(heads.iter().map(String::as_str)));
    for (class, row) in found.classes.iter().zip(&found.confusion) {
        table.row([(*class).to_owned()].into_iter().chain(row.iter().copied().map(count)));
    }
    table.to_string()
}

fn position(it: &Position) -> String {
    let mut text = format!(
        "Position: the result was the same in both orders for {} of {}. It leant to the first \
         reply in {}, and to the second in {}. Coming first changes a reply's score by {}.",
        count(it.consistent),
        counted(it.pairs, "comparison"),
        count(it.favoured_first),
        count(it.favoured_second),
        it.bias.map_or("an unknown amount".into(), difference),
    );
    if it.unanswered > 0 {
        text += &format!(" Of the same results, {} are no verdict at all.", count(it.unanswered));
    }
    if it.labelled > 0 {
        let ([first, second], all) = (it.agreed.map(count), count(it.labelled));
        text += &format!(" Of {all}, it agreed with people on {first}, and swapped on {second}.");
    }
    text
}

fn systems(found: &Calibration) -> String {
    let mut table = Table::new(&["System"], &["Graded", "Corrected", "Bias", "Labels"]);
    for it in &found.systems {
        table.row([
            it.system.clone(),
            format!("{:.3}", it.quality),
            it.corrected.map_or(UNKNOWN.into(), score),
            it.bias.map_or(UNKNOWN.into(), difference),
            count(it.labelled),
        ]);
    }
    if found.systems.is_empty() { String::new() } else { table.to_string() }
}

fn drift(found: &Calibration) -> String {
    let [_, .., last] = &found.drift[..] else { return String::new() };
    let mut table = Table::new(&["Sample", "Graded by"], &["Labels", "Agreement"]);
    for round in &found.drift {
        let changed = if round.is_changed { " (changed)" } else { "" };
        table.row([
            round.drawn.strftime("%F").to_string(),
            format!("{}{changed}", round.graded_by),
            count(round.labelled),
            score(round.agreement),
        ]);
    }
    let sentence = last.change.map(|change| {
        let found = match change {
            _ if change.high < 0.0 => "Agreement has fallen",
            _ if change.low > 0.0 => "Agreement has risen",
            _ => "No drift is shown",
        };
        format!("{found} since the sample before: {}.", difference(change))
    });
    format!("{table}\n{}", wrap(&sentence.unwrap_or_default()))
}

fn worst(found: &Calibration) -> String {
    let quote = |text: &str| match text.char_indices().nth(QUOTED_CHARS) {
        _ if text.is_empty() => String::new(),
        Some((end, _)) => format!(": {}...", &text[..end]),
        None => format!(": {text}"),
    };
    let (mut lines, has_sample) = (Vec::new(), !found.drift.is_empty());
    for pair in found.labels.iter().filter(|pair| !pair.agrees).take(WORST_SHOWN) {
        let (task, system, sample) = (&pair.task, &pair.system, pair.sample);
        let picked = if pair.is_drawn || !has_sample { "" } else { ", not drawn" };
        lines.push(hang("  ", &format!("{task}: {system}, attempt {sample}{picked}")));
        lines
            .push(hang("    ", &format!("The grader gave {}{}", pair.grader, quote(&pair.reason))));
        for said in &pair.people {
            let note = quote(said.note.as_deref().unwrap_or_default());
            lines.push(hang("    ", &format!("{} gave {}{note}", said.by, said.score)));
        }
    }
    if lines.is_empty() {
        String::new()
    } else {
        format!("Worst disagreements\n{}", lines.join("\n"))
    }
}

fn notes(found: &Calibration, is_table: bool) -> Vec<String> {
    let any = |why| found.systems.iter().any(|it| it.uncorrected == why);
    let skipped: u64 = found.systems.iter().map(|it| it.skipped).sum();
    let vouch = if is_table { " If they were picked at random, add --random." } else { "" };
    let has_undrawn = found.undrawn > 0 && !(is_table && any(None) && found.drift.is_empty());
    let notes = [
        any(None).then(|| {
            "Corrected is what people would score one attempt, on tasks like these. Bias is the \
             graded quality less theirs, on exactly these attempts."
                .to_owned()
        }),
        (!found.drift.is_empty()).then(|| {
            "A sample favours the rarer verdict. The counts are of the labelled attempts as they \
             are; the correction and the drift are weighted."
                .into()
        }),
        has_undrawn.then(|| {
            let undrawn = count(found.undrawn);
            format!(
                "Labelled attempts outside any drawn sample: {undrawn}. They count in the \
                 agreement, and not in the correction.{vouch}"
            )
        }),
        (found.wanted > 0)
            .then(|| format!("Drawn attempts that still want a label: {}.", count(found.wanted))),
        (skipped > 0).then(|| {
            format!("Rows that were passed over: {skipped}. Intervals allow any score for them.")
        }),
        any(Some(Uncorrected::Outdated)).then(|| {
            "The attempts have changed since the sample was drawn. Draw another to correct them."
                .into()
        }),
        (found.shared > 0).then(|| {
            let shared = counted(found.shared, "attempt");
            format!("People agree with each other on {} of {shared}.", count(found.unanimous))
        }),
        (found.model_labels > 0).then(|| {
            format!("Labels by models, which are left out: {}.", count(found.model_labels))
        }),
    ];
    notes.into_iter().flatten().collect()
}
