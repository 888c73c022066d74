//! Answers that are plain text, and the small tools that all readers share.

use crate::Span;
use crate::marker::{Kind, markers};

/// Where `part`, a slice of `text`, lies in it.
pub fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// What follows `word`, if `text` starts with it as a whole word in any letter case.
pub fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(word.len())?;
    (head.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_alphanumeric)).then_some(rest)
}

pub fn after_any<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
    words.iter().find_map(|word| after_word(text, word))
}

pub fn ends_with_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| {
        text.split_at_checked(text.len().saturating_sub(word.len())).is_some_and(|(head, tail)| {
            tail.eq_ignore_ascii_case(word) && !head.ends_with(char::is_alphanumeric)
        })
    })
}

pub fn first_sentence(text: &str) -> &str {
    text.match_indices('.')
        .find(|(at, _)| text[at + 1..].trim_start_matches('*').starts_with(' '))
        .map_or(text, |(at, _)| &text[..at])
}

pub fn last_line(text: &str) -> Option<&str> {
    text.lines().map(str::trim).rfind(|line| !line.is_empty() && *line != "```")
}

/// The text marked as the answer, or else all of it.
pub fn find(text: &str) -> &str {
    markers(text)
        .map(|marker| match marker.kind {
            Kind::Phrase => bare(first_sentence(marker.text)),
            _ => bare(marker.text),
        })
        .find(|answer| !answer.is_empty())
        .unwrap_or_else(|| bare(text))
}

/// Without a closing full stop, or the markup and quotes around it.
pub fn bare<'a>(text: &'a str) -> &'a str {
    const WRAPPERS: [(&str, &str); 12] = [
        ("**", "**"),
        ("**", ""),
        ("", "**"),
        ("*", "*"),
        ("```\n", "```"),
        ("`", "`"),
        ("\"", "\""),
        ("“", "”"),
        ("$", "$"),
        ("\\(", "\\)"),
        ("\\text{", "}"),
        ("", "."),
    ];
    let unwrap = |text: &&'a str| {
        WRAPPERS.iter().find_map(|(open, close)| {
            let inner = text.strip_prefix(open)?.strip_suffix(close)?.trim();
            // An answer made of punctuation alone has no wrapping.
            inner.contains(char::is_alphanumeric).then_some(inner)
        })
    };
    let layers = std::iter::successors(Some(text.trim()), unwrap);
    layers.take(6).last().unwrap_or(text)
}

/// The differences between texts that a grader does not see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blind {
    pub case: bool,
    pub spacing: bool,
}

impl Blind {
    pub fn canonical(self, text: &str) -> String {
        let text = match self.spacing {
            true => text.split_whitespace().collect::<Vec<_>>().join(" "),
            false => text.trim().replace("\r\n", "\n"),
        };
        if self.case { text.to_lowercase() } else { text }
    }
}

/// The places where `needle` occurs, other than as a part of a longer number or, with
/// `whole_words`, of a longer word.
pub fn occurrences<'a>(
    text: &'a str,
    needle: &'a str,
    whole_words: bool,
) -> impl Iterator<Item = Span> + 'a {
    let digit = |c: char| c.is_ascii_digit();
    let word = char::is_alphanumeric;
    text.match_indices(needle).map(|(at, _)| at..at + needle.len()).filter(move |span| {
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let signed = before.strip_suffix(['-', '−']).is_some_and(|before| !before.ends_with(word));
        let left = before.strip_suffix(['.', ',']).unwrap_or(before);
        let right = match after.strip_prefix('.') {
            Some(decimals) => decimals.trim_start_matches('0'),
            None => after.strip_prefix(',').unwrap_or(after),
        };
        let in_number = needle.starts_with(digit) && (signed || left.ends_with(digit))
            || needle.ends_with(digit) && right.starts_with(digit);
        let in_word = needle.starts_with(word) && before.ends_with(word)
            || needle.ends_with(word) && after.starts_with(word);
        !(in_number || whole_words && in_word)
    })
}
