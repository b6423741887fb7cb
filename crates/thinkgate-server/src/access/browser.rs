//! Keeping other sites' pages away from the server, and text in our pages from becoming code.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, header};

use super::text;
use crate::admission::refuse;
use crate::{ApiError, AppState, Config};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The names that this server answers to. Checking them defeats DNS rebinding.
pub(crate) struct Hosts {
    names: Vec<String>,
    /// Off loopback every route needs a key, so names are checked only if some are listed.
    any: bool,
    public_origin: Option<String>,
}

fn name_in(host: &str) -> Option<String> {
    Some(host.parse::<Authority>().ok()?.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

impl Hosts {
    pub fn new(config: &Config, loopback: bool) -> Self {
        let public = config.public_url.as_ref();
        let listed =
            config.allowed_hosts.iter().map(String::as_str).chain(public.and_then(|url| url.host_str()));
        Self {
            names: listed.chain(["localhost"]).filter_map(name_in).collect(),
            any: !loopback && config.allowed_hosts.is_empty(),
            public_origin: public.map(|url| url.origin().ascii_serialization()),
        }
    }

    fn check(&self, request: &Request) -> Result<(), ApiError> {
        let host = text(request.headers(), header::HOST).unwrap_or("localhost");
        // An address is not a name, so nobody can rebind it.
        let known = |name: String| self.names.contains(&name) || name.parse::<IpAddr>().is_ok();
        if !self.any && !name_in(host).is_some_and(known) {
            return Err(ApiError::forbidden(
                "this server does not answer to that `Host`; see `allowed_hosts`",
            ));
        }
        let Some(origin) = request.headers().get(header::ORIGIN) else { return Ok(()) };
        let origin = origin.to_str().unwrap_or_default();
        let own = origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host));
        if own || self.public_origin.as_deref() == Some(origin) {
            return Ok(());
        }
        Err(ApiError::forbidden("requests from another `Origin` are refused; see `public_url`"))
    }
}

pub(crate) async fn same_site(State(state): State<AppState>, request: Request, next: Next) -> Response {
    match state.hosts.check(&request) {
        Ok(()) => next.run(request).await,
        Err(error) => refuse(request.into_body(), error),
    }
}

/// A handler may set its own `Cache-Control`, or a policy for a page that stands alone.
pub(crate) async fn secure_headers(mut response: Response) -> Response {
    const HEADERS: [(HeaderName, &str); 4] = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
