//! What a run says on stderr while it works.

use std::io::{self, Write};
use std::time::Duration;

use abn_report::{count, duration, plain};
use abn_run::{Observer, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A progress bar, which stays hidden when stderr is not a terminal.
#[derive(Clone)]
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{bar:16} {wide_msg}").expect("the template is valid");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Observer for Bar {
    fn note(&self, sentence: &str) {
        let _ = self
            .0
            .suspend(|| writeln!(io::stderr(), "{}", plain(sentence)));
    }

    fn progress(&self, progress: &Progress) {
        let mut parts = vec![format!(
            "{}/{}",
            count(progress.done),
            count(progress.total)
        )];
        if progress.spent.0 > 0 {
            parts.push(format!("{} spent", progress.spent));
        }
        if progress.done > 0 {
            parts.push(format!(
                "{} left",
                duration(Duration::from_secs(self.0.eta().as_secs() + 1))
            ));
        }
        if progress.errors > 0 {
            parts.push(format!("{} in error", count(progress.errors)));
        }
        parts.extend(
            progress
                .waiting
                .iter()
                .map(|cause| format!("waiting: {cause}")),
        );
        self.0.set_length(progress.total);
        self.0.set_position(progress.done);
        self.0.set_message(parts.join(", "));
    }
}
