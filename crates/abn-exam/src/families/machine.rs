//! A program for a machine with made-up instructions. Held out: it runs twice, from its last line up.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, numbers, words};

const REGISTERS: [char; 3] = ['A', 'B', 'C'];
const MEANINGS: [&str; 5] = [
    "X n` adds the number n to register X",
    "X Y` adds register Y to register X",
    "X Y` swaps registers X and Y",
    "X` triples register X",
    "X Y` subtracts register Y from register X",
];

pub fn make(draw: &mut Draw) -> Question {
    let (size, names) = (draw.size(), draw.values.words(MEANINGS.len()));
    let mut held = [(); 3].map(|()| draw.values.int(11, 59));
    let mut rules = format!(
        "A machine has the registers A = {}, B = {} and C = {}. They count modulo 1000, so they always \
        hold 0 to 999.",
        held[0], held[1], held[2]
    );
    for (name, meaning) in names.iter().zip(MEANINGS).take(draw.level) {
        rules += &format!("\n`{name} {meaning}.");
    }
    let step = |_| (draw.kind(MEANINGS.len()), draw.shape.pair(3), draw.values.int(11, 59));
    let program: Vec<_> = (0..size).map(step).collect();
    for &(kind, (x, y), amount) in program.iter().cycle().take(size << u8::from(draw.held_out)) {
        match kind {
            0 => held[x] += amount,
            1 => held[x] += held[y],
            2 => held.swap(x, y),
            3 => held[x] *= 3,
            _ => held[x] -= held[y],
        }
        held[x] = held[x].rem_euclid(1000);
    }
    let line = |&(kind, (x, y), amount): &(usize, (usize, usize), i64)| match kind {
        0 => format!("{} {} {amount}", names[kind], REGISTERS[x]),
        3 => format!("{} {}", names[kind], REGISTERS[x]),
        _ => format!("{} {} {}", names[kind], REGISTERS[x], REGISTERS[y]),
    };
    let mut data: Vec<_> = program.iter().map(line).collect();
    if draw.held_out {
        data.reverse();
    }
    let order = if draw.held_out {
        "twice in a row, each time bottom to top"
    } else {
        "once, top to bottom"
    };
    let (_, (last, _), _) = program[size - 1];
    let ask = format!("It runs this program {order}. What does {} hold then?", REGISTERS[last]);
    Question { rules, data, ask, answer: held[last] }
}

/// Works backwards, keeping the answer as a sum of multiples of the registers.
pub fn check(text: &Text) -> Vec<i64> {
    let place = |register: &str| usize::from(register.as_bytes()[0] - b'A');
    let (mut weights, mut constant, mut lines) = ([0; 3], 0, text.data.clone());
    weights[place(between(text.ask, "What does ", " "))] = 1;
    if text.ask.contains("top to bottom") {
        lines.reverse();
    } else {
        lines = lines.repeat(2);
    }
    let legend: Vec<_> = text.rules.lines().map(|rule| (between(rule, "`", " "), rule)).collect();
    for line in lines {
        let parts = words(line);
        let Some((_, rule)) = legend.iter().find(|rule| rule.0 == parts[0]) else { return vec![] };
        let x = place(parts[1]);
        match between(rule, "` ", " ") {
            "adds" if rule.contains("number") => constant += weights[x] * numbers(line)[0],
            "adds" => weights[place(parts[2])] += weights[x],
            "subtracts" => weights[place(parts[2])] -= weights[x],
            "swaps" => weights.swap(x, place(parts[2])),
            _ => weights[x] *= 3,
        }
        weights = weights.map(|weight: i64| weight % 1000);
    }
    let starts = weights.iter().zip(numbers(text.rules)).map(|(weight, start)| weight * start);
    vec![(constant + starts.sum::<i64>()).rem_euclid(1000)]
}
