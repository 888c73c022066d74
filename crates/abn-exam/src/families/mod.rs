//! The families of tasks. Each has a solver, which works the answer out as it makes the task, and a
//! checker, which finds every answer that fits from the finished text alone.

mod bug_fix;
mod calendar;
mod chores;
mod cron;
mod game;
mod heat;
mod language;
mod machine;
mod melody;
mod numerals;
mod orders;
mod route;
mod stock;

use std::collections::BTreeMap;

use crate::draw::Draw;
use crate::text::{Text, numbers};

pub(crate) type Files = BTreeMap<String, String>;

pub struct Family {
    pub name: &'static str,
    pub tier: &'static str,
    kind: Kind,
}

enum Kind {
    /// Answered with a whole number.
    Question(fn(&mut Draw) -> Question, fn(&Text) -> Vec<i64>),
    /// Done in a sandbox.
    Chore(fn(&mut Draw) -> Made, chores::Obey),
}

struct Question {
    rules: String,
    data: Vec<String>,
    ask: String,
    answer: i64,
}

/// A task, with its solver's answer.
pub(crate) struct Made {
    pub input: String,
    pub target: String,
    pub files: Files,
    pub solution_files: Files,
}

const fn family(name: &'static str, tier: &'static str, kind: Kind) -> Family {
    Family { name, tier, kind }
}

pub static FAMILIES: [Family; 15] = {
    use Kind::{Chore, Question};
    use chores::{accounts, folders, make, queue};
    [
        family("stock", "high-frequency", Question(stock::make, stock::check)),
        family("orders", "high-frequency", Question(orders::make, orders::check)),
        family("bug-fix", "high-frequency", Question(bug_fix::make, bug_fix::check)),
        family("calendar", "long-tail", Question(calendar::make, calendar::check)),
        family("numerals", "long-tail", Question(numerals::make, numerals::check)),
        family("cron", "long-tail", Question(cron::make, cron::check)),
        family("machine", "novel", Question(machine::make, machine::check)),
        family("language", "novel", Question(language::make, language::check)),
        family("game", "novel", Question(game::make, game::check)),
        family("route", "cross-domain", Question(route::make, route::check)),
        family("heat", "cross-domain", Question(heat::make, heat::check)),
        family("melody", "cross-domain", Question(melody::make, melody::check)),
        family("accounts", "long-horizon", Chore(make::<accounts::Accounts>, accounts::obey)),
        family("folders", "long-horizon", Chore(make::<folders::Folders>, folders::obey)),
        family("queue", "long-horizon", Chore(make::<queue::Queue>, queue::obey)),
    ]
};

impl Family {
    /// None if the answer could be had by copying a number from a short question.
    pub(crate) fn make(&self, draw: &mut Draw) -> Option<Made> {
        let Question { rules, data, ask, answer } = match self.kind {
            Kind::Question(make, _) => make(draw),
            Kind::Chore(make, _) => return Some(make(draw)),
        };
        let data = data.join("\n");
        let input =
            format!("{rules}\n\n{data}\n\n{ask} End your reply with \"Answer:\" and the number.");
        let is_cheap =
            answer.abs() < 10 || (draw.level <= 4 && numbers(&input).contains(&answer.abs()));
        let (files, solution_files) = Default::default();
        (!is_cheap).then(|| Made { input, target: answer.to_string(), files, solution_files })
    }

    /// Every answer that fits what the model is given.
    pub(crate) fn check(&self, input: &str, files: &Files) -> Vec<String> {
        match self.kind {
            Kind::Question(_, check) => {
                let mut answers = check(&Text::of(input));
                answers.sort_unstable();
                answers.dedup();
                answers.iter().map(i64::to_string).collect()
            }
            Kind::Chore(_, obey) => chores::check(files, obey).into_iter().collect(),
        }
    }
}
