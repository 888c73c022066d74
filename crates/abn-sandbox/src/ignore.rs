//! The patterns of a `.dockerignore` or `.containerignore`, as Docker's reference defines them.

use std::io;
use std::path::Path;

use regex::Regex;

use crate::from_host::Choice;

const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

#[derive(Default)]
pub struct Ignore(Vec<Rule>);

struct Rule {
    pattern: String,
    /// Matches a path and all that is under it.
    paths: Regex,
    /// What all those paths start with.
    start: String,
    is_exception: bool,
}

impl Ignore {
    pub fn of_file(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let wrong = |line| format!("{}:{line}: this is not a pattern", path.display());
        Self::new(&String::from_utf8_lossy(bytes)).map_err(|line| io::Error::other(wrong(line)))
    }

    /// The pattern that matches just this path.
    pub fn literal(path: &str) -> String {
        let escape = |letter| WILDCARDS.contains(&letter).then_some('\\');
        path.chars().flat_map(|letter| escape(letter).into_iter().chain([letter])).collect()
    }

    /// The error is the number of a line that is no pattern.
    fn new(text: &str) -> Result<Self, usize> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let lines = lines.filter(|(line, _)| !line.starts_with('#') && !line.trim().is_empty());
        let rules = lines.map(|(line, number)| Rule::new(line.trim()).ok_or(number));
        rules.collect::<Result<_, _>>().map(Self)
    }

    /// The last line that matches decides.
    pub fn choose(&self, path: &str) -> Choice {
        let last = self.0.iter().rposition(|rule| rule.paths.is_match(path));
        let Some(last) = last.filter(|&last| !self.0[last].is_exception) else {
            return Choice::Take;
        };
        let inside = format!("{path}/");
        let may_lie_inside = |Rule { start, is_exception, .. }: &Rule| {
            *is_exception && (start.starts_with(&inside) || inside.starts_with(start))
        };
        if self.0[last..].iter().any(may_lie_inside) { Choice::Search } else { Choice::Leave }
    }

    /// The patterns after a `!` that match.
    pub fn exceptions_for(&self, path: &str) -> impl Iterator<Item = &str> {
        let found = self.0.iter().filter(move |it| it.is_exception && it.paths.is_match(path));
        found.map(|rule| &*rule.pattern)
    }
}

impl Rule {
    fn new(line: &str) -> Option<Self> {
        let exception = line.strip_prefix('!');
        let mut parts = Vec::new();
        for part in exception.unwrap_or(line).trim().split('/') {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
                name => parts.push(name),
            }
        }
        let pattern = parts.join("/");
        Some(Self {
            paths: Regex::new(&format!("(?s)^{}(/|$)", translate(&pattern)?)).ok()?,
            start: pattern.split(WILDCARDS).next()?.to_owned(),
            is_exception: exception.is_some(),
            pattern,
        })
    }
}

/// A pattern as a regular expression.
fn translate(pattern: &str) -> Option<String> {
    let plain = |letter: char| regex::escape(&letter.to_string());
    let (mut letters, mut regex, mut in_class) = (pattern.chars().peekable(), String::new(), false);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => regex += &plain(letters.next()?),
            '[' if !in_class => regex += letters.next_if_eq(&'^').map_or("[", |_| "[^"),
            ']' | '-' if in_class => regex.push(letter),
            _ if in_class => regex += &plain(letter),
            '*' if letters.next_if_eq(&'*').is_some() => {
                regex += letters.next_if_eq(&'/').map_or(".*", |_| "(.*/)?")
            }
            '*' => regex += "[^/]*",
            '?' => regex += "[^/]",
            _ => regex += &plain(letter),
        }
        in_class = letter == '[' || in_class && letter != ']';
    }
    Some(regex)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_starts_at_the_top_and_the_last_match_decides() {
        for (text, left_out, taken) in [
            ("keys", "keys keys/a", "keys2 a/keys"),
            ("\u{feff}/a/./x/../b/ \r\n# c\r\n\r\n.", "a/b a/b/c", "a #c c"),
            ("*.pem\n*/tmp?", "a.pem .pem a/tmp1/b", "a/b.pem apem a/tmp a/b/tmp1"),
            ("**/.env*\na/**/z\nb/**", ".env a/b/.env.x a/z a/b/c/z b/c", "x.env a/xz b"),
            ("[a-c]1\n[^a]2\n[*.]3\n\\*4\n(5)", "b1 b2 *3 *4 (5)", "d1 a2 a3 a4 5"),
            ("*.key\n! p*.key\nprod.key", "a.key prod.key", "public.key"),
            ("*\n!src\nsrc/secret", "a a/b src/secret/c", "src src/a"),
        ] {
            let ignore = Ignore::new(text).unwrap();
            for (paths, is_taken) in [(left_out, false), (taken, true)] {
                for path in paths.split(' ') {
                    assert_eq!(ignore.choose(path) == Choice::Take, is_taken, "{path} in {text}");
                }
            }
        }
        assert_eq!(Ignore::new("a\n\n[b").err(), Some(3));
    }

    #[test]
    fn an_ignored_folder_is_opened_only_for_an_exception() {
        let ignore = Ignore::new("!c/x\n*\n!a/x/*.py\n!README").unwrap();
        let choices = ["a", "a/x", "a/y", "c"].map(|path| ignore.choose(path));
        assert_eq!(choices, [Choice::Search, Choice::Search, Choice::Leave, Choice::Leave]);
    }
}
