//! One entry of a log, read as an episode.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::entries::Entry;
use super::{CallLabel, Episode, text_of};

#[derive(Default, Deserialize)]
#[serde(expecting = "a list of messages, or an object with `messages`")]
struct Logged {
    id: Option<Value>,
    task_id: Option<Value>,
    reward: Option<f64>,
    context: Option<Map<String, Value>>,
    labels: Option<Vec<CallLabel>>,
    now: Option<Value>,
    conversation_id: Option<Value>,
    verdict: Option<serde::de::IgnoredAny>,
}

/// Gives `None` for an entry that is no episode and no mistake either.
pub fn episode(entry: &Entry) -> Result<Option<Episode>, String> {
    let text = str::from_utf8(&entry.bytes).map_err(|error| error.to_string())?.trim();
    let logged = match text.starts_with('[') {
        true => Logged::default(),
        false => serde_json::from_str(text).map_err(|error| describe(&error))?,
    };
    let log = thinkgate_wire::read_log(text).map_err(|error| error.to_string())?;
    let tools = log.tools.map(|tools| serde_json::from_str(tools.get())).transpose();
    Ok(Some(Episode {
        id: logged.id.unwrap_or_else(|| entry.place.as_str().into()),
        task: logged.task_id.or(logged.conversation_id).as_ref().map(text_of),
        now: logged
            .now
            .map(|now| thinkgate::time::instant(&now, &jiff::tz::TimeZone::UTC))
            .transpose()
            .map_err(|cause| format!("`now`: {cause}"))?,
        only_last: logged.verdict.is_some(),
        solved: logged.reward.map(|reward| reward >= 1.0 - 1e-6),
        conversation: log.conversation,
        origins: log.origins,
        tools: tools.map_err(|error| format!("`tools`: {}", describe(&error)))?,
        context: logged.context,
        labels: logged.labels.unwrap_or_default(),
    }))
}

/// The parser counts lines from the start of the entry, which would mislead.
pub fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ")
}
