//! Weaker gates, for measuring what each part of the whole one adds.

use std::fmt;
use std::str::FromStr;

use super::{Draft, Scene};
use crate::finding_id::SECOND_LOOK;
use crate::text::digest;
use crate::{Decision, Finding, Source};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ablation {
    CodeOnly,
    /// Only what rests on a question counts against a write. Facts still select the questions.
    JudgeOnly,
    /// Checks nothing, and sends this share of writes back once.
    Flag {
        rate: f64,
        seed: u64,
    },
}

impl Ablation {
    pub(super) fn is_placebo(self) -> bool {
        matches!(self, Self::Flag { .. })
    }

    /// The draw depends on the seed and the draft alone, so the order of checks changes nothing.
    pub(super) fn second_look(self, draft: &Draft, scene: &Scene) -> Option<Finding> {
        let Self::Flag { rate, seed } = self else { return None };
        let call = scene.entry()?.call().fingerprint();
        let is_first_try = draft.progress.attempt == 0 && !draft.progress.stopped.contains_key(&call);
        let said = draft.conversation().messages().iter().map(|message| message.text.as_str());
        let hash = digest([seed.to_string().as_str(), &call].into_iter().chain(said));
        let draw = f64::from(u32::from_str_radix(&hash[..8], 16).ok()?) / 2_f64.powi(32);
        let message = "Check this call once more against the policy. If it is right, make it again.";
        (is_first_try && draw < rate)
            .then(|| Finding::new(SECOND_LOOK, Source::Code, Decision::SendBack, message))
    }
}

impl FromStr for Ablation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let random = |rate: &str, seed: &str| {
            let rate = rate.parse().ok().filter(|rate| (0.0..=1.0).contains(rate))?;
            Some(Self::Flag { rate, seed: seed.parse().ok()? })
        };
        let parsed = match text.split(':').collect::<Vec<_>>()[..] {
            ["code-only"] => Some(Self::CodeOnly),
            ["judge-only"] => Some(Self::JudgeOnly),
            ["flag-all"] => random("1", "0"),
            ["flag-random", rate] => random(rate, "0"),
            ["flag-random", rate, seed] => random(rate, seed),
            _ => None,
        };
        parsed.ok_or_else(|| {
            "expected `code-only`, `judge-only`, `flag-all` or `flag-random:RATE[:SEED]`, with a rate from 0 to 1"
                .into()
        })
    }
}

impl fmt::Display for Ablation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CodeOnly => f.write_str("code-only"),
            Self::JudgeOnly => f.write_str("judge-only"),
            Self::Flag { rate: 1.0, .. } => f.write_str("flag-all"),
            Self::Flag { rate, seed } => write!(f, "flag-random:{rate}:{seed}"),
        }
    }
}
