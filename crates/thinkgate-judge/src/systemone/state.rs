//! The text that a judge reads for a JSON state or description.

use serde_json::Value;

pub(super) const MOST_NESTING: usize = 32;

/// A string as it is; anything else as indented `key: value` and `- item` lines, in the order sent.
/// None if it is nested too deeply.
pub(super) fn to_text(value: &Value) -> Option<String> {
    let mut text = String::new();
    match value {
        Value::String(given) => return Some(given.clone()),
        Value::Array(_) | Value::Object(_) => write_members(&mut text, value, 0)?,
        scalar => return Some(scalar.to_string()),
    }
    text.pop();
    Some(text)
}

fn write_members(text: &mut String, container: &Value, depth: usize) -> Option<()> {
    if depth >= MOST_NESTING {
        return None;
    }
    let fields =
        container.as_object().into_iter().flatten().map(|(key, v)| (format!("{}:", one_line(key)), v));
    let items = container.as_array().into_iter().flatten().map(|item| ("-".to_owned(), item));
    for (lead, value) in fields.chain(items) {
        text.extend([&"  ".repeat(depth), lead.as_str()]);
        match value {
            Value::String(given) => text.extend([" ", &one_line(given), "\n"]),
            Value::Array(_) | Value::Object(_) => {
                text.push('\n');
                write_members(text, value, depth + 1)?;
            }
            scalar => text.extend([" ", &scalar.to_string(), "\n"]),
        }
    }
    Some(())
}

/// With its line breaks, a value could pose as another field.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
