// Quality along the axes of the grid.
import { grouped } from "./dom.js";
import { logScale, qualityScale } from "./scale.js";
import { DASHED, fit, inkOn, measure, trace } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * The places that cells have on an axis, smallest first and no limit last.
 * @param {Cell[]} cells
 * @param {Axis} axis
 */
export function places(cells, axis) {
  const size = (/** @type {Place} */ place) => place.size ?? Number.MAX_VALUE;
  const distinct = grouped(cells, (cell) => cell[axis].phrase).map((group) => group[0][axis]);
  return distinct.sort((a, b) => size(a) - size(b));
}

/**
 * @param {View} view
 * @param {Axis[]} axes
 */
const varying = (view, axes) => axes.filter((axis) => places(view.cells, axis).length > 1);

/**
 * The axes that titles name: those of `axes` that vary, and the merge of any upper bound.
 * @param {View} view
 * @param {Axis[]} axes
 */
const named = (view, axes) => [
  ...new Set([
    ...varying(view, [...axes, "topology", "merge"]),
    ...(view.cells.some((cell) => cell.bound) ? [/** @type {Axis} */ ("merge")] : []),
  ]),
];

/**
 * Each system's curves of Q(N), with only the cells that have a score.
 * @param {View} view
 */
export function curves(view) {
  const scored = (/** @type {CurvePoint} */ { cell: place, sweet }) => {
    const cell = view.cells[place];
    return cell.quality ? [{ cell, place, sweet, quality: cell.quality }] : [];
  };
  const all = view.systems.flatMap((system) => system.curves.map((curve) => curve.flatMap(scored)));
  return all.filter((curve) => curve.length > 1);
}

/**
 * Q(N): a panel for each budget, effort, topology and merge, and a line for each system and regime.
 * @param {Sheet} sheet
 * @param {View} view
 * @param {string} time The time limit to show.
 */
export function drawAgents(sheet, view, time) {
  const all = curves(view);
  const shown = all.filter((curve) => curve[0].cell.time.phrase === time);
  const facets = named(view, ["budget", "effort"]);
  const title = (/** @type {Cell} */ cell) => facets.map((axis) => cell[axis].phrase).join(", ");
  // A lone agent starts the curve of every merge, so the last cell speaks for a curve.
  const panels = grouped(shown, (curve) => title(curve[curve.length - 1].cell));
  const divided = (/** @type {Cell} */ cell) => cell.regime.entry === "total";
  const total = shown.find((curve) => divided(curve[0].cell))?.[0].cell.regime.phrase;
  const systems = shown.map((curve) => curve[0].cell.system);
  const keys = sheet.systemKeys(view, systems);
  /** @type {(cx: number, cy: number) => void} */
  const ring = (cx, cy) => {
    sheet.add("circle", {
      cx,
      cy,
      r: 8.5,
      fill: "none",
      stroke: sheet.theme.ink,
      "stroke-width": 1.5,
    });
  };
  sheet.legend([
    ...keys,
    ...(total ? [sheet.dashedKey(total, sheet.theme.muted)] : []),
    ...(shown.flat().some((point) => point.sweet) ? [{ name: "sweet spot", draw: ring }] : []),
  ]);

  // Every panel and every time limit has the same axes, so that they can be compared.
  const cells = all.flat().map((point) => point.cell);
  const ticks = places(cells, "agents").map((place) => place.size ?? 1);
  const across = { ...logScale(ticks, (agents) => agents.toLocaleString("en")), ticks };
  const up = qualityScale(all.flat().flatMap(({ quality }) => [quality.low, quality.high]));
  const below = ["agents, N (log scale)", ...varying(view, ["time"]).map(() => time)].join("; ");
  sheet
    .panels(panels.length, 220, panels.length > 1 ? 250 : shown.length > 4 ? 420 : 330)
    .forEach((box, panel) => {
      const lines = panels[panel];
      const above = facets.length
        ? `Quality: ${title(lines[0][lines[0].length - 1].cell)}`
        : "Quality";
      const { x, y } = sheet.axes(box, across, up, below, above);
      /** @type {(curve: typeof lines[0], end: "low" | "mean" | "high") => number[][]} */
      const path = (curve, end) =>
        curve.map((p) => [x(p.cell.agents.size ?? 1), y(p.quality[end])]);
      for (const curve of lines) {
        const d = trace([...path(curve, "low"), ...path(curve, "high").reverse()]);
        const fill = sheet.hue(curve[0].cell.system);
        // Many bands would make one blur, so each waits until its line is pointed at.
        const band = { d, fill, "fill-opacity": 0.13, opacity: lines.length > 4 ? 0 : 1 };
        sheet.add("path", { ...band, class: "band", "data-hue": curve[0].cell.system });
      }
      for (const curve of lines) {
        const { cell } = curve[0];
        const means = path(curve, "mean");
        const style = divided(cell) ? DASHED : { "stroke-width": 2 };
        sheet.line(means, sheet.hue(cell.system), { ...style, "data-hue": cell.system });
        means.forEach(([atX, atY], step) => {
          const [place, { bound }] = [curve[step].place, curve[step].cell];
          if (curve[step].sweet) ring(atX, atY);
          sheet.marker(atX, atY, cell.system, { cell: place, hollow: divided(cell), bound });
        });
      }
    });
}

