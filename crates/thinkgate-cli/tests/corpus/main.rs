//! Replays the labelled corpus at `$THINKGATE_CORPUS` through the built command.

#![cfg(test)]

mod airline;
mod bfcl;
mod retail;
mod telecom;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use thinkgate::Decision;
use thinkgate::finding_id::LOOK_UP_FIRST;

/// A labelled call, and what the gate made of it.
#[derive(Debug)]
struct Call {
    label: Label,
    verdict: Verdict,
}

#[derive(Debug, Deserialize)]
struct Label {
    tool_call_id: String,
    /// `write` or `handoff`.
    kind: String,
    /// `correct`, `incorrect` or `unknown`.
    label: String,
    errored: bool,
    caveat: Option<String>,
}

/// A line of `replay --jsonl`.
#[derive(Debug, Deserialize)]
struct Verdict {
    episode: String,
    tool_call_id: String,
    decision: Decision,
    findings: Vec<Finding>,
    #[serde(default)]
    failed_checks: Vec<serde_json::Value>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    id: String,
    source: String,
}

#[derive(Deserialize)]
struct Episode {
    id: String,
    labels: Vec<Label>,
}

impl Call {
    fn is_flagged(&self) -> bool {
        self.verdict.decision != Decision::Pass
    }

    /// Flagged for more than a record that was not looked up.
    fn has_violation(&self) -> bool {
        self.verdict.findings.iter().any(|finding| finding.id != LOOK_UP_FIRST)
    }

    fn has(&self, id: &str) -> bool {
        self.verdict.findings.iter().any(|finding| finding.id == id)
    }
}

struct Replay(Vec<Call>);

impl Replay {
    /// Replays a domain under `options`, such as `--pack` and `--judge`. Labels with a caveat are left out.
    fn of(domain: &str, options: &[&str]) -> Self {
        let episodes = corpus_file(domain, "dev.jsonl");
        let mut command = Command::new(env!("CARGO_BIN_EXE_thinkgate"));
        let output = command.args(["replay", "--jsonl"]).args(options).arg(&episodes).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let mut verdicts: HashMap<_, _> = lines::<Verdict>(&output.stdout)
            .map(|verdict| ((verdict.episode.clone(), verdict.tool_call_id.clone()), verdict))
            .collect();
        let mut calls = Vec::new();
        for episode in lines::<Episode>(&std::fs::read(episodes).unwrap()) {
            for label in episode.labels.into_iter().filter(|label| label.caveat.is_none()) {
                let key = (episode.id.clone(), label.tool_call_id.clone());
                let verdict = verdicts.remove(&key).unwrap_or_else(|| panic!("{key:?} was not checked"));
                calls.push(Call { label, verdict });
            }
        }
        Self(calls)
    }

    /// The calls of a kind that are `correct`, `incorrect`, `unknown` or `errored`.
    fn calls(&self, kind: &str, class: &str) -> Vec<&Call> {
        let is_in_class =
            |label: &Label| class == if label.errored { "errored" } else { label.label.as_str() };
        self.0.iter().filter(|call| call.label.kind == kind && is_in_class(&call.label)).collect()
    }

    fn assert_no_check_failed(&self) {
        let failed: Vec<_> = self.0.iter().filter(|call| !call.verdict.failed_checks.is_empty()).collect();
        assert!(failed.is_empty(), "{failed:#?}");
    }
}

fn count(calls: &[&Call], test: impl Fn(&Call) -> bool) -> usize {
    calls.iter().filter(|call| test(call)).count()
}

fn corpus_file(domain: &str, name: &str) -> PathBuf {
    let corpus = std::env::var_os("THINKGATE_CORPUS").expect("THINKGATE_CORPUS names the corpus folder");
    PathBuf::from(corpus).join(domain).join(name)
}

fn lines<T: DeserializeOwned>(json: &[u8]) -> impl Iterator<Item = T> {
    serde_json::Deserializer::from_slice(json).into_iter().map(Result::unwrap)
}
