/**
 * @typedef {object} Scale
 * @property {(value: number) => number} at From 0 at the start of the axis to 1 at its end.
 * @property {number[]} ticks
 * @property {(value: number) => string} write
 */

/** @param {number} share */
const clamp = (share) => Math.min(1, Math.max(0, share));

/**
 * `2.5`, `20k` or `5T`.
 * @param {number} value
 */
export function brief(value) {
  const power = Math.min(7, Math.max(0, Math.floor(Math.log10(value) / 3 + 1e-9)));
  const digits = (value / 1000 ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return digits + (" kMGTPEZ"[power] ?? "").trim();
}

/**
 * How a tick is written on an axis of cost.
 * @param {string} unit
 * @returns {Scale["write"]}
 */
export const writer = (unit) => (value) => (unit === "usd" ? "$" : "") + brief(value);

/**
 * Round steps of quality around the values, within 0 and 1.
 * @param {number[]} values
 * @returns {Scale}
 */
export function qualityScale(values) {
  const least = Math.max(0, Math.min(...values) - 0.01);
  const most = Math.min(1, Math.max(...values) + 0.01);
  const step = [0.01, 0.02, 0.05, 0.1].find((size) => (most - least) / size <= 7) ?? 0.2;
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step - 1e-9)];
  return {
    at: (value) => clamp((value / step - first) / (last - first)),
    ticks: Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step),
    write: (value) => value.toFixed(step < 0.1 ? 2 : 1),
  };
}

/**
 * A log axis around the values. Zero has no logarithm, so it gets a tick of its own at the start.
 * @param {number[]} values At least one is above zero.
 * @param {Scale["write"]} write
 * @returns {Scale}
 */
export function logScale(values, write) {
  const logs = values.filter((value) => value > 0).map(Math.log10);
  const [least, most] = [Math.min(...logs), Math.max(...logs)];
  const margin = Math.max(0.05 * (most - least), 0.35 - (most - least) / 2);
  const [low, high] = [least - margin, most + margin];
  const digits = high - low > 3.2 ? [1] : high - low > 1.1 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const free = values.includes(0);
  const ticks = free ? [0] : [];
  for (let power = Math.floor(low); power <= high; power++) {
    const inside = digits.filter((digit) => {
      const log = power + Math.log10(digit);
      return low <= log && log <= high;
    });
    ticks.push(...inside.map((digit) => digit * 10 ** power));
  }
  const start = free ? 0.14 : 0;
  const share = (/** @type {number} */ value) => clamp((Math.log10(value) - low) / (high - low));
  return {
    at: (value) => (value > 0 ? start + (1 - start) * share(value) : start / 4),
    ticks,
    write,
  };
}

/**
 * Round steps from zero.
 * @param {number} most
 * @param {(value: number) => string} write
 */
export function linearScale(most, write) {
  const power = 10 ** Math.floor(Math.log10(most / 6));
  const step = power * ([1, 2, 5].find((digit) => most / (digit * power) <= 6) ?? 10);
  const steps = Math.ceil(most / step);
  const ticks = Array.from({ length: steps + 1 }, (_, place) => place * step);
  return { at: (/** @type {number} */ value) => value / (steps * step), ticks, write };
}

/**
 * Whole years, or over a short span, quarters.
 * @param {number[]} values In years of the common era, with fractions.
 * @returns {Scale}
 */
export function yearScale(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max(0.08 * (most - least), 0.15);
  const [low, high] = [least - margin, most + margin];
  const step = high - low > 2.5 ? Math.ceil((high - low) / 12) : 0.25;
  const ticks = [];
  for (let tick = Math.ceil(low / step) * step; tick <= high; tick += step) ticks.push(tick);
  const month = (/** @type {number} */ tick) => ["Jan", "Apr", "Jul", "Oct"][(tick % 1) * 4];
  return {
    at: (value) => (value - low) / (high - low),
    ticks,
    write: (tick) => (step < 1 ? `${month(tick)} ${Math.floor(tick)}` : `${tick}`),
  };
}
