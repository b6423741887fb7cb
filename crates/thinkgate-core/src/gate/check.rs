//! A check under way: code has run, and questions may still be open.

use super::inquiry::Inquiry;
use super::{Draft, Gate, Scene, handoff, turn_end, write};
use crate::{Answer, CallVerdict, Decision, Finding, Query, Trigger, Verdict};

/// Ask [`Check::open_questions`] and give [`Check::answer`] until none is left, then finish. An
/// answer can open further questions, as a hand-off's problem opens its steps.
pub struct Check {
    gate: Gate,
    parts: Vec<Part>,
    has_calls: bool,
    user_turn: usize,
}

/// One call of the draft, or its text.
struct Part {
    inquiry: Inquiry,
    /// Holds the findings that no answer can change.
    verdict: CallVerdict,
    /// Whether the pack's rules or checklist apply.
    is_examined: bool,
    may_stop_handoff: bool,
    assessed: Findings,
}

#[derive(Default)]
pub(super) struct Findings {
    pub enforced: Vec<Finding>,
    pub shadow: Vec<Finding>,
}

impl Findings {
    pub fn add(&mut self, finding: Finding, in_shadow: bool) {
        if in_shadow { &mut self.shadow } else { &mut self.enforced }.push(finding);
    }
}

pub(super) fn severest<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Decision {
    findings.into_iter().map(|finding| finding.outcome).max().unwrap_or_default()
}

impl Check {
    pub(super) fn plan(gate: &Gate, draft: &Draft) -> Self {
        let scene = Scene::opening(gate.pack(), draft);
        let count = draft.message().calls.len();
        let parts = (0..count.max(1)).map(|offset| Part::plan(gate, draft, scene.sibling(offset))).collect();
        Self { gate: gate.clone(), parts, has_calls: count > 0, user_turn: draft.conversation().user_turns() }
    }

    pub fn open_questions(&self) -> Vec<Query> {
        self.parts.iter().flat_map(|part| part.inquiry.open_questions()).cloned().collect()
    }

    /// Takes an answer, or why there is none, for each open question in order.
    pub fn answer(&mut self, answers: impl IntoIterator<Item = Result<Answer, String>>) {
        let mut answers = answers.into_iter();
        for part in self.parts.iter_mut().filter(|part| part.inquiry.open_questions().next().is_some()) {
            part.inquiry.answer(&mut answers);
            part.assess();
        }
    }

    /// Questions still open are listed as not asked, so finishing at once gives the code's verdict.
    pub fn finish(self) -> Verdict {
        let mut calls: Vec<_> = self.parts.into_iter().map(Part::finish).collect();
        let has_news = |reply: &CallVerdict| !reply.answers.is_empty() || !reply.failed_checks.is_empty();
        let reply = if self.has_calls { None } else { calls.pop().filter(has_news) };
        let identity = self.gate.identity().clone();
        let mut verdict = Verdict {
            decision: Decision::Pass,
            feedback: None,
            calls,
            reply,
            identity,
            user_turn: self.user_turn,
        };
        verdict.conclude();
        verdict
    }
}

impl Part {
    fn plan(gate: &Gate, draft: &Draft, scene: Scene) -> Self {
        let mut verdict = CallVerdict { trigger: Trigger::TurnEnd, ..CallVerdict::default() };
        if let Some(call) = scene.entry().map(|entry| entry.call()) {
            verdict.trigger = scene.catalogue.role(&call.name);
            (verdict.tool_call_id, verdict.name) = (call.id.clone(), call.name.clone());
        }
        verdict.not_checked =
            draft.progress.excuse(verdict.trigger, gate.options().profile).map(String::from);
        let mut inquiry = Inquiry::new(gate, scene);
        let placebo = gate.options().ablation.filter(|ablation| ablation.is_placebo());
        let is_examined = verdict.not_checked.is_none()
            && placebo.is_none()
            && match verdict.trigger {
                Trigger::Read => false,
                Trigger::Write => write::plan(&mut inquiry, &mut verdict),
                Trigger::Handoff => write::arguments_are_sound(&inquiry, &mut verdict),
                Trigger::TurnEnd => gate.options().judge.is_some(),
            };
        if verdict.trigger == Trigger::Write {
            verdict.findings.extend(write::requested_review(&inquiry.scene, draft.request_review));
            verdict.findings.extend(placebo.and_then(|placebo| placebo.second_look(draft, &inquiry.scene)));
        }
        let may_stop_handoff = draft.progress.excuse(Trigger::Handoff, gate.options().profile).is_none();
        let mut part =
            Self { inquiry, verdict, is_examined, may_stop_handoff, assessed: Findings::default() };
        part.assess();
        part
    }

    fn assess(&mut self) {
        let inquiry = &mut self.inquiry;
        self.assessed = match self.verdict.trigger {
            _ if !self.is_examined => Findings::default(),
            Trigger::Write => write::assess(inquiry, severest(&self.verdict.findings)),
            Trigger::Handoff => handoff::assess(inquiry),
            Trigger::Read | Trigger::TurnEnd => {
                let mut findings = if self.may_stop_handoff {
                    handoff::assess_give_up(inquiry)
                } else {
                    Findings::default()
                };
                findings.enforced.extend(turn_end::unresolved_error(inquiry));
                findings
            }
        };
    }

    fn finish(self) -> CallVerdict {
        let Self { inquiry, mut verdict, assessed, .. } = self;
        let (gate, scene) = (inquiry.gate.clone(), inquiry.scene.clone());
        let rules = gate.pack().rules_for(&verdict.name);
        inquiry.report(rules.flat_map(|rule| rule.require.questions.clone()).collect(), &mut verdict);
        if verdict.trigger == Trigger::TurnEnd && handoff::gives_up(&verdict) {
            verdict.trigger = Trigger::Handoff;
        }
        if verdict.trigger == Trigger::Write || verdict.failed_checks.is_empty() {
            verdict.findings.extend(assessed.enforced);
            verdict.shadow_findings = assessed.shadow;
        } else {
            verdict.not_checked = Some("a check failed, and that must not trap the customer".into());
        }
        if verdict.trigger == Trigger::Write && !gate.is_paper() {
            write::hold_for_failed_checks(&gate, &mut verdict);
        }
        if gate.is_shadow() {
            verdict.shadow_findings.append(&mut verdict.findings);
        }
        verdict.findings.sort_by_key(|finding| std::cmp::Reverse(finding.outcome));
        verdict.decision = severest(&verdict.findings);
        if verdict.decision != Decision::Pass {
            verdict.fingerprint = scene.entry().map(|entry| entry.fingerprint());
        }
        verdict
    }
}
