//! A bound on the requests that wait for the judge, so that they cannot crowd out those that do not.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use tokio::sync::Semaphore;

pub struct WaitingRoom {
    requests: Semaphore,
    bytes: Semaphore,
    most_bytes: u32,
}

/// One request's claim on a waiting room. The default one may always wait.
#[derive(Clone, Default)]
pub struct Seat(Option<(Arc<WaitingRoom>, u32)>);

#[derive(Debug, thiserror::Error)]
#[error("too many requests are waiting for the judge; try again shortly")]
pub struct Busy;

impl WaitingRoom {
    /// Holds this many requests, whose bodies together have this many bytes; and always one.
    pub fn new(requests: usize, bytes: usize) -> Arc<Self> {
        let most_bytes = u32::try_from(bytes.min(Semaphore::MAX_PERMITS)).unwrap_or(u32::MAX);
        let requests = Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS));
        Arc::new(Self { requests, bytes: Semaphore::new(most_bytes as usize), most_bytes })
    }

    pub fn seat(self: &Arc<Self>, body_bytes: usize) -> Seat {
        Seat(Some((self.clone(), body_bytes.min(self.most_bytes as usize) as u32)))
    }
}

impl Seat {
    /// Work that finishes at once, because code or the answer cache settles it, takes no room.
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Busy> {
        let Some((room, bytes)) = &self.0 else { return Ok(work.await) };
        let mut work = pin!(work);
        // Tokio's fairness budget could make ready work look as if it waited.
        if let Poll::Ready(done) = futures::poll!(tokio::task::unconstrained(work.as_mut())) {
            return Ok(done);
        }
        let _place = room.requests.try_acquire().map_err(|_| Busy)?;
        let _share = room.bytes.try_acquire_many(*bytes).map_err(|_| Busy)?;
        Ok(work.await)
    }
}

impl std::fmt::Debug for Seat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Seat").finish_non_exhaustive()
    }
}
