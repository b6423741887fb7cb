//! Bounds on the requests in progress and on the memory they hold. Past them, requests are refused
//! at once and not queued.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::StreamExt;
use http::StatusCode;
use thinkgate::service::WaitingRoom;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::{ApiError, Limits};

const TIME_FOR_BODY: Duration = Duration::from_secs(30);
const TIME_TO_DISCARD: Duration = Duration::from_secs(5);
const MOST_DISCARDED: usize = 512 << 20;

#[derive(Clone)]
pub(crate) struct Admission {
    largest_body: usize,
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    for_judge: Arc<WaitingRoom>,
}

/// A request's share of the limits, given back when it is dropped.
#[derive(Clone)]
pub(crate) struct Ticket {
    bytes: Arc<Semaphore>,
    held: Arc<Mutex<Vec<OwnedSemaphorePermit>>>,
}

fn overloaded() -> ApiError {
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", "the gate is overloaded; try again shortly")
}

impl Ticket {
    pub fn reserve(&self, bytes: usize) -> Result<(), ApiError> {
        let bytes = u32::try_from(bytes).map_err(|_| overloaded())?;
        let permit = self.bytes.clone().try_acquire_many_owned(bytes).map_err(|_| overloaded())?;
        self.held.lock().unwrap_or_else(PoisonError::into_inner).push(permit);
        Ok(())
    }
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let semaphore = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        let bytes = limits.buffered_bytes.max(limits.body_bytes);
        Self {
            largest_body: limits.body_bytes,
            requests: semaphore(limits.requests),
            bytes: semaphore(bytes),
            // The other half is kept for requests that need no judge.
            for_judge: WaitingRoom::new(limits.requests / 2, bytes / 2),
        }
    }

    async fn read(&self, declared: usize, body: &mut BodyDataStream) -> Result<(Ticket, Bytes), ApiError> {
        let too_large =
            || ApiError::too_large(format!("the body is larger than {} bytes", self.largest_body));
        if declared > self.largest_body {
            return Err(too_large());
        }
        let place = self.requests.clone().try_acquire_owned().map_err(|_| overloaded())?;
        let ticket = Ticket { bytes: self.bytes.clone(), held: Arc::new(Mutex::new(vec![place])) };
        // Reserving the whole at once means that a crowd of large bodies cannot all fail halfway.
        ticket.reserve(declared)?;
        let mut buffer = Vec::with_capacity(declared);
        while let Some(chunk) = body.next().await {
            let chunk = chunk.map_err(|error| ApiError::invalid(format!("cannot read the body: {error}")))?;
            let length = buffer.len() + chunk.len();
            if length > self.largest_body {
                return Err(too_large());
            }
            if length > buffer.capacity() {
                let capacity = length.next_power_of_two().min(self.largest_body);
                ticket.reserve(capacity - buffer.capacity())?;
                buffer.reserve_exact(capacity - buffer.len());
            }
            buffer.extend_from_slice(&chunk);
        }
        Ok((ticket, buffer.into()))
    }
}

#[derive(Clone)]
struct Compressed;

/// Notes a `Content-Encoding`, which decompression removes.
pub(crate) fn note_compression(mut request: Request) -> Request {
    if request.headers().contains_key(http::header::CONTENT_ENCODING) {
        request.extensions_mut().insert(Compressed);
    }
    request
}

/// Reads the whole body within the limits, and holds its share until the response has ended.
pub(crate) async fn admit(State(admission): State<Admission>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let declared = parts.headers.get(http::header::CONTENT_LENGTH);
    let declared = declared.and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
    let mut body = body.into_data_stream();
    let late = || ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body took over 30 s to arrive");
    let read = timeout(TIME_FOR_BODY, admission.read(declared, &mut body)).await;
    let (ticket, body) = match read.unwrap_or_else(|_| Err(late())) {
        Ok(admitted) => admitted,
        // Reading past it would mean inflating it.
        Err(error) if parts.extensions.get::<Compressed>().is_some() => return error.into_response(),
        Err(error) => return refuse(Body::from_stream(body), error),
    };
    parts.extensions.insert(ticket.clone());
    parts.extensions.insert(admission.for_judge.seat(body.len()));
    let response = next.run(Request::from_parts(parts, body.into())).await;
    response.map(|body| match body.size_hint().exact() {
        Some(_) => body,
        None => Body::from_stream(body.into_data_stream().inspect(move |_| _ = &ticket)),
    })
}

/// Answers now, and reads past the body. Many clients send all of it before they listen, and would
/// otherwise see a broken connection and not the reason.
pub(crate) fn refuse(body: Body, answer: impl IntoResponse) -> Response {
    tokio::spawn(timeout(TIME_TO_DISCARD, async {
        let (mut body, mut discarded) = (body.into_data_stream(), 0);
        while discarded < MOST_DISCARDED
            && let Some(Ok(chunk)) = body.next().await
        {
            discarded += chunk.len();
            tokio::task::consume_budget().await;
        }
    }));
    answer.into_response()
}