/**
 * The axes that a heat map has: its columns, its rows and perhaps its panels.
 * @param {View} view
 */
export const heatAxes = (view) =>
  grouped(view.cells, (cell) => cell.system).some(
    (cells) => varying({ ...view, cells }, ["agents", "budget", "time"]).length > 1,
  )
    ? varying(view, ["agents", "budget", "time"])
    : [];

/**
 * One hue that varies in lightness, which reads alike with any colour vision and in print.
 * @param {Sheet} sheet
 * @param {number} share
 */
function heat(sheet, share) {
  const step = share < 0.5 ? 0 : 1;
  const channels = [16, 8, 0].map((shift) => {
    const [from, to] = sheet.theme.heat.slice(step).map((colour) => (colour >> shift) & 255);
    return Math.round(from + (to - from) * (2 * share - step));
  });
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/**
 * @param {Sheet} sheet
 * @param {View} view
 */
export function drawHeat(sheet, view) {
  const [across, down, ...rest] = heatAxes(view);
  const [columns, rows] = [places(view.cells, across), places(view.cells, down).reverse()];
  const facets = [...rest, ...named(view, ["regime", "effort"])];
  const title = (/** @type {Cell} */ cell) => {
    const system = view.systems.length > 1 ? [view.systems[cell.system].name] : [];
    return [...system, ...facets.map((axis) => cell[axis].phrase)].join(", ");
  };
  const numbered = view.cells.map((cell, place) => ({ cell, place }));
  const panels = grouped(numbered, ({ cell }) => title(cell));
  const scale = qualityScale(view.cells.flatMap((cell) => cell.quality?.mean ?? []));

  const [least, most] = [scale.ticks[0], scale.ticks[scale.ticks.length - 1]];
  sheet.text(0, 9, `Quality ${scale.write(least)}`, { fill: sheet.theme.ink });
  const start = measure(`Quality ${scale.write(least)}`) + 8;
  for (let step = 0; step < 20; step++) {
    sheet.add("rect", {
      x: start + 6 * step,
      y: 4,
      width: 6.5,
      height: 10,
      fill: heat(sheet, step / 19),
    });
  }
  sheet.text(start + 128, 9, scale.write(most), { fill: sheet.theme.ink });
  sheet.height = 30;

  /** @type {Record<string, string>} */
  const names = { agents: "agents, N", budget: "budget", time: "time limit" };
  const margin = 26 + Math.max(...rows.map((row) => measure(row.entry)));
  const [head, tall] = [title(view.cells[0]) ? 24 : 0, 32];
  const narrowest = margin + 38 * columns.length;
  sheet.panels(panels.length, narrowest, head + tall * rows.length + 40).forEach((box, panel) => {
    const [left, top] = [box.left + margin, box.top + head];
    const wide = Math.min(110, (box.width - margin) / columns.length);
    const bottom = top + tall * rows.length;
    const middle = { "text-anchor": "middle" };
    const heading = fit(title(panels[panel][0].cell), box.width);
    if (heading) sheet.text(box.left, box.top + 9, heading, { fill: sheet.theme.ink });
    rows.forEach((row, place) => {
      sheet.text(left - 6, top + tall * (place + 0.5), row.entry, { "text-anchor": "end" });
    });
    const transform = `translate(${box.left + 6} ${(top + bottom) / 2}) rotate(-90)`;
    sheet.text(0, 0, names[down], { ...middle, transform });
    const labels = columns.map(({ entry }, at) => ({ x: left + wide * (at + 0.5), text: entry }));
    sheet.spaced(labels, bottom + 11);
    sheet.text(left + (wide * columns.length) / 2, bottom + 29, names[across], middle);
    for (const { cell, place } of panels[panel]) {
      const x = left + wide * columns.findIndex(({ phrase }) => phrase === cell[across].phrase);
      const y = top + tall * rows.findIndex(({ phrase }) => phrase === cell[down].phrase);
      const share = cell.quality && scale.at(cell.quality.mean);
      const fill = share === null ? sheet.theme.paper : heat(sheet, share);
      const size = { width: wide - 2, height: tall - 2, rx: 3 };
      sheet.add("rect", { x: x + 1, y: y + 1, ...size, fill, "data-cell": place });
      if (wide < 30) continue;
      const text = (cell.bound ? "≤" : "") + (cell.quality?.mean.toFixed(2) ?? "?");
      sheet.text(x + wide / 2, y + tall / 2, text, { ...middle, fill: inkOn(fill) });
    }
  });
}
