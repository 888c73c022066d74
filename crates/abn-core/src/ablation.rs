//! One system becomes several, which differ only in the harness factors that are named.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::syntax::{is_default, maybe_many};
use crate::{Compaction, Experiment, Model, Problem, Provider, Reasoning, State, System, ToolSpec};

/// Each factor doubles the arms, and so the bill.
const MOST_FACTORS: usize = 4;

/// Adds a system for each combination of some harness factors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ablate {
    /// The system to take apart. By default the only one.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Option<String>,
    /// By default, reasoning state and compaction.
    #[serde(skip_serializing_if = "is_default")]
    pub factors: BTreeMap<String, Factor>,
    /// The model to be replaced, for splitting the gain into model and harness.
    #[serde(skip_serializing_if = "is_default")]
    pub baseline_model: Option<Model>,
}

/// A side that is left out is the system as it is declared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Factor {
    pub with: Switches,
    pub without: Switches,
}

/// All that a factor can change. The model, its parameters, the prompts and the budget are locked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Switches {
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<State>,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "is_default")]
    pub compaction: Option<Compaction>,
    #[serde(skip_serializing_if = "is_default")]
    pub context_limit: Option<u64>,
    /// Replaces the harness's tools.
    #[serde(deserialize_with = "maybe_many", skip_serializing_if = "is_default")]
    pub tools: Option<Vec<ToolSpec>>,
    /// Variables for the sandbox's commands.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Added to the end of an outside agent's command.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Added to every request to the model or endpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
}

/// The arms of an ablation, each by the name of its system.
#[derive(Clone, Debug, Default)]
pub struct Design {
    pub factors: Vec<String>,
    /// One for each set of factors. Bit `i` of its position says whether it has factor `i`.
    pub corners: Vec<String>,
    /// Other harnesses, to compare with the corner that has every factor.
    pub references: Vec<String>,
    /// Given a second model.
    pub upgrade: Option<Upgrade>,
    pub inseparable: Vec<Inseparable>,
    pub systems: BTreeMap<String, System>,
}

/// Each of two models in the harness that a gain starts from, then in the one with every factor.
#[derive(Clone, Debug)]
pub struct Upgrade {
    pub old: [String; 2],
    pub new: [String; 2],
}

/// Two factors of which one cannot be switched without touching the other.
#[derive(Clone, Debug, Serialize)]
pub struct Inseparable {
    pub factors: [String; 2],
    pub reason: &'static str,
}

impl Experiment {
    /// Adds the arms of `ablate` to the systems of an experiment that has passed its check.
    pub fn add_arms(&mut self) -> Result<(), Problem> {
        let Some(ablate) = &self.ablate else { return Ok(()) };
        let (subject, design) = (ablate.subject(self)?.to_owned(), ablate.design(self)?);
        for (name, system) in design.systems.into_iter().filter(|(name, _)| *name != subject) {
            if self.systems.insert(name.clone(), system).is_some() {
                let problem = Problem::new(&name, "an arm has this name", "rename the system");
                return Err(problem.under(&["systems"]));
            }
        }
        self.ablate.get_or_insert_default().system = Some(subject);
        self.check().map_err(|Problem { path, cause, fix }| {
            let arm = path.get(1).map_or("", String::as_str);
            Problem::new("ablate", format!("in the arm `{arm}`, {cause}"), fix)
        })
    }
}

