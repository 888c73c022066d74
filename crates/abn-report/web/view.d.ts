/** What `src/html.rs` writes. Unknown is null; `system` and `cell` are positions in the lists. */
interface View {
  name: string;
  summary: { caveats: string[]; headline: string; details: string[]; conditions: string };
  notices: string[];
  /** The unit of `pareto`, `frontier` and `levels`. */
  unit: string;
  units: Unit[];
  systems: { name: string; frontier: number[]; curves: number[][] }[];
  cells: Cell[];
  /** The rows of the table of cells. */
  runs: { cell: number; name: string }[];
  levels: Level[];
  /** CCE(q) is shown as `scale` over C*(q): tasks for `per`. */
  cce: { scale: number; per: string };
  sections: Section[];
  /** The measures that were asked for. */
  further: Section[];
  charts: Chart[];
  /** Empty if there are too many labels or systems to draw. */
  slices: { facet: string; label: string; points: { system: number; quality: Quality }[] }[];
  sliced: Section[];
  spent: Spent;
  spend: string[];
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
  cell: number | null;
  low: number | null;
  high: number | null;
}

interface Section {
  title: string;
  sentences: string[];
  notes: string[];
  gaps: string[];
  table: { labels: number; header: string[]; rows: string[][]; cells?: number[] };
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
  scale: "share" | "linear" | "log" | "dollars" | "years";
}

interface Line {
  name: string;
  hue: number;
  steps: boolean;
  dots: (Estimate & { x: number; label: string | null })[];
}
