//! Task success of whole runs, and the difference between two of them.

use std::collections::BTreeMap;

use thinkgate::Role;

use crate::episode::{Episode, Tokens};
use crate::report::{Cell, Plot, Report, Section, Series, Table};
use crate::statistics::{Estimate, bootstrap, paired_bootstrap, pass_all, pass_any};

/// Beyond this, the rows of pass^k would say nothing new.
const LARGEST_K: u64 = 16;
/// A bootstrap needs about this many.
const FEW_TASKS: usize = 20;

/// The episodes of one run of an agent over a set of tasks.
#[derive(Default)]
pub struct Run {
    name: String,
    tasks: BTreeMap<String, Trials>,
    unscored: u64,
    sent_back: u64,
    tokens: Tokens,
    episodes_with_tokens: u64,
    lists_failures_only: bool,
}

#[derive(Clone, Copy, Default)]
struct Trials {
    solved: u64,
    total: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    #[error("{0}: no episode has a `reward`; a BFCL result file needs its score file beside it")]
    Unscored(String),
    #[error("{0}: a BFCL score file lists failures only; name the result file instead")]
    FailuresOnly(String),
    #[error("{0} and {1} share no task, so they cannot be compared; episodes are paired by `task_id`")]
    NoSharedTask(String, String),
}

/// pass^k or pass@k, of one task.
#[derive(Clone, Copy)]
struct Measure {
    sign: char,
    k: u64,
}

impl Run {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn add(&mut self, episode: &Episode) {
        self.lists_failures_only |= episode.listed_as_failure;
        let Some(solved) = episode.solved else { return self.unscored += 1 };
        let trials = self.tasks.entry(episode.task_name()).or_default();
        trials.solved += u64::from(solved);
        trials.total += 1;
        self.sent_back += episode.sent_back.unwrap_or_else(|| feedback_count(episode));
        self.tokens = self.tokens.plus(episode.tokens.unwrap_or_default());
        self.episodes_with_tokens += u64::from(episode.tokens.is_some());
    }

    fn episodes(&self) -> u64 {
        self.tasks.values().map(|trials| trials.total).sum()
    }

    fn per_episode(&self, tokens: u64) -> Cell {
        Cell::number(
            (self.episodes_with_tokens > 0).then(|| tokens as f64 / self.episodes_with_tokens as f64),
            0,
        )
    }
}

/// The drafts that the gate's feedback answers in the log.
fn feedback_count(episode: &Episode) -> u64 {
    const OPENINGS: [&str; 4] = [
        "` did not run:",
        "` was refused and did not run:",
        "too early to hand off. Still to do:",
        "Your reply was not sent:",
    ];
    let is_feedback =
        |text: &str| text.lines().any(|line| OPENINGS.iter().any(|opening| line.ends_with(opening)));
    let replies = episode.conversation.messages().split(|message| message.role == Role::Assistant).skip(1);
    replies.filter(|replies| replies.iter().any(|message| is_feedback(&message.text))).count() as u64
}

impl Measure {
    fn of(self, trials: Trials) -> f64 {
        let chance = if self.sign == '^' { pass_all } else { pass_any };
        chance(trials.solved, trials.total, self.k).unwrap_or(f64::NAN)
    }

    fn name(self) -> String {
        format!("pass{}{}", self.sign, self.k)
    }
}

