//! Holds any judge to the trait's contract, and to a number of calls at a time.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use thinkgate_core::{JudgeCard, Query};
use tokio::sync::Semaphore;

use crate::answer::validated;
use crate::{Judge, JudgeError, Replies};

pub(crate) struct Supervised {
    judge: Arc<dyn Judge>,
    slots: Semaphore,
}

impl Supervised {
    pub(crate) fn new(judge: Arc<dyn Judge>, concurrency: usize) -> Self {
        Self { judge, slots: Semaphore::new(concurrency.clamp(1, Semaphore::MAX_PERMITS)) }
    }
}

#[async_trait]
impl Judge for Supervised {
    fn card(&self) -> JudgeCard {
        self.judge.card()
    }

    async fn ask(&self, queries: &[Query]) -> Replies {
        if queries.is_empty() {
            return Replies::default();
        }
        let _slot = self.slots.acquire().await;
        let Ok(Replies { answers, usage }) = AssertUnwindSafe(self.judge.ask(queries)).catch_unwind().await
        else {
            let crashed = JudgeError::Unavailable("it crashed".into());
            return Replies { answers: vec![Err(crashed); queries.len()], ..Replies::default() };
        };
        if answers.len() != queries.len() {
            let miscounted = format!("it gave {} answers to {} questions", answers.len(), queries.len());
            return Replies { answers: vec![Err(JudgeError::Invalid(miscounted)); queries.len()], usage };
        }
        let answers =
            answers.into_iter().zip(queries).map(|(answer, query)| validated(answer?, &query.question.kind));
        Replies { answers: answers.collect(), usage }
    }
}
