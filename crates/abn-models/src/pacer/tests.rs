use std::pin::pin;

use abn_core::{Reply, Usage};
use futures_util::FutureExt;

use super::server::{Limit, Scene, failed, simulate};
use super::*;
use crate::{Quota, Window};

const SEEDS: u64 = 3;
const OPEN: Scene = Scene {
    items: 600,
    concurrency: 64,
    tokens: 1,
    latency: Duration::from_millis(200),
    spread: 0.0,
    limit: None,
    most_concurrent: usize::MAX,
    fault_rate: 0.0,
    outage: Duration::ZERO,
    given: None,
    is_paced: true,
};
const RPM_1200: Limit = bucket(1200, 20.0, 20.0);
const UNSTATED: Limit = Limit { stated: None, ..RPM_1200 };

const fn bucket(stated: u64, capacity: f64, per_second: f64) -> Limit {
    Limit { stated: Some(stated), capacity, per_second, level: capacity, is_fixed_window: false }
}

fn under(limit: Limit) -> Scene {
    Scene { limit: Some(limit), ..OPEN }
}

/// Whether every seed goes at `speed` of a run that takes `ideal` seconds, with at most this share
/// of its requests refused.
async fn holds(name: &str, scene: Scene, ideal: f64, speed: f64, refused: f64) -> bool {
    let (mut slowest, mut most_refused) = (f64::MAX, 0.0_f64);
    for seed in 0..SEEDS {
        let outcome = simulate(scene, seed).await;
        slowest = slowest.min(ideal / outcome.seconds);
        most_refused = most_refused.max(outcome.refused_share());
    }
    println!("{name}: {:.1}% of the speed, {:.1}% refused", slowest * 100.0, most_refused * 100.0);
    slowest >= speed && most_refused <= refused
}

