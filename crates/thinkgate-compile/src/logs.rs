//! The logged episodes, and what a pack makes of them.

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use serde_json::{Map, Value};
use thinkgate::Checker;
use thinkgate_eval::episode::Episode;
use thinkgate_eval::replay::{Replayed, replay};

const EPISODES_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Logs {
    pub episodes: Vec<Episode>,
    /// Takes precedence over the episodes' own times.
    pub now: Option<Timestamp>,
    /// Takes precedence over the episodes' own.
    pub context: Map<String, Value>,
}

impl Logs {
    /// What the application passes, as far as anything shows.
    pub(crate) fn sample_context(&self) -> Map<String, Value> {
        let mut sample = self.context.clone();
        for (name, value) in self.episodes.iter().flat_map(|episode| episode.context.iter().flatten()) {
            sample.entry(name).or_insert_with(|| value.clone());
        }
        sample
    }

    /// Gives every episode its time and context, and leaves the schemas to the pack. `fallback` is
    /// asked for the time only if some episode has none.
    pub(crate) fn prepare<E>(&mut self, fallback: impl FnOnce() -> Result<Timestamp, E>) -> Result<(), E> {
        let is_undated = |episode: &Episode| {
            episode.now.is_none()
                && episode.conversation.messages().iter().all(|message| message.timestamp.is_none())
        };
        let fallback =
            (self.now.is_none() && self.episodes.iter().any(is_undated)).then(fallback).transpose()?;
        for episode in &mut self.episodes {
            episode.now = self.now.or(episode.now).or(fallback.filter(|_| is_undated(episode)));
            episode.context.get_or_insert_default().extend(self.context.clone());
            episode.tools = None;
        }
        Ok(())
    }

    /// In order. An episode that cannot be checked under one pack cannot under any, and is left out.
    pub(crate) fn replayed(&self, checker: &Checker) -> impl Stream<Item = Replayed> + Unpin {
        let start = |episode: &Episode| {
            let (checker, episode) = (checker.clone(), episode.clone());
            tokio::spawn(async move { replay(&checker, episode).await })
        };
        let results = futures::stream::iter(&self.episodes).map(start).buffered(EPISODES_AT_ONCE);
        results.filter_map(|result| std::future::ready(result.ok().and_then(Result::ok)))
    }
}
