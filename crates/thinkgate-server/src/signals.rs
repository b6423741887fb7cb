//! Signals. They are caught from the call on, so one that comes before the first poll is not fatal.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

#[cfg(unix)]
fn each(kind: SignalKind) -> BoxStream<'static, ()> {
    let caught =
        signal(kind).ok().map(|mut caught| stream::poll_fn(move |context| caught.poll_recv(context)));
    stream::iter(caught).flatten().chain(stream::pending()).boxed()
}

pub(crate) fn hangups() -> BoxStream<'static, ()> {
    #[cfg(unix)]
    return each(SignalKind::hangup());
    #[cfg(not(unix))]
    stream::empty().boxed()
}

/// Completes at Ctrl-C or `SIGTERM`.
pub fn shutdown_signal() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let mut stops = stream::select(each(SignalKind::interrupt()), each(SignalKind::terminate()));
    #[cfg(not(unix))]
    let mut stops = stream::once(tokio::signal::ctrl_c()).boxed();
    async move { _ = stops.next().await }
}
