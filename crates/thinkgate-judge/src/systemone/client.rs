//! Asks a System One server, in the subset of the protocol that all of them take.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use thinkgate_core::{Answer, QuestionKind};

use crate::answer::{from_named, type_name};
use crate::remote::{Asked, Dialect, Outcome, Outcomes, Server, Service, answer_of_type, probability};
use crate::{JudgeError, Usage};

pub(crate) const SERVICE: Service = Service {
    name: "systemone",
    route: "systemone",
    vendor_url: "https://api.typesafe.ai",
    url_variable: "TYPESAFE_BASE_URL",
    key_variable: "TYPESAFE_API_KEY",
    model_variable: Some("TYPESAFE_DEFAULT_MODEL"),
    default_model: Some("jev-latest"),
    vendor_price: 0.042,
    needs_url: false,
    window: 32_000,
    questions_per_request: 64,
    timeout: Duration::from_secs(30),
    settings: &["model", "window", "merge", "price", "output_price"],
};

pub(crate) struct SystemOne;

#[async_trait]
impl Dialect for SystemOne {
    async fn exchange(
        &self,
        server: &Server,
        state: &str,
        questions: &[Asked<'_>],
        usage: &mut Usage,
    ) -> Outcomes {
        let named: Map<_, _> = questions.iter().map(|asked| (asked.name.clone(), question(asked))).collect();
        let body = json!({"model": server.endpoint.model, "state": state, "questions": named});
        let reply = server.post(&body, usage).await?;
        if was_truncated(&reply) {
            return Err(JudgeError::TooLong(
                "the server cut the text short: set the judge's `window`".into(),
            ));
        }
        Ok(questions.iter().map(|asked| answer(reply["answers"].get(&asked.name), asked.kind)).collect())
    }
}

fn question(asked: &Asked) -> Value {
    let mut question = json!({"type": type_name(asked.kind), "instructions": asked.instructions});
    match asked.kind {
        QuestionKind::Noul { statement: None } => {}
        QuestionKind::Noul { statement } => question["criteria"] = json!({"true": statement}),
        QuestionKind::Choice { options } => question["criteria"] = json!(options),
        QuestionKind::Score { levels } => question["criteria"] = json!(levels),
    }
    question
}

/// Kev and Laya can cut a long state and answer all the same. Each says so in its own way.
fn was_truncated(reply: &Value) -> bool {
    let usage = &reply["usage"];
    let count = |name| usage.get(name).and_then(Value::as_f64);
    reply["truncated"] == true
        || usage["truncated"] == true
        || count("state_tokens_dropped").is_some_and(|dropped| dropped > 0.0)
        || count("state_tokens").zip(count("state_tokens_used")).is_some_and(|(sent, used)| used < sent)
}

fn answer(answer: Option<&Value>, kind: &QuestionKind) -> Outcome {
    let answer = answer_of_type(answer, type_name(kind))?;
    if let QuestionKind::Noul { .. } = kind {
        return probability(&answer["noul"]).map(Answer::Noul);
    }
    let given = answer["probabilities"].as_object().into_iter().flatten();
    from_named(kind, given.map(|(name, p)| Ok((name.clone(), probability(p)?))).collect::<Result<_, _>>()?)
}
