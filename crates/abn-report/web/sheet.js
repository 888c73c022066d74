import { element, shape } from "./dom.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {{left: number, top: number, width: number, height: number}} Box */

// Charts carry plain colours and not CSS variables, so that a saved one opens in any editor.
// The hues are those of Okabe and Ito's palette for colour-blind readers.
export const LIGHT = {
  paper: "#ffffff",
  ink: "#1b2130",
  muted: "#5d6678",
  rule: "#e6e9ef",
  faint: "#c3c9d5",
  hues: ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4a5163"],
  heat: [0xeef5fb, 0x60a8d6, 0x08346e],
};
export const DARK = {
  paper: "#181c25",
  ink: "#e8ebf2",
  muted: "#9ba4b6",
  rule: "#292f3c",
  faint: "#4c5567",
  hues: ["#4aa8e8", "#f0803c", "#2cc49a", "#e094bf", "#f0c24a", "#a8dcf7", "#c5cad6"],
  heat: [0x1c2a42, 0x2f7fbd, 0xc4e8ff],
};

const FONT = '-apple-system, "Segoe UI", Helvetica, Arial, sans-serif';
// Five shapes and seven hues tell 35 systems apart.
const SHAPES = [
  "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "m-4-4h8v8h-8z",
  "m0-5.5l5.3 9.3h-10.6z",
  "m0-5.6l5.6 5.6l-5.6 5.6l-5.6-5.6z",
  "m0 5.5l5.3-9.3h-10.6z",
];
export const LONG_LEGEND = 8;
const ruler = element("canvas").getContext("2d");

/** @param {string} text */
export function measure(text) {
  if (!ruler) return 7 * text.length;
  ruler.font = `12px ${FONT}`;
  return ruler.measureText(text).width;
}

/**
 * Loses the middle of a text that is too wide, as names tend to differ at their ends.
 * @param {string} text
 * @param {number} room
 */
export function fit(text, room) {
  if (measure(text) <= room) return text;
  const letters = [...text];
  for (let keep = Math.min(letters.length >> 1, room >> 3); keep > 0; keep--) {
    const short = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
    if (measure(short) <= room) return short;
  }
  return "…";
}

/**
 * Black or white, whichever reads better on a colour.
 * @param {string} fill As `#rrggbb`. Green is most of what makes it look light.
 */
export const inkOn = (fill) =>
  Number.parseInt(fill.slice(3, 5), 16) < 0x79 ? "#ffffff" : "#0c1626";

/** @param {number[][]} points */
export const trace = (points) => `M${points.map((p) => p.map((v) => v.toFixed(1))).join("L")}`;

/** An SVG that is filled from the top down. */
export class Sheet {
  /**
   * @param {number} width
   * @param {typeof LIGHT} theme
   */
  constructor(width, theme) {
    this.width = width;
    this.theme = theme;
    /** For text that a line may cross. */
    this.halo = { stroke: theme.paper, "stroke-width": 3, "paint-order": "stroke" };
    /** The height used so far. */
    this.height = 0;
    /** @type {SVGElement} */
    this.svg = shape("svg", { "font-family": FONT, "font-size": 12, role: "img" });
    this.add("rect", { width: "100%", height: "100%", fill: theme.paper });
  }

  finish() {
    this.svg.setAttribute("width", `${this.width}`);
    this.svg.setAttribute("height", `${this.height}`);
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
    return this.svg;
  }

  /**
   * @param {string} tag
   * @param {Attributes} attributes
   */
  add(tag, attributes) {
    return this.svg.appendChild(shape(tag, attributes));
  }

  /**
   * @param {number} x
   * @param {number} y The middle of the letters.
   * @param {string} text
   * @param {Attributes} attributes
   */
  text(x, y, text, attributes = {}) {
    this.add("text", { x, y: y + 4, fill: this.theme.muted, ...attributes }).append(text);
  }

  /**
   * @param {number[][]} points
   * @param {string} stroke
   * @param {Attributes} attributes
   */
  line(points, stroke, attributes = {}) {
    this.add("path", { d: trace(points), stroke, fill: "none", ...attributes });
  }

  /** @param {string} text */
  footnote(text) {
    this.text(0, this.height + 12, fit(text, this.width));
    this.height += 22;
  }

  /** @param {number} system */
  hue(system) {
    return this.theme.hues[system % this.theme.hues.length];
  }

  /**
   * A system's symbol. One that stands for a cell shows its figures when pointed at.
   * @param {number} x
   * @param {number} y
   * @param {number} system
   * @param {{cell?: number | null, tag?: string, hollow?: boolean, bound?: boolean}} options
   */
  marker(x, y, system, { cell, tag, hollow, bound } = {}) {
    const colours = [this.hue(system), this.theme.paper];
    const [fill, stroke] = hollow ? colours.reverse() : colours;
    const d = trace([[x, y]]) + SHAPES[system % SHAPES.length];
    const own = { "data-hue": system };
    if (bound) this.ceiling(x, y, this.hue(system));
    else this.add("path", { d, fill, stroke, "stroke-width": hollow ? 1.4 : 0.8, ...own });
    if (typeof cell !== "number") return;
    const target = { cx: x, cy: y, r: 9, "fill-opacity": 0, "data-cell": cell, ...own };
    this.add("circle", tag ? { ...target, "data-tag": tag } : target);
  }

