use abn_report::terminal;
use textwrap::core::display_width;

use crate::worlds::all;

#[test]
fn the_view_is_as_approved_and_fits() {
    for (name, report) in all() {
        let text = terminal(&report);
        assert!(text.lines().all(|line| display_width(line) <= 80), "{text}");
        for quality in report.cells.iter().filter_map(|cell| cell.quality) {
            let interval = format!("{:.3}–{:.3}", quality.low, quality.high);
            assert!(text.contains(&interval), "{name} leaves out {interval}");
        }
        insta::assert_snapshot!(name, text);
    }
}
