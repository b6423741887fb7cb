//! `thinkgate report`: task success of one run, or of several side by side.

use std::path::PathBuf;

use futures::StreamExt;
use thinkgate_eval::episode;
use thinkgate_eval::runs::{Run, compare};

use crate::logs::Reading;
use crate::output::ReportArgs;
use crate::{Exit, input};

#[derive(clap::Args)]
pub struct Args {
    /// One file of scored episodes for each run. The others are compared with the first
    #[arg(required = true, num_args = 1..=26, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// For the bootstrap
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: ReportArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (mut runs, mut exit) = (Vec::new(), Exit::Success);
    for path in &args.runs {
        let mut run = Run::new(input::name(path));
        let (mut reading, logs) = Reading::start(std::slice::from_ref(path));
        let mut episodes = episode::read(logs);
        while let Some(read) = episodes.next().await {
            reading.take(read).iter().for_each(|episode| run.add(episode));
        }
        if reading.finish()? != Exit::Success {
            exit = Exit::Unusable;
        }
        runs.push(run);
    }
    args.output.publish(&compare(&runs, args.seed)?)?;
    Ok(exit)
}
