//! An answer that a model states in JSON.

use serde::Deserialize;
use serde_json::value::RawValue;
use thinkgate_core::{Answer, QuestionKind};

use crate::JudgeError;
use crate::answer::{certain, type_name, validated};

/// An object with exactly one of these keys, once.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stated {
    Noul(f64),
    Choice(String),
    Score(f64),
    Decision(Box<RawValue>),
}

pub(super) fn format(kind: &QuestionKind) -> &'static str {
    match kind {
        QuestionKind::Noul { .. } => {
            r#"Reply with only {"noul": P}, where P is the probability of yes, from 0 to 1."#
        }
        QuestionKind::Choice { .. } => {
            r#"Reply with only {"choice": "NAME"}, where NAME is the name of one answer."#
        }
        QuestionKind::Score { .. } => {
            r#"Reply with only {"score": N}, where the number N is that of one answer, or lies between two."#
        }
    }
}

/// Takes only the object that was asked for: `{"noul": 0.9}`, `{"choice": "name"}` or `{"score": 1.5}`.
/// A choice counts as certain, and a score between two levels is shared between them.
pub fn parse_strict(text: &str, kind: &QuestionKind) -> Result<Answer, JudgeError> {
    let answer = match (serde_json::from_str(text), kind) {
        (Ok(Stated::Noul(yes)), QuestionKind::Noul { .. }) => Some(Answer::Noul(yes)),
        (Ok(Stated::Choice(name)), QuestionKind::Choice { options }) => {
            options.get_index_of(&name).map(|index| certain(kind, index))
        }
        (Ok(Stated::Score(score)), QuestionKind::Score { levels }) => {
            let share = |level: usize| (1.0 - (score - level as f64).abs()).max(0.0);
            let is_on_the_scale = (0.0..=levels.len() as f64 - 1.0).contains(&score);
            is_on_the_scale.then(|| Answer::Score((0..levels.len()).map(share).collect()))
        }
        _ => {
            return Err(JudgeError::Invalid(format!(
                "the reply is not a JSON object with the one key `{}`",
                type_name(kind)
            )));
        }
    };
    validated(
        answer.ok_or_else(|| JudgeError::Invalid("the reply is none of the possible answers".into()))?,
        kind,
    )
}

/// As [`parse_strict`], after taking off a code fence around the whole reply and a lone `decision` key.
/// Prose, repeated keys and values of the wrong type are still refused.
pub fn parse_lenient(text: &str, kind: &QuestionKind) -> Result<Answer, JudgeError> {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside));
    match serde_json::from_str(text) {
        Ok(Stated::Decision(inner)) if inner.get().starts_with('{') => parse_strict(inner.get(), kind),
        Ok(Stated::Decision(value)) => parse_strict(&format!(r#"{{"{}": {value}}}"#, type_name(kind)), kind),
        _ => parse_strict(text, kind),
    }
}
