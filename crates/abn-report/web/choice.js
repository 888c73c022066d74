// Controls that any number of charts can share.
import { element } from "./dom.js";

/** @type {Map<string, string>} By label, so that they outlast a live report's redrawing. */
const chosen = new Map();

/**
 * @typedef {object} Choice
 * @property {() => number} value
 * @property {(redraw: () => void) => Node[]} control Makes one more control, for one chart.
 */

/**
 * @param {string} label
 * @param {() => string} value
 * @param {() => HTMLInputElement | HTMLSelectElement} make
 * @returns {Choice["control"]}
 */
function controls(label, value, make) {
  /** @type {(() => void)[]} */
  const followers = [];
  return (redraw) => {
    const node = make();
    node.setAttribute("aria-label", label);
    node.value = value();
    followers.push(() => {
      node.value = value();
      redraw();
    });
    node.addEventListener("input", () => {
      chosen.set(label, node.value);
      for (const follow of followers) follow();
    });
    return [node];
  };
}

/**
 * Its value is a position in `options`.
 * @param {string} label
 * @param {string[]} options
 * @param {number} first
 * @returns {Choice}
 */
export function oneOf(label, options, first) {
  const value = () => {
    const place = options.indexOf(chosen.get(label) ?? "");
    return place < 0 ? first : place;
  };
  const all = () => options.map((option) => element("option", { value: option }, [option]));
  const control = controls(
    label,
    () => options[value()],
    () => element("select", {}, all()),
  );
  return { value, control: options.length > 1 ? control : () => [] };
}

/**
 * Its value is a quality, in hundredths.
 * @param {string} label
 * @param {number} first
 * @returns {Choice}
 */
export function slider(label, first) {
  const value = () => Number(chosen.get(label) ?? first.toFixed(2));
  const make = () => element("input", { type: "range", min: 0, max: 1, step: 0.01 });
  return { value, control: controls(label, () => `${value()}`, make) };
}
