//! One suite for every back end. `.ci/sandbox/install` provides what the ignored tests need.

mod commands;
mod files;
mod isolation;
mod limits;
mod mcp;
mod setup;

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use abn_core::{Files, SandboxConfig};
use abn_sandbox::{Backend, Command, Ending, Output, Sandbox};
use serde_json::{Value, json};

macro_rules! suite {
    ($kind:literal $(, $needs:literal)?; $module:ident: $($case:ident)*) => {
        suite!(@each $kind [$(#[ignore = $needs])?] $module $($case)*);
    };
    (@each $kind:literal $attributes:tt $module:ident $($case:ident)*) => {
        $(suite!(@one $kind $attributes $module $case);)*
    };
    (@one $kind:literal [$($attribute:tt)*] $module:ident $case:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $case() {
            crate::$module::$case($kind).await;
        }
    };
}

macro_rules! behaves {
    ($($backend:literal),*) => {
        suite!($($backend),*; commands: endings_are_told_apart large_input_and_output_arrive_whole
            background_processes_live_until_stopped a_time_limit_or_a_drop_kills_the_whole_command
            a_spawned_process_converses a_forwarded_service_is_reachable);
        suite!($($backend),*; files: snapshots_follow_every_change a_snapshot_restores the_last_snapshot_sees_mapped_writes
            too_large_a_folder_is_refused put_replaces_what_the_agent_left symlinks_never_reach_the_host);
        suite!($($backend),*; limits: a_memory_hog_is_stopped shared_memory_counts_once
            a_disk_hog_is_stopped endless_output_is_stopped);
        suite!($($backend),*; isolation: only_named_variables_pass nothing_survives_a_drop
            nothing_survives_a_killed_parent);
        suite!($($backend),*; mcp: tools_are_paged_and_called a_broken_server_is_explained);
    };
}

macro_rules! isolates {
    ($($backend:literal),*) => {
        suite!($($backend),*; isolation: attempts_share_nothing host_files_show_only_when_named
            keys_and_histories_show_only_when_named
            the_network_is_off_unless_asked_for commands_cannot_break_the_sandbox);
        suite!($($backend),*; limits: a_process_hog_is_stopped);
        suite!($($backend),*; files: files_go_anywhere_and_locks_do_not_matter);
    };
}

mod host {
    behaves!("host");
}

mod bubblewrap {
    behaves!("bubblewrap", "needs bubblewrap");
    isolates!("bubblewrap", "needs bubblewrap");
}

mod container {
    behaves!("container", "needs Podman or Docker, and ABN_TEST_IMAGE");
    isolates!("container", "needs Podman or Docker, and ABN_TEST_IMAGE");
}

/// Root and other users take different ways into bubblewrap.
#[test]
#[ignore = "needs bubblewrap"]
fn all_holds_for_an_ordinary_user() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;
    let mut suite = std::process::Command::new("/proc/self/exe");
    suite.args(["--ignored", "bubblewrap::"]).current_dir("/");
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        suite.uid(65534).gid(65534);
    }
    assert_passes(&mut suite);
}

/// Set in a copy of the test that the test itself starts.
const INNER: &str = "ABN_TEST_INNER";

fn this_test(inner: &str) -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    let thread = std::thread::current();
    command.args(["--include-ignored", "--exact", thread.name().unwrap()]).env(INNER, inner);
    command
}

fn assert_passes(tests: &mut std::process::Command) {
    let output = tests.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

fn engine() -> String {
    env::var("ABN_TEST_ENGINE").unwrap_or("podman".into())
}

fn config(kind: &str, mut keys: Value) -> SandboxConfig {
    keys["type"] = kind.into();
    if kind == "container" {
        keys["type"] = engine().into();
        keys["image"] = env::var("ABN_TEST_IMAGE").expect("ABN_TEST_IMAGE").into();
    }
    serde_json::from_value(keys).unwrap()
}

async fn backend(kind: &str, keys: Value) -> Backend {
    Backend::prepare(&config(kind, keys), Path::new("."), &[]).await.unwrap()
}

async fn start_with(kind: &str, keys: Value) -> Sandbox {
    backend(kind, keys).await.start(&Files::default()).await.unwrap()
}

async fn start(kind: &str) -> Sandbox {
    start_with(kind, json!({})).await
}

async fn run(sandbox: &Sandbox, script: &str) -> Output {
    let command = Command { time_limit: Some(Duration::from_secs(60)), ..Command::bash(script) };
    sandbox.run(command).await.unwrap()
}

/// What a script that must succeed prints.
async fn say(sandbox: &Sandbox, script: &str) -> String {
    let output = run(sandbox, script).await;
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.ending, Ending::Exited(0), "{script}\n{stderr}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

async fn fails(sandbox: &Sandbox, script: &str) {
    let ending = run(sandbox, script).await.ending;
    assert!(matches!(ending, Ending::Exited(1..127)), "{script}: {ending}");
}

async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never: {what}");
}

/// A long `sleep` that the host can find by its argument.
struct Sleeper(String);

impl Sleeper {
    fn new() -> Self {
        use std::hash::{BuildHasher, RandomState};
        Self(format!("300.{}", RandomState::new().hash_one(0) >> 24))
    }

    fn processes(&self) -> Vec<std::path::PathBuf> {
        let line = format!("sleep\0{}\0", self.0);
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|path| {
            fs::read(path.join("cmdline")).is_ok_and(|found| found == line.as_bytes())
        })
        .collect()
    }

    fn count(&self) -> usize {
        self.processes().len()
    }
}

impl std::fmt::Display for Sleeper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sleep {}", self.0)
    }
}

/// A loopback server that sends back what it gets.
async fn echo_server() -> std::net::SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut reader, mut writer) = socket.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
        }
    });
    address
}

fn ping(server: std::net::SocketAddr) -> String {
    format!("exec 3<>/dev/tcp/127.0.0.1/{} && echo hello >&3 && head -n 1 <&3", server.port())
}
