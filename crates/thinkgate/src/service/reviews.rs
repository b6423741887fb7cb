//! Reading, deciding and withdrawing reviews.

use std::time::Duration;

use jiff::Timestamp;
use thinkgate_core::{Finding, Identity, ToolCall};
use thinkgate_store::{ConversationState, Page, Paging, Review, Status, StoreError};
use tokio::time::{Instant, timeout_at};

use super::{Busy, Service, Thread};

/// The actor of the steps that no caller took.
pub(super) const GATE: &str = "gate";
/// How soon a waiter learns of what another replica did.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Approve,
    /// Approve the same tool with these arguments, as JSON.
    Edit(String),
    Reject,
}

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("there is no such review")]
    NotFound,
    #[error("the review is {}{}", .0.status, .0.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default())]
    WrongStatus(Box<Review>),
    #[error("the {changed} changed after this review was raised; reopen it, or propose the call again")]
    SettingsChanged { changed: &'static str },
    #[error("the edited call fails a check: {}", messages(.0))]
    EditFails(Vec<Finding>),
    #[error("the call is stopped by a check that no approval covers: {}", messages(.0))]
    Stopped(Vec<Finding>),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn messages(findings: &[Finding]) -> String {
    findings.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>().join(" ")
}

impl ReviewError {
    /// A stable name for programs.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::NotFound => "not_found",
            Self::WrongStatus(_) => "wrong_status",
            Self::SettingsChanged { .. } => "settings_changed",
            Self::EditFails(_) => "edit_fails",
            Self::Stopped(_) => "stopped",
            Self::Busy(_) => "overloaded",
            Self::Store(_) => "store_unavailable",
        }
    }
}

pub(super) fn require_same_settings(review: &Review, current: &Identity) -> Result<(), ReviewError> {
    let changed = match &review.identity {
        raised if raised == current => return Ok(()),
        raised if raised.pack_hash != current.pack_hash => "pack",
        raised if raised.judge != current.judge => "judge",
        _ => "thresholds or options",
    };
    Err(ReviewError::SettingsChanged { changed })
}

