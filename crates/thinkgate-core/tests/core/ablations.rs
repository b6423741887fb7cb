use thinkgate_core::*;

use crate::support::*;
use crate::writes::{gate, paying};

fn ablated(name: &str) -> Gate {
    gate(GateOptions { ablation: Some(name.parse().unwrap()), ..judged() })
}

/// What is found when the judge says no to everything.
fn found(gate: &Gate, amount: u32) -> String {
    finding_ids(&check(gate, &paying(amount), |_| Ok(Answer::Noul(0.0))).0).join(" ")
}

#[test]
fn each_half_finds_only_its_own() {
    assert_eq!(found(&ablated("code-only"), 7), "even");
    assert_eq!(found(&ablated("code-only"), 8), "");
    assert_eq!(found(&ablated("judge-only"), 901), "consent");
    assert_eq!(found(&ablated("judge-only"), 3), "");
}

#[test]
fn the_placebo_sends_any_write_back_once() {
    let gate = ablated("flag-all");
    let mut draft = paying(901);
    let (mut verdict, asked) = check(&gate, &draft, |_| Ok(Answer::Noul(0.0)));
    assert_eq!((finding_ids(&verdict), asked.len()), (vec!["second_look"], 0));
    assert!(matches!(draft.progress.advance(&mut verdict, Profile::Default), Step::Revise { .. }));
    assert_eq!(code_only(&gate, &draft).decision, Decision::Pass);
    draft.progress.attempt = 0;
    assert_eq!(code_only(&gate, &draft).decision, Decision::Pass);
}

#[test]
fn random_flags_follow_the_rate_and_the_seed() {
    let flagged = |name| {
        let gate = ablated(name);
        (0..1000).filter(|amount| !found(&gate, *amount).is_empty()).collect::<Vec<_>>()
    };
    let first = flagged("flag-random:0.3:1");
    assert!((250..350).contains(&first.len()), "{}", first.len());
    assert_eq!(first, flagged("flag-random:0.3:1"));
    assert_ne!(first, flagged("flag-random:0.3:2"));
    assert!(flagged("flag-random:0").is_empty());
}

#[test]
fn an_ablation_is_part_of_the_identity_and_is_warned_of() {
    let mut hashes = std::collections::HashSet::from([gate(judged()).identity().thresholds.clone()]);
    for name in ["code-only", "judge-only", "flag-all", "flag-random:0.5:0", "flag-random:0.5:1"] {
        let gate = ablated(name);
        assert!(hashes.insert(gate.identity().thresholds.clone()));
        assert!(gate.thresholds().warnings[0].contains(name));
    }
    for wrong in ["", "flag-random", "flag-random:1.5", "flag-random:NaN", "flag-random:0.5:x", "code-only:1"]
    {
        assert!(wrong.parse::<Ablation>().is_err(), "{wrong}");
    }
}
