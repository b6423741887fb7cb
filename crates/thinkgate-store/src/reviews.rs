//! Opening, moving and listing reviews. Each step commits with its event, or not at all.

use std::sync::Arc;

use jiff::Timestamp;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};
use thinkgate_core::text;

use crate::database::{insert, json_at, now};
use crate::writer::{Batch, Shared};
use crate::{ConversationUpdate, Entry, Inputs, Page, Paging, Review, ReviewEvent, Status};
use crate::{Store, StoreError, id, outbox};

/// Counting stops here, so that it costs the same however many there are.
const LARGEST_COUNT: i64 = 1000;

/// Reads the columns `id, body, told`.
pub(crate) fn read(row: &AnyRow) -> Result<Review, StoreError> {
    Ok(Review { told: row.try_get::<i64, _>(2)? != 0, ..json_at(row, 1)? })
}

impl Store {
    /// Opens reviews together with the entry that raised them. Writes nothing and gives `false` if
    /// one of the calls has a review already.
    pub async fn open_reviews(
        &self,
        reviews: Vec<Review>,
        entry: Entry,
        inputs: Inputs,
        update: ConversationUpdate,
    ) -> Result<bool, StoreError> {
        let batch = Batch { entries: vec![(entry, inputs)], conversations: vec![update], memos: Vec::new() };
        self.uncancelled(open(self.shared.clone(), reviews, batch)).await
    }

    /// Replaces a review with `next` if its status is still `from`. Of any number of callers, on
    /// any number of replicas, one gets `true`.
    ///
    /// With `claims_seen`, it also needs the conversation to have had just that many claims, so
    /// that two calls are never released without either being checked against the other.
    pub async fn move_review(
        &self,
        from: Status,
        next: Review,
        actor: &str,
        claims_seen: Option<i64>,
    ) -> Result<bool, StoreError> {
        if !from.leads_to(next.status) {
            return Ok(false);
        }
        self.uncancelled(step(self.shared.clone(), from, next, actor.to_owned(), claims_seen)).await
    }

