//! What a conversation's reviews mean for a new draft, and the reviews that a held draft opens.

use jiff::Timestamp;
use thinkgate_core::{
    Arguments, CallVerdict, Decision, Draft, Finding, Gate, Identity, Progress, Source, Step, ToolCall,
};
use thinkgate_core::{Trigger, Verdict};
use thinkgate_store::{ConversationState, Review, Status, StoreError};

use super::history::prompt_digest;
use super::recheck::is_overridden;
use super::reviews::{GATE, from_now};
use super::{Ruling, Service, Thread, notice};

/// The ids of the findings that come from a call's review.
pub mod finding_id {
    pub const UNDER_REVIEW: &str = "under_review";
    pub const REVIEW_REJECTED: &str = "review_rejected";
    pub const REWORDED: &str = "reworded";
    pub const ALREADY_RELEASED: &str = "already_released";
}

/// Whether this is the review's call, as proposed or as edited, whatever its id.
pub(super) fn is_about(review: &Review, call: &ToolCall) -> bool {
    review.call.name == call.name && {
        let fingerprint = call.fingerprint();
        review.call.fingerprint() == fingerprint || review.final_call().fingerprint() == fingerprint
    }
}

/// An expired or withdrawn review leaves the call free to be raised again.
fn review_of<'a>(reviews: &'a [Review], call: &ToolCall) -> Option<&'a Review> {
    let binding = |review: &&Review| !matches!(review.status, Status::Expired | Status::Withdrawn);
    reviews.iter().filter(binding).filter(|review| is_about(review, call)).max_by_key(|review| review.status)
}

/// Rewording a call must not get it past a person who has been asked about it.
fn reworded(reviews: &[Review], call: &ToolCall) -> Option<Finding> {
    let arguments = Arguments::parse(&call.arguments).ok()?;
    let twin = reviews.iter().find(|review| {
        (review.status.is_open() || review.status == Status::Rejected)
            && review.call.name == call.name
            && Arguments::parse(&review.call.arguments).is_ok_and(|held| held.rewords(&arguments))
    })?;
    let message = format!("It differs only in wording from a call whose review is {}.", twin.status);
    Some(Finding::new(finding_id::REWORDED, Source::Code, Decision::Review, message))
}

/// Whether approving this review would be enough for the call as it has now been checked.
fn covers(review: &Review, call: &CallVerdict, identity: &Identity) -> bool {
    review.identity == *identity && call.findings.iter().all(|finding| is_overridden(review, finding))
}

pub(super) fn settled_finding(review: &Review) -> Finding {
    let id = if review.status == Status::Claimed {
        finding_id::ALREADY_RELEASED
    } else {
        finding_id::REVIEW_REJECTED
    };
    Finding::new(id, Source::Code, Decision::SendBack, notice(review))
}

/// The loop's step, given that a call with a review runs only by a claim, even if it would now pass.
pub(super) fn advance(
    gate: &Gate,
    draft: &Draft,
    reviews: &[Review],
    verdict: &mut Verdict,
    progress: &mut Progress,
) -> Step {
    let reviews = if gate.is_shadow() { &[] } else { reviews };
    for (call, part) in draft.message().calls.iter().zip(&mut verdict.calls) {
        if part.trigger != Trigger::Write || reviews.is_empty() {
            continue;
        }
        let Some(review) = review_of(reviews, call) else {
            if let Some(finding) = reworded(reviews, call) {
                part.decision = part.decision.max(finding.outcome);
                part.findings.push(finding);
            }
            continue;
        };
        part.review_id = Some(review.id.clone());
        if !review.status.is_open() {
            part.findings.insert(0, settled_finding(review));
            part.decision = part.decision.max(Decision::SendBack);
            // A person has ruled on it, so the loop must not appeal to one again.
            progress.stopped.remove(&call.fingerprint());
            part.fingerprint = None;
        } else if part.decision == Decision::Pass {
            part.findings.push(Finding::new(
                finding_id::UNDER_REVIEW,
                Source::Code,
                Decision::Review,
                notice(review),
            ));
            part.decision = Decision::Review;
        } else if covers(review, part, &verdict.identity) {
            part.decision = Decision::Review;
        }
    }
    if !reviews.is_empty() {
        verdict.conclude();
    }
    progress.advance(verdict, gate.options().profile)
}

impl Service {
    /// Gives each held call its review, and returns those that are new. Gives nothing if a review
    /// has moved since `state` was read.
    pub(super) async fn attach_reviews(
        &self,
        thread: &Thread,
        draft: &Draft,
        state: &ConversationState,
        ruling: &mut Ruling,
    ) -> Result<Option<Vec<Review>>, StoreError> {
        let mut opened: Vec<Review> = Vec::new();
        let Verdict { calls, identity, .. } = &mut ruling.verdict;
        for (call, part) in draft.message().calls.iter().zip(calls) {
            let known = state.reviews.iter().find(|review| Some(&review.id) == part.review_id.as_ref());
            let is_held = ruling.step == Step::Hold && part.decision == Decision::Review;
            if !is_held || known.is_some_and(|known| covers(known, part, identity)) {
                ruling.reviews.extend(known.filter(|known| !ruling.reviews.contains(known)).cloned());
                continue;
            }
            if let Some(twin) = opened.iter().find(|twin| is_about(twin, call)) {
                part.review_id = Some(twin.id.clone());
                continue;
            }
            let mut review = self.new_review(thread, draft, call, part, identity, &ruling.decision_id);
            if let Some(outdated) = known {
                let reason = format!("Its findings or settings changed, so {} replaces it.", review.id);
                if self.try_withdraw(outdated, GATE, &reason).await?.is_none() {
                    return Ok(None);
                }
                if part.findings.iter().all(|finding| finding.id == finding_id::UNDER_REVIEW) {
                    review.findings = vec![reopened_finding()];
                }
            }
            part.review_id = Some(review.id.clone());
            ruling.conversation_id = Some(thread.id.clone());
            opened.push(review);
        }
        ruling.reviews.extend(opened.iter().cloned());
        Ok(Some(opened))
    }

    fn new_review(
        &self,
        thread: &Thread,
        draft: &Draft,
        call: &ToolCall,
        part: &CallVerdict,
        identity: &Identity,
        decision_id: &str,
    ) -> Review {
        let (now, messages) = (Timestamp::now(), draft.conversation().messages());
        Review {
            id: Review::new_id(now),
            status: Status::Pending,
            decision_id: decision_id.to_owned(),
            agent: thread.agent.clone(),
            conversation_id: thread.id.clone(),
            conversation_key: thread.key.clone(),
            message_index: messages.len() - 1,
            prompt_digest: prompt_digest(messages),
            call: call.clone(),
            findings: part.findings.clone(),
            identity: identity.clone(),
            created_at: now,
            expires_at: from_now(self.0.options.reviews.decide_within),
            edited_arguments: None,
            reviewer: None,
            decided_at: None,
            reason: None,
            claim_digest: None,
            claimed_after: None,
            earlier_answers: Vec::new(),
            sensitive: Vec::new(),
            told: false,
        }
    }
}

pub(super) fn reopened_finding() -> Finding {
    let message =
        "An earlier review of this call was still open. The checks in force now find nothing against it.";
    Finding::new(finding_id::UNDER_REVIEW, Source::Code, Decision::Review, message)
}
