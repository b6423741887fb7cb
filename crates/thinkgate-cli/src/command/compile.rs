//! `thinkgate compile`: turns a policy document into a tested pack.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use futures::StreamExt;
use jiff::Timestamp;
use thinkgate::Settings;
use thinkgate_compile::{CompileError, Compiler, Destination, Event, Exchange, Logs, Model, Sources};
use thinkgate_eval::episode::{self, Episode};
use thinkgate_wire::{Llm, Usage};

use crate::logs::Reading;
use crate::options::{JudgeArgs, instant};
use crate::output::{ReportArgs, write_file};
use crate::{Exit, terminal};

/// They are held in memory, and the judge reads them all.
const MOST_EPISODES: usize = 2000;
/// Anthropic requires a limit, and a group's rules with their cases are long.
const ANTHROPIC_MAX_TOKENS: u32 = 32_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("author").args(["model", "exchange"]).required(true).multiple(true))]
pub struct Args {
    /// The policy, as Markdown or plain text
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The tool schemas, as an OpenAI, Anthropic or MCP list
    #[arg(long, value_name = "FILE")]
    tools: PathBuf,
    /// The pack's folder; edits that it holds are never overwritten
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Recorded conversations, in any form that `replay` reads; the model sees excerpts
    #[arg(long, value_name = "FILE", num_args = 1..)]
    logs: Vec<PathBuf>,
    /// The model that writes the pack: openai:MODEL, for any compatible server, or anthropic:MODEL
    #[arg(long)]
    model: Option<String>,
    /// The model's endpoint [default: OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider's]
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// The longest reply [default: 32000 for Anthropic, else the endpoint's own]
    #[arg(long, value_name = "COUNT", requires = "model")]
    max_tokens: Option<u32>,
    /// Keep prompts and replies here; without --model, exit with status 3 until each prompt has its reply
    #[arg(long, value_name = "DIR")]
    exchange: Option<PathBuf>,
    /// An example of the trusted data that the application passes, as a JSON object
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// The time of the logged calls [default: their own timestamps]
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    now: Option<Timestamp>,
    /// Do not send flagged calls from the logs back to the model
    #[arg(long)]
    no_repair: bool,
    #[command(flatten)]
    output: ReportArgs,
    #[command(flatten)]
    judge: JudgeArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let destination = Destination::open(&args.out)?;
    let sources = Sources::read(&destination.name(), &args.policy, &args.tools)?;
    let context = Settings { context: args.context.clone(), ..Settings::default() }.load_context()?;
    let logs = Logs { episodes: episodes(&args.logs).await?, now: args.now, context };
    let (model, judge) = (args.model()?, args.judge.open()?);
    let folder = args.exchange.clone().map_or_else(|| own_exchange(&destination), Ok)?;
    let spent = Arc::new(Mutex::new(Usage::default()));
    let counter = spent.clone();
    let exchange = Exchange::new(&folder, model, move |event| show(event, &counter));

    let compiled =
        Compiler { sources, logs, exchange, destination, judge, repairs: !args.no_repair }.run().await;
    if args.model.is_some() {
        say(format!("This run used {}.", tokens(*spent.lock().unwrap_or_else(PoisonError::into_inner))));
    }
    let compiled = match compiled {
        Err(CompileError::Waiting(prompts)) => return list_waiting(&prompts),
        other => other?,
    };
    args.output.publish(&compiled.report)?;
    if let Some(conflict) = &compiled.conflict {
        let advice = "Carry your edits over to the new version, and then put it in the old one's place.";
        terminal::warn(format!("{} is unchanged, since {conflict}. {advice}", args.out.display()));
    }
    say(format!("Wrote {}.", compiled.folder.display()));
    Ok(if compiled.is_proven && compiled.conflict.is_none() { Exit::Success } else { Exit::Flagged })
}

impl Args {
    fn model(&self) -> anyhow::Result<Option<Model>> {
        let Some(name) = &self.model else { return Ok(None) };
        let llm = Llm::open(thinkgate::judge::http_client().build()?, name, self.base_url.as_deref())?;
        let usual = name.starts_with("anthropic:").then_some(ANTHROPIC_MAX_TOKENS);
        Ok(Some(Model { llm, max_tokens: self.max_tokens.or(usual) }))
    }
}

async fn episodes(paths: &[PathBuf]) -> anyhow::Result<Vec<Episode>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let (mut reading, logs) = Reading::start(paths);
    let read = episode::read(logs).filter_map(|entry| std::future::ready(reading.take(entry)));
    let mut episodes: Vec<_> = read.take(MOST_EPISODES + 1).collect().await;
    reading.finish()?;
    if episodes.len() > MOST_EPISODES {
        terminal::warn(format!("only the first {MOST_EPISODES} episodes of the logs are used"));
        episodes.pop();
    }
    Ok(episodes)
}

/// It is kept out of version control, since prompts quote the logs.
fn own_exchange(destination: &Destination) -> anyhow::Result<PathBuf> {
    let folder = destination.beside("exchange");
    write_file(&folder.join(".gitignore"), "*\n")?;
    Ok(folder)
}

fn list_waiting(prompts: &[impl AsRef<Path>]) -> anyhow::Result<Exit> {
    say(
        "Have a model answer each NAME.prompt.md below, save its whole reply beside it as NAME.reply.md, and run this again.",
    );
    for prompt in prompts {
        writeln!(std::io::stdout(), "{}", prompt.as_ref().display())?;
    }
    Ok(Exit::Waiting)
}

fn show(event: Event<'_>, spent: &Mutex<Usage>) {
    match event {
        Event::Asking(name) => say(format!("{name}: asking the model")),
        Event::Answered(name, usage) => {
            *spent.lock().unwrap_or_else(PoisonError::into_inner) += usage;
            say(format!("{name}: answered, for {}", tokens(usage)));
        }
        Event::Read(name) => say(format!("{name}: read the saved reply")),
        Event::SetAside(name) => {
            say(format!("{name}: the saved reply is to another version of the prompt; set aside"))
        }
        Event::Faulty(name, problems) => {
            problems.iter().for_each(|problem| say(format!("{name}: {problem}")))
        }
        Event::Judged(done, total) if done % 10 == 0 || done == total => {
            say(format!("filters: the judge has read {done} of {total} episodes"));
        }
        Event::Judged(..) => {}
    }
}

fn tokens(usage: Usage) -> String {
    format!("{} input and {} output tokens", usage.input_tokens, usage.output_tokens)
}

fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", terminal::plain(line.as_ref(), 400));
}
