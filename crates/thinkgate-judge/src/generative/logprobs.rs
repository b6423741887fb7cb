//! An answer read from the probabilities of a model's first token.

use serde_json::Value;
use thinkgate_core::QuestionKind;

use crate::JudgeError;
use crate::answer::{from_probabilities, outcomes};
use crate::remote::Outcome;

/// Servers report the 20 likeliest tokens at most.
pub(super) const MOST_LABELS: usize = 20;
/// With less of its probability on the labels, the model was about to say something else.
const LEAST_MASS: f64 = 0.5;

/// A one-token label for each outcome, if there are few enough.
pub(super) fn labels(kind: &QuestionKind) -> Option<Vec<String>> {
    let outcomes = outcomes(kind);
    match kind {
        QuestionKind::Noul { .. } => Some(outcomes),
        _ => (outcomes.len() <= MOST_LABELS)
            .then(|| ('A'..='Z').take(outcomes.len()).map(String::from).collect()),
    }
}

/// None if the choice carries no log-probabilities.
pub(super) fn read(choice: &Value, labels: &[String], kind: &QuestionKind) -> Option<Outcome> {
    let candidates =
        choice.pointer("/logprobs/content/0/top_logprobs")?.as_array().filter(|top| !top.is_empty())?;
    let mass_of = |label: &String| {
        let spells = |token: &str| token.trim().eq_ignore_ascii_case(label);
        let matching = candidates.iter().filter(|candidate| candidate["token"].as_str().is_some_and(spells));
        matching
            .filter_map(|candidate| candidate["logprob"].as_f64())
            .fold(0.0, |sum, logprob| sum + logprob.exp())
    };
    let masses: Vec<f64> = labels.iter().map(mass_of).collect();
    let total: f64 = masses.iter().sum();
    Some(if total < LEAST_MASS {
        let problem = "the model does not start with an answer: use a larger one, or set `read=json` if it reasons first";
        Err(JudgeError::Invalid(problem.into()))
    } else if total > 1.05 {
        Err(JudgeError::Invalid(format!("the log-probabilities add up to {total:.2}")))
    } else {
        Ok(from_probabilities(kind, masses.iter().map(|mass| mass / total).collect()))
    })
}