    pub async fn mark_told(&self, review_id: &str) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE reviews SET told = 1 WHERE id = $1").bind(id::sought(review_id));
        self.timely(query.execute(&self.writer())).await?;
        Ok(())
    }

    pub async fn review(&self, review_id: &str) -> Result<Option<Review>, StoreError> {
        let query =
            sqlx::query("SELECT id, body, told FROM reviews WHERE id = $1").bind(id::sought(review_id));
        self.timely(query.fetch_optional(&self.reader())).await?.as_ref().map(read).transpose()
    }

    /// Oldest first.
    pub async fn review_events(&self, review_id: &str) -> Result<Vec<ReviewEvent>, StoreError> {
        let query =
            sqlx::query("SELECT body FROM review_events WHERE review = $1").bind(id::sought(review_id));
        let rows = self.timely(query.fetch_all(&self.reader())).await?;
        let mut events = rows.iter().map(|row| json_at(row, 0)).collect::<Result<Vec<ReviewEvent>, _>>()?;
        events.sort_by_key(|event| event.status);
        Ok(events)
    }

    pub async fn reviews(
        &self,
        status: Option<Status>,
        agent: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<Review>, StoreError> {
        let (low, high) = paging.narrow(String::new(), id::END.into());
        let wanted = [("status", status.map(|s| s.name().to_owned())), ("agent", agent.map(agent_digest))];
        let wanted: Vec<_> =
            wanted.into_iter().filter_map(|(column, value)| Some((column, value?))).collect();
        let conditions: String = wanted
            .iter()
            .zip(4..)
            .map(|((column, _), number)| format!("AND {column} = ${number} "))
            .collect();
        let sql = format!(
            "SELECT id, body, told FROM reviews WHERE id > $1 AND id < $2 {conditions} ORDER BY id {} LIMIT $3",
            paging.direction()
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(low).bind(high).bind(paging.rows());
        let query = wanted.into_iter().fold(query, |query, (_, value)| query.bind(value));
        paging.page(&self.timely(query.fetch_all(&self.reader())).await?, read)
    }

    /// How many reviews have this status, up to 1,000.
    pub async fn count_reviews(&self, status: Status) -> Result<i64, StoreError> {
        const COUNT: &str =
            "SELECT COUNT(*) FROM (SELECT 1 FROM reviews WHERE status = $1 ORDER BY id LIMIT $2) AS counted";
        let query = sqlx::query_scalar(COUNT).bind(status.name()).bind(LARGEST_COUNT);
        self.timely(query.fetch_one(&self.reader())).await
    }

    /// Some of the open reviews whose time is up.
    pub async fn overdue_reviews(&self) -> Result<Vec<Review>, StoreError> {
        const OVERDUE: &str = "SELECT id, body, told FROM reviews
            WHERE status IN ('pending', 'approved') AND expires_at <= $1 LIMIT 200";
        self.timely(sqlx::query(OVERDUE).bind(now()).fetch_all(&self.reader()))
            .await?
            .iter()
            .map(read)
            .collect()
    }

    /// A caller that hangs up must not stop a transaction between its commit and its wake-ups.
    async fn uncancelled(
        &self,
        work: impl Future<Output = Result<bool, StoreError>> + Send + 'static,
    ) -> Result<bool, StoreError> {
        let store = self.clone();
        tokio::spawn(async move { store.timely(work).await }).await.map_err(|_| StoreError::Closed)?
    }
}

fn agent_digest(agent: &str) -> String {
    text::digest([agent])
}

async fn open(shared: Arc<Shared>, reviews: Vec<Review>, mut batch: Batch) -> Result<bool, StoreError> {
    const COLUMNS: &str = "reviews (conversation, fingerprint, id, agent, status, expires_at, body)";
    let mut rows = Vec::new();
    for review in &reviews {
        rows.push([
            review.conversation_key.as_str().into(),
            review.call.fingerprint().into(),
            review.id.as_str().into(),
            agent_digest(&review.agent).into(),
            review.status.name().into(),
            review.expires_at.as_millisecond().into(),
            serde_json::to_string(review)?.into(),
        ]);
    }
    let mut transaction = shared.database.begin().await?;
    let runs = shared.write(&mut transaction, &mut batch).await?;
    if insert(&mut transaction, COLUMNS, "ON CONFLICT DO NOTHING", rows).await? < reviews.len() as u64 {
        transaction.rollback().await?;
        return Ok(false);
    }
    for review in &reviews {
        write_event(&shared, &mut transaction, review, &review.agent).await?;
    }
    transaction.commit().await?;
    shared.committed(runs, &batch);
    reviews.iter().for_each(|review| announce(&shared, review));
    Ok(true)
}

async fn step(
    shared: Arc<Shared>,
    from: Status,
    next: Review,
    actor: String,
    claims_seen: Option<i64>,
) -> Result<bool, StoreError> {
    const COUNT_CLAIM: &str = "UPDATE conversations SET claims = claims + 1 WHERE id = $1 AND claims = $2";
    const MOVE: &str =
        "UPDATE reviews SET status = $1, expires_at = $2, body = $3 WHERE id = $4 AND status = $5";
    let count = claims_seen.map(|seen| sqlx::query(COUNT_CLAIM).bind(&next.conversation_key).bind(seen));
    let change = sqlx::query(MOVE)
        .bind(next.status.name())
        .bind(next.expires_at.as_millisecond())
        .bind(serde_json::to_string(&next)?)
        .bind(&next.id)
        .bind(from.name());
    let mut transaction = shared.database.begin().await?;
    for guarded in count.into_iter().chain([change]) {
        if guarded.execute(&mut *transaction).await?.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(false);
        }
    }
    write_event(&shared, &mut transaction, &next, &actor).await?;
    transaction.commit().await?;
    announce(&shared, &next);
    Ok(true)
}

async fn write_event(
    shared: &Shared,
    connection: &mut AnyConnection,
    review: &Review,
    actor: &str,
) -> Result<(), StoreError> {
    let explained = matches!(review.status, Status::Approved | Status::Rejected | Status::Withdrawn);
    let reason = review.reason.clone().filter(|_| explained);
    let event = ReviewEvent { status: review.status, at: Timestamp::now(), actor: actor.to_owned(), reason };
    let row = [review.id.as_str().into(), review.status.name().into(), serde_json::to_string(&event)?.into()];
    insert(connection, "review_events", "", vec![row]).await?;
    outbox::write(shared, connection, review, &event).await
}

fn announce(shared: &Shared, review: &Review) {
    shared.tally().count_review(review);
    shared.review_changes.send_replace(());
}
