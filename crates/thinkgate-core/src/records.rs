//! The newest successful record of an entity, found in tool results alone.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use crate::history::{Entry, History, Outcome};
use crate::pack::{Catalogue, RecordKind};
use crate::{Evidence, Trigger};

/// The records as they stand just before one call.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub catalogue: &'a Catalogue,
    pub history: &'a History,
    pub position: usize,
}

pub struct Record<'a> {
    pub kind: &'a RecordKind,
    pub key: Vec<String>,
    pub value: Cow<'a, Value>,
    pub message_index: usize,
    /// A later write changed it and did not return the new version.
    pub stale: bool,
}

impl<'a> Records<'a> {
    pub fn find(self, kind: &'a RecordKind, key: &[String]) -> Option<Record<'a>> {
        let mut changed = false;
        let mut earlier = self.history.before(self.position).rev();
        while let Some(entry) = earlier.next() {
            let is_source = kind.sources.iter().any(|source| source.tool == entry.call().name);
            let wanted =
                (is_source && may_mention(entry, key)).then(|| described(kind, entry)).into_iter().flatten();
            if let Some(mut record) = wanted.rev().find(|record| record.key == key) {
                // Calls of one message may run in any order, so a look-up beside a write settles nothing.
                let mut siblings = earlier.take_while(|other| other.message_index() == entry.message_index());
                record.stale =
                    changed || !self.is_write(entry) && siblings.any(|other| self.changes(other, kind, key));
                return Some(record);
            }
            changed = changed || self.changes(entry, kind, key);
        }
        None
    }

    /// The newest version of every record of a kind, oldest first, without regard to staleness.
    pub fn all_known(self, kind: &'a RecordKind) -> Vec<Record<'a>> {
        let mut seen = HashSet::new();
        let newest_first = self
            .history
            .before(self.position)
            .rev()
            .flat_map(|entry| described(kind, entry).into_iter().rev());
        let mut records: Vec<_> = newest_first.filter(|record| seen.insert(record.key.clone())).collect();
        records.reverse();
        records
    }

    fn is_write(self, entry: Entry<'_>) -> bool {
        self.catalogue.role(&entry.call().name) == Trigger::Write
    }

    fn changes(self, entry: Entry<'_>, kind: &RecordKind, key: &[String]) -> bool {
        let names_it = |(field, part): (&String, &String)| {
            entry.arguments().is_ok_and(|arguments| {
                arguments.get(field).and_then(key_part).is_some_and(|given| given == *part)
                    || arguments.iter().any(|(_, value)| holds_text(value, part))
            })
        };
        self.is_write(entry)
            && (kind.changed_by.contains(&entry.call().name) || kind.key.iter().zip(key).all(names_it))
            && entry.outcome() != Outcome::Failed
    }
}

impl Record<'_> {
    pub fn evidence(&self) -> Evidence {
        Evidence { message_index: self.message_index, record: Some(self.kind.label(&self.key)) }
    }
}

impl RecordKind {
    pub fn label(&self, key: &[String]) -> String {
        format!("{} {}", self.name, key.join(" ")).trim_end().to_owned()
    }

    /// The key that a call names in arguments called like the key's fields.
    pub(crate) fn key_in(&self, entry: Entry<'_>) -> Option<Vec<String>> {
        self.key.iter().map(|field| key_part(entry.argument(field)?)).collect()
    }
}

pub fn key_part(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        other => other == text,
    }
}

/// Spares parsing a result that cannot hold the key. JSON may escape anything but plain ASCII.
fn may_mention(entry: Entry<'_>, key: &[String]) -> bool {
    let is_plain =
        |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-#.:@ ".contains(&byte));
    key.iter().all(|part| {
        entry.call().arguments.contains(part) || entry.result_text().contains(part) || !is_plain(part)
    })
}

/// The records of one kind in one result.
fn described<'a>(kind: &'a RecordKind, entry: Entry<'a>) -> Vec<Record<'a>> {
    let mut values = Vec::new();
    for source in kind.sources.iter().filter(|source| source.tool == entry.call().name) {
        if entry.outcome() != Outcome::Succeeded {
            break;
        }
        match entry.result() {
            Some(text @ Value::String(_)) if kind.text => values.push(Cow::Borrowed(text)),
            _ if kind.text => values.push(Cow::Owned(entry.result_text().into())),
            Some(result) => collect_objects(result, &source.path, &mut values),
            None => {}
        }
    }
    let record = |value: Cow<'a, Value>| {
        let part = |field: &String| key_part(&value[field]).or_else(|| key_part(entry.argument(field)?));
        let key = kind.key.iter().map(part).collect::<Option<_>>()?;
        Some(Record { kind, key, value, message_index: entry.result_index(), stale: false })
    };
    values
        .into_iter()
        .filter(|value| kind.has.iter().all(|field| value.get(field).is_some()))
        .filter_map(record)
        .collect()
}

/// Follows `path` through any lists on the way; `*` stands for every member of an object.
fn collect_objects<'a>(value: &'a Value, path: &[String], found: &mut Vec<Cow<'a, Value>>) {
    match (value, path) {
        (Value::Array(items), _) => items.iter().for_each(|item| collect_objects(item, path, found)),
        (Value::Object(members), []) if !members.is_empty() => found.push(Cow::Borrowed(value)),
        (Value::Object(members), [step, rest @ ..]) if step == "*" => {
            members.values().for_each(|member| collect_objects(member, rest, found));
        }
        (Value::Object(_), [step, rest @ ..]) => collect_objects(&value[step], rest, found),
        _ => {}
    }
}
