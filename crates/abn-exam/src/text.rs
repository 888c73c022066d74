//! How checkers read a task. They see only what a model would, and that text is abn's own.

/// A question's three paragraphs.
pub struct Text<'a> {
    pub rules: &'a str,
    pub data: Vec<&'a str>,
    pub ask: &'a str,
}

impl<'a> Text<'a> {
    pub fn of(input: &'a str) -> Self {
        let parts: Vec<_> = input.split("\n\n").collect();
        Self { rules: parts[0], data: parts[1].lines().collect(), ask: parts[2] }
    }
}

/// The runs of digits, in order.
pub fn numbers(text: &str) -> Vec<i64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

pub fn words(text: &str) -> Vec<&str> {
    text.split([' ', '\n']).map(|word| word.trim_matches([',', '.', ':', '?'])).collect()
}

pub fn between<'a>(text: &'a str, before: &str, after: &str) -> &'a str {
    let rest = text.split_once(before).map_or("", |(_, rest)| rest);
    rest.split_once(after).map_or(rest, |(inside, _)| inside)
}

pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, gap: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(gap)
}
