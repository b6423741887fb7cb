//! The loop: given a verdict, commit the draft, revise it, hold it, or close with a reply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::feedback::REPLY_NOW;
use crate::finding_id::{INVALID_ARGUMENTS, LOOK_UP_FIRST, TOOLS_OFF};
use crate::{CallVerdict, Decision, Finding, Profile, Source, Trigger, Verdict};

const WRITE_REVISIONS: u32 = 2;
const HANDOFF_REVISIONS: u32 = 1;
const MOST_CALLS_REMEMBERED: usize = 256;
const CLOSING: &str = "I'm sorry, I can't do that here. Nothing has been changed by this request.";

/// What the loop remembers of one conversation. Keep it between drafts and pass it with each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How many drafts in a row have gone back: 0 for a first proposal.
    pub attempt: u32,
    pub handoff_sent_back: bool,
    /// The fingerprint of each call that went back, with the user turn in which it first did.
    pub stopped: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Step {
    /// Run the draft, and add it to the history.
    Commit,
    /// Discard the draft and ask again. Only that one request sees the feedback.
    Revise { feedback: String },
    /// The same, but with tools switched off, so that the agent answers the user.
    Reply { feedback: String },
    /// Run nothing until a person has decided.
    Hold,
    /// The agent would not stop. Discard the draft and send the user this message.
    Close { message: String },
}

impl Progress {
    /// Why a draft of this kind goes through unchecked, if it does.
    pub(crate) fn excuse(&self, trigger: Trigger, profile: Profile) -> Option<&'static str> {
        match (trigger, profile) {
            (Trigger::Write, Profile::Paper) if self.attempt >= WRITE_REVISIONS => {
                Some("the revisions are spent")
            }
            (Trigger::Handoff | Trigger::TurnEnd, _) if self.attempt >= HANDOFF_REVISIONS => {
                Some("the revision is spent")
            }
            (Trigger::Handoff, Profile::Default) if self.handoff_sent_back => {
                Some("a hand-off was already sent back once")
            }
            _ => None,
        }
    }

    /// Decides what happens to the draft. Since checks can be wrong, a call that keeps coming back
    /// may go to a person instead, and the verdict is changed to say so.
    pub fn advance(&mut self, verdict: &mut Verdict, profile: Profile) -> Step {
        if verdict.decision == Decision::SendBack && profile == Profile::Default {
            let user_turn = verdict.user_turn;
            for call in verdict.calls.iter_mut().filter(|call| self.deserves_a_person(call, user_turn)) {
                call.decision = Decision::Review;
            }
            verdict.conclude();
        }
        let step = self.step(verdict);
        if let Step::Revise { feedback } | Step::Reply { feedback } = &step {
            verdict.feedback = Some(feedback.clone());
            self.remember(verdict);
            self.attempt += 1;
        } else {
            self.attempt = 0;
        }
        step
    }

    /// Takes the place of [`Self::advance`] for a draft that calls a tool after [`Step::Reply`]. A
    /// sound call would be a revision that the loop has refused, such as a part of a denied amount.
    pub fn refuse_calls(&mut self, verdict: &mut Verdict) -> Step {
        let message = "Tools were switched off for this reply.";
        for call in &mut verdict.calls {
            call.decision = call.decision.max(Decision::SendBack);
            call.findings.push(Finding::new(TOOLS_OFF, Source::Code, Decision::SendBack, message));
        }
        verdict.conclude();
        self.attempt = 0;
        Step::Close { message: CLOSING.into() }
    }

    fn deserves_a_person(&self, call: &CallVerdict, user_turn: usize) -> bool {
        let mut objections = call.findings.iter().filter(|finding| finding.outcome == Decision::SendBack);
        let stopped_in = call.fingerprint.as_ref().and_then(|fingerprint| self.stopped.get(fingerprint));
        is_appealable(call)
            && (stopped_in.is_some_and(|turn| *turn < user_turn)
                || self.attempt >= WRITE_REVISIONS
                    && objections.all(|finding| finding.source == Source::Judge))
    }

    fn step(&self, verdict: &Verdict) -> Step {
        let as_given = || verdict.feedback.clone().unwrap_or_default();
        match (verdict.decision, self.attempt) {
            (Decision::Pass, _) => Step::Commit,
            (Decision::Review, _) => Step::Hold,
            (_, attempt) if attempt > WRITE_REVISIONS => Step::Close { message: CLOSING.into() },
            (Decision::Deny, _) => Step::Reply { feedback: as_given() },
            (Decision::SendBack, 0) => Step::Revise { feedback: as_given() },
            (Decision::SendBack, WRITE_REVISIONS) => {
                Step::Reply { feedback: verdict.feedback_ending(REPLY_NOW) }
            }
            (Decision::SendBack, _) => Step::Revise { feedback: verdict.feedback_ending(REPLY_NOW) },
        }
    }

    fn remember(&mut self, verdict: &Verdict) {
        for part in verdict.parts().filter(|part| part.decision == Decision::SendBack) {
            self.handoff_sent_back |= part.trigger == Trigger::Handoff;
            if let Some(fingerprint) = &part.fingerprint
                && is_appealable(part)
                && self.stopped.len() < MOST_CALLS_REMEMBERED
            {
                self.stopped.entry(fingerprint.clone()).or_insert(verdict.user_turn);
            }
        }
    }
}

/// A malformed call cannot run, and without its records the hard limits have not been checked, so
/// a person has nothing to approve in either.
fn is_appealable(call: &CallVerdict) -> bool {
    call.trigger == Trigger::Write
        && call.decision == Decision::SendBack
        && call.findings.iter().all(|finding| finding.id != INVALID_ARGUMENTS && finding.id != LOOK_UP_FIRST)
}
