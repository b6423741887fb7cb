//! `thinkgate export`: the audit log as JSON Lines.

use std::io::{BufWriter, Write};
use std::pin::pin;

use futures::TryStreamExt;
use jiff::Timestamp;
use thinkgate::service::exported;
use thinkgate::store::{LogFilter, Outcome, Store};

use super::serve::StoreArgs;
use crate::Exit;
use crate::options::instant;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreArgs,
    /// pass, review, send_back, deny, shadow or not_checked
    #[arg(long, value_parser = by_name::<Outcome>)]
    outcome: Option<Outcome>,
    /// Only drafts that call this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only drafts in which this rule fired
    #[arg(long)]
    rule: Option<String>,
    /// Only this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only decisions from this time on
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    since: Option<Timestamp>,
    /// Only decisions before this time
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    until: Option<Timestamp>,
}

/// Reads a choice by the name that it has in JSON.
pub(super) fn by_name<T: serde::de::DeserializeOwned>(name: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(name.into())
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let Args { store, outcome, tool, rule, conversation: conversation_id, since, until } = args;
    let config = store.config()?;
    // Opening would create it, and an empty export would hide the mistake.
    if let Some(file) = config.db.strip_prefix("sqlite://") {
        anyhow::ensure!(
            std::fs::exists(file)?,
            "there is no database at `{file}`; name the server's with `--db`"
        );
    }
    let filter = LogFilter { outcome, tool, rule, conversation_id, since, until };
    let mut lines = pin!(exported(Store::open(&config.db).await?, filter, config.audit));
    let mut out = BufWriter::new(std::io::stdout());
    while let Some(line) = lines.try_next().await? {
        writeln!(out, "{line}")?;
    }
    out.flush()?;
    Ok(Exit::Success)
}
