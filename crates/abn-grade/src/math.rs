//! Mathematical answers, in LaTeX or plain notation.

mod complex;
mod cursor;
mod object;
mod parse;
mod relation;
mod scalar;

use abn_core::Task;
use serde_json::Value;

pub use self::object::Object;
use self::object::Shape;
use crate::marker::{Kind, markers};
use crate::text::{first_sentence, last_line, span_of};
use crate::{Span, number};

/// Longer answers are compared as text. The longest in MATH-500 has under 100 bytes.
const LONGEST: usize = 2000;

/// Finds the answer in a reply.
pub fn find(text: &str, task: &Task) -> Option<(Object, Span)> {
    let part = locate(text)?;
    Some((read(part, task), span_of(text, part)))
}

/// Reads a text that is nothing but an answer.
pub fn read(text: &str, task: &Task) -> Object {
    let text = trimmed(text);
    let object = parsed(text).and_then(|object| object.canonical(shape(task)));
    object.unwrap_or_else(|| {
        let text = if text.len() > LONGEST { text.to_owned() } else { cursor::normalise(text) };
        let text = text.replace(r"\dfrac", r"\frac").to_lowercase();
        Object::Text(text.replace(|c: char| c.is_whitespace() || "⟦⟧".contains(c), ""))
    })
}

fn parsed(text: &str) -> Option<Object> {
    let is_word = text.len() > 2
        && text.chars().all(char::is_alphabetic)
        && !["inf", "infinity"].contains(&text)
        && parse::function(text.trim_end_matches(['x', 'y'])).is_none();
    if text.len() > LONGEST || is_word {
        return None;
    }
    let text = cursor::normalise(text);
    parse::parse(&text).or_else(|| {
        // In `\angle ABC = 90`, the left side only names what was asked for.
        let (name, value) = text.rsplit_once('=')?;
        let hedged = name.contains(" or ")
            || name.contains(" and ")
            || name.contains(", ") && name.contains('=');
        parse::parse(value).filter(|_| !hedged && !name.ends_with(['<', '>', '!']))
    })
}

fn shape(task: &Task) -> Shape {
    let targets = match &task.target {
        Some(Value::Array(all)) => all.as_slice(),
        one => one.as_slice(),
    };
    let objects = targets.iter().filter_map(|target| parsed(trimmed(target.as_str()?)));
    objects.fold(Shape::default(), |shape, target| Shape {
        tuple: shape.tuple || matches!(target, Object::Sequence(['(', ')'], _)),
        equation: shape.equation || target.has_equation(),
    })
}

fn trimmed(text: &str) -> &str {
    let markup = |c: char| c.is_whitespace() || "*`\"".contains(c);
    text.trim_start_matches(markup).trim_end_matches(|c| markup(c) || c == '.')
}

fn locate(text: &str) -> Option<&str> {
    let mut words = None;
    let mut all = markers(text);
    // Parsing costs more than scanning, and no reply needs more tries than this.
    for _ in 0..16 {
        let Some(marker) = all.next() else { break };
        if marker.kind == Kind::Boxed {
            // Several boxes in a row are a list.
            let mut span = span_of(text, marker.text);
            for earlier in all.take_while(|earlier| earlier.kind == Kind::Boxed) {
                let earlier = span_of(text, earlier.text);
                let between = text.get(earlier.end..span.start).filter(|it| it.len() < 40);
                let joint = between.map(|it| cursor::normalise(it).replace([' ', '{', '}'], ""));
                if !joint.is_some_and(|it| [",", "and", "or", ",and"].contains(&it.as_str())) {
                    break;
                }
                span.start = earlier.start;
            }
            let is_list = span.len() > marker.text.len();
            let whole = || {
                Some(
                    &text
                        [text[..span.start].rfind('{')?..=span.end + text[span.end..].find('}')?],
                )
            };
            return is_list.then(whole).flatten().or(Some(marker.text));
        }
        let sentence = trimmed(first_sentence(marker.text));
        if parsed(sentence).is_some() {
            return Some(sentence);
        }
        if let Some(formula) = formulas(sentence).next() {
            return Some(formula);
        }
        let is_short = sentence.split_whitespace().nth(2).is_none() && !sentence.is_empty();
        if is_short && marker.kind != Kind::Phrase {
            return Some(sentence);
        }
        words = words.or(is_short.then_some(sentence));
    }
    words.or_else(|| unmarked(text))
}

/// A last line that is a formula, or else the last formula or number.
fn unmarked(text: &str) -> Option<&str> {
    let line = trimmed(last_line(text)?);
    if parsed(line).is_some() || text.split_whitespace().nth(1).is_none() {
        return Some(line);
    }
    let number = number::find(text).map(|(_, span)| &text[span]);
    let end = |part: &&str| span_of(text, part).end;
    let last = number.into_iter().chain(formulas(text).last()).max_by_key(end);
    last.or(Some(trimmed(text)))
}

/// What stands between `$`, `$$`, `\(` or `\[` and its partner.
fn formulas(text: &str) -> impl Iterator<Item = &str> {
    const PAIRS: [(&str, &str); 4] = [("$$", "$$"), ("$", "$"), (r"\(", r"\)"), (r"\[", r"\]")];
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at += text[at..].find(['$', '\\'])?;
            let near = &text[at..text.floor_char_boundary(at + LONGEST / 4)];
            let found = PAIRS.iter().find_map(|(open, close)| {
                let (inside, after) = near.strip_prefix(open)?.split_once(close)?;
                // "$5 and $6" are prices.
                let prices = after.starts_with(|c: char| c.is_ascii_digit());
                (!prices && !inside.trim().is_empty()).then_some((inside, close.len()))
            });
            if let Some((inside, close)) = found {
                at = span_of(text, inside).end + close;
                return Some(inside.trim());
            }
            at += if near.starts_with(r"\$") { 2 } else { 1 };
        }
    })
}
