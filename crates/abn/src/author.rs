//! Who gives a label.

use std::process::Command;

use abn_core::Author;
use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct By {
    /// Who says so: a person, or model:NAME [default: git's user, or else the login name]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
}

impl By {
    pub fn author(&self) -> Result<Author> {
        let git = || {
            let output = Command::new("git").args(["config", "user.name"]).output().ok()?;
            String::from_utf8(output.stdout).ok().filter(|name| !name.trim().is_empty())
        };
        let login = || ["USER", "LOGNAME", "USERNAME"].iter().find_map(|it| std::env::var(it).ok());
        let given = self.author.clone().or_else(git).or_else(login).unwrap_or_default();
        let author = abn_calibrate::sheet::named(&given);
        if matches!(&author, Author::Person(name) | Author::Model(name) if name.is_empty()) {
            bail!("a label needs an author\nhelp: add --author NAME, or --author model:NAME");
        }
        Ok(author)
    }
}
