//! A sum of numbers in rare notations. Held out: find the term that is missing from a total.

use std::collections::BTreeSet;

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, joined, numbers};

const NOTATIONS: [(&str, &str); 6] = [
    ("Roman", "the usual Roman numerals"),
    ("Column", "letters that count like a spreadsheet's columns: A is 1, Z is 26, AA is 27"),
    ("Ternary", "places worth 1, 3, 9 and so on from the right, where the digit T is minus one"),
    ("Factorial", "places worth 1, 2, 6, 24, 120 and so on from the right"),
    ("Negabinary", "places worth 1, -2, 4, -8 and so on from the right"),
    ("Fibonacci", "places worth 1, 2, 3, 5, 8 and so on from the right"),
];

pub fn make(draw: &mut Draw) -> Question {
    let largest = (50 * (draw.level as i64).pow(2)).min(3999);
    let (mut used, mut data, mut sum) = (BTreeSet::new(), Vec::new(), 0);
    for _ in 0..=draw.size() {
        let (kind, value) = (draw.kind(NOTATIONS.len()), draw.values.int(2, largest));
        used.insert(kind);
        data.push(format!("{}: {}", NOTATIONS[kind].0, write(kind, value)));
        sum += value;
    }
    let legend =
        used.into_iter().map(|kind| format!("{} is {}.", NOTATIONS[kind].0, NOTATIONS[kind].1));
    let rules = format!("Each line has a notation and a number in it.\n{}", joined(legend, "\n"));
    if !draw.held_out {
        return Question { rules, data, ask: "What is their sum, in decimal?".into(), answer: sum };
    }
    let answer = draw.values.int(10, 2 * largest);
    let ask =
        format!("These and one more number add up to {}. What is it, in decimal?", sum + answer);
    Question { rules, data, ask, answer }
}

fn write(kind: usize, mut value: i64) -> String {
    let mut text = String::new();
    if kind == 0 {
        let worths = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
        for (sign, worth) in "M CM D CD C XC L XL X IX V IV I".split(' ').zip(worths) {
            text += &sign.repeat((value / worth) as usize);
            value %= worth;
        }
    } else if kind == 5 {
        let places = std::iter::successors(Some((1, 2)), |(a, b)| Some((*b, a + b)));
        let places: Vec<i64> = places.map(|pair| pair.0).take_while(|a| *a <= value).collect();
        for place in places.into_iter().rev() {
            text.push(if place <= value { '1' } else { '0' });
            value %= place;
        }
    }
    while value != 0 {
        let radix = text.len() as i64 + 2;
        let (digit, rest) = match kind {
            1 => (b'A' + ((value - 1) % 26) as u8, (value - 1) / 26),
            2 => (b"01T"[(value % 3) as usize], (value + 1) / 3),
            3 => (b'0' + (value % radix) as u8, value / radix),
            _ => (b'0' + (value & 1) as u8, (value - (value & 1)) / -2),
        };
        text.insert(0, digit.into());
        value = rest;
    }
    text
}

/// Reads each numeral back, from the right.
pub fn check(text: &Text) -> Vec<i64> {
    let mut sum = 0;
    for (notation, digits) in text.data.iter().filter_map(|line| line.split_once(": ")) {
        let (mut place, mut last) = (1, 1);
        for (digit, at) in digits.bytes().rev().zip(2..) {
            let plain = i64::from(digit) - i64::from(b'0');
            let (worth, next) = match notation {
                "Roman" => {
                    let signs = b"IVXLCDM".iter().zip([1, 5, 10, 50, 100, 500, 1000]);
                    let worth: i64 = signs.filter(|sign| *sign.0 == digit).map(|sign| sign.1).sum();
                    (if worth < place { -worth } else { worth }, worth)
                }
                "Column" => (i64::from(digit - b'A' + 1) * place, place * 26),
                "Ternary" => (if digit == b'T' { -place } else { plain * place }, place * 3),
                "Factorial" => (plain * place, place * at),
                "Negabinary" => (plain * place, place * -2),
                _ => (plain * place, place + last),
            };
            (sum, last, place) = (sum + worth, place, next);
        }
    }
    vec![numbers(text.ask).first().map_or(sum, |total| total - sum)]
}
