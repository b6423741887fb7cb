//! Values that expire, for state that replicas share, such as a proxy's response chains.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::AnyConnection;
use thinkgate_core::text;

use crate::database::{Cell, after, insert, json_at, now};
use crate::writer::Batch;
use crate::{Store, StoreError};

pub(crate) async fn write(
    connection: &mut AnyConnection,
    mut rows: Vec<[Cell; 3]>,
) -> Result<u64, sqlx::Error> {
    const REPLACE: &str =
        "ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, body = excluded.body";
    // One statement may not touch a row twice, so only the last value for a key goes in.
    rows.reverse();
    rows.sort_by(|a, b| a[0].cmp(&b[0]));
    rows.dedup_by(|a, b| a[0] == b[0]);
    insert(connection, "memos", REPLACE, rows).await
}

impl Store {
    /// Keeps a value for `lifetime`, and returns once it is on disk. Only a digest of `scope` and
    /// `key` is stored, so either may be a credential.
    pub async fn put(
        &self,
        scope: &str,
        key: &str,
        value: &(impl Serialize + ?Sized),
        lifetime: Duration,
    ) -> Result<(), StoreError> {
        let row =
            [text::digest([scope, key]).into(), after(lifetime).into(), serde_json::to_string(value)?.into()];
        self.queue.commit(Batch { memos: vec![row], ..Batch::default() }).await
    }

    pub async fn get<T: DeserializeOwned>(&self, scope: &str, key: &str) -> Result<Option<T>, StoreError> {
        let query = sqlx::query("SELECT body FROM memos WHERE id = $1 AND expires_at > $2");
        let row = self
            .timely(query.bind(text::digest([scope, key])).bind(now()).fetch_optional(&self.reader()))
            .await?;
        row.map(|row| json_at(&row, 0)).transpose()
    }
}
