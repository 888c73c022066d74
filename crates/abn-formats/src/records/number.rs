//! Numbers as spreadsheets write them in different countries.

const UNKNOWN: [&str; 9] = ["na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "\\n"];
const TRUE: [&str; 10] =
    ["true", "yes", "pass", "passed", "correct", "wahr", "vrai", "verdadero", "vero", "waar"];
const FALSE: [&str; 9] =
    ["false", "no", "fail", "failed", "incorrect", "falsch", "faux", "falso", "onwaar"];

/// Whether a cell is one of the ways to write that there is no value.
pub fn says_unknown(text: &str) -> bool {
    is_among(text, &UNKNOWN)
}

/// A word such as `yes`, `fail` or `WAHR`.
pub fn truth(text: &str) -> Option<bool> {
    is_among(text, &TRUE).then_some(true).or_else(|| is_among(text, &FALSE).then_some(false))
}

/// What comes before a unit of time, and the seconds in that unit.
pub fn time_unit(text: &str) -> Option<(&str, f64)> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let seconds = match &*text[number.len()..].to_lowercase() {
        "ms" => 0.001,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    Some((number.trim_end(), seconds))
}

fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// What a cell's text shows of its decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `3,5` or `1.250,5`: a number only if the mark is a comma.
    Comma,
    /// `1,250` or `1.250`: a thousand times more under one mark than under the other.
    Ambiguous,
    /// `3.5`, `7`, or not a number.
    Other,
}

impl Spelling {
    pub fn of(text: &str) -> Self {
        let text = text.trim();
        if !text.contains([',', '.']) || !is_number(text, ',', &['.', ' ', '\u{a0}', '\u{202f}']) {
            Self::Other
        } else if is_number(text, '.', &[',']) {
            Self::Ambiguous
        } else {
            Self::Comma
        }
    }
}

/// Rewrites a number that has a decimal comma, and leaves any other text as it is.
pub fn with_decimal_point(text: &str) -> String {
    match Spelling::of(text) {
        Spelling::Other => text.to_owned(),
        _ => text.replace(|c: char| c == '.' || c.is_whitespace(), "").replace(',', "."),
    }
}

fn is_number(text: &str, mark: char, separators: &[char]) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    fn unsigned(part: &str) -> &str {
        part.strip_prefix(['-', '+']).unwrap_or(part)
    }
    let (text, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = unsigned(text).split_once(mark).unwrap_or((unsigned(text), "0"));
    let mut groups = whole.split(separators);
    let first = groups.next().unwrap_or_default();
    let can_lead = first.len() <= 3 && !first.starts_with('0');
    digits(first)
        && digits(fraction)
        && digits(unsigned(exponent))
        && groups.all(|group| can_lead && group.len() == 3 && digits(group))
}
