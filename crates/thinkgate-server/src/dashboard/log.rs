//! The decision log, and one decision from evidence to outcome.

use axum::extract::Path;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use thinkgate::store::{LogFilter, Outcome, Paging, Trace};
use thinkgate::{Answer, CallVerdict, JudgedQuestion, Trigger};

use super::evidence;
use super::page::{Page, PageError, Viewer};
use crate::ApiError;

#[derive(Deserialize, Serialize)]
struct Filters {
    outcome: Option<Outcome>,
    tool: Option<String>,
    rule: Option<String>,
    conversation_id: Option<String>,
    /// In UTC, since a form's time has no zone.
    since: Option<DateTime>,
    until: Option<DateTime>,
    #[serde(skip_serializing)]
    cursor: Option<String>,
}

impl Filters {
    fn for_store(&self) -> Result<LogFilter, ApiError> {
        let instant = |time: Option<DateTime>| -> Result<Option<Timestamp>, ApiError> {
            time.map(|time| TimeZone::UTC.to_timestamp(time)).transpose().map_err(ApiError::invalid)
        };
        let trimmed = |name: &Option<String>| name.as_ref().map(|name| name.trim().to_owned());
        Ok(LogFilter {
            outcome: self.outcome,
            tool: trimmed(&self.tool),
            rule: trimmed(&self.rule),
            conversation_id: self.conversation_id.clone(),
            since: instant(self.since)?,
            until: instant(self.until)?,
        })
    }
}

pub(super) async fn list(viewer: Viewer) -> Page {
    let (service, filters) = (&viewer.state.service, viewer.query::<Filters>()?);
    let (filter, paging) =
        (filters.for_store()?, Paging { cursor: filters.cursor.clone(), ..Paging::default() });
    let found = service.store().decisions(&filter, &paging).await?;
    let pack = service.checker().gate().pack().clone();
    let rules = pack.rules.iter().map(|rule| rule.name.as_str()).chain(thinkgate::finding_id::ALL);
    let context = json!({
        "decisions": found.items,
        "more": found.next,
        "cursor": filters.cursor,
        "filters": filters,
        "export": filter,
        "outcomes": Outcome::ALL,
        "tools": pack.catalogue.roles.keys().collect::<Vec<_>>(),
        "rules": rules.collect::<Vec<_>>(),
    });
    viewer.show("log.html", context).await
}

pub(super) async fn trace(viewer: Viewer, Path(id): Path<String>) -> Page {
    let trace = find(&viewer, &id).await?;
    viewer.show("decision.html", json!({"trace": describe(&trace)})).await
}

pub(super) async fn find(viewer: &Viewer, id: &str) -> Result<Trace, PageError> {
    let trace = viewer.state.service.store().trace(id).await?;
    Ok(trace
        .ok_or_else(|| ApiError::not_found("there is no such decision; retention may have deleted it"))?)
}

/// What the macros of `trace.html` need.
pub(super) fn describe(Trace { entry, inputs, reviews }: &Trace) -> Value {
    let calls = inputs.conversation.messages().last().map(|draft| draft.calls.as_slice()).unwrap_or_default();
    let part = |(index, part): (usize, &CallVerdict)| {
        let call = calls.get(index);
        let findings = [part.findings.as_slice(), &part.shadow_findings].concat();
        json!({
            "verdict": part,
            "call": call.map(evidence::call),
            "records": call
                .filter(|_| part.trigger != Trigger::Read)
                .map(|call| evidence::records(&inputs.conversation, call, &findings)),
            "facts": part.facts.iter().collect::<Vec<_>>(),
            "answers": part.answers.iter().map(answer).collect::<Vec<_>>(),
        })
    };
    let reviews = reviews.iter().map(|(review, events)| {
        json!({"id": review.id, "status": review.status, "edited": review.edited_arguments, "events": events})
    });
    let as_data = |value: &Value| (!value.is_null()).then(|| value.to_string());
    json!({
        "entry": entry,
        "outcome": entry.outcome(),
        "parts": entry.parts().enumerate().map(part).collect::<Vec<_>>(),
        "turns": evidence::turns(&inputs.conversation),
        "context": as_data(&entry.context),
        "details": as_data(&entry.details),
        "reviews": reviews.collect::<Vec<_>>(),
    })
}

fn answer(judged: &JudgedQuestion) -> Value {
    let options: Vec<(String, f64)> = match &judged.answer {
        Answer::Noul(yes) => vec![("yes".into(), *yes), ("no".into(), 1.0 - yes)],
        Answer::Choice(options) => options.clone().into_iter().collect(),
        Answer::Score(levels) => (0..).zip(levels).map(|(level, p)| (format!("level {level}"), *p)).collect(),
    };
    let mean = matches!(judged.answer, Answer::Score(_)).then(|| judged.answer.mean());
    json!({"judged": judged, "options": options, "mean": mean})
}
