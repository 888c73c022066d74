import { element } from "./dom.js";
import { DARK, LIGHT, Sheet } from "./sheet.js";

/** @import { Choice } from "./choice.js" */

const FIRST_ROWS = 8;
const dark = matchMedia("(prefers-color-scheme: dark)");

/**
 * A sentence, with whatever stands between backticks set as code, and no break in an interval.
 * @param {string} text
 */
export const prose = (text) =>
  text.split(/(`[^`]+`|\([\d.]+–[\d.]+\))/).map((part, place) => {
    if (place % 2 === 0) return part;
    return part[0] === "`"
      ? element("code", {}, [part.slice(1, -1)])
      : element("span", { class: "whole" }, [part]);
  });

/**
 * @param {string} title
 * @param {string} note
 * @param {Node[]} body
 * @param {Node[]} controls
 */
export const card = (title, note, body, controls = []) =>
  element("section", { class: "card" }, [
    element("header", {}, [
      element("h2", {}, [title]),
      element("div", { class: "tools" }, controls),
    ]),
    element("p", { class: "note" }, prose(note)),
    ...body,
  ]);

/**
 * A card whose chart is drawn afresh whenever its width, the theme or a choice changes.
 * @param {string} title
 * @param {string} note
 * @param {(sheet: Sheet) => string | undefined | void} draw Returns words if it
 *   has nothing to draw.
 * @param {Choice[]} choices
 */
export function figure(title, note, draw, choices = []) {
  const canvas = element("div", { class: "chart" });
  const save = element("button", { type: "button" }, ["Save SVG"]);

  /** @type {(width: number, theme: typeof LIGHT) => Element} */
  const drawn = (width, theme) => {
    const sheet = new Sheet(width, theme);
    const words = draw(sheet);
    save.hidden = Boolean(words);
    sheet.svg.setAttribute("aria-label", title);
    return words ? element("p", { class: "empty" }, prose(words)) : sheet.finish();
  };
  let width = 0;
  const redraw = () => width && canvas.replaceChildren(drawn(width, dark.matches ? DARK : LIGHT));
  const refit = () => {
    if (canvas.clientWidth === width || !canvas.clientWidth) return;
    width = canvas.clientWidth;
    redraw();
  };
  // Drawing changes the height, which an observer may not do to what it observes.
  new ResizeObserver(() => requestAnimationFrame(refit)).observe(canvas);
  queueMicrotask(refit);
  dark.addEventListener("change", redraw);
  canvas.onpointerover = canvas.onpointerleave = ({ target }) => spotlight(canvas, target);

  save.addEventListener("click", () => {
    const text = new XMLSerializer().serializeToString(drawn(Math.max(width, 640), LIGHT));
    const href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
    const name = title.toLowerCase().match(/[a-z]+/g) ?? [];
    element("a", { href, download: `${name.join("-")}.svg` }).click();
  });
  return card(title, note, [canvas], [...choices.flatMap((it) => it.control(redraw)), save]);
}

/**
 * Fades all but the system whose point or name is pointed at.
 * @param {Element} canvas
 * @param {EventTarget | null} target
 */
function spotlight(canvas, target) {
  const hue = target instanceof Element ? target.getAttribute("data-hue") : null;
  for (const mark of canvas.querySelectorAll("[data-hue]")) {
    const isOwn = mark.getAttribute("data-hue") === hue;
    mark.classList.toggle("faded", hue !== null && !isOwn);
    mark.classList.toggle("lit", isOwn);
  }
}

/** @type {(kind: string, text: string) => HTMLElement} */
export const paragraph = (kind, text) => element("p", { class: kind }, prose(text));

/** @param {Section} section */
export function tableCard({ title, sentences, table, notes, gaps }) {
  /** @type {(tag: "th" | "td", cells: string[], link?: RowLink) => HTMLElement} */
  const row = (tag, cells, link = {}) => {
    /** @type {(place: number) => string} */
    const kind = (place) => {
      const { length } = cells[place];
      if (place >= table.labels) return "figure";
      return length > 48 ? "label wordy" : length > 16 ? "label long" : "label";
    };
    const entries = cells.map((text, place) => {
      const [, mean, interval] = text.match(/^(\S+ )(\(.+\))$/) ?? [];
      const parts =
        interval && place >= table.labels
          ? [mean, element("span", { class: "whole" }, [interval])]
          : [text];
      return element(tag, { class: kind(place), "data-column": table.header[place] ?? "" }, parts);
    });
    const marks = Object.entries(link).map(([name, value]) => [`data-${name}`, value]);
    return element("tr", Object.fromEntries(marks), entries);
  };
  const rows = table.rows.map((cells, place) => row("td", cells, table.links?.[place]));
  const parts = [element("thead", {}, [row("th", table.header)]), element("tbody", {}, rows)];
  const scroller = element("div", { class: "scroll", tabindex: 0 }, [element("table", {}, parts)]);
  const more = element("button", { type: "button", class: "unfold" }, [
    `Show all ${rows.length.toLocaleString("en")} rows`,
  ]);
  // A few rows are not worth a click.
  const folded = rows.length > FIRST_ROWS + 4 ? rows.slice(FIRST_ROWS) : [];
  for (const row of folded) row.hidden = true;
  more.onclick = () => {
    for (const row of folded) row.hidden = false;
    more.remove();
  };
  const omitted = `Left out of this file: ${table.omitted?.toLocaleString("en")} more rows.`;
  return card(title, "", [
    ...sentences.map((text) => paragraph("sentence", text)),
    ...(rows.length ? [scroller] : []),
    ...(folded.length ? [more] : []),
    ...(table.omitted ? [paragraph("notice", omitted)] : []),
    ...notes.map((text) => paragraph("note", text)),
    ...gaps.map((text) => paragraph("notice", text)),
  ]);
}