impl Ablate {
    pub fn design(&self, experiment: &Experiment) -> Result<Design, Problem> {
        let name = self.subject(experiment)?;
        let declared = &experiment.systems[name];
        let is_built_in = self.factors.is_empty();
        let factors =
            if is_built_in { built_in(declared)? } else { Vec::from_iter(self.factors.clone()) };
        check_factors(&factors)?;

        let mut design = Design::default();
        let mut add = |label: &str, system: System| {
            let (arm, system) = match system == *declared {
                true => (name.to_owned(), system),
                false => (format!("{name}/{label}"), System { track: None, ..system }),
            };
            design.systems.insert(arm.clone(), system);
            arm
        };
        let all = (1_usize << factors.len()) - 1;
        let corner = |set: usize, mut system: System| {
            for (at, (_, factor)) in factors.iter().enumerate() {
                let side = if set & (1 << at) == 0 { &factor.without } else { &factor.with };
                side.apply(&mut system);
            }
            system
        };
        let corners = Vec::from_iter((0..=all).map(|set| corner(set, declared.clone())));
        check_corners(&factors, &corners)?;
        for (set, system) in corners.iter().enumerate() {
            let on = factors.iter().enumerate().filter(|(at, _)| set & (1 << at) != 0);
            let label = match set {
                0 => "plain".into(),
                _ if set == all => "all".into(),
                _ => Vec::from_iter(on.map(|(_, (name, _))| name.as_str())).join("+") + "-only",
            };
            design.corners.push(add(&label, system.clone()));
        }

        let default = |mut system: System| {
            (system.harness.compaction, system.harness.context_limit) = (Compaction::Off, None);
            system
        };
        if is_built_in {
            let mut stateless = corners[0].clone();
            stateless.harness.state = State::Stateless;
            design.references =
                vec![add("default", default(declared.clone())), add("stateless", stateless)];
        }
        if let Some(model) = &self.baseline_model {
            check_baseline(model, &declared.model)?;
            let old = System {
                model: model.clone(),
                generation: None,
                released: None,
                cutoff: None,
                ..declared.clone()
            };
            let (label, old_start, start) = match is_built_in {
                true => ("default", default(old.clone()), &design.references[0]),
                false => ("plain", corner(0, old.clone()), &design.corners[0]),
            };
            design.upgrade = Some(Upgrade {
                old: [
                    add(&format!("{label}/baseline-model"), old_start),
                    add("baseline-model", corner(all, old)),
                ],
                new: [start.clone(), design.corners[all].clone()],
            });
        }
        design.inseparable = inseparable(&factors, &corners);
        design.factors = factors.into_iter().map(|(name, _)| name).collect();
        Ok(design)
    }

    fn subject<'a>(&'a self, experiment: &'a Experiment) -> Result<&'a str, Problem> {
        let names = Vec::from_iter(experiment.systems.keys().map(String::as_str));
        let cause = match (self.system.as_deref(), &names[..]) {
            (Some(name), _) if names.contains(&name) => return Ok(name),
            (None, &[only]) => return Ok(only),
            (Some(name), _) => format!("there is no system called `{name}`"),
            (None, _) => "there are several systems to take apart".into(),
        };
        let fix = format!("set `system` to one of: {}", names.join(", "));
        Err(Problem::new("system", cause, fix).under(&["ablate"]))
    }
}

impl Switches {
    fn apply(&self, System { harness, model, .. }: &mut System) {
        harness.state = self.state.unwrap_or(harness.state);
        harness.reasoning = self.reasoning.unwrap_or(harness.reasoning);
        harness.compaction = self.compaction.unwrap_or(harness.compaction);
        harness.context_limit = self.context_limit.or(harness.context_limit);
        if let Some(tools) = &self.tools {
            harness.tools.clone_from(tools);
        }
        harness.sandbox.env.extend(self.env.clone());
        if harness.is_outside() {
            harness.command.extend_from_slice(&self.args);
        }
        for (name, value) in &self.headers {
            model.headers.retain(|known, _| !known.eq_ignore_ascii_case(name));
            model.headers.insert(name.clone(), value.clone());
        }
    }
}

impl Factor {
    /// What either side sets, such as `state` or `env.MEMORY`.
    fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        for side in [json!(self.with), json!(self.without)] {
            for (key, value) in side.as_object().into_iter().flatten() {
                match value {
                    Value::Object(names) => keys.extend(names.keys().map(|name| match &**key {
                        "headers" => format!("{key}.{}", name.to_ascii_lowercase()),
                        _ => format!("{key}.{name}"),
                    })),
                    _ => keys.push(key.clone()),
                }
            }
        }
        keys
    }
}

fn built_in(system: &System) -> Result<Vec<(String, Factor)>, Problem> {
    let harness = &system.harness;
    if harness.is_outside() || harness.is_single_call() {
        let cause = "the built-in design needs abn's own agent loop, with `tools` or a `user`";
        let fix = "name `factors`, such as `memory: {without: {env: {MEMORY: \"0\"}}}`";
        return Err(Problem::new("ablate", cause, fix));
    }
    let keeps_state = harness.state == State::MultiTurn && harness.reasoning == Reasoning::Keep;
    if !keeps_state || harness.compaction == Compaction::Off {
        let cause = "the built-in design starts from a harness that keeps its state and compacts";
        let fix = "give it `compaction` and `context_limit`, and neither `state` nor `reasoning`, \
                   or name your own `factors`";
        return Err(Problem::new("ablate", cause, fix));
    }
    let (mut state, mut compaction) = (Factor::default(), Factor::default());
    state.without.reasoning = Some(Reasoning::Drop);
    compaction.without.compaction = Some(Compaction::Off);
    Ok(vec![("state".into(), state), ("compaction".into(), compaction)])
}

