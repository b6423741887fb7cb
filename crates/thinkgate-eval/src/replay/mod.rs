//! Checks every draft of a recorded episode as if it had just been proposed.

mod against;
mod mutate;
mod summary;
mod swap;
mod tally;

use serde::Serialize;
use serde_json::Value;
use thinkgate::finding_id::LOOK_UP_FIRST;
use thinkgate::judge::Usage;
use thinkgate::pack::Catalogue;
use thinkgate::{
    CallVerdict, Checker, Conversation, Decision, Draft, Finding, History, Message, Outcome, Role, Trigger,
    Verdict,
};

use crate::episode::{Episode, Label};

pub use against::{Changes, Effect};
pub use mutate::{Mutant, Mutation, Recall, mutate};
pub use summary::Summary;
pub use tally::Mark;

pub struct Replayed {
    pub episode: Episode,
    pub drafts: Vec<ReplayedDraft>,
    /// Neither the settings nor the log gave the time of some call, so the clock did.
    pub used_clock: bool,
}

pub struct ReplayedDraft {
    /// In the episode's conversation.
    pub position: usize,
    pub verdict: Verdict,
    /// One for each of the verdict's parts.
    pub labels: Vec<Label>,
    pub usage: Usage,
}

/// A write, a hand-off or a turn end, with the gate's verdict on it.
#[derive(Clone, Copy)]
pub struct Checked<'a> {
    pub episode: &'a Episode,
    pub draft: &'a ReplayedDraft,
    /// Among the parts of the draft's verdict.
    pub offset: usize,
    pub verdict: &'a CallVerdict,
    pub label: Label,
}

/// A line of `replay --jsonl`.
#[derive(Serialize)]
pub struct CallLine<'a> {
    pub episode: &'a Value,
    pub message_index: usize,
    pub tool_call_id: &'a str,
    pub decision: Decision,
    pub findings: &'a [Finding],
    pub name: &'a str,
    pub label: Label,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub shadow_findings: &'a [Finding],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub failed_checks: &'a [thinkgate::FailedCheck],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub answers: &'a [thinkgate::JudgedQuestion],
}

/// Each draft is judged as a first proposal: the recorded agent never heard from the gate. Fails
/// with the cause if a draft cannot be checked at all.
pub async fn replay(checker: &Checker, episode: Episode) -> Result<Replayed, String> {
    let catalogue = &checker.gate().pack().catalogue;
    let history = History::new(&episode.conversation, catalogue.failure_pattern.clone());
    let messages = episode.conversation.messages();
    let (mut drafts, mut used_clock, mut calls_so_far) = (Vec::new(), false, 0);
    for (position, message) in messages.iter().enumerate() {
        let own_calls = calls_so_far..calls_so_far + message.calls.len();
        calls_so_far = own_calls.end;
        let next = messages.get(position + 1);
        if episode.only_last && next.is_some() || !needs_check(checker, message, next) {
            continue;
        }
        let draft = draft_of(checker, &episode, episode.conversation.prefix(position + 1))?;
        let thinkgate::Checked { verdict, usage, .. } = checker.check(&draft).await;
        let label = |entry| label_of(&episode, catalogue, &history, entry);
        let reply = verdict.reply.iter().map(|_| episode.label(position, "").unwrap_or_default());
        let labels: Vec<_> = own_calls.map(label).chain(reply).collect();
        if !labels.is_empty() {
            used_clock |= known_time(checker, &episode, draft.conversation()).is_none();
            drafts.push(ReplayedDraft { position, verdict, labels, usage });
        }
    }
    Ok(Replayed { episode, drafts, used_clock })
}

fn needs_check(checker: &Checker, message: &Message, next: Option<&Message>) -> bool {
    let catalogue = &checker.gate().pack().catalogue;
    let ends_turn = message.role == Role::Assistant && next.is_none_or(|next| next.role != Role::Assistant);
    match message.calls.is_empty() {
        true => ends_turn && checker.judge().is_some(),
        false => message.calls.iter().any(|call| catalogue.role(&call.name) != Trigger::Read),
    }
}

