//! `thinkgate completions`.

use std::io::Write;

use clap::CommandFactory;

use crate::{Cli, Exit};

#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(thinkgate completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "thinkgate", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}
