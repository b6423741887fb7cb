//! `POST /v1/check` and `POST /v1/triage`.

use std::fmt;

use axum::extract::State;
use axum::{Extension, Json};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use thinkgate::Conversation;
use thinkgate::service::{CheckRequest, Thread};

use crate::access::Agent;
use crate::{ApiError, AppState, JsonBody};

const FIELDS: [&str; 6] = ["messages", "tools", "context", "conversation_id", "attempt", "request_review"];

#[derive(serde::Deserialize)]
#[serde(remote = "Self")]
pub(super) struct Body {
    messages: Conversation,
    tools: Option<Box<RawValue>>,
    context: Option<Map<String, Value>>,
    conversation_id: Option<String>,
    attempt: Option<u32>,
    request_review: Option<bool>,
}

pub(super) async fn check(
    State(state): State<AppState>,
    Extension(Agent(agent)): Extension<Agent>,
    JsonBody(body): JsonBody<Body>,
) -> Result<Json<Value>, ApiError> {
    let thread = match &body.conversation_id {
        Some(id) => Thread::named(&agent, id)?,
        None => Thread::fresh(&agent),
    };
    let tools = body.tools.map(|tools| state.service.tools(tools.get())).transpose();
    let request = CheckRequest {
        tools: tools.map_err(|cause| ApiError::invalid(format!("`tools`: {cause}")))?,
        context: body.context.unwrap_or_default(),
        attempt: body.attempt,
        request_review: body.request_review.unwrap_or_default(),
        ..CheckRequest::new(thread, body.messages, "api")
    };
    Ok(Json(state.service.check(request).await?.to_json()))
}

pub(super) async fn triage(State(state): State<AppState>, JsonBody(body): JsonBody<Body>) -> Json<Value> {
    let triaged = state.service.checker().triage(&body.messages).await.map(|checked| checked.verdict);
    let (playbook, hint) = triaged.map(|triaged| (triaged.playbook, triaged.hint)).unzip();
    Json(json!({"playbook": playbook, "hint": hint}))
}

/// Other members are ignored, so that a whole model request can be posted. A misspelt one is
/// refused, since ignoring `request_reveiw` would let a call through.
impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Body;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object with `messages`")
            }

            fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Body, A::Error> {
                Body::deserialize(de::value::MapAccessDeserializer::new(SpellChecked(members)))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

struct SpellChecked<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for SpellChecked<A> {
    type Error = A::Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(name) = self.0.next_key::<String>()? {
            let close = |field: &&str| {
                field.len().abs_diff(name.len()) <= 2
                    && strsim::osa_distance(field, &name.to_lowercase()) <= 2
            };
            match FIELDS.into_iter().find(close) {
                Some(field) if field == name => {
                    return seed.deserialize(de::value::StrDeserializer::new(field)).map(Some);
                }
                Some(field) => {
                    return Err(de::Error::custom(format!("unknown field; did you mean `{field}`?")));
                }
                None => self.0.next_value::<IgnoredAny>()?,
            };
        }
        Ok(None)
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}
