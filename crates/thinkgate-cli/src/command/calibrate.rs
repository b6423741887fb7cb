//! `thinkgate calibrate`: fits a pack to a judge from logs.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures::StreamExt;
use thinkgate::{Checker, Pack, Profile};
use thinkgate_eval::calibrate::{CalibrationOptions, Observations, observer};
use thinkgate_eval::episode;
use thinkgate_eval::replay::replay;

use crate::Exit;
use crate::logs::Reading;
use crate::options::GateArgs;
use crate::output::{ReportArgs, is_new_or_empty, write_file, write_pack};

#[derive(clap::Args)]
pub struct Args {
    /// Logs, with or without labels, in any form that `replay` reads
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The share of good calls that the judge may flag, over all questions
    #[arg(long, value_name = "SHARE", default_value_t = CalibrationOptions::default().budget, value_parser = budget)]
    budget: f64,
    /// Into how many groups the tasks are split for the held-out figures
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(2..))]
    folds: u8,
    /// Write the fit into the pack in this folder; an empty or new one first gets a copy of the pack
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Report, but write no fit
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
    #[command(flatten)]
    output: ReportArgs,
    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.gate.pack.is_some(), "name the pack to fit with `--pack`");
    ensure!(
        args.gate.profile != Some(Profile::Paper),
        "the paper profile fits no thresholds; leave out `--profile`"
    );
    let checker = Checker::open(&args.gate.settings())?.with_options(|options| options.shadow = false);
    let pack = checker.gate().pack();
    let folder = (!args.dry_run).then(|| args.destination(pack)).transpose()?;
    let mut observations = Observations::new(&checker)?;

    let (mut reading, logs) = Reading::start(&args.files);
    let (observer, ignores_tools) = (observer(&checker), args.gate.tools.is_some());
    let mut results = episode::map(logs, move |mut episode| {
        let observer = observer.clone();
        episode.tools.take_if(|_| ignores_tools);
        async move { replay(&observer, episode).await }
    });
    while let Some(result) = results.next().await {
        if let Some(replayed) = reading.take(result) {
            reading.mind_clock(&replayed);
            observations.add(&replayed);
        }
    }
    let exit = reading.finish()?;

    let calibration =
        observations.calibrate(CalibrationOptions { budget: args.budget, folds: args.folds.into() })?;
    if let Some(folder) = folder {
        if !holds_pack(&folder) {
            write_pack(&folder, pack)?;
        }
        let path = folder.join(calibration.file_name());
        write_file(&path, &calibration.file_text())?;
        writeln!(std::io::stderr(), "Wrote {}.", path.display())?;
    }
    args.output.publish(&calibration.report())?;
    Ok(exit)
}

impl Args {
    /// Checked before the judge does its work.
    fn destination(&self, pack: &Pack) -> anyhow::Result<PathBuf> {
        let folder = self.out.as_ref().or(pack.files.folder.as_ref());
        let folder = folder
            .context("a bundled pack cannot be changed; name a folder for a fitted copy with `--out`")?;
        if holds_pack(folder) {
            let other = Pack::load(folder)?.name;
            ensure!(other == pack.name, "{} holds the pack `{other}`, not `{}`", folder.display(), pack.name);
        } else {
            ensure!(is_new_or_empty(folder), "{} is not empty, and holds no pack", folder.display());
        }
        Ok(folder.clone())
    }
}

fn holds_pack(folder: &Path) -> bool {
    folder.join("pack.toml").exists()
}

fn budget(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=0.5).contains(share))
        .ok_or("expected a share from 0 to 0.5, such as 0.02")
}
