//! All that is kept of a comparison, which is enough to carry it on in another process.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thinkgate::{Decision, Finding, Identity, Message, Role, ToolCall};

use crate::Scenario;
use crate::shop::Shop;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub id: String,
    pub started_at: Timestamp,
    pub scenario: Scenario,
    pub setup: Setup,
    /// In the order in which they run.
    pub runs: [Run; 2],
}

/// What a comparison runs under. It does not resume under anything else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub agent: String,
    pub gate: Identity,
    /// Its ablation, and what is in shadow.
    pub weakened: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Path {
    Plain,
    Gated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub path: Path,
    pub state: State,
    /// This path's own copy.
    pub shop: Shop,
    /// What took effect. A draft that was stopped is not among them.
    pub messages: Vec<Message>,
    pub events: Vec<Event>,
    /// How many drafts the agent has made.
    pub steps: usize,
    pub tokens: u64,
    pub times: Times,
    /// Why the judge failed, if it ever did.
    pub degraded: Option<String>,
    pub(crate) stopped: Option<Stopped>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Waiting(Held),
    Done,
    Failed { cause: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    #[serde(with = "CallFields")]
    pub call: ToolCall,
    /// The gate's review. With none, it is the shop that holds the call.
    pub review_id: Option<String>,
    pub reason: String,
    pub since: Timestamp,
}

/// A call's wire form is read from raw JSON, which a tagged enum cannot give it.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ToolCall")]
struct CallFields {
    id: String,
    name: String,
    arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stopped {
    pub draft: Message,
    pub feedback: String,
    pub must_reply: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Hint { playbook: String, text: String },
    Call { name: String, arguments: String },
    Verdict { decision: Decision, findings: Vec<Finding>, decision_id: String },
    Held(Held),
    Decided { text: String },
    Result { text: String },
    Reply { text: String },
}

/// In seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    pub model: f64,
    pub judge: f64,
    pub tools: f64,
    pub gate: f64,
    /// For a reviewer. It is no part of the active time.
    pub waiting: f64,
}

impl Comparison {
    pub fn is_finished(&self) -> bool {
        self.runs.iter().all(|run| matches!(run.state, State::Done | State::Failed { .. }))
    }

    pub fn run(&self, path: Path) -> &Run {
        &self.runs[usize::from(self.runs[0].path != path)]
    }

    /// Why the model failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.runs.iter().find_map(|run| match &run.state {
            State::Failed { cause } => Some(cause.as_str()),
            _ => None,
        })
    }
}

impl Setup {
    /// What a reader must know before trusting the numbers.
    pub fn caveat(&self) -> Option<&'static str> {
        crate::agent::is_scripted(&self.agent).then_some(match self.gate.judge.as_str() {
            "scripted" => "The agent and the judge are scripted. This shows control flow, and is no evidence of quality.",
            _ => "The gate is real, but the agent is scripted, mistakes included. This is no evidence of quality.",
        })
    }
}

impl Path {
    pub const BOTH: [Self; 2] = [Self::Plain, Self::Gated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Gated => "gated",
        }
    }
}

impl Run {
    pub(crate) fn new(path: Path, scenario: &Scenario, instructions: &str) -> Self {
        Self {
            path,
            state: State::Queued,
            shop: Shop::new(scenario.orders.clone()),
            messages: vec![Message::new(Role::System, instructions), Message::user(&scenario.request)],
            events: Vec::new(),
            steps: 0,
            tokens: 0,
            times: Times::default(),
            degraded: None,
            stopped: None,
        }
    }

    /// None if the agent ran out of steps, or has not finished.
    pub fn reply(&self) -> Option<&str> {
        let is_reply = |last: &&Message| last.role == Role::Assistant && last.calls.is_empty();
        self.messages.last().filter(is_reply).map(|reply| reply.text.as_str())
    }

    pub(crate) fn must_reply(&self) -> bool {
        self.stopped.as_ref().is_some_and(|stopped| stopped.must_reply)
    }
}

impl Times {
    pub fn active(self) -> f64 {
        self.model + self.judge + self.tools + self.gate
    }
}
