//! Checking a draft: the gate, then what is known of its reviews, then the loop, then the record.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use thinkgate_core::{Conversation, Decision, Draft, DraftError, Message, Progress, Step, Trigger, Verdict};
use thinkgate_judge::Usage;
use thinkgate_store::{ConversationState, ConversationUpdate, Entry, Inputs, Review, StoreError};

use super::progress::Kept;
use super::redact::Redactor;
use super::{Busy, Seat, Service, Thread, Tools, Update, held, history, view};

#[derive(Clone, Debug)]
pub struct CheckRequest {
    pub thread: Thread,
    /// The last message is the draft.
    pub conversation: Conversation,
    /// The interface that asks, for the audit log.
    pub source: &'static str,
    pub tools: Option<Tools>,
    /// Its members are laid over the checker's own.
    pub context: Map<String, Value>,
    pub now: Option<Timestamp>,
    pub request_review: bool,
    /// The model was asked for this draft with its tools switched off, after [`Step::Reply`].
    pub text_only: bool,
    pub seat: Seat,
    /// Replaces what the store remembers of the conversation's loop.
    pub progress: Option<Progress>,
    /// Replaces only the count of drafts that have gone back.
    pub attempt: Option<u32>,
    /// From [`Service::new_decision_id`], for a caller that must name the decision beforehand.
    pub decision_id: Option<String>,
    /// Anything else for the audit log, such as the upstream model's usage.
    pub details: Value,
}

#[derive(Clone, Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    pub step: Step,
    /// The loop's state after this draft.
    pub progress: Progress,
    pub decision_id: String,
    /// None for a fresh conversation in which no review opened, since nothing is kept of it.
    pub conversation_id: Option<String>,
    /// The reviews that the verdict's calls name.
    pub reviews: Vec<Review>,
    pub usage: Usage,
    pub judge_time: Duration,
}

/// A turn that the gate did not see.
#[derive(Clone, Debug)]
pub struct Unchecked {
    pub thread: Thread,
    pub conversation: Conversation,
    pub reason: String,
    pub source: &'static str,
    pub decision_id: Option<String>,
    pub details: Value,
}

/// After any of these, the draft must not run.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Draft(#[from] DraftError),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl CheckRequest {
    pub fn new(thread: Thread, conversation: Conversation, source: &'static str) -> Self {
        Self {
            thread,
            conversation,
            source,
            tools: None,
            context: Map::new(),
            now: None,
            request_review: false,
            text_only: false,
            seat: Seat::default(),
            progress: None,
            attempt: None,
            decision_id: None,
            details: Value::Null,
        }
    }
}

impl Ruling {
    /// The verdict's members, with `step`, `decision_id`, `conversation_id` and `reviews`.
    pub fn to_json(&self) -> Value {
        let mut json = json!(self.verdict);
        json["step"] = json!(self.step);
        json["decision_id"] = json!(self.decision_id);
        json["conversation_id"] = json!(self.conversation_id);
        json["reviews"] = self.reviews.iter().map(|review| json!(view(review))).collect();
        json
    }
}

impl Service {
    pub fn new_decision_id() -> String {
        Entry::new_id(Timestamp::now())
    }

    /// A draft that could act is on record before this returns.
    #[tracing::instrument(level = "debug", skip_all, fields(decision_id, decision))]
    pub async fn check(&self, mut request: CheckRequest) -> Result<Ruling, CheckError> {
        let (started, checker) = (Instant::now(), self.checker());
        let mut draft = checker.draft(request.conversation.clone())?;
        let mut state = self.state_of(&request.thread).await?;
        draft.now = request.now.unwrap_or(draft.now);
        draft.tools = request.tools.as_ref().map(|tools| tools.set.clone());
        draft.request_review = request.request_review;
        draft.progress =
            request.progress.take().unwrap_or_else(|| Kept::of(&state).resume(&request.conversation));
        draft.progress.attempt = request.attempt.unwrap_or(draft.progress.attempt);
        draft.add_context(request.context.clone());
        let checked = request.seat.wait(history::check_as_it_went(&checker, &draft, &state)).await?;
        let decision_id = request.decision_id.take().unwrap_or_else(Self::new_decision_id);
        // Another request may open or move a review of the same call first.
        loop {
            let (mut verdict, mut progress) = (checked.verdict.clone(), draft.progress.clone());
            let step = if request.text_only && !verdict.calls.is_empty() && !checker.gate().is_shadow() {
                progress.refuse_calls(&mut verdict)
            } else {
                held::advance(checker.gate(), &draft, &state.reviews, &mut verdict, &mut progress)
            };
            let mut ruling = Ruling {
                conversation_id: (!request.thread.fresh).then(|| request.thread.id.clone()),
                decision_id: decision_id.clone(),
                reviews: Vec::new(),
                usage: checked.usage,
                judge_time: checked.judge_time,
                verdict,
                step,
                progress,
            };
            if let Some(opened) = self.attach_reviews(&request.thread, &draft, &state, &mut ruling).await?
                && self.commit(&request, &draft, &state, &ruling, opened, started).await?
            {
                let span = tracing::Span::current();
                span.record("decision_id", &decision_id);
                span.record("decision", tracing::field::debug(ruling.verdict.decision));
                return Ok(ruling);
            }
            state = self.state(&request.thread.key).await?;
        }
    }

