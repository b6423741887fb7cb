//! Asks for some files, and sends back what is wrong with them a bounded number of times.

use serde_json::json;

use crate::error::CompileError;
use crate::exchange::{Event, Exchange};
use crate::prompts::render;
use crate::reply::Files;

const FIX_ROUNDS: usize = 3;
const PROBLEMS_SHOWN: usize = 30;

/// Files that can be used, though perhaps not all of them work.
pub struct Usable<T> {
    pub value: T,
    pub problems: Vec<String>,
}

/// Gives the attempt with the fewest problems. `examine` fails if the files cannot be used at all.
pub async fn settle<T>(
    exchange: &Exchange,
    name: &str,
    task: &str,
    mut files: Files,
    examine: impl Fn(&Files) -> Result<Usable<T>, Vec<String>>,
) -> Result<(T, Files), CompileError> {
    let mut best: Option<(usize, T, Files)> = None;
    let (mut problems, mut unreadable) = (Vec::new(), None);
    for round in 0..=FIX_ROUNDS {
        let asked = if round == 0 { name.to_owned() } else { format!("{name}.fix-{round}") };
        let shown: Vec<_> = unreadable.iter().chain(&problems).take(PROBLEMS_SHOWN).collect();
        let prompt = render("frame.md", &json!({"task": task, "files": files.text(), "problems": shown}));
        unreadable = exchange.ask(&asked, &prompt).await?.map(|newer| files.update(newer)).err();
        if unreadable.is_some() {
            exchange.tell(Event::Faulty(&asked, unreadable.as_slice()));
            continue;
        }
        problems = match examine(&files) {
            Ok(Usable { value, problems }) if problems.is_empty() => return Ok((value, files)),
            Ok(Usable { value, problems }) => {
                if best.as_ref().is_none_or(|(fewest, ..)| problems.len() <= *fewest) {
                    best = Some((problems.len(), value, files.clone()));
                }
                problems
            }
            Err(problems) => problems,
        };
        exchange.tell(Event::Faulty(&asked, &problems));
    }
    best.map(|(_, value, files)| (value, files)).ok_or_else(|| CompileError::NoUsableReply {
        name: name.into(),
        tries: FIX_ROUNDS + 1,
        cause: unreadable.into_iter().chain(problems).next().unwrap_or_default(),
        reply: exchange.reply_path(name),
    })
}
