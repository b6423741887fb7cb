//! Stops an agent from going back to the user with an error that a tool of its own could clear.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::Scene;
use super::inquiry::Inquiry;
use crate::finding_id::UNRESOLVED_ERROR;
use crate::history::{Entry, Outcome};
use crate::text::{excerpt, words_of};
use crate::{
    Decision, Evidence, Finding, Query, Question, QuestionKind, Role, Segment, Source, Speaker, Tool, View,
};

const NO_TOOL: &str = "none";
const TOOLS_OFFERED: usize = 5;

/// The latest error of this turn that states a requirement, unless its tool has since succeeded.
pub fn unmet_requirement(scene: &Scene) -> Option<Entry<'_>> {
    static REQUIREMENT: LazyLock<Regex> = crate::pattern!(
        r"(?i-u)\b(needs? to|must|required|requires|ha(s|ve) to|first|before|please (log|sign))\b"
    );
    let last_user_turn = scene.earlier_messages().iter().rposition(|message| message.role == Role::User);
    let mut succeeded = Vec::new();
    for entry in scene.earlier_calls().rev().take_while(|entry| Some(entry.message_index()) > last_user_turn)
    {
        match entry.outcome() {
            Outcome::Succeeded => succeeded.push(&entry.call().name),
            Outcome::Failed
                if !succeeded.contains(&&entry.call().name) && REQUIREMENT.is_match(entry.result_text()) =>
            {
                return Some(entry);
            }
            _ => {}
        }
    }
    None
}

pub fn unresolved_error(inquiry: &mut Inquiry) -> Option<Finding> {
    let scene = inquiry.scene.clone();
    let failed = unmet_requirement(&scene).filter(|_| inquiry.gate.pack().generic.unresolved_error)?;
    let (error, evidence) = (excerpt(failed.result_text(), 600), vec![Evidence::turn(failed.result_index())]);
    let mut options = likely_tools(&scene, failed);
    if options.is_empty() {
        return None;
    }
    options.insert(NO_TOOL.into(), Some("Only the customer can provide what is missing.".into()));
    let instructions = "Which action meets the requirement that the error states?".into();
    let query = Query {
        id: UNRESOLVED_ERROR.into(),
        question: Question { instructions, kind: QuestionKind::Choice { options } },
        view: View { segments: vec![Segment::new(Speaker::Tool, &error)], ..View::default() },
    };
    inquiry.queue_query(query, evidence.clone());
    let answer = &inquiry.judged(UNRESOLVED_ERROR)?.answer;
    let tool = answer
        .choice()
        .filter(|tool| *tool != NO_TOOL && answer.mode().1 >= inquiry.gate.thresholds().fallback.pick)?;
    let message = format!(
        "`{}` failed: {error} Call `{tool}` to meet that requirement, then try again.",
        failed.call().name
    );
    Some(Finding::new(UNRESOLVED_ERROR, Source::Judge, Decision::SendBack, message).with_evidence(evidence))
}

/// The few tools whose names share most with the error, since a judge pays for every option.
fn likely_tools(scene: &Scene, failed: Entry<'_>) -> IndexMap<String, Option<String>> {
    const STEM: usize = 4;
    let stem = |word: &String| word.chars().take(STEM).collect::<String>();
    let stems: Vec<_> =
        words_of(failed.result_text()).iter().filter(|word| word.len() > 2).map(stem).collect();
    let shared = |tool: &Tool| words_of(&tool.name).iter().filter(|word| stems.contains(&stem(word))).count();
    let mut tools: Vec<_> = scene.toolset().iter().filter(|tool| tool.name != failed.call().name).collect();
    tools.sort_by_cached_key(|tool| std::cmp::Reverse(shared(tool)));
    let option = |tool: &Tool| {
        (tool.name.clone(), Some(format!("It is necessary to {}.", words_of(&tool.name).join(" "))))
    };
    tools.into_iter().take(TOOLS_OFFERED).map(option).collect()
}
