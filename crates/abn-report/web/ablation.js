import { fit, measure } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * Each row's interval against a line at zero. Its words are above it, so any width will do.
 * @param {Sheet} sheet
 * @param {EffectRow[]} rows
 */
export function drawIntervals(sheet, rows) {
  const ends = rows.flatMap(({ estimate }) =>
    estimate ? [estimate.low ?? estimate.mean, estimate.high ?? estimate.mean] : [],
  );
  if (!ends.length) return "Unknown.";
  const [least, most] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  /** @type {(value: number) => number} */
  const x = (value) => 8 + ((value - least) / (most - least || 1)) * (sheet.width - 16);
  for (const { label, text, estimate, shown, cell } of rows) {
    const [words, y] = [sheet.height + 9, sheet.height + 27];
    sheet.text(0, words, fit(label, sheet.width - measure(text) - 12), { fill: sheet.theme.ink });
    sheet.text(sheet.width, words, text, { "text-anchor": "end" });
    sheet.add("path", { d: `M0 ${y}H${sheet.width}`, stroke: sheet.theme.rule });
    sheet.add("path", { d: `M${x(0)} ${y - 9}v18`, stroke: sheet.theme.muted });
    if (estimate) {
      const d = `M${x(estimate.low ?? least)} ${y}H${x(estimate.high ?? most)}`;
      sheet.add("path", { d, stroke: sheet.hue(0), "stroke-width": shown ? 3 : 1.2 });
      sheet.marker(x(estimate.mean), y, 0, { hollow: !shown, cell });
    }
    sheet.height += 42;
  }
}
