use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Problem;
use crate::syntax::{is_default, one_or_many, scalar};

/// Where an attempt's commands run. By default: bubblewrap, with no network and nothing of the
/// host but its installed programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// By default bubblewrap or, with `image` or `build`, the first of Docker and Podman that works.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: Option<SandboxKind>,
    /// A container image.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<String>,
    /// A folder with a Dockerfile, built again when its contents change.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<PathBuf>,
    /// Lets commands use the network.
    #[serde(skip_serializing_if = "is_default")]
    pub network: bool,
    /// Names of host variables that commands may see.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    /// Variables with fixed values.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Host files and folders to show at their own paths. A Python venv brings its interpreter.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub read_only: Vec<PathBuf>,
    /// Files and folders in those, which show as empty.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub hide: Vec<PathBuf>,
    /// The working folder. By default the image's, or else `/sandbox`.
    #[serde(skip_serializing_if = "is_default")]
    pub workdir: Option<String>,
    /// For all processes together. By default 2GB.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<ByteSize>,
    /// Processes and threads at one time. By default 512.
    #[serde(skip_serializing_if = "is_default")]
    pub processes: Option<u32>,
    /// For all that is written. By default 1GB with bubblewrap, which keeps it in memory, else 10GB.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Option<ByteSize>,
    /// What one command may print. By default 16MB.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<ByteSize>,
    /// The largest working folder that is kept, and the largest file that is read. By default 256MB.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: Option<ByteSize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    Bubblewrap,
    Docker,
    Podman,
    /// No isolation: commands can do whatever the user can.
    Host,
}

impl SandboxConfig {
    pub fn check(&self) -> Result<(), Problem> {
        use SandboxKind::{Bubblewrap, Docker, Host, Podman};
        let wrong = |key, cause: &str, fix: &str| Err(Problem::new(key, cause, fix));
        match (self.kind, &self.image, &self.build) {
            (_, Some(_), Some(_)) => {
                return wrong(
                    "build",
                    "`image` and `build` both say what to run",
                    "keep one of them",
                );
            }
            (Some(Docker | Podman), None, None) => {
                return wrong(
                    "type",
                    "a container needs an image",
                    "add `image: NAME` or `build: FOLDER`",
                );
            }
            (Some(Bubblewrap | Host), Some(_), _) | (Some(Bubblewrap | Host), _, Some(_)) => {
                return wrong("type", "only Docker and Podman run images", "remove `type`");
            }
            (_, Some(image), _) if !image.starts_with(char::is_alphanumeric) => {
                let cause = format!("`{image}` is not the name of an image");
                return wrong(
                    "image",
                    &cause,
                    "write one such as `python:3.12`, or use `build` for a folder",
                );
            }
            _ => {}
        }
        let passed = self.pass_env.iter().map(|name| ("pass_env", name));
        for (key, name) in passed.chain(self.env.keys().map(|name| ("env", name))) {
            if name.is_empty() || name.contains(['=', '$', ' ', '\0']) {
                let cause = format!("`{name}` is not the name of a variable");
                return wrong(key, &cause, "write the bare name, such as `LANG`");
            }
            if key == "pass_env" && self.env.contains_key(name) {
                return wrong(key, &format!("`{name}` is also set by `env`"), "keep one of them");
            }
        }
        if let Some(folder) = &self.workdir {
            if self.kind == Some(Host) {
                return wrong(
                    "workdir",
                    "on the host, each attempt works in a new temporary folder",
                    "remove `workdir`",
                );
            }
            let named = folder.split('/').any(|part| !matches!(part, "" | "."));
            if !folder.starts_with('/') || !named || folder.split('/').any(|part| part == "..") {
                let cause = format!("`{folder}` is not an absolute path below `/`");
                return wrong("workdir", &cause, "write one such as `/app`");
            }
        }
        if self.kind == Some(Host) && !self.hide.is_empty() {
            return wrong("hide", "nothing can be hidden on the host", "remove `type`");
        }
        if self.processes == Some(0) {
            return wrong("processes", "no command could start", "allow at least 1");
        }
        Ok(())
    }
}

/// A number of bytes, written as `512MB` or `2G`. As in Docker, each unit is 1,024 of the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct ByteSize(pub u64);

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.trailing_zeros() as usize / 10).min(UNITS.len() - 1);
        f.pad(&format!("{}{}B", self.0 >> (10 * power), UNITS[power]))
    }
}

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
            let unit = unit.trim().to_uppercase();
            let unit = unit.strip_suffix('B').unwrap_or(&unit);
            let unit = unit.strip_suffix('I').unwrap_or(unit);
            let power = UNITS.iter().position(|known| *known == unit)?;
            let bytes = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32);
            (1.0..1e15).contains(&bytes).then_some(Self(bytes as u64))
        };
        parse().ok_or_else(|| {
            format!("`{text}` is not a size above zero with a unit, such as 512MB or 2GB")
        })
    }
}

impl Serialize for ByteSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, "a size such as 512MB or 2GB")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        for text in ["1.5G", "1536 MB", "1.5GiB", "1536m"] {
            assert_eq!(text.parse::<ByteSize>().unwrap().to_string(), "1536MB");
        }
        for text in ["512", "0MB", "-1G", "MB", "2 gigs", "1,5G"] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }

    #[test]
    fn unset_keys_stay_out_of_the_hash() {
        assert_eq!(json!(SandboxConfig::default()), json!({}));
    }

    #[test]
    fn mistakes_name_their_key() {
        for (config, key) in [
            (json!({"image": "a", "build": "b"}), "build"),
            (json!({"type": "docker"}), "type"),
            (json!({"type": "host", "image": "a"}), "type"),
            (json!({"image": "--privileged"}), "image"),
            (json!({"pass_env": "$KEY"}), "pass_env"),
            (json!({"workdir": "app"}), "workdir"),
            (json!({"workdir": "/"}), "workdir"),
            (json!({"type": "host", "hide": "a"}), "hide"),
            (json!({"processes": 0}), "processes"),
        ] {
            let config: SandboxConfig = serde_json::from_value(config).unwrap();
            assert_eq!(config.check().unwrap_err().path, [key]);
        }
    }
}
