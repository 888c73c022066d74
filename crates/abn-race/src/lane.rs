//! How one draw becomes a number whose mean is the second entrant's score less the first's.
//!
//! A task is drawn with `1 / weight` of its fair chance. The opener is run on it and scores x. The
//! other follows with chance r, which may depend on x, and scores y; b is a guess at y. Then
//!
//! ```text
//! b - x + [followed] (y - b) / r
//! ```
//!
//! has the mean of y - x whatever b and r are, and times `weight` it has the mean over all tasks.
//! The remaining terms have mean zero, and are there to cancel noise.

/// The lowest and the highest that something may be.
pub(crate) type Range = [f64; 2];

pub(crate) const ANY_SCORE: Range = [0.0, 1.0];

/// The terms on which the tasks of one stratum are drawn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    /// Which of the two is run first.
    pub opener: usize,
    pub weight: f64,
    /// After the opener fails and after it passes, the chance that the other is run.
    pub odds: [f64; 2],
    /// The same, for the other's likely score.
    pub guesses: [f64; 2],
    /// Its mean over all lanes is zero.
    pub offset: f64,
    /// Earned by following, and charged in proportion to the odds of it.
    pub bonus: f64,
}

impl Lane {
    /// Both are run on a task drawn fairly, and the number is their difference.
    pub const PLAIN: Self =
        Self { opener: 1, weight: 1.0, odds: [1.0; 2], guesses: [0.0; 2], offset: 0.0, bonus: 0.0 };

    /// The odds of following and the guess. An error or a part score is always followed.
    pub fn after(&self, opening: Range) -> (f64, f64) {
        match opening {
            [0.0, 0.0] => (self.odds[0], self.guesses[0]),
            [1.0, 1.0] => (self.odds[1], self.guesses[1]),
            _ => (1.0, 0.0),
        }
    }

    /// The number, with each error at its worst and at its best.
    pub fn read(&self, opening: Range, following: Option<Range>) -> Range {
        let (odds, guess) = self.after(opening);
        let centre = self.offset + self.bonus * (f64::from(following.is_some()) - odds);
        let [least, most] =
            following.map_or([guess; 2], |range| range.map(|y| guess + (y - guess) / odds));
        let lead = [self.weight * (least - opening[1]), self.weight * (most - opening[0])];
        match self.opener {
            0 => [centre + lead[0], centre + lead[1]],
            _ => [centre - lead[1], centre - lead[0]],
        }
    }

    /// All that the number could be, where the follower's score is within `following`.
    pub fn range(&self, following: Range) -> Range {
        let mut range = self.read(ANY_SCORE, Some(following));
        for (opening, odds) in [[0.0; 2], [1.0; 2]].into_iter().zip(self.odds) {
            if odds < 1.0 {
                range = hull(range, self.read(opening, Some(following)));
                range = hull(range, self.read(opening, None));
            }
        }
        range
    }
}

pub(crate) fn hull(a: Range, b: Range) -> Range {
    [a[0].min(b[0]), a[1].max(b[1])]
}
