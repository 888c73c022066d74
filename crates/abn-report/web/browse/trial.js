// One trial: its outcome, how its agents' answers were merged, and one agent's transcript.
import { labelling } from "./labels.js";
import {
  anchor,
  badge,
  box,
  button,
  cellName,
  chips,
  counted,
  empty,
  outcomeOf,
  sign,
  unpack,
  usage,
  visible,
  whole,
} from "./parts.js";
import { address } from "./route.js";
import { finalState, grading, timeline } from "./transcript.js";

const MOST_DOTS = 200;
const MERGES = {
  vote: "The commonest answer wins.",
  best: "The answer that the verifier rates highest wins.",
  synthesis: "The model reads all the answers, and writes one.",
  any: "It passes if any agent does, which is an upper bound.",
};

/**
 * @param {Team} team
 * @param {Column | undefined} column
 * @param {(agent: number) => void} turn
 * @param {boolean} hasKeys
 */
function drawTeam({ agents, synthesis, votes, chosen, agent }, column, turn, hasKeys) {
  const size = agents.length - Number(synthesis);
  const name = (/** @type {number} */ place) =>
    place < size ? `Agent ${whole(place + 1)}` : "Synthesis";
  const passed = [...agents.slice(0, size)].filter((letter) => letter === "p").length;
  const most = Math.max(...votes.map((vote) => vote.count));
  const bars = votes.map((vote) => {
    const outcome = vote.passed ? "passed" : "failed";
    const bar = box("span", `bar ${outcome}`);
    bar.style.width = `${(100 * vote.count) / most}%`;
    const answer = box(
      "span",
      "answer",
      visible(vote.answer) || "its work",
      vote.chosen && box("span", "tag", "chosen"),
    );
    const parts = [sign(outcome), answer, box("span", "track", bar), whole(vote.count)];
    return button(parts, () => turn(vote.agent), { class: "vote" });
  });
  const others = size - votes.reduce((sum, vote) => sum + vote.count, 0);

  // A large team shows the stretch of it that the open agent is in.
  const start = agent - (agent % MOST_DOTS);
  const dots = [...agents.slice(start, start + MOST_DOTS)].map((letter, offset) =>
    button([sign(outcomeOf(letter))], () => turn(start + offset), {
      class: "dot",
      title: `${name(start + offset)}: ${outcomeOf(letter)}`,
      "aria-pressed": `${start + offset === agent}`,
    }),
  );
  /** @type {(text: string, by: number, key: string) => HTMLElement} */
  const move = (text, by, key) =>
    button([text], () => turn((agent + by + agents.length) % agents.length), {
      "aria-label": by < 0 ? "Previous agent" : "Next agent",
      ...(hasKeys && { "data-key": key }),
    });
  const title = `${name(agent)}${agent < size ? ` of ${whole(size)}` : ""}`;
  return box(
    "section",
    "team",
    box(
      "p",
      "note",
      `${whole(passed)} of ${counted(size, "agent")} would have passed alone. ${MERGES[column?.merge ?? "vote"]}`,
    ),
    bars.length && box("div", "votes", ...bars),
    bars.length &&
      others &&
      box("p", "note", `${counted(others, "agent")} gave another answer, or none.`),
    box("div", "dots", ...dots),
    box(
      "header",
      "",
      move("‹", -1, "["),
      move("›", 1, "]"),
      box("h3", "", title),
      agent === chosen && box("span", "tag", "gave the trial's answer"),
    ),
  );
}

/**
 * @param {Scene} scene
 * @param {Detail} detail
 * @param {(agent: number) => void} turn
 * @param {boolean} isAlone Whether it is the only trial on the page.
 */
export function drawTrial(scene, { page, team, reading, notes, absent }, turn, isAlone) {
  const [trial] = unpack(page);
  const [column, isTeam] = [scene.columns.get(trial.cell), !!team && team.agents.length > 1];
  const [task, cell] = [visible(trial.task), cellName(scene, trial.cell)];
  const about = [isAlone && cell, trial.number && `trial ${trial.number}`, usage(trial)];
  const others = anchor(address("trials", { task: trial.task }), "", "All trials of this task");
  const none = "There is no transcript of this trial. Tables hold only scores and costs.";
  const starved = "No agent ran: the budget leaves each less than one token.";
  const isStarved = trial.outcome === "limit" && trial.passed === 0 && trial.output === 0;
  return box(
    "article",
    "card trial",
    box(
      "header",
      "",
      badge(trial.outcome, trial.score),
      box("h2", "", isAlone ? task : cell),
      ...chips(trial.heading),
      trial.category && box("span", "tag", visible(trial.category)),
    ),
    box("p", "note about", box("span", "", about.filter(Boolean).join(" · ")), isAlone && others),
    team && isTeam && drawTeam(team, column, turn, isAlone),
    reading && grading(reading, team?.target, isTeam),
    reading ? timeline(reading.steps, reading.span) : empty(isStarved ? starved : (absent ?? none)),
    reading && finalState(reading.state),
    notes && labelling(trial, team, notes, isAlone),
  );
}
