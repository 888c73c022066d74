//! A chemical formula gives a mass, and the mass gives a heat. Held out: the heat gives the warming.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers};

const ELEMENTS: [(char, i64); 7] =
    [('C', 12), ('H', 1), ('O', 16), ('N', 14), ('S', 32), ('P', 31), ('F', 19)];

/// Writes this many element symbols, in brackets at most `depth` deep, and gives their mass.
fn formula(draw: &mut Draw, mut symbols: usize, depth: usize, text: &mut String) -> i64 {
    let (mut mass, mut last) = (0, None);
    while symbols > 0 {
        let count = draw.values.int(2, 9);
        if depth > 0 && symbols > 2 && draw.shape.below(3) == 0 {
            let inner = 2 + draw.shape.below((symbols - 2).min(4 * depth));
            text.push('(');
            mass += count * formula(draw, inner, depth - 1, text);
            *text += &format!("){count}");
            symbols -= inner;
        } else {
            let known = ELEMENTS.len().min(draw.level + 1);
            let element = last.map_or(0, |last| last + 1) + draw.shape.below(known - 1);
            let (symbol, weight) = ELEMENTS[*last.insert(element % known)];
            *text += &format!("{symbol}{count}");
            mass += count * weight;
            symbols -= 1;
        }
    }
    mass
}

pub fn make(draw: &mut Draw) -> Question {
    let (mut text, symbols, depth) = (String::new(), draw.size() + 1, draw.level.min(8) / 2);
    let mass = formula(draw, symbols, depth, &mut text);
    let known = ELEMENTS.iter().take(draw.level + 1);
    let rules = format!(
        "Take the atomic masses, in g/mol, to be {}. An imaginary compound has this formula:",
        joined(known.map(|(symbol, weight)| format!("{symbol} = {weight}")), ", ")
    );
    let (capacity, warming) = (draw.values.int(2, 4), draw.values.int(10, 99));
    let (heat, given) =
        (mass * capacity * warming, format!("Its specific heat is {capacity} J/(g K)."));
    let (ask, answer) = match draw.held_out {
        false => (format!("{given} How many joules warm one mole of it by {warming} K?"), heat),
        // With a remainder, or the answer would be one of the heat's few small factors.
        true => {
            let heat = heat * draw.size() as i64 + draw.values.int(0, heat);
            let ask =
                format!("By how many kelvins, rounded down, do {heat} J warm one mole of it?");
            (format!("{given} {ask}"), heat / (mass * capacity))
        }
    };
    Question { rules, data: vec![text], ask, answer }
}

/// Reads the formula from the right, with a stack of multipliers.
pub fn check(text: &Text) -> Vec<i64> {
    let weight = |symbol| numbers(between(text.rules, &format!("{symbol} = "), ","))[0];
    let (mut mass, mut count, mut factors) = (0, 1, vec![1]);
    for sign in text.data[0].chars().rev() {
        let factor = factors[factors.len() - 1] * std::mem::replace(&mut count, 1);
        match (sign, sign.to_digit(10)) {
            (_, Some(digit)) => count = digit.into(),
            (')', _) => factors.push(factor),
            ('(', _) => factors.truncate(factors.len() - 1),
            _ => mass += factor * weight(sign),
        }
    }
    let given = numbers(text.ask);
    let per_kelvin = mass * given[0];
    match text.ask.contains("kelvins") {
        true => vec![given[1] / per_kelvin],
        false => vec![per_kelvin * given[1]],
    }
}
