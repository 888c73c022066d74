//! Everyday extraction: pick records out of a log. Held out: join two tables.

use std::collections::HashMap;

use super::Question;
use super::stock::GOODS;
use crate::draw::Draw;
use crate::text::{Text, between, numbers, words};

const STATES: [&str; 3] = ["shipped", "cancelled", "pending"];

pub fn make(draw: &mut Draw) -> Question {
    let goods = draw.values.shuffled(GOODS.to_vec());
    let mut kinds = vec![(0, 0), (0, 0), (1, 0)];
    // The second table must matter even at the lowest level.
    kinds.extend(draw.held_out.then_some((0, 1)));
    kinds.extend((1..draw.size()).map(|_| (draw.shape.below(3), draw.kind(3))));
    let kinds = draw.shape.shuffled(kinds);
    let (mut data, mut states) = (Vec::new(), Vec::new());
    let (mut order, mut answer) = (draw.values.int(1000, 8000), 0);
    for (item, state) in kinds {
        let count = draw.values.int(11, 79);
        order += draw.values.int(1, 9);
        answer += if (item, state) == (0, 0) { count } else { 0 };
        let (item, state) = (goods[item], STATES[state]);
        data.push(match (draw.held_out, draw.kind(3)) {
            (true, _) => {
                states.push(format!("R{order},{state}"));
                format!("R{order},{count},{item}")
            }
            (_, 0) => format!("Order R{order}: {count} {item}, {state}."),
            (_, 1) => format!("Order R{order}, for {count} {item}, is {state}."),
            _ => format!("Now {state}: the {count} {item} of order R{order}."),
        });
    }
    if draw.held_out {
        data.insert(0, "order,quantity,item".into());
        data.push("order,status".into());
        data.extend(draw.values.shuffled(states));
    }
    let ask = format!("How many {} are there in all the shipped orders together?", goods[0]);
    Question { rules: "These are a shop's orders.".into(), data, ask, answer }
}

/// Gathers the words about each order, whatever its layout.
pub fn check(text: &Text) -> Vec<i64> {
    let mut totals = HashMap::<_, i64>::new();
    let mut records = HashMap::<_, Vec<_>>::new();
    for line in &text.data {
        let cells: Vec<_> = line.split(',').flat_map(words).collect();
        let order = cells.iter().copied().find(|cell| cell.starts_with('R'));
        records.entry(order).or_default().extend(cells);
    }
    for cells in records.values() {
        let find = |known: &[&str]| cells.iter().copied().find(|cell| known.contains(cell));
        let counts =
            cells.iter().filter(|cell| !cell.starts_with('R')).flat_map(|cell| numbers(cell));
        *totals.entry((find(&GOODS), find(&STATES))).or_default() += counts.sum::<i64>();
    }
    let item = between(text.ask, "How many ", " ");
    totals.get(&(Some(item), Some("shipped"))).copied().into_iter().collect()
}
