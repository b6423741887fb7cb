//! The HTTP API, the proxy and the dashboard.
