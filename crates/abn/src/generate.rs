use std::io::{self, BufWriter, Write};

use abn_exam::{FAMILIES, MAX_LEVEL, Row, Set};
use anyhow::{Result, anyhow, bail};
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use clap::{Args, value_parser};

use crate::{Global, Status};

#[derive(Args)]
pub struct Generate {
    /// Families or tiers [default: all]. With --command, the name of your own family
    names: Vec<String>,
    /// Any text. The same seed gives the same tasks [default: a new private one]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    seed: Option<String>,
    /// Difficulties from 1 to 12. Each doubles the steps
    #[arg(long, value_delimiter = ',', default_value = "1,4,7")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LEVEL as u64))]
    levels: Vec<usize>,
    /// Tasks of each family at each level
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..=100_000))]
    count: u64,
    /// Follow each task with a hidden variant and a held-out one
    #[arg(long)]
    variants: bool,
    /// Your own generator: a shell command that answers each line of requests with a task
    #[arg(long)]
    command: Option<String>,
}

impl Generate {
    pub fn execute(&self, _: &Global) -> Result<Status> {
        let mut levels = self.levels.clone();
        levels.sort_unstable();
        levels.dedup();
        let seed = self.seed.clone().unwrap_or_else(abn_exam::private_seed);
        let set = Set { seed: &seed, levels: &levels, count: self.count, variants: self.variants };
        match (&self.command, &self.names[..]) {
            (Some(command), [family]) => write(
                abn_exam::from_command(&set, family, command).map_err(|cause| anyhow!(cause))?,
            )?,
            (Some(_), _) => bail!(
                "a generator needs one name\nhelp: as in `abn generate sums --command ./sums.py`"
            ),
            (None, names) => {
                let families = FAMILIES.iter().map(|family| family.name);
                let tiers = FAMILIES.iter().step_by(3).map(|family| family.tier);
                let known: Vec<_> = families.chain(tiers).collect();
                if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
                    bail!("there is no family or tier {name:?}\nhelp: use {}", known.join(", "));
                }
                let chosen = FAMILIES.iter().filter(|family| {
                    let is_named = |name: &String| name == family.name || name == family.tier;
                    names.is_empty() || names.iter().any(is_named)
                });
                write(chosen.flat_map(|family| set.rows(family)))?;
            }
        }
        if self.seed.is_none() {
            eprintln!("To make these tasks again, use --seed {seed}");
        }
        Ok(Status::Done)
    }
}

pub fn line(row: Row) -> String {
    format!("{}\n", serde_json::Value::Object(row))
}

fn write(rows: impl IntoIterator<Item = Row>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = rows.into_iter().try_for_each(|row| out.write_all(line(row).as_bytes()));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
