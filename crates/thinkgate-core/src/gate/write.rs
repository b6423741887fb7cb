//! The checks on a call that changes something.

use super::check::{Findings, severest};
use super::inquiry::{Failure, Inquiry, Tested};
use super::thresholds::Purpose;
use super::{Gate, Scene, agreement, generic};
use crate::finding_id::{CHECK_FAILED, INVALID_ARGUMENTS, JUDGE_FAILED, LOOK_UP_FIRST, REVIEW_REQUESTED};
use crate::history::{Entry, Outcome};
use crate::pack::Rule;
use crate::records::holds_any;
use crate::sandbox::Missing;
use crate::text::{excerpt, has_word, words_of};
use crate::{CallVerdict, Decision, FailedCheck, Finding, REQUEST_REVIEW, Source, Trigger};

/// Runs all the code. Says whether the arguments were sound enough for the rules to apply.
pub fn plan(inquiry: &mut Inquiry, verdict: &mut CallVerdict) -> bool {
    if !arguments_are_sound(inquiry, verdict) {
        return false;
    }
    let (gate, tool) = (inquiry.gate.clone(), verdict.name.clone());
    let rules = gate.pack().rules_for(&tool);
    let references =
        gate.pack().references.iter().filter(|reference| reference.tools.contains(&tool) && !gate.is_paper());
    let facts = rules.clone().flat_map(|rule| &rule.require.facts);
    inquiry.evaluate(facts.chain(references.clone().filter_map(|reference| reference.function())));
    rules.for_each(|rule| inquiry.establish(&rule.require));
    if !gate.is_paper() {
        verdict
            .findings
            .extend(missing_records(inquiry).iter().map(|missing| look_up_first(&inquiry.scene, missing)));
        verdict.findings.extend(generic::findings(&inquiry.scene, gate.pack().generic));
        verdict.findings.extend(agreement::findings(inquiry, references));
    }
    verdict.findings.retain(|finding| gate.heeds(finding.source));
    true
}

pub fn arguments_are_sound(inquiry: &Inquiry, verdict: &mut CallVerdict) -> bool {
    let Some(arguments) = inquiry.scene.entry().map(|entry| entry.arguments()) else { return true };
    if inquiry.gate.is_paper() {
        return arguments.is_ok();
    }
    let problems = match (arguments, inquiry.scene.tool()) {
        (Err(cause), _) => vec![cause.to_owned()],
        (Ok(arguments), Some(tool)) => tool.problems(arguments).unwrap_or_else(|cause| {
            verdict.failed_checks.push(FailedCheck {
                id: INVALID_ARGUMENTS.into(),
                source: Source::Schema,
                cause,
            });
            Vec::new()
        }),
        (Ok(_), None) => misnamed(&inquiry.scene).into_iter().collect(),
    };
    if !problems.is_empty() {
        let message = format!("The call is malformed: {}.", problems.join("; "));
        verdict.findings.push(Finding::new(INVALID_ARGUMENTS, Source::Schema, Decision::SendBack, message));
    }
    problems.is_empty()
}

/// Models write `functions.refund` for `refund`, and some dispatchers accept it, past the tool's rules.
fn misnamed(scene: &Scene) -> Option<String> {
    let name = scene.tool_name();
    if scene.catalogue.roles.contains_key(name) || scene.toolset().get(name).is_some() {
        return None;
    }
    let words = words_of(name.rsplit(['.', '/', ':']).next()?.rsplit("__").next()?);
    let (meant, _) = scene
        .catalogue
        .roles
        .iter()
        .find(|(tool, role)| **role == Trigger::Write && words_of(tool) == words)?;
    Some(format!("there is no such tool (did you mean `{meant}`?)"))
}

pub fn requested_review(scene: &Scene, by_caller: bool) -> Option<Finding> {
    let by_agent = scene
        .arguments()
        .and_then(|arguments| arguments.get(REQUEST_REVIEW))
        .is_some_and(|asked| asked == true || asked == "true");
    let asker = if by_agent { "agent" } else { by_caller.then_some("application")? };
    let message = format!("The {asker} asked for a person to review this call.");
    Some(Finding::new(REVIEW_REQUESTED, Source::Code, Decision::Review, message))
}

/// The records without which the call cannot go ahead: those that the pack requires for the tool,
/// and any that a hard limit reads.
fn missing_records(inquiry: &Inquiry) -> Vec<Missing> {
    let scene = &inquiry.scene;
    let is_required =
        |kind: &str| scene.catalogue.records[kind].required_by.iter().any(|tool| tool == scene.tool_name());
    let mut all = Vec::new();
    for kind in scene.catalogue.records.values().filter(|kind| is_required(&kind.name)) {
        let Some(key) = scene.entry().and_then(|entry| kind.key_in(entry)) else { continue };
        match scene.records().find(kind, &key) {
            Some(record) if !record.stale => {}
            found => {
                all.push(Missing { kind: kind.name.clone(), key, stale: found.is_some(), optional: false })
            }
        }
    }
    for rule in
        inquiry.gate.pack().rules_for(scene.tool_name()).filter(|rule| !in_shadow(&inquiry.gate, rule))
    {
        let missed = rule
            .require
            .facts
            .iter()
            .filter_map(|fact| inquiry.evaluation(fact))
            .flat_map(|run| &run.missing);
        for missing in missed.filter(|missing| {
            rule.outcome == Decision::Deny || !missing.optional && is_required(&missing.kind)
        }) {
            if !all.iter().any(|known: &Missing| known.kind == missing.kind && known.key == missing.key) {
                all.push(missing.clone());
            }
        }
    }
    all
}

