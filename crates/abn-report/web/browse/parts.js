// The small things that every page is made of.
import { element } from "../dom.js";
import { prose } from "../figure.js";
import { adjust, here } from "./route.js";

/** @typedef {Node | string | false | null | undefined | 0} Child */

/** Outcomes differ in sign as well as in colour. */
export const SIGNS = { passed: "✓", failed: "✕", refused: "⊘", limit: "◔", error: "!" };
export const OUTCOMES = /** @type {Outcome[]} */ (Object.keys(SIGNS));

/**
 * An element of some classes, without those of its children that are missing.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} kind
 * @param {Child[]} children
 */
export const box = (tag, kind, ...children) =>
  element(tag, kind ? { class: kind } : {}, present(children));

/** @param {Child[]} children */
export const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * Spells out whatever could hide text or reorder it.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (letter) => {
    return `\\u{${letter.charCodeAt(0).toString(16)}}`;
  });

/** @param {number} count */
export const whole = (count) => count.toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} figure */
export const short = (figure) => figure.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} seconds */
function time(seconds) {
  if (seconds < 1) return `${short(seconds * 1000)} ms`;
  return seconds < 120 ? `${short(seconds)} s` : `${short(seconds / 60)} min`;
}

/**
 * Those of the figures that are known.
 * @param {{input?: Known, output?: Known, usd?: Known, seconds?: Known}} used
 */
export function usage({ input, output, usd, seconds }) {
  /** @type {(figure: Known | undefined, write: (figure: number) => string) => string[]} */
  const known = (figure, write) => (typeof figure === "number" ? [write(figure)] : []);
  return [
    ...known(input, (tokens) => `${whole(tokens)} in`),
    ...known(output, (tokens) => `${whole(tokens)} out`),
    ...known(usd, (dollars) => `$${dollars < 1 ? short(dollars) : dollars.toFixed(2)}`),
    ...known(seconds, time),
  ].join(" · ");
}

/** @param {string} letter */
export const outcomeOf = (letter) => OUTCOMES.find((name) => name[0] === letter) ?? "error";

/** @param {Outcome} outcome */
export const sign = (outcome) =>
  element("span", { class: `sign ${outcome}`, role: "img", "aria-label": outcome }, [
    SIGNS[outcome],
  ]);

/** @type {(outcome: Outcome, score?: Known) => HTMLElement} */
export const badge = (outcome, score) =>
  box(
    "span",
    `badge ${outcome}`,
    `${SIGNS[outcome]} ${outcome}`,
    !!score && score < 1 && ` · ${short(score)}`,
  );

/** @param {string} text */
export const empty = (text) => box("p", "empty", ...prose(visible(text)));

/** @param {unknown} error */
export const trouble = (error) =>
  box("p", "caveat lines", ...prose(visible(error instanceof Error ? error.message : `${error}`)));

/** @param {Heading} task */
export const chips = ({ tags, aside }) => [
  ...tags.map((tag) => box("span", "tag", visible(tag))),
  ...(aside ? [box("span", "tag aside", aside)] : []),
];

/** @type {(href: string, kind: string, ...children: Child[]) => HTMLAnchorElement} */
export const anchor = (href, kind, ...children) =>
  element("a", { href, class: kind }, present(children));

/**
 * @param {Child[]} children
 * @param {() => void} act
 * @param {Record<string, string>} attributes Its `data-key` is the key that presses it.
 */
export function button(children, act, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, present(children));
  node.onclick = act;
  return node;
}

/**
 * A menu of values and their names.
 * @param {string} label
 * @param {string[][]} options
 * @param {string} value
 * @param {(value: string) => void} choose
 */
export function menu(label, options, value, choose) {
  const all = options.map(([value, name]) => element("option", { value }, [visible(name)]));
  const node = element("select", { "aria-label": label }, all);
  node.value = value;
  node.onchange = () => {
    choose(node.value);
    // Otherwise it would swallow the keys that move through the list.
    node.blur();
  };
  return node;
}

/**
 * Buttons of which one is down.
 * @param {{value: string, name: string, count: number}[]} options
 * @param {string} value
 * @param {(value: string) => void} choose
 */
export const choices = (options, value, choose) =>
  options.map((option) =>
    button([option.name, box("b", "", whole(option.count))], () => choose(option.value), {
      class: "choice",
      "aria-pressed": `${option.value === value}`,
    }),
  );

/** @param {string} placeholder */
export function searchBox(placeholder) {
  const attributes = { type: "search", placeholder, "aria-label": placeholder, "data-key": "/" };
  const node = element("input", attributes);
  node.value = here().search ?? "";
  let timer = 0;
  node.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => node.isConnected && adjust({ search: node.value }), 200);
  };
  return node;
}

/** @type {(scene: Scene, key: string) => string} */
export const cellName = (scene, key) => visible(scene.columns.get(key)?.name ?? "Unknown cell");

/**
 * @param {Page} page
 * @returns {Trial[]}
 */
export const unpack = ({ rows, tasks }) =>
  rows.map(([cell, task, number, outcome, figures, passed, category]) => {
    const [heading, [score, usd, input, output, seconds]] = [tasks[task], figures];
    const link = { cell, task: heading.id, number };
    return { ...link, heading, outcome, score, usd, input, output, seconds, passed, category };
  });

/**
 * Runs jobs that draw into `node`, of which only the latest may.
 * @param {HTMLElement} node
 */
export function latest(node) {
  let turn = 0;
  /** @type {<T>(asked: Promise<T>, draw: (answer: T) => void) => Promise<void>} */
  return async (asked, draw) => {
    const own = ++turn;
    node.setAttribute("aria-busy", "true");
    try {
      const answer = await asked;
      if (own === turn) draw(answer);
    } catch (error) {
      if (own === turn) node.replaceChildren(trouble(error));
    }
    if (own === turn) node.removeAttribute("aria-busy");
  };
}

/** Gives a test of whether its values differ from those of the last call. */
export function changes() {
  let last = "";
  return (/** @type {unknown[]} */ ...values) => {
    const before = last;
    last = JSON.stringify(values);
    return last !== before;
  };
}

/** @type {Map<string, Glance | null>} Those of the last page, so that a live list does not flicker. */
let glanced = new Map();

/**
 * Fills in what trials asked and answered, once that is known. A list reads well enough without.
 * @param {Scene} scene
 * @param {{link: Link, fill: (glance: Glance) => void}[]} wanted
 */
export async function glance(scene, wanted) {
  const links = wanted.map(({ link: { cell, task, number } }) => ({ cell, task, number }));
  const names = links.map((link) => JSON.stringify([here().source, link]));
  const fill = () => {
    for (const [place, name] of names.entries()) {
      const known = glanced.get(name);
      if (known) wanted[place].fill(known);
    }
  };
  fill();
  const found = links.length ? await scene.backend.glances(links).catch(() => []) : [];
  glanced = new Map(found.map((one, place) => [names[place], one]));
  fill();
}
