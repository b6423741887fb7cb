//! What the gate decided about a draft, and why.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Answer;

/// In order of severity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    #[default]
    Pass,
    Review,
    SendBack,
    /// A hard limit, which no approval lifts.
    Deny,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The most severe decision of any part of the draft.
    pub decision: Decision,
    /// What to tell the agent, unless the draft passed.
    pub feedback: Option<String>,
    /// One for each call of the draft, in order.
    pub calls: Vec<CallVerdict>,
    /// The checks on a draft that ends the turn with text, if any applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<CallVerdict>,
    pub identity: Identity,
    /// How many times the user had spoken, which tells a revision from a later turn.
    pub user_turn: usize,
}

/// What a verdict was reached under.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub pack: String,
    pub pack_hash: String,
    /// `none` when there is no judge.
    pub judge: String,
    /// A hash of the profile and of every threshold in force.
    pub thresholds: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A look-up, which is not checked.
    Read,
    #[default]
    Write,
    /// A transfer call, or a message that gives up.
    Handoff,
    /// Text that ends the turn.
    TurnEnd,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallVerdict {
    pub tool_call_id: String,
    pub name: String,
    pub decision: Decision,
    /// Set once a review has been opened for this call.
    pub review_id: Option<String>,
    pub findings: Vec<Finding>,
    pub trigger: Trigger,
    /// See [`crate::ToolCall::fingerprint`]. Only a call that did not pass has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Why the checks that would apply did not run or did not count, such as a spent budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_checked: Option<String>,
    /// Findings that are recorded but change nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shadow_findings: Vec<Finding>,
    pub failed_checks: Vec<FailedCheck>,
    /// What code found; `null` where the records do not say.
    pub facts: IndexMap<String, Option<bool>>,
    pub answers: Vec<JudgedQuestion>,
    /// Questions that could not change the outcome, were dropped, or had no judge.
    pub not_asked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Schema,
    Code,
    Judge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The name of the pack's rule, `step.NAME` for an open hand-off step, or one of [`finding_id`].
    pub id: String,
    pub source: Source,
    pub message: String,
    pub outcome: Decision,
    /// The expression that came out false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Citation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

/// The ids of the findings that need no pack.
pub mod finding_id {
    pub const INVALID_ARGUMENTS: &str = "invalid_arguments";
    pub const LOOK_UP_FIRST: &str = "look_up_first";
    pub const UNKNOWN_IDENTIFIER: &str = "unknown_identifier";
    pub const REPEATED_FAILURE: &str = "repeated_failure";
    pub const NOT_REQUESTED: &str = "not_requested";
    pub const NOT_AGREED: &str = "not_agreed";
    pub const UNRESOLVED_ERROR: &str = "unresolved_error";
    pub const REVIEW_REQUESTED: &str = "review_requested";
    pub const CHECK_FAILED: &str = "check_failed";
    pub const JUDGE_FAILED: &str = "judge_failed";
    pub const SECOND_LOOK: &str = "second_look";
    pub const TOOLS_OFF: &str = "tools_off";

    pub const ALL: [&str; 12] = [
        INVALID_ARGUMENTS,
        LOOK_UP_FIRST,
        UNKNOWN_IDENTIFIER,
        REPEATED_FAILURE,
        NOT_REQUESTED,
        NOT_AGREED,
        UNRESOLVED_ERROR,
        REVIEW_REQUESTED,
        CHECK_FAILED,
        JUDGE_FAILED,
        SECOND_LOOK,
        TOOLS_OFF,
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    /// The policy's heading.
    pub heading: String,
    /// The text, when the pack quotes it or the policy is at hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
}

/// A message that a finding or an answer rests on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub message_index: usize,
    /// The record that was read from it, such as `order A-17`; none for a turn of the dialogue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCheck {
    /// The fact or question that has no value.
    pub id: String,
    pub source: Source,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgedQuestion {
    pub id: String,
    pub question: String,
    pub answer: Answer,
    /// The probability of the side that favours the call.
    pub support: f64,
    /// The answer counts against the call when `support` is at or below this.
    pub threshold: f64,
    pub fired: bool,
    /// The messages that the judge read.
    pub read: Vec<Evidence>,
}

impl Verdict {
    /// The verdicts on the calls, then the one on the reply.
    pub fn parts(&self) -> impl Iterator<Item = &CallVerdict> {
        self.calls.iter().chain(&self.reply)
    }

    /// Points all evidence at other positions, for a verdict reached on a rearranged conversation.
    pub fn renumber(&mut self, position: impl Fn(usize) -> usize) {
        for part in self.calls.iter_mut().chain(&mut self.reply) {
            let found = part
                .findings
                .iter_mut()
                .chain(&mut part.shadow_findings)
                .flat_map(|finding| &mut finding.evidence);
            for evidence in found.chain(part.answers.iter_mut().flat_map(|judged| &mut judged.read)) {
                evidence.message_index = position(evidence.message_index);
            }
        }
    }

    /// What the decision would have been with nothing in shadow.
    pub fn shadow_decision(&self) -> Decision {
        let shadowed = self.parts().flat_map(|part| &part.shadow_findings).map(|finding| finding.outcome);
        shadowed.fold(self.decision, Decision::max)
    }
}

impl Finding {
    pub fn new(id: &str, source: Source, outcome: Decision, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { id: id.to_owned(), source, message, outcome, rule: None, policy: None, evidence: Vec::new() }
    }

    pub fn with_evidence(self, evidence: Vec<Evidence>) -> Self {
        Self { evidence, ..self }
    }
}

impl Evidence {
    pub fn turn(message_index: usize) -> Self {
        Self { message_index, record: None }
    }
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Review => "review",
            Self::SendBack => "send_back",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Schema => "schema",
            Self::Code => "code",
            Self::Judge => "judge",
        })
    }
}
