//! Runs a pack's JavaScript with no file, network, clock or memory of earlier checks.
//!
//! Each engine lives on a thread of its own. A few built-ins never poll QuickJS's interrupt hook,
//! so only a caller that can walk away can promise an answer on time.

mod data;
mod engine;
mod host;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::gate::Scene;
use crate::{Evidence, FileError, SourceFile};
use engine::Engine;

const TIME_LIMIT: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_millis(250);
const MEMORY_LIMIT: usize = 64 << 20;
const STACK_LIMIT: usize = 512 << 10;
const THREAD_STACK: usize = 8 << 20;
/// Past this many threads still stuck in earlier checks, scripts fail at once.
const MOST_ABANDONED: usize = 16;

pub const FILE_NAME: &str = "checks.js";

pub struct Script {
    program: Arc<Program>,
    idle: Mutex<Vec<Worker>>,
    abandoned: Arc<AtomicUsize>,
}

struct Program {
    source: String,
    /// The top-level functions.
    names: Vec<String>,
}

/// What one function gave.
pub struct Evaluation {
    /// Null when a record that it needs is missing.
    pub value: Result<Value, String>,
    pub read: Vec<Evidence>,
    pub missing: Vec<Missing>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    pub kind: String,
    pub key: Vec<String>,
    pub stale: bool,
    /// The script used `find`, and so went on without it.
    pub optional: bool,
}

struct Job {
    scene: Scene,
    functions: Vec<usize>,
}

struct Worker {
    jobs: SyncSender<Job>,
    /// The evaluations, and whether the engine can take another job.
    results: Receiver<(Vec<Evaluation>, bool)>,
    /// Threads do not survive a fork, as under Python's multiprocessing.
    process: u32,
    abandoned: Arc<Mutex<Option<Abandoned>>>,
}

/// Counts a thread as abandoned until it ends.
struct Abandoned(Arc<AtomicUsize>);

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Script {
    /// Fails on a syntax error, or if the top level throws or overruns.
    pub fn compile(file: SourceFile<'_>) -> Result<Self, FileError> {
        static DECLARATION: LazyLock<Regex> =
            crate::pattern!(r"(?m-u)^[ \t]*(?:function\s+|const\s+)([A-Za-z_]\w*)\s*[(=]");
        static PLACE: LazyLock<Regex> = crate::pattern!(r" \(checks\.js:(\d+)\)$");
        if let Some(line) = file.text.lines().position(|line| line.starts_with("async function")) {
            let error = file.error_on_line(line + 1, "a function cannot be `async`");
            return Err(error.with_help("scripts have nothing to wait for; remove the word"));
        }
        let mut names: Vec<String> =
            DECLARATION.captures_iter(file.text).map(|found| found[1].to_owned()).collect();
        names.sort();
        names.dedup();
        let candidates = Arc::new(Program { source: file.text.to_owned(), names });
        let (sender, receiver) = sync_channel(1);
        let inspect = move || {
            drop(sender.send(Engine::new(&candidates).and_then(|engine| engine.functions(&candidates))))
        };
        let inspected = spawn(inspect)
            .and_then(|()| receiver.recv_timeout(4 * TIME_LIMIT).unwrap_or_else(|_| Err(overran())));
        let names = inspected.map_err(|cause| {
            let error = match PLACE.captures(&cause).and_then(|place| place[1].parse().ok()) {
                Some(line) => file.error_on_line(line, PLACE.replace(&cause, "")),
                None => file.error(None, &cause),
            };
            error.with_help("the file is plain JavaScript: top-level functions and constants, with no `import` or `export`")
        })?;
        let program = Arc::new(Program { source: file.text.to_owned(), names });
        Ok(Self { program, idle: Mutex::default(), abandoned: Arc::default() })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.program.names.iter().map(String::as_str)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.program.names.binary_search_by(|known| known.as_str().cmp(name)).ok()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// Calls each named function on the scene's call. All of them share one time limit.
    pub fn run(&self, scene: &Scene, names: &[&str]) -> Vec<Evaluation> {
        let functions = names.iter().map(|name| self.position(name).unwrap_or(usize::MAX)).collect();
        self.dispatch(Job { scene: scene.clone(), functions })
            .unwrap_or_else(|cause| names.iter().map(|_| Evaluation::failed(&cause)).collect())
    }

    fn dispatch(&self, job: Job) -> Result<Vec<Evaluation>, String> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = idle().pop().filter(|worker| worker.process == std::process::id());
        let worker = waiting.map_or_else(|| self.start_worker(), Ok)?;
        worker.jobs.send(job).map_err(|_| "the script engine stopped")?;
        let Ok((evaluations, reusable)) = worker.results.recv_timeout(TIME_LIMIT + GRACE) else {
            self.abandoned.fetch_add(1, Ordering::Relaxed);
            *worker.abandoned.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(Abandoned(self.abandoned.clone()));
            return Err(overran());
        };
        if reusable {
            idle().push(worker);
        }
        Ok(evaluations)
    }

    fn start_worker(&self) -> Result<Worker, String> {
        if self.abandoned.load(Ordering::Relaxed) >= MOST_ABANDONED {
            return Err(format!("{MOST_ABANDONED} earlier runs of the script are still stuck"));
        }
        let (jobs, inbox) = sync_channel::<Job>(1);
        let (outbox, results) = sync_channel(1);
        let (report, started) = sync_channel(1);
        let worker = Worker { jobs, results, process: std::process::id(), abandoned: Arc::default() };
        let (program, abandoned) = (self.program.clone(), worker.abandoned.clone());
        spawn(move || {
            let _counted_until_the_thread_ends = abandoned;
            let engine = Engine::new(&program);
            let _ = report.send(engine.as_ref().map(drop).map_err(Clone::clone));
            let Ok(engine) = engine else { return };
            for job in inbox {
                let _ = outbox.send(engine.run(job));
            }
        })?;
        // Starting runs none of the pack's code, so it is not charged to the script's time.
        started.recv().map_err(|_| "the script engine did not start")??;
        Ok(worker)
    }
}

impl Evaluation {
    fn failed(cause: &str) -> Self {
        Self { value: Err(cause.to_owned()), read: Vec::new(), missing: Vec::new() }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    let builder = std::thread::Builder::new().name("thinkgate-script".into()).stack_size(THREAD_STACK);
    builder.spawn(work).map(drop).map_err(|error| format!("the script engine did not start: {error}"))
}

fn overran() -> String {
    format!("the script ran for more than {} ms", TIME_LIMIT.as_millis())
}
