//! Which calls of a history count as made. The pack denies refunds that add up to more than 500.

use serde_json::{Value, json};

use crate::harness::*;

fn with_id(id: &str, mut draft: Value) -> Value {
    draft["tool_calls"][0]["id"] = id.into();
    draft
}

fn answered(id: &str, amount: u32, content: &str) -> Vec<Value> {
    vec![with_id(id, refund(amount)), result(id, content)]
}

/// Whether the limit lets `amount` follow this history.
async fn has_room(gate: &Running, history: &[Value], amount: u32) -> bool {
    let draft = with_id("next", refund(amount));
    let ruling = gate.check(turn(&[history, &look_up("A-17", "delivered"), &[draft]].concat())).await;
    ruling["decision"] != "deny"
}

async fn assert_refunded(gate: &Running, history: &[Value], total: u32) {
    assert!(!has_room(gate, history, 501 - total).await, "less than {total} counts in {history:?}");
    assert!(has_room(gate, history, 500 - total).await, "more than {total} counts in {history:?}");
}

fn to_hold(history: &[Value], id: &str) -> Value {
    with(turn(&[history, &[with_id(id, refund(90))]].concat()), "request_review", true.into())
}

async fn withdraw(gate: &Running, review: &str) {
    assert_eq!(gate.post(AGENT, &format!("/v1/reviews/{review}/withdraw"), &json!({})).await.0, 200);
}

#[tokio::test]
async fn a_call_that_passed_after_its_review_lapsed_counts_whatever_its_result_says() {
    for (second_id, keeps_note) in [("first", false), ("first", true), ("second", false), ("second", true)] {
        for content in [r#"{"status": "pending"}"#, "Refund approved"] {
            let gate = Running::start().await;
            withdraw(&gate, &gate.hold(to_hold(&[], "first")).await).await;
            let note = if keeps_note { answered("first", 90, content) } else { Vec::new() };
            let again = turn(&[&note[..], &[with_id(second_id, refund(90))]].concat());
            assert_eq!(gate.check(again).await["decision"], "pass");
            let ran = answered(second_id, 90, content);
            assert_refunded(&gate, &[&note[..], &ran].concat(), 90).await;
            // The application has since trimmed the note from its history.
            assert!(!has_room(&gate, &ran, 411).await);
        }
    }
}

#[tokio::test]
async fn a_call_that_the_gate_did_not_hold_counts_though_it_never_saw_it() {
    let gate = Running::start().await;
    withdraw(&gate, &gate.hold(to_hold(&[], "held")).await).await;
    assert_refunded(&gate, &answered("other", 90, "Awaiting the bank's approval"), 90).await;
}

#[tokio::test]
async fn a_held_call_does_not_count_whatever_its_note_says() {
    let gate = Running::start().await;
    let review = gate.hold(to_hold(&[], "first")).await;
    let mut history = answered("first", 90, "Eine Kollegin prüft das.");
    assert_eq!(gate.hold(to_hold(&history, "second")).await, review);
    history.extend(answered("second", 90, "ok"));
    assert_refunded(&gate, &history, 0).await;
}

#[tokio::test]
async fn an_earlier_run_of_the_held_call_counts() {
    let gate = Running::start().await;
    let ran = [&answered("same", 90, "Refund approved")[..], &look_up("A-17", "delivered")].concat();
    gate.hold(to_hold(&ran, "same")).await;
    let history = [ran, answered("same", 90, "It awaits review.")].concat();
    assert_refunded(&gate, &history, 90).await;
    // With its opening summarised, no position in the history is what it was.
    let draft = with_id("next", refund(411));
    let summarised =
        [&[user("In short: a refund.")][..], &history, &look_up("A-17", "delivered"), &[draft]].concat();
    assert_eq!(gate.check(json!({"conversation_id": "c", "messages": summarised})).await["decision"], "deny");
}

#[tokio::test]
async fn a_claimed_call_counts_once_however_the_history_shows_it() {
    let note = answered("held", 90, "Soon.");
    for history in [
        Vec::new(),
        note.clone(),
        answered("held", 90, r#"{"error": "not yet"}"#),
        answered("held", 90, r#"{"status": "pending"}"#),
        [note.clone(), answered("held", 90, "Refund approved")].concat(),
        [note.clone(), answered("released", 90, "Refund approved")].concat(),
    ] {
        let gate = Running::start().await;
        let review = gate.approved(to_hold(&[], "held")).await;
        assert_eq!(gate.claim(&review, json!({})).await.0, 200);
        assert_refunded(&gate, &history, 90).await;
    }
}

#[tokio::test]
async fn an_edited_call_counts_as_it_was_released() {
    let gate = Running::start().await;
    let review = gate.hold(to_hold(&[], "held")).await;
    assert_eq!(gate.edit(&review, 100).await.0, 200);
    assert_eq!(gate.claim(&review, turn(&[with_id("held", refund(90))])).await.0, 200);
    assert_refunded(&gate, &answered("held", 90, "Paid."), 100).await;
}

#[tokio::test]
async fn only_the_releases_own_id_shows_that_it_failed() {
    let gate = Running::start().await;
    let review = gate.approved(to_hold(&[], "held")).await;
    assert_eq!(gate.claim(&review, turn(&[with_id("held", refund(90))])).await.0, 200);
    assert_refunded(&gate, &answered("held", 90, "Error: held for review"), 90).await;
    assert_refunded(&gate, &answered(&format!("call_{review}"), 90, "Error: declined"), 0).await;
}

#[tokio::test]
async fn an_earlier_run_is_not_taken_for_the_release_in_a_trimmed_history() {
    let gate = Running::start().await;
    let ran = [&answered("first", 90, "Paid.")[..], &look_up("A-17", "delivered")].concat();
    let mut request = to_hold(&ran, "held");
    request["messages"].as_array_mut().unwrap().splice(0..0, [user("Hello."), user("Are you there?")]);
    let review = gate.approved(request).await;
    assert_eq!(gate.claim(&review, json!({})).await.0, 200);
    assert_refunded(&gate, &[ran, vec![user("One more."), user("Please.")]].concat(), 180).await;
}

#[tokio::test]
async fn a_held_call_that_is_refused_in_a_reply_does_not_count() {
    let gate = Running::start().await;
    gate.hold(to_hold(&[], "first")).await;
    let mut history = answered("first", 90, "Soon.");
    let again = turn(&[&history[..], &[with_id("second", refund(90))]].concat());
    assert_eq!(gate.check(with(again, "text_only", true.into())).await["step"]["action"], "close");
    history.extend(answered("second", 90, "Soon."));
    assert_refunded(&gate, &history, 0).await;
}
