//! How much of a score is owed to what surrounds the model.

use abn_analysis::{Contrast, HarnessEffects, Measure, Sensitivity};

use crate::axes::Axes;
use crate::figures::{difference, quantity, score};
use crate::section::{Section, figure, measures};

pub(super) fn harness(axes: &Axes, effects: &HarnessEffects) -> [Section; 4] {
    let meaning = "the best max-elicited cell's quality less the controlled cell's";
    let margins = (effects.amplification.iter())
        .map(|row| (vec![row.generation.clone()], vec![figure(&row.margin, difference)]));
    let amplification = match effects.amplification.is_empty() {
        true => Section::missing("Amplification margin", "", "every cell is an upper bound"),
        false => measures("Amplification margin", &["Generation"], &[("Margin", meaning)], margins),
    };
    [
        amplification,
        contrasts(
            axes,
            (
                "Independence gain",
                "the quality of independent agents less that of agents under a lead, with equal resources",
            ),
            ["Independent", "Under a lead", "topology"],
            &effects.independence_gain,
        ),
        contrasts(
            axes,
            (
                "Tool dependence",
                "quality with the most tools less that with none, with equal resources",
            ),
            ["With tools", "Without", "tools"],
            &effects.tool_dependence,
        ),
        sensitivity(axes, &effects.sensitivity),
    ]
}

/// `meant` is the setting that the contrast is about.
fn contrasts(
    axes: &Axes,
    (title, meaning): (&str, &str),
    [with, without, meant]: [&str; 3],
    found: &Measure<Vec<Contrast>>,
) -> Section {
    let found = match found.result() {
        Ok(found) => found,
        Err(reason) => return Section::missing(title, &format!("{title}: {meaning}."), &reason),
    };
    let name = |cell: usize| axes.name(&axes.report.cells[cell].cell);
    let sentence = |contrast: &Contrast| {
        let settings = contrast.differs.iter().map(|differs| differs.setting.as_str());
        let others = Vec::from_iter(settings.filter(|setting| *setting != meant));
        let (a, b) = (name(contrast.candidate), name(contrast.baseline));
        (!others.is_empty()).then(|| format!("{a} and {b} also differ in: {}.", others.join(", ")))
    };
    let rows = axes.sorted(found, |contrast| contrast.baseline).map(|contrast| {
        (
            vec![name(contrast.candidate), name(contrast.baseline)],
            vec![Ok(difference(contrast.difference))],
        )
    });
    measures(title, &[with, without], &[("Difference", meaning)], rows)
        .saying(found.iter().filter_map(sentence))
}

fn sensitivity(axes: &Axes, found: &Measure<Vec<Sensitivity>>) -> Section {
    const TITLE: &str = "Harness sensitivity";
    let meaning =
        "that of one model's quality across harnesses with equal resources, net of sampling noise";
    let found = match found.result() {
        Ok(found) => found,
        Err(reason) => return Section::missing(TITLE, &format!("Variance: {meaning}."), &reason),
    };
    let cell = |place: &usize| &axes.report.cells[*place].cell;
    let rows = found.iter().map(|Sensitivity { cells, variance }| {
        let systems = Vec::from_iter(cells.iter().map(|place| cell(place).system.as_str()));
        let mut labels = vec![systems.join(", ")];
        labels.extend(axes.has_settings().then(|| axes.short_setting(cell(&cells[0]))));
        (labels, vec![Ok(quantity(*variance)), Ok(score(variance.map(f64::sqrt)))])
    });
    let labels = &["Systems", "Cell"][..1 + usize::from(axes.has_settings())];
    measures(
        TITLE,
        labels,
        &[("Variance", meaning), ("SD", "its square root, in units of quality")],
        rows,
    )
}
