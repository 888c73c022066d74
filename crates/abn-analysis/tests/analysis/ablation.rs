//! Ablations in worlds where it is known what helps.

use abn_analysis::EffectKind::{Alone, Harness, Interaction, Model, ModelByHarness, Upgrade};
use abn_analysis::{Ablation, Delta, Direction, Effect, EffectKind, Scope};
use abn_core::{Compaction, Cost, Design, Experiment, Reasoning, System, Trial, Usd};
use abn_stats::normal_quantile;
use rand::RngExt;
use serde_json::{Value, json};

use crate::world::{Random, World, assert_finds, assert_near, cell, error, paid, using};

const TASKS: usize = 300;
const RUNS: u64 = 100;
/// Of 100 runs: 5% and about two standard errors.
const MOST_WRONG: usize = 9;

fn design(ablate: Value) -> Design {
    let harness = json!({"tools": "bash", "compaction": "summary", "context_limit": 9000});
    let experiment: Experiment = serde_json::from_value(json!({
        "name": "test",
        "tasks": [],
        "systems": {"mine": {"model": "vllm/new", "harness": harness}},
        "ablate": ablate,
    }))
    .unwrap();
    experiment.ablate.as_ref().unwrap().design(&experiment).unwrap()
}

/// Whether a system keeps its state, and whether it compacts.
fn switches(system: &System) -> (bool, bool) {
    (system.harness.reasoning == Reasoning::Keep, system.harness.compaction != Compaction::Off)
}

fn ablate(
    design: &Design,
    seed: u64,
    trial: impl Fn(&System, usize, &mut Random) -> Trial,
) -> Ablation {
    let mut world = World::new(TASKS, seed);
    for (name, system) in &design.systems {
        world.run(cell(name, 1), 1, |task, _, random| trial(system, task, random));
    }
    Ablation::at_each_cell(&world.study, &world.tally, design, Scope::Tasks, None)
        .unwrap()
        .remove(0)
}

/// Tasks differ in difficulty, price and length, and an arm that is helped passes 0.45 more.
fn noisy(is_helped: bool, task: usize, random: &mut Random) -> Trial {
    let size = 1.0 + (task % 7) as f64;
    let rate = 0.05 * size + if is_helped { 0.45 } else { 0.0 };
    let cost = Cost {
        usd: Usd::from_dollars(size * random.random_range(0.5..1.5)),
        seconds: Some(size * random.random_range(0.5..1.5)),
        ..Cost::default()
    };
    using(random.random_bool(rate), cost)
}

fn runs(helps: fn(bool, bool) -> bool) -> Vec<Ablation> {
    let design = design(json!({}));
    let trial = |system: &System, task: usize, random: &mut Random| {
        let (state, compaction) = switches(system);
        noisy(helps(state, compaction), task, random)
    };
    (0..RUNS).map(|seed| ablate(&design, seed, trial)).collect()
}

fn deltas(found: &Ablation) -> impl Iterator<Item = Delta> {
    let all = found.effects.iter().flat_map(|it| [it.quality, it.cost, it.latency]);
    all.map(Option::unwrap)
}

fn effect(found: &Ablation, kind: EffectKind) -> &Effect {
    found.effects.iter().find(|effect| effect.kind == kind).unwrap()
}

/// The effects on quality of state alone, compaction alone, and their interaction.
fn factorial(found: &Ablation) -> [Delta; 3] {
    [(Alone, "state"), (Alone, "compaction"), (Interaction, "state compaction")].map(|wanted| {
        let effect = found.effects.iter().find(|it| (it.kind, &*it.of.join(" ")) == wanted);
        effect.unwrap().quality.unwrap()
    })
}

/// How many runs find anything but a rise in the one effect, by the directions that `read` gives.
fn wrong(runs: &[Ablation], only: usize, read: fn(&Ablation) -> [Direction; 3]) -> usize {
    let mut truth = [Direction::Undecided; 3];
    truth[only] = Direction::Higher;
    runs.iter().filter(|found| read(found) != truth).count()
}

fn reported(found: &Ablation) -> [Direction; 3] {
    factorial(found).map(|delta| delta.direction)
}

