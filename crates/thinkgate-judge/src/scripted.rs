//! A judge for tests of control flow. Its answers are no evidence of quality.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use thinkgate_core::{Answer, JudgeCard, Query, QuestionKind};

use crate::{Judge, JudgeError, Replies, Usage};

type Script = dyn Fn(&Query) -> Result<Answer, JudgeError> + Send + Sync;

/// Answers with a closure, and remembers what it was asked.
pub struct Scripted {
    script: Box<Script>,
    asked: Mutex<Vec<Query>>,
}

impl Scripted {
    pub fn new(script: impl Fn(&Query) -> Result<Answer, JudgeError> + Send + Sync + 'static) -> Self {
        Self { script: Box::new(script), asked: Mutex::default() }
    }

    /// Gives every noul the same P(yes), and is sure of a choice's first option and a score's first level.
    pub fn always(yes: f64) -> Self {
        Self::new(move |query| {
            Ok(match &query.question.kind {
                QuestionKind::Noul { .. } => Answer::Noul(yes),
                kind => crate::answer::certain(kind, 0),
            })
        })
    }

    /// Answers nothing, like a server that is down.
    pub fn down() -> Self {
        Self::new(|_| Err(JudgeError::Unavailable("the scripted judge is down".into())))
    }

    /// Every query so far, in order.
    pub fn asked(&self) -> Vec<Query> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[async_trait]
impl Judge for Scripted {
    fn card(&self) -> JudgeCard {
        JudgeCard::new("scripted")
    }

    async fn ask(&self, queries: &[Query]) -> Replies {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(queries);
        Replies {
            answers: queries.iter().map(&self.script).collect(),
            usage: Usage { requests: 1, ..Usage::default() },
        }
    }
}
