//! The value of a made-up game under best play. Held out: squares cost points.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers};

pub fn make(draw: &mut Draw) -> Question {
    let (count, sign) = (draw.size() + 1, if draw.held_out { -1 } else { 1 });
    let mut squares = vec![(0, vec![1])];
    for at in 1..=count {
        let mut moves = vec![1, 2 + draw.kind(4)];
        moves.retain(|step| at + step <= count);
        squares.push((draw.values.int(11, 99), moves));
    }
    // With two squares there is no choice, so that the lowest level is one subtraction.
    squares[0].1.extend((count > 2).then_some(2));
    let mut leads = vec![0; count + 1];
    for at in (0..count).rev() {
        let lead = |step: &usize| sign * squares[at + step].0 - leads[at + step];
        leads[at] = squares[at].1.iter().map(lead).max().unwrap_or_default();
    }
    let line = |(at, (points, moves)): (usize, &(i64, Vec<usize>))| {
        let onward = joined(moves.iter().map(|step| at + step), " or ");
        match at {
            0 => format!("Start: leads to square {onward}."),
            _ if at == count => format!("Square {at}: {points} points, ends the game."),
            _ => format!("Square {at}: {points} points, leads to square {onward}."),
        }
    };
    let rules = format!(
        "Two players take turns to move one shared token, which begins on Start. A turn moves it to a \
        square that its place leads to, and the player who moved {} that square's points. Both start at \
        zero, and each plays to make their own score minus the other's as high as possible.",
        if draw.held_out { "loses" } else { "gains" }
    );
    Question {
        rules,
        data: squares.iter().enumerate().map(line).collect(),
        ask:
            "With best play, what is the first player's final score minus the second's? It may be \
            negative."
                .into(),
        answer: leads[0],
    }
}

/// Searches the game tree from the start, with one player maximising and the other minimising.
pub fn check(text: &Text) -> Vec<i64> {
    let sign = if text.rules.contains("loses") { -1 } else { 1 };
    let read = |line: &&str| {
        let points = numbers(between(line, ":", ",")).first().copied().unwrap_or_default();
        (sign * points, numbers(between(line, "leads to", ".")))
    };
    let board: Vec<_> = text.data.iter().map(read).collect();
    let (mut known, mut open) = (vec![[None::<i64>; 2]; board.len()], vec![(0, 0)]);
    while let Some(&(at, player)) = open.last() {
        let onward = board[at].1.iter().map(|to| *to as usize);
        if let Some(to) = onward.clone().find(|to| known[*to][1 - player].is_none()) {
            open.push((to, 1 - player));
            continue;
        }
        let ends =
            onward.filter_map(|to| Some(known[to][1 - player]? + [1, -1][player] * board[to].0));
        let best = if player == 0 { ends.max() } else { ends.min() };
        known[at][player] = Some(best.unwrap_or_default());
        open.pop();
    }
    known[0][0].into_iter().collect()
}
