use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{Folder, load};

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Each task, id included, as JSON. A row is an input, a target and a group.
fn tasks(rows: &[(u8, u8, u8)], keys: &str) -> BTreeSet<String> {
    let rows: Vec<_> = rows
        .iter()
        .map(|(input, target, group)| json!({"input": input, "target": target, "group": group}))
        .collect();
    let rows = load("t.json", json!(rows).to_string(), keys).unwrap();
    let ids: BTreeSet<_> = rows.iter().map(|row| &row.task.id).collect();
    assert_eq!(ids.len(), rows.len());
    rows.iter().map(|row| json!(row.task).to_string()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn ids_and_subsets_survive_shuffling_and_insertion(
        (rows, mut shuffled) in prop::collection::vec((0..6u8, 0..2u8, 0..2u8), 4..20).prop_flat_map(|rows| (Just(rows.clone()), Just(rows).prop_shuffle())),
    ) {
        let all = tasks(&rows, "");
        prop_assert_eq!(all.len(), rows.len());
        prop_assert_eq!(&all, &tasks(&shuffled, "prompt: 'Solve {{ input }}'"));
        let three = tasks(&rows, "sample: 3");
        prop_assert_eq!(three.len(), 3);
        prop_assert_eq!(&three, &tasks(&shuffled, "sample: 3"));
        prop_assert!(three.is_subset(&tasks(&shuffled, "sample: 4")));
        shuffled.insert(1, (99, 0, 0));
        prop_assert!(all.is_subset(&tasks(&shuffled, "")));
    }
}

#[test]
fn the_seed_picks_the_subset() {
    let rows: Vec<_> = (0..100).map(|input| (input, 0, 0)).collect();
    assert_ne!(tasks(&rows, "sample: 10"), tasks(&rows, "sample: 10, sample_seed: 1"));
}

#[test]
fn content_ids_never_change() {
    // Stored results are paired by these ids.
    let rows = load("t.csv", "input,target\n1 + 1,2\n1 + 1,2", "").unwrap();
    assert_eq!([&rows[0].task.id, &rows[1].task.id], ["d6b7ba746704cb94", "d6b7ba746704cb94-2"]);
}

#[test]
fn ids_across_files() {
    let (own, none) = ("id,input\n1,q", "input\nq");
    let folder =
        Folder::new().with("a.csv", own).with("b.csv", own).with("c.csv", none).with("d.csv", none);
    let clash = folder.tasks("{file: a.csv}, {file: b.csv}").unwrap_err();
    assert!(clash.starts_with("b.csv:2: duplicate id `1`: it is also at a.csv:2"), "{clash}");
    let rows = folder.tasks("{file: a.csv}, {file: b.csv, id_prefix: b/, sample: 1}").unwrap();
    assert_eq!(
        rows.iter().map(|row| (&*row.task.id, row.task.file)).collect::<Vec<_>>(),
        [("1", 0), ("b/1", 1)]
    );
    let rows = folder.tasks("{file: c.csv}, {file: d.csv}").unwrap();
    assert_eq!(rows[1].task.id, format!("{}-2", rows[0].task.id));
    assert!(folder.tasks("{file: c.csv}, {file: c.csv}").unwrap_err().contains("id_prefix"));
}
