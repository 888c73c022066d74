use abn_analysis::*;
use abn_core::{Budget, Cell, Track};

use crate::world::*;

/// The quality and cost of cells with 1, 2, 3... agents.
type Frontier<'a> = &'a [(f64, f64)];

fn release(world: &mut World, system: &str, generation: &str, year: i16, frontier: Frontier) {
    for ((share, dollars), agents) in frontier.iter().zip(1..) {
        world.exact(cell(system, agents), *share, *dollars);
    }
    world.system(system).generation = Some(generation.to_owned());
    world.system(system).released = Some(jiff::civil::date(year, 1, 1));
}

/// The newer is added first, so that only the dates give the order.
fn two(old: Frontier, new: Frontier) -> World {
    let mut world = World::new(1000, 1);
    release(&mut world, "new", "new", 2026, new);
    release(&mut world, "old", "old", 2025, old);
    world
}

fn first(world: &World, options: Options) -> Succession {
    let generations = world.report(options).sections.generations.unwrap();
    known(&generations.successions)[0].clone()
}

fn succession(world: &World) -> Succession {
    let options = Options { quality: vec![0.6], ..asking(Section::Generations) };
    first(world, options)
}

fn claims(world: &World) -> Vec<Support> {
    world.section(Section::Claims).claims.unwrap().iter().map(|claim| claim.status).collect()
}

#[test]
fn each_shift_of_the_frontier_is_named() {
    let old = [(0.52, 2.0), (0.82, 8.0)];
    for (new, shift) in [
        (&[(0.52, 1.0), (0.92, 4.0)][..], Shift::Outward),
        (&[(0.52, 1.0), (0.82, 4.0)], Shift::MoreEfficient),
        (&[(0.84, 100.0)], Shift::MoreCapableLessEfficient),
        (&[(0.52, 1.0), (0.82, 16.0)], Shift::Crossing { quality: 0.525 }),
        (&[(0.62, 1.0)], Shift::Crossing { quality: 0.62 }),
        (&[(0.52, 4.0), (0.72, 16.0)], Shift::Worse),
        (&old, Shift::NotDistinguishable),
    ] {
        let found = succession(&two(&old, new));
        assert_eq!(found.shift, shift, "{}", found.sentence);
    }
    assert_eq!(
        succession(&two(&[(0.9, 1.0)], &[(0.92, 100.0)])).sentence,
        "From old to new, the newer is more capable but less efficient. \
         new is dearer at 17 levels from 0.05 to 0.85, and its ceiling is higher."
    );
}

#[test]
fn generations_need_an_order() {
    let mut world = two(&[(0.5, 1.0)], &[(0.7, 1.0)]);
    world.system("old").released = None;
    assert_lacks(
        &world.section(Section::Generations).generations.unwrap().successions,
        "release date",
    );
    let options = Options { baseline: Some("old".to_owned()), ..asking(Section::Generations) };
    assert_eq!(first(&world, options).new, "new");
}

#[test]
fn savings_wins_and_tiers_are_measured() {
    let mut world = two(&[(0.5, 2.0), (0.7, 8.0)], &[(0.4, 1.0), (0.8, 2.0)]);
    assert_lacks(&succession(&world).beyond_high_frequency, "tier");
    for (i, task) in world.study.tasks.iter_mut().enumerate() {
        task.tier = Some(if i < 800 { "high-frequency" } else { "novel" }.to_owned());
    }
    let found = succession(&world);
    assert_finds(known(&found.sscr[0].value), 0.75, 1e-6);
    assert_finds(known(&found.wins), 0.5, 0.0);
    assert_finds(known(&found.ceiling), 0.1, 0.05);
    assert_finds(known(&found.beyond_high_frequency), 0.0, 0.05);
}

fn tracks(controlled: [f64; 2], elicited: [f64; 2]) -> World {
    let mut world = World::new(1000, 1);
    for (i, (name, year)) in [("old", 2025), ("new", 2026)].into_iter().enumerate() {
        let best = format!("{name} at its best");
        release(&mut world, name, name, year, &[(controlled[i], 1.0)]);
        release(&mut world, &best, name, year, &[(0.3, 2.0), (elicited[i], 9.0)]);
        world.system(name).track = Some(Track::Controlled);
        world.system(&best).track = Some(Track::MaxElicited);
    }
    world
}

#[test]
fn ipr_is_the_models_share_of_the_gain() {
    let world = tracks([0.4, 0.5], [0.5, 0.9]);
    assert_finds(known(&succession(&world).ipr), 0.25, 0.2);
    assert_eq!(claims(&world)[0], Support::Supported);
    let flat = tracks([0.4, 0.5], [0.9, 0.9]);
    assert_lacks(&succession(&flat).ipr, "may be zero");
    assert_eq!(claims(&flat)[0], Support::Contradicted);
}

#[test]
fn the_controlled_cell_is_at_the_base_budget_unless_named() {
    let mut world = tracks([0.4, 0.5], [0.5, 0.9]);
    let budget = |tokens| Some(Budget::OutputTokens(tokens));
    world.study.cells[3].budget = budget(100);
    let larger = world.exact(Cell { budget: budget(1000), ..cell("new", 1) }, 0.7, 1.0);
    assert_lacks(&succession(&world).controlled_gain, "name one");
    world.system("new").base_budget = budget(100);
    assert_near(known(&succession(&world).controlled_gain).mean, 0.1, 1e-9);
    let named = first(&world, Options { controlled: vec![larger], ..asking(Section::Generations) });
    assert_near(known(&named.controlled_gain).mean, 0.3, 1e-9);
}

#[test]
fn the_halving_time_is_found() {
    let mut world = World::new(500, 1);
    for (year, dollars) in [(2025, 16.0), (2026, 4.0), (2027, 1.0)] {
        let name = year.to_string();
        world.coin(cell(&name, 1), 1, 0.8, dollars);
        world.system(&name).released = Some(jiff::civil::date(year, 1, 1));
    }
    let options = Options { quality: vec![0.7, 0.95], ..asking(Section::Generations) };
    let chronology = world.report(options).sections.generations.unwrap().chronology;
    let chronology = known(&chronology);
    assert_finds(known(&chronology.halving_days[0].value), 182.5, 60.0);
    assert_lacks(&chronology.halving_days[1].value, "assured");
    assert_finds(&chronology.releases[2].ceiling, 0.8, 0.08);
    assert_eq!(chronology.releases[2].agents[0].cce.min_cost, Some(1.0));
}

#[test]
fn claims_follow_the_evidence() {
    use Support::*;
    let (weak, strong) = ([(0.52, 2.0), (0.82, 8.0)], [(0.82, 1.0), (0.92, 4.0)]);
    assert_eq!(claims(&two(&weak, &strong)), [Open, Supported, Supported, Contradicted, Supported]);
    assert_eq!(claims(&two(&strong, &weak))[1..3], [Contradicted, Contradicted]);
    assert_eq!(claims(&two(&[(0.5, 2.0)], &[(0.8, 1.0)]))[4], Contradicted);

    // Every tier levels off, but only with tiers can the point be seen to differ.
    let mut world = World::new(1000, 1);
    release(&mut world, "a", "a", 2025, &[(0.5, 1.0), (0.8, 2.0), (0.8, 3.0)]);
    assert_eq!(claims(&world)[3], Open);
    for (i, task) in world.study.tasks.iter_mut().enumerate() {
        task.tier = Some(if i < 500 { "high-frequency" } else { "novel" }.to_owned());
    }
    assert_eq!(claims(&world)[3], Supported);
}
