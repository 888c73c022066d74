//! Everyday arithmetic: what comes into a shop and goes out. Held out: find the start from the end.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, numbers};

pub(super) const GOODS: [&str; 8] =
    ["lamps", "chairs", "kettles", "towels", "clocks", "mugs", "pillows", "brushes"];

pub fn make(draw: &mut Draw) -> Question {
    let goods = draw.values.shuffled(GOODS.to_vec());
    let (item, other) = (goods[0], goods[1]);
    let start = draw.values.int(11, 89);
    let (mut stock, mut data) = (start, Vec::new());
    for step in 0..draw.size() {
        let (count, boxes) = (draw.values.int(11, 59), draw.values.int(2, 9));
        // The first step always counts.
        let (change, line) = match draw.kind(if step == 0 { 3 } else { 6 }) {
            1 if stock > count => (-count, format!("It sells {count} {item}.")),
            2 => (boxes * count, format!("It receives {boxes} boxes of {count} {item} each.")),
            3 => (0, format!("It receives {count} {other}.")),
            4 if stock > boxes * count => {
                (-boxes * count, format!("It sells {boxes} boxes of {count} {item} each."))
            }
            5 => (0, format!("A customer asks the price of {count} {item}, and buys none.")),
            _ => (count, format!("It receives {count} {item}.")),
        };
        stock += change;
        data.push(line);
    }
    let (had, ask, answer) = match draw.held_out {
        false => (start.to_string(), format!("How many {item} does it have now?"), stock),
        true => {
            let ask = format!("It now has {stock} {item}. How many {item} did it start with?");
            ("some".into(), ask, start)
        }
    };
    Question { rules: format!("A shop starts with {had} {item}. Then:"), data, ask, answer }
}

/// Totals each side of the books.
pub fn check(text: &Text) -> Vec<i64> {
    let item = crate::text::between(text.ask, "How many ", " ");
    let total = |verb: &str| -> i64 {
        let lines = text.data.iter().filter(|line| line.contains(verb) && line.contains(item));
        lines.map(|line| numbers(line).iter().product::<i64>()).sum()
    };
    let gain = total("receives") - total("sells");
    match numbers(text.rules)[..] {
        [start] => vec![start + gain],
        _ => vec![numbers(text.ask)[0] - gain],
    }
}
