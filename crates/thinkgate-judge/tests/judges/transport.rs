use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use futures::future::join_all;
use serde_json::json;
use thinkgate_core::Answer;
use thinkgate_judge::JudgeOptions;
use wiremock::{Request, ResponseTemplate};

use crate::support::*;

fn status(code: u16) -> ResponseTemplate {
    ResponseTemplate::new(code).insert_header("retry-after-ms", "1")
}

#[tokio::test]
async fn a_passing_failure_is_retried_when_the_server_says() {
    let calls = AtomicUsize::new(0);
    let server = serve(move |request: &Request| match calls.fetch_add(1, SeqCst) {
        0 => status(529).insert_header("retry-after", "3600"),
        1 => ResponseTemplate::new(429).insert_header("retry-after", "1.1"),
        _ => agreeing(0.9)(request),
    })
    .await;
    let started = Instant::now();
    let replies = judge("systemone:URL", &server).ask(&[noul("a")]).await;
    assert_eq!((replies.answers, replies.usage.requests), (vec![Ok(Answer::Noul(0.9))], 3));
    assert!(started.elapsed() >= Duration::from_millis(1100));
}

#[tokio::test]
async fn each_failure_is_named_and_only_passing_ones_are_retried() {
    let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    let detail = |code, detail| status(code).set_body_json(json!({"detail": detail}));
    for (response, requests, expected) in [
        (status(503), 3, "unavailable: HTTP 503: an empty reply"),
        (status(408).set_body_string("slow\u{1b}[2J"), 3, "unavailable: HTTP 408: slow[2J"),
        (ResponseTemplate::new(429).insert_header("retry-after", in_an_hour), 1, "unavailable: HTTP 429"),
        (detail(400, json!({"error_type": "max_tokens_exceeded"})), 1, "cannot read the whole input"),
        (detail(401, json!({"message": "Bad key"})), 1, ": Bad key"),
        (
            detail(422, json!([{"loc": ["body"], "msg": "Field required"}])),
            1,
            "refused: HTTP 422: Field required",
        ),
        (status(403).set_body_string("<!DOCTYPE html><p>Blocked"), 1, "refused: HTTP 403: an HTML page"),
        (status(404), 1, "check the judge's URL"),
        (status(413), 1, "cannot read the whole input"),
        (
            status(501).set_body_json(json!({"error": {"message": "Not a decision model"}})),
            1,
            "Not a decision model",
        ),
        (status(200).set_body_string("<html>"), 1, "not JSON: an HTML page"),
        (reply(json!({"error": {"message": "Provider failed"}})), 1, "unavailable: Provider failed"),
        (status(200).set_body_string(" ".repeat(5 << 20)), 1, "over 4 MiB"),
    ] {
        let server = serve(response).await;
        assert_fails(&ask_one(&*judge("systemone:URL", &server), noul("a")).await, expected);
        assert_eq!(bodies(&server).await.len(), requests, "{expected}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = serve(agreeing(0.9)).await;
    let server = serve(status(307).insert_header("location", elsewhere.uri())).await;
    assert_fails(&ask_one(&*judge("systemone:URL", &server), noul("a")).await, "redirects are not followed");
    assert!(bodies(&elsewhere).await.is_empty());
}

#[tokio::test]
async fn a_secret_that_the_server_quotes_is_hidden() {
    let server = serve(|request: &Request| status(400).set_body_string(format!("bad {}", request.url))).await;
    let outcome = ask_one(&*judge("systemone:URL?key=s3cret", &server), noul("a")).await;
    assert_fails(&outcome, "/v1/systemone?key=[hidden]");
}

#[tokio::test]
async fn a_queue_behind_a_hung_server_fails_without_each_waiting_its_turn() {
    let server = serve(status(200).set_delay(Duration::from_secs(60))).await;
    let options =
        JudgeOptions { concurrency: 2, timeout: Some(Duration::from_millis(200)), ..JudgeOptions::default() };
    let judge = judge_with("systemone:URL", &server, &options);
    for outcome in join_all((0..40).map(|number| ask_one(&*judge, noul(&number.to_string())))).await {
        assert_fails(&outcome, "no answer within 200ms");
    }
    assert!(bodies(&server).await.len() <= 4);
}
