//! Code checks that need no policy, and so apply to any agent's writes.

use serde_json::Value;

use super::{Scene, turn_end};
use crate::finding_id::{NOT_REQUESTED, REPEATED_FAILURE, UNKNOWN_IDENTIFIER};
use crate::history::{Entry, Outcome};
use crate::pack::{Generic, Rule};
use crate::records::key_part;
use crate::text::{excerpt, has_word, words_of};
use crate::{Decision, Evidence, Finding, Role, Source, Trigger};

const CREATING_VERBS: [&str; 8] = ["create", "add", "new", "register", "insert", "open", "put", "upsert"];
/// Ids that a caller makes up by design.
const CALLER_CHOSEN: [&str; 7] =
    ["new", "idempotency", "request", "correlation", "trace", "external", "dedupe"];
const MOST_IDENTIFIERS_NAMED: usize = 5;

pub fn findings(scene: &Scene, enabled: Generic) -> impl Iterator<Item = Finding> {
    let unknown = enabled.unknown_identifier.then(|| unknown_identifiers(scene)).flatten();
    unknown.into_iter().chain(enabled.repeated_failure.then(|| repeated_failure(scene)).flatten())
}

/// A call made to meet a tool's stated requirement needs nobody to have asked for it.
pub fn applies(rule: &Rule, scene: &Scene) -> bool {
    rule.name != NOT_REQUESTED || turn_end::unmet_requirement(scene).is_none()
}

fn unknown_identifiers(scene: &Scene) -> Option<Finding> {
    let mut identifiers = Vec::new();
    collect_identifiers("", scene.arguments()?.value(), &mut identifiers);
    let unknown: Vec<_> = identifiers
        .iter()
        .filter(|(name, value)| !is_known(scene, value) && !is_created(scene.tool_name(), name))
        .take(MOST_IDENTIFIERS_NAMED)
        .map(|(name, value)| format!("`{}` ({})", excerpt(value, 80), excerpt(name, 60)))
        .collect();
    let message = || {
        format!("Neither the user nor any tool gave {}. Look up or ask for the real one.", unknown.join(", "))
    };
    (!unknown.is_empty())
        .then(|| Finding::new(UNKNOWN_IDENTIFIER, Source::Code, Decision::SendBack, message()))
}

fn collect_identifiers<'a>(name: &'a str, value: &'a Value, found: &mut Vec<(&'a str, String)>) {
    let names_an_id = || {
        matches!(name, "id" | "ids")
            || ["_id", "_ids", "Id", "Ids", "ID", "IDs"].iter().any(|end| name.ends_with(end))
    };
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| collect_identifiers(name, member, found))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_identifiers(name, item, found)),
        _ if names_an_id() => found.extend(key_part(value).map(|value| (name, value))),
        _ => {}
    }
}

fn is_created(tool: &str, argument: &str) -> bool {
    let (tool, mut argument) = (words_of(tool), words_of(argument));
    argument.pop();
    let creates = tool.iter().any(|word| CREATING_VERBS.contains(&word.as_str()));
    argument.iter().any(|word| CALLER_CHOSEN.contains(&word.as_str()))
        || creates && argument.iter().all(|word| tool.contains(word))
}

fn is_known(scene: &Scene, identifier: &str) -> bool {
    let identifier = identifier.trim_matches(|letter: char| !letter.is_alphanumeric());
    // An error often repeats the id that it refused, so only successes vouch for one.
    let vouches = |entry: Entry<'_>| {
        (has_word(entry.result_text(), identifier) || has_word(&entry.call().arguments, identifier))
            && entry.outcome() == Outcome::Succeeded
    };
    if identifier.is_empty() || scene.earlier_calls().rev().any(vouches) {
        return true;
    }
    // People drop or add dashes, spaces and capitals when they type an id.
    let parts: Vec<_> =
        identifier.chars().filter(|letter| letter.is_alphanumeric()).map(String::from).collect();
    let loose = format!(r"(?i)(?:^|[^0-9]){}(?:$|[^0-9])", parts.join(r"[\s_#.-]{0,2}"));
    let Ok(loose) = regex::Regex::new(&loose) else { return true };
    let spoken =
        scene.earlier_messages().iter().filter(|message| matches!(message.role, Role::User | Role::System));
    let succeeded = scene.earlier_calls().filter(|entry| entry.outcome() == Outcome::Succeeded);
    let is_escaped_in =
        |entry: Entry<'_>| entry.result().is_some_and(|json| json.to_string().contains(identifier));
    spoken.into_iter().any(|message| loose.is_match(&message.text))
        || loose.is_match(&scene.context.to_string())
        || scene.tool().is_some_and(|tool| offers(&tool.parameters, identifier))
        || !identifier.bytes().all(|byte| byte.is_ascii() && byte != b'/')
            && succeeded.into_iter().any(is_escaped_in)
}

/// Whether a schema lists the value as allowed or default. An example in a description is neither.
fn offers(schema: &Value, identifier: &str) -> bool {
    let lists = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "enum" | "const" | "default" => has_word(&value.to_string(), identifier),
        _ => offers(value, identifier),
    };
    match schema {
        Value::Object(keywords) => keywords.iter().any(lists),
        Value::Array(schemas) => schemas.iter().any(|schema| offers(schema, identifier)),
        _ => false,
    }
}

fn repeated_failure(scene: &Scene) -> Option<Finding> {
    let call = scene.entry()?.call();
    let last_user_turn = scene.earlier_messages().iter().rposition(|message| message.role == Role::User);
    let may_have_changed_things = |entry: &Entry<'_>| {
        scene.catalogue.role(&entry.call().name) == Trigger::Write && entry.outcome() != Outcome::Failed
    };
    let failed = scene
        .earlier_calls()
        .rev()
        .take_while(|entry| Some(entry.message_index()) > last_user_turn && !may_have_changed_things(entry))
        .find(|entry| entry.call().name == call.name && entry.call().fingerprint() == call.fingerprint())?;
    let message = format!(
        "The same call just failed and nothing has changed since: {}",
        excerpt(failed.result_text(), 200)
    );
    let finding = Finding::new(REPEATED_FAILURE, Source::Code, Decision::SendBack, message);
    Some(finding.with_evidence(vec![Evidence::turn(failed.result_index())]))
}
