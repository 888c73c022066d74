use std::env;
use std::path::{Path, PathBuf};

use abn_core::{ByteSize, Files, Problem, SandboxConfig, SandboxKind};
use tokio::process::Command;

use crate::bubblewrap::{self, Bubblewrap};
use crate::container::{self, Container, Engine};
use crate::mounts::Mounts;
use crate::wire::{Limits, Setup, World};
use crate::{Error, Sandbox, guest, unix};

const HOST: &str = "host";
const BUBBLEWRAP: &str = "bubblewrap";
const WORKDIR: &str = "/sandbox";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A way to start sandboxes that is known to work.
pub struct Backend {
    launcher: Launcher,
    setup: Setup,
    identity: String,
    source: Option<String>,
}

enum Launcher {
    Bubblewrap(Bubblewrap),
    Container(Container),
    Host(String),
}

impl Backend {
    /// Builds or pulls the image, and starts one sandbox to prove that it can.
    ///
    /// Relative paths in `config` start at `base`. Sandboxes will not see `hidden` or the home
    /// folder, except for the parts of them that `read_only` names.
    pub async fn prepare(
        config: &SandboxConfig,
        base: &Path,
        hidden: &[PathBuf],
    ) -> Result<Self, Error> {
        let backend = Self::new(config, base, hidden, true).await?;
        Ok(backend.expect("a missing image is fetched, or is an error"))
    }

    /// The same with no build or pull, and so `None` if the engine lacks the image.
    pub async fn prepare_if_here(
        config: &SandboxConfig,
        base: &Path,
        hidden: &[PathBuf],
    ) -> Result<Option<Self>, Error> {
        Self::new(config, base, hidden, false).await
    }

    async fn new(
        config: &SandboxConfig,
        base: &Path,
        hidden: &[PathBuf],
        may_fetch: bool,
    ) -> Result<Option<Self>, Error> {
        config.check()?;
        if !cfg!(target_os = "linux") {
            return Err(Error::Unavailable {
                cause: "sandboxes need Linux".into(),
                fix: "run abn in a Linux virtual machine or container".into(),
            });
        }
        let chosen = chosen_variables(config)?;
        let (mut engine, mut source) = (None, None);
        if config.image.is_some() || config.build.is_some() {
            let found = Engine::find(config.kind).await?;
            let Some((image, name)) = found.image(config, (base, hidden), may_fetch).await? else {
                return Ok(None);
            };
            (engine, source) = (Some((image, found)), Some(name));
        }
        let of_image = engine.as_ref().map(|(image, _)| image.config.working_dir.as_str());
        let workdir =
            config.workdir.as_deref().or(of_image.filter(|folder| !matches!(*folder, "" | "/")));
        let mut workdir = workdir.unwrap_or(WORKDIR).to_owned();
        let mounts = Mounts::new(config, base, hidden, Path::new(&workdir))?;
        let programs = mounts.programs.clone();

        // Of two values for a name, the later counts.
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let mut env = vec![pair("PATH", PATH), pair("LC_CTYPE", "C.UTF-8")];
        let (world, identity, launcher) = if let Some((image, engine)) = engine {
            env.push(pair("HOME", "/root"));
            let own = image.config.env.iter().flatten().filter_map(|line| line.split_once('='));
            env.extend(own.map(|(name, value)| pair(name, value)));
            let container = Container::new(engine, image.id.clone(), config.network, mounts)?;
            (World::Container, image.id, Launcher::Container(container))
        } else if config.kind == Some(SandboxKind::Host) {
            env.extend(env::var("PATH").map(|path| pair("PATH", &path)));
            workdir = env::temp_dir().to_string_lossy().into();
            (World::Host, HOST.into(), Launcher::Host(guest::in_memory()?))
        } else {
            env.extend([pair("HOME", "/home/agent"), pair("SHELL", "/bin/bash")]);
            let bubblewrap = Bubblewrap::new(config.network, mounts)?;
            (World::Bubblewrap, BUBBLEWRAP.into(), Launcher::Bubblewrap(bubblewrap))
        };
        if let Some((_, path)) = env.iter_mut().rfind(|(name, _)| name == "PATH") {
            for folder in programs.iter().rev() {
                *path = format!("{}:{path}", folder.display());
            }
        }
        env.extend(chosen);

        let setup = Setup { world, workdir, env, limits: limits(config, world) };
        let backend = Self { launcher, setup, identity, source };
        backend.try_out().await?;
        Ok(Some(backend))
    }

    /// The image's content id, or else the kind of sandbox. With the [`SandboxConfig`], it goes
    /// into an attempt's hash.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Its image's name or, if that was built, the key of its [`crate::build_context`].
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// The identity that it would have, where that is known with no build, pull or start: without an
    /// image, or with one that is named and that the engine has.
    pub async fn identity_of(config: &SandboxConfig) -> Option<String> {
        match (&config.image, config.kind) {
            _ if config.build.is_some() => None,
            (Some(name), kind) => Some(Engine::find(kind).await.ok()?.inspect(name).await.ok()?.id),
            (None, Some(SandboxKind::Host)) => Some(HOST.into()),
            (None, _) => Some(BUBBLEWRAP.into()),
        }
    }

    /// A new sandbox with `files` in its working folder. A snapshot is restored as it was.
    pub async fn start(&self, files: &Files) -> Result<Sandbox, Error> {
        let launcher = match &self.launcher {
            Launcher::Bubblewrap(bubblewrap) => bubblewrap.launcher(&self.setup.limits),
            Launcher::Container(container) => container.launcher(&self.setup.limits),
            Launcher::Host(guest) => {
                let mut command = Command::new(guest);
                command.env_clear();
                command
            }
        };
        Sandbox::open(launcher, &self.setup, files).await
    }

    async fn try_out(&self) -> Result<(), Error> {
        let fix = match self.setup.world {
            World::Bubblewrap => bubblewrap::ADVICE,
            World::Container => container::ADVICE,
            World::Host => "set TMPDIR to a folder that abn can write",
        };
        match self.start(&Files::default()).await {
            Err(Error::Broken(cause)) => Err(Error::Unavailable { cause, fix: fix.into() }),
            started => {
                started?.close().await;
                Ok(())
            }
        }
    }
}

fn limits(config: &SandboxConfig, world: World) -> Limits {
    let or = |size: Option<ByteSize>, megabytes: u64| size.map_or(megabytes << 20, |size| size.0);
    Limits {
        memory: or(config.memory, 2048),
        processes: config.processes.unwrap_or(512).into(),
        disk: or(config.disk, if world == World::Bubblewrap { 1024 } else { 10_240 }),
        output: or(config.output, 16),
        snapshot: or(config.snapshot, 256),
    }
}

fn chosen_variables(config: &SandboxConfig) -> Result<Vec<(String, String)>, Problem> {
    let passed = config.pass_env.iter().map(|name| match env::var(name) {
        Ok(value) => Ok((name.clone(), value)),
        Err(_) => Err(Problem::new(
            "pass_env",
            format!("`{name}` is not set"),
            "export it, or take it off the list",
        )),
    });
    passed.chain(config.env.clone().into_iter().map(Ok)).collect()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| {
        path.metadata().is_ok_and(|found| found.is_file() && unix::mode(&found) & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}
