//! The calls of a conversation with their outcomes, each parsed only if something reads it.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde_json::Value;

use crate::json::{Json, OwnedJson, member};
use crate::text::without_bom;
use crate::{Arguments, Conversation, Message, ToolCall, lenient};

const SUCCESS_KEYS: [&str; 2] = ["success", "ok"];

pub struct History {
    conversation: Conversation,
    slots: Vec<Slot>,
    failure_pattern: Option<Regex>,
}

struct Slot {
    message_index: usize,
    call_index: usize,
    result_index: Option<usize>,
    arguments: OnceLock<Result<Arguments, String>>,
    result: OnceLock<Option<OwnedJson>>,
    outcome: OnceLock<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// A timeout or the like: a retry is reasonable, and a write may have taken effect.
    Interrupted,
    /// No result yet, as for an earlier call of the same draft.
    Pending,
}

/// One call of a [`History`].
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    history: &'a History,
    slot: &'a Slot,
}

impl History {
    pub fn new(conversation: &Conversation, failure_pattern: Option<Regex>) -> Self {
        let mut slots: Vec<Slot> = Vec::new();
        for past in conversation.calls() {
            let sibling = slots.last().filter(|last| last.message_index == past.message_index);
            slots.push(Slot {
                message_index: past.message_index,
                call_index: sibling.map_or(0, |sibling| sibling.call_index + 1),
                result_index: past.result.map(|(index, _)| index),
                arguments: OnceLock::new(),
                result: OnceLock::new(),
                outcome: OnceLock::new(),
            });
        }
        Self { conversation: conversation.clone(), slots, failure_pattern }
    }

    pub fn messages(&self) -> &[Message] {
        self.conversation.messages()
    }

    /// How many calls there are, the draft's included.
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn entry(&self, position: usize) -> Option<Entry<'_>> {
        Some(Entry { history: self, slot: self.slots.get(position)? })
    }

    /// The calls before `position`, oldest first.
    pub fn before(&self, position: usize) -> impl DoubleEndedIterator<Item = Entry<'_>> + Clone {
        self.slots[..position].iter().map(|slot| Entry { history: self, slot })
    }
}

impl<'a> Entry<'a> {
    pub fn call(self) -> &'a ToolCall {
        &self.history.messages()[self.slot.message_index].calls[self.slot.call_index]
    }

    pub fn message_index(self) -> usize {
        self.slot.message_index
    }

    /// The position of the result, or of the call while it has none.
    pub fn result_index(self) -> usize {
        self.slot.result_index.unwrap_or(self.slot.message_index)
    }

    pub fn arguments(self) -> Result<&'a Arguments, &'a str> {
        self.slot
            .arguments
            .get_or_init(|| Arguments::parse(&self.call().arguments))
            .as_ref()
            .map_err(String::as_str)
    }

    pub fn fingerprint(self) -> String {
        self.call().fingerprint_of(self.arguments().ok())
    }

    pub fn argument(self, name: &str) -> Option<&'a Value> {
        self.arguments().ok()?.get(name)
    }

    pub fn result_text(self) -> &'a str {
        self.slot.result_index.map_or("", |index| without_bom(&self.history.messages()[index].text).trim())
    }

    /// The result, if it is JSON. Frameworks that encode a JSON string once more are seen through.
    pub fn result(self) -> Option<&'a Json<'a>> {
        let parse = || {
            let outer = lenient::tool_result(self.result_text())?;
            let inner =
                outer.as_str().filter(|inner| inner.starts_with(['{', '['])).and_then(lenient::tool_result);
            inner.or(Some(outer))
        };
        self.slot.result.get_or_init(parse).as_ref().map(OwnedJson::get_value)
    }

    pub fn outcome(self) -> Outcome {
        static PASSING: LazyLock<Regex> = crate::pattern!(
            r"(?i)time[d ]*out|temporar|try again|retry|rate.?limit|too many requests|overloaded|service.?unavailable|connection|internal server|gateway|(http|status|code|error)[ :\x22]{0,4}(408|429|50[0234])(?-u:\b)"
        );
        *self.slot.outcome.get_or_init(|| match self.slot.result_index {
            None => Outcome::Pending,
            Some(index) if !self.history.messages()[index].is_error && !self.reports_failure() => {
                Outcome::Succeeded
            }
            Some(_) if PASSING.is_match(self.result_text()) => Outcome::Interrupted,
            Some(_) => Outcome::Failed,
        })
    }

    fn reports_failure(self) -> bool {
        let text = self.result_text();
        if self.history.failure_pattern.as_ref().is_some_and(|pattern| pattern.is_match(text)) {
            return true;
        }
        if opens_with_failure(text) {
            return true;
        }
        let may_be_flagged = match text.as_bytes().first() {
            Some(b'{') => text.contains("rror") || denies_success(text),
            Some(b'"') => text.contains("rror") || text.contains("alse"),
            _ => false,
        };
        may_be_flagged && self.result().is_some_and(flags_failure)
    }
}

/// Spares parsing every result that has a `false` somewhere.
fn denies_success(text: &str) -> bool {
    let key_before = |at: usize| text[..at].trim_end_matches(|mark: char| "fF:'\" \t\r\n".contains(mark));
    text.contains("alse")
        && memchr::memmem::find_iter(text.as_bytes(), "alse")
            .any(|at| SUCCESS_KEYS.iter().any(|key| key_before(at).ends_with(key)))
}

fn opens_with_failure(text: &str) -> bool {
    const OPENINGS: [&str; 6] = ["error", "exception", "traceback", "failed", "failure", "an error occurred"];
    let text = text.trim_start_matches('"');
    let opens_with =
        |word: &&str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let first_word = text.split(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or_default();
    OPENINGS.iter().any(opens_with) || first_word.ends_with("Error") || first_word.ends_with("Exception")
}

fn flags_failure(result: &Json<'_>) -> bool {
    let is_set = |value: &Json<'_>| match value {
        Json::Str(text) => !text.is_empty(),
        Json::Array(items) => !items.is_empty(),
        Json::Object(members) => !members.is_empty(),
        other => other.as_bool() == Some(true),
    };
    ["error", "errors", "isError", "is_error"].iter().any(|key| member(result, key).is_some_and(is_set))
        || SUCCESS_KEYS.iter().any(|key| member(result, key) == Some(&Json::Bool(false)))
        || member(result, "status").and_then(Json::as_str) == Some("error")
}
