//! Remembers answers by judge, view and question, so that nothing is asked twice.

mod file;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use sha2::{Digest, Sha256};
use thinkgate_core::{Answer, JudgeCard, Query};

pub(crate) use self::file::CacheFile;
use crate::{Judge, JudgeError, Replies};

type Key = [u8; 16];
type Outcome = Result<Answer, JudgeError>;
type Awaited = Shared<oneshot::Receiver<Outcome>>;

pub(crate) struct Cached {
    judge: Arc<dyn Judge>,
    card: JudgeCard,
    memory: moka::sync::Cache<Key, Answer>,
    file: Option<Mutex<CacheFile>>,
    in_flight: Mutex<HashMap<Key, Awaited>>,
}

/// The questions that one call has undertaken to ask. Dropping it, answered or not, frees them.
struct Flight<'a> {
    cache: &'a Cached,
    keys: Vec<Key>,
    positions: Vec<usize>,
    senders: Vec<oneshot::Sender<Outcome>>,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut in_flight = lock(&self.cache.in_flight);
        for key in &self.keys {
            in_flight.remove(key);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cached {
    pub(crate) fn new(judge: Arc<dyn Judge>, entries: u64, file: Option<CacheFile>) -> Self {
        Self {
            card: judge.card(),
            judge,
            memory: moka::sync::Cache::new(entries),
            file: file.map(Mutex::new),
            in_flight: Mutex::default(),
        }
    }

    fn key(&self, query: &Query) -> Key {
        let asked = (&self.card.identity, &query.view, &query.question);
        let mut bytes = serde_json::to_vec(&asked).expect("a query is plain data");
        // An answer that stopped at one boundary may lie on the wrong side of another.
        bytes.extend(query.boundary.iter().flat_map(|boundary| boundary.to_le_bytes()));
        let digest = Sha256::digest(bytes);
        std::array::from_fn(|index| digest[index])
    }

    fn recall(&self, key: &Key, query: &Query) -> Option<Answer> {
        self.memory.get(key).or_else(|| {
            let stored = lock(self.file.as_ref()?).get(key)?;
            stored.validate(&query.question.kind).is_ok().then_some(stored)
        })
    }

    /// Fills in what is remembered. Each other open question becomes this call's to ask, or is awaited.
    fn claim(
        &self,
        queries: &[Query],
        keys: &[Key],
        outcomes: &mut [Option<Outcome>],
    ) -> (Flight<'_>, Vec<(usize, Awaited)>) {
        let mut flight = Flight { cache: self, keys: Vec::new(), positions: Vec::new(), senders: Vec::new() };
        let mut awaited = Vec::new();
        let mut in_flight = lock(&self.in_flight);
        for (position, outcome) in outcomes.iter_mut().enumerate().filter(|(_, outcome)| outcome.is_none()) {
            let key = keys[position];
            if let Some(answer) = self.recall(&key, &queries[position]) {
                *outcome = Some(Ok(answer));
            } else if let Some(other) = in_flight.get(&key) {
                awaited.push((position, other.clone()));
            } else {
                let (sender, receiver) = oneshot::channel();
                in_flight.insert(key, receiver.shared());
                flight.keys.push(key);
                flight.positions.push(position);
                flight.senders.push(sender);
            }
        }
        drop(in_flight);
        (flight, awaited)
    }

    fn remember(&self, keys: &[Key], outcomes: &[Outcome]) {
        let answers =
            || keys.iter().zip(outcomes).filter_map(|(key, outcome)| Some((key, outcome.as_ref().ok()?)));
        answers().for_each(|(key, answer)| self.memory.insert(*key, answer.clone()));
        if let Some(file) = &self.file {
            lock(file).append(answers());
        }
    }
}

#[async_trait]
impl Judge for Cached {
    fn card(&self) -> JudgeCard {
        self.card.clone()
    }

    async fn ask(&self, queries: &[Query]) -> Replies {
        let keys: Vec<Key> = queries.iter().map(|query| self.key(query)).collect();
        let mut outcomes: Vec<Option<Outcome>> = vec![None; queries.len()];
        let mut usage = crate::Usage::default();
        let mut fresh = 0;
        // A question stays open for another round only if the call that was asking it was cancelled.
        while outcomes.iter().any(Option::is_none) {
            let (mut flight, awaited) = self.claim(queries, &keys, &mut outcomes);
            let own: Vec<Query> =
                flight.positions.iter().map(|&position| queries[position].clone()).collect();
            let replies = self.judge.ask(&own).await;
            usage += replies.usage;
            self.remember(&flight.keys, &replies.answers);
            for ((outcome, sender), &position) in
                replies.answers.into_iter().zip(flight.senders.drain(..)).zip(&flight.positions)
            {
                fresh += u64::from(outcome.is_ok());
                sender.send(outcome.clone()).ok();
                outcomes[position] = Some(outcome);
            }
            drop(flight);
            for (position, other) in awaited {
                outcomes[position] = other.await.ok();
            }
        }
        let answers: Vec<Outcome> = outcomes.into_iter().flatten().collect();
        usage.cached += answers.iter().flatten().count() as u64 - fresh;
        Replies { answers, usage }
    }
}
