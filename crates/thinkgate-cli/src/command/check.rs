//! `thinkgate check`: one draft in, one verdict out.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use thinkgate::text::without_bom;
use thinkgate::{Decision, Verdict};

use crate::options::GateArgs;
use crate::terminal::{DIM, plain};
use crate::{Exit, input, show};

const MAX_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A message array, or an object with `messages`; the last message is the draft. `-` reads standard input
    file: PathBuf,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateArgs,
}

/// What an object may hold beside its messages and tools.
#[derive(Default, Deserialize)]
struct Circumstances {
    context: Option<Map<String, Value>>,
    request_review: Option<bool>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let checker = args.gate.checker()?;
    let name = || input::name(&args.file);
    let text = read(&args.file)?;
    let text = without_bom(&text).trim_start();
    let log = thinkgate_wire::read_log(text).with_context(name)?;
    let given: Circumstances = if text.starts_with('{') {
        serde_json::from_str(text).with_context(name)?
    } else {
        Circumstances::default()
    };

    let mut draft = checker.draft(log.conversation).with_context(name)?;
    draft.tools = log
        .tools
        .filter(|_| args.gate.tools.is_none())
        .map(|tools| serde_json::from_str(tools.get()))
        .transpose()
        .with_context(name)?;
    draft.request_review = given.request_review.unwrap_or_default();
    let mut context = given.context.unwrap_or_default();
    context.retain(|member, _| draft.context.get(member).is_none());
    draft.add_context(context);
    let verdict = checker.check(&draft).await.verdict;

    let mut out = anstream::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&verdict)?)?;
    } else {
        show::verdict(&mut out, &verdict, draft.conversation().messages())?;
        footer(&mut out, &verdict)?;
    }
    Ok(if verdict.decision == Decision::Pass { Exit::Success } else { Exit::Flagged })
}

fn read(path: &Path) -> anyhow::Result<String> {
    let text =
        std::io::read_to_string(input::open(path)?.take(MAX_BYTES + 1)).with_context(|| input::name(path))?;
    ensure!(
        text.len() as u64 <= MAX_BYTES,
        "{}: a conversation may have at most {MAX_BYTES} bytes",
        input::name(path)
    );
    Ok(text)
}

fn footer(out: &mut impl Write, verdict: &Verdict) -> std::io::Result<()> {
    if let Some(feedback) = &verdict.feedback {
        writeln!(out, "\nThe agent is told:")?;
        feedback.lines().try_for_each(|line| writeln!(out, "  {DIM}│{DIM:#} {}", plain(line, 2000)))?;
    }
    let identity = &verdict.identity;
    writeln!(
        out,
        "\n{DIM}pack {} {}, judge {}{DIM:#}",
        plain(&identity.pack, 80),
        identity.pack_hash,
        identity.judge
    )
}
