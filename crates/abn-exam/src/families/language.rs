//! A phrase in a made-up language of numbers. Held out: verbs follow their phrases.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, numbers};

const NOUNS: usize = 5;
/// With the number of phrases that each takes. None lets a phrase go unused.
const VERBS: [(usize, &str); 5] = [
    (2, "X plus Y"),
    (2, "the absolute difference between X and Y"),
    (1, "999 minus X"),
    (2, "twice X, plus Y"),
    (1, "seven times X"),
];

struct Language {
    nouns: Vec<(String, i64)>,
    verbs: Vec<String>,
}

impl Language {
    /// Says a phrase with this many verbs, and gives its value.
    fn say(&self, draw: &mut Draw, verbs: usize, said: &mut Vec<String>) -> i64 {
        if verbs == 0 {
            let (noun, value) = &self.nouns[draw.shape.below(self.nouns.len())];
            said.push(noun.clone());
            return *value;
        }
        let kind = draw.kind(VERBS.len());
        said.extend((!draw.held_out).then(|| self.verbs[kind].clone()));
        let is_pair = VERBS[kind].0 == 2;
        let first = if is_pair { draw.shape.below(verbs) } else { verbs - 1 };
        let x = self.say(draw, first, said);
        let y = if is_pair { self.say(draw, verbs - 1 - first, said) } else { 0 };
        said.extend(draw.held_out.then(|| self.verbs[kind].clone()));
        [x + y, (x - y).abs(), 999 - x, 2 * x + y, 7 * x][kind] % 1000
    }
}

pub fn make(draw: &mut Draw) -> Question {
    let mut verbs = draw.values.words(NOUNS + VERBS.len());
    let nouns = verbs.drain(..NOUNS).map(|noun| (noun, draw.values.int(11, 79))).collect();
    let language = Language { nouns, verbs };
    let mut rules = "In a made-up language, every phrase means a number. X and Y stand for whole \
        phrases. After each step, keep only the remainder modulo 1000."
        .to_owned();
    for (noun, value) in &language.nouns {
        rules += &format!("\n`{noun}` means {value}.");
    }
    for (verb, (takes, meaning)) in language.verbs.iter().zip(VERBS).take(draw.level) {
        let phrases = ["X", "X Y"][takes - 1];
        rules += &match draw.held_out {
            false => format!("\n`{verb} {phrases}` means {meaning}."),
            true => format!("\n`{phrases} {verb}` means {meaning}."),
        };
    }
    let (mut said, size) = (Vec::new(), draw.size());
    let answer = language.say(draw, size, &mut said);
    Question {
        rules,
        data: vec![said.join(" ")],
        ask: "What number does this phrase mean?".into(),
        answer,
    }
}

/// Runs the words through a stack, which also shows that they make exactly one phrase.
pub fn check(text: &Text) -> Vec<i64> {
    let entry = |rule| {
        (between(rule, "`", "`").trim_matches(['X', 'Y', ' ']), between(rule, "means ", "."))
    };
    let legend: Vec<_> = text.rules.lines().skip(1).map(entry).collect();
    let verbs_follow = text.rules.contains("`X ");
    let mut words: Vec<_> = text.data[0].split(' ').collect();
    if !verbs_follow {
        words.reverse();
    }
    let mut stack: Vec<i64> = Vec::new();
    for word in words {
        let Some((_, meaning)) = legend.iter().find(|entry| entry.0 == word) else { return vec![] };
        let takes = ['X', 'Y'].into_iter().filter(|name| meaning.contains(*name)).count();
        let mut taken = stack.split_off(stack.len() - takes);
        if !verbs_follow {
            taken.reverse();
        }
        let value = match (*meaning, &taken[..]) {
            (_, []) => numbers(meaning)[0],
            ("X plus Y", [x, y]) => x + y,
            ("twice X, plus Y", [x, y]) => x + x + y,
            ("the absolute difference between X and Y", [x, y]) => x.max(y) - x.min(y),
            ("999 minus X", [x]) => 999 - x,
            ("seven times X", [x]) => x * 7,
            _ => return vec![],
        };
        stack.push(value % 1000);
    }
    if stack.len() == 1 { stack } else { vec![] }
}
