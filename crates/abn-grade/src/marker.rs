//! The ways in which a reply says "this is my answer".

use crate::text::{after_any, after_word, ends_with_any};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `\boxed{9}`
    Boxed,
    /// `Final answer: 9`, `#### 9`, `<answer>9</answer>` or `"answer": "9"`
    Final,
    /// `Answer: 9`, which may also open a worked solution.
    Label,
    /// `the answer is 9`, which may also be a remark about the answer.
    Phrase,
}

pub struct Marker<'a> {
    pub kind: Kind,
    /// What it points at: the contents of a box or tag, or else the rest of the line.
    pub text: &'a str,
}

/// The markers, last first. None reads past the next, which keeps the whole scan linear.
pub fn markers(text: &str) -> impl Iterator<Item = Marker<'_>> {
    let mut end = text.len();
    // These bytes are rare, and every marker has one: ansWer, boXed, fboX, #.
    let mut at = text.len();
    std::iter::from_fn(move || {
        loop {
            at = text.as_bytes()[..at]
                .iter()
                .rposition(|byte| matches!(byte, b'w' | b'W' | b'x' | b'#'))?;
            let is = |back: usize, word: &str| {
                let start = at.checked_sub(back)?;
                let found = text.get(start..end.min(start + word.len()))?;
                found.eq_ignore_ascii_case(word).then_some(start)
            };
            let (start, marker) = if let Some(start) = is(3, "answer") {
                (start, worded(&text[..start], &text[start + 6..end]))
            } else if let Some(start) = is(3, "\\boxed") {
                (start, boxed(&text[start + 6..end]))
            } else if let Some(start) = is(4, "\\fbox") {
                (start, boxed(&text[start + 5..end]))
            } else if let Some(start) = is(3, "####") {
                (start, hashes(&text[start + 4..end], end == text.len()))
            } else {
                continue;
            };
            at = start;
            if let Some(marker) = marker {
                end = start;
                if !marker.text.is_empty() {
                    return Some(marker);
                }
            }
        }
    })
}

fn marker(kind: Kind, text: &str) -> Option<Marker<'_>> {
    let text = text.trim();
    Some(Marker { kind, text })
}

fn boxed(rest: &str) -> Option<Marker<'_>> {
    let Some(inside) = rest.trim_start().strip_prefix('{') else {
        return marker(Kind::Boxed, rest.split(['$', '\n']).next()?);
    };
    let (mut depth, mut escaped) = (0, false);
    let close = inside.bytes().position(|byte| {
        match byte {
            b'{' if !escaped => depth += 1,
            b'}' if !escaped => depth -= 1,
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
        depth < 0
    });
    marker(Kind::Boxed, &inside[..close.unwrap_or(0)])
}

/// Markdown headings also start with `####`, but they have words in them and text below them.
fn hashes(rest: &str, is_last: bool) -> Option<Marker<'_>> {
    let (line, below) = rest.split_once('\n').unwrap_or((rest, ""));
    let heading = line.contains(char::is_alphabetic) && !(is_last && below.trim().is_empty());
    marker(Kind::Final, if heading { "" } else { line })
}

/// Reads what surrounds the word "answer".
fn worded<'a>(before: &str, rest: &'a str) -> Option<Marker<'a>> {
    if before.ends_with(char::is_alphanumeric) {
        return None;
    }
    if let Some(inside) = rest.strip_prefix('>').filter(|_| before.ends_with('<')) {
        return marker(Kind::Final, inside.split("</").next()?);
    }
    if let Some(value) = rest.strip_prefix("\":") {
        return marker(Kind::Final, json_value(value.trim_start()));
    }
    let lead = before.trim_end_matches([' ', '_']);
    // "Let us check our answer:" is followed by working.
    let verb = lead.trim_end_matches(char::is_alphabetic).strip_suffix(' ').unwrap_or("");
    if ends_with_any(verb, &["check", "checking", "verify", "verifying"]) {
        return None;
    }
    let is_final = ends_with_any(lead, &["final"]);
    let label = if is_final { Kind::Final } else { Kind::Label };
    let rest = rest.trim_start_matches(['*', '_', ' ', '}']);
    if let Some(rest) = rest.strip_prefix([':', '：', '=']) {
        return marker(label, line(rest));
    }
    if rest.starts_with(['\n', '\r']) {
        let lead = lead[..lead.len() - if is_final { 5 } else { 0 }].trim_end_matches(' ');
        let heading = lead.is_empty() || lead.ends_with(['\n', '#', '*']);
        return heading.then(|| marker(label, line(rest)))?;
    }
    let rest = match after_word(rest, "to") {
        // "The answer to the riddle is"
        Some(subject) => {
            let subject = &subject[..subject.floor_char_boundary(80)];
            let verb = subject.split(['.', ',', '\n']).next()?.find(" is")?;
            &rest["to".len() + verb + 1..]
        }
        None => rest,
    };
    let rest = after_any(rest, &["is", "would be", "should be", "must be", "will be"])?;
    let text = line(rest.trim_start_matches([' ', ':']));
    let remark = after_any(text, &["correct", "helpful", "consistent", "reasonable"]).is_some();
    marker(Kind::Phrase, if remark { "" } else { text })
}

/// The first line that holds more than markup.
fn line(rest: &str) -> &str {
    let rest = ["**:", "** ", "__ ", "}"]
        .iter()
        .find_map(|closing| rest.strip_prefix(closing))
        .unwrap_or(rest);
    let markup = |line: &str| matches!(line, "" | "**" | "$$" | "\\[") || line.starts_with("```");
    let mut lines = rest.lines().map(str::trim);
    lines.find(|line| !markup(line)).unwrap_or(&rest[..0])
}

/// Reads leniently, since models often break the JSON around a good answer.
fn json_value(rest: &str) -> &str {
    let line = rest.lines().next().unwrap_or(rest);
    let (value, close) = match line.strip_prefix('"') {
        Some(string) => {
            let mut quotes = string.match_indices('"').map(|(at, _)| at);
            (string, quotes.find(|&at| !string[..at].ends_with('\\')))
        }
        None if line.starts_with('[') => (line, line.rfind(']').map(|at| at + 1)),
        None => (line, line.find([',', '}'])),
    };
    &value[..close.unwrap_or(value.len())]
}
