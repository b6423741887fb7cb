use crate::{Call, Replay, count};

fn assert_figures(judge: &str) {
    let replay = Replay::of("bfcl", &["--pack", "bfcl", "--judge", judge]);
    replay.assert_no_check_failed();
    let [correct, errored] = ["correct", "errored"].map(|class| replay.calls("write", class));
    assert_eq!([correct.len(), errored.len()], [331, 111]);
    assert!(count(&errored, Call::is_flagged) >= 42);
    assert!(count(&correct, Call::is_flagged) * 100 <= correct.len() * 3);
}

#[test]
#[ignore = "needs the corpus"]
fn the_generic_code_checks_stop_errored_writes_and_spare_correct_ones() {
    assert_figures("none");
}

#[test]
#[ignore = "needs the corpus and the model"]
fn the_figures_hold_with_the_embedded_judge() {
    assert_figures("local");
}

#[test]
#[ignore = "needs the corpus"]
fn with_no_pack_no_correct_write_of_another_domain_is_flagged() {
    for domain in ["airline", "retail", "telecom"] {
        let replay = Replay::of(domain, &["--judge", "none"]);
        let correct = replay.calls("write", "correct");
        assert!(!correct.is_empty() && count(&correct, Call::is_flagged) == 0, "{domain}");
    }
}