/// Each case is the arguments of [`holds`].
async fn check(cases: &[(&str, Scene, f64, f64, f64)]) {
    let mut failures = Vec::new();
    for &(name, scene, ideal, speed, refused) in cases {
        if !holds(name, scene, ideal, speed, refused).await {
            failures.push(name);
        }
    }
    assert_eq!(failures, [""; 0]);
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn a_stated_limit_is_used_in_full() {
    let slow = Scene {
        items: 2400,
        concurrency: 200,
        latency: 5 * SECOND,
        spread: 0.8,
        ..under(RPM_1200)
    };
    check(&[
        ("headers", under(RPM_1200), 30.0, 0.95, 0.099),
        ("headers, drained", under(Limit { level: 0.0, ..RPM_1200 }), 30.0, 0.92, 0.11),
        ("headers, slow calls", slow, 125.0, 0.93, 0.1),
        ("headers, faults", Scene { fault_rate: 0.2, ..under(RPM_1200) }, 30.0, 0.75, 0.16),
        ("tokens", Scene { tokens: 500, ..under(bucket(120_000, 120_000.0, 2000.0)) }, 90.0, 0.95, 0.02),
        ("given", Scene { given: Some(1200), ..under(RPM_1200) }, 30.0, 0.95, 0.01),
    ]).await;
}

#[tokio::test(start_paused = true)]
async fn retrying_without_pacing_is_caught() {
    let scene = Scene { is_paced: false, ..under(RPM_1200) };
    assert!(!holds("unpaced", scene, 30.0, 0.0, 0.2).await);
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn an_unstated_limit_is_found() {
    let sixteen = Scene {
        items: 2000,
        most_concurrent: 16,
        ..OPEN
    };
    let slow = Scene {
        items: 3000,
        concurrency: 200,
        latency: 5 * SECOND,
        spread: 0.8,
        ..under(UNSTATED)
    };
    let window = Limit {
        is_fixed_window: true,
        stated: None,
        ..bucket(0, 100.0, 100.0 / 60.0)
    };
    check(&[
        ("no headers", under(UNSTATED), 30.0, 0.95, 0.16),
        ("no headers, varied calls", Scene { spread: 0.8, ..under(UNSTATED) }, 30.0, 0.8, 0.21),
        ("no headers, slow calls", slow, 155.0, 0.8, 0.2),
        ("no headers, instant calls", Scene { latency: Duration::ZERO, ..under(UNSTATED) }, 30.0, 0.85, 0.3),
        ("no headers, fixed window", under(window), 300.0, 0.95, 0.23),
        ("16 at once", sixteen, 25.0, 0.9, 0.08),
        ("16 at once, varied calls", Scene { spread: 0.8, ..sixteen }, 25.0, 0.9, 0.1),
    ]).await;
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn a_limit_of_another_period_is_neither_a_crawl_nor_a_flood() {
    let daily = bucket(14_400, 14_400.0, 1.0 / 6.0);
    let fixed = |limit| {
        under(Limit {
            is_fixed_window: true,
            ..limit
        })
    };
    check(&[
        ("daily, plenty left", under(daily), 2.0, 0.95, 0.0),
        ("daily, 500 left", under(Limit { level: 500.0, ..daily }), 600.0, 0.95, 0.02),
        ("by the second", under(bucket(50, 50.0, 50.0)), 12.0, 0.95, 0.05),
        ("fixed window of 10 s", fixed(bucket(100, 100.0, 10.0)), 50.0, 0.95, 0.1),
        ("fixed window of an hour", fixed(bucket(400, 400.0, 1.0 / 9.0)), 3600.0, 0.95, 0.1),
    ]).await;
}

#[tokio::test(start_paused = true)]
async fn random_faults_do_not_slow_the_rest() {
    for (concurrency, latency) in [(4, 100), (32, 100), (32, 0), (1000, 1000)] {
        let latency = Duration::from_millis(latency);
        let scene = Scene { items: 2000, concurrency, latency, fault_rate: 0.2, ..OPEN };
        let (mut paced, mut unpaced) = (0.0, 0.0);
        for seed in 0..SEEDS {
            paced += simulate(scene, seed).await.seconds;
            unpaced += simulate(Scene { is_paced: false, ..scene }, seed).await.seconds;
        }
        println!("faults, {concurrency} at once: {:.1}% of the speed", 100.0 * unpaced / paced);
        assert!(unpaced / paced > 0.95);
    }
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn slots_reopen_after_an_outage() {
    let fast = Scene { items: 2000, outage: 3 * SECOND, ..OPEN };
    let slow = Scene { latency: 30 * SECOND, ..fast };
    check(&[
        ("outage", fast, 9.4, 0.3, 0.05),
        ("outage, slow calls", slow, 963.0, 0.8, 0.05),
        ("outage, slow calls, faults", Scene { fault_rate: 0.2, ..slow }, 963.0, 0.6, 0.12),
    ]).await;
}

#[tokio::test(start_paused = true)]
async fn with_no_limit_all_start_at_once() {
    let scene = Scene { items: 10_000, concurrency: 10_000, latency: SECOND, ..OPEN };
    assert!(simulate(scene, 0).await.seconds < 1.01);
}

fn success(quota: Quota) -> Exchange {
    Exchange { result: Ok(Reply::default()), quota }
}

fn requests(limit: u64, remaining: u64, reset: Duration) -> Quota {
    let window = Window { limit: Some(limit), remaining: Some(remaining), reset: Some(reset) };
    Quota { requests: Some(window), tokens: None }
}

fn pass(pacer: &Pacer, exchange: &Exchange) {
    pacer.admit(1).now_or_never().unwrap().finish(exchange);
}

/// There is no runtime here, so a timer would panic.
#[test]
fn an_open_road_needs_no_timer() {
    let pacer = Pacer::new(1, None, None);
    for quota in [Quota::default(), requests(10_000, 9_999, SECOND), requests(0, 0, SECOND)] {
        pass(&pacer, &success(quota));
        pass(&pacer, &success(quota));
        assert_eq!(pacer.waiting(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_with_nothing_remaining_only_paces_the_next() {
    let (pacer, start) = (Pacer::new(8, None, None), Instant::now());
    pass(&pacer, &success(requests(1200, 0, SECOND)));
    let mut next = pin!(pacer.admit(1));
    assert!(next.as_mut().now_or_never().is_none());
    assert_eq!(pacer.waiting().unwrap(), "rate limit of 1,200 requests a minute");
    drop(next.await);
    assert!(start.elapsed() < SECOND / 10);
    assert_eq!((pacer.waiting(), pacer.state().slots.narrowed()), (None, None));
}

#[tokio::test(start_paused = true)]
async fn a_run_of_refusals_holds_everyone_for_as_long_as_it_asks() {
    let (pacer, start) = (Pacer::new(8, None, None), Instant::now());
    let result = failed(FailureKind::Throttled, Some(40 * SECOND));
    let refusal = Exchange { result, quota: Quota::default() };
    (0..5).for_each(|_| pass(&pacer, &refusal));
    let mut next = pin!(pacer.admit(1));
    assert!(next.as_mut().now_or_never().is_none());
    assert_eq!(pacer.waiting().unwrap(), "rate limited for another 40s");
    drop(next.await);
    assert_eq!(start.elapsed().as_secs(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_request_beyond_the_token_limit_goes_and_is_paid_off() {
    for (used, seconds) in [(None, 120), (Some(50), 0)] {
        let (pacer, start) = (Pacer::new(8, None, Some(6000)), Instant::now());
        let reply = Reply { usage: used.map(|input| Usage::plain(input, 0)), ..Reply::default() };
        let exchange = Exchange { result: Ok(reply), quota: Quota::default() };
        pacer.admit(12_000).now_or_never().unwrap().finish(&exchange);
        drop(pacer.admit(12_000).await);
        assert_eq!(start.elapsed().as_secs(), seconds);
    }

    let pacer = Pacer::new(8, None, None);
    pass(
        &pacer,
        &success(Quota { tokens: requests(6000, 3000, 30 * SECOND).requests, requests: None }),
    );
    assert!(tokio::time::timeout(60 * SECOND, pacer.admit(u64::MAX)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_queue_keeps_its_order_when_some_give_up() {
    let pacer = Pacer::new(1, None, None);
    let first = pacer.admit(1).await;
    let mut queue: Vec<_> = (0..4).map(|_| Box::pin(pacer.admit(1))).collect();
    assert!(queue.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
    assert_eq!(pacer.waiting(), None);
    drop(first);
    // The head gives up just after it was woken.
    drop(queue.remove(0));
    assert!(pacer.admit(1).now_or_never().is_none());
    while !queue.is_empty() {
        assert!(queue[1..].iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        drop(queue.remove(0).now_or_never().unwrap());
    }
    assert!(pacer.admit(1).now_or_never().is_some());
}

#[test]
fn backoff_is_bounded_jittered_and_obedient() {
    let waits = |retry, asked| {
        let all = (0..200).map(|seed| backoff(retry, asked, seed).as_secs_f64());
        (all.clone().fold(f64::MAX, f64::min), all.fold(0.0, f64::max))
    };
    for (retry, asked, least, most) in [
        (0, None, 0.25, 0.5),
        (3, None, 2.0, 4.0),
        (u32::MAX, None, 15.0, 30.0),
        (0, Some(20 * SECOND), 20.0, 20.25),
        (0, Some(Duration::MAX), 3600.0, 3600.25),
    ] {
        let (low, high) = waits(retry, asked);
        assert!(least <= low && high <= most && high - low > 0.9 * (most - least), "{retry}");
    }
}
