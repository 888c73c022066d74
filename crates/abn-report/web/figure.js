import { element } from "./dom.js";
import { DARK, LIGHT, Sheet } from "./sheet.js";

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
    element("header", {}, [element("h2", {}, [title]), ...controls]),
    element("p", { class: "note" }, prose(note)),
    ...body,
  ]);

/**
 * A card whose chart is drawn afresh whenever its width, the theme or its choice changes.
 * @param {string} title
 * @param {string} note
 * @param {(sheet: Sheet, choice: number) => string | undefined | void} draw Returns words if it
 *   has nothing to draw.
 * @param {{label: string, options: string[], first: number}} [choice]
 */
export function figure(title, note, draw, choice) {
  const canvas = element("div", { class: "chart" });
  const save = element("button", { type: "button" }, ["Save SVG"]);
  const options = (choice?.options ?? []).map((option) => element("option", {}, [option]));
  const select = element("select", { "aria-label": choice?.label ?? "" }, options);
  select.selectedIndex = choice?.first ?? 0;

  /** @type {(width: number, theme: typeof LIGHT) => Element} */
  const drawn = (width, theme) => {
    const sheet = new Sheet(width, theme);
    const words = draw(sheet, select.selectedIndex);
    save.hidden = Boolean(words);
    sheet.svg.setAttribute("aria-label", title);
    return words ? element("p", { class: "empty" }, prose(words)) : sheet.finish();
  };
  let width = 0;
  const redraw = () => canvas.replaceChildren(drawn(width, dark.matches ? DARK : LIGHT));
  const refit = () => {
    if (canvas.clientWidth === width || !canvas.clientWidth) return;
    width = canvas.clientWidth;
    redraw();
  };
  // Drawing changes the height, which an observer may not do to what it observes.
  new ResizeObserver(() => requestAnimationFrame(refit)).observe(canvas);
  queueMicrotask(refit);
  dark.addEventListener("change", redraw);
  select.addEventListener("change", redraw);

  save.addEventListener("click", () => {
    const text = new XMLSerializer().serializeToString(drawn(Math.max(width, 640), LIGHT));
    const href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
    const name = title.toLowerCase().match(/[a-z]+/g) ?? [];
    element("a", { href, download: `${name.join("-")}.svg` }).click();
  });
  return card(title, note, [canvas], options.length > 1 ? [select, save] : [save]);
}

/** @type {(kind: string, text: string) => HTMLElement} */
export const paragraph = (kind, text) => element("p", { class: kind }, prose(text));

/** @param {Section} section */
export function tableCard({ title, sentences, table, notes, gaps }) {
  /** @type {(tag: "th" | "td", cells: string[], about?: number) => HTMLElement} */
  const row = (tag, cells, about) => {
    /** @type {(place: number) => string} */
    const kind = (place) =>
      place >= table.labels ? "figure" : cells[place].length > 16 ? "label long" : "label";
    const entries = cells.map((text, place) => {
      const [, mean, interval] = text.match(/^(\S+ )(\(.+\))$/) ?? [];
      const parts =
        interval && place >= table.labels
          ? [mean, element("span", { class: "whole" }, [interval])]
          : [text];
      return element(tag, { class: kind(place), "data-column": table.header[place] ?? "" }, parts);
    });
    return element("tr", about === undefined ? {} : { "data-cell": about }, entries);
  };
  const rows = table.rows.map((cells, place) => row("td", cells, table.cells?.[place]));
  const parts = [element("thead", {}, [row("th", table.header)]), element("tbody", {}, rows)];
  const scroller = element("div", { class: "scroll", tabindex: 0 }, [element("table", {}, parts)]);
  return card(title, "", [
    ...sentences.map((text) => paragraph("sentence", text)),
    ...(rows.length ? [scroller] : []),
    ...notes.map((text) => paragraph("note", text)),
    ...gaps.map((text) => paragraph("notice", text)),
  ]);
}
