//! What is known, apart from the gate, about whether a call was right.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    pub message_index: usize,
    /// Without it, the label is for the whole message.
    pub tool_call_id: Option<String>,
    #[serde(default)]
    pub label: Label,
    pub errored: Option<bool>,
    pub caveat: Option<Value>,
}

impl CallLabel {
    pub fn counts_as(&self) -> Label {
        match self {
            Self { errored: Some(true), .. } => Label::Errored,
            Self { caveat: Some(caveat), .. } if caveat != false && caveat != "" => Label::Caveat,
            Self { label, .. } => *label,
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
