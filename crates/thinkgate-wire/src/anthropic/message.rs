//! Anthropic's messages and the gate's, each as the other.

use serde::Deserialize;
use serde::de::Error;
use serde_json::{Value, json};
use thinkgate_core::{Arguments, Message, Role, ToolCall};

use crate::json::{Json, Object, TextOr, content_text, push_line, raw};

#[derive(Deserialize)]
#[serde(expecting = "a message object")]
pub(crate) struct Turn {
    role: Role,
    content: TextOr<Block>,
}

#[derive(Deserialize)]
#[serde(expecting = "a content block")]
pub(crate) struct Block {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    // Kept raw so that a repeated key is still there to be refused.
    input: Option<Json>,
    tool_use_id: Option<String>,
    content: Option<Json>,
    is_error: Option<bool>,
    #[serde(default)]
    status: Value,
}

impl Turn {
    /// A user's turn can hold results, each of which is a message of its own to the gate.
    pub fn read_into(self, messages: &mut Vec<Message>) -> serde_json::Result<()> {
        let blocks = match self.content {
            TextOr::List(blocks) => blocks,
            TextOr::Text(text) => {
                messages.push(Message::new(self.role, text));
                return Ok(());
            }
        };
        let (results, rest): (Vec<_>, Vec<_>) =
            blocks.into_iter().partition(|block| block.kind == "tool_result");
        let only_results = !results.is_empty() && rest.is_empty();
        for result in results {
            let text = content_text(result.content.as_deref())?;
            let is_error = result.is_error == Some(true) || result.status == "failed";
            messages
                .push(Message { is_error, ..Message::result(result.tool_use_id.unwrap_or_default(), text) });
        }
        if !only_results {
            messages.push(spoken(self.role, rest)?);
        }
        Ok(())
    }
}

impl Block {
    pub(super) fn is_own(&self) -> bool {
        matches!(self.kind.as_str(), "tool_use" | "tool_result" | "image" | "document" | "server_tool_use")
    }

    pub(super) fn call(self) -> serde_json::Result<ToolCall> {
        let name = self.name.ok_or_else(|| Error::custom("a `tool_use` block has no `name`"))?;
        let arguments = self.input.as_ref().map_or("{}", |input| input.get());
        Ok(ToolCall::new(self.id.unwrap_or_default(), name, arguments))
    }
}

/// The text and calls of some blocks.
pub(super) fn spoken(role: Role, blocks: Vec<Block>) -> serde_json::Result<Message> {
    let mut message = Message::new(role, "");
    for block in blocks {
        match block.kind.as_str() {
            "text" => push_line(&mut message.text, block.text.as_deref().unwrap_or_default()),
            "tool_use" if role == Role::Assistant => message.calls.push(block.call()?),
            _ => {}
        }
    }
    Ok(message)
}

pub(crate) fn content_blocks(message: &Message) -> Vec<Json> {
    if let Some(id) = &message.call_id {
        let (text, is_error) = (&message.text, message.is_error);
        return vec![raw(
            json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}),
        )];
    }
    let text = (!message.text.is_empty()).then(|| raw(json!({"type": "text", "text": message.text})));
    let calls = message.calls.iter().map(|call| {
        let block = Object::default().with("type", "tool_use").with("id", &call.id).with("name", &call.name);
        raw(block.with("input", input(&call.arguments)))
    });
    text.into_iter().chain(calls).collect()
}

/// Arguments as an `input`, digit for digit. It has to be an object, whatever the model wrote.
pub(super) fn input(arguments: &str) -> Json {
    let written = Arguments::parse(arguments).ok().and_then(|_| serde_json::from_str(arguments).ok());
    written.unwrap_or_else(|| raw(json!({})))
}
