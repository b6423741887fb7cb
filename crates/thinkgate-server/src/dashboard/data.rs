//! JSON laid out for reading, with its members in order and every digit as it was written.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use thinkgate::Arguments;
use thinkgate::text::excerpt;

use super::filters::LONGEST_SHOWN;

const DEEPEST: usize = 5;
pub(super) const MOST_MEMBERS: usize = 200;
const MOST_COLUMNS: usize = 5;

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub(super) enum Node {
    Text(String),
    /// Source text: a number, `true`, or whatever is too large, deep or broken to lay out.
    Literal(String),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
    /// A list of flat objects that have the same members.
    Table(Vec<Node>),
}

/// Gives nothing for an object that repeats a key, since any layout would hide one of the values.
pub(super) fn members(json: &str) -> Option<IndexMap<String, &RawValue>> {
    Arguments::parse(json).ok()?;
    serde_json::from_str(json).ok()
}

pub(super) fn read(json: &str) -> Node {
    let json = json.trim();
    match members(json).filter(|members| (1..=MOST_MEMBERS).contains(&members.len())) {
        Some(members) => object(members, 0),
        None => node(json, 0),
    }
}

/// The first few members, each in a few words.
pub(super) fn gist(json: &str) -> Vec<(String, String)> {
    let brief = |(name, raw): (String, &RawValue)| {
        let text = serde_json::from_str::<String>(raw.get());
        (excerpt(&name, 30), excerpt(text.as_deref().unwrap_or(raw.get()), 40))
    };
    members(json).into_iter().flatten().take(6).map(brief).collect()
}

fn object(members: IndexMap<String, &RawValue>, depth: usize) -> Node {
    Node::Object(members.into_iter().map(|(name, raw)| (name, node(raw.get(), depth + 1))).collect())
}

fn node(json: &str, depth: usize) -> Node {
    let laid_out = match json.as_bytes().first() {
        Some(b'"') => serde_json::from_str(json).ok().map(Node::Text),
        _ if depth == DEEPEST || json.len() > LONGEST_SHOWN => None,
        Some(b'{') => members(json).filter(|members| !members.is_empty()).map(|found| object(found, depth)),
        Some(b'[') => list(json, depth),
        _ => None,
    };
    laid_out.unwrap_or_else(|| Node::Literal(json.to_owned()))
}

fn list(json: &str, depth: usize) -> Option<Node> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    let items: Vec<Node> = items.iter().map(|raw| node(raw.get(), depth + 1)).collect();
    let first = columns(items.first()?);
    let is_table = first.is_some() && items.iter().all(|item| columns(item) == first);
    Some(if is_table { Node::Table(items) } else { Node::List(items) })
}

fn columns(row: &Node) -> Option<Vec<&str>> {
    let Node::Object(cells) = row else { return None };
    let is_flat = cells.iter().all(|(_, cell)| matches!(cell, Node::Text(_) | Node::Literal(_)));
    (is_flat && cells.len() <= MOST_COLUMNS).then(|| cells.iter().map(|(name, _)| name.as_str()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_digits_and_types_survive() {
        let shown = read(r#"{"z": 12345678901234567890.10, "a": "5"}"#);
        let z = ("z".into(), Node::Literal("12345678901234567890.10".into()));
        assert_eq!(shown, Node::Object(vec![z, ("a".into(), Node::Text("5".into()))]));
    }

    #[test]
    fn a_repeated_key_is_shown_as_written() {
        let json = r#"{"amount": 1, "amount": 900}"#;
        assert_eq!(read(json), Node::Literal(json.into()));
    }

    #[test]
    fn only_like_rows_make_a_table() {
        assert!(matches!(read(r#"[{"a": 1}, {"a": 2}]"#), Node::Table(_)));
        assert!(matches!(read(r#"[{"a": 1}, {"b": 2}]"#), Node::List(_)));
    }
}
