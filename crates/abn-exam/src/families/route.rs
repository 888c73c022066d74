//! A shortest route, then its fuel, then the fuel's chemistry. Held out: crossing a town adds
//! distance, and roads are listed by town.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers, words};

pub fn make(draw: &mut Draw) -> Question {
    // Held out, there is always a town to cross.
    let count = draw.size() + 2 + usize::from(draw.held_out);
    let towns: Vec<_> = draw.values.words(count).iter().map(|word| word.to_uppercase()).collect();
    // Roads join only near neighbours, so the route is long.
    let mut roads = vec![Vec::new(); count];
    for from in 0..count - 1 {
        let skip = 2 + draw.kind(3);
        for to in [from + 1, from + skip].into_iter().filter(|to| *to < count) {
            let length = draw.values.int(5, 30) * (to - from) as i64 + draw.values.int(0, 2);
            roads[from].push((to, length));
            roads[to].push((from, length));
        }
    }
    let crossing = if draw.held_out { draw.values.int(3, 19) } else { 0 };
    let mut distances = vec![None; count];
    let mut nearest = BinaryHeap::from([Reverse((0, 0))]);
    while let Some(Reverse((distance, town))) = nearest.pop() {
        if distances[town].is_none() {
            distances[town] = Some(distance);
            let beyond = distance + if town == 0 { 0 } else { crossing };
            nearest.extend(roads[town].iter().map(|(to, length)| Reverse((beyond + length, *to))));
        }
    }

    let mut data = Vec::new();
    for (from, roads) in roads.iter().enumerate() {
        let shown = roads.iter().filter(|road| draw.held_out || road.0 > from);
        let shown = shown.map(|(to, length)| format!("{} {length} km", towns[*to]));
        match draw.held_out {
            true => data.push(format!("{} to {}", towns[from], joined(shown, ", "))),
            false => data.extend(shown.map(|road| format!("{} to {road}", towns[from]))),
        }
    }
    let (moles, carbons) = (draw.values.int(2, 9), draw.values.int(2, 8));
    let fuel = format!("C{carbons}H{}", 2 * carbons + 2);
    let ask = format!(
        "A truck takes the shortest route from {} to {}. Each km it burns {moles} moles of {fuel} \
        completely. How many moles of CO2 does it give off?",
        towns[0],
        towns[count - 1]
    );
    let mut rules =
        "These are all the roads between some towns. Each can be driven both ways.".to_owned();
    if draw.held_out {
        rules += &format!(
            " Each town on a route, except its first and its last, adds {crossing} km to it."
        );
    }
    Question {
        rules,
        data: draw.values.shuffled(data),
        ask,
        answer: distances[count - 1].unwrap_or_default() * moles * carbons,
    }
}

/// Shortens routes from the far end until none can be shortened.
pub fn check(text: &Text) -> Vec<i64> {
    let crossing: i64 = numbers(text.rules).iter().sum();
    let mut roads = HashMap::<_, Vec<_>>::new();
    for (from, list) in text.data.iter().filter_map(|line| line.split_once(" to ")) {
        for road in list.split(", ") {
            let (to, length) = (words(road)[0], numbers(road)[0] + crossing);
            roads.entry(from).or_default().push((to, length));
            roads.entry(to).or_default().push((from, length));
        }
    }
    let (start, end) = (between(text.ask, "from ", " "), between(text.ask, " to ", "."));
    let (mut best, mut changed) = (HashMap::from([(end, 0)]), VecDeque::from([end]));
    while let Some(town) = changed.pop_front() {
        for &(to, length) in &roads[town] {
            let distance = best[town] + length;
            if best.get(to).is_none_or(|known| distance < *known) {
                best.insert(to, distance);
                changed.push_back(to);
            }
        }
    }
    let burnt = numbers(text.ask);
    vec![(best[start] - crossing) * burnt[0] * burnt[1]]
}
