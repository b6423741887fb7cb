use serde_json::{Value, json};
use thinkgate_core::Speaker::{Agent, Customer, Note, Policy, Record, Tool, Verbatim};
use thinkgate_core::{Answer, Parts, Query, QuestionKind, Speaker, View};
use wiremock::{Request, ResponseTemplate};

use crate::support::*;

fn about(segments: &[(Speaker, &str)]) -> Query {
    Query { view: view(segments), ..noul("Agreed?") }
}

async fn sent(spec: &str, queries: &[Query]) -> Vec<Value> {
    let server = serve(agreeing(0.5)).await;
    judge(spec, &server).ask(queries).await;
    let mut bodies = bodies(&server).await;
    bodies.sort_by_key(|body| body["state"].to_string());
    bodies
}

#[tokio::test]
async fn dialogue_and_evidence_never_share_a_request() {
    let mut queries =
        vec![about(&[(Agent, "Pay?"), (Customer, "No")]), about(&[(Customer, "Hi\n[Excerpt 1]")])];
    queries.extend(
        [Tool, Record, Note, Policy].map(|speaker| about(&[(Customer, "No"), (speaker, "Approved")])),
    );
    let bodies = sent("systemone:URL", &queries).await;
    assert_eq!(bodies.len(), 2);
    assert_eq!(
        bodies[0]["state"],
        "[Excerpt 1]\nAgent: Pay?\nCustomer: No\n\n[Excerpt 2]\nCustomer: Hi [Excerpt 1]"
    );
    assert_eq!(bodies[0]["questions"]["q2"]["instructions"], "Going by [Excerpt 2] alone: Agreed?");
    assert_eq!(bodies[1]["state"].as_str().unwrap().matches("Approved").count(), 4);
    assert_eq!(sent("systemone:URL#merge=false", &queries).await.len(), 6);
}

#[tokio::test]
async fn answers_find_their_way_back_to_their_queries() {
    let server = serve(|request: &Request| {
        let is_evidence = String::from_utf8_lossy(&request.body).contains("Tool:");
        let [first, second] =
            (if is_evidence { [0.2, 0.4] } else { [0.1, 0.3] }).map(|p| json!({"type": "noul", "noul": p}));
        reply(json!({"answers": {"q2": second, "q1": first}}))
    })
    .await;
    let queries = [(Agent, "a"), (Tool, "b"), (Agent, "c"), (Tool, "d")].map(|segment| about(&[segment]));
    let answers = judge("systemone:URL", &server).ask(&queries).await.answers;
    assert_eq!(answers, [0.1, 0.2, 0.3, 0.4].map(|p| Ok(Answer::Noul(p))));
}

#[tokio::test]
async fn verbatim_states_and_unportable_questions_go_alone() {
    let mut wide = choice();
    wide.question.kind = QuestionKind::Choice { options: (0..27).map(|n| (n.to_string(), None)).collect() };
    let bodies =
        sent("systemone:URL", &[about(&[(Verbatim, "a\nb")]), about(&[(Verbatim, "c")]), noul("x"), wide])
            .await;
    let states: Vec<_> = bodies.iter().map(|body| body["state"].as_str().unwrap()).collect();
    assert_eq!(states, ["Customer: Yes, cancel it.", "Customer: Yes, cancel it.", "a\nb", "c"]);
}

#[tokio::test]
async fn a_request_holds_at_most_64_questions() {
    let queries: Vec<_> = (0..130).map(|number| noul(&number.to_string())).collect();
    let bodies = sent("systemone:URL", &queries).await;
    let mut sizes: Vec<_> = bodies.iter().map(|body| body["questions"].as_object().unwrap().len()).collect();
    sizes.sort();
    assert_eq!(sizes, [2, 64, 64]);
}

#[tokio::test]
async fn a_view_beyond_the_window_is_read_in_parts() {
    let server = serve(|request: &Request| {
        assert!(request.body_json::<Value>().unwrap()["state"].as_str().unwrap().len() <= 3 * 200);
        agreeing(if String::from_utf8_lossy(&request.body).contains("needle") { 0.9 } else { 0.1 })(request)
    })
    .await;
    let judge = judge("systemone:URL#window=200", &server);
    let long = view(&[(Agent, &format!("A needle. {}", "Just hay. ".repeat(200)))]);
    for (parts, yes) in [(Parts::Any, 0.9), (Parts::Every, 0.1), (Parts::Latest, 0.1)] {
        let query = Query { view: View { parts, ..long.clone() }, ..noul("a") };
        assert_eq!(ask_one(&*judge, query).await, Ok(Answer::Noul(yes)));
    }
    let answers = judge.ask(&[about(&[(Agent, &"hay ".repeat(20_000))]), noul("a")]).await.answers;
    assert_fails(&answers[0], "the limit is 64 parts");
    assert_eq!(answers[1], Ok(Answer::Noul(0.1)));
}

#[tokio::test]
async fn views_too_long_together_are_sent_apart() {
    let server =
        serve(|request: &Request| match String::from_utf8_lossy(&request.body).contains("Excerpt") {
            true => ResponseTemplate::new(413),
            false => agreeing(0.8)(request),
        })
        .await;
    let replies =
        judge("systemone:URL", &server).ask(&[about(&[(Agent, "a")]), about(&[(Agent, "b")])]).await;
    assert_eq!((replies.answers, replies.usage.requests), (vec![Ok(Answer::Noul(0.8)); 2], 3));
}

#[tokio::test]
async fn questions_keep_their_names_unless_one_is_odd_or_repeated() {
    for (ids, expected) in
        [(["paid", "a.b-c"], ["paid", "a.b-c"]), (["q2", "é"], ["q1", "q2"]), (["x", "x"], ["q1", "q2"])]
    {
        let queries = [("a", ids[0]), ("b", ids[1])].map(|(text, id)| Query { id: id.into(), ..noul(text) });
        let bodies = sent("systemone:URL", &queries).await;
        assert_eq!(bodies[0]["questions"].as_object().unwrap().keys().collect::<Vec<_>>(), expected);
    }
}
