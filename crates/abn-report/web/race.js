// A race: evidence against spend, by policy.
import { brief, linearScale, logScale, writer } from "./scale.js";
import { DASHED } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * @param {Sheet} sheet
 * @param {Evidence} evidence
 */
export function drawEvidence(sheet, { lines, goal, unit }) {
  const all = lines.flatMap((line) => line.points);
  const most = Math.max(...all.map(([spent]) => spent));
  if (!(most > 0))
    return "Nothing was bought, so there is no path to draw. `abn race --fresh` uses no stored attempt.";
  const style = (/** @type {boolean} */ dashed) => (dashed ? DASHED : { "stroke-width": 2 });
  const keys = lines.map(({ name, hue, dashed }) => ({
    name,
    draw: (/** @type {number} */ x, /** @type {number} */ y) => {
      sheet.add("path", { d: `M${x - 9} ${y}h18`, stroke: sheet.hue(hue), ...style(dashed) });
    },
  }));
  const least = Math.max(0.01, Math.min(...all.map(([, wealth]) => wealth)));
  const { x, y, left, right } = sheet.axes(
    sheet.keyed(keys, 360),
    linearScale(most, writer(unit)),
    logScale([least, goal], brief),
    unit === "usd" ? "Dollars spent" : "Trials bought",
    "Evidence: the bettor's wealth, log scale",
  );
  sheet.add("path", { d: `M${left} ${y(goal)}H${right}`, stroke: sheet.theme.ink });
  sheet.text(right, y(goal) - 14, `verdict at ${brief(goal)}`, { "text-anchor": "end" });
  for (const { hue, dashed, points } of lines) {
    const placed = points.map(([spent, wealth]) => [x(spent), y(Math.max(wealth, least))]);
    sheet.line(placed, sheet.hue(hue), { "stroke-linejoin": "round", ...style(dashed) });
    const [endX, endY] = placed[placed.length - 1];
    sheet.marker(endX, endY, hue, { hollow: points[points.length - 1][1] < goal });
  }
}
