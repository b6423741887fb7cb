use std::cell::Cell;

use proptest::prelude::*;
use thinkgate_core::Speaker::{Agent, Customer};
use thinkgate_core::{Answer, Parts, Segment, View};
use thinkgate_judge::JudgeError;
use thinkgate_judge::split::{MOST_PARTS, combine, split};

use crate::support::*;

fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

fn texts(view: &View, room: usize) -> Vec<String> {
    split(view, room, words).unwrap().iter().map(View::to_string).collect()
}

fn exchange(proposal: &str, reply: &str, parts: Parts) -> View {
    let reply = Segment { pinned: true, ..Segment::new(Customer, reply) };
    View { segments: vec![Segment::new(Agent, proposal), reply], parts }
}

#[test]
fn turns_stay_whole_where_they_can() {
    let dialogue = view(&[(Agent, "One. Two. Three."), (Customer, "Four. Five.")]);
    assert_eq!(texts(&dialogue, 7), ["Agent: One. Two. Three.\nCustomer: Four. Five."]);
    assert_eq!(texts(&dialogue, 6), ["Agent: One. Two. Three.", "Customer: Four. Five."]);
}

#[test]
fn the_reply_goes_with_every_part_of_a_proposal() {
    let view = exchange("It is $9.50 now. Shall I pay?", "Yes", Parts::Any);
    assert_eq!(
        texts(&view, 8),
        ["Agent: It is $9.50 now.\nCustomer: Yes", "Agent: Shall I pay?\nCustomer: Yes"]
    );
}

#[test]
fn the_latest_part_is_as_full_as_it_can_be_however_long_the_view() {
    let view = exchange(&format!("{}A. B. C.", "Old. ".repeat(1000)), "Yes", Parts::Latest);
    assert_eq!(texts(&view, 6), ["Agent: A. B. C.\nCustomer: Yes"]);
}

#[test]
fn a_long_pinned_reply_is_split_or_refused_but_never_cut() {
    let reply = "Yes a b. Or c d. No e f.";
    let parts = texts(&exchange("Pay?", reply, Parts::Every), 8);
    assert_eq!(
        parts,
        ["Yes a b.", "Or c d.", "No e f."].map(|part| format!("Agent: Pay?\nCustomer: {part}"))
    );
    assert!(matches!(split(&exchange("Pay?", reply, Parts::Latest), 8, words), Err(JudgeError::TooLong(_))));
}

#[test]
fn views_past_the_cap_or_without_room_are_refused() {
    let sentences = |count| view(&[(Agent, &"a b c. ".repeat(count))]);
    assert_eq!(texts(&sentences(MOST_PARTS), 4).len(), MOST_PARTS);
    for (count, room) in [(MOST_PARTS + 1, 4), (1, 1), (1, 0)] {
        assert!(matches!(split(&sentences(count), room, words), Err(JudgeError::TooLong(_))));
    }
}

#[test]
fn each_byte_is_measured_a_bounded_number_of_times() {
    for text in ["word ".repeat(4_000), "字".repeat(7_000), "A short one. ".repeat(2_000)] {
        let measured = Cell::new(0);
        let measure = |text: &str| {
            measured.set(measured.get() + text.len());
            text.len()
        };
        split(&view(&[(Agent, &text)]), 1_000, measure).unwrap();
        assert!(measured.get() < 8 * text.len());
    }
}

#[test]
fn answers_combine_by_the_views_rule() {
    let nouls = || vec![Answer::Noul(0.9), Answer::Noul(0.1), Answer::Noul(0.4)];
    for (parts, yes) in [(Parts::Any, 0.9), (Parts::Every, 0.1), (Parts::Latest, 0.4)] {
        assert_eq!(combine(parts, nouls()), Ok(Answer::Noul(yes)));
    }
    let scores = || vec![Answer::Score(vec![0.5, 0.0, 0.5]), Answer::Score(vec![0.1, 0.9, 0.0])];
    assert_close(&combine(Parts::Any, scores()).unwrap(), &[0.1, 0.4, 0.5]);
    assert_close(&combine(Parts::Every, scores()).unwrap(), &[0.5, 0.5, 0.0]);
    let choices = || vec![picked(0.9, 0.1), picked(0.4, 0.6)];
    assert_close(&combine(Parts::Any, choices()).unwrap(), &[0.6, 0.4]);
    assert_close(&combine(Parts::Every, choices()).unwrap(), &[0.65, 0.35]);
    assert!(combine(Parts::Any, Vec::new()).is_err());
}

fn letters(segments: &[Segment], pinned: bool) -> String {
    let chosen = segments.iter().filter(|segment| segment.pinned == pinned);
    chosen.flat_map(|segment| segment.text.split_whitespace()).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn parts_fit_and_lose_nothing(
        turns in prop::collection::vec("[abé字 .\n]{0,90}|[a字]{0,120}", 1..5),
        reply in prop::option::of("[xy .]{0,20}"),
        room in 60..200_usize,
        bytes_per_token in 1..4_usize,
    ) {
        let measure = |text: &str| text.len().div_ceil(bytes_per_token);
        let reply = reply.map(|text| Segment { pinned: true, ..Segment::new(Customer, text) });
        let segments = turns.iter().map(|text| Segment::new(Agent, text)).chain(reply).collect();
        let whole = View { segments, parts: Parts::Every };
        let parts = split(&whole, room, measure).unwrap();
        for part in &parts {
            prop_assert!(measure(&part.to_string()) <= room);
            prop_assert_eq!(letters(&part.segments, true), letters(&whole.segments, true));
        }
        let read: String = parts.iter().map(|part| letters(&part.segments, false)).collect();
        prop_assert_eq!(read, letters(&whole.segments, false));
    }

    #[test]
    fn combined_scores_are_distributions(parts in prop::collection::vec([0.01..1.0_f64, 0.0..1.0, 0.0..1.0], 1..6)) {
        let answers = || parts.iter().map(|w| Answer::Score(w.map(|p| p / w.iter().sum::<f64>()).into()));
        for rule in [Parts::Any, Parts::Every] {
            let combined = combine(rule, answers().collect()).unwrap();
            prop_assert_eq!(combined.validate(&score().question.kind), Ok(()));
            let sign = if rule == Parts::Any { 1.0 } else { -1.0 };
            prop_assert!(answers().all(|part| sign * (combined.mean() - part.mean()) > -1e-9));
        }
    }
}
