use proptest::prelude::*;
use serde_json::{Value, json};
use thinkgate_core::Answer;
use thinkgate_judge::JudgeOptions;
use thinkgate_judge::generative::{Generative, parse_lenient, parse_strict};
use wiremock::{Request, ResponseTemplate};

use crate::support::*;

fn saying(text: &str) -> ResponseTemplate {
    reply(
        json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 80, "completion_tokens": 9}}),
    )
}

fn first_token(candidates: &[(&str, f64)]) -> ResponseTemplate {
    let top: Vec<_> =
        candidates.iter().map(|(token, p)| json!({"token": token, "logprob": p.ln()})).collect();
    reply(
        json!({"choices": [{"message": {"content": "?"}, "logprobs": {"content": [{"top_logprobs": top}]}}]}),
    )
}

#[tokio::test]
async fn the_first_tokens_probabilities_are_the_answer() {
    for (query, candidates, expected) in [
        (noul("a"), &[("Yes", 0.4), (" yes", 0.2), ("no", 0.2), ("I", 0.2)][..], &[0.25, 0.75][..]),
        (choice(), &[("B", 0.9), ("A", 0.1)], &[0.1, 0.9]),
        (score(), &[("C", 0.6), ("A", 0.2), ("D", 0.2)], &[0.25, 0.0, 0.75]),
    ] {
        let server = serve(first_token(candidates)).await;
        assert_close(&ask_one(&*judge("generative:URL/v1#model=m", &server), query).await.unwrap(), expected);
        let bodies = bodies(&server).await;
        assert_eq!(
            (bodies.len(), &bodies[0]["model"], &bodies[0]["max_tokens"]),
            (1, &json!("m"), &json!(1))
        );
    }
}

#[tokio::test]
async fn an_unusable_reply_gets_no_repair_call() {
    let refusal = reply(json!({"choices": [{"message": {"content": null, "refusal": "I will not"}}]}));
    for (spec, response, expected) in [
        ("generative:URL", first_token(&[("<think>", 0.99), ("yes", 0.01)]), "set `read=json`"),
        ("generative:URL", first_token(&[("no", 1.0), ("yes", 1.0)]), "add up to 2.00"),
        ("generative:URL", refusal, "refused: I will not"),
        ("generative:URL#read=logprobs", saying("yes"), "no log-probabilities"),
        ("generative:URL#read=json", saying(r#"{"decision": 1.0}"#), "the one key `noul`"),
    ] {
        let server = serve(response).await;
        assert_fails(&ask_one(&*judge(spec, &server), noul("a")).await, expected);
        assert_eq!(bodies(&server).await.len(), 1);
    }
}

#[tokio::test]
async fn what_a_server_lacks_is_learnt_once() {
    for (refused, probes) in [(&[][..], 1), (&["logprobs"], 1), (&["max_tokens", "temperature"], 2)] {
        let server = serve(move |request: &Request| {
            let body: Value = request.body_json().unwrap();
            match refused.iter().find(|name| body.get(name).is_some()) {
                Some(name) => ResponseTemplate::new(400)
                    .set_body_json(json!({"error": format!("Unsupported: '{name}'")})),
                None => saying(r#"{"noul": 0.8}"#),
            }
        })
        .await;
        let judge = judge("generative:URL", &server);
        let (first, second) = (judge.ask(&[noul("a")]).await, judge.ask(&[noul("b")]).await);
        assert_eq!([first.answers, second.answers].concat(), vec![Ok(Answer::Noul(0.8)); 2]);
        assert_eq!((first.usage.requests, second.usage.requests), (probes + 1, 1));
    }
}

#[tokio::test]
async fn a_recorded_reply_is_untouched() {
    let server = serve(saying(" Surely! ")).await;
    let model = Generative::open(&format!("generative:{}", server.uri()), &JudgeOptions::default()).unwrap();
    let recorded = model.record(&choice()).await.unwrap();
    assert_eq!(
        (recorded.text.as_str(), recorded.usage.input_tokens, recorded.usage.output_tokens),
        (" Surely! ", 80, 9)
    );
    let prompt = bodies(&server).await[0]["messages"][1]["content"].to_string();
    assert!(
        ["Customer: Yes, cancel it.", "What is wanted?", "A new date"]
            .iter()
            .all(|part| prompt.contains(part))
    );
}

#[test]
fn lenient_parsing_forgives_only_a_fence_and_a_decision_key() {
    let (noul, choice, score) = (noul("a").question.kind, choice().question.kind, score().question.kind);
    for (text, kind, is_strict, answer) in [
        (" {\"noul\": 1}\n", &noul, true, Some(Answer::Noul(1.0))),
        (r#"{"choice": "cancel"}"#, &choice, true, Some(picked(0.0, 1.0))),
        (r#"{"score": 1.25}"#, &score, true, Some(Answer::Score(vec![0.0, 0.75, 0.25]))),
        ("```json\n{\"noul\": 0.5}\n```\n", &noul, false, Some(Answer::Noul(0.5))),
        (r#"{"decision": 1.0}"#, &noul, false, Some(Answer::Noul(1.0))),
        (r#"{"decision": {"choice": "move"}}"#, &choice, false, Some(picked(1.0, 0.0))),
        (r#"{"noul": 0, "noul": 1}"#, &noul, false, None),
        (r#"{"decision": {"noul": 0, "noul": 1}}"#, &noul, false, None),
        (r#"{"decision": 0, "noul": 1}"#, &noul, false, None),
        (r#"Sure: {"noul": 1}"#, &noul, false, None),
        (r#"{"noul": "1"}"#, &noul, false, None),
        (r#"{"decision": true}"#, &noul, false, None),
        (r#"{"noul": 1.5}"#, &noul, false, None),
        (r#"{"score": 2.01}"#, &score, false, None),
        (r#"{"score": 1}"#, &noul, false, None),
        (r#"{"choice": "Cancel"}"#, &choice, false, None),
    ] {
        assert_eq!(parse_strict(text, kind).ok(), answer.clone().filter(|_| is_strict), "{text}");
        assert_eq!(parse_lenient(text, kind).ok(), answer, "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_stated_score_is_kept_as_the_mean_or_refused(stated in -1.0..3.0_f64) {
        let parsed = parse_strict(&json!({"score": stated}).to_string(), &score().question.kind);
        prop_assert_eq!(parsed.is_ok(), (0.0..=2.0).contains(&stated));
        prop_assert!(parsed.ok().is_none_or(|answer| (answer.mean() - stated).abs() < 1e-9));
    }
}
