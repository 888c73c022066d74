// The bar, and which page is under it.
import { element } from "../dom.js";
import { prose } from "../figure.js";
import { show } from "../page.js";
import { ask, embedded, leftOut, served } from "./backend.js";
import { flipsPane } from "./flips.js";
import { onKey, showKeys } from "./keys.js";
import { queuePane } from "./labels.js";
import { matrixPane } from "./matrix.js";
import {
  anchor,
  box,
  button,
  changes,
  counted,
  empty,
  latest,
  OUTCOMES,
  present,
  trouble,
  visible,
  whole,
} from "./parts.js";
import { address, changed, here } from "./route.js";
import { trialsPane } from "./trials.js";

const [BUSY_MS, IDLE_MS] = [250, 1000];
const root = document.querySelector("main") ?? document.body;
const [tabs, status, alarm] = [box("div", "tabs"), box("span", "status"), box("div", "alarm")];
const sourceName = box("span", "source");
/** @type {(View & {columns: Column[], held: Held}) | null} */
const file = JSON.parse(document.getElementById("view")?.textContent ?? "null");

/** @type {Scene | undefined} */
let scene;
/** @type {Pane | undefined} */
let pane;
const isNewPane = changes();

/**
 * @param {Scene} scene
 * @returns {Pane}
 */
function reportPane(scene) {
  if (!scene.study.report) {
    const first = trialsPane(scene);
    const wait =
      "The report comes once all the trials have been read. Meanwhile, here are the first.";
    return { ...first, node: box("div", "", box("p", "notice early", wait), first.node) };
  }
  const [node, isNew] = [box("div", "report"), changes()];
  node.onclick = ({ target }) => {
    if (!(target instanceof Element) || getSelection()?.toString()) return;
    /** @param {string} name */
    const read = (name) => target.closest(`[data-${name}]`)?.getAttribute(`data-${name}`) ?? "";
    const column = read("column").toLowerCase();
    const outcome = OUTCOMES.find((name) => name === column || `${name}s` === column);
    const [place, task, tag, category] = ["cell", "task", "tag", "category"].map(read);
    const cell = place && scene.study.columns[Number(place)].key;
    if (cell || task || tag) {
      location.hash = address("trials", { cell, task, tag, category, outcome });
    }
  };
  function update() {
    const now = scene.study.report;
    if (!now || !isNew(file ? "" : now)) return;
    // Charts are drawn afresh, and the page keeps its height meanwhile.
    node.style.minHeight = `${node.offsetHeight}px`;
    show(now, node);
    requestAnimationFrame(() => node.style.removeProperty("min-height"));
    const hint = `Click a point, a bar or a row for its trials. ${scene.caveat}`;
    node.querySelector(".opening")?.append(box("p", "note", ...prose(hint)));
  }
  return { node, update };
}

/** @returns {Pane} */
function homePane() {
  const node = box("div", "report");
  const [run, isNew] = [latest(node), changes()];
  /** @param {Entry} entry */
  const draw = ({ name, kind, systems, runs, last_run }) => {
    const when =
      last_run &&
      new Date(last_run).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const about = [kind, runs && counted(runs, "run"), when && `last on ${when}`];
    return anchor(
      changed({ source: name }, {}),
      "card entry",
      box("h2", "", visible(name)),
      box("p", "note", about.filter(Boolean).join(" · ")),
      box("p", "", ...systems.map((system) => box("span", "tag", visible(system)))),
    );
  };
  const update = () =>
    run(ask("catalog"), (/** @type {Entry[]} */ entries) => {
      if (entries.length === 1) return location.replace(changed({ source: entries[0].name }));
      if (!isNew(entries)) return;
      const advice =
        "This store is empty. Try `abn demo`, run an experiment with `abn run FILE`, or read other tools' logs with `abn view FOLDER`.";
      node.replaceChildren(
        box("h1", "", "In this store"),
        entries.length ? box("div", "entries", ...entries.map(draw)) : empty(advice),
      );
    });
  return { node, update, refresh: update };
}

