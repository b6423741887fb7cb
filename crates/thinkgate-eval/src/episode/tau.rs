//! The result files of τ²-bench and τ-bench.

use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use thinkgate::{Message, Role};

use super::label::{Gold, GoldAction};
use super::logged::cause;
use super::{Episode, Tokens, is_full_reward};

/// A τ²-bench results file.
#[derive(Deserialize)]
pub struct Results<'a> {
    #[serde(default)]
    info: Value,
    #[serde(borrow)]
    pub simulations: Vec<&'a RawValue>,
}

/// Where a τ²-bench message differs from one of Chat Completions.
#[derive(Deserialize)]
struct Extras {
    id: Option<String>,
    requestor: Option<String>,
    error: Option<bool>,
    usage: Option<Tokens>,
}

impl Results<'_> {
    pub fn now(&self) -> Option<Timestamp> {
        stated_time(self.info["environment_info"]["policy"].as_str()?)
    }
}

/// The conversation as the agent saw it, without the user's calls on their own device.
pub fn simulation(logged: &[&RawValue], reward_info: Option<&RawValue>) -> Result<Episode, String> {
    let (mut messages, mut episode) = (Vec::new(), Episode::default());
    for (index, entry) in logged.iter().enumerate() {
        let unreadable = |error| format!("message {index}: {}", cause(&error));
        let mut message: Message = serde_json::from_str(entry.get()).map_err(unreadable)?;
        let extras: Extras = serde_json::from_str(entry.get()).map_err(unreadable)?;
        match message.role {
            Role::User if message.text.is_empty() => continue,
            Role::Tool if extras.requestor.as_deref() == Some("user") => continue,
            Role::Tool => {
                message.call_id = message.call_id.or(extras.id);
                message.is_error |= extras.error == Some(true);
            }
            Role::Assistant => {
                episode.tokens = episode.tokens.into_iter().chain(extras.usage).reduce(Tokens::plus)
            }
            Role::User | Role::System => {}
        }
        messages.push(message);
        episode.origins.push(index);
    }
    let scored = value_of(reward_info);
    let gold = scored["db_check"]["db_match"].as_bool().map(|state_matched| {
        let actions = scored["action_checks"].as_array().into_iter().flatten().map(|check| &check["action"]);
        let own = actions.filter(|action| action["requestor"] != "user");
        Gold {
            actions: Some(own.filter_map(|action| gold_action(action, "arguments")).collect()),
            state_matched,
        }
    });
    let solved = scored["reward"].as_f64().map(is_full_reward);
    Ok(Episode { conversation: messages.into(), solved, gold, ..episode })
}

/// Adds what τ-bench says of an episode whose messages have been read.
pub fn trajectory(episode: Episode, info: Option<&RawValue>) -> Episode {
    let info = value_of(info);
    let prompt = episode.conversation.messages().first().filter(|message| message.role == Role::System);
    let actions = info["task"]["actions"].as_array();
    let actions =
        actions.map(|actions| actions.iter().filter_map(|action| gold_action(action, "kwargs")).collect());
    let scored = &info["reward_info"];
    let state_matched = [&scored["reward"], &scored["info"]["r_actions"]]
        .iter()
        .any(|reward| **reward == true || reward.as_f64().is_some_and(is_full_reward));
    let now = prompt.and_then(|prompt| stated_time(&prompt.text));
    Episode { now, gold: Some(Gold { actions, state_matched }), ..episode }
}

fn value_of(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn gold_action(action: &Value, arguments: &str) -> Option<GoldAction> {
    Some(GoldAction { name: action["name"].as_str()?.into(), arguments: action[arguments].clone() })
}

/// The simulated time, which the policy states. The messages' timestamps only say when the run was made.
fn stated_time(policy: &str) -> Option<Timestamp> {
    let (_, rest) = policy.split_once("The current time is ")?;
    let (civil, zone) = rest.split(['.', '\n']).next()?.rsplit_once(' ')?;
    let spelt = format!("{} {zone}", civil.parse::<DateTime>().ok()?.strftime("%d %b %Y %H:%M:%S"));
    Some(jiff::fmt::rfc2822::parse(&spelt).ok()?.timestamp())
}
