//! Answers as a System One server does.

use std::fmt;

use serde_json::{Map, Value, json};
use thinkgate_core::text::{excerpt, without_invisibles};
use thinkgate_core::{Answer, JudgeCard};

use super::Request;
use crate::{Judge, JudgeError};

/// Why a request has no response. One question without an answer fails it all, because the official
/// clients drop a missing answer without a word.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    BadRequest { place: Vec<String>, problem: String },
    Unanswered { question: String, error: JudgeError },
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |name: &str| excerpt(&without_invisibles(name), 120);
        match self {
            Self::BadRequest { place, problem } if place.is_empty() => f.write_str(problem),
            Self::BadRequest { place, problem } => write!(f, "`{}`: {problem}", shown(&place.join("."))),
            Self::Unanswered { question, error } => write!(f, "question `{}`: {error}", shown(question)),
        }
    }
}

impl Failure {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        match self {
            Self::BadRequest { .. } => 422,
            Self::Unanswered { error: JudgeError::TooLong(_), .. } => 400,
            Self::Unanswered { error: JudgeError::Unavailable(_), .. } => 503,
            Self::Unanswered { .. } => 502,
        }
    }

    /// The HTTP body, in the shape that System One's clients read.
    pub fn body(&self) -> Value {
        match self {
            Self::BadRequest { place, problem } => {
                let place: Vec<&str> =
                    std::iter::once("body").chain(place.iter().map(String::as_str)).collect();
                json!({"detail": [{"loc": place, "msg": problem, "type": "value_error"}]})
            }
            Self::Unanswered { error, .. } => {
                let kind =
                    if let JudgeError::TooLong(_) = error { "max_tokens_exceeded" } else { "api_error" };
                json!({"detail": {"error_type": kind, "message": self.to_string()}})
            }
        }
    }
}

impl Request {
    /// The response body.
    pub async fn answer(&self, judge: &dyn Judge) -> Result<Value, Failure> {
        let replies = judge.ask(&self.queries).await;
        let mut answers = Map::new();
        for ((query, legend), outcome) in self.queries.iter().zip(&self.legends).zip(replies.answers) {
            let answer =
                outcome.map_err(|error| Failure::Unanswered { question: query.id.clone(), error })?;
            answers.insert(query.id.clone(), to_json(&answer, legend));
        }
        let mut usage =
            json!({"input_tokens": replies.usage.input_tokens, "output_tokens": replies.usage.output_tokens});
        if replies.usage.cost > 0.0 {
            usage["cost"] = replies.usage.cost.into();
        }
        Ok(json!({"model": judge.card().identity, "answers": answers, "usage": usage}))
    }
}

/// Six decimals hide the noise of arithmetic, and keep thresholds as small as fits make them.
fn rounded(figure: f64) -> Value {
    ((figure * 1e6).round() / 1e6).into()
}

fn by_level(values: impl Iterator<Item = Value>) -> Map<String, Value> {
    values.enumerate().map(|(level, value)| (level.to_string(), value)).collect()
}

fn to_json(answer: &Answer, legend: &[Value]) -> Value {
    match answer {
        Answer::Noul(yes) => json!({"type": "noul", "noul": rounded(*yes)}),
        Answer::Choice(options) => json!({
            "type": "choice",
            "choice": answer.choice(),
            "confidence": rounded(answer.confidence()),
            "probabilities": options.iter().map(|(name, p)| (name.clone(), rounded(*p))).collect::<Map<_, _>>(),
        }),
        Answer::Score(levels) => json!({
            "type": "score",
            "score": rounded(answer.mean()),
            "confidence": rounded(answer.confidence()),
            "probabilities": by_level(levels.iter().copied().map(rounded)),
            "legend": by_level(legend.iter().cloned()),
        }),
    }
}

/// The body for `GET /v1/models`. Clients require a release date, which no judge states.
pub fn models(card: &JudgeCard) -> Value {
    let description = "The gate's judge. It answers under any model name.";
    json!({"models": [{"name": card.identity, "description": description, "release_date": "1970-01-01"}]})
}
