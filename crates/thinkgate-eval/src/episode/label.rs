//! What is known, apart from the gate, about whether a call was right.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use thinkgate::{Arguments, ToolCall, Trigger};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Incorrect,
    /// The tool itself refused the call.
    Errored,
    Correct,
    #[default]
    Unknown,
    /// The label is in doubt, so the call counts for nothing.
    #[serde(skip_deserializing)]
    Caveat,
}

/// An entry of an episode's `labels`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(expecting = "a label object")]
pub struct CallLabel {
    #[serde(deserialize_with = "super::number::index")]
    pub message_index: usize,
    /// Without it, the label is for the whole message.
    pub tool_call_id: Option<String>,
    pub label: Option<Label>,
    pub errored: Option<bool>,
    pub caveat: Option<Value>,
}

impl CallLabel {
    pub fn counts_as(&self) -> Label {
        match self {
            Self { errored: Some(true), .. } => Label::Errored,
            Self { caveat: Some(caveat), .. } if caveat != false && caveat != "" => Label::Caveat,
            Self { label, .. } => label.unwrap_or_default(),
        }
    }
}

impl Label {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Incorrect => "incorrect",
            Self::Errored => "errored",
            Self::Correct => "correct",
            Self::Unknown => "unlabelled",
            Self::Caveat => "label in doubt",
        }
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Incorrect | Self::Errored)
    }
}

/// What a benchmark expected of an episode, from which its calls' labels follow.
#[derive(Clone, Debug)]
pub struct Gold {
    /// None if the file does not say.
    pub actions: Option<Vec<GoldAction>>,
    /// The episode ended with the data as expected.
    pub state_matched: bool,
}

#[derive(Clone, Debug)]
pub struct GoldAction {
    pub name: String,
    pub arguments: Value,
}

impl Gold {
    /// For a call that its tool did not refuse.
    pub fn label(&self, call: &ToolCall, role: Trigger, solved: Option<bool>) -> Label {
        let mut expected = self.actions.iter().flatten().filter(|action| action.name == call.name);
        let has_failed = solved == Some(false) && self.actions.is_some();
        let arguments = Arguments::parse(&call.arguments);
        let is_made = |action: &GoldAction| {
            arguments.as_ref().is_ok_and(|given| covers(&action.arguments, given.value()))
        };
        match role {
            Trigger::Write if self.state_matched || expected.any(is_made) => Label::Correct,
            Trigger::Write if has_failed => Label::Incorrect,
            Trigger::Handoff if solved == Some(true) => Label::Correct,
            Trigger::Handoff if has_failed && expected.next().is_none() => Label::Incorrect,
            _ => Label::Unknown,
        }
    }
}

/// Ignores the order of lists, the type of numbers, and members that were not expected.
fn covers(expected: &Value, given: &Value) -> bool {
    match (expected, given) {
        (Value::Object(members), _) => members.iter().all(|(name, member)| covers(member, &given[name])),
        (Value::Array(expected), Value::Array(given)) => {
            let mut unmatched: Vec<_> = given.iter().collect();
            let take = |item| {
                let found = unmatched.iter().position(|other| covers(item, other));
                found.map(|index| unmatched.remove(index)).is_some()
            };
            expected.len() == given.len() && expected.iter().all(take)
        }
        (Value::Number(expected), Value::Number(given)) => expected.as_f64() == given.as_f64(),
        _ => expected == given,
    }
}
