//! Gates and the selection matrix, in worlds where the right verdict is known.

use abn_analysis::*;
use abn_core::{Severity, Study, Trial};
use rand::RngExt;

use crate::world::{Random, World, cell, error, known, paid, scored};

/// What an invalid method must exceed: 5%, and two standard errors of `RUNS` runs.
const LIMIT: f64 = 0.07;
const RUNS: u64 = 500;

/// Cell 0 is the candidate, and cell 1 the baseline if it has trials.
struct Release {
    study: Study,
    evidence: Evidence,
    random: Random,
    case: Case,
    rounds: u64,
}

impl Release {
    fn new(tasks: usize, seed: u64) -> Self {
        let World { mut study, random, .. } = World::new(tasks, seed);
        study.cells = vec![cell("new", 1), cell("old", 1)];
        Self { study, evidence: Evidence::default(), random, case: Case::default(), rounds: 0 }
    }

    /// One more trial of each task, for the candidate and perhaps the baseline.
    fn round<const SIDES: usize>(
        &mut self,
        mut trials: impl FnMut(usize, &mut Random) -> [Trial; SIDES],
    ) -> &mut Self {
        self.case.baseline = (SIDES > 1).then_some(1);
        for task in 0..self.study.tasks.len() {
            for (cell, trial) in trials(task, &mut self.random).into_iter().enumerate() {
                self.evidence.add(&Trial { cell, task, number: self.rounds, ..trial });
            }
        }
        self.rounds += 1;
        self
    }

    fn gate(&self, rules: &[Rule]) -> Gate {
        Gate::new(&self.study, &self.evidence, self.case, rules)
    }

    fn verdict(&self, rule: Rule) -> Ruling {
        self.gate(&[rule]).verdict
    }

    /// Looks after every round, until the gate is decided or has had `most`.
    fn until_decided(&mut self, rules: &[Rule], most: u64, rate: impl Fn(usize) -> f64) -> Gate {
        loop {
            let gate = self.round(|task, random| [coin(random, rate(task))]).gate(rules);
            if !gate.wants_repeats() || self.rounds == most {
                return gate;
            }
        }
    }
}

fn coin(random: &mut Random, rate: f64) -> Trial {
    scored(random.random_bool(rate).into())
}

fn share(runs: u64, mut happens: impl FnMut(u64) -> bool) -> f64 {
    (0..runs).filter(|&seed| happens(seed)).count() as f64 / runs as f64
}

fn task_floor(floor: f64) -> Rule {
    Rule::MinTaskRate { floor: Some(floor), floors: Default::default() }
}

/// A pair of systems, with the counts of the tasks that the candidate lost and won.
fn flipping(tasks: usize, seed: u64, lost: f64, won: f64) -> (Release, [f64; 2]) {
    let (mut release, mut flips) = (Release::new(tasks, seed), [0.0; 2]);
    release.round(|_, random| {
        let luck: f64 = random.random();
        if luck >= lost + won {
            let both = coin(random, 0.7);
            return [both.clone(), both];
        }
        let is_won = luck < won;
        flips[usize::from(is_won)] += 1.0;
        [scored(is_won.into()), scored((!is_won).into())]
    });
    (release, flips)
}

#[test]
fn a_candidate_that_is_worse_by_the_margin_seldom_passes() {
    let (mut worst, mut worst_twin, mut unflipped) = (0.0_f64, 0.0_f64, 0);
    for tasks in [20, 50, 500] {
        for (margin, won) in [(0.02, 0.0), (0.02, 0.05), (0.1, 0.0), (0.1, 0.2)] {
            let mut twin = 0.0;
            let passed = share(RUNS, |seed| {
                let (release, [lost, won]) = flipping(tasks, seed, margin + won, won);
                unflipped += usize::from(lost + won == 0.0);
                // Wald's interval has no width when no task flips.
                let (n, mean) = (tasks as f64, (won - lost) / tasks as f64);
                let error = (((lost + won) / n - mean * mean) / n).sqrt();
                twin += f64::from(mean - 1.96 * error > -margin) / RUNS as f64;
                release.verdict(Rule::Margin { margin }) == Ruling::Pass
            });
            (worst, worst_twin) = (worst.max(passed), worst_twin.max(twin));
        }
    }
    println!("margin: passed {worst}, Wald {worst_twin}, {unflipped} runs with no flip");
    assert!(worst <= 0.05 && worst_twin > LIMIT && unflipped > 100);
}

#[test]
fn equal_systems_pass_the_margin_at_two_thousand_tasks() {
    let verdict =
        |seed| flipping(2000, seed, 0.025, 0.025).0.verdict(Rule::Margin { margin: 0.02 });
    let passed = share(200, |seed| verdict(seed) == Ruling::Pass);
    println!("margin: power {passed}");
    assert!(passed >= 0.8);
}

