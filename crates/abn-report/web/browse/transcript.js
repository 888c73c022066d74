// What one agent did: its steps, the files that it left, and what graders made of them.
import { element } from "../dom.js";
import { badge, box, button, counted, outcomeOf, short, sign, usage, visible } from "./parts.js";

/** Past either of these, a text is folded. */
const [MOST_LINES, MOST_LETTERS] = [18, 1800];
/** A grader's texts stand above the transcript, and are folded this many times sooner. */
const BRIEFER = 4;
const MOST_STEPS = 300;

/**
 * A text as it was written, with a range of it marked.
 * @param {string} text
 * @param {string} kind
 * @param {[number, number] | null} [span]
 */
export function passage(text, kind = "", span = null) {
  const [start, end] = span ?? [text.length, text.length];
  const marked = start < end && element("mark", {}, [visible(text.slice(start, end))]);
  const body = box(
    "div",
    `text ${kind}`,
    visible(text.slice(0, start)),
    marked,
    visible(text.slice(end)),
  );
  const lines = text.split("\n").length;
  const times = kind === "brief" ? BRIEFER : 1;
  const isTall = lines * times > MOST_LINES;
  if (!isTall && text.length * times <= MOST_LETTERS) return body;
  const more = `Show all ${isTall ? counted(lines, "line") : counted(text.length, "character")}`;
  const toggle = button([more], () => {
    toggle.textContent = body.classList.toggle("folded") ? more : "Show less";
  });
  body.classList.add("folded");
  return box("div", "fold", body, toggle);
}

/**
 * A tool's arguments, each on its own and without the escapes of JSON.
 * @param {string} text
 */
function argumentsOf(text) {
  let entries;
  try {
    // A number too long for a double would come back changed.
    entries = text[0] === "{" && !/\d{16}/.test(text) && Object.entries(JSON.parse(text));
  } catch {}
  if (!entries) return passage(text, "code");
  const parts = entries.flatMap(([name, value]) => [
    box("dt", "", visible(name)),
    box("dd", "", passage(typeof value === "string" ? value : JSON.stringify(value), "code")),
  ]);
  return box("dl", "arguments", ...parts);
}

/** @param {string} source */
const picture = (source) =>
  /^data:image\/(png|jpeg|gif|webp);base64,/.test(source)
    ? element("img", { src: source, alt: "A picture in the message" })
    : box("p", "note", `A picture that is not loaded: ${visible(source.slice(0, 200))}`);

/** @type {(title: string, body: Node) => HTMLElement} */
const folder = (title, body) => box("details", "", box("summary", "", title), body);

/**
 * @param {Step} step
 * @param {[number, number] | null} span
 */
function drawStep(step, span) {
  const { kind, title, reasoning, text, output, usd, seconds } = step;
  if (kind === "cut") return box("li", "step cut", title);
  if (kind === "request")
    return box("li", "step request", folder(title, passage(text ?? "", "code")));
  const { input, output: written, cached_input: cached, reasoning: thought } = step.usage ?? {};
  const used = box("span", "used", usage({ input, output: written, usd, seconds }));
  const parts = [
    cached && `${cached} tokens in were cached`,
    thought && `${thought} out were reasoning`,
  ];
  used.title = parts.filter(Boolean).join("; ");
  return box(
    "li",
    `step ${kind}${step.failed ? " broke" : ""}`,
    box(
      "header",
      "",
      box("b", "", visible(title)),
      kind === "tool" && step.failed && "error",
      used,
    ),
    reasoning && folder("Reasoning", passage(reasoning, "thought")),
    text && (kind === "tool" ? argumentsOf(text) : passage(text, "", span)),
    output && passage(output, "code output"),
    ...(step.images ?? []).map(picture),
  );
}

/**
 * @param {Step[]} steps
 * @param {[number, number] | null} span Where the last reply has the answer.
 */
