//! The newest successful record of an entity, found in tool results alone.

use std::borrow::Cow;

use foldhash::HashSet;
use serde_json::Value;

use crate::history::{Entry, History, Outcome};
use crate::json::{Json, member};
use crate::pack::{Catalogue, RecordKind};
use crate::text::words_of;
use crate::{Arguments, Evidence, Trigger};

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
    pub value: Cow<'a, Json<'a>>,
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
        let mut seen = HashSet::default();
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
            let mut arguments = entry.arguments().into_iter().flat_map(Arguments::iter);
            arguments.any(|(name, value)| holds_part(value, part, &|| kind.is_named_by(name, field)))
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
        self.key.iter().map(|field| self.part_in(entry, field)).collect()
    }

    /// An order's `id` is `order_id` or `orderId` to a tool that acts on it.
    fn part_in(&self, entry: Entry<'_>, field: &str) -> Option<String> {
        let qualified = || {
            let words = [words_of(&self.name), words_of(field)].concat();
            entry.arguments().ok()?.iter().find(|(name, _)| words_of(name) == words).map(|(_, value)| value)
        };
        key_part(&entry.argument(field).or_else(qualified)?.into())
    }

    /// Whether an argument's name says that it holds this field of this kind, as `order` or `ids` do.
    fn is_named_by(&self, argument: &str, field: &str) -> bool {
        let [argument, kind, field] = [argument, &self.name, field].map(|name| words_of(name).concat());
        let names = [format!("{kind}{field}"), format!("{kind}id"), format!("{kind}number"), kind, field];
        names.iter().any(|name| argument.strip_prefix(name).is_some_and(|end| ["", "s"].contains(&end)))
    }
}

pub fn key_part(value: &Json<'_>) -> Option<String> {
    match value {
        Json::Str(text) => Some(text.to_string()),
        Json::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Json::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A number counts only under a fitting name, since a quantity may equal an id by chance.
fn holds_part(value: &Value, part: &str, is_named: &impl Fn() -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds_part(item, part, is_named)),
        Value::Number(_) => key_part(&value.into()).is_some_and(|number| number == part) && is_named(),
        other => other == part,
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

pub fn holds_any(kind: &RecordKind, entry: Entry<'_>) -> bool {
    !described(kind, entry).is_empty()
}

/// The records of one kind in one result.
fn described<'a>(kind: &'a RecordKind, entry: Entry<'a>) -> Vec<Record<'a>> {
    let mut values = Vec::new();
    for source in kind.sources.iter().filter(|source| source.tool == entry.call().name) {
        if entry.outcome() != Outcome::Succeeded {
            break;
        }
        match entry.result() {
            Some(text @ Json::Str(_)) if kind.text => values.push(Cow::Borrowed(text)),
            _ if kind.text => values.push(Cow::Owned(entry.result_text().into())),
            Some(result) => collect_objects(result, &source.path, &mut values),
            None => {}
        }
    }
    let record = |value: Cow<'a, Json<'a>>| {
        let part =
            |field: &String| member(&value, field).and_then(key_part).or_else(|| kind.part_in(entry, field));
        let key = kind.key.iter().map(part).collect::<Option<_>>()?;
        Some(Record { kind, key, value, message_index: entry.result_index(), stale: false })
    };
    values
        .into_iter()
        .filter(|value| kind.has.iter().all(|field| member(value, field).is_some()))
        .filter_map(record)
        .collect()
}

/// Follows `path` through any lists on the way; `*` stands for every member of an object.
fn collect_objects<'a>(value: &'a Json<'a>, path: &[String], found: &mut Vec<Cow<'a, Json<'a>>>) {
    match (value, path) {
        (Json::Array(items), _) => items.iter().for_each(|item| collect_objects(item, path, found)),
        (Json::Object(members), []) if !members.is_empty() => found.push(Cow::Borrowed(value)),
        (Json::Object(members), [step, rest @ ..]) if step == "*" => {
            members.values().for_each(|member| collect_objects(member, rest, found));
        }
        (_, [step, rest @ ..]) => {
            member(value, step).into_iter().for_each(|inner| collect_objects(inner, rest, found))
        }
        _ => {}
    }
}