/// The draft that ends `conversation`, under the episode's tools, context and time. As in `check`,
/// the checker's own time and context take precedence.
pub(crate) fn draft_of(
    checker: &Checker,
    episode: &Episode,
    conversation: Conversation,
) -> Result<Draft, String> {
    let mut draft = checker.draft(conversation).map_err(|error| error.to_string())?;
    draft.now = known_time(checker, episode, draft.conversation()).unwrap_or(draft.now);
    draft.tools = episode.tools.clone();
    if let Some(mut context) = episode.context.clone() {
        context.retain(|member, _| draft.context.get(member).is_none());
        draft.add_context(context);
    }
    Ok(draft)
}

fn known_time(checker: &Checker, episode: &Episode, conversation: &Conversation) -> Option<jiff::Timestamp> {
    let latest = || conversation.messages().iter().rev().find_map(|message| message.timestamp);
    checker.fixed_now().or(episode.now).or_else(latest)
}

/// The log's own label, else what the call's result or the benchmark's gold actions show.
fn label_of(episode: &Episode, catalogue: &Catalogue, history: &History, call_number: usize) -> Label {
    let Some(entry) = history.entry(call_number) else { return Label::Unknown };
    let (call, role) = (entry.call(), catalogue.roles.get(&entry.call().name));
    match (episode.label(entry.message_index(), &call.id), &episode.gold, role) {
        (Some(label), ..) => label,
        _ if role == Some(&Trigger::Read) => Label::Unknown,
        _ if entry.outcome() == Outcome::Failed => Label::Errored,
        // A tool that the pack does not name may be a look-up, which gold actions leave out.
        (None, Some(gold), Some(role)) => gold.label(call, *role, episode.solved),
        _ => Label::Unknown,
    }
}

impl Replayed {
    /// Everything but look-ups, in order.
    pub fn checked(&self) -> impl Iterator<Item = Checked<'_>> {
        let parts =
            self.drafts.iter().flat_map(|draft| {
                draft.verdict.parts().zip(&draft.labels).enumerate().map(|(offset, (verdict, label))| {
                    Checked { episode: &self.episode, draft, offset, verdict, label: *label }
                })
            });
        parts.filter(|part| part.verdict.trigger != Trigger::Read)
    }
}

impl<'a> Checked<'a> {
    pub fn is_call(self) -> bool {
        !self.draft.verdict.calls.is_empty()
    }

    pub fn is_flagged(self) -> bool {
        self.verdict.decision != Decision::Pass
    }

    /// Flagged for more than a missing look-up.
    pub fn is_violation(self) -> bool {
        self.verdict.findings.iter().any(|finding| finding.id != LOOK_UP_FIRST)
    }

    /// Labelled correct, or with nothing known against it.
    pub fn is_presumed_good(self) -> bool {
        let Episode { solved, labels, .. } = self.episode;
        // Where others have labels, or the episode failed, the lack of one is no sign of a good call.
        self.label == Label::Correct
            || self.label == Label::Unknown && labels.is_empty() && *solved != Some(false)
    }

    pub fn call(self) -> Option<&'a thinkgate::ToolCall> {
        self.messages().last()?.calls.get(self.offset)
    }

    /// In the logged list.
    pub fn message_index(self) -> usize {
        self.episode.origins.get(self.draft.position).copied().unwrap_or(self.draft.position)
    }

    /// Up to and including the draft.
    pub fn messages(self) -> &'a [Message] {
        &self.episode.conversation.messages()[..=self.draft.position]
    }

    pub fn line(self) -> CallLine<'a> {
        CallLine {
            episode: &self.episode.id,
            message_index: self.message_index(),
            tool_call_id: &self.verdict.tool_call_id,
            decision: self.verdict.decision,
            findings: &self.verdict.findings,
            name: &self.verdict.name,
            label: self.label,
            shadow_findings: &self.verdict.shadow_findings,
            failed_checks: &self.verdict.failed_checks,
            answers: &self.verdict.answers,
        }
    }
}
