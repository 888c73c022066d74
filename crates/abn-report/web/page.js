import { accountBars, drawOutcomes, drawSpend, spendBars } from "./bars.js";
import { chapterCards } from "./chapter.js";
import { oneOf, slider } from "./choice.js";
import { element, grouped } from "./dom.js";
import { card, figure, paragraph, prose, tableCard } from "./figure.js";
import { drawFrontier, drawLeastCost } from "./frontier.js";
import { curves, drawAgents, drawHeat, heatAxes, places } from "./grid.js";
import { chartCard } from "./lines.js";
import { LONG_LEGEND } from "./sheet.js";
import { drawSlices } from "./slices.js";
import { drawCheapest } from "./slider.js";

const FIRST_NOTICES = 3;

/** @param {View} view */
function opening({ name, summary, notices, left_out }) {
  // Many notices would push the first chart off the screen.
  const notes = notices.map((text) => paragraph("notice", text));
  const isLong = notes.length > FIRST_NOTICES + 1;
  const more = element("summary", {}, [`${notes.length - FIRST_NOTICES} more notes`]);
  return element("header", { class: "opening" }, [
    element("p", { class: "name" }, [element("b", {}, ["abn"]), name]),
    ...[...summary.caveats, ...(left_out ? [left_out] : [])].map((it) => paragraph("caveat", it)),
    element("h1", {}, prose(summary.headline)),
    paragraph("details", summary.details.join(" ")),
    paragraph("note", summary.conditions),
    ...notes.slice(0, isLong ? FIRST_NOTICES : undefined),
    ...(isLong ? [element("details", {}, [more, ...notes.slice(FIRST_NOTICES)])] : []),
  ]);
}

/**
 * The charts that have a cost on an axis. They share their unit.
 * @param {View} view
 */
function costCards(view) {
  const own = view.units.findIndex((unit) => unit.id === view.unit);
  const names = view.units.map((unit) => unit.name);
  const choice = oneOf("Unit of cost", names, own);
  const unit = () => view.units[choice.value()];
  const cards = [
    figure(
      "Quality against cost",
      "Q(C): each cell's quality against what it used, with 95% intervals. Filled points are the Pareto set: no other cell measured better for the cost.",
      (sheet) => drawFrontier(sheet, view, unit()),
      [choice],
    ),
  ];
  const ranked = view.cells.filter((cell) => cell.quality && !cell.bound);
  if (ranked.length < 2) return cards;
  const quality = slider("Quality to reach", view.level ?? 0.5);
  cards.push(
    figure(
      "The cheapest way to a quality",
      "Slide to the quality that you need, for each system's cheapest cell that measured it, and the 95% interval of its cost. A cell that only just reached it may not again.",
      (sheet) => drawCheapest(sheet, view, unit(), quality.value()),
      [quality, choice],
    ),
  );
  // With one cell for each system, these two would only be the frontier on its side.
  if (grouped(ranked, (cell) => cell.system).length === ranked.length) return cards;
  const pair = [
    figure(
      "Least cost",
      "C*(q): the cheapest cell that measured q or more. Lower is better. Past a line's end, q was not reached.",
      (sheet) => drawLeastCost(sheet, view, unit(), false),
      [choice],
    ),
    figure(
      "Efficiency",
      "CCE(q) = 1 / C*(q): how many tasks a fixed spend buys at quality q. Higher is better.",
      (sheet) => drawLeastCost(sheet, view, unit(), true),
      [choice],
    ),
  ];
  const isCrowded = view.systems.length > LONG_LEGEND;
  return [...cards, ...(isCrowded ? pair : [element("div", { class: "pair" }, pair)])];
}

/** @param {View} view */
function gridCards(view) {
  const cards = [];
  const all = curves(view);
  const swept = all.map((curve) => curve[0].cell);
  const times = places(swept, "time").map((place) => place.phrase);
  if (times.length) {
    const time = oneOf("Time limit", times, times.length - 1);
    const crowded = all.length > 4 ? "; in a crowded panel, point at a line for its own" : "";
    const spot = all.flat().some((point) => point.sweet)
      ? `Past a sweet spot, every gain is shown to be below ${view.least_gain}.`
      : view.least_gain === null
        ? ""
        : `No sweet spot is marked, as no curve is shown to have stopped gaining ${view.least_gain}; that takes more tasks or more agents.`;
    cards.push(
      figure(
        "Quality against agents",
        `Q(N): what more agents on the same task add. Bands are 95% intervals${crowded}. ${spot}`,
        (sheet) => drawAgents(sheet, view, times[time.value()]),
        [time],
      ),
    );
  }
  if (heatAxes(view).length) {
    const note = "The mean quality of every cell. Point at one for its interval and cost.";
    cards.push(figure("Quality across the grid", note, (sheet) => drawHeat(sheet, view)));
  }
  return cards;
}

