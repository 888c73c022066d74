//! What tokens cost.

#[cfg(test)]
mod tests;

use std::str::FromStr;

use schemars::{JsonSchema, Schema, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::syntax::{is_default, short_or_long};
use crate::{Service, Usage, Usd};

const MILLION: u128 = 1_000_000;
/// $0.0001. No model is this cheap by the million, and nearly all are by the token.
const LEAST_RATE: Usd = Usd(100 * MILLION);
/// A dollar a token.
const MOST_RATE: Usd = Usd(MILLION.pow(3));

/// Dollars per million tokens, or `free`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(rename = "Price", transform = or_free)]
pub struct Price {
    pub input: Usd,
    /// Input read from a cache. The default is `input`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_input: Option<Usd>,
    /// Input written to a cache with the shorter lifetime. The default is 1.25 times `input`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: Option<Usd>,
    /// The same with the longer lifetime. The default is twice `input`, and at least `cache_write`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_long: Option<Usd>,
    /// Includes reasoning.
    pub output: Usd,
    /// Other rates for long requests and for other services. Without any of its own, `batch` costs
    /// half the standard rates, `flex` the same, and `priority` 2.5 times as much.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tiers: Vec<PriceTier>,
}

/// Rates for all of a request's tokens. Those left out follow from this tier's `input`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PriceTier {
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String", extend("enum" = ["standard", "batch", "flex", "priority"]))]
    pub service: Service,
    /// The tier applies to requests with more input tokens than this, cached ones included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub above: u64,
    pub input: Usd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_input: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_long: Option<Usd>,
    pub output: Usd,
}

/// Picodollars per million tokens: fresh, cached, written, written for long, and output.
type Rates = [u128; 5];

impl Price {
    /// Exact, but for rounding up to a whole picodollar.
    pub fn cost(&self, usage: &Usage, service: Service) -> Usd {
        // Should the parts exceed the total, the dearer ones are believed.
        let long = usage.cache_write_long.min(usage.input);
        let written = usage.cache_write.min(usage.input - long);
        let cached = usage.cached_input.min(usage.input - long - written);
        let fresh = usage.input - long - written - cached;
        let counts = [fresh, cached, written, long, usage.output];
        total(counts.into_iter().zip(self.rates(usage.input, service)))
    }

    /// The most that a call within these bounds can cost, however it is cached. A call that asks
    /// for flex or priority may be served, and billed, as standard.
    pub fn worst_case(&self, input: u64, output: u64, service: Service) -> Usd {
        let fallback = matches!(service, Service::Flex | Service::Priority);
        let services = std::iter::once(service).chain(fallback.then_some(Service::Standard));
        let dearest = |input, service| {
            let [inputs @ .., per_output] = self.rates(input, service);
            let per_input = inputs.into_iter().fold(0, u128::max);
            total([(input, per_input), (output, per_output)])
        };
        // A longer request can be the cheaper one, so try the top of each tier.
        let tops = self.tiers.iter().map(|tier| tier.above.min(input));
        let tops = tops.chain([input]);
        services
            .flat_map(|service| tops.clone().map(move |top| dearest(top, service)))
            .fold(Usd::ZERO, Usd::max)
    }

    /// The most output that `budget` pays for after `input` fresh tokens; `None` if output is free.
    pub fn affordable_output(&self, input: u64, budget: Usd) -> Option<u64> {
        let [per_input, .., per_output] = self.rates(input, Service::Standard);
        let spent = per_input.saturating_mul(input.into());
        let left = budget.0.saturating_mul(MILLION).saturating_sub(spent);
        let tokens = left.checked_div(per_output)?;
        Some(tokens.try_into().unwrap_or(u64::MAX))
    }

    pub fn is_free(&self) -> bool {
        self.all_tiers().all(|tier| tier.rates() == [0; 5])
    }

