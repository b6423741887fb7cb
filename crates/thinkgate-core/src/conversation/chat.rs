//! The Chat Completions form of a conversation, as SDKs really dump it.

use std::fmt;

use jiff::{Timestamp, tz::TimeZone};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Conversation, Message, Role, ToolCall};

#[derive(Deserialize)]
#[serde(expecting = "a message object")]
struct ChatMessage {
    role: Role,
    content: Option<Content>,
    refusal: Option<String>,
    tool_calls: Option<Vec<ChatCall>>,
    function_call: Option<ChatFunction>,
    tool_call_id: Option<Id>,
    is_error: Option<bool>,
    status: Option<Value>,
    timestamp: Option<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a tool call object")]
struct ChatCall {
    id: Option<Id>,
    function: Option<ChatFunction>,
    custom: Option<CustomCall>,
    // Some logs leave out the `function` wrapper.
    name: Option<String>,
    #[serde(alias = "args")]
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `name` and `arguments`")]
struct ChatFunction {
    name: String,
    // Kept raw so that a repeated key is still there to be refused.
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct CustomCall {
    name: String,
    input: String,
}

#[derive(Deserialize)]
#[serde(from = "Value")]
struct Id(String);

impl From<Value> for Id {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::String(id) => id,
            other => other.to_string(),
        })
    }
}

impl ChatCall {
    fn into_call(self) -> Result<ToolCall, String> {
        let id = self.id.map(|id| id.0).unwrap_or_default();
        match (self.function, self.custom, self.name) {
            (Some(function), ..) => function.into_call(id),
            (_, Some(custom), _) => {
                Ok(ToolCall::new(id, custom.name, json!({"input": custom.input}).to_string()))
            }
            (.., Some(name)) => ChatFunction { name, arguments: self.arguments }.into_call(id),
            _ => Err("a tool call has no `function.name`".into()),
        }
    }
}

impl ChatFunction {
    fn into_call(self, id: String) -> Result<ToolCall, String> {
        let arguments = match self.arguments {
            Some(raw) if raw.get().starts_with('"') => serde_json::from_str(raw.get())
                .map_err(|_| format!("the arguments of `{}` are not valid Unicode", self.name))?,
            Some(raw) => Box::<str>::from(raw).into(),
            None => "{}".into(),
        };
        Ok(ToolCall { id, name: self.name, arguments })
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let chat = ChatMessage::deserialize(deserializer)?;
        let listed = chat.tool_calls.into_iter().flatten().map(ChatCall::into_call);
        let legacy = chat.function_call.map(|function| function.into_call(String::new()));
        let calls = listed.chain(legacy).collect::<Result<Vec<_>, _>>().map_err(de::Error::custom)?;
        Ok(Message {
            role: chat.role,
            text: chat.content.map(|content| content.0).or(chat.refusal).unwrap_or_default(),
            calls: if chat.role == Role::Assistant { calls } else { Vec::new() },
            call_id: chat.tool_call_id.map(|id| id.0),
            is_error: chat.is_error == Some(true) || chat.status.is_some_and(|status| status == "error"),
            timestamp: chat.timestamp.as_ref().map(timestamp).transpose().map_err(de::Error::custom)?,
        })
    }
}

fn timestamp(value: &Value) -> Result<Timestamp, String> {
    crate::time::instant(value, &TimeZone::UTC).map_err(|cause| format!("`timestamp`: {cause}"))
}

/// A message's text: a string, a list of parts, or a tool result that was logged as JSON.
struct Content(String);

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor).map(Content)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of content parts")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_i64<E>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<String, A::Error> {
        let object = Value::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let text = part_text(&object).map_err(de::Error::custom)?;
        Ok(text.map_or_else(|| object.to_string(), str::to_owned))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<String, A::Error> {
        let parts = Vec::<Value>::deserialize(de::value::SeqAccessDeserializer::new(list))?;
        let texts = parts.iter().map(part_text).collect::<Result<Vec<_>, _>>().map_err(de::Error::custom)?;
        if !parts.is_empty() && texts.iter().all(Option::is_none) {
            return Ok(Value::Array(parts).to_string());
        }
        Ok(texts.into_iter().flatten().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"))
    }
}

/// The text of a content part, or `None` if the value is data and not a part.
fn part_text(part: &Value) -> Result<Option<&str>, String> {
    Ok(match part["type"].as_str() {
        Some("text" | "input_text" | "output_text") => part["text"].as_str(),
        Some("refusal") => part["refusal"].as_str(),
        Some("image_url" | "input_image" | "input_audio" | "input_file") => Some(""),
        Some("thinking" | "redacted_thinking" | "reasoning") => Some(""),
        Some("image" | "document") if part.get("source").is_some() => Some(""),
        Some("file") if part.get("file").is_some() => Some(""),
        // Reading past these would let a call through unchecked.
        Some(kind @ ("tool_use" | "tool_result" | "tool_call" | "tool-call" | "function_call")) => {
            return Err(format!(
                "a `{kind}` content part is not Chat Completions, which lists calls in `tool_calls`"
            ));
        }
        _ => None,
    })
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let function = json!({"name": self.name, "arguments": self.arguments});
        json!({"id": self.id, "type": "function", "function": function}).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ToolCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ChatCall::deserialize(deserializer)?.into_call().map_err(de::Error::custom)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("role", &self.role)?;
        map.serialize_entry(
            "content",
            &(!self.text.is_empty() || self.calls.is_empty()).then_some(&self.text),
        )?;
        if !self.calls.is_empty() {
            map.serialize_entry("tool_calls", &self.calls)?;
        }
        if let Some(id) = &self.call_id {
            map.serialize_entry("tool_call_id", id)?;
        }
        if self.is_error {
            map.serialize_entry("is_error", &true)?;
        }
        if let Some(timestamp) = &self.timestamp {
            map.serialize_entry("timestamp", timestamp)?;
        }
        map.end()
    }
}

impl Serialize for Conversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.messages().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Conversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Message>::deserialize(deserializer).map(Self::from)
    }
}