/// Compares each further run with the first, on the tasks that all of them have.
pub fn compare(runs: &[Run], seed: u64) -> Result<Report, RunError> {
    let tasks = shared_tasks(runs)?;
    let trials: Vec<Vec<Trials>> =
        runs.iter().map(|run| tasks.iter().map(|task| run.tasks[*task]).collect()).collect();
    let most = trials.iter().flatten().map(|trials| trials.total).min().unwrap_or(1).min(LARGEST_K);
    let measures =
        (1..=most).map(|k| Measure { sign: '^', k }).chain((2..=most).map(|k| Measure { sign: '@', k }));

    let letters: Vec<_> = ('A'..='Z').take(runs.len()).map(String::from).collect();
    let differences = letters.iter().skip(1).map(|letter| format!("{letter} − A"));
    let mut table = Table::new(["measure".to_owned()].into_iter().chain(letters.clone()).chain(differences));
    let (mut bars, mut curves) = (Vec::new(), vec![Vec::new(); runs.len()]);
    for measure in measures {
        let values: Vec<Vec<f64>> =
            trials.iter().map(|run| run.iter().map(|task| measure.of(*task)).collect()).collect();
        let estimates: Vec<Estimate> = values.iter().filter_map(|run| bootstrap(run, seed)).collect();
        let change = |run: &Vec<f64>| {
            let pairs: Vec<_> = values[0].iter().copied().zip(run.iter().copied()).collect();
            paired_bootstrap(&pairs, seed).map(Cell::Change).into()
        };
        let shares = estimates.iter().copied().map(Cell::Share);
        table.row([measure.name().into()].into_iter().chain(shares).chain(values.iter().skip(1).map(change)));
        for ((letter, curve), estimate) in letters.iter().zip(&mut curves).zip(estimates) {
            curve.extend((measure.sign == '^').then_some((measure.k as f64, estimate.value)));
            bars.extend((measure.k == 1).then(|| (letter.clone(), estimate)));
        }
    }
    let series = letters.iter().cloned().zip(curves).map(|(name, points)| Series { name, points });
    let series = series.filter(|_| most > 1).collect();
    let mut success = Section::new("Task success")
        .note(format!("Tasks that every run has: {}. Trials that each of them has: {most}.", tasks.len()))
        .note("pass^k is the chance that k trials of a task all succeed; pass@k, that at least one does.")
        .note("Intervals are 95%, from 10,000 resamples of the tasks. Differences are paired by task.")
        .table(table)
        .plot(Plot::shares("pass^1", bars))
        .plot(Plot::Lines {
            title: "pass^k".into(),
            x: "k".into(),
            y: "share of tasks".into(),
            series,
            diagonal: false,
        });
    if tasks.len() < FEW_TASKS {
        success = success.note("With so few tasks, the intervals are too narrow to rely on.");
    }
    Ok(Report::new("Runs").sections([overview(runs, &letters), success]))
}

fn shared_tasks(runs: &[Run]) -> Result<Vec<&String>, RunError> {
    let Some(first) = runs.first() else { return Ok(Vec::new()) };
    let mut tasks: Vec<_> = first.tasks.keys().collect();
    for run in runs {
        tasks.retain(|task| run.tasks.contains_key(*task));
        match run.name.clone() {
            name if run.lists_failures_only => return Err(RunError::FailuresOnly(name)),
            name if run.tasks.is_empty() => return Err(RunError::Unscored(name)),
            name if tasks.is_empty() => return Err(RunError::NoSharedTask(first.name.clone(), name)),
            _ => {}
        }
    }
    Ok(tasks)
}

fn overview(runs: &[Run], letters: &[String]) -> Section {
    let columns =
        ["run", "file", "tasks", "episodes", "unscored", "drafts sent back", "input tokens", "output tokens"];
    let mut table = Table::new(columns);
    for (run, letter) in runs.iter().zip(letters) {
        let names = [letter, &run.name].map(|name| name.as_str().into());
        let counts = [run.tasks.len() as u64, run.episodes(), run.unscored, run.sent_back].map(Cell::from);
        let tokens = [run.tokens.input, run.tokens.output].map(|tokens| run.per_episode(tokens));
        table.row(names.into_iter().chain(counts).chain(tokens));
    }
    Section::new("Episodes")
        .note("Tokens are the agent's, per episode. Episodes with no reward are unscored, and left out.")
        .note(
            "Drafts sent back are those that the log shows; the proxy keeps its revisions in the audit log.",
        )
        .table(table)
}
