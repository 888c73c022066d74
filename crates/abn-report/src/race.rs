//! The views of a race: a live one, one replayed many times, and every pair of a table.

mod live;
mod page;
mod replayed;

use abn_race::{Policy, Rules};
pub use live::live;
pub use page::chapter;
pub use replayed::{league, replayed};

use crate::figures::number;
use crate::text::{hang, wrap};

/// What a race comes to, in words.
pub struct Account {
    headline: String,
    /// Paragraphs and tables, laid out.
    blocks: Vec<String>,
    pub notices: Vec<String>,
}

impl Account {
    /// As text within 80 columns.
    pub fn text(&self) -> String {
        let notices: Vec<_> = self.notices.iter().map(|notice| hang("Note: ", notice)).collect();
        let mut blocks =
            [&[wrap(&self.headline)], &self.blocks[..], &[notices.join("\n")]].concat();
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }
}

/// A verdict and `equivalent` are different promises, so they are stated apart.
fn promise(policy: Policy, rules: Rules) -> String {
    if !policy.is_valid() {
        return format!("Guarantee of {policy}: {}.", policy.guarantee());
    }
    let alpha = percent(rules.alpha);
    let winner = format!("Among equals, {policy} names a winner in at most {alpha} of races.");
    match rules.margin {
        0.0 => winner,
        margin => format!(
            "{winner} It calls a gap of {margin} or more equivalent in at most {}.",
            percent(rules.alpha / 2.0)
        ),
    }
}

fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share))
}

/// A saving, which may be negative.
fn points(share: f64) -> String {
    format!("{}%", (100.0 * share).round() as i64)
}