fn wrong(factor: &str, cause: impl Into<String>, fix: &str) -> Result<(), Problem> {
    Err(Problem::new(factor, cause, fix).under(&["ablate", "factors"]))
}

fn check_factors(factors: &[(String, Factor)]) -> Result<(), Problem> {
    let mut owners = BTreeMap::new();
    for (at, (name, factor)) in factors.iter().enumerate() {
        if at == MOST_FACTORS {
            let cause = format!("there are more than {MOST_FACTORS} factors");
            return wrong(name, cause, "each doubles the bill, so join some or leave them out");
        }
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return wrong(name, "this cannot name an arm", "use letters, digits, `_` and `-`");
        }
        // Arguments add up, where any other key would be overwritten.
        for key in factor.keys().into_iter().filter(|key| key != "args") {
            if let Some(other) = owners.insert(key.clone(), name).filter(|other| *other != name) {
                return wrong(name, format!("`{other}` sets `{key}` too"), "keep it in one factor");
            }
        }
    }
    Ok(())
}

/// A factor that cannot reach the system would be paid for, and then reported as having no effect.
fn check_corners(factors: &[(String, Factor)], corners: &[System]) -> Result<(), Problem> {
    for (at, (name, factor)) in factors.iter().enumerate() {
        for key in factor.keys() {
            let any = |has: fn(&System) -> bool| corners.iter().any(has);
            let (needs, reaches) = match key.split('.').next() {
                Some("tools") => continue,
                Some("env") => ("a `command` or `tools`", any(|it| it.harness.needs_sandbox())),
                Some("args") => ("a `command`", any(|it| it.harness.is_outside())),
                Some("headers") => ("a server", any(|it| it.model.provider != Provider::Local)),
                _ => ("`tools` or a `user`", any(|it| !it.harness.is_single_call())),
            };
            if !reaches {
                let cause = format!("`{key}` does nothing without {needs}");
                return wrong(name, cause, "remove it");
            }
        }
        if corners[0] == corners[1 << at] {
            let fix = "set `with` or `without` to something else than the system has";
            return wrong(name, "the system is the same with this factor and without", fix);
        }
    }
    Ok(())
}

fn check_baseline(old: &Model, new: &Model) -> Result<(), Problem> {
    let locked = |model: &Model| {
        let params = Value::Object(model.sent_params());
        let places = ["/temperature", "/generationConfig/temperature"];
        (places.iter().find_map(|at| params.pointer(at)?.as_f64()), model.output_cap())
    };
    let (cause, fix) = if old == new {
        ("this is the system's own model", "name the model that it would replace")
    } else if locked(old) != locked(new) {
        (
            "the two models differ in `temperature` or `max_output_tokens`, which are locked",
            "give both the same",
        )
    } else {
        return Ok(());
    };
    Err(Problem::new("baseline_model", cause, fix).under(&["ablate"]))
}

fn inseparable(factors: &[(String, Factor)], corners: &[System]) -> Vec<Inseparable> {
    let owner = |key: &str| {
        let sets = |factor: &Factor| factor.keys().iter().any(|own| own == key);
        factors.iter().find(|(_, factor)| sets(factor)).map(|(name, _)| name.clone())
    };
    let has = |kind| corners.iter().any(|system| system.harness.compaction == kind);
    #[rustfmt::skip]
    let ties = [
        ("reasoning", "compaction", has(Compaction::Trim) || has(Compaction::Summary),
            "providers bind reasoning to all that came before it, so `trim` and `summary` also drop the reasoning state so far"),
        ("reasoning", "compaction", has(Compaction::Provider),
            "the provider's compaction replaces the reasoning state so far, and decides what of it survives"),
        ("state", "reasoning", true, "a stateless agent keeps no reasoning state either"),
        ("state", "compaction", true, "a stateless agent has only its last turn to compact"),
        ("context_limit", "compaction", true, "nothing is compacted until the limit is reached"),
    ];
    let found = ties.into_iter().filter(|tie| tie.2).filter_map(|(a, b, _, reason)| {
        Some(Inseparable { factors: [owner(a)?, owner(b)?], reason })
    });
    found.filter(|tie| tie.factors[0] != tie.factors[1]).collect()
}
