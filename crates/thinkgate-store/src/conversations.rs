//! What is kept about a conversation between requests, so that replicas need keep nothing.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::{AnyConnection, Row};

use crate::database::{Cell, insert, json_at, now};
use crate::writer::Batch;
use crate::{Review, Store, StoreError, reviews};

/// A field that is `None` keeps its stored value.
#[derive(Clone, Debug, Default)]
pub struct ConversationUpdate {
    /// A digest of the conversation's id and its caller.
    pub key: String,
    /// The loop's state, as JSON.
    pub progress: Option<String>,
    /// What a claim is checked against, as JSON. It is dropped once no review is open.
    pub snapshot: Option<String>,
    /// Added to those that are known.
    pub sightings: Vec<Sighting>,
}

/// The gate's ruling on one proposal of a call that has a review.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// A digest of the call and its id.
    pub call_key: String,
    /// How many calls with this key came before it in its history, since models reuse ids.
    pub ordinal: usize,
    pub passed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ConversationState {
    pub progress: Value,
    /// Oldest first.
    pub reviews: Vec<Review>,
    /// How many of the reviews have been claimed.
    pub claims: i64,
    pub sightings: Vec<Sighting>,
}

pub(crate) async fn write(
    connection: &mut AnyConnection,
    updates: Vec<ConversationUpdate>,
) -> Result<u64, sqlx::Error> {
    const MERGE: &str = "ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at,
        progress = COALESCE(excluded.progress, conversations.progress),
        snapshot = COALESCE(excluded.snapshot, conversations.snapshot)";
    let mut merged = BTreeMap::<String, (Option<String>, Option<String>)>::new();
    let mut sightings = Vec::new();
    for update in updates {
        sightings.extend(update.sightings.into_iter().map(|Sighting { call_key, ordinal, passed }| {
            [update.key.as_str().into(), call_key.into(), (ordinal as i64).into(), i64::from(passed).into()]
        }));
        let (progress, snapshot) = merged.entry(update.key).or_default();
        *progress = update.progress.or(progress.take());
        *snapshot = update.snapshot.or(snapshot.take());
    }
    let rows = merged.into_iter().map(|(key, (progress, snapshot))| {
        [key.into(), now().into(), Cell::Text(progress), Cell::Text(snapshot)]
    });
    insert(connection, "conversations (id, updated_at, progress, snapshot)", MERGE, rows.collect()).await?;
    insert(connection, "sightings", "ON CONFLICT DO NOTHING", sightings).await
}

impl Store {
    pub async fn conversation(&self, key: &str) -> Result<ConversationState, StoreError> {
        const STATE: &str = "SELECT r.id, r.body, r.told, c.progress, c.claims FROM conversations c
            LEFT JOIN reviews r ON r.conversation = c.id WHERE c.id = $1 ORDER BY r.id";
        let mut state = ConversationState::default();
        for row in self.timely(sqlx::query(STATE).bind(key).fetch_all(&self.reader())).await? {
            state.progress = json_at(&row, 3)?;
            state.claims = row.try_get(4)?;
            if row.try_get::<Option<&str>, _>(0)?.is_some() {
                state.reviews.push(reviews::read(&row)?);
            }
        }
        if !state.reviews.is_empty() {
            state.sightings = self.sightings(key).await?;
        }
        Ok(state)
    }

    async fn sightings(&self, key: &str) -> Result<Vec<Sighting>, StoreError> {
        let query = sqlx::query_as("SELECT call_key, ordinal, passed FROM sightings WHERE conversation = $1");
        let rows: Vec<(String, i64, i64)> = self.timely(query.bind(key).fetch_all(&self.reader())).await?;
        let read = |(call_key, ordinal, passed)| Sighting {
            call_key,
            ordinal: ordinal as usize,
            passed: passed != 0,
        };
        Ok(rows.into_iter().map(read).collect())
    }

    pub async fn snapshot<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        let query = sqlx::query("SELECT snapshot FROM conversations WHERE id = $1").bind(key);
        self.timely(query.fetch_optional(&self.reader())).await?.map_or(Ok(None), |row| json_at(&row, 0))
    }

    pub async fn update_conversation(&self, update: ConversationUpdate) -> Result<(), StoreError> {
        self.queue.commit(Batch { conversations: vec![update], ..Batch::default() }).await
    }
}
