//! Responses that no model wrote.

use serde_json::{Value, json};

use crate::completion::Body;
use crate::format::Composition;
use crate::json::to_bytes;
use crate::stream::Event;

pub(super) fn compose(composition: &Composition<'_>) -> Body {
    let Composition { request, serial, usage, created, .. } = *composition;
    let response = json!({
        "id": format!("resp_{serial}"), "object": "response", "created_at": created, "status": "completed",
        "model": request.fields.model.as_deref().unwrap_or_default(),
        "previous_response_id": request.previous_response_id(),
        "error": null, "incomplete_details": null,
        "output": output(composition),
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": usage.input_tokens, "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": usage.output_tokens, "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.total(),
        },
    });
    if request.is_stream() { Body::Events(events(&response)) } else { Body::Whole(to_bytes(response)) }
}

fn output(composition: &Composition<'_>) -> Vec<Value> {
    let Composition { request, serial, message, .. } = *composition;
    let text = (!message.text.is_empty()).then(|| {
        let part = json!({"type": "output_text", "text": message.text, "annotations": [], "logprobs": []});
        json!({"type": "message", "id": format!("msg_{serial}"), "role": "assistant", "content": [part]})
    });
    let calls = message.calls.iter().enumerate().map(|(position, call)| {
        let own = match request.custom_input(call) {
            Some(input) => json!({"type": "custom_tool_call", "id": format!("ctc_{serial}{position}"), "input": input}),
            None => json!({"type": "function_call", "id": format!("fc_{serial}{position}"), "arguments": call.arguments}),
        };
        with(&own, json!({"call_id": call.id, "name": call.name}))
    });
    text.into_iter().chain(calls).map(|item| with(&item, json!({"status": "completed"}))).collect()
}

fn events(response: &Value) -> Vec<Event> {
    let begun = with(response, json!({"status": "in_progress", "output": [], "usage": null}));
    let start =
        ["response.created", "response.in_progress"].map(|kind| json!({"type": kind, "response": begun}));
    let items = response["output"].as_array().into_iter().flatten().enumerate().flat_map(|(index, item)| {
        item_events(item).into_iter().map(move |event| with(&event, json!({"output_index": index})))
    });
    let all =
        start.into_iter().chain(items).chain([json!({"type": "response.completed", "response": response})]);
    all.enumerate()
        .map(|(number, event)| Event::typed(with(&event, json!({"sequence_number": number}))))
        .collect()
}

fn item_events(item: &Value) -> Vec<Value> {
    let (emptied, middle) = match item["type"].as_str() {
        Some("function_call") => {
            (json!({"arguments": ""}), pieces("function_call_arguments", "arguments", item))
        }
        Some("custom_tool_call") => (json!({"input": ""}), pieces("custom_tool_call_input", "input", item)),
        _ => (json!({"content": []}), text_events(&item["content"][0])),
    };
    let begun = with(&with(item, emptied), json!({"status": "in_progress"}));
    [json!({"type": "response.output_item.added", "item": begun})]
        .into_iter()
        .chain(middle.iter().map(|event| with(event, json!({"item_id": item["id"]}))))
        .chain([json!({"type": "response.output_item.done", "item": item})])
        .collect()
}

fn text_events(part: &Value) -> Vec<Value> {
    let added = json!({"type": "response.content_part.added", "part": with(part, json!({"text": ""}))});
    let text =
        pieces("output_text", "text", part).into_iter().map(|event| with(&event, json!({"logprobs": []})));
    let all =
        [added].into_iter().chain(text).chain([json!({"type": "response.content_part.done", "part": part})]);
    all.map(|event| with(&event, json!({"content_index": 0}))).collect()
}

/// The one delta of a field, and its `done`.
fn pieces(kind: &str, field: &str, holder: &Value) -> Vec<Value> {
    let mut done = json!({"type": format!("response.{kind}.done"), field: holder[field]});
    if let Some(name) = holder.get("name") {
        done["name"] = name.clone();
    }
    vec![json!({"type": format!("response.{kind}.delta"), "delta": holder[field]}), done]
}

/// A copy of an object with some members changed.
fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    if let (Some(members), Value::Object(changes)) = (object.as_object_mut(), changes) {
        members.extend(changes);
    }
    object
}
