use serde_json::{Value, json};
use thinkgate_core::Answer;

use crate::support::*;

fn good_answers() -> Value {
    json!([
        {"type": "predicate", "name": "q1", "probability": 0.96},
        {"type": "choice", "name": null, "probabilities": [{"value": "cancel", "probability": 0.9}, {"value": "move", "probability": 0.1}]},
        {"type": "score", "name": "q3", "probabilities": [
            {"value": 0, "label": "0", "probability": 0.8},
            {"value": 2, "label": "2", "probability": 0.0},
            {"value": 1, "label": "1", "probability": 0.2},
        ]},
    ])
}

#[tokio::test]
async fn questions_and_answers_are_lists() {
    let server = serve(reply(json!({"answers": good_answers(), "usage": {"input_tokens": 90}}))).await;
    let replies = judge("decisions:URL/v1", &server).ask(&[noul("Agreed?"), choice(), score()]).await;
    let expected = json!({"model": "gpt-6-luna", "input": "Customer: Yes, cancel it.", "questions": [
        {"type": "predicate", "name": "q1", "instructions": "Agreed?\nThe answer is yes for: The customer agreed."},
        {"type": "choice", "name": "q2", "instructions": "What is wanted?",
         "choices": [{"value": "move", "description": "A new date"}, {"value": "cancel"}]},
        {"type": "score", "name": "q3", "instructions": "How risky?", "levels": [
            {"label": "0", "description": "Low"}, {"label": "1", "description": "Unclear"}, {"label": "2", "description": "High"}]},
    ]});
    assert_eq!(bodies(&server).await, [expected]);
    assert_eq!(server.received_requests().await.unwrap()[0].url.path(), "/v1/decisions");
    assert_eq!(
        replies.answers,
        [Answer::Noul(0.96), picked(0.1, 0.9), Answer::Score(vec![0.8, 0.2, 0.0])].map(Ok)
    );
    assert_eq!(replies.usage.input_tokens, 90);
}

#[tokio::test]
async fn refused_misplaced_and_missing_answers_are_errors() {
    let with_first = |first| {
        let mut answers = good_answers();
        answers[0] = first;
        answers
    };
    for (answers, expected, answered) in [
        (with_first(json!({"type": "refusal", "name": "q1"})), "refused", 2),
        (with_first(json!({"type": "predicate", "name": "q9", "probability": 1})), "another question", 2),
        (json!([good_answers()[0]]), "one answer for each question", 0),
    ] {
        let server = serve(reply(json!({"answers": answers}))).await;
        let answers = judge("decisions:URL", &server).ask(&[noul("a"), choice(), score()]).await.answers;
        assert_fails(&answers[0], expected);
        assert_eq!(answers.iter().flatten().count(), answered);
    }
}
