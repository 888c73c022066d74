//! Editing a list by position. Held out: positions count from the bottom.

use super::{Files, World};
use crate::draw::Draw;
use crate::text::{numbers, words};

const LIST: &str = "work/queue.txt";

/// From the first job to the last.
#[derive(Clone)]
pub struct Queue {
    jobs: Vec<String>,
    is_upside_down: bool,
}

impl World for Queue {
    fn new(draw: &mut Draw) -> Self {
        Self { jobs: draw.values.words(4 + draw.level / 2), is_upside_down: draw.held_out }
    }

    fn layout(&self) -> &'static str {
        match self.is_upside_down {
            false => {
                "work/queue.txt is a queue of jobs, one on each line. Position 1 is the top line."
            }
            true => {
                "work/queue.txt is a queue of jobs, one on each line. Position 1 is the bottom line, and positions count upwards."
            }
        }
    }

    fn files(&self) -> Files {
        let lines = self.jobs.iter().map(|job| format!("{job}\n"));
        let text = if self.is_upside_down { lines.rev().collect() } else { lines.collect() };
        [(LIST.into(), text)].into()
    }

    fn change(&mut self, draw: &mut Draw) -> Option<String> {
        let jobs = &mut self.jobs;
        let (kind, (a, b), new) = (draw.kind(6), draw.shape.pair(jobs.len()), draw.values.word());
        let (first, second) = (a + 1, b + 1);
        let order = match kind {
            0 => {
                jobs[a] = new;
                format!("Replace the job at position {first} with {}", jobs[a])
            }
            1 => {
                jobs.swap(a, b);
                format!("Swap the jobs at positions {first} and {second}")
            }
            2 if jobs.len() < 12 => {
                jobs.insert(a, new);
                format!("Insert {} so that it is at position {first}", jobs[a])
            }
            3 if jobs.len() > 4 => {
                jobs.remove(a);
                format!("Remove the job at position {first}")
            }
            4 => {
                let job = jobs.remove(a);
                jobs.insert(b, job);
                format!("Move the job at position {first} so that it ends up at position {second}")
            }
            5 if a < b => {
                jobs[a..=b].reverse();
                format!("Reverse the order of the jobs at positions {first} to {second}, inclusive")
            }
            _ => return None,
        };
        Some(order + if self.is_upside_down { ", counting from the bottom." } else { "." })
    }
}

/// Gives each line a new rank, and sorts by it.
pub fn obey(files: &mut Files, order: &str) -> Option<()> {
    let (text, said, at) = (files.get_mut(LIST)?, words(order), numbers(order));
    let (count, from_bottom) = (text.lines().count() as i64, order.contains("bottom"));
    let mut ranked = Vec::new();
    for (mut job, line) in text.lines().zip(1..) {
        let position = if from_bottom { count + 1 - line } else { line };
        let rank = match said[0] {
            "Remove" if position == at[0] => continue,
            "Swap" if at.contains(&position) => 2 * (at[0] + at[1] - position),
            "Reverse" if (at[0]..=at[1]).contains(&position) => 2 * (at[0] + at[1] - position),
            "Move" if position == at[0] => 2 * at[1] + (at[1] - at[0]).signum(),
            _ => 2 * position,
        };
        if said[0] == "Replace" && position == at[0] {
            job = said[7];
        }
        ranked.push((rank, job));
    }
    ranked.extend((said[0] == "Insert").then(|| (2 * at[0] - 1, said[1])));
    ranked.sort_by_key(|(rank, _)| if from_bottom { -rank } else { *rank });
    *text = ranked.iter().map(|(_, job)| format!("{job}\n")).collect();
    Some(())
}
