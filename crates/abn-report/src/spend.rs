//! What the experiment has paid for.

use abn_core::Spent;

use crate::figures::{count, counted};

/// The confirmed spend, then the unconfirmed if there is any.
pub fn spend(spent: &Spent) -> Vec<String> {
    let counts = [spent.calls, spent.input_tokens, spent.output_tokens];
    if counts == [None; 3] && spent.unconfirmed_calls == 0 && spent.usd.is_none() {
        return vec!["Spend: unknown.".into()];
    }
    let total = |number: Option<u64>, noun: &str| match number {
        Some(number) => counted(number, noun),
        None => format!("{noun}s unknown"),
    };
    let cached = match spent.cached_input_tokens {
        Some(cached @ 1..) => format!(" ({} cached)", count(cached)),
        _ => String::new(),
    };
    let money = spent.usd.map_or("dollars unknown".into(), |usd| usd.to_string());
    let cap = spent.max_cost.map_or(String::new(), |cap| format!(" (the cap is {cap})"));
    let mut said = vec![format!(
        "Spend: {money}{cap}; {}; {}{cached}; {}.",
        total(spent.calls, "call"),
        total(spent.input_tokens, "input token"),
        total(spent.output_tokens, "output token"),
    )];
    if spent.unconfirmed_calls > 0 {
        let most = match spent.unconfirmed_usd {
            Some(usd) => format!("up to {usd}"),
            None => "an unknown amount".into(),
        };
        let calls = counted(spent.unconfirmed_calls, "more call");
        said.push(format!("Unconfirmed: {calls} may have been billed, for {most}."));
    }
    said
}
