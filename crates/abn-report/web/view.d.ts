/** What `src/html.rs` writes. Unknown is null; `system` and `cell` are positions in the lists. */
interface View {
  name: string;
  summary: { caveats: string[]; headline: string; details: string[]; conditions: string };
  notices: string[];
  /** The unit of `pareto` and `levels`. */
  unit: string;
  units: Unit[];
  systems: { name: string; curves: CurvePoint[][] }[];
  cells: Cell[];
  /** The rows of the table of cells. */
  runs: { cell: number; name: string }[];
  levels: Level[];
  /** The quality that the finding speaks of. */
  level: number | null;
  /** Null if sweet spots were not looked for. */
  least_gain: number | null;
  sections: Section[];
  /** The measures that were asked for. */
  further: Section[];
  categories: Section | null;
  charts: Chart[];
  chapters: Chapter[];
  /** Empty if there are too many labels or systems to draw. */
  slices: {
    facet: string;
    label: string;
    points: { system: number; cell: number; quality: Quality }[];
  }[];
  sliced: Section[];
  spent: Spent;
  spend: string[];
  accounts: Account[];
  hints: string[];
  /** What was cut to keep a file small. */
  left_out?: string;
}

type CurvePoint = { cell: number; sweet: boolean };
type Account = { name: string; usd: number | null; input: number | null; output: number | null };
type RowLink = { cell?: number; task?: string; tag?: string; category?: string };

/** What `src/chapter.rs` writes. */
interface Chapter {
  title: string;
  /** Whose it is and when it was made, if it was kept in a store. */
  dated?: string;
  caveats: string[];
  headline: string;
  details: string;
  conditions: string;
  notices: string[];
  plots: Plot[];
  evidence: Evidence | null;
  charts: Chart[];
  sections: Section[];
  figures: string;
}

type Plot = { title: string; note: string; rows: EffectRow[] };

interface EffectRow {
  label: string;
  text: string;
  estimate: Estimate | null;
  shown: boolean;
  cell?: number | null;
}

/** A race's. Each point is a spend and a wealth. */
interface Evidence {
  note: string;
  unit: string;
  goal: number;
  lines: { name: string; hue: number; dashed: boolean; points: number[][] }[];
}

interface Unit {
  id: string;
  name: string;
  estimated: boolean;
}

interface Estimate {
  mean: number;
  low: number;
  /** Null if the interval is open. */
  high: number | null;
}

type Quality = { mean: number; low: number; high: number };

/** A cell's place on one axis of the grid. */
interface Place {
  entry: string;
  phrase: string;
  size: number | null;
}

type Axis = "agents" | "budget" | "time" | "regime" | "effort" | "topology" | "merge";
type Outcome = "passed" | "failed" | "refused" | "limit" | "error";

interface Cell extends Record<Axis, Place> {
  system: number;
  name: string;
  setting: string;
  /** Whether it passes if any of its agents does: an upper bound, which is on no frontier. */
  bound: boolean;
  quality: Quality | null;
  score: string | null;
  costs: Record<string, (Estimate & { text: string }) | undefined>;
  outcomes: Record<Outcome, number>;
  pareto: boolean | null;
}

/** C*(q) at one level of quality, with its interval. */
interface Level {
  system: number;
  quality: number;
  cell: number;
  low: number | null;
  high: number | null;
}

interface Section {
  title: string;
  sentences: string[];
  notes: string[];
  gaps: string[];
  table: {
    labels: number;
    header: string[];
    rows: string[][];
    links?: RowLink[];
    omitted?: number;
  };
}

interface Spent {
  input_tokens: number | null;
  cached_input_tokens: number | null;
  output_tokens: number | null;
  usd: number | null;
  unconfirmed_calls: number;
  unconfirmed_usd: number | null;
  max_cost: number | null;
}

/** What `src/further/chart.rs` writes. */
interface Chart {
  title: string;
  note: string;
  across: ChartAxis;
  panels: { up: ChartAxis; lines: Line[] }[];
}

interface ChartAxis {
  title: string;
  scale: "share" | "linear" | "log" | "counts" | "dollars" | "years";
}

interface Line {
  name: string;
  hue: number;
  steps: boolean;
  dots: (Estimate & { x: number; label: string | null; cell: number | null })[];
}
