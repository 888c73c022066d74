// Outcomes and spend, as stacked bars.
import { brief, writer } from "./scale.js";
import { fit, inkOn, measure } from "./sheet.js";

/** @import { Box, Sheet } from "./sheet.js" */
/** @typedef {{name: string, size: number, fill: string}} Part */

const MOST_ACCOUNTS = 30;
const MOST_BARS = 160;

/**
 * @param {Sheet} sheet
 * @param {{name: string, fill: string}[]} parts
 */
function swatches(sheet, parts) {
  const keys = parts.map(({ name, fill }) => ({
    name,
    draw: (/** @type {number} */ x, /** @type {number} */ y) => {
      sheet.add("rect", { x: x - 5, y: y - 5, width: 11, height: 11, rx: 2, fill });
    },
  }));
  sheet.legend(keys);
}

/**
 * @param {Sheet} sheet
 * @param {Box} box
 * @param {Part[]} parts
 * @param {(size: number) => string} write
 * @param {number} [cell] The one whose trials the parts count.
 */
function stack(sheet, box, parts, write, cell) {
  const total = parts.reduce((sum, part) => sum + part.size, 0);
  let x = box.left;
  for (const { name, size, fill } of parts.filter((part) => part.size > 0)) {
    const width = (box.width * size) / total;
    const area = { x, y: box.top, width: Math.max(1, width - 1), height: box.height, fill };
    const marks = { ...area, "data-cell": cell ?? 0, "data-column": name };
    sheet.add("rect", cell === undefined ? area : marks);
    if (measure(write(size)) + 8 < width) {
      const style = { fill: inkOn(fill), "text-anchor": "middle", "font-size": 11 };
      sheet.text(x + width / 2, box.top + box.height / 2, write(size), style);
    }
    x += width;
  }
}

/**
 * @param {Sheet} sheet
 * @param {View} view
 */
export function drawOutcomes(sheet, view) {
  const { hues, faint, ink } = sheet.theme;
  /** @type {{name: Outcome, fill: string}[]} */
  const all = [
    { name: "passed", fill: hues[0] },
    { name: "failed", fill: faint },
    { name: "refused", fill: hues[3] },
    { name: "limit", fill: hues[4] },
    { name: "error", fill: ink },
  ];
  const kinds = all.filter(({ name }) => view.cells.some((cell) => cell.outcomes[name]));
  swatches(sheet, kinds);

  const runs = view.runs.slice(0, MOST_BARS);
  const names = runs.map((run) => run.name || view.cells[run.cell].name);
  const widest = Math.max(...names.map(measure)) + 10;
  const columns = names.length > 20 && sheet.width > 2 * (widest + 200) ? 2 : 1;
  const rows = Math.ceil(names.length / columns);
  // Where names would squeeze the bars, they go above them.
  const above = widest > sheet.width * 0.6;
  const [margin, step] = above ? [0, 40] : [widest, names.length > 20 ? 20 : 26];
  const boxes = sheet.panels(columns, 0, rows * step);
  runs.forEach(({ cell }, place) => {
    const box = boxes[Math.floor(place / rows)];
    const top = box.top + step * (place % rows);
    const height = above ? 17 : step - 4;
    const bar = { left: box.left + margin, top: top + (above ? 17 : 0), width: box.width - margin };
    sheet.text(box.left, top + height / 2, fit(names[place], box.width), { fill: ink });
    const parts = kinds.map((kind) => ({ ...kind, size: view.cells[cell].outcomes[kind.name] }));
    stack(sheet, { ...bar, height }, parts, (size) => size.toLocaleString("en"), cell);
  });
  const rest = view.runs.length - runs.length;
  if (rest) sheet.footnote(`Not drawn: ${rest.toLocaleString("en")} more, in the table of cells`);
}

/**
 * The bars of spend that can be drawn: only those whose every part is known.
 * @param {Spent} spent
 */
