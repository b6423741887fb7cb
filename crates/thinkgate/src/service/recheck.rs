//! Running the code checks again on a reviewed call: after an edit, at a claim, and to reopen it.

use std::sync::Arc;

use jiff::Timestamp;
use thinkgate_core::finding_id::{CHECK_FAILED, INVALID_ARGUMENTS, LOOK_UP_FIRST};
use thinkgate_core::{Decision, Draft, Finding, Message, Source, Verdict};
use thinkgate_store::{ConversationState, Entry, Inputs, Review, Status, StoreError};

use super::held::{finding_id, reopened_finding};
use super::history::as_it_went;
use super::redact::Redactor;
use super::reviews::from_now;
use super::snapshot::Snapshot;
use super::{ReviewError, Service};
use crate::Checker;

/// The code's verdict on a review's final call, alone, and the draft that it was reached on.
pub(super) struct Recheck {
    verdict: Verdict,
    draft: Draft,
    tools: Option<Arc<str>>,
    started: std::time::Instant,
}

/// Whether the reviewer was shown this finding. A hard limit is never theirs to lift.
pub(super) fn is_overridden(review: &Review, finding: &Finding) -> bool {
    let was_shown =
        finding.id == finding_id::UNDER_REVIEW || review.findings.iter().any(|shown| shown.id == finding.id);
    was_shown && finding.outcome != Decision::Deny
}

/// With any of these the hard limits have not been checked, so no approval is enough.
fn is_unfinished(finding: &Finding) -> bool {
    [CHECK_FAILED, INVALID_ARGUMENTS, LOOK_UP_FIRST].contains(&finding.id.as_str())
}

impl Recheck {
    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.verdict.calls.iter().flat_map(|call| &call.findings)
    }

    /// The findings that approving the review does not override.
    pub fn obstacles(&self, review: &Review) -> Vec<Finding> {
        self.findings()
            .filter(|finding| is_unfinished(finding) || !is_overridden(review, finding))
            .cloned()
            .collect()
    }
}

impl Service {
    pub(super) async fn recheck(
        &self,
        checker: &Checker,
        review: &Review,
        state: &ConversationState,
        snapshot: &Snapshot,
        now: Option<Timestamp>,
    ) -> Result<Recheck, StoreError> {
        let started = std::time::Instant::now();
        let (mut conversation, _) =
            as_it_went(&snapshot.conversation, checker.gate().pack(), state, |_| true);
        conversation.push(Message::calling(vec![review.final_call()]));
        let mut draft =
            checker.draft(conversation).map_err(|error| StoreError::Unreadable(error.to_string()))?;
        let tools = snapshot.tools.as_deref().map(|tools| self.tools(tools)).transpose();
        draft.tools = tools.map_err(StoreError::Unreadable)?.map(|tools| tools.set);
        draft.now = now.unwrap_or(draft.now);
        draft.add_context(snapshot.context.clone());
        let verdict = checker.plan(&draft).await.finish();
        Ok(Recheck { verdict, draft, tools: snapshot.tools.clone(), started })
    }

    async fn recheck_as_known(
        &self,
        review: &Review,
        from: Status,
    ) -> Result<(Recheck, Snapshot), ReviewError> {
        let key = &review.conversation_key;
        let (snapshot, state) = (self.snapshot(key).await?.unwrap_or_default(), self.state(key).await?);
        // Otherwise the call would be checked against its own release.
        if let Some(moved) = state.reviews.iter().find(|known| known.id == review.id && known.status != from)
        {
            return Err(ReviewError::WrongStatus(moved.clone().into()));
        }
        Ok((self.recheck(&self.checker(), review, &state, &snapshot, None).await?, snapshot))
    }

    pub(super) async fn check_edit(&self, edited: &Review) -> Result<(), ReviewError> {
        let obstacles = self.recheck_as_known(edited, Status::Pending).await?.0.obstacles(edited);
        if obstacles.is_empty() { Ok(()) } else { Err(ReviewError::EditFails(obstacles)) }
    }

    /// Replaces an open review with a pending one that shows what the code finds under the settings
    /// in force. This is the way on when they have changed and the agent is no longer there.
    pub async fn reopen(&self, id: &str, reviewer: &str) -> Result<Review, ReviewError> {
        let old = self.review(id, None).await?;
        if !old.status.is_open() {
            return Err(ReviewError::WrongStatus(old.into()));
        }
        let proposal = Review { edited_arguments: None, ..old.clone() };
        let (recheck, snapshot) = self.recheck_as_known(&proposal, old.status).await?;
        let fatal =
            recheck.findings().filter(|finding| finding.outcome == Decision::Deny || is_unfinished(finding));
        if let fatal @ [_, ..] = fatal.cloned().collect::<Vec<_>>().as_slice() {
            return Err(ReviewError::Stopped(fatal.to_vec()));
        }
        let mut new = self.successor(proposal, &recheck);
        let reason = format!("{reviewer} reopened it as {}.", new.id);
        let (entry, inputs) = self.reopening_entry(&mut new, recheck);
        let update = snapshot.to_update(&new.conversation_key)?;
        if self.try_withdraw(&old, reviewer, &reason).await?.is_none()
            || !self.store().open_reviews(vec![new.clone()], entry, inputs, update).await?
        {
            return Err(ReviewError::WrongStatus(self.review(id, None).await?.into()));
        }
        self.tell_observers(|observer| observer.review_moved(&new));
        Ok(new)
    }

    fn successor(&self, old: Review, recheck: &Recheck) -> Review {
        // The judge is not asked again, so what it found is carried over.
        let judged = old.findings.iter().filter(|finding| finding.source == Source::Judge);
        let mut findings: Vec<Finding> = recheck.findings().chain(judged).cloned().collect();
        findings.extend(findings.is_empty().then(reopened_finding));
        let now = Timestamp::now();
        Review {
            id: Review::new_id(now),
            status: Status::Pending,
            decision_id: Entry::new_id(now),
            findings,
            identity: recheck.verdict.identity.clone(),
            created_at: now,
            expires_at: from_now(self.0.options.reviews.decide_within),
            reviewer: None,
            decided_at: None,
            reason: None,
            told: false,
            ..old
        }
    }

    fn reopening_entry(&self, review: &mut Review, recheck: Recheck) -> (Entry, Inputs) {
        let Recheck { mut verdict, draft, tools, started } = recheck;
        for call in &mut verdict.calls {
            call.decision = Decision::Review;
            call.review_id = Some(review.id.clone());
            call.findings = review.findings.clone();
        }
        verdict.conclude();
        let mut entry = Entry {
            id: review.decision_id.clone(),
            conversation_id: Some(review.conversation_id.clone()),
            verdict: Some(verdict),
            step: Some("hold".into()),
            now: Some(draft.now),
            context: (*draft.context).clone(),
            micros: started.elapsed().as_micros() as u64,
            ..Entry::new(Timestamp::now(), &review.agent, "reopen")
        };
        let mut inputs = Inputs { conversation: draft.conversation().clone(), tools };
        Redactor::new(&self.0.options.audit).entry(&mut entry, &mut inputs, std::slice::from_mut(review));
        (entry, inputs)
    }
}
