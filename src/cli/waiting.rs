//! What stderr shows while a model is fetched: a bar on a terminal, and a few lines in a log.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use console::Term;
use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};

use super::out;
use crate::model::{Audience, Console, Meter};

const BAR: &str = "  {wide_bar} {percent:>3}%, {eta} left";
/// A log gets a line for each such part of a step.
const PARTS: u64 = 4;

#[derive(Default)]
struct Stderr {
    is_quiet: bool,
    /// A line that is on the terminal already, and with which another bar would fight.
    live: Option<ProgressBar>,
}

pub fn audience() -> Audience {
    Audience(Arc::new(Stderr::default()))
}

/// A quiet run is still told the size of a download.
pub fn during_run(is_quiet: bool, live: Option<ProgressBar>) -> Audience {
    Audience(Arc::new(Stderr { is_quiet, live }))
}

/// For a command that only looks, and so neither offers nor starts a download.
pub fn onlooker() -> Audience {
    struct Onlooker;
    impl Console for Onlooker {
        fn allows_downloads(&self) -> bool {
            false
        }
    }
    Audience(Arc::new(Onlooker))
}

impl Stderr {
    fn alone<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.live {
            Some(live) if !live.message().is_empty() => live.suspend(write),
            _ => write(),
        }
    }
}

impl Console for Stderr {
    fn note(&self, text: &str) {
        self.alone(|| out::note(text));
    }

    fn begin(&self, what: &str, total: u64) -> Meter {
        self.note(&format!("{what} ({})", DecimalBytes(total)));
        if self.is_quiet {
            return Box::new(|_| {});
        }
        if let Some(live) = self.live.clone() {
            let total = DecimalBytes(total);
            return Box::new(move |done| {
                live.set_message(format!("{} of {total}", DecimalBytes(done)))
            });
        }
        if io::stderr().is_terminal() {
            let style = ProgressStyle::with_template(BAR).expect("the template is constant");
            let bar = ProgressBar::new(total).with_style(style);
            let bar = bar.with_finish(ProgressFinish::AndClear);
            return Box::new(move |done| bar.set_position(done));
        }
        let told = AtomicU64::new(0);
        Box::new(move |done| {
            let part = done / total.div_ceil(PARTS).max(1);
            if part > told.fetch_max(part, Ordering::Relaxed) && part < PARTS {
                out::note(&format!("  {}%", part * 100 / PARTS));
            }
        })
    }

    fn is_attended(&self) -> bool {
        // Some CI services give a job a terminal, at which nobody sits.
        let is_ci = std::env::var_os("CI").is_some_and(|it| !it.is_empty() && it != "false");
        io::stdin().is_terminal() && io::stderr().is_terminal() && !is_ci
    }

    fn confirm(&self, question: &str) -> bool {
        self.alone(|| {
            let terminal = Term::stderr();
            let _ = terminal.write_str(&format!("{question} [y/N] "));
            // One key, so that Ctrl-C is heard even while signals wait to be handled.
            let agreed = matches!(terminal.read_char(), Ok('y' | 'Y'));
            out::note(if agreed { "yes" } else { "no" });
            agreed
        })
    }
}
