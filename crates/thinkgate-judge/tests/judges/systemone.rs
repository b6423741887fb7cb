use proptest::prelude::*;
use serde_json::{Value, json};
use thinkgate_core::{Answer, QuestionKind};

use crate::support::*;

fn good_reply() -> Value {
    json!({"model": "jev-1.14.0", "usage": {"input_tokens": 2000, "output_tokens": 60}, "answers": {
        "q1": {"type": "noul", "noul": 0.96},
        "q2": {"type": "choice", "choice": "cancel", "confidence": 0.1, "probabilities": {"cancel": 0.9, "move": 0.11}},
        "q3": {"type": "score", "score": 2, "probabilities": {"2": 0, "0": 0.8, "1": 0.2}},
    }})
}

async fn replies_to(spec: &str, body: Value) -> thinkgate_judge::Replies {
    let server = serve(reply(body)).await;
    judge(spec, &server).ask(&[noul("Agreed?"), choice(), score()]).await
}

#[tokio::test]
async fn three_kinds_of_question_go_in_one_request() {
    let server = serve(reply(good_reply())).await;
    let replies =
        judge("systemone:URL#model=kev-4b", &server).ask(&[noul("Agreed?"), choice(), score()]).await;
    let expected = json!({"model": "kev-4b", "state": "Customer: Yes, cancel it.", "questions": {
        "q1": {"type": "noul", "instructions": "Agreed?", "criteria": {"true": "The customer agreed."}},
        "q2": {"type": "choice", "instructions": "What is wanted?", "criteria": {"move": "A new date", "cancel": null}},
        "q3": {"type": "score", "instructions": "How risky?", "criteria": ["Low", "Unclear", "High"]},
    }});
    // Compared as text, because the order of the options reaches the model.
    assert_eq!(json!(bodies(&server).await).to_string(), json!([expected]).to_string());
    assert_eq!(server.received_requests().await.unwrap()[0].url.path(), "/v1/systemone");
    assert_eq!(replies.answers[0], Ok(Answer::Noul(0.96)));
    assert_close(replies.answers[1].as_ref().unwrap(), &[0.11, 0.9]);
    assert_close(replies.answers[2].as_ref().unwrap(), &[0.8, 0.2, 0.0]);
}

#[tokio::test]
async fn a_bad_answer_fails_its_own_question_only() {
    for (position, answer, expected) in [
        (0, json!({"type": "noul", "noul": 7}), "not a probability"),
        (0, json!({"type": "noul", "noul": "0.5"}), "lacks a probability"),
        (0, json!({"type": "refusal"}), "refused"),
        (0, json!({"type": "score", "noul": 0.5}), "not of type `noul`"),
        (1, json!({"type": "choice", "choice": "move"}), "no probabilities"),
        (1, json!({"type": "choice", "probabilities": {"move": 1}}), "not the question's"),
        (
            1,
            json!({"type": "choice", "probabilities": {"move": 1, "cancel": 0, "x": 0}}),
            "not the question's",
        ),
        (2, json!({"type": "score", "probabilities": {"0": 0.1, "1": 0.1, "2": 0.1}}), "sum to 0.300"),
        (2, json!({"type": "score", "probabilities": {"1": 0.5, "2": 0.5, "3": 0}}), "not the question's"),
    ] {
        let mut body = good_reply();
        body["answers"][format!("q{}", position + 1)] = answer;
        let answers = replies_to("systemone:URL", body).await.answers;
        assert_fails(&answers[position], expected);
        assert_eq!(answers.iter().flatten().count(), 2);
    }
    assert_fails(
        &replies_to("systemone:URL", json!({"answers": {}})).await.answers[0],
        "leaves the question out",
    );
}

#[tokio::test]
async fn answers_about_a_cut_state_are_not_used() {
    for (field, value, is_cut) in [
        ("truncated", json!(true), true),
        ("usage", json!({"truncated": true}), true),
        ("usage", json!({"state_tokens_dropped": 3}), true),
        ("usage", json!({"state_tokens": 9, "state_tokens_used": 8}), true),
        ("usage", json!({"state_tokens": 9, "state_tokens_used": 9, "state_tokens_dropped": 0}), false),
    ] {
        let mut body = good_reply();
        body[field] = value;
        let answers = replies_to("systemone:URL", body).await.answers;
        assert_eq!(answers.iter().flatten().count(), if is_cut { 0 } else { 3 });
    }
}

#[tokio::test]
async fn the_reported_cost_wins_over_the_price() {
    let spec = "systemone:URL#price=0.5,output_price=100";
    let usage = replies_to(spec, good_reply()).await.usage;
    assert_eq!((usage.requests, usage.input_tokens, usage.output_tokens, usage.cost), (1, 2000, 60, 0.007));
    let mut body = good_reply();
    body["usage"]["cost"] = json!(0.25);
    assert_eq!(replies_to(spec, body).await.usage.cost, 0.25);
    assert_eq!(replies_to("systemone:URL", good_reply()).await.usage.cost, 0.0);
}

#[tokio::test]
async fn a_question_with_one_possible_answer_is_not_sent() {
    let mut query = choice();
    query.question.kind = QuestionKind::Choice { options: [("only".into(), None)].into() };
    let server = serve(agreeing(0.5)).await;
    assert_close(&ask_one(&*judge("systemone:URL", &server), query).await.unwrap(), &[1.0]);
    assert!(bodies(&server).await.is_empty());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_damaged_reply_never_gives_a_different_answer(
        place in prop::sample::select(vec![
            "", "/usage", "/usage/input_tokens", "/answers", "/answers/q1", "/answers/q1/type", "/answers/q1/noul",
            "/answers/q2/choice", "/answers/q2/probabilities", "/answers/q2/probabilities/move",
            "/answers/q3/score", "/answers/q3/probabilities", "/answers/q3/probabilities/0",
        ]),
        damage in prop_oneof![
            prop::sample::select(vec![json!(null), json!(true), json!([0.5, 0.5]), json!({}), json!(u64::MAX)]),
            prop_oneof![-9.0..-0.01, 1.01..1e300].prop_map(Value::from),
            "[0-9.a-z]{0,4}".prop_map(Value::from),
        ],
    ) {
        let mut body = good_reply();
        *body.pointer_mut(place).unwrap() = damage;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let answers = runtime.block_on(replies_to("systemone:URL", body)).answers;
        let right = [Answer::Noul(0.96), picked(0.11, 0.9), Answer::Score(vec![0.8, 0.2, 0.0])];
        prop_assert_eq!(answers.len(), 3);
        prop_assert!(answers.iter().zip(&right).all(|(given, right)| given.as_ref().ok().is_none_or(|given| given == right)));
    }
}
