// Tasks against cells.
import { element } from "../dom.js";
import { prose } from "../figure.js";
import {
  anchor,
  box,
  button,
  cellName,
  changes,
  chips,
  choices,
  empty,
  glance,
  latest,
  menu,
  present,
  SIGNS,
  searchBox,
  visible,
  whole,
} from "./parts.js";
import { address, adjust, here, opening } from "./route.js";

/** With more columns than this, there is no room for replies. */
const FEW_COLUMNS = 6;
/** With more than this, their names are turned on their side. */
const LEVEL_COLUMNS = 10;
const MOST_COLUMNS = 100;
const KINDS = { all: "all tasks", differ: "cells differ", unsolved: "never passed" };

/** @type {(scene: Scene, key: string) => Cell | undefined} */
const figures = ({ study }, key) =>
  study.report?.cells[study.columns.findIndex((it) => it.key === key)];

/**
 * Each system's cell of the highest quality.
 * @param {Scene} scene
 */
export function topCells(scene) {
  /** @type {Map<string, {key: string, merit: number}>} */
  const tops = new Map();
  scene.study.columns.forEach(({ key, system }, place) => {
    const cell = scene.study.report?.cells[place];
    const merit = cell?.quality && !cell.bound ? cell.quality.mean : -1;
    if (merit > (tops.get(system)?.merit ?? -2)) tops.set(system, { key, merit });
  });
  return [...tops.values()].map((top) => top.key);
}

/**
 * Its trials in brief: a sign or a score for one, and a count of passes for several.
 * @param {Square} square
 */
export function drawSquare({ trials, passed, score, outcome }) {
  const isMixed = passed > 0 && passed < trials;
  const kind = isMixed ? "mixed" : passed ? "passed" : outcome;
  const alone = score && score < 1 ? score.toFixed(2) : SIGNS[outcome];
  const node = box(
    "span",
    `square ${kind}`,
    trials > 1 ? `${whole(passed)}/${whole(trials)}` : alone,
  );
  node.style.setProperty("--share", `${Math.round((100 * passed) / trials)}%`);
  node.title = trials > 1 ? `${passed} of ${trials} trials passed` : outcome;
  return node;
}

/**
 * @param {Scene} scene
 * @returns {Pane}
 */
export function matrixPane(scene) {
  const [kinds, picker, table, foot] = [
    box("div", "group"),
    box("div", "group"),
    box("div", "sheet"),
    box("div", "foot"),
  ];
  const controls = box("div", "controls", searchBox("Search ids and tags"), picker, kinds);
  const node = box(
    "div",
    "card wide",
    controls,
    table,
    foot,
    scene.caveat && box("p", "note", ...prose(scene.caveat)),
  );
  const [run, isNew] = [latest(table), changes()];
  let [body, pages] = [box("tbody", ""), 0];

  function columns() {
    const { columns } = scene.study;
    const usual = columns.length <= 12 || topCells(scene).length === 1 ? "all" : "top";
    const { of = usual } = here();
    const systems = [...new Set(columns.map((column) => column.system))];
    const options = [
      ["all", "All cells"],
      ["top", "Each system's top cell"],
    ];
    if (systems.length > 1)
      options.push(...systems.map((name) => [`:${name}`, `Cells of ${name}`]));
    const choose = menu("Columns", options, of, (of) => adjust({ of }));
    picker.replaceChildren(...(systems.length < columns.length ? [choose] : []));
    const own = columns.filter((column) => of === "all" || of === `:${column.system}`);
    return of === "top" ? topCells(scene) : own.map((column) => column.key);
  }

  /** @param {number} from */
  function load(from) {
    const [all, { show = "all", search = "" }] = [columns(), here()];
    const cells = all.slice(0, MOST_COLUMNS);
    const [isRoomy, isLevel] = [cells.length <= FEW_COLUMNS, cells.length <= LEVEL_COLUMNS];
    run(scene.backend.grid({ cells, show, search, from }), ({ lines, counts }) => {
      pages = from ? pages + 1 : 1;
      if (!from) {
        const heads = cells.map((cell) => {
          const { quality, score } = figures(scene, cell) ?? {};
          const figure = isLevel ? score : quality?.mean.toFixed(2);
          const link = anchor(
            address("trials", { cell }),
            "",
            box("span", "", cellName(scene, cell)),
            figure && box("small", "", figure),
          );
          return element(
            "th",
            { scope: "col", title: `${cellName(scene, cell)}: ${score ?? ""}` },
            [link],
          );
        });
        body = box("tbody", "");
        const head = box("thead", "", box("tr", "", box("th", "", "Task"), ...heads));
        table.replaceChildren(
          lines.length
            ? box("table", isLevel ? "roomy" : "dense", head, body)
            : empty("No task matches."),
        );
      }
      /** @type {Parameters<typeof glance>[1]} */
      const wanted = [];
      for (const { task, squares } of lines) {
        const asked = box("span", "said");
        const entries = squares.map((square, place) => {
          if (!square) return box("td", "");
          const [link, said] = [
            { cell: cells[place], task: task.id, number: square.worst },
            box("span", "said"),
          ];
          const fill = (/** @type {Glance} */ { question, reply }) => {
            if (isRoomy) said.replaceChildren(visible(reply));
            asked.textContent ||= visible(question);
          };
          if (isRoomy || square === squares.find(Boolean)) wanted.push({ link, fill });
          const to = address("trials", {
            task: task.id,
            cell: square.trials > 1 ? link.cell : "",
            ...opening(link),
          });
          return box("td", "", anchor(to, "", drawSquare(square), said));
        });
        const name = anchor(
          address("trials", { task: task.id }),
          "",
          box("b", "", visible(task.id)),
          ...chips(task),
          asked,
        );
        body.append(box("tr", "", element("th", { scope: "row" }, [name]), ...entries));
      }
      glance(scene, wanted);

      const options = Object.entries(KINDS).map(([value, name]) => ({
        value,
        name,
        count: counts[value] ?? 0,
      }));
      kinds.replaceChildren(...choices(options, show, (show) => adjust({ show })));
      const [shown, total] = [body.children.length, counts[show] ?? 0];
      const cut =
        all.length > cells.length
          ? `, and the first ${cells.length} of ${whole(all.length)} cells`
          : "";
      foot.replaceChildren(
        ...present([
          box(
            "span",
            "note",
            `${whole(shown)} of ${whole(total)} tasks${cut}. A square of several trials opens at its worst.`,
          ),
          shown < total && button(["Show more"], () => load(shown), { class: "more" }),
        ]),
      );
    });
  }
  return {
    node,
    update: () => isNew(here()) && load(0),
    refresh: () => pages <= 1 && !picker.contains(document.activeElement) && load(0),
  };
}
