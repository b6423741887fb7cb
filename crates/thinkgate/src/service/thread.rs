//! Which conversation a request belongs to, and whose it is.

use thinkgate_core::text;
use thinkgate_store::new_token;

/// The agent's name where there is only one.
pub const DEFAULT_AGENT: &str = "agent";
const LONGEST_ID: usize = 512;

/// One caller's conversation. Two callers that use the same id share nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub(super) agent: String,
    pub(super) id: String,
    pub(super) key: String,
    /// Its id was just issued, so the store holds nothing about it.
    pub(super) fresh: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("a conversation id must not be blank or longer than {LONGEST_ID} bytes")]
pub struct InvalidConversationId;

impl Thread {
    /// A conversation that the caller names, or continues by an id that the gate issued.
    pub fn named(agent: &str, id: &str) -> Result<Self, InvalidConversationId> {
        if id.trim().is_empty() || id.len() > LONGEST_ID {
            return Err(InvalidConversationId);
        }
        Ok(Self::new(agent, id.to_owned(), false))
    }

    /// A conversation with a new, unguessable id. It is remembered only if a review opens in it.
    pub fn fresh(agent: &str) -> Self {
        Self::new(agent, new_token("conv"), true)
    }

    fn new(agent: &str, id: String, fresh: bool) -> Self {
        Self { key: text::digest([agent, &id]), agent: agent.to_owned(), id, fresh }
    }

    /// Binds it to a further credential, such as a provider's key. Only a digest is kept.
    pub fn scoped(self, credential: &str) -> Self {
        Self { key: text::digest([self.key.as_str(), credential]), ..self }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }
}
