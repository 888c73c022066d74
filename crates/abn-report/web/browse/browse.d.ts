/** What the crate `abn-view` writes. Unknown is null. */

/** A cell. Its position is the same as in the report. */
interface Column {
  key: string;
  name: string;
  system: string;
  agents: number;
  merge: "vote" | "best" | "synthesis" | "any";
}

interface Heading {
  id: string;
  tags: string[];
  /** Why scores leave it out. */
  aside: string | null;
}

type Known = number | null;
/** Score, dollars, input tokens, output tokens and seconds. */
type Figures = [Known, Known, Known, Known, Known];
/** Cell, task, number, outcome, figures, agents that passed, and failure category. */
type Packed = [string, number, number, Outcome, Figures, Known, string | null];
type Page = { rows: Packed[]; tasks: Record<number, Heading> };

interface Link {
  cell: string;
  task: string;
  number: number;
}

interface Trial extends Link {
  heading: Heading;
  outcome: Outcome;
  score: Known;
  usd: Known;
  input: Known;
  output: Known;
  seconds: Known;
  passed: Known;
  category: string | null;
}

interface Filter {
  cell?: string;
  task?: string;
  tag?: string;
  category?: string;
  outcome?: string;
  search: string;
  deep: boolean;
  order: string;
  from: number;
}

interface Listing {
  page: Page;
  total: number;
  /** The `from` of the next page. */
  next: number;
  counts: Record<Outcome, number>;
}

interface Square {
  trials: number;
  passed: number;
  score: Known;
  best: number;
  worst: number;
  outcome: Outcome;
}

type GridQuery = { cells: string[]; show: string; search: string; from: number };
type GridLine = { task: Heading; squares: (Square | null)[] };
type GridPage = { lines: GridLine[]; counts: Record<string, number | undefined> };
type Glance = { question: string; reply: string };

interface Team {
  target: string | null;
  /** For each agent, the first letter of the outcome that it would have had alone. */
  agents: string;
  /** Whether the last of them merges the others' answers. */
  synthesis: boolean;
  votes: { answer: string; count: number; passed: boolean; chosen: boolean; agent: number }[];
  chosen: Known;
  agent: number;
}

interface Step {
  kind: "system" | "user" | "reply" | "tool" | "request" | "retry" | "note" | "cut";
  title: string;
  reasoning?: string;
  text?: string;
  output?: string;
  images?: string[];
  failed?: boolean;
  usage?: { input: number; cached_input?: number; output: number; reasoning?: number };
  usd?: number;
  seconds?: number;
}

type Finding = { grader: string; score: Known; passed: boolean; reason?: string };
type State = { files: { path: string; change: string; diff: string | null }[]; more: number };

interface Reading {
  steps: Step[];
  answer: string | null;
  /** Where the last reply has it. */
  span: [number, number] | null;
  verdict: {
    outcome: string;
    ending: string;
    score: Known;
    category: string | null;
    severity: string | null;
  } | null;
  dimensions: [string, number][];
  findings: Finding[];
  verifier: Finding[];
  error: string | null;
  state: State | null;
}

type Says = { type: string; score?: number; note?: string; category?: string; reason?: string };

interface Notes {
  labels: { says: Says; by: string; at: string }[];
  subject: object | null;
  categories: string[];
  quarantine: { reason: string; by: string } | null;
}

interface Detail {
  page: Page;
  team: Team | null;
  reading: Reading | null;
  /** Only in the viewer. */
  notes?: Notes;
  /** In a file, why there is no reading. */
  absent?: string;
}

interface Blind {
  id: string;
  grader: string | null;
  question: string;
  top: number;
  left: number;
  target: string | null;
  steps: Step[];
  state: State | null;
}

interface Entry {
  name: string;
  kind: string;
  systems: string[];
  runs: Known;
  last_run: string | null;
}

/** `report` is null until all the trials have been read. */
type Study = { columns: Column[]; report: View | null; wanted: number };
type News = { version: number; reading: Known; error: string | null; study?: Study };

/** What one file holds of its trials. */
interface Held {
  /** How many there are in all. */
  trials: number;
  page: Page;
  versions: Record<number, Record<string, number> | undefined>;
  /** Whether its sources have transcripts. */
  readable: boolean;
  teams: {
    link: [string, number, number];
    team: Team;
    glance: Glance | null;
    readings: Record<number, number | undefined>;
  }[];
  readings: Reading[];
}

/** Whom the page asks: the viewer, or the file's own data. */
interface Backend {
  list(filter: Filter): Promise<Listing>;
  grid(query: GridQuery): Promise<GridPage>;
  glances(links: Link[]): Promise<(Glance | null)[]>;
  trial(link: Link, agent?: number): Promise<Detail>;
}

/** What a page of the front end is drawn from. */
interface Scene {
  backend: Backend;
  study: Study;
  columns: Map<string, Column>;
  /** What a file leaves out. */
  caveat: string;
}

/** A page. It is told when the address, or the source, has changed. */
interface Pane {
  node: HTMLElement;
  update(): void;
  refresh?(): void;
}