export function timeline(steps, span = null) {
  const last = steps.map((step) => step.kind).lastIndexOf("reply");
  const cut = steps.findIndex((step) => step.kind === "cut");
  const list = box("ol", "steps");
  const add = (/** @type {number} */ from) => {
    steps.slice(from, from + MOST_STEPS).forEach((step, offset) => {
      const node = drawStep(step, from + offset === last ? span : null);
      node.classList.toggle("beyond", cut >= 0 && from + offset > cut);
      list.append(node);
    });
    const left = steps.length - from - MOST_STEPS;
    if (left <= 0) return;
    const more = button([`Show more of the ${counted(left, "step")} left`], () => {
      more.remove();
      add(from + MOST_STEPS);
    });
    list.append(more);
  };
  add(0);
  return list;
}

/** @param {string} diff */
function drawDiff(diff) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = diff.trimEnd().split("\n");
  return box(
    "div",
    "diff",
    ...lines.map((line) => box("div", kinds[line[0]] ?? "", visible(line))),
  );
}

/** @param {State | null} state */
export function finalState(state) {
  if (!state?.files.length) return null;
  const changed = state.files.filter((file) => file.change !== "same");
  const same = state.files.slice(changed.length).map((file) => file.path);
  const files = changed.map(({ path, change, diff }, place) => {
    const head = box("summary", "", box("code", "", visible(path)), box("span", "tag", change));
    const node = box("details", "file", head);
    const draw = () => {
      const why = diff === null ? "Not text, too large, or one of too many." : "No line differs.";
      if (node.children.length < 2) node.append(diff ? drawDiff(diff) : box("p", "note", why));
    };
    node.open = place < 3 && !!diff && diff.length < 4000;
    if (node.open) draw();
    node.ontoggle = draw;
    return node;
  });
  return box(
    "section",
    "state",
    box(
      "h3",
      "",
      `Final state: ${changed.length ? counted(changed.length, "file") : "nothing"} changed`,
    ),
    ...files,
    same.length &&
      folder(`${counted(same.length, "file")} unchanged`, passage(same.join("\n"), "code")),
    state.more && box("p", "note", `Not listed: ${counted(state.more, "more file")}.`),
  );
}

/** @type {(finding: Finding, role: string) => HTMLElement} */
const drawFinding = ({ grader, score, passed, reason }, role) =>
  box(
    "li",
    "",
    box(
      "header",
      "",
      score !== null && sign(passed ? "passed" : "failed"),
      box("b", "", visible(grader)),
      box("span", "used", role + (score === null ? "no score" : `score ${short(score)}`)),
    ),
    reason && passage(reason, "brief"),
  );

/** @type {(name: string, text: string | null | undefined) => HTMLElement[]} */
export const fact = (name, text) =>
  text ? [box("dt", "", name), box("dd", "", passage(text, "brief"))] : [];

/**
 * @param {Reading} reading
 * @param {string | null | undefined} target
 * @param {boolean} isOneOfMany Whether the agent's own outcome can differ from the trial's.
 */
export function grading(
  { answer, verdict, dimensions, findings, verifier, error },
  target,
  isOneOfMany,
) {
  const facts = [
    ...fact("Answer", answer ?? (verdict?.outcome === "f" && !findings.length ? "none found" : "")),
    ...fact("Target", target),
    ...fact("Ended", verdict?.ending === "finished" ? "" : verdict?.ending),
    ...fact("Category", verdict?.category),
    ...fact("Severity", verdict?.severity),
    ...fact("Scores", dimensions.map(([name, score]) => `${name} ${short(score)}`).join(", ")),
    ...fact("Error", error),
  ];
  if (isOneOfMany && verdict) {
    facts.unshift(
      box("dt", "", "Alone"),
      box("dd", "", badge(outcomeOf(verdict.outcome), verdict.score)),
    );
  }
  const all = [
    ...findings.map((finding) => drawFinding(finding, "")),
    ...verifier.map((finding) => drawFinding(finding, "verifier · ")),
  ];
  if (!facts.length && !all.length) return null;
  return box(
    "section",
    "grading",
    facts.length && box("dl", "facts", ...facts),
    all.length && box("ul", "findings", ...all),
  );
}
