//! Binds consent to the call: a "yes" covers what was proposed, not any write that follows.

use serde::Deserialize;

use super::inquiry::Inquiry;
use super::view::exchanges;
use crate::finding_id::NOT_AGREED;
use crate::pack::Reference;
use crate::text::{folded, has_word};
use crate::{Decision, Evidence, Finding, Source};

/// What a pack's `candidates` function returns: each thing as the list of names that it goes by.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Candidates {
    chosen: Vec<Vec<String>>,
    others: Vec<Vec<String>>,
}

pub fn finding(inquiry: &mut Inquiry, reference: &Reference) -> Option<Finding> {
    let value = inquiry.evaluation(&reference.candidates)?.value.as_ref().ok()?;
    let Candidates { chosen, others } = match Option::deserialize(value) {
        Ok(candidates) => candidates?,
        Err(error) => {
            inquiry.reject(
                &reference.candidates,
                format!("expected `{{ chosen, others }}`, each a list of lists of names: {error}"),
            );
            return None;
        }
    };
    let exchange = exchanges(inquiry.scene.earlier_messages()).pop()?;
    let turns = || exchange.agent.iter().chain(&exchange.user);
    let text = folded(&turns().map(|(_, text)| *text).collect::<Vec<_>>().join("\n"));
    let is_mentioned = |names: &&Vec<String>| names.iter().any(|name| has_word(&text, &folded(name)));
    let unmentioned = chosen.iter().find(|names| !is_mentioned(names))?.first()?;
    let agreed = others.iter().find(is_mentioned)?.first()?;
    let message = format!("The call's {} is {unmentioned}, but the user agreed to {agreed}.", reference.name);
    let evidence = turns().map(|(index, _)| Evidence::turn(*index)).collect();
    let finding = Finding::new(NOT_AGREED, Source::Code, Decision::SendBack, message).with_evidence(evidence);
    Some(Finding { policy: inquiry.gate.pack().cite(reference.policy.as_ref()), ..finding })
}
