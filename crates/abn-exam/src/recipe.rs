//! Experiments for public benchmarks, whose data the user brings or downloads.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::Entrant;
use crate::text::joined;

pub struct Recipe {
    pub name: &'static str,
    /// The Hugging Face data set.
    pub repository: &'static str,
    /// Its test split. `{}` stands for each of BBH's tasks.
    file: &'static str,
    /// How the names of the test files end, in a folder as its authors publish it.
    ending: &'static str,
    credit: &'static str,
    /// The experiment's keys that grade.
    grading: &'static str,
}

const SHARD: &str = "test-00000-of-00001.parquet";

/// Grades by running a script, which must reach its end: an answer could exit early with status 0.
macro_rules! checked {
    ($script:literal) => {
        concat!(
            "answer: code
graders:
  type: command
  run: python3 -I check.py | grep -x checked
  timeout: 1m
  write:
    check.py: |
      ",
            $script,
            "\n      print('\\nchecked')"
        )
    };
}

pub static RECIPES: [Recipe; 6] = [
    Recipe {
        name: "gsm8k",
        repository: "openai/gsm8k",
        file: "main/test-00000-of-00001.parquet",
        ending: "test.jsonl",
        credit: "GSM8K (Cobbe et al., 2021)",
        grading: "graders: {type: numeric}",
    },
    Recipe {
        name: "math-500",
        repository: "HuggingFaceH4/MATH-500",
        file: "test.jsonl",
        ending: "test.jsonl",
        credit: "MATH-500 (Hendrycks et al., 2021; Lightman et al., 2023)",
        grading: "graders: {type: math}",
    },
    Recipe {
        name: "mmlu",
        repository: "cais/mmlu",
        file: "all/test-00000-of-00001.parquet",
        ending: "_test.csv",
        credit: "MMLU (Hendrycks et al., 2021)",
        grading: "graders: {type: choice}",
    },
    Recipe {
        name: "bbh",
        repository: "lukaemon/bbh",
        file: "{}/test-00000-of-00001.parquet",
        ending: ".json",
        credit: "BIG-Bench Hard (Suzgun et al., 2022)",
        grading: "graders: {type: exact, ignore_case: true}",
    },
    Recipe {
        name: "humaneval",
        repository: "openai/openai_humaneval",
        file: "openai_humaneval/test-00000-of-00001.parquet",
        ending: "HumanEval.jsonl.gz",
        credit: "HumanEval (Chen et al., 2021)",
        grading: checked!(
            "{{ prompt }}
      {{ answer }}

      {{ test }}
      check({{ entry_point }})"
        ),
    },
    Recipe {
        name: "mbpp",
        repository: "google-research-datasets/mbpp",
        file: "full/test-00000-of-00001.parquet",
        ending: "mbpp.jsonl",
        credit: "MBPP (Austin et al., 2021)",
        grading: checked!(
            "{{ answer }}

      {{ test_setup_code }}
      {% for test in test_list %}
      {{ test }}
      {% endfor %}"
        ),
    },
];

/// BBH's tasks, by the form of their answers.
const BBH: [(&str, &str); 8] = [
    (
        "the letter of the right option",
        "date_understanding disambiguation_qa geometric_shapes hyperbaton logical_deduction_five_objects \
        logical_deduction_seven_objects logical_deduction_three_objects movie_recommendation \
        penguins_in_a_table reasoning_about_colored_objects ruin_names salient_translation_error_detection \
        snarks temporal_sequences tracking_shuffled_objects_five_objects \
        tracking_shuffled_objects_seven_objects tracking_shuffled_objects_three_objects",
    ),
    ("the number", "multistep_arithmetic_two object_counting"),
    ("only True or False", "boolean_expressions"),
    ("only Yes or No", "causal_judgement navigate sports_understanding web_of_lies"),
    ("only valid or invalid", "formal_fallacies"),
    ("only the brackets that are missing, with spaces between them", "dyck_languages"),
    ("only the sorted words, with spaces between them", "word_sorting"),
    ("only the answer", ""),
];

impl Recipe {
    /// The files of the test split in the Hugging Face data set.
    pub fn hub_files(&self) -> Vec<String> {
        match self.file.contains("{}") {
            true => {
                let tasks = BBH.iter().flat_map(|(_, tasks)| tasks.split_whitespace());
                tasks.map(|task| self.file.replace("{}", task)).collect()
            }
            false => vec![self.file.to_owned()],
        }
    }