/** @type {Record<string, {title: string, make: (scene: Scene) => Pane}>} */
const PAGES = {
  report: { title: "Report", make: reportPane },
  trials: { title: "Trials", make: trialsPane },
  grid: { title: "Grid", make: matrixPane },
  compare: { title: "Compare", make: flipsPane },
  label: { title: "Label", make: queuePane },
};

function route() {
  const { source, page: asked = "report" } = here();
  const has = (/** @type {string} */ name) =>
    !!scene && (name !== "label" || !file) && (name !== "compare" || scene.columns.size > 1);
  const names = Object.keys(PAGES).filter(has);
  const page = names.includes(asked) ? asked : "report";
  tabs.replaceChildren(
    ...names.map((name, place) => {
      const waiting = name === "label" && scene?.study.wanted;
      const attributes = {
        href: address(name),
        "data-key": place + 1,
        "aria-current": `${name === page}`,
      };
      return element(
        "a",
        attributes,
        present([PAGES[name].title, waiting && box("b", "", whole(waiting))]),
      );
    }),
  );
  sourceName.textContent = visible(file?.name ?? source ?? "");
  document.title = `${sourceName.textContent || "Viewer"} · abn`;
  const isHome = !file && source === undefined;
  if (isNewPane(source, page, !!scene, page === "report" && !scene?.study.report)) {
    const waiting = { node: box("div", "waiting", empty("Reading…")), update() {} };
    pane = isHome ? homePane() : scene ? PAGES[page].make(scene) : waiting;
    root.replaceChildren(alarm, pane.node);
    scrollTo(0, 0);
  }
  pane?.update();
}

/**
 * @param {Backend} backend
 * @param {Study} study
 * @param {string} caveat
 */
function adopt(backend, study, caveat) {
  const named = study.columns.map((column, place) => ({
    ...column,
    name: study.report?.cells[place].name ?? column.name,
  }));
  const columns = new Map(named.map((column) => [column.key, column]));
  // The open page holds on to its scene.
  scene = Object.assign(scene ?? {}, { backend, study, columns, caveat });
}

let [watched, seen, timer, round] = [here().source, 0, 0, 0];

/** Asks what is new, for as long as anyone can see the page. */
async function poll() {
  clearTimeout(timer);
  const own = ++round;
  /** @type {News | undefined} */
  let news;
  try {
    if (watched === undefined) pane?.refresh?.();
    else if (!document.hidden || !scene) news = await ask("news", { seen });
    if (own !== round) return;
    alarm.replaceChildren(...(news?.error ? [trouble(news.error)] : []));
  } catch (error) {
    if (own !== round) return;
    alarm.replaceChildren(trouble(error));
  }
  const isBusy = typeof news?.reading === "number";
  status.textContent = isBusy
    ? `Reading ${news?.reading ? counted(news.reading, "trial") : ""}`
    : "";
  if (news?.study) {
    const isFirst = !scene;
    seen = news.version;
    adopt(served, news.study, "");
    if (!isFirst) pane?.refresh?.();
    route();
  }
  timer = setTimeout(poll, isBusy ? BUSY_MS : IDLE_MS);
}

const home = file ? box("b", "brand", "abn") : anchor("#", "brand", "abn");
const help = button(["?"], showKeys, { "data-key": "?", "aria-label": "Keys", class: "help" });
document.body.prepend(box("nav", "", home, sourceName, tabs, status, help));
root.className = "browsing";
addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  const isElsewhere = !file && here().source !== watched;
  if (isElsewhere) [watched, seen, scene] = [here().source, 0, undefined];
  route();
  if (isElsewhere) poll();
});
if (file)
  adopt(
    embedded(file.held, file.columns),
    { columns: file.columns, report: file, wanted: 0 },
    leftOut(file.held),
  );
route();
if (!file) poll();
