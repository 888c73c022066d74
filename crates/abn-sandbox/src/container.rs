//! Sandboxes in Docker or Podman, through their command lines.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use abn_core::{Files, Problem, SandboxConfig, SandboxKind};
use serde::Deserialize;
use tokio::process::Command;
use tokio::task::spawn_blocking;

use crate::backend::find_program;
use crate::context::DOCKERFILE;
use crate::mounts::{Mount, Mounts};
use crate::wire::Limits;
use crate::{Error, build_context, guest, lay_out, private_folder};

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

    /// The image, and what it is known by: its name, or a hash of what it is built from. One that
    /// the engine lacks is built or pulled only if it `may_fetch`.
    pub async fn image(
        &self,
        config: &SandboxConfig,
        (base, hidden): (&Path, &[PathBuf]),
        may_fetch: bool,
    ) -> Result<Option<(Image, String)>, Error> {
        let (mut name, mut context) = (config.image.clone().unwrap_or_default(), None);
        let mut source = name.clone();
        if let Some(folder) = &config.build {
            let (folder, hidden) = (base.join(folder), hidden.to_owned());
            let read =
                spawn_blocking(move || build_context(&folder, &hidden).map(|it| (it, folder)));
            let (files, folder) = read.await.map_err(io::Error::from)??;
            source = files.key().to_string();
            (name, context) = (format!("localhost/abn:{source}"), Some((files, folder)));
        }
        match (self.inspect(&name).await, context) {
            (Ok(image), _) => return Ok(Some((image, source))),
            _ if !may_fetch => return Ok(None),
            (_, Some((files, folder))) => self.build(&name, files, &folder).await?,
            (_, None) => self.pull(&name).await?,
        }
        Ok(Some((self.inspect(&name).await.map_err(Error::Broken)?, source)))
    }

    async fn pull(&self, name: &str) -> Result<(), Error> {
        self.ask(["pull", name]).await.map_err(|cause| {
            Problem::new(
                "image",
                format!("`{name}` could not be pulled: {cause}"),
                "check the name, and that you are logged in to its registry",
            )
        })?;
        Ok(())
    }

    /// The engine gets a copy, so an image holds nothing that its name does not stand for.
    async fn build(&self, name: &str, files: Files, folder: &Path) -> Result<(), Error> {
        let scratch = private_folder("abn-build-")?;
        let copy = scratch.path().join("context");
        let dockerfile = copy.join(DOCKERFILE);
        let copied = spawn_blocking(move || lay_out(&files, &copy).map(|()| copy));
        let copy = copied.await.map_err(io::Error::from)??;
        // Left to itself, Podman prefers a Containerfile.
        let build = ["build", "--force-rm", "--tag", name, "--file"].map(OsStr::new);
        let paths = [dockerfile.as_os_str(), copy.as_os_str()];
        self.ask(build.into_iter().chain(paths)).await.map_err(|cause| {
            let fix = format!(
                "correct {}, which cannot copy the experiment, its task files or its graders' files",
                folder.join(DOCKERFILE).display()
            );
            Problem::new("build", format!("the image did not build: {cause}"), fix)
        })?;
        Ok(())
    }

    pub async fn inspect(&self, name: &str) -> Result<Image, String> {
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

impl Container {
    pub fn new(
        engine: Engine,
        image: String,
        network: bool,
        mut mounts: Mounts,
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
        mounts.prepare(&cache)?;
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
