use abn_core::Usage;
use jiff::civil::date;

use super::*;

const DAY: Date = date(2027, 1, 2);

fn model(short: &str) -> Model {
    short.parse().unwrap()
}

fn at(base_url: &str, short: &str) -> Model {
    Model { base_url: Some(base_url.into()), ..model(short) }
}

fn usd(dollars: f64) -> Usd {
    Usd::from_dollars(dollars).unwrap()
}

fn input_rate(model: &Model, on: Date) -> Option<f64> {
    lookup(model, on).map(|price| price.input.dollars())
}

#[test]
fn cached_calls_cost_what_the_vendors_list() {
    let usage = Usage { cached_input: 6_000, cache_write: 3_000, ..Usage::plain(10_000, 500) };
    for name in ["openai/gpt-6.2-sol", "anthropic/claude-sonnet-5-6"] {
        let price = lookup(&model(name), DAY).unwrap();
        assert_eq!(price.cost(&usage, Service::Standard), usd(0.0151), "{name}");
        assert_eq!(price.cost(&usage, Service::Batch), usd(0.00755), "{name}");
    }
}

#[rustfmt::skip]
#[test]
fn lifetimes_tiers_and_services_reach_the_bill() {
    let long = |input| Usage {
        cache_write_long: input,
        ..Usage::plain(input, 0)
    };
    for (name, usage, service, dollars) in [
        ("openai/gpt-6.2-sol", long(100_000), Service::Standard, 0.5),
        ("anthropic/claude-opus-5-6", long(100_000), Service::Standard, 0.8),
        ("anthropic/claude-opus-5-6", Usage::plain(0, 100_000), Service::Priority, 4.0),
        ("anthropic/claude-haiku-5-5", Usage::plain(100_000, 1_000), Service::Standard, 0.0105),
        ("anthropic/claude-haiku-5-5", Usage::plain(100_002, 1_000), Service::Standard, 0.052501),
        ("gemini/models/gemini-4-argon", Usage::plain(100_000, 0), Service::Flex, 0.2),
        // This model has no charge for writes, and DeepSeek is priced at its peak hours.
        ("openai/gpt-4o", long(100_000), Service::Standard, 0.25),
        ("deepseek/deepseek-v4-pro", Usage::plain(100_000, 0), Service::Standard, 0.132),
    ] {
        let price = lookup(&model(name), DAY).unwrap();
        assert_eq!(
            price.cost(&usage, service),
            usd(dollars),
            "{name} {usage:?}"
        );
    }
}

#[test]
fn a_price_holds_from_its_first_day() {
    let argon = model("gemini/gemini-4-argon");
    assert_eq!(input_rate(&argon, date(2026, 11, 30)), Some(2.0));
    assert_eq!(input_rate(&argon, date(2026, 12, 1)), Some(4.0));
}

#[test]
fn names_match_exactly_or_as_a_known_kind_of_snapshot() {
    for (name, rate) in [
        ("openai/gpt-4o", Some(2.5)),
        ("openai/gpt-4o-2024-05-13", Some(5.0)),
        ("openai/gpt-4o-2027-01-01", None),
        ("openai/gpt-5-2025-08-07", Some(1.25)),
        ("openai/gpt-6.2-sol-2026-11-17", Some(2.0)),
        ("anthropic/claude-opus-5-6-20261221", Some(4.0)),
        ("openai/gpt-6.2-sol-pro", None),
        ("openai/gpt-6.2-sol-99999999", None),
        ("openai/gpt-6.2", None),
        ("openai/ft:gpt-4o:team::1", None),
        ("openai/模型模型模型", None),
        ("anthropic/claude-opus-5-9", None),
        ("anthropic/gpt-4o", None),
    ] {
        assert_eq!(input_rate(&model(name), DAY), rate, "{name}");
    }
}

#[test]
fn the_host_decides_the_vendor() {
    let deepseek = at("https://api.deepseek.com", "openai-chat/deepseek-v4-pro");
    assert_eq!(input_rate(&deepseek, DAY), Some(1.32));
    for stranger in [
        at("http://127.0.0.1:8000/v1", "openai/gpt-4o"),
        at("https://api.openai.com.example.com/v1", "openai/gpt-4o"),
        at("https://api.openai.co/v1", "openai/gpt-4o"),
        at("https://api.openai.com:8443/v1", "openai/gpt-4o"),
        at("https://team.openai.azure.com", "azure/gpt-4o"),
        model("openrouter/openai/gpt-oss-120b"),
        model("local/gpt-4o"),
    ] {
        assert_eq!(lookup(&stranger, DAY), None, "{stranger:?}");
        assert_eq!(limits(&stranger), Limits::default());
    }
}

#[test]
fn limits_come_with_the_price() {
    let known = Limits { context: Some(128_000), max_output: Some(16_384) };
    assert_eq!(limits(&model("openai/gpt-4o")), known);
}

#[test]
fn every_line_is_reachable_and_a_valid_price() {
    for line in TABLE.lines() {
        let [host, names, own] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let named = |name: &str| at(&format!("https://{host}"), &format!("openai-chat/{name}"));
        for name in names.split(' ') {
            let found = facts(&named(&name.replace("DATE", "2099-01-01"))).unwrap();
            assert!(std::ptr::eq(found, own), "{name} is on two lines");
        }
        parse::<Limits>(own);
        for (day, rows) in parse::<History>(own).prices {
            assert!(matches!(rows[0], Row(Service::Standard, 0, ..)), "{names}");
            let price = lookup(&named(names.split(' ').next().unwrap()), day).unwrap();
            assert!(price.input > Usd::ZERO && price.output > Usd::ZERO, "{names}");
            let stored = serde_json::to_string(&price).unwrap();
            assert_eq!(serde_json::from_str::<Price>(&stored).unwrap(), price);
        }
    }
}
