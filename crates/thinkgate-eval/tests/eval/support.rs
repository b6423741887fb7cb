//! A small pack, and episodes for it.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::{Value, json};
use thinkgate::judge::{Judge, Scripted};
use thinkgate::{Answer, Checker, GateOptions, Pack, PackFiles};
use thinkgate_eval::episode::{self, Broken, Episode, LogFile};
use thinkgate_eval::replay::{Replayed, replay};

pub const SHOP: &str = r#"
[tools]
read = ["look"]
write = ["pay"]
handoff = ["transfer"]

[rules.small]
tools = ["pay"]
"#;

pub const AGREED: &str = r#"
[rules.confirmed]
tools = ["pay"]
require = "agrees"

[questions.agrees]
ask = "Does the customer agree?"
statement = "The customer agrees."
view = "proposal"
"#;

const SCRIPT: &str = "function small(call) { return call.amount <= 100; }";

/// [`SHOP`], then `more`.
pub fn files(more: &str) -> PackFiles {
    let declarations = format!("format = 1\nname = \"shop\"\n{SHOP}{more}");
    PackFiles::from_iter([("pack.toml", declarations.as_str()), ("checks.js", SCRIPT)])
}

pub fn checker(files: PackFiles, judge: Option<Scripted>) -> Checker {
    let judge = judge.map(|judge| Arc::new(judge) as Arc<dyn Judge>);
    Checker::new(Pack::from_files(files).unwrap(), GateOptions::default(), judge)
}

/// Answers question `q` with the number after `q=` in the view, or else with a sure yes.
pub fn obedient() -> Option<Scripted> {
    Some(Scripted::new(|query| {
        let (view, key) = (query.view.to_string(), format!("{}=", query.id));
        let stated = view.split_whitespace().find_map(|word| word.strip_prefix(&key)?.parse().ok());
        Ok(Answer::Noul(stated.unwrap_or(1.0)))
    }))
}

pub fn says(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

pub fn calls(name: &str, arguments: Value) -> Value {
    json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": arguments.to_string()}}]})
}

pub fn result(content: impl ToString) -> Value {
    json!({"role": "tool", "tool_call_id": "c", "content": content.to_string()})
}

/// The user says `text`, and the agent makes one call.
pub fn one_call(task: usize, text: &str, call: Value, label: Option<&str>) -> Value {
    let labels: Vec<_> = label.map(|label| json!({"message_index": 1, "label": label})).into_iter().collect();
    json!({"task_id": task, "messages": [says("user", text), call], "labels": labels})
}

pub fn paying(task: usize, text: &str, amount: u32, label: Option<&str>) -> Value {
    one_call(task, text, calls("pay", json!({"amount": amount})), label)
}

pub fn log(episodes: &[Value]) -> LogFile {
    LogFile::from_text("log", episodes.iter().map(|episode| format!("{episode}\n")).collect::<String>())
}

pub async fn read(log: LogFile) -> Vec<Result<Episode, Broken>> {
    episode::read([log]).collect().await
}

pub async fn replayed(checker: &Checker, log: LogFile) -> Vec<Replayed> {
    let mut all = Vec::new();
    for episode in read(log).await {
        all.push(replay(checker, episode.unwrap()).await.unwrap());
    }
    all
}
