//! The loop's state between requests.

use serde::{Deserialize, Serialize};
use thinkgate_core::{Conversation, Progress};
use thinkgate_store::ConversationState;

use super::history::prompt_digest;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    progress: Progress,
    /// The user's turn in which the attempts were made, if any were.
    turn: Option<(usize, String)>,
}

fn turn_of(conversation: &Conversation) -> (usize, String) {
    (conversation.user_turns(), prompt_digest(conversation.messages()))
}

impl Kept {
    pub fn new(progress: Progress, conversation: &Conversation) -> Self {
        Self { turn: (progress.attempt > 0).then(|| turn_of(conversation)), progress }
    }

    pub fn of(state: &ConversationState) -> Self {
        Self::deserialize(&state.progress).unwrap_or_default()
    }

    /// A caller need not check the reply that ended a turn, so a new turn restarts the count. A spent
    /// budget would otherwise excuse a later draft from its checks.
    pub fn resume(self, conversation: &Conversation) -> Progress {
        match self.turn {
            Some(turn) if turn != turn_of(conversation) => Progress { attempt: 0, ..self.progress },
            _ => self.progress,
        }
    }
}