    /// The test files of a local copy: one file, a clone of the data set, or the authors' folder.
    pub fn local_files(&self, path: &Path) -> Result<Vec<PathBuf>, String> {
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        let whole = path.canonicalize().map_err(unreadable)?;
        if whole.is_file() {
            // The name says the format, and in a cache only the link has it.
            return Ok(vec![std::path::absolute(path).map_err(unreadable)?]);
        }
        let mut files: Vec<_> = self.hub_files().iter().map(|file| whole.join(file)).collect();
        files.retain(|file| file.is_file());
        if files.is_empty() {
            files.extend(whole.read_dir().map_err(unreadable)?.flatten().map(|entry| entry.path()));
            let fits = |name: &str| name.ends_with(self.ending) && !name.starts_with('.');
            files.retain(|file| file.file_name().and_then(|name| name.to_str()).is_some_and(fits));
            files.sort();
        }
        let (folder, ending) = (path.display(), self.ending);
        match files.is_empty() {
            true => Err(format!(
                "no file in {folder} ends in `{ending}`\nhelp: name the test file itself"
            )),
            false => Ok(files),
        }
    }

    /// The text of the experiment file.
    pub fn experiment(&self, files: &[PathBuf], entrants: &[Entrant]) -> String {
        let Self { name, credit, grading, .. } = self;
        let tasks: String = files.iter().map(|file| self.entry(file)).collect();
        let systems: String = entrants.iter().map(Entrant::alone).collect();
        format!(
            "# yaml-language-server: $schema=abn.schema.json\n\
            # {credit}, with no worked examples in the prompt.\n\
            name: {name}\n\ntasks:\n{tasks}\n{grading}\n\nsystems:\n{systems}\n\
            max_cost: 5 # dollars. A run that reaches it reports on a fair sample; raise it to go on\n"
        )
    }

    fn entry(&self, file: &Path) -> String {
        let is_shard = file.ends_with(SHARD);
        let topic = if is_shard { file.parent().unwrap_or(file) } else { file };
        let topic = topic.file_stem().unwrap_or_default().to_string_lossy();
        let prompt = |ask: &str| format!("prompt: {}", json!(format!("{{{{ input }}}}\n\n{ask}")));
        let reasoned = |form: &str| {
            prompt(&format!("Think step by step. End your reply with \"Answer:\" and {form}."))
        };
        let mut keys = vec![format!("file: {}", json!(file.to_string_lossy()))];
        let mut add = |key: &str| keys.push(key.to_owned());
        match self.name {
            "gsm8k" => {
                add("fields: {input: question, target: answer, solution: answer}");
                add(&reasoned("the number"));
            }
            "math-500" => {
                add("fields: {input: problem, target: answer, group: subject}");
                add(&prompt("Think step by step, and put your final answer in \\boxed{}."));
            }
            "mmlu" if file.extension().is_some_and(|extension| extension == "csv") => {
                add(&format!("group: {}", json!(topic.trim_end_matches("_test"))));
                add("target_is: letter");
            }
            "mmlu" => {
                add("fields: {input: question, target: answer, group: subject}");
                add("target_is: index-from-0");
            }
            "bbh" => {
                let has = |tasks: &str| tasks.split_whitespace().any(|task| task == topic);
                let form = BBH.iter().position(|form| has(form.1)).unwrap_or(BBH.len() - 1);
                add(&format!("group: {}", json!(topic)));
                add(&reasoned(BBH[form].0));
                if form == 0 {
                    // A few published targets are no option's letter, which `choice` would refuse.
                    add(r"target_pattern: '^\(?(.+?)\)?$'");
                    add(r"answer: {regex: '(?i:answer)(?: is)?\W*(?i:option\W*)?([A-R])\b'}");
                } else if form == 1 {
                    add("graders: {type: numeric}");
                }
            }
            "humaneval" => {
                add("fields: {id: task_id, input: prompt, solution: canonical_solution}");
                add(&prompt(
                    "Complete this Python function. Reply with all of it, in one code block.",
                ));
            }
            _ => {
                add("fields: {id: task_id, input: text, solution: code}");
                add(&prompt(
                    "Your Python code must pass these tests:\n\n{{ test_list | join('\\n') }}\n\n\
                    Reply with the code in one code block.",
                ));
                if !is_shard {
                    // The authors' file has every split.
                    add(&format!(
                        "filter: {{task_id: [{}]}} # the test split",
                        joined(11..=510, ", ")
                    ));
                }
            }
        }
        format!("  - {}\n", keys.join("\n    "))
    }
}
