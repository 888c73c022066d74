// Any chart that is panels of lines with intervals.
import { figure } from "./figure.js";
import { linearScale, logScale, qualityScale, writer, yearScale } from "./scale.js";
import { DASHED, measure } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * @param {ChartAxis} axis
 * @param {number[]} values
 */
function scaleOf({ scale }, values) {
  const most = Math.max(...values);
  const write = writer(scale === "dollars" ? "usd" : "");
  if (scale === "share") return qualityScale(values);
  if (scale === "years") return yearScale(values);
  if (scale === "linear" || !(most > 0)) return linearScale(most || 1, write);
  const log = logScale(values, write);
  return scale === "counts" ? { ...log, ticks: [...new Set(values)].sort((a, b) => a - b) } : log;
}

/**
 * @param {Sheet} sheet
 * @param {Line} line
 * @param {ReturnType<Sheet["axes"]>} frame
 * @param {boolean} isCrowded
 */
function drawLine(sheet, { hue, steps, dots }, { x, y, top }, isCrowded) {
  const colour = sheet.hue(hue);
  const points = dots.map((dot) => [x(dot.x), y(dot.mean)]);
  const stairs = points.flatMap((to, at) => [[to[0], (points[at - 1] ?? to)[1]], to]);
  sheet.line(steps ? stairs : points, colour, { "stroke-width": 2, "data-hue": hue });
  for (const dot of dots) {
    const ends = [y(dot.low), dot.high === null ? top : y(dot.high)];
    const bar = ends.map((end) => [x(dot.x), end]);
    // An interval with no top is dashed.
    sheet.line(bar, colour, {
      opacity: isCrowded ? 0.15 : 0.5,
      "data-hue": hue,
      ...(dot.high === null ? DASHED : { "stroke-width": 1.5 }),
    });
    sheet.marker(x(dot.x), y(dot.mean), hue, { cell: dot.cell });
  }
}

/**
 * Names dots, but for those whose name would cover another.
 * @param {Sheet} sheet
 * @param {Line["dots"]} dots
 * @param {ReturnType<Sheet["axes"]>} frame
 */
function nameDots(sheet, dots, { x, y, left, right, top, bottom }) {
  /** @type {number[][]} */
  const taken = [];
  for (const { label, ...dot } of dots) {
    if (!label) continue;
    const width = measure(label);
    const start = x(dot.x) + 9 + width > right ? x(dot.x) - 9 - width : x(dot.x) + 9;
    const level = Math.min(Math.max(y(dot.mean) - 9, top), bottom - 8);
    const covers = (/** @type {number[]} */ [from, to, at]) =>
      start < to + 4 && from < start + width + 4 && Math.abs(level - at) < 16;
    if (start < left || taken.some(covers)) continue;
    taken.push([start, start + width, level]);
    sheet.text(start, level, label, { fill: sheet.theme.ink, ...sheet.halo });
  }
}

/**
 * @param {Sheet} sheet
 * @param {Chart} chart
 */
function drawChart(sheet, { across, panels }) {
  const lines = panels.flatMap((panel) => panel.lines);
  const named = new Map(lines.filter((line) => line.name).map((line) => [line.name, line.hue]));
  sheet.legend(
    [...named].map(([name, hue]) => ({ name, hue, draw: (x, y) => sheet.marker(x, y, hue) })),
  );
  const all = lines.flatMap((line) => line.dots);
  const places = all.map((dot) => dot.x);
  // Shares side by side invite comparison, so they get one axis.
  const isShared = panels.every((panel) => panel.up.scale === "share");
  const boxes = sheet.panels(
    panels.length,
    panels.length === 4 ? 380 : 320,
    panels.length > 1 ? 290 : 400,
  );
  panels.forEach(({ up, lines }, place) => {
    const dots = lines.flatMap((line) => line.dots);
    const spanned = isShared ? all : dots;
    const values = spanned.flatMap((dot) => [dot.mean, dot.low || dot.mean, dot.high ?? dot.mean]);
    const scales = [scaleOf(across, places), scaleOf(up, values)];
    const frame = sheet.axes(boxes[place], scales[0], scales[1], across.title, up.title);
    for (const line of lines) drawLine(sheet, line, frame, lines.length > 4);
    nameDots(sheet, dots, frame);
  });
}

/** @param {Chart} chart */
export const chartCard = (chart) =>
  figure(chart.title, chart.note, (sheet) => drawChart(sheet, chart));
