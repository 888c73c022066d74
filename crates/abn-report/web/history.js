// The page of a chronology: its verdict, its charts, and the figures behind them.
import { element } from "./dom.js";
import { paragraph, prose, tableCard } from "./figure.js";
import { chartCard } from "./lines.js";

/**
 * What `src/further/history.rs` writes.
 * @typedef {object} HistoryView
 * @property {string} headline
 * @property {string} details
 * @property {string} conditions
 * @property {string[]} caveats
 * @property {string[]} notices
 * @property {Chart[]} charts
 * @property {Section[]} sections
 */

const [embedded, main] = [document.getElementById("view"), document.querySelector("main")];
if (embedded && main) {
  /** @type {HistoryView} */
  const view = JSON.parse(embedded.textContent);
  main.replaceChildren(
    element("header", { class: "opening" }, [
      element("p", { class: "name" }, [element("b", {}, ["abn"]), "chronology"]),
      ...view.caveats.map((text) => paragraph("caveat", text)),
      element("h1", {}, prose(view.headline)),
      paragraph("details", view.details),
      paragraph("note", view.conditions),
      ...view.notices.map((text) => paragraph("notice", text)),
    ]),
    ...view.charts.map(chartCard),
    ...view.sections.map(tableCard),
  );
}
