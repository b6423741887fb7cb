//! The drop-in proxy.

use axum::Router;
use serde::Deserialize;

use crate::AppState;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxyOptions {
    /// The provider's base URL, which ends in `/v1`.
    #[serde(deserialize_with = "crate::config::url")]
    pub upstream: Option<url::Url>,
}

pub(crate) fn routes(_state: &AppState) -> Result<Router<AppState>, String> {
    Ok(Router::new())
}
