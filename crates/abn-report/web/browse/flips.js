// The tasks on which two cells part, with their transcripts side by side.
import { drawSquare, topCells } from "./matrix.js";
import {
  box,
  button,
  cellName,
  changes,
  choices,
  empty,
  glance,
  latest,
  menu,
  present,
  searchBox,
  visible,
  whole,
} from "./parts.js";
import { adjust, here } from "./route.js";
import { drawTrial } from "./trial.js";
import { splitView } from "./trials.js";

const FLIPS = { lost: "B lost", gained: "B gained", all: "all" };

/**
 * @param {Scene} scene
 * @returns {Pane}
 */
export function flipsPane(scene) {
  const [menus, kinds] = [box("div", "sides"), box("div", "group")];
  const view = splitView(scene, [menus, kinds, searchBox("Search ids and tags")]);
  view.node.classList.add("flips");
  const [runList, runPair, isNewList, isNewPair] = [
    latest(view.list),
    latest(view.body),
    changes(),
    changes(),
  ];
  const mark = () => view.mark(here().on);
  let pages = 0;

  function query() {
    const [tops, keys] = [topCells(scene), [...scene.columns.keys()]];
    const usual = tops.length > 1 ? tops : [keys[0], tops[0] === keys[0] ? keys[1] : tops[0]];
    const { a = usual[0], b = usual[1], show = "lost", search = "" } = here();
    return { cells: [a, b], show, search };
  }

  /** @param {number} from */
  const load = (from) =>
    runList(scene.backend.grid({ ...query(), from }), ({ lines, counts }) => {
      const { cells, show } = query();
      const [a, b] = cells;
      if (!here().show && !counts.lost && counts.gained) return adjust({ show: "gained" });
      if (!from) view.list.replaceChildren();
      pages = from ? pages + 1 : 1;
      const wanted = lines.flatMap(({ task, squares: [before, after] }) => {
        if (!before || !after) return [];
        // Of several trials, those that show the difference best.
        const isLoss = Number(after.score) < Number(before.score);
        const [x, y] = isLoss ? [before.best, after.worst] : [before.worst, after.best];
        const said = box("span", "said");
        view.add(task.id, { a, b, on: task.id, x, y, xa: "", ya: "" }, [
          box("span", "title", box("b", "", visible(task.id))),
          box("span", "change", drawSquare(before), "→", drawSquare(after)),
          said,
        ]);
        const link = { cell: a, task: task.id, number: x };
        return [
          {
            link,
            fill: (/** @type {Glance} */ it) =>
              said.replaceChildren(visible(it.question || it.reply)),
          },
        ];
      });
      glance(scene, wanted);
      const options = Object.entries(FLIPS).map(([value, name]) => ({
        value,
        name,
        count: counts[value] ?? 0,
      }));
      kinds.replaceChildren(...choices(options, show, (show) => adjust({ show, on: "" })));
      const [seen, total] = [from + lines.length, counts[show] ?? 0];
      view.foot.replaceChildren(
        ...present([
          total
            ? box("span", "note", `${whole(seen)} of ${whole(total)} tasks`)
            : empty("No task matches."),
          seen < total && button(["Show more"], () => load(seen), { class: "more" }),
          box(
            "p",
            "note",
            "Luck flips tasks too. ",
            box("code", "", "abn compare"),
            " says whether the difference is real.",
          ),
        ]),
      );
      mark();
    });

  return {
    node: view.node,
    update() {
      const [{ cells }, { on: task, x, y, xa, ya }] = [query(), here()];
      if (isNewList(query())) {
        const options = [...scene.columns.keys()].map((key) => [key, cellName(scene, key)]);
        const sides = ["a", "b"].flatMap((side, place) => [
          box("b", "", side.toUpperCase()),
          menu(place ? "Candidate" : "Baseline", options, cells[place], (key) =>
            adjust({ [side]: key, on: "" }),
          ),
        ]);
        menus.replaceChildren(...sides);
        load(0);
      } else mark();
      if (!isNewPair(cells, task, x, y, xa, ya) || task === undefined) return;
      view.node.classList.add("is-open");
      const asked = [
        [x, xa],
        [y, ya],
      ].map(([number, agent], side) => {
        const link = { cell: cells[side], task, number: Number(number ?? 0) };
        return scene.backend.trial(link, agent ? Number(agent) : undefined);
      });
      runPair(Promise.all(asked), (details) => {
        const sides = details.map((detail, side) =>
          drawTrial(scene, detail, (agent) => adjust({ [side ? "ya" : "xa"]: agent }), false),
        );
        view.body.replaceChildren(box("h2", "", visible(task)), box("div", "both", ...sides));
        if (!xa && !ya) scrollTo(0, 0);
      });
    },
    refresh: () => pages <= 1 && load(0),
  };
}
