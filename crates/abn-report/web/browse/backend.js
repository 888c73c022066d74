// The two things that the page can ask: `abn view`, or the data in its own file.
import { grouped } from "../dom.js";
import { counted, unpack, whole } from "./parts.js";
import { here } from "./route.js";

const ROWS = 50;
const LINES = 40;

/**
 * @param {string} name
 * @param {object} question
 */
export async function ask(name, question = {}) {
  const body = JSON.stringify({ ask: name, source: here().source, ...question });
  const headers = { "content-type": "application/json" };
  const response = await fetch("/ask", { method: "POST", headers, body }).catch(() => {
    throw new Error("The viewer has stopped. Start it again with `abn view`.");
  });
  if (!response.ok) throw new Error("The viewer could not make sense of this link.");
  const { answer, error } = await response.json();
  if (error !== undefined) throw new Error(error);
  return answer;
}

/** @type {Backend} */
export const served = {
  list: (filter) => ask("list", filter),
  grid: (query) => ask("grid", query),
  glances: (links) => ask("glances", { links }),
  trial: (link, agent) => ask("trial", { link, agent }),
};

/**
 * What a file leaves out, in words.
 * @param {Held} held
 */
export function leftOut({ trials, page, teams, readable }) {
  const [rows, read] = [page.rows.length, teams.length];
  const listed = rows < trials ? `${whole(rows)} of the` : "all";
  const opening = `This file lists ${listed} ${counted(trials, "trial")}`;
  if (!readable) return `${opening}. Its sources have no transcripts.`;
  const rest = "`abn view` has them all.";
  if (!read) return `${opening}, and leaves out every transcript. ${rest}`;
  const isWhole = teams.every((it) => Object.keys(it.readings).length >= it.team.agents.length);
  const agents = isWhole ? "" : ` Of a team, it has up to four agents.`;
  if (read === trials) return `${opening}, with their transcripts.${agents && `${agents} ${rest}`}`;
  return `${opening}, and has the transcripts of ${whole(read)}: a few of each cell and outcome, then those of tasks drawn at random. The other ${whole(trials - read)} are left out, and lists mark them.${agents} ${rest}`;
}

/**
 * @param {Trial[]} trials Those of one cell on one task.
 * @returns {Square | null}
 */
function square(trials) {
  const scored = trials.filter((trial) => trial.score !== null);
  /** @type {(sign: number) => Trial} */
  const least = (sign) =>
    [...scored].sort((a, b) => sign * (Number(a.score) - Number(b.score)))[0] ?? trials[0];
  if (!trials.length) return null;
  const total = scored.reduce((sum, trial) => sum + Number(trial.score), 0);
  return {
    trials: trials.length,
    passed: trials.filter((trial) => trial.outcome === "passed").length,
    score: scored.length ? Math.fround(total / scored.length) : null,
    best: least(-1).number,
    worst: least(1).number,
    outcome: least(1).outcome,
  };
}

/**
 * Answers as `abn view` does, from what a file holds.
 * @param {Held} held
 * @param {Column[]} columns
 * @returns {Backend}
 */