/** @param {View} view */
function sliceCards(view) {
  const tables = view.sliced.map(tableCard);
  if (!view.slices.some((slice) => slice.points.length)) return tables;
  const note =
    "Each system's top cell, picked on all the tasks, on the tasks of each label. Lines are 95% intervals.";
  const title = `Top cells by ${view.slices[0].facet}`;
  return [figure(title, note, (sheet) => drawSlices(sheet, view)), ...tables];
}

/** @param {View} view */
function outcomeCards(view) {
  const note =
    "How the trials ended. A limit is a cut-off, and counts against quality; an error is a fault of the provider or a grader, and does not.";
  return [
    ...(view.sections.length ? [figure("Outcomes", note, (to) => drawOutcomes(to, view))] : []),
    ...(view.categories ? [tableCard(view.categories)] : []),
  ];
}

/** @param {View} view */
function spendCard(view) {
  const [title, hasAccounts] = ["Where the money went", accountBars(view.accounts).rows.length];
  const accounts =
    "Each system's and judge's part is at the prices of the day, or for a log, the sum of its trials of one agent.";
  const note = [...view.spend, ...(hasAccounts ? [accounts] : [])].join(" ");
  return hasAccounts || spendBars(view.spent).length
    ? figure(title, note, (sheet) => drawSpend(sheet, view))
    : card(title, note, []);
}

/**
 * Buttons that scroll to each part. The address is not theirs to change, as it names the page.
 * @param {HTMLElement[]} cards
 */
function contents(cards) {
  const parts = cards.filter((card) => card.dataset.part);
  const buttons = grouped(parts, (card) => card.dataset.part).map(([first]) => {
    const button = element("button", { type: "button" }, [first.dataset.part ?? ""]);
    button.onclick = () => first.scrollIntoView();
    return button;
  });
  return buttons.length > 4 ? [element("div", { class: "contents" }, buttons)] : [];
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
    const tag = target.getAttribute("data-tag");
    const lines = [
      ...(tag ? [`On all tasks, not only ${tag}:`] : []),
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
  /** @type {(name: string, cards: HTMLElement[]) => HTMLElement[]} */
  const part = (name, cards) => {
    cards[0]?.setAttribute("data-part", name);
    return cards;
  };
  const isScored = view.cells.some((cell) => cell.quality);
  const said = [...view.summary.caveats, ...view.notices];
  const tables = [...view.sections, ...view.further].map(tableCard);
  const heading = element("header", { class: "opening chapter" }, [
    element("p", { class: "kicker" }, [element("b", {}, ["Tables"])]),
  ]);
  const hints = view.hints.map((hint) => paragraph("sentence", hint));
  const cards = [
    ...part("Cost", isScored ? costCards(view) : []),
    ...part("Scaling", isScored ? gridCards(view) : []),
    ...part("Reliability", view.charts.map(chartCard)),
    ...part(`By ${view.slices[0]?.facet ?? "label"}`, sliceCards(view)),
    ...part("Outcomes", outcomeCards(view)),
    ...part("Spend", [spendCard(view)]),
    ...view.chapters.flatMap((chapter) => chapterCards(chapter, said)),
    ...part("Tables", tables.length ? [heading, ...tables] : []),
    ...(hints.length ? [card("What else this page can show", "", hints)] : []),
  ];
  root.replaceChildren(opening(view), ...contents(cards), ...cards, tooltip(view, root));
}

const [embedded, main] = [document.getElementById("view"), document.querySelector("main")];
/** @type {View | {name: string, chapters: Chapter[]} | null} Null in the viewer, which asks. */
const own = JSON.parse(embedded?.textContent ?? "null");
// A file that holds trials draws its report under its own bar.
if (own && main && !("held" in own)) {
  if ("cells" in own) show(own, main);
  else {
    const cards = own.chapters.map((it, place) =>
      chapterCards(it, [], place ? undefined : own.name),
    );
    main.replaceChildren(...cards.flat());
  }
}