    fn base(&self) -> PriceTier {
        PriceTier {
            service: Service::Standard,
            above: 0,
            input: self.input,
            cached_input: self.cached_input,
            cache_write: self.cache_write,
            cache_write_long: self.cache_write_long,
            output: self.output,
        }
    }

    fn all_tiers(&self) -> impl Iterator<Item = PriceTier> {
        std::iter::once(self.base()).chain(self.tiers.iter().copied())
    }

    fn tier(&self, input: u64, service: Service) -> Option<PriceTier> {
        self.all_tiers()
            .filter(|tier| tier.service == service && tier.above < input.max(1))
            .max_by_key(|tier| tier.above)
    }

    fn rates(&self, input: u64, service: Service) -> Rates {
        let standard_at = |input| self.tier(input, Service::Standard).unwrap_or(self.base());
        let standard = standard_at(input);
        let Some(own) = self.tier(input, service) else {
            let halves = match service {
                Service::Batch => 1,
                Service::Standard | Service::Flex => 2,
                Service::Priority => 5,
            };
            return standard.rates().map(|rate| (rate * halves).div_ceil(2));
        };
        if own.above >= standard.above {
            return own.rates();
        }
        // The service has no tier for so long a request: its rates rise as the standard ones do.
        let (from, to) = (standard_at(own.above + 1).rates(), standard.rates());
        let own = own.rates();
        std::array::from_fn(|kind| match from[kind] {
            0 => own[kind].max(to[kind]),
            from => own[kind].saturating_mul(to[kind]).div_ceil(from),
        })
    }

    fn check(&self) -> Result<(), String> {
        let mut seen = std::collections::HashSet::new();
        for tier in self.all_tiers() {
            if !seen.insert((tier.service as u8, tier.above)) {
                return Err(
                    "two sets of rates apply to the same requests: give each of `tiers` its own \
                     `service` or `above`"
                        .into(),
                );
            }
            let too_low = |rate: &Usd| *rate != Usd::ZERO && *rate < LEAST_RATE;
            let too_high = |rate: &Usd| *rate > MOST_RATE;
            let main = [tier.input, tier.output];
            let caching = [tier.cached_input, tier.cache_write, tier.cache_write_long];
            let mut all = main.into_iter().chain(caching.into_iter().flatten());
            if let Some(rate) = main.into_iter().find(too_low).or(all.find(too_high)) {
                return Err(format!(
                    "{rate} is no model's rate: prices are in dollars per million tokens, from \
                     {LEAST_RATE} to {MOST_RATE}, or 0"
                ));
            }
        }
        Ok(())
    }
}

impl PriceTier {
    fn rates(&self) -> Rates {
        let or = |rate: Option<Usd>, default| rate.map_or(default, |rate| rate.0);
        let input = self.input.0;
        let written = or(self.cache_write, (input * 5).div_ceil(4));
        let long = or(self.cache_write_long, written.max(input * 2));
        let cached = or(self.cached_input, input);
        [input, cached, written, long, self.output.0]
    }
}

fn total(parts: impl IntoIterator<Item = (u64, u128)>) -> Usd {
    let parts = parts.into_iter();
    let amounts = parts.map(|(tokens, rate)| rate.saturating_mul(tokens.into()));
    Usd(amounts.fold(0, u128::saturating_add).div_ceil(MILLION))
}

const FORMS: &str = "`free`, or dollars per million tokens such as {input: 2, output: 10}";

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "free" => Ok(Self::default()),
            _ => Err(format!("`{text}` is not a price: write {FORMS}")),
        }
    }
}

impl Serialize for Price {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_default(self) {
            serializer.serialize_str("free")
        } else {
            Self::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Price {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Long(#[serde(with = "Price")] Price);

        let price: Self = short_or_long(deserializer, FORMS, |Long(price)| price)?;
        price.check().map_err(serde::de::Error::custom)?;
        Ok(price)
    }
}

fn or_free(schema: &mut Schema) {
    let description = schema.remove("description");
    *schema = json_schema!({"description": description, "anyOf": [{"const": "free"}, schema]});
}
