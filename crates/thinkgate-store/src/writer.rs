//! Group commit: whatever arrives while one transaction is being synced shares the next one.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::AnyConnection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use crate::database::{Cell, DEADLINE, Database};
use crate::runs::{Known, NewRuns};
use crate::stats::Tally;
use crate::{ConversationUpdate, Entry, Inputs, Store, StoreError, conversations, log, memos};

/// How long a write that nobody waits for may wait for company.
const LINGER: Duration = Duration::from_millis(50);
/// Chart counts are written apart from the log, which keeps them off every check's path.
const TALLY_INTERVAL: Duration = Duration::from_secs(1);
/// Long enough for the commit under way and a write's own. Behind a longer queue, the caller gives up.
const PATIENCE: Duration = DEADLINE.saturating_mul(2);
const LARGEST_BATCH: usize = 256;
const QUEUED_KILOBYTES: u32 = 32 * 1024;

pub(crate) struct Shared {
    pub database: Database,
    pub known: Known,
    pub review_changes: watch::Sender<()>,
    pub outbox_wanted: AtomicBool,
    tally: Mutex<Tally>,
    failing: AtomicBool,
    lost: AtomicU64,
}

/// Writes that commit together.
#[derive(Default)]
pub(crate) struct Batch {
    pub entries: Vec<(Entry, Inputs)>,
    pub conversations: Vec<ConversationUpdate>,
    pub memos: Vec<[Cell; 3]>,
}

type Done = oneshot::Sender<Result<(), StoreError>>;

struct Job {
    writes: Batch,
    with_tally: bool,
    done: Option<Done>,
    _room: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub(crate) struct Queue {
    jobs: mpsc::UnboundedSender<Job>,
    /// Bounds the queue by its bytes.
    room: Arc<Semaphore>,
}

impl Store {
    /// Appends to the audit log, and returns once the entry is on disk.
    pub async fn record(
        &self,
        entry: Entry,
        inputs: Inputs,
        update: Option<ConversationUpdate>,
    ) -> Result<(), StoreError> {
        let conversations = Vec::from_iter(update);
        self.queue.commit(Batch { entries: vec![(entry, inputs)], conversations, memos: Vec::new() }).await
    }

    /// Appends to the audit log within a moment. A crash can lose the entry, so this is only for
    /// checks that let nothing happen.
    pub async fn record_soon(&self, entry: Entry, inputs: Inputs) -> Result<(), StoreError> {
        self.queue.send(Batch { entries: vec![(entry, inputs)], ..Batch::default() }, false, None).await
    }

    /// Returns once everything that was queued is on disk.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.queue.wait_for(Batch::default(), true).await
    }

    /// How many entries from [`Self::record_soon`] could not be written.
    pub fn lost_entries(&self) -> u64 {
        self.shared.lost.load(Ordering::Relaxed)
    }
}

impl Queue {
    pub fn start(shared: Arc<Shared>) -> Self {
        let (jobs, inbox) = mpsc::unbounded_channel();
        tokio::spawn(run(shared, inbox));
        Self { jobs, room: Arc::new(Semaphore::new(QUEUED_KILOBYTES as usize)) }
    }

    pub async fn commit(&self, writes: Batch) -> Result<(), StoreError> {
        self.wait_for(writes, false).await
    }

    async fn wait_for(&self, writes: Batch, with_tally: bool) -> Result<(), StoreError> {
        let (done, result) = oneshot::channel();
        self.send(writes, with_tally, Some(done)).await?;
        timeout(PATIENCE, result).await.map_err(|_| StoreError::Late)?.map_err(|_| StoreError::Closed)?
    }

    async fn send(&self, writes: Batch, with_tally: bool, done: Option<Done>) -> Result<(), StoreError> {
        let messages = writes.entries.iter().flat_map(|(_, inputs)| inputs.conversation.messages());
        let bytes: usize = messages.map(|message| size_of_val(message) + message.text.len()).sum();
        let kilobytes = (bytes / 1024 + 4).min(QUEUED_KILOBYTES as usize) as u32;
        let room = timeout(DEADLINE, self.room.clone().acquire_many_owned(kilobytes)).await;
        let room = room.map_err(|_| StoreError::Late)?.map_err(|_| StoreError::Closed)?;
        self.jobs.send(Job { writes, with_tally, done, _room: room }).map_err(|_| StoreError::Closed)
    }
}