export function spendBars({ usd, max_cost, input_tokens, output_tokens, ...spent }) {
  const bars = [];
  const unconfirmed = spent.unconfirmed_calls ? spent.unconfirmed_usd : 0;
  if (usd !== null && unconfirmed !== null && max_cost) {
    const sizes = { spent: usd, unconfirmed, "left of the cap": max_cost - usd - unconfirmed };
    bars.push({ sizes, write: writer("usd"), hues: [0, 4] });
  }
  if (input_tokens !== null && output_tokens !== null && input_tokens + output_tokens > 0) {
    const cached = spent.cached_input_tokens ?? 0;
    const sizes = {
      [cached ? "uncached input tokens" : "input tokens"]: input_tokens - cached,
      "cached input tokens": cached,
      "output tokens": output_tokens,
    };
    bars.push({ sizes, write: brief, hues: [0, 5, 2] });
  }
  return bars;
}

/**
 * The accounts that can be drawn, dearest first: in dollars if all have them, or else in tokens.
 * @param {Account[]} accounts
 */
export function accountBars(accounts) {
  const isPriced = accounts.every((it) => it.usd !== null) && accounts.some((it) => it.usd);
  const rows = accounts.map(({ name, usd, input, output }) => {
    const size = isPriced
      ? usd
      : input === null && output === null
        ? null
        : (input ?? 0) + (output ?? 0);
    const parts = isPriced ? [usd] : [input, output];
    const tokens = `${input === null ? "unknown" : brief(input)} in, ${output === null ? "unknown" : brief(output)} out`;
    return { name, size, parts, text: isPriced ? writer("usd")(usd ?? 0) : tokens };
  });
  const known = rows.some((row) => row.size) && rows.length > 1 ? rows : [];
  return { isPriced, rows: known.sort((a, b) => (b.size ?? 0) - (a.size ?? 0)) };
}

/**
 * @param {Sheet} sheet
 * @param {Account[]} accounts
 */
function drawAccounts(sheet, accounts) {
  const { isPriced, rows } = accountBars(accounts);
  if (!rows.length) return;
  const { ink, hues } = sheet.theme;
  const shown = rows.slice(0, MOST_ACCOUNTS);
  if (sheet.height) sheet.height += 16;
  sheet.text(0, sheet.height + 9, isPriced ? "Dollars" : "Tokens", {
    fill: ink,
    "font-weight": 600,
  });
  sheet.height += 22;
  const left = Math.min(Math.max(...shown.map((row) => measure(row.name))), sheet.width * 0.4) + 12;
  const room = sheet.width - left - Math.max(...shown.map((row) => measure(row.text))) - 10;
  for (const { name, parts, text } of shown) {
    const y = sheet.height + 11;
    sheet.text(0, y, fit(name, left - 12), { fill: ink });
    let x = left;
    parts.forEach((size, place) => {
      const width = (room * (size ?? 0)) / (shown[0].size ?? 1);
      sheet.add("rect", { x, y: y - 7, width, height: 14, fill: hues[2 * place] });
      x += width;
    });
    sheet.text(x + 6, y, text);
    sheet.height += 22;
  }
  if (rows.length > shown.length) sheet.footnote(`Not drawn: ${rows.length - shown.length} more`);
}

/**
 * @param {Sheet} sheet
 * @param {View} view
 */
export function drawSpend(sheet, { spent, accounts }) {
  for (const { sizes, write, hues } of spendBars(spent)) {
    const all = Object.entries(sizes).map(([name, size], place) => {
      return { name, size, fill: sheet.theme.hues[hues[place]] ?? sheet.theme.faint };
    });
    const parts = all.filter((part) => part.size > 0);
    if (sheet.height) sheet.height += 16;
    swatches(sheet, parts);
    stack(sheet, sheet.panels(1, 0, 22)[0], parts, write);
  }
  drawAccounts(sheet, accounts);
}
