//! One query as premise and hypothesis pairs, and their entailment as its answer.

use thinkgate_core::{Answer, Query, QuestionKind};
use thinkgate_model::{Model, Pair, Tokens};

use super::hypothesis::hypotheses;
use super::unavailable;
use crate::JudgeError;
use crate::answer::from_probabilities;
use crate::split::{combine, split};

/// Far more than 64 parts hold; it spares tokenizing a text that will be refused anyway.
const MOST_BYTES: usize = 1 << 20;
/// For one question, over all parts and options: a minute or two of work.
const MOST_TOKENS: usize = 1 << 17;

/// For each part of the view, a pair for each hypothesis.
pub struct Reading(Vec<Vec<Pair>>);

impl Reading {
    pub fn new(model: &Model, query: &Query) -> Result<Self, JudgeError> {
        let hypotheses = hypotheses(&query.question);
        let texts = query.view.segments.iter().map(|segment| &segment.text).chain(&hypotheses);
        at_most(texts.map(String::len).sum(), MOST_BYTES, "the question and its view", "bytes")?;

        let tokenize = |text: &str| model.tokenize(text).map_err(unavailable);
        let hypotheses = hypotheses.iter().map(|text| tokenize(text)).collect::<Result<Vec<_>, _>>()?;
        let longest = hypotheses.iter().map(Tokens::count).max();
        let longest = longest.ok_or_else(|| JudgeError::Refused("the question has no options".into()))?;
        at_most(longest, model.window() / 2, "a statement or description", "tokens")?;

        // Text that cannot be tokenized is reported below, when the part is tokenized in earnest.
        let measure = |text: &str| model.tokenize(text).map_or(0, |tokens| tokens.count());
        let parts = split(&query.view, model.window() - longest, measure)?;
        let premises = parts.iter().map(|part| tokenize(&part.to_string())).collect::<Result<Vec<_>, _>>()?;
        let work = premises.iter().map(|premise| (premise.count() + longest) * hypotheses.len()).sum();
        at_most(work, MOST_TOKENS, "reading the view once for each option", "tokens")?;

        let pairs = |premise| hypotheses.iter().map(|hypothesis| model.pair(premise, hypothesis)).collect();
        premises.iter().map(pairs).collect::<Result<_, _>>().map(Self).map_err(unavailable)
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.0.iter().flatten()
    }

    /// Takes one probability from `entailment` for each of [`Self::pairs`].
    pub fn answer(
        &self,
        query: &Query,
        entailment: &mut impl Iterator<Item = f64>,
    ) -> Result<Answer, JudgeError> {
        let kind = &query.question.kind;
        let answers = self.0.iter().map(|pairs| {
            let entailed: Vec<f64> = entailment.take(pairs.len()).collect();
            let total: f64 = entailed.iter().sum();
            match kind {
                QuestionKind::Noul { .. } => Answer::Noul(total),
                _ => from_probabilities(kind, entailed.iter().map(|p| p / total).collect()),
            }
        });
        combine(query.view.parts, answers.collect())
    }
}

fn at_most(amount: usize, limit: usize, what: &str, unit: &str) -> Result<(), JudgeError> {
    if amount > limit {
        return Err(JudgeError::TooLong(format!("{what} takes {amount} {unit}, and the limit is {limit}")));
    }
    Ok(())
}
