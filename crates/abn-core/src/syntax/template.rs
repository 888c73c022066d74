//! The limits on a template, which is a program and so can loop.

/// The fuel for filling in one template. Each instruction takes one step, and so do 64 bytes of
/// text, so it bounds memory too.
pub const MAX_STEPS: u64 = 4_000_000;
/// The engine recurses once for each link of `a ~ b ~ c`, so longer code could overflow the stack.
const MAX_CODE: usize = 4000;

pub const SIMPLIFY: &str = "simplify the template, or put the finished text in the task file";

pub fn too_many_steps() -> String {
    format!("it takes more than the limit of {MAX_STEPS} steps")
}

/// Refuses a template that has too much code to compile.
pub fn check(source: &str) -> Result<(), String> {
    match code_length(source) {
        ..=MAX_CODE => Ok(()),
        _ => Err(format!("the template's code is past the limit of {MAX_CODE} characters")),
    }
}

/// What stands in tags, but for spaces and quoted text.
fn code_length(mut rest: &str) -> usize {
    let mut length = 0;
    while let Some((_, after)) = rest.split_once('{') {
        rest = after;
        if let Some(comment) = rest.strip_prefix('#') {
            rest = comment.split_once("#}").unwrap_or_default().1;
        } else if let Some(tag) = rest.strip_prefix(['{', '%']) {
            let code;
            (code, rest) = read_tag(tag, if rest.starts_with('{') { "}}" } else { "%}" });
            length += code.chars().count();
            if code.trim_matches(['-', '+']) == "raw" {
                rest = rest.split_once("endraw").unwrap_or_default().1;
            }
        }
    }
    length
}

/// The code up to `close`, with each quoted text as one quote, and what follows it.
fn read_tag<'a>(tag: &'a str, close: &str) -> (String, &'a str) {
    let (mut code, mut quote, mut braces) = (String::new(), None, 0);
    let mut characters = tag.char_indices();
    while let Some((at, character)) = characters.next() {
        match quote {
            Some(_) if character == '\\' => _ = characters.next(),
            Some(_) => quote = quote.filter(|quote| *quote != character),
            None if braces == 0 && tag[at..].starts_with(close) => return (code, &tag[at + 2..]),
            None if character.is_whitespace() => {}
            None => {
                quote = Some(character).filter(|it| matches!(it, '"' | '\''));
                braces += i32::from(character == '{') - i32::from(character == '}');
                code.push(character);
            }
        }
    }
    (code, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_counts() {
        for (source, length) in [
            ("prose { x } {# {{ a }} #}", 0),
            ("{{ a ~ b }} and {% if c %}", 6),
            (r#"{{ "}} \" long" ~ a }} b"#, 3),
            ("{{ {1: {2: 3}}.a }} b", 11),
            ("{%- raw %}{{ it's {% endraw %}{{ a }}", 5),
        ] {
            assert_eq!(code_length(source), length, "{source}");
        }
    }
}
