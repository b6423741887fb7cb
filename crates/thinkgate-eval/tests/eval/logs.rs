use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use thinkgate_eval::episode::{Label, LogFile};

use crate::support::*;

fn episode(id: usize) -> Value {
    json!({"id": id, "messages": [says("user", "Pay."), calls("pay", json!({"amount": 5}))]})
}

/// Each episode's id, or the place of what is broken.
async fn outline(text: impl Into<Vec<u8>>) -> Vec<String> {
    let entries = read(LogFile::from_text("log", text)).await.into_iter();
    entries
        .map(|entry| entry.map_or_else(|broken| format!("broken {}", broken.place), |found| found.name()))
        .collect()
}

#[tokio::test]
async fn every_layout_gives_the_same_episodes() {
    let (one, two) = (episode(1), episode(2));
    for text in [
        format!("{one}\n{two}"),
        format!("\u{feff}\r\n{one}\r\n \r\n\u{feff}{two}\r\n\r\n"),
        format!("[{one},{two}]"),
        format!("[\n{one},\n{two}\n]"),
        format!("[{one},\n{two}]"),
        format!("\u{feff}{:#}", json!([one, two])),
        format!("{one:#}\n{two:#}\n"),
    ] {
        assert_eq!(outline(text.as_str()).await, ["1", "2"], "{text}");
    }
}

#[tokio::test]
async fn a_bare_message_array_is_named_by_its_place() {
    let messages = &episode(1)["messages"];
    assert_eq!(outline(format!("{messages}\n\n{messages}")).await, ["log:1", "log:3"]);
    assert_eq!(outline(format!("\n{messages:#}")).await, ["log:2"]);
    assert_eq!(outline(format!("[{},\n{}]", messages[0], messages[1])).await, ["log:1"]);
}

#[tokio::test]
async fn a_broken_line_costs_only_itself_wherever_it_stands() {
    let good = episode(1).to_string();
    let deep = "[".repeat(100_000);
    let broken: [&[u8]; 8] = [
        &good.as_bytes()[..20],
        b"{\"id\": 1,",
        b"{",
        b"not json",
        b"{\"id\": \"\xff\"}",
        b"{\"id\": 2}",
        b"{\"messages\": [7]}",
        deep.as_bytes(),
    ];
    for (line, place) in broken.into_iter().flat_map(|line| [0, 1, 2].map(|place| (line, place))) {
        let (mut lines, mut expected) = (vec![good.as_bytes(); 2], vec!["1".to_owned(); 2]);
        lines.insert(place, line);
        expected.insert(place, format!("broken log:{}", place + 1));
        assert_eq!(outline(lines.join(&b'\n')).await, expected, "{:.30}", String::from_utf8_lossy(line));
    }
}

#[tokio::test]
async fn a_mistake_in_a_document_is_placed_on_its_line() {
    assert_eq!(outline("\n[\n\n  {\"role\": \"user\"},\n  {\"role\" 1}\n]").await, ["broken log:5"]);
    assert_eq!(outline(format!("[\n{},\n{{}}\n]", episode(1))).await, ["1", "broken log:3"]);
}

#[tokio::test]
async fn numbers_are_read_as_data_frames_and_spreadsheets_write_them() {
    for (one, reward) in [(json!(1), json!(true)), (json!(1.0), json!(1.0)), (json!("1"), json!("1.0"))] {
        let mut logged = episode(1);
        logged["labels"] =
            json!([{"message_index": one, "label": "correct"}, {"message_index": 1, "label": null}]);
        (logged["usage"], logged["sent_back"], logged["reward"]) =
            (json!({"input_tokens": one}), one, reward);
        let read = read(log(&[logged])).await.remove(0).unwrap();
        assert_eq!(
            (read.label(1, "c"), read.tokens.unwrap().input, read.sent_back, read.solved),
            (Some(Label::Correct), 1, Some(1), Some(true))
        );
    }
}

#[tokio::test]
async fn a_label_that_fits_nothing_is_reported() {
    for (label, cause) in [
        (json!({"message_index": 2}), "a label is for message 2, which is not the agent's; count from 0"),
        (
            json!({"message_index": 1, "tool_call_id": "d"}),
            "a label is for the call `d`, which is not in message 1",
        ),
        (json!({"message_index": 1.5}), "expected a whole number, found 1.5"),
    ] {
        let messages = [says("user", "Pay."), calls("pay", json!({})), result("paid")];
        let broken =
            read(log(&[json!({"messages": messages, "labels": [label]})])).await.remove(0).unwrap_err();
        assert!(broken.cause.starts_with(cause), "{broken}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_episodes_keep_their_order() {
    let ids =
        read(log(&(0..500).map(episode).collect::<Vec<_>>())).await.into_iter().map(|read| read.unwrap().id);
    assert!(ids.eq((0..500).map(Value::from)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_damaged_log_is_never_passed_over_in_silence(cut in 0..200_usize, junk in r#"[\[\]{}",:\n a1]{0,6}"#, pretty: bool) {
        let mut text = if pretty { format!("{:#}", json!([episode(1), episode(2)])) } else { format!("{}\n{}", episode(1), episode(2)) };
        text.insert_str(cut, &junk);
        let found = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(outline(text));
        prop_assert!(found.len() == 2 || found.iter().any(|entry| entry.starts_with("broken log:")), "{:?}", found);
    }
}