#[test]
fn floors_survive_a_look_after_every_round() {
    const ROUNDS: u64 = 40;
    let (even, uneven) = (|_| 0.8, |task| if task % 2 == 0 { 0.6 } else { 1.0 });
    type Rate = fn(usize) -> f64;
    let worlds: [(usize, Rule, Rate); 6] = [
        (20, Rule::MinPassRate { floor: 0.8 }, even),
        (50, Rule::MinPassRate { floor: 0.8 }, uneven),
        (500, Rule::MinPassRate { floor: 0.8 }, even),
        (30, Rule::MinPassAll { k: 3, floor: 0.512 }, even),
        (30, task_floor(0.8), |task| if task == 0 { 0.8 } else { 1.0 }),
        (30, task_floor(0.8), even),
    ];
    for (tasks, rule, rate) in worlds {
        let (rules, rounds) = ([rule], if tasks > 50 { 4 } else { ROUNDS });
        let verdict = |seed| Release::new(tasks, seed).until_decided(&rules, rounds, rate).verdict;
        let verdicts: Vec<_> = (0..RUNS).map(verdict).collect();
        let [passed, failed] = [Ruling::Pass, Ruling::Fail]
            .map(|ruling| share(RUNS, |seed| verdicts[seed as usize] == ruling));
        println!("{rules:?} on {tasks}: passed {passed}, failed {failed}");
        assert!(passed <= 0.05 && failed <= 0.05);
    }

    let one_look_test = share(RUNS, |seed| {
        let (mut random, mut passes) = (World::new(0, seed).random, 0.0);
        (1..=ROUNDS).any(|round| {
            passes += (0..30).filter(|_| random.random_bool(0.8)).count() as f64;
            let trials = 30.0 * round as f64;
            passes / trials - 0.8 > 1.645 * (0.16 / trials).sqrt()
        })
    });
    println!("a test for one look, repeated: passed {one_look_test}");
    assert!(one_look_test > LIMIT);
}

#[test]
fn a_reliable_agent_passes_a_small_suite() {
    let rate = Rule::MinPassRate { floor: 0.8 };
    let all = [rate.clone(), Rule::MinPassAll { k: 3, floor: 0.6 }, task_floor(0.5)];
    for rules in [&[rate][..], &all] {
        let mut rounds = Vec::new();
        let passed = share(200, |seed| {
            let mut release = Release::new(30, seed);
            let verdict = release.until_decided(rules, 100, |_| 0.9).verdict;
            rounds.push(release.rounds);
            verdict == Ruling::Pass
        });
        rounds.sort_unstable();
        println!("{} floors: passed {passed}, median {} repeats", rules.len(), rounds[100]);
        assert!(passed >= 0.95);
    }
}

#[test]
fn a_task_floor_close_to_the_rate_passes_with_many_repeats() {
    let needed = |seed| {
        let mut release = Release::new(30, seed);
        while release.rounds < 2000 && release.verdict(task_floor(0.8)) == Ruling::Undecided {
            (0..50).for_each(|_| _ = release.round(|_, random| [coin(random, 0.9)]));
        }
        assert_eq!(release.verdict(task_floor(0.8)), Ruling::Pass);
        release.rounds
    };
    let mut rounds: Vec<_> = (0..21).map(needed).collect();
    rounds.sort_unstable();
    println!("a floor of 0.8 on each task: median {} repeats", rounds[10]);
}

#[test]
fn a_dead_task_fails_its_floor_though_the_mean_passes() {
    let rate = |task| if task == 7 { 0.0 } else { 0.9 };
    for seed in 0..50 {
        let rules = [Rule::MinPassRate { floor: 0.8 }, task_floor(0.8)];
        let gate = Release::new(30, seed).until_decided(&rules, 100, rate);
        assert_eq!((gate.verdict, &*gate.checks[2].found.tasks[0].task), (Ruling::Fail, "t7"));
    }
    let mean_alone =
        Release::new(30, 0).until_decided(&[Rule::MinPassRate { floor: 0.8 }], 100, rate);
    assert_eq!(mean_alone.verdict, Ruling::Pass);
}

#[test]
fn a_success_that_costs_the_ratio_seldom_passes() {
    for tasks in [20, 50, 500] {
        let mut twin = 0.0;
        let passed = share(RUNS, |seed| {
            let mut release = Release::new(tasks, seed);
            // 1.125 / 0.6 is 1.5 times 1 / 0.8.
            release.round(|_, random| {
                let size = random.random_range(-1.0..1.0_f64).exp();
                [(0.6, 1.125), (0.8, 1.0)].map(|(rate, price)| {
                    paid(random.random_bool(rate), price * size * random.random_range(0.5..1.5))
                })
            });
            let gate = release.gate(&[Rule::MaxCostRatio { ratio: 1.5, unit: Unit::Usd }]);
            twin += f64::from(gate.checks[1].found.figure.unwrap().mean < 1.5) / RUNS as f64;
            gate.verdict == Ruling::Pass
        });
        println!("cost on {tasks}: passed {passed}, by the bare ratio {twin}");
        assert!(passed <= 0.05 && twin > LIMIT);
    }
}

