use serde_json::{Value, json};
use thinkgate_core::{Message, Role};
use thinkgate_wire::{Finish, Llm, Prompt, Usage};
use wiremock::matchers::{header, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::refund;

fn llm(name: &str, base_url: &str) -> Llm {
    let http = thinkgate_judge::http_client().no_proxy().build().unwrap();
    Llm::open(http, name, Some(base_url)).unwrap().with_key("sk-secret")
}

#[tokio::test]
async fn a_rate_limit_is_waited_out() {
    let server = MockServer::start().await;
    let limited = ResponseTemplate::new(429).insert_header("retry-after", "0");
    Mock::given(path("/v1/chat/completions")).respond_with(limited).up_to_n_times(2).mount(&server).await;
    let answer = json!({
        "choices": [{"message": {"role": "assistant", "content": "Hel"}, "finish_reason": "length"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 1},
    });
    let answer = ResponseTemplate::new(200).set_body_json(answer);
    Mock::given(header("authorization", "Bearer sk-secret")).respond_with(answer).mount(&server).await;

    let prompt = Prompt { messages: &[Message::user("Hi")], ..Prompt::default() };
    let completion = llm("openai:m:7b", &format!("{}/v1/", server.uri())).complete(prompt).await.unwrap();
    assert_eq!((completion.message().text.as_str(), completion.finish()), ("Hel", Finish::Length));
    assert_eq!(completion.usage(), Usage { input_tokens: 5, output_tokens: 1 });
    let sent: Value = server.received_requests().await.unwrap()[2].body_json().unwrap();
    assert_eq!(sent, json!({"model": "m:7b", "messages": [{"role": "user", "content": "Hi"}]}));
}

#[tokio::test]
async fn anthropic_gets_its_own_format() {
    let server = MockServer::start().await;
    let answer = json!({
        "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": {"amount": 3}}],
        "usage": {"input_tokens": 5, "cache_read_input_tokens": 10, "output_tokens": 1},
    });
    let route = Mock::given(path("/v1/messages")).and(header("x-api-key", "sk-secret"));
    route.respond_with(ResponseTemplate::new(200).set_body_json(answer)).mount(&server).await;

    let messages = [
        Message::new(Role::System, "Be kind."),
        Message::user("Hi"),
        Message::calling(vec![refund("a", 1), refund("b", 2)]),
        Message::result("a", "done"),
        Message::result("b", "done"),
    ];
    let tools =
        [json!({"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}})];
    let prompt = Prompt { messages: &messages, tools: &tools, ..Prompt::default() };
    let completion = llm("anthropic:m", &server.uri()).complete(prompt).await.unwrap();
    assert_eq!(completion.message().calls, [refund("c", 3)]);
    assert_eq!(completion.usage().input_tokens, 15);

    let sent: Value = server.received_requests().await.unwrap()[0].body_json().unwrap();
    assert_eq!(thinkgate_wire::read_log(&sent.to_string()).unwrap().conversation.messages(), messages);
    assert_eq!(sent["messages"].as_array().unwrap().len(), 3);
    assert_eq!(sent["tools"][0]["input_schema"], json!({"type": "object"}));
}

#[tokio::test]
async fn a_refused_key_is_neither_retried_nor_shown() {
    let server = MockServer::start().await;
    let refusal = ResponseTemplate::new(401).set_body_string("bad key sk-secret");
    Mock::given(path("/chat/completions")).respond_with(refusal).expect(1).mount(&server).await;
    let llm = llm("openai:m", &server.uri());
    let error = llm.complete(Prompt::default()).await.unwrap_err();
    assert_eq!(error.to_string(), "the model's endpoint answered 401: bad key [key]");
    assert!(!format!("{llm:?}").contains("secret"));
}
