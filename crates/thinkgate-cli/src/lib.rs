//! The `thinkgate` command. It is a library too, so that the Python wheel can install it.

mod command;
mod input;
mod logs;
mod options;
mod output;
mod show;
mod terminal;

use std::ffi::OsString;

use clap::Parser;

/// How a command ended. A flagged draft and a breakdown exit differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    Success = 0,
    /// A draft did not pass, or a case failed.
    Flagged = 1,
    /// The input or the options could not be used.
    Unusable = 2,
    /// Prompts await their replies.
    Waiting = 3,
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

/// The gate between an LLM agent and its irreversible actions
#[derive(Parser)]
#[command(name = "thinkgate", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: command::Command,
}

/// Runs the command line, whose first word is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Exit {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { Exit::Unusable } else { Exit::Success };
        }
    };
    let run = || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(cli.command.worker_threads()).enable_all().build()?;
        let exit = runtime.block_on(cli.command.run());
        // A task that is blocked on standard input must not keep the process alive.
        runtime.shutdown_background();
        exit
    };
    run().unwrap_or_else(|error| {
        terminal::report(&error);
        Exit::Unusable
    })
}
