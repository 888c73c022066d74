//! The code in a reply.

use crate::text::span_of;

/// The longest fenced block, since the others are mostly examples of its use, or else all the text.
/// A block that is never closed runs to the end.
pub fn find(text: &str) -> &str {
    let mut blocks = Vec::new();
    // Where the present block starts, and the length and indentation of its fence.
    let mut open = None;
    for line in text.split_inclusive('\n') {
        let (span, rest) = (span_of(text, line), line.trim().trim_start_matches('`'));
        let (ticks, indent) =
            (line.trim().len() - rest.len(), line.len() - line.trim_start().len());
        match open {
            None if ticks >= 3 && !rest.contains('`') => open = Some((span.end, ticks, indent)),
            Some((start, least, outer))
                if ticks >= least && rest.is_empty() && indent < outer + 4 =>
            {
                blocks.push(&text[start..span.start]);
                open = None;
            }
            _ => {}
        }
    }
    blocks.extend(open.map(|(start, ..)| &text[start..]));
    blocks.into_iter().max_by_key(|block| block.len()).unwrap_or(text)
}

/// Without blank lines around it. The first line keeps its indentation.
pub fn trim(code: &str) -> &str {
    let blank = &code[..code.len() - code.trim_start().len()];
    code[blank.rfind('\n').map_or(0, |at| at + 1)..].trim_end()
}
