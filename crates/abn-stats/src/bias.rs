//! What people's labels say of the judges behind one cell's scores.
//!
//! Labels measure the mean score of some attempts. That bounds no other figure: the mistakes may all
//! be in one suite or one task, and a team may seek them out. So for other figures, only the
//! direction of a bias is used, and a verdict in that direction is withheld.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Estimate;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bias {
    /// Scores by the judges less those by people, on tasks like these.
    pub estimates: Vec<Estimate>,
    /// Set if the only estimate is of the cell's very trials, which are on this many tasks.
    pub tasks: Option<usize>,
    /// A hash of the graders and judges behind the scores, if they are known.
    pub graders: Option<u64>,
    /// A hash of each of those judges, which keeps its bias among other graders.
    pub judges: BTreeSet<u64>,
}

impl Bias {
    /// That of a fixed number.
    pub fn zero() -> Self {
        Self { estimates: vec![Estimate::default()], tasks: Some(0), ..Self::default() }
    }

    /// That of scores which rest on no judge.
    pub fn unjudged() -> Self {
        Self { graders: Some(0), ..Self::default() }
    }

    pub fn may_share_graders(&self, other: &Self) -> bool {
        self.graders.zip(other.graders).is_none_or(|(own, other)| own == other)
    }

    /// For a figure on this many of the cell's tasks.
    pub fn on(&self, tasks: usize) -> Self {
        Self { tasks: self.tasks.filter(|all| *all == tasks), ..self.clone() }
    }

    /// The estimate that corrects the cell's quality.
    pub fn own(&self) -> Option<Estimate> {
        self.tasks.and(self.estimates.first().copied())
    }

    /// An estimate that shows the judges to be too kind.
    pub fn flattery(&self) -> Option<Estimate> {
        self.estimates.iter().copied().find(|bias| bias.low > 0.0)
    }

    /// An estimate that shows them to be too harsh.
    pub fn harshness(&self) -> Option<Estimate> {
        self.estimates.iter().copied().find(|bias| bias.high < 0.0)
    }

    /// An estimate that shows a bias by which this cell could seem to gain on `rival`.
    pub fn favour_over(&self, rival: &Self) -> Option<Estimate> {
        let gaps = self
            .estimates
            .iter()
            .flat_map(|own| rival.estimates.iter().map(move |other| own.less_independent(*other)));
        let gap = { gaps }.find(|gap| gap.low > 0.0);
        if self.own().and(rival.own()).is_some() {
            return gap;
        }
        // A side with no labels may meet the bias that its graders show on the other, and more of it.
        let shares = self.may_share_graders(rival) || !self.judges.is_disjoint(&rival.judges);
        let borrows = |side: &Self| side.estimates.is_empty() && shares;
        let [own, other] = [(self, rival), (rival, self)]
            .map(|(side, other)| if borrows(side) { other } else { side });
        own.flattery().or(other.harshness()).or(gap)
    }
}
