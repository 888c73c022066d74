// Each system's cheapest cell at a chosen quality.
import { grouped } from "./dom.js";
import { costless } from "./frontier.js";
import { fit, measure } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

const MOST_SYSTEMS = 40;

/**
 * @param {{cell: Cell, place: number, mean: number}[]} own The scored cells of one system.
 * @param {string} unit
 * @param {number} quality
 */
function cheapest(own, unit, quality) {
  const reaching = own.filter(({ mean }) => mean >= quality - 1e-9);
  const price = (/** @type {(typeof own)[0]} */ { cell }) => cell.costs[unit]?.mean ?? -1;
  // An unknown cost sorts first, as that cell might be the cheapest.
  const [first] = reaching.sort((a, b) => price(a) - price(b) || b.mean - a.mean);
  const pick = first ?? [...own].sort((a, b) => b.mean - a.mean)[0];
  const cost = first?.cell.costs[unit];
  const words = first
    ? `${cost?.text ?? "cost unknown"}  ·  scores ${pick.mean.toFixed(3)}`
    : `not reached: at best ${pick.mean.toFixed(3)}`;
  return { ...pick, cost, words, isReached: Boolean(first) };
}

/**
 * @param {Sheet} sheet
 * @param {View} view
 * @param {Unit} unit
 * @param {number} quality
 */
export function drawCheapest(sheet, view, unit, quality) {
  const scored = view.cells.flatMap((cell, place) =>
    cell.quality && !cell.bound ? [{ cell, place, mean: cell.quality.mean }] : [],
  );
  const reason = costless(
    unit,
    scored.flatMap(({ cell }) => cell.costs[unit.id]?.mean ?? []),
  );
  if (reason) return reason;
  const all = grouped(scored, ({ cell }) => cell.system).map((it) =>
    cheapest(it, unit.id, quality),
  );
  const rank = (/** @type {(typeof all)[0]} */ row) => row.cost?.mean ?? Number.MAX_VALUE;
  const rows = all.sort((a, b) => rank(a) - rank(b) || b.mean - a.mean).slice(0, MOST_SYSTEMS);
  const { ink, muted, rule } = sheet.theme;
  const title = `To measure ${quality.toFixed(2)} or more, in ${unit.name} a task`;
  sheet.text(0, 9, fit(title, sheet.width), { fill: ink, "font-weight": 600 });
  sheet.height = 26;

  // The columns have one width at every quality, so that only the bars move.
  const isWide = sheet.width > 700;
  const widest = Math.max(...scored.map(({ cell }) => measure(cell.name)));
  const names = isWide ? Math.min(widest + 16, sheet.width * 0.33) : sheet.width - 18;
  const left = isWide ? names + 18 : 0;
  const room = isWide ? sheet.width - left - 320 : sheet.width;
  const dearest = Math.max(...rows.map((row) => row.cost?.mean ?? 0));
  for (const { cell, place, cost, words, isReached } of rows) {
    const [top, tall] = [sheet.height, isWide ? 24 : 52];
    const [level, under] = isWide ? [top + 12, top + 12] : [top + 41, top + 27];
    const name = isReached ? cell.name : view.systems[cell.system].name;
    const fill = cost ? ink : muted;
    sheet.marker(6, top + 12, cell.system, { hollow: !isReached });
    sheet.text(18, top + 12, fit(name, names - 8), { fill });
    const bar = { x: left, y: level - 4, height: 8, rx: 2 };
    sheet.add("rect", { ...bar, width: room, fill: rule, opacity: cost ? 1 : 0.4 });
    if (cost?.mean) {
      const width = Math.max(2, (room * cost.mean) / dearest);
      sheet.add("rect", { ...bar, width, fill: sheet.hue(cell.system) });
    }
    const start = isWide ? left + room + 12 : 18;
    sheet.text(start, under, fit(words, sheet.width - start), { fill });
    const area = { x: 0, y: top, width: sheet.width, height: tall };
    sheet.add("rect", { ...area, "fill-opacity": 0, "data-cell": place });
    sheet.height += tall;
  }
  if (all.length > rows.length)
    sheet.footnote(`Not drawn: ${all.length - rows.length} more systems`);
}
