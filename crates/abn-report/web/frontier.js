// Quality against cost, and the least cost against quality.
import { grouped } from "./dom.js";
import { brief, logScale, qualityScale, writer } from "./scale.js";
import { DASHED, fit, measure, trace } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Edges */

/**
 * The cells that have a score and a cost in this unit, cheapest first.
 * @param {View} view
 * @param {string} unit
 */
function priced(view, unit) {
  const points = view.cells.flatMap((cell, place) => {
    const [cost, quality] = [cell.costs[unit], cell.quality];
    return cost && quality ? [{ cell, place, cost, quality }] : [];
  });
  return points.sort((a, b) => a.cost.mean - b.cost.mean || b.quality.mean - a.quality.mean);
}

/**
 * Those that nothing cheaper matches, leaving out upper bounds.
 * @param {ReturnType<typeof priced>} points
 */
function unbeaten(points) {
  let [best, paid] = [-1, -1];
  return points.filter(({ cell, cost, quality }) => {
    if (cell.bound) return false;
    if (quality.mean > best) [best, paid] = [quality.mean, cost.mean];
    return quality.mean === best && cost.mean === paid;
  });
}

/**
 * Why there is nothing to draw on a log axis of cost, if so.
 * @param {Unit} unit
 * @param {number[]} costs
 */
export function costless(unit, costs) {
  if (costs.some((cost) => cost > 0)) return;
  const others = "If another unit was recorded, choose it, or report in it with `--unit`.";
  if (costs.length) return `Every cell costs 0 ${unit.name}. ${others}`;
  const price = "In an experiment, give each model a `price`, then report again.";
  return `The cost in ${unit.name} is unknown. ${unit.id === "usd" ? price : others}`;
}

/** @param {Unit} unit */
const costTitle = (unit) => `${unit.estimated ? "estimated " : ""}${unit.name} a task (log scale)`;

/**
 * Puts each label beside its point, where it covers no point or other label. One with no room is
 * left to the legend and the pointer.
 * @param {Sheet} sheet
 * @param {Edges} plot
 * @param {{x: number, y: number, text: string, strong: boolean}[]} points
 */
function label(sheet, plot, points) {
  /** @type {Edges[]} */
  const taken = points.map(({ x, y }) => ({
    left: x - 6,
    right: x + 6,
    top: y - 6,
    bottom: y + 6,
  }));
  const free = (/** @type {Edges} */ a) =>
    a.left > plot.left &&
    a.right < sheet.width &&
    a.top > plot.top - 12 &&
    a.bottom < plot.bottom &&
    taken.every(
      (b) => a.right < b.left || b.right < a.left || a.bottom < b.top || b.bottom < a.top,
    );
  for (const { x, y, text, strong } of points.filter((point) => point.text)) {
    const short = fit(text, Math.min(250, sheet.width / 2));
    const width = measure(short);
    const [before, after] = [x - 7 - width, x + 7];
    const spots = [-11, -14, 14, 11].flatMap((dy) =>
      [before, after].map((left) => ({
        left,
        right: left + width,
        top: y + dy - 7,
        bottom: y + dy + 7,
      })),
    );
    // Nothing lies above and to the left of the frontier, so its labels try there first.
    const spot = (strong ? spots : spots.reverse()).find(free);
    if (!spot) continue;
    taken.push({ ...spot, left: spot.left - 4, right: spot.right + 4 });
    const { ink, muted } = sheet.theme;
    sheet.text(spot.left, spot.top + 7, short, { fill: strong ? ink : muted, ...sheet.halo });
  }
}

/**
 * Q(C).
 * @param {Sheet} sheet
 * @param {View} view
 * @param {Unit} unit
 */