    /// Records that a turn went unchecked. The entry is written within a moment.
    pub async fn not_checked(&self, turn: Unchecked) -> Result<(), StoreError> {
        let blank = Entry::new(Timestamp::now(), &turn.thread.agent, turn.source);
        let mut entry = Entry {
            id: turn.decision_id.unwrap_or(blank.id),
            conversation_id: (!turn.thread.fresh).then_some(turn.thread.id),
            not_checked: Some(turn.reason),
            details: turn.details,
            ..blank
        };
        let mut inputs = Inputs { conversation: turn.conversation, tools: None };
        Redactor::new(&self.0.options.audit).entry(&mut entry, &mut inputs, &mut []);
        self.tell_observers(|observer| observer.recorded(&entry));
        self.store().record_soon(entry, inputs).await
    }

    /// Gives `false`, having written nothing, if one of the reviews to open exists by now.
    async fn commit(
        &self,
        request: &CheckRequest,
        draft: &Draft,
        state: &ConversationState,
        ruling: &Ruling,
        mut opened: Vec<Review>,
        started: Instant,
    ) -> Result<bool, StoreError> {
        let mut entry = entry_for(request, draft, ruling, started);
        let tools = request.tools.as_ref().map(|tools| tools.json.clone());
        let mut inputs = Inputs { conversation: request.conversation.clone(), tools };
        Redactor::new(&self.0.options.audit).entry(&mut entry, &mut inputs, &mut opened);
        let update = self.conversation_update(request, draft, state, ruling, !opened.is_empty()).await?;
        let could_act = ruling.verdict.calls.iter().any(|call| call.trigger != Trigger::Read);
        match update {
            Some(update) if !opened.is_empty() => {
                if !self.store().open_reviews(opened.clone(), entry.clone(), inputs, update).await? {
                    return Ok(false);
                }
            }
            None if !could_act => self.store().record_soon(entry.clone(), inputs).await?,
            update => self.store().record(entry.clone(), inputs, update).await?,
        }
        self.tell_observers(|observer| {
            observer.recorded(&entry);
            opened.iter().for_each(|review| observer.review_moved(review));
        });
        Ok(true)
    }

    async fn conversation_update(
        &self,
        request: &CheckRequest,
        draft: &Draft,
        state: &ConversationState,
        ruling: &Ruling,
        is_opening: bool,
    ) -> Result<Option<ConversationUpdate>, StoreError> {
        let key = &request.thread.key;
        let mut update = ConversationUpdate { key: key.clone(), ..ConversationUpdate::default() };
        let any_open = state.reviews.iter().any(|review| review.status.is_open());
        if is_opening || any_open {
            let known = if any_open { self.snapshot(key).await? } else { None };
            let conversation = Some(what_takes_effect(&request.conversation, ruling));
            let news =
                Update { conversation, context: request.context.clone(), tools: request.tools.clone() };
            update = known.unwrap_or_default().updated(&news).to_update(key)?;
        }
        let kept = Kept::new(ruling.progress.clone(), &request.conversation);
        if ruling.conversation_id.is_some() && kept != Kept::of(state) {
            update.progress = Some(serde_json::to_string(&kept)?);
        }
        update.sightings = history::new_sightings(draft, ruling, state);
        let has_news = update.progress.is_some() || update.snapshot.is_some() || !update.sightings.is_empty();
        Ok(has_news.then_some(update))
    }
}

/// The conversation without the part of the draft that does not run.
fn what_takes_effect(conversation: &Conversation, ruling: &Ruling) -> Conversation {
    let Some((draft, earlier)) = conversation.messages().split_last().filter(|_| ruling.step != Step::Commit)
    else {
        return conversation.clone();
    };
    let mut kept = conversation.prefix(earlier.len());
    let passed =
        draft.calls.iter().zip(&ruling.verdict.calls).filter(|(_, call)| call.decision == Decision::Pass);
    let passed: Vec<_> = passed.map(|(call, _)| call.clone()).collect();
    if ruling.step == Step::Hold && !passed.is_empty() {
        kept.push(Message::calling(passed));
    }
    kept
}

fn entry_for(request: &CheckRequest, draft: &Draft, ruling: &Ruling, started: Instant) -> Entry {
    let step = match ruling.step {
        Step::Commit => "commit",
        Step::Revise { .. } => "revise",
        Step::Reply { .. } => "reply",
        Step::Hold => "hold",
        Step::Close { .. } => "close",
    };
    Entry {
        id: ruling.decision_id.clone(),
        conversation_id: ruling.conversation_id.clone(),
        verdict: Some(ruling.verdict.clone()),
        step: Some(step.into()),
        now: Some(draft.now),
        context: (*draft.context).clone(),
        micros: started.elapsed().as_micros() as u64,
        judge_usage: json!(ruling.usage),
        details: request.details.clone(),
        ..Entry::new(Timestamp::now(), &request.thread.agent, request.source)
    }
}