pub(super) fn from_now(wait: Duration) -> Timestamp {
    Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl Service {
    /// With `agent`, another agent's review is not found.
    pub async fn review(&self, id: &str, agent: Option<&str>) -> Result<Review, ReviewError> {
        loop {
            let review = self.store().review(id).await?;
            let review = review.filter(|review| agent.is_none_or(|agent| agent == review.agent));
            let review = review.ok_or(ReviewError::NotFound)?;
            if !self.expire(std::slice::from_ref(&review)).await? {
                return Ok(review);
            }
        }
    }

    /// A conversation's reviews, oldest first.
    pub async fn reviews_of(&self, thread: &Thread) -> Result<Vec<Review>, StoreError> {
        Ok(self.state_of(thread).await?.reviews)
    }

    pub(super) async fn state_of(&self, thread: &Thread) -> Result<ConversationState, StoreError> {
        if thread.fresh { Ok(ConversationState::default()) } else { self.state(&thread.key).await }
    }

    pub(super) async fn state(&self, key: &str) -> Result<ConversationState, StoreError> {
        loop {
            let state = self.store().conversation(key).await?;
            if !self.expire(&state.reviews).await? {
                return Ok(state);
            }
        }
    }

    /// Gives the review as soon as it is not pending, or as it stands after `longest`.
    pub async fn wait(
        &self,
        id: &str,
        agent: Option<&str>,
        longest: Duration,
    ) -> Result<Review, ReviewError> {
        self.poll(longest, || self.review(id, agent), |review| review.status != Status::Pending).await
    }

    /// Gives a page of reviews as soon as it is not empty, or after `longest`.
    pub async fn wait_for_any(
        &self,
        status: Option<Status>,
        agent: Option<&str>,
        paging: &Paging,
        longest: Duration,
    ) -> Result<Page<Review>, StoreError> {
        self.poll(longest, || self.store().reviews(status, agent, paging), |page| !page.items.is_empty())
            .await
    }

    async fn poll<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        longest: Duration,
        read: impl Fn() -> F,
        is_ready: impl Fn(&T) -> bool,
    ) -> Result<T, E> {
        let (start, mut changes) = (Instant::now(), self.store().review_changes());
        loop {
            let (found, asked) = (read().await?, Instant::now());
            let left = longest.saturating_sub(start.elapsed());
            if is_ready(&found) || left.is_zero() {
                return Ok(found);
            }
            let _ = timeout_at(asked + POLL.min(left), changes.changed()).await;
            // Every step of any review wakes every waiter, so a burst is taken as one.
            tokio::time::sleep_until(asked + POLL / 10).await;
        }
    }

    /// Of any number of reviewers, one succeeds; the others get [`ReviewError::WrongStatus`].
    pub async fn decide(
        &self,
        id: &str,
        reviewer: &str,
        action: Action,
        reason: Option<String>,
    ) -> Result<Review, ReviewError> {
        let review = self.review(id, None).await?;
        if review.status != Status::Pending {
            return Err(ReviewError::WrongStatus(review.into()));
        }
        let mut next = Review {
            status: Status::Approved,
            reviewer: Some(reviewer.to_owned()),
            decided_at: Some(Timestamp::now()),
            expires_at: from_now(self.0.options.reviews.claim_within),
            reason: reason.filter(|reason| !reason.trim().is_empty()),
            ..review
        };
        if action == Action::Reject {
            next.status = Status::Rejected;
            let concerns = || format!("It was held for this: {}", messages(&next.findings));
            next.reason = Some(next.reason.clone().unwrap_or_else(concerns));
        } else {
            require_same_settings(&next, &self.identity())?;
        }
        if let Action::Edit(arguments) = action {
            let edited = ToolCall { arguments, ..next.call.clone() };
            next.edited_arguments =
                (edited.fingerprint() != next.call.fingerprint()).then_some(edited.arguments);
            self.check_edit(&next).await?;
        }
        self.take_step(Status::Pending, next, reviewer).await
    }

    /// Ends an open review, so that its call never runs.
    pub async fn withdraw(
        &self,
        id: &str,
        agent: &str,
        reason: Option<String>,
    ) -> Result<Review, ReviewError> {
        let reason = reason.unwrap_or_else(|| "The application withdrew it.".into());
        loop {
            let review = self.review(id, Some(agent)).await?;
            if !review.status.is_open() {
                return Err(ReviewError::WrongStatus(review.into()));
            }
            if let Some(withdrawn) = self.try_withdraw(&review, agent, &reason).await? {
                return Ok(withdrawn);
            }
        }
    }

    /// Gives nothing if the review has moved since it was read.
    pub(super) async fn try_withdraw(
        &self,
        review: &Review,
        actor: &str,
        reason: &str,
    ) -> Result<Option<Review>, StoreError> {
        let next = Review { status: Status::Withdrawn, reason: Some(reason.to_owned()), ..review.clone() };
        Ok(self.try_step(review.status, &next, actor, None).await?.then_some(next))
    }

    async fn take_step(&self, from: Status, next: Review, actor: &str) -> Result<Review, ReviewError> {
        if self.try_step(from, &next, actor, None).await? {
            return Ok(next);
        }
        Err(ReviewError::WrongStatus(self.review(&next.id, None).await?.into()))
    }

    pub(super) async fn try_step(
        &self,
        from: Status,
        next: &Review,
        actor: &str,
        claims_seen: Option<i64>,
    ) -> Result<bool, StoreError> {
        let moved = self.store().move_review(from, next.clone(), actor, claims_seen).await?;
        if moved {
            tracing::debug!(review = next.id, status = next.status.name(), actor, "a review moved");
            self.tell_observers(|observer| observer.review_moved(next));
        }
        Ok(moved)
    }

    /// Expires those that are overdue, and says whether there were any.
    async fn expire(&self, reviews: &[Review]) -> Result<bool, StoreError> {
        let (now, mut any) = (Timestamp::now(), false);
        for review in reviews {
            if review.is_overdue(now) {
                let next = Review { status: Status::Expired, ..review.clone() };
                self.try_step(review.status, &next, GATE, None).await?;
                any = true;
            }
        }
        Ok(any)
    }

    pub(super) async fn expire_overdue(&self) -> Result<(), StoreError> {
        while self.expire(&self.store().overdue_reviews().await?).await? {}
        Ok(())
    }
}
