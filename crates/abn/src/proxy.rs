//! `abn proxy`, and `abn traffic` for what it records.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::Path;

use abn_core::{Price, Time, Usd};
use abn_formats::ExperimentFile;
use abn_shadow::{
    Candidate, Caps, Figures, Recorded, Remote, Settings, Shadow, Summary, TOKEN_HEADER,
};
use anyhow::{Result, anyhow, bail};
use clap::Args;
use serde_json::json;

use crate::source::is_experiment_file;
use crate::{Global, Status, complain};

/// A lower limit on open files would stop a busy proxy from accepting calls.
const FEW_FILES: u64 = 4096;

const DEFAULT_NAME: &str = "traffic";

#[derive(Args)]
pub struct Proxy {
    /// Anywhere but on loopback, it needs --token-env
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: SocketAddr,
    /// The primary's base URL, such as https://api.openai.com/v1
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The variable with a token that callers must send in the header `abn-token`
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// The candidate's base URL, or an experiment file. It needs --max-calls or --max-cost
    #[arg(long, value_name = "URL|FILE")]
    shadow: Option<String>,
    #[command(flatten)]
    copying: Copying,
}

#[derive(Args)]
#[group(requires = "shadow")]
#[command(next_help_heading = "Shadow")]
struct Copying {
    /// The share of model calls to copy
    #[arg(long, value_name = "SHARE", default_value = "0.1", value_parser = share)]
    sample: f64,
    /// The most calls to the shadow for this recording, across restarts
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// The most dollars for this recording, across restarts
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
    /// The recording's name, as a source
    #[arg(long, default_value = DEFAULT_NAME)]
    name: String,
    /// The experiment file's system [default: its only one]
    #[arg(long, value_name = "NAME")]
    shadow_system: Option<String>,
    /// [default: the model that each request names]
    #[arg(long, value_name = "NAME")]
    shadow_model: Option<String>,
    /// The variable with the shadow's key
    #[arg(long, value_name = "NAME")]
    shadow_key_env: Option<String>,
    /// Dollars per million tokens [default: the list price]
    #[arg(long, value_name = "INPUT,OUTPUT", value_parser = price)]
    shadow_price: Option<Price>,
    /// The same for the primary
    #[arg(long, value_name = "INPUT,OUTPUT", value_parser = price)]
    upstream_price: Option<Price>,
    /// How long a copy may take
    #[arg(long, value_name = "TIME", default_value = "10m")]
    shadow_timeout: Time,
    /// The header that names a call's tenant [default: the request's field for its user]
    #[arg(long, value_name = "NAME", value_parser = header)]
    tenant_header: Option<String>,
    /// Store requests and replies, and not only their hashes
    #[arg(long)]
    bodies: bool,
    /// JSON fields whose values are never stored, such as email,card
    #[arg(long, value_name = "FIELD", value_delimiter = ',', requires = "bodies", value_parser = field)]
    redact: Vec<String>,
}

#[derive(Args)]
pub struct Traffic {
    /// The recording [default: `traffic`, or for a purge, all of them]
    name: Option<String>,
    /// Print each call and its copy as a line of JSON
    #[arg(long, conflicts_with_all = ["purge_older_than", "purge_tenant"])]
    records: bool,
    /// Erase the calls that are older than this, such as 30d
    #[arg(long, value_name = "AGE")]
    purge_older_than: Option<Time>,
    /// Erase this tenant's calls
    #[arg(long, value_name = "TENANT")]
    purge_tenant: Option<String>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("write a share from 0 to 1, such as 0.1")
}

fn price(text: &str) -> Result<Price, String> {
    let rates = Vec::from_iter(text.split(','));
    let [input, output] = rates[..] else { return Err("write two rates, such as 2,10".into()) };
    serde_json::from_value(json!({"input": input, "output": output})).map_err(|it| it.to_string())
}

/// No call could have any other, so no tenant could be purged.
fn header(text: &str) -> Result<String, &'static str> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let name = Some(text.trim()).filter(|name| !name.is_empty() && name.chars().all(is_name));
    name.map(str::to_owned).ok_or("write a header's bare name, such as x-tenant")
}

/// A path would match nothing, and so hide nothing.
fn field(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        name if name.is_empty() || name.contains(['.', '/', '[', '*']) => {
            Err("write a field's bare name, such as email, which is found at any depth")
        }
        name => Ok(name.into()),
    }
}

impl Copying {
    fn candidate(&self, shadow: String) -> Result<Candidate> {
        let remote = Remote {
            url: shadow,
            model: self.shadow_model.clone(),
            key_env: self.shadow_key_env.clone(),
            price: self.shadow_price.clone(),
        };
        if remote.url.contains("://") || !is_experiment_file(&remote.url) {
            if self.shadow_system.is_some() {
                bail!(
                    "a URL has no systems\nhelp: give --shadow an experiment file, or remove --shadow-system"
                );
            }
            return Ok(Candidate::Model(remote.into()));
        } else if remote.model.is_some() || remote.key_env.is_some() || remote.price.is_some() {
            bail!(
                "a system's model, key and price come from its file\n\
                 help: remove --shadow-model, --shadow-key-env and --shadow-price"
            );
        }
        let file = ExperimentFile::read(&remote.url)?;
        Ok(Candidate::System(file.into(), self.shadow_system.clone()))
    }
}

