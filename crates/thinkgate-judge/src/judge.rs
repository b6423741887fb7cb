//! What every decision model offers.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use thinkgate_core::{Answer, JudgeCard, Query};

#[async_trait]
pub trait Judge: Send + Sync {
    /// Known without loading a model or making a request.
    fn card(&self) -> JudgeCard;

    /// Answers every query, in order. One that cannot be answered does not fail the others.
    ///
    /// The queries of one call are about one conversation, since their views may be read together.
    /// For several conversations, make concurrent calls.
    async fn ask(&self, queries: &[Query]) -> Replies;
}

#[derive(Clone, Debug, Default)]
pub struct Replies {
    pub answers: Vec<Result<Answer, JudgeError>>,
    pub usage: Usage,
}

/// Why a question has no answer. No variant ever holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JudgeError {
    #[error("the judge is unavailable: {0}")]
    Unavailable(String),
    #[error("the judge refused: {0}")]
    Refused(String),
    #[error("the judge cannot read the whole input: {0}")]
    TooLong(String),
    #[error("the judge's answer is unusable: {0}")]
    Invalid(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub requests: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Questions answered from the cache.
    pub cached: u64,
    /// In US dollars; zero where no price is known.
    pub cost: f64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cached += other.cached;
        self.cost += other.cost;
    }
}
