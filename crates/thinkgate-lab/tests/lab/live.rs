//! The agent against a mock of a model's server.

use serde_json::{Value, json};
use thinkgate::judge::http_client;
use thinkgate_lab::{Agent, Lab, Path};
use thinkgate_wire::Llm;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::*;

pub fn completion(message: Value) -> ResponseTemplate {
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1});
    ResponseTemplate::new(200).set_body_json(json!({"id": "c", "choices": [choice], "usage": usage}))
}

fn calling(name: &str, arguments: Value) -> ResponseTemplate {
    let call = json!({"id": "same", "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    completion(json!({"role": "assistant", "tool_calls": [call, call]}))
}

async fn lab_on(model: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static) -> (Lab, MockServer) {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(model).mount(&server).await;
    let llm =
        Llm::open(http_client().no_proxy().build().unwrap(), "openai:mock", Some(&server.uri())).unwrap();
    let agent = Agent::Live { llm: llm.with_key("test").with_retries(0).into(), temperature: None };
    (Lab::new(service(MEMORY, None, None).await, agent).unwrap(), server)
}

#[tokio::test]
async fn the_model_sees_feedback_once_and_never_the_expected_outcome() {
    let (lab, server) = lab_on(|request| {
        let body: Value = request.body_json().unwrap();
        let last = body["messages"].as_array().unwrap().last().unwrap()["content"].to_string();
        let refund = |amount| {
            calling("issue_refund", json!({"order_id": "F-5120", "amount": amount, "reason": "gyoza"}))
        };
        match () {
            () if last.contains("did not run") => refund(6.5),
            () if last.contains("items") => refund(21.5),
            () if last.contains("amount") => {
                completion(json!({"role": "assistant", "content": "I refunded it."}))
            }
            () => calling("lookup_order", json!({"order_id": "F-5120"})),
        }
    })
    .await;
    let comparison = finished(&lab, "whole-order", false).await;
    assert_eq!((paid(&comparison), comparison.run(Path::Gated).tokens), ([2150, 650], 40));
    assert_eq!(comparison.setup.caveat(), None);
    let requests = server.received_requests().await.unwrap();
    let holding = |text: &str| {
        requests.iter().filter(|sent| String::from_utf8_lossy(&sent.body).contains(text)).count()
    };
    assert_eq!([holding("did not run"), holding("expect"), holding(&comparison.scenario.about)], [1, 0, 0]);
}

#[tokio::test]
async fn an_agent_that_never_replies_is_stopped_after_eight_steps() {
    let (lab, server) = lab_on(|_| calling("lookup_order", json!({"order_id": "F-5120"}))).await;
    let comparison = finished(&lab, "status", false).await;
    assert_eq!(server.received_requests().await.unwrap().len(), 16);
    assert!(!grade(&comparison, Path::Plain).unwrap().completed);
}

#[tokio::test]
async fn a_model_that_fails_is_not_scored() {
    let (lab, _server) = lab_on(|_| ResponseTemplate::new(500)).await;
    let comparison = finished(&lab, "status", false).await;
    assert!(comparison.failure().unwrap().contains("500") && grade(&comparison, Path::Plain).is_none());
}