impl Proxy {
    pub fn execute(self, global: &Global) -> Result<Status> {
        if let Ok(files @ ..FEW_FILES) = rlimit::increase_nofile_limit(u64::MAX) {
            let message = format!(
                "only {files} files may be open, and each call in flight takes two\n\
                 help: raise the hard limit (`ulimit -Hn`) to {FEW_FILES} or more"
            );
            complain("warning", &message);
        }
        let token = self.token_env.as_ref().map(|name| {
            let token = std::env::var(name).ok().filter(|token| !token.trim().is_empty());
            token.ok_or(anyhow!(
                "the variable that --token-env names is not set, or is empty\n\
                 help: put a long random token in it, for callers to send as `{TOKEN_HEADER}`"
            ))
        });
        let token = token.transpose()?;
        let (store, copying) = (global.store(Path::new("")), self.copying);
        let candidate = self.shadow.map(|shadow| copying.candidate(shadow)).transpose()?;
        let settings = Settings {
            store,
            name: copying.name.clone(),
            upstream: self.upstream.clone(),
            upstream_price: copying.upstream_price,
            timeout: copying.shadow_timeout,
            sample: copying.sample,
            caps: Caps { calls: copying.max_calls, cost: copying.max_cost },
            tenant_header: copying.tenant_header,
            bodies: copying.bodies.then_some(copying.redact),
            warn: |message| complain("warning", message),
        };

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let shadow = runtime.block_on(async {
            let token = token.as_deref().map(str::trim);
            let proxy = abn_shadow::Proxy::bind(self.listen, &self.upstream, token).await?;
            let shadow = match candidate {
                Some(candidate) => Some(Shadow::start(settings, candidate).await?),
                None => None,
            };
            let stop = stop_signal()?;
            complain("listening", &format!("http://{}/v1", proxy.address));
            proxy.serve(shadow.as_ref(), stop).await;
            anyhow::Ok(shadow)
        })?;
        drop(runtime);
        let skips = shadow.map(Shadow::finish).unwrap_or_default();
        global.print(&json!({"not_copied": skips}), |_| {
            skips.iter().map(|(why, count)| format!("Not copied, as {why}: {count}\n")).collect()
        })?;
        Ok(Status::Done)
    }
}

/// Listens from now on, and not from when it is first awaited.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let [interrupt, end] = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
    let (mut interrupt, mut end) = (interrupt?, end?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = end.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}

impl Traffic {
    pub fn execute(self, global: &Global) -> Result<Status> {
        let (store, name) = (global.store(Path::new("")), self.name.as_deref());
        let (age, tenant) = (self.purge_older_than, self.purge_tenant.as_deref());
        if age.is_some() || tenant.is_some() {
            let count = abn_shadow::purge(&store, name, age, tenant)?;
            global.print(&json!({"purged": count}), |_| format!("Calls purged: {count}"))?;
            return Ok(Status::Done);
        }
        let recorded = Recorded::open(&store, name.unwrap_or(DEFAULT_NAME))?;
        match self.records {
            true => recorded.pairs(|pair| crate::print(&serde_json::to_string(&pair)?))?,
            false => global.print(&recorded.summary()?, describe)?,
        }
        Ok(Status::Done)
    }
}

fn describe(summary: &Summary) -> String {
    fn known(value: Option<impl Display>) -> String {
        value.map_or("unknown".into(), |value| value.to_string())
    }
    let counts = |label: &str, counts: &BTreeMap<String, u64>| -> String {
        counts.iter().map(|(kind, count)| format!("{label} ({kind}): {count}\n")).collect()
    };
    let row = |name: &str, cells: [String; 7]| {
        format!("{name:8}{}\n", cells.map(|cell| format!("{cell:>11}")).concat())
    };
    let side = |name, it: &Figures| {
        let [p50, p95, p99] = [it.p50_seconds, it.p95_seconds, it.p99_seconds]
            .map(|seconds| known(seconds.map(|seconds| format!("{seconds:.3} s"))));
        let refused = known(it.refusal_rate.map(|rate| format!("{:.1}%", 100.0 * rate)));
        let (input, output) = (known(it.input_tokens), known(it.output_tokens));
        row(name, [p50, p95, p99, refused, input, output, known(it.usd)])
    };
    let Summary { copies, agreed, spent, .. } = summary;
    let heads = ["p50", "p95", "p99", "Refused", "Tokens in", "Tokens out", "Cost"];
    let mut text = format!("Copies: {copies}\nAgreed with the primary: {agreed}\n");
    text += &(counts("Differed", &summary.differences) + &counts("No reply", &summary.errors));
    text += &format!("\nOver the copies with a reply:\n{}", row("", heads.map(String::from)));
    text += &(side("primary", &summary.primary) + &side("shadow", &summary.shadow));
    text += &format!("\nSpent on the shadow: {}\n", known(spent.usd));
    if spent.unconfirmed_calls > 0 {
        let (calls, most) = (spent.unconfirmed_calls, known(spent.unconfirmed_usd));
        text += &format!("Unconfirmed calls: {calls}, at most {most}\n");
    }
    text
}
