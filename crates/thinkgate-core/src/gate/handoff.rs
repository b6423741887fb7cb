//! Stops an agent from handing off, or giving up, while required steps are still open.

use super::check::Findings;
use super::inquiry::{Inquiry, Tested};
use super::thresholds::Purpose;
use crate::pack::builtin::{GIVES_UP, PROBLEM, WANTS_PERSON};
use crate::pack::{Condition, Handoff};
use crate::{Answer, CallVerdict, Decision, Finding};

/// A step is required when the problems that need it are together at least this likely.
const REQUIRED_FROM: f64 = 0.5;

pub fn assess_give_up(inquiry: &mut Inquiry) -> Findings {
    if inquiry.gate.pack().handoff.is_some() {
        inquiry.queue(GIVES_UP, Purpose::Step);
    }
    match inquiry.judged(GIVES_UP) {
        Some(judged) if judged.fired => assess(inquiry),
        _ => Findings::default(),
    }
}

pub fn gives_up(reply: &CallVerdict) -> bool {
    reply.answers.iter().any(|judged| judged.id == GIVES_UP && judged.fired)
}

pub fn assess(inquiry: &mut Inquiry) -> Findings {
    let gate = inquiry.gate.clone();
    let mut findings = Findings::default();
    let Some(handoff) = &gate.pack().handoff else { return findings };
    let wants_person = Condition::question(WANTS_PERSON);
    let own_grounds = [&wants_person].into_iter().chain(&handoff.allowed_if).filter(|_| !gate.is_paper());
    let grounds: Vec<_> = own_grounds.chain(&handoff.fixed).collect();
    let conditions = grounds.iter().copied().chain(handoff.steps.values().map(|step| &step.settled));
    inquiry.evaluate(conditions.clone().flat_map(|condition| &condition.facts));
    conditions.for_each(|condition| inquiry.establish(condition));

    let is_groundless = are_all_false(inquiry, &grounds);
    if !is_groundless && !gate.asks_all() {
        return findings;
    }
    let most = if gate.asks_all() { usize::MAX } else { handoff.name_at_most };
    let mut named = 0;
    for name in required_steps(inquiry, handoff) {
        let step = &handoff.steps[name];
        if let Tested::Fails(failure) = inquiry.test(&step.settled, Purpose::Step, named < most)
            && is_groundless
            && named < most
        {
            let message =
                [step.action.clone()].into_iter().chain(failure.reasons).collect::<Vec<_>>().join(" ");
            let finding = Finding {
                rule: Some(step.settled.source.clone()),
                policy: gate.pack().cite(step.policy.as_ref()),
                ..Finding::new(&format!("step.{name}"), failure.source, Decision::SendBack, message)
            };
            findings.add(finding.with_evidence(failure.evidence), handoff.shadow);
            named += 1;
        }
    }
    findings
}

/// Asks nothing if the records already give a ground for handing off.
fn are_all_false(inquiry: &mut Inquiry, grounds: &[&Condition]) -> bool {
    let mut test = |may_ask| {
        grounds.iter().map(|ground| inquiry.test(ground, Purpose::Step, may_ask)).collect::<Vec<_>>()
    };
    !test(false).iter().any(|tested| matches!(tested, Tested::Holds))
        && test(true).iter().all(|tested| matches!(tested, Tested::Fails(_)))
}

/// In the order that the most likely problem lists them.
fn required_steps<'a>(inquiry: &mut Inquiry, handoff: &'a Handoff) -> Vec<&'a String> {
    inquiry.queue(PROBLEM, Purpose::Step);
    let Some(Answer::Choice(likelihoods)) = inquiry.judged(PROBLEM).map(|judged| &judged.answer) else {
        return Vec::new();
    };
    let mut problems: Vec<_> =
        handoff.problems.iter().map(|(name, problem)| (likelihoods[name], problem)).collect();
    problems.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut steps = Vec::new();
    for step in problems.iter().flat_map(|(_, problem)| &problem.steps) {
        let needed: f64 =
            problems.iter().filter(|(_, problem)| problem.steps.contains(step)).map(|(p, _)| p).sum();
        if needed >= REQUIRED_FROM
            && !steps.contains(&step)
            && !inquiry.gate.thresholds().fit.dropped_steps.contains(step)
        {
            steps.push(step);
        }
    }
    steps
}
