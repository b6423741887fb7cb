//! `thinkgate replay`: checks every draft of recorded episodes.

use std::io::{self, Write};
use std::path::PathBuf;

use futures::StreamExt;
use thinkgate::Verdict;
use thinkgate_eval::episode::{self, Label};
use thinkgate_eval::replay::{Checked, Replayed, Summary, replay};

use crate::logs::Reading;
use crate::options::GateArgs;
use crate::output::ReportArgs;
use crate::terminal::{self, DIM, plain};
use crate::{Exit, show};

#[derive(clap::Args)]
pub struct Args {
    /// Logs: an episode a line, or one JSON document. `-` reads standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print only one JSON object for each checked call
    #[arg(long, conflicts_with_all = ["json", "show"])]
    jsonl: bool,
    /// List these calls in full, before the summary
    #[arg(long, value_name = "WHICH", value_delimiter = ',', conflicts_with = "json")]
    show: Vec<Which>,
    #[command(flatten)]
    output: ReportArgs,
    #[command(flatten)]
    gate: GateArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Which {
    /// Every call or turn end that did not pass
    Flagged,
    /// Flagged, though labelled correct
    FalseAlarms,
    /// Flagged, and incorrect or errored
    Catches,
    /// Passed, though incorrect or errored
    Misses,
    /// A script or the judge broke
    Failed,
    /// Has a finding in shadow
    Shadow,
    All,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let checker = args.gate.checker()?;
    let (mut reading, logs) = Reading::start(&args.files);
    let (worker, keeps_tools) = (checker.clone(), args.gate.tools.is_none());
    let mut results = episode::map(logs, move |mut episode| {
        let checker = worker.clone();
        episode.tools = episode.tools.filter(|_| keeps_tools);
        async move { replay(&checker, episode).await }
    });

    let (mut summary, mut used_clock) = (Summary::default(), false);
    while let Some(result) = results.next().await {
        let Some(replayed) = reading.take(result) else { continue };
        if replayed.used_clock && !std::mem::replace(&mut used_clock, true) {
            let advice = "the log has no timestamps, so its calls are checked at today's date; set `--now`";
            reading.bar.suspend(|| terminal::warn(advice));
        }
        summary.add(&replayed);
        let listed = args.list(&replayed)?;
        if !listed.is_empty() {
            reading.bar.suspend(|| anstream::stdout().write_all(&listed))?;
        }
    }
    summary.broken = reading.broken;
    let exit = reading.finish()?;
    let report = summary.report(checker.gate().identity());
    if args.jsonl { args.output.save(&report) } else { args.output.publish(&report) }?;
    Ok(exit)
}

impl Args {
    fn list(&self, replayed: &Replayed) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for checked in replayed.checked() {
            if self.jsonl && checked.is_call() {
                serde_json::to_writer(&mut out, &checked.line())?;
                out.push(b'\n');
            } else if self.show.iter().any(|which| which.covers(checked)) {
                in_full(&mut out, checked)?;
            }
        }
        Ok(out)
    }
}

impl Which {
    fn covers(self, checked: Checked<'_>) -> bool {
        match self {
            Self::Flagged => checked.is_flagged(),
            Self::FalseAlarms => checked.is_flagged() && checked.label == Label::Correct,
            Self::Catches => checked.is_flagged() && checked.label.is_bad(),
            Self::Misses => !checked.is_flagged() && checked.label.is_bad(),
            Self::Failed => !checked.verdict.failed_checks.is_empty(),
            Self::Shadow => !checked.verdict.shadow_findings.is_empty(),
            Self::All => true,
        }
    }
}

fn in_full(out: &mut impl Write, checked: Checked<'_>) -> io::Result<()> {
    let (name, index, label) = (checked.episode.name(), checked.message_index(), checked.label.as_str());
    writeln!(out, "{DIM}{}, message {index}, {label}{DIM:#}", plain(&name, 200))?;
    let mut verdict: Verdict = checked.draft.verdict.clone();
    let mut messages = checked.messages().to_vec();
    if let Some(draft) = messages.last_mut().filter(|_| checked.is_call()) {
        draft.calls = vec![draft.calls.swap_remove(checked.offset)];
        verdict.calls = vec![checked.verdict.clone()];
    }
    show::verdict(out, &verdict, &messages)?;
    writeln!(out)
}
