//! Sandboxes made of Linux namespaces: the host's programs, over a file system held in memory.

use std::fs;
use std::path::{Path, PathBuf};

use abn_core::Problem;
use tokio::process::Command;

use crate::backend::find_program;
use crate::mounts::{Mount, Mounts, SYSTEM};
use crate::wire::Limits;
use crate::{Error, guest, unix};

pub const ADVICE: &str = "install bubblewrap 0.8 or later (`apt install bubblewrap`, `dnf install bubblewrap`) and allow it \
    user namespaces (on Ubuntu 24.04, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`); \
or set `image` under `sandbox` to use Docker or Podman; or set `type: host` there to run without isolation";

/// What installed programs need of `/etc`. The rest may hold credentials, as `pip.conf` does.
const SETTINGS: [&str; 2] = ["alternatives", "ld.so.cache"];
const NETWORK_SETTINGS: [&str; 7] = [
    "resolv.conf",
    "hosts",
    "ssl/certs",
    "ssl/cert.pem",
    "pki/tls/certs",
    "pki/ca-trust",
    "ca-certificates",
];

#[derive(Debug)]
pub struct Bubblewrap {
    program: PathBuf,
    guest: String,
    network: bool,
    as_root: bool,
    /// System folders that are symlinks, with their targets.
    links: Vec<(&'static str, PathBuf)>,
    mounts: Mounts,
}

impl Bubblewrap {
    pub fn new(network: bool, mut mounts: Mounts) -> Result<Self, Error> {
        let program = find_program("bwrap").ok_or_else(|| Error::Unavailable {
            cause: "`bwrap` is not on the PATH".into(),
            fix: ADVICE.into(),
        })?;
        let as_root = unix::is_root();
        let private =
            |path: &&Path| path.metadata().is_ok_and(|found| unix::mode(&found) & 0o004 == 0);
        if as_root && let Some(path) = mounts.sources().find(private) {
            let cause = format!(
                "when root runs abn, commands run as `nobody`, who may not read {}",
                path.display()
            );
            return Err(Problem::new("read_only", cause, "allow it with `chmod -R o+rX`").into());
        }
        let mut links = vec![];
        for folder in SYSTEM {
            match fs::read_link(folder) {
                Ok(target) => links.push((folder, target)),
                Err(_) => mounts.show(Path::new(folder)),
            }
        }
        for name in SETTINGS.iter().chain(NETWORK_SETTINGS.iter().filter(|_| network)) {
            mounts.show(&Path::new("/etc").join(name));
        }
        mounts.prepare(&std::env::temp_dir())?;
        Ok(Self { program, guest: guest::in_memory()?, network, as_root, links, mounts })
    }

    pub fn launcher(&self, limits: &Limits) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear();
        command.args(["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
        command.args(["--hostname", "sandbox", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]);
        if !self.network {
            command.arg("--unshare-net");
        }
        // The capabilities are the guest's alone: it reads files that commands have locked, and it
        // gives up root once the mounts are in place.
        command.args(["--cap-add", "CAP_DAC_OVERRIDE"]);
        if self.as_root {
            command.args([
                "--cap-add",
                "CAP_SETUID",
                "--cap-add",
                "CAP_SETGID",
                "--cap-add",
                "CAP_CHOWN",
            ]);
        } else {
            command.args(["--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000"]);
        }
        let size = limits.hard_disk().to_string();
        command.args(["--size", &size, "--tmpfs", "/", "--proc", "/proc", "--dev", "/dev"]);
        let size = limits.memory.min(limits.disk).to_string();
        command.args(["--size", &size, "--perms", "1777", "--tmpfs", "/dev/shm"]);
        for (folder, target) in &self.links {
            command.arg("--symlink").arg(target).arg(folder);
        }
        // These have no size limit. They are closed last, as mounts may need to be made in them.
        let mut unlimited = vec![PathBuf::from("/dev")];
        for (path, mount) in self.mounts.list() {
            // Left to itself, bubblewrap may make the folders above a mount private to root.
            command.arg("--dir").arg(path.parent().unwrap_or(&path));
            match mount {
                Mount::Host(source) => command.arg("--ro-bind").arg(source),
                Mount::EmptyFolder => {
                    unlimited.push(path.clone());
                    command.arg("--tmpfs")
                }
            };
            command.arg(path);
        }
        for folder in unlimited {
            command.arg("--remount-ro").arg(folder);
        }
        command.args(["--chdir", "/", &self.guest]);
        command
    }
}
