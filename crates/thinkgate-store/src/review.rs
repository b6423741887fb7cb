//! A call that waits for a person, and the steps it can take.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thinkgate_core::{Finding, Identity, ToolCall};

use crate::id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Claimed,
    Expired,
    Withdrawn,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Pending, Self::Approved, Self::Rejected, Self::Claimed, Self::Expired, Self::Withdrawn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Claimed => "claimed",
            Self::Expired => "expired",
            Self::Withdrawn => "withdrawn",
        }
    }

    /// Whether the call may still come to run.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    pub fn leads_to(self, next: Self) -> bool {
        match next {
            Self::Pending => false,
            Self::Approved | Self::Rejected => self == Self::Pending,
            Self::Claimed => self == Self::Approved,
            Self::Expired | Self::Withdrawn => self.is_open(),
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub status: Status,
    /// The check that raised it.
    pub decision_id: String,
    /// The name of the credential that may claim it.
    pub agent: String,
    pub conversation_id: String,
    /// A digest of the conversation's id and its caller.
    pub conversation_key: String,
    /// The position of the draft in its conversation.
    pub message_index: usize,
    /// A digest of the user's last words before the draft, which finds it in a trimmed history.
    pub prompt_digest: String,
    /// As the agent proposed it.
    pub call: ToolCall,
    /// What the reviewer is shown, and all that an approval overrides.
    pub findings: Vec<Finding>,
    /// The values in the call and the findings that the audit log redacted.
    pub sensitive: Vec<String>,
    pub identity: Identity,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// The arguments that a reviewer put in place of the agent's, as JSON.
    pub edited_arguments: Option<String>,
    pub reviewer: Option<String>,
    pub decided_at: Option<Timestamp>,
    /// The reviewer's reason, or why it was withdrawn.
    pub reason: Option<String>,
    /// A digest of the token that it was claimed with.
    pub claim_digest: Option<String>,
    /// How many messages the conversation had when it was claimed.
    pub claimed_after: Option<usize>,
    /// Digests of the answers that such calls had by then, none of which can be the release's result.
    #[serde(default)]
    pub earlier_answers: Vec<String>,
    /// Whether the agent has been told how it ended.
    #[serde(skip)]
    pub told: bool,
}

/// A line of a review's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewEvent {
    pub status: Status,
    pub at: Timestamp,
    /// A reviewer, an agent, or `gate`.
    pub actor: String,
    pub reason: Option<String>,
}

impl Review {
    pub fn new_id(at: Timestamp) -> String {
        id::new_id(id::REVIEW, at)
    }

    /// The call that an approval releases: the agent's, with the reviewer's edit.
    pub fn final_call(&self) -> ToolCall {
        let arguments = self.edited_arguments.as_ref().unwrap_or(&self.call.arguments).clone();
        ToolCall { arguments, ..self.call.clone() }
    }

    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.status.is_open() && self.expires_at <= now
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Status;

    proptest! {
        #[test]
        fn no_walk_repeats_a_status_or_claims_without_approval(
            steps in prop::collection::vec(prop::sample::select(&Status::ALL[..]), 0..30),
        ) {
            let mut walk = vec![Status::Pending];
            for next in steps {
                if walk[walk.len() - 1].leads_to(next) {
                    prop_assert!(!walk.contains(&next));
                    walk.push(next);
                }
            }
            if walk.contains(&Status::Claimed) {
                prop_assert_eq!(walk, [Status::Pending, Status::Approved, Status::Claimed]);
            }
        }
    }
}
