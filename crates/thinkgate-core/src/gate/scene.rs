//! Everything that a check on one call, or on the draft's text, may read.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::Draft;
use crate::history::{Entry, History};
use crate::pack::Catalogue;
use crate::records::Records;
use crate::{Arguments, Conversation, Message, Pack, Tool, Toolset};

#[derive(Clone)]
pub struct Scene {
    pub catalogue: Arc<Catalogue>,
    pub history: Arc<History>,
    /// The call's place in the history. For a draft with no call, the end of it.
    pub position: usize,
    pub context: Arc<Value>,
    pub now: Timestamp,
    offered: Option<Toolset>,
    declared: Toolset,
}

impl Scene {
    /// The scene of the draft's first call, or of its text if it has none.
    pub fn opening(pack: &Pack, draft: &Draft) -> Self {
        let history = History::new(draft.conversation(), pack.catalogue.failure_pattern.clone());
        Self {
            catalogue: pack.catalogue.clone(),
            position: history.count() - draft.message().calls.len(),
            history: Arc::new(history),
            context: draft.context.clone(),
            now: draft.now,
            offered: draft.tools.clone(),
            declared: pack.tools.clone(),
        }
    }

    /// The scene of a draft that has not been written yet.
    pub fn following(pack: &Pack, conversation: &Conversation) -> Self {
        Self::opening(pack, &Draft::following(conversation.clone(), Message::assistant("")))
    }

    pub fn sibling(&self, offset: usize) -> Self {
        Self { position: self.position + offset, ..self.clone() }
    }

    pub fn entry(&self) -> Option<Entry<'_>> {
        self.history.entry(self.position)
    }

    /// Earlier calls, those of the same draft included, oldest first.
    pub fn earlier_calls(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> + Clone {
        self.history.before(self.position)
    }

    pub fn tool_name(&self) -> &str {
        self.entry().map_or("", |entry| &entry.call().name)
    }

    pub fn arguments(&self) -> Option<&Arguments> {
        self.entry()?.arguments().ok()
    }

    /// The schema of the called tool.
    pub fn tool(&self) -> Option<&Tool> {
        let offered = self.offered.as_ref().and_then(|tools| tools.get(self.tool_name()));
        offered.filter(|tool| !tool.parameters.is_null()).or_else(|| self.declared.get(self.tool_name()))
    }

    /// The tools that the agent can call, as far as they are known.
    pub fn toolset(&self) -> &Toolset {
        self.offered.as_ref().unwrap_or(&self.declared)
    }

    /// The messages before the draft.
    pub fn earlier_messages(&self) -> &[Message] {
        let messages = self.history.messages();
        &messages[..messages.len() - 1]
    }

    pub fn draft_text(&self) -> &str {
        self.history.messages().last().map_or("", |draft| &draft.text)
    }

    pub fn records(&self) -> Records<'_> {
        Records { catalogue: &self.catalogue, history: &self.history, position: self.position }
    }
}
