//! Races: sequential tests that may be looked at after every draw. Nothing here does IO, and
//! whatever is random takes a seed.
//!
//! The guarantee rests on two files. `lane` turns a draw into a number whose mean is the true
//! difference, and `wager` bets on such numbers. `strata`, `forecast` and `design` only guess which
//! draws are worth their price: when they are wrong, a race costs more and is no less valid.

mod design;
mod forecast;
mod lane;
mod race;
mod replay;
mod rules;
mod strata;
mod tab;
mod table;
mod trace;
mod wager;

pub use race::{Course, Draw, Gap, Race, Standing};
pub use replay::{Contest, League, Match, Replay, Replayed, Verdicts};
pub use rules::{MOST_ENTRANTS, Outcome, Policy, Rules, Verdict};
pub use strata::{Record, Strata};
pub use tab::{Raced, Tab, Used};
pub use table::{Row, Table};
pub use trace::Trace;
