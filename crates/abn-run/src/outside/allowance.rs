//! What is left of an attempt's budget and turns, beside its calls that are under way.

use abn_core::{Attempt, Budget, Ending, Limits, Price, Service, Usage};

use crate::cut::Cut;

pub struct Allowance<'a> {
    pub budget: Option<Budget>,
    pub turns: u64,
    pub price: Option<&'a Price>,
    /// The worst case of each call that is under way.
    pub claims: Vec<Usage>,
}

impl Allowance<'_> {
    /// What the attempt has used, unless that is more than its budget.
    pub fn used(&self, attempt: &Attempt) -> Result<Cut, Ending> {
        let used = Cut::of(attempt, Limits { budget: self.budget, time: None }, None, self.price);
        if used.is_short { Err(used.ending) } else { Ok(used) }
    }

    /// Lets a call go if it is alone, with its output cut to what is left, or if its worst case
    /// fits beside the others'. `None` means that it must wait for them.
    pub fn claim(&mut self, attempt: &Attempt, mut worst: Usage) -> Result<Option<Usage>, Ending> {
        let mut all = self.used(attempt)?;
        let room = all.room(self.budget, 0, self.price);
        for claim in self.claims.iter().chain([&worst]) {
            all.input += claim.input;
            all.output += claim.output;
            all.turns += 1;
            all.usd += (self.price.iter())
                .map(|price| price.worst_case(claim.input, claim.output, Service::Standard))
                .sum();
        }
        let has_turn = all.turns <= self.turns;
        if !self.claims.is_empty() {
            if !has_turn || all.room(self.budget, 0, self.price) == Some(0) {
                return Ok(None);
            }
        } else if !has_turn {
            return Err(Ending::OutOfTurns);
        } else if room == Some(0) {
            return Err(Ending::OutOfBudget);
        }
        worst.output = worst.output.min(room.unwrap_or(u64::MAX));
        self.claims.push(worst);
        Ok(Some(worst))
    }

    pub fn release(&mut self, claim: Usage) {
        let place = self.claims.iter().position(|held| *held == claim);
        self.claims.swap_remove(place.expect("it was claimed"));
    }
}