async fn run(shared: Arc<Shared>, mut inbox: mpsc::UnboundedReceiver<Job>) {
    let mut tally_due = Instant::now() + TALLY_INTERVAL;
    loop {
        let mut jobs = Vec::new();
        let closed = timeout_at(tally_due, inbox.recv_many(&mut jobs, LARGEST_BATCH)).await == Ok(0);
        let deadline = Instant::now() + LINGER;
        while (1..LARGEST_BATCH).contains(&jobs.len()) && jobs.iter().all(|job| job.done.is_none()) {
            if !matches!(timeout_at(deadline, inbox.recv_many(&mut jobs, LARGEST_BATCH)).await, Ok(1..)) {
                break;
            }
        }
        let with_tally = closed || Instant::now() >= tally_due || jobs.iter().any(|job| job.with_tally);
        shared.serve(jobs, with_tally).await;
        if with_tally {
            tally_due = Instant::now() + TALLY_INTERVAL;
        }
        if closed {
            return;
        }
    }
}

impl Shared {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            known: Known::default(),
            review_changes: watch::Sender::new(()),
            outbox_wanted: AtomicBool::new(false),
            tally: Mutex::default(),
            failing: AtomicBool::new(false),
            lost: AtomicU64::new(0),
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn serve(&self, mut jobs: Vec<Job>, with_tally: bool) {
        let mut batch = Batch::default();
        for job in &mut jobs {
            batch.entries.append(&mut job.writes.entries);
            batch.conversations.append(&mut job.writes.conversations);
            batch.memos.append(&mut job.writes.memos);
        }
        let result = self.commit(batch).await;
        if with_tally
            && result.is_ok()
            && let Err(error) = self.write_tally().await
        {
            tracing::warn!(%error, "some chart counts were not written");
        }
        let unwatched = jobs.iter().filter(|job| job.done.is_none()).count() as u64;
        if let (Err(error), 1..) = (&result, unwatched) {
            self.lost.fetch_add(unwatched, Ordering::Relaxed);
            tracing::error!(%error, "{unwatched} entries of the audit log were not written");
        }
        for done in jobs.into_iter().filter_map(|job| job.done) {
            let _ = done.send(result.clone());
        }
    }

    async fn commit(&self, mut batch: Batch) -> Result<(), StoreError> {
        if batch.entries.is_empty() && batch.conversations.is_empty() && batch.memos.is_empty() {
            return Ok(());
        }
        let attempt = async {
            let mut transaction = self.database.begin().await?;
            let runs = self.write(&mut transaction, &mut batch).await?;
            transaction.commit().await?;
            self.committed(runs, &batch);
            Ok::<_, StoreError>(())
        };
        let result = self.database.timely(attempt).await;
        self.failing.store(result.is_err(), Ordering::Relaxed);
        result
    }

    /// Every transaction takes the tables in this order, and reviews after them.
    pub async fn write(
        &self,
        connection: &mut AnyConnection,
        batch: &mut Batch,
    ) -> Result<NewRuns, StoreError> {
        conversations::write(connection, std::mem::take(&mut batch.conversations)).await?;
        memos::write(connection, std::mem::take(&mut batch.memos)).await?;
        log::write(connection, &self.known, &batch.entries).await
    }

    pub fn committed(&self, runs: NewRuns, batch: &Batch) {
        self.known.learn(runs);
        let mut tally = self.tally();
        batch.entries.iter().for_each(|(entry, _)| tally.count_entry(entry));
    }

    async fn write_tally(&self) -> Result<(), StoreError> {
        let tally = std::mem::take(&mut *self.tally());
        self.database.timely(tally.write(&self.database)).await
    }
}
