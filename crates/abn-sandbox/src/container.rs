//! Sandboxes in Docker or Podman, through their command lines.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use abn_core::{Files, Problem, SandboxConfig, SandboxKind};
use serde::Deserialize;
use tokio::process::Command;

use crate::backend::find_program;
use crate::mounts::{Mount, Mounts};
use crate::wire::Limits;
use crate::{Error, FromHost, guest};

pub const ADVICE: &str = "install Docker or Podman, and check that `docker run` or `podman run` works for this user; \
    or remove `image` and `build` under `sandbox` to use bubblewrap";

const GUEST: &str = "/.abn-guest";

#[derive(Debug)]
pub struct Engine {
    program: PathBuf,
    podman: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Image {
    pub id: String,
    #[serde(default)]
    pub config: ImageConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ImageConfig {
    pub env: Option<Vec<String>>,
    pub working_dir: String,
}

#[derive(Debug)]
pub struct Container {
    engine: Engine,
    image: String,
    guest: PathBuf,
    empty: PathBuf,
    network: bool,
    mounts: Mounts,
}

impl Engine {
    pub async fn find(kind: Option<SandboxKind>) -> Result<Self, Error> {
        let mut causes = vec![];
        for (name, this) in [("docker", SandboxKind::Docker), ("podman", SandboxKind::Podman)] {
            if kind.is_some_and(|kind| kind != this) {
                continue;
            }
            let Some(program) = find_program(name) else {
                causes.push(format!("`{name}` is not on the PATH"));
                continue;
            };
            let mut engine = Self { program, podman: false };
            // Unlike `--version`, this fails if there is no daemon. `docker` may be Podman's alias.
            match engine.ask(["version"]).await {
                Ok(version) => {
                    engine.podman = this == SandboxKind::Podman
                        || version.lines().next().is_some_and(|client| client.contains("Podman"));
                    return Ok(engine);
                }
                Err(cause) => causes.push(format!("{name}: {cause}")),
            }
        }
        Err(Error::Unavailable { cause: causes.join("; "), fix: ADVICE.into() })
    }

    /// Builds or pulls the image, unless the engine has it.
    pub async fn image(&self, config: &SandboxConfig, base: &Path) -> Result<Image, Error> {
        let folder = config.build.as_ref().map(|folder| base.join(folder));
        let name = match &folder {
            Some(folder) => name_by_content(folder.clone()).await?,
            None => config.image.clone().unwrap_or_default(),
        };
        if let Ok(image) = self.inspect(&name).await {
            return Ok(image);
        }
        if let Some(folder) = folder {
            let folder = folder.canonicalize()?;
            let build = ["build", "--force-rm", "--tag", &name].map(OsStr::new);
            self.ask(build.into_iter().chain([folder.as_os_str()])).await.map_err(|cause| {
                Problem::new(
                    "build",
                    format!("the image did not build: {cause}"),
                    format!("correct {}/Dockerfile", folder.display()),
                )
            })?;
        } else {
            self.ask(["pull", &name]).await.map_err(|cause| {
                Problem::new(
                    "image",
                    format!("`{name}` could not be pulled: {cause}"),
                    "check the name, and that you are logged in to its registry",
                )
            })?;
        }
        self.inspect(&name).await.map_err(Error::Broken)
    }

    async fn inspect(&self, name: &str) -> Result<Image, String> {
        let json = self.ask(["image", "inspect", name]).await?;
        let [mut image]: [Image; 1] =
            serde_json::from_str(&json).map_err(|error| error.to_string())?;
        // Docker writes the algorithm and Podman does not.
        image.id = format!("sha256:{}", image.id.trim_start_matches("sha256:"));
        Ok(image)
    }

    /// What the engine printed or, if it failed, the end of its complaint.
    async fn ask(
        &self,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String, String> {
        let mut command = Command::new(&self.program);
        command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
        let output = command.output().await.map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> = said.trim().lines().collect();
        Err(lines[lines.len().saturating_sub(20)..].join("\n"))
    }
}

async fn name_by_content(folder: PathBuf) -> Result<String, Error> {
    let wrong =
        |cause: String| Problem::new("build", cause, "name a folder that holds a Dockerfile");
    if !folder.join("Dockerfile").is_file() {
        return Err(wrong(format!("there is no Dockerfile in {}", folder.display())).into());
    }
    let key =
        tokio::task::spawn_blocking(move || Files::from_host(&folder).map(|files| files.key()));
    let key = key.await.map_err(|error| Error::Broken(error.to_string()))?;
    Ok(format!("localhost/abn:{}", key.map_err(|error| wrong(error.to_string()))?))
}

impl Container {
    pub fn new(
        engine: Engine,
        image: String,
        network: bool,
        mounts: Mounts,
    ) -> Result<Self, Error> {
        let cache =
            env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let cache =
            cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_default().join("abn");
        let empty = cache.join("empty");
        let guest = fs::create_dir_all(&empty).and_then(|()| guest::on_disk(&cache));
        let guest = guest.map_err(|error| Error::Unavailable {
            cause: format!("{}: {error}", cache.display()),
            fix: "set XDG_CACHE_HOME to a folder that abn can write".into(),
        })?;
        Ok(Self { engine, image, guest, empty, network, mounts })
    }

    pub fn launcher(&self, limits: &Limits) -> Command {
        let mut command = Command::new(&self.engine.program);
        command.args([
            "run",
            "--rm",
            "--interactive",
            "--log-driver=none",
            "--no-healthcheck",
            "--init=false",
        ]);
        command.args([
            "--label=abn.sandbox",
            "--hostname=sandbox",
            "--user=0:0",
            "--workdir=/",
            "--entrypoint",
            GUEST,
        ]);
        command.args([
            "--security-opt=no-new-privileges",
            "--cap-drop=NET_RAW",
            "--cap-drop=MKNOD",
        ]);
        // The guest enforces the limit and names the cause. The kernel's is a backstop, with room
        // for the guest's own copies of files.
        let memory = limits.memory + limits.memory / 4 + 2 * (limits.snapshot + limits.output);
        command.args([format!("--memory={memory}"), format!("--memory-swap={memory}")]);
        command.arg(format!("--pids-limit={}", limits.processes + 1));
        if !self.network {
            command.arg("--network=none");
        }
        if self.engine.podman {
            // Podman looks for its detach keys in stdin even without a terminal.
            command.args(["--detach-keys=", "--http-proxy=false"]);
        }
        // `z` lets containers read it under SELinux. The user's own files are never relabelled.
        command.arg(format!("--volume={}:{GUEST}:ro,z", self.guest.display()));
        for (path, mount) in self.mounts.list() {
            let source = match &mount {
                Mount::Host(source) => source,
                Mount::EmptyFolder => &self.empty,
                Mount::EmptyFile => Path::new("/dev/null"),
            };
            // The option is a row of CSV.
            let field = |key, path: &Path| {
                format!("\"{key}={}\"", path.to_string_lossy().replace('"', "\"\""))
            };
            command.arg(format!(
                "--mount=type=bind,readonly,{},{}",
                field("source", source),
                field("target", &path)
            ));
        }
        command.arg(&self.image);
        command
    }
}
