//! The standard columns, and where a record has them.

use std::path::Path;
use std::sync::Arc;

use abn_formats::records::{self, Datum, Records, same_name};

use crate::{Options, Result};

/// The largest table, once decompressed.
const MAX_BYTES: u64 = 1 << 40;

macro_rules! columns {
    ($($variant:ident $name:literal),+) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Column { $($variant),+ }

        impl Column {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    };
}

columns! {
    Task "task", Score "score", Model "model", Trial "trial", Answer "answer", Outcome "outcome",
    InputTokens "input_tokens", CachedInputTokens "cached_input_tokens",
    OutputTokens "output_tokens", CostUsd "cost_usd", Seconds "seconds", ApiCalls "api_calls",
    ToolCalls "tool_calls", Group "group", Tier "tier", Suite "suite", Tags "tags",
    HumanMinutes "human_minutes", TaskHash "task_hash", Agents "agents", Budget "budget",
    Effort "effort", Track "track", Generation "generation", Released "released",
    Cutoff "cutoff", Created "created", VariantOf "variant_of", Variant "variant",
    VariantLength "variant_length",
    // Those of `exported`.
    BudgetTold "budget_told", BudgetTotalTokens "budget_total_tokens", BudgetUsd "budget_usd",
    TimeLimit "time_limit_seconds", Regime "regime", Topology "topology", Merge "merge",
    WaitedSeconds "waited_seconds", FirstTokenSeconds "first_token_seconds", Flops "flops",
    Joules "joules", Estimated "estimated", VerifierCalls "verifier_calls", Retries "retries",
    AgentsPassed "agents_passed", DuplicatedSearch "duplicated_search",
    HumanInterventions "human_interventions", FailureCategory "failure_category",
    ServedModel "served_model", ModelId "model_id", HarnessVersion "harness_version",
    Tools "tools", ContextLimit "context_limit", BaseBudget "base_budget",
    Severity "severity", OtherFailures "other_failures", Quarantined "quarantined",
    QuarantinedBy "quarantined_by", QuarantinedAt "quarantined_at", Artifact "artifact"
}

const COUNT: usize = Column::ALL.len();

pub struct Columns<'a> {
    /// What the table calls each.
    names: Vec<&'a str>,
    /// The fields of the last record, each with the columns that it is. Records nearly always have
    /// the same fields in the same order, and matching names is slow.
    layout: Vec<(Arc<str>, Vec<Column>)>,
    /// Those that the user named, which may be paths into a record.
    pub mapped: Vec<Column>,
    pub is_delimited: bool,
}

/// One record, by standard column, and whether it is of a CSV file that `abn export` wrote.
pub struct Fields<'a>([Option<&'a Datum>; COUNT], bool);

impl<'a> Columns<'a> {
    pub fn new(options: &'a Options) -> Self {
        let own = |column: &Column| {
            let mut mappings = options.columns.iter().rev();
            let mapping = mappings.find(|mapping| mapping.standard == column.name());
            mapping.map(|mapping| mapping.own.as_str())
        };
        let all = Column::ALL.iter();
        Self {
            names: (all.clone().map(|column| own(column).unwrap_or(column.name()))).collect(),
            layout: Vec::new(),
            is_delimited: false,
            mapped: all.filter(|column| own(column).is_some()).copied().collect(),
        }
    }

    pub fn open(&self, path: &Path) -> Result<Records> {
        let options =
            records::Options { known_names: &self.names, columns: &[], max_bytes: MAX_BYTES };
        Records::open(path, options)
    }

    pub fn name(&self, column: Column) -> &'a str {
        self.names[column as usize]
    }

    pub fn fields<'r>(&mut self, record: &'r Datum) -> Fields<'r> {
        let mut fields = [None; COUNT];
        for (place, (name, value)) in record.entries().iter().enumerate() {
            if self.layout.get(place).is_none_or(|(known, _)| known != name) {
                let is_named = |column: &Column| same_name(self.name(*column), name);
                let columns = Column::ALL.iter().copied().filter(is_named).collect();
                self.layout.truncate(place);
                self.layout.push((name.clone(), columns));
            }
            for &column in &self.layout[place].1 {
                // Of `Score` and `score`, the exact name counts.
                if fields[column as usize].is_none() || **name == *self.name(column) {
                    fields[column as usize] = Some(value);
                }
            }
        }
        for &column in &self.mapped {
            let field = &mut fields[column as usize];
            *field = field.or_else(|| record.get(self.name(column)));
        }
        Fields(fields, self.is_delimited && fields[Column::BudgetTold as usize].is_some())
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, column: Column) -> Option<&'a Datum> {
        self.0[column as usize]
    }

    pub fn is_exported(&self) -> bool {
        self.get(Column::BudgetTold).is_some()
    }

    /// `None` if it is absent or blank.
    pub fn text(&self, column: Column) -> Option<&'a str> {
        let text = self.get(column)?.text()?;
        let text = if self.1 { records::unmarked(text) } else { text }.trim();
        (!text.is_empty()).then_some(text)
    }
}
