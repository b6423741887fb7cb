//! Checks that need no policy, and so apply to any agent's writes.

mod identifier;
mod request;

use std::sync::LazyLock;

use regex::Regex;

use super::{Scene, turn_end};
use crate::finding_id::{NOT_REQUESTED, REPEATED_FAILURE};
use crate::history::{Entry, Outcome};
use crate::pack::{Generic, Rule};
use crate::text::excerpt;
use crate::{Decision, Evidence, Finding, Source, Trigger};

pub fn findings(scene: &Scene, enabled: Generic) -> impl Iterator<Item = Finding> {
    let unknown = enabled.unknown_identifier.then(|| identifier::finding(scene)).flatten();
    unknown.into_iter().chain(enabled.repeated_failure.then(|| repeated_failure(scene)).flatten())
}

pub fn applies(rule: &Rule, scene: &Scene) -> bool {
    rule.name != NOT_REQUESTED || !request::goes_without_asking(scene)
}

fn repeated_failure(scene: &Scene) -> Option<Finding> {
    static WILL_PASS: LazyLock<Regex> = crate::pattern!(
        r"(?i-u)\b(not yet|not ready|still (running|processing|starting|pending)|in progress|busy|wait|later)\b"
    );
    let own = scene.entry()?;
    let may_have_changed_things = |entry: &Entry<'_>| {
        scene.catalogue.role(&entry.call().name) == Trigger::Write && entry.outcome() != Outcome::Failed
    };
    let failed = turn_end::calls_this_turn(scene)
        .take_while(|entry| !may_have_changed_things(entry))
        .find(|entry| entry.call().name == own.call().name && entry.fingerprint() == own.fingerprint())
        .filter(|entry| !WILL_PASS.is_match(entry.result_text()))?;
    let message = format!(
        "The same call just failed and nothing has changed since: {}",
        excerpt(failed.result_text(), 200)
    );
    let finding = Finding::new(REPEATED_FAILURE, Source::Code, Decision::SendBack, message);
    Some(finding.with_evidence(vec![Evidence::turn(failed.result_index())]))
}