  /**
   * The symbol of an upper bound: a bar, with an arrow down from it.
   * @param {number} x
   * @param {number} y
   * @param {string} stroke
   */
  ceiling(x, y, stroke) {
    const d = `${trace([[x, y]])}m-6 0h12m-6 0v9m-3.5-4l3.5 4l3.5-4`;
    this.add("path", { d, stroke, fill: "none", "stroke-width": 1.8 });
  }

  /**
   * @param {{name: string, hue?: number, draw: (x: number, y: number) => void}[]} keys
   */
  legend(keys) {
    if (!keys.length) return;
    // A long legend reads better in columns, of which even a phone gets two.
    const room = keys.length > LONG_LEGEND ? this.width / 2 - 32 : this.width - 26;
    const names = keys.map((key) => fit(key.name, room));
    const column = keys.length > LONG_LEGEND ? Math.max(...names.map(measure)) : 0;
    let x = 0;
    keys.forEach((key, place) => {
      const width = 24 + (column || measure(names[place]));
      if (x > 0 && x + width > this.width) [x, this.height] = [0, this.height + 19];
      key.draw(x + 9, this.height + 9);
      this.text(x + 22, this.height + 9, names[place], { fill: this.theme.ink });
      if (key.hue !== undefined) {
        const area = { x, y: this.height, width, height: 19, "fill-opacity": 0 };
        this.add("rect", { ...area, "data-hue": key.hue });
      }
      x += width + 14;
    });
    this.height += 28;
  }

  /**
   * Takes room for one panel, with its legend above it or, if that is long, below.
   * @param {Parameters<Sheet["legend"]>[0]} keys
   * @param {number} height
   */
  keyed(keys, height) {
    const long = keys.length > LONG_LEGEND;
    if (!long) this.legend(keys);
    const [box] = this.panels(1, 0, long ? height + 12 : height);
    if (long) this.legend(keys);
    return { ...box, height };
  }

  /**
   * @param {View} view
   * @param {number[]} systems
   * @returns {Parameters<Sheet["legend"]>[0]}
   */
  systemKeys(view, systems) {
    const sorted = [...new Set(systems)].sort((a, b) => a - b);
    return sorted.map((system) => ({
      name: view.systems[system].name,
      hue: system,
      draw: (/** @type {number} */ x, /** @type {number} */ y) => this.marker(x, y, system),
    }));
  }

  /**
   * @param {string} name
   * @param {string} stroke
   */
  dashedKey(name, stroke) {
    const draw = (/** @type {number} */ x, /** @type {number} */ y) =>
      this.add("path", { d: `M${x - 9} ${y}h18`, stroke, ...DASHED });
    return { name, draw };
  }

  /**
   * Takes room for panels of one size, in as many columns as fit and fill their rows evenly.
   * @param {number} count
   * @param {number} narrowest
   * @param {number} height
   * @returns {Box[]}
   */
  panels(count, narrowest, height) {
    const gap = 24;
    const rows = Math.ceil(count / Math.max(1, Math.floor((this.width + gap) / (narrowest + gap))));
    const columns = Math.ceil(count / rows);
    const width = (this.width + gap) / columns - gap;
    const top = this.height;
    this.height += rows * (height + 16) - 16;
    return Array.from({ length: count }, (_, place) => ({
      left: (place % columns) * (width + gap),
      top: top + Math.floor(place / columns) * (height + 16),
      width,
      height,
    }));
  }

  /**
   * Labels along a line, less those that would touch the one before or leave the sheet.
   * @param {{x: number, text: string}[]} labels
   * @param {number} y
   */
  spaced(labels, y) {
    let taken = -6;
    for (const { x, text } of labels) {
      const half = measure(text) / 2;
      if (x - half < taken + 6 || x + half > this.width) continue;
      this.text(x, y, text, { "text-anchor": "middle" });
      taken = x + half;
    }
  }

  /**
   * Draws two axes in a box, and gives the means to place values between them.
   * @param {Box} box
   * @param {Scale} across
   * @param {Scale} up
   * @param {string} below The title of the horizontal axis.
   * @param {string} above The title of the vertical axis, which is set level.
   */
  axes(box, across, up, below, above) {
    const left = box.left + 10 + Math.max(...up.ticks.map((tick) => measure(up.write(tick))));
    const right = box.left + box.width - 12;
    const [top, bottom] = [box.top + 30, box.top + box.height - 42];
    const x = (/** @type {number} */ value) => left + across.at(value) * (right - left);
    const y = (/** @type {number} */ value) => bottom - up.at(value) * (bottom - top);
    const { rule, faint, ink } = this.theme;
    let taken = Number.POSITIVE_INFINITY;
    for (const tick of up.ticks) {
      if (y(tick) > taken - 16) continue;
      taken = y(tick);
      this.add("path", { d: `M${left} ${taken}H${right}`, stroke: rule });
      this.text(left - 8, taken, up.write(tick), { "text-anchor": "end" });
    }
    for (const tick of across.ticks) {
      this.add("path", { d: `M${x(tick)} ${top}V${bottom + 4}`, stroke: rule });
    }
    this.add("path", { d: `M${left} ${bottom}H${right}`, stroke: faint });
    const labels = across.ticks.map((tick) => ({ x: x(tick), text: across.write(tick) }));
    this.spaced(labels, bottom + 16);
    const middle = { "text-anchor": "middle" };
    this.text((left + right) / 2, bottom + 34, fit(below, right - left), middle);
    this.text(box.left, box.top + 9, fit(above, box.width), { fill: ink });
    return { x, y, left, right, top, bottom };
  }
}

export const DASHED = { "stroke-dasharray": "5 4", "stroke-width": 1.5 };
