use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};
use thinkgate_core::{Answer, Query, Question, QuestionKind, Segment, Speaker, View};
use thinkgate_judge::{Judge, JudgeError, JudgeOptions, open};
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn view(segments: &[(Speaker, &str)]) -> View {
    View {
        segments: segments.iter().map(|&(speaker, text)| Segment::new(speaker, text)).collect(),
        ..View::default()
    }
}

fn query(instructions: &str, kind: QuestionKind) -> Query {
    let question = Question { instructions: instructions.into(), kind };
    Query::new(instructions, question, view(&[(Speaker::Customer, "Yes, cancel it.")]))
}

pub fn noul(instructions: &str) -> Query {
    query(instructions, QuestionKind::Noul { statement: Some("The customer agreed.".into()) })
}

pub fn choice() -> Query {
    let options = [("move".into(), Some("A new date".into())), ("cancel".into(), None)];
    query("What is wanted?", QuestionKind::Choice { options: options.into() })
}

pub fn score() -> Query {
    query("How risky?", QuestionKind::Score { levels: vec!["Low".into(), "Unclear".into(), "High".into()] })
}

pub fn picked(to_move: f64, to_cancel: f64) -> Answer {
    Answer::Choice([("move".into(), to_move), ("cancel".into(), to_cancel)].into())
}

pub fn reply(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

/// A System One server that says `yes` to every noul.
pub fn agreeing(yes: f64) -> impl Fn(&Request) -> ResponseTemplate + Send + Sync {
    move |request| {
        let body: Value = request.body_json().unwrap();
        let names = body["questions"].as_object().unwrap().keys();
        let answers: Map<_, _> =
            names.map(|name| (name.clone(), json!({"type": "noul", "noul": yes}))).collect();
        reply(json!({"answers": answers, "usage": {"input_tokens": 100}}))
    }
}

pub async fn serve(responder: impl Respond + 'static) -> MockServer {
    let server = MockServer::builder().start().await;
    Mock::given(method("POST")).respond_with(responder).mount(&server).await;
    server
}

pub async fn bodies(server: &MockServer) -> Vec<Value> {
    server.received_requests().await.unwrap().iter().map(|request| request.body_json().unwrap()).collect()
}

/// `URL` in `spec` stands for the server's.
pub fn judge(spec: &str, server: &MockServer) -> Arc<dyn Judge> {
    judge_with(spec, server, &JudgeOptions::default())
}

pub fn judge_with(spec: &str, server: &MockServer, options: &JudgeOptions) -> Arc<dyn Judge> {
    open(&spec.replace("URL", &server.uri()), options).unwrap().unwrap()
}

pub async fn ask_one(judge: &dyn Judge, query: Query) -> Result<Answer, JudgeError> {
    judge.ask(&[query]).await.answers.remove(0)
}

#[track_caller]
pub fn assert_fails(outcome: &Result<Answer, JudgeError>, expected: &str) {
    let message = outcome.as_ref().unwrap_err().to_string();
    assert!(message.contains(expected), "`{message}` lacks `{expected}`");
}

#[track_caller]
pub fn assert_close(answer: &Answer, expected: &[f64]) {
    let given = answer.probabilities();
    let is_close =
        given.len() == expected.len() && given.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(is_close, "{given:?} is not {expected:?}");
}
