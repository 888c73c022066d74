//! A terminal in an empty folder, with abn on its path and only a mock to talk to.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use abn_mock::Scripted;
use tempfile::TempDir;

use crate::project::{Ran, wait_until};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// One bash, so that folders, variables and jobs last from one command to the next.
pub struct Shell {
    bash: Child,
    home: TempDir,
    typed: usize,
}

impl Shell {
    /// It has the functions of `fixtures.sh`, and none of the user's keys.
    pub fn open(model: &Scripted) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("work")).unwrap();
        let programs = Path::new(env!("CARGO_BIN_EXE_abn")).parent().unwrap();
        let origin = model.base_url.trim_end_matches("/v1");
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut bash = Command::new("bash");
        bash.env_clear().envs(env::var("ABN_TEMPORAL").map(|path| ("ABN_TEMPORAL", path)));
        bash.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        bash.env("HOME", home.path()).env("USER", "test").env("REPOSITORY", repository());
        bash.env("MOCK", &model.base_url).env("FREE_PORT", free_port.to_string());
        // Whatever is meant for another machine ends at the mock.
        bash.envs(["http_proxy", "https_proxy", "HF_ENDPOINT"].map(|name| (name, origin)));
        bash.env("no_proxy", "127.0.0.1").current_dir(home.path().join("work"));
        let bash = bash.stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let mut shell = Self { bash, home, typed: 0 };
        shell
            .run(r#"set -o pipefail; . "$REPOSITORY/crates/abn/tests/cli/fixtures.sh""#)
            .says(0, &[]);
        shell
    }

    /// A path from the folder that it started in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("work").join(name)
    }

    pub fn run(&mut self, command: &str) -> Ran {
        self.typed += 1;
        fs::write(self.scratch("in"), command).unwrap();
        let line =
            format!(". ~/{0}.in </dev/null >~/{0}.out 2>~/{0}.err; echo $? >~/{0}.end", self.typed);
        writeln!(self.bash.stdin.as_ref().unwrap(), "{line}").unwrap();
        let read = |kind| fs::read_to_string(self.scratch(kind)).unwrap_or_default();
        wait_until(|| read("end").ends_with('\n'));
        Ran {
            status: read("end").trim().parse().unwrap(),
            stdout: read("out"),
            stderr: read("err"),
        }
    }

    fn scratch(&self, kind: &str) -> PathBuf {
        self.home.path().join(format!("{}.{kind}", self.typed))
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let group = format!("kill -KILL -- -{}", self.bash.id());
        let _ = (Command::new("bash").args(["-c", &group]).status(), self.bash.wait());
    }
}
