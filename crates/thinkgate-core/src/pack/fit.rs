//! Thresholds and filters fitted for one pack and one judge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::load::check_format;
use crate::{FileError, SourceFile};

/// A file under `fits/`. It applies only under the judge that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    pub format: u32,
    pub judge: String,
    /// Hand-off steps that are never demanded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_steps: Vec<String>,
    #[serde(default)]
    pub questions: BTreeMap<String, FittedQuestion>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FittedQuestion {
    /// See [`super::PackQuestion::wording`]. The entry is ignored once the question has changed.
    pub wording: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// Tools for whose calls it is not asked. A required question is asked all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_for: Vec<String>,
}

impl Fit {
    pub fn parse(file: SourceFile<'_>) -> Result<Self, FileError> {
        check_format(file)?;
        let fit: Self = file.toml()?;
        let out_of_range =
            |fitted: &FittedQuestion| fitted.threshold.is_some_and(|value| !(0.0..1.0).contains(&value));
        match fit.questions.iter().find(|(_, fitted)| out_of_range(fitted)) {
            None => Ok(fit),
            Some((name, _)) => {
                let place = file
                    .text
                    .find(&format!("questions.{name}"))
                    .map(|start| start..start + "questions.".len() + name.len());
                Err(file.error(place, format!("the threshold of `{name}` must be at least 0 and below 1")))
            }
        }
    }
}
