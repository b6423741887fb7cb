//! Claiming an approved call, which is what lets it run.

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use thinkgate_core::finding_id::JUDGE_FAILED;
use thinkgate_core::{Decision, Finding, Source, ToolCall, text};
use thinkgate_store::{Review, Status};

use super::held::settled_finding;
use super::history::{answers_so_far, since};
use super::reviews::{GATE, require_same_settings};
use super::snapshot::Snapshot;
use super::view::exact_json;
use super::{ReviewError, Seat, Service, Update, notice};
use crate::Checker;

#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// A secret of the claimer's own. If the reply is lost, the same token gets the same release.
    pub token: Option<String>,
    pub update: Update,
    pub now: Option<Timestamp>,
    pub seat: Seat,
}

/// Leave to run one call.
#[derive(Clone, Debug)]
pub struct Release {
    pub call: ToolCall,
    /// For the system that does the work, so that running it again after a crash has no effect.
    pub idempotency_key: String,
    pub review: Review,
}

impl From<Review> for Release {
    fn from(review: Review) -> Self {
        Self { call: review.final_call(), idempotency_key: review.id.clone(), review }
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_struct("Release", 6)?;
        members.serialize_field("name", &self.call.name)?;
        members.serialize_field("arguments", &exact_json(&self.call.arguments))?;
        members.serialize_field("idempotency_key", &self.idempotency_key)?;
        members.serialize_field("tool_call_id", &self.call.id)?;
        members.serialize_field("edited", &self.review.edited_arguments.is_some())?;
        members.serialize_field("message", &notice(&self.review))?;
        members.end()
    }
}

impl Service {
    /// Succeeds for one claimer, if the code checks still allow the call and the user still wants it.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn claim(&self, id: &str, agent: &str, claim: Claim) -> Result<Release, ReviewError> {
        let token = claim.token.as_deref().filter(|token| !token.is_empty());
        let claim_digest = token.map(|token| text::digest([id, token]));
        // Each further round follows a step that someone else took in this conversation.
        loop {
            let review = self.review(id, Some(agent)).await?;
            if claim_digest.is_some() && review.claim_digest == claim_digest {
                return Ok(review.into());
            }
            if review.status != Status::Approved {
                if review.status.is_open() && !claim.update.is_empty() {
                    self.update_snapshot(&review.conversation_key, &claim.update).await?;
                }
                return Err(ReviewError::WrongStatus(review.into()));
            }
            if let Some(claimed) = self.try_claim(review, &claim, &claim_digest).await? {
                return Ok(claimed.into());
            }
        }
    }

    /// Gives nothing if the review must be read again.
    async fn try_claim(
        &self,
        review: Review,
        claim: &Claim,
        claim_digest: &Option<String>,
    ) -> Result<Option<Review>, ReviewError> {
        let (checker, key) = (self.checker(), &review.conversation_key);
        let snapshot = self.update_snapshot(key, &claim.update).await?;
        require_same_settings(&review, checker.gate().identity())?;
        let state = self.state(key).await?;
        if !state.reviews.iter().any(|known| known.id == review.id && known.status == Status::Approved) {
            return Ok(None);
        }
        let fingerprint = review.final_call().fingerprint();
        let released = |other: &&Review| {
            other.status == Status::Claimed && other.final_call().fingerprint() == fingerprint
        };
        if let Some(twin) = state.reviews.iter().find(released) {
            return Err(ReviewError::Stopped(vec![settled_finding(twin)]));
        }
        if claim.seat.wait(is_taken_back(&checker, &review, &snapshot)).await?? {
            self.try_withdraw(&review, GATE, "The user took the request back.").await?;
            return Ok(None);
        }
        let obstacles =
            self.recheck(&checker, &review, &state, &snapshot, claim.now).await?.obstacles(&review);
        if !obstacles.is_empty() {
            return Err(ReviewError::Stopped(obstacles));
        }
        let claimed = Review {
            status: Status::Claimed,
            claim_digest: claim_digest.clone(),
            claimed_after: Some(snapshot.conversation.messages().len()),
            earlier_answers: answers_so_far(&review, &snapshot.conversation),
            ..review
        };
        Ok(self
            .try_step(Status::Approved, &claimed, &claimed.agent, Some(state.claims))
            .await?
            .then_some(claimed))
    }
}

async fn is_taken_back(checker: &Checker, review: &Review, snapshot: &Snapshot) -> Result<bool, ReviewError> {
    let conversation = &snapshot.conversation;
    checker.taken_back(conversation, since(review, conversation.messages()), &review.call).await.or_else(
        |cause| {
            // A reviewer who approved in the knowledge that the judge is down has stood in for it.
            if review.findings.iter().any(|finding| finding.id == JUDGE_FAILED) {
                return Ok(false);
            }
            let message =
                format!("The judge could not say whether the user has taken the request back: {cause}.");
            Err(ReviewError::Stopped(vec![Finding::new(
                JUDGE_FAILED,
                Source::Judge,
                Decision::Review,
                message,
            )]))
        },
    )
}
