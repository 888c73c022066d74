import { element } from "./dom.js";
import { card, figure, prose } from "./figure.js";
import { fit, measure } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */
/** @typedef {{label: string, text: string, estimate: Estimate | null, shown: boolean}} EffectRow */
/**
 * What `src/ablation.rs` writes.
 * @typedef {object} AblationView
 * @property {string} name
 * @property {{headline: string, method: string, plots: {title: string, rows: EffectRow[]}[]}[]} cells
 * @property {string[]} notes
 * @property {string} spend
 */

/**
 * Each row's interval against a line at zero. Its words are above it, so any width will do.
 * @param {Sheet} sheet
 * @param {EffectRow[]} rows
 */
function drawIntervals(sheet, rows) {
  const ends = rows.flatMap(({ estimate }) =>
    estimate ? [estimate.low ?? estimate.mean, estimate.high ?? estimate.mean] : [],
  );
  if (!ends.length) return "Unknown.";
  const [least, most] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  /** @type {(value: number) => number} */
  const x = (value) => 8 + ((value - least) / (most - least || 1)) * (sheet.width - 16);
  for (const { label, text, estimate, shown } of rows) {
    const [words, y] = [sheet.height + 9, sheet.height + 27];
    sheet.text(0, words, fit(label, sheet.width - measure(text) - 12), { fill: sheet.theme.ink });
    sheet.text(sheet.width, words, text, { "text-anchor": "end" });
    sheet.add("path", { d: `M0 ${y}H${sheet.width}`, stroke: sheet.theme.rule });
    sheet.add("path", { d: `M${x(0)} ${y - 9}v18`, stroke: sheet.theme.muted });
    if (estimate) {
      const d = `M${x(estimate.low ?? least)} ${y}H${x(estimate.high ?? most)}`;
      sheet.add("path", { d, stroke: sheet.hue(0), "stroke-width": shown ? 3 : 1.2 });
      sheet.marker(x(estimate.mean), y, 0, { hollow: !shown });
    }
    sheet.height += 42;
  }
}

/** @param {AblationView} view */
function ablation({ name, cells, notes, spend }) {
  const key = "The upright line is zero. A hollow point is an effect whose direction is undecided.";
  const parts = cells.flatMap(({ headline, method, plots }) => [
    element("header", { class: "opening" }, [
      element("p", { class: "name" }, [element("b", {}, ["abn"]), name]),
      element("h1", {}, prose(headline)),
      element("p", { class: "note" }, [method]),
      ...notes.map((note) => element("p", { class: "notice" }, prose(note))),
    ]),
    ...plots.map(({ title, rows }, place) =>
      figure(title, place ? key : "With 95% intervals.", (sheet) => drawIntervals(sheet, rows)),
    ),
  ]);
  return [...parts, card("What was spent", spend, [])];
}

const written = document.getElementById("view")?.textContent;
if (written) document.querySelector("main")?.replaceChildren(...ablation(JSON.parse(written)));
