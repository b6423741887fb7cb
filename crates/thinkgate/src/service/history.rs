//! A conversation as it really went, given what the gate knows of its reviews.
//!
//! Applications answer a held call with a note, since every call needs a result. A note can read
//! like any result, so only the gate's own record of its rulings says that a call did not run.

use std::collections::{HashMap, HashSet};

use thinkgate_core::{
    Conversation, Decision, Draft, History, Message, Outcome, Pack, PastCall, Role, Step, ToolCall, text,
};
use thinkgate_store::{ConversationState, Review, Sighting, Status};

use super::Ruling;
use super::held::is_about;
use crate::{Checked, Checker};

/// A digest of the user's last words.
pub(super) fn prompt_digest(messages: &[Message]) -> String {
    text::digest(
        messages.iter().rfind(|message| message.role == Role::User).map(|message| message.text.as_str()),
    )
}

/// Where the messages that followed the review's draft begin. Applications trim and summarise
/// histories, so the old position is only trusted if the same words still lead up to it.
pub fn since(review: &Review, messages: &[Message]) -> usize {
    let leads_up =
        |end: usize| messages.get(..end).is_some_and(|start| prompt_digest(start) == review.prompt_digest);
    let after_prompt =
        || (1..=messages.len()).find(|end| messages[end - 1].role == Role::User && leads_up(*end));
    Some(review.message_index).filter(|end| leads_up(*end)).or_else(after_prompt).unwrap_or(0)
}

fn call_key(call: &ToolCall) -> String {
    text::digest([call.id.as_str(), &call.fingerprint()])
}

/// What must be remembered of a ruling: the calls that a review kept from running, and any that
/// passed but could be mistaken for one of those.
pub(super) fn new_sightings(draft: &Draft, ruling: &Ruling, state: &ConversationState) -> Vec<Sighting> {
    let known = &state.sightings;
    if state.reviews.is_empty() && ruling.reviews.is_empty() {
        return Vec::new();
    }
    let all: Vec<_> = draft.conversation().messages().iter().flat_map(|message| &message.calls).collect();
    let positions = all.len() - draft.message().calls.len()..all.len();
    let may_run = matches!(ruling.step, Step::Commit | Step::Hold);
    let sightings = positions.zip(&ruling.verdict.calls).filter_map(|(position, part)| {
        let (call, passed) = (all[position], may_run && part.decision == Decision::Pass);
        let key = call_key(call);
        let matters = match passed {
            true => known.iter().any(|known| known.call_key == key),
            false => part.review_id.is_some() || state.reviews.iter().any(|review| is_about(review, call)),
        };
        let twins =
            all[..position].iter().filter(|earlier| earlier.id == call.id && call_key(earlier) == key);
        matters.then(|| Sighting { ordinal: twins.count(), call_key: key.clone(), passed })
    });
    sightings.filter(|sighting| !known.contains(sighting)).collect()
}

