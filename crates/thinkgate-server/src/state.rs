//! What every handler can reach.

use std::ops::Deref;
use std::sync::Arc;

use thinkgate::Checker;
use thinkgate::service::Service;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Config;
use crate::access::{Hosts, Keys};
use crate::metrics::Metrics;

/// Reads the pack again, given the checker in use, or says what is wrong with it.
pub type Reload = Arc<dyn Fn(&Checker) -> Result<Checker, String> + Send + Sync>;

#[derive(Clone)]
pub struct AppState(pub(crate) Arc<Shared>);

pub struct Shared {
    pub service: Service,
    pub config: Config,
    /// What links to this server begin with.
    pub base_url: Url,
    /// Cancelled when shutdown begins. A response that waits or streams without end must heed it.
    pub stopping: CancellationToken,
    pub(crate) keys: Keys,
    pub(crate) hosts: Hosts,
    pub(crate) metrics: Arc<Metrics>,
    /// The titles and paths of the pages that were added to the dashboard.
    pub(crate) links: std::sync::Mutex<Vec<(&'static str, &'static str)>>,
    pub(crate) reload: std::sync::Mutex<Option<Reload>>,
}

impl Deref for AppState {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl AppState {
    /// Swaps in the pack as it now is on disk. If that is broken, the old one stays in force.
    pub async fn reload_pack(&self) -> Result<(), String> {
        let state = self.clone();
        let reloaded = tokio::task::spawn_blocking(move || {
            // Held throughout, so that a slow reload cannot overwrite a later one.
            let reload = state.reload.lock().map_err(|error| error.to_string())?;
            let reload = reload.as_ref().ok_or("this server has no pack to read again")?;
            reload(&state.service.checker()).map(|checker| state.service.set_checker(checker))
        });
        let result = reloaded.await.unwrap_or_else(|error| Err(error.to_string()));
        self.metrics.count_reload(result.is_ok());
        match &result {
            Ok(()) => tracing::info!(hash = self.service.identity().pack_hash, "reloaded the pack"),
            Err(cause) => tracing::error!("kept the old pack, since the new one is broken: {cause}"),
        }
        result
    }
}
