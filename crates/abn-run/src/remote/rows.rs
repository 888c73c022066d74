//! Tasks in a form that can travel, with each set of files and each content written once.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use abn_core::{
    Course, Files, Grader, Hidden, Key, Leg, Manifest, Message, SandboxConfig, Setting, Solution,
    Staging, Task, TaskRow, Time,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::message::Blob;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Trunk {
    sets: HashMap<Key, Manifest>,
    contents: HashMap<Key, Blob>,
    /// Rows often share one large set, which is quicker to recognise than to hash.
    #[serde(skip)]
    recent: Vec<(Files, Key)>,
}

/// A [`TaskRow`] whose files are in a [`Trunk`]. Its solution stays behind.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    task: Task,
    input: Vec<Message>,
    setting: Option<PackedSetting>,
    hidden: Option<(Map<String, Value>, Key, Vec<Grader>)>,
    path: String,
    line: u64,
}

#[derive(Serialize, Deserialize)]
struct PackedSetting {
    files: Key,
    sandbox: SandboxConfig,
    user: Option<String>,
    time_limit: Option<Time>,
    setup: Option<String>,
    course: Option<(Vec<PackedLeg>, bool)>,
    staging: Staging,
}

#[derive(Serialize, Deserialize)]
struct PackedLeg {
    name: String,
    instruction: String,
    files: Key,
    setup: Option<String>,
    time_limit: Option<Time>,
    tests: Key,
    run: String,
    test_time: Time,
    min_rewards: BTreeMap<String, f64>,
}

impl Trunk {
    pub fn add(&mut self, files: &Files) -> Key {
        if let Some((_, key)) = self.recent.iter().find(|(known, _)| known == files) {
            return *key;
        }
        let key = files.key();
        self.sets.insert(key, files.manifest());
        self.contents.extend(files.contents().map(|it| (it.key(), Blob(it.bytes().clone()))));
        self.recent.insert(0, (files.clone(), key));
        self.recent.truncate(4);
        key
    }

    /// `None` if it is damaged.
    pub fn open(self) -> Option<HashMap<Key, Files>> {
        let load = |key| Some(self.contents.get(&key)?.0.clone());
        self.sets.iter().map(|(key, manifest)| Some((*key, manifest.rebuild(load)?))).collect()
    }
}

impl Row {
    pub fn pack(row: &TaskRow, trunk: &mut Trunk) -> Self {
        let TaskRow { task, input, setting, hidden, path, line } = row.clone();
        let setting = setting.map(|setting| {
            let Setting { files, sandbox, user, time_limit, setup, course, staging } = *setting;
            let course = course.map(|Course { legs, only_last_counts }| {
                let legs = legs.into_iter().map(|leg| PackedLeg::pack(leg, trunk));
                (legs.collect(), only_last_counts)
            });
            PackedSetting {
                files: trunk.add(&files),
                sandbox,
                user,
                time_limit,
                setup,
                course,
                staging,
            }
        });
        let hidden = hidden.map(|hidden| (hidden.fields, trunk.add(&hidden.files), hidden.graders));
        Self { task, input, setting, hidden, path: path.to_string_lossy().into(), line }
    }

    pub fn unpack(self, sets: &HashMap<Key, Files>) -> TaskRow {
        let Self { task, input, setting, hidden, path, line } = self;
        let setting = setting.map(|setting| {
            let PackedSetting { files, sandbox, user, time_limit, setup, course, staging } =
                setting;
            let course = course.map(|(legs, only_last_counts)| Course {
                legs: legs.into_iter().map(|leg| leg.unpack(sets)).collect(),
                only_last_counts,
            });
            let files = sets[&files].clone();
            Box::new(Setting { files, sandbox, user, time_limit, setup, course, staging })
        });
        let hidden = hidden.map(|(fields, files, graders)| {
            let files = sets[&files].clone();
            Box::new(Hidden { fields, files, graders, solution: Solution::default() })
        });
        TaskRow { task, input, setting, hidden, path: Path::new(&path).into(), line }
    }
}

impl PackedLeg {
    fn pack(leg: Leg, trunk: &mut Trunk) -> Self {
        let Leg { name, instruction, files, setup, time_limit, tests, run, test_time, min_rewards } =
            leg;
        let (files, tests) = (trunk.add(&files), trunk.add(&tests));
        Self { name, instruction, files, setup, time_limit, tests, run, test_time, min_rewards }
    }

    fn unpack(self, sets: &HashMap<Key, Files>) -> Leg {
        let Self { name, instruction, setup, time_limit, run, test_time, min_rewards, .. } = self;
        let (files, tests) = (sets[&self.files].clone(), sets[&self.tests].clone());
        Leg { name, instruction, files, setup, time_limit, tests, run, test_time, min_rewards }
    }
}
