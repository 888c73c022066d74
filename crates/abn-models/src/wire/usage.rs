//! Each protocol's token counts as one [`Usage`], in which no token is counted twice.

use abn_core::{Protocol, Reply, Service, Usage, Usd};
use serde_json::Value;

use super::{list, text};

/// Fills in the usage, the raw usage and the provider's own figure.
pub fn meter(protocol: Protocol, raw: Value, reply: &mut Reply) {
    let usage = match protocol {
        Protocol::Chat => openai(&raw, CHAT),
        Protocol::Responses => openai(&raw, RESPONSES),
        Protocol::Anthropic => anthropic(&raw),
        Protocol::Gemini => gemini(&raw),
    };
    // Servers that do not count or price send zeros.
    let is_counted = |usage: &Usage| usage.input > 0 && (usage.output > 0 || reply.text.is_empty());
    reply.usage = usage.filter(is_counted).map(consistent);
    reply.billed = billed(&raw).filter(|usd| *usd > Usd::ZERO);
    reply.raw_usage = raw;
}

pub fn service(tier: &str) -> Service {
    match tier {
        "batch" => Service::Batch,
        "flex" | "ON_DEMAND_FLEX" => Service::Flex,
        "priority" | "fast" | "ultrafast" | "ON_DEMAND_PRIORITY" => Service::Priority,
        _ => Service::Standard,
    }
}

/// A count that no call can reach is no count, and sums of the others cannot overflow.
fn count(value: &Value) -> Option<u64> {
    let count = value.as_f64().filter(|count| (0.0..1e10).contains(count))?;
    Some(count as u64)
}

/// A part of a total, which providers leave out when it is zero.
fn part(value: &Value) -> u64 {
    count(value).unwrap_or(0)
}

const CHAT: [&str; 4] =
    ["prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"];
const RESPONSES: [&str; 4] =
    ["input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"];

fn openai(raw: &Value, keys: [&str; 4]) -> Option<Usage> {
    let [input, input_details, output, output_details] = keys.map(|key| &raw[key]);
    let (input, output) = (count(input)?, count(output)?);
    // xAI and Gemini's Chat endpoint count reasoning in the total alone.
    let unlisted = part(&raw["total_tokens"]).saturating_sub(input + output);
    let long = part(&input_details["cache_write_tokens_details"]["ttl_12h_tokens"]);
    Some(Usage {
        input,
        cached_input: count(&input_details["cached_tokens"])
            .unwrap_or_else(|| part(&raw["prompt_cache_hit_tokens"])),
        cache_write: part(&input_details["cache_write_tokens"]).saturating_sub(long),
        cache_write_long: long,
        output: output + unlisted,
        reasoning: part(&output_details["reasoning_tokens"]).max(unlisted),
    })
}

fn anthropic(raw: &Value) -> Option<Usage> {
    // The top level leaves out compaction and declined attempts, which this list has.
    let steps = match list(&raw["iterations"]) {
        [] => std::slice::from_ref(raw),
        steps => steps,
    };
    let mut usage = Usage::default();
    for step in steps {
        let read = part(&step["cache_read_input_tokens"]);
        let written = part(&step["cache_creation_input_tokens"]);
        let long = part(&step["cache_creation"]["ephemeral_1h_input_tokens"]).min(written);
        usage.input += count(&step["input_tokens"])? + read + written;
        usage.cached_input += read;
        usage.cache_write += written - long;
        usage.cache_write_long += long;
        usage.output += count(&step["output_tokens"])?;
    }
    usage.reasoning = part(&raw["output_tokens_details"]["thinking_tokens"]);
    Some(usage)
}

fn gemini(raw: &Value) -> Option<Usage> {
    let input = count(&raw["promptTokenCount"])? + part(&raw["toolUsePromptTokenCount"]);
    let answer = part(&raw["candidatesTokenCount"]);
    let thoughts = part(&raw["thoughtsTokenCount"]);
    // If the total balances without the thoughts, the answer's count already has them.
    let included = count(&raw["totalTokenCount"]) == Some(input + answer);
    Some(Usage {
        cached_input: part(&raw["cachedContentTokenCount"]),
        reasoning: thoughts,
        ..Usage::plain(input, answer + if included { 0 } else { thoughts })
    })
}

/// Keeps the parts within their totals. Chat's count of cache writes can overlap its reads.
fn consistent(mut usage: Usage) -> Usage {
    let mut left = usage.input;
    for part in [&mut usage.cached_input, &mut usage.cache_write_long, &mut usage.cache_write] {
        *part = left.min(*part);
        left -= *part;
    }
    usage.reasoning = usage.reasoning.min(usage.output);
    usage
}

fn billed(raw: &Value) -> Option<Usd> {
    // xAI's tick is a ten-billionth of a dollar.
    if let Some(ticks) = raw["cost_in_usd_ticks"].as_u64() {
        return Some(Usd(u128::from(ticks) * 100));
    }
    let mut dollars = raw["cost"].as_f64()?;
    // With the user's own key, OpenRouter's figure is its fee alone.
    if raw["is_byok"] == true {
        dollars += raw["cost_details"]["upstream_inference_cost"].as_f64()?;
    }
    Usd::from_dollars(dollars)
}

/// The class of service that Anthropic or Gemini names inside its usage.
pub fn service_in(raw: &Value) -> Service {
    let tiers = ["service_tier", "speed", "serviceTier", "trafficType"];
    let mut tiers = tiers.into_iter().map(|key| service(text(&raw[key])));
    tiers.find(|tier| *tier != Service::Standard).unwrap_or_default()
}
