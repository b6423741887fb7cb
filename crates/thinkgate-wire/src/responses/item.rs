//! Responses items as the gate's messages.

use serde::Deserialize;
use serde::de::Error;
use serde_json::json;
use serde_json::value::RawValue;
use thinkgate_core::{Message, Role, ToolCall};

use crate::completion::ResponseError;
use crate::json::{Json, content_text, push_line};
use crate::request::Uncheckable;

#[derive(Deserialize)]
#[serde(expecting = "an item object")]
struct WrittenItem {
    #[serde(rename = "type")]
    kind: Option<String>,
    role: Option<Role>,
    content: Option<Json>,
    call_id: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    arguments: Option<Json>,
    input: Option<Json>,
    output: Option<Json>,
}

pub(crate) enum Item {
    Message(Message),
    Call(ToolCall),
    /// Reasoning, or the work of a tool that the provider ran.
    Aside,
    /// Something that the gate cannot read and must not read past, by its type.
    Opaque(String),
}

impl Item {
    pub fn parse(written: &RawValue) -> serde_json::Result<Self> {
        let item: WrittenItem = serde_json::from_str(written.get())?;
        let message = if item.role.is_some() { "message" } else { "item_reference" };
        let kind = item.kind.as_deref().unwrap_or(message);
        let call = |arguments: String| {
            let name =
                item.name.as_ref().ok_or_else(|| Error::custom(format!("a `{kind}` has no `name`")))?;
            Ok(Self::Call(ToolCall::new(item.call_id.clone().unwrap_or_default(), name, arguments)))
        };
        match kind {
            "message" => {
                let role = item.role.ok_or_else(|| Error::missing_field("role"))?;
                Ok(Self::Message(Message::new(role, content_text(item.content.as_deref())?)))
            }
            "function_call" | "custom_tool_call" if item.namespace.is_some() => {
                Ok(Self::Opaque("namespace".into()))
            }
            "function_call" => call(text_or_json(item.arguments.as_ref())?),
            "custom_tool_call" => call(json!({"input": text_or_json(item.input.as_ref())?}).to_string()),
            "function_call_output" | "custom_tool_call_output" => {
                let text = content_text(item.output.as_deref())?;
                Ok(Self::Message(Message::result(item.call_id.unwrap_or_default(), text)))
            }
            "item_reference" | "mcp_approval_request" => Ok(Self::Opaque(kind.to_owned())),
            // Every item that asks the client to act has a `call_id`.
            _ if item.call_id.is_some() => Ok(Self::Opaque(kind.to_owned())),
            _ => Ok(Self::Aside),
        }
    }

    pub(super) fn add_to_draft(self, draft: &mut Message) -> Result<(), ResponseError> {
        match self {
            Self::Message(message) => push_line(&mut draft.text, &message.text),
            Self::Call(call) => draft.calls.push(call),
            Self::Aside => {}
            Self::Opaque(kind) => return Err(ResponseError::Uncheckable(format!("a `{kind}` item"))),
        }
        Ok(())
    }
}

fn text_or_json(written: Option<&Json>) -> serde_json::Result<String> {
    match written.map(|written| written.get()) {
        Some(text) if text.starts_with('"') => serde_json::from_str(text),
        other => Ok(other.unwrap_or_default().to_owned()),
    }
}

/// Items joined into messages: the text and calls of one answer make one message.
#[derive(Default)]
pub(crate) struct Transcript {
    pub messages: Vec<Message>,
    /// The type of the first item that could not be read.
    pub opaque: Option<String>,
}

impl Transcript {
    pub fn push(&mut self, item: Item) {
        let answer = self.messages.last_mut().filter(|last| last.role == Role::Assistant);
        match (item, answer) {
            (Item::Call(call), Some(answer)) => answer.calls.push(call),
            (Item::Call(call), None) => self.messages.push(Message::calling(vec![call])),
            (Item::Message(more), Some(answer))
                if more.role == Role::Assistant && !answer.calls.is_empty() =>
            {
                push_line(&mut answer.text, &more.text);
            }
            (Item::Message(message), _) => self.messages.push(message),
            (Item::Opaque(kind), _) => drop(self.opaque.get_or_insert(kind)),
            (Item::Aside, _) => {}
        }
    }

    pub(super) fn uncheckable(&self) -> Option<Uncheckable> {
        let advice = "send messages, function calls and their outputs in full";
        self.opaque.as_ref().map(|kind| Uncheckable::new(format!("an input item of type `{kind}`"), advice))
    }
}
