// A list of trials, beside the one that is open.

import { prose } from "../figure.js";
import {
  anchor,
  box,
  button,
  cellName,
  changes,
  choices,
  counted,
  empty,
  glance,
  latest,
  menu,
  OUTCOMES,
  present,
  searchBox,
  sign,
  unpack,
  usage,
  visible,
  whole,
} from "./parts.js";
import { adjust, changed, here, opening } from "./route.js";
import { drawTrial } from "./trial.js";

const ORDERS = [
  ["task", "By task"],
  ["score", "Lowest score"],
  ["cost", "Dearest"],
  ["tokens", "Most tokens"],
  ["time", "Slowest"],
];
const narrow = matchMedia("(max-width: 860px)");

/**
 * A list beside what is open in it. A narrow screen shows one or the other.
 * @param {Scene} scene
 * @param {Node[]} controls
 */
export function splitView(scene, controls) {
  const [list, foot, body] = [box("div", "items"), box("div", "foot"), box("div", "opened")];
  const caveat =
    scene.caveat &&
    box(
      "details",
      "",
      box("summary", "", "What this file holds"),
      box("p", "note", ...prose(scene.caveat)),
    );
  const side = box(
    "aside",
    "card",
    box("div", "controls", ...controls, caveat),
    box("div", "roll", list, foot),
  );
  const back = button(["‹ Back to the list"], () => adjust({ on: "" }), { class: "back" });
  const node = box("div", "split", side, box("div", "beside", back, body));
  const isNewName = changes();
  return {
    node,
    list,
    foot,
    body,
    /**
     * Marks the item that is open or, where there is room and none is, opens the first.
     * @param {string} name
     */
    mark(name) {
      const [items, isOpen] = [[...list.querySelectorAll("a")], here().on !== undefined];
      node.classList.toggle("is-open", isOpen);
      for (const item of items)
        item.toggleAttribute("data-open", isOpen && item.dataset.name === name);
      if (isOpen && !narrow.matches && isNewName(name, items.length > 0)) {
        list.querySelector("[data-open]")?.scrollIntoView({ block: "nearest" });
      }
      if (isOpen) return;
      body.replaceChildren();
      if (items.length && !narrow.matches && node.isConnected) items[0].click();
    },
    /**
     * @param {string} name
     * @param {Record<string, string | number>} parts What it changes in the address.
     * @param {Parameters<typeof present>[0]} children
     */
    add(name, parts, children) {
      const item = anchor(changed(parts), "item", ...children);
      item.dataset.name = name;
      item.onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        if (narrow.matches) location.hash = changed(parts);
        else adjust(parts);
      };
      list.append(item);
    },
  };
}

/**
 * @param {Scene} scene
 * @returns {Pane}
 */
export function trialsPane(scene) {
  const [search, menus, outcomes] = [searchBox("Search"), box("div", "group"), box("div", "group")];
  const view = splitView(scene, [search, menus, outcomes]);
  const [runList, runTrial, isNewList, isNewTrial] = [
    latest(view.list),
    latest(view.body),
    changes(),
    changes(),
  ];
  const mark = () => view.mark([here().in, here().on, here().number].join());
  let pages = 0;

  /** @returns {Filter} */
  const filter = () => {
    const { cell, task, tag, category, outcome, search = "", deep, order = "task" } = here();
    return { cell, task, tag, category, outcome, search, deep: !!deep, order, from: 0 };
  };

  /** @param {number} from */
  const load = (from) =>
    runList(scene.backend.list({ ...filter(), from }), ({ page, total, next, counts }) => {
      const { cell, task, outcome = "", deep, search } = filter();
      if (!from) view.list.replaceChildren();
      pages = from ? pages + 1 : 1;
      const wanted = unpack(page).map((trial, place, all) => {
        // A question is shown once, and after that the replies to it.
        const isAsked = task || all[place - 1]?.task === trial.task;
        const [name, said] = [cellName(scene, trial.cell), box("span", "said")];
        const again = trial.number && box("span", "used", `#${trial.number}`);
        const why = trial.heading.aside ?? (trial.outcome === "passed" ? "" : trial.category);
        view.add([trial.cell, trial.task, trial.number].join(), opening(trial), [
          sign(trial.outcome),
          box(
            "span",
            "title",
            box("b", "", task ? name : visible(trial.task)),
            again,
            why && box("span", "tag", visible(why)),
          ),
          box("span", "used", usage({ usd: trial.usd, output: trial.usd ? null : trial.output })),
          !cell && !task && scene.columns.size > 1 && box("span", "said", name),
          said,
        ]);
        return {
          link: trial,
          fill: (/** @type {Glance} */ it) =>
            said.replaceChildren(visible(isAsked ? it.reply : it.question || it.reply)),
        };
      });
      glance(scene, wanted);

      const all = {
        value: "",
        name: "all",
        count: OUTCOMES.reduce((sum, it) => sum + counts[it], 0),
      };
      const seen = OUTCOMES.filter((it) => counts[it] || it === outcome);
      const options = [all, ...seen.map((it) => ({ value: it, name: it, count: counts[it] }))];
      outcomes.replaceChildren(
        ...choices(options, outcome, (outcome) => adjust({ outcome, on: "" })),
      );
      const shown = view.list.children.length;
      const isScan = deep && search && !scene.caveat;
      const tally = isScan
        ? `Found in ${whole(shown)} of the ${counted(next, "trial")} searched, of ${whole(total)}`
        : `${whole(shown)} of ${counted(total, "trial")}`;
      view.foot.replaceChildren(
        ...present([
          total ? box("span", "note", tally) : empty("No trial matches."),
          next < total &&
            button([isScan ? "Search on" : "Show more"], () => load(next), { class: "more" }),
        ]),
      );
      mark();
    });

  function drawMenus() {
    const { cell = "", task, tag, category, deep, order } = filter();
    const cells = scene.study.columns.map(({ key }) => [key, cellName(scene, key)]);
    const scopes = [
      ["", "in ids and tags"],
      ["1", "in transcripts"],
    ];
    menus.replaceChildren(
      ...present([
        menu("Where to search", scopes, deep ? "1" : "", (deep) => adjust({ deep })),
        menu("Order", ORDERS, order, (order) => adjust({ order, on: "" })),
        cells.length > 1 &&
          menu("Cell", [["", "All cells"], ...cells], cell, (cell) => adjust({ cell, on: "" })),
        ...Object.entries({ task, tag, category }).map(
          ([name, value]) =>
            value &&
            button([`${name} ${visible(value)} ✕`], () => adjust({ [name]: "" }), {
              class: "choice",
              "aria-pressed": "true",
            }),
        ),
      ]),
    );
  }

  return {
    node: view.node,
    update() {
      const { in: cell, on: task, number, agent } = here();
      if (isNewList(filter())) {
        if (document.activeElement !== search) search.value = filter().search;
        drawMenus();
        load(0);
      } else mark();
      const isNew = isNewTrial(cell, task, number, agent);
      if (!isNew || task === undefined) return;
      view.node.classList.add("is-open");
      const link = { cell, task, number: Number(number ?? 0) };
      runTrial(scene.backend.trial(link, agent ? Number(agent) : undefined), (detail) => {
        view.body.replaceChildren(drawTrial(scene, detail, (agent) => adjust({ agent }), true));
        if (!agent) scrollTo(0, 0);
      });
    },
    refresh() {
      if (!menus.contains(document.activeElement)) drawMenus();
      // Someone who has paged on keeps their place.
      if (pages <= 1) load(0);
    },
  };
}
