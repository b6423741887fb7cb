//! What the agent is told about a draft that did not pass.

use crate::{CallVerdict, Decision, Trigger, Verdict};

pub const REPLY_NOW: &str = "Do not call the tool again. Reply to the user instead: ask for what is missing, or explain why it cannot be done.";
const THREE_WAYS: &str = "Do one of these: correct the call, ask the user for what is missing, or explain to the user why it cannot be done.";
const KEEP_GOING: &str = "Carry on with that now. If the user insists on a person, you may hand off.";
const HARD_LIMIT: &str = "No approval can lift this limit. Do not retry the action or split it up. Tell the user why it cannot be done.";
const AWAITS: &str = "Tell the user that it awaits approval. Do not say that it is done.";

impl Verdict {
    /// Sets the decision and the feedback from the parts.
    pub fn conclude(&mut self) {
        self.decision = self.parts().map(|part| part.decision).max().unwrap_or_default();
        let stops =
            |trigger| self.parts().any(|part| part.trigger == trigger && part.decision == Decision::SendBack);
        self.feedback = match self.decision {
            Decision::Pass => None,
            Decision::Review => Some(AWAITS),
            Decision::SendBack if stops(Trigger::Write) => Some(THREE_WAYS),
            Decision::SendBack => Some(KEEP_GOING),
            Decision::Deny => Some(HARD_LIMIT),
        }
        .map(|way_forward| self.feedback_ending(way_forward));
    }

    pub(crate) fn feedback_ending(&self, way_forward: &str) -> String {
        let mut lines: Vec<String> =
            self.parts().filter(|part| part.decision != Decision::Pass).map(explain).collect();
        if self.calls.len() > 1 && self.decision != Decision::Review {
            lines.push("None of the calls in that message ran.".into());
        }
        lines.push(way_forward.into());
        lines.join("\n")
    }
}

fn explain(part: &CallVerdict) -> String {
    let tool = crate::text::excerpt(&part.name, 80);
    let opening = match (part.trigger, part.decision) {
        (Trigger::Handoff, _) => "It is too early to hand off. Still to do:".into(),
        (Trigger::TurnEnd, _) => "Your reply was not sent:".into(),
        (_, Decision::Review) => format!("`{tool}` has not run. It is held for a person to review:"),
        (_, Decision::Deny) => format!("`{tool}` was refused and did not run:"),
        _ => format!("`{tool}` did not run:"),
    };
    // A reason for review is not something that the agent should try to revise away.
    let relevant = part.findings.iter().filter(|finding| finding.outcome >= part.decision);
    relevant.fold(opening, |text, finding| format!("{text}\n- {}", finding.message))
}
