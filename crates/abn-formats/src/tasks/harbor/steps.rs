//! The `[[steps]]` of a Harbor task, and healthchecks.

use std::collections::BTreeMap;

use abn_core::syntax::in_shell;
use abn_core::{Course, Files, Leg};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::Phase;
use super::{Access, DEFAULT_TEST_TIME, Folder, grader, run_tests, without_canary};
use crate::error::{Flaw, quote};
use crate::tasks::files::{Reader, Shelf, misplaced};
use crate::tasks::world::World;

#[derive(Deserialize)]
pub struct Step {
    name: String,
    #[serde(default)]
    pub agent: Phase,
    #[serde(default)]
    pub verifier: Phase,
    min_reward: Option<MinReward>,
    healthcheck: Option<Healthcheck>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Mean,
    Final,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`min_reward` is not a number or a table of numbers")]
enum MinReward {
    One(f64),
    Named(BTreeMap<String, f64>),
}

#[derive(Deserialize)]
pub struct Healthcheck {
    command: String,
    interval_sec: Option<f64>,
    timeout_sec: Option<f64>,
    start_period_sec: Option<f64>,
    start_interval_sec: Option<f64>,
    retries: Option<u32>,
}

impl Step {
    pub fn path(&self, name: &str) -> String {
        format!("steps/{}/{name}", self.name)
    }
}

impl Healthcheck {
    /// Failures do not count during the start period.
    pub fn script(&self) -> String {
        format!(
            "SECONDS=0 failures=0
until early=$((SECONDS < {period})); timeout {timeout} bash -c {command}; do
    if ((early)); then sleep {early_interval}; continue; fi
    ((++failures < {retries})) || {{ echo 'the healthcheck failed'; exit 1; }}
    sleep {interval}
done",
            period = self.start_period_sec.unwrap_or(0.0).ceil(),
            timeout = self.timeout_sec.unwrap_or(30.0),
            command = in_shell(&self.command),
            early_interval = self.start_interval_sec.unwrap_or(5.0),
            retries = self.retries.unwrap_or(3),
            interval = self.interval_sec.unwrap_or(5.0),
        )
    }
}

impl Folder {
    pub(super) fn add_steps(
        &self,
        world: &mut World,
        access: &Access,
        shelf: &mut Shelf,
    ) -> Result<(), Flaw> {
        if access.entry.prompt.is_some() || !access.entry.messages.is_empty() {
            let cause =
                "the entry's `prompt` or `messages` would reach only this task's first step";
            return Err(Flaw::new(cause, "use the harness's `prompt`, which wraps every step"));
        }
        self.refuse(access.has_user().then(|| "`[[steps]]` with a simulated user".into()))?;
        let legs = self.config.steps.iter().map(|step| self.leg(step, access, shelf));
        let legs = legs.collect::<Result<Vec<_>, _>>()?;
        let graders = &mut world.hidden.graders;
        graders.extend(legs.last().map(|last| grader(&last.run, last.test_time)));
        graders.extend(access.entry.graders.iter().cloned());
        let only_last_counts = self.config.multi_step_reward_strategy == Strategy::Final;
        world.setting.course = Some(Course { legs, only_last_counts });
        world.hidden.solution.script = self.solve_steps(access, shelf)?;
        Ok(())
    }

    /// A folder for each step, named by its position. As in Harbor, the task's own solution serves a
    /// step that has none. `None` unless every step is served.
    fn solve_steps(
        &self,
        access: &Access,
        shelf: &mut Shelf,
    ) -> Result<Option<(Files, String)>, Flaw> {
        let (mut all, mut run) = (Files::default(), None);
        for (place, step) in self.config.steps.iter().enumerate() {
            let own = step.path("solution");
            let name = if self.find(&own)?.is_some() { &*own } else { "solution" };
            let Some((files, command)) = self.solution(name, access, shelf)? else {
                return Ok(None);
            };
            all.insert_all(&place.to_string(), &files).map_err(misplaced)?;
            run = Some(command);
        }
        Ok(run.map(|run| (all, run)))
    }

    fn leg(&self, step: &Step, access: &Access, shelf: &mut Shelf) -> Result<Leg, Flaw> {
        let lacks = |name| Flaw::new(format!("there is no {}", quote(&step.path(name))), "add it");
        self.find(&step.path("instruction.md"))?.ok_or_else(|| lacks("instruction.md"))?;
        let mut tests = self.files("tests", Reader::Graders, shelf)?;
        let own = self.files(&step.path("tests"), Reader::Graders, shelf)?;
        tests.insert_all("", &own).map_err(misplaced)?;
        tests.get("test.sh").ok_or_else(|| lacks("tests/test.sh"))?;

        let files = self.files(&step.path("workdir"), Reader::Agent, shelf)?;
        let script = files.get("setup.sh").map(|_| "bash \"$PWD/setup.sh\" || exit\n".to_owned());
        let check = step.healthcheck.as_ref().map(Healthcheck::script);
        let mut env = self.config.verifier.env.clone();
        env.extend(step.verifier.env.clone());
        Ok(Leg {
            name: step.name.clone(),
            instruction: without_canary(&self.text(&step.path("instruction.md"))?),
            files,
            setup: script.into_iter().chain(check).reduce(|script, check| script + &check),
            time_limit: step.agent.timeout()?.or(self.config.agent.timeout()?),
            tests,
            run: run_tests(access, &env)?,
            // In Harbor, a step's own default comes before the task's `verifier.timeout_sec`.
            test_time: step.verifier.timeout()?.unwrap_or(DEFAULT_TEST_TIME),
            min_rewards: match &step.min_reward {
                Some(MinReward::One(least)) => [("reward".to_owned(), *least)].into(),
                Some(MinReward::Named(least)) => least.clone(),
                None => BTreeMap::new(),
            },
        })
    }
}