export function drawFrontier(sheet, view, unit) {
  const all = priced(view, unit.id);
  // Cells whose larger limits changed nothing fall on one spot, where the first stands for all.
  const points = grouped(all, ({ cell, cost, quality }) =>
    [cell.system, cell.bound, cost.mean, quality.mean].join(),
  ).map((same) => same[0]);
  const costs = points.map((point) => point.cost.mean);
  const reason = costless(unit, costs);
  if (reason) return reason;
  const front = unit.id === view.unit ? points.filter((p) => p.cell.pareto) : unbeaten(points);
  const pareto = new Set(front);
  sheet.svg.setAttribute("data-unit", unit.id);
  const { ink, muted } = sheet.theme;
  const systems = points.map((point) => point.cell.system);
  const keys = sheet.systemKeys(view, systems);
  if (points.length > 1 && front.length) keys.push(sheet.dashedKey("Pareto frontier", muted));
  if (points.some((point) => point.cell.bound)) {
    keys.push({ name: "upper bound", draw: (x, y) => sheet.ceiling(x, y - 4, muted) });
  }

  const ends = points.flatMap(({ cost }) => [cost.low, cost.high ?? 0].filter((end) => end > 0));
  const { x, y, ...plot } = sheet.axes(
    sheet.keyed(keys, points.length > 1 ? Math.min(460, 240 + sheet.width / 3) : 240),
    logScale([...costs, ...ends], writer(unit.id)),
    qualityScale(points.flatMap(({ quality }) => [quality.low, quality.high])),
    costTitle(unit),
    "Quality",
  );
  if (points.length > 1 && front.length) {
    // Steps, because nothing was measured between two cells.
    const steps = front.flatMap(({ cost, quality }, place) => [
      [x(cost.mean), y(quality.mean)],
      [front[place + 1] ? x(front[place + 1].cost.mean) : plot.right, y(quality.mean)],
    ]);
    const d = `${trace(steps)}V${plot.bottom}H${steps[0][0]}z`;
    sheet.add("path", { d, fill: ink, "fill-opacity": 0.04 });
    sheet.line(steps, muted, DASHED);
  }
  const bySystem = grouped(points, (point) => point.cell.system);
  for (const own of bySystem.length > 1 ? bySystem : []) {
    const path = unbeaten(own).map(({ cost, quality }) => [x(cost.mean), y(quality.mean)]);
    if (!path.length) continue;
    sheet.line(path, sheet.hue(own[0].cell.system), {
      opacity: 0.45,
      "stroke-width": 2,
      "data-hue": own[0].cell.system,
    });
  }
  const ordered = [...points.filter((point) => !pareto.has(point)), ...front];
  for (const point of ordered) {
    const { cell, cost, quality } = point;
    const upright = `M${x(cost.mean)} ${y(quality.low)}V${y(quality.high)}`;
    const level = `M${x(cost.low)} ${y(quality.mean)}H${x(cost.high ?? Number.POSITIVE_INFINITY)}`;
    const opacity = pareto.has(point) ? 0.6 : points.length > 24 ? 0.12 : 0.3;
    const stroke = sheet.hue(cell.system);
    sheet.add("path", {
      d: upright + level,
      stroke,
      opacity,
      "stroke-width": 1.4,
      "data-hue": cell.system,
    });
  }
  for (const point of ordered) {
    const options = { cell: point.place, hollow: !pareto.has(point), bound: point.cell.bound };
    sheet.marker(x(point.cost.mean), y(point.quality.mean), point.cell.system, options);
  }
  const isRoomy = points.length <= sheet.width / 50;
  const labels = ordered.reverse().map((point) => ({
    x: x(point.cost.mean),
    y: y(point.quality.mean),
    text:
      isRoomy || pareto.has(point)
        ? point.cell.setting || view.systems[point.cell.system].name
        : "",
    strong: pareto.has(point),
  }));
  label(sheet, plot, labels);

  const absent = view.cells.length - all.length;
  if (absent) sheet.footnote(`Not drawn, for want of a score or a cost: ${absent}`);
}

/**
 * The spend that CCE(q) is given for, so that it is not a string of zeros.
 * @param {Unit} unit
 * @param {number[]} costs
 * @returns {[number, string]}
 */
function fixedSpend(unit, costs) {
  if (unit.id === "usd") return [1, "$1"];
  if (unit.id === "seconds") return [3600, "an hour"];
  const size =
    1000 ** Math.ceil(Math.log10(Math.max(1, Math.min(...costs.filter((cost) => cost)))) / 3);
  return [size, `${brief(size)} ${unit.name}`];
}

/**
 * C*(q), or with `inverse`, CCE(q).
 * @param {Sheet} sheet
 * @param {View} view
 * @param {Unit} unit
 * @param {boolean} inverse
 */
export function drawLeastCost(sheet, view, unit, inverse) {
  const bySystem = grouped(priced(view, unit.id), (point) => point.cell.system);
  const fronts = bySystem.map(unbeaten).filter((front) => front.length);
  const points = fronts.flat();
  const costs = points.map((point) => point.cost.mean);
  const reason = costless(unit, costs);
  if (reason) return reason;
  sheet.svg.setAttribute("data-unit", unit.id);
  const [spend, spelt] = fixedSpend(unit, costs);
  const value = (/** @type {number} */ cost) => (inverse ? spend / cost : cost);
  const systems = points.map((point) => point.cell.system);

  // The intervals of many systems would hide the lines.
  const levels = view.systems.length > 4 || unit.id !== view.unit ? [] : view.levels;
  const ends = levels.flatMap((level) => [level.low ?? 0, level.high ?? 0]).filter((end) => end);
  const qualities = [...points.map((p) => p.quality.mean), ...levels.map((l) => l.quality)];
  const { x, y, left } = sheet.axes(
    sheet.keyed(sheet.systemKeys(view, systems), 290),
    qualityScale(qualities.flatMap((quality) => [quality - 0.03, quality + 0.03])),
    logScale(
      [...costs, ...ends].map(value).filter(Number.isFinite),
      inverse ? brief : writer(unit.id),
    ),
    "quality to reach, q",
    inverse ? `Tasks for ${spelt} (log scale)` : `Least ${costTitle(unit)}`,
  );
  for (const { system, quality, low, high } of levels) {
    const at = x(quality) + 7 * (system - (view.systems.length - 1) / 2);
    const [from, to] = [low ?? 0, high ?? Number.POSITIVE_INFINITY].map((end) => y(value(end)));
    const end = high === null ? `h-3l6 ${inverse ? 8 : -8}l6 ${inverse ? -8 : 8}h-3` : "h6";
    const d = `M${at - 3} ${from}V${to}${end}V${from}z`;
    sheet.add("path", { d, fill: sheet.hue(system), opacity: 0.28 });
  }
  for (const front of fronts) {
    const { system } = front[0].cell;
    const steps = front.flatMap(({ cost, quality }, place) => [
      [place ? x(front[place - 1].quality.mean) : left, y(value(cost.mean))],
      [x(quality.mean), y(value(cost.mean))],
    ]);
    sheet.line(steps, sheet.hue(system), {
      "stroke-width": fronts.length > 7 ? 1.2 : 2,
      "data-hue": system,
    });
  }
  for (const { cell, place, cost, quality } of points) {
    sheet.marker(x(quality.mean), y(value(cost.mean)), cell.system, { cell: place });
  }
  if (levels.length) sheet.footnote("Bars are 95% intervals; an arrow: q may be out of reach.");
}
