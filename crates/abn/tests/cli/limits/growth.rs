//! The benchmark that shows how each command's time and memory grow.

use std::process::Command;

use crate::project::Ran;

#[test]
#[ignore = "needs Python and bubblewrap"]
fn the_benchmark_has_a_working_case_for_every_command() {
    let mut python = Command::new(std::env::var("ABN_PYTHON").unwrap_or("python3".into()));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/commands.py"));
    let ran: Ran = python.args([env!("CARGO_BIN_EXE_abn"), "--smoke"]).output().unwrap().into();
    ran.says(0, &["| run: gemini, streamed |", "| audit |", "| view: grid |"]);
}
