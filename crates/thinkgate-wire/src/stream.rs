//! Reading a stream of server-sent events into one completion.

use std::error::Error;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use serde::Serialize;
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::completion::{Body, Completion, Parts, ResponseError};
use crate::format::Format;
use crate::json::raw;

/// A comment, which clients skip and idle timers count.
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub name: Option<String>,
    pub data: String,
}

impl Event {
    pub fn unnamed(data: impl Serialize) -> Self {
        Self { name: None, data: Box::<str>::from(raw(data)).into() }
    }

    /// An event named after its data's `type`.
    pub fn typed(data: Value) -> Self {
        Self { name: data["type"].as_str().map(str::to_owned), data: data.to_string() }
    }

    pub fn with_data(&self, data: impl Serialize) -> Self {
        Self { name: self.name.clone(), ..Self::unnamed(data) }
    }

    pub fn encode(self) -> Bytes {
        let name = self.name.map(|name| format!("event: {name}\n")).unwrap_or_default();
        format!("{name}data: {}\n\n", self.data.replace('\n', "\ndata: ")).into()
    }

    /// Some clients go by an event's name and some by its `type`, so the two must agree.
    pub fn require_name(&self, kind: &str) -> Result<(), ResponseError> {
        match &self.name {
            Some(name) if name != kind => Err(ResponseError::malformed("an event's name is not its `type`")),
            _ => Ok(()),
        }
    }
}

/// What an event is to the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Carries {
    /// Text, reasoning or bookkeeping.
    Words,
    /// Part of a call, or the news that the answer is ending.
    Commitment,
    /// The stream's last event.
    End,
}

/// Puts one format's events together.
pub(crate) trait Assembler: Send {
    fn read(&mut self, event: &Event) -> Result<Carries, ResponseError>;

    /// `held` are the last events read. Afterwards any client reads the same calls from them as the
    /// gate does; if that cannot be had, this fails.
    fn finish(self: Box<Self>, held: &mut Vec<Event>) -> Result<Parts, ResponseError>;
}

/// Reads a stream to its end, holding back its events.
pub struct StreamReader {
    format: Format,
    assembler: Box<dyn Assembler>,
    held: Vec<Event>,
    live: bool,
    ended: bool,
}

impl StreamReader {
    /// Holds back every event.
    pub fn new(format: Format) -> Self {
        Self { format, assembler: format.dialect().assembler(), held: Vec::new(), live: false, ended: false }
    }

    /// Sends words on as they come, and holds back everything from the first call on.
    pub fn live(format: Format) -> Self {
        Self { live: true, ..Self::new(format) }
    }

    /// Reads `bytes` to the end, giving `forward` the events that need not wait.
    pub async fn read<E, F>(
        mut self,
        bytes: impl Stream<Item = Result<Bytes, E>>,
        mut forward: impl FnMut(Bytes) -> F,
    ) -> Result<Completion, ResponseError>
    where
        E: Error + Send + Sync + 'static,
        F: Future<Output = ()>,
    {
        let mut blocks = std::pin::pin!(SseByteStream::new(bytes));
        while let Some(block) = blocks.next().await {
            let block = match block {
                Ok(block) => block,
                Err(_) if self.ended => break,
                Err(error) => return Err(ResponseError::Cut(error.to_string())),
            };
            let Some(data) = block.data.filter(|data| !data.is_empty()) else { continue };
            if let Some(ready) = self.push(Event { name: block.event, data })? {
                forward(ready.encode()).await;
            }
        }
        self.finish()
    }

    /// Returns the event if it need not wait.
    pub(crate) fn push(&mut self, event: Event) -> Result<Option<Event>, ResponseError> {
        if self.ended {
            return Ok(None);
        }
        let carries = self.assembler.read(&event)?;
        self.ended = carries == Carries::End;
        self.live &= carries == Carries::Words;
        if self.live {
            return Ok(Some(event));
        }
        self.held.push(event);
        Ok(None)
    }

    pub(crate) fn finish(mut self) -> Result<Completion, ResponseError> {
        let parts = self.assembler.finish(&mut self.held)?;
        Ok(Completion { format: self.format, parts, body: Body::Events(self.held) })
    }
}

pub(crate) fn ended_early() -> ResponseError {
    ResponseError::Cut("the stream ended before its last event".into())
}
