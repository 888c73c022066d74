use abn_analysis::Ruling;

use super::{GateView, SHOWN, blockers, demand, finding, word};
use crate::chapter::Chapter;
use crate::section::Section;
use crate::table::{Link, Table};
use crate::text::{hang, plain, wrap};

impl GateView<'_> {
    pub fn terminal(&self) -> String {
        let headline = format!("{}: {}", word(self.gate.verdict), self.subject(plain));
        let mut lines = vec![wrap(&headline), String::new()];
        for check in self.checks() {
            let lead = format!("{:11}", word(check.found.verdict));
            lines.push(hang(&lead, &format!("{}: {}", demand(&check.rule), finding(check))));
            lines.extend(blockers(check, plain).iter().map(|task| hang("           - ", task)));
        }
        lines.push(String::new());
        lines.extend(self.notes(plain).iter().map(|note| hang("Note: ", note)));
        lines.join("\n")
    }

    pub fn chapter(&self) -> Chapter {
        let mut checks = Table::new(&["Verdict", "Check", "Found"], &[]);
        let mut tasks = Table::new(&["Task", "Check"], &[]);
        for check in self.checks() {
            checks.row([word(check.found.verdict), &demand(&check.rule), &finding(check)]);
            let decisive = check.found.tasks.iter().filter(|it| it.verdict == check.found.verdict);
            let mut links = decisive.take(SHOWN).map(|it| Link::task(&it.task));
            for line in blockers(check, plain) {
                tasks.row([line, demand(&check.rule)]).link(links.next().unwrap_or_default());
            }
        }
        let note = "A check passes or fails only when its interval settles it. The gate passes if every check does.";
        let mut sections =
            vec![Section::new("Checks", checks, note), Section::new("Deciding tasks", tasks, "")];
        sections.retain(|section| !section.is_empty());
        Chapter {
            title: "Gate",
            headline: format!("{}: {}", word(self.gate.verdict), self.subject(plain)),
            notices: self.notes(plain),
            sections,
            ..Chapter::default()
        }
    }

    /// Names stay out of the table, where a `|` would end a cell even in a code span.
    pub fn markdown(&self) -> String {
        let mut text = format!(
            "### abn gate: {}\n\n{}\n\n| Verdict | Check | Found |\n|---|---|---|\n",
            word(self.gate.verdict),
            self.subject(code)
        );
        for check in self.checks() {
            let verdict = word(check.found.verdict);
            text += &format!("| **{verdict}** | {} | {} |\n", demand(&check.rule), finding(check));
        }
        let lists = self.checks().map(|check| (demand(&check.rule), blockers(check, code)));
        for (title, items) in lists.chain([("Notes".into(), self.notes(code))]) {
            if !items.is_empty() {
                text += &format!("\n{title}:\n\n- {}\n", items.join("\n- "));
            }
        }
        text
    }

    /// An undecided check is an error, as CI servers show a skipped test as a success.
    pub fn junit(&self) -> String {
        let count = |ruling| self.checks().filter(|check| check.found.verdict == ruling).count();
        let counts = format!(
            r#"tests="{}" failures="{}" errors="{}""#,
            self.checks().count(),
            count(Ruling::Fail),
            count(Ruling::Undecided)
        );
        let lines = |texts: Vec<String>| Vec::from_iter(texts.iter().map(|it| xml(it))).join("\n");
        let name = xml(self.candidate);
        let mut text = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
             <testsuite name=\"abn gate: {name}\" {counts}>\n"
        );
        for check in self.checks() {
            let (found, tasks) = (xml(&finding(check)), lines(blockers(check, plain)));
            let body = match check.found.verdict {
                Ruling::Pass => format!("<system-out>{found}</system-out>"),
                Ruling::Fail => format!("<failure message=\"{found}\">{tasks}</failure>"),
                Ruling::Undecided => {
                    format!("<error type=\"undecided\" message=\"{found}\">{tasks}</error>")
                }
            };
            let demand = xml(&demand(&check.rule));
            text += &format!(
                "    <testcase classname=\"{name}\" name=\"{demand}\">{body}</testcase>\n"
            );
        }
        let about = lines([vec![self.subject(plain)], self.notes(plain)].concat());
        text + &format!("    <system-out>{about}</system-out>\n  </testsuite>\n</testsuites>\n")
    }
}

/// A code span. Escaping would not do: GitHub makes links and mentions of plain text.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let gap = if longest > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{gap}{}{gap}{fence}", plain(text))
}

fn xml(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(c)),
        // XML has no way to write these.
        '\u{fffe}' | '\u{ffff}' => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    plain(text).chars().map(escape).collect()
}
