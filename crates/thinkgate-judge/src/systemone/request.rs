//! Reads a System One request into queries.

use indexmap::IndexMap;
use serde_json::{Map, Value};
use thinkgate_core::text::{suggestion, without_bom};
use thinkgate_core::{Query, Question, QuestionKind, Segment, Speaker, View};

use super::Failure;
use super::state::{MOST_NESTING, to_text};

pub const MOST_REQUEST_BYTES: usize = 4 << 20;
const MOST_QUESTIONS: usize = 512;
const MOST_OUTCOMES: usize = 255;
/// The state is read once for each question, so their product is the size of the job.
const MOST_READING_BYTES: usize = 64 << 20;

/// A request that is fit to be answered. Its `model` is ignored: the judge is configured, not requested.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// One for each question, under the request's own name for it.
    pub queries: Vec<Query>,
    /// By question, a score's levels as they were sent.
    pub(super) legends: Vec<Vec<Value>>,
}

fn bad(place: &[&str], problem: impl Into<String>) -> Failure {
    Failure::BadRequest { place: place.iter().map(|&step| step.into()).collect(), problem: problem.into() }
}

impl Request {
    pub fn parse(json: &[u8]) -> Result<Self, Failure> {
        if json.len() > MOST_REQUEST_BYTES {
            return Err(bad(&[], format!("the request is over {} MiB", MOST_REQUEST_BYTES >> 20)));
        }
        let json = str::from_utf8(json).map_err(|_| bad(&[], "the request is not UTF-8 text"))?;
        let body: Value = serde_json::from_str(without_bom(json))
            .map_err(|error| bad(&[], format!("the request is not JSON: {error}")))?;
        let body =
            body.as_object().ok_or_else(|| bad(&[], "expected an object with `state` and `questions`"))?;
        if body.get("assets").and_then(Value::as_object).is_some_and(|assets| !assets.is_empty()) {
            return Err(bad(&["assets"], "images are not supported"));
        }
        let state = text(body.get("state"), &["state"])?.ok_or_else(|| bad(&["state"], "it is required"))?;
        let questions = body.get("questions").and_then(Value::as_object);
        let questions = questions.filter(|questions| (1..=MOST_QUESTIONS).contains(&questions.len()));
        let expected = format!("expected an object of 1 to {MOST_QUESTIONS} named questions");
        let questions = questions.ok_or_else(|| bad(&["questions"], expected))?;
        if state.len() * questions.len() > MOST_READING_BYTES {
            let limit = MOST_READING_BYTES >> 20;
            return Err(bad(
                &["state"],
                format!("its size times the number of questions is over {limit} MiB"),
            ));
        }
        let view = View { segments: vec![Segment::new(Speaker::Verbatim, state)], ..View::default() };
        let query = |(id, given): (&String, _)| Ok(Query::new(id, question(id, given)?, view.clone()));
        Ok(Self {
            queries: questions.iter().map(query).collect::<Result<_, _>>()?,
            legends: questions
                .values()
                .map(|given| given["criteria"].as_array().cloned().unwrap_or_default())
                .collect(),
        })
    }
}

/// None for what is absent or null.
fn text(content: Option<&Value>, place: &[&str]) -> Result<Option<String>, Failure> {
    match content {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(_) | Value::Number(_)) => {
            Err(bad(place, "expected a string, an object or an array"))
        }
        Some(content) => to_text(content)
            .map(Some)
            .ok_or_else(|| bad(place, format!("it is nested over {MOST_NESTING} deep"))),
    }
}

fn description(content: Option<&Value>, place: &[&str]) -> Result<Option<String>, Failure> {
    Ok(text(content, place)?.filter(|text| !text.trim().is_empty()))
}

/// A misspelt field would change the question without a word.
fn only_fields(object: &Map<String, Value>, known: &[&str], place: &[&str]) -> Result<(), Failure> {
    match object.keys().find(|field| !known.contains(&field.as_str())) {
        Some(stray) => Err(bad(
            &[place, &[stray]].concat(),
            format!("unknown field: {}", suggestion(stray, known.iter().copied())),
        )),
        None => Ok(()),
    }
}

fn question(id: &str, given: &Value) -> Result<Question, Failure> {
    let place = ["questions", id];
    let fields = given.as_object().ok_or_else(|| bad(&place, "expected an object with a `type`"))?;
    only_fields(fields, &["type", "instructions", "criteria"], &place)?;
    let instructions = description(fields.get("instructions"), &["questions", id, "instructions"])?;
    let (criteria, place) = (&given["criteria"], ["questions", id, "criteria"]);
    let kind = match given["type"].as_str() {
        Some("noul") => return noul(instructions, criteria, &place),
        Some("choice") => QuestionKind::Choice { options: options(criteria, &place)? },
        Some("score") => QuestionKind::Score { levels: levels(criteria, &place)? },
        _ => return Err(bad(&["questions", id, "type"], "expected `noul`, `choice` or `score`")),
    };
    Ok(Question { instructions: instructions.unwrap_or_default(), kind })
}

fn noul(instructions: Option<String>, criteria: &Value, place: &[&str]) -> Result<Question, Failure> {
    match criteria {
        Value::Null => {}
        Value::Object(sides) => only_fields(sides, &["true", "false"], place)?,
        _ => return Err(bad(place, "expected an object with `true`, `false` or both")),
    }
    let statement = description(criteria.get("true"), place)?;
    let denial = description(criteria.get("false"), place)?.map(|no| format!("The answer is no for: {no}"));
    let instructions = [instructions, denial].into_iter().flatten().collect::<Vec<_>>().join("\n");
    if instructions.is_empty() && statement.is_none() {
        return Err(bad(&place[..2], "a noul needs `instructions` or `criteria`"));
    }
    Ok(Question { instructions, kind: QuestionKind::Noul { statement } })
}

fn options(criteria: &Value, place: &[&str]) -> Result<IndexMap<String, Option<String>>, Failure> {
    let options = criteria.as_object().filter(|options| (1..=MOST_OUTCOMES).contains(&options.len()));
    let options =
        options.ok_or_else(|| bad(place, format!("expected an object of 1 to {MOST_OUTCOMES} options")))?;
    options.iter().map(|(name, given)| Ok((name.clone(), description(Some(given), place)?))).collect()
}

fn levels(criteria: &Value, place: &[&str]) -> Result<Vec<String>, Failure> {
    let levels = criteria.as_array().filter(|levels| (1..=MOST_OUTCOMES).contains(&levels.len()));
    let levels =
        levels.ok_or_else(|| bad(place, format!("expected a list of 1 to {MOST_OUTCOMES} levels")))?;
    let level =
        |given| description(Some(given), place)?.ok_or_else(|| bad(place, "every level needs a description"));
    levels.iter().map(level).collect()
}
