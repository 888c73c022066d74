//! Spans of days in rarely used calendars. Held out: each span ends on a day of the year.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers};

struct Calendar {
    name: &'static str,
    months: &'static [i64],
    /// From 1.
    leap_month: usize,
    cycle: i64,
    leap_years: &'static [i64],
}

const CALENDARS: [Calendar; 4] = [
    Calendar {
        name: "Coptic",
        months: &[30, 30, 30, 30, 30, 30, 30, 30, 30, 30, 30, 30, 5],
        leap_month: 13,
        cycle: 4,
        leap_years: &[3],
    },
    Calendar {
        name: "Julian",
        months: &[31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31],
        leap_month: 2,
        cycle: 4,
        leap_years: &[0],
    },
    Calendar {
        name: "arithmetic Persian",
        months: &[31, 31, 31, 31, 31, 31, 30, 30, 30, 30, 30, 29],
        leap_month: 12,
        cycle: 33,
        leap_years: &[1, 5, 9, 13, 17, 22, 26, 30],
    },
    Calendar {
        name: "tabular Islamic",
        months: &[30, 29, 30, 29, 30, 29, 30, 29, 30, 29, 30, 29],
        leap_month: 12,
        cycle: 30,
        leap_years: &[2, 5, 7, 10, 13, 16, 18, 21, 24, 26, 29],
    },
];

impl Calendar {
    /// The days from the start of year 0 to the start of `year`.
    fn before(&self, year: i64) -> i64 {
        let leaps = self.leap_years.iter().map(|leap| (year + self.cycle - 1 - leap) / self.cycle);
        year * self.months.iter().sum::<i64>() + leaps.sum::<i64>()
    }

    fn date(&self, serial: i64, has_month: bool) -> String {
        let mut year = serial * self.cycle / self.before(self.cycle) + 1;
        while self.before(year) > serial {
            year -= 1;
        }
        let (mut month, mut day) = (1, serial - self.before(year) + 1);
        if !has_month {
            return format!("day {day} of the year {year}");
        }
        let is_leap = self.leap_years.contains(&(year % self.cycle));
        let days = |month| self.months[month - 1] + i64::from(is_leap && month == self.leap_month);
        while day > days(month) {
            day -= days(month);
            month += 1;
        }
        format!("day {day} of month {month} of the year {year}")
    }
}

pub fn make(draw: &mut Draw) -> Question {
    let calendar = &CALENDARS[draw.kind(CALENDARS.len())];
    let longest = 90 * (draw.level as i64).pow(2);
    let (mut data, mut answer) = (Vec::new(), 0);
    for _ in 0..draw.size() {
        let (start, days) = (draw.values.int(300_000, 500_000), draw.values.int(10, longest));
        let end = calendar.date(start + days, !draw.held_out);
        data.push(format!("From {} to {end}.", calendar.date(start, true)));
        answer += days;
    }
    let Calendar { name, months, leap_month, cycle, leap_years } = calendar;
    let rules = format!(
        "In the {name} calendar, the months have {} days, in that order. A leap year adds one day to \
        month {leap_month}. A year is a leap year if its number, divided by {cycle}, leaves a remainder of {}.",
        joined(*months, ", "),
        joined(*leap_years, " or "),
    );
    let ask = match data.len() {
        1 => "How many days long is this period?",
        _ => "What is the sum of the lengths of these periods, in days?",
    };
    let ask = format!("{ask} From one day to the next is one day.");
    Question { rules, data, ask, answer }
}

/// Walks through the years, by the rules as they are stated.
pub fn check(text: &Text) -> Vec<i64> {
    let months = numbers(between(text.rules, "months have", "days"));
    let leap = numbers(between(text.rules, "one day to", "\n"));
    let extra = |year: i64| i64::from(leap[2..].contains(&(year % leap[1])));
    let place = |date: &str| match numbers(date)[..] {
        [day, month, year] => {
            let earlier: i64 = months[..month as usize - 1].iter().sum();
            (year, day + earlier + if month > leap[0] { extra(year) } else { 0 })
        }
        ref ordinal => (ordinal[1], ordinal[0]),
    };
    let common: i64 = months.iter().sum();
    let length = |line: &&str| {
        let (from, to) = (place(between(line, "From", " to ")), place(between(line, " to ", ".")));
        (from.0..to.0).map(|year| common + extra(year)).sum::<i64>() + to.1 - from.1
    };
    vec![text.data.iter().map(length).sum()]
}