#[test]
fn the_frontier_takes_equal_quality_for_less_and_not_a_little_for_much() {
    let verdict = |passes: usize, price: f64| {
        let rule = Rule::Frontier { gain: 0.05, margin: 0.02, unit: Unit::Usd };
        let trials = |task, _: &mut _| [paid(task < passes, price), paid(task < 600, 1.0)];
        Release::new(1000, 0).round(trials).verdict(rule)
    };
    assert_eq!(verdict(600, 0.5), Ruling::Pass);
    assert_eq!(verdict(630, 8.0), Ruling::Fail);
    assert_eq!(verdict(800, 8.0), Ruling::Pass);
    assert_eq!(verdict(500, 0.1), Ruling::Fail);
}

#[test]
fn errors_neither_pass_nor_fail_a_gate() {
    let rules = [
        Rule::Margin { margin: 0.05 },
        Rule::MinGain { gain: 0.0 },
        Rule::MaxCostRatio { ratio: 1.1, unit: Unit::Usd },
        Rule::Frontier { gain: 0.05, margin: 0.05, unit: Unit::Usd },
        Rule::NoNewFailures { severity: Severity::High },
        Rule::MinPassRate { floor: 0.8 },
        Rule::MinPassAll { k: 2, floor: 0.8 },
        task_floor(0.5),
        Rule::MaxP99 { seconds: 2.0 },
    ];
    for (errors, expected) in [(0, Ruling::Pass), (60, Ruling::Undecided)] {
        let mut release = Release::new(200, 0);
        let mut quick = paid(true, 1.0);
        quick.cost.seconds = Some(1.0);
        for _ in 0..10 {
            let new = |task| if task < errors { error() } else { quick.clone() };
            release.round(|task, _| [new(task), paid(task < 180, 1.0)]);
        }
        for check in &release.gate(&rules).checks[1..] {
            assert_eq!(check.found.verdict, expected, "{check:?}");
        }
    }
}

#[test]
fn only_a_severe_failure_that_the_baseline_lacks_fails() {
    let failure = |severity, category: &str| Trial {
        severity,
        failure_category: Some(category.into()),
        ..scored(0.0)
    };
    let (high, passed) = (failure(Some(Severity::High), "charge"), scored(1.0));
    for (new, old, expected) in [
        (high.clone(), passed.clone(), Ruling::Fail),
        (high.clone(), high.clone(), Ruling::Pass),
        (high.clone(), failure(Some(Severity::High), "leak"), Ruling::Fail),
        (failure(Some(Severity::Critical), "charge"), high.clone(), Ruling::Fail),
        (high, error(), Ruling::Undecided),
        (failure(Some(Severity::Low), "tone"), passed.clone(), Ruling::Pass),
        (failure(None, "wrong answer"), passed, Ruling::Undecided),
    ] {
        let rule = Rule::NoNewFailures { severity: Severity::High };
        let verdict = Release::new(1, 0).round(|_, _| [new.clone(), old.clone()]).verdict(rule);
        assert_eq!(verdict, expected, "{new:?} against {old:?}");
    }
}

fn marks(world: &World) -> Vec<Vec<Mark>> {
    let groups = world.section(Section::Selection).selection.unwrap();
    known(&groups).iter().map(|group| group.cells.iter().map(|it| it.mark).collect()).collect()
}

#[test]
fn among_equals_none_is_marked_best() {
    let mut highest_stands_alone = 0;
    let marked = share(100, |seed| {
        let mut world = World::new(50, seed);
        for name in ["a", "b", "c"] {
            world.coin(cell(name, 1), 1, 0.6, 1.0);
        }
        let cells = world.report(Options::default()).cells;
        let mut means: Vec<_> = cells.iter().map(|cell| cell.quality.unwrap().mean).collect();
        means.sort_by(f64::total_cmp);
        highest_stands_alone += usize::from(means[2] > means[1]);
        marks(&world)[0].contains(&Mark::Best)
    });
    assert!(marked <= 0.05 && highest_stands_alone > 50, "{marked}");
}

#[test]
fn each_group_gets_its_own_choice() {
    let mut world = World::new(1600, 0);
    for (place, task) in world.study.tasks.iter_mut().enumerate() {
        task.group = Some(["a easy", "b hard", "c risky", "d near"][place % 4].into());
    }
    world.run(cell("large", 1), 1, |task, _, _| match task {
        2 => Trial { severity: Some(Severity::Critical), ..paid(false, 5.0) },
        _ => paid(task != 3, 5.0),
    });
    world.run(cell("small", 1), 1, |task, _, _| match task % 4 {
        0 => paid(true, 1.0),
        3 => paid(task > 16, 5.0),
        _ => paid(task < 800, 1.0),
    });
    use Mark::*;
    assert_eq!(marks(&world), [[Close, Best], [Best, Behind], [Severe, Best], [Leads, Close]]);
}
