//! A conversation as it really went, given what the gate knows of its reviews.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use thinkgate_core::{Conversation, Draft, Message, PastCall, Role, ToolCall, text};
use thinkgate_store::{Review, Status};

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

/// Applications answer a held call with a note, since every call needs a result.
fn has_run(past: &PastCall<'_>) -> bool {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)review|approv|pending|await|\bheld\b|on[ _-]hold")
            .expect("a built-in pattern is valid")
    });
    past.result.is_some_and(|(_, result)| !NOTE.is_match(&result.text))
}

/// Takes out the held calls, which did not run, and puts in the claimed ones that the history does
/// not show. Otherwise two approvals could each be checked as if the other had not been released.
/// Also gives each message's position in the original, and last the original's length.
pub(super) fn as_it_went<'a>(
    conversation: &Conversation,
    reviews: impl IntoIterator<Item = &'a Review>,
) -> (Conversation, Vec<usize>) {
    let (messages, calls) = (conversation.messages(), conversation.calls());
    let (mut held, mut notes, mut unseen) = (HashSet::new(), HashSet::new(), Vec::new());
    for review in reviews {
        let start = since(review, messages);
        let own = calls.iter().filter(|past| past.message_index >= start && is_about(review, past.call));
        let (ran, waited): (Vec<&PastCall<'_>>, Vec<_>) = own.partition(|past| has_run(past));
        held.extend(waited.iter().map(|past| std::ptr::from_ref(past.call)));
        notes.extend(waited.iter().filter_map(|past| past.result).map(|(index, _)| index));
        if review.status == Status::Claimed && ran.is_empty() {
            let waited_for = review.claimed_after.unwrap_or(usize::MAX).saturating_sub(review.message_index);
            let position = start.saturating_add(waited_for).min(messages.len());
            unseen.push((position, ToolCall { id: review.id.clone(), ..review.final_call() }));
        }
    }
    let (mut went, mut origins) = (Vec::new(), Vec::new());
    for index in 0..=messages.len() {
        let released = unseen.iter().filter(|(position, _)| *position == index);
        went.extend(released.map(|(_, call)| Message::calling(vec![call.clone()])));
        origins.resize(went.len(), index);
        let Some(message) = messages.get(index).filter(|_| !notes.contains(&index)) else { continue };
        let kept = message.calls.iter().filter(|call| !held.contains(&std::ptr::from_ref(*call)));
        let calls: Vec<ToolCall> = kept.cloned().collect();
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
pub(super) async fn check_as_it_went(checker: &Checker, draft: &Draft, reviews: &[Review]) -> Checked {
    if reviews.is_empty() {
        return checker.check(draft).await;
    }
    // A released call that is proposed again is stopped as a repeat, and not checked against itself.
    let is_repeated = |review: &Review| {
        review.status == Status::Claimed && draft.message().calls.iter().any(|call| is_about(review, call))
    };
    let earlier = draft.conversation().prefix(draft.conversation().messages().len() - 1);
    let (went, origins) = as_it_went(&earlier, reviews.iter().filter(|review| !is_repeated(review)));
    let mut checked = checker.check(&draft.after(went)).await;
    checked.verdict.renumber(|index| origins[index]);
    checked
}
