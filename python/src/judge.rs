//! A Python object as the judge.

use std::sync::Arc;

use async_trait::async_trait;
use pyo3::prelude::*;
use serde_json::{Value, json};
use thinkgate::judge::{Judge, JudgeError, Replies, Usage};
use thinkgate::{Answer, JudgeCard, Query, QuestionKind};

pub struct PythonJudge {
    identity: String,
    /// Takes the questions as JSON, and gives the answers as JSON.
    ask: Arc<Py<PyAny>>,
}

impl PythonJudge {
    pub fn new(identity: String, ask: Py<PyAny>) -> Self {
        Self { identity, ask: Arc::new(ask) }
    }

    async fn call(&self, queries: &[Query]) -> Result<Vec<Answer>, JudgeError> {
        let (ask, questions) =
            (self.ask.clone(), queries.iter().map(describe).collect::<Value>().to_string());
        let in_python = move || {
            let answers = Python::try_attach(|py| {
                ask.call1(py, (questions,))
                    .and_then(|answers| answers.extract::<String>(py))
                    .map_err(|error| error.to_string())
            });
            answers.unwrap_or_else(|| Err("Python is shutting down".into()))
        };
        let answers =
            tokio::task::spawn_blocking(in_python).await.unwrap_or_else(|lost| Err(lost.to_string()));
        serde_json::from_str(&answers.map_err(JudgeError::Unavailable)?)
            .map_err(|error| JudgeError::Invalid(error.to_string()))
    }
}

#[async_trait]
impl Judge for PythonJudge {
    fn card(&self) -> JudgeCard {
        JudgeCard::new(&self.identity)
    }

    async fn ask(&self, queries: &[Query]) -> Replies {
        let answers = match self.call(queries).await {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); queries.len()],
        };
        Replies { answers, usage: Usage { requests: 1, ..Usage::default() } }
    }
}

fn describe(query: &Query) -> Value {
    let (kind, detail, value) = match &query.question.kind {
        QuestionKind::Noul { statement } => ("noul", "statement", json!(statement)),
        QuestionKind::Choice { options } => ("choice", "options", json!(options)),
        QuestionKind::Score { levels } => ("score", "levels", json!(levels)),
    };
    json!({"id": query.id, "type": kind, "ask": query.question.instructions, "text": query.view.to_string(), detail: value})
}
