//! `thinkgate test`: runs a pack's own cases.

use std::io::{self, Write};

use anyhow::ensure;
use thinkgate::Checker;
use thinkgate_eval::cases::{self, CaseOutcome, CaseReport};

use crate::options::GateArgs;
use crate::terminal::{DIM, GREEN, RED, YELLOW, plain};
use crate::{Exit, show};

#[derive(clap::Args)]
#[command(after_help = "The cases script the judge's answers, unless `--judge` names one.")]
pub struct Args {
    /// The pack, in place of `--pack`
    #[arg(value_name = "DIR")]
    folder: Option<String>,
    /// Show the verdict of every case, not only of those that fail
    #[arg(long, short)]
    verbose: bool,
    /// Also fail if a rule, step or reference is triggered by no case
    #[arg(long)]
    strict: bool,
    /// Print the outcomes as JSON
    #[arg(long, conflicts_with = "verbose")]
    json: bool,
    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(mut args: Args) -> anyhow::Result<Exit> {
    args.gate.pack = args.folder.or(args.gate.pack);
    ensure!(args.gate.pack.is_some(), "name the pack to test, as in `thinkgate test my-pack`");
    let report = match args.gate.judge.spec {
        Some(_) => cases::run_judged(&args.gate.checker()?).await?,
        None => cases::run_scripted(&Checker::with_judge(&args.gate.settings(), None)?)?,
    };
    ensure!(!report.cases.is_empty(), "the pack has no cases; write them in `cases/*.toml`");

    let mut out = anstream::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        for outcome in report.cases.iter().filter(|case| args.verbose || !case.passed()) {
            case(&mut out, outcome)?;
        }
        totals(&mut out, &report)?;
    }
    let failed = report.failures().next().is_some() || args.strict && !report.untriggered.is_empty();
    Ok(if failed { Exit::Flagged } else { Exit::Success })
}

fn case(out: &mut impl Write, case: &CaseOutcome) -> io::Result<()> {
    let (style, word) = if case.passed() { (GREEN, "ok") } else { (RED, "FAILED") };
    writeln!(out, "{style}{word}{style:#} {}", plain(&case.to_string(), 2000))?;
    show::verdict(out, &case.verdict, case.conversation.messages())?;
    writeln!(out)
}

fn totals(out: &mut impl Write, report: &CaseReport) -> io::Result<()> {
    let cases::Untriggered { rules, steps, references } = &report.untriggered;
    for (kind, names) in [("rules", rules), ("steps", steps), ("references", references)] {
        if !names.is_empty() {
            writeln!(
                out,
                "{YELLOW}{kind} that no case triggers{YELLOW:#}: {}",
                plain(&names.join(", "), usize::MAX)
            )?;
        }
    }
    let failed = report.failures().count();
    let style = if failed == 0 { GREEN } else { RED };
    writeln!(out, "{style}{} passed, {failed} failed{style:#}", report.cases.len() - failed)?;
    match report.cases.first().filter(|_| !report.scripted) {
        Some(case) => writeln!(out, "{DIM}judge {}{DIM:#}", case.verdict.identity.judge),
        None => writeln!(
            out,
            "{DIM}The judge was scripted, so this tests the rules and no model. `--judge` tests one.{DIM:#}"
        ),
    }
}
