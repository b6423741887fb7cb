//! What a conversation's reviews mean for its next request: a call to release, or news for the agent.

use serde::{Deserialize, Serialize};
use serde_json::json;
use thinkgate::service::{Claim, ReviewError, Update, notice};
use thinkgate::store::{Review, Status};
use thinkgate::{ToolCall, text};

use super::KEPT_FOR;
use super::failure::Failure;
use super::turn::Turn;
use crate::ApiError;

pub(super) enum Standing {
    /// The call has been claimed for this request.
    Released(Box<Review>),
    News(Vec<String>),
}

/// How far the agent has been told of a review's end.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Telling {
    /// Notes do not enter the client's history, so this one goes with every request of the user
    /// turn in which it was first given.
    user_turn: usize,
    /// The released call has come back in the history, so no retry can still be waiting for it.
    call_arrived: bool,
}

impl Turn {
    /// Releases at most one call, so that the next is checked against its result.
    pub(super) async fn standing(&self, mut reviews: Vec<Review>) -> Result<Standing, Failure> {
        reviews.retain(|review| !review.told && review.status != Status::Pending);
        // A retry must get the call that it lost, and not one that has been approved since.
        reviews.sort_by_key(|review| review.status != Status::Claimed);
        let mut news = Vec::new();
        for mut review in reviews {
            if !self.can_take(&review).await? {
                news.push(notice(&review));
                continue;
            }
            let telling = self.store().get::<Telling>(&self.caller.scope, &telling_key(&review)).await?;
            let is_owed = matches!(review.status, Status::Approved | Status::Claimed)
                && !telling.is_some_and(|telling| telling.call_arrived);
            if is_owed {
                match self.claim(&review).await {
                    Ok(claimed) => return Ok(Standing::Released(claimed.into())),
                    Err(ReviewError::WrongStatus(now)) => review = *now,
                    Err(error @ (ReviewError::Store(_) | ReviewError::Busy(_))) => {
                        return Err(ApiError::from(error).into());
                    }
                    Err(obstacle) => news.push(format!("{} It cannot run now: {obstacle}", notice(&review))),
                }
            }
            if !review.status.is_open() && self.is_news(&review, telling).await? {
                news.push(notice(&review));
            }
        }
        Ok(Standing::News(news))
    }

    /// The same conversation gives the same token, so a retry is given the same call.
    async fn claim(&self, review: &Review) -> Result<Review, ReviewError> {
        let conversation = self.request.conversation();
        let token = text::digest([self.caller.scope.as_str(), &json!(conversation).to_string()]);
        let update = Update {
            conversation: Some(conversation.clone()),
            context: self.context.clone(),
            tools: self.tools.clone(),
        };
        let claim = Claim { token: Some(token), update, now: None, seat: self.caller.seat.clone() };
        Ok(self.service().claim(&review.id, &self.caller.agent, claim).await?.review)
    }

    /// Its id comes from the review, so that a client can use it as an idempotency key.
    pub(super) fn released_call(&self, review: &Review) -> ToolCall {
        ToolCall { id: self.request.format().call_id(&review.id), ..review.final_call() }
    }

    fn offers(&self, review: &Review) -> bool {
        self.request.callable_tools().any(|name| name == review.call.name)
    }

    /// A side request, such as one for a title or a summary, would swallow the call.
    async fn can_take(&self, review: &Review) -> Result<bool, Failure> {
        Ok(self.offers(review)
            || self.store().get(&self.caller.scope, &unlisted_key(review)).await? == Some(true))
    }

    /// Some endpoints know their tools without being sent them.
    pub(super) async fn note_unlisted_tools(&self, reviews: &[Review]) -> Result<(), Failure> {
        for review in reviews.iter().filter(|review| !self.offers(review)) {
            self.store().put(&self.caller.scope, &unlisted_key(review), &true, KEPT_FOR).await?;
        }
        Ok(())
    }

    async fn is_news(&self, review: &Review, known: Option<Telling>) -> Result<bool, Failure> {
        let (conversation, released) = (self.request.conversation(), self.released_call(review));
        let user_turn = conversation.user_turns();
        let mut calls = conversation.messages().iter().flat_map(|message| &message.calls);
        let call_arrived = calls.any(|call| call.id == released.id);
        let speaks_for_itself = call_arrived && review.edited_arguments.is_none() && review.reason.is_none();
        if speaks_for_itself || known.is_some_and(|known| known.user_turn != user_turn) {
            self.store().mark_told(&review.id).await?;
            return Ok(false);
        }
        let telling = Telling {
            user_turn,
            call_arrived: call_arrived || known.is_some_and(|known| known.call_arrived),
        };
        if known != Some(telling) {
            self.store().put(&self.caller.scope, &telling_key(review), &telling, KEPT_FOR).await?;
        }
        Ok(true)
    }

    /// Gives a reviewer the configured wait, and returns the reviews as they then stand.
    pub(super) async fn wait_for_reviewer(&self, reviews: &[Review]) -> Result<Vec<Review>, Failure> {
        let state = &self.proxy.state;
        let Some(wait) = state.config.proxy.review_wait else { return Ok(reviews.to_vec()) };
        let waits =
            reviews.iter().map(|review| self.service().wait(&review.id, Some(&self.caller.agent), wait));
        let decided = state.stopping.run_until_cancelled(futures::future::try_join_all(waits)).await;
        Ok(decided.transpose().map_err(ApiError::from)?.unwrap_or_else(|| reviews.to_vec()))
    }
}

fn telling_key(review: &Review) -> String {
    format!("telling {}", review.id)
}

fn unlisted_key(review: &Review) -> String {
    format!("unlisted {}", review.id)
}
