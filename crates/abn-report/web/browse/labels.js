// Labels: on the trial that is open, and blind, on a drawn sample.
import { element } from "../dom.js";
import { ask } from "./backend.js";
import { box, button, counted, empty, latest, present, short, trouble, visible } from "./parts.js";
import { fact, finalState, passage, timeline } from "./transcript.js";

/**
 * A field that is sent with Enter, or with its button.
 * @param {string} action
 * @param {Record<string, string | number>} attributes
 * @param {(text: string) => void} send
 */
function field(action, attributes, send) {
  const input = element("input", { required: "", "aria-label": action, ...attributes });
  const form = box("form", "", input, element("button", {}, [action]));
  form.onsubmit = (event) => {
    event.preventDefault();
    input.blur();
    send(input.value.trim());
  };
  return form;
}

/** @type {(key: string) => Record<string, string>} */
const pressedBy = (key) => ({ "data-key": key, title: `Key: ${key}` });

const noteField = () => element("input", { placeholder: "Note (optional)", "aria-label": "Note" });

/** @param {Says} says */
function inWords({ type, score, note, category, ...rest }) {
  if (type === "category") return `category: ${category}`;
  if (score === undefined) return Object.entries(rest).flat().join(": ");
  const verdict = score === 1 ? "pass" : score === 0 ? "fail" : `score ${short(score)}`;
  return note ? `${verdict}: ${note}` : verdict;
}

/**
 * @param {Trial} trial
 * @param {Team | null} team
 * @param {Notes} first
 * @param {boolean} hasKeys Whether it is the only one on the page.
 */
export function labelling({ cell, task, number, outcome }, team, first, hasKeys) {
  const [node, problem, note] = [box("section", "labelling"), box("div", ""), noteField()];
  const key = (/** @type {string} */ key) => (hasKeys ? pressedBy(key) : {});
  /** @param {Says} says */
  const send = async (says) => {
    const about = { link: { cell, task, number }, agent: team?.agent ?? 0, subject: first.subject };
    try {
      draw(await ask("label", { ...about, says }));
      note.value = "";
      problem.replaceChildren();
    } catch (error) {
      problem.replaceChildren(trouble(error));
    }
  };
  const score = (/** @type {number} */ score) => () =>
    send({ type: "score", score, note: note.value.trim() || undefined });

  /** @param {Notes} notes */
  function draw({ labels, subject, categories, quarantine }) {
    const list = `categories-${cell}`;
    const known = categories.map((value) => element("option", { value }));
    const controls = box(
      "div",
      "controls",
      subject &&
        box(
          "div",
          "group",
          box("span", "note", "Label"),
          button(["✓ Pass"], score(1), key("p")),
          button(["✕ Fail"], score(0), key("f")),
          note,
        ),
      subject &&
        outcome !== "passed" &&
        field("Set", { placeholder: "Failure category", list, ...key("c") }, (category) =>
          send({ type: "category", category }),
        ),
      quarantine
        ? button(["Release the task"], () => send({ type: "release" }))
        : field("Quarantine", { placeholder: "Reason", ...key("q") }, (reason) =>
            send({ type: "quarantine", reason }),
          ),
    );
    const given = labels.map(({ says, by }) =>
      box("li", "", box("b", "", visible(by)), visible(inWords(says))),
    );
    const held = quarantine && `${quarantine.by} quarantined this task: ${quarantine.reason}`;
    node.replaceChildren(
      ...present([
        held && box("p", "caveat", visible(held)),
        given.length && box("ul", "given", ...given),
        problem,
        controls,
        element("datalist", { id: list }, known),
      ]),
    );
  }
  draw(first);
  return node;
}

/** @returns {Pane} */
export function queuePane() {
  const node = box("div", "queue");
  const run = latest(node);
  let skip = 0;
  const next = () => run(ask("blind", { skip }), draw);

  /** @param {Blind | null} blind */
  function draw(blind) {
    if (!blind) {
      const advice =
        "Nothing waits for a label. `abn calibrate` draws a sample, and sets its labels against the graders.";
      return node.replaceChildren(empty(advice));
    }
    const { id, grader, question, top, left, target, steps, state } = blind;
    const note = noteField();
    /** @param {number} score */
    const answer = (score) => {
      // A second press must not land on the next attempt before it is shown.
      if (node.hasAttribute("aria-busy")) return;
      const sent = ask("answer", { id, grader, score, note: note.value.trim() || undefined });
      run(
        sent.then(() => ask("blind", { skip })),
        draw,
      );
    };
    /** @type {(name: string, score: number, key: string) => HTMLElement} */
    const choice = (name, score, key) => button([name], () => answer(score), pressedBy(key));
    const range = { type: "number", min: 0, max: top, step: "any", placeholder: `0 to ${top}` };
    const scores = [
      ...(top === 1 ? [choice("✓ Pass", 1, "p"), choice("✕ Fail", 0, "f")] : []),
      field("Score", { ...range, "data-key": "s" }, (text) => answer(Number(text))),
    ];
    const pass = () => {
      skip++;
      next();
    };
    const gone = "This attempt's transcript is no longer in the source.";
    const controls = [
      ...(steps.length ? [...scores, note] : []),
      button(["Skip"], pass, { "data-key": "j" }),
    ];
    const why = `${counted(left, "attempt")} to label. Whose it is, and how it was graded, are hidden.`;
    node.replaceChildren(
      box(
        "article",
        "card trial",
        box("p", "note", why),
        steps.length ? timeline(steps) : empty(gone),
        finalState(state),
        target && box("section", "grading", box("dl", "facts", ...fact("Target", target))),
        box(
          "section",
          "labelling",
          passage(question, "question"),
          box("div", "controls", ...controls),
        ),
      ),
    );
    scrollTo(0, 0);
  }
  next();
  // What is shown stays until it is answered, whatever else changes.
  return { node, update() {} };
}
