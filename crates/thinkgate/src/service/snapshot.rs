//! The newest conversation and context known, kept while a review is open.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use thinkgate_core::{Conversation, Message, Role};
use thinkgate_store::{ConversationUpdate, Review, StoreError};

use super::{Service, Thread, Tools};

/// What a caller knows now. Whatever it leaves out, even a member of the context, stays as it was.
#[derive(Clone, Debug, Default)]
pub struct Update {
    pub conversation: Option<Conversation>,
    pub context: Map<String, Value>,
    pub tools: Option<Tools>,
}

impl Update {
    pub(super) fn is_empty(&self) -> bool {
        self.conversation.is_none() && self.context.is_empty() && self.tools.is_none()
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub conversation: Conversation,
    pub context: Map<String, Value>,
    pub tools: Option<Arc<str>>,
}

impl Snapshot {
    pub fn updated(mut self, update: &Update) -> Self {
        if let Some(conversation) = &update.conversation
            && !is_older(conversation.messages(), self.conversation.messages())
        {
            self.conversation = conversation.clone();
        }
        self.context.extend(update.context.clone());
        self.tools = update.tools.as_ref().map(|tools| tools.json.clone()).or(self.tools);
        self
    }

    pub fn to_update(&self, key: &str) -> Result<ConversationUpdate, StoreError> {
        Ok(ConversationUpdate {
            key: key.to_owned(),
            snapshot: Some(serde_json::to_string(self)?),
            ..ConversationUpdate::default()
        })
    }
}

/// A late retry, or a worker's old copy, must not hide what has happened since. The agent's own
/// messages are left out of the comparison, since drafts come and go.
fn is_older(offered: &[Message], known: &[Message]) -> bool {
    let heard = |messages| <[Message]>::iter(messages).filter(|message| message.role != Role::Assistant);
    let length = heard(offered).count();
    length < heard(known).count() && heard(offered).eq(heard(known).take(length))
}

impl Service {
    pub(super) async fn snapshot(&self, key: &str) -> Result<Option<Snapshot>, StoreError> {
        self.store().snapshot(key).await
    }

    /// Gives the snapshot with `update` applied, once that is on disk.
    pub(super) async fn update_snapshot(&self, key: &str, update: &Update) -> Result<Snapshot, StoreError> {
        let known = self.snapshot(key).await?.unwrap_or_default();
        let newest = known.clone().updated(update);
        if newest != known {
            self.store().update_conversation(newest.to_update(key)?).await?;
        }
        Ok(newest)
    }

    /// Tells a conversation's open reviews about a turn that is not being checked.
    pub async fn note(&self, thread: &Thread, update: Update) -> Result<(), StoreError> {
        if self.reviews_of(thread).await?.iter().any(|review| review.status.is_open()) {
            self.update_snapshot(&thread.key, &update).await?;
        }
        Ok(())
    }

    /// The conversation of an open review as last seen, with what the user has said since.
    pub async fn newest_conversation(&self, review: &Review) -> Result<Option<Conversation>, StoreError> {
        let snapshot = self.snapshot(&review.conversation_key).await?;
        Ok(snapshot.filter(|_| review.status.is_open()).map(|snapshot| snapshot.conversation))
    }
}
