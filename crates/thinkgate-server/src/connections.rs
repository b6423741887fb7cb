//! Accepting connections, with the bounds that `axum::serve` leaves out.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// It also ends idle connections, so it is longer than load balancers keep theirs.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(75);
const LARGEST_BUFFER: usize = 64 << 10;
const TIME_TO_FINISH: Duration = Duration::from_secs(25);

/// Serves until `stopping`, then lets the requests in progress finish.
pub(crate) async fn serve(mut listener: TcpListener, app: Router, most: usize, stopping: CancellationToken) {
    let places = Arc::new(Semaphore::new(most.clamp(1, Semaphore::MAX_PERMITS)));
    let connections = TaskTracker::new();
    while let Some(place) = stopping.run_until_cancelled(places.clone().acquire_owned()).await
        && let Some((stream, _)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        let served = serve_one(stream, app.clone(), stopping.child_token());
        connections.spawn(async move {
            served.await;
            drop(place);
        });
    }
    drop(listener);
    connections.close();
    if tokio::time::timeout(TIME_TO_FINISH, connections.wait()).await.is_err() {
        tracing::warn!("stopping with {} connections still busy", connections.len());
    }
}

async fn serve_one(stream: TcpStream, app: Router, stopping: CancellationToken) {
    // Without it a streamed chunk can wait for the last one's acknowledgement.
    let _ = stream.set_nodelay(true);
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_HEADERS)
            .max_buf_size(LARGEST_BUFFER)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(app))
    );
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