#[test]
fn it_finds_exactly_the_one_factor_that_helps() {
    assert!(wrong(&runs(|state, _| state), 0, reported) <= MOST_WRONG);
    assert!(wrong(&runs(|_, compaction| compaction), 1, reported) <= MOST_WRONG);
}

#[test]
fn it_finds_that_only_both_help_where_removing_one_at_a_time_credits_each() {
    let runs = runs(|state, compaction| state && compaction);
    assert!(wrong(&runs, 2, reported) <= MOST_WRONG);
    let by_removal = |found: &Ablation| {
        let mut last = found.effects.iter().filter(|effect| effect.kind == EffectKind::Last);
        let mut next = || last.next().unwrap().quality.unwrap().direction;
        [next(), next(), reported(found)[2]]
    };
    assert!(wrong(&runs, 2, by_removal) > MOST_WRONG);
}

#[test]
fn it_finds_nothing_where_nothing_differs_but_uncorrected_intervals_do() {
    let runs = runs(|_, _| false);
    let alarms = |finds: &dyn Fn(Delta) -> bool| {
        runs.iter().filter(|found| deltas(found).any(finds)).count()
    };
    assert!(alarms(&|delta| delta.direction != Direction::Undecided) <= MOST_WRONG);
    let shrink = normal_quantile(0.025) / normal_quantile(0.025 / runs[0].comparisons as f64);
    let uncorrected = |Delta { difference, .. }| {
        !difference.map(|end| difference.mean + shrink * (end - difference.mean)).contains(0.0)
    };
    assert!(alarms(&uncorrected) > MOST_WRONG);
}

#[test]
fn a_gain_splits_into_model_and_harness() {
    let design = design(json!({"baseline_model": "vllm/old"}));
    let found = ablate(&design, 0, |system, task, _| {
        let passes = match (system.model.name == "new", switches(system).1) {
            (false, false) => 30,
            (false, true) => 120,
            (true, false) => 60,
            (true, true) => 210,
        };
        paid(task < passes, 1.0)
    });
    for (kind, truth) in [(Upgrade, 0.6), (Model, 0.2), (Harness, 0.4), (ModelByHarness, 0.2)] {
        let found = effect(&found, kind).quality.unwrap().difference;
        assert_near(found.mean, truth, 1e-9);
        assert_finds(&found, truth, 0.35);
    }
}

#[test]
fn costs_that_add_up_have_no_interaction_and_unknown_time_stays_unknown() {
    let found = ablate(&design(json!({})), 0, |system, _, _| {
        let (state, compaction) = switches(system);
        paid(true, 0.1 + 0.2 * f64::from(state) + 0.7 * f64::from(compaction))
    });
    let (alone, together) = (effect(&found, Alone), effect(&found, Interaction));
    assert_near(alone.cost.unwrap().difference.mean, 0.2, 1e-9);
    assert_eq!(alone.cost.unwrap().direction, Direction::Higher);
    assert_eq!(together.cost.unwrap().direction, Direction::Undecided);
    assert!(alone.latency.is_none());
}

#[test]
fn an_effect_that_errors_could_undo_is_undecided() {
    let with_errors = |errors: usize| {
        let found = ablate(&design(json!({})), 0, |system, task, _| match switches(system).0 {
            true if task < errors => error(),
            true => paid(true, 1.0),
            false => paid(task < 250, 1.0),
        });
        let state = factorial(&found)[0];
        (found.tasks, state.difference.low > 0.0, state.direction)
    };
    assert_eq!(with_errors(2), (298, true, Direction::Higher));
    assert_eq!(with_errors(60), (240, true, Direction::Undecided));
}

#[test]
fn three_factors_that_only_work_together_show_in_their_own_interaction() {
    let factor = |name: &str| json!({"with": {"env": {name: "1"}}});
    let design = design(json!({"factors": {"a": factor("A"), "b": factor("B"), "c": factor("C")}}));
    let found = ablate(&design, 0, |system, _, _| paid(system.harness.sandbox.env.len() == 3, 1.0));
    let parts = found.effects.iter().filter(|effect| matches!(effect.kind, Alone | Interaction));
    let shown = parts.filter(|it| it.quality.unwrap().direction != Direction::Undecided);
    assert_eq!(Vec::from_iter(shown.map(|effect| effect.of.concat())), ["abc"]);
}
