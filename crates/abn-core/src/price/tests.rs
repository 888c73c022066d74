use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::*;

const SERVICES: [Service; 4] =
    [Service::Standard, Service::Batch, Service::Flex, Service::Priority];
const M: u64 = 1_000_000;

fn price(value: Value) -> Price {
    serde_json::from_value(value).unwrap()
}

#[track_caller]
fn check(price: &Price, usage: Usage, service: Service, dollars: f64) {
    assert_eq!(Some(price.cost(&usage, service)), Usd::from_dollars(dollars));
}

#[test]
fn parts_are_not_added_to_their_totals() {
    let price = price(json!({"input": 2, "cached_input": 0.5, "output": 10}));
    let usage = Usage { cached_input: 600, reasoning: 150, ..Usage::plain(1_000, 200) };
    check(&price, usage, Service::Standard, 0.0031);
}

#[test]
fn rates_left_out_have_defaults() {
    let price = price(json!({"input": 3, "output": 15}));
    let plain = Usage::plain(M, 0);
    check(&price, Usage { cached_input: M, ..plain }, Service::Standard, 3.0);
    check(&price, Usage { cache_write: M, ..plain }, Service::Standard, 3.75);
    check(&price, Usage { cache_write_long: M, ..plain }, Service::Standard, 6.0);
    for (service, dollars) in SERVICES.into_iter().zip([18.0, 9.0, 18.0, 45.0]) {
        check(&price, Usage::plain(M, M), service, dollars);
    }
}

#[test]
fn a_tier_reprices_the_whole_request() {
    let price = price(json!({"input": 2, "output": 10, "tiers": [
        {"service": "priority", "input": 4, "output": 20},
        {"above": M, "input": 4, "output": 15},
    ]}));
    check(&price, Usage::plain(M, M), Service::Standard, 12.0);
    check(&price, Usage::plain(M + 1, M), Service::Standard, 19.000004);
    check(&price, Usage::plain(2 * M, M), Service::Batch, 11.5);
    check(&price, Usage::plain(0, M), Service::Priority, 20.0);
    check(&price, Usage::plain(2 * M, M), Service::Priority, 46.0);
}

#[test]
fn the_finest_listed_rate_is_exact() {
    let price = price(json!({"input": 0.003625, "output": 1}));
    assert_eq!(price.cost(&Usage::plain(1, 0), Service::Standard), Usd(3625));
}

#[test]
fn only_a_price_with_no_rate_above_zero_is_free() {
    let free = price(json!("free"));
    assert!(free.is_free());
    assert_eq!(free.worst_case(M, M, Service::Priority), Usd::ZERO);
    assert_eq!(free.affordable_output(M, Usd::ZERO), None);
    assert_eq!(json!(free), "free");
    assert!(!price(json!({"input": 0, "output": 0, "cache_write": 1})).is_free());
    let tiers = json!([{"above": 9, "input": 1, "output": 0}]);
    assert!(!price(json!({"input": 0, "output": 0, "tiers": tiers})).is_free());
}

#[test]
fn mistakes_are_named() {
    let tier = |tier| json!({"input": 1, "output": 1, "tiers": [tier]});
    for (value, words) in [
        (json!({"input": 1, "ouput": 1}), "unknown field `ouput`, expected one of `input`"),
        (json!({"input": 1}), "missing field `output`"),
        (json!({"input": -1, "output": 1}), "`-1` is not an amount"),
        (json!({"input": 2e-6, "output": 1e-5}), "$0.000002 is no model's rate"),
        (json!({"input": 1, "output": 1, "cache_write": 1e14}), "is no model's rate"),
        (json!(0), "`0` is not a price: write `free`"),
        (tier(json!({"over": 5})), "unknown field `over`"),
        (tier(json!({"service": "bulk"})), "unknown variant `bulk`"),
        (tier(json!({"input": 2, "output": 2})), "its own `service` or `above`"),
    ] {
        let error = serde_json::from_value::<Price>(value).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_schema_has_both_forms() {
    let schema = json!(schemars::schema_for!(Price));
    assert_eq!(schema["anyOf"][0], json!({"const": "free"}));
    assert_eq!(schema["anyOf"][1]["required"], json!(["input", "output"]));
    assert_eq!(schema["anyOf"][1]["additionalProperties"], false);
    let services = &schema["$defs"]["PriceTier"]["properties"]["service"];
    assert_eq!(services["enum"], json!(SERVICES));
}

/// Rates in no sensible order: any of them may be the dearest, in any tier.
fn any_price() -> impl Strategy<Value = Price> {
    let rate =
        || prop_oneof![1 => Just(0), 9 => 100..50_000_000_u128].prop_map(|n| Usd(n * MILLION));
    let rates = move || (rate(), prop::array::uniform3(prop::option::of(rate())), rate());
    let tiers = prop::collection::btree_map((0..4_usize, 0..5_u64), rates(), 0..6);
    (rates(), tiers).prop_map(|(base, mut tiers)| {
        tiers.remove(&(0, 0));
        let tiers = tiers.into_iter().map(|((service, step), rates)| {
            let (input, [cached_input, cache_write, cache_write_long], output) = rates;
            let (service, above) = (SERVICES[service], step * 200);
            PriceTier { service, above, input, cached_input, cache_write, cache_write_long, output }
        });
        let (input, [cached_input, cache_write, cache_write_long], output) = base;
        Price { input, cached_input, cache_write, cache_write_long, output, tiers: tiers.collect() }
    })
}

fn config() -> Config {
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn is_upper_bound(bound: fn(&Price, u64, u64, Service) -> Usd) -> bool {
    let counts = prop::array::uniform7(prop_oneof![Just(0), 0..1000_u64]);
    let cases = (any_price(), counts, prop::sample::select(&SERVICES));
    let outcome = TestRunner::new(config()).run(&cases, |(price, counts, service)| {
        let [input, cached_input, cache_write, cache_write_long, output, more_in, more_out] =
            counts;
        let usage =
            Usage { input, cached_input, cache_write, cache_write_long, output, reasoning: 0 };
        prop_assert!(
            price.cost(&usage, service)
                <= bound(&price, input + more_in, output + more_out, service)
        );
        Ok(())
    });
    outcome.is_ok()
}

#[test]
fn the_worst_case_bounds_every_call() {
    assert!(is_upper_bound(Price::worst_case));
}

#[test]
fn the_cost_without_caching_is_caught_as_no_bound() {
    assert!(!is_upper_bound(
        |price, input, output, service| price.cost(&Usage::plain(input, output), service)
    ));
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn prices_survive_storage(price in any_price()) {
        let stored = serde_json::to_string(&price).unwrap();
        prop_assert_eq!(serde_json::from_str::<Price>(&stored).unwrap(), price);
    }

    #[test]
    fn one_more_token_than_is_affordable_is_too_dear(price in any_price(), input in 0..1000_u64, budget in 0..1_u128 << 40) {
        let cost = |output| price.cost(&Usage::plain(input, output), Service::Standard);
        match price.affordable_output(input, Usd(budget)) {
            Some(output) => {
                prop_assert!(output == 0 || cost(output) <= Usd(budget));
                prop_assert!(cost(output + 1) > Usd(budget));
            }
            None => prop_assert_eq!(cost(M), cost(0)),
        }
    }

    #[test]
    fn huge_counts_do_not_wrap(price in any_price(), service in prop::sample::select(&SERVICES)) {
        prop_assert!(price.worst_case(u64::MAX, u64::MAX, service) >= price.worst_case(M, M, service));
    }
}
