import { drawOutcomes, drawSpend, spendBars } from "./bars.js";
import { element } from "./dom.js";
import { card, figure, paragraph, prose, tableCard } from "./figure.js";
import { barred, drawFrontier, drawLeastCost } from "./frontier.js";
import { curves, drawAgents, drawHeat, heatAxes, places } from "./grid.js";
import { chartCard } from "./lines.js";
import { LONG_LEGEND } from "./sheet.js";
import { drawSlices } from "./slices.js";

/** @param {View} view */
function opening({ name, summary, notices }) {
  return element("header", { class: "opening" }, [
    element("p", { class: "name" }, [element("b", {}, ["abn"]), name]),
    ...summary.caveats.map((text) => paragraph("caveat", text)),
    element("h1", {}, prose(summary.headline)),
    paragraph("details", summary.details.join(" ")),
    paragraph("note", summary.conditions),
    ...notices.map((text) => paragraph("notice", text)),
  ]);
}

/** @param {View} view */
function charts(view) {
  if (!view.cells.some((cell) => cell.quality)) return [];
  const own = view.units.findIndex((unit) => unit.id === view.unit);
  const cards = [
    figure(
      "Quality against cost",
      "Q(C): each cell's quality against what it used, with 95% intervals. Filled points are the Pareto set: no other cell measured better for the cost.",
      (sheet, unit) => drawFrontier(sheet, view, view.units[unit]),
      { label: "Unit of cost", options: view.units.map((unit) => unit.name), first: own },
    ),
  ];
  const swept = curves(view).map((curve) => curve[0].cell);
  const times = places(swept, "time").map((place) => place.phrase);
  if (times.length) {
    cards.push(
      figure(
        "Quality against agents",
        "Q(N): what more agents on the same task add. Bands are 95% intervals.",
        (sheet, time) => drawAgents(sheet, view, times[time]),
        { label: "Time limit", options: times, first: times.length - 1 },
      ),
    );
  }
  if (heatAxes(view).length) {
    const note = "The mean quality of every cell. Point at one for its interval and cost.";
    cards.push(figure("Quality across the grid", note, (sheet) => drawHeat(sheet, view)));
  }
  if (view.cells.filter((cell) => !cell.bound).length > 1) {
    const bars = barred(view).length
      ? "Bars are 95% intervals; an arrow means that q may be out of reach."
      : "The table below has the intervals.";
    const pair = [
      figure(
        "Least cost",
        `C*(q): the cheapest cell that measured q or more. Past a line's end, q was not reached. ${bars}`,
        (sheet) => drawLeastCost(sheet, view, view.units[own], false),
      ),
      figure(
        "Efficiency",
        "CCE(q) = 1 / C*(q): how many tasks a fixed spend buys at quality q. Higher is better; a system whose line stays above another's is cheaper at every quality.",
        (sheet) => drawLeastCost(sheet, view, view.units[own], true),
      ),
    ];
    cards.push(
      ...(view.systems.length > LONG_LEGEND ? pair : [element("div", { class: "pair" }, pair)]),
    );
  }
  return cards;
}

/**
 * Shows the figures of whichever cell is pointed at or touched.
 * @param {View} view
 * @param {HTMLElement} root
 */
function tooltip(view, root) {
  const tip = element("div", { class: "tip", hidden: "" });
  root.onpointermove = root.onpointerdown = ({ target, pageX, pageY }) => {
    if (!(target instanceof Element)) return;
    const place = target.getAttribute("data-cell");
    const unit = target.closest("svg")?.getAttribute("data-unit") ?? view.unit;
    tip.hidden = place === null;
    if (place === null) return;
    const cell = view.cells[Number(place)];
    const seen = Object.entries(cell.outcomes).filter(([, count]) => count);
    const lines = [
      `Quality ${cell.score ?? "unknown"}`,
      `Cost ${cell.costs[unit]?.text ?? "unknown"}`,
      seen.map(([name, count]) => `${count.toLocaleString("en")} ${name}`).join(", "),
    ];
    tip.replaceChildren(element("b", {}, [cell.name]), lines.join("\n"));
    tip.style.left = `${Math.max(4, Math.min(pageX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${pageY + 16}px`;
  };
  return tip;
}

/**
 * @param {View} view
 * @param {HTMLElement} root
 */
export function show(view, root) {
  const cards = charts(view);
  cards.push(...view.charts.map(chartCard));
  if (view.sections.length) {
    const note =
      "How the trials ended. A limit is a cut-off, and counts against quality; an error is a fault of the provider or a grader, and does not.";
    cards.push(figure("Outcomes", note, (sheet) => drawOutcomes(sheet, view)));
  }
  const spend = view.spend.join(" ");
  cards.push(
    spendBars(view.spent).length
      ? figure("What was spent", spend, (sheet) => drawSpend(sheet, view.spent))
      : card("What was spent", spend, []),
  );
  const tables = [...view.sections, ...view.further].map(tableCard);
  if (view.slices.some((slice) => slice.points.length)) {
    const note =
      "Each system's top cell, picked on all the tasks, on the tasks of each label. Lines are 95% intervals.";
    const title = `Top cells by ${view.slices[0].facet}`;
    tables.push(figure(title, note, (sheet) => drawSlices(sheet, view)));
  }
  tables.push(...view.sliced.map(tableCard));
  root.replaceChildren(opening(view), ...cards, ...tables, tooltip(view, root));
}

const [embedded, main] = [document.getElementById("view"), document.querySelector("main")];
/** Null in the viewer, which asks for its reports. */
const own = JSON.parse(embedded?.textContent ?? "null");
if (own && main) show(own, main);
