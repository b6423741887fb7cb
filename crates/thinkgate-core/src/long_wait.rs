//! Waiting for a script's thread. Nearly every wait is over at once, so only one that drags on pays
//! for getting out of an async runtime's way.

use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

const SHORT: Duration = Duration::from_millis(5);

/// Calls what it is given, which blocks for up to a script's time limit.
pub type Handler = fn(&mut dyn FnMut());

static HANDLER: OnceLock<Handler> = OnceLock::new();

/// Sets how this process sits out a slow script, such as in Tokio's `block_in_place`. The first call counts.
pub fn set_handler(handler: Handler) {
    HANDLER.get_or_init(|| handler);
}

/// Like [`Receiver::recv_timeout`].
pub fn receive<T>(receiver: &Receiver<T>, longest: Duration) -> Result<T, RecvTimeoutError> {
    let mut received = receiver.recv_timeout(SHORT.min(longest));
    if matches!(received, Err(RecvTimeoutError::Timeout)) {
        let mut wait = || received = receiver.recv_timeout(longest.saturating_sub(SHORT));
        match HANDLER.get() {
            Some(handler) => handler(&mut wait),
            None => wait(),
        }
    }
    received
}
