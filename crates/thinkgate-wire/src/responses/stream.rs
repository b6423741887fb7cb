//! Responses streams. A call is spelt out up to four times, and clients differ on which copy they
//! run, so every copy must agree with the one that the gate checks.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use thinkgate_core::{Message, ToolCall};

use super::Response;
use super::item::Item;
use crate::completion::{Parts, ResponseError};
use crate::json::{Json, Object};
use crate::stream::{Assembler, Carries, Event, ended_early};

#[derive(Default)]
pub(super) struct ResponsesAssembler {
    /// By `output_index`.
    calls: BTreeMap<usize, StreamedCall>,
    done_items: BTreeMap<usize, Json>,
    response: Option<Response>,
}

struct StreamedCall {
    item_id: Option<String>,
    /// Its arguments are left out.
    head: ToolCall,
    is_custom: bool,
    joined_deltas: String,
    whole_copies: Vec<String>,
}

#[derive(Deserialize)]
struct StreamEvent {
    #[serde(rename = "type")]
    kind: String,
    output_index: Option<usize>,
    item_id: Option<String>,
    item: Option<Json>,
    response: Option<Response>,
    #[serde(default)]
    delta: Value,
    #[serde(default, alias = "input")]
    arguments: Value,
    name: Option<String>,
}

impl Assembler for ResponsesAssembler {
    fn read(&mut self, event: &Event) -> Result<Carries, ResponseError> {
        let read: StreamEvent = serde_json::from_str(&event.data)?;
        event.require_name(&read.kind)?;
        match read.kind.strip_prefix("response.").unwrap_or(&read.kind) {
            "error" => Err(reported(&serde_json::from_str(&event.data)?)),
            "completed" | "incomplete" | "failed" => {
                self.response = Some(read.response.ok_or_else(ended_early)?);
                Ok(Carries::End)
            }
            "output_item.added" | "output_item.done" => self.read_item(read),
            kind if kind.starts_with("function_call_arguments.")
                || kind.starts_with("custom_tool_call_input.") =>
            {
                self.read_arguments(read)
            }
            _ => {
                let snapshot = read.response.and_then(|response| response.output).into_iter().flatten();
                let mut early = Message::assistant("");
                snapshot
                    .chain(read.item)
                    .try_for_each(|item| Item::parse(&item)?.add_to_draft(&mut early))?;
                if early.calls.is_empty() {
                    Ok(Carries::words_if(read.kind.ends_with(".delta")))
                } else {
                    Err(disagreement())
                }
            }
        }
    }

    fn finish(self: Box<Self>, _: &mut Vec<Event>) -> Result<Parts, ResponseError> {
        let mut response = self.response.ok_or_else(ended_early)?;
        // Some servers do not repeat the items at the end.
        if response.output.as_ref().is_none_or(Vec::is_empty) {
            response.output = Some(self.done_items.values().cloned().collect());
        }
        let parts = response.into_parts()?;
        let checked_call = |index: usize| match parts.items.get(index).map(Item::parse) {
            Some(Ok(Item::Call(call))) => Ok(call),
            _ => Err(disagreement()),
        };
        for (index, streamed) in &self.calls {
            if !streamed.agrees_with(&checked_call(*index)?) {
                return Err(disagreement());
            }
        }
        for (index, item) in &self.done_items {
            match Item::parse(item)? {
                Item::Call(done) if done != checked_call(*index)? => return Err(disagreement()),
                _ => {}
            }
        }
        Ok(parts)
    }
}

impl ResponsesAssembler {
    fn read_item(&mut self, event: StreamEvent) -> Result<Carries, ResponseError> {
        let (Some(index), Some(item)) = (event.output_index, event.item) else {
            return Err(ResponseError::malformed("an event lacks its `item` or `output_index`"));
        };
        let mut read = Message::assistant("");
        Item::parse(&item)?.add_to_draft(&mut read)?;
        let carries = if read.calls.is_empty() { Carries::Bookkeeping } else { Carries::Commitment };
        let repeated = match read.calls.pop() {
            _ if event.kind.ends_with(".done") => self.done_items.insert(index, item).is_some(),
            Some(head) => self.calls.insert(index, StreamedCall::new(head, &item)?).is_some(),
            None => false,
        };
        if repeated { Err(ResponseError::malformed("an `output_index` repeats")) } else { Ok(carries) }
    }

    fn read_arguments(&mut self, event: StreamEvent) -> Result<Carries, ResponseError> {
        let call =
            event.output_index.and_then(|index| self.calls.get_mut(&index)).ok_or_else(disagreement)?;
        let other_item = event.item_id.is_some() && call.item_id.is_some() && event.item_id != call.item_id;
        if other_item || event.name.is_some_and(|name| name != call.head.name) {
            return Err(disagreement());
        }
        match (event.delta, event.arguments) {
            (Value::String(piece), Value::Null) => call.joined_deltas.push_str(&piece),
            (Value::Null, Value::String(whole)) => call.whole_copies.push(whole),
            _ => return Err(ResponseError::malformed("a call's arguments are not text")),
        }
        Ok(Carries::Commitment)
    }
}

impl StreamedCall {
    fn new(head: ToolCall, item: &Json) -> Result<Self, ResponseError> {
        let item = Object::parse(item.get())?;
        let is_custom = item.get::<String>("type")? == "custom_tool_call";
        let joined_deltas = item.get(if is_custom { "input" } else { "arguments" })?;
        Ok(Self { item_id: item.get("id")?, head, is_custom, joined_deltas, whole_copies: Vec::new() })
    }

    fn agrees_with(&self, checked: &ToolCall) -> bool {
        let is_checked = |text: &String| match self.is_custom {
            true => serde_json::from_str::<Value>(&checked.arguments)
                .is_ok_and(|all| all == json!({"input": text})),
            false => *text == checked.arguments,
        };
        // Some servers send no deltas at all.
        let deltas = Some(&self.joined_deltas).filter(|joined| !joined.is_empty());
        (&self.head.id, &self.head.name) == (&checked.id, &checked.name)
            && self.whole_copies.iter().chain(deltas).all(is_checked)
    }
}

fn disagreement() -> ResponseError {
    ResponseError::malformed("its events disagree about a call")
}

fn reported(event: &Value) -> ResponseError {
    let flat = json!({"message": event["message"], "code": event["code"], "param": event["param"]});
    ResponseError::reported(event.get("error").unwrap_or(&flat))
}
