//! A recorded conversation, in whichever format it was logged.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use thinkgate_core::lenient::whole_characters;
use thinkgate_core::text::without_bom;
use thinkgate_core::{Conversation, Draft, DraftError, Message, Role, Toolset};

use crate::anthropic::{self, Turn};
use crate::format::user_message;
use crate::json::{Json, TextOr, content_text};
use crate::responses::{Item, Transcript};

#[derive(Debug)]
pub struct Log {
    pub conversation: Conversation,
    /// For each message, where in the logged list it began. The two differ because Responses spreads
    /// one answer over several items, and Anthropic puts several results in one message.
    pub origins: Vec<usize>,
    /// The tool list, if a whole request was logged.
    pub tools: Option<Toolset>,
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("it is empty")]
    Empty,
    #[error("expected a list of messages, or an object with `messages` or `input`")]
    NoMessages,
    #[error("message {index}: {cause}")]
    Message { index: usize, cause: String },
    #[error(transparent)]
    Draft(#[from] DraftError),
}

#[derive(Default, Deserialize)]
#[serde(expecting = "a list of messages, or an object with `messages` or `input`")]
struct LoggedRequest {
    #[serde(alias = "instructions")]
    system: Option<Json>,
    #[serde(alias = "input")]
    messages: Option<TextOr<Json>>,
    /// A Responses answer logged beside its `input`.
    output: Option<Json>,
    tools: Option<Toolset>,
    context: Option<Map<String, Value>>,
    request_review: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a message object")]
struct Shape {
    #[serde(rename = "type")]
    kind: Option<String>,
    role: Option<Role>,
    content: Option<Json>,
}

/// Reads a list of Chat Completions messages, Anthropic messages or Responses items, or a request
/// that holds one. Each entry's format is told from its shape.
pub fn read_log(json: &str) -> Result<Log, LogError> {
    LoggedRequest::parse(json)?.take_log()
}

/// Reads a log whose last message is a draft. An object can also give `context` and `request_review`.
pub fn read_draft(
    json: &str,
    open: impl FnOnce(Conversation) -> Result<Draft, DraftError>,
) -> Result<Draft, LogError> {
    let mut request = LoggedRequest::parse(json)?;
    let log = request.take_log()?;
    let mut draft = open(log.conversation)?;
    draft.tools = log.tools;
    draft.request_review = request.request_review.unwrap_or_default();
    draft.add_context(request.context.unwrap_or_default());
    Ok(draft)
}

impl LoggedRequest {
    fn parse(json: &str) -> Result<Self, LogError> {
        // Blank lines in front stay, so that an error's line is the file's.
        let json = without_bom(json).trim_end();
        match json.trim_start().chars().next() {
            None => Err(LogError::Empty),
            Some('[') => Ok(Self { messages: Some(serde_json::from_str(json)?), ..Self::default() }),
            Some(_) => Ok(serde_json::from_str(json)?),
        }
    }

    fn take_log(&mut self) -> Result<Log, LogError> {
        let mut entries = match self.messages.take().ok_or(LogError::NoMessages)? {
            TextOr::Text(text) => vec![user_message(&text)],
            TextOr::List(entries) => entries,
        };
        if let Some(output) = self.output.take().filter(|output| output.get().starts_with('[')) {
            entries.extend(serde_json::from_str::<Vec<Json>>(output.get())?);
        }
        let entries: Vec<&RawValue> = entries.iter().map(Box::as_ref).collect();
        Ok(Log { tools: self.tools.take(), ..read_entries(self.system.as_deref(), &entries)? })
    }
}

/// A bare list of entries.
impl<'de> Deserialize<'de> for Log {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_entries(None, &Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// Like [`read_log`], for a caller that has already taken the log apart.
pub fn read_entries(system: Option<&RawValue>, entries: &[&RawValue]) -> Result<Log, LogError> {
    let mut transcript = Transcript::default();
    if let Some(system) = system {
        transcript.messages.push(Message::new(Role::System, content_text(Some(system))?));
    }
    let mut origins = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let mended = match whole_characters(entry.get()) {
            Cow::Owned(text) => Some(RawValue::from_string(text)?),
            Cow::Borrowed(_) => None,
        };
        read_entry(mended.as_deref().unwrap_or(entry), &mut transcript)
            .map_err(|cause| LogError::Message { index, cause })?;
        origins.resize(transcript.messages.len(), index);
    }
    origins.resize(transcript.messages.len(), 0);
    Ok(Log { conversation: transcript.messages.into(), origins, tools: None })
}

fn read_entry(entry: &RawValue, transcript: &mut Transcript) -> Result<(), String> {
    let shape: Shape = serde_json::from_str(entry.get()).map_err(without_position)?;
    let blocks = shape.content.filter(|content| content.get().starts_with('['));
    let read = if shape.role.is_none() && shape.kind.as_deref().is_some_and(is_item_type) {
        Item::parse(entry).map(|item| transcript.push(item))
    } else if shape.role != Some(Role::Tool) && blocks.as_ref().is_some_and(anthropic::has_own_blocks) {
        serde_json::from_str::<Turn>(entry.get()).and_then(|turn| turn.read_into(&mut transcript.messages))
    } else {
        serde_json::from_str::<Message>(entry.get()).map(|message| match shape.kind.as_deref() {
            Some("message") if message.calls.is_empty() => transcript.push(Item::Message(message)),
            _ => transcript.messages.push(message),
        })
    };
    read.map_err(without_position)?;
    transcript.opaque.take().map_or(Ok(()), |kind| Err(format!("an item of type `{kind}` cannot be checked")))
}

/// An entry of any other type is more likely another framework's message, which must not be skipped.
fn is_item_type(kind: &str) -> bool {
    matches!(kind, "reasoning" | "compaction" | "item_reference")
        || kind.starts_with("mcp_")
        || kind.ends_with("_call")
        || kind.ends_with("_output")
}

/// The parser's line and column count from the start of the entry, which would mislead.
fn without_position(error: serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned()
}
