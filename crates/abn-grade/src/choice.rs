//! Which choice a reply picks.

use crate::Span;
use crate::marker::{Kind, markers};
use crate::text::{
    after_any, bare, ends_with_any, first_sentence, last_line, occurrences, span_of,
};

/// A capital letter and its place. A hedge, such as `A or B`, has all its letters.
type Pick = (String, Span);

pub fn find(text: &str, choices: &[String]) -> Option<Pick> {
    let reader = Reader { text, choices };
    markers(text)
        .find_map(|marker| {
            reader.leading(marker.text).or_else(|| match marker.kind {
                Kind::Phrase => None,
                _ => reader.only(first_sentence(marker.text)),
            })
        })
        .or_else(|| reader.endorsed())
        .or_else(|| reader.set_apart())
        .or_else(|| reader.only(text))
}

/// The letter that a target names, as `B`, as `(B)` or by the choice's text.
pub fn target(text: &str, choices: &[String]) -> Option<String> {
    let reader = Reader { text, choices };
    let by_letter = match bare(text).trim_matches(['(', ')']).as_bytes() {
        [letter] if reader.offers(*letter) => Some(letter.to_ascii_uppercase()),
        _ => None,
    };
    let by_text = || reader.lettered().find(|(_, choice)| *choice == bare(text));
    let letter = by_letter.or_else(|| Some(by_text()?.0))?;
    Some(char::from(letter).into())
}

struct Reader<'a> {
    text: &'a str,
    choices: &'a [String],
}

const OPENERS: [char; 10] = [' ', '*', '_', '`', '"', '\'', '$', '(', '[', '{'];
const CLOSERS: [char; 10] = [' ', '*', '_', '`', '"', '\'', '$', ')', ']', '}'];

impl<'a> Reader<'a> {
    /// A task that has its choices in its input does not say how many there are.
    fn offers(&self, letter: u8) -> bool {
        let index = || usize::from(letter.to_ascii_uppercase() - b'A');
        letter.is_ascii_alphabetic() && (self.choices.is_empty() || index() < self.choices.len())
    }

    fn lettered(&self) -> impl Iterator<Item = (u8, &'a str)> {
        (b'A'..=b'Z')
            .zip(self.choices.iter().map(|choice| bare(choice)))
            .filter(|(_, choice)| !choice.is_empty())
    }

    fn pick(&self, at: usize) -> Pick {
        (self.text[at..=at].to_ascii_uppercase(), at..at + 1)
    }