fn look_up_first(scene: &Scene, missing: &Missing) -> Finding {
    let kind = &scene.catalogue.records[&missing.kind];
    let label = excerpt(&kind.label(&missing.key), 120);
    let is_unusable = |entry: &Entry<'_>| {
        let names_it = || missing.key.iter().any(|part| has_word(entry.result_text(), part));
        kind.sources.iter().any(|source| source.tool == entry.call().name)
            && entry.outcome() == Outcome::Succeeded
            && (entry.result().is_none() || names_it() && !holds_any(kind, *entry))
    };
    let lack = match scene.earlier_calls().rfind(is_unusable).filter(|_| !kind.text) {
        _ if missing.stale => format!("Another call changes {label}, so what was read of it is out of date"),
        Some(entry) => {
            let fields = [&kind.key[..], &kind.has].concat().join("`, `");
            let fault = entry.result().map_or("is not JSON".into(), |_| {
                format!("names it, but has no object with `{fields}` where the pack's `from` looks")
            });
            format!("No tool result shows {label}; that of `{}` {fault}", entry.call().name)
        }
        None => format!("No tool result shows {label}"),
    };
    let reader = kind.sources.iter().find(|source| scene.catalogue.role(&source.tool) == Trigger::Read);
    let how = reader.map(|source| format!(" with `{}`", source.tool)).unwrap_or_default();
    Finding::new(LOOK_UP_FIRST, Source::Code, Decision::SendBack, format!("{lack}. Look it up first{how}."))
}

fn in_shadow(gate: &Gate, rule: &Rule) -> bool {
    rule.shadow || gate.options().shadow_rules.contains(&rule.name)
}

/// Tests the rules against what is known so far. `settled` is the decision that stands without them.
pub fn assess(inquiry: &mut Inquiry, settled: Decision) -> Findings {
    let (gate, tool) = (inquiry.gate.clone(), inquiry.scene.tool_name().to_owned());
    let mut findings = Findings::default();
    let mut open: Vec<&Rule> =
        gate.pack().rules_for(&tool).filter(|rule| generic::applies(rule, &inquiry.scene)).collect();
    // Code goes first, so that the judge is asked only about rules that can make the decision worse.
    for may_ask in [false, true] {
        let decision = severest(&findings.enforced).max(settled);
        open.retain(|rule| {
            // A rule that is being asked in turn is seen through, so that the agent hears of every fault.
            let is_begun = || {
                gate.asks_in_turn()
                    && rule.require.questions.iter().any(|name| inquiry.judged(name).is_some())
            };
            let may_ask = may_ask && (rule.outcome > decision || is_begun());
            match inquiry.test(&rule.require, Purpose::Rule, may_ask) {
                Tested::Holds => false,
                Tested::Open => true,
                Tested::Fails(failure) if !gate.heeds(failure.source) => false,
                Tested::Fails(failure) => {
                    findings.add(violation(inquiry, rule, failure), in_shadow(&gate, rule));
                    false
                }
            }
        });
    }
    findings
}

fn violation(inquiry: &mut Inquiry, rule: &Rule, failure: Failure) -> Finding {
    let Failure { source, mut reasons, unmet, evidence } = failure;
    let gate = inquiry.gate.clone();
    match &rule.message {
        Some(message) => {
            let computed = message.placeholders().filter(|name| gate.pack().defines(name));
            inquiry.evaluate(&computed.map(String::from).collect::<Vec<_>>());
            reasons.insert(0, message.fill(&|name| inquiry.placeholder(name)));
        }
        None => reasons.extend(unmet),
    }
    let outcome = if gate.is_paper() { rule.outcome.min(Decision::SendBack) } else { rule.outcome };
    Finding {
        rule: Some(rule.require.source.clone()).filter(|source| *source != rule.name),
        policy: gate.pack().cite(rule.policy.as_ref()),
        ..Finding::new(&rule.name, source, outcome, reasons.join(" ")).with_evidence(evidence)
    }
}

/// A write whose checks broke goes to a person, unless only rules in shadow needed them.
pub fn hold_for_failed_checks(gate: &Gate, verdict: &mut CallVerdict) {
    for failed in &verdict.failed_checks {
        let uses_it = |rule: &&Rule| {
            rule.require.facts.contains(&failed.id) || rule.require.questions.contains(&failed.id)
        };
        let users: Vec<_> = gate.pack().rules_for(&verdict.name).filter(uses_it).collect();
        let is_harmless = !users.is_empty() && users.iter().all(|rule| in_shadow(gate, rule));
        let (id, message) = match failed.source {
            Source::Judge => (JUDGE_FAILED, format!("The judge could not answer: {}.", failed.cause)),
            _ => (CHECK_FAILED, format!("The check `{}` did not finish: {}", failed.id, failed.cause)),
        };
        let finding = Finding::new(id, failed.source, Decision::Review, message);
        let list = if is_harmless { &mut verdict.shadow_findings } else { &mut verdict.findings };
        if !list.contains(&finding) {
            list.push(finding);
        }
    }
}