export function embedded(held, columns) {
  const { tasks, rows } = held.page;
  const places = new Map(columns.map((column, place) => [column.key, place]));
  const place = (/** @type {string} */ key) => places.get(key) ?? 0;
  rows.sort((a, b) => a[1] - b[1] || place(a[0]) - place(b[0]) || a[2] - b[2]);
  const all = unpack(held.page).map((trial, at) => ({ ...trial, packed: rows[at] }));
  const name = (/** @type {Link} */ link) => JSON.stringify([link.cell, link.task, link.number]);
  const teams = new Map(
    held.teams.map((it) => {
      const [cell, task, number] = it.link;
      return [name({ cell, task: tasks[task].id, number }), it];
    }),
  );
  /** @type {(words: string, ...texts: (string | null | undefined)[]) => boolean} */
  const has = (words, ...texts) => texts.some((text) => text?.toLowerCase().includes(words));
  /** @type {(trial: Trial, words: string) => boolean} */
  const says = (trial, words) => {
    const own = teams.get(name(trial));
    const reading = held.readings[own?.readings[own.team.agent] ?? -1];
    return (
      reading?.steps.some((it) => has(words, it.title, it.reasoning, it.text, it.output)) ||
      reading?.findings.some((it) => has(words, it.reason))
    );
  };
  /** @type {Record<string, (trial: Trial) => Known>} */
  const orders = {
    score: ({ score }) => score && -score,
    cost: (trial) => trial.usd,
    tokens: (trial) => trial.output,
    time: (trial) => trial.seconds,
  };

  return {
    async list({ cell, task, tag, category, outcome, search, deep, order, from }) {
      const words = search.trim().toLowerCase();
      const counts = { passed: 0, failed: 0, refused: 0, limit: 0, error: 0 };
      const found = all.filter((it) => {
        if ((cell && it.cell !== cell) || (task && it.task !== task)) return false;
        if (tag && !it.heading.tags.includes(tag)) return false;
        if (category && (it.category !== category || it.outcome === "passed")) return false;
        const fits = () =>
          deep ? says(it, words) : has(words, it.task, it.category, ...it.heading.tags);
        if (words && !fits()) return false;
        counts[it.outcome]++;
        return !outcome || it.outcome === outcome;
      });
      const figure = (/** @type {Trial} */ it) => orders[order]?.(it) ?? -Number.MAX_VALUE;
      found.sort((a, b) => figure(b) - figure(a));
      const page = found.slice(from, from + ROWS).map((it) => it.packed);
      return { page: { rows: page, tasks }, total: found.length, next: from + page.length, counts };
    },

    async grid({ cells, show, search, from }) {
      const words = search.trim().toLowerCase();
      /** @type {GridPage} */
      const page = { lines: [], counts: {} };
      for (const own of grouped(all, (trial) => trial.task)) {
        const [task, versions] = [own[0].heading, held.versions[own[0].packed[1]]];
        if (!has(words, task.id, ...task.tags)) continue;
        const squares = cells.map((cell) => square(own.filter((trial) => trial.cell === cell)));
        const known = squares.flatMap((it) => it ?? []);
        const scores = known.flatMap((it) => it.score ?? []);
        const isSame = new Set(cells.flatMap((cell) => versions?.[cell] ?? [])).size < 2;
        const isPaired = cells.length === 2 && scores.length === 2 && isSame && !task.aside;
        const kinds = {
          all: known.length > 0,
          differ: new Set(scores).size > 1,
          unsolved: scores.length > 0 && known.every((it) => !it.passed),
          lost: isPaired && scores[1] < scores[0],
          gained: isPaired && scores[1] > scores[0],
        };
        for (const [kind] of Object.entries(kinds).filter(([, holds]) => holds)) {
          const count = page.counts[kind] ?? 0;
          if (kind === show && count >= from && count < from + LINES) {
            page.lines.push({ task, squares });
          }
          page.counts[kind] = count + 1;
        }
      }
      return page;
    },

    async glances(links) {
      const none = { question: "", reply: "Transcript left out" };
      return links.map((link) => teams.get(name(link))?.glance ?? (held.readable ? none : null));
    },

    async trial(link, agent) {
      const { cell, task, number } = link;
      const found = all.find((it) => it.task === task && it.cell === cell && it.number === number);
      if (!found) throw new Error("That trial is not in this file. `abn view` has them all.");
      const own = teams.get(name(link));
      const team = own ? { ...own.team, agent: agent ?? own.team.agent } : null;
      const reading = held.readings[own?.readings[team?.agent ?? 0] ?? -1] ?? null;
      const absent = "This transcript was left out of the file. `abn view` has them all.";
      const page = { rows: [found.packed], tasks };
      return { page, team, reading, absent: held.readable ? absent : undefined };
    },
  };
}