/// The positions in `calls` of those that the gate stopped. Where an id was reused and the history
/// has changed, as many stay as the gate let run.
fn stopped_calls(calls: &[PastCall<'_>], state: &ConversationState) -> HashSet<usize> {
    let mut by_key = HashMap::<String, Vec<usize>>::new();
    for (position, past) in calls.iter().enumerate() {
        if state.reviews.iter().any(|review| review.call.name == past.call.name) {
            by_key.entry(call_key(past.call)).or_default().push(position);
        }
    }
    let mut stopped = HashSet::new();
    for (key, positions) in by_key {
        let own = state.sightings.iter().filter(|sighting| sighting.call_key == key);
        let (passed, mut held): (Vec<&Sighting>, Vec<_>) = own.partition(|sighting| sighting.passed);
        // A review from before schema 3 has no sighting, though its own call was held.
        if held.is_empty()
            && passed.is_empty()
            && state.reviews.iter().any(|review| call_key(&review.call) == key)
        {
            stopped.extend(positions.last());
        }
        held.sort_by_key(|sighting| std::cmp::Reverse(sighting.ordinal));
        let shown = held.iter().filter_map(|sighting| positions.get(sighting.ordinal));
        stopped.extend(shown.take(positions.len().saturating_sub(passed.len())));
    }
    stopped
}

fn answer_digest(past: &PastCall<'_>) -> Option<String> {
    past.result.map(|(_, result)| text::digest([past.call.id.as_str(), &result.text]))
}

pub(super) fn answers_so_far(review: &Review, conversation: &Conversation) -> Vec<String> {
    conversation.calls().iter().filter(|past| is_about(review, past.call)).filter_map(answer_digest).collect()
}

/// Where a claimed call is in a history.
enum Run {
    /// It is this one of the history's calls.
    Shown(usize),
    /// It ran before this message.
    Unseen(usize),
}

fn find_run(
    review: &Review,
    history: &History,
    calls: &[PastCall<'_>],
    taken: impl Fn(usize) -> bool,
) -> Run {
    let start = since(review, history.messages());
    let waited_for = review.claimed_after.unwrap_or(usize::MAX).saturating_sub(review.message_index);
    let claimed_at = start.saturating_add(waited_for).min(history.messages().len());
    let is_run = |position: &usize| {
        let past = &calls[*position];
        let is_new = answer_digest(past).is_some_and(|answer| !review.earlier_answers.contains(&answer));
        // A note that reads like an error must not pass for a release that failed.
        let succeeded =
            || history.entry(*position).is_some_and(|entry| entry.outcome() == Outcome::Succeeded);
        past.call.id.ends_with(&review.id) || past.message_index >= start && is_new && succeeded()
    };
    let mut own =
        (0..calls.len()).filter(|position| !taken(*position) && is_about(review, calls[*position].call));
    own.rfind(is_run).map_or(Run::Unseen(claimed_at), Run::Shown)
}

/// Takes out the held calls, which did not run, and puts in the claimed ones that the history does
/// not show. Otherwise two approvals could each be checked as if the other had not been released.
/// Also gives each message's position in the original, and last the original's length.
pub(super) fn as_it_went(
    conversation: &Conversation,
    pack: &Pack,
    state: &ConversationState,
    counts: impl Fn(&Review) -> bool,
) -> (Conversation, Vec<usize>) {
    let (messages, calls) = (conversation.messages(), conversation.calls());
    let history = History::new(conversation, pack.catalogue.failure_pattern.clone());
    let mut stopped = stopped_calls(&calls, state);
    let (mut released, mut unseen) = (HashMap::new(), Vec::new());
    for review in state.reviews.iter().filter(|review| review.status == Status::Claimed && counts(review)) {
        match find_run(review, &history, &calls, |position| released.contains_key(&position)) {
            Run::Shown(position) => {
                stopped.remove(&position);
                // After an edit, the history may still hold the arguments that were proposed.
                released.insert(
                    position,
                    ToolCall { id: calls[position].call.id.clone(), ..review.final_call() },
                );
            }
            Run::Unseen(index) => {
                unseen.push((index, ToolCall { id: review.id.clone(), ..review.final_call() }))
            }
        }
    }
    let notes: HashSet<_> = stopped.iter().filter_map(|position| Some(calls[*position].result?.0)).collect();
    let (mut went, mut origins, mut numbered) = (Vec::new(), Vec::new(), calls.iter().enumerate().peekable());
    for index in 0..=messages.len() {
        let ran_here = unseen.iter().filter(|(before, _)| *before == index);
        went.extend(ran_here.map(|(_, call)| Message::calling(vec![call.clone()])));
        origins.resize(went.len(), index);
        let Some(message) = messages.get(index).filter(|_| !notes.contains(&index)) else { continue };
        let calls: Vec<ToolCall> =
            std::iter::from_fn(|| numbered.next_if(|(_, past)| past.message_index == index))
                .filter(|(position, _)| !stopped.contains(position))
                .map(|(position, past)| released.remove(&position).unwrap_or_else(|| past.call.clone()))
                .collect();
        if message.calls.is_empty() || !calls.is_empty() || !message.text.is_empty() {
            went.push(Message { calls, ..message.clone() });
            origins.push(index);
        }
    }
    origins.push(messages.len());
    (went.into(), origins)
}

/// Checks a draft on the conversation as it went, so that a call which a worker ran counts against
/// the limits although the agent never saw it run.
pub(super) async fn check_as_it_went(checker: &Checker, draft: &Draft, state: &ConversationState) -> Checked {
    if state.reviews.is_empty() {
        return checker.check(draft).await;
    }
    // A released call that is proposed again is stopped as a repeat, and not checked against itself.
    let counts = |review: &Review| !draft.message().calls.iter().any(|call| is_about(review, call));
    let earlier = draft.conversation().prefix(draft.conversation().messages().len() - 1);
    let (went, origins) = as_it_went(&earlier, checker.gate().pack(), state, counts);
    let mut checked = checker.check(&draft.after(went)).await;
    checked.verdict.renumber(|index| origins[index]);
    checked
}
