//! The logs named on a command line, read with a progress bar.

use std::io::BufReader;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use thinkgate_eval::episode::{Broken, LogFile};

use thinkgate_eval::replay::Replayed;

use crate::{Exit, input, terminal};

/// Beyond this many, broken lines are only counted: the file is probably no log at all.
const BROKEN_SHOWN: u64 = 1000;
const BUFFER_BYTES: usize = 1 << 16;

pub struct Reading {
    pub bar: ProgressBar,
    pub episodes: u64,
    pub broken: u64,
    used_clock: bool,
}

impl Reading {
    /// Each file is opened when its turn comes.
    pub fn start(paths: &[PathBuf]) -> (Self, impl Iterator<Item = LogFile> + Send + use<>) {
        let size = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} read, {msg} {elapsed}");
        let bar = ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let reading = Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            episodes: 0,
            broken: 0,
            used_clock: false,
        };
        let bar = reading.bar.clone();
        let open = move |path: PathBuf| {
            let reader =
                input::open(&path).map_err(|error| std::io::Error::other(error.root_cause().to_string()));
            let counted =
                |reader| Box::new(BufReader::with_capacity(BUFFER_BYTES, bar.wrap_read(reader))) as _;
            LogFile { name: input::name(&path), reader: reader.map(counted), path: Some(path) }
        };
        (reading, Vec::from(paths).into_iter().map(open))
    }

    /// Warns, once, if the clock stood in for a time that the log lacks.
    pub fn mind_clock(&mut self, replayed: &Replayed) {
        if replayed.used_clock && !std::mem::replace(&mut self.used_clock, true) {
            let advice = "the log has no timestamps, so its calls are checked at today's date; set `--now`";
            self.bar.suspend(|| terminal::warn(advice));
        }
    }

    /// Counts an episode, or reports why there is none.
    pub fn take<T>(&mut self, read: Result<T, Broken>) -> Option<T> {
        match &read {
            Ok(_) => {
                self.episodes += 1;
                self.bar.set_message(format!("{} episodes done,", self.episodes));
            }
            Err(broken) => {
                self.broken += 1;
                if self.broken <= BROKEN_SHOWN {
                    self.bar.suspend(|| terminal::report(&broken.clone().into()));
                }
            }
        }
        read.ok()
    }

    /// Logs with no episode at all are as unusable as broken ones.
    pub fn finish(self) -> anyhow::Result<Exit> {
        self.bar.finish_and_clear();
        anyhow::ensure!(self.episodes > 0, "the logs hold no episode that can be read");
        if self.broken > BROKEN_SHOWN {
            terminal::warn(format!("{} more entries could not be read", self.broken - BROKEN_SHOWN));
        }
        Ok(if self.broken == 0 { Exit::Success } else { Exit::Unusable })
    }
}
