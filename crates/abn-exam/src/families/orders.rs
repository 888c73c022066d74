//! Everyday extraction: pick records out of a log. Held out: the log is a table.

use std::collections::HashMap;

use super::Question;
use super::stock::GOODS;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers, words};

const STATES: [&str; 3] = ["shipped", "cancelled", "pending"];
const COLUMNS: [&str; 4] = ["order", "quantity", "item", "status"];

pub fn make(draw: &mut Draw) -> Question {
    let goods = draw.values.shuffled(GOODS.to_vec());
    let mut kinds = vec![(0, 0), (0, 0), (1, 0)];
    kinds.extend((1..draw.size()).map(|_| (draw.shape.below(3), draw.kind(3))));
    let kinds = draw.shape.shuffled(kinds);
    let columns = draw.shape.shuffled(vec![0, 1, 2, 3]);
    let row = |cells: [&str; 4]| joined(columns.iter().map(|at| cells[*at]), ",");

    let mut data = Vec::from_iter(draw.held_out.then(|| row(COLUMNS)));
    let (mut order, mut answer) = (draw.values.int(1000, 8000), 0);
    for (item, state) in kinds {
        let count = draw.values.int(11, 79);
        order += draw.values.int(1, 9);
        answer += if (item, state) == (0, 0) { count } else { 0 };
        let (item, state) = (goods[item], STATES[state]);
        data.push(match (draw.held_out, draw.kind(3)) {
            (true, _) => row([&format!("R{order}"), &count.to_string(), item, state]),
            (_, 0) => format!("Order R{order}: {count} {item}, {state}."),
            (_, 1) => format!("Order R{order}, for {count} {item}, is {state}."),
            _ => format!("Now {state}: the {count} {item} of order R{order}."),
        });
    }
    let ask = format!("How many {} are there in all the shipped orders together?", goods[0]);
    Question { rules: "These are a shop's orders.".into(), data, ask, answer }
}

/// Indexes the words of every record, whatever its layout.
pub fn check(text: &Text) -> Vec<i64> {
    let mut totals = HashMap::<_, i64>::new();
    for line in &text.data {
        let cells: Vec<_> = line.split(',').flat_map(words).collect();
        let find = |known: &[&str]| cells.iter().copied().find(|cell| known.contains(cell));
        let counts =
            cells.iter().filter(|cell| !cell.starts_with('R')).flat_map(|cell| numbers(cell));
        *totals.entry((find(&GOODS), find(&STATES))).or_default() += counts.sum::<i64>();
    }
    let item = between(text.ask, "How many ", " ");
    totals.get(&(Some(item), Some("shipped"))).copied().into_iter().collect()
}
