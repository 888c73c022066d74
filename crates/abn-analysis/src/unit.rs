use std::fmt;
use std::str::FromStr;

use serde::Serialize;

/// What cost is measured in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Usd,
    /// Input and output together.
    #[default]
    Tokens,
    InputTokens,
    OutputTokens,
    Seconds,
    Agents,
    ToolCalls,
    Flops,
    Joules,
}

impl Unit {
    pub const ALL: [Self; 9] = [
        Self::Usd,
        Self::Tokens,
        Self::InputTokens,
        Self::OutputTokens,
        Self::Seconds,
        Self::Agents,
        Self::ToolCalls,
        Self::Flops,
        Self::Joules,
    ];
}

/// The plural, as it is written in a sentence.
impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Usd => "dollars",
            Self::Tokens => "tokens",
            Self::InputTokens => "input tokens",
            Self::OutputTokens => "output tokens",
            Self::Seconds => "seconds",
            Self::Agents => "agents",
            Self::ToolCalls => "tool calls",
            Self::Flops => "FLOPs",
            Self::Joules => "joules",
        })
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.trim().replace(['-', '_'], " ");
        let named = |unit: &Self| unit.to_string().eq_ignore_ascii_case(&words);
        let usd = words.eq_ignore_ascii_case("usd").then_some(Self::Usd);
        usd.or(Self::ALL.into_iter().find(named)).ok_or_else(|| {
            format!(
                "`{text}` is not a unit of cost; use usd, tokens, input-tokens, output-tokens, \
                 seconds, agents, tool-calls, flops or joules"
            )
        })
    }
}
