/// The columns that terminal output keeps within.
pub(crate) const WIDTH: usize = 80;

/// Text from a user or a model, as one harmless line: whatever could steer a terminal, start a
/// line or reorder one is spelt out, as `\n` or `\u{1b}`.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // Line and paragraph separators, then the bidirectional overrides and isolates.
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A paragraph, made [`plain`] and filled to 80 columns, with no newline at its end.
pub fn wrap(text: &str) -> String {
    hang("", text)
}

/// The same after a lead such as `Note: `, under which later lines are indented.
pub fn hang(lead: &str, text: &str) -> String {
    fill(lead, &" ".repeat(lead.len()), text)
}

/// One of several, whose later lines are indented to show where the next begins.
pub(crate) fn item(text: &str) -> String {
    fill("", "   ", text)
}

fn fill(lead: &str, indent: &str, text: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(lead)
        .subsequent_indent(indent);
    textwrap::fill(&plain(text), options)
}