    /// Whether the byte at `at` names a choice, and is not a word or a part of one.
    fn is_letter(&self, at: usize) -> bool {
        let letter = self.text.as_bytes()[at];
        if !self.offers(letter) {
            return false;
        }
        let (before, after) = (&self.text[..at], &self.text[at + 1..]);
        let joined = after.strip_prefix(['.', '\'', '’', '-']).unwrap_or(after);
        let lead = before.strip_suffix(['.', '\'', '’', '-']).unwrap_or(before);
        if lead.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '°' || c == '\\')
            || joined.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '+' || c == '#')
        {
            return false;
        }
        if letter.is_ascii_lowercase() {
            return before.ends_with('(') && after.starts_with(')');
        }
        let next = after.strip_prefix(' ').map(|next| next.trim_start_matches(['*', '"']));
        let Some(next) = next.filter(|next| next.starts_with(char::is_alphanumeric)) else {
            return true;
        };
        let own_text = |(own, choice)| own == letter && next.starts_with(choice);
        !matches!(letter, b'A' | b'I')
            || ends_with_any(before, &["option ", "choice "])
            || after_any(next, &["is", "because", "since", "or", "and", "as", "seems"]).is_some()
            || self.lettered().any(own_text)
    }

    fn letters(&self, part: &str) -> impl DoubleEndedIterator<Item = usize> {
        span_of(self.text, part).filter(|&at| self.is_letter(at))
    }

    /// The choice that `part` opens with.
    fn leading(&self, part: &'a str) -> Option<Pick> {
        let mut rest = part.trim_start_matches(OPENERS);
        while let Some(after) = ["\\(", "\\text{", "\\textbf{", "\\mathrm{", "\\mathbf{"]
            .iter()
            .find_map(|markup| rest.strip_prefix(markup))
            .or_else(|| {
                after_any(rest, &["option", "choice", "letter", "therefore", "clearly", "probably"])
            })
        {
            rest = after.trim_start_matches(OPENERS);
        }
        let at = span_of(self.text, rest).start;
        let first = *rest.as_bytes().first()?;
        let alone = || rest[1..].starts_with(')') || !rest[1..].contains(char::is_alphanumeric);
        if self.offers(first) && alone() {
            return Some(self.with_hedge(at, rest));
        }
        // Before letters, for choices like "B cells".
        let quoted = [bare(part), rest].into_iter().find_map(|part| {
            let opens = |choice: &str| {
                let head = part.get(..choice.len());
                let head = head.filter(|head| head.eq_ignore_ascii_case(choice));
                head.is_some_and(|head| occurrences(part, head, true).next() == Some(0..head.len()))
            };
            let found =
                self.lettered().filter(|(_, choice)| choice.len() > 1 || !self.offers(first));
            let (letter, choice) = found
                .filter(|(_, choice)| opens(choice))
                .max_by_key(|(_, choice)| (choice.len(), part.starts_with(choice)))?;
            let span = span_of(self.text, &part[..choice.len()]);
            Some((char::from(letter).into(), span))
        });
        quoted.or_else(|| self.is_letter(at).then(|| self.with_hedge(at, rest)))
    }

    /// The letter at `at`, which starts `part`, with any that are offered alongside it.
    fn with_hedge(&self, at: usize, part: &str) -> Pick {
        let mut letters = self.letters(part).filter(|&other| other > at);
        let mut picked = vec![self.pick(at).0];
        let mut end = at + 1;
        while let Some(next) = letters.next().filter(|&next| {
            let between =
                self.text[end..next].trim_start_matches(CLOSERS).trim_end_matches(OPENERS);
            let has_verb =
                after_any(self.text[next + 1..].trim_start_matches(CLOSERS), &["is", "are"]);
            matches!(between, "," | "/" | "or" | "and" | ", or" | ", and") && has_verb.is_none()
        }) {
            picked.push(self.pick(next).0);
            end = next + 1;
        }
        picked.sort();
        picked.dedup();
        (picked.join(" or "), at..end)
    }

    /// The words around a letter, without markup or "option".
    fn context(&self, at: usize) -> (&str, &str) {
        let before = self.text[..at].trim_end_matches(OPENERS);
        let noun = ends_with_any(before, &["option", "choice"]);
        let before = &before[..before.len() - if noun { "option".len() } else { 0 }];
        let after = self.text[at + 1..].trim_start_matches(CLOSERS);
        (before.trim_end_matches([' ', ':', '*', '\n']), after)
    }

    /// The last letter that the reply calls right.
    fn endorsed(&self) -> Option<Pick> {
        const BEFORE: [&str; 7] = [
            "correct option is",
            "correct choice is",
            "best option is",
            "best choice is",
            "i choose",
            "i pick",
            "go with",
        ];
        const AFTER: [&str; 6] = [
            "is correct",
            "is right",
            "is the correct",
            "is the right",
            "is the best",
            "is the answer",
        ];
        let at = self.letters(self.text).rfind(|&at| {
            let (before, after) = self.context(at);
            ends_with_any(before, &BEFORE) || after_any(after, &AFTER).is_some()
        })?;
        Some(self.with_hedge(at, self.text[at..].lines().next()?))
    }

    /// A choice that opens the last or the first line, unless that line is an item of a list.
    fn set_apart(&self) -> Option<Pick> {
        let opening = |line: &'a str| {
            let pick = self.leading(line)?;
            let end = span_of(self.text, line).end;
            let rest = self.text[pick.1.end..end].trim_start_matches([' ', '*']);
            (!rest.starts_with(char::is_alphanumeric) && !self.is_rejected(pick.1.start))
                .then(|| (pick, !rest.contains(char::is_alphanumeric)))
        };
        let lines = || self.text.lines().map(str::trim).filter(|line| !line.is_empty());
        let outside_list = |line: Option<&'a str>, neighbour: Option<&'a str>| {
            let (pick, alone) = opening(line?)?;
            let listed = neighbour.and_then(opening).is_some_and(|other| other.1 == alone);
            (!listed).then_some(pick)
        };
        outside_list(last_line(self.text), lines().nth_back(1))
            .or_else(|| outside_list(lines().next(), lines().nth(1)))
    }

    fn is_rejected(&self, at: usize) -> bool {
        if !self.text.is_char_boundary(at + 1) {
            return false;
        }
        let (before, after) = self.context(at);
        ends_with_any(before, &["not", "isn't", "rule out"])
            || after_any(after, &["is not", "is wrong", "is incorrect", "is false"]).is_some()
    }

    /// The one choice that `part` speaks of: as `(B)`, by its text, or as a bare letter.
    fn only(&self, part: &str) -> Option<Pick> {
        let unanimous = |mut picks: &mut dyn Iterator<Item = Pick>| {
            let first = picks.next()?;
            Some(Iterator::all(&mut picks, |pick| pick.0 == first.0).then_some(first))
        };
        let letters = || self.letters(part).filter(|&at| !self.is_rejected(at));
        let bracketed = letters().filter(|&at| self.text[at + 1..].starts_with(')'));
        let start = span_of(self.text, part).start;
        let lower = part.to_ascii_lowercase();
        let mut quoted = self.lettered().filter_map(|(letter, choice)| {
            let choice = choice.to_ascii_lowercase();
            let span = occurrences(&lower, &choice, true)
                .find(|span| !self.is_rejected(start + span.start))?;
            Some((char::from(letter).into(), start + span.start..start + span.end))
        });
        unanimous(&mut bracketed.map(|at| self.pick(at)))
            .or_else(|| unanimous(&mut quoted).flatten().map(Some))
            .or_else(|| unanimous(&mut letters().map(|at| self.pick(at))))?
    }
}
