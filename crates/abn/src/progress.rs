//! What a run says on stderr while it works.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use abn_report::{count, duration, plain};
use abn_run::{Observer, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// How often a log gets a line.
const LOG_EVERY: Duration = Duration::from_secs(30);

/// A progress bar or, when stderr is not a terminal, a plain line now and then.
#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    logged: Arc<Mutex<Instant>>,
}

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20} {prefix}\n{wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, logged: Arc::new(Mutex::new(Instant::now())) }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Bar {
    fn note(&self, sentence: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{}", plain(sentence)));
    }

    fn progress(&self, progress: &Progress) {
        self.bar.set_length(progress.total);
        self.bar.set_position(progress.done);
        let mut parts = vec![format!("{}/{}", count(progress.done), count(progress.total))];
        if progress.spent.0 > 0 {
            parts.push(format!("{} spent", progress.spent));
        }
        if progress.done > 0 {
            parts.push(format!(
                "{} left",
                duration(Duration::from_secs(self.bar.eta().as_secs().saturating_add(1)))
            ));
        }
        if progress.errors > 0 {
            parts.push(format!("{} in error", count(progress.errors)));
        }
        let waiting = progress.waiting.as_ref().map(|cause| format!("Waiting: {}", plain(cause)));
        let (figures, waiting) = (parts.join(", "), waiting.unwrap_or_default());

        let mut logged = self.logged.lock().expect("nothing here panics");
        if self.bar.is_hidden() && logged.elapsed() > LOG_EVERY {
            *logged = Instant::now();
            self.note(format!("{figures}. {waiting}").trim_end());
        }
        self.bar.set_prefix(figures);
        self.bar.set_message(waiting);
    }
}
