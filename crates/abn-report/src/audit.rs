//! An audit, for the terminal.

use std::collections::BTreeMap;
use std::fmt::Write;

use abn_audit::{Audit, Basis, Direction, Finding, Shift};

use crate::text::hang;
use crate::{Table, count, counted, plain, wrap};

/// Shows the findings of the first `top` suspect tasks.
pub fn audit(audit: &Audit, top: usize) -> String {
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
    let mut text = wrap(&format!("The audit of {}, with {size}, {found}.", audit.source)) + "\n";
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

    if !audit.tasks.is_empty() && !audit.scores.is_empty() {
        let mut table = Table::new(&["system"], &["score", "without suspect tasks"]);
        for it in &audit.scores {
            let figure = |score: Option<f64>| score.map_or("-".into(), |it| format!("{it:.3}"));
            table.row([it.system.clone(), figure(Some(it.score)), figure(it.without_suspects)]);
        }
        let _ = writeln!(text, "\n{}", table.to_string().trim_end());
    }
    text + "\n" + &coverage(audit)
}

fn finding(text: &mut String, finding: &Finding) {
    let basis = match (finding.basis, finding.chance, &finding.model) {
        (Basis::ModelLabelled, _, Some(model)) => format!("; model-labelled, by {model}"),
        (_, Some(chance), _) => format!("; {:.0}% likely flawed", (100.0 * chance).min(99.0)),
        _ => String::new(),
    };
    let way = if finding.pushes == Direction::Down { "down" } else { "up" };
    let mut title = format!("{} (pushes scores {way}{basis})", finding.check.title());
    title[..1].make_ascii_uppercase();
    let shift = match &finding.shift {
        Shift { by: 0.0, .. } => "No score would move.".to_owned(),
        Shift { system: Some(system), by } => format!("{by:+.4} at most, for `{system}`."),
        Shift { system: None, by } => format!("{by:+.4} at most."),
    };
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

fn coverage(audit: &Audit) -> String {
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    for it in &audit.checks {
        lacking.entry(it.needs).or_default().push(it.check.title());
    }
    let line = |(needs, checks): (Option<&str>, Vec<&str>)| match needs {
        None => wrap(&format!("Checked: {}.", checks.join("; "))),
        Some(needs) => wrap(&format!("Not checked without {needs}: {}.", checks.join("; "))),
    };
    let notes = audit.notices.iter().map(|notice| hang("Note: ", notice));
    lacking.into_iter().map(line).chain(notes).collect::<Vec<_>>().join("\n")
}
