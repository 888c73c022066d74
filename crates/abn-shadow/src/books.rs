//! The caps. A copy's worst case is on the disk before it leaves, so they hold across restarts
//! and between processes.

use std::path::PathBuf;

use abn_core::{Reply, Usd};
use abn_models::Failure;
use abn_store::{Pair, Recording, Traffic};
use anyhow::{Result, bail};

#[derive(Clone, Copy)]
pub struct Caps {
    pub calls: Option<u64>,
    pub cost: Option<Usd>,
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

    /// The pair's id, or `None` if a cap leaves no room for a copy that may cost `worst`.
    pub fn reserve(&mut self, pair: &Pair, worst: Option<Usd>) -> Result<Option<i64>> {
        self.open()?;
        let mut agrees = Ok(());
        let id = self.traffic().save(&self.name, (None, pair), |kept| {
            if kept.sent == 0 {
                *kept = self.blank.clone();
            }
            kept.sent += 1;
            kept.unconfirmed += 1;
            kept.unpriced += u64::from(worst.is_none());
            kept.unconfirmed_picodollars += worst.unwrap_or_default().0;
            agrees = self.check(kept);
            let most = Usd(kept.picodollars + kept.unconfirmed_picodollars);
            agrees.is_ok()
                && self.caps.calls.is_none_or(|cap| kept.sent <= cap)
                && self.caps.cost.is_none_or(|cap| most <= cap)
        })?;
        agrees.map(|()| id)
    }

    /// Puts what a copy cost in place of its worst case, where that is known.
    pub fn settle(
        &self,
        (id, pair): (i64, &Pair),
        worst: Option<Usd>,
        result: &Result<Reply, Failure>,
    ) -> Result<()> {
        let usage = match result {
            Ok(reply) => reply.usage,
            Err(failure) => (!failure.maybe_billed).then(Default::default),
        };
        let cost = pair.shadow.as_ref().and_then(|shadow| shadow.usd);
        self.traffic().save(&self.name, (Some(id), pair), |kept| {
            kept.answered += u64::from(result.is_ok());
            if let Some(usage) = usage {
                kept.unconfirmed -= 1;
                kept.unconfirmed_picodollars -= worst.unwrap_or_default().0;
                kept.picodollars += cost.unwrap_or_default().0;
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
