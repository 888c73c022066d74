//! LLMBar (Zeng, Yu, Gao, Meng, Goyal and Chen) has a person's label for every pair, so the truth
//! that a sample should cover is known.

use std::path::Path;

use abn_calibrate::{Layout, Table};

use super::*;

const RUNS: u64 = 100;

#[test]
#[ignore = "needs the public data"]
fn the_corrected_interval_covers_what_people_said() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/llmbar/judgments.csv");
    let columns = [
        ("task", "item"),
        ("human", "human_label"),
        ("score", "verdict_original_order"),
        ("swapped", "verdict_swapped_order"),
    ];
    let columns = columns.map(|(standard, own)| (standard.to_owned(), own.to_owned()));
    let split = ["judge".to_owned(), "prompt".to_owned()];
    let table =
        Table::read(&path, Layout { columns: &columns, split: &split, scale: Scale::PAIRWISE })
            .unwrap();
    let worlds = table.parts.iter().map(|part| {
        let both = (0..).zip(part.verdicts.attempts.iter().zip(&part.labels));
        let attempts = both.filter_map(|(task, (it, label))| match label.says {
            Says::Score { score, .. } if label.task == it.task => Some((task, it.score?, score)),
            _ => panic!("every pair has a label"),
        });
        World::new(attempts, Scale::PAIRWISE)
    });
    let worlds = Vec::from_iter(worlds);
    assert_eq!(worlds.len(), 24);

    for size in [20, 50, 200] {
        let (mut missed, mut textbook, mut worst, mut width) = (0, 0, 0, 0.0);
        for (place, world) in (0..).zip(&worlds) {
            let (truth, before) = (world.truth(), missed);
            for run in 0..RUNS {
                let found = world.calibrate(size, place * RUNS + run);
                missed += u64::from(!holds(&found, truth));
                textbook += u64::from(!textbook_holds(&found, truth));
                width += found.systems[0].bias.unwrap().width();
            }
            worst = worst.max(missed - before);
        }
        let all = RUNS * worlds.len() as u64;
        let [ours, textbook] = [missed, textbook].map(|count| 1.0 - count as f64 / all as f64);
        let width = width / all as f64;
        println!("{size} labels: covers {ours:.3}, width {width:.3}; the textbook's {textbook:.3}");
        assert!(1.0 - ours <= allowed(all) && worst as f64 / RUNS as f64 <= allowed(RUNS));
    }
}
