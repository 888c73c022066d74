//! The caps. A copy's worst case is on the disk before it leaves, so they hold across restarts
//! and between processes.

use std::path::PathBuf;

use abn_core::{Reply, Usage, Usd};
use abn_models::Failure;
use abn_store::{Pair, Recording, Traffic};
use anyhow::{Result, bail};

#[derive(Clone, Copy)]
pub struct Caps {
    pub calls: Option<u64>,
    pub cost: Option<Usd>,
}

/// What one call came to.
#[derive(Clone, Copy)]
pub struct Charged {
    worst: Option<Usd>,
    cost: Usd,
    /// `None` if it may have been billed for anything up to its worst case.
    usage: Option<Usage>,
    is_answered: bool,
}

impl Charged {
    pub fn new(worst: Option<Usd>, cost: Usd, result: &Result<Reply, Failure>) -> Self {
        let usage = match result {
            Ok(reply) => reply.usage,
            Err(failure) => (!failure.maybe_billed).then(Default::default),
        };
        Self { worst, cost, usage, is_answered: result.is_ok() }
    }

    /// For a copy that called no model. It counts as one call, or no cap would bound such copies.
    pub fn nothing() -> Self {
        Self { worst: None, cost: Usd::ZERO, usage: Some(Usage::default()), is_answered: false }
    }
}

pub struct Books {
    pub store: PathBuf,
    pub name: String,
    pub caps: Caps,
    /// The recording before its first copy.
    pub blank: Recording,
    /// Opened when it can be: a full disk must not keep the proxy from starting.
    pub traffic: Option<Traffic>,
}

impl Books {
    fn open(&mut self) -> abn_store::Result<()> {
        if self.traffic.is_none() {
            self.traffic = Some(Traffic::create(&self.store)?);
        }
        Ok(())
    }

    fn traffic(&self) -> &Traffic {
        self.traffic.as_ref().expect("it was opened")
    }

    pub fn read(&mut self) -> abn_store::Result<Option<Recording>> {
        self.open()?;
        self.traffic().recording(&self.name)
    }

    /// Whether these settings may add to what is `kept`.
    pub fn check(&self, kept: &Recording) -> Result<()> {
        let Self { name, blank, .. } = self;
        let help = "help: start another recording, with caps of its own, by --name";
        if (&kept.upstream, &kept.shadow, &kept.shadow_model)
            != (&blank.upstream, &blank.shadow, &blank.shadow_model)
        {
            let model = kept.shadow_model.as_deref().unwrap_or("the caller's model");
            bail!("`{name}` compares {} with {model} at {}\n{help}", kept.upstream, kept.shadow);
        } else if self.caps.cost.is_some() && kept.unpriced > 0 {
            bail!("`{name}` has copies with no price, so --max-cost cannot hold\n{help}");
        }
        Ok(())
    }

    /// The pair's id, or `None` if a cap leaves no room for a call that may cost `worst`. The later
    /// calls of one copy give the id that it has.
    pub fn reserve(
        &mut self,
        entry: (Option<i64>, &Pair),
        worst: Option<Usd>,
    ) -> Result<Option<i64>> {
        self.save_if_room(entry, worst, |kept, with_call| *kept = with_call)
    }

    /// The same for a copy whose calls are yet to come, and so with nothing set aside.
    pub fn admit(&mut self, pair: &Pair, worst: Usd) -> Result<Option<i64>> {
        self.save_if_room((None, pair), Some(worst), |_, _| {})
    }

    fn save_if_room(
        &mut self,
        entry: (Option<i64>, &Pair),
        worst: Option<Usd>,
        keep: impl FnOnce(&mut Recording, Recording),
    ) -> Result<Option<i64>> {
        self.open()?;
        let mut agrees = Ok(());
        let id = self.traffic().save(&self.name, entry, |kept| {
            // Only a recording that is new has no upstream.
            if kept.upstream.is_empty() {
                *kept = self.blank.clone();
            }
            let mut next = kept.clone();
            next.sent += 1;
            next.unconfirmed += 1;
            next.unpriced += u64::from(worst.is_none());
            next.unconfirmed_picodollars += worst.unwrap_or_default().0;
            agrees = self.check(&next);
            let most = Usd(next.picodollars + next.unconfirmed_picodollars);
            let has_room = self.caps.calls.is_none_or(|cap| next.sent <= cap)
                && self.caps.cost.is_none_or(|cap| most <= cap);
            keep(kept, next);
            agrees.is_ok() && has_room
        })?;
        agrees.map(|()| id)
    }

    /// Saves the pair, and puts what a call cost in place of its worst case, where that is known.
    pub fn settle(&self, (id, pair): (i64, &Pair), call: Option<Charged>) -> Result<()> {
        self.traffic().save(&self.name, (Some(id), pair), |kept| {
            kept.answered += u64::from(call.is_some_and(|call| call.is_answered));
            if let Some(Charged { worst, cost, usage: Some(usage), .. }) = call {
                kept.unconfirmed -= 1;
                kept.unconfirmed_picodollars -= worst.unwrap_or_default().0;
                kept.picodollars += cost.0;
                let total = &mut kept.usage;
                total.input = total.input.saturating_add(usage.input);
                total.cached_input = total.cached_input.saturating_add(usage.cached_input);
                total.output = total.output.saturating_add(usage.output);
            }
            true
        })?;
        Ok(())
    }
}
