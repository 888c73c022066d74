//! How often cron lines fire, edge cases included. Held out: the fields are named, in another
//! order, and runs are missed while the machine is off.

use std::collections::BTreeSet;

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers};

const WEEK: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const FIELDS: [(&str, i64, i64); 5] =
    [("minute", 0, 59), ("hour", 0, 23), ("day", 1, 31), ("month", 1, 12), ("weekday", 0, 6)];

/// A field that is not `*`, and the values that it allows.
fn field(draw: &mut Draw, at: usize) -> (String, BTreeSet<i64>) {
    let (_, low, high) = FIELDS[at];
    let (mut parts, mut allowed) = (Vec::new(), BTreeSet::new());
    for _ in 0..1 + draw.kind(3) / 2 {
        let first = draw.values.int(low, high - 2);
        let (last, step) = (draw.values.int(first + 1, high), draw.values.int(2, 5));
        let (part, last, step) = match draw.kind(3) {
            0 => (format!("{first}-{last}"), last, 1),
            1 => (format!("{first}-{last}/{step}"), last, step),
            _ => (first.to_string(), first, 1),
        };
        parts.push(part);
        allowed.extend((first..=last).step_by(step as usize));
    }
    (parts.join(","), allowed)
}

pub fn make(draw: &mut Draw) -> Question {
    let (first, order) = (draw.values.below(7), draw.shape.shuffled(vec![0, 1, 2, 3, 4]));
    let (mut data, mut answer) = (Vec::new(), 0);
    let mut off = None;
    for _ in 0..draw.size() {
        let (minutes, hours) = (field(draw, 0), field(draw, 1));
        // An hour of the first job, so that it matters.
        off = off.or_else(|| hours.1.last().copied().filter(|_| draw.held_out));
        let kind = draw.kind(4);
        let days = (kind & 1 == 1).then(|| field(draw, 2));
        let weekdays = (kind & 2 == 2).then(|| field(draw, 4));
        let mut dates = days.as_ref().map_or_else(BTreeSet::new, |days| days.1.clone());
        for weekday in weekdays.iter().flat_map(|weekdays| &weekdays.1) {
            dates.extend(((weekday - first as i64).rem_euclid(7) + 1..=31).step_by(7));
        }
        let on = hours.1.iter().filter(|hour| Some(**hour) != off).count();
        answer += minutes.1.len() * on * if kind == 0 { 31 } else { dates.len() };
        let cells = [Some(minutes), Some(hours), days, None, weekdays]
            .map(|field| field.map_or("*".into(), |field| field.0));
        data.push(match draw.held_out {
            true => joined(order.iter().map(|at| format!("{}={}", FIELDS[*at].0, cells[*at])), " "),
            false => cells.join(" "),
        });
    }
    let layout = match draw.held_out {
        true => "with its fields named. `day` is the day of the month",
        false => "with the fields minute, hour, day of the month, month and weekday",
    };
    let mut rules = format!("Each line is a cron job, {layout}. A range includes both ends.");
    if draw.level > 1 {
        rules += " `a-b/n` is every nth value of a range, starting with a. A list allows what any of \
            its parts does. Weekday 0 is Sunday. If neither the day nor the weekday is `*`, a job runs \
            on the dates that match either. A job runs at most once a minute.";
    }
    if let Some(hour) = off {
        rules += &format!(
            " The machine is off each day from {hour}:00 to {hour}:59, and no job runs then."
        );
    }
    let ask = format!(
        "How many runs are there in all, in a month of 31 days that starts on a {} and has no change \
        of clocks?",
        WEEK[first]
    );
    Question { rules, data, ask, answer: answer as i64 }
}

/// Asks of every minute, hour and date whether it matches.
pub fn check(text: &Text) -> Vec<i64> {
    let first = WEEK.iter().position(|day| text.ask.contains(day)).unwrap_or_default() as i64;
    let off = numbers(between(text.rules, "each day from", ":"));
    let runs = |line: &&str| {
        let named = format!(" {line}");
        let cell = |at: usize| match line.contains('=') {
            true => between(&named, &format!(" {}=", FIELDS[at].0), " "),
            false => line.split(' ').nth(at).unwrap_or_default(),
        };
        let [minute, hour, day, weekday] =
            [0, 1, 2, 4].map(|at| cell(at).split(',').map(numbers).collect::<Vec<_>>());
        let fits = |parts: &[Vec<i64>], value: i64| {
            parts.iter().any(|part| match part[..] {
                [only] => value == only,
                [low, high] => low <= value && value <= high,
                [low, high, step] => low <= value && value <= high && (value - low) % step == 0,
                _ => true,
            })
        };
        let is_due = |date: &i64| {
            let (day, weekday) = (fits(&day, *date), fits(&weekday, (first + date - 1) % 7));
            if cell(2) == "*" || cell(4) == "*" { day && weekday } else { day || weekday }
        };
        let minutes = (0..60).filter(|at| fits(&minute, *at)).count();
        let hours = (0..24).filter(|at| fits(&hour, *at) && !off.contains(at)).count();
        (minutes * hours * (1..=31).filter(is_due).count()) as i64
    };
    vec![text.data.iter().map(runs).sum()]
}
