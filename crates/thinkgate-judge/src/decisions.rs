//! Asks OpenAI's Decisions API.

use async_trait::async_trait;
use serde_json::{Value, json};
use thinkgate_core::{Answer, QuestionKind};

use crate::answer::{from_named, type_name};
use crate::remote::{Asked, Dialect, Outcome, Outcomes, Server, Service, answer_of_type, probability};
use crate::{JudgeError, Usage};

pub(crate) const SERVICE: Service = Service {
    name: "decisions",
    route: "decisions",
    vendor_url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    key_variable: "OPENAI_API_KEY",
    model_variable: None,
    default_model: Some("gpt-6-luna"),
    vendor_price: 0.0,
    ..crate::systemone::SERVICE
};

pub(crate) struct Decisions;

#[async_trait]
impl Dialect for Decisions {
    async fn exchange(
        &self,
        server: &Server,
        state: &str,
        questions: &[Asked<'_>],
        usage: &mut Usage,
    ) -> Outcomes {
        let listed: Vec<Value> = questions.iter().map(question).collect();
        let body = json!({"model": server.endpoint.model, "input": state, "questions": listed});
        let reply = server.post(&body, usage).await?;
        let answers = reply["answers"].as_array().filter(|answers| answers.len() == questions.len());
        let answers = answers
            .ok_or_else(|| JudgeError::Invalid("the reply has not one answer for each question".into()))?;
        Ok(answers.iter().zip(questions).map(|(given, asked)| answer(given, asked)).collect())
    }
}

fn decision_type(kind: &QuestionKind) -> &'static str {
    if let QuestionKind::Noul { .. } = kind { "predicate" } else { type_name(kind) }
}

fn question(asked: &Asked) -> Value {
    let mut question =
        json!({"type": decision_type(asked.kind), "name": asked.name, "instructions": asked.instructions});
    match asked.kind {
        QuestionKind::Noul { statement: None } => {}
        QuestionKind::Noul { statement: Some(statement) } => {
            question["instructions"] =
                format!("{}\nThe answer is yes for: {statement}", asked.instructions).into();
        }
        QuestionKind::Choice { options } => {
            let choice = |(name, description): (&String, &Option<String>)| match description {
                Some(description) => json!({"value": name, "description": description}),
                None => json!({"value": name}),
            };
            question["choices"] = options.iter().map(choice).collect();
        }
        QuestionKind::Score { levels } => {
            let level = |(index, text): (usize, _)| json!({"label": index.to_string(), "description": text});
            question["levels"] = levels.iter().enumerate().map(level).collect();
        }
    }
    question
}

fn answer(given: &Value, asked: &Asked) -> Outcome {
    if given["name"].as_str().is_some_and(|name| name != asked.name) {
        return Err(JudgeError::Invalid("the answer is to another question".into()));
    }
    let given = answer_of_type(Some(given), decision_type(asked.kind))?;
    let name_field = match asked.kind {
        QuestionKind::Noul { .. } => return probability(&given["probability"]).map(Answer::Noul),
        QuestionKind::Choice { .. } => "value",
        QuestionKind::Score { .. } => "label",
    };
    let named = |entry: &Value| {
        Ok((entry[name_field].as_str().unwrap_or_default().into(), probability(&entry["probability"])?))
    };
    let entries = given["probabilities"].as_array().into_iter().flatten();
    from_named(asked.kind, entries.map(named).collect::<Result<_, _>>()?)
}
