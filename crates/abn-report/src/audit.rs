//! An audit, for the terminal and for a page.

use std::collections::BTreeMap;
use std::fmt::Write;

use abn_audit::{Audit, Basis, Direction, Finding, Shift};

use crate::chapter::Chapter;
use crate::section::Section;
use crate::table::Link;
use crate::text::hang;
use crate::{Table, count, counted, plain, wrap};

/// How many suspect tasks a page lists.
const ON_A_PAGE: usize = 200;

fn headline(audit: &Audit) -> String {
    let size =
        format!("{} and {}", counted(audit.audited_tasks, "task"), counted(audit.trials, "trial"));
    let found = match (audit.tasks.len() as u64, audit.exam.len() as u64) {
        (0, 0) => "found nothing wrong".to_owned(),
        (tasks, 0) => format!("found {}", counted(tasks, "suspect task")),
        (tasks, faults) => {
            format!(
                "found {} and {} of the run",
                counted(tasks, "suspect task"),
                counted(faults, "fault")
            )
        }
    };
    format!("The audit of {}, with {size}, {found}.", audit.source)
}

/// Shows the findings of the first `top` suspect tasks.
pub fn audit(audit: &Audit, top: usize) -> String {
    let mut text = wrap(&headline(audit)) + "\n";
    if !audit.exam.is_empty() {
        text += "\nThe run as a whole\n";
        audit.exam.iter().for_each(|it| finding(&mut text, it));
    }
    for (rank, suspect) in (1..).zip(audit.tasks.iter().take(top)) {
        let _ = writeln!(text, "\n{}", hang(&format!("{rank}. "), &suspect.task));
        suspect.findings.iter().for_each(|it| finding(&mut text, it));
        if let Some(command) = &suspect.findings[0].quarantine {
            text += &command_line("    Or:    ", command);
        }
    }
    if audit.tasks.len() > top {
        let more = count((audit.tasks.len() - top) as u64);
        let _ = writeln!(text, "\n{more} more are shown with --top or --json.");
    }

    let scores = scores(audit);
    if !scores.is_empty() {
        let _ = writeln!(text, "\n{}", scores.to_string().trim_end());
    }
    let notes = audit.notices.iter().map(|notice| hang("Note: ", notice));
    let lines = Vec::from_iter(coverage(audit).iter().map(|line| wrap(line)).chain(notes));
    text + "\n" + &lines.join("\n")
}

pub fn audit_chapter(audit: &Audit) -> Chapter {
    let row = |it: &Finding| [title(it), it.evidence.clone(), shift(it), it.fix.clone()];
    let mut whole = Table::new(&["Finding", "Evidence", "Score", "Fix"], &[]);
    for it in &audit.exam {
        whole.row(row(it));
    }
    let mut tasks = Table::new(&["Task", "Finding", "Evidence", "Score", "Fix"], &[]);
    for suspect in audit.tasks.iter().take(ON_A_PAGE) {
        for it in &suspect.findings {
            tasks
                .row([suspect.task.clone()].into_iter().chain(row(it)))
                .link(Link::task(&suspect.task));
        }
    }
    let note = "The most suspect first. Score is how far a system's would move if the finding were put right. Read a task's transcripts before you quarantine it.";
    let mut tasks = Section::new("Suspect tasks", tasks, note);
    if audit.tasks.len() > ON_A_PAGE {
        let more = count((audit.tasks.len() - ON_A_PAGE) as u64);
        tasks.gaps.push(format!("Not shown: {more} more tasks, which `abn audit --json` has."));
    }
    let mut sections = vec![
        Section::new("The run as a whole", whole, "Faults for which no one task is to blame."),
        tasks,
        Section::new("Scores without the suspect tasks", scores(audit), ""),
    ];
    sections.retain(|section| !section.is_empty());
    let checked = Section::new("What was checked", Table::default(), "");
    sections.push(Section { notes: coverage(audit), ..checked });
    Chapter {
        title: "Audit",
        headline: plain(&headline(audit)),
        notices: audit.notices.iter().map(|notice| plain(notice)).collect(),
        sections,
        ..Chapter::default()
    }
}

fn scores(audit: &Audit) -> Table {
    let mut table = Table::new(&["system"], &["score", "without suspect tasks"]);
    for it in audit.scores.iter().filter(|_| !audit.tasks.is_empty()) {
        let figure = |score: Option<f64>| score.map_or("-".into(), |it| format!("{it:.3}"));
        table.row([it.system.clone(), figure(Some(it.score)), figure(it.without_suspects)]);
    }
    table
}

fn title(finding: &Finding) -> String {
    let basis = match (finding.basis, finding.chance, &finding.model) {
        (Basis::ModelLabelled, _, Some(model)) => format!("; model-labelled, by {model}"),
        (_, Some(chance), _) => format!("; {:.0}% likely flawed", (100.0 * chance).min(99.0)),
        _ => String::new(),
    };
    let way = if finding.pushes == Direction::Down { "down" } else { "up" };
    let mut title = format!("{} (pushes scores {way}{basis})", finding.check.title());
    title[..1].make_ascii_uppercase();
    title
}

fn shift(finding: &Finding) -> String {
    match &finding.shift {
        Shift { by: 0.0, .. } => "No score would move.".to_owned(),
        Shift { system: Some(system), by } => format!("{by:+.4} at most, for `{system}`."),
        Shift { system: None, by } => format!("{by:+.4} at most."),
    }
}

fn finding(text: &mut String, finding: &Finding) {
    let (title, shift) = (title(finding), shift(finding));
    for (lead, line) in [("  ", &title), ("    ", &finding.evidence), ("    Score: ", &shift)] {
        let _ = writeln!(text, "{}", hang(lead, line));
    }
    let mut lead = "    Read:  ";
    for command in &finding.transcripts {
        *text += &command_line(std::mem::replace(&mut lead, "           "), command);
    }
    let _ = writeln!(text, "{}", hang("    Fix:   ", &finding.fix));
}

/// Breaks a long command before its flags, so that it can still be pasted.
fn command_line(lead: &str, command: &str) -> String {
    let command = plain(command);
    let is_unquoted = |at: &usize| command[..*at].matches('\'').count().is_multiple_of(2);
    let flags = command.match_indices(" --").map(|(at, _)| at).find(is_unquoted);
    match flags.filter(|_| lead.len() + command.len() > crate::text::WIDTH) {
        Some(at) => {
            let (start, flags) = command.split_at(at);
            format!("{lead}{start} \\\n{} {flags}\n", " ".repeat(lead.len()))
        }
        None => format!("{lead}{command}\n"),
    }
}

fn coverage(audit: &Audit) -> Vec<String> {
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    for it in &audit.checks {
        lacking.entry(it.needs).or_default().push(it.check.title());
    }
    let line = |(needs, checks): (Option<&str>, Vec<&str>)| match needs {
        None => format!("Checked: {}.", checks.join("; ")),
        Some(needs) => format!("Not checked without {needs}: {}.", checks.join("; ")),
    };
    lacking.into_iter().map(line).collect()
}
